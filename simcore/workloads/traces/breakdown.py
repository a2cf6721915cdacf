"""Where a rank's time went when several of its lanes work at once: each moment goes to the first part that is busy."""

from collections.abc import Iterator, Mapping

import numpy as np
from numpy.typing import NDArray

from simcore.engine.program import Lane, Op, RankClass
from simcore.engine.run import LaneTimes

Floats = NDArray[np.float64]

WAITING = "waiting"
OVERHEAD = "overhead"
UNEXPLAINED = "unexplained"
HOST_TRANSFER = "host_transfer"
_ORDER = {"compute": 0, WAITING: 2, HOST_TRANSFER: 3, UNEXPLAINED: 4, OVERHEAD: 5}
_COMMUNICATION = 1


def painted(
    rank_class: RankClass, times: Mapping[Lane, LaneTimes], windows: Floats, rest: str, meetings_wait: bool
) -> dict[str, float]:
    """Seconds by part within `windows` (rows of start and end). What no part claims goes to `rest`."""
    spans: dict[str, list[Floats]] = {}
    for lane in rank_class.lanes:
        for part, own in _spans(lane, times[lane], meetings_wait):
            spans.setdefault(part, []).append(own)
    parts, claimed, claimed_s = {}, np.empty((0, 2)), 0.0
    for part in sorted(spans, key=lambda name: (_ORDER.get(name, _COMMUNICATION), name)):
        claimed = _union(np.concatenate([claimed, *spans[part]]))
        covered_s = _covered_s(claimed, windows)
        parts[part], claimed_s = covered_s - claimed_s, covered_s
    parts[rest] = parts.get(rest, 0.0) + float(np.diff(windows).sum()) - claimed_s
    return parts


def summing_to(parts: Mapping[str, float], total_s: float) -> dict[str, float]:
    """Largest first, without rounding dust."""
    whole = sum(parts.values())
    kept = {part: seconds for part, seconds in parts.items() if seconds > whole * 1e-9}
    return {part: kept[part] * total_s / sum(kept.values()) for part in sorted(kept, key=lambda part: -kept[part])}


def _spans(lane: Lane, times: LaneTimes, meetings_wait: bool) -> Iterator[tuple[str, Floats]]:
    """A task's last operation is its work; any before it is a gap."""
    ops = [[item for item in task.block.items if isinstance(item, Op)] for task in lane.tasks]
    steps = np.asarray(lane.steps)
    starts, ends = (np.fromiter(column, float, len(steps)) for column in (times.start_s, times.end_s))
    gaps_s = np.array([sum(op.seconds for op in own[:-1]) for own in ops])
    spans = np.column_stack([starts + gaps_s[steps], ends])
    for part in {own[-1].part for own in ops if own}:
        yield part, spans[np.array([bool(own) and own[-1].part == part for own in ops])[steps]]
    if meetings_wait and lane.meets is not None:
        yield WAITING, np.column_stack([ends[:-1], starts[1:]])[np.asarray(lane.meets)[1:] >= 0]


def _union(spans: Floats) -> Floats:
    spans = spans[spans[:, 1] > spans[:, 0]]
    if not len(spans):
        return spans
    spans = spans[np.argsort(spans[:, 0], kind="stable")]
    reach = np.maximum.accumulate(spans[:, 1])
    opens = np.concatenate([[True], spans[1:, 0] > reach[:-1]])
    return np.column_stack([spans[opens, 0], reach[np.roll(opens, -1)]])


def _covered_s(disjoint: Floats, windows: Floats) -> float:
    if not len(disjoint):
        return 0.0
    lengths = np.column_stack([np.zeros(len(disjoint)), np.diff(disjoint)[:, 0]])
    return float(np.diff(np.interp(windows, disjoint.ravel(), lengths.ravel().cumsum())).sum())
