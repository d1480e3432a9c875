"""The latency that each bridge adds, beside a bridge built on pyigtl's server.

A real service gets measurements of one target at random intervals, 100 a second. A prediction's latency runs from its
`issued` time to its arrival in a receiver: a bare ZeroMQ subscriber, a plain TCP client of an OpenIGTLink server, or
an rclpy node. The added latency is a route's median less the bare subscriber's. The routes take turns, with one bridge
running at a time. pyigtl's server is fed by our own subscriber, and is not asked to wait for each message to leave.

ROS 2 is measured if FOREBREATH_TEST_ROS2_PYTHON is set (see .ci/peers/ros2.sh), in a private network namespace.
"""

import os
import random
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import msgpack
import numpy as np
import zmq

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from forebreath_adapters.igtl.codec import Decoder
from forebreath_client import Feed, Publisher, wire
from support.programs import FOREBREATH, Program
from support.ros2 import PRIVATE_NETWORK, ros_environment
from support.service import Service, breath, free_port, wait_for

HORIZON_S = 0.15
COUNT = 300  # Predictions for each route in each round.
ROUNDS = 2

ROS_RECEIVER = f"""
import subprocess, sys, time, rclpy
from geometry_msgs.msg import PoseWithCovarianceStamped
bridge, latencies = subprocess.Popen(sys.argv[1:], stderr=subprocess.DEVNULL), []
def note(pose):
    latencies.append(time.time() - pose.header.stamp.sec - pose.header.stamp.nanosec / 1e9 + {HORIZON_S})
try:
    rclpy.init(args=[])
    node = rclpy.create_node("receiver")
    node.create_subscription(PoseWithCovarianceStamped, "/forebreath/liver/pose", note, 1)
    rclpy.get_global_executor().add_node(node)
    while len(latencies) < {COUNT}:
        rclpy.get_global_executor().spin_once()
    print(*latencies)
finally:
    bridge.terminate()
"""


def publish(input, control):
    with Publisher("liver", "cine", frame="LPS", input=input, control=control) as publisher:
        while True:
            time.sleep(random.uniform(0.005, 0.015))  # Never in step with a server that polls.
            now = time.time()
            publisher.publish([value + random.gauss(0, 0.02) for value in breath(now)], now)


def serve_with_pyigtl(port, output, control):
    import pyigtl

    server, matrix = pyigtl.OpenIGTLinkServer(int(port), local_server=True), np.eye(4)
    print("Serving", flush=True)
    with Feed(output=output, control=control) as feed:
        while True:
            for prediction, problem in feed.wait(1):
                if not problem and server.is_connected():
                    matrix[:3, 3] = prediction["position"]
                    server.send_message(pyigtl.TransformMessage(matrix.copy(), prediction["t"], "liver"), wait=False)


def direct(service):
    with zmq.Context() as context, context.socket(zmq.SUB) as subscriber:
        subscriber.subscribe(wire.PREDICTIONS)
        subscriber.connect(service.output)
        for _ in range(COUNT):
            issued = msgpack.unpackb(subscriber.recv_multipart()[1])["issued"]
            yield time.time() - issued


def through_igtl(port, *command):
    with Program(*command) as bridge:
        bridge.expect("Serving")
        with socket.create_connection(("127.0.0.1", port), timeout=30) as client:
            decoder, latencies = Decoder(), []
            while len(latencies) < COUNT:
                latencies += [time.time() - each.t + HORIZON_S for each in decoder.feed(client.recv(4096))]
    return latencies


def ours(service):
    port, addresses = free_port(), ["--output", service.output, "--control", service.control]
    return through_igtl(port, *FOREBREATH, "bridge", "igtl", "--port", port, *addresses)


def theirs(service):
    port = free_port()
    return through_igtl(port, sys.executable, __file__, "serve_with_pyigtl", port, service.output, service.control)


def ros2(service):
    python = os.environ["FOREBREATH_TEST_ROS2_PYTHON"]
    bridge = [python, "-m", "forebreath", "bridge", "ros2", "--output", service.output, "--control", service.control]
    with tempfile.TemporaryDirectory() as folder:
        command = [*PRIVATE_NETWORK, python, "-c", ROS_RECEIVER, *bridge]
        return map(float, subprocess.check_output(command, env=ros_environment(folder), timeout=60).split())


@contextmanager
def running_service():
    with (
        tempfile.TemporaryDirectory() as folder,
        Service(horizon=HORIZON_S, output=f"ipc://{folder}/output", control=f"ipc://{folder}/control") as service,
        Program(sys.executable, __file__, "publish", service.input, service.control),
    ):
        wait_for(lambda: service.status()["targets"].get("liver", {}).get("status") == "ok", 60, service.log)
        yield service


def main():
    routes = {"ZeroMQ, no bridge": direct, "forebreath bridge igtl": ours, "pyigtl's server": theirs}
    if "FOREBREATH_TEST_ROS2_PYTHON" in os.environ:
        routes["forebreath bridge ros2"] = ros2
    latencies = {name: [] for name in routes}
    with running_service() as service:
        for _ in range(ROUNDS):
            for name, route in routes.items():
                latencies[name] += route(service)
    added = {name: np.median(values) - np.median(latencies["ZeroMQ, no bridge"]) for name, values in latencies.items()}
    print(f"{'ms':24}{'median':>8}{'p99':>8}{'added':>8}")
    for name, values in latencies.items():
        median, p99 = np.percentile(values, [50, 99]) * 1000
        print(f"{name:24}{median:8.3f}{p99:8.3f}{added[name] * 1000:8.3f}")
    ratio = added["pyigtl's server"] / added["forebreath bridge igtl"]
    print(f"pyigtl's server adds {ratio:.0f} times as much as ours")


if __name__ == "__main__":
    {"main": main, "publish": publish, "serve_with_pyigtl": serve_with_pyigtl}[(*sys.argv, "main")[1]](*sys.argv[2:])
