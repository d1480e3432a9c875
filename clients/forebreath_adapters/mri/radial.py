"""Gridding reconstruction of radial spokes: density weights, an adjoint NUFFT, and the coils' root sum of squares."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

import finufft
import numpy as np
from numpy.typing import NDArray

from forebreath_adapters.mri.geometry import Pixels

Complex = NDArray[np.complex64]

FFTW_MEASURE, FFTW_ESTIMATE = 0, 64
NUFFT_TOLERANCE = 1e-2  # The narrowest useful kernel. Magnitude images then differ from exact ones by under 0.1%.
PRIOR_FRAMES = 11  # More leave moving edges blurred in the prior; fewer leave streaks in it.
MAX_UNEXPLAINED = 0.5  # Of a frame's energy, by the prior. Breathing and noise leave a tenth or less.
MIN_ANGLE_SETS = 4  # Among the prior's frames, for it to have few streaks of its own.
CENTRE_RADIUS = 1 / 6  # In samples. It makes the sum along a spoke exact to second order (Euler–Maclaurin).


@dataclass(frozen=True, slots=True)
class Spoke:
    """One straight readout through the centre of k-space. The signal is ∫ m(x) exp(−2πi k·x) dx."""

    t: float
    k: NDArray[np.float32]  # (samples, 2) along read and phase, in cycles per mm
    data: Complex  # (coils, samples)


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


def _combine(images: Complex) -> Pixels:
    parts = images.view(np.float32)
    squares = np.einsum("cij,cij->ij", parts, parts)
    return np.asarray(np.sqrt(squares[:, ::2] + squares[:, 1::2]))


class Reconstructor:
    """Makes images of `size`² pixels over `field_of_view` mm, from the samples that resolve `matrix`²:  x = AᴴWy.

    Rows run along the phase direction and columns along the read direction; the slice's centre is at pixel
    `size // 2`. One thread at a time may use it.
    """

    _planning = FFTW_ESTIMATE

    def __init__(self, field_of_view: float, matrix: int, size: int, coils: int) -> None:
        self._limit = matrix / (2 * field_of_view)
        self._pixel = np.float32(field_of_view / size)
        # A second thread gives rare stalls of many frames, and the small grid halves the FFT's time.
        options = {"nthreads": 1, "upsampfac": 1.25, "spread_sort": 0, "fftw": self._planning}
        self._plan = finufft.Plan(1, (size, size), coils, eps=NUFFT_TOLERANCE, isign=1, dtype="complex64", **options)
        self._images = np.empty((coils, size, size), np.complex64)

    def _load(self, spokes: Sequence[Spoke]) -> tuple[Complex, NDArray[np.float32]]:
        """Sets the plan's points, and gives the samples y and their weights W, shape (spokes, samples)."""
        inside = np.flatnonzero(np.hypot(*spokes[0].k.T) <= self._limit * 1.0001)
        kept = slice(inside[0], inside[-1] + 1) if len(inside) > 1 else slice(None)
        k = np.stack([spoke.k[kept] for spoke in spokes])
        radians = k * (2 * np.pi * self._pixel)
        self._plan.setpts(radians[..., 1].ravel(), radians[..., 0].ravel())
        data = np.stack([spoke.data[:, kept] for spoke in spokes], axis=1)
        return data.reshape(len(data), -1), density_weights(k)

    def __call__(self, spokes: Sequence[Spoke]) -> Pixels:
        data, weights = self._load(spokes)
        data *= weights.ravel()
        return _combine(self._plan.execute(data, out=self._images))


class PriorReconstructor(Reconstructor):
    """For frames of few spokes. Only the difference from a prior p is gridded:  x = p + AᴴW(y − Ap).

    That removes the streaks of whatever has not moved, while even a few spokes image a small, moved target fully.
    The prior is a weighted mean of the frames before. Its weights start from zero smoothly, since a golden-angle
    frame's streaks are opposite to those of the last: with a sharp start they would make tracks lead by 20 ms.
    """

    _planning = FFTW_MEASURE  # A third of a second, once, for a third off every transform.

    def __init__(self, field_of_view: float, matrix: int, size: int, coils: int) -> None:
        super().__init__(field_of_view, matrix, size, coils)
        self._prior = np.zeros_like(self._images)
        self._history = np.zeros((PRIOR_FRAMES, *self._images.shape), np.complex64)
        self._shares = np.hanning(PRIOR_FRAMES + 2)[1:-1].astype(np.float32)
        self._shares /= self._shares.sum()
        self._frames = 0
        self._first_samples: deque[bytes] = deque(maxlen=PRIOR_FRAMES)

    def __call__(self, spokes: Sequence[Spoke]) -> Pixels:
        data, weights = self._load(spokes)
        # With the streaks gone, noise matters most, and it is least when all spokes count equally.
        weights = np.tile(weights.mean(axis=0), len(weights))
        self._weighted = data * weights
        difference = data - self._pixel**2 * self._plan.execute_adjoint(self._prior)
        weighted: Complex = np.multiply(difference, weights)
        # After a spike, or if the frames repeat their angles, the prior does more harm than good.
        self._first_samples.append(spokes[0].k[0].tobytes())
        varied = len(set(self._first_samples)) >= MIN_ANGLE_SETS
        if not varied or not np.vdot(difference, weighted).real < MAX_UNEXPLAINED * np.vdot(data, self._weighted).real:
            return _combine(self._plan.execute(self._weighted, out=self._images))
        self._plan.execute(weighted, out=self._images)
        self._images += self._prior
        return _combine(self._images)

    def update_prior(self) -> None:
        """With the last frame. It is a separate step so that it can wait until that frame's tracks have left."""
        self._plan.execute(self._weighted, out=self._history[self._frames % PRIOR_FRAMES])
        self._frames += 1
        rows = self._history.view(np.float32).reshape(PRIOR_FRAMES, -1)
        np.dot(np.roll(self._shares, self._frames), rows, out=self._prior.view(np.float32).reshape(-1))
