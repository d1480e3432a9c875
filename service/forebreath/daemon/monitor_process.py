"""Runs the monitor page in a process of its own, where it cannot delay or crash the loop."""

import os
import socket
import threading
from pathlib import Path

from forebreath.daemon.child import Child, Messages, Reply
from forebreath_client import wire
from forebreath_client.errors import InputError


def check_monitor_address(address: str) -> None:
    """Otherwise a taken port would leave the user looking at another service's page."""
    host, _, port = address.rpartition(":")
    if not host or not port.isdecimal() or not 0 < int(port) < 2**16:
        raise InputError(f"the monitor address {address!r} must be like {wire.MONITOR}, or 'off'")
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        socket.create_server((host.strip("[]"), int(port)), family=family).close()
    except OSError as error:
        cause = error.strerror if isinstance(error, socket.gaierror) else str(error.strerror).partition(" (")[0]
        raise InputError(
            f"cannot bind the monitor address {address}: {cause}. Pass another --monitor, or 'off'"
        ) from None


def start_monitor(address: str, output: str, control: str, keys: Path | None) -> Child:
    child = Child(f"{__name__}:serve_page")
    child.send((address, output, control, keys))
    return child


def serve_page(messages: Messages, _: Reply) -> None:
    """The monitor process."""
    from forebreath.monitor.server import run_monitor

    def end_with_parent() -> None:
        next(messages, None)
        os._exit(0)

    for arguments in messages:
        threading.Thread(target=end_with_parent, daemon=True).start()
        run_monitor(*arguments)
        os._exit(0)  # A normal exit would wait for the thread, which holds the standard input.
