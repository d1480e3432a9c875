import contextlib

import numpy as np
import pyigtl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from forebreath_adapters.igtl.codec import HEADER, Decoder, ProtocolError, device_name, encode_transform

T = 1_800_000_000.25


def theirs(position, version=1, device="probe"):
    matrix = np.eye(4)
    matrix[:3, 3] = position
    message = pyigtl.TransformMessage(matrix, timestamp=T, device_name=device)
    message.header_version = version
    if version == 2:
        message.metadata = {"TransformStatus": "OK"}
    return message.pack()


positions = st.tuples(*[st.floats(-1e4, 1e4, width=32)] * 3)


@given(positions)
def test_a_transform_is_byte_for_byte_what_pyigtl_writes(position):
    assert encode_transform(b"probe", T, position) == theirs(position)


@given(st.lists(st.tuples(positions, st.sampled_from([1, 2])), max_size=4), st.integers(1, 400))
def test_reads_both_versions_among_other_types_however_the_bytes_are_split(sent, chunk):
    other = pyigtl.StringMessage("x" * 300, device_name="note").pack()
    stream = b"".join(other + theirs(position, version) for position, version in sent)
    decoder = Decoder()
    found = [each for start in range(0, len(stream), chunk) for each in decoder.feed(stream[start : start + chunk])]
    assert [(each.device, each.t, each.position) for each in found] == [(b"probe", T, xyz) for xyz, _ in sent]


def test_skips_a_large_image_without_storing_it():
    decoder, megabyte = Decoder(), bytes(2**20)
    assert not list(decoder.feed(HEADER.pack(1, b"IMAGE", b"cine", 0, 20 * len(megabyte), 0)))
    for _ in range(20):
        assert not list(decoder.feed(megabyte))
        assert not decoder._buffer
    assert [each.position for each in decoder.feed(theirs((1, 2, 3)))] == [(1, 2, 3)]


@pytest.mark.parametrize(
    ("stream", "cause"),
    [
        (theirs((1, 2, 3))[:-1] + b"\1", "CRC"),
        (b"GET / HTTP/1.1\r\n" * 5, "version"),
        (HEADER.pack(1, b"TRANSFORM", b"a", 0, 2**20, 0), "too large"),
        (HEADER.pack(1, b"IMAGE", b"a", 0, 2**40, 0), "too large"),
        (HEADER.pack(1, b"TRANSFORM", b"a", 0, 8, 0) + bytes(8), "too short"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_names_what_is_wrong(stream, cause):
    with pytest.raises(ProtocolError, match=cause):
        list(Decoder().feed(stream))


@given(st.integers(HEADER.size - 16, HEADER.size + 47), st.integers(1, 255))
def test_a_damaged_size_crc_or_body_never_gives_another_position(index, flip):
    stream = bytearray(theirs((1, 2, 3)) * 3)
    stream[index] ^= flip
    with contextlib.suppress(ProtocolError):
        for each in Decoder().feed(bytes(stream)):
            assert each.position == (1, 2, 3)


def test_names_that_do_not_fit_stay_distinct_and_readable():
    targets = ["liver", "liver ", "a" * 20, "a" * 21, "a" * 22, "肝臓" * 10, "肝臓" * 11]
    names = [device_name(target) for target in targets]
    assert (names[0], names[2]) == (b"liver", b"a" * 20)
    assert len({name.decode().strip() for name in names}) == len(targets)
    assert max(map(len, names)) == 20
