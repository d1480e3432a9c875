"""Turns what the service publishes into the snapshots that the page draws."""

import math
import time
from collections import defaultdict, deque
from contextlib import suppress
from typing import Any

import zmq

from forebreath_client import wire
from forebreath_client.connection import Connection
from forebreath_client.feed import SILENCE_S, Feed
from forebreath_client.frames import Frame, convert_vector
from forebreath_client.keys import KeyPath, load_keys
from forebreath_client.setpoint import EXPIRED

POINTS_PER_STREAM = 3  # In one snapshot. A faster stream is thinned, since its marks would only overlap.
MAX_READ_S = 0.02  # For each socket and snapshot, however fast the messages come.
MIN_AXIS_SHARE = 0.95  # An axis counts as measured if this much of it lies along the measured directions.

Json = dict[str, Any]


def measured_axes(directions: list[list[float]] | None) -> list[bool]:
    """Along the other axes, a navigator's or a slice's position is only a filler."""
    if not directions:
        return [True] * 3
    if len(directions) == 1:
        return [abs(part) >= MIN_AXIS_SHARE for part in directions[0]]
    (a, b, c), (d, e, f) = directions
    normal = b * f - c * e, c * d - a * f, a * e - b * d
    return [1 - (part / math.hypot(*normal)) ** 2 >= MIN_AXIS_SHARE**2 for part in normal]


def _point(measurement: Json, frame: Frame) -> Json:
    position = convert_vector(measurement["position"], measurement["frame"], frame)
    axes = measured_axes(measurement.get("directions"))
    return {
        "t": measurement["t"],
        "stream": measurement["stream"],
        "position": [value if measured else None for value, measured in zip(position, axes, strict=True)],
    }


class Snapshots:
    """A subscriber like any other: the page calls a target OK only when a robot's client would get a position."""

    def __init__(self, output: str, control: str, keys: KeyPath | None) -> None:
        self._feed = Feed(output=output, control=control, keys=keys, allow_simulated=True)
        self._used = Connection(zmq.SUB, output, load_keys(keys))
        self._used.socket.subscribe(wire.USED)
        self._started = time.monotonic()

    def take(self) -> Json | None:
        """How things stand, with the measurements since the last call. None while the first status is awaited."""
        deadline = time.monotonic() + MAX_READ_S
        while self._feed.wait(0) and time.monotonic() < deadline:
            pass
        measurements = self._read_measurements()
        status = self._feed.status
        if status is None:
            return {"alive": False} if time.monotonic() - self._started > SILENCE_S else None
        on_cards = tuple(f"'{name}' is " for name in status["targets"])
        return {
            "alive": True,
            "now": time.time() - self._feed.local_time(0),
            "horizon": status["horizon"],
            "frame": status["frame"],
            "problems": [problem for problem in status["problems"] if not problem.startswith(on_cards)],
            "targets": [
                self._describe(name, report, [_point(each, status["frame"]) for each in measurements[name]])
                for name, report in status["targets"].items()
            ],
        }

    def _read_measurements(self) -> dict[str, list[Json]]:
        streams: dict[tuple[str, str], deque[Json]] = defaultdict(lambda: deque(maxlen=POINTS_PER_STREAM))
        deadline = time.monotonic() + MAX_READ_S
        with suppress(zmq.Again):
            while time.monotonic() < deadline:
                measurement = wire.decode(self._used.socket.recv_multipart(zmq.NOBLOCK)[-1])
                streams[measurement["target"], measurement["stream"]].append(measurement)
        targets: dict[str, list[Json]] = defaultdict(list)
        for (target, _), kept in streams.items():
            targets[target] += kept
        return targets

    def _describe(self, name: str, report: Json, points: list[Json]) -> Json:
        problem = self._feed.why(name)
        prediction = self._feed.latest_unchecked(name)
        status, reason, shown = "unknown", problem, None
        if prediction and not problem:
            status, reason = "ok", prediction["reason"] or "predictions are valid"
            shown = {"t": prediction["t"], "position": prediction["position"], "bound": prediction["bound"]}
        elif problem.startswith(EXPIRED):
            status = "expired"
        elif prediction and prediction["status"] != "ok":
            status, reason = prediction["status"], prediction["reason"]
        tracking = status in ("ok", "unreliable")
        return {
            "name": name,
            "status": status,
            "reason": reason,
            "prediction": shown,
            "epoch": prediction and prediction["epoch"],
            "simulated": prediction and prediction["simulated"],
            "error": report["error"] if tracking else None,
            "bound": prediction["bound"] if prediction and tracking else None,
            "retrainings": report["retrainings"],
            "streams": [{"name": stream, **details} for stream, details in report["streams"].items()],
            "measurements": points,
        }

    def close(self) -> None:
        self._used.close()
        self._feed.close()
