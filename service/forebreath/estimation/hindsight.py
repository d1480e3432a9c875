"""Old forecasts against the samples that came later: the running error, the guard and the bound's calibration."""

import math

import numpy as np

from forebreath.estimation.jit import Record, Records, kernel
from forebreath.estimation.kalman import along, sample_variance
from forebreath.estimation.layout import MAX_STREAMS, NO_OFFSET
from forebreath.estimation.outlook import radius, read

KEPT = 48  # Outlooks, at least 85 ms apart: enough for the longest horizon.
NEAR_S = 0.5  # An outlook is judged only by a sample this near the time that it was for.
LONGEST_WINDOW_S = 0.5  # A mean over longer says little about one instant.
INDEPENDENT_S = 0.25  # Errors closer than this in time count as one.
MAX_DEVIATIONS = 4.0  # One wild sample has no more say than this.
ERROR_MEMORY_S = 6.0
NEGLIGIBLE_MM2 = 0.1**2  # An error this small is never a surprise.
GUARD_MEMORY_S = 40.0
GUARD_FAITH = 2.0  # The evidence, in squared standard deviations, that the corrector starts with.
GUARD_CAUTION = 1.1  # Real breathing is less predictable than the synthetic kind, so corrections are trimmed.
ACQUAINTED_BREATHS = 6.0  # The network is relied on fully only once it has seen this many breaths.
MISS_RATE = 0.05
CALIBRATION_RATE = 0.03
NARROWEST, WIDEST = 0.85, 4.0
# Misses come in runs. Each raises an alarm that soon fades, and all but the first of a run widen the bound.
ALARM_RATE = 0.15
ALARM_MEMORY_S = 3.0
# After an error far above what the model expects, the motion is of a new kind, and the bound stays wider for longer.
UNEASY_SURPRISE = 1.6
MAX_UNEASE = 0.25
UNEASE_MEMORY_S = 12.0

HINDSIGHT = np.dtype(
    [
        ("kept", "i8"),  # How many outlooks have gone into the ring.
        ("last", "f8", MAX_STREAMS),  # Each stream's latest stamp.
        ("weight", "f8"),  # The running sums' total weight.
        ("error", "f8"),  # Running sums of squares: the forecast's distance from the samples,
        ("excess", "f8"),  # the filter's, less the samples' noise,
        ("expected", "f8"),  # and what the fitted model expects that to be.
        ("help", "f8", 3),  # Running sums of correction × residual, and of correction².
        ("effort", "f8", 3),
        ("log_scale", "f8"),
        ("alarm", "f8"),
        ("unease", "f8"),
    ],
    align=True,
)


@kernel
def _nearest(hindsight: Record, past: Records, t: float) -> int:
    """Which kept outlook was for the time nearest to `t`, and was made before it; −1 if there is none."""
    best, distance = -1, NEAR_S
    for n in range(hindsight.kept - 1, max(hindsight.kept - KEPT, 0) - 1, -1):
        outlook = past[n % KEPT]
        if outlook.t < t - 1e-3 and abs(outlook.due - t) < distance:
            best, distance = n % KEPT, abs(outlook.due - t)
        if best >= 0 and outlook.due < t:
            break
    return best


@kernel
def judge(hindsight: Record, past: Records, model: Records, sample: Record, beliefs: Records) -> None:
    """Scores the outlook that was for this sample's time. `beliefs` are the three axes', after the sample."""
    elapsed = min(abs(sample.t - hindsight.last[sample.stream]), 2 * INDEPENDENT_S)
    hindsight.last[sample.stream] = sample.t
    slot = _nearest(hindsight, past, sample.t)
    if slot < 0 or sample.window > LONGEST_WINDOW_S:
        return
    outlook, stream = past[slot], sample.stream
    weight, fading = min(elapsed / INDEPENDENT_S, 1.0), math.exp(-elapsed / GUARD_MEMORY_S)
    error = excess = expected = total = squares = noises = 0.0
    for a in range(3):
        axis = model[a]
        if not axis.seen[sample["view"]]:
            continue
        offset = beliefs[a].x[axis.offset[stream]] if axis.offset[stream] != NO_OFFSET else 0.0
        seen = (along(axis, sample) - offset) / axis.gain[stream]
        noise = sample_variance(axis, sample) / axis.gain[stream] ** 2
        t = sample.t - axis.lag[stream]
        filtered, _, spread = read(outlook, a, t, 0.0)
        correction = read(outlook, a, t, 1.0)[0] - filtered
        told, _, told_spread = read(outlook, a, t, outlook.reliance[a])

        unit = math.sqrt(spread * spread + noise)
        residual = min(max((seen - filtered) / unit, -MAX_DEVIATIONS), MAX_DEVIATIONS)
        hindsight.help[a] = fading * hindsight.help[a] + weight * residual * correction / unit
        hindsight.effort[a] = fading * hindsight.effort[a] + weight * (correction / unit) ** 2

        error += (seen - told) ** 2
        excess += (residual * unit) ** 2 - noise
        expected += spread * spread * math.exp(-max(outlook.agitation[a], 0.0))
        variance = (outlook.scale * told_spread) ** 2 + noise
        total += variance
        squares += variance * variance
        noises += noise

    fading = math.exp(-elapsed / ERROR_MEMORY_S)
    hindsight.weight = fading * hindsight.weight + elapsed
    hindsight.error = fading * hindsight.error + elapsed * error
    hindsight.excess = fading * hindsight.excess + elapsed * excess
    hindsight.expected = fading * hindsight.expected + elapsed * expected

    unease = min(running_error(hindsight)[1] - UNEASY_SURPRISE, MAX_UNEASE)
    hindsight.unease = max(hindsight.unease * math.exp(-elapsed / UNEASE_MEMORY_S), unease)

    # Quantile tracking: a miss widens the bound 19 times as much as a hit narrows it. A sample that is
    # mostly noise says little about the forecast, and counts for less.
    missed = 1.0 if error > radius(total, squares) ** 2 else 0.0
    hindsight.alarm = hindsight.alarm * math.exp(-elapsed / ALARM_MEMORY_S) + ALARM_RATE * math.sqrt(weight) * missed
    change = CALIBRATION_RATE * weight * (1 - noises / total) * (missed - MISS_RATE)
    hindsight.log_scale = min(max(hindsight.log_scale + change, math.log(NARROWEST)), math.log(WIDEST))


@kernel
def advise(hindsight: Record, outlook: Record, breaths: float) -> None:
    """Sets the outlook's scale, and its reliance: the least-squares weight of the recent corrections."""
    outlook.scale = math.exp(hindsight.log_scale + max(hindsight.alarm - ALARM_RATE, hindsight.unease))
    for a in range(3):
        weight = (hindsight.help[a] + GUARD_FAITH) / (GUARD_CAUTION * hindsight.effort[a] + GUARD_FAITH)
        outlook.reliance[a] = max(min(weight, breaths / ACQUAINTED_BREATHS, 1.0), 0.0)


@kernel
def running_error(hindsight: Record) -> tuple[float, float]:
    """The RMS distance from the samples in mm, and the filter's error over what its model expects."""
    # Until the sums have filled, they are made up with samples that went as expected.
    missing = max(ERROR_MEMORY_S - hindsight.weight, 0.0) / max(hindsight.weight, 1e-9)
    excess = max(hindsight.excess + missing * hindsight.expected, 0.0)
    expected = (1 + missing) * hindsight.expected + NEGLIGIBLE_MM2 * ERROR_MEMORY_S
    return math.sqrt(hindsight.error / max(hindsight.weight, 1e-9)), math.sqrt(excess / expected)
