"""Finds the frames of a DICOM cine series, in order of time.

No message quotes a header's text or a file's name, since either may name the patient.
"""

import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pydicom
from pydicom.pixels.processing import apply_modality_lut
from pydicom.pixels.utils import pixel_array
from pydicom.valuerep import TM

from forebreath_adapters.mri.clock import DAY_S
from forebreath_adapters.mri.geometry import Array, Pixels, Plane
from forebreath_client.errors import InputError

MAX_FRAMES = 200_000  # Nine hours at six a second.
MAX_SIDE_PIXELS = 2048
MIN_FRAMES = 4  # Fewer images of one slice are a localiser, not a cine.
SAME_SLICE_MM = 1.0
MAX_SLICES = 32  # That take turns in one series.
LISTED = 8  # In a message.
DATE_CHARACTERS = len("YYYYMMDD")
# Where a multi-frame file keeps what a single-frame file has at the top.
FUNCTIONAL_GROUPS = {
    "ImagePositionPatient": "PlanePositionSequence",
    "ImageOrientationPatient": "PlaneOrientationSequence",
    "PixelSpacing": "PixelMeasuresSequence",
    "SliceThickness": "PixelMeasuresSequence",
    "FrameAcquisitionDateTime": "FrameContentSequence",
    "FrameType": "MRImageFrameTypeSequence",
}


@dataclass(frozen=True)
class CineFrame:
    path: Path
    index: int  # Within the file.
    plane: Plane
    time_of_day: float  # Seconds; NaN if not stated, as is `trigger`.
    trigger: float
    series: int
    instance: int

    def pixels(self) -> Pixels | None:
        """None if the file is damaged."""
        header = pydicom.Dataset()
        try:
            with _quiet():
                image = apply_modality_lut(pixel_array(self.path, index=self.index, ds_out=header), header)
        except Exception as error:  # pydicom raises many kinds for a damaged file.
            if isinstance(error, RuntimeError) and "missing dependencies" in str(error):
                raise InputError(
                    "the images are compressed; install python-gdcm, or export them uncompressed"
                ) from None
            return None
        return np.asarray(image, np.float32) if image.shape == self.plane.shape else None


class Cine(NamedTuple):
    frames: list[CineFrame]
    t: Array  # Seconds since the first frame.
    notes: list[str]


@contextmanager
def _quiet() -> Iterator[None]:
    """pydicom's warnings quote the values that they object to."""
    with warnings.catch_warnings(action="ignore"):
        yield


def _lookup(dataset: pydicom.Dataset, index: int, keyword: str) -> Any:
    for name, item in (("PerFrameFunctionalGroupsSequence", index), ("SharedFunctionalGroupsSequence", 0)):
        if (groups := dataset.get(name)) and (group := groups[item].get(FUNCTIONAL_GROUPS[keyword])):
            return group[0].get(keyword)
    return dataset.get(keyword)


def _time_of_day(dataset: pydicom.Dataset, index: int) -> float:
    def clock_part(stamp: object) -> str:
        return str(stamp or "")[DATE_CHARACTERS:].replace("-", "+").partition("+")[0]

    text = (
        clock_part(_lookup(dataset, index, "FrameAcquisitionDateTime"))
        or str(dataset.get("AcquisitionTime") or "")
        or clock_part(dataset.get("AcquisitionDateTime"))
    )
    time = TM(text.replace(":", ""))
    return 3600 * time.hour + 60 * time.minute + time.second + time.microsecond / 1e6 if text else np.nan


def _frames_in(path: Path, dataset: pydicom.Dataset) -> Iterator[CineFrame]:
    shape = int(dataset.Rows), int(dataset.Columns)
    count = int(dataset.get("NumberOfFrames") or 1)
    if max(shape) > MAX_SIDE_PIXELS or count > MAX_FRAMES:
        raise InputError(f"the limits are {MAX_SIDE_PIXELS} pixels a side and {MAX_FRAMES:,} frames")
    for index in range(count):
        if {"P", "PHASE"} & set(_lookup(dataset, index, "FrameType") or dataset.get("ImageType") or ()):
            continue
        position, orientation, spacing, thickness = (
            _lookup(dataset, index, key) for key in list(FUNCTIONAL_GROUPS)[:4]
        )
        if not (position and orientation and spacing):
            raise InputError("position, orientation or pixel spacing is missing")
        # DICOM gives the direction along a row first, but the spacing between rows first.
        across, down = np.reshape(np.array(orientation, float), (2, 3))
        plane = Plane.build(np.array(position, float), (0, 0), (down, across), spacing, shape, float(thickness or 0))
        trigger = dataset.get("TriggerTime")
        seconds = np.nan if trigger in (None, "") else float(trigger) / 1000
        series, instance = (int(dataset.get(keyword) or 0) for keyword in ("SeriesNumber", "InstanceNumber"))
        yield CineFrame(path, index, plane, _time_of_day(dataset, index), seconds, series, instance)


def _same_slice(first: Plane, second: Plane) -> bool:
    corners = [(0, 0), (first.shape[0], 0), (0, first.shape[1])]
    return (
        first.shape == second.shape
        and np.abs(first.to_patient(corners) - second.to_patient(corners)).max() <= SAME_SLICE_MM
    )


def _gather(folder: Path, notes: list[str]) -> list[CineFrame]:
    paths = [folder] if folder.is_file() else sorted(islice(folder.rglob("*"), MAX_FRAMES + 1))
    if len(paths) > MAX_FRAMES:
        raise InputError(f"{folder}: more than {MAX_FRAMES:,} files; name the folder of one series")
    files: dict[str, list[CineFrame]] = {}
    skipped: Counter[str] = Counter()
    for path in filter(Path.is_file, paths):
        try:
            with _quiet():
                dataset = pydicom.dcmread(path, stop_before_pixels=True)
                frames = list(_frames_in(path, dataset))
                # Some anonymisers give every file one UID.
                identity = str(
                    [dataset.get("SOPInstanceUID"), *((f.series, f.instance, f.time_of_day) for f in frames)]
                )
        except Exception as error:  # pydicom raises many kinds for a file that is not its own.
            skipped[str(error) if isinstance(error, InputError) else "not a readable DICOM image"] += 1
            continue
        if files.setdefault(identity, frames) is not frames:
            skipped["a copy of another"] += 1
    notes += [f"Skipped {count} file{'s' * (count > 1)}: {why}." for why, count in skipped.items()]
    return [frame for frames in files.values() for frame in frames]


def _cines(frames: list[CineFrame], by_series: bool) -> list[tuple[int, list[CineFrame]]]:
    """Each slice that has enough frames, with its series' number, in order of acquisition."""
    series: defaultdict[int, list[list[CineFrame]]] = defaultdict(list)
    for frame in sorted(frames, key=lambda frame: (frame.series, frame.instance, frame.index)):
        groups = series[frame.series if by_series else 0]
        same = next((group for group in groups[-MAX_SLICES:] if _same_slice(group[0].plane, frame.plane)), None)
        if same is None:
            groups.append([frame])
        else:
            same.append(frame)
    return [(group[0].series, group) for groups in series.values() for group in groups if len(group) >= MIN_FRAMES]


def _choose(images: list[CineFrame], series: int | None, number: int | None) -> list[CineFrame]:
    # A scanner can be set to store each frame as a series of its own.
    cines = _cines(images, by_series=True) or _cines(images, by_series=False)
    if not cines:
        raise InputError(f"there is no DICOM cine of {MIN_FRAMES} or more images of one slice")
    listing = ", ".join(f"series {found} ({len(frames)} frames)" for found, frames in cines[:LISTED])
    wanted = [(found, frames) for found, frames in cines if series in (None, found)]
    if len({found for found, _ in wanted}) != 1:
        raise InputError(f"choose a cine with --series NUMBER: there are {listing}")
    if not (len(wanted) == 1 if number is None else 0 <= number < len(wanted)):
        raise InputError(f"series {wanted[0][0]} has {len(wanted)} slices; choose --slice from 0 to {len(wanted) - 1}")
    return wanted[number or 0][1]


def _times(frames: Sequence[CineFrame], rate: float | None, notes: list[str]) -> Array:
    if rate is not None:
        places = {(frame.instance, frame.index) for frame in frames}
        if len(places) < len(frames):
            raise InputError("instance numbers repeat, so --rate cannot put the frames in order")
        ranks = {place: rank for rank, place in enumerate(sorted(places))}
        # A gap in the numbers is a lost file, unless every step is as long because slices are interleaved.
        packed = any(frame.index for frame in frames)
        counts = np.array([ranks[frame.instance, frame.index] if packed else frame.instance for frame in frames])
        return np.asarray((counts - counts.min()) / np.diff(np.sort(counts)).min() / rate)
    # Dates are often blanked or not advanced, so midnight is found as the longest gap round the clock.
    clock = np.array([frame.time_of_day for frame in frames])
    ordered = np.sort(clock)
    clock = (clock - ordered[np.argmax(np.diff(ordered, prepend=ordered[-1] - DAY_S))]) % DAY_S
    if np.diff(np.sort(clock)).min() > 0:
        return np.asarray(clock)
    triggers = np.array([frame.trigger for frame in frames])
    if not np.ptp(clock) > 0 and np.diff(np.sort(triggers)).min() > 0:
        notes.append("The frames have no acquisition times of their own, so their trigger times are used.")
        return np.asarray(triggers - triggers.min())
    raise InputError("the frames' acquisition times are missing or repeat; give the frames a second with --rate")


def read_cine(
    folder: Path, series: int | None = None, slice_number: int | None = None, rate: float | None = None
) -> Cine:
    """From a folder with its subfolders, or one multi-frame file. Pixels are read later, a frame at a time."""
    if not folder.exists():
        raise InputError(f"{folder}: no such folder")
    if rate is not None and not 0.01 <= rate <= 1000:
        raise InputError("--rate must be from 0.01 to 1000 frames a second")
    notes: list[str] = []
    images = _gather(folder, notes)
    try:
        frames = _choose(images, series, slice_number)
        t = _times(frames, rate, notes)
    except InputError as error:
        raise InputError(" ".join([f"{error}.", *notes])) from None
    if others := len(images) - len(frames):
        notes.append(f"Left out {others} image{'s' * (others > 1)} of other series or slices.")
    order = np.argsort(t)
    return Cine([frames[index] for index in order], t[order], notes)
