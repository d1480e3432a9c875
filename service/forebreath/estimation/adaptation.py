"""Process noise that follows the innovations within a breath.

A model fitted over a minute and a half is too stiff in a cough and too loose in a calm stretch. A run of
innovations of one sign shows the first, even in a noisy stream, and their absence shows the second.
"""

import math

from forebreath.estimation.jit import Record, kernel
from forebreath.estimation.layout import DRIFT, LEVEL

BIAS_MEMORY_S = 0.2
SHORTEST_INTERVAL_S = 0.005  # Samples that share a stamp still count for something.
AGITATION_MEMORY_S = 4.0
AGITATION_RATE = 0.2
CALMEST, WILDEST = -1.0, 4.0  # Limits of the log factor.
MAX_BIAS = 6.0  # Standard deviations.
MANOEUVRE_BIAS = 3.0  # Beyond this, the target is doing what the oscillators cannot: a needle's advance, say.
MANOEUVRE_MEMORY_S = 1.0
MANOEUVRE_RATE = 5.0  # 1/s³
LONGEST_MANOEUVRE_S = 1.0


@kernel
def add_manoeuvre(belief: Record, dt: float) -> None:
    """White acceleration, given to the drift's velocity and to the level, which no spring pulls back."""
    dt = min(dt, LONGEST_MANOEUVRE_S)
    belief.P[2 * DRIFT + 1, 2 * DRIFT + 1] += belief.manoeuvre * dt
    belief.P[LEVEL, LEVEL] += belief.manoeuvre * dt * BIAS_MEMORY_S**2


@kernel
def adapt(belief: Record, axis: Record, dt: float) -> None:
    """Learns from the update just made, `dt` after the sample before."""
    BIAS_MEMORY_S, AGITATION_MEMORY_S, AGITATION_RATE, CALMEST, MANOEUVRE_BIAS, MANOEUVRE_RATE = axis.tune[0], axis.tune[1], axis.tune[2], axis.tune[3], axis.tune[4], axis.tune[5]
    dt = max(dt, SHORTEST_INTERVAL_S)
    kept = math.exp(-dt / BIAS_MEMORY_S)
    # Under the model this has unit variance at any rate.
    belief.bias = kept * belief.bias + math.sqrt((1 - kept * kept) / belief.S) * belief.innovation
    belief.bias = min(max(belief.bias, -MAX_BIAS), MAX_BIAS)
    evidence = AGITATION_RATE * (1 - kept) * (belief.bias**2 - 1)
    belief.agitation = min(max(belief.agitation * math.exp(-dt / AGITATION_MEMORY_S) + evidence, CALMEST), WILDEST)
    excess = max(belief.bias**2 - MANOEUVRE_BIAS**2, 0.0)
    belief.manoeuvre *= math.exp(-dt / MANOEUVRE_MEMORY_S)
    belief.manoeuvre += MANOEUVRE_RATE * excess * min(belief.S, 1.0) * (1 - kept) ** 2
