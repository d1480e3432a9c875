import numpy as np
import pytest
from sklearn.linear_model import Lasso, LinearRegression

from forebreath.proton_range import RangeError
from forebreath.proton_range.features import FEATURES
from forebreath.proton_range.regression import fit_regression, select_forward, select_lasso, terms_of
from forebreath.proton_range.simulator import SHIFTS, simulate


def problem(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(200, 8)) + rng.normal(size=(200, 1))
    y = x @ rng.normal(size=8) + rng.normal(size=200)
    return (x - x.mean(axis=0)) / x.std(axis=0), y - y.mean()


@pytest.mark.parametrize("seed", range(3))
def test_forward_selection_matches_refitting_every_candidate(seed):
    x, y = problem(seed)
    chosen = []
    for _ in range(3):
        trials = [[*chosen, column] for column in range(8) if column not in chosen]
        chosen = max(trials, key=lambda columns: LinearRegression().fit(x[:, columns], y).score(x[:, columns], y))
    assert select_forward(x, y, 3) == chosen


@pytest.mark.parametrize("seed", range(3))
def test_lasso_selection_matches_lowering_the_penalty_in_small_steps(seed):
    x, y = problem(seed)
    supports = (np.flatnonzero(Lasso(alpha).fit(x, y).coef_) for alpha in np.geomspace(5, 0.01, 400))
    assert select_lasso(x, y, 3) == next(list(support) for support in supports if len(support) == 3)


@pytest.mark.parametrize("selection", ["forward", "lasso"])
@pytest.mark.parametrize("most", [3, len(FEATURES)])
def test_collinear_features_give_the_least_squares_fit_of_an_independent_few(selection, most):
    shifts = np.repeat(SHIFTS, 10)
    terms = terms_of(simulate(shifts, 1e8, np.random.default_rng(0)), ["gammas"])
    regression = fit_regression(terms, shifts, 1e8, selection, most)
    x = np.column_stack([terms[name] / terms[name].std() for name in regression.weights])
    assert "gammas.total" in regression.weights
    assert np.linalg.matrix_rank(x - x.mean(axis=0)) == len(regression.weights) <= most
    assert regression.predict(terms)[0] == pytest.approx(LinearRegression().fit(x, shifts).predict(x), abs=1e-6)


def test_a_feature_that_does_not_follow_the_shift_is_not_selected():
    shifts = np.repeat(SHIFTS, 2)
    with pytest.raises(RangeError, match="no feature"):
        fit_regression({"gammas.mean": shifts**2}, shifts, 1e7, "forward", 1)
