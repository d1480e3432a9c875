"""What the Kalman methods have in common: a model that is fitted now and then, away from the hot loop."""

from abc import abstractmethod
from collections.abc import Callable
from functools import partial
from typing import ClassVar

import numpy as np

from forebreath.predictors.protocol import Array, Fit, Model
from forebreath.predictors.published.method import History, Method

FIRST_FIT_S = 11.0  # Two or three breaths. The next fits come as the window grows: at 22 and 33 s...
FULL_FIT_S = 33.0
REFIT_S = 30.0  # ...and then this often.
PAUSE_S = 10.0  # The least time between fits, when the error asks for one.
MIN_FIT_SAMPLES = 20
MAX_FIT_SAMPLES = 4000  # Caps the time that a fit takes on a very fast stream.
MAX_CATCH_UP_S = 20.0  # A model that comes back later than this is dropped.

Parameters = dict[str, Array]


def _as_model(fit: Callable[[Array, float], Parameters], y: Array, period: float, count: int) -> Model | None:
    parameters = fit(y, period)
    if not all(np.isfinite(value).all() for value in parameters.values()):
        return None
    return {"count": count, "axes": y.shape[1], "parameters": {k: v.tolist() for k, v in parameters.items()}}


class Fitted(Method):
    """Holds the last position until its first fit. A fit also gives the filter's state at its last sample."""

    window: ClassVar[float]  # Seconds of history in a fit.

    def __init__(self, period: float, axes: int) -> None:
        super().__init__(period, axes)
        self._samples = min(max(round(self.window / period), MIN_FIT_SAMPLES), MAX_FIT_SAMPLES)
        self._catch_up = round(MAX_CATCH_UP_S / period)
        self._history = History(max(self._samples, self._catch_up), axes)
        self._asked = 0.0  # When the last fit was, in seconds of samples.
        self._started = False

    @staticmethod
    @abstractmethod
    def fit(y: Array, period: float) -> Parameters:
        """Learn from samples of shape (n, axes)."""

    @abstractmethod
    def start(self, parameters: Parameters) -> None:
        """Set the filter up from a fit."""

    @abstractmethod
    def filter(self, y: Array) -> None:
        """Predict one step, and update."""

    @abstractmethod
    def forecasts(self) -> Array: ...

    @property
    def learned(self) -> bool:
        return self._started

    def step(self, y: Array) -> Array:
        self._history.append(y)
        if not self._started:
            return self.held(y)
        self.filter(y)
        return self.forecasts()

    def training(self, surprised: bool) -> Fit | None:
        count = self._history.count
        wait = PAUSE_S if surprised else FIRST_FIT_S if self._asked < FULL_FIT_S else REFIT_S
        if count < MIN_FIT_SAMPLES or count * self.period < self._asked + wait:
            return None
        self._asked = count * self.period
        return partial(_as_model, self.fit, self._history.last(self._samples).copy(), self.period, count)

    def adopt(self, model: Model) -> Array | None:
        missed = self._history.count - model["count"]
        if model["axes"] != self.axes or not 0 <= missed <= self._catch_up:
            return None
        self.start({name: np.array(value) for name, value in model["parameters"].items()})
        self._started = True
        for y in self._history.last(missed):
            self.filter(y)
        return self.forecasts()
