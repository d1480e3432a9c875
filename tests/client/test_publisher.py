import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import msgpack
import numpy as np
import pytest
import zmq

from forebreath_client import Publisher
from forebreath_client.errors import InputError
from support.scripted import ScriptedService
from support.service import free_address, wait_for


@contextmanager
def receiving(address, count):
    """A bare SUB socket in the service's place. Gives a future of the first `count` messages."""

    def receive():
        with zmq.Context() as context, context.socket(zmq.SUB) as socket:
            socket.rcvtimeo = 30_000
            socket.subscribe(b"")
            socket.bind(address)
            frames = [socket.recv_multipart() for _ in range(count)]
        return [(topic, msgpack.unpackb(payload)) for topic, payload in frames]

    with ThreadPoolExecutor() as pool:
        yield pool.submit(receive)


def test_numpy_values_go_out_as_plain_numbers_on_the_services_clock():
    address = free_address()
    with ScriptedService(offset=500) as service, receiving(address, 1) as received:
        with Publisher(
            "liver", "cine", frame="RAS", input=address, control=service.control, source="us", wait=30
        ) as sender:
            assert sender.publish(
                np.float32([1, 2, 3]),
                np.float64(1000),
                sigma=np.float32(0.5),
                directions=np.eye(3)[:2],
                epoch=np.int8(4),
            )
        [(topic, message)] = received.result()
    assert topic == b"track/liver/"
    assert message == {
        "v": 1,
        "target": "liver",
        "stream": "cine",
        "frame": "RAS",
        "source": "us",
        "t": pytest.approx(1500, abs=0.5),
        "position": [1, 2, 3],
        "sigma": 0.5,
        "directions": [[1, 0, 0], [0, 1, 0]],
        "epoch": 4,
    }


def test_what_is_published_while_the_service_is_away_is_dropped_aloud_and_never_delivered(caplog):
    address = free_address()
    with Publisher("liver", "cine", frame="LPS", input=address, control=None, wait=0) as publisher:
        for life in range(2):
            wait_for(lambda: "nothing listens" in publisher.why())
            assert not publisher.publish([0, 0, -1], time.time())
            with receiving(address, 1) as received:
                wait_for(lambda: not publisher.why())
                assert publisher.publish([0, 0, life], time.time())
                assert received.result()[0][1]["position"] == [0, 0, life]
    assert caplog.text.count("being dropped") == 1


def test_mistakes_are_raised():
    options = {"input": free_address(), "control": None, "wait": 0}
    with pytest.raises(InputError, match="LPS"):
        Publisher("liver", "cine", frame="XYZ", **options)
    with Publisher("liver", "cine", frame="LPS", **options) as publisher, pytest.raises(InputError, match="3 numbers"):
        publisher.publish([1, 2], time.time())
