"""Tenstorrent's collectives: worker cores that pass pages along a line or ring of directly wired chips."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from simcore.collectives.chip_routes import Route, pattern_of, route_of
from simcore.collectives.chip_timing import Routing, Timing, Workers, is_exchange, timing
from simcore.collectives.cost import CommCost
from simcore.collectives.strategies import all_reduce_plan
from simcore.hardware.chips import chips, paged_chip
from simcore.hardware.pages import ceil_div
from simcore.network.cluster import Cluster
from simcore.spec.collective_options import CollectiveOptions
from simcore.spec.errors import InputError
from simcore.spec.findings import Notes
from simcore.spec.groups import CollectiveOp, Groups


@dataclass(frozen=True)
class Tuning:
    """What a single collective may set. Any other workload gets the defaults."""

    routing: Routing = "1d"
    workers: Workers | None = None
    reads: int | None = None
    """Transactions in which a reduce-scatter reads its input; by default one for each page."""


class TenstorrentLibrary:
    name = "tenstorrent"

    def __init__(self, cluster: Cluster, options: CollectiveOptions, notes: Notes | None = None) -> None:
        chip = paged_chip(cluster.accelerator)
        if chip is None:
            message = f"found tenstorrent on {cluster.accelerator.name}; expected a chip of {' or '.join(chips())}"
            raise InputError("invalid-value", message, field="options.collectives.library")
        if options.algorithm not in ("auto", "ring"):
            message = f"found {options.algorithm}; Tenstorrent's library has only auto and ring (try library plain)"
            raise InputError("invalid-value", message, field="options.collectives.algorithm")
        if notes is not None and options.step_latency_us is not None:
            notes.warn("unused-field", "options.collectives.step_latency_us is not used by the tenstorrent library.")
        self.cluster, self.chip = cluster, chip
        self._options, self._tuning = options, Tuning()
        self._routes: dict[tuple[Groups, Routing], Route] = {}

    def tuned(self, tuning: Tuning) -> "TenstorrentLibrary":
        library = TenstorrentLibrary(self.cluster, self._options)
        library._tuning, library._routes = tuning, self._routes
        return library

    def route(self, groups: Groups) -> Route:
        key = groups, self._tuning.routing
        if key not in self._routes:
            self._routes[key] = route_of(self.cluster, *key)
        return self._routes[key]

    def timing(self, op: CollectiveOp, groups: Groups, size_bytes: int) -> Timing:
        """Of any operation but an all-reduce, which is made of others."""
        route, tuning = self.route(groups), self._tuning
        pattern = pattern_of(self.cluster, route, op, groups, size_bytes)
        workers = tuning.workers or Workers.fitted(self.chip, route.chain.planes)
        reads = tuning.reads if op == "reduce_scatter" else None
        found = timing(op, size_bytes, self.chip, route.chain, workers, size_bytes * pattern.s_per_byte, reads)
        hops = 1 if op == "send_recv" else route.chain.diameter
        return replace(found, latency_s=found.latency_s + hops * pattern.mean_delay_s)

    def price(self, op: CollectiveOp, groups: Groups, size_bytes: int) -> CommCost:
        if size_bytes == 0 or groups.size == 1:
            return CommCost(op, groups, size_bytes, 0.0, algorithm="none")
        if op == "all_reduce":
            plan = all_reduce_plan("scatter_gather", self, self.cluster.accelerator, groups, size_bytes)
            return plan.as_one_cost(groups, size_bytes)
        route, found = self.route(groups), self.timing(op, groups, size_bytes)
        direct = op == "send_recv" or is_exchange(op, route.chain, size_bytes)
        scatters = op == "reduce_scatter"
        return CommCost(
            op,
            groups,
            size_bytes,
            found.time_s,
            found.latency_s,
            algorithm="direct" if direct else "ring" if route.chain.closed else "line",
            working_bytes=ceil_div(size_bytes, groups.size) if scatters else size_bytes,
            # Partial sums land in a buffer as large as the input; a line has one for each direction.
            scratch_bytes=size_bytes * (1 if route.chain.closed else 2) if scatters else 0,
            traffic=((pattern_of(self.cluster, route, op, groups, size_bytes), size_bytes),),
        )

    def fused_all_reduce(self, groups: Groups, size_bytes: int) -> CommCost:
        """The traffic of a reduce-scatter and an all-gather in one launch, with no buffer between them."""
        composite = self.price("all_reduce", groups, size_bytes)
        saved_s = self.chip.fabric.launch_us * 1e-6
        time_s, latency_s = composite.time_s - saved_s, composite.latency_s - saved_s
        return replace(composite, time_s=time_s, latency_s=latency_s, strategy="native", scratch_bytes=0)

    def communicator_bytes(self, costs: Iterable[CommCost]) -> int:
        """The routers' buffers are in the Ethernet cores, and take no DRAM."""
        return 0
