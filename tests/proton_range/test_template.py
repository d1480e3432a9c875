import numpy as np
import pytest
from scipy import stats
from scipy.special import expit, logsumexp
from sklearn.linear_model import PoissonRegressor

from forebreath.proton_range import Profiles, fit
from forebreath.proton_range.posterior import GAIN_CORRELATION
from forebreath.proton_range.simulator import DEPTH, SHIFTS, expected_counts, simulate
from forebreath.proton_range.template import fit_splines, powers, spline_basis

TRAINING = np.repeat(SHIFTS, 40)


@pytest.fixture(scope="module")
def model():
    return fit(simulate(TRAINING, 1e9, np.random.default_rng(0)), TRAINING)


def columns(estimates):
    return [np.array(column) for column in zip(*estimates, strict=True)][1:]


def test_the_spline_fit_matches_scikit_learns_poisson_regression():
    counts = simulate(SHIFTS, 1e9, np.random.default_rng(0)).counts["gammas"]
    x, basis = powers(SHIFTS / 5), spline_basis(len(DEPTH), 6)
    design = np.kron(x, basis)
    peer = PoissonRegressor(alpha=0, fit_intercept=False, solver="newton-cholesky", tol=1e-10)
    expected = 1e3 * peer.fit(design, counts.ravel() / 1e3).predict(design).reshape(counts.shape)
    coefficients, _ = fit_splines(counts, np.full(len(SHIFTS), 1e9), x, basis)
    assert 1e9 * np.exp(x @ coefficients) == pytest.approx(expected, rel=0.002)


@pytest.mark.parametrize("gain_sd", [0, 0.05])
@pytest.mark.parametrize(("protons", "tolerance"), [(1e6, 0.1), (1e7, 0.05)])  # About a twentieth of the error.
def test_the_posterior_mean_matches_brute_force_on_the_true_rates(model, protons, tolerance, gain_sd):
    profiles = simulate([-4, 0.3, 2], protons, np.random.default_rng(1))
    grid, z = np.linspace(-5, 5, 101), np.linspace(-4, 4, 33)
    log_prior = stats.multivariate_normal(cov=[[1, GAIN_CORRELATION], [GAIN_CORRELATION, 1]]).logpdf(
        np.stack(np.meshgrid(z, z), axis=-1)
    )
    gains = np.exp(gain_sd * z)[:, None]
    for spot, estimate in enumerate(model.estimate(profiles, gain_sd)):
        neutrons, gammas = (
            stats.poisson.logpmf(counts[spot], expected_counts(particle, grid, protons)[:, None] * gains).sum(axis=2)
            for particle, counts in profiles.counts.items()
        )
        evidence = logsumexp(neutrons[:, :, None] + gammas[:, None, :] + log_prior, axis=(1, 2))
        assert estimate.shift == pytest.approx(
            np.average(grid, weights=np.exp(evidence - evidence.max())), abs=tolerance
        )


@pytest.mark.parametrize("shift", [-8, 8])
@pytest.mark.parametrize("protons", [1e7, 1e8])
def test_a_shift_beyond_the_trained_range_is_flagged(model, protons, shift):
    *_, status = columns(model.estimate(simulate(np.full(300, shift), protons, np.random.default_rng(2))))
    assert np.mean(status != "ok") >= 0.98


@pytest.mark.parametrize("protons", [1e5, 1e6, 1e7, 1e8, 1e10])
def test_sound_spots_are_seldom_flagged_as_misfits(model, protons):
    drawn = np.random.default_rng(3).poisson(expected_counts("gammas", np.zeros(2000), protons))
    neutrons = np.random.default_rng(4).poisson(expected_counts("neutrons", np.zeros(2000), protons))
    seen = drawn.any(axis=1) & neutrons.any(axis=1)
    *_, status = columns(model.estimate(Profiles(DEPTH, {"gammas": drawn[seen], "neutrons": neutrons[seen]}, protons)))
    assert np.mean(status == "misfit") < 0.005
    assert protons < 1e7 or np.mean(status == "ok") > 0.97


FAULTS = {
    "moved detector": lambda counts: np.roll(counts, 5, axis=1),
    "dead segment": lambda counts: counts * (np.abs(DEPTH - 10) > 4),
    "hot bin": lambda counts: counts + 80 * (DEPTH == 101),
    "background": lambda counts: counts + 2,
    "doubled gain": lambda counts: 2 * counts,
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_profile_that_fits_no_template_is_flagged(model, fault):
    sound = simulate(SHIFTS, 1e7, np.random.default_rng(5)).counts
    faulty = Profiles(DEPTH, {particle: FAULTS[fault](counts) for particle, counts in sound.items()}, 1e7)
    assert {estimate.status for estimate in model.estimate(faulty)} == {"misfit"}


def test_intervals_allow_for_a_template_learned_from_few_counts():
    rng, covered = np.random.default_rng(6), []
    for _ in range(25):
        truth = rng.uniform(-5, 5, 40)
        scant = fit(simulate([-5, 0, 5], 1e8, rng), [-5, 0, 5])
        _, low, high, _ = columns(scant.estimate(simulate(truth, 1e9, rng), gain_sd=0))
        covered.append((low <= truth) & (truth <= high))
    assert np.mean(covered) > 0.88


@pytest.mark.parametrize("background", [0, 0.05])
def test_a_steep_distal_edge_with_empty_bins_is_learned_from_uneven_spots(background):
    rng = np.random.default_rng(7)

    def draw(spots):
        shifts, protons = rng.uniform(0, 10, spots), 10 ** rng.uniform(7, 8, spots)
        rate = 2e-6 * (expit((20 + shifts[:, None] - DEPTH) / 4) * (DEPTH > -80) + background)
        return Profiles(DEPTH, {"gammas": rng.poisson(protons[:, None] * rate)}, protons), shifts

    model = fit(*draw(300))
    profiles, truth = draw(1000)
    shift, low, high, status = columns(model.estimate(profiles))
    assert np.sqrt(np.mean((shift - truth) ** 2)) < 0.7
    assert np.mean((low <= truth) & (truth <= high)) > 0.92
    assert np.mean(status == "misfit") < 0.02
