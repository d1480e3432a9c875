"""Each method against its definition, written out the slow way."""

import numpy as np
import pytest
from filterpy.kalman import KalmanFilter
from scipy.linalg import block_diag
from scipy.optimize import approx_fprime

from forebreath.predictors.published import ekf, em, nlms, wlms
from forebreath.predictors.published.hold import LastPosition
from forebreath.predictors.published.kfem import EmKalman, starting_model
from forebreath.predictors.published.linear import Extrapolation
from forebreath.predictors.published.mrkf import MultiRateKalman
from forebreath.predictors.published.mulin import MultiStepLinear
from forebreath.predictors.published.ridge import RidgeRegression

PERIOD = 0.2


def breath(count, noise=0.3):
    t = PERIOD * np.arange(count)
    return 40 + 6 * np.sin(1.5 * t) + np.sin(3 * t) + np.random.default_rng(0).normal(0, noise, count)


def last_forecasts(kind, y):
    """By horizon in steps. Fits are adopted at once."""
    method = kind(PERIOD, 1)
    for value in y:
        forecasts = method.step(np.array([value]))
        if fit := method.training(False):
            method.adopt(fit())
    return dict(zip(method.horizons.tolist(), forecasts[:, 0], strict=True))


def test_hold_and_linear():
    assert last_forecasts(LastPosition, [1.0, 5.0, 7.0])[3] == 7
    assert last_forecasts(Extrapolation, [1.0, 5.0, 7.0])[3] == 13


@pytest.mark.parametrize("h", [1, 3])
def test_ridge_is_the_weighted_penalised_least_squares_solution(h):
    y, lags = breath(300), np.arange(1, 17)
    n = np.arange(16, len(y) - h)
    X, weights = y[n[:, None] - lags] - y[n, None], 0.999 ** (n[-1] - n)
    w = np.linalg.solve(X.T * weights @ X + np.eye(16), X.T * weights @ (y[n + h] - y[n]))
    assert last_forecasts(RidgeRegression, y)[h] == pytest.approx(y[-1] + w @ (y[-1 - lags] - y[-1]), abs=1e-8)


def test_wlms_follows_the_a_trous_recursion_and_the_averaged_sliding_fit():
    y, h = breath(260), 2
    c = [y]
    for j in (1, 2, 3):
        c.append((c[-1] + np.roll(c[-1], 2 ** (j - 1))) / 2)
    level = [y[0]]
    for n in range(1, len(y)):
        level.append(level[-1] + (y[n] - level[-1]) / min(n + 1, 193))
    details = [np.roll(c[j - 1] - c[j], lag) for j in (1, 2, 3) for lag in (0, 2**j)]
    X = np.column_stack([*details, c[3] - level, np.roll(c[3], 8) - level])
    w = np.array([1.0, 0.0] * 4)
    for n in range(len(y)):
        past = np.arange(15, n - h + 1)[-193:]
        if len(past) >= wlms.MIN_PAIRS:
            normal = X[past].T @ X[past] + wlms.PENALTY_MM2 * np.eye(8)
            w += 0.0204 * (np.linalg.solve(normal, X[past].T @ (y[past + h] - np.take(level, past))) - w)
    assert last_forecasts(wlms.WaveletLms, y)[h] == pytest.approx(level[-1] + w @ X[-1], abs=1e-7)


def test_nlms_learns_from_a_pair_only_when_its_target_has_come():
    y, h, lags = breath(100), 3, np.arange(1, 6)
    w = np.zeros(5)
    for n in range(5, len(y) - h):
        x = y[n - lags] - y[n]
        w += nlms.STEP_SIZE * (y[n + h] - y[n] - w @ x) * x / (x @ x + 5 * nlms.QUIET_MM2)
    assert last_forecasts(nlms.NormalisedLms, y)[h] == pytest.approx(y[-1] + w @ (y[-1 - lags] - y[-1]))


def test_mulin_finds_the_order_and_lag_that_are_exact_on_a_parabola():
    forecasts = last_forecasts(MultiStepLinear, 0.01 * np.arange(200.0) ** 2)
    assert [forecasts[h] for h in (1, 2, 3)] == pytest.approx([0.01 * (199 + h) ** 2 for h in (1, 2, 3)])


@pytest.mark.parametrize("kind", [EmKalman, ekf.SinusoidKalman])
def test_the_kalman_methods_continue_a_clean_sinusoid(kind):
    y = 40 + 6 * np.sin(1.5 * PERIOD * np.arange(303))
    assert last_forecasts(kind, y[:-3])[3] == pytest.approx(y[-1], abs=0.1)


def test_an_em_iteration_matches_conditioning_the_joint_gaussian():
    y = breath(30) - 40
    F, Q, R, x0, P0 = starting_model(y, PERIOD)
    count = len(y)
    power = [np.linalg.matrix_power(F, k) for k in range(count)]
    G = np.block([[power[i - j] if j <= i else 0 * F for j in range(count)] for i in range(count)])
    mean, covariance = G[:, :3] @ x0, G @ block_diag(P0, *[Q] * (count - 1)) @ G.T
    gain = covariance[:, ::3] @ np.linalg.inv(covariance[::3, ::3] + R * np.eye(count))
    mean, covariance = mean + gain @ (y - mean[::3]), covariance - gain @ covariance[::3]
    moment = (covariance + np.outer(mean, mean)).reshape(count, 3, count, 3)
    n = np.arange(1, count)
    earlier, later, lagged = (moment[a, :, b].sum(axis=0) for a, b in ((n - 1, n - 1), (n, n), (n, n - 1)))
    new_F = lagged @ np.linalg.inv(earlier)

    result = em.train(y, F, Q, R, x0, P0, 1)
    np.testing.assert_allclose(result[0], new_F, atol=1e-6)
    np.testing.assert_allclose(result[1], (later - new_F @ lagged.T) / (count - 1), atol=1e-6)
    assert result[2] == pytest.approx(np.mean((y - mean[::3]) ** 2 + covariance.diagonal()[::3]))


def test_em_raises_filterpys_likelihood_and_ends_on_its_state():
    y = breath(200) - 40
    start, likelihoods = starting_model(y, PERIOD), []
    for iterations in (0, 1, 2, 10, 50):
        kalman = KalmanFilter(3, 1)
        kalman.F, kalman.Q, R, x, P = em.train(y, *start, iterations)
        kalman.H, kalman.R, kalman.x, kalman.P = np.eye(1, 3), np.array([[R]]), *start[3:]
        likelihoods.append(0.0)
        for n, value in enumerate(y):
            if n:
                kalman.predict()
            kalman.update(value)
            likelihoods[-1] -= np.log(kalman.S[0, 0]) + kalman.y[0] ** 2 / kalman.S[0, 0]
        np.testing.assert_allclose(x, kalman.x, atol=1e-8)
        np.testing.assert_allclose(P, kalman.P, atol=1e-8)
    assert likelihoods == sorted(likelihoods)
    assert pytest.approx(0.3**2, rel=0.4) == R


@pytest.mark.parametrize(("ago", "fast_noise"), [(0, 1.0), (4, 1e12)])
def test_larsens_correction_equals_an_update_in_order_when_nothing_is_learned_in_between(ago, fast_noise):
    y = breath(210)[:, None]
    parameters = EmKalman.fit(y[:200], PERIOD) | {"R": np.array([fast_noise])}
    late, in_order = MultiRateKalman(PERIOD, 1), EmKalman(PERIOD, 1)
    late.start(parameters)
    in_order.start(parameters)
    for n in range(200, 210):
        late.filter(y[n])
        in_order.filter(y[n])
        if n == 209 - ago:
            in_order.kalman.update(45 - parameters["mean"], R=0.25)
    np.testing.assert_allclose(late.fuse("slow", ago, np.array([45.0]), 0.5), in_order.forecasts(), atol=1e-6)
    np.testing.assert_allclose(late.kalman.P, in_order.kalman.P, atol=1e-6)


def test_the_ekfs_jacobian_is_the_slope_of_its_measurement():
    x = np.random.default_rng(1).normal(size=2 * ekf.STATES)
    np.testing.assert_allclose(ekf.jacobian(x), approx_fprime(x, ekf.observe), atol=1e-6)
