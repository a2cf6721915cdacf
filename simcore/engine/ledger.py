"""What a class of ranks did over the step: its bytes, its collectives and where its time went."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from simcore.collectives.cost import CommCost
from simcore.engine.facts import FactSheet
from simcore.engine.lanes import LaneRun
from simcore.engine.program import Block, RankClass
from simcore.engine.run import Peak
from simcore.engine.walker import Walker


@dataclass(frozen=True, slots=True)
class History:
    """A finished lane, with its tasks in the order in which they ran."""

    run: LaneRun
    tasks: NDArray[np.intp]
    counts: list[int]

    @classmethod
    def of(cls, run: LaneRun) -> "History":
        tasks = np.array(run.lane.steps, dtype=np.intp)
        if run.lane.ready_first:
            tasks = tasks[run.order]
        return cls(run, tasks, np.bincount(tasks, minlength=len(run.lane.tasks)).tolist())


class Ledger:
    """Finds peaks from each block's net and peak bytes, and looks inside only the block that holds the peak."""

    def __init__(self, walker: Walker) -> None:
        self._walker = walker
        self._facts = walker.facts
        self._climbs: dict[Block, Block] = {}

    def peak(self, rank_class: RankClass, history: History) -> Peak:
        held = dict(rank_class.resident_bytes)
        tasks = history.run.lane.tasks
        facts = [self._facts[task.block] for task in tasks]
        if not len(history.tasks) or not any(block.peak_bytes for block in facts):
            return Peak(sum(held.values()), held, 0.0, "start")
        net = np.array([block.net_bytes for block in facts])
        above_end = np.array([block.peak_bytes for block in facts]) - net
        # Whole bytes, so that rounding noise cannot move the peak to a later step of equal height.
        step = int((net[history.tasks].cumsum() + above_end[history.tasks]).round().argmax())
        block = tasks[history.tasks[step]].block
        if block not in self._climbs:
            self._climbs[block] = self._facts.until_peak(block)
        climb = self._climbs[block]
        earlier = zip(facts, np.bincount(history.tasks[:step]).tolist(), strict=False)
        for block_facts, count in (*earlier, (self._facts[climb], 1)):
            if count:
                for category, size_bytes in block_facts.net_by_category.items():
                    held[category] = held.get(category, 0.0) + count * size_bytes
        at_s = history.run.starts[step] + self._walker.timing(climb).seconds
        return Peak(sum(held.values()), held, at_s, _moment(history, step, block))


def _moment(history: History, step: int, block: Block) -> str:
    lane = history.run.lane
    micro_batch = lane.micro_batches[step] if lane.micro_batches and not lane.ready_first else -1
    return block.name if micro_batch < 0 else f"{block.name}, micro-batch {micro_batch}"


def comm_counts(histories: Iterable[History], facts: FactSheet) -> dict[CommCost, int]:
    counts: dict[CommCost, int] = {}
    for history in histories:
        for task, runs in zip(history.run.lane.tasks, history.counts, strict=True):
            if runs:
                for comm, count in facts[task.block].comms.items():
                    counts[comm] = counts.get(comm, 0) + count * runs
                if task.send and task.send.comm:
                    counts[task.send.comm] = counts.get(task.send.comm, 0) + runs
    return counts


def breakdown(history: History, walker: Walker, tail_part: str, step_time_s: float) -> dict[str, float]:
    """Every second of the step on one lane, by part, largest first."""
    run, tasks = history.run, history.run.lane.tasks
    booked = list(run.streams.parts.items())
    idle_s = np.array(run.starts) - np.array([0.0, *run.ends[:-1]])
    in_flight_s = np.minimum(idle_s, np.array([t.receive.seconds if t.receive else 0.0 for t in tasks])[history.tasks])
    waits = (
        np.bincount(history.tasks, seconds, len(tasks)).tolist() for seconds in (idle_s - in_flight_s, in_flight_s)
    )
    for task, runs, walked, idle, in_flight in zip(tasks, history.counts, run.walked, *waits, strict=True):
        if runs > walked:
            booked += [(part, s * (runs - walked)) for part, s in walker.timing(task.block).parts.items()]
        booked.append((task.idle_part, idle))
        if task.receive:
            booked.append((task.receive.part, in_flight))
    booked.append((tail_part, step_time_s - run.streams.now))
    parts: dict[str, float] = {}
    for part, seconds in booked:
        parts[part] = parts.get(part, 0.0) + seconds
    return {part: s for part, s in sorted(parts.items(), key=lambda item: -item[1]) if s > step_time_s * 1e-10}
