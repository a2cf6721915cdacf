"""The time of one way to run a collective, as a function of its size."""

import math
from dataclasses import dataclass

from simcore.collectives.nccl.layout import Load


@dataclass(frozen=True, slots=True)
class Curve:
    """time = fixed + norm(steps, wire) + sqrt(ramp * wire), with the slower of links and channels as wire."""

    algorithm: str
    protocol: str
    load: Load
    fixed_s: float
    """The launch, and the delays of the cables."""
    steps_s: float
    """The chain of dependent steps, with nothing to send."""
    link_s_per_byte: float
    blend: float
    ramp_s: float = 0.0
    channel_s_per_byte: float = 0.0
    """Where the GPU's thread blocks cannot fill the links."""
    channel_most_s: float = math.inf
    """The library opens more channels rather than let them take longer than this."""
    largest_bytes: float = math.inf
    """Above this the library's tuner leaves the protocol."""

    def seconds(self, size_bytes: float) -> float:
        wire_s = max(size_bytes * self.link_s_per_byte, min(size_bytes * self.channel_s_per_byte, self.channel_most_s))
        return self.fixed_s + norm(self.steps_s, wire_s, self.blend) + math.sqrt(self.ramp_s * wire_s)


def norm(first: float, second: float, exponent: float) -> float:
    """Never less than the larger of the two: their sum at an exponent of 1, and nearer the larger as it grows."""
    small, large = (first, second) if first < second else (second, first)
    return large * math.pow(1 + math.pow(small / large, exponent), 1 / exponent) if small > 0 else large


def fastest(curves: tuple[Curve, ...], size_bytes: float) -> tuple[float, Curve]:
    """The least time among the curves that serve this size, and the first curve to give it."""
    best_s, best = math.inf, curves[0]
    for curve in curves:
        if size_bytes <= curve.largest_bytes and (seconds := curve.seconds(size_bytes)) < best_s:
            best_s, best = seconds, curve
    return best_s, best
