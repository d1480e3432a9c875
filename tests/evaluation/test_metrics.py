from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import ttest_rel

from forebreath.evaluation.intervals import paired
from forebreath.evaluation.metrics import Track, judge
from forebreath.evaluation.scenarios import SCENARIOS
from forebreath.evaluation.simulated import simulate
from forebreath_sim.waveform import Waveform


def test_every_figure_of_a_track_worked_by_hand():
    # The target rests at 0 through the warm-up. Then it is out of the gate at 4 of 11 moments, one second apart.
    actual = np.array([0, 0, 9, 0, 0, 0, 0, 0, 0, 4, 4, 4, 4, 0.0])[:, None]
    predicted = np.array([9, 9, 9, 0, 0, 0, 0, 0, 0, 0, 1, 4, 4, 0.0])[:, None]
    t = np.arange(14.0)
    track = Track(t, predicted, actual, actual + 2, np.full(14, 3.0), t != 4, t >= 3)
    rmse = (25 / 11) ** 0.5
    assert judge(track, gate=3) == pytest.approx(
        {
            "rmse": rmse,
            "mean": 7 / 11,
            "max": 4,
            "over": 200 / 11,
            "relative_rms": rmse / 2,
            "jitter": 0.8,
            "relative_jitter": 1,
            "bound": 3,
            "coverage": 1000 / 11,
            "availability": 90,
            "duty_cycle": 70,
            "wrongly_on": 20,
        }
    )


def test_hold_on_a_sinusoid_has_the_closed_form_error():
    t = np.arange(0, 76.3, 0.05)
    waveform = Waveform("", t, 5 * np.sin(np.pi / 2 * t)[:, None])
    figures = judge(simulate(waveform, SCENARIOS["optical"], "hold", 0, 36), 3)
    assert figures["rmse"] == pytest.approx(5 * 2**0.5 * np.sin(np.pi / 4 * 0.3), rel=0.002)
    assert figures["jitter"] == pytest.approx(5, rel=0.002)
    assert (figures["relative_rms"], figures["relative_jitter"]) == pytest.approx((1, 1))

    still = judge(simulate(replace(waveform, positions=np.ones((len(t), 1))), SCENARIOS["linac"], "hold", 0, 36), 3)
    assert still["rmse"] == pytest.approx(0.5, rel=0.15)
    assert still["relative_rms"] is still["relative_jitter"] is None


def test_a_gap_in_the_file_is_neither_measured_nor_scored():
    t = np.arange(0, 100, 0.1)
    position = 0.1 * t + 50 * ((t > 50.05) & (t < 69.95))  # What fills the gap must not matter.
    waveform = Waveform("", t, position[:, None], gaps=((t[500], t[700]),))
    track = simulate(waveform, SCENARIOS["optical"], "hold", 0, 36)
    figures = judge(track, 3)
    assert track.predicted.max() < 10
    assert (figures["rmse"], figures["jitter"]) == pytest.approx((0.03, 0.1), rel=1e-3)


def test_the_interval_is_the_paired_t_tests_and_copies_of_a_trace_do_not_narrow_it():
    a, b = np.random.default_rng(0).normal(size=(2, 8))
    expected = (np.mean(a - b), *ttest_rel(a, b).confidence_interval())
    assert paired(a, b, range(8)) == pytest.approx(expected)
    assert paired(np.repeat(a, 3), np.repeat(b, 3), np.repeat(range(8), 3)) == pytest.approx(expected)
    assert paired([2, None], [1, 1], [0, 1]) == (1, None, None)
