"""A limit on each caller's rate of requests."""

from collections import OrderedDict

_BURST_S = 5
_CALLERS_KEPT = 10_000


class RateLimit:
    """A token bucket for each caller, which holds five seconds' worth."""

    def __init__(self, per_s: float) -> None:
        self._per_s = per_s
        self._burst = max(per_s * _BURST_S, 1)
        self._buckets: OrderedDict[str, tuple[float, float]] = OrderedDict()

    def allows(self, caller: str, now_s: float) -> bool:
        left, then_s = self._buckets.pop(caller, (self._burst, now_s))
        left = min(left + (now_s - then_s) * self._per_s, self._burst)
        self._buckets[caller] = (left - 1 if left >= 1 else left), now_s
        if len(self._buckets) > _CALLERS_KEPT:
            self._buckets.popitem(last=False)
        return left >= 1
