"""The E-step along one axis: the log-likelihood, and its exact gradient from the smoothed moments.

The backward pass is the Rauch-Tung-Striebel smoother in its disturbance form (de Jong; Bryson and Frazier),
which inverts nothing, so samples that share a stamp need no special case. It carries r and N, with

    smoothed mean = x + P r,   smoothed covariance = P − P N P.

By Fisher's identity the gradient of EM's expected log-likelihood is that of the likelihood itself:

    ∂/∂Q = (r rᵀ − N) / 2,   ∂/∂F = r x̂ᵀ − N F P,   ∂/∂R = (u² − D) / 2,   ∂/∂H = u x̂ − K + P N K,

where u = innovation / S − Kᵀ r and D = 1 / S + Kᵀ N K.
"""

import math

import numpy as np
from numpy.typing import NDArray

from forebreath.estimation.jit import Array, Record, Records, kernel
from forebreath.estimation.kalman import LONGEST_WANDER_S, forget_level, predict, update
from forebreath.estimation.layout import INTERVAL, LEVEL, MAX_STREAMS, NO_OFFSET, OSCILLATORS, STATES, STEP
from forebreath.estimation.oscillators import FOREVER_S, discretise, discretise_bank

SAME_INTERVAL_S = 5e-4  # Intervals this alike share one F and Q.
NUDGE = 1e-6  # Relative; the 2×2 closed forms are differentiated numerically.

_ADJOINT = np.dtype(
    [("r", "f8", STATES), ("N", "f8", (STATES, STATES)), ("NK", "f8", STATES), ("smoothed", "f8", STATES)], align=True
)


def group_intervals(t: Array) -> tuple[Array, NDArray[np.intp]]:
    """The distinct intervals before the samples at `t`, and which of them each sample has."""
    dt = np.concatenate([[FOREVER_S], np.diff(t)])
    _, group, counts = np.unique(np.round(dt / SAME_INTERVAL_S), return_inverse=True, return_counts=True)
    return np.bincount(group, dt) / counts, group


@kernel
def filter_forward(
    axis: Record, samples: Records, intervals: Records, group: NDArray[np.intp], beliefs: Records
) -> float:
    """Fills `beliefs`, and gives the log-likelihood less its constant. `intervals` come with their `dt` set."""
    for g in range(len(intervals)):
        discretise_bank(intervals[g], axis, intervals[g].dt)
    for i in range(STATES):
        beliefs[0].x[i] = 0.0
        for j in range(STATES):
            beliefs[0].P[i, j] = 0.0
    total = 0.0
    for n in range(len(samples)):
        if n > 0:
            beliefs[n] = beliefs[n - 1]
        belief = beliefs[n]
        predict(belief, axis, intervals[group[n]], 1.0)
        if n == 0 or samples[n].kind == STEP:
            forget_level(belief)
        update(belief, axis, samples[n])
        total -= (math.log(belief.S) + belief.innovation**2 / belief.S) / 2
    return total


@kernel
def _undo_update(back: Record, belief: Record, axis: Record, sample: Record, slope: Record) -> None:
    """Takes r and N from after the sample to before it, and adds the sample's part to the gradient."""
    u, D = belief.innovation / belief.S, 1 / belief.S
    for i in range(STATES):
        back.NK[i] = 0.0
    for i in range(STATES):
        for j in range(STATES):
            back.NK[j] += belief.K[i] * back.N[i, j]
    for i in range(STATES):
        u -= belief.K[i] * back.r[i]
        D += belief.K[i] * back.NK[i]

    stream = sample.stream
    slope.noise[stream] += (u * u - D) / 2
    slope.trust[stream] += (u * u - D) / 2 * sample.sigma**2
    if sample.window > 0 or axis.offset[stream] != NO_OFFSET:
        for i in range(LEVEL + 1):
            by_H = u * back.smoothed[i] - belief.K[i]
            for j in range(STATES):
                by_H += belief.P[i, j] * back.NK[j]
            slope.gain[stream] += by_H * belief.H[i] / axis.gain[stream]
            if i % 2 == 1:
                slope.lag[stream] -= by_H * belief.H[i - 1]
            if i < LEVEL and sample.window > 0:
                omega = axis.omega[i // 2]
                weight = axis.gain[stream] * (-axis.lag[stream] if i % 2 == 1 else 1.0)
                slope.omega[i // 2] += by_H * (weight * math.cos(omega * sample.window / 2) - belief.H[i]) / omega

    for i in range(STATES):
        back.r[i] += belief.H[i] * u
        back.NK[i] -= D / 2 * belief.H[i]
    for i in range(STATES):
        for j in range(STATES):
            back.N[i, j] -= belief.H[i] * back.NK[j] + back.NK[i] * belief.H[j]


@kernel
def _undo_predict(back: Record, earlier: Record, interval: Record, by: Record) -> None:
    """Takes r and N back over an interval, smooths the earlier state, and adds ∂/∂F and ∂/∂Q to `by`."""
    for k in range(OSCILLATORS):
        for i in range(2):
            for j in range(2):
                by.Q[k, i, j] += (back.r[2 * k + i] * back.r[2 * k + j] - back.N[2 * k + i, 2 * k + j]) / 2
    for k in range(OSCILLATORS):  # N ← N F
        i = 2 * k
        a, b, c, d = interval.F[k, 0, 0], interval.F[k, 0, 1], interval.F[k, 1, 0], interval.F[k, 1, 1]
        for j in range(STATES):
            left, right = back.N[j, i], back.N[j, i + 1]
            back.N[j, i], back.N[j, i + 1] = a * left + c * right, b * left + d * right
        back.NK[i], back.NK[i + 1] = back.r[i], back.r[i + 1]  # The later r, kept for ∂/∂F.
        back.r[i], back.r[i + 1] = a * back.NK[i] + c * back.NK[i + 1], b * back.NK[i] + d * back.NK[i + 1]
    _smooth(back, earlier)
    for k in range(OSCILLATORS):
        for i in range(2):
            for j in range(2):
                total = back.NK[2 * k + i] * back.smoothed[2 * k + j]
                for m in range(STATES):
                    total -= back.N[2 * k + i, m] * earlier.P[2 * k + j, m]
                by.F[k, i, j] += total
    for k in range(OSCILLATORS):  # N ← Fᵀ N
        i = 2 * k
        a, b, c, d = interval.F[k, 0, 0], interval.F[k, 0, 1], interval.F[k, 1, 0], interval.F[k, 1, 1]
        for j in range(STATES):
            upper, lower = back.N[i, j], back.N[i + 1, j]
            back.N[i, j], back.N[i + 1, j] = a * upper + c * lower, b * upper + d * lower


@kernel
def _smooth(back: Record, belief: Record) -> None:
    for i in range(STATES):
        back.smoothed[i] = belief.x[i]
    for i in range(STATES):
        for j in range(STATES):
            back.smoothed[j] += back.r[i] * belief.P[i, j]


@kernel
def _change(by: Record, nudged: Record, interval: Record, k: int) -> float:
    """How much the log-likelihood changes, to first order, when oscillator k's F and Q are the nudged ones."""
    total = 0.0
    for i in range(2):
        for j in range(2):
            total += by.F[k, i, j] * (nudged.F[k, i, j] - interval.F[k, i, j])
            total += by.Q[k, i, j] * (nudged.Q[k, i, j] - interval.Q[k, i, j])
    return total


@kernel
def smooth_backward(
    axis: Record, samples: Records, intervals: Records, group: NDArray[np.intp], beliefs: Records, slope: Record
) -> None:
    """After `filter_forward`, adds the derivative by each of the axis's parameters to the same field of `slope`."""
    adjoint, by, scratch = np.zeros(1, _ADJOINT), np.zeros(len(intervals), INTERVAL), np.zeros(1, INTERVAL)
    back, nudged = adjoint[0], scratch[0]
    _smooth(back, beliefs[len(samples) - 1])
    for n in range(len(samples) - 1, -1, -1):
        interval = intervals[group[n]]
        _undo_update(back, beliefs[n], axis, samples[n], slope)
        for stream in range(MAX_STREAMS):
            i = axis.offset[stream]
            if i != NO_OFFSET:
                slope.wander[stream] += (back.r[i] ** 2 - back.N[i, i]) / 2 * min(interval.dt, LONGEST_WANDER_S)
        # Before the first sample F is 0 whatever the parameters, so any earlier belief will do there.
        _undo_predict(back, beliefs[max(n - 1, 0)], interval, by[group[n]])

    for g in range(len(intervals)):
        nudged.dt = intervals[g].dt
        for k in range(OSCILLATORS):
            omega, zeta, variance = axis.omega[k], axis.zeta[k], axis.variance[k]
            discretise(nudged, k, omega * (1 + NUDGE), zeta, variance)
            slope.omega[k] += _change(by[g], nudged, intervals[g], k) / (omega * NUDGE)
            discretise(nudged, k, omega, zeta * (1 + NUDGE), variance)
            slope.zeta[k] += _change(by[g], nudged, intervals[g], k) / (zeta * NUDGE)
            for i in range(2):
                for j in range(2):
                    slope.variance[k] += by[g].Q[k, i, j] * intervals[g].Q[k, i, j] / variance
