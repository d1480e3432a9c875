"""Process noise that follows the innovations within a breath.

A model fitted over a minute and a half is too stiff in a cough and too loose in a calm stretch. A run of
innovations of one sign shows the first, even in a noisy stream, and their absence shows the second.
"""

import math

from forebreath.estimation.jit import Record, kernel
from forebreath.estimation.layout import LEVEL, STATES, TREND

BIAS_MEMORY_S = 0.5
SHORTEST_INTERVAL_S = 0.005  # Samples that share a stamp still count for something.
AGITATION_MEMORY_S = 3.0
AGITATION_RATE = 0.15
CALMEST, WILDEST = -0.5, 2.5  # Limits of the log factor on the oscillators' process noise.
MAX_BIAS = 6.0  # Standard deviations; a larger bias agitates no more than this.
# Beyond this bias the target is doing what the oscillators cannot, as a needle does when it advances.
# The level and its trend are then loosened by this many times the square of the mean innovation.
MANOEUVRE_BIAS = 3.5
MANOEUVRE_GAIN = 4.0
TREND_MEMORY_S = 8.0
USELESS_MM2 = 10.0**2  # A sample with this much noise says nothing.
BLIND_AFTER_S = 1.5
BLIND_DRIFT_MM_S = 0.5


@kernel
def go_blind(belief: Record, noise: float, dt: float) -> None:
    """While samples come that say nothing of this axis, its level may be drifting off unseen.

    The oscillators' variance has a ceiling, so without this a quiet axis would keep a small bound for ever.
    """
    dt = min(dt, BLIND_AFTER_S)  # A gap in all the input is the engine's concern.
    belief.blind = belief.blind + dt if noise > USELESS_MM2 else 0.0
    belief.P[LEVEL, LEVEL] += 2 * BLIND_DRIFT_MM_S**2 * max(belief.blind - BLIND_AFTER_S, 0.0) * dt


@kernel
def follow_trend(belief: Record, dt: float) -> None:
    """The level's part of x ← F x and P ← F P Fᵀ. The trend fades, and is exactly zero until a manoeuvre."""
    if belief.P[TREND, TREND] == 0:
        return
    kept = math.exp(-dt / TREND_MEMORY_S)
    reach = (1 - kept) * TREND_MEMORY_S
    belief.x[LEVEL] += reach * belief.x[TREND]
    belief.x[TREND] *= kept
    for j in range(STATES):
        belief.P[LEVEL, j] += reach * belief.P[TREND, j]
        belief.P[TREND, j] *= kept
    belief.P[LEVEL, LEVEL] += reach * belief.P[LEVEL, TREND]
    belief.P[LEVEL, TREND] *= kept
    belief.P[TREND, TREND] *= kept
    for j in range(STATES):
        belief.P[j, LEVEL] = belief.P[LEVEL, j]
    for j in range(STATES):
        belief.P[j, TREND] = belief.P[TREND, j]


@kernel
def adapt(belief: Record, noise: float, dt: float) -> None:
    """Learns from the update just made, by a sample of variance `noise`, `dt` after the one before."""
    dt = max(dt, SHORTEST_INTERVAL_S)
    kept = math.exp(-dt / BIAS_MEMORY_S)
    # Under the model this has unit variance at any rate.
    belief.bias = kept * belief.bias + math.sqrt((1 - kept * kept) / belief.S) * belief.innovation
    evidence = AGITATION_RATE * (1 - kept) * (min(belief.bias**2, MAX_BIAS**2) - 1)
    belief.agitation = min(max(belief.agitation * math.exp(-dt / AGITATION_MEMORY_S) + evidence, CALMEST), WILDEST)
    if abs(belief.bias) > MANOEUVRE_BIAS:
        lag = (belief.bias**2 - MANOEUVRE_BIAS**2) * belief.S * (1 - kept) / (1 + kept)  # mm²
        # A filter that already follows its samples closely needs no loosening.
        loosening = MANOEUVRE_GAIN * lag * (noise / belief.S) ** 3
        belief.P[LEVEL, LEVEL] += loosening
        belief.P[TREND, TREND] += loosening / BIAS_MEMORY_S**2
        belief.bias = math.copysign(MANOEUVRE_BIAS, belief.bias)  # That much has been answered.
