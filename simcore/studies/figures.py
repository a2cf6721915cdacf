"""The few figures by which studies set results against each other, and how their sentences put them."""

from simcore.spec.result import Result
from simcore.spec.studies_reports import Figures


def figures(result: Result) -> Figures:
    return Figures(
        gpus=result.gpus,
        step_time_s=result.step_time_s,
        device_bytes=result.memory.device_bytes,
        verdict=result.memory.verdict,
        tokens_per_s=result.training.tokens_per_s if result.training else None,
        bound=result.bound.part if result.bound else None,
    )


def pace_s(row: Figures) -> float:
    """Seconds per token where tokens are known, else per step: a smaller batch is not a faster job."""
    return 1 / row.tokens_per_s if row.tokens_per_s else row.step_time_s or 0.0


def relative_change(before: float | None, after: float | None) -> float | None:
    if before is None or after is None:
        return None
    if not before:
        return None if after else 0.0
    return after / before - 1


def percent(share: float) -> str:
    """Unsigned, and never a bare 0.0% for a difference that exists."""
    return "under 0.1%" if 0 < abs(share) < 0.0005 else f"{abs(share):.1%}"


def part_name(part: str) -> str:
    """A part of the breakdown, in words."""
    return f"exposed {part.removesuffix('_comm')} traffic" if part.endswith("_comm") else part.replace("_", " ")
