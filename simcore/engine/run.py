"""What one execution of a Program found."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from simcore.collectives.cost import CommCost
from simcore.engine.program import Lane


@dataclass(frozen=True, slots=True)
class Peak:
    """The most that one rank of a class holds at once."""

    total_bytes: float
    by_category_bytes: Mapping[str, float]
    at_s: float
    during: str


@dataclass(frozen=True, slots=True)
class LaneTimes:
    """When each step of a lane held it, in the order of its columns."""

    start_s: Sequence[float]
    end_s: Sequence[float]
    finish_s: float
    """When its last launched operation and its last send have ended too."""


@dataclass(frozen=True, slots=True)
class Run:
    step_time_s: float
    breakdown_s: dict[str, float]
    """Of the first lane of class `followed`; sums to the step time."""
    followed: int
    """The busiest class."""
    peaks: Sequence[Peak]
    """For each class."""
    comms: Sequence[Mapping[CommCost, int]]
    """For each class, how often a rank runs each collective."""
    times: Mapping[Lane, LaneTimes]
