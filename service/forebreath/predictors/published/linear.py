"""`linear`: y[n] + h (y[n] − y[n−1])."""

from forebreath.predictors.protocol import Array
from forebreath.predictors.published.base import Published
from forebreath.predictors.published.method import Method


class Extrapolation(Method):
    _previous: Array | None = None

    def step(self, y: Array) -> Array:
        previous, self._previous = self._previous, y
        return self.held(y) if previous is None else y + self.horizons[:, None] * (y - previous)


class Linear(Published):
    method = Extrapolation
