"""The learned corrector: a small recurrent network that adjusts the filter's outlook along each axis.

An LSTM reads the features once a stride. At every sample, a head reads its memory and the latest features,
and gives a correction and a log widening for each knot, in units of the filter's spread.
"""

from functools import cache
from importlib.resources import files

import numpy as np
from numpy.typing import NDArray

from forebreath.estimation.features import FEATURES
from forebreath.estimation.forecaster import Forecaster
from forebreath.estimation.fusion import MultiRateFilter
from forebreath.estimation.jit import Record, Records, kernel
from forebreath.estimation.layout import KNOTS

Floats = NDArray[np.float32]

WEIGHTS = files(__package__) / "corrector.npz"
LAYERS = ("memory", "first", "second", "last")
MAX_CORRECTION = 4.0  # In the filter's spreads.
NARROWEST, WIDEST = -1.5, 2.5  # Limits of the log widening.
MAX_CELL = 50.0  # Far into saturation; it keeps a cell from growing for hours.
ZERO, HALF = np.float32(0), np.float32(0.5)


@cache
def _weights() -> tuple[Floats, ...]:
    """Each layer as a matrix of (inputs + 1, outputs), with the bias in its last row."""
    with WEIGHTS.open("rb") as file, np.load(file) as arrays:
        return tuple(np.ascontiguousarray(arrays[name], np.float32) for name in LAYERS)


@kernel
def _tanh(x: np.float32) -> np.float32:
    """Lambert's continued fraction, good to 1e-4; unlike the library's, it runs on vector instructions."""
    x = min(max(x, np.float32(-4.97)), np.float32(4.97))
    s = x * x
    above = np.float32(135135) + s * (np.float32(17325) + s * (np.float32(378) + s))
    below = np.float32(135135) + s * (np.float32(62370) + s * (np.float32(3150) + s * np.float32(28)))
    return x * above / below


@kernel
def _sigmoid(x: np.float32) -> np.float32:
    return HALF + HALF * _tanh(HALF * x)


@kernel
def _layer(inputs: Floats, weights: Floats) -> Floats:
    """inputs (axes, n) × weights + bias, for n a multiple of 4. Each weight is fetched once for all the axes."""
    count, width = inputs.shape[1], weights.shape[1]
    outputs = np.empty((len(inputs), width), np.float32)
    for a in range(len(inputs)):
        for j in range(width):
            outputs[a, j] = weights[count, j]
    for i in range(0, count, 4):
        for a in range(len(inputs)):
            p, q, r, s = inputs[a, i], inputs[a, i + 1], inputs[a, i + 2], inputs[a, i + 3]
            for j in range(width):
                outputs[a, j] += (
                    p * weights[i, j] + q * weights[i + 1, j] + r * weights[i + 2, j] + s * weights[i + 3, j]
                )
    return outputs


@kernel
def _correct(
    model: Records,
    outlook: Record,
    features: Floats,
    state: Floats,
    stepping: bool,
    memory: Floats,
    first: Floats,
    second: Floats,
    last: Floats,
) -> None:
    """`state` is the LSTM's output and cell for each axis, (2, 3, size)."""
    size = state.shape[2]
    axes = [a for a in range(3) if model[a].measured]
    inputs = np.empty((len(axes), size + FEATURES), np.float32)
    for row, a in enumerate(axes):
        for i in range(size):
            inputs[row, i] = state[0, a, i]
        for i in range(FEATURES):
            inputs[row, size + i] = features[a, i]
    if stepping:
        gates = _layer(inputs, memory)
        for row, a in enumerate(axes):
            admit, forget, candidate, show = gates[row].reshape(4, size)
            cell, output = state[1, a], state[0, a]
            for i in range(size):
                value = _sigmoid(forget[i]) * cell[i] + _sigmoid(admit[i]) * _tanh(candidate[i])
                cell[i] = min(max(value, np.float32(-MAX_CELL)), np.float32(MAX_CELL))
            for i in range(size):
                output[i] = _sigmoid(show[i]) * _tanh(cell[i])
            for i in range(size):
                inputs[row, i] = output[i]
    hidden = np.maximum(_layer(inputs, first), ZERO)
    outputs = _layer(hidden + np.maximum(_layer(hidden, second), ZERO), last)
    for row, a in enumerate(axes):
        for j in range(KNOTS):
            outlook.correction[a, j] = min(max(outputs[row, j], -MAX_CORRECTION), MAX_CORRECTION) * outlook.spread[a, j]
            outlook.widening[a, j] = min(max(outputs[row, KNOTS + j], NARROWEST), WIDEST)


class CorrectingForecaster(Forecaster):
    def __init__(self, fused: MultiRateFilter) -> None:
        super().__init__(fused)
        self._weights = _weights()
        self._state = np.zeros((2, 3, len(self._weights[0]) - FEATURES - 1), np.float32)

    def correct(self, stepping: bool) -> None:
        _correct(self._filter.model, self.outlook, self.features, self._state, stepping, *self._weights)
