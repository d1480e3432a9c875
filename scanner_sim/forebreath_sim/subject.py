"""A synthetic person's habits of breathing, and the population that they are drawn from."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Subject:
    """The defaults breathe calmly. Lengths are in mm and times in seconds; a spread is a log standard deviation."""

    period: float = 4.2
    depth: float = 15.0
    inhale: float = 0.38  # Share of the period.
    pause: float = 0.12  # Share of the period, spent at rest after breathing out.
    # The exponents (a, b) of a flank 1 − (1 − uᵃ)ᵇ: a small a starts abruptly and a large b tails off.
    inhale_shape: tuple[float, float] = (1.9, 1.9)
    exhale_shape: tuple[float, float] = (1.7, 3.0)
    timing_spread: float = 0.05
    depth_spread: float = 0.06
    shape_spread: float = 0.05
    rest_spread: float = 0.015  # Of the resting level, as a share of the depth.
    memory: float = 0.4  # Correlation from one breath to the next.
    wander: float = 0.0  # Spread of the slow changes in period and depth.
    smoothing: float = 0.08
    drift: float = 0.2
    trend: float = 0.0  # mm/s
    roughness: float = 0.04
    heartbeat: float = 0.1
    heart_rate: float = 1.15  # Hz
    # The chance that a breath is replaced by each kind of event.
    sigh: float = 0.0
    cough: float = 0.0
    talk: float = 0.0
    hold: float = 0.0
    fidget: float = 0.0
    change: float = 0.0  # A lasting change of rate and depth.


def draw_subject(rng: np.random.Generator) -> Subject:
    """One of a wide population: mostly adults at rest, with children, very slow breathers and restless people."""

    def around(median: float, spread: float) -> float:
        return median * float(np.exp(spread * rng.standard_normal()))

    def sometimes(share: float, median: float) -> float:
        return min(around(median, 0.7), 0.4) if rng.random() < share else 0.0

    unusual_rate = rng.random() < 0.1
    period = float(np.exp(rng.uniform(np.log(1.3), np.log(24)))) if unusual_rate else around(4.6, 0.28)
    depth = min(around(12, 0.45), 45, 9 * period)
    spread = min(around(0.13, 0.5), 0.45)
    return Subject(
        period=period,
        depth=depth,
        inhale=rng.uniform(0.27, 0.5),
        pause=max(rng.uniform(-0.1, 0.3), 0.005),
        inhale_shape=(rng.uniform(1.3, 2.5), rng.uniform(1.15, 2.6)),
        exhale_shape=(rng.uniform(1.15, 2.2), rng.uniform(1.7, 4.5)),
        timing_spread=spread * around(0.9, 0.3),
        depth_spread=spread * around(1.1, 0.3),
        shape_spread=around(0.1, 0.4),
        rest_spread=spread * around(0.28, 0.6),
        memory=rng.uniform(0, 0.75),
        wander=around(0.07, 0.7),
        smoothing=min(around(0.07, 0.6), period / 16),
        drift=depth * around(0.035, 0.9),
        trend=around(0.003, 1.0) * rng.standard_normal(),
        roughness=depth * around(0.008, 0.8),
        heartbeat=min(around(0.1, 1.2), 1.5),
        heart_rate=around(1.15, 0.17),
        sigh=sometimes(0.6, 0.025),
        cough=sometimes(0.3, 0.04),
        talk=sometimes(0.25, 0.05),
        hold=sometimes(0.35, 0.02),
        fidget=sometimes(0.6, 0.04),
        change=sometimes(0.3, 0.02),
    )
