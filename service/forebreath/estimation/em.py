"""Fitting one axis by accelerated EM.

Each iteration is an E-step, followed by a quasi-Newton step on the gradient that it gives, in place of the
M-step: the oscillators have no closed-form one, and plain EM crawls when the noise is small. The line search
keeps the penalised likelihood from ever falling.
"""

from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize

from forebreath.estimation.jit import Array, Record, Records
from forebreath.estimation.layout import AXIS, BELIEF, INTERVAL
from forebreath.estimation.priors import Prior
from forebreath.estimation.smoother import filter_forward, group_intervals, smooth_backward

MAX_ITERATIONS = 60
SETTLED_NATS = 0.15  # An iteration that gains less than this ends the fit.
MAX_DEVIATIONS = 6.0  # How far a parameter may stray from its prior's median.
# The optimiser's unit step in each field's log (for the lag, in seconds): about what the data leave uncertain.
STRIDE = {"omega": 0.15, "zeta": 0.6, "variance": 0.6, "noise": 0.2, "trust": 0.3, "gain": 0.05, "lag": 0.015}


class Likelihood:
    """The samples along one axis, ready to be scored under many models."""

    def __init__(self, samples: Records) -> None:
        dt, group = group_intervals(samples["t"])
        intervals = np.zeros(len(dt), INTERVAL)
        intervals["dt"] = dt
        self._beliefs = np.empty(len(samples), BELIEF)
        self._arguments = samples, intervals, group, self._beliefs

    def value(self, axis: Record) -> float:
        return filter_forward(axis, *self._arguments)

    def value_and_slope(self, axis: Record, slope: Record) -> float:
        value = self.value(axis)
        smooth_backward(axis, *self._arguments, slope)
        return value

    def terms(self, axis: Record) -> Array:
        """Each sample's log-likelihood, given those before it."""
        self.value(axis)
        return np.asarray(-(np.log(self._beliefs["S"]) + self._beliefs["innovation"] ** 2 / self._beliefs["S"]) / 2)


def _numbers(axes: Records) -> Array:
    """The memory of a one-axis array as floats, so that many fields can be read or written at once."""
    numbers: Array = axes.view(np.float64)
    return numbers


def fit_axis(
    start: Record, likelihood: Likelihood, priors: list[Prior], progress: Callable[[float], None] | None = None
) -> Record:
    """The most probable model, searched for from `start` or the priors' medians, whichever is the more probable.

    `progress` is told the penalised log-likelihood after each iteration.
    """
    model, slope = np.array([start], AXIS), np.zeros(1, AXIS)
    assert AXIS.fields is not None
    places = np.array([AXIS.fields[prior.field][1] // 8 + prior.number for prior in priors])
    median, spread, floor = np.array([prior[2:] for prior in priors]).T
    stride = np.array([STRIDE.get(prior.field, 1.0) for prior in priors])
    linear = np.array([prior.field == "lag" for prior in priors])
    weight = (stride / spread) ** 2
    limit = MAX_DEVIATIONS * spread / stride
    axis, values, slopes = model[0], _numbers(model), _numbers(slope)

    def place(point: Array) -> Array:
        """Writes the point into the model, and gives each parameter's derivative by its coordinate."""
        scaled = median * np.exp(point * stride)
        values[places] = np.where(linear, median + point * stride, floor + scaled)
        return np.asarray(stride * np.where(linear, 1.0, scaled))

    def cost(point: Array) -> tuple[float, Array]:
        derivative = place(point)
        slopes[:] = 0
        value = likelihood.value_and_slope(axis, slope[0])
        return float(weight @ point**2 / 2 - value), weight * point - slopes[places] * derivative

    def improbability(point: Array) -> float:
        place(point)
        return float(weight @ point**2 / 2 - likelihood.value(axis))

    ratio = np.maximum(values[places] - floor, 1e-12) / np.where(linear, 1.0, median)
    warm = np.clip(np.where(linear, values[places] - median, np.log(ratio)) / stride, -limit, limit)
    first = min(warm, np.zeros(len(priors)), key=improbability)
    costs = [np.inf]

    def check(intermediate_result: Record) -> None:  # scipy goes by the argument's name.
        costs.append(intermediate_result.fun)
        if progress:
            progress(-costs[-1])
        if len(costs) > 3 and costs[-3] - costs[-1] < 2 * SETTLED_NATS:
            raise StopIteration

    options = {"maxiter": MAX_ITERATIONS, "maxcor": 20}
    bounds = np.column_stack([-limit, limit])
    place(minimize(cost, first, jac=True, method="L-BFGS-B", bounds=bounds, callback=check, options=options).x)
    return axis
