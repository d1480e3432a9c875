"""Runs the monitor page in a process of its own, where it cannot delay or crash the loop."""

import os
from pathlib import Path

from forebreath.daemon.child import Child, Messages, Reply, end_with_parent
from forebreath.monitor.address import listen


def start_monitor(address: str, output: str, control: str, keys: Path | None) -> Child:
    listen(address).close()  # Otherwise a taken port would leave the user looking at another service's page.
    child = Child(f"{__name__}:serve_page")
    child.send((address, output, control, keys))
    return child


def serve_page(messages: Messages, _: Reply) -> None:
    """The monitor process."""
    from forebreath.monitor.server import run_monitor

    for arguments in messages:
        end_with_parent(messages)
        run_monitor(*arguments)
        os._exit(0)
