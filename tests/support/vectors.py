"""Messages, questions and right answers that every client must agree with.

The target moves along a cubic, which a Hermite curve reproduces exactly, so the answers come from the polynomial.
"""

import math
from dataclasses import dataclass

import msgpack
from numpy.polynomial import Polynomial

from support.scripted import prediction

ISSUED = 1_800_000_000.0
MOTION = [Polynomial([10, 3, -20, 40]), Polynomial([-20, 0, 5, 0]), Polynomial([100, -15, 8, -30])]
BOUND = Polynomial([1, 2])
KNOTS = [0, 0.125, 0.1875, 0.375]  # Uneven, and exact in binary even when added to ISSUED.
UNREADABLE = "cannot be read"


def position(t):
    return [float(axis(t)) for axis in MOTION]


def velocity(t):
    return [float(axis.deriv()(t)) for axis in MOTION]


def path(knots=KNOTS, **changes):
    return {
        "t": [ISSUED + t for t in knots],
        "position": [position(t) for t in knots],
        "velocity": [velocity(t) for t in knots],
        "bound": [float(BOUND(t)) for t in knots],
    } | changes


def message(**changes):
    return prediction(ISSUED, **{"path": path(), "epoch": 3} | changes)


def payload(**changes):
    return msgpack.packb(message(**changes))


@dataclass(frozen=True)
class Vector:
    """`now` and `t` are seconds after the message was issued. `why` is part of the refusal, if there must be one."""

    payload: bytes = payload()
    why: str = ""
    now: float = 0.0625
    t: float = 0.15625
    tolerance: float = 2.5
    allow_simulated: bool = False
    uncertainty: float = 0.0
    frame: str = "LPS"

    def question(self):
        return ISSUED + self.now, ISSUED + self.t, self.tolerance, self.allow_simulated, self.uncertainty

    def answer(self):
        """Position, velocity and bound, as seven numbers."""
        t = ISSUED + self.t - ISSUED
        return [*position(t), *velocity(t), BOUND(t) + math.hypot(*velocity(t)) * self.uncertainty]


VECTORS = {
    "between knots": Vector(),
    "at the first knot": Vector(t=0),
    "at an inner knot": Vector(t=0.125),
    "at the last knot": Vector(t=0.375),
    "a moment before the path": Vector(t=-0.004),
    "at the last valid moment": Vector(now=0.25),
    "bound equal to the tolerance": Vector(t=0.125, tolerance=1.25),
    "no tolerance": Vector(tolerance=math.inf),
    "an uncertain clock widens the bound": Vector(uncertainty=0.01),
    "RAS": Vector(payload(frame="RAS"), frame="RAS"),
    "two knots": Vector(payload(path=path([0, 0.375]))),
    "64 knots": Vector(payload(path=path([index / 128 for index in range(64)]))),
    "integers for numbers": Vector(payload(issued=int(ISSUED), bound=1, position=[1, -2, 3])),
    "unknown keys": Vector(payload(later={"a": [1, None]}, path=path(jerk=[]))),
    "simulated and allowed": Vector(payload(simulated=True), allow_simulated=True),
    "simulated": Vector(payload(simulated=True), "simulated"),
    "expired": Vector(why="expired", now=0.251),
    "perhaps expired": Vector(why="expired", now=0.245, uncertainty=0.01),
    "issued in the future": Vector(why="future", now=-0.03),
    "before the path": Vector(why="off the path", t=-0.006),
    "after the path": Vector(why="off the path", t=0.376),
    "t is NaN": Vector(why="off the path", t=math.nan),
    "bound above the tolerance": Vector(why="tolerance", tolerance=1.3),
    "tolerance is NaN": Vector(why="tolerance", tolerance=math.nan),
    "ok but not valid": Vector(payload(valid=False, reason="not valid"), "not valid"),
    **{
        f"valid but {status}": Vector(payload(status=status, reason="not valid"), "not valid")
        for status in ("warming_up", "unreliable", "stale")
    },
    **{
        f"without {key}": Vector(msgpack.packb({k: v for k, v in message().items() if k != key}), UNREADABLE)
        for key in message()
    },
    **{
        f"{key} is {value!r}": Vector(payload(**{key: value}), UNREADABLE)
        for key, values in {
            "v": [0, 2, True, "1"],
            "target": ["liver2"],
            "frame": ["lps", b"LPS"],
            "status": ["fine", None],
            "valid": [1, "true"],
            "simulated": [None, 0],
            "epoch": [1.0, True],
            "valid_until": [math.inf, math.nan, "soon", True],
            "covariance": [[1.0] * 3],
        }.items()
        for value in values
    },
    **{
        name: Vector(payload(path=bad), UNREADABLE)
        for name, bad in {
            "one knot": path([0]),
            "65 knots": path([index / 128 for index in range(65)]),
            "a repeated knot": path([0, 0.125, 0.125, 0.375]),
            "knots out of order": path([0, 0.25, 0.125, 0.375]),
            "a bound missing": path(bound=[1.0] * 3),
            "a negative bound": path(bound=[-1.0] * 4),
            "NaN on the path": path(position=[[0.0, math.nan, 0.0]] * 4),
            "two axes": path(velocity=[[0.0, 0.0]] * 4),
            "path is a list": [],
        }.items()
    },
    **{
        name: Vector(bad, UNREADABLE)
        for name, bad in {
            "empty": b"",
            "cut short": payload()[:-3],
            "bytes after the end": payload() + b"\0",
            "JSON": b'{"v": 1}',
            "not a map": msgpack.packb([1]),
            "deeply nested": b"\x91" * 4000,
            "a huge list's header": b"\xdd\xff\xff\xff\xff",
            "too large": payload(padding="x" * 20_000),
        }.items()
    },
}
