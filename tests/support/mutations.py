"""Damaged copies of a good measurement, for the decoder and for a running service."""

import math
import random

import msgpack

ODD_VALUES = [
    *(None, True, -1, 0, 2**63, 1e308, -1e308, 5e-324, math.nan, math.inf, "", "12", "x" * 65, "a\nb", "a/b", b"\xff"),
    *([], {}, [[]], [0, 0], [0, 0, 0], [[0, 0, 0]], [[1, 0, 0], [1, 0, 0]], [math.nan] * 3, [9999.0] * 3, {"a": 1}),
    *(msgpack.ExtType(5, b"x"), msgpack.Timestamp(1)),
]


def measurement(t, **changes):
    return {"v": 1, "target": "liver", "stream": "cine", "t": t, "position": [1.0, 2.0, 3.0], "frame": "LPS"} | changes


def mutations(clock, count, target="liver"):
    """Half have an odd value in one key, and half have bytes changed, cut out or put in."""
    rng = random.Random(0)
    for _ in range(count):
        extras = {"window": 0.1, "sigma": 0.5, "directions": [[0, 0, 1]], "source": "a", "epoch": 1, "simulated": True}
        message = measurement(clock(), target=target, **extras)
        if rng.random() < 0.5:
            yield msgpack.packb(message | {rng.choice(list(message)): rng.choice(ODD_VALUES)})
            continue
        payload = bytearray(msgpack.packb(message))
        for _ in range(rng.randint(1, 3)):
            start = rng.randrange(len(payload))
            payload[start : start + rng.choice((0, 1, 1, 1, 5))] = rng.randbytes(rng.choice((0, 1, 1, 1, 5)))
        yield bytes(payload)
