"""`kfem`: a three-state Kalman filter on mean-free data, whose F, Q and R are learned by EM.

Each axis has its own model. They run as the blocks of one filterpy filter, which costs no more than one of them.
"""

import numpy as np
from filterpy.kalman import KalmanFilter
from scipy.linalg import block_diag

from forebreath.predictors.protocol import Array
from forebreath.predictors.published import em
from forebreath.predictors.published.base import Published
from forebreath.predictors.published.fitted import Fitted, Parameters

ITERATIONS = 50
START_NOISE_MM2 = 1.0
START_PROCESS_NOISE = (0.1, 1.0, 10.0)  # For position, velocity and acceleration, each second.
START_VARIANCE = 100.0  # Of each state: a breath is about 10 mm, 10 mm/s and 10 mm/s².


def starting_model(y: Array, period: float) -> tuple[Array, Array, float, Array, Array]:
    """Constant acceleration: F, Q, R, and the prior of the first state."""
    F = np.array([[1, period, period**2 / 2], [0, 1, period], [0, 0, 1.0]])
    Q = np.diag(START_PROCESS_NOISE) * period
    return F, Q, START_NOISE_MM2, np.array([y[0], 0.0, 0.0]), START_VARIANCE * np.eye(em.STATES)


class EmKalman(Fitted):
    window = 90.0

    @staticmethod
    def fit(y: Array, period: float) -> Parameters:
        mean = y.mean(axis=0)
        columns = np.ascontiguousarray((y - mean).T)
        F, Q, R, x, P = zip(*(em.train(c, *starting_model(c, period), ITERATIONS) for c in columns), strict=True)
        return {"mean": mean, "F": np.array(F), "Q": np.array(Q), "R": np.array(R), "x": np.array(x), "P": np.array(P)}

    def start(self, parameters: Parameters) -> None:
        self.mean = parameters["mean"]
        self.kalman = kalman = KalmanFilter(em.STATES * self.axes, self.axes)
        kalman.F, kalman.Q, kalman.P = (block_diag(*parameters[name]) for name in "FQP")
        kalman.x, kalman.R = parameters["x"].ravel(), np.diag(parameters["R"])
        kalman.H = np.eye(kalman.dim_x)[:: em.STATES].copy()
        # A fit to a drift or a step can grow without limit, and a forecast must not.
        damped = block_diag(*(F / max(1, np.abs(np.linalg.eigvals(F)).max()) for F in parameters["F"]))
        self._ahead: Array = np.array([kalman.H @ np.linalg.matrix_power(damped, h) for h in self.horizons])

    def filter(self, y: Array) -> None:
        self.kalman.predict()
        self.kalman.update(y - self.mean, H=self.kalman.H)  # Passing H skips filterpy's slow check of the shape.

    def forecasts(self) -> Array:
        forecasts: Array = self._ahead @ self.kalman.x + self.mean
        return forecasts


class Kfem(Published):
    method = EmKalman
