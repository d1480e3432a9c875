"""Runs the examples as the guides tell a user to, on the default ports of a private network."""

import re
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from support.network import private_network, user_environment
from support.programs import FOREBREATH, Program
from support.service import START_TIMEOUT_S, wait_for

ROOT = Path(__file__).parents[1]


def example(name):
    return [sys.executable, "-W", "error", ROOT / "examples" / name]


def test_the_robot_follows_the_tracker_only_if_simulated_data_are_allowed_and_stops_at_a_reset():
    with private_network() as network, ExitStack() as stack:

        def start(*command):
            return stack.enter_context(Program(*network, *command, env=user_environment()))

        # The test of docker-compose.yml runs the robot on the default predictor. This one is valid sooner.
        service = start(*FOREBREATH, "serve", "--monitor", "off", "--predictor", "linear")
        stack.callback(service.stop)
        wait_for(lambda: "Ready" in service.output() or service.process.poll(), START_TIMEOUT_S, service.output)
        start(*example("tracker.py"))
        robot = start(*example("robot.py"), "liver", "--allow-simulated")
        wary = start(*example("robot.py"), "liver")

        def arrived():
            positions = re.findall(r"following: (\S+) (\S+) (\S+) mm", robot.output())
            return positions and list(map(float, positions[-1])) == [
                pytest.approx(40, abs=0.5),
                pytest.approx(-20, abs=0.5),
                pytest.approx(100, abs=9),
            ]

        wait_for(arrived, 60, robot.output)
        wary.expect("holding: the data are simulated")
        assert "following" not in wary.output()

        start(*FOREBREATH, "control", "reset")
        robot.expect("Stopped: the target was reset")
        assert robot.process.wait(20) == 1


@pytest.mark.parametrize("name", ["tracker.py", "robot.py"])
def test_the_guides_quote_only_lines_that_the_examples_run(name):
    guide = (ROOT / "docs" / f"connect-a-{name.removesuffix('.py')}.md").read_text()
    quoted = re.search(r"```python\n(.*?)```", guide, re.DOTALL)[1].splitlines()
    source = (ROOT / "examples" / name).read_text()
    assert [line for line in quoted if line.partition("#")[0].strip() not in source] == []


def test_the_in_process_predictor_beats_the_last_measurement():
    printed = subprocess.run(example("in_process.py"), capture_output=True, text=True, check=True).stdout
    predicted, unpredicted = map(float, re.findall(r"([\d.]+) mm", printed))
    assert predicted < 0.6 * unpredicted
    assert int(re.search(r"(\d+)%", printed)[1]) >= 90
