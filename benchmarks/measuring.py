"""CPU time and peak memory of one piece of work, in a process of its own."""

import gc
import multiprocessing
import resource
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

Work = Callable[[], object]
_MAXRSS_BYTES = 1 if sys.platform == "darwin" else 1024


@dataclass(frozen=True)
class Cost:
    cpu_s: float
    peak_mib: float


def measure(set_up: Callable[..., Work], *arguments: Any) -> Cost:
    """`set_up` loads and warms what it needs, and returns the work. Caches start empty, as for a new question."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(_measured, (set_up, arguments))


def _measured(set_up: Callable[..., Work], arguments: tuple[Any, ...]) -> Cost:
    work = set_up(*arguments)
    gc.freeze()  # As in the batch command and the engine process: what was imported is never scanned again.
    before_s = _cpu_s()
    work()
    cpu_s = _cpu_s() - before_s
    peak = max(resource.getrusage(who).ru_maxrss for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return Cost(cpu_s, peak * _MAXRSS_BYTES / 2**20)


def _cpu_s() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime
