"""Opens the monitor's port. It is light, so that the daemon can try the address before it starts the page."""

import socket

from forebreath_client import wire
from forebreath_client.errors import InputError


def listen(address: str) -> socket.socket:
    host, _, port = address.rpartition(":")
    if not host or not port.isdecimal() or not 0 < int(port) < 2**16:
        raise InputError(f"the monitor address {address!r} must be like {wire.MONITOR}, or 'off'")
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host.strip("[]"), int(port)), family=family)
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        raise InputError(
            f"cannot bind the monitor address {address}: {cause}. Pass another --monitor, or 'off'"
        ) from None
