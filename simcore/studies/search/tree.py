"""Branch and bound over the space of plans.

A node stands for some plans and holds floors on their time and memory. A query opens nodes in order of their time
floor, so a plan that it returns is faster than everything left closed. What was opened is kept for the next query.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from heapq import heappop, heappush
from itertools import count
from math import inf, sqrt

from simcore.engine.executor import execute
from simcore.forecast.context import Context, Prepared
from simcore.forecast.memory import memory_report
from simcore.forecast.site import shared_links
from simcore.forecast.stragglers import with_stragglers
from simcore.forecast.training.planner import Planner
from simcore.spec.errors import InputError
from simcore.spec.training import Recompute
from simcore.studies.search.floors import Floors, LayerCosts
from simcore.studies.search.space import Candidate, Depth, FamilyKey, Layout, Pipeline, Space
from simcore.workloads.training.job import Job
from simcore.workloads.training.lowering import lower

_JITTER_DEVIATIONS = 5


@dataclass(slots=True)
class Node:
    plans: int
    time_s: float = 0.0
    memory_bytes: float = 0.0
    expand: Callable[[], Iterable["Node"]] | None = None
    """None for a leaf: a plan that was forecast, whose figures are then exact, or one that was refused."""
    children: list["Node"] | None = None
    candidate: Candidate | None = None
    refusal: InputError | None = None
    layout: Layout | None = None
    """Once all of its plans share one."""


@dataclass
class Answer:
    found: list[Node] = field(default_factory=list)
    too_large: int = 0
    refused: list[tuple[InputError, int]] = field(default_factory=list)


class Tree:
    def __init__(self, context: Context, planner: Planner, space: Space, exhaustive: bool) -> None:
        self._context, self._planner, self._space, self._exhaustive = context, planner, space, exhaustive
        self._floors = Floors(planner)
        self.forecasts = 0
        self.roots = [
            Node(_plans(depths) * len(space.recomputes), expand=partial(self._family, key, depths))
            for key, depths in space.families.items()
        ]
        faults = context.scenario.faults
        # Jitter has a mean of one, so a lucky draw can put a step a little under its floor.
        self._luck = max(1 - _JITTER_DEVIATIONS * (faults.jitter if faults else 0.0) / sqrt(planner.gpus), 0.0)

    def fastest(
        self,
        wanted: int,
        most_bytes: float,
        most_s: float = inf,
        keep: Callable[[Node], bool] = lambda node: True,
        by_layout: bool = False,
    ) -> Answer:
        """Up to `wanted` plans within both limits, or with `by_layout` the best of that many layouts.

        Of plans that tie in time and memory, only the simplest counts.
        """
        answer, turn = Answer(), count()
        heap: list[tuple[float, bool, tuple[object, ...], int, Node]] = []

        def offer(nodes: Iterable[Node]) -> None:
            for node in nodes:
                exact = node.expand is None
                if node.refusal:
                    answer.refused.append((node.refusal, node.plans))
                elif node.memory_bytes > most_bytes and (exact or not self._exhaustive):
                    answer.too_large += node.plans
                elif keep(node):
                    time_s = node.time_s if exact else 0.0 if self._exhaustive else node.time_s * self._luck
                    heappush(heap, (time_s, exact, _tie_break(node) if exact else (), next(turn), node))

        offer(self.roots)
        while heap and len(answer.found) < wanted and heap[0][0] <= most_s:
            node = heappop(heap)[-1]
            if by_layout and any(node.layout == seen.layout for seen in answer.found):
                continue
            if node.expand is not None:
                if node.children is None:
                    node.children = _opened(node)
                offer(node.children)
            elif not any((node.time_s, node.memory_bytes) == (seen.time_s, seen.memory_bytes) for seen in answer.found):
                answer.found.append(node)
        return answer

    def _family(self, key: FamilyKey, depths: list[Depth]) -> Iterator[Node]:
        """Recomputation only adds time, so the plans without it bound those with it."""
        first, *others = self._space.recomputes
        costs = self._costs(key, depths, first)
        time_s = min(self._floors.depth_time_s(costs, depth) for depth in depths)
        yield Node(_plans(depths), time_s, expand=partial(self._depths, key, depths, first, costs))
        for recompute in others:
            yield Node(_plans(depths), time_s, expand=partial(self._depths, key, depths, recompute, None))

    def _costs(self, key: FamilyKey, depths: list[Depth], recompute: Recompute) -> LayerCosts:
        deepest = depths[-1]  # It has the most micro-batches, and so overlaps all that can be overlapped.
        sample = Candidate(key.cut, key.micro_batch, recompute, deepest.pipelines[0], deepest.shardings[0])
        return self._floors.layer_costs(self._job(sample))

    def _depths(
        self, key: FamilyKey, depths: list[Depth], recompute: Recompute, costs: LayerCosts | None
    ) -> Iterator[Node]:
        costs = costs or self._costs(key, depths, recompute)
        for depth in depths:
            expand = partial(self._pipelines, key, depth, recompute, costs)
            layout = Layout(key.cut.tp, key.cut.cp, key.cut.ep, depth.pipelines[0].pp)
            yield Node(depth.plans, self._floors.depth_time_s(costs, depth), expand=expand, layout=layout)

    def _pipelines(self, key: FamilyKey, depth: Depth, recompute: Recompute, costs: LayerCosts) -> Iterator[Node]:
        for pipeline in depth.pipelines:
            expand = partial(self._shardings, key, depth, recompute, pipeline)
            try:
                time_s, memory_bytes = self._floors.pipeline(costs, pipeline, depth.micro_batches)
            except InputError as refusal:
                yield Node(len(depth.shardings), refusal=refusal)
            else:
                yield Node(len(depth.shardings), time_s, memory_bytes, expand)

    def _shardings(self, key: FamilyKey, depth: Depth, recompute: Recompute, pipeline: Pipeline) -> Iterator[Node]:
        for sharding in depth.shardings:
            candidate = Candidate(key.cut, key.micro_batch, recompute, pipeline, sharding)
            yield Node(1, expand=partial(self._sized, candidate), candidate=candidate)

    def _sized(self, candidate: Candidate) -> Iterator[Node]:
        """Memory first: the time floor prices the gradient exchange, which costs far more."""
        job = self._job(candidate)
        yield Node(
            1, 0.0, self._planner.memory_floor_bytes(job), partial(self._timed, candidate, job), candidate=candidate
        )

    def _timed(self, candidate: Candidate, job: Job) -> Iterator[Node]:
        yield Node(
            1, self._planner.time_floor_s(job), 0.0, partial(self._forecast, candidate, job), candidate=candidate
        )

    def _forecast(self, candidate: Candidate, job: Job) -> Iterator[Node]:
        """The run that `simulate` makes, without its reports."""
        prepared = Prepared("training", lower(job).program, self._planner.site, memory=self._planner.policy(job))
        run, _ = with_stragglers(
            self._context, prepared, execute(prepared.program, shared_links(self._context, prepared))
        )
        self.forecasts += 1
        yield Node(1, run.step_time_s, memory_report(prepared, run).device_bytes, candidate=candidate)

    def _job(self, candidate: Candidate) -> Job:
        return self._planner.plan(candidate.micro_batch, candidate.recompute, **candidate.parallel)


def _opened(node: Node) -> list[Node]:
    assert node.expand is not None
    try:
        children = list(node.expand())
    except InputError as refusal:
        return [Node(node.plans, refusal=refusal)]
    for child in children:
        child.layout = child.layout or node.layout
        if child.expand is not None:
            child.time_s, child.memory_bytes = (
                max(child.time_s, node.time_s),
                max(child.memory_bytes, node.memory_bytes),
            )
    return children


def _plans(depths: list[Depth]) -> int:
    return sum(depth.plans for depth in depths)


def _tie_break(node: Node) -> tuple[object, ...]:
    """The same whichever way the plans were reached: less memory, then less machinery."""
    assert node.candidate is not None
    cut, micro_batch, recompute, pipeline, sharding = node.candidate
    return (
        node.memory_bytes,
        recompute != "none",
        sharding.zero,
        sharding.shard_group or 0,
        pipeline,
        cut,
        micro_batch,
        recompute,
    )
