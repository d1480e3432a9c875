"""The predictor with no sockets: the service's own engine, for one target, inside your process."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from pydantic import ValidationError

from forebreath.engine.events import Command
from forebreath.engine.offline import AXES, DEFAULT_STREAM, TARGET, RowFeeder
from forebreath.engine.settings import EngineSettings
from forebreath.predictors.protocol import Array
from forebreath_client.errors import InputError
from forebreath_client.messages import MAX_TIME_S, Prediction, Status
from forebreath_client.validation import describe


@dataclass(frozen=True, slots=True)
class Estimate:
    """Where the target will be at `t`, in mm and seconds, with as many axes as the measurements have."""

    t: float
    position: Array
    velocity: Array
    covariance: Array
    bound: float  # The radius that holds the target 95% of the time.
    status: Status
    reason: str
    epoch: int  # Increases whenever the position may have jumped.

    @property
    def valid(self) -> bool:
        """Act on the position only if this is true."""
        return self.status == "ok"


class Predictor:
    """Takes the service's engine settings as keywords, such as `horizon` and `predictor`.

    Time is whatever the caller says it is, so this runs live or on a recording. A retraining runs inside
    `update` and holds it up for some tens of milliseconds; a hard real-time loop should use the service.
    """

    def __init__(self, **settings: Any) -> None:
        try:
            self._feeder = RowFeeder(EngineSettings(**settings))
        except ValidationError as error:
            raise InputError(describe(error)) from None
        self._axes = 3

    def update(
        self,
        position: ArrayLike,
        t: float,
        *,
        stream: str = DEFAULT_STREAM,
        now: float | None = None,
        window: float = 0.0,
        sigma: float = 0.0,
        directions: Sequence[ArrayLike] | None = None,
    ) -> Estimate:
        """Uses a position of one to three axes, measured at `t` and arrived at `now`, and predicts.

        Without `now`, it is the latest plausible `t` so far. A measurement that is refused raises `InputError`.
        """
        try:
            given = np.asarray(position).ravel().tolist()
            arrival = math.nan if now is None else float(now)
            message = {
                "v": 1,
                "target": TARGET,
                "stream": stream,
                "t": float(t),
                "position": given + [0.0] * (3 - len(given)),
                "frame": self._feeder.driver.engine.settings.frame,
                "window": float(window),
                "sigma": float(sigma),
                "directions": _directions(directions, len(given)),
            }
        except (TypeError, ValueError) as error:
            raise InputError(f"a measurement is made of numbers: {error}") from None
        issued, prediction, refusal = self._feeder.feed(message, arrival)
        if prediction is not None and issued > self._feeder.clock.now:  # The first after a gap waits for the next.
            return self._estimate(
                {**prediction, "t": issued + prediction["t"] - prediction["issued"], "reason": refusal}
            )
        if prediction is None or refusal:
            raise InputError(refusal)
        self._axes = len(given)
        return self._estimate(prediction)

    def predict(self, now: float) -> Estimate:
        """Predicts for `now` plus the horizon, with no new measurement. Time never goes back."""
        if not abs(now) <= MAX_TIME_S:
            raise InputError(f"the time must be a finite number of seconds, not {now}")
        clock = self._feeder.clock
        now = max(float(now), clock.now)
        prediction = self._feeder.driver.engine.predict(TARGET, now)
        if prediction is None:
            raise InputError("there is nothing to predict from; call update first")
        clock.now = now
        return self._estimate(prediction)

    def reset(self) -> None:
        """Starts afresh in a new epoch, as after the table has moved."""
        self._feeder.driver.engine.command(Command("reset"), self._feeder.clock.now)

    def _estimate(self, prediction: Prediction) -> Estimate:
        k = self._axes
        numbers = np.array(prediction["position"] + prediction["velocity"] + prediction["covariance"]).reshape(5, 3)
        return Estimate(
            prediction["t"],
            numbers[0, :k],
            numbers[1, :k],
            numbers[2 : 2 + k, :k],
            prediction["bound"],
            prediction["status"],
            prediction["reason"],
            prediction["epoch"],
        )


def _directions(directions: Sequence[ArrayLike] | None, axes: int) -> Any:
    if directions is not None:
        return np.atleast_2d(np.asarray(directions, dtype=float)).tolist()
    return list(AXES[:axes]) if axes < 3 else None
