import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from forebreath.estimation.fusion import CAPACITY, REWIND, MultiRateFilter
from forebreath.estimation.layout import HELD, LEVEL, OFFSETS


def two_stream_filter():
    fused = MultiRateFilter()
    fused.add_view(np.eye(3))
    for reference in (True, False):
        fused.connect(fused.add_stream(reference), 0)
    return fused


def fuse(rows, sigmas=None):
    fused = two_stream_filter()
    for n, (t, stream, z) in enumerate(rows):
        fused.insert(t, 0.1 * z, 0.0, z, 0.0, sigmas[n % 2] if sigmas else 0.0, stream, 0)
    return fused


def newest(fused):
    return fused.beliefs[(fused.count - 1) % REWIND]


def rows_of(count, rng):
    t = np.cumsum(rng.uniform(0.001, 0.1, count))
    z = 8 * np.sin(1.5 * t) + rng.standard_normal(count)
    return list(zip(t.tolist(), rng.integers(0, 2, count).tolist(), z.tolist(), strict=True))


@given(st.integers(0, 10_000), st.integers(2, 600), st.floats(0, 3))
def test_late_samples_give_exactly_the_in_order_result(seed, count, lateness):
    rng = np.random.default_rng(seed)
    rows = rows_of(count, rng)
    arrived = sorted(rows, key=lambda row: row[0] + lateness * rng.random())
    late, ordered = newest(fuse(arrived)), newest(fuse(rows))
    assert np.array_equal(late["x"], ordered["x"]) and np.array_equal(late["P"], ordered["P"])


def test_late_fusion_stays_exact_when_old_samples_are_dropped():
    rows = rows_of(CAPACITY + 20, np.random.default_rng(0))
    swapped = [*rows[: CAPACITY - 10], *rows[CAPACITY - 9 :], rows[CAPACITY - 10]]
    late = fuse(swapped)
    assert late.count < CAPACITY
    assert np.array_equal(newest(late)["x"], newest(fuse(rows))["x"])


def test_a_sample_older_than_the_history_is_out_of_reach():
    rows = rows_of(REWIND + 50, np.random.default_rng(0))
    assert not fuse(rows).reaches(rows[10][0])
    assert fuse(rows).reaches(rows[100][0])


def test_a_held_sample_leaves_no_trace_in_the_estimate():
    rows = [(n / 10, 0, 8 * np.sin(0.15 * n)) for n in range(100)]
    fused = fuse([*rows[:95], (9.45, 0, 40.0), *rows[95:]])
    fused.mark(fused.find(9.45, 0), HELD)
    assert newest(fused)["x"] == pytest.approx(newest(fuse(rows))["x"], abs=0.05)


def test_the_covariance_survives_100_000_wildly_different_sigmas():
    fused = two_stream_filter()
    fused.model["noise"] = 0
    for n in range(100_000):
        fused.insert(n / 100, 0.0, 0.0, 8 * np.sin(0.015 * n), 0.0, (1e-4, 5.0)[n % 2], n // 2 % 2, 0)
    used = [*range(LEVEL + 1), OFFSETS]
    for P in newest(fused)["P"]:
        assert np.array_equal(P, P.T)
        assert np.linalg.eigvalsh(P[np.ix_(used, used)]).min() > 0
