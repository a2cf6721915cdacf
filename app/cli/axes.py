"""An axis as the command line writes it: `cluster.gpus=64,128`, `options.seed=0..99`, `cluster.gpus=8..512*2`."""

import glob
import re
from pathlib import Path
from typing import Any

from app.cli.documents import Document, anchored, split_assignment, value_of
from simcore.spec.errors import InputError, quoted
from simcore.spec.limits import require_within

_NUMBER = r"(\d+(?:\.\d+)?(?:e-?\d+)?)"
_RANGE = re.compile(rf"{_NUMBER}\.\.{_NUMBER}(?:([+*x]){_NUMBER})?")


def parse_axis(assignment: str, option: str) -> Document:
    field, text = split_assignment(assignment, option)
    if field.endswith(".file"):
        values: list[Any] = [file for pattern in text.split(",") for file in _matching(pattern.strip(), option)]
    elif "{" in text or "[" in text or '"' in text:
        values = value_of(f"[{text}]")
    else:
        values = [value for word in text.split(",") if word.strip() for value in _values(word.strip(), option)]
    return anchored({"field": field, "values": values}, Path.cwd())


def _matching(pattern: str, option: str) -> list[str]:
    if Path(pattern).exists() or not glob.has_magic(pattern):
        return [pattern]
    if found := sorted(glob.glob(pattern)):  # noqa: PTH207 (the pattern may be absolute)
        return found
    raise InputError("invalid-value", f"found no file that matches {quoted(pattern)}", field=option)


def _values(word: str, option: str) -> list[Any]:
    found = _RANGE.fullmatch(word)
    if found is None:
        return [value_of(word)]
    first, last, step = float(found[1]), float(found[2]), float(found[4] or 1)
    times = found[3] in ("*", "x")
    if not (first <= last < 1e21 and ((1 < step < 1e21 and first > 0) if times else 0 < step < 1e21)):
        message = f"found the range {quoted(word)}; expected one that rises, such as 0..9, 100..800+100 or 8..512*2"
        raise InputError("invalid-value", message, field=option)
    values: list[Any] = []
    while (value := first * step ** len(values) if times else first + step * len(values)) <= last * (1 + 1e-12):
        values.append(int(value) if value.is_integer() else float(f"{value:.12g}"))
        require_within("batch_members", len(values), "or more values", field=option)
    return values
