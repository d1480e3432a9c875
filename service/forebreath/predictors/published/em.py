"""Shumway and Stoffer's EM for one axis: x[n+1] = F x[n] + N(0, Q), y[n] = x[n][0] + N(0, R), with three states."""

import numpy as np

from forebreath.estimation.jit import kernel
from forebreath.predictors.protocol import Array

STATES = 3
MIN_NOISE_MM2 = 1e-6  # With the next, keeps the model of an axis that never moves regular.
MIN_PROCESS_NOISE = 1e-9


@kernel
def _times(A: Array, B: Array, out: Array) -> None:
    """out = A B"""
    for i in range(STATES):
        for j in range(STATES):
            out[i, j] = A[i, 0] * B[0, j] + A[i, 1] * B[1, j] + A[i, 2] * B[2, j]


@kernel
def _add_times_transposed(C: Array, A: Array, B: Array, out: Array) -> None:
    """out = C + A Bᵀ, for a result that is known to be symmetric."""
    for i in range(STATES):
        for j in range(i + 1):
            out[i, j] = out[j, i] = C[i, j] + A[i, 0] * B[j, 0] + A[i, 1] * B[j, 1] + A[i, 2] * B[j, 2]


@kernel
def _divide(B: Array, S: Array, out: Array) -> None:
    """out = B S⁻¹ for a positive definite S, through S = L D Lᵀ."""
    l10, l20 = S[1, 0] / S[0, 0], S[2, 0] / S[0, 0]
    d1 = S[1, 1] - l10 * S[1, 0]
    l21 = (S[2, 1] - l20 * S[1, 0]) / d1
    d2 = S[2, 2] - l20 * S[2, 0] - l21 * l21 * d1
    for i in range(STATES):
        u1 = B[i, 1] - l10 * B[i, 0]
        out[i, 2] = (B[i, 2] - l20 * B[i, 0] - l21 * u1) / d2
        out[i, 1] = u1 / d1 - l21 * out[i, 2]
        out[i, 0] = B[i, 0] / S[0, 0] - l10 * out[i, 1] - l20 * out[i, 2]


@kernel
def _filter(y: Array, F: Array, Q: Array, R: float, x_prior: Array, P_prior: Array, x: Array, P: Array) -> None:
    """The Kalman filter, from the first prior. Fills the later priors and every posterior."""
    FP = np.empty((STATES, STATES))
    for n in range(len(y)):
        if n:
            for i in range(STATES):
                x_prior[n, i] = F[i, 0] * x[n - 1, 0] + F[i, 1] * x[n - 1, 1] + F[i, 2] * x[n - 1, 2]
            _times(F, P[n - 1], FP)
            _add_times_transposed(Q, FP, F, P_prior[n])
        for i in range(STATES):
            gain = P_prior[n, i, 0] / (P_prior[n, 0, 0] + R)
            x[n, i] = x_prior[n, i] + gain * (y[n] - x_prior[n, 0])
            for j in range(i + 1):
                P[n, i, j] = P[n, j, i] = P_prior[n, i, j] - gain * P_prior[n, j, 0]


@kernel
def _smooth(F: Array, x_prior: Array, P_prior: Array, x: Array, P: Array) -> Array:
    """The Rauch-Tung-Striebel smoother, in place. Returns the sum of Cov(x[n+1], x[n])."""
    lagged = np.zeros((STATES, STATES))
    J, work, change = np.empty((STATES, STATES)), np.empty((STATES, STATES)), np.empty((STATES, STATES))
    F_transposed = F.T.copy()
    for n in range(len(x) - 2, -1, -1):
        _times(P[n], F_transposed, work)
        _divide(work, P_prior[n + 1], J)
        for i in range(STATES):
            for j in range(STATES):
                x[n, i] += J[i, j] * (x[n + 1, j] - x_prior[n + 1, j])
                change[i, j] = P[n + 1, i, j] - P_prior[n + 1, i, j]
                lagged[i, j] += P[n + 1, i, 0] * J[j, 0] + P[n + 1, i, 1] * J[j, 1] + P[n + 1, i, 2] * J[j, 2]
        _times(J, change, work)
        _add_times_transposed(P[n], work, J, P[n])
    return lagged


@kernel
def _maximise(y: Array, x: Array, P: Array, lagged: Array, F: Array, Q: Array) -> float:
    """The M-step. Overwrites F and Q, and returns R."""
    earlier, later = np.zeros((STATES, STATES)), np.zeros((STATES, STATES))
    R = 0.0
    for n in range(len(y)):
        R += (y[n] - x[n, 0]) ** 2 + P[n, 0, 0]
    for n in range(1, len(y)):
        for i in range(STATES):
            for j in range(STATES):
                earlier[i, j] += P[n - 1, i, j] + x[n - 1, i] * x[n - 1, j]
                later[i, j] += P[n, i, j] + x[n, i] * x[n, j]
                lagged[i, j] += x[n, i] * x[n - 1, j]
    _divide(lagged, earlier, F)
    _add_times_transposed(later, -F, lagged, Q)
    for i in range(STATES):
        for j in range(STATES):
            Q[i, j] /= len(y) - 1
        Q[i, i] += MIN_PROCESS_NOISE
    return max(R / len(y), MIN_NOISE_MM2)


@kernel
def train(
    y: Array, F: Array, Q: Array, R: float, x0: Array, P0: Array, iterations: int
) -> tuple[Array, Array, float, Array, Array]:
    """F, Q and R after the iterations, and the learned filter's x and P at the last sample.

    `x0` and `P0` are the prior of the first sample's state, and stay as they are.
    """
    F, Q = F.copy(), Q.copy()
    x_prior, x = np.empty((len(y), STATES)), np.empty((len(y), STATES))
    P_prior, P = np.empty((len(y), STATES, STATES)), np.empty((len(y), STATES, STATES))
    for i in range(STATES):
        x_prior[0, i] = x0[i]
        for j in range(STATES):
            P_prior[0, i, j] = P0[i, j]
    for _ in range(iterations):
        _filter(y, F, Q, R, x_prior, P_prior, x, P)
        R = _maximise(y, x, P, _smooth(F, x_prior, P_prior, x, P), F, Q)
    _filter(y, F, Q, R, x_prior, P_prior, x, P)
    return F, Q, R, x[-1].copy(), P[-1].copy()
