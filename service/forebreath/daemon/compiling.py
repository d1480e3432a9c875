"""Compiles or loads the kernels before the sockets open. Import this before anything that defines a kernel."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numba
from numba.core import event

from forebreath.daemon.tally import log


class _Announcer(event.Listener):
    announced = False

    def on_start(self, event: Any) -> None:
        if not self.announced:
            self.announced = True
            log.info("Compiling the filter for this computer. That takes up to a minute, and later starts skip it")

    def on_end(self, event: Any) -> None:
        pass


@contextmanager
def announcing_compilation() -> Iterator[None]:
    with event.install_listener("numba:compile", _Announcer()):
        yield


@contextmanager
def somewhere_to_cache() -> Iterator[None]:
    """numba keeps kernels beside the source or in the user's cache, and fails if it can write to neither."""
    try:
        numba.njit(cache=True)(lambda: None)
    except RuntimeError:
        log.warning("No folder can keep the compiled filter, so every start compiles it. Set NUMBA_CACHE_DIR to one")
    else:
        yield
        return
    with tempfile.TemporaryDirectory(prefix="forebreath-") as folder:
        os.environ["NUMBA_CACHE_DIR"] = folder  # The trainer inherits it.
        numba.core.config.reload_config()
        yield
