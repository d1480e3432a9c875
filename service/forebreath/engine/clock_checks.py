"""Whether a stamp can be believed, and the likely cause when it cannot. Stamps are never rescaled."""

MAX_AHEAD_S = 0.1  # Of the service's clock: more than any synchronised sender is off by.
MAX_AGE_S = 3.0  # Most of a breath; an older sample says nothing about the next one.
UNIX_TIME_S = 1e9  # Any clock of this century reads more.
FLOAT32_STEP_S = 128.0  # The spacing of float32 numbers at today's Unix time.
UNITS = {1e3: "milliseconds", 1e6: "microseconds", 1e9: "nanoseconds"}


def clock_complaint(t: float, now: float) -> str:
    """What is wrong with a stamp that is too far from `now`."""
    side = "ahead of" if t > now else "behind"
    return f"its stamp is {abs(t - now):.4g} s {side} the service's clock: {_likely_cause(t, now)}"


def _likely_cause(t: float, now: float) -> str:
    if t == 0:
        return "the stamp is zero, so it was probably never set"
    for factor, unit in UNITS.items():
        if abs(t / factor - now) < 0.01 * abs(now):
            return f"it seems to be in {unit}; send seconds"
    if now > UNIX_TIME_S and t % FLOAT32_STEP_S == 0 and abs(t - now) <= FLOAT32_STEP_S:
        return "it seems to have passed through float32; send float64"
    if now > UNIX_TIME_S > 10 * t:
        return "it seems to count scanner ticks or time since a start; send Unix seconds"
    return "check the sender's clock and its delay"
