"""What `at` and the follower's `step` cost in C++, beside the same calls in Python.

Both clients follow a real service that gets 100 measurements a second, with clock synchronisation on. Each figure is
the median of batches of calls; a batch in which `at` ever gave nothing counts as infinitely slow. The C++ program is
built with g++ -O2, and counts every `operator new` on the calling thread. It needs what .ci/peers/cpp.sh installs.
"""

import math
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from forebreath_client import Subscriber
from forebreath_client.follower import Follower
from support.service import Service, breathing, wait_for

ROOT = Path(__file__).parents[1]
CALLS, BATCHES = 200, 300


def median_ns(call):
    times = []
    for _ in range(BATCHES):
        t, start = time.time() + 0.15, time.perf_counter_ns()
        answers = [call(t) for _ in range(CALLS)]
        times.append((time.perf_counter_ns() - start) / CALLS if all(answers) else math.inf)
    return statistics.median(times)


def main():
    with tempfile.TemporaryDirectory() as folder:
        program, source = Path(folder, "timer"), Path(__file__).with_suffix(".cpp")
        flags = ["-std=c++17", "-O2", "-DMSGPACK_NO_BOOST", f"-I{ROOT}/clients/cpp/include", "-pthread"]
        subprocess.run(["g++", *flags, source, "-lzmq", "-o", program], check=True)
        with (
            Service() as service,
            breathing(service, rate=100),
            Subscriber("liver", output=service.output, control=service.control) as subscriber,
        ):
            setpoint = wait_for(lambda: subscriber.at(time.time(), 5), 60, subscriber.why)
            follower = Follower((0, 0, 0), max_velocity=100, max_acceleration=1000)
            follower.arm(setpoint)
            python = median_ns(lambda t: subscriber.at(t, 5)), median_ns(lambda _: follower.step(setpoint, 1e-6))
            *cpp, allocations = subprocess.check_output([program, service.output, service.control], timeout=60).split()
    for name, slow, fast in zip(("at", "Follower.step"), python, map(float, cpp), strict=True):
        print(f"{name:14} C++ {fast:5.0f} ns   Python {slow:6.0f} ns   ({slow / fast:.0f} times)")
    print(f"allocations in two million C++ calls: {int(allocations)}")


if __name__ == "__main__":
    main()
