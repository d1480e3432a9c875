"""One axis's model as textbook matrices, built without the kernels."""

import numpy as np
from scipy.linalg import block_diag, expm

from forebreath.estimation.kalman import UNKNOWN_LEVEL_MM2, UNKNOWN_OFFSET_MM2
from forebreath.estimation.layout import AXIS, OFFSETS, SAMPLE


def make_axis():
    """Stream 0 is a reference and stream 1 is calibrated."""
    axis = np.zeros(1, AXIS)[0]
    axis["direction"], axis["seen"], axis["measured"] = [0, 0, 1], 1, True
    axis["omega"], axis["zeta"], axis["variance"] = [0.15, 1.5, 3.1, 4.8], [2, 0.06, 0.15, 0.4], [2, 25, 2.5, 0.3]
    axis["noise"][:2], axis["trust"], axis["gain"], axis["wander"] = [0.25, 1.44], 1, 1, 0.01
    axis["gain"][1], axis["lag"][1], axis["offset"][1] = 0.8, 0.03, OFFSETS
    return axis


def van_loan(omega, zeta, variance, dt):
    """F and Q from the matrix exponential."""
    drift = np.array([[0, 1], [-(omega**2), -2 * zeta * omega]])
    density = np.diag([0, 4 * zeta * omega**3 * variance])
    block = expm(np.block([[-drift, density], [np.zeros((2, 2)), drift.T]]) * dt)
    return block[2:, 2:].T, block[2:, 2:].T @ block[:2, 2:]


def dynamics(axis, dt):
    parts = [van_loan(*bank, dt) for bank in zip(axis["omega"], axis["zeta"], axis["variance"], strict=True)]
    rest = np.diag([0, 0, axis["wander"][1] * dt, 0])
    return block_diag(*[F for F, _ in parts], np.eye(4)), block_diag(*[Q for _, Q in parts], rest)


def stationary(axis):
    return np.column_stack([axis["variance"], axis["variance"] * axis["omega"] ** 2]).ravel()


def first_covariance(axis):
    rest = [UNKNOWN_LEVEL_MM2, 0, UNKNOWN_OFFSET_MM2 + axis["wander"][1] * 1e4, UNKNOWN_OFFSET_MM2]
    return np.diag([*stationary(axis), *rest])


def observation(axis, sample):
    stream = sample["stream"]
    seen = axis["gain"][stream] * np.sinc(axis["omega"] * sample["window"] / 2 / np.pi)
    row = [*np.column_stack([seen, -axis["lag"][stream] * seen]).ravel(), axis["gain"][stream], 0, stream == 1, 0]
    return np.array(row, dtype=float), axis["noise"][stream] + axis["trust"][stream] * sample["sigma"] ** 2


def draw(axis, seconds, seed, sigma=0.0):
    """Samples of both streams from the model itself. Every slow stamp is shared with a fast one."""
    rng = np.random.default_rng(seed)
    rows = sorted([(n, 1, 0.1) for n in range(10 * seconds)] + [(n, 0, 0.4) for n in range(0, 10 * seconds, 4)])
    samples = np.zeros(len(rows), SAMPLE)
    ticks, samples["stream"], samples["window"] = np.transpose(rows)
    samples["t"], samples["sigma"] = ticks / 10, sigma * rng.random(len(rows))
    F, Q = dynamics(axis, 0.1)
    shocks = rng.multivariate_normal(np.zeros(12), Q, len(rows), check_valid="ignore")
    x = np.array([*(np.sqrt(stationary(axis)) * rng.standard_normal(8)), 5, 0, 2, 0])
    for sample, moved, shock in zip(samples, np.diff(ticks, prepend=0), shocks, strict=True):
        x = F @ x + shock if moved else x
        H, R = observation(axis, sample)
        sample["position"][2] = H @ x + np.sqrt(R) * rng.standard_normal()
    return samples
