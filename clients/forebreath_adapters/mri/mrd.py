"""Reads MRD (ISMRMRD) messages. Every size is checked before it is read, and no text from the peer is kept or shown.

Of the XML header only the geometry is parsed, since the rest names the patient.
"""

import ctypes
import math
import struct
from collections.abc import Callable, Iterator
from typing import NamedTuple
from xml.etree import ElementTree

import ismrmrd
import numpy as np
from ismrmrd.serialization import ISMRMRDMessageID as Kind
from numpy.typing import NDArray

from forebreath_adapters.mri.geometry import Pixels
from forebreath_client.errors import InputError

MAX_MESSAGE_BYTES = 16 * 2**20
MAX_XML_BYTES = 4 * 2**20
MAX_COILS = 128
MAX_SAMPLES = 2048
MAX_MATRIX = 1024
CONFIG_FILE_BYTES = 1024
PIXEL_TYPES = dict(enumerate(("<u2", "<i2", "<u4", "<i4", "<f4", "<f8", "<c8", "<c16"), 1))
CLOSE = struct.pack("<H", Kind.CLOSE)

Read = Callable[[int], bytes]


class Header(NamedTuple):
    """Lengths are in mm, and NaN where the header does not state them."""

    field_of_view: float = math.nan  # Of the image.
    resolution: float = math.nan  # Along the readout.
    thickness: float = math.nan
    trajectory: str = ""
    simulated: bool = False


class Readout(NamedTuple):
    head: ismrmrd.AcquisitionHeader
    trajectory: NDArray[np.float32]  # (samples, 0 or more)
    data: NDArray[np.complex64]  # (coils, samples)


class Picture(NamedTuple):
    """An image that the scanner reconstructed."""

    head: ismrmrd.ImageHeader
    pixels: Pixels  # (rows, columns) magnitude
    directions: list[list[float]]  # Down, then across, in LPS.


Message = Header | Readout | Picture


def _parse(xml: bytes, what: str) -> ElementTree.Element:
    check_size(len(xml), MAX_XML_BYTES)
    if b"<!ENTITY" in xml:
        raise InputError(f"{what} defines XML entities, which MRD does not use")
    try:
        return ElementTree.fromstring(xml.rstrip(b"\0"))  # The reference client ends it with a NUL.
    except (ElementTree.ParseError, ValueError, LookupError):
        raise InputError(f"{what} is not well-formed XML") from None


def _number(text: str | None) -> float:
    try:
        return float(text or "")
    except ValueError:
        return math.nan


def parse_header(xml: bytes) -> Header:
    root = _parse(xml, "the MRD header")

    def encoding(path: str) -> str:
        return (root.findtext("/".join(f"{{*}}{part}" for part in ["encoding", *path.split("/")])) or "").strip()

    def size(path: str) -> float:
        value = _number(encoding(path))
        return value if 0 < value < math.inf else math.nan

    return Header(
        field_of_view=size("reconSpace/fieldOfView_mm/x"),
        resolution=size("encodedSpace/fieldOfView_mm/x") / size("encodedSpace/matrixSize/x"),
        thickness=size("reconSpace/fieldOfView_mm/z"),
        trajectory=encoding("trajectory").lower(),
        simulated=any(name.text == "simulated" for name in root.iterfind("{*}userParameters/*/{*}name")),
    )


def check_size(size: int, limit: int = MAX_MESSAGE_BYTES) -> int:
    if size > limit:
        raise InputError(f"an MRD message of {size:,} bytes is over the limit of {limit // 2**20} MiB")
    return size


def make_readout(head: ismrmrd.AcquisitionHeader, read: Read) -> Readout:
    """`read` gives the bytes that follow the header."""
    coils, samples, dimensions = head.active_channels, head.number_of_samples, head.trajectory_dimensions
    body = read(check_size(4 * samples * (dimensions + 2 * coils)))
    trajectory = np.frombuffer(body, np.float32, samples * dimensions).reshape(samples, dimensions)
    return Readout(head, trajectory, np.frombuffer(body[trajectory.nbytes :], np.complex64).reshape(coils, samples))


def make_picture(head: ismrmrd.ImageHeader, attributes: bytes, read: Read) -> Picture:
    """`read` gives the pixels' bytes."""
    columns, rows, depth = head.matrix_size
    if head.data_type not in PIXEL_TYPES:
        raise InputError(f"an image has the unknown data type {head.data_type}")
    if depth != 1 or not head.channels or not 0 < min(rows, columns) <= max(rows, columns) <= MAX_MATRIX:
        raise InputError(f"an image must be one slice of at most {MAX_MATRIX}², not {columns} × {rows} × {depth}")
    kind = np.dtype(PIXEL_TYPES[head.data_type])
    values = np.frombuffer(read(check_size(head.channels * rows * columns * kind.itemsize)), kind)
    with np.errstate(all="ignore"):
        pixels = np.linalg.norm(values.reshape(head.channels, rows, columns), axis=0).astype(np.float32)

    # Siemens' converter states a flipped or turned image's directions in the attributes, and leaves the header's.
    stated = {}
    if attributes.strip(b"\0"):
        for meta in _parse(attributes, "an image's attribute string").iterfind("meta"):
            stated[meta.findtext("name")] = [_number(value.text) for value in meta.iterfind("value")]
    directions = [stated.get("ImageColumnDir", []), stated.get("ImageRowDir", [])]
    if any(len(direction) != 3 for direction in directions):
        directions = [list(head.phase_dir), list(head.read_dir)]
    return Picture(head, pixels, directions)


def read_stream(source: Read) -> Iterator[Message]:
    """The messages up to the close message. Raises `EOFError` if the bytes end before it."""

    def read(size: int) -> bytes:
        data = source(check_size(size))
        if len(data) < size:
            raise EOFError
        return data

    def numbers(layout: str) -> tuple[int, ...]:
        return struct.unpack(layout, read(struct.calcsize(layout)))

    def structure(kind: type[ctypes.Structure]) -> ctypes.Structure:
        return kind.from_buffer_copy(read(ctypes.sizeof(kind)))

    while (kind := numbers("<H")[0]) != Kind.CLOSE:
        if kind == Kind.ACQUISITION:
            yield make_readout(structure(ismrmrd.AcquisitionHeader), read)
        elif kind == Kind.IMAGE:
            yield make_picture(structure(ismrmrd.ImageHeader), read(*numbers("<Q")), read)
        elif kind == Kind.HEADER:
            yield parse_header(read(*numbers("<I")))
        elif kind in (Kind.CONFIG_TEXT, Kind.TEXT):
            read(*numbers("<I"))
        elif kind == Kind.CONFIG_FILE:
            read(CONFIG_FILE_BYTES)
        elif kind == Kind.WAVEFORM:
            waveform = structure(ismrmrd.WaveformHeader)
            read(4 * waveform.channels * waveform.number_of_samples)
        else:
            raise InputError(f"message type {kind} is not a header, text, readout, image or waveform of MRD")
