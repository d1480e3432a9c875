"""Telling a tracker's spike from a lasting step and from a cough.

A sample far from the forecast is held back until its stream's next one. If that is back where the target
was expected, the first was a spike. If it is off by as much again, the target has stepped. If it is
further on still, the target is really moving.
"""

from typing import NamedTuple

import numpy as np

from forebreath.estimation.fusion import MultiRateFilter
from forebreath.estimation.jit import Array
from forebreath.estimation.layout import HELD, STEP, USED

# Each pair is a size in mm and in standard deviations; a sample beyond both of either pair is suspect.
SUSPECT_MM, SUSPECT_DEVIATIONS = 2.0, 5.0
LARGE_MM, LARGE_DEVIATIONS = 9.0, 3.0
# A step is confirmed when the two samples' distances agree to this share: loosely if large, closely if small.
LARGE_AGREEMENT = 0.5
SMALL_STEP_MM, SMALL_AGREEMENT = 5.0, 0.15
ABRUPT_MM = 5.0  # Real motion this far from the forecast is a cough or the like, and more will follow.
IMPOSSIBLE_MM = 20.0  # No cough takes a target this far from its forecast between two samples.
IMPOSSIBLE_MM_S = 250.0  # Nor this fast.
PATIENCE_S = 3.0  # A suspect whose stream says nothing for this long is left out.


class Suspect(NamedTuple):
    t: float
    window: float
    innovation: Array


def is_suspect(size: float, deviations: float) -> bool:
    return (size > SUSPECT_MM and deviations > SUSPECT_DEVIATIONS) or (
        size > LARGE_MM and deviations > LARGE_DEVIATIONS
    )


def verdict(first: Array, second: Array, interval: float, window: float) -> int:
    """What to do with a suspect, from its innovation and the next sample's, both measured without it.

    The samples are `interval` apart. If the first's `window` fills most of that, a step may have come within it.
    """
    size, next_size, change = (float(np.linalg.norm(vector)) for vector in (first, second, second - first))
    if next_size < change:
        return HELD
    mean = (size + next_size) / 2
    impossible = min(IMPOSSIBLE_MM, IMPOSSIBLE_MM_S * abs(interval))
    if (mean > min(LARGE_MM, impossible) and change < LARGE_AGREEMENT * size) or (
        mean > SMALL_STEP_MM and change < SMALL_AGREEMENT * size
    ):
        return STEP
    if max(size, change) > impossible or (interval < 2 * window and next_size > max(LARGE_MM, size)):
        return HELD  # The second becomes the suspect.
    return USED


class JumpWatch:
    """Keeps at most one suspect for each channel: a stream and a view, since another view may not see the jump."""

    def __init__(self, fused: MultiRateFilter) -> None:
        self._filter = fused
        self.suspects: dict[tuple[int, int], Suspect] = {}
        self.steps = 0
        self.stepped_at = self.abrupt_at = -np.inf
        self.step: Array = np.zeros(3)  # The latest, roughly.

    def settle(self, index: int, t: float, channel: tuple[int, int]) -> bool:
        """Judges the channel's suspect by the sample just fused. Gives whether that confirmed it."""
        suspect = self.suspects.pop(channel, None)
        self.suspects = {other: held for other, held in self.suspects.items() if t - held.t < PATIENCE_S}
        earlier = None if suspect is None else self._filter.find(suspect.t, channel[0])
        if suspect is None or earlier is None:
            return False
        innovation = self._filter.innovation(index)
        kind = verdict(suspect.innovation, innovation, t - suspect.t, suspect.window)
        if kind == HELD:
            return False
        self._filter.mark(earlier, kind)
        if kind == STEP:
            self.steps += 1
            self.stepped_at, self.step = suspect.t, innovation
            self.suspects.clear()
        elif np.linalg.norm(innovation) > ABRUPT_MM:
            self.abrupt_at = t
        return True

    def hold(self, index: int, t: float, channel: tuple[int, int]) -> None:
        self.suspects[channel] = Suspect(
            t, float(self._filter.samples["window"][index]), self._filter.innovation(index)
        )
        self._filter.mark(index, HELD)
