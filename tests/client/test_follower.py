import math
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from forebreath_client.errors import InputError
from forebreath_client.follower import Follower

DT = 0.001
SPEED, ACCELERATION = 100.0, 1000.0


class Goal(NamedTuple):
    position: tuple
    velocity: tuple = (0.0, 0.0, 0.0)
    run: str = "a"
    epoch: int = 0


def armed(position=(0, 0, 0)):
    follower = Follower(position, max_velocity=SPEED, max_acceleration=ACCELERATION)
    follower.arm(Goal(position))
    return follower


def drive(follower, goal, steps, dt=DT):
    return np.array([follower.step(goal, dt) for _ in range(steps)])


@pytest.mark.parametrize(("dt", "error"), [(0.001, 0.002), (0.02, 0.02)])
def test_follows_a_breath_without_lag(dt, error):
    follower, omega = armed(), 2 * math.pi / 4
    times = np.arange(1, round(4 / dt)) * dt
    goals = [Goal((0, 0, 10 * math.sin(omega * t)), (0, 0, 10 * omega * math.cos(omega * t))) for t in times]
    errors = np.array([math.dist(follower.step(goal, dt), goal.position) for goal in goals])
    assert errors[times > 0.5].max() < error  # A lag of 1 ms would be 0.016 mm.


@pytest.mark.parametrize("dt", [0.001, 0.01, 0.05])
@pytest.mark.parametrize("distance", [0.2, 5, 80])
def test_reaches_a_still_target_without_overshoot(distance, dt):
    path = drive(armed(), Goal((0, 0, distance)), round(2 / dt), dt)[:, 2]
    assert path.max() <= distance + 1e-9
    assert path[-1] == pytest.approx(distance, abs=1e-6)


def test_brakes_in_the_shortest_distance_and_carries_on_by_itself():
    follower, far = armed(), Goal((600, 0, 800))
    start = drive(follower, far, 200)[-1]
    assert math.hypot(*follower.velocity) == pytest.approx(SPEED)
    path = drive(follower, None, 300)
    assert follower.velocity == (0, 0, 0)
    assert math.dist(path[-1], start) == pytest.approx(SPEED**2 / (2 * ACCELERATION))
    assert drive(follower, far, 10)[-1][0] > path[-1][0]


def test_does_not_move_until_armed():
    follower = Follower((1, 2, 3), max_velocity=SPEED, max_acceleration=ACCELERATION)
    assert tuple(drive(follower, Goal((9, 9, 9)), 10)[-1]) == (1, 2, 3)


def test_disarming_brakes_although_setpoints_keep_coming():
    follower, far = armed(), Goal((600, 0, 800))
    start = drive(follower, far, 200)[-1]
    follower.disarm()
    assert math.dist(drive(follower, far, 300)[-1], start) == pytest.approx(SPEED**2 / (2 * ACCELERATION))
    assert (follower.armed, follower.velocity) == (False, (0, 0, 0))


@pytest.mark.parametrize("change", [{"run": "b"}, {"epoch": 1}])
def test_waits_to_be_armed_after_a_jump_even_if_the_old_epoch_returns(change):
    follower, jumped = armed(), Goal((15, 0, 0), **change)
    drive(follower, jumped, 10)
    drive(follower, Goal((15, 0, 0)), 10)
    assert (follower.armed, follower.position) == (False, (0, 0, 0))
    follower.arm(jumped)
    assert drive(follower, jumped, 1000)[-1] == pytest.approx((15, 0, 0))


@pytest.mark.parametrize("bad", [math.nan, math.inf])
def test_a_setpoint_or_step_that_is_not_a_number_moves_nothing(bad):
    follower = armed()
    follower.step(Goal((bad, 0, 0)), DT)
    follower.step(Goal((0, 0, 0), (0, bad, 0)), DT)
    follower.step(Goal((5, 0, 0)), -bad)
    assert follower.position == follower.velocity == (0, 0, 0)


def test_a_stalled_loop_does_not_leap():
    assert armed().step(Goal((500, 0, 0)), 30.0)[0] <= 5


triples = st.tuples(*[st.floats(-500, 500)] * 3)
goals = st.none() | st.builds(Goal, triples, triples, epoch=st.sampled_from([0, 0, 0, 1]))


@given(st.lists(st.tuples(goals, st.integers(1, 60)), min_size=1, max_size=12), st.sampled_from([0.001, 0.004, 0.02]))
def test_the_commanded_positions_keep_both_limits(script, dt):
    follower = armed()
    path = np.vstack([np.zeros((2, 3))] + [drive(follower, goal, steps, dt) for goal, steps in script])
    assert np.linalg.norm(np.diff(path, axis=0), axis=1).max() / dt <= SPEED * (1 + 1e-9)
    assert np.linalg.norm(np.diff(path, 2, axis=0), axis=1).max() / dt**2 <= ACCELERATION * (1 + 1e-9)


@pytest.mark.parametrize(
    "change", [{"position": (0, 0)}, {"position": (0, 0, math.nan)}, {"max_velocity": 0}, {"response": math.nan}]
)
def test_refuses_settings_that_make_no_sense(change):
    with pytest.raises(InputError):
        Follower(**{"position": (0, 0, 0), "max_velocity": 1, "max_acceleration": 1} | change)
