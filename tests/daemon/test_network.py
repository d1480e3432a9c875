"""Two network namespaces, joined by a virtual cable, stand for two computers whose clocks differ."""

import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from support.network import private_network
from support.programs import Program
from support.service import Service, wait_for

SERVICE, CLIENT = "198.51.100.1", "198.51.100.2"


def test_a_keyed_client_bears_delay_another_clock_and_a_cut_link(cli, tmp_path):
    assert cli("keygen", tmp_path)[0] == 0
    addresses = {name: f"tcp://{SERVICE}:{6570 + n}" for n, name in enumerate(("input", "output", "control"))}

    def run(prefix, script):
        subprocess.run([*prefix, "sh", "-ec", script], check=True)

    def newest(**wanted):
        """Waits for a line of the client's, written from now on, that passes each test in `wanted`."""
        since = time.time()

        def found():
            lines = [json.loads(line) for line in client.lines() if line.startswith("{")]
            fresh = [line for line in lines if line["now"] > since]
            return next(
                (line for line in fresh if all(k in line and test(line[k]) for k, test in wanted.items())), None
            )

        return wait_for(found, what=lambda: client.output()[-1000:])

    with (
        private_network() as near,
        Program(*near, "unshare", "--net", "sh", "-c", "echo up; exec sleep infinity") as far_end,
    ):
        far_end.expect("up")
        far = ["nsenter", "--target", str(far_end.process.pid), "--net", "--user", "--preserve-credentials"]
        run(near, f"ip link add near type veth peer name far netns {far_end.process.pid}")
        run(near, f"ip address add {SERVICE}/24 dev near; ip link set near up")
        run(far, f"ip address add {CLIENT}/24 dev far; ip link set far up; ip link set lo up")
        with (
            Service(keys=tmp_path / "service.key", predictor="instant", prefix=near, **addresses) as service,
            Program(*near, sys.executable, Path(__file__).with_name("delay_relay.py"), SERVICE),
        ):
            service.process.send_signal(signal.SIGUSR1)  # Its clock is now 100 s ahead.
            script = Path(__file__).with_name("remote_client.py")
            with Program(*far, sys.executable, script, SERVICE, tmp_path) as client:
                line = newest(offset=lambda offset: offset == pytest.approx(100, abs=0.005))
                assert line["age"] > 0.04  # The delay is really there.

                run(near, "ip link set near down")
                cut = time.time()
                newest(why=lambda why: "expired" in why, dropping=bool)
                newest(now=lambda now: now > cut + 1.5)
                mended = time.time()
                run(near, "ip link set near up")
                newest(age=bool)
                given = [json.loads(line) for line in client.lines() if '"age"' in line]
    assert not [line for line in given if cut + 0.3 < line["now"] < mended]
    assert all(line["now"] - line["age"] > mended - 0.5 for line in given if line["now"] > mended)  # No backlog.
