"""`hold`: the last position, y[n]. It is what a system with no prediction does."""

from forebreath.predictors.protocol import Array
from forebreath.predictors.published.base import Published
from forebreath.predictors.published.method import Method


class LastPosition(Method):
    def step(self, y: Array) -> Array:
        return self.held(y)


class Hold(Published):
    method = LastPosition
