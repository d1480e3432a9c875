import numpy as np
import pytest

from forebreath.estimation.em import Likelihood, fit_axis
from forebreath.estimation.layout import AXIS, BREATHING, STEP
from forebreath.estimation.priors import breathing_omega, priors, set_untrained
from support.state_space import draw, make_axis


@pytest.mark.parametrize(
    ("field", "index"),
    [(field, k) for field in ("omega", "zeta", "variance") for k in range(4)]
    + [("noise", 0), ("noise", 1), ("trust", 0), ("gain", 1), ("lag", 1), ("wander", 1)],
)
def test_the_smoother_gives_the_likelihoods_gradient(field, index):
    axis, slope = make_axis(), np.zeros(1, AXIS)[0]
    samples = draw(axis, 30, seed=2, sigma=1.0)
    samples["kind"][200] = STEP
    likelihood = Likelihood(samples)
    likelihood.value_and_slope(axis, slope)
    step = axis[field][index] * 1e-4
    axis[field][index] += step
    above = likelihood.value(axis)
    axis[field][index] -= 2 * step
    assert slope[field][index] == pytest.approx((above - likelihood.value(axis)) / (2 * step), rel=2e-3, abs=1e-3)


def test_em_finds_known_parameters_and_never_loses_likelihood():
    truth, start, progress = make_axis(), make_axis(), []
    samples = draw(truth, 600, seed=3)
    z = samples["position"][:, 2] - samples["position"][:, 2].mean()
    set_untrained(start)
    beliefs = priors(start, samples, z, breathing_omega(samples["t"], z), None)
    fitted = fit_axis(start, Likelihood(samples), beliefs, progress.append)
    assert len(progress) > 3 and np.all(np.diff(progress) >= 0)
    assert fitted["omega"][BREATHING] == pytest.approx(1.5, rel=0.03)
    assert fitted["zeta"][BREATHING] == pytest.approx(0.06, rel=0.4)
    assert fitted["variance"][BREATHING] == pytest.approx(25, rel=0.4)
    assert fitted["noise"][:2] == pytest.approx([0.25, 1.44], rel=0.15)
    assert fitted["gain"][1] == pytest.approx(0.8, abs=0.02)
    assert fitted["lag"][1] == pytest.approx(0.03, abs=0.01)


@pytest.mark.parametrize("period", [1.3, 4.0, 20.0])
def test_the_breathing_rate_is_found_under_drift_and_noise(period):
    t = np.arange(0, 90, 0.1)
    z = 5 * np.sin(2 * np.pi * t / period) + 0.1 * t + np.random.default_rng(0).normal(0, 1.5, len(t))
    assert breathing_omega(t, z - z.mean()) == pytest.approx(2 * np.pi / period, rel=0.06)
