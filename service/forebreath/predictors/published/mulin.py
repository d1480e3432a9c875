"""`mulin`: multi-step linear prediction.

With D[n] = y[n] − y[n−h], order 0 is y[n] + D[n] and order 1 is y[n] + 2 D[n] − D[n−l]. The result is smoothed
exponentially. All choices of order, lag and smoothing run side by side, and the one with the least past error wins.
"""

import numpy as np

from forebreath.estimation.jit import kernel
from forebreath.predictors.protocol import Array
from forebreath.predictors.published.base import Published
from forebreath.predictors.published.method import Steps
from forebreath.predictors.published.regression import Learner

MAX_LAG = 3
SMOOTHINGS = (1.0, 0.85, 0.7, 0.55, 0.4, 0.25, 0.1)  # The weight of the newest result.
# (lag, smoothing). Order 1 with a lag of 0 is order 0.
CANDIDATES = np.array([(lag, weight) for lag in range(MAX_LAG + 1) for weight in SMOOTHINGS])
MEMORY_S = 30.0  # Several breaths of past error.


@kernel
def _step(y: Array, count: int, horizons: Steps, keep: float, results: Array, errors: Array) -> Array:
    n, rows = len(y) - 1, results.shape[2]
    forecasts = np.empty((len(horizons), y.shape[1]))
    for axis in range(y.shape[1]):
        forecasts[0, axis] = y[n, axis]
        for k in range(1, len(horizons)):
            h, past, error = horizons[k], results[axis, k], errors[axis, k]
            now, previous, due = count % rows, (count - 1) % rows, (count - h) % rows
            for c in range(len(CANDIDATES)):
                lag, weight = int(CANDIDATES[c, 0]), CANDIDATES[c, 1] if count > 1 else 1.0
                raw = y[n, axis] + 2 * (y[n, axis] - y[n - h, axis]) - (y[n - lag, axis] - y[n - lag - h, axis])
                past[now, c] = weight * raw + (1 - weight) * past[previous, c]
                if count > h:
                    error[c] = keep * error[c] + (past[due, c] - y[n, axis]) ** 2
            forecasts[k, axis] = past[now, error.argmin()]
    return forecasts


class MultiStepLinear(Learner):
    def __init__(self, period: float, axes: int) -> None:
        super().__init__(period, axes, MAX_LAG)
        self._keep = float(np.exp(-period / MEMORY_S))
        self._results = np.zeros((axes, len(self.horizons), self.horizons[-1] + 1, len(CANDIDATES)))
        self._errors = np.zeros((axes, len(self.horizons), len(CANDIDATES)))

    def step(self, y: Array) -> Array:
        recent = self.history.append(y)
        return _step(recent, self.history.count, self.horizons, self._keep, self._results, self._errors)


class Mulin(Published):
    method = MultiStepLinear
