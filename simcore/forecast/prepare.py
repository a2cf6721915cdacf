"""Hands a scenario to the kind of workload that it holds."""

from collections.abc import Iterable
from importlib import import_module

from simcore.forecast.context import Context, Prepared
from simcore.forecast.kinds import layer_table
from simcore.spec.errors import InputError
from simcore.spec.findings import Notes
from simcore.spec.layer_table import LayerTable
from simcore.spec.scenario import FileWorkload


def prepare_context(context: Context) -> Prepared:
    prepared = _prepare(context)
    options = context.scenario.options
    for name, kinds in (("transfer_scale", ("trace",)), ("compute_scale", ("trace", "layer_table"))):
        if getattr(options, name) is not None and prepared.kind not in kinds:
            context.notes.warn("unused-field", f"This workload has no recorded times for options.{name} to scale.")
    if context.scenario.budget is not None and prepared.kind != "training":
        context.notes.warn(
            "unused-field", "This workload does not say how many tokens a step holds, so budget is unused."
        )
    return prepared


def _refuse_other_fields(workload: FileWorkload, own: Iterable[str], what: str) -> None:
    for name in sorted(workload.model_fields_set - {"file", "upload", *own}):
        if getattr(workload, name) is not None:
            message = f"the file is {what}, which has no use for '{name}'; expected only {', '.join(own)} beside it"
            raise InputError("invalid-value", message, field=f"workload.{name}")


def _prepare(context: Context) -> Prepared:
    workload = context.scenario.workload
    if not isinstance(workload, FileWorkload):
        return import_module(f"simcore.forecast.kinds.{workload.kind}").prepare(context)
    record = context.load(workload, "workload")
    if isinstance(record, LayerTable):
        _refuse_other_fields(workload, ("schedule", "vpp"), "a SimAI workload")
        return layer_table.prepare(context, record)
    kind = "launch" if type(record).__name__ == "LaunchConfig" else "trace"
    return import_module(f"simcore.forecast.kinds.{kind}").prepare(context, record)


def refuse_warnings(notes: Notes) -> None:
    """What `options.strict` asks for."""
    warnings = [finding for finding in notes.findings if finding.severity == "warning"]
    if warnings:
        message = " ".join(warning.message for warning in warnings)
        raise InputError(warnings[0].code, f"refused under options.strict: {message}")
