"""A robot's control loop: it follows a target within its limits, and brakes whenever there is no safe position.

    python examples/robot.py liver --allow-simulated

It reads FOREBREATH_OUTPUT, FOREBREATH_CONTROL and FOREBREATH_KEYS, as the commands do.
"""

import argparse
import os
import sys
import time
from contextlib import suppress

from forebreath_client import Subscriber, wire
from forebreath_client.follower import Follower

PERIOD_S = 0.004
DELAY_S = 0.15  # From sending a command until the tool is there. Measure yours: see docs/connect-a-robot.md.
TOLERANCE_MM = 2.5
FRAME = "LPS"  # The frame to which the robot is registered.
START_MM = (0.0, 0.0, 0.0)  # A real robot reads this from its encoders.
REPORT_S = 1.0


def move_to(position: tuple[float, float, float]) -> None:
    """Your robot's command goes here."""


def follow(subscriber: Subscriber) -> None:
    """Returns, at rest, when the target may have jumped."""
    follower = Follower(START_MM, max_velocity=100.0, max_acceleration=1000.0)
    started = False
    last = reported = time.monotonic()
    while not started or follower.armed or any(follower.velocity):
        time.sleep(PERIOD_S)
        setpoint = subscriber.at(time.time() + DELAY_S, TOLERANCE_MM)
        if setpoint and not started:
            if setpoint.frame != FRAME:
                sys.exit(f"The predictions are in {setpoint.frame}, but the robot is registered in {FRAME}.")
            follower.arm(setpoint)  # On a real robot, an operator first confirms that the way there is clear.
            started = True
        now = time.monotonic()
        move_to(follower.step(setpoint, now - last))
        last = now
        if now >= reported + REPORT_S:
            reported = now
            if setpoint and follower.armed:
                x, y, z = follower.position
                print(f"following: {x:.1f} {y:.1f} {z:.1f} mm, bound {setpoint.bound:.1f} mm", flush=True)
            else:
                print(f"holding: {subscriber.why() or 'disarmed'}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description="Follow a target with an imaginary robot.")
    parser.add_argument("target")
    parser.add_argument("--allow-simulated", action="store_true", help="never with a real robot near a patient")
    arguments = parser.parse_args()
    with Subscriber(
        arguments.target,
        output=os.environ.get("FOREBREATH_OUTPUT", wire.OUTPUT),
        control=os.environ.get("FOREBREATH_CONTROL", wire.CONTROL),
        keys=os.environ.get("FOREBREATH_KEYS"),
        allow_simulated=arguments.allow_simulated,
    ) as subscriber:
        follow(subscriber)
    sys.exit("Stopped: the target was reset or jumped, or the service restarted. Check it, then start again.")


if __name__ == "__main__":
    with suppress(KeyboardInterrupt):
        main()
