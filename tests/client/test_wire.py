import math
import subprocess
import sys
import tracemalloc

import msgpack
import pytest
from hypothesis import given
from hypothesis import strategies as st

from forebreath_client import wire
from forebreath_client.validation import parse_measurement
from support.mutations import measurement, mutations

TOPIC = b"track/liver/"


@given(st.floats(-1e10, 1e10), st.lists(st.floats(-1e4, 1e4), min_size=3, max_size=3))
def test_a_measurement_survives_the_wire_bit_for_bit(t, position):
    message = measurement(t, position=position)
    assert parse_measurement(TOPIC, wire.encode(message | {"unknown": b"key"})) == message


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        *(({"position": [0, 0, value]}, "position.2") for value in (math.nan, math.inf, 1e308, "12", True)),
        ({"position": [0, 0]}, "position"),
        ({"t": None}, "t"),
        ({"v": 2}, "v"),
        ({"frame": "lps"}, "frame"),
        ({"stream": "a\x1b[2J"}, "stream"),
        ({"directions": [[0, 0, 2]]}, "directions"),
        ({"target": "liver2"}, "the topic"),
    ],
)
def test_a_bad_field_is_named(changes, named):
    with pytest.raises(wire.Malformed, match=f"^{named}"):
        parse_measurement(TOPIC, msgpack.packb(measurement(1.0) | changes))


def test_a_refusal_never_quotes_the_message():
    with pytest.raises(wire.Malformed) as refusal:
        parse_measurement(TOPIC, msgpack.packb(measurement("Jane Doe")))
    assert "Jane" not in str(refusal.value)


@pytest.mark.parametrize(
    "payload",
    [b"", b"\xc1", b"\x91" * 5000, b"\xdc\x10\x00" * 1365, b"\xdc\x01\x00" * 5000, b"\x81\x90\x00", b"x" * 20000],
    ids=["empty", "unused code", "deep", "long lists", "deep lists", "list as key", "oversized"],
)
def test_garbage_is_refused_in_little_memory(payload):
    tracemalloc.start()
    try:
        with pytest.raises(wire.Malformed):
            wire.decode(payload)
        assert tracemalloc.get_traced_memory()[1] < 3_000_000
    finally:
        tracemalloc.stop()


def test_100000_mutated_messages_are_each_refused_or_sound():
    passed = 0
    for payload in mutations(lambda: 1.8e9, 100_000):
        try:
            message = parse_measurement(TOPIC, payload)
        except wire.Malformed:
            continue
        passed += 1
        assert all(type(value) is float and math.isfinite(value) for value in (message["t"], *message["position"]))
    assert 1000 < passed < 50_000


@pytest.mark.parametrize(
    "address", ["tcp://127.0.0.1:1", "tcp://127.9.9.9:1", "tcp://[::1]:1", "tcp://localhost:1", "ipc://a"]
)
def test_loopback_is_local(address):
    assert wire.is_local(address)


@pytest.mark.parametrize(
    "host", ["*", "0.0.0.0", "[::]", "eth0", "192.0.2.1", "127.0.0.1.example", "127.0.0.1:1;0.0.0.0"]
)
def test_anything_else_is_not(host):
    assert not wire.is_local(f"tcp://{host}:1")


def test_the_control_client_loads_nothing_heavy():
    code = "import sys; from forebreath_client import Control; print({'numpy', 'pydantic'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
