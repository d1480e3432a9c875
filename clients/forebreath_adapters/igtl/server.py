"""The bridge's TCP side: several clients, none of which can hold up the others.

The caller's thread only sends, and never waits. A second thread accepts connections and reads from them.
"""

import contextlib
import logging
import selectors
import socket
import threading
from collections.abc import Callable
from typing import Self

from forebreath_adapters.igtl.codec import Decoder, ProtocolError, Transform
from forebreath_adapters.listener import Listener

MAX_CLIENTS = 32
SEND_BUFFER_BYTES = 2**16  # Holds a burst from many targets, yet soon shows that a client has stopped reading.
READ_BYTES = 2**14  # Bounds how long one talkative client keeps the interpreter from sending.
STOP_POLL_S = 0.1

log = logging.getLogger(__name__)


class Server:
    """A context manager. `on_transform` is called, on the reading thread, with each TRANSFORM and its sender."""

    def __init__(self, listener: Listener, on_transform: Callable[[Transform, object], None] | None) -> None:
        self._listener = listener
        self._on_transform = on_transform
        self._lock = threading.Lock()
        self._clients: set[socket.socket] = set()
        self._greeting: dict[bytes, bytes] = {}
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._serve, name="igtl-reader", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        log.info("Serving OpenIGTLink on %s port %d", self._listener.host, self._listener.port)
        return self

    def __exit__(self, *exception: object) -> None:
        self._stopping.set()
        self._thread.join()

    def send(self, message: bytes, *, keep_as: bytes | None = None) -> None:
        """Send to every client. The last message kept under each key also greets the clients that connect later."""
        with self._lock:
            if keep_as is not None:
                self._greeting[keep_as] = message
            for client in tuple(self._clients):
                self._send(client, message)

    def _send(self, client: socket.socket, message: bytes) -> None:
        with contextlib.suppress(ConnectionError, TimeoutError):
            with contextlib.suppress(BlockingIOError):
                if client.send(message) == len(message):
                    return
            log.warning("dropped a client that had stopped reading")
        self._clients.remove(client)
        with contextlib.suppress(OSError):
            client.shutdown(socket.SHUT_RDWR)  # Wakes the reading thread, which closes it.

    def _serve(self) -> None:
        with selectors.DefaultSelector() as selector:
            selector.register(self._listener, selectors.EVENT_READ)
            while not self._stopping.is_set():
                for key, _ in selector.select(STOP_POLL_S):
                    if not isinstance(key.fileobj, socket.socket):
                        if client := self._accept():
                            selector.register(client, selectors.EVENT_READ, Decoder())
                    elif not self._read(key.fileobj, key.data):
                        selector.unregister(key.fileobj)
                        self._close(key.fileobj)
            for key in selector.get_map().values():
                if isinstance(key.fileobj, socket.socket):
                    self._close(key.fileobj)

    def _accept(self) -> socket.socket | None:
        client = self._listener.accept(0)
        if client is None:
            return None
        if len(self._clients) >= MAX_CLIENTS:
            log.warning("refused a client, since %d are connected", MAX_CLIENTS)
            client.close()
            return None
        client.setblocking(False)
        with self._lock:
            greeting = b"".join(self._greeting.values())
            client.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, SEND_BUFFER_BYTES + len(greeting))
            self._clients.add(client)
            self._send(client, greeting)
        return client

    def _read(self, client: socket.socket, decoder: Decoder) -> bool:
        """False once the connection is over."""
        try:
            data = client.recv(READ_BYTES)
            for transform in decoder.feed(data):
                if self._on_transform:
                    self._on_transform(transform, client)
        except BlockingIOError:
            return True
        except ProtocolError as error:
            log.warning("dropped a client: %s", error)
            return False
        except OSError:
            return False
        return bool(data)

    def _close(self, client: socket.socket) -> None:
        with self._lock:
            self._clients.discard(client)
            client.close()
