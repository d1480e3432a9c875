"""From the filter's newest belief to a calibrated outlook, once for each sample."""

import numpy as np

from forebreath.estimation.adaptation import BLIND_AFTER_S
from forebreath.estimation.features import FEATURES, HABIT, describe, learn_habit
from forebreath.estimation.fusion import REWIND, MultiRateFilter
from forebreath.estimation.hindsight import ALARM_RATE, GUARD_FAITH, HINDSIGHT, KEPT, advise, judge, running_error
from forebreath.estimation.jit import Array, Record, Records, kernel
from forebreath.estimation.kalman import along
from forebreath.estimation.layout import BREATHING
from forebreath.estimation.outlook import OUTLOOK, hold_still, leads_of, tabulate

# Outlooks are kept, and the network steps, no oftener than this, so that both span the same time at any rate.
STRIDE_S = 0.085


@kernel
def _look_ahead(
    model: Records,
    samples: Records,
    beliefs: Records,
    leads: Records,
    outlook: Record,
    hindsight: Record,
    past: Records,
    habits: Records,
    features: Records,
    count: int,
    index: int,
    due: float,
    trusted: bool,
) -> tuple[bool, float, float]:
    """Gives whether this outlook is a stride on from the last one kept, and the running error and surprise."""
    if trusted:
        judge(hindsight, past, model, samples[index], beliefs[index % REWIND])
    outlook.t, outlook.due = samples[count - 1].t, due
    earlier = past[(hindsight.kept - 1) % KEPT] if hindsight.kept > 0 else outlook
    stepping = trusted and (hindsight.kept == 0 or outlook.t - earlier.t >= STRIDE_S)
    largest = omega = 0.0
    for a in range(3):
        for i in range(3):
            outlook.direction[a, i] = model[a].direction[i]
        if model[a].measured:
            tabulate(outlook, a, beliefs[(count - 1) % REWIND, a], leads)
            if stepping:
                learn_habit(habits[a], outlook, a, outlook.t - earlier.t)
            if habits[a].variance >= largest:
                largest, omega = habits[a].variance, model[a].omega[BREATHING]
        else:
            hold_still(outlook, a, along(model[a], samples[count - 1]))
    advise(hindsight, outlook, outlook.t * omega / (2 * np.pi))
    for a in range(3):
        if model[a].measured:
            belief = beliefs[(count - 1) % REWIND, a]
            describe(features[a], outlook, earlier, a, habits[a], model[a], belief, largest, stepping)
            if belief.blind > BLIND_AFTER_S:
                outlook.reliance[a] = 0.0  # The network has never seen an axis go unmeasured.
    error, surprise = running_error(hindsight)
    return stepping, error, surprise


class Forecaster:
    """The filter's own forecast. A subclass may fill in the outlook's correction."""

    def __init__(self, fused: MultiRateFilter) -> None:
        self._filter = fused
        self._leads = leads_of(fused.model)
        self.outlook: Record = np.zeros(1, OUTLOOK)[0]
        self._hindsight: Record = np.zeros(1, HINDSIGHT)[0]
        self._past: Records = np.zeros(KEPT, OUTLOOK)
        self._habits: Records = np.zeros(3, HABIT)
        self.features = np.zeros((3, FEATURES), np.float32)

    def look_ahead(self, index: int, due: float, trusted: bool) -> tuple[float, float]:
        """After sample `index` was fused; one that is not `trusted` teaches nothing. Gives the error and surprise."""
        fused = self._filter
        stepping, error, surprise = _look_ahead(
            fused.model,
            fused.samples,
            fused.beliefs,
            self._leads,
            self.outlook,
            self._hindsight,
            self._past,
            self._habits,
            self.features,
            fused.count,
            index,
            due,
            trusted,
        )
        self.correct(stepping)
        if stepping:
            _keep(self._hindsight, self._past, self.outlook)
        return error, surprise

    def correct(self, stepping: bool) -> None:
        """The filter alone corrects nothing."""

    def follow_model(self) -> None:
        """After the filter's model or axes have changed."""
        self._leads = leads_of(self._filter.model)
        turn: Array = self._filter.model["direction"] @ self.outlook["direction"].T
        if not np.allclose(turn, np.eye(3)):
            self._habits["mean"] = turn @ self._habits["mean"]
            for outlook in (self._past, self.outlook):
                for field in ("position", "velocity", "correction", "direction"):
                    outlook[field] = turn @ outlook[field]
                outlook["spread"] = np.sqrt(turn**2 @ outlook["spread"] ** 2)
        self._hindsight["excess"] = min(self._hindsight["excess"], self._hindsight["expected"])

    def follow_step(self, step: Array) -> None:
        """After the position has stepped by about this much, old forecasts no longer apply, and habits move along."""
        self._habits["mean"] += self._filter.model["direction"] @ step
        self._hindsight["kept"] = 0
        self._hindsight["help"], self._hindsight["effort"] = 0, GUARD_FAITH  # Half the usual reliance.
        self._hindsight["alarm"] = 4 * ALARM_RATE


@kernel
def _keep(hindsight: Record, past: Records, outlook: Record) -> None:
    past[hindsight.kept % KEPT] = outlook
    hindsight.kept += 1
