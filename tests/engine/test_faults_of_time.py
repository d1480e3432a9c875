import numpy as np
import pytest

from forebreath.engine.core import Engine
from forebreath.engine.events import Command
from forebreath.engine.settings import EngineSettings
from support.breathing import RADIAL, START, availability, coverage, message, messages, motion, run

BREATHING = motion(seconds=50)


def restamped(change, start, stop=np.inf):
    return [(a, m | {"t": change(m["t"])} if start <= a < stop else m) for a, m in messages(BREATHING)]


def test_late_samples_give_the_prediction_of_an_in_order_run():
    # The slow windows are moved off the fast stamps: samples that share a stamp are taken as they come.
    events = [(a, m | {"t": m["t"] - 0.01 * (m["stream"] == "slow")}) for a, m in messages(BREATHING, RADIAL) if a < 9]
    ordered = [(m["t"] - START, m) for _, m in sorted(events, key=lambda event: event[1]["t"])]
    late, prompt = (run(e, predictor="filter").driver.engine.predict("liver", START + 9) for e in (events, ordered))
    assert late["position"] == pytest.approx(prompt["position"], abs=1e-4)


def test_a_sample_from_before_a_reset_is_refused():
    engine = run(messages(BREATHING)[:20]).driver.engine
    engine.command(Command("reset"), START + 4)
    assert engine.measure(message(START + 3.9, [0, 0, 0]), START + 4.1).cause == "late"
    withdrawn = engine.tick(START + 4.1)[0]
    assert (withdrawn["valid"], withdrawn["epoch"]) == (False, 1)
    assert engine.measure(message(START + 4.1, [0, 0, 0]), START + 4.2)["status"] == "warming_up"


def test_stamps_out_of_order_are_all_used():
    result = run([(1.05, message(START + t, [0, 0, t])) for t in (1.0, 1.02, 1.01)])
    assert not result.refusals
    assert result.predictions[-1]["measured"] == START + 1.02
    assert np.linalg.eigvalsh(np.reshape(result.predictions[-1]["covariance"], (3, 3))).min() > 0


def test_two_streams_may_share_a_stamp_but_a_repeat_does_not_count():
    first, second = message(START, [0, 0, 1]), message(START, [0, 0, 2], stream="other")
    result = run([(0, first), (0, second), (0, second)])
    assert [refusal.cause for refusal in result.refusals] == ["repeat"]
    assert result.predictions[1]["bound"] < result.predictions[0]["bound"]
    assert np.all(np.diff([p["issued"] for p in result.predictions]) > 0)


@pytest.mark.parametrize("step", [10.0, 1.0, 0.3])
def test_a_clock_that_steps_back_is_named_until_it_is_right_again(step):
    result = run(restamped(lambda t: t - step, 25, 35))
    assert all(not p["valid"] and "clock" in p["reason"] for p in result.between(25.8, 35))
    assert availability(result.between(38)) > 0.95
    assert result.predictions[-1]["epoch"] == 0


@pytest.mark.parametrize("stray", [3600.0, -10.0])
def test_one_stray_stamp_is_refused_and_changes_nothing(stray):
    result = run(restamped(lambda t: t + stray, 25, 25.179))
    assert [refusal.cause for refusal in result.refusals] == ["clock"]
    assert availability(result.between(20)) == 1
    assert coverage(result.between(20, 49), BREATHING) > 0.88


@pytest.mark.parametrize(
    ("stamp", "hint"),
    [
        (START * 1e3, "milliseconds"),
        (START * 1e9, "nanoseconds"),
        (21_600_000.0, "ticks"),
        (float(np.float32(START + 40)), "float32"),
        (0.0, "zero"),
    ],
)
def test_stamps_in_a_wrong_form_are_refused_with_a_hint(stamp, hint):
    engine = Engine(EngineSettings(), "run")
    assert hint in engine.measure(message(stamp, [0, 0, 0]), START + 40).reason
    assert hint in engine.report(START + 40)["liver"]["reason"]


def test_input_that_stops_goes_stale_on_time_and_stands_still():
    events = messages(BREATHING)[:150]
    last, engine = events[-1][0], run(events).driver.engine
    stale_at = START + last + 3 * 0.179
    before = engine.predict("liver", stale_at - 0.1)
    assert before["valid"] and before["valid_until"] == pytest.approx(stale_at, abs=1e-4)
    assert engine.measure(events[-1][1], stale_at - 0.05).cause == "repeat"
    soon, later = (engine.predict("liver", stale_at + delay) for delay in (0.001, 2))
    assert soon["status"] == later["status"] == "stale"
    assert soon["position"] == later["position"] and later["velocity"] == [0, 0, 0]


def test_a_backlog_does_not_make_a_stale_target_valid():
    result = run([(a + 2.5 * (a > 25), m) for a, m in messages(BREATHING) if a < 27], max_bound=100)
    assert not result.refusals and {p["status"] for p in result.between(26)} == {"stale"}


def test_samples_minutes_apart_do_not_keep_a_stream_live():
    engine = run([(t, message(START + t, [0, 0, t / 100])) for t in (0, 100, 200)]).driver.engine
    assert engine.predict("liver", START + 210)["status"] == "stale"
