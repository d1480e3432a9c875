import shutil

import numpy as np
import pydicom
import pytest
from pydicom.dataset import Dataset

from support.cine import PATIENT, PIXEL_MM, LiverCine, time_text, write_series

BOX = "12,29,20,41"  # Round the spot's first place, at row 20 and column 30.
STEPS = np.arange(6)


def spot_frames():
    """The spot moves 1.5 rows down and 0.5 columns left in each frame."""
    rows, columns = np.indices((48, 64))
    squares = [(rows - 20 - 1.5 * n) ** 2 + (columns - 30 + 0.5 * n) ** 2 for n in STEPS]
    return [(500 + 2000 * np.exp(-squared / 12)).astype(np.uint16) for squared in squares]


@pytest.fixture
def track(cli, tmp_path):
    def call(*options, box=BOX):
        status, out, error = cli("track", tmp_path / "cine", "--box", box, "--out", tmp_path / "track.csv", *options)
        assert "Secret" not in out + error
        if status:
            assert (status, len(error.splitlines())) == (2, 1)
            return error
        assert (tmp_path / "track.csv").read_text().startswith("t,x,y,z\n")
        return np.genfromtxt(tmp_path / "track.csv", delimiter=",", skip_header=1)

    return call


def expected(t=STEPS / 5):
    return np.column_stack([t, np.full(6, -45), -120 + 1.8 * (30 - 0.5 * STEPS), 150 - 1.8 * (20 + 1.5 * STEPS)])


def assert_track(table, wanted):
    np.testing.assert_allclose(table[:, 0], wanted[:, 0], atol=1e-6)
    np.testing.assert_allclose(table[:, 1:], wanted[:, 1:], atol=0.1)


def test_a_liver_cine_among_stray_files_is_tracked_in_lps(track, tmp_path):
    cine, folder = LiverCine(60, seed=3), tmp_path / "cine"
    write_series(folder, map(cine.frame, range(60)), 36_000 + cine.t)
    write_series(folder, spot_frames()[:3], STEPS[:3], SeriesNumber=1)
    (folder / "Secret notes.txt").write_text(PATIENT)
    (folder / "empty").touch()
    shutil.copy(folder / "IM7_3", folder / "IM7_3 (copy)")
    table = track("--preview", tmp_path / "first.png", box="65,96,55,86")
    rows, columns = PIXEL_MM * cine.follow((80, 70)).T
    np.testing.assert_allclose(table[:, 0], cine.t, atol=2e-6)
    assert (
        np.sqrt(
            np.mean(np.sum((table[:, 1:] - np.column_stack([0 * rows - 45, columns - 120, 150 - rows])) ** 2, axis=1))
        )
        < 1
    )
    assert b"Secret" not in (tmp_path / "first.png").read_bytes()


def test_oblique_slices_and_oblong_pixels_follow_dicoms_equation(track, tmp_path):
    across, down = np.array([0.6, 0.8, 0]), np.array([0.224, -0.168, -0.96])
    geometry = {"ImageOrientationPatient": [*across, *down], "PixelSpacing": [2.5, 1.5]}
    write_series(tmp_path / "cine", spot_frames(), STEPS / 5, **geometry)
    points = (
        np.array([-45, -120, 150])
        + np.outer(1.5 * (30 - 0.5 * STEPS), across)
        + np.outer(2.5 * (20 + 1.5 * STEPS), down)
    )
    assert_track(track(), np.column_stack([STEPS / 5, points]))


@pytest.mark.parametrize(
    ("start", "tags", "options"),
    [
        (86_399.5, {"AcquisitionDate": "20260101"}, []),
        (3599.5, {"InstanceNumber": None, "SOPInstanceUID": "1.2.3"}, []),
        (0, {"AcquisitionTime": None, "AcquisitionDateTime": lambda n: f"20260101{time_text(n / 5)}-0500"}, []),
        (0, {"AcquisitionTime": "120000", "TriggerTime": lambda n: 200 * n + 30}, []),
        (0, {"AcquisitionTime": None}, ["--rate", 5]),
        (0, {"SeriesNumber": lambda n: 20 + n, "InstanceNumber": 1}, []),
    ],
    ids=["midnight", "anonymised", "date and time", "trigger", "rate", "a series for each frame"],
)
def test_times_are_found_wherever_the_scanner_put_them(track, tmp_path, start, tags, options):
    write_series(tmp_path / "cine", spot_frames(), start + STEPS / 5, **tags)
    assert_track(track(*options), expected())


def test_a_multi_frame_file_gives_the_same_track(track, tmp_path):
    def item(**values):
        dataset = Dataset()
        dataset.update(values)
        return [dataset]

    write_series(tmp_path / "cine", [np.stack(spot_frames())], [0], PixelSpacing=None, ImagePositionPatient=None)
    dataset = pydicom.dcmread(path := tmp_path / "cine" / "IM7_0")
    dataset.SharedFunctionalGroupsSequence = item(PixelMeasuresSequence=item(PixelSpacing=[1.8, 1.8]))
    dataset.PerFrameFunctionalGroupsSequence = [
        item(
            PlanePositionSequence=item(ImagePositionPatient=[-45, -120, 150]),
            FrameContentSequence=item(FrameAcquisitionDateTime="20260101" + time_text(n / 5)),
        )[0]
        for n in STEPS
    ]
    dataset.save_as(path)
    assert_track(track(), expected())


def test_a_poor_match_or_a_damaged_file_leaves_an_empty_row(track, tmp_path):
    frames = spot_frames()
    frames[2] = np.random.default_rng(0).integers(400, 600, frames[2].shape, dtype=np.uint16)
    write_series(tmp_path / "cine", frames, STEPS / 5)
    fifth = next(path for path in (tmp_path / "cine").iterdir() if pydicom.dcmread(path).InstanceNumber == 5)
    fifth.write_bytes(fifth.read_bytes()[:-999])
    wanted = expected()
    wanted[[2, 4], 1:] = np.nan
    assert_track(track(), wanted)


def test_several_series_or_slices_must_be_chosen_between(track, tmp_path):
    write_series(tmp_path / "cine", spot_frames(), STEPS, SeriesNumber=3)
    orientations = [[1, 0, 0, 0, 0, -1], [0, 1, 0, 0, 0, -1]]
    interleaved = np.repeat(spot_frames(), 2, axis=0)
    write_series(
        tmp_path / "cine", interleaved, np.arange(12) / 10, ImageOrientationPatient=lambda n: orientations[n % 2]
    )
    assert "--series NUMBER: there are series 3 (6 frames)" in track()
    assert "--slice from 0 to 1" in track("--series", 7)
    assert_track(track("--series", 7, "--slice", 1), expected())


@pytest.mark.parametrize(
    ("tags", "box", "message"),
    [
        ({}, "40,60,20,40", "48 rows and 64 columns"),
        ({}, "12,29,20", "TOP,BOTTOM,LEFT,RIGHT"),
        ({"AcquisitionTime": "120000"}, BOX, "--rate"),
        ({"PixelSpacing": None}, BOX, "pixel spacing is missing"),
        ({"ImageOrientationPatient": [0] * 6}, BOX, "orientation is unknown"),
    ],
)
def test_a_mistake_gets_one_line(track, tmp_path, tags, box, message):
    write_series(tmp_path / "cine", spot_frames(), STEPS / 5, **tags)
    assert message in track(box=box)


def test_an_input_is_never_overwritten(track, tmp_path):
    write_series(tmp_path / "cine", spot_frames(), STEPS / 5)
    before = (tmp_path / "cine" / "IM7_2").read_bytes()
    assert "overwrite" in track("--out", tmp_path / "cine" / "IM7_2")
    assert (tmp_path / "cine" / "IM7_2").read_bytes() == before
