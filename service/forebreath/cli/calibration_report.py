"""What `forebreath calibrate` prints."""

import json
import math
import shlex
from statistics import fmean

from forebreath_adapters.calibration import AxisFit, Calibration
from forebreath_adapters.mri.settings import SCALE_RANGE

Results = dict[str, Calibration]  # By stream; "" if the track names none.

VERSION = 1
SIGNIFICANCE = 3  # Standard errors. A smaller departure from a scale of 1 is left alone,
MIN_SCALE_ERROR = 0.02  # and so is one below this.


def _pooled(estimates: list[tuple[float, float]]) -> tuple[float, float]:
    """The mean of the streams' values, weighted by their standard errors, and its own error."""
    values, weights = [value for value, _ in estimates], [error**-2 for _, error in estimates]
    return fmean(values, weights), sum(weights) ** -0.5


def _correction(results: Results, axis: str) -> float:
    """The factor that undoes the gain along an axis."""
    fits = [fit for result in results.values() for fit in result.axes if fit.axis == axis]
    gain, error = _pooled([(fit.gain, fit.gain_error) for fit in fits if fit.gain and fit.gain_error] or [(1, 1)])
    return math.copysign(1, gain) if abs(abs(gain) - 1) < max(SIGNIFICANCE * error, MIN_SCALE_ERROR) else 1 / gain


def _advice(results: Results) -> tuple[str, list[str]]:
    """Options for `forebreath scanner`, and warnings."""
    delay, error = _pooled([(result.delay, result.delay_error) for result in results.values()])
    options, warnings = [f"--delay {max(delay, 0):.3f}"], []
    if delay < -max(SIGNIFICANCE * error, 0.005):
        warnings.append("The track leads the reference: it was recorded with too long a --delay, or the clocks differ.")
    factors = {axis: _correction(results, axis) for axis in "xyz"}
    if not all(SCALE_RANGE[0] <= abs(factor) <= SCALE_RANGE[1] for factor in factors.values()):
        warnings.append("A scale is too far from 1 to correct: check --unit and --axes, and what the template holds.")
        factors = dict.fromkeys(factors, 1.0)
    if set(factors.values()) != {1}:
        options.append("--scale=" + ",".join(f"{round(factor, 3):g}" for factor in factors.values()))
    if min(factors.values()) < 0:
        warnings.append("An axis is mirrored. Before you correct it, check that the reference is in LPS (--axes).")
    for name, result in results.items():
        sigma = math.sqrt(fmean(fit.variance * factors[fit.axis] ** 2 for fit in result.axes))
        options.append("--sigma " + shlex.quote(f"{name if name and name.isprintable() else 'cine'}={sigma:.2f}"))
    return " ".join(options), warnings


def _row(fit: AxisFit) -> str:
    if fit.gain is None:
        sign, scale = "unknown", "too little motion"
    else:
        sign, scale = "mirrored" if fit.gain < 0 else "right", f"{abs(fit.gain):.3f} ± {fit.gain_error:.3f}"
    return f"  {fit.axis:<6}{sign:<10}{scale:<19}{fit.offset:z8.2f} mm{fit.variance:13.3f} mm²"


def as_text(results: Results, notes: list[str]) -> str:
    lines = []
    for name, result in results.items():
        lines += [
            f"{f'Stream {name!r}' if name else 'Track'}: {result.samples} samples, {result.outliers} of them outliers",
            f"  delay {1000 * result.delay:z.1f} ± {1000 * result.delay_error:.1f} ms",
            f"  {'axis':<6}{'sign':<10}{'scale':<19}{'offset':>11}{'noise variance':>17}",
            *map(_row, result.axes),
            "",
        ]
    options, warnings = _advice(results)
    heading = "Settings for 'forebreath scanner', if the track was recorded with --delay 0 and no --scale:"
    return "\n".join([*lines, *notes, *warnings, heading, f"  {options}"])


def as_json(results: Results, notes: list[str]) -> str:
    options, warnings = _advice(results)
    streams = {
        name: {**result._asdict(), "axes": {fit.axis: fit._asdict() for fit in result.axes}}
        for name, result in results.items()
    }
    return json.dumps({"v": VERSION, "streams": streams, "settings": options, "notes": notes + warnings}, indent=2)
