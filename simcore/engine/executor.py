"""The one executor. Time, memory, breakdown and timeline all come from here, so they cannot disagree."""

from collections.abc import Callable, Sequence
from typing import Protocol

import simpy

from simcore.engine.deadlock import deadlock
from simcore.engine.facts import FactSheet
from simcore.engine.lanes import Board, LaneRun
from simcore.engine.ledger import History, Ledger, breakdown, comm_counts
from simcore.engine.program import Lane, Program
from simcore.engine.run import LaneTimes, Run
from simcore.engine.sharing import SharedNetwork, flow_media
from simcore.engine.signals import Meetings, Signals, meeting_sizes
from simcore.engine.walker import Recorder, Walker

Recorders = Callable[[int, Lane], Recorder]
"""The recorder of a class's lane."""


class Crew(Protocol):
    """Who walks the blocks: at what pace, through what medium, and whether it is recorded."""

    @property
    def steady(self) -> bool:
        """Whether a lane has the same walker for every micro-batch."""
        ...

    def walkers(self, class_index: int, lane: Lane) -> Callable[[int], Walker]: ...


class HealthyCrew:
    steady = True

    def __init__(self, walkers: Sequence[Walker], recorders: Recorders | None = None) -> None:
        self._walkers = walkers
        self._recorders = recorders

    def walkers(self, class_index: int, lane: Lane) -> Callable[[int], Walker]:
        walker = self._walkers[class_index]
        if self._recorders is not None:
            walker = Walker(walker.facts, medium=walker.medium, recorder=self._recorders(class_index, lane))
        return lambda micro_batch: walker


def run_lanes(env: simpy.Environment, program: Program, crew: Crew) -> list[list[LaneRun]]:
    """Every class's lanes, run to their ends."""
    board = Board(env, Signals(env, program.signals), Meetings(env), meeting_sizes(program))
    runs = [
        [LaneRun(lane, board, crew.walkers(index, lane), crew.steady) for lane in rank_class.lanes]
        for index, rank_class in enumerate(program.classes)
    ]
    for class_runs in runs:
        for run in class_runs:
            env.process(board.signals.host(run.work))
    env.run()
    if not all(run.finished for class_runs in runs for run in class_runs):
        raise deadlock(program, runs, board.signals)
    return runs


def execute(program: Program, network: SharedNetwork | None = None, recorders: Recorders | None = None) -> Run:
    """Run a Program on healthy GPUs. With a `network`, overlapping collectives share its links."""
    env = simpy.Environment()
    facts = FactSheet()
    walker = Walker(facts)
    if network is None:
        walkers = [walker] * len(program.classes)
    else:
        walkers = [Walker(facts, medium=medium) for medium in flow_media(env, program, network, facts)]
    runs = run_lanes(env, program, HealthyCrew(walkers, recorders))
    histories = [[History.of(run) for run in class_runs] for class_runs in runs]
    step_time_s = float(max(run.streams.now for class_runs in runs for run in class_runs))
    busy_s = [sum(class_runs[0].ends) - sum(class_runs[0].starts) for class_runs in runs]
    followed = next(index for index, seconds in enumerate(busy_s) if seconds >= max(busy_s) - step_time_s * 1e-7)
    ledger = Ledger(walker)
    return Run(
        step_time_s,
        breakdown(histories[followed][0], walker, program.tail_part, step_time_s),
        followed,
        [ledger.peak(rank_class, own[0]) for rank_class, own in zip(program.classes, histories, strict=True)],
        [comm_counts(own, facts) for own in histories],
        {run.lane: lane_times(run) for class_runs in runs for run in class_runs},
    )


def lane_times(run: LaneRun) -> LaneTimes:
    if not run.lane.ready_first:
        return LaneTimes(run.starts, run.ends, run.streams.now)
    turns = sorted(range(len(run.order)), key=run.order.__getitem__)
    return LaneTimes([run.starts[turn] for turn in turns], [run.ends[turn] for turn in turns], run.streams.now)
