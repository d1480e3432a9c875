"""Time to estimate one proton spot's range shift, against the same fit written with scipy.

Simulated spots of 1e7 protons, with neutrons and gammas in 120 bins. Ours is timed from raw arrays through
`Profiles` and `Model.estimate`, so with the input checks, the interval and both flags. The peer maximises the same
templates' Poisson likelihood over the shift and the two gains with `scipy.optimize.minimize`, given the exact
gradient, and gives a point estimate only. Each figure is the least CPU time of five rounds.
"""

import os
import time

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np
from scipy.optimize import minimize

from forebreath.proton_range import Profiles, fit
from forebreath.proton_range.model import GAIN_SD
from forebreath.proton_range.posterior import GAIN_CORRELATION
from forebreath.proton_range.simulator import DEPTH, simulate
from forebreath.proton_range.study import TRAINING, VALIDATION

PROTONS = 1e7
GAIN_ROOT = GAIN_SD * np.linalg.cholesky([[1, GAIN_CORRELATION], [GAIN_CORRELATION, 1]])


def peer(log_rates, counts):
    def cost(parameters):
        u, z = parameters[0], parameters[1:]
        log_mean = np.log(PROTONS) + [1, u, u * u] @ log_rates + (GAIN_ROOT @ z)[:, None]
        mean = np.exp(log_mean)
        excess = mean - counts
        gradient = [np.sum(excess * ([0, 1, 2 * u] @ log_rates)), *(excess.sum(axis=1) @ GAIN_ROOT + z)]
        return np.sum(mean - counts * log_mean) + z @ z / 2, np.array(gradient)

    return 5 * minimize(cost, np.zeros(3), jac=True, bounds=[(-1, 1), (None, None), (None, None)]).x[0]


def main():
    rng = np.random.default_rng(0)
    model = fit(simulate(TRAINING, PROTONS, rng), TRAINING)
    counts = simulate(VALIDATION, PROTONS, rng).counts
    spots = np.stack(list(counts.values()), axis=1)
    log_rates = np.array(list(model.log_rates.values()))

    def ours(counts):
        return [estimate.shift for estimate in model.estimate(Profiles(DEPTH, counts, PROTONS))]

    ways = {
        "scipy.optimize": lambda: [peer(log_rates, spot) for spot in spots],
        "forebreath, spot by spot": lambda: [ours(dict(zip(counts, spot, strict=True)))[0] for spot in spots],
        f"forebreath, {len(spots)} at once": lambda: ours(counts),
    }
    best, errors = dict.fromkeys(ways, np.inf), {}
    for _ in range(5):
        for name, way in ways.items():
            start = time.process_time()
            shifts = way()
            best[name] = min(best[name], (time.process_time() - start) / len(spots))
            errors[name] = np.sqrt(np.mean((shifts - VALIDATION) ** 2))
    for name, seconds in best.items():
        ratio = best["scipy.optimize"] / seconds
        print(f"{name:26} {1e6 * seconds:6.0f} µs a spot  {ratio:5.1f}× the peer's speed  RMSE {errors[name]:.2f} mm")


if __name__ == "__main__":
    main()
