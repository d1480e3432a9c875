"""Depth profiles of the particles that proton spots give off, and the checks that every profile passes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[np.float64]

PARTICLES = ("neutrons", "gammas")
MIN_BINS = 4  # The coefficients of one cubic piece.
MAX_BINS = 4096  # 0.1 mm bins over a whole patient.
MAX_MM = 1e4  # No depth or shift is ten metres.
MAX_COUNT = 1e15  # Of particles or protons. Above this, floats stop holding whole numbers.
BIN_TOLERANCE = 0.01  # Of a bin's width: centres that were rounded for a file are still the same bins.


class RangeError(ValueError):
    """Profiles, settings or a model file that cannot be used. The message is one line, for the user."""


@dataclass(frozen=True, init=False, eq=False)
class Profiles:
    """The profiles of some spots, on common bins.

    `depth` (bins,) holds the bins' centres in mm, rising evenly. `counts` maps "neutrons", "gammas" or both to raw
    counts, (spots, bins). `protons` is the number delivered, for all spots or for each. `names` label the spots.
    """

    depth: Array
    counts: dict[str, Array]
    protons: Array
    names: Sequence[str]

    def __init__(
        self, depth: ArrayLike, counts: Mapping[str, ArrayLike], protons: ArrayLike, names: Sequence[str] | None = None
    ) -> None:
        if not counts or not set(counts) <= set(PARTICLES):
            raise RangeError(f"give the counts of 'neutrons', 'gammas' or both, not of {list(counts)}")
        arrays = {name: np.atleast_2d(np.asarray(counts[name], float)) for name in PARTICLES if name in counts}
        spots = len(next(iter(arrays.values())))
        if not spots:
            raise RangeError("there are no spots")
        if np.shape(protons) not in ((), (spots,)) or (names is not None and len(names) != spots):
            raise RangeError(f"give one number of protons and one name for each of the {spots} spots")
        vars(self).update(
            depth=checked_depth(depth),
            counts=arrays,
            protons=np.full(spots, protons, float),
            names=[str(number + 1) for number in range(spots)] if names is None else names,
        )
        self._require((self.protons >= 1) & (self.protons <= MAX_COUNT), f"protons must be from 1 to {MAX_COUNT:g}")
        for particle, values in arrays.items():
            if values.shape != (spots, len(self.depth)):
                raise RangeError(f"the {particle} have the shape {values.shape}, not {(spots, len(self.depth))}")
            whole = (values >= 0) & (values <= MAX_COUNT) & (values == np.rint(values))
            self._require(
                whole.all(axis=1),
                f"the {particle} must be raw counts: whole numbers from 0, not normalised, smoothed or weighted",
            )
            totals = values.sum(axis=1)
            self._require(totals > 0, f"the profile of {particle} is empty")
            self._require(totals <= self.protons, f"there are more {particle} than protons; count single protons")

    def __len__(self) -> int:
        return len(self.protons)

    def _require(self, good: NDArray[np.bool_], problem: str) -> None:
        if not good.all():
            raise RangeError(f"spot {self.names[int(good.argmin())]!r}: {problem}")

    def of(self, particles: Sequence[str]) -> Array:
        """The counts of these particles, (particles, spots, bins)."""
        for particle in particles:
            if particle not in self.counts:
                raise RangeError(f"the model needs profiles of {particle}, and there are none")
        return np.array([self.counts[particle] for particle in particles])


def checked_depth(centres: ArrayLike) -> Array:
    depth = np.asarray(centres, float)
    if depth.ndim != 1 or not MIN_BINS <= len(depth) <= MAX_BINS:
        raise RangeError(f"a profile needs {MIN_BINS} to {MAX_BINS} depth bins, not {depth.size}")
    if not (np.abs(depth) <= MAX_MM).all():
        raise RangeError(f"depths must be in mm, within ±{MAX_MM:g}")
    if depth[-1] <= depth[0] or not same_bins(depth, depth[0] + bin_width(depth) * np.arange(len(depth))):
        raise RangeError("the depths must rise in even steps. List every bin once, those with no counts too")
    return depth


def bin_width(depth: Array) -> float:
    return float(depth[-1] - depth[0]) / (len(depth) - 1)


def same_bins(depth: Array, other: Array) -> bool:
    return len(depth) == len(other) and bool(np.abs(depth - other).max() <= BIN_TOLERANCE * bin_width(other))


def describe_bins(depth: Array) -> str:
    return f"{len(depth)} bins from {depth[0]:g} to {depth[-1]:g} mm"
