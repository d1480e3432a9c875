"""Runs ROS 2 nodes where their multicast discovery reaches nobody. They reach the service through ipc:// addresses."""

import os
from pathlib import Path

ROOT = Path(__file__).parents[2]
PRIVATE_NETWORK = ["unshare", "--net", "--map-root-user", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]


def ros_environment(folder):
    return os.environ | {
        "PYTHONPATH": os.pathsep.join([str(ROOT / "service"), str(ROOT / "clients")]),
        "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST",
        "FASTDDS_BUILTIN_TRANSPORTS": "UDPv4",  # Shared memory would reach beyond the namespace.
        "ROS_HOME": str(folder),
    }
