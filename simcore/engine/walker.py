"""Runs blocks on a rank's streams, with local clocks, and reuses the outcome wherever it must be the same."""

from collections.abc import Generator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np
import simpy

from simcore.collectives.cost import CommCost
from simcore.engine.facts import SCRATCH, Facts, FactSheet
from simcore.engine.program import MAIN, Block, Hold, Op, Wait

Time = Any
"""Seconds: a float, or an array over trials and replicas when GPUs are slow or jitter."""
Lags = tuple[tuple[str, Time, str], ...]
"""Streams that are still busy: each with how long it will be, and the part that a wait for it is booked to."""
Walk = Generator[simpy.Event, Any, None]

_LAG_DIGITS = 12  # Lags that agree to a picosecond count as equal, so rounding noise cannot defeat reuse.


class Medium(Protocol):
    """Carries the collectives whose time depends on what others do meanwhile."""

    @property
    def env(self) -> simpy.Environment: ...

    def involves(self, comm: CommCost) -> bool: ...

    def carry(self, op: Op, start: float) -> Generator[simpy.Event, Any, float]:
        """Returns when the operation ends."""
        ...


class Recorder(Protocol):
    def span(self, stream: str, op: Op, start: Time, end: Time, micro_batch: int) -> None: ...

    def hold(self, category: str, size_bytes: float, at: Time) -> None: ...


@dataclass(slots=True)
class Streams:
    """A lane's clocks."""

    now: Time = 0.0
    busy: dict[str, tuple[Time, str]] = field(default_factory=dict)
    """When each stream or tag falls free (a SimPy process, if a medium has yet to tell), and its part."""
    parts: dict[str, float] = field(default_factory=dict)
    """Where the main stream's time went; not kept for arrays."""
    micro_batch: int = -1


class Timing(NamedTuple):
    seconds: Time
    parts: dict[str, float]
    leaves: Lags


@dataclass(slots=True)
class Walker:
    facts: FactSheet
    pace: Time = 1.0
    """Multiplies the time of paced operations."""
    joins: frozenset[CommCost] = frozenset()
    """Collectives that wait for the slowest replica."""
    medium: Medium | None = None
    recorder: Recorder | None = None
    _timings: dict[tuple[Block, Lags], Timing] = field(default_factory=dict)

    def reusable(self, block: Block) -> bool:
        """Whether the block's outcome follows from its own rank's streams alone."""
        if self.recorder is not None:
            return False
        if self.medium is None and not self.joins:
            return True
        medium = self.medium
        return not any(c in self.joins or (medium and medium.involves(c)) for c in self.facts[block].comms)

    def timing(self, block: Block, lags: Lags = ()) -> Timing:
        """The outcome of a reusable block that starts at time zero."""
        timing = self._timings.get((block, lags))
        if timing is None:
            streams = Streams(busy={name: (lag, part) for name, lag, part in lags})
            for _ in self._walk(block, streams):
                raise AssertionError("a reusable block never waits for others")
            timing = Timing(streams.now, streams.parts, _leaves(self.facts[block], streams))
            self._timings[block, lags] = timing
        return timing

    def run(self, block: Block, streams: Streams) -> Walk:
        lags = self._lags(block, streams)
        if lags is None:
            yield from self._walk(block, streams)
        else:
            self._apply(self.timing(block, lags), streams, 1)

    def drain(self, streams: Streams) -> Walk:
        """Wait for all that was launched, the earliest first, so that each tag is booked its own share."""
        ends = []
        for until, part in streams.busy.values():
            ends.append(((yield until) if isinstance(until, simpy.Event) else until, part))
        streams.busy.clear()
        for until, part in sorted(ends) if type(self.pace) is float else ends:
            self._reach(until, part, streams)

    def _wait(self, name: str, streams: Streams) -> Walk:
        if name in streams.busy:
            until, part = streams.busy.pop(name)
            self._reach((yield until) if isinstance(until, simpy.Event) else until, part, streams)

    def launch(self, op: Op, stream: str, streams: Streams) -> Time:
        """Queue an operation on a stream. Returns its end, or the process that will."""
        free = streams.busy[stream][0] if stream in streams.busy else 0.0
        if self.medium is not None:
            end = self.medium.env.process(self._queued(op, stream, streams.now, free, streams.micro_batch))
        else:
            end = self._end(op, stream, later(streams.now, free), streams.micro_batch)
        streams.busy[stream] = streams.busy[op.tag or stream] = end, op.part
        return end

    def _lags(self, block: Block, streams: Streams) -> Lags | None:
        """What the block inherits, or None if it has to be walked."""
        if not self.reusable(block):
            return None
        facts = self.facts[block]
        if not facts.streams:
            return ()
        if self.medium is not None:
            return None
        lags = _leaves(facts, streams) if streams.busy else ()
        return None if lags and isinstance(self.pace, np.ndarray) else lags

    def _walk(self, block: Block, streams: Streams) -> Walk:
        if block.repeat != 1:
            yield from self._repeat(block, streams)
            return
        for item in block.items:
            if type(item) is Op:
                if item.stream or self.medium or self.recorder or self.joins:
                    yield from self._issue(item, streams)
                else:
                    self._spend(item.seconds * self.pace if item.paced else item.seconds, item.part, streams)
            elif type(item) is Hold:
                if self.recorder:
                    self.recorder.hold(item.category, item.size_bytes, streams.now)
            elif type(item) is Wait:
                yield from self._wait(item.on, streams)
            else:
                yield from self.run(item, streams)  # type: ignore[arg-type]

    def _repeat(self, block: Block, streams: Streams) -> Walk:
        once = self.facts[block].once
        for left in range(block.repeat, 0, -1):
            lags = self._lags(once, streams)
            if lags is None:
                yield from self._walk(once, streams)
                continue
            timing = self.timing(once, lags)
            steady = len(timing.leaves) == len(lags) and timing.leaves == lags
            self._apply(timing, streams, left if steady else 1)
            if steady:
                return

    def _issue(self, op: Op, streams: Streams) -> Walk:
        scratch_bytes = op.comm.scratch_bytes if op.comm else 0
        if self.recorder and scratch_bytes:
            self.recorder.hold(SCRATCH, scratch_bytes, streams.now)
        if op.stream:
            self.launch(op, op.stream, streams)
            if op.drag:
                self._spend(op.seconds * op.drag, op.part, streams)
        else:
            self._reach((yield from self._carried(op, MAIN, streams.now, streams.micro_batch)), op.part, streams)
        if self.recorder and scratch_bytes:
            self.recorder.hold(SCRATCH, -scratch_bytes, streams.now)

    def _queued(self, op: Op, stream: str, issued: float, free: Any, micro_batch: int) -> Generator[Any, Any, Time]:
        start = max(issued, (yield free) if isinstance(free, simpy.Event) else free)
        return (yield from self._carried(op, stream, start, micro_batch))

    def _carried(self, op: Op, stream: str, start: Time, micro_batch: int) -> Generator[Any, Any, Time]:
        if self.medium is None or op.comm is None or not self.medium.involves(op.comm):
            return self._end(op, stream, start, micro_batch)
        end = yield from self.medium.carry(op, start)
        if self.recorder:
            self.recorder.span(stream, op, start, end, micro_batch)
        return end

    def _end(self, op: Op, stream: str, start: Time, micro_batch: int) -> Time:
        joined = slowest(start) if op.comm in self.joins else start
        end = joined + (op.seconds * self.pace if op.paced else op.seconds)
        if self.recorder:
            self.recorder.span(stream, op, joined, end, micro_batch)
        return end

    def _spend(self, seconds: Time, part: str, streams: Streams) -> None:
        streams.now = streams.now + seconds
        if type(self.pace) is float:
            streams.parts[part] = streams.parts.get(part, 0.0) + seconds

    def _reach(self, until: Time, part: str, streams: Streams) -> None:
        if type(self.pace) is not float:
            streams.now = np.maximum(streams.now, until)
        elif until > streams.now:
            streams.parts[part] = streams.parts.get(part, 0.0) + until - streams.now
            streams.now = until

    def _apply(self, timing: Timing, streams: Streams, times: int) -> None:
        now = streams.now = streams.now + timing.seconds * times
        parts = streams.parts
        for part, seconds in timing.parts.items():
            parts[part] = parts.get(part, 0.0) + seconds * times
        for name, lag, part in timing.leaves:
            streams.busy[name] = now + lag, part


def later(first: Time, second: Time) -> Time:
    if isinstance(first, np.ndarray) or isinstance(second, np.ndarray):
        return np.maximum(first, second)
    return first if first > second else second


def slowest(time: Time) -> Time:
    """Over the replicas, for each trial."""
    return time.max(axis=1, keepdims=True) if isinstance(time, np.ndarray) else time


def _leaves(facts: Facts, streams: Streams) -> Lags:
    """The block's streams that are busy past the main one. Those that are not are forgotten."""
    lags = []
    for name in facts.streams:
        if name in streams.busy:
            until, part = streams.busy[name]
            lag = until - streams.now
            if (lag > 0).any() if isinstance(lag, np.ndarray) else (lag := round(lag, _LAG_DIGITS)) > 0:
                lags.append((name, lag, part))
            else:
                del streams.busy[name]
    return tuple(lags)
