"""Gridding reconstruction of radial spokes: density weights, an adjoint NUFFT, and the coils' root sum of squares."""

from collections.abc import Sequence
from dataclasses import dataclass

import finufft
import numpy as np
from numpy.typing import NDArray

from forebreath_adapters.mri.geometry import Pixels

NUFFT_TOLERANCE = 1e-2  # The narrowest useful kernel. Magnitude images then differ from exact ones by under 0.1%.
PRIOR_GAIN = 0.1  # Each frame's share of the prior. Less leaves moving edges in it; more leaves streaks.
CENTRE_RADIUS = 1 / 6  # In samples. It makes the sum along a spoke exact to second order (Euler–Maclaurin).


@dataclass(frozen=True, slots=True)
class Spoke:
    """One straight readout through the centre of k-space. The signal is ∫ m(x) exp(−2πi k·x) dx."""

    t: float
    k: NDArray[np.float32]  # (samples, 2) along read and phase, in cycles per mm
    data: NDArray[np.complex64]  # (coils, samples)


def density_weights(k: NDArray[np.float32]) -> NDArray[np.float32]:
    """The area of k-space that each sample stands for, shape (spokes, samples), from angular Voronoi cells."""
    along = k[:, -1] - k[:, 0]
    step = np.linalg.norm(along[0]) / (k.shape[1] - 1)
    angles = np.arctan2(along[:, 1], along[:, 0]) % np.pi
    order = np.argsort(angles)
    gaps = np.diff(angles[order], append=angles[order[0]] + np.pi)
    widths = np.empty_like(angles)
    widths[order] = (gaps + np.roll(gaps, 1)) / 2
    radii = np.maximum(np.hypot(k[..., 0], k[..., 1]), CENTRE_RADIUS * step)
    return np.asarray(radii * (step * widths[:, None]), dtype=np.float32)


class Reconstructor:
    """Makes images of `size`² pixels over `field_of_view` mm, from the samples that resolve `matrix`².

    Rows run along the phase direction and columns along the read direction; the slice's centre is at pixel
    `size // 2`. One thread at a time may use it.

    With `prior`, only the difference from a running mean of earlier frames is gridded: x = p + AᴴW(y − Ap). That
    removes the streaks of whatever stands still. It adds no lag, since even a few spokes image a small change fully.
    """

    def __init__(self, field_of_view: float, matrix: int, size: int, coils: int, *, prior: bool = False) -> None:
        self._limit = matrix / (2 * field_of_view)
        self._pixel = np.float32(field_of_view / size)
        self._field_of_view = field_of_view
        # A second thread gives rare stalls of many frames, and the small grid halves the FFT's time.
        self._plan = finufft.Plan(
            1, (size, size), coils, eps=NUFFT_TOLERANCE, isign=1, dtype="complex64", nthreads=1, upsampfac=1.25
        )
        self._images = np.empty((coils, size, size), np.complex64)
        self._prior = np.zeros_like(self._images) if prior else None

    def __call__(self, spokes: Sequence[Spoke]) -> Pixels:
        inside = np.flatnonzero(np.hypot(*spokes[0].k.T) <= self._limit * 1.0001)
        kept = slice(inside[0], inside[-1] + 1)
        k = np.stack([spoke.k[kept] for spoke in spokes])
        data = np.stack([spoke.data[:, kept] for spoke in spokes], axis=1).reshape(len(self._images), -1)
        weights = density_weights(k).ravel()
        radians = k * (2 * np.pi * self._pixel)
        self._plan.setpts(radians[..., 1].ravel(), radians[..., 0].ravel())
        if self._prior is None:
            self._plan.execute(data * weights, out=self._images)
        else:
            data -= self._pixel**2 * self._plan.execute_adjoint(self._prior)
            change = self._plan.execute(data * weights)
            np.add(self._prior, change, out=self._images)
            # AᴴWA magnifies a lone spoke by its width in grid cells, and a gain above the inverse would diverge.
            magnification = weights.max() / np.linalg.norm(k[0, 1] - k[0, 0]) * self._field_of_view
            change *= np.float32(min(PRIOR_GAIN, 1 / magnification))
            self._prior += change
        parts = self._images.view(np.float32)
        squares = np.einsum("cij,cij->ij", parts, parts)
        return np.asarray(np.sqrt(squares[:, ::2] + squares[:, 1::2]))
