"""`mrkf`: `kfem` on the fastest stream, with Larsen's correction for each late sample of a slower one.

A slow sample z, taken at step s, arrives at step k. With M the product of (I − KᵢH) F over the steps s+1 to k:

    K = M Pₛ Hᵀ (H Pₛ Hᵀ + R)⁻¹,   xₖ += K (z − H xₛ),   Pₖ −= K H Pₛ Mᵀ

R is the sample's own `sigma` squared, or else is estimated from that stream's innovations.
"""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from forebreath.predictors.protocol import Array
from forebreath.predictors.published.base import Published
from forebreath.predictors.published.fitted import Parameters
from forebreath.predictors.published.kfem import EmKalman

MAX_DELAY_S = 3.0  # By then M is next to zero.
NOISE_MEMORY = 100  # Slow samples.
MIN_NOISE_SHARE = 0.25  # Of the innovations' variance: the estimate of R is a difference, and may come out negative.
MIN_NOISE_MM2 = 1e-4


class _Step(NamedTuple):
    x: Array
    P: Array
    K: Array


class MultiRateKalman(EmKalman):
    def __init__(self, period: float, axes: int) -> None:
        super().__init__(period, axes)
        self._steps: deque[_Step] = deque(maxlen=math.ceil(MAX_DELAY_S / period) + 1)
        self._innovations: dict[str, tuple[int, Array]] = {}  # By stream: their count and mean square.

    def start(self, parameters: Parameters) -> None:
        super().start(parameters)
        self._steps.clear()  # Their states mean nothing in the new model.

    def filter(self, y: Array) -> None:
        super().filter(y)
        self._steps.append(_Step(self.kalman.x, self.kalman.P, self.kalman.K))

    def _noise(self, stream: str, innovation: Array, expected: Array) -> Array:
        count, square = self._innovations.get(stream, (0, innovation**2))
        square = square + (innovation**2 - square) / min(count + 1, NOISE_MEMORY)
        self._innovations[stream] = count + 1, square
        noise: Array = np.maximum(square - expected, MIN_NOISE_SHARE * square + MIN_NOISE_MM2)
        return noise

    def fuse(self, stream: str, steps_ago: float, z: Array, sigma: float) -> Array | None:
        ago = round(steps_ago)
        if not 0 <= ago < len(self._steps):
            return None
        kalman, then = self.kalman, self._steps[-1 - ago]
        F, H = kalman.F, kalman.H
        M = np.eye(kalman.dim_x)
        for i in range(-ago, 0):
            M = F @ M
            M -= self._steps[i].K @ (H @ M)
        # The sample was taken within half a step of s; the model's own slope makes up the difference.
        innovation = z - self.mean - H @ (then.x + (ago - steps_ago) * (F @ then.x - then.x))
        expected = (H @ then.P @ H.T).diagonal()
        noise = max(sigma**2, MIN_NOISE_MM2) if sigma else self._noise(stream, innovation, expected)
        cross = M @ then.P @ H.T
        K = cross / (expected + noise)
        P = kalman.P - K @ cross.T
        # Larsen's form is exact for one pending sample. Several that overlap can take away more than there is.
        if np.linalg.eigvalsh(P)[0] <= 0:
            return None
        kalman.x, kalman.P = kalman.x + K @ innovation, P
        self._steps[-1] = self._steps[-1]._replace(x=kalman.x, P=P)
        return self.forecasts()


class Mrkf(Published):
    method = MultiRateKalman
