"""Reads an MRD file: HDF5, or the bytes of a stream."""

import io
from collections.abc import Iterator
from pathlib import Path

import h5py  # type: ignore[import-untyped]
import ismrmrd
from ismrmrd.hdf5 import acquisition_header_dtype, image_header_dtype

from forebreath_adapters.mri import mrd
from forebreath_client.errors import InputError

BLOCK = 64  # Readouts fetched at once. One at a time is ten times slower.


def read_file(path: Path) -> Iterator[mrd.Message]:
    try:
        with path.open("rb") as file:
            yield from _read_hdf5(path) if h5py.is_hdf5(path) else mrd.read_stream(file.read)
    except EOFError:
        raise InputError(f"{path}: the file ends without MRD's close message, so it may have been cut short") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _read_hdf5(path: Path) -> Iterator[mrd.Message]:
    try:
        with h5py.File(path, "r") as file:
            group = file["dataset"] if "dataset" in file else file[next(iter(file), "dataset")]
            if "xml" in group:
                yield mrd.parse_header(group["xml"][0])
            images = [member for member in group.values() if isinstance(member, h5py.Group) and "header" in member]
            yield from _readouts(group["data"]) if "data" in group else _pictures(images)
    except InputError:
        raise
    except (KeyError, ValueError, TypeError, IndexError, AttributeError, OSError):
        raise InputError("this HDF5 file is damaged, or is not laid out as MRD") from None


def _readouts(rows: h5py.Dataset) -> Iterator[mrd.Readout]:
    for first in range(0, len(rows), BLOCK):
        block = rows[first : first + BLOCK]
        for head, row in zip(block["head"].astype(acquisition_header_dtype), block, strict=True):
            body = io.BytesIO(row["traj"].tobytes() + row["data"].tobytes())
            yield mrd.make_readout(ismrmrd.AcquisitionHeader.from_buffer_copy(head), body.read)


def _pictures(groups: list[h5py.Group]) -> Iterator[mrd.Picture]:
    """Each series is a group of its own, and interleaved slices may be separate series, so they are merged by time."""
    entries = []
    for group in groups:
        mrd.check_size(group["header"].nbytes, 10 * mrd.MAX_MESSAGE_BYTES)
        mrd.check_size(group["data"].nbytes // max(len(group["data"]), 1))
        for index, row in enumerate(group["header"][:].astype(image_header_dtype)):
            entries.append((ismrmrd.ImageHeader.from_buffer_copy(row), group, index))
    # A stamp below its series' first has passed midnight.
    start = min((head.acquisition_time_stamp for head, _, index in entries if index == 0), default=0)
    entries.sort(key=lambda entry: (entry[0].acquisition_time_stamp < start, entry[0].acquisition_time_stamp))
    for head, group, index in entries:
        yield mrd.make_picture(head, group["attributes"][index], io.BytesIO(group["data"][index].tobytes()).read)
