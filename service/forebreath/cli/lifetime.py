"""The log and the signals of an adapter that runs until it is stopped."""

import logging
import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager


@contextmanager
def until_stopped(level: int = logging.INFO) -> Iterator[threading.Event]:
    """Logs the adapters' and the client's messages to standard error. Ctrl-C or SIGTERM sets the event."""
    stop, handler = threading.Event(), logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%H:%M:%S"))
    with ExitStack() as undo:
        for logger in map(logging.getLogger, ("forebreath_adapters", "forebreath_client")):
            undo.callback(logger.setLevel, logger.level)
            undo.callback(logger.removeHandler, handler)
            logger.setLevel(level)
            logger.addHandler(handler)
        for number in (signal.SIGINT, signal.SIGTERM):
            undo.callback(signal.signal, number, signal.signal(number, lambda *_: stop.set()))
        yield stop
