import numpy as np
import pytest
from filterpy.kalman import KalmanFilter
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chi2

from forebreath.estimation.adaptation import TREND_MEMORY_S, follow_trend
from forebreath.estimation.layout import BELIEF, INTERVAL, LEADS, LEVEL, TREND
from forebreath.estimation.oscillators import discretise
from forebreath.estimation.outlook import OUTLOOK, leads_of, radius, read, tabulate
from forebreath.estimation.smoother import filter_forward, group_intervals
from support.state_space import draw, dynamics, first_covariance, make_axis, observation, van_loan


def discretised(omega, zeta, variance, dt):
    interval = np.zeros(1, INTERVAL)[0]
    interval["dt"] = dt
    discretise(interval, 0, omega, zeta, variance)
    return interval["F"][0], interval["Q"][0]


@pytest.mark.parametrize("zeta", [0.01, 0.7, 1 - 1e-9, 1.0, 1 + 1e-9, 3.0])
@pytest.mark.parametrize("dt", [0.0, 0.004, 0.179, 0.8])
def test_an_oscillator_matches_the_matrix_exponential(zeta, dt):
    np.testing.assert_allclose(discretised(1.6, zeta, 20.0, dt), van_loan(1.6, zeta, 20.0, dt), atol=1e-8)


@given(st.floats(0.01, 30), st.floats(0.001, 30), st.floats(-12, 9))
def test_process_noise_is_never_indefinite(omega, zeta, exponent):
    _, Q = discretised(omega, zeta, 50.0, 10**exponent)
    assert Q[0, 0] >= 0 and Q[1, 1] >= 0
    assert Q[0, 1] ** 2 <= Q[0, 0] * Q[1, 1] * (1 + 1e-12)


@pytest.fixture(scope="module")
def filtered():
    axis = make_axis()
    samples = draw(axis, 20, seed=1, sigma=1.0)
    dt, group = group_intervals(samples["t"])
    intervals, beliefs = np.zeros(len(dt), INTERVAL), np.zeros(len(samples), BELIEF)
    intervals["dt"] = dt
    return axis, samples, beliefs, filter_forward(axis, samples, intervals, group, beliefs)


def test_the_filter_and_its_likelihood_match_filterpy(filtered):
    axis, samples, beliefs, likelihood = filtered
    peer, total = KalmanFilter(dim_x=12, dim_z=1), 0.0
    peer.x, peer.P = np.zeros(12), first_covariance(axis)
    for sample, dt, belief in zip(samples, np.diff(samples["t"], prepend=0), beliefs, strict=True):
        F, Q = dynamics(axis, dt)
        H, R = observation(axis, sample)
        peer.predict(F=F, Q=Q)
        peer.update(sample["position"][2:], R=R, H=H[None])
        total += peer.log_likelihood + np.log(2 * np.pi) / 2
        np.testing.assert_allclose(belief["x"], peer.x, atol=1e-7)
        np.testing.assert_allclose(belief["P"], peer.P, atol=1e-7)
        assert np.array_equal(belief["P"], belief["P"].T)
    assert likelihood == pytest.approx(total)


def test_the_trend_is_a_textbook_prediction():
    belief, rng = np.zeros(1, BELIEF)[0], np.random.default_rng(0)
    root, x = rng.standard_normal((12, 12)), rng.standard_normal(12)
    belief["x"], belief["P"] = x, root @ root.T
    F = np.eye(12)
    F[TREND, TREND] = np.exp(-0.3 / TREND_MEMORY_S)
    F[LEVEL, TREND] = TREND_MEMORY_S * (1 - F[TREND, TREND])
    follow_trend(belief, 0.3)
    np.testing.assert_allclose(belief["x"], F @ x)
    np.testing.assert_allclose(belief["P"], F @ root @ root.T @ F.T)


@pytest.mark.parametrize("lead", [*LEADS[[0, 3, 9]], 0.15, 0.52, 1.13, 2.0])
def test_the_outlook_is_the_models_forecast_at_any_lead(filtered, lead):
    axis, _, beliefs, _ = filtered
    outlook = np.zeros(1, OUTLOOK)[0]
    tabulate(outlook, 0, beliefs[-1], leads_of(np.array([axis] * 3)))
    F, Q = dynamics(axis, lead)
    x, P, h = F @ beliefs[-1]["x"], F @ beliefs[-1]["P"] @ F.T + Q, np.array([1, 0] * 5 + [0, 0])
    position, velocity, spread = read(outlook, 0, lead, 0.0)
    assert position == pytest.approx(h @ x, abs=0.01)
    assert velocity == pytest.approx(x[1:8:2].sum(), abs=0.05)
    assert spread == pytest.approx(np.sqrt(h @ P @ h), rel=0.02)


@pytest.mark.parametrize("axes", [1, 2, 3])
def test_the_bound_of_equal_axes_is_the_chi_square_quantile(axes):
    assert radius(4.0 * axes, 16.0 * axes) == pytest.approx(2 * np.sqrt(chi2.ppf(0.95, axes)), rel=0.005)


def test_the_bound_of_unequal_axes_holds_95_percent():
    variances = np.array([4.0, 1.0, 0.1])
    distances = np.linalg.norm(np.random.default_rng(0).standard_normal((200_000, 3)) * np.sqrt(variances), axis=1)
    assert np.mean(distances <= radius(variances.sum(), (variances**2).sum())) == pytest.approx(0.95, abs=0.005)
