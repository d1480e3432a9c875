import random
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

from forebreath.cli.main import run
from forebreath_client import Setpoint
from forebreath_client.follower import Follower
from support.programs import Program, require
from support.scripted import POSITION, ScriptedService, invalid
from support.service import Service, breath, breathing, free_address, wait_for
from support.vectors import VECTORS, Vector, payload


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    cmake, folder = require("cmake"), tmp_path_factory.mktemp("cpp")
    configured = subprocess.run([cmake, "-S", Path(__file__).parent, "-B", folder], capture_output=True, text=True)
    if "Could not find FOREBREATH_" in configured.stderr:
        pytest.skip("libzmq or msgpack-cxx is not installed (see .ci/peers/cpp.sh)")
    assert configured.returncode == 0, configured.stderr
    subprocess.run([cmake, "--build", folder], check=True)
    return folder


def converse(build, mode, rows):
    lines = "".join(" ".join(map(str, row)) + "\n" for row in rows)
    return subprocess.check_output([build / "probe", mode], input=lines, errors="replace").splitlines()


def judge(build, vectors):
    return converse(build, "judge", [(f"#{each.payload.hex()}", *map(float, each.question())) for each in vectors])


@pytest.fixture(scope="module")
def answers(build):
    return dict(zip(VECTORS, judge(build, VECTORS.values()), strict=True))


@pytest.mark.parametrize("name", VECTORS)
def test_the_cpp_client_gives_the_right_answer(answers, name):
    vector, words = VECTORS[name], answers[name].split()
    if vector.why:
        assert words[0] == "!"
        assert vector.why in answers[name]
    else:
        assert words[:3] == [vector.frame, "first", "3"]
        assert list(map(float, words[3:])) == pytest.approx(vector.answer(), abs=1e-9)


def test_damaged_messages_never_crash_it_or_give_a_number_that_is_not_finite(build):
    generator, vectors = random.Random(0), []
    for _ in range(2000):
        damaged = bytearray(payload(run=""))  # The probe prints the run, which must not break its line.
        damaged[generator.randrange(len(damaged))] = generator.randrange(256)
        vectors.append(Vector(bytes(damaged)))
    answers = judge(build, vectors)
    numbers = [answer.split()[-7:] for answer in answers if answer.startswith("LPS")]
    assert len(answers) == len(vectors) > len(numbers) > 0
    assert np.isfinite(np.array(numbers, float)).all()


def test_the_follower_moves_as_the_python_one_does(build):
    generator = random.Random(0)
    follower = Follower((0, 0, 0), max_velocity=100, max_acceleration=1000)
    rows, expected = [], []
    for _ in range(200):
        action = generator.choice(["arm", "arm", "step", "step", "none"])
        size = generator.choice([0.1, 10, 300, 300, float("nan")])
        position, velocity = ([size * generator.uniform(-1, 1) for _ in range(3)] for _ in range(2))
        setpoint = Setpoint(position, velocity, 1, "LPS", generator.choice("aaab"), generator.choice([0, 0, 0, 1]))
        for dt in generator.choices([0.001, 0.02, 0, 30], weights=[20, 5, 1, 1], k=15):
            if action == "arm":
                follower.arm(setpoint)
            command = follower.step(None if action == "none" else setpoint, dt)
            rows.append((action, setpoint.run, setpoint.epoch, *position, *velocity, dt))
            expected.append((follower.armed, *command))
    moved = np.loadtxt(converse(build, "follow", rows))
    assert moved == pytest.approx(np.array(expected), abs=1e-9)


def test_a_stepped_clock_is_told_from_an_interrupted_thread(build):
    later = {
        (11, 1001, 11): "0",
        (11, 1001.2, 11.3): "0",  # Interrupted for 0.3 s between its readings.
        (11, 1001.01, 11): "1",
        (11, 1000.99, 11): "1",
    }
    assert converse(build, "jump", [(10, 1000, 10, *instant) for instant in later]) == list(later.values())


@contextmanager
def subscriber(build, service, keys=""):
    """Gives a function that asks `at` until its answer holds some text, and gives the time and the answer's words."""
    command = [build / "probe", "subscribe", service.output, service.control, keys]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1) as probe:
        last = ""

        def ask():
            nonlocal last
            print(0.1, file=probe.stdin)
            last = probe.stdout.readline()
            assert last.startswith("0 "), "at() allocated, or the probe died"
            return last

        def until(text):
            wait_for(lambda: text in ask(), 60, lambda: f"{text!r}, not {last!r}")
            _, t, *words = last.split()
            return float(t), words

        yield until
    assert probe.returncode == 0


def test_it_follows_a_service_on_another_clock_through_silence_and_a_restart(build):
    service = ScriptedService(offset=-3600)
    with subscriber(build, service) as until:
        until("nothing listens")
        with service:
            service.targets = {"liver": {}, "liver2": {"position": [0.0] * 3}}
            assert list(map(float, until("LPS first")[1][3:6])) == POSITION
            service.targets = {"liver": invalid("unreliable", "the streams disagree")}
            until("! unreliable: the streams disagree")
            service.targets = {"liver": {"v": 2}}
            until("cannot be read")
            service.targets = {"liver": {"run": "never probed"}}
            until("has not been measured for this run")
            service.targets = {"liver": {}}
            until("LPS first")
            service.frozen = True
            until("expired")
            until("nothing is coming")
        with ScriptedService(+3600, service.output, service.control) as restarted:
            restarted.run, restarted.targets = "second", {"liver": {}}
            until("LPS second")


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    folder = tmp_path_factory.mktemp("keys")
    assert run(["keygen", str(folder / "ours")]) == run(["keygen", str(folder / "theirs")]) == 0
    return folder


@pytest.fixture(scope="module")
def service(build, keys):
    with (
        Service(predictor="linear", keys=keys / "ours/service.key") as service,
        breathing(service, keys=keys / "ours/scanner.key"),
    ):
        yield service


def test_with_its_key_it_follows_the_real_service_but_not_while_that_is_frozen(build, service, keys):
    with subscriber(build, service, keys / "ours/robot.key") as until:
        t, words = until("LPS")
        assert list(map(float, words[3:6])) == pytest.approx(breath(t), abs=1.5)
        service.process.send_signal(signal.SIGSTOP)
        try:
            until("expired")
        finally:
            service.process.send_signal(signal.SIGCONT)
        until("LPS")


def test_a_missing_or_foreign_key_is_named(build, service, keys):
    with subscriber(build, service) as until:
        until("needs a key")
    with subscriber(build, service, keys / "theirs/robot.key") as until:
        until("the key is for another service")


def test_the_example_follows_the_real_service(build, service, keys):
    options = ["--output", service.output, "--control", service.control, "--keys", keys / "ours/robot.key"]
    with Program(build / "forebreath/follow", "liver", *options) as example:
        assert list(map(float, example.expect("following").split()[1:])) == pytest.approx([10, -20, 100], abs=6.5)


def test_the_example_stays_put_and_ends_when_the_target_jumps(build):
    with ScriptedService() as service, Program(build / "forebreath/follow", "liver", *service.arguments) as example:
        service.targets["liver"] = {}
        example.expect("following 10.00 -20.00 103.50")
        service.targets["liver"] = {"epoch": 1, "position": [90.0, 0.0, 0.0]}
        example.expect("must be confirmed again")
        assert example.process.wait(30) == 0
        assert all("10.00 -20.00 103.50" in line for line in example.lines() if line.startswith("following"))


@pytest.mark.parametrize(
    ("edit", "mode", "cause"),
    [
        (lambda text: text, 0o644, "chmod 600"),
        (lambda text: text.replace("v = 1", "v = 2"), 0o600, "another version"),
        (lambda text: text.replace("secret =", "sekret ="), 0o600, "damaged"),
        (lambda text: "\ufeff" + text.replace("\n", "\r\n"), 0o600, "waiting"),
    ],
)
def test_reads_a_key_file_as_the_python_client_does(build, keys, tmp_path, edit, mode, cause):
    key = tmp_path / "robot.key"
    key.write_bytes(edit((keys / "ours/robot.key").read_text()).encode())
    key.chmod(mode)
    options = ["--output", free_address(), "--control", free_address(), "--keys", key]
    with Program(build / "forebreath/follow", "liver", *options) as example:
        example.expect(cause)
