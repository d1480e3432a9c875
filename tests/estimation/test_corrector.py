import numpy as np
import pytest
from scipy.special import expit

from forebreath.estimation import corrector
from forebreath.estimation.features import FEATURES
from forebreath.estimation.layout import AXIS, KNOTS
from forebreath.estimation.outlook import OUTLOOK
from forebreath_sim.streams import StreamSpec
from support.breathing import CINE, RADIAL, coverage, messages, motion, rmse, run


def test_the_kernel_is_an_lstm_and_a_residual_head():
    memory, first, second, last = weights = corrector._weights()
    model, outlook = np.zeros(3, AXIS), np.zeros(1, OUTLOOK)[0]
    model["measured"], outlook["spread"] = [True, False, True], 2.0
    state = np.zeros((2, 3, memory.shape[1] // 4), np.float32)
    output, cell = np.zeros(state.shape)
    rng = np.random.default_rng(0)
    for step in range(30):
        features, stepping = rng.normal(0, 0.5, (3, FEATURES)).astype(np.float32), step % 3 != 2
        corrector._correct(model, outlook, features, state, stepping, *weights)
        if stepping:
            i, f, g, o = np.split(np.hstack([output, features]) @ memory[:-1] + memory[-1], 4, axis=1)
            cell = expit(f) * cell + expit(i) * np.tanh(g)
            output = expit(o) * np.tanh(cell)
        hidden = np.maximum(np.hstack([output, features]) @ first[:-1] + first[-1], 0)
        expected = (hidden + np.maximum(hidden @ second[:-1] + second[-1], 0)) @ last[:-1] + last[-1]
        np.testing.assert_allclose(outlook["correction"][::2], 2 * np.clip(expected[::2, :KNOTS], -4, 4), atol=0.01)
        np.testing.assert_allclose(outlook["widening"][::2], np.clip(expected[::2, KNOTS:], -1.5, 2.5), atol=0.01)
    assert not outlook["correction"][1].any()


def against_the_filter(truth, streams, start=36):
    events = messages(truth, streams)
    corrected, plain = (
        run(events, predictor=name).between(start, truth.duration - 1) for name in ("forebreath", "filter")
    )
    return rmse(corrected, truth) / rmse(plain, truth), coverage(corrected, truth)


@pytest.mark.parametrize("streams", [CINE, RADIAL], ids=["cine", "radial"])
def test_it_beats_the_filter_on_irregular_breathing_with_a_true_bound(streams):
    ratio, covered = against_the_filter(motion(seconds=150, name="irregular"), streams)
    assert ratio < 0.9 and 0.92 < covered < 0.98


def test_it_is_as_good_after_half_an_hour():
    ratio, covered = against_the_filter(motion(seconds=1800, name="irregular"), CINE, start=1500)
    assert ratio < 0.9 and 0.93 < covered < 0.975


@pytest.mark.parametrize(
    "truth",
    [
        motion(seconds=120, name="phantom"),
        motion(seconds=120, name="breath-hold"),
        motion(lambda t, _: np.outer(t, [0, 0.02, 0.05]), seconds=120),
        motion(lambda t, _: np.zeros((len(t), 3)), seconds=120),
    ],
    ids=["phantom", "breath-hold", "drift", "still"],
)
def test_it_does_no_harm_where_there_is_little_to_add(truth):
    assert against_the_filter(truth, CINE)[0] < 1.1


def test_the_guard_falls_back_to_the_filter_when_the_network_is_wrong(monkeypatch):
    *layers, last = corrector._weights()
    contrary = last * np.where(np.arange(2 * KNOTS) < KNOTS, np.float32(-2), np.float32(1))
    monkeypatch.setattr(corrector, "_weights", lambda: (*layers, contrary))
    assert against_the_filter(motion(seconds=120, name="irregular"), (StreamSpec("cine", 0.179, 1.0),))[0] < 1.03
