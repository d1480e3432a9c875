"""A damped oscillator driven by white noise, x'' + 2ζωx' + ω²x = w, over any interval."""

import math

from forebreath.estimation.jit import Record, kernel
from forebreath.estimation.layout import OSCILLATORS

# An interval after which nothing is remembered: F = 0 and Q = P∞. The filter starts with it.
FOREVER_S = 1e9


@kernel
def transition(omega: float, zeta: float, dt: float) -> tuple[float, float, float, float]:
    """F = exp(A dt), by rows, for A = [[0, 1], [−ω², −2ζω]]."""
    decay = zeta * omega
    if zeta < 1:
        ringing = omega * math.sqrt(1 - zeta * zeta)
        envelope = math.exp(-decay * dt)
        even, odd = envelope * math.cos(ringing * dt), envelope * math.sin(ringing * dt) / ringing
    elif zeta > 1:
        split = omega * math.sqrt(zeta * zeta - 1)
        slow, gap = math.exp((split - decay) * dt), math.expm1(-2 * split * dt)
        even, odd = slow * (1 + gap / 2), -slow * gap / (2 * split)
    else:
        even = math.exp(-decay * dt)
        odd = even * dt
    return even + decay * odd, odd, -omega * omega * odd, even - decay * odd


@kernel
def discretise(interval: Record, k: int, omega: float, zeta: float, variance: float) -> None:
    """Oscillator k's F, and Q = P∞ − F P∞ Fᵀ with P∞ = diag(s², s²ω²), over `interval.dt`."""
    a, b, c, d = transition(omega, zeta, interval.dt)
    interval.F[k, 0, 0], interval.F[k, 0, 1], interval.F[k, 1, 0], interval.F[k, 1, 1] = a, b, c, d
    w2 = omega * omega
    # The differences cancel for a tiny interval, so rounding is kept from making Q indefinite.
    position = max(1 - a * a - w2 * b * b, 0.0)
    velocity = max(w2 - c * c - w2 * d * d, 0.0)
    limit = math.sqrt(position * velocity)
    cross = min(max(-a * c - w2 * b * d, -limit), limit)
    interval.Q[k, 0, 0], interval.Q[k, 1, 1] = variance * position, variance * velocity
    interval.Q[k, 0, 1] = interval.Q[k, 1, 0] = variance * cross


@kernel
def discretise_bank(interval: Record, axis: Record, dt: float) -> None:
    interval.dt = dt
    for k in range(OSCILLATORS):
        discretise(interval, k, axis.omega[k], axis.zeta[k], axis.variance[k])


@kernel
def window_gain(omega: float, window: float) -> float:
    """The share of an oscillation that survives averaging over `window`: sin(ωw/2) / (ωw/2)."""
    half = omega * window / 2
    return math.sin(half) / half if half > 1e-6 else 1.0
