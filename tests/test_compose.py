"""Runs the commands of docker-compose.yml as plain processes. No Docker engine is involved.

Each container is a folder that stands for the image's working folder, with a link for each volume that it mounts.
"""

import re
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest
import yaml

from support.network import REMOTE, private_network, user_environment
from support.programs import Program, require
from support.service import START_TIMEOUT_S, wait_for

ROOT = Path(__file__).parents[1]
DOCKERFILE = (ROOT / "Dockerfile").read_text()
WORKDIR = re.findall(r"^WORKDIR (.+)", DOCKERFILE, re.MULTILINE)[-1]


@pytest.fixture(scope="module")
def services():
    """As docker-compose itself reads them, which fails if the file is invalid."""
    config = subprocess.run([require("docker-compose"), "config"], cwd=ROOT, capture_output=True, text=True)
    assert config.returncode == 0, config.stderr
    return yaml.safe_load(config.stdout.replace("$$", "$"))["services"]


def mounts(service):
    """Each volume's name, and where it is mounted in the working folder."""
    return [(name, Path(path).relative_to(WORKDIR)) for name, path, _ in (v.split(":") for v in service["volumes"])]


class Container:
    def __init__(self, service, folder, volumes, network):
        self.service, self._network = service, network
        folder.mkdir()
        (folder / "examples").symlink_to(ROOT / "examples")
        for name, path in mounts(service):
            (volumes / name).mkdir(parents=True, exist_ok=True)
            (folder / path).parent.mkdir(exist_ok=True)
            (folder / path).symlink_to(volumes / name)
        settings = {
            name: value.replace("//service:", f"//{REMOTE}:") for name, value in service.get("environment", {}).items()
        }
        self._options = {"cwd": folder, "env": user_environment() | settings}

    def start(self):
        return Program(*self._network, *self.service["command"], **self._options)

    def run(self, *command):
        return subprocess.run([*self._network, *command], capture_output=True, text=True, **self._options)

    def healthy(self):
        kind, *command = self.service["healthcheck"]["test"]
        return self.run(*{"CMD": [], "CMD-SHELL": ["sh", "-c"]}[kind], *command).returncode == 0


@pytest.fixture
def containers(services, tmp_path):
    with private_network() as network:
        yield {name: Container(each, tmp_path / name, tmp_path / "volumes", network) for name, each in services.items()}


def test_ports_are_published_on_the_hosts_loopback_only(services):
    ports = [port for service in services.values() for port in service.get("ports", [])]
    assert ports
    assert all(port.startswith("127.0.0.1:") for port in ports)


def test_nothing_runs_as_root_and_the_user_owns_every_volume(services):
    assert re.findall(r"^USER (.+)", DOCKERFILE, re.MULTILINE) == ["10001:10001"]
    owned = re.search(r"install -d -o forebreath -g forebreath -m 700 (.+)", DOCKERFILE)[1].split()
    for service in services.values():
        assert "user" not in service
        assert {str(path) for _, path in mounts(service)} <= set(owned)


def test_keys_are_made_once_and_each_client_gets_only_its_own(containers, tmp_path):
    def start():
        result = containers["keys"].run(*containers["keys"].service["command"])
        assert result.returncode == 0, result.stderr
        return {path: path.read_text() for path in tmp_path.glob("volumes/*/*.key")}

    assert start() == start()
    for name, key in (("robot", "robot.key"), ("simulator", "scanner.key")):
        assert [path.name for path in (tmp_path / name).glob("keys/*/*")] == [key]


def test_the_robot_follows_the_simulator_through_the_service(containers, tmp_path, cli):
    keys, service, simulator, robot = (containers[name] for name in ("keys", "service", "simulator", "robot"))
    keys.run(*keys.service["command"])
    assert not service.healthy()
    with ExitStack() as stack:
        serving, simulating, following = (stack.enter_context(each.start()) for each in (service, simulator, robot))

        def logs():
            return serving.output() + simulating.output() + following.output()

        def ready():
            assert all(each.process.poll() is None for each in (serving, simulating, following)), logs()
            return "following" in following.output()

        wait_for(ready, START_TIMEOUT_S, logs)
        for container in (service, simulator, robot):
            wait_for(container.healthy, what=logs)
        page = (
            f"from urllib.request import *; print(build_opener(ProxyHandler({{}})).open('http://{REMOTE}:8570').read())"
        )
        assert "forebreath" in robot.run("python", "-c", page).stdout
        assert robot.run("forebreath", "control", "reset").returncode == 2

        simulating.stop()
        following.expect("holding: stale", after=len(following.lines()))
        assert not simulator.healthy()
        assert not robot.healthy()
        assert serving.stop() == 0
    (recording,) = tmp_path.glob("volumes/recordings/*.mcap")
    assert cli("replay", recording)[0] == 0
