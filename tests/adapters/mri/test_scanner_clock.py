import time

import numpy as np
import pytest

from forebreath_adapters.mri.clock import LiveClock

TICK = 0.0025


class Link:
    """Delivers stamps to a clock at chosen times."""

    def __init__(self, delay=0.0):
        self.now = 0.0
        self.clock = LiveClock(TICK, delay, lambda: self.now)

    def deliver(self, stamp, arrival):
        """The time that the stamp is given, on the arrivals' clock."""
        self.now = arrival
        self.clock.advance(round(stamp % 86_400 / TICK))
        return self.clock.local(self.clock.t) - time.time() + self.now


@pytest.fixture(autouse=True)
def still_wall_clock(monkeypatch):
    monkeypatch.setattr(time, "time", lambda: 1.8e9)


@pytest.mark.parametrize("drift", [-1e-4, 0, 1e-4])
def test_stamps_map_to_their_true_times_through_jitter_drift_and_midnight(drift):
    link, jitter = Link(delay=0.08), np.random.default_rng(0).exponential(0.005, 20_000)
    for n, late in enumerate(jitter):
        t = 0.05 * n
        mapped = link.deliver(86_000 + t * (1 + drift), t + 0.08 + late)
        if t > 5:
            assert mapped == pytest.approx(t, abs=0.005)
            assert not link.clock.trouble()


def test_a_growing_backlog_keeps_its_true_times_and_is_reported():
    link = Link()
    for t in np.arange(0, 15, 0.05):
        assert link.deliver(t, 1.1 * t) == pytest.approx(t, abs=0.004)
    assert "late" in link.clock.trouble()


def test_data_faster_than_real_time_is_never_trusted():
    link = Link()
    for t in np.arange(0, 5, 0.01):
        link.deliver(2.5 * t, t)
        assert "--tick" in link.clock.trouble()


@pytest.mark.parametrize("stamp", [lambda t: t - 10 * (t >= 2), lambda t: t + 3600 * (t == 2)], ids=["step", "stray"])
def test_the_mapping_recovers_from_a_jump(stamp):
    link = Link()
    for t in np.arange(40) / 10:
        assert link.deliver(100 + stamp(t), t) == pytest.approx(t, abs=0.002)
    assert not link.clock.trouble()
