import socket

import pytest

from forebreath_adapters.listener import Listener
from forebreath_client.errors import InputError


def test_the_default_is_loopback_and_accepts_a_local_peer():
    with Listener() as listener, socket.create_connection(("127.0.0.1", listener.port)) as peer:
        assert listener.host == "127.0.0.1"
        with listener.accept(10) as connection:
            peer.sendall(b"x")
            assert connection.recv(1) == b"x"
        assert listener.accept(0) is None


def test_a_peer_that_is_not_listed_is_cut_off_and_named(caplog):
    with Listener(allowed=["127.0.0.2"]) as listener, socket.create_connection(("127.0.0.1", listener.port)) as peer:
        assert listener.accept(10) is None
        assert peer.recv(1) == b""
    assert listener.refused == 1
    assert "127.0.0.1" in caplog.text


def test_a_peer_in_a_listed_subnet_is_accepted():
    with Listener(allowed=["127.0.0.0/24"]) as listener, socket.create_connection(("127.0.0.1", listener.port)):
        listener.accept(10).close()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"host": "0.0.0.0"}, "needs --allow"),
        ({"host": "::"}, "needs --allow"),
        ({"allowed": ["0.0.0.0/0"]}, "every computer"),
        ({"allowed": ["scanner"]}, "IP address or a subnet"),
        ({"host": ""}, "IP addresses"),
        ({"port": 70000}, "--port"),
    ],
)
def test_unsafe_or_mistaken_settings_are_refused_before_a_socket_opens(arguments, message):
    with pytest.raises(InputError, match=message):
        Listener(**arguments)


def test_a_port_in_use_is_a_clear_error():
    with Listener() as first, pytest.raises(InputError, match="already in use"):
        Listener(port=first.port)
