"""What is believed of one axis's parameters before the fit: independent log-normals around the data's own scales."""

from typing import NamedTuple

import numpy as np

from forebreath.estimation.jit import Array, Record, Records
from forebreath.estimation.layout import NO_OFFSET

SLOWEST_HZ, FASTEST_HZ = 0.04, 0.9  # From a 25 s breath to a small child's.
SPECTRUM_STEP_S = 0.2
SPECTRUM_SIZE = 2048
NOISE_FLOOR_MM2 = 0.02**2  # No tracker is believed to be better than this.
MOTION_FLOOR_MM2 = 0.03**2  # An axis that has never moved may still do so.
DRIFT_OMEGA = 0.15
TYPICAL_OMEGA = 1.5
TYPICAL_VARIANCE_MM2 = 30.0
TYPICAL_WANDER = 0.01  # mm²/s: an offset moves about 1 mm in 100 s.

# For drift, breathing and its harmonics: the median, and the log standard deviation.
HARMONIC, OMEGA_SPREAD = np.array([0, 1, 2, 3]), np.array([1, 0.25, 0.25, 0.35])
ZETA, ZETA_SPREAD = np.array([2, 0.12, 0.2, 0.4]), np.array([0.7, 0.8, 0.8, 0.8])
SHARE, SHARE_SPREAD = np.array([0.1, 0.8, 0.08, 0.01]), np.array([1.5, 1, 1.5, 1.5])
NOISE_SPREAD, TRUST_SPREAD, GAIN_SPREAD, WANDER_SPREAD = 1.5, 1.0, 0.2, 1.0
LAG_SPREAD_S = 0.03  # The lag alone is normal, about 0.


class Prior(NamedTuple):
    field: str
    number: int  # Of the oscillator or the stream.
    median: float
    spread: float
    floor: float = 0.0


def set_untrained(axis: Record) -> None:
    """A broad model that follows any breathing, if loosely."""
    axis["omega"] = np.maximum(HARMONIC * TYPICAL_OMEGA, DRIFT_OMEGA)
    axis["zeta"] = np.maximum(ZETA, 0.3)
    axis["variance"] = SHARE * TYPICAL_VARIANCE_MM2
    axis["noise"], axis["trust"], axis["gain"], axis["lag"], axis["wander"] = 2.0, 1.0, 1.0, 0.0, TYPICAL_WANDER


def breathing_omega(t: Array, z: Array) -> float:
    """The spectral peak in rad/s. Weighting by frequency keeps drift from being taken for a very slow breath."""
    grid = np.arange(t[0], t[-1] + SPECTRUM_STEP_S, SPECTRUM_STEP_S)
    # Differences of the running integral average each step's samples, so fast noise does not alias.
    area = np.concatenate([[0], np.cumsum(np.diff(t) * (z[1:] + z[:-1]) / 2)])
    even = np.diff(np.interp(grid, t, area))
    if len(even) < 4:
        return TYPICAL_OMEGA
    hertz = np.fft.rfftfreq(SPECTRUM_SIZE, SPECTRUM_STEP_S)
    power = np.abs(np.fft.rfft(even - even.mean(), SPECTRUM_SIZE)) ** 2 * hertz
    power = np.convolve(power, np.hanning(9), mode="same")
    band = (hertz >= SLOWEST_HZ) & (hertz <= FASTEST_HZ)
    return float(2 * np.pi * hertz[band][power[band].argmax()])


def _noise_guess(z: Array) -> float:
    """From third differences, which hold little of the motion and 20 times the noise's variance."""
    if len(z) < 8:
        return 1.0
    return max(float(np.median(np.abs(np.diff(z, 3))) / 0.6745) ** 2 / 20, NOISE_FLOOR_MM2)


def priors(axis: Record, samples: Records, z: Array, omega: float, main: Record | None) -> list[Prior]:
    """For the centred coordinates `z`. A minor axis expects the gains and lags found on the `main` one."""
    result, noise = [], 0.0
    for stream in map(int, np.unique(samples["stream"])):
        own = samples["stream"] == stream
        guess, stated = _noise_guess(z[own]), float(np.mean(samples["sigma"][own] ** 2))
        noise += guess * own.mean()
        if stated > 0:
            result.append(Prior("trust", stream, 1.0, TRUST_SPREAD))
        result.append(Prior("noise", stream, guess / 4 if stated > 0 else guess, NOISE_SPREAD, NOISE_FLOOR_MM2))
        if axis["offset"][stream] != NO_OFFSET:
            gain, lag = (1.0, 0.0) if main is None else (main["gain"][stream], main["lag"][stream])
            result.append(Prior("gain", stream, gain, GAIN_SPREAD))
            result.append(Prior("lag", stream, lag, LAG_SPREAD_S))
            result.append(Prior("wander", stream, TYPICAL_WANDER, WANDER_SPREAD))
    variance = max(float(z.var()) - noise, 0.05 * float(z.var()), MOTION_FLOOR_MM2)
    for k, harmonic in enumerate(HARMONIC):
        result.append(Prior("omega", k, harmonic * omega or DRIFT_OMEGA, OMEGA_SPREAD[k]))
        result.append(Prior("zeta", k, ZETA[k], ZETA_SPREAD[k]))
        result.append(Prior("variance", k, SHARE[k] * variance, SHARE_SPREAD[k]))
    return result
