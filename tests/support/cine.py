"""A synthetic sagittal liver cine with the faults of real ones, and a writer of DICOM series.

The liver stretches and slides along a still chest wall. Its vessels pulse, and come and go through the slice. Dark
bands and coil shading stay still, the first frames are bright with another contrast, and the noise is Rician.
"""

import numpy as np
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.uid import ExplicitVRLittleEndian, MRImageStorage, generate_uid
from scipy import ndimage
from scipy.special import expit

SHAPE = (160, 128)
PIXEL_MM = 1.8
PERIOD_S = 1 / 6
PATIENT = "Secret^Patient"


class LiverCine:
    def __init__(self, frames, amplitude=30.0, seed=0, noise=0.04, through=5.0):
        self.random = random = np.random.default_rng(seed)
        self.noise, self.through = noise, through
        self.t = np.arange(frames) * PERIOD_S
        phase = np.pi * (self.t / 4.2 + 0.15 * np.sin(self.t / 3)) + random.uniform(0, np.pi)
        self.breath = np.sin(phase) ** 4 * (0.8 + 0.2 * np.sin(self.t / 2.3 + random.uniform(0, 6)))
        self.amplitude = amplitude / PIXEL_MM
        self.grid = np.indices(SHAPE, dtype=float)
        count = 70
        self.vessels = np.column_stack(
            [
                random.uniform(52, 130, count),  # row
                random.uniform(20, 108, count),  # column
                random.normal(0, 4, count),  # mm off the slice
                0.7 + random.exponential(0.5, count),  # radius in pixels
                random.uniform(1, 2.5, count),  # elongation
                random.uniform(0, np.pi, count),  # direction
                random.uniform(0, 2 * np.pi, count),  # cardiac phase
            ]
        )
        self.texture = 0.25 * ndimage.gaussian_filter(random.standard_normal(SHAPE), 2)

    def _shift(self, row, column, frame):
        """Of the tissue now at (row, column). The dome and the back move most."""
        share = (1 - (row - 45) / 330) * (1 + (column - 64) / 400)
        return self.breath[frame] * self.amplitude * np.array([share, -0.25 * share + (row - 80) / 700])

    def follow(self, pixel):
        """Where the tissue at `pixel` in the first frame is in each frame."""
        rest = np.subtract(pixel, self._shift(*pixel, 0))
        track = np.tile(rest, (len(self.t), 1))
        for _ in range(12):
            track = rest + self._shift(*track.T, slice(None)).T
        return track

    def frame(self, index):
        t, breath = self.t[index], self.breath[index]
        rows, columns = self.grid
        rest_rows, rest_columns = self.grid - self._shift(rows, columns, index)
        liver = expit(1.5 * (rest_rows - 42 - ((rest_columns - 62) / 9) ** 2))
        transient = np.exp(-index / 1.5)
        tissue = (
            0.3
            * (1 + 1.8 * transient)
            * (1 + ndimage.map_coordinates(self.texture, [rest_rows, rest_columns], order=1))
        )
        for row, column, depth, radius, elongation, angle, beat in self.vessels:
            near = np.s_[max(0, int(row) - 12) : int(row) + 32, max(0, int(column) - 18) : int(column) + 14]
            down, across = rest_rows[near] - row, rest_columns[near] - column
            along = down * np.cos(angle) + across * np.sin(angle)
            aside = across * np.cos(angle) - down * np.sin(angle)
            in_slice = np.exp(-((depth - self.through * (breath - 0.3)) ** 2) / 40)
            pulse = 1 + 0.5 * np.sin(2 * np.pi * 1.15 * t + beat)
            profile = np.exp(-((along / elongation) ** 2 + aside**2) / (2 * radius**2))
            tissue[near] += 0.45 * (1 - 0.6 * transient) * in_slice * pulse * profile
        inside = expit(2 * (48 - np.abs(columns - 64)))
        wall = expit(2 * (58 - np.abs(columns - 64))) * (0.7 + 0.3 * np.sin(rows / 2.5))
        image = inside * (0.03 + liver * tissue) + (1 - inside) * wall
        bands = 1 - 0.8 * np.exp(-((np.sin((rows + 0.004 * (columns - 40) ** 2 - 8 - 2 * breath) / 36) / 0.07) ** 2))
        image = image * bands * (0.7 + ((columns - 64) / 70) ** 2)
        noise = self.noise * self.random.standard_normal((2, *SHAPE))
        return np.rint(600 * np.hypot(image + noise[0], noise[1])).astype(np.uint16)


def time_text(seconds):
    microseconds = round(seconds % 86_400 * 1e6)
    minutes, rest = divmod(microseconds, 60_000_000)
    return f"{minutes // 60:02d}{minutes % 60:02d}{rest / 1e6:09.6f}"


def write_series(folder, images, times, **tags):
    """One sagittal frame a file, with no extension and not in name order. A tag given as None is left out."""
    folder.mkdir(exist_ok=True, parents=True)
    series = generate_uid()
    names = np.random.default_rng(0).permutation(len(times))
    for number, (image, t) in enumerate(zip(images, times, strict=True)):
        dataset = Dataset()
        dataset.file_meta = FileMetaDataset()
        dataset.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
        dataset.set_pixel_data(image, "MONOCHROME2", 16)
        values = {
            "SOPClassUID": MRImageStorage,
            "PatientName": PATIENT,
            "SeriesInstanceUID": series,
            "SeriesNumber": 7,
            "InstanceNumber": number + 1,
            "AcquisitionTime": time_text(t),
            "ImagePositionPatient": [-45.0, -120.0, 150.0],
            "ImageOrientationPatient": [0, 1, 0, 0, 0, -1],
            "PixelSpacing": [PIXEL_MM, PIXEL_MM],
            "SliceThickness": 8,
        } | tags
        for keyword, value in values.items():
            if value is not None:
                setattr(dataset, keyword, value(number) if callable(value) else value)
        dataset.save_as(folder / f"IM{dataset.SeriesNumber}_{names[number]}", enforce_file_format=True)
