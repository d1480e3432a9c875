"""Sends each usable prediction as a TRANSFORM, and each change of validity as a STATUS."""

import logging
import threading
import time
from functools import cache

from forebreath_adapters.gate import Gate, Notice, State
from forebreath_adapters.igtl.codec import StatusCode, device_name, encode_status, encode_transform
from forebreath_adapters.igtl.server import Server
from forebreath_client.frames import convert_vector

CODES: dict[State, StatusCode] = {
    "ok": StatusCode.OK,
    "warming_up": StatusCode.NOT_READY,
    "unreliable": StatusCode.UNKNOWN_ERROR,
    "stale": StatusCode.TIME_OUT,
    "expired": StatusCode.TIME_OUT,
    "withheld": StatusCode.DISABLED,
    "shut_down": StatusCode.SHUT_DOWN,
}

log = logging.getLogger(__name__)


@cache
def _device(target: str) -> bytes:
    device = device_name(target)
    if device != target.encode():
        log.warning("the target %r does not fit a device name, and is sent as %r", target, device.decode())
    return device


def _announce(server: Server, notice: Notice) -> None:
    device = _device(notice.target)
    text = notice.reason or f"run {notice.run}, epoch {notice.epoch}{', simulated' if notice.simulated else ''}"
    status = encode_status(device, time.time(), CODES[notice.state], notice.epoch, notice.state, text)
    server.send(status, keep_as=device)


def run_bridge(gate: Gate, server: Server, stop: threading.Event) -> None:
    """Returns when `stop` is set, having told the clients."""
    while not stop.is_set():
        for item in gate.wait():
            if isinstance(item, Notice):
                _announce(server, item)
            else:
                position = convert_vector(item["position"], item["frame"], "RAS")
                server.send(encode_transform(_device(item["target"]), gate.feed.local_time(item["t"]), position))
    for notice in gate.farewell():
        _announce(server, notice)
