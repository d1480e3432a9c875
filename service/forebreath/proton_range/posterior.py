"""The posterior of a spot's shift under the templates, with a flat prior over the trained range.

A profile's Poisson likelihood is the product of two parts. Its shape is multinomial, and no gain changes it. Its
total N measures log(gain × expected total), nearly as a Gaussian of mean ψ(N) and variance ψ′(N), so a log-normal
gain is integrated out by adding its covariance.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtrc, digamma, logsumexp, xlogy, zeta

from forebreath.proton_range.profiles import Array
from forebreath.proton_range.template import powers

COVERAGE = 0.95
GRID = np.linspace(-1.0, 1.0, 1001)  # The scaled shift u: steps of 0.01 mm over ±5 mm.
GRID_POWERS = np.asfortranarray(powers(GRID))
# Both particles share a detector and the count of protons, so their gains mostly move together.
GAIN_CORRELATION = 0.75
EDGE_LIKELIHOOD = 0.5  # Of the peak. With more than this left at an end of the range, the shift may well lie beyond.
FALSE_ALARMS = 1e-3  # The share of sound spots that may be flagged as fitting no template.
GROUP_COUNTS = 10  # Bins are merged until they expect about this many counts, for the χ² distribution to hold.
COARSE_GROUPS = 8  # A second test on so few groups notices a broad distortion that is lost among many.
NEGLIGIBLE = -50.0  # In log likelihood below the peak. Stopping here keeps exp() off its slow path for tiny numbers.


class Summary(NamedTuple):
    """For each spot: the mean and the 95% highest-density interval of u, and the two flags."""

    mean: Array
    low: Array
    high: Array
    at_edge: NDArray[np.bool_]
    misfit: NDArray[np.bool_]


def template_protons(protons: Array, u: Array) -> float:
    """The intensity of a spot that is as noisy as templates learned from these spots are, at their worst shift."""
    x = powers(u)
    leverage = np.vecdot(GRID_POWERS @ np.linalg.inv(x.T * protons @ x), GRID_POWERS)
    return float(1 / leverage.max())


class Posterior:
    """`log_rates` (particles, 3, bins) are the templates, and `protons` is their `template_protons`."""

    def __init__(self, log_rates: Array, protons: float) -> None:
        self._log_rates = log_rates
        self._protons = protons
        self._log_totals = logsumexp(GRID_POWERS @ log_rates, axis=2)  # For each proton, (particles, grid).
        self._identity = np.eye(len(log_rates))
        self._gain_correlation = GAIN_CORRELATION + (1 - GAIN_CORRELATION) * self._identity

    def summarise(self, counts: Array, protons: Array, gain_sd: float) -> Summary:
        """`counts` is (particles, spots, bins), and `gain_sd` the standard deviation of the gain's logarithm."""
        spots = np.arange(len(protons))
        totals = counts.sum(axis=2).T
        # The templates were learned from counts too, and their noise adds to the spot's own.
        dispersion = 1 + protons[:, None] / self._protons
        shape = (counts @ self._log_rates.mT).sum(axis=0) @ GRID_POWERS.T - totals @ self._log_totals
        log_gain = (digamma(totals) - np.log(protons)[:, None])[:, :, None] - self._log_totals
        covariance = (dispersion * zeta(2, totals))[:, :, None] * self._identity + gain_sd**2 * self._gain_correlation
        surprise = (log_gain * (np.linalg.inv(covariance) @ log_gain)).sum(axis=1)
        log_likelihood = shape / dispersion - surprise / 2
        peak = log_likelihood.argmax(axis=1)
        density = np.exp(np.maximum(log_likelihood - log_likelihood[spots, peak, None], NEGLIGIBLE))
        p_values = [chdtrc(len(counts), surprise[spots, peak]), *self._shape_p_values(counts, peak, dispersion)]
        return Summary(
            density @ GRID / density.sum(axis=1),
            *_interval(density),
            at_edge=np.maximum(density[:, 0], density[:, -1]) > EDGE_LIKELIHOOD,
            misfit=np.minimum.reduce(p_values) < FALSE_ALARMS / len(p_values),
        )

    def _shape_p_values(self, counts: Array, peak: NDArray[np.intp], dispersion: Array) -> Array:
        """G-tests of the profiles' shapes against the best templates, on fine and on coarse groups: (2, spots)."""
        totals = counts.sum(axis=2, keepdims=True)
        share = np.exp(GRID_POWERS[peak] @ self._log_rates - self._log_totals[:, peak, None])
        fine = np.maximum(totals // (GROUP_COUNTS * dispersion), 1)
        groups = np.array([fine, np.minimum(fine, COARSE_GROUPS)])
        label = np.minimum(np.floor((share.cumsum(axis=2) - share / 2) * groups), groups - 1)
        first = np.ones(label.shape, bool)
        first[..., 1:] = label[..., 1:] != label[..., :-1]
        starts = np.flatnonzero(first)
        seen, expected = (
            np.add.reduceat(np.concatenate((part, part), axis=None), starts) for part in (counts, share * totals)
        )
        terms = np.zeros(label.shape)
        terms.flat[starts] = 2 * xlogy(seen, seen / np.maximum(expected, np.exp(NEGLIGIBLE)))
        freedom = np.maximum(first.sum(axis=(1, 3)) - len(counts), 1)
        return np.asarray(chdtrc(freedom, np.maximum(terms.sum(axis=(1, 3)), 0) / dispersion[:, 0]))


def _interval(density: Array) -> tuple[Array, Array]:
    """The span of the most likely points that hold COVERAGE. Unlike equal tails, it can reach the range's ends."""
    ordered = np.sort(density, axis=1)
    mass = ordered.cumsum(axis=1)
    cut = (mass > (1 - COVERAGE) * mass[:, -1:]).argmax(axis=1)
    inside = density >= ordered[np.arange(len(density)), cut, None]
    half_step = (GRID[1] - GRID[0]) / 2
    low, high = GRID[inside.argmax(axis=1)], GRID[::-1][inside[:, ::-1].argmax(axis=1)]
    return np.maximum(low - half_step, -1), np.minimum(high + half_step, 1)
