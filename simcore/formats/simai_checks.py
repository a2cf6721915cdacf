"""Known oddities of generated SimAI workloads. They are simulated as written, with a finding."""

from collections.abc import Sequence

from simcore.spec.findings import Notes
from simcore.spec.layer_table import TRANSFORMER_POLICIES, Policy, Row
from simcore.spec.units import size

_PLACEHOLDER_NS = 1


def check_rows(policy: Policy, rows: Sequence[Row], lines: Sequence[int], notes: Notes) -> None:
    empty = [line for row, line in zip(rows, lines, strict=True) for p in row.phases if p.op and not p.size_bytes]
    if empty:
        count = "1 collective" if len(empty) == 1 else f"{len(empty):,} collectives"
        notes.warn("zero-size-collective", f"Found {count} of 0 bytes, first on line {empty[0]}; each takes no time.")
    distinct = list(dict.fromkeys(rows))
    if policy != "MICRO" and all(phase.compute_ns <= _PLACEHOLDER_NS for row in distinct for phase in row.phases):
        message = "Every compute time is a placeholder of 1 ns or less, so the step time is communication alone."
        notes.warn("placeholder-compute", message)
    if policy in TRANSFORMER_POLICIES:
        _check_generated(distinct, notes)


def _check_generated(rows: Sequence[Row], notes: Notes) -> None:
    one_way = [
        row.name
        for row in rows
        if row.name.startswith(("attention_", "mlp_"))
        and row.forward.size_bytes
        and not row.input_gradient.size_bytes
        and row.input_gradient.compute_ns
    ]
    if one_way:
        notes.warn(
            "backward-traffic-missing",
            f"Rows such as {one_way[0]} communicate in the forward pass but move nothing in the backward one, "
            "as AICB writes them. A real job has more tensor-parallel traffic.",
        )
    weights_bytes = {row.weight_gradient.size_bytes // 2 for row in rows if row.weight_gradient.op == "reduce_scatter"}
    for row in rows:
        if row.name == "layernorm" and (size_bytes := row.input_gradient.size_bytes) and size_bytes in weights_bytes:
            notes.warn(
                "oversized-layernorm",
                f"The layernorm row all-reduces {size(size_bytes)}, all of a GPU's parameters, as AICB writes it. "
                "A real job reduces only the norms' gradients there.",
            )
