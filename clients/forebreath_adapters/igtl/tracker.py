"""Takes a tracker's TRANSFORMs as measurements."""

import logging
import math
import time
from collections.abc import Sequence

from forebreath_adapters.igtl.codec import DEVICE_BYTES, NO_ROTATION, Transform
from forebreath_client.errors import InputError
from forebreath_client.publisher import Publisher
from forebreath_client.validation import check_name

HANDOVER_S = 1.0  # A device belongs to one connection until that has been silent for this long.
MAX_DELAY_S = 5.0

log = logging.getLogger(__name__)

Routes = dict[bytes, tuple[str, str]]  # From a device's name to its target and stream.


def parse_routes(specifications: Sequence[str]) -> Routes:
    routes: Routes = {}
    for text in specifications:
        device, _, destination = text.partition("=")
        target, _, stream = destination.partition("/")
        if not (0 < len(device.encode(errors="replace")) <= DEVICE_BYTES and target and stream):
            raise InputError(f"--take needs DEVICE=TARGET/STREAM, with a device of 1 to 20 bytes, not {text!r}")
        check_name(target, "target")
        check_name(stream, "stream")
        if device.encode() in routes or (target, stream) in routes.values():
            raise InputError(f"--take {text!r} repeats a device, or a target's stream")
        routes[device.encode()] = target, stream
    return routes


class Tracker:
    """With `arrival_delay`, a sample's time is its arrival less that many seconds, and its own stamp is ignored."""

    def __init__(self, publisher: Publisher, routes: Routes, arrival_delay: float | None = None) -> None:
        if arrival_delay is not None and not 0 <= arrival_delay <= MAX_DELAY_S:
            raise InputError(f"--arrival-delay must be from 0 to {MAX_DELAY_S:g} s, not {arrival_delay}")
        self._publisher = publisher
        self._routes = routes
        self._arrival_delay = arrival_delay
        self._senders: dict[bytes, tuple[object, float]] = {}
        self._warned: set[str] = set()

    def take(self, transform: Transform, sender: object) -> None:
        if transform.device not in self._routes:
            return self._warn_once("ignoring the device %r, and any other that no --take names", transform.device)
        # A tracker that has lost its marker may go on sending the identity, which would be a jump to the origin.
        if transform.rotation == NO_ROTATION and not any(transform.position):
            return self._warn_once("ignoring identity matrices from %r, as a sign of a lost marker", transform.device)
        owner, heard = self._senders.get(transform.device, (sender, -math.inf))
        if owner is not sender and time.monotonic() - heard < HANDOVER_S:
            return self._warn_once("ignoring a second client that sends the device %r", transform.device)
        self._senders[transform.device] = sender, time.monotonic()
        target, stream = self._routes[transform.device]
        t = transform.t if self._arrival_delay is None else time.time() - self._arrival_delay
        self._publisher.publish(transform.position, t, target=target, stream=stream)
        return None

    def _warn_once(self, message: str, device: bytes) -> None:
        if message not in self._warned:
            self._warned.add(message)
            log.warning(message, device.decode(errors="replace"))
