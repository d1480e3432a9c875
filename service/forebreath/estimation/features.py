"""What the corrector reads: the filter's outlook along one axis, in units of the recent motion."""

import math

import numpy as np

from forebreath.estimation.jit import Record, kernel
from forebreath.estimation.layout import BREATHING
from forebreath.estimation.outlook import read

ODD = 16  # The first features change sign with the axis; the rest do not.
FEATURES = 32
HABIT_MEMORY_S = 25.0
ENVELOPE_MEMORY_S = 15.0
SMALLEST_MM = 0.05
NEAR, MIDDLE, FAR, FARTHEST = 3, 5, 7, 10  # Knots: 0.3, 0.6, 1 and 1.8 s ahead.

# Running statistics of the filtered position along one axis. All but the mean are about the mean.
HABIT = np.dtype(
    [(name, "f8") for name in ("age", "mean", "variance", "skew", "high", "low", "speed", "rush", "unit")], align=True
)


@kernel
def learn_habit(habit: Record, outlook: Record, a: int, dt: float) -> None:
    position, velocity = outlook.position[a, 0], outlook.velocity[a, 0]
    dt = min(max(dt, 1e-3), 1.0)
    habit.age = min(habit.age + dt, HABIT_MEMORY_S)
    rate = dt / habit.age
    shift = rate * (position - habit.mean)
    habit.mean += shift
    away = position - habit.mean
    habit.variance += rate * (away * away - habit.variance)
    habit.skew += rate * (away**3 - habit.skew)
    habit.speed += rate * (velocity * velocity - habit.speed)
    habit.rush += rate * (velocity**3 - habit.rush)
    habit.unit += rate * (math.log(outlook.spread[a, NEAR]) - habit.unit)
    kept = math.exp(-dt / ENVELOPE_MEMORY_S) if rate < 1 else 0.0
    habit.high = max(kept * (habit.high - shift), away)
    habit.low = min(kept * (habit.low - shift), away)


@kernel
def describe(
    features: Record,
    outlook: Record,
    earlier: Record,
    a: int,
    habit: Record,
    axis: Record,
    belief: Record,
    largest: float,
    stepping: bool,
) -> None:
    """Fills `features`. `earlier` is the outlook at the network's last step, and `largest` the main axis's variance."""
    size = math.sqrt(habit.variance + SMALLEST_MM**2 + outlook.spread[a, 0] ** 2)
    speed = math.sqrt(habit.speed + SMALLEST_MM**2)
    now, velocity, unit = outlook.position[a, 0], outlook.velocity[a, 0], outlook.spread[a, NEAR]
    expected, expected_velocity, expected_spread = read(earlier, a, outlook.t, 0.0)
    innovation = belief.innovation / math.sqrt(belief.S) if belief.S > 0 else 0.0
    away = now - habit.mean

    features[0] = away / size
    features[1] = velocity / (speed + unit)
    features[2] = math.asinh(velocity * 0.3 / unit)
    features[3] = (outlook.position[a, NEAR] - now - 0.3 * velocity) / unit * 2
    features[4] = (outlook.position[a, MIDDLE] - now) / size
    features[5] = (outlook.position[a, FAR] - habit.mean) / size
    features[6] = (outlook.position[a, FARTHEST] - habit.mean) / size
    features[7] = (now - expected) / expected_spread
    features[8] = (velocity - expected_velocity) * 0.6 / unit
    features[9] = innovation / 2
    features[10] = belief.bias / 2
    features[11] = habit.skew / size**3
    features[12] = habit.rush / (speed + unit) ** 3
    features[13] = (habit.high + habit.low) / size
    # Nearness to the recent extremes, in the filter's own standard deviations: one of them is where breath rests.
    top, bottom = math.exp((away - habit.high) / (3 * unit)), math.exp((habit.low - away) / (3 * unit))
    features[14] = min(top, 2.0) - min(bottom, 2.0)
    features[15] = math.asinh((now - earlier.position[a, 0]) / unit)

    features[16] = min(top, 2.0) + min(bottom, 2.0) - 0.5
    features[17] = (habit.high - habit.low) / size - 2.5
    features[18] = math.log((outlook.t - earlier.t + 0.02) / 0.15)
    features[19] = 1.0 if stepping else -1.0
    features[20] = math.log(size / 3) / 2
    features[21] = math.log(unit / size) + 1.4
    features[22] = math.log(outlook.spread[a, 0] / unit) + 0.8
    features[23] = 2 * math.log(outlook.spread[a, FAR] / unit) - 1.2
    features[24] = 2 * (math.log(unit) - habit.unit)
    features[25] = math.log(axis.omega[BREATHING] / 1.4)
    features[26] = math.log(speed / size / 1.4)
    features[27] = belief.agitation
    features[28] = math.log(math.sqrt(belief.S) / unit) if belief.S > 0 else 0.0
    features[29] = math.log((habit.variance + SMALLEST_MM**2) / (largest + SMALLEST_MM**2)) / 4
    features[30] = 1 - habit.age / HABIT_MEMORY_S
    features[31] = math.log(expected_spread / outlook.spread[a, 0]) * 2
    for i in range(FEATURES):
        features[i] = min(max(features[i], -6.0), 6.0)
