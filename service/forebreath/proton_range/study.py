"""The published study's protocol, run on the simulator: every method's error against the spots' intensity."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from forebreath.proton_range.model import GAIN_SD, fit
from forebreath.proton_range.profiles import PARTICLES, Array, Profiles
from forebreath.proton_range.regression import Selection, fit_regression, terms_of
from forebreath.proton_range.simulator import SHIFTS, simulate

INTENSITIES = (1e6, 3e6, 1e7, 3e7, 1e8)  # Protons in a spot.
TRAINING = np.repeat(SHIFTS, 40)
VALIDATION = np.repeat(SHIFTS, 20)
GAIN_ERRORS = (0.0, 0.05, -0.05)  # Of both particles' counts, in validation but not in training.
PARTICLE_SETS = {"neutrons": ("neutrons",), "gammas": ("gammas",), "both": PARTICLES}
REGRESSIONS: dict[str, tuple[Selection, int]] = {
    "landmark": ("landmark", 1),
    "forward, 1 feature": ("forward", 1),
    "forward, 3 features": ("forward", 3),
    "lasso, 3 features": ("lasso", 3),
}
TEMPLATES = {"template, exact gain": 0.0, "template (default)": GAIN_SD}


class Result(NamedTuple):
    """Means over the repeats. `rmse` is in mm, and `coverage` is the share of true shifts inside the 95% interval."""

    method: str
    particles: str
    gain_error: float
    protons: float
    rmse: float
    coverage: float


def run_study(repeats: int, seed: int = 0, intensities: Sequence[float] = INTENSITIES) -> list[Result]:
    """Each repeat draws new training and validation spots, and every method gets the same ones. Flagged spots count."""
    results = []
    for protons in intensities:
        scores = defaultdict(list)
        for repeat in range(repeats):
            rng = np.random.default_rng([seed, int(protons), repeat])
            training = simulate(TRAINING, protons, rng)
            validations = {error: simulate(VALIDATION, protons, rng, 1 + error) for error in GAIN_ERRORS}
            for key, (shift, low, high) in _estimates(training, validations):
                covered = (low <= VALIDATION) & (high >= VALIDATION)
                scores[key].append((np.sqrt(np.mean((shift - VALIDATION) ** 2)), covered.mean()))
        results += [Result(*key, protons, *np.mean(values, axis=0).tolist()) for key, values in scores.items()]
    return results


def _estimates(
    training: Profiles, validations: dict[float, Profiles]
) -> Iterator[tuple[tuple[str, str, float], Array]]:
    """For each method, set of particles and gain error: the shifts and their intervals' ends, (3, spots)."""
    for name, particles in PARTICLE_SETS.items():
        known = terms_of(training, particles)
        unknown = {error: terms_of(profiles, particles) for error, profiles in validations.items()}
        for method, (selection, most) in REGRESSIONS.items():
            regression = fit_regression(known, TRAINING, training.protons[0], selection, most)
            for error, terms in unknown.items():
                yield (method, name, error), regression.predict(terms)
    model = fit(training, TRAINING)
    for method, gain_sd in TEMPLATES.items():
        for error, profiles in validations.items():
            estimates = model.estimate(profiles, gain_sd)
            yield (method, "both", error), np.array([(each.shift, each.low, each.high) for each in estimates]).T
