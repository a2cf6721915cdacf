"""How lanes tell each other when things happen: signals and meetings."""

from collections import Counter
from collections.abc import Hashable
from typing import Any

import simpy

from simcore.engine.program import Program
from simcore.engine.walker import Time, later, slowest


class Wake(simpy.Event):
    """Says that a signal has been given. It carries no value, so a lane can rearm one instead of making the next."""

    def __init__(self, env: simpy.Environment) -> None:
        super().__init__(env)
        self._ok, self._value = True, None


class Signals:
    """A signal is given as soon as its time is known, which is usually long before that time comes."""

    def __init__(self, env: simpy.Environment, count: int) -> None:
        self.env = env
        # The extra last entry is what NO_SIGNAL indexes: given from the start.
        self.times: list[Time] = [None] * count + [0.0]
        self.events: list[simpy.Event | None] = [None] * (count + 1)

    def event(self, signal: int) -> simpy.Event:
        """Fires when a signal that is still missing is given."""
        event = self.events[signal]
        if event is None:
            event = self.events[signal] = Wake(self.env)
        return event

    def give(self, signal: int, at: Time) -> None:
        """`at` may be a process that will return the time."""
        if isinstance(at, simpy.Event):
            at.callbacks.append(lambda ended: self.give(signal, ended.value))
            return
        self.times[signal] = at
        if (event := self.events[signal]) is not None:
            self.env.schedule(event)


class Meetings:
    """A meeting starts when its last member arrives."""

    def __init__(self, env: simpy.Environment) -> None:
        self._env = env
        self._open: dict[Hashable, list[Any]] = {}

    def arrive(self, meeting: Hashable, members: int, at: Time) -> simpy.Event:
        """Fires with the time at which the meeting starts."""
        if meeting not in self._open:
            self._open[meeting] = [simpy.Event(self._env), 0, 0.0]
        state = self._open[meeting]
        state[1] += 1
        state[2] = later(state[2], slowest(at))
        event: simpy.Event = state[0]
        if state[1] == members:
            del self._open[meeting]
            event.succeed(state[2])
        return event


def meeting_sizes(program: Program) -> Counter[int]:
    sizes: Counter[int] = Counter()
    for rank_class in program.classes:
        for lane in rank_class.lanes:
            if lane.meets is not None:
                sizes.update(lane.meets)
    return sizes
