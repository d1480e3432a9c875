"""The two OpenIGTLink messages that the bridge uses, TRANSFORM and STATUS. No sockets.

Everything is big-endian. Positions are RAS, in mm. We send header version 1, and read versions 1 and 2.
"""

import struct
import zlib
from collections.abc import Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple

import anycrc

HEADER = struct.Struct(">H12s20sQQQ")  # version, type, device, 32.32 fixed-point Unix time, body size, body's CRC
MATRIX = struct.Struct(">12f")  # The rotation by columns, then the translation.
STATUS = struct.Struct(">Hq20s")  # code, subcode, name; the text follows
DEVICE_BYTES = 20
TICKS_PER_SECOND = 2**32
NO_ROTATION = (1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0)
MAX_TRANSFORM_BYTES = 2**16  # A TRANSFORM is 48 bytes, plus a little metadata in version 2.
MAX_SKIPPED_BYTES = 2**31  # Other types, such as images, are skipped without being stored.

_crc = anycrc.Model("CRC64-ECMA-182").calc


class StatusCode(IntEnum):
    OK = 1
    UNKNOWN_ERROR = 2
    TIME_OUT = 7
    NOT_READY = 13
    DISABLED = 15
    SHUT_DOWN = 19


class Transform(NamedTuple):
    device: bytes
    t: float
    rotation: tuple[float, ...]
    position: tuple[float, ...]


class ProtocolError(Exception):
    """The peer's bytes are not OpenIGTLink, so nothing more that it sends can be trusted."""


def device_name(target: str) -> bytes:
    """The target's name if it fits. Otherwise its start and a checksum, so that two targets stay apart."""
    name = target.encode()
    if len(name) <= DEVICE_BYTES and name == name.strip():  # Some readers strip spaces.
        return name
    suffix = b"~%08x" % zlib.crc32(name)
    return name[: DEVICE_BYTES - len(suffix)].decode(errors="ignore").encode() + suffix


def _message(kind: bytes, device: bytes, t: float, body: bytes) -> bytes:
    return HEADER.pack(1, kind, device, round(t * TICKS_PER_SECOND), len(body), _crc(body)) + body


def encode_transform(device: bytes, t: float, position: Sequence[float]) -> bytes:
    return _message(b"TRANSFORM", device, t, MATRIX.pack(*NO_ROTATION, *position))


def encode_status(device: bytes, t: float, code: StatusCode, subcode: int, name: str, text: str) -> bytes:
    return _message(b"STATUS", device, t, STATUS.pack(code, subcode, name.encode()) + text.encode() + b"\0")


def _unpadded(field: bytes) -> bytes:
    return field.partition(b"\0")[0]


def _matrix(version: int, body: bytes) -> tuple[float, ...]:
    # Version 2 opens with an extended header, which opens with its own length.
    start = int.from_bytes(body[:2]) if version == 2 else 0
    if len(body) < start + MATRIX.size:
        raise ProtocolError("a TRANSFORM is too short to hold a matrix")
    return MATRIX.unpack_from(body, start)


class Decoder:
    """Finds the TRANSFORMs in one connection's bytes, however they are split."""

    def __init__(self) -> None:
        self._buffer = bytearray()
        self._skip = 0

    def feed(self, data: bytes) -> Iterator[Transform]:
        """Raises `ProtocolError` where the stream stops making sense."""
        buffer = self._buffer
        buffer += data
        while True:
            skipped = min(self._skip, len(buffer))
            del buffer[:skipped]
            self._skip -= skipped
            if len(buffer) < HEADER.size:
                return
            version, kind, device, ticks, size, crc = HEADER.unpack_from(buffer)
            if version not in (1, 2):
                raise ProtocolError(f"header version {version} is neither 1 nor 2")
            wanted = _unpadded(kind) == b"TRANSFORM" and size > 0  # An empty body means "no data".
            if size > (MAX_TRANSFORM_BYTES if wanted else MAX_SKIPPED_BYTES):
                raise ProtocolError(f"a body of {size} bytes is too large")
            end = HEADER.size + size
            if not wanted:
                self._skip = end
                continue
            if len(buffer) < end:
                return
            body = bytes(buffer[HEADER.size : end])
            del buffer[:end]
            if _crc(body) != crc:
                raise ProtocolError("a TRANSFORM's CRC is wrong")
            matrix = _matrix(version, body)
            yield Transform(_unpadded(device), ticks / TICKS_PER_SECOND, matrix[:9], matrix[9:])
