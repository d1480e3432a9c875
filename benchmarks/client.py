"""What the Python client's calls cost, and how long the service's commands take.

`at` is timed in a 1 kHz loop against a real service fed at 100 Hz, beside building and evaluating scipy's
CubicHermiteSpline on the same message (the spline is built once for each message, and makes no checks). `publish` is
timed at that 100 Hz. Commands are timed as whole processes, the best of five, beside an empty Python. A warm start
runs from launching `serve` to its "Ready" line, and a stop from SIGTERM, during training, to its exit.
"""

import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from scipy.interpolate import CubicHermiteSpline

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from forebreath_client import Control
from support.programs import FOREBREATH
from support.service import Service, breath

CALLS = 4000


def timed(function, *arguments, **options):
    start = time.perf_counter()
    result = function(*arguments, **options)
    return time.perf_counter() - start, result


class Spline:
    message = None

    def at(self, message, t):
        if message is not self.message:
            self.message, path = message, message["path"]
            self.curve = CubicHermiteSpline(path["t"], path["position"], path["velocity"])
        return self.curve(t), self.curve(t, 1), np.interp(t, message["path"]["t"], message["path"]["bound"])


def time_calls(service):
    times, spline, rng = {"at": [], "scipy's spline": [], "publish": []}, Spline(), np.random.default_rng(0)
    with service.publisher() as publisher, service.subscriber() as subscriber:
        step = 0
        while len(times["at"]) < 2 * CALLS:
            time.sleep(0.001)
            now, step = time.time(), step + 1
            elapsed, setpoint = timed(subscriber.at, now + 0.1, 5)
            if setpoint:
                times["at"].append(elapsed)
                if len(times["at"]) > CALLS:  # Apart, so that neither empties the caches for the other.
                    times["scipy's spline"].append(timed(spline.at, subscriber.latest_unchecked(), now + 0.1)[0])
            if step % 10 == 0:
                times["publish"].append(timed(publisher.publish, breath(now) + rng.normal(0, 0.1, 3), now)[0])
        del times["at"][CALLS:]
        with Control(service.control) as control:
            control.retrain()
            publisher.publish(breath(time.time()), time.time())
    for name, values in times.items():
        print(f"{name}: median {np.median(values) * 1e6:.1f} µs, 99th percentile {np.percentile(values, 99) * 1e6:.1f}")


def main():
    with Service() as service:
        time_calls(service)
        print(f"stop: {timed(service.stop)[0]:.2f} s")
        starts = []
        for _ in range(3):
            service.stop()
            starts.append(timed(service.start)[0])
        print(f"warm start: {min(starts):.2f} s")
        time.sleep(3)  # The trainer is still loading.
        commands = {
            "python": [sys.executable, "-c", ""],
            "status": [*FOREBREATH, "status", "--control", service.control],
        }
        for name, command in commands.items():
            best = min(timed(subprocess.run, command, check=True, capture_output=True)[0] for _ in range(5))
            print(f"{name}: {best:.2f} s")


if __name__ == "__main__":
    main()
