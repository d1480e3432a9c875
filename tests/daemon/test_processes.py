"""The service and its children are killed, frozen and restarted."""

import os
import signal
import time
import urllib.request
from pathlib import Path

import pytest

from forebreath.daemon.recording import Recording
from forebreath_client import Control, Feed
from support.service import Service, breathing, setpoint, wait_for


def children(process):
    lists = Path(f"/proc/{process.pid}/task").glob("*/children")
    return [int(pid) for file in lists for pid in file.read_text().split()]


def running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


@pytest.fixture(scope="module")
def service():
    with Service(predictor="instant", training_timeout=0.5) as service, breathing(service):
        yield service


def retrain(service, target):
    with Control(service.control, timeout=30) as control:
        control.retrain(target)


def test_a_quiet_service_is_healthy_and_logs_nothing_more(service, cli):
    wait_for(lambda: service.status()["used"] > 10)
    out = wait_for(lambda: (result := cli("status", "--control", service.control))[0] == 0 and result[1])
    assert out.startswith("Healthy\n")
    assert "liver: ok" in out
    assert all(" INFO " in line or "stale" in line or "(shed)" in line for line in service.log().splitlines())


@pytest.mark.parametrize("trouble", ["killed", "hanging-fit", "failing-fit"])
def test_predictions_go_on_and_training_resumes_after_the_trainer_is(service, trouble):
    before = service.status()
    with service.subscriber() as subscriber, service.publisher(trouble, trouble) as publisher:
        if trouble == "killed":
            os.kill(before["trainer"]["pid"], signal.SIGKILL)
            wait_for(lambda: service.status()["trainer"]["restarts"] > before["trainer"]["restarts"])
        else:
            wait_for(lambda: publisher.publish([0, 0, 0], time.time()) and trouble in service.status()["targets"])
            retrain(service, trouble)
            wait_for(
                lambda: (
                    publisher.publish([0, 0, 0], time.time())
                    and service.status()["trainer"]["fits"] > before["trainer"]["fits"]
                )
            )
        x = setpoint(subscriber).position[0]
        retrain(service, "liver")
        wait_for(lambda: setpoint(subscriber).position[0] == pytest.approx(x + 1, abs=0.3))
    restarts = service.status()["trainer"]["restarts"] - before["trainer"]["restarts"]
    assert restarts == (trouble != "failing-fit")


def gives_nothing_once_expired(subscriber):
    """To be called once the service can send no more."""
    wait_for(lambda: time.time() > subscriber.latest_unchecked()["valid_until"])
    assert subscriber.at(time.time() + 0.01, 5) is None


def test_a_frozen_service_gives_nothing_and_replays_no_backlog_when_it_thaws(service):
    with service.subscriber() as subscriber, Feed("liver", output=service.output, control=None) as feed:
        setpoint(subscriber)
        wait_for(lambda: feed.wait(1))
        service.process.send_signal(signal.SIGSTOP)
        try:
            frozen = time.time()
            wait_for(lambda: time.time() > frozen + 0.9)
            gives_nothing_once_expired(subscriber)
        finally:
            thawed = time.time()
            service.process.send_signal(signal.SIGCONT)
        fresh = wait_for(lambda: [p for p, _ in feed.wait(1) if p["valid"] and p["issued"] > thawed])
        assert fresh[0]["measured"] > thawed - 0.1
        setpoint(subscriber)
    assert "held up" in service.refused("shed")["reason"]


def test_a_killed_service_leaves_no_child_and_its_clients_resume_with_the_next(service):
    with service.subscriber() as subscriber:
        old_run, orphans = setpoint(subscriber).run, children(service.process)
        service.process.kill()
        service.process.wait()
        gives_nothing_once_expired(subscriber)
        wait_for(lambda: not subscriber.at(time.time(), 5) and "nothing listens" in subscriber.why())
        assert orphans
        wait_for(lambda: not any(map(running, orphans)))
        service.start()
        assert setpoint(subscriber).run != old_run
    assert "clock" not in service.status()["refused"]  # As a backlog would be.


def test_a_stepped_clock_starts_a_new_run_which_the_clients_follow(service):
    with service.subscriber() as subscriber:
        old_run = setpoint(subscriber).run
        service.process.send_signal(signal.SIGUSR1)
        wait_for(lambda: setpoint(subscriber).run != old_run)
        assert subscriber.latest_unchecked()["measured"] == pytest.approx(time.time() + 100, abs=5)


def test_sigterm_in_mid_training_with_the_peers_gone_ends_everything_and_closes_the_recording(tmp_path):
    path = tmp_path / "session.mcap"
    with Service("--record", path, predictor="instant", monitor=True) as service:
        with service.publisher("liver", "hanging-fit") as publisher:
            wait_for(lambda: publisher.publish([0, 0, 0], time.time()) and service.status()["used"])
            retrain(service, "liver")
            wait_for(lambda: publisher.publish([0, 0, 0], time.time()) and service.status()["trainer"]["pending"])
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
            f"http://{service.monitor}/metrics"
        ) as page:
            assert b"forebreath_trainer_pending_fits 1.0" in page.read()
        offspring, used = children(service.process), service.status()["used"]
        assert service.stop() == 0
    assert len(offspring) == 3
    assert not any(map(running, offspring))
    recording = Recording(path)
    assert sum(topic == "measurement" and not message["refused"] for topic, message in recording) >= used
    assert recording.complete
