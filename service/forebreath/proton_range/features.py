"""First-order features of a depth profile, read as the histogram of where its particles came from.

They follow the definitions of the Image Biomarker Standardisation Initiative (IBSI) for intensity histograms, with
depth as the intensity. Percentiles are interpolated within a bin, since a shift moves them by less than one.
"""

import numpy as np
from scipy.special import entr

from forebreath.proton_range.profiles import Array, bin_width

PERCENTILES = (5, 10, 25, 50, 75, 90, 95)
FEATURES = (
    "total",
    "mean",
    "variance",
    "standard_deviation",
    "skewness",
    "kurtosis",
    "mode",
    *(f"percentile_{percent}" for percent in PERCENTILES),
    "range_25_75",
    "range_10_90",
    "range_5_95",
    "mean_absolute_deviation",
    "robust_mean_absolute_deviation",
    "median_absolute_deviation",
    "coefficient_of_variation",
    "quartile_coefficient_of_dispersion",
    "entropy",
    "uniformity",
    "maximum_gradient",
    "maximum_gradient_depth",
    "minimum_gradient",
    "minimum_gradient_depth",
)


def features(depth: Array, counts: Array, protons: Array) -> dict[str, Array]:
    """Each of FEATURES, (spots,), for counts (spots, bins).

    The total is for each proton, and gradients are those of the normalised profile. The two coefficients divide by
    a position, which is measured from the start of the first bin so that it is never near zero.
    """
    total = counts.sum(axis=1)
    p = counts / total[:, None]
    start = depth[0] - bin_width(depth) / 2
    mean = p @ depth
    offset = depth - mean[:, None]
    square = offset * offset
    variance = np.vecdot(p, square)
    spread = variance > 0
    divisor = np.where(spread, variance, 1.0)  # The IBSI sets skewness and kurtosis to 0 when there is no spread.
    percentiles, bins = _percentiles(depth, counts)
    p5, p10, p25, median, p75, p90, p95 = percentiles
    index = np.arange(len(depth))
    inner = p * ((index >= bins[PERCENTILES.index(10), :, None]) & (index <= bins[PERCENTILES.index(90), :, None]))
    inner /= inner.sum(axis=1, keepdims=True)
    gradient = np.gradient(counts, axis=1) / (total[:, None] * bin_width(depth))
    values = (
        total / protons,
        mean,
        variance,
        np.sqrt(variance),
        np.vecdot(p, square * offset) / divisor**1.5,
        np.vecdot(p, square * square) / divisor**2 - 3 * spread,
        depth[np.where(p == p.max(axis=1, keepdims=True), square, np.inf).argmin(axis=1)],  # Ties: nearest the mean.
        *percentiles,
        p75 - p25,
        p90 - p10,
        p95 - p5,
        np.vecdot(p, np.abs(offset)),
        np.vecdot(inner, np.abs(depth - (inner @ depth)[:, None])),
        np.vecdot(p, np.abs(depth - median[:, None])),
        np.sqrt(variance) / (mean - start),
        (p75 - p25) / (p75 + p25 - 2 * start),
        entr(p).sum(axis=1) / np.log(2),
        np.vecdot(p, p),
        gradient.max(axis=1),
        depth[gradient.argmax(axis=1)],
        gradient.min(axis=1),
        depth[gradient.argmin(axis=1)],
    )
    return dict(zip(FEATURES, values, strict=True))


def _percentiles(depth: Array, counts: Array) -> tuple[Array, np.typing.NDArray[np.intp]]:
    """The depths of PERCENTILES and the bins that hold them, both (percentiles, spots)."""
    cumulative = counts.cumsum(axis=1)
    wanted = np.outer(PERCENTILES, cumulative[:, -1]) / 100
    bins = (cumulative >= wanted[:, :, None]).argmax(axis=2)
    spots = np.arange(len(counts))
    beyond = (cumulative[spots, bins] - wanted) / counts[spots, bins]
    return depth[bins] + (0.5 - beyond) * bin_width(depth), bins
