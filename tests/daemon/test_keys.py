import stat
import time

import pytest
import zmq

from forebreath.daemon.keyring import Client, Role, load_keyring, make_keys
from forebreath_client import Control
from forebreath_client.control import Unreachable
from forebreath_client.errors import InputError
from forebreath_client.keys import load_keys
from support.service import Service, breathing, setpoint, wait_for


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    """Has a file for each role, `unlisted.key` for this service, and `foreign.key` for another."""
    folder = tmp_path_factory.mktemp("keys")
    make_keys(folder, [Client(role.value, role) for role in Role])
    listed = (folder / "service.key").read_text()
    make_keys(folder, [Client("unlisted", Role.OPERATOR)])
    (folder / "service.key").write_text(listed)
    make_keys(folder / "other", [Client("foreign", Role.OPERATOR)])[-1].rename(folder / "foreign.key")
    return folder


@pytest.fixture(scope="module")
def service(keys):
    with (
        Service(keys=keys / "service.key", predictor="instant") as service,
        breathing(service, keys=keys / "publisher.key"),
    ):
        yield service


def test_keygen_makes_private_files_adds_clients_and_replaces_nothing(cli, tmp_path):
    folder = tmp_path / "keys"
    assert cli("keygen", folder)[0] == 0
    assert cli("keygen", folder, "--subscriber", "slicer")[0] == 0
    files = {path.name: path.read_text() for path in folder.iterdir()}
    assert {stat.S_IMODE(path.stat().st_mode) for path in folder.iterdir()} == {0o600}
    keyring = load_keyring(folder / "service.key")
    slicer = load_keys(folder / "slicer.key")
    assert zmq.curve_public(slicer.secret.encode()).decode() == slicer.public
    assert slicer.service == keyring.own.public
    assert keyring.clients[slicer.public] == Client("slicer", Role.SUBSCRIBER)
    assert slicer.secret not in repr(slicer) + files["service.key"]
    for arguments in ((), ("--operator", "Robot"), ("--operator", "service"), ("--operator", "../up")):
        assert cli("keygen", folder, *arguments)[0] == 2
    assert {path.name: path.read_text() for path in folder.iterdir()} == files


def test_a_key_file_that_is_exposed_damaged_or_the_wrong_kind_is_refused(keys, tmp_path):
    with pytest.raises(InputError, match="a client's key"):
        load_keyring(keys / "operator.key")
    copy, text = tmp_path / "copy.key", (keys / "service.key").read_text()
    for content, mode, named in [
        (text, 0o644, "chmod 600"),
        (text[:90], 0o600, "damaged"),
        (text.replace("v = 1", "v = 2"), 0o600, "another version"),
        (text.replace('"operator"', '"king"'), 0o600, "a role of"),
    ]:
        copy.write_text(content)
        copy.chmod(mode)
        with pytest.raises(InputError, match=named):
            load_keyring(copy)


def test_a_subscribers_key_reads_but_neither_publishes_nor_commands(service, keys):
    key = keys / "subscriber.key"
    with service.subscriber(keys=key) as subscriber:
        setpoint(subscriber)
        with service.publisher("forged", keys=key, wait=0) as publisher:
            wait_for(lambda: "role does not allow" in publisher.why(), what=publisher.why)
            assert not publisher.publish([0, 0, 0], time.time())
        assert "may not publish" in service.refused("key")["reason"]
        with Control(service.control, keys=key, timeout=30) as control, pytest.raises(InputError, match="operator's"):
            control.reset()
        assert setpoint(subscriber).epoch == 0


def test_only_an_operator_commands(service, keys, cli):
    command = ("control", "horizon", 0.2, "--control", service.control, "--keys")
    for role, status, horizon in (("publisher", 2, 0.15), ("service", 2, 0.15), ("operator", 0, 0.2)):
        assert cli(*command, keys / f"{role}.key")[0] == status
        assert service.status()["horizon"] == horizon


@pytest.mark.parametrize(
    ("name", "client_says", "service_says"),
    [
        ("unlisted", "it is not listed", "unlisted key"),
        ("foreign", "for another service", "made for another service"),
        (None, "needs a key", "it has no key"),
    ],
)
def test_a_wrong_key_is_refused_and_both_sides_say_why(service, keys, name, client_says, service_says):
    key = name and keys / f"{name}.key"
    before = service.refused("key")["count"]
    with Control(service.control, keys=key, timeout=30) as control, pytest.raises(Unreachable, match=client_says):
        control.status()
    with service.subscriber(keys=key) as subscriber, service.publisher("forged", keys=key, wait=0) as publisher:
        wait_for(lambda: client_says in subscriber.why() and client_says in publisher.why())
        assert subscriber.latest_unchecked() is None
    wait_for(lambda: service.refused("key")["count"] > before and service_says in service.refused("key")["reason"])
    wait_for(lambda: "Refused (key)" in service.log())
