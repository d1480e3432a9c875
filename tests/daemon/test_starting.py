"""Settings, addresses that must be refused, and the first start."""

import socket
from contextlib import contextmanager
from pathlib import Path

import pytest
import zmq

import forebreath
from forebreath.daemon.settings import load_settings
from forebreath.daemon.sockets import bind
from forebreath_client.errors import InputError
from support.programs import Program, require
from support.service import Service, free_address, wait_for


def test_a_flag_beats_the_environment_which_beats_the_file(tmp_path, monkeypatch):
    file = tmp_path / "settings.toml"
    file.write_bytes(b'\xef\xbb\xbfhorizon = 0.1\r\nmax_bound = 1\r\nframe = "RAS"\r\nrecord = "a.mcap"\r\n')
    monkeypatch.setenv("FOREBREATH_HORIZON", "0.2")
    monkeypatch.setenv("FOREBREATH_MAX_BOUND", "2")
    monkeypatch.setenv("FOREBREATH_CALIBRATED_STREAMS", '["navigator"]')
    settings = load_settings(file, horizon=0.3, max_bound=None)
    assert (settings.horizon, settings.max_bound, settings.frame) == (0.3, 2, "RAS")
    assert settings.for_engine().calibrated_streams == ("navigator",)
    assert settings.record == tmp_path / "a.mcap"


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("horizn = 0.1", "'horizn' is not a setting"),
        ("horizon = 150", "horizon: input should be less than or equal to 2"),
        ("horizon = true", "true or false"),
        ("horizon = nan", "horizon"),
        ("horizon = 0,2", "line 1"),
        ('predictor = "magic"', "choose one of"),
        ('input = "tcp://127.0.0.1:70000"', "must be like"),
        ('output = "5571"', "must be like"),
        *((f'{name} = "tcp://192.0.2.1:1"', "needs keys") for name in ("input", "output", "control")),
        ('record = "settings.toml"', "never replaces a file"),
        ('keys = "settings.toml"', "not a key file"),
    ],
)
def test_a_mistake_in_the_settings_gets_one_line(cli, tmp_path, text, named):
    file = tmp_path / "settings.toml"
    file.write_text(text)
    status, _, error = cli("serve", "--config", file)
    assert (status, error.count("\n")) == (2, 1)
    assert named in error


@contextmanager
def bound(address):
    with zmq.Context() as context, context.socket(zmq.PUB) as first:
        bind(first, "output", address)
        yield


def test_a_file_at_an_ipc_path_is_left_alone(tmp_path):
    file = tmp_path / "notes"
    file.write_text("precious")
    with pytest.raises(InputError, match="not a socket"), bound(f"ipc://{file}"):
        pass
    assert file.read_text() == "precious"


def test_the_socket_that_a_killed_service_left_is_taken_over(tmp_path):
    path = tmp_path / "s"
    with socket.socket(socket.AF_UNIX) as dead:
        dead.bind(str(path))
    with bound(f"ipc://{path}"), socket.socket(socket.AF_UNIX) as client:
        assert client.connect_ex(str(path)) == 0


def test_a_taken_port_is_refused():
    address = free_address()
    with bound(address), pytest.raises(InputError, match="another service"), bound(address):
        pass


def test_a_second_service_on_the_same_ipc_path_refuses_to_start(tmp_path):
    address = f"ipc://{tmp_path}/s"
    second = Service("--record", tmp_path / "never.mcap", control=address, predictor="instant")
    with bound(address), Program(*second.command, env=second.environment) as program:
        assert program.process.wait(60) == 2
        assert program.lines() == [
            f"forebreath serve: the control address {address} is in use. Is another service running?"
        ]
    assert not (tmp_path / "never.mcap").exists()


def test_the_first_start_says_that_it_compiles_and_works_from_a_read_only_install_with_no_home(monkeypatch):
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    package = Path(forebreath.__file__).parent
    script = 'mount --bind -o ro "$0" "$0" && export HOME="$0" XDG_CACHE_HOME="$0" && exec "$@"'
    prefix = [require("unshare"), "--mount", "--map-root-user", "sh", "-c", script, str(package)]
    with Service(predictor="hold", prefix=prefix) as service:
        assert "Compiling" in service.log()
        assert "NUMBA_CACHE_DIR" in service.log()
        assert wait_for(service.status)["healthy"]


def test_status_says_when_no_service_answers(cli):
    status, _, error = cli("status", "--control", free_address())
    assert status == 2
    assert "nothing listens" in error
