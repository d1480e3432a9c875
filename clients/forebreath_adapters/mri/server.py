"""The MRD server: one scanner connection at a time, for as long as it runs."""

import io
import logging
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from forebreath_adapters.listener import Listener
from forebreath_adapters.mri import mrd
from forebreath_adapters.mri.clock import LiveClock
from forebreath_adapters.mri.live import Sink, run_live
from forebreath_adapters.mri.scan import Scan
from forebreath_adapters.mri.tracking import Plan
from forebreath_client.errors import InputError

POLL_S = 0.2  # How soon a request to stop is noticed.
SILENCE_S = 1.0  # A connection that is silent for this long gives way to a new one: its scanner may have died.

log = logging.getLogger(__name__)


class _Link(io.RawIOBase):
    """A connection's bytes. They end early if the server stops, or if a successor takes over."""

    def __init__(self, connection: socket.socket, listener: Listener, stop: threading.Event) -> None:
        self.successor: socket.socket | None = None
        self._connection, self._listener, self._stop = connection, listener, stop
        connection.settimeout(POLL_S)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        started = time.monotonic()
        while not self._stop.is_set() and self.successor is None:
            try:
                return self._connection.recv_into(buffer)
            except TimeoutError:
                if time.monotonic() - started >= SILENCE_S:
                    self.successor = self._listener.accept(0)
            except OSError:
                break
        return 0


def _messages(link: _Link, stop: threading.Event) -> Iterator[mrd.Message]:
    try:
        yield from mrd.read_stream(io.BufferedReader(link, 2**16).read)
    except EOFError:
        if not stop.is_set():
            log.warning("The connection broke off without a close message")


def serve(listener: Listener, plan: Plan, sink: Sink, stop: threading.Event, *, once: bool = False) -> None:
    """Until `stop` is set. A scan's error is logged, and the next scan is awaited; with `once`, it is raised."""
    connection = None
    while not stop.is_set():
        connection = connection or listener.accept(POLL_S)
        if connection is None:
            continue
        log.info("A scanner has connected")
        link, scan = _Link(connection, listener, stop), Scan(plan, LiveClock)
        messages = _messages(link, stop)
        with connection:
            try:
                run_live(messages, scan, sink)
                if not stop.is_set():
                    scan.check_finished()
            except InputError as error:
                if once:
                    raise
                log.error("This scan is not tracked: %s", error)
                with suppress(InputError):
                    for _ in messages:  # Hanging up would abort the scan, which may be wanted for its own sake.
                        pass
            finally:
                with suppress(OSError):
                    connection.sendall(mrd.CLOSE)
        log.info("The scan has ended; %s", scan.notices.summary())
        connection = link.successor
        if once:
            break
    if connection:
        connection.close()
