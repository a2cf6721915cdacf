"""A lane as a SimPy process. It keeps its own clock and yields only for what is not yet known."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from heapq import heappop, heappush
from itertools import repeat
from math import inf
from typing import Any

import simpy
from simpy.events import EventPriority

from simcore.engine.program import NO_SIGNAL, Lane, OneEach, Task
from simcore.engine.signals import Meetings, Signals, Work
from simcore.engine.walker import Streams, Time, Walker, later

SEND_STREAM = "send"
_AFTER_ALL_ELSE = EventPriority(2)


@dataclass(frozen=True, slots=True)
class Board:
    """What the lanes of one run share."""

    env: simpy.Environment
    signals: Signals
    meetings: Meetings
    meeting_sizes: Mapping[int, int]


class LaneRun:
    """One lane's progress. `walker_for` gives the walker of a micro-batch; `steady` says that it is always the same."""

    def __init__(self, lane: Lane, board: Board, walker_for: Callable[[int], Walker], steady: bool) -> None:
        self.lane = lane
        self.streams = Streams()
        self.order: list[int] = []
        """The steps as they ran; kept for ready-first lanes only."""
        self.starts: list[Time] = []
        self.ends: list[Time] = []
        self.walked = [0] * len(lane.tasks)
        """How many of each task's runs booked their own parts, instead of adding a known time."""
        self.finished = False
        self._board = board
        self._walker_for = walker_for
        self._walker = walker_for(-1)
        self._known_s = [self._known_seconds(task) if steady else None for task in lane.tasks]
        self._send_s = [task.send and task.send.seconds for task in lane.tasks]
        self._sent: Time = 0.0
        self.work = self._ready_first() if lane.ready_first else self._in_order()

    def _finish(self, now: Time) -> Work:
        self.streams.now = now
        if self._sent:
            part = next(task.send.part for task in self.lane.tasks if task.send)
            self.streams.busy[SEND_STREAM] = self._sent, part
        yield from self._walker.drain(self.streams)
        self.finished = True

    def _known_seconds(self, task: Task) -> Time | None:
        """The task's time, if it is the same whenever the lane's streams are free and it leaves them so."""
        walker = self._walker
        if not walker.reusable(task.block) or (walker.medium and (task.send or walker.facts[task.block].streams)):
            return None
        if task.send and type(walker.pace) is not float:
            return None
        timing = walker.timing(task.block)
        return None if timing.leaves else timing.seconds

    def _in_order(self) -> Work:
        """The hot loop of every forecast, hence the locals and the inlined signalling."""
        lane, signals, busy = self.lane, self._board.signals, self.streams.busy
        times, sleepers, woken, work = signals.times, signals.sleepers, signals.woken, self.work
        known_s, send_s, starts, ends = self._known_s, self._send_s, self.starts, self.ends
        now: Time = 0.0
        sent = self._sent
        for task, signal, gives in zip(lane.steps, self._sole_needs(), lane.gives or repeat(NO_SIGNAL), strict=False):
            seconds = known_s[task]
            if signal is None:
                now = yield from self._after_needs(len(starts), now)
                if lane.meets and lane.meets[len(starts)] >= 0:
                    seconds = None
            else:
                if (at := times[signal]) is None:
                    displaced, sleepers[signal] = sleepers[signal], work
                    yield None
                    if displaced is not None:
                        woken.append(displaced)
                    at = times[signal]
                if at > now:
                    now = at
            if seconds is None or busy:
                self._sent = sent
                now = yield from self._step(len(starts), now)
                sent = self._sent
                continue
            starts.append(now)
            at = now = now + seconds
            ends.append(now)
            if (sending_s := send_s[task]) is not None:
                at = sent = (now if now > sent else sent) + sending_s
            if gives >= 0:
                times[gives] = at
                if (sleeper := sleepers[gives]) is not None:
                    woken.append(sleeper)
        self._sent = sent
        yield from self._finish(now)

    def _sole_needs(self) -> Iterable[int | None]:
        """Each step's one signal, where waiting is no more than comparing two numbers; else None for each."""
        needs, plain = self.lane.needs, type(self._walker.pace) is float and not self.lane.meets
        return needs.signals if plain and isinstance(needs, OneEach) else repeat(None)

    def _after_needs(self, step: int, now: Time) -> Any:
        signals = self._board.signals
        for signal in self.lane.needs[step] if self.lane.needs else ():
            if signals.times[signal] is None:
                yield from signals.sleep(signal, self.work)
            now = later(now, signals.times[signal])
        return now

    def _ready_first(self) -> Work:
        queue = _ReadyQueue(self.lane, self._board)
        now = 0.0
        for _ in self.lane.steps:
            now = yield queue.alarm(now)
            self.order.append(step := queue.take(now))
            now = yield from self._step(step, now)
            self._board.signals.run_woken()  # Before the alarm is set, since it can be moved only once it is awaited.
        yield from self._finish(now)

    def _step(self, step: int, now: Time) -> Any:
        """Run a step whose signals have come, and return the time at which it frees the lane."""
        lane, streams, board = self.lane, self.streams, self._board
        index = lane.steps[step]
        if lane.meets and (meeting := lane.meets[step]) >= 0:
            now = yield board.meetings.arrive(meeting, board.meeting_sizes[meeting], now)
        self.starts.append(now)
        streams.micro_batch = lane.micro_batches[step] if lane.micro_batches else -1
        walker, task, seconds = self._walker_for(streams.micro_batch), lane.tasks[index], self._known_s[index]
        if seconds is None or streams.busy:
            streams.now = now
            yield from walker.run(task.block, streams)
            self.walked[index] += 1
            self._forget_free_streams(walker)
        else:
            streams.now = now + seconds
        self.ends.append(at := streams.now)
        if task.send and (walker.medium or walker.recorder or type(walker.pace) is not float):
            at = walker.launch(task.send, SEND_STREAM, streams)
        elif task.send:
            at = self._sent = max(at, self._sent) + task.send.seconds
        if lane.gives and lane.gives[step] >= 0:
            board.signals.give(lane.gives[step], at)
        return streams.now

    def _forget_free_streams(self, walker: Walker) -> None:
        busy = self.streams.busy
        if busy and walker.medium is None and type(walker.pace) is float:
            for name in [name for name, (until, _) in busy.items() if until <= self.streams.now]:
                del busy[name]


class _ReadyQueue:
    """The steps of a ready-first lane. It joins real time, because a step not yet known could be ready sooner."""

    def __init__(self, lane: Lane, board: Board) -> None:
        self._env = board.env
        self._missing = [0] * len(lane.steps)
        self._ready_at = [0.0] * len(lane.steps)
        self._coming: list[tuple[float, int]] = []
        self._ready: list[int] = []
        self._alarm: simpy.Event | None = None
        self._alarm_at = self._free_at = 0.0
        times = self._times = board.signals.times
        for step, needs in enumerate(lane.needs or [()] * len(lane.steps)):
            for signal in needs:
                if (at := times[signal]) is None:
                    self._missing[step] += 1
                    board.signals.when_given(signal, partial(self._signalled, step, signal))
                else:
                    self._ready_at[step] = max(self._ready_at[step], at)
            if not self._missing[step]:
                heappush(self._coming, (self._ready_at[step], step))

    def alarm(self, free_at: float) -> simpy.Event:
        """Fires with the first time from `free_at` at which a step is ready."""
        self._free_at = free_at
        return self._set(free_at if self._ready else max(free_at, self._coming[0][0] if self._coming else inf))

    def take(self, now: float) -> int:
        self._alarm = None
        while self._coming and self._coming[0][0] <= now:
            heappush(self._ready, heappop(self._coming)[1])
        return heappop(self._ready)

    def _set(self, at: float) -> simpy.Event:
        self._alarm_at = at
        self._alarm = simpy.Event(self._env) if at == inf else _Alarm(self._env, at)
        return self._alarm

    def _signalled(self, step: int, signal: int) -> None:
        given = self._times[signal]
        ready_at = self._ready_at[step] = max(self._ready_at[step], given)
        self._missing[step] -= 1
        if self._missing[step]:
            return
        heappush(self._coming, (ready_at, step))
        if self._alarm is not None and (at := max(ready_at, self._free_at)) < self._alarm_at:
            # SimPy cannot cancel an event, so the sleeper moves to an earlier one and the old one fires unheard.
            late = self._alarm
            self._set(at).callbacks, late.callbacks = late.callbacks, []


class _Alarm(simpy.Event):
    """A timeout that lets everything else at its time happen first."""

    def __init__(self, env: simpy.Environment, at: float) -> None:
        super().__init__(env)
        self._ok, self._value = True, at
        env.schedule(self, _AFTER_ALL_ELSE, max(at - env.now, 0.0))
