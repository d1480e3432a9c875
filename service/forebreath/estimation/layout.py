"""The records that the kernels share. Lengths are in mm and times in seconds.

Along one axis the state is four oscillators (position, velocity), a level, its trend, and one offset
for each calibrated stream. The target's position is the level plus the oscillators' positions.
"""

import numpy as np

OSCILLATORS = 4  # Drift, breathing, its second harmonic, and the third harmonic or the heartbeat.
BREATHING = 1
LEVEL = 2 * OSCILLATORS
TREND = LEVEL + 1
OFFSETS = TREND + 1
MAX_CALIBRATED = 2
STATES = OFFSETS + MAX_CALIBRATED
MAX_STREAMS = 8
MAX_VIEWS = 16  # Distinct sets of measured directions.
MIN_SAMPLES = 12  # The fewest that an axis is fitted to.
NO_OFFSET = 0  # The `offset` of a stream that has none; state 0 is never an offset.

# Forecasts are tabulated this far ahead of the newest sample, and interpolated in between.
LEADS = np.array([0, 0.1, 0.2, 0.3, 0.45, 0.6, 0.8, 1.0, 1.25, 1.5, 1.8, 2.2, 2.6, 3.0, 3.6, 4.4])
KNOTS = len(LEADS)

# What the filter does with a sample.
USED = 0
HELD = 1  # Skipped: a spike, or a suspect that awaits the next sample.
STEP = 2  # Used, after forgetting the level and the offsets.

SAMPLE = np.dtype(
    [
        ("t", "f8"),
        ("position", "f8", 3),
        ("window", "f8"),
        ("sigma", "f8"),
        ("stream", "i2"),
        ("view", "i2"),
        ("kind", "i2"),
    ],
    align=True,
)

# The model of the motion along one axis, and of how each stream sees it.
AXIS = np.dtype(
    [
        ("direction", "f8", 3),
        ("omega", "f8", OSCILLATORS),  # rad/s
        ("zeta", "f8", OSCILLATORS),
        ("variance", "f8", OSCILLATORS),  # Stationary.
        ("noise", "f8", MAX_STREAMS),  # A sample's variance is noise + trust × sigma².
        ("trust", "f8", MAX_STREAMS),
        ("gain", "f8", MAX_STREAMS),
        ("lag", "f8", MAX_STREAMS),  # How much earlier than its stamp a calibrated stream really measures.
        ("wander", "f8", MAX_STREAMS),  # The variance that its offset gains in a second.
        ("offset", "i8", MAX_STREAMS),  # Which state is its offset.
        ("seen", "u1", MAX_VIEWS),  # Whether samples of each view measure this axis.
        ("measured", "?"),  # Whether any does.
    ],
    align=True,
)

# The oscillators' transition F and process noise Q over one interval.
INTERVAL = np.dtype([("dt", "f8"), ("F", "f8", (OSCILLATORS, 2, 2)), ("Q", "f8", (OSCILLATORS, 2, 2))], align=True)

# The belief about one axis after a sample, and what that sample's update was.
BELIEF = np.dtype(
    [
        ("x", "f8", STATES),
        ("P", "f8", (STATES, STATES)),
        ("H", "f8", STATES),
        ("K", "f8", STATES),
        ("innovation", "f8"),
        ("S", "f8"),  # The innovation's variance; 0 if the sample did not measure this axis.
        ("bias", "f8"),  # The recent innovations' running mean, in its own standard deviations.
        ("blind", "f8"),  # For how long the samples have said nothing useful about this axis.
        ("agitation", "f8"),  # The log of the factor on the process noise.
    ],
    align=True,
)
