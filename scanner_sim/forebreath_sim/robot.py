"""A simulated needle robot, with two twins that have no prediction. `forebreath demo` runs it as a process.

All three have the same follower and the same delayed actuator. Each control step is written as a line of JSON.
"""

import json
import sys
import time
from collections import deque
from collections.abc import Sequence
from contextlib import closing, suppress
from typing import NamedTuple, cast

import zmq

from forebreath_client import Subscriber, wire
from forebreath_client.connection import Connection
from forebreath_client.follower import Follower, Goal, Triple
from forebreath_client.messages import Measurement

ACTUATOR_DELAY_S = 0.15  # The service's default horizon.
CONTROL_PERIOD_S = 0.01
MAX_VELOCITY_MM_S = 100.0
MAX_ACCELERATION_MM_S2 = 1000.0
TOLERANCE_MM = 5.0  # The largest bound that the robot will follow.
COARSE_STREAM = "fast"


class Sighting(NamedTuple):
    """A measurement as a follower's goal."""

    position: Sequence[float]
    t: float
    velocity: Triple = (0.0, 0.0, 0.0)
    run: str = ""
    epoch: int = 0


class Step(NamedTuple):
    t: float
    needles: list[Triple]  # Where each is at `t`: with prediction, on the newest measurement, on the newest sharp one.
    bound: float | None  # None while the robot has no setpoint.
    why: str


class Robot:
    """Its needle reaches each commanded position `ACTUATOR_DELAY_S` later."""

    def __init__(self, position: Sequence[float], now: float) -> None:
        self._follower = Follower(position, max_velocity=MAX_VELOCITY_MM_S, max_acceleration=MAX_ACCELERATION_MM_S2)
        self._commands = deque([(now, self._follower.position)])

    def step(self, goal: Goal | None, now: float) -> Triple:
        """Command the next position, and give the one where the needle is now."""
        if goal is not None and not self._follower.armed:
            self._follower.arm(goal)  # A real robot would ask its operator first.
        commands = self._commands
        commands.append((now, self._follower.step(goal, now - commands[-1][0])))
        due = now - ACTUATOR_DELAY_S
        while commands[1][0] < due:
            commands.popleft()
        (start, (x0, y0, z0)), (end, (x1, y1, z1)) = commands[0], commands[1]
        share = (due - start) / (end - start) if due > start else 0.0
        return x0 + share * (x1 - x0), y0 + share * (y1 - y0), z0 + share * (z1 - z0)


def _newest(held: Sighting | None, measurement: Measurement) -> Sighting:
    return held if held and held.t > measurement["t"] else Sighting(measurement["position"], measurement["t"])


def run(target: str, output: str, control: str) -> None:
    """Runs until its standard output is closed, or it is stopped."""
    robots: list[Robot] = []
    newest = sharp = None
    with (
        Subscriber(target, output=output, control=control, allow_simulated=True) as subscriber,
        closing(Connection(zmq.SUB, output, None)) as measurements,
    ):
        measurements.socket.subscribe(wire.used_topic(target))
        while True:
            time.sleep(CONTROL_PERIOD_S)
            while measurements.socket.poll(0):
                measurement = cast(Measurement, wire.decode(measurements.socket.recv_multipart()[1]))
                newest = _newest(newest, measurement)
                sharp = sharp if measurement["stream"] == COARSE_STREAM else _newest(sharp, measurement)
            if newest is None:
                continue
            now = time.time()
            robots = robots or [Robot(newest.position, now) for _ in range(3)]
            setpoint = subscriber.at(now + ACTUATOR_DELAY_S, TOLERANCE_MM)
            needles = [robot.step(goal, now) for robot, goal in zip(robots, (setpoint, newest, sharp), strict=True)]
            print(json.dumps(Step(now, needles, setpoint.bound if setpoint else None, subscriber.why())), flush=True)


if __name__ == "__main__":
    with suppress(KeyboardInterrupt, BrokenPipeError):
        run(*sys.argv[1:])
