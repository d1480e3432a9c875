import math
import time

import pytest

from forebreath_client import Feed, Subscriber, clock
from forebreath_client.errors import InputError
from support.scripted import POSITION, ScriptedService, invalid
from support.service import free_address, setpoint, wait_for

OFFSET = -3600.0


@pytest.fixture
def service():
    with ScriptedService(offset=OFFSET) as service:
        service.targets["liver"] = {}
        yield service


@pytest.fixture
def subscriber(service):
    with Subscriber("liver", output=service.output, control=service.control) as subscriber:
        assert setpoint(subscriber).position == tuple(POSITION)
        yield subscriber


def refuses(subscriber, why, ahead=0.1, tolerance=5):
    wait_for(lambda: not subscriber.at(time.time() + ahead, tolerance) and why in subscriber.why(), what=subscriber.why)


def test_each_refusal_has_its_reason_and_ends_with_its_cause(service, subscriber):
    refuses(subscriber, "off the path", ahead=2)
    refuses(subscriber, "off the path", ahead=math.nan)
    refuses(subscriber, "above the tolerance", tolerance=0.5)
    refuses(subscriber, "above the tolerance", tolerance=math.nan)
    for changes, why in [
        (invalid("unreliable", "the streams disagree"), "unreliable: the streams disagree"),
        ({"simulated": True}, "simulated"),
        ({"v": 2}, "cannot be read"),
        ({"status": "novel"}, "cannot be read"),
        ({"run": "not the one that the clock was measured in"}, "has not been measured"),
    ]:
        service.targets["liver"] = changes
        refuses(subscriber, why)
        service.targets["liver"] = {}
        setpoint(subscriber)
        assert subscriber.why() == ""


def test_an_invalid_message_is_read_only_by_the_explicit_call(service, subscriber):
    service.targets["liver"] = invalid("stale", "silence")
    refuses(subscriber, "stale")
    assert subscriber.latest_unchecked()["position"] == POSITION


def test_after_this_computer_has_slept_nothing_is_given_until_the_clock_is_measured_again(
    service, subscriber, monkeypatch
):
    service.frozen = True
    lead = clock.wall_lead
    monkeypatch.setattr(clock, "wall_lead", lambda: lead() + 30)
    refuses(subscriber, "clock has jumped")
    monkeypatch.undo()
    service.frozen = False
    setpoint(subscriber)


def test_a_closed_subscriber_gives_nothing(subscriber):
    subscriber.close()
    assert subscriber.at(time.time() + 0.1, 5) is None


def test_a_feed_gives_the_newest_of_every_target_and_local_times(service):
    service.targets["kidney"] = invalid("warming_up", "learning")
    with Feed(output=service.output, control=service.control) as feed:
        expected = {"liver": "", "kidney": "warming_up: learning"}
        wait_for(lambda: {reading.prediction["target"]: reading.problem for reading in feed.wait(1)} == expected)
        wait_for(lambda: abs(feed.local_time(time.time() + OFFSET) - time.time()) < 0.005)


def test_liver_does_not_match_liver2(service):
    service.targets = {"liver2": {}}
    with Subscriber("liver", output=service.output, control=service.control) as subscriber:
        refuses(subscriber, "no target 'liver'")


def test_with_no_service_it_says_so():
    with Subscriber("liver", output=free_address(), control=free_address()) as subscriber:
        refuses(subscriber, "nothing listens")


@pytest.mark.parametrize("options", [{"target": "a/b"}, {"output": "5571"}, {"control": "tcp://nonsense"}])
def test_a_mistake_is_raised_at_once(options):
    with pytest.raises(InputError):
        Subscriber(**{"target": "liver", "output": free_address(), "control": free_address()} | options)
