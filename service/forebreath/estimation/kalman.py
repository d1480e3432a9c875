"""The Kalman filter's two steps along one axis, using the block structure of F."""

import math

from forebreath.estimation.jit import Record, kernel
from forebreath.estimation.layout import LEVEL, MAX_STREAMS, NO_OFFSET, OFFSETS, OSCILLATORS, STATES
from forebreath.estimation.oscillators import window_gain

# What is known of the level and an offset at the start and after a step. The level's is far the larger,
# so that the position follows a calibrated stream until a reference is heard.
UNKNOWN_LEVEL_MM2 = 300.0**2
UNKNOWN_OFFSET_MM2 = 50.0**2
LONGEST_WANDER_S = 1e4


@kernel
def predict(belief: Record, axis: Record, interval: Record, boost: float) -> None:
    """x ← F x and P ← F P Fᵀ + boost × Q, in place. P stays exactly symmetric."""
    for k in range(OSCILLATORS):
        i = 2 * k
        a, b, c, d = interval.F[k, 0, 0], interval.F[k, 0, 1], interval.F[k, 1, 0], interval.F[k, 1, 1]
        belief.x[i], belief.x[i + 1] = a * belief.x[i] + b * belief.x[i + 1], c * belief.x[i] + d * belief.x[i + 1]
        for j in range(STATES):
            upper, lower = belief.P[i, j], belief.P[i + 1, j]
            belief.P[i, j], belief.P[i + 1, j] = a * upper + b * lower, c * upper + d * lower
        for j in range(i + 2):
            left, right = belief.P[j, i], belief.P[j, i + 1]
            belief.P[j, i], belief.P[j, i + 1] = a * left + b * right, c * left + d * right
        belief.P[i, i] += boost * interval.Q[k, 0, 0]
        belief.P[i, i + 1] += boost * interval.Q[k, 0, 1]
        belief.P[i + 1, i + 1] += boost * interval.Q[k, 1, 1]
    for i in range(LEVEL):
        for j in range(i + 1, STATES):
            belief.P[j, i] = belief.P[i, j]
    for stream in range(MAX_STREAMS):
        i = axis.offset[stream]
        if i != NO_OFFSET:
            belief.P[i, i] += axis.wander[stream] * min(interval.dt, LONGEST_WANDER_S)


@kernel
def forget_level(belief: Record) -> None:
    belief.P[LEVEL, LEVEL] += UNKNOWN_LEVEL_MM2
    for i in range(OFFSETS, STATES):
        belief.P[i, i] += UNKNOWN_OFFSET_MM2


@kernel
def along(axis: Record, sample: Record) -> float:
    """The sample's coordinate on the axis."""
    z = 0.0
    for i in range(3):
        z += axis.direction[i] * sample.position[i]
    return z


@kernel
def sample_variance(axis: Record, sample: Record) -> float:
    """R."""
    return float(axis.noise[sample.stream] + axis.trust[sample.stream] * sample.sigma**2)


@kernel
def update(belief: Record, axis: Record, sample: Record) -> None:
    """With z = gain × (the position, averaged over the window, `lag` earlier) + offset + noise = H x + noise:

    S = H P Hᵀ + R,  K = P Hᵀ / S,  x ← x + K (z − H x),  P ← P − K S Kᵀ.
    """
    gain = axis.gain[sample.stream]
    for k in range(OSCILLATORS):
        belief.H[2 * k] = gain * window_gain(axis.omega[k], sample.window)
        belief.H[2 * k + 1] = -axis.lag[sample.stream] * belief.H[2 * k]
    belief.H[LEVEL] = gain
    for i in range(LEVEL + 1, STATES):
        belief.H[i] = 1.0 if i == axis.offset[sample.stream] else 0.0

    innovation, S = along(axis, sample), 0.0
    for i in range(STATES):
        belief.K[i] = 0.0
    for i in range(STATES):
        for j in range(STATES):
            belief.K[j] += belief.H[i] * belief.P[i, j]
    for i in range(STATES):
        innovation -= belief.H[i] * belief.x[i]
        S += belief.H[i] * belief.K[i]
    S = max(S, 0.0) + sample_variance(axis, sample)

    scale = 1 / math.sqrt(S)
    for i in range(STATES):
        belief.K[i] *= scale  # K √S for now: subtracting its outer product keeps P exactly symmetric.
    for i in range(STATES):
        for j in range(STATES):
            belief.P[i, j] -= belief.K[i] * belief.K[j]
    for i in range(STATES):
        belief.K[i] *= scale
        belief.x[i] += belief.K[i] * innovation
    belief.innovation, belief.S = innovation, S
