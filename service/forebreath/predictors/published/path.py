"""Straight lines between the forecasts at whole horizons."""

import numpy as np

from forebreath.estimation.jit import kernel
from forebreath.predictors.protocol import Array
from forebreath.predictors.published.method import Steps


@kernel
def locate(horizons: Steps, steps: float) -> tuple[int, float]:
    """The index of the horizon below `steps`, and the share of the way to the next; held at both ends."""
    k = 0
    while k < len(horizons) - 2 and horizons[k + 1] <= steps:
        k += 1
    return k, min(max((steps - horizons[k]) / (horizons[k + 1] - horizons[k]), 0.0), 1.0)


@kernel
def _slope(horizons: Steps, forecasts: Array, k: int, axis: int) -> float:
    before, after = max(k - 1, 0), min(k + 1, len(horizons) - 1)
    slope: float = (forecasts[after, axis] - forecasts[before, axis]) / (horizons[after] - horizons[before])
    return slope


@kernel
def interpolate(
    horizons: Steps, forecasts: Array, bounds: Array, basis: Array, times: Array, newest: float, period: float
) -> tuple[Array, Array, Array]:
    """Position (n, 3), velocity (n, 3) and bound (n,) at `times`. The rows of `basis` are the forecasts' axes."""
    position, velocity, bound = np.zeros((len(times), 3)), np.zeros((len(times), 3)), np.empty(len(times))
    for i in range(len(times)):
        steps = (times[i] - newest) / period
        k, share = locate(horizons, steps)
        bound[i] = bounds[k] + share * (bounds[k + 1] - bounds[k])
        for axis in range(len(basis)):
            along = forecasts[k, axis] + share * (forecasts[k + 1, axis] - forecasts[k, axis])
            slope = (1 - share) * _slope(horizons, forecasts, k, axis)
            slope += share * _slope(horizons, forecasts, k + 1, axis)
            speed = slope / period if steps <= horizons[-1] else 0.0
            for j in range(3):
                position[i, j] += along * basis[axis, j]
                velocity[i, j] += speed * basis[axis, j]
    return position, velocity, bound
