"""Fits a calibration's factors and curves to sweeps."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from simcore.collectives.measured import HOST_BOUND_BELOW_BYTES
from simcore.collectives.nccl.calibrated import scaled
from simcore.collectives.nccl.curve import fastest
from simcore.collectives.nccl.library import Menu
from simcore.spec.calibration import MOST_RATIO, MeasuredCurve, TierFactors
from simcore.studies.logged_sweeps import LoggedSweep

# A sweep across nodes hardly tells the tiers apart. The pull towards 1 settles it, and blames the NICs first,
# since scale-up links differ little between clusters.
PULLS = {"scale_up_latency": 0.15, "scale_up_rate": 0.3, "scale_out_latency": 0.05, "scale_out_rate": 0.05}
ROBUST_SCALE = 0.1
MOST_FACTOR = 100.0


def menu_of(sweep: LoggedSweep, factors: TierFactors, curve: MeasuredCurve | None = None) -> Menu:
    call = scaled(sweep.call, factors)
    return Menu(call, sweep.library.curves(call, sweep.groups), curve)


def fit_factors(sweeps: Sequence[LoggedSweep]) -> TierFactors:
    from scipy.optimize import least_squares

    pulls = np.array(list(PULLS.values()))
    points = [
        [point for point in sweep.points if point[0] >= HOST_BOUND_BELOW_BYTES or not sweep.host_bound]
        for sweep in sweeps
    ]

    def factors_of(logs: NDArray[np.float64]) -> TierFactors:
        return TierFactors(**dict(zip(PULLS, np.exp(logs).tolist(), strict=True)))

    def residuals(logs: NDArray[np.float64]) -> list[float]:
        menus = [menu_of(sweep, factors_of(logs)) for sweep in sweeps]
        misses = [
            math.log(menu.time(size)[0] / time_s)
            for menu, own in zip(menus, points, strict=True)
            for size, time_s in own
        ]
        return [*misses, *(pulls * logs)]

    reach = math.log(MOST_FACTOR)
    best = least_squares(
        residuals,
        np.zeros(len(pulls)),
        bounds=(-reach, reach),
        loss="soft_l1",
        f_scale=ROBUST_SCALE,
        max_nfev=40,
        ftol=1e-4,
    )
    return TierFactors(**{name: _rounded(value) for name, value in factors_of(best.x)})


def fit_curve(sweep: LoggedSweep, factors: TierFactors) -> MeasuredCurve | None:
    """None for an operation that no forecast runs."""
    if sweep.op != sweep.call.op:
        return None
    menu, layout = menu_of(sweep, factors), sweep.call.layout
    ratios = (time_s / fastest(menu.curves, size_bytes)[0] for size_bytes, time_s in sweep.points)
    return MeasuredCurve(
        op=sweep.call.op,
        ranks=layout.ranks,
        ranks_per_node=layout.local,
        sizes_bytes=tuple(size_bytes for size_bytes, _ in sweep.points),
        ratios=tuple(_rounded(min(max(ratio, 1 / MOST_RATIO), MOST_RATIO)) for ratio in ratios),
    )


def _rounded(value: float) -> float:
    """Four digits say all that a benchmark can, and hide the solver's last bits."""
    return float(f"{value:.4g}")
