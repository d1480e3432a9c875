"""The figures that docs/proton-range.md promises, as means over 20 repeats at 1e7 protons and 4 at the others."""

import pytest

from forebreath.proton_range.study import run_study

PUBLISHED = {  # RMSE in mm at 1e7 protons: neutrons, gammas, both.
    "landmark": (2.8, 1.9, 2.0),
    "forward, 1 feature": (1.3, 1.6, 1.3),
    "forward, 3 features": (1.3, 1.2, 1.0),
    "lasso, 3 features": (1.3, 1.2, 1.0),
}


@pytest.fixture(scope="module")
def results():
    rows = run_study(20, intensities=[1e7]) + run_study(4, intensities=[1e6, 1e8])
    return {(row.method, row.particles, row.gain_error, row.protons): row for row in rows}


@pytest.mark.parametrize("method", PUBLISHED)
def test_the_published_figures_are_reproduced(results, method):
    found = [results[method, particles, 0, 1e7].rmse for particles in ("neutrons", "gammas", "both")]
    assert found == pytest.approx(PUBLISHED[method], abs=0.1)


@pytest.mark.parametrize(("protons", "most"), [(1e6, 2.25), (1e7, 0.92), (1e8, 0.32)])
def test_with_an_exact_gain_the_template_nears_the_bayes_bound(results, protons, most):
    result = results["template, exact gain", "both", 0, protons]
    assert result.rmse <= most
    assert result.coverage >= 0.93


@pytest.mark.parametrize("error", [0.05, -0.05])
@pytest.mark.parametrize(("protons", "most"), [(1e7, 1.4), (1e8, 0.6)])
def test_the_default_withstands_a_gain_error(results, protons, most, error):
    result = results["template (default)", "both", error, protons]
    assert result.rmse <= most < results["forward, 3 features", "both", error, protons].rmse
    assert result.coverage >= 0.93
