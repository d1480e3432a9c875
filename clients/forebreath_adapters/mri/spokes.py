"""Gives a slice's readouts their places in k-space, whether or not the scanner sends a trajectory."""

import math

import ismrmrd
import numpy as np
from numpy.typing import NDArray

from forebreath_adapters.mri.mrd import MAX_COILS, MAX_SAMPLES, Header, Readout
from forebreath_adapters.mri.radial import Spoke
from forebreath_adapters.mri.settings import ScannerSettings
from forebreath_client.errors import InputError

MIN_SAMPLES = 16
MAX_STRAY_SAMPLES = 2.0  # How far a spoke may pass from the centre; a correction of gradient delays is less.
MIN_SIDE_SHARE = 0.2  # Of a spoke's samples, on the shorter side of the centre.
RADIAL_TRAJECTORIES = ("radial", "goldenangle")
NOT_IMAGING = sum(
    1 << (flag - 1)
    for flag in (
        ismrmrd.ACQ_IS_NOISE_MEASUREMENT,
        ismrmrd.ACQ_IS_PARALLEL_CALIBRATION,
        ismrmrd.ACQ_IS_NAVIGATION_DATA,
        ismrmrd.ACQ_IS_PHASECORR_DATA,
        ismrmrd.ACQ_IS_HPFEEDBACK_DATA,
        ismrmrd.ACQ_IS_DUMMYSCAN_DATA,
        ismrmrd.ACQ_IS_RTFEEDBACK_DATA,
        ismrmrd.ACQ_IS_SURFACECOILCORRECTIONSCAN_DATA,
        ismrmrd.ACQ_IS_PHASE_STABILIZATION_REFERENCE,
        ismrmrd.ACQ_IS_PHASE_STABILIZATION,
    )
)


def is_radial(readout: Readout, header: Header) -> bool:
    """Whether it claims to be. A trajectory that is sent is checked later."""
    return header.trajectory in RADIAL_TRAJECTORIES or (
        header.trajectory != "cartesian" and readout.trajectory.shape[1] >= 2
    )


class SpokeLayout:
    """MRD leaves a trajectory's unit open, so a spoke's longer side is taken to reach the header's resolution."""

    def __init__(self, first: Readout, header: Header, settings: ScannerSettings) -> None:
        self.coils, samples = first.data.shape
        self._kept = slice(first.head.discard_pre, max(samples - first.head.discard_post, 0))
        indices = np.arange(samples, dtype=np.float32)[self._kept]
        if not (1 <= self.coils <= MAX_COILS and MIN_SAMPLES <= len(indices) <= MAX_SAMPLES):
            raise InputError(
                f"a spoke needs 1 to {MAX_COILS} coils and {MIN_SAMPLES} to {MAX_SAMPLES} samples, "
                f"not {self.coils} and {len(indices)}"
            )
        self._settings = settings
        self._line = -1
        self._earlier_lines = 0
        self._sent = first.trajectory.shape[1] >= 2
        if self._sent:
            unit, centre = _measure(first.trajectory[self._kept, :2])
        else:
            unit, centre = 1.0, (first.head.center_sample or samples // 2) - first.head.discard_pre
        sides = centre, len(indices) - 1 - centre
        if not min(sides) >= MIN_SIDE_SHARE * len(indices):
            raise InputError("the readouts are not straight, evenly sampled spokes through the centre of k-space")
        # A corrected trajectory is a sample or so off centre, which must not change the image's scale.
        half = len(indices) // 2 if abs(sides[0] - sides[1]) <= 1 + 2 * MAX_STRAY_SAMPLES else max(sides)
        step = 1 / (2 * header.resolution * half)
        self._to_cycles = np.float32(step / unit)
        self._radii = (indices - indices[0] - np.float32(centre)) * np.float32(step)
        self._limit = 1.1 * step * half

    def spoke(self, readout: Readout, t: float) -> Spoke | None:
        """None if its numbers are not usable."""
        k = readout.trajectory[self._kept, :2] if self._sent else self._from_counter(readout)
        data = readout.data[:, self._kept]
        if not np.vdot(data, data).real < 1e30:  # It would overflow single precision, or is not a number.
            return None
        if self._sent:
            if not self._limit / 2 < float(np.abs(k).max()) * float(self._to_cycles) < self._limit:
                return None
            k = k * self._to_cycles
        return Spoke(t, k, data.conj() if self._settings.conjugate else data)

    def _from_counter(self, readout: Readout) -> NDArray[np.float32]:
        """Where the line counter starts again, at 65,536 or with each repetition, the angles go on."""
        line = readout.head.idx.kspace_encode_step_1
        if line <= self._line:
            self._earlier_lines += self._line + 1
        self._line = line
        angle = math.radians((self._earlier_lines + line) * self._settings.angle_step)
        return np.outer(self._radii, np.array([math.cos(angle), math.sin(angle)], np.float32))


def _measure(trajectory: NDArray[np.float32]) -> tuple[float, float]:
    """The distance between samples and the place of the centre among them, or NaN if this is not a spoke."""
    if not np.isfinite(trajectory).all():
        return math.nan, math.nan
    first, last = trajectory[[0, -1]].astype(float)
    step = (last - first) / (len(trajectory) - 1)
    unit = float(np.linalg.norm(step))
    if not unit:
        return math.nan, math.nan
    centre = float(-first @ step) / unit**2
    ideal = (np.arange(len(trajectory)) - centre)[:, None] * step
    return (unit, centre) if np.abs(trajectory - ideal).max() <= MAX_STRAY_SAMPLES * unit else (math.nan, math.nan)
