import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from forebreath.proton_range.features import FEATURES, PERCENTILES, features

histograms = st.lists(st.integers(0, 40), min_size=4, max_size=30).filter(any).map(np.array)


def of(depth, counts, protons=1000.0):
    values = features(np.array(depth, float), np.array([counts], float), np.array([protons]))
    return {name: value[0] for name, value in values.items()}


@given(histograms.filter(lambda counts: np.count_nonzero(counts) > 1))
def test_features_match_scipy_on_the_particles_one_by_one(counts):
    edges = 2.0 * np.arange(len(counts) + 1) - 10
    depth = edges[:-1] + 1
    sample, found = np.repeat(depth, counts), of(depth, counts)
    expected = {
        "total": len(sample) / 1000,
        "mean": sample.mean(),
        "variance": sample.var(),
        "standard_deviation": sample.std(),
        "skewness": stats.skew(sample),
        "kurtosis": stats.kurtosis(sample),
        "mean_absolute_deviation": np.abs(sample - sample.mean()).mean(),
        "median_absolute_deviation": np.abs(sample - found["percentile_50"]).mean(),
        "coefficient_of_variation": stats.variation(sample + 10),
        "entropy": stats.entropy(counts, base=2),
        "uniformity": np.mean(sample == sample[:, None]),
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=1e-9)
    below = stats.rv_histogram((counts, edges)).cdf([found[f"percentile_{percent}"] for percent in PERCENTILES])
    assert 100 * below == pytest.approx(PERCENTILES)


def test_the_other_features_match_a_hand_calculation():
    found = of([1, 3, 5, 7, 9], [1, 4, 10, 4, 1])
    expected = {
        "mode": 5,
        "range_25_75": 6 - 4,
        "range_10_90": 7.5 - 2.5,
        "range_5_95": 8 - 2,
        "robust_mean_absolute_deviation": 8 * 2 / 18,
        "quartile_coefficient_of_dispersion": 2 / 10,
        "maximum_gradient": 9 / 20 / 4,
        "maximum_gradient_depth": 3,
        "minimum_gradient": -9 / 20 / 4,
        "minimum_gradient_depth": 7,
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected)


@given(histograms)
def test_all_28_features_are_finite_even_for_one_count(counts):
    for each in (counts, np.eye(len(counts))[counts.argmax()]):
        values = list(of(np.arange(len(counts)) - 2, each).values())
        assert len(values) == len(FEATURES) == 28
        assert np.isfinite(values).all()
