import json

import numpy as np
import pytest

from forebreath.engine.settings import EngineSettings
from forebreath.evaluation.recorded import Course, rerun
from support.service import Service, breathing, wait_for


def ramp(**extra):
    """2 mm/s along x, measured every 0.25 s and 0.1 s old on arrival."""
    course = Course("liver", EngineSettings())
    for step in range(200):
        t = 1.8e9 + 0.25 * step
        position = [0.5 * step, 7.0 * (step % 2), 0.0]
        message = {"v": 1, "target": "liver", "stream": "cine", "t": t, "position": position, "frame": "RAS", **extra}
        course.events.append((t + 0.1, message))
        course.references.append(message)
    return course


@pytest.mark.parametrize(("horizon", "steps_behind"), [(0.0, 1), (0.1, 1), (0.2, 2), (0.7, 4)])
def test_a_prediction_knows_only_what_had_arrived_one_horizon_before_its_reference(horizon, steps_behind):
    track = rerun(ramp(directions=[[1.0, 0.0, 0.0]]), horizon, "hold", warm_up=20)
    np.testing.assert_allclose(track.errors[track.scored], 0.5 * steps_behind)


def test_a_recorded_reset_is_repeated():
    course = ramp(directions=[[1.0, 0.0, 0.0]])
    assert rerun(course, 0.1, "hold", 20).ok[-1]
    course.events.insert(190, (course.events[189][0], None))
    assert not rerun(course, 0.1, "hold", 20).ok[-1]


def test_a_real_services_recording_is_scored(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("FOREBREATH_CACHE", str(tmp_path))
    file = tmp_path / "day.mcap"

    def used():
        streams = service.status()["targets"].get("liver", {}).get("streams", {})
        return sum(stream["used"] for stream in streams.values())

    with Service("--record", file, "--predictor", "hold") as service, breathing(service):
        wait_for(lambda: used() > 100)
    status, out, _ = cli("evaluate", file, "-p", "hold,linear", "--warm-up", 0.5, "--json", "--anonymise")
    [scenario] = json.loads(out)["scenarios"]
    assert (status, scenario["name"], scenario["horizon"]) == (0, "recorded", 0.15)
    assert scenario["overall"]["hold"]["relative_rms"] >= 1
    assert "liver" not in out
