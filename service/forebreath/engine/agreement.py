"""Whether two streams see the same target, whatever the predictor makes of them."""

import math
from collections.abc import Iterable
from functools import lru_cache

import numpy as np

from forebreath.engine.stream import Stream
from forebreath.estimation.axes import projector
from forebreath.predictors.protocol import Directions, Refused, Sample

COMPARE_EVERY_S = 0.2
DISTANCE_MEMORY = 8  # Pairs.
MIRROR_MEMORY = 60
MIN_PAIRS = 4
MIN_MIRROR_PAIRS = 16
MAX_REFERENCE_DISTANCE_MM = 4.0  # References are taken at their word, so they must say the same.
MIRRORED_CORRELATION = -0.4
MIRRORED_DEVIATIONS = -2.8  # Of a correlation that is chance alone.
MIRRORED_COVARIANCE_MM2 = -0.5
MOVED_MM = 1.5
NOISY_MM = 0.03  # A tracker with this much noise does not give the same number twice, unless it rounds.
NOISE_SAMPLES = 30
NOISE_ORDER = 6  # Differences of this order hold almost none of the breathing.


@lru_cache(maxsize=64)
def _shared(first: Directions | None, second: Directions | None) -> list[list[float]]:
    """The projector on what both measure."""
    shared: list[list[float]] = (projector(first) @ projector(second)).tolist()
    return shared


class Agreement:
    """Running moments of two streams' simultaneous samples, along each of x, y and z."""

    def __init__(self) -> None:
        self.compared_at = -math.inf
        self.complaint = ""
        self._pairs = 0
        self._distance = [0.0, 0.0, 0.0]
        self._moments = [[0.0] * 5 for _ in range(3)]  # Both means, both variances, the covariance.

    def compare(self, sample: Sample, other: Sample, max_offset: float) -> None:
        self.compared_at = sample.t
        first, second = sample.position, other.position
        if sample.directions or other.directions:
            first, second = (np.array([first, second]) @ _shared(sample.directions, other.directions)).tolist()
        self._pairs += 1
        quick, slow = 1 / min(self._pairs, DISTANCE_MEMORY), 1 / min(self._pairs, MIRROR_MEMORY)
        mirrored, correlation = "", min(MIRRORED_CORRELATION, MIRRORED_DEVIATIONS * math.sqrt(slow))
        for i, moments in enumerate(self._moments):
            self._distance[i] += quick * (first[i] - second[i] - self._distance[i])
            a, b = first[i] - moments[0], second[i] - moments[1]
            moments[0] += slow * a
            moments[1] += slow * b
            for m, product in enumerate((a * a, b * b, a * b), 2):
                moments[m] = (1 - slow) * (moments[m] + slow * product)
            if moments[4] < min(MIRRORED_COVARIANCE_MM2, correlation * math.sqrt(moments[2] * moments[3])):
                mirrored = "xyz"[i]

        distance = math.hypot(*self._distance)
        limit = MAX_REFERENCE_DISTANCE_MM if sample.reference and other.reference else max_offset
        if distance > limit and self._pairs >= MIN_PAIRS:
            how = f"they lie {distance:.0f} mm apart"
        elif mirrored and self._pairs >= MIN_MIRROR_PAIRS:
            how = f"they move opposite ways along {mirrored}"
        else:
            self.complaint = ""
            return
        self.complaint = (
            f"streams '{sample.stream}' and '{other.stream}' disagree: {how}; "
            "check that both follow the same target and name the right frame"
        )


def _is_noisy(stream: Stream) -> bool:
    if len(stream.recent) < NOISE_SAMPLES:
        return False
    positions = [sample.position for sample in stream.recent][-NOISE_SAMPLES:]
    roughness = np.median(np.abs(np.diff(positions, NOISE_ORDER, axis=0)), axis=0).max()
    return bool(roughness > NOISY_MM * math.sqrt(math.comb(2 * NOISE_ORDER, NOISE_ORDER)))


def _has_moved(other: Stream, stream: Stream) -> bool:
    """Whether the other has moved, along what both measure, since the stream last did."""
    then, latest = other.nearest(stream.changed_at), other.recent[-1]
    motion = np.subtract(latest.position, then.position) @ _shared(stream.recent[-1].directions, latest.directions)
    return math.hypot(*motion) > MOVED_MM


def refuse_if_frozen(stream: Stream, others: Iterable[Stream], now: float) -> None:
    """For a stream that repeats its last position exactly: raises `Refused` unless the target may be at rest."""
    if not stream.repeating:
        stream.repeating, stream.frozen = True, not stream.rests and _is_noisy(stream)
    live = (other for other in others if other is not stream and now < other.live_until)
    if stream.frozen or any(_has_moved(other, stream) for other in live):
        raise Refused("frozen", f"stream '{stream.name}' is frozen: it repeats one position exactly")
