"""The corrector's examples: synthetic subjects, seen by random scanners, through the product's own filter."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from forebreath.engine.core import RETRAIN_PAUSE_S
from forebreath.engine.offline import AXES, TRAINING_DELAY_S
from forebreath.engine.settings import EngineSettings
from forebreath.estimation.forecaster import Forecaster
from forebreath.estimation.fusion import MultiRateFilter
from forebreath.estimation.layout import LEADS
from forebreath.predictors.fused import FusedPredictor
from forebreath.predictors.protocol import Directions, Refused, Sample
from forebreath_sim.streams import StreamSpec, sample_streams
from forebreath_sim.synthetic import population
from forebreath_sim.waveform import Waveform

MAX_SAMPLES = 5000  # Fast streams get shorter recordings.
MINOR_AXIS_WEIGHT = 0.35
MAX_WEIGHT = 16.0
X, Y, Z = (tuple(axis) for axis in AXES)


class Example(NamedTuple):
    """One axis of one subject. There is a row for each step of the network's memory."""

    stepped: NDArray[np.float16]  # (n, features) what the memory read
    latest: NDArray[np.float16]  # (n, features) at one of the arrivals before the next step
    residual: NDArray[np.float16]  # (n, knots) the truth less the filter's forecast then, in its spreads
    weight: NDArray[np.float16]  # (n, knots) turns a squared residual into a share of the subject's mean


class _Witness(Forecaster):
    """Notes each step, and one arrival at random from that step up to the next."""

    def __init__(self, fused: MultiRateFilter) -> None:
        super().__init__(fused)
        self.stepped: list[Any] = []
        self.latest: list[Any] = []
        self._arrivals = 0
        self._rng = np.random.default_rng(0)

    def correct(self, stepping: bool) -> None:
        if stepping:
            self.stepped.append(self.features.copy())
            self.latest.append(None)
            self._arrivals = 0
        self._arrivals += 1
        if self.latest and (stepping or self._rng.random() * self._arrivals < 1):
            self.latest[-1] = self.features.copy(), self.outlook.tobytes()


class _WatchedPredictor(FusedPredictor):
    forecaster_type = _Witness
    forecaster: _Witness


def _scanner(rng: np.random.Generator) -> tuple[list[StreamSpec], dict[str, Directions | None]]:
    """Random streams, and the directions that each measures."""

    def between(low: float, high: float) -> float:
        return float(np.exp(rng.uniform(np.log(low), np.log(high))))

    def stream(name: str, period: float, noise: float, **more: float) -> StreamSpec:
        unsteady = rng.random() < 0.2
        return StreamSpec(
            name,
            period,
            noise,
            latency=between(0.01, 0.15),
            jitter=unsteady * between(0.002, 0.03),
            dropout=unsteady * between(0.01, 0.25),
            **more,
        )

    kind, directions = rng.random(), None if rng.random() < 0.2 else (Z,)
    if kind < 0.25:
        period, biased = between(0.03, 0.16), rng.random() < 0.6
        gain, offset, drift = (rng.uniform(0.65, 1.2), rng.normal(0, 2), between(0.2, 2)) if biased else (1, 0, 0)
        fast = stream("fast", period, between(0.6, 2.2), window=period, gain=gain, offset=offset, offset_drift=drift)
        slow = min(period * rng.integers(4, 11), 0.9)
        return [fast, stream("slow", slow, between(0.25, 1), window=slow)], {"fast": directions, "slow": directions}
    if kind < 0.28:
        period, noise = between(0.2, 0.5), between(0.3, 1.2)
        slices = [stream("sagittal", period, noise), stream("coronal", period, noise, window=period)]
        return slices, {"sagittal": (Y, Z), "coronal": (X, Z)}
    period = 1 / between(*[(2, 4), (3.5, 8), (8, 30), (30, 100)][rng.choice(4, p=[0.14, 0.5, 0.3, 0.06])])
    noise = between(0.02, 0.25) if rng.random() < (0.5 if period < 0.125 else 0.15) else between(0.3, 1.8)
    return [stream("cine", period, noise, window=period * (rng.random() < 0.3))], {"cine": directions}


def _watch(waveform: Waveform, specs: list[StreamSpec], directions: dict[str, Directions | None], seed: int) -> Any:
    """Runs the filter as the engine does. Gives its witness, its origin, and when it was first ready."""
    predictor, samples = _WatchedPredictor(), sample_streams(waveform, specs, seed)
    threshold, pending, due, ready_at = EngineSettings().retrain_threshold, None, -np.inf, np.inf
    columns = samples.arrival.tolist(), samples.t.tolist(), samples.stream, samples.window.tolist()
    for now, t, name, window, position in zip(*columns, samples.position.tolist(), strict=True):
        if pending and now >= due:
            predictor.adopt(pending)
            pending, ready_at = None, min(ready_at, t)
        try:
            predictor.update(Sample(t, position, name, name != "fast", window, 0.0, directions[name], now - t + 0.2))
        except Refused:
            continue
        surprised = predictor.surprise > threshold and now >= due + RETRAIN_PAUSE_S
        if not pending and (fit := predictor.training(now, surprised)):
            pending, due = fit(), now + TRAINING_DELAY_S
    return predictor, samples.position[0], ready_at


def examples_of(seed: int) -> list[Example]:
    """The examples of one subject under one scanner, one for each measured axis."""
    rng = np.random.default_rng([seed, 1])
    specs, directions = _scanner(rng)
    waveform = population(min(rng.uniform(100, 260), MAX_SAMPLES * specs[0].period + 30), seed)
    predictor, origin, ready_at = _watch(waveform, specs, directions, seed)
    witness = predictor.forecaster
    stepped, latest = np.array(witness.stepped), np.array([features for features, _ in witness.latest])
    outlooks = np.frombuffer(b"".join(outlook for _, outlook in witness.latest), witness.outlook.dtype)
    times = outlooks["t"][:, None] + LEADS
    error = np.einsum("nki,nai->nak", waveform.at(times) - origin, outlooks["direction"]) - outlooks["position"]
    scored = (outlooks["t"] >= ready_at) & (times[:, -1] <= waveform.duration)
    measured = np.flatnonzero(predictor.filter.model["measured"])
    main = max(measured, key=lambda a: outlooks["position"][:, a, 0].var())

    examples = []
    for a in measured:
        spread = outlooks["spread"][:, a]
        weight = np.minimum(spread**2 / np.mean(error[scored, a] ** 2, axis=0), MAX_WEIGHT) * scored[:, None]
        weight *= 1.0 if a == main else MINOR_AXIS_WEIGHT
        columns = stepped[:, a], latest[:, a], np.clip(error[:, a] / spread, -30, 30), weight
        examples.append(Example(*(column.astype(np.float16) for column in columns)))
    return examples
