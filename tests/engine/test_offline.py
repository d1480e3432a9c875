import numpy as np
import pytest

from forebreath import InputError, Predictor
from forebreath.engine.offline import Rows, predict_rows
from forebreath.engine.settings import EngineSettings

T = np.arange(0, 40, 0.2)


def breath(t):
    return 8 * np.sin(1.5 * t)


def predicted(t, z=None):
    return predict_rows(Rows(t, (breath(t) if z is None else z)[:, None]), EngineSettings())


@pytest.mark.parametrize("start", [-500.0, 1.8e9])
def test_time_may_start_anywhere(start):
    np.testing.assert_allclose(predicted(T + start, breath(T)).position[:45], predicted(T).position[:45], atol=1e-3)


def test_later_rows_change_no_earlier_output():
    whole, changed = predicted(T), predicted(T, np.where(T > 25, 99.0, breath(T)))
    assert np.array_equal(whole.position[T <= 25], changed.position[T <= 25])
    assert np.array_equal(whole.bound[T <= 25], changed.bound[T <= 25])


@pytest.mark.parametrize("stray", [8.0, 3600.0, np.nan, 1e308])
def test_one_stray_stamp_does_not_move_the_clock(stray):
    t = T.copy()
    t[100] += stray
    result = predicted(t, breath(T))
    assert sum(result.refusals.values()) == 1 and "refused" in result.reason[100]
    assert np.array_equal(result.issued[101:], T[101:]) and set(result.status[101:]) == {"ok"}


@pytest.mark.parametrize("gap", [5.0, 500.0])
def test_a_real_gap_loses_no_row(gap):
    t = np.where(T > 20, T + gap, T)
    result = predicted(t)
    assert result.refusals == {} and result.status[-1] == "ok"
    assert np.array_equal(result.issued[102:], t[102:])


def test_a_wild_first_stamp_does_not_lose_the_file():
    assert predicted(np.array([1e9, *T[1:]]), breath(T)).status[-1] == "ok"


@pytest.mark.parametrize("stuck", [20.0, np.nan])
def test_rows_whose_stamps_stand_still_are_not_ok(stuck):
    assert "ok" not in predicted(np.where(T > 20, stuck, T), breath(T)).status[104:]


def test_times_in_milliseconds_are_named_and_never_valid():
    result = predicted(T * 1000, breath(T))
    assert "ok" not in result.status and "milliseconds" in result.reason[-1]


def test_the_in_process_predictor_gives_what_a_table_gives():
    predictor = Predictor(horizon=0.15)
    estimates = [predictor.update(breath(t), t) for t in T]
    np.testing.assert_array_equal([estimate.position for estimate in estimates], predicted(T).position)
    last = estimates[-1]
    assert last.valid and last.covariance.shape == (1, 1)
    assert last.position == pytest.approx([breath(last.t)], abs=0.2)
    assert last.velocity == pytest.approx([12 * np.cos(1.5 * last.t)], abs=1)
    assert predictor.predict(T[-1] + 5).status == "stale"
    predictor.reset()
    assert predictor.update(0, 50, now=50).epoch == 1


@pytest.mark.parametrize(
    "mistake",
    [
        lambda: Predictor(horizon=5),
        lambda: Predictor(horizen=0.1),
        lambda: Predictor().predict(0),
        lambda: Predictor().update([1, 2, np.nan], 0),
        lambda: Predictor().update([1, 2, 3, 4], 0),
        lambda: Predictor().update([], 0),
        lambda: Predictor().update("1.5", 0),
        lambda: Predictor().update(True, 0),
    ],
)
def test_a_mistake_with_the_in_process_predictor_is_an_input_error(mistake):
    with pytest.raises(InputError):
        mistake()
