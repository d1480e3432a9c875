"""The figures of one predictor on one trace."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from forebreath.predictors.protocol import Array
from forebreath_client.errors import InputError

Figures = dict[str, float | None]  # None where a ratio has nothing to divide by.

TOLERANCE_MM = 2.5
MIN_SCORED = 10
MOTIONLESS_MM = 1e-6
GATE_CANDIDATES = 500  # Positions tried as the centre of the gate.


class Metric(NamedTuple):
    label: str
    unit: str
    digits: int
    meaning: str


ACCURACY = {
    "rmse": Metric("RMSE", "mm", 3, "Root mean square of the distance from prediction to target"),
    "mean": Metric("Mean", "mm", 3, "Mean of that distance"),
    "max": Metric("Max", "mm", 1, "The largest distance"),
    "over": Metric("> 2.5 mm", "%", 2, "Predictions further off than 2.5 mm"),
    "relative_rms": Metric("Rel. RMS", "", 3, "RMSE over that of the true signal delayed by the horizon"),
}
BEHAVIOUR = {
    "jitter": Metric("Jitter", "mm/s", 1, "Length of the predicted path, each second"),
    "relative_jitter": Metric("Rel. jitter", "", 2, "Jitter over that of the delayed true signal"),
    "bound": Metric("Bound", "mm", 2, "Mean of the predictor's own 95% radius"),
    "coverage": Metric("Covered", "%", 1, "Predictions within their bound"),
    "availability": Metric("Available", "%", 1, "Time with status ok"),
    "duty_cycle": Metric("Duty cycle", "%", 1, "Time with status ok and the prediction inside the gate"),
    "wrongly_on": Metric("Wrongly on", "%", 2, "Time with the beam on and the target outside the gate"),
}
METRICS = ACCURACY | BEHAVIOUR


@dataclass(frozen=True)
class Track:
    """n predictions beside what happened. Positions are (n, k); times are seconds from the start of the trace."""

    t: Array  # The time predicted, ascending.
    predicted: Array
    actual: Array
    delayed: Array  # Where the target was one horizon before `t`.
    bound: Array
    ok: NDArray[np.bool_]
    scored: NDArray[np.bool_]  # False during the warm-up, and where the truth is not known.

    @property
    def errors(self) -> Array:
        return _lengths(self.predicted - self.actual)


def _lengths(vectors: Array) -> Array:
    return np.asarray(np.linalg.norm(vectors, axis=-1))


def _rms(values: Array) -> float:
    return float(np.sqrt(np.mean(values**2)))


def _ratio(value: float, reference: float) -> float | None:
    return value / reference if reference > MOTIONLESS_MM else None


def resting_position(positions: Array, radius: float) -> Array:
    """The centre of the gate that would have held the most of `positions`: usually the end of exhalation."""
    tried = positions[:: 1 + len(positions) // GATE_CANDIDATES]
    inside = _lengths(tried[:, None] - tried) <= radius
    return np.asarray(tried[inside[inside.sum(axis=1).argmax()]].mean(axis=0))


def judge(track: Track, gate: float) -> Figures:
    """Every scored prediction counts, whatever its status. The gate is placed during the warm-up."""
    scored = track.scored
    t, predicted, actual, delayed = (a[scored] for a in (track.t, track.predicted, track.actual, track.delayed))
    if len(t) < MIN_SCORED or t[-1] == t[0]:
        raise InputError(f"only {len(t)} predictions come after the warm-up; use a longer trace or a shorter --warm-up")
    errors, bound, ok = track.errors[scored], track.bound[scored], track.ok[scored]
    if not np.isfinite(errors).all():
        raise InputError("no measurement had been used by the end of the warm-up")
    adjacent = np.diff(np.flatnonzero(scored)) == 1  # False across a gap in the recording.
    seconds = np.append(np.diff(t) * adjacent, 0.0)  # A prediction stands until the next.
    lasts = seconds / seconds.sum()
    centre = resting_position(track.actual[: max(1, int(scored.argmax()))], gate)
    beam = ok & (_lengths(predicted - centre) <= gate)
    travel, true_travel = (float(_lengths(np.diff(path, axis=0)) @ adjacent) for path in (predicted, delayed))
    return {
        "rmse": _rms(errors),
        "mean": float(errors.mean()),
        "max": float(errors.max()),
        "over": 100 * float(np.mean(errors > TOLERANCE_MM)),
        "relative_rms": _ratio(_rms(errors), _rms(_lengths(delayed - actual))),
        "jitter": travel / float(seconds.sum()),
        "relative_jitter": _ratio(travel, true_travel),
        "bound": float(bound.mean()),
        "coverage": 100 * float(np.mean(errors <= bound)),
        "availability": 100 * float(lasts @ ok),
        "duty_cycle": 100 * float(lasts @ beam),
        "wrongly_on": 100 * float(lasts @ (beam & (_lengths(actual - centre) > gate))),
    }


def shown(key: str, value: float | None) -> str:
    return "–" if value is None else f"{value:.{METRICS[key].digits}f}"
