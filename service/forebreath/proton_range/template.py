"""Learns a particle's template: its mean counts in each depth bin, as a function of the shift.

    counts(z) ~ Poisson(protons × exp(a(z) + b(z) u + c(z) u²))

u is the shift, scaled to run from −1 to 1 over the trained range, and a, b and c are cubic splines in the depth z.
"""

import numpy as np

from forebreath.proton_range.profiles import Array

POWERS = 3  # 1, u and u².
SPLINE_SIZES = (4, 6, 8, 12, 16, 24, 32, 48, 64, 96)  # Coefficients of each spline: the choices, coarsest first.
# A weak prior on each coefficient, in log counts. It only matters where no particle was seen, and keeps the log finite.
PRIOR_SD = np.array([100.0, 10.0, 10.0])
MAX_STEPS = 100  # Newton's method takes about 5, or 30 with empty stretches of depth.
CONVERGED = 1e-6  # The gain in log likelihood that is not worth another step.


def powers(u: Array) -> Array:
    return np.vander(u, POWERS, increasing=True)


def spline_basis(bins: int, size: int) -> Array:
    """Cubic B-splines on even knots, (bins, size)."""
    from scipy.interpolate import BSpline  # Slow to import, and estimating does not need it.

    knots = np.pad(np.linspace(0, 1, size - 2), 3, mode="edge")
    return np.asarray(BSpline.design_matrix(np.linspace(0, 1, bins), knots, 3).toarray())


def fit_template(counts: Array, protons: Array, u: Array) -> Array:
    """a, b and c at the bins, (3, bins), for counts (spots, bins). Akaike's criterion sets the splines' size."""
    # Spots with the same shift add up to one Poisson observation.
    levels, level = np.unique(u, return_inverse=True)
    pooled = np.zeros((len(levels), counts.shape[1]))
    np.add.at(pooled, level, counts)
    exposure, bins = np.bincount(level, protons).astype(float), counts.shape[1]
    fits = [
        fit_splines(pooled, exposure, powers(levels), spline_basis(bins, size)) for size in SPLINE_SIZES if size <= bins
    ]
    return min(fits, key=lambda fit: fit[1])[0]


def fit_splines(counts: Array, protons: Array, x: Array, basis: Array) -> tuple[Array, float]:
    """Poisson regression on the products of `x` (spots, 3) and `basis` (bins, size), by Newton's method.

    Gives the log rate's coefficients at the bins, and Akaike's criterion. The design matrix is a Kronecker product
    and is never formed.
    """
    size = basis.shape[1]
    level = np.log(counts.sum() / protons.sum() / counts.shape[1])
    offset = level + np.log(protons)[:, None]
    precision = np.repeat(PRIOR_SD**-2, size)
    pairs = (x[:, :, None] * x[:, None, :]).reshape(len(x), -1)
    log_counts = np.log(np.maximum(counts, 1))

    def log_mean_and_cost(theta: Array) -> tuple[Array, float]:
        """The cost is half the deviance, which stays small and precise however many the counts, plus the prior's."""
        log_mean = offset + x @ theta.reshape(POWERS, size) @ basis.T
        with np.errstate(over="ignore"):
            misfit = np.exp(log_mean) - counts - counts * (log_mean - log_counts)
            return log_mean, float(misfit.sum() + precision @ theta**2 / 2)

    theta = np.zeros(POWERS * size)
    theta[:size] = np.linalg.lstsq(basis, np.log((counts.sum(axis=0) + 0.5) / protons.sum()) - level)[0]
    log_mean, cost = log_mean_and_cost(theta)
    for _ in range(MAX_STEPS):
        mean = np.exp(log_mean)
        gradient = (x.T @ (counts - mean) @ basis).ravel() - precision * theta
        blocks = (basis.T * (pairs.T @ mean)[:, None, :]) @ basis
        information = blocks.reshape(POWERS, POWERS, size, size).swapaxes(1, 2).reshape(len(theta), -1)
        step = np.linalg.solve(information + np.diag(precision), gradient)
        while gradient @ step > CONVERGED and (trial := log_mean_and_cost(theta + step))[1] > cost:
            step /= 2
        if gradient @ step <= CONVERGED:
            break
        theta, (log_mean, cost) = theta + step, trial
    coefficients = theta.reshape(POWERS, size) @ basis.T
    coefficients[0] += level
    return coefficients, 2 * cost + 2 * len(theta)
