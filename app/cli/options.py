"""Arguments and options that several commands share, and the values that they take."""

import math
import re
from pathlib import Path
from typing import Annotated

import typer

from simcore.spec.errors import InputError, quoted

ScenarioFile = Annotated[
    str, typer.Argument(metavar="SCENARIO", help="A scenario, a workload file, or a study of this kind; - reads stdin.")
]
Sets = Annotated[
    list[str] | None, typer.Option("--set", metavar="PATH=VALUE", help="Change a field; null removes it. Repeatable.")
]
ClusterFile = Annotated[
    str | None,
    typer.Option("--cluster", "--topology", "-n", metavar="FILE", help="A topology, or the cluster's fields as YAML."),
]
Detach = Annotated[bool, typer.Option("--detach", help="With --server: print the id and return without waiting.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON instead of tables.")]
CsvFile = Annotated[Path | None, typer.Option("--csv", metavar="FILE", help="Also write the rows as CSV.")]
Server = Annotated[
    str | None,
    typer.Option(
        envvar="TRAINCAST_SERVER",
        metavar="URL",
        help="Compute on this service, not here. Its token is read from TRAINCAST_TOKEN.",
    ),
]

_QUANTITY = re.compile(r"\s*(\d*\.?\d+(?:e[-+]?\d+)?)\s*([a-z%]*)\s*")
_TIME_UNITS = {"": 1.0, "s": 1.0, "ms": 1e-3, "us": 1e-6, "min": 60.0}
_SIZE_UNITS = {
    "": 1,
    "b": 1,
    **{f"{prefix}b": 1000**power for power, prefix in enumerate("kmgt", 1)},
    **{f"{prefix}{suffix}": 1024**power for power, prefix in enumerate("kmgt", 1) for suffix in ("", "ib")},
}


def share(text: str, option: str) -> float:
    """`3%` or `0.03`. A bare 3 could mean either, and read as 300% it would open the gate."""
    value = _quantity(text, {"%": 0.01, "": 1.0}, option, "a percentage such as 3%")
    if value >= 1 and "%" not in text:
        raise InputError("invalid-value", f"found {quoted(text)}; expected a percentage such as 3%", field=option)
    return round(value, 12)


def duration_s(text: str, option: str) -> float:
    return _quantity(text, _TIME_UNITS, option, "a time such as 12.5s or 800ms")


def size_bytes(text: str, option: str) -> int:
    """GB is decimal; GiB, and G as in nccl-tests, are binary."""
    return round(_quantity(text, _SIZE_UNITS, option, "a size such as 72GiB or 512M"))


def _quantity(text: str, units: "dict[str, float] | dict[str, int]", option: str, example: str) -> float:
    found = _QUANTITY.fullmatch(text.lower())
    value = float(found[1]) * units[found[2]] if found and found[2] in units else math.nan
    if not math.isfinite(value):
        raise InputError("invalid-value", f"found {quoted(text)}; expected {example}", field=option)
    return value
