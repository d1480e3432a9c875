import contextlib
import io
import struct

import ismrmrd
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from forebreath_adapters.mri import mrd
from forebreath_adapters.mri.mrd_file import read_file
from forebreath_client.errors import InputError
from forebreath_sim.kspace.scan import SimulatedScan
from support.mri import STILL, parse, run, scan_objects, serialize, spot_image

SPOKE = ismrmrd.Acquisition.from_array(np.arange(32, dtype=np.complex64).reshape(2, 16), np.ones((16, 2), np.float32))
XML = SimulatedScan(STILL, 1).header().toXML().encode()


def header_message(xml):
    return struct.pack("<HI", 3, len(xml)) + xml


def read(data):
    return list(mrd.read_stream(io.BytesIO(data).read))


STREAM = serialize(
    [
        ismrmrd.ConfigFile("os.system"),
        ismrmrd.ConfigText("{}"),
        header_message(XML + b"\0"),
        "some text",
        ismrmrd.Waveform.from_array(np.ones((2, 5), np.uint32)),
        SPOKE,
        ismrmrd.Image.from_array(np.array([[3 + 4j, 0]], np.complex64)),
    ]
)


def test_a_stream_as_the_reference_client_sends_it_is_read():
    header, readout, picture = read(STREAM)
    assert header == (400, 2.5, 8, "goldenangle", True)
    np.testing.assert_array_equal(readout.data, SPOKE.data)
    np.testing.assert_array_equal(readout.trajectory, SPOKE.traj)
    np.testing.assert_array_equal(picture.pixels, [[5, 0]])


@given(st.integers(0, len(STREAM) - 1))
def test_a_stream_cut_anywhere_is_an_early_end(length):
    with pytest.raises(EOFError):
        read(STREAM[:length])


@pytest.fixture(scope="module")
def short_scan():
    return scan_objects(SimulatedScan(STILL, 0.066, coils=1))


@given(st.lists(st.tuples(st.integers(0, 400), st.binary(min_size=1, max_size=4)), max_size=4), st.booleans())
def test_damaged_headers_give_a_clear_error_or_none(short_scan, damage, images):
    messages = [spot_image(0, (0, 0, 0))] * 2 if images else short_scan[1:]
    damaged = [bytearray(serialize([message], close=False)) for message in messages]
    for message in damaged:
        for place, replacement in damage:
            message[place : place + len(replacement)] = replacement
    with contextlib.suppress(InputError, EOFError):
        assert run([short_scan[0], *map(bytes, damaged)])[0] == []


@pytest.mark.parametrize(
    "start",
    [
        struct.pack("<HI", 5, 2**32 - 1),
        struct.pack("<HI", 3, 2**31),
        b"\xf0\x03" + bytes(ismrmrd.AcquisitionHeader(number_of_samples=65535, active_channels=65535)),
        b"\xfe\x03" + bytes(ismrmrd.ImageHeader()) + struct.pack("<Q", 2**60),
        b"\xfe\x03" + bytes(ismrmrd.ImageHeader(data_type=5, channels=999, matrix_size=(999, 999, 1))) + bytes(8),
    ],
)
def test_an_oversized_message_is_refused_before_it_is_read(start):
    with pytest.raises(InputError, match="limit"):
        read(start)


@pytest.mark.parametrize("xml", [b"<a><patientName>Secret</b>", b'<!DOCTYPE a [<!ENTITY Secret "x">]><a>&Secret;</a>'])
def test_a_bad_header_is_refused_without_being_quoted(xml):
    with pytest.raises(InputError) as error:
        read(header_message(xml))
    assert "Secret" not in str(error.value)


def test_directions_in_an_images_attributes_outrank_its_header():
    image = spot_image(0, (0, 0, 0))
    image.meta = {"ImageRowDir": [0, 0, 1], "ImageColumnDir": [-1, 0, 0]}
    assert next(parse([image])).directions == [[-1, 0, 0], [0, 0, 1]]


def test_images_in_an_hdf5_file_are_merged_by_time_across_midnight(tmp_path):
    with ismrmrd.Dataset(tmp_path / "images.h5") as dataset:
        for n in range(6):
            dataset.append_image(f"image_{n % 2}", spot_image(86_399.7 + n / 10, (0, 0, 0), image_index=n))
    assert [picture.head.image_index for picture in read_file(tmp_path / "images.h5")] == list(range(6))


def test_a_stream_saved_as_a_file_is_read_and_other_files_are_refused(tmp_path):
    path = tmp_path / "scan.mrd"
    path.write_bytes(STREAM)
    assert len(list(read_file(path))) == 3
    for content in (b"", b"t,x\n0,1\n", STREAM[:-9], b"\x89HDF\r\n\x1a\n" + bytes(99)):
        path.write_bytes(content)
        with pytest.raises(InputError, match=r"scan\.mrd"):
            list(read_file(path))
