import json
from pathlib import Path

import numpy as np
import pytest

from forebreath.proton_range import Model, Profiles, RangeError, fit
from forebreath.proton_range.simulator import DEPTH, SHIFTS, simulate

# Every release must open this file and give the same estimates. Never write it again.
VERSION_1 = Path(__file__).with_name("model-version-1.json").read_text()
TRAINING = np.repeat(SHIFTS, 4)
GOOD = {"depth": [1, 3, 5, 7], "counts": {"gammas": [[1, 2, 3, 4], [4, 3, 2, 1]]}, "protons": 1e6, "names": "ab"}


def spots(shifts=TRAINING, protons=1e8):
    return simulate(shifts, protons, np.random.default_rng(0))


def test_a_version_1_file_gives_the_answers_that_follow_from_its_numbers():
    # Its rate is exp(-9 ± 0.1 u) on either side, with u = (shift - 1) / 4: the counts below are u = 0.5.
    stored = json.loads(VERSION_1)
    profiles = Profiles([1, 3, 5, 7], {"gammas": np.rint(1e8 * np.exp([-9.05, -9.05, -8.95, -8.95]))}, 1e8)
    (template,) = Model.from_json(json.dumps(stored | {"regression": None})).estimate(profiles)
    margin = 1.96 * 4 / (0.1 * np.sqrt(profiles.counts["gammas"].sum()))
    assert template[1:] == pytest.approx((3, 3 - margin, 3 + margin, "ok"), abs=0.02)
    (regression,) = Model.from_json(VERSION_1).estimate(profiles)
    assert regression[1:] == pytest.approx((3, 3 - 1.96 * 0.2, 3 + 1.96 * 0.2, "ok"), abs=0.02)


@pytest.mark.parametrize("method", ["template", "forward", "lasso", "landmark"])
def test_a_saved_model_gives_the_same_estimates(method):
    model, profiles = fit(spots(), TRAINING, method), spots([-2, 0, 3])
    estimates = model.estimate(profiles)
    assert Model.from_json(model.to_json()).estimate(profiles) == estimates
    assert [estimate.shift for estimate in estimates] == pytest.approx([-2, 0, 3], abs=2)


def test_a_spots_estimate_does_not_depend_on_its_neighbours():
    model, profiles = fit(spots(), TRAINING), spots()
    alone = Profiles(DEPTH, {name: counts[-1] for name, counts in profiles.counts.items()}, 1e8)
    assert model.estimate(profiles)[-1][1:] == pytest.approx(model.estimate(alone)[0][1:])


def test_a_regression_flags_another_intensity_and_the_edge():
    model = fit(spots(), TRAINING, "forward")
    assert model.estimate(spots([0], 1e7))[0].status == "intensity"
    assert model.estimate(spots([6]))[0].status == "edge"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 2}, "newer release"),
        ({"format": "other"}, "not a range model"),
        ({"depth": [1, 3, 5, 7, 9]}, "do not match the bins"),
        ({"depth": [1, 3, 5, float("nan")]}, "damaged"),
        ({"shift_range": [5, 5]}, "empty"),
        ({"log_rates": {}}, "damaged"),
        ({"log_rates": {"neutrons": [[0] * 4] * 3}}, "no template"),
        ({"template_protons": 0}, "template_protons"),
        ({"depth": "x" * 5_000_000}, "larger than"),
    ],
)
def test_a_damaged_file_is_refused(change, message):
    with pytest.raises(RangeError, match=message):
        Model.from_json(json.dumps(json.loads(VERSION_1) | change))


@pytest.mark.parametrize("text", ["", "[]", VERSION_1[:100], "[" * 100_000, b"\xff\xfe"], ids=range(5))
def test_another_kind_of_file_is_refused(text):
    with pytest.raises(RangeError, match="not a range model"):
        Model.from_json(text)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"counts": {"gammas": [[1, 2, 3, 4], [0, 0, 0, 0]]}}, "'b': the profile of gammas is empty"),
        ({"counts": {"gammas": [[0.1, 0.2, 0.3, 0.4]] * 2}}, "'a'.*raw counts"),
        ({"counts": {"gammas": [[1, 2, 3, -4]] * 2}}, "raw counts"),
        ({"counts": {"gammas": [[1, 2, 3, np.nan]] * 2}}, "raw counts"),
        ({"counts": {"gammas": [[1, 2, 3]] * 2}}, "shape"),
        ({"counts": {"photons": [[1, 2, 3, 4]] * 2}}, "photons"),
        ({"depth": [1, 3, 5, 9]}, "even steps"),
        ({"depth": [7, 5, 3, 1]}, "even steps"),
        ({"protons": [1e6, 0]}, "'b': protons"),
        ({"protons": 5}, "more gammas than protons"),
        ({"protons": [1e6] * 3}, "each of the 2 spots"),
    ],
)
def test_bad_profiles_are_refused(change, message):
    with pytest.raises(RangeError, match=message):
        Profiles(**GOOD | change)


@pytest.mark.parametrize(
    ("change", "gain_sd", "message"),
    [
        ({"depth": [2, 4, 6, 8]}, 0.05, "from 2 to 8 mm, but the model has 4 bins from 1 to 7"),
        ({"counts": {"neutrons": [[1, 2, 3, 4]] * 2}}, 0.05, "needs profiles of gammas"),
        ({}, 5, "0.05 for 5%"),
        ({}, np.nan, "0.05 for 5%"),
    ],
)
def test_profiles_that_do_not_match_the_model_are_refused(change, gain_sd, message):
    with pytest.raises(RangeError, match=message):
        Model.from_json(VERSION_1).estimate(Profiles(**GOOD | change), gain_sd)


@pytest.mark.parametrize(
    ("shifts", "method", "message"),
    [
        ([0, 0, 0], "template", "3 or more different shifts"),
        ([0, 5, 5], "template", "3 or more different shifts"),
        ([0, 5, np.nan], "template", "a shift in mm for each"),
        ([0, 2, 5], "forward", "needs 20 training spots"),
        ([0, 2, 5], "forest", "one of template"),
    ],
)
def test_training_that_cannot_work_is_refused(shifts, method, message):
    with pytest.raises(RangeError, match=message):
        fit(spots([0, 2, 5]), shifts, method)
