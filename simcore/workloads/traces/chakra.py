"""A Chakra trace as a Program.

As in ASTRA-sim, a rank computes, communicates and runs host code one node at a time each, and takes the ready node
with the lowest id. Ranks that must keep the same time are one class.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from itertools import accumulate

from simcore.engine.executor import execute
from simcore.engine.program import NO_SIGNAL, Lane, Program, RankClass, Task
from simcore.network.cluster import Cluster
from simcore.spec.errors import InputError
from simcore.spec.groups import Groups
from simcore.spec.traces import NodeKind, rank_list
from simcore.workloads.traces.chakra_costs import NodeCosts
from simcore.workloads.traces.chakra_exchanges import Exchange, Job
from simcore.workloads.traces.chakra_folding import fold, roles_of
from simcore.workloads.traces.chakra_order import Wiring, joint_order, meets_in_one_order
from simcore.workloads.traces.pricing import kinds_of, tiling

_INSTANT = "arrivals"
_LANES: dict[NodeKind, str] = {
    "compute": "compute",
    "collective": "communication",
    "send": "communication",
    "host": "host",
    "memory": "memory",
    "receive": "receives",
    "free": _INSTANT,
}


def chakra_program(job: Job, costs: NodeCosts, cluster: Cluster | None, pace_of: Callable[[int], Hashable]) -> Program:
    """Ranks for which `pace_of` differs are kept in different classes."""
    exchanges = job.exchanges()
    kinds = _kinds(job, exchanges, cluster)
    keys = [
        (own.graph, pace_of(own.rank), *(id(kinds[exchange]) for exchange in slots))
        for own, slots in zip(job.ranks, exchanges, strict=True)
    ]
    classes = fold(keys, exchanges)
    positions: list[list[int]] = [[] for _ in range(max(classes) + 1)]
    for position, number in enumerate(classes):
        positions[number].append(position)
    lowering = _Lowering(job, costs, classes, positions, kinds)
    lowered = [lowering.lower(number, exchanges[own[0]]) for number, own in enumerate(positions)]
    wirings = [wiring for wiring, _ in lowered]
    program = Program([_rank_class(wiring, tasks) for wiring, tasks in lowered], lowering.bases[-1])
    if not any(wiring.meets for wiring in wirings) and not any(exchange.messages for exchange in kinds):
        return program
    turns = joint_order(wirings)
    return program if all(map(meets_in_one_order, wirings)) else _with_fixed_meetings(program, turns)


def _kinds(job: Job, exchanges: Sequence[Sequence[Exchange]], cluster: Cluster | None) -> dict[Exchange, Groups]:
    distinct = dict.fromkeys(exchange for own in exchanges for exchange in own)
    by_use = {
        messages: kinds_of((e.members for e in distinct if e.messages == messages), job.world_size, cluster, messages)
        for messages in (False, True)
    }
    kinds = {exchange: by_use[exchange.messages][exchange.members] for exchange in distinct}
    if len(job.ranks) == 1:  # The groups of the ranks that it stands for are on the network too.
        return {e: tiling(kind.name, e.members, job.world_size) or kind for e, kind in kinds.items()}
    return kinds


class _Lowering:
    def __init__(
        self, job: Job, costs: NodeCosts, classes: list[int], positions: list[list[int]], kinds: dict[Exchange, Groups]
    ) -> None:
        self._job, self._costs, self._classes, self._positions, self._kinds = job, costs, classes, positions, kinds
        self._graphs = [job.ranks[own[0]].graph for own in positions]
        self.bases = list(accumulate((len(graph.nodes) for graph in self._graphs), initial=0))
        self._surveys: dict[Exchange, tuple[int, list[int], list[list[int]], list[int]]] = {}

    def lower(self, number: int, exchanges: Sequence[Exchange]) -> tuple[Wiring, list[Task]]:
        job, graph, base = self._job, self._graphs[number], self.bases[number]
        needs = [tuple([base + need for need in own]) for own in graph.needs]
        tasks = {index: self._costs.local(graph.nodes[index]) for index, slot in enumerate(graph.slots) if slot < 0}
        meets = {}
        for slot, exchange in enumerate(exchanges):
            roles, owners, uses, first_signals = self._survey(exchange)
            for turn, index in enumerate(job.uses[graph][slot]):
                node = graph.nodes[index]
                if node.kind == "receive":
                    needs[index] += (first_signals[turn],)
                    tasks[index] = self._costs.instant(node)
                    continue
                others = [self._graphs[owner].nodes[own[turn]] for owner, own in zip(owners, uses, strict=True)]
                tasks[index] = self._costs.shared(node, others, self._kinds[exchange])
                if roles > 1 and not exchange.messages:
                    meets[index] = first_signals[turn]
        ranks = [job.ranks[position].rank for position in self._positions[number]]
        wiring = Wiring(range(job.world_size) if len(job.ranks) == 1 else ranks, graph, base, needs, meets)
        return wiring, [tasks[index] for index in range(len(needs))]

    def _survey(self, exchange: Exchange) -> tuple[int, list[int], list[list[int]], list[int]]:
        """How many classes take part; one of each graph, with its nodes; and the signals of the first one's nodes."""
        if exchange not in self._surveys:
            roles = roles_of(exchange, self._classes)
            distinct = {(self._graphs[owner], slot): owner for owner, slot in roles}
            uses = [self._job.uses[graph][slot] for graph, slot in distinct]
            first_signals = [self.bases[roles[0][0]] + index for index in uses[0]]
            self._surveys[exchange] = len(roles), list(distinct.values()), uses, first_signals
        return self._surveys[exchange]


def _rank_class(wiring: Wiring, tasks: Sequence[Task]) -> RankClass:
    by_lane: dict[str, list[int]] = {name: [] for name in _LANES.values()}
    for index, (node, task) in enumerate(zip(wiring.graph.nodes, tasks, strict=True)):
        by_lane[_LANES[node.kind] if task.block.items else _INSTANT].append(index)
    lanes = []
    for name, nodes in by_lane.items():
        if nodes:
            numbers: dict[Task, int] = {}
            steps = [numbers.setdefault(tasks[index], len(numbers)) for index in nodes]
            needs, gives = [wiring.needs[index] for index in nodes], [wiring.base + index for index in nodes]
            meets = [wiring.meets.get(index, NO_SIGNAL) for index in nodes] if name == "communication" else None
            # A chain has only one order, and a lane that runs in order is several times cheaper.
            chain = all(earlier in own for earlier, own in zip(gives, needs[1:], strict=False))
            lanes.append(Lane(name, list(numbers), steps, needs, gives, meets, ready_first=not chain))
    return RankClass(rank_list(wiring.ranks, 3), wiring.ranks, lanes, lockstep=len(wiring.ranks))


def _with_fixed_meetings(program: Program, turns: dict[int, int]) -> Program:
    """Ranks that each take the first ready collective can take different ones and wait for ever; real ones cannot.

    So each keeps one order: the one that arises by itself if it works, and otherwise one that all agree on.
    """
    try:
        times = execute(program).times
    except InputError:
        times = {}

    def fixed(lane: Lane) -> Lane:
        if not (lane.ready_first and lane.meets and lane.needs and lane.gives):
            return lane
        agreed = [turns[signal] for signal in lane.gives]
        moments = list(zip(times[lane].start_s, times[lane].end_s, agreed, strict=True)) if times else agreed
        order = sorted(range(len(agreed)), key=moments.__getitem__)
        steps, gives, meets = ([column[step] for step in order] for column in (lane.steps, lane.gives, lane.meets))
        return Lane(lane.name, lane.tasks, steps, [lane.needs[step] for step in order], gives, meets)

    return replace(program, classes=[replace(own, lanes=list(map(fixed, own.lanes))) for own in program.classes])
