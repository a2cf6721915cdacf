"""Keeps every span and allocation of a run, for a timeline."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from simcore.engine.facts import FactSheet
from simcore.engine.pace import of_replica
from simcore.engine.program import Lane, Op
from simcore.engine.run import LaneTimes
from simcore.engine.walker import Time

Span = tuple[float, float, Op, int]
"""Start, end, operation and micro-batch."""


@dataclass
class Recording:
    """One lane, as one replica ran it."""

    replica: int = 0
    spans: dict[str, list[Span]] = field(default_factory=lambda: defaultdict(list))
    holds: list[tuple[float, str, float]] = field(default_factory=list)

    def span(self, stream: str, op: Op, start: Time, end: Time, micro_batch: int) -> None:
        start_s, end_s = of_replica(start, self.replica), of_replica(end, self.replica)
        if end_s > start_s:
            self.spans[stream].append((start_s, end_s, op, micro_batch))

    def hold(self, category: str, size_bytes: float, at: Time) -> None:
        self.holds.append((of_replica(at, self.replica), category, size_bytes))


@dataclass(frozen=True)
class Recordings:
    """Several replicas of one lane at once."""

    replicas: Sequence[Recording]

    def span(self, stream: str, op: Op, start: Time, end: Time, micro_batch: int) -> None:
        for recording in self.replicas:
            recording.span(stream, op, start, end, micro_batch)

    def hold(self, category: str, size_bytes: float, at: Time) -> None:
        for recording in self.replicas:
            recording.hold(category, size_bytes, at)

    def outline(self, lane: Lane, times: LaneTimes, stream: str) -> None:
        """A span for each whole block."""
        ops = [Op(task.block.name, "compute", 0.0) for task in lane.tasks]
        for step, (task, start, end) in enumerate(zip(lane.steps, times.start_s, times.end_s, strict=True)):
            self.span(stream, ops[task], start, end, lane.micro_batches[step] if lane.micro_batches else -1)

    def outline_memory(self, lane: Lane, times: LaneTimes, facts: FactSheet) -> None:
        """Each block's peak, placed at its middle, and its net bytes."""
        climbs = [facts[facts.until_peak(task.block)].net_by_category for task in lane.tasks]
        for task, start, end in zip(lane.steps, times.start_s, times.end_s, strict=True):
            climb, net = climbs[task], facts[lane.tasks[task].block].net_by_category
            for category, size_bytes in climb.items():
                self.hold(category, size_bytes, (start + end) / 2)
            descent = {category: net.get(category, 0.0) - climb.get(category, 0.0) for category in climb | net}
            for category in sorted(descent, key=descent.__getitem__):
                self.hold(category, descent[category], end)


def memory_curve(
    recording: Recording, resident_bytes: Mapping[str, float], step_time_s: float, points: int
) -> tuple[NDArray[np.float64], dict[str, NDArray[np.float64]]]:
    """Times, and the bytes of each category from then on. Each slice of time keeps its highest and its last point."""
    holds = [(0.0, name, size) for name, size in resident_bytes.items()] + sorted(recording.holds, key=lambda h: h[0])
    holds = [(0.0, "", 0.0), *holds, (step_time_s, "", 0.0)]
    time_s, categories, sizes = (np.array(column) for column in zip(*holds, strict=True))
    total = sizes.cumsum()
    slices = (time_s * (points / 2 / step_time_s if step_time_s else 0)).astype(np.int64)
    last = np.flatnonzero(np.diff(slices, append=slices[-1] + 1))
    highest = np.lexsort((total, slices))[last]
    kept = np.unique(np.concatenate([[len(resident_bytes)], highest, last]))
    kept = kept[kept >= len(resident_bytes)]
    names = [name for name in dict.fromkeys(categories.tolist()) if name]
    return time_s[kept], {name: np.where(categories == name, sizes, 0.0).cumsum()[kept] for name in names}
