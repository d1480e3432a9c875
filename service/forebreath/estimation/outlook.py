"""The forecast as a table over `LEADS`, made once for each sample and then read at any time."""

import math

import numpy as np

from forebreath.estimation.adaptation import TREND_MEMORY_S
from forebreath.estimation.jit import Array, Record, Records, kernel
from forebreath.estimation.layout import INTERVAL, KNOTS, LEADS, LEVEL, OSCILLATORS, TREND
from forebreath.estimation.oscillators import discretise_bank

UNMEASURED_MM = 1e-3  # The spread along an axis that nothing measures: none, but the covariance stays definite.
SMALLEST_BOUND_MM = 0.1  # However clean the input, nothing is promised more finely.
_TREND_REACH = -TREND_MEMORY_S * np.expm1(-LEADS / TREND_MEMORY_S)  # How far a unit trend carries the level.

OUTLOOK = np.dtype(
    [
        ("t", "f8"),  # Of the newest sample.
        ("due", "f8"),  # The time that the robot was told of.
        ("direction", "f8", (3, 3)),
        ("position", "f8", (3, KNOTS)),  # The filter's, along each axis.
        ("velocity", "f8", (3, KNOTS)),
        ("spread", "f8", (3, KNOTS)),  # Its standard deviation.
        ("agitation", "f8", 3),
        ("correction", "f8", (3, KNOTS)),  # The corrector's, in mm.
        ("widening", "f8", (3, KNOTS)),  # The corrector's log factor on the spread.
        ("reliance", "f8", 3),  # How much of both is applied, from 0 to 1.
        ("scale", "f8"),  # The calibration's factor on every spread.
    ],
    align=True,
)


def leads_of(model: Records) -> Records:
    """Each axis's F and Q over each lead."""
    leads = np.zeros((3, KNOTS), INTERVAL)
    _discretise_leads(model, leads)
    return leads


@kernel
def _discretise_leads(model: Records, leads: Records) -> None:
    for a in range(3):
        for j in range(KNOTS):
            discretise_bank(leads[a, j], model[a], LEADS[j])


@kernel
def tabulate(outlook: Record, a: int, belief: Record, leads: Records) -> None:
    """With h picking the position out of the state: h F x, and the root of h (F P Fᵀ + Q) hᵀ."""
    outlook.agitation[a] = belief.agitation
    boost = math.exp(belief.agitation)
    for j in range(KNOTS):
        lead = leads[a, j]
        reach = _TREND_REACH[j]
        position = belief.x[LEVEL] + reach * belief.x[TREND]
        velocity = (1 - reach / TREND_MEMORY_S) * belief.x[TREND]
        variance = belief.P[LEVEL, LEVEL] + reach * (2 * belief.P[LEVEL, TREND] + reach * belief.P[TREND, TREND])
        for k in range(OSCILLATORS):
            velocity += lead.F[k, 1, 0] * belief.x[2 * k] + lead.F[k, 1, 1] * belief.x[2 * k + 1]
            variance += boost * lead.Q[k, 0, 0]
            for i in range(2):
                row = 2 * (belief.P[2 * k + i, LEVEL] + reach * belief.P[2 * k + i, TREND])
                for m in range(OSCILLATORS):
                    row += (
                        belief.P[2 * k + i, 2 * m] * lead.F[m, 0, 0] + belief.P[2 * k + i, 2 * m + 1] * lead.F[m, 0, 1]
                    )
                position += lead.F[k, 0, i] * belief.x[2 * k + i]
                variance += lead.F[k, 0, i] * row
        outlook.position[a, j], outlook.velocity[a, j] = position, velocity
        outlook.spread[a, j] = math.sqrt(max(variance, UNMEASURED_MM**2))


@kernel
def hold_still(outlook: Record, a: int, position: float) -> None:
    """For an axis that nothing measures."""
    for j in range(KNOTS):
        outlook.position[a, j], outlook.velocity[a, j], outlook.spread[a, j] = position, 0.0, UNMEASURED_MM


@kernel
def _correction_slope(outlook: Record, a: int, j: int) -> float:
    before, after = max(j - 1, 0), min(j + 1, KNOTS - 1)
    return float((outlook.correction[a, after] - outlook.correction[a, before]) / (LEADS[after] - LEADS[before]))


@kernel
def read(outlook: Record, a: int, t: float, reliance: float) -> tuple[float, float, float]:
    """Position, velocity and uncalibrated spread along an axis, with that much of the corrector's say."""
    lead = t - outlook.t
    j = 0
    while j < KNOTS - 2 and lead > LEADS[j + 1]:
        j += 1
    width = LEADS[j + 1] - LEADS[j]
    u = min(max((lead - LEADS[j]) / width, 0.0), 1.0)
    start = outlook.position[a, j] + reliance * outlook.correction[a, j]
    rise = outlook.position[a, j + 1] + reliance * outlook.correction[a, j + 1] - start
    leaving = width * (outlook.velocity[a, j] + reliance * _correction_slope(outlook, a, j))
    arriving = width * (outlook.velocity[a, j + 1] + reliance * _correction_slope(outlook, a, j + 1))
    square, cube = 3 * rise - 2 * leaving - arriving, leaving + arriving - 2 * rise
    position = start + u * (leaving + u * (square + u * cube))
    velocity = (leaving + u * (2 * square + 3 * u * cube)) / width if lead <= LEADS[KNOTS - 1] else 0.0
    spread = (1 - u) * outlook.spread[a, j] + u * outlook.spread[a, j + 1]
    widening = (1 - u) * outlook.widening[a, j] + u * outlook.widening[a, j + 1]
    # A stamp may be a little ahead of the service's clock.
    return position + velocity * min(lead, 0.0), velocity, spread * math.exp(reliance * widening)


@kernel
def radius(total: float, squares: float) -> float:
    """The radius that holds 95% of a Gaussian, from the sum of its principal variances and of their squares.

    The squared distance is taken as a chi-square of ν = total² / squares degrees of freedom. The polynomial
    gives that distribution's 95% point over ν, to 1% for ν from 1 to 3.
    """
    share = math.sqrt(squares) / total
    return math.sqrt(total * (1 + share * (2.697 + 0.1445 * share)))


@kernel
def path(outlook: Record, times: Array, focus: int, origin: Array) -> tuple[Array, Array, Array]:
    """Positions and velocities (2, n, 3), bounds (n,), and the covariance (9,) at `times[focus]`."""
    motion, bounds, covariance = np.zeros((2, len(times), 3)), np.empty(len(times)), np.zeros(9)
    for n in range(len(times)):
        total = squares = 0.0
        for a in range(3):
            position, velocity, spread = read(outlook, a, times[n], outlook.reliance[a])
            variance = (outlook.scale * spread) ** 2
            total += variance
            squares += variance * variance
            for i in range(3):
                motion[0, n, i] += position * outlook.direction[a, i]
                motion[1, n, i] += velocity * outlook.direction[a, i]
                if n == focus:
                    for j in range(i + 1):
                        covariance[3 * i + j] += variance * outlook.direction[a, i] * outlook.direction[a, j]
                        covariance[3 * j + i] = covariance[3 * i + j]
        for i in range(3):
            motion[0, n, i] += origin[i]
        bounds[n] = max(radius(total, squares), SMALLEST_BOUND_MM)
    return motion, bounds, covariance
