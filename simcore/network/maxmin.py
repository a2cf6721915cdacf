"""Max-min fair rates, by filling up the tightest resource first. Importing this module loads Numba."""

import heapq
from collections.abc import Callable

import numba
import numpy as np

from simcore.network.arrays import Floats, Ints
from simcore.network.network import Paths

_Solver = Callable[[Ints, Ints, Floats, Ints, Ints, Floats, Floats], Floats]


def max_min_rates(paths: Paths, capacity: Floats, demand: Floats) -> Floats:
    """Each flow's rate, up to its demand, such that none can rise without lowering one that is no faster.

    A flow at rate r takes r x share of each resource on its path.
    """
    flows, (used, resource) = len(demand), np.unique(paths.resource, return_inverse=True)
    # A demand is a resource that the flow has to itself.
    flow = np.concatenate([paths.flow, np.arange(flows)])
    resource = np.concatenate([resource, len(used) + np.arange(flows)])
    share = np.concatenate([paths.share, np.ones(flows)])
    left = np.concatenate([capacity[used], demand])
    by_flow, by_resource = np.argsort(flow, kind="stable"), np.argsort(resource, kind="stable")
    return _fill(
        np.searchsorted(flow[by_flow], np.arange(flows + 1)),
        resource[by_flow],
        share[by_flow],
        np.searchsorted(resource[by_resource], np.arange(len(left) + 1)),
        flow[by_resource],
        left,
        np.bincount(resource, share, len(left)).astype(np.float64),
    )


def _progressive_filling(
    flow_start: Ints, resource: Ints, share: Floats, resource_start: Ints, flow: Ints, left: Floats, claims: Floats
) -> Floats:
    """Fixing a flow can only raise the others' fair shares, so a stale heap entry is a lower bound and can wait."""
    rate = np.full(len(flow_start) - 1, -1.0)
    waiting = resource_start[1:] - resource_start[:-1]
    heap = [(left[at] / claims[at], at) for at in range(len(left))]
    heapq.heapify(heap)
    while heap:
        level, at = heapq.heappop(heap)
        if waiting[at] == 0:
            continue
        fair = left[at] / claims[at] if claims[at] > 0 else np.inf
        if fair > level:
            heapq.heappush(heap, (fair, at))
            continue
        for fixed in flow[resource_start[at] : resource_start[at + 1]]:
            if rate[fixed] < 0:
                rate[fixed] = level
                for entry in range(flow_start[fixed], flow_start[fixed + 1]):
                    left[resource[entry]] -= level * share[entry]
                    claims[resource[entry]] -= share[entry]
                    waiting[resource[entry]] -= 1
    return rate


def _compiled(solver: _Solver) -> _Solver:
    try:
        return numba.njit(cache=True)(solver)  # type: ignore[no-any-return,unused-ignore]
    except RuntimeError:
        # No folder can be written to, so each process compiles for itself.
        return numba.njit(solver)  # type: ignore[no-any-return,unused-ignore]


_fill = _compiled(_progressive_filling)
