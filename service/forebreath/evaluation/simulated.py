"""Runs the engine on what a scenario's streams would report of a waveform."""

import zlib
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from forebreath.engine.offline import Rows, predict_rows
from forebreath.engine.settings import EngineSettings
from forebreath.evaluation.metrics import Track
from forebreath.evaluation.scenarios import Scenario
from forebreath.predictors.protocol import Array
from forebreath_sim.streams import sample_streams
from forebreath_sim.waveform import Waveform


def _in_gap(waveform: Waveform, t: Array) -> NDArray[np.bool_]:
    """Where a reader bridged a hole in the file, there is nothing to measure or to score against."""
    edges = np.ravel(waveform.gaps)
    return np.asarray(np.searchsorted(edges, t, "left") % 2 & np.searchsorted(edges, t, "right") % 2, dtype=bool)


def observe(waveform: Waveform, scenario: Scenario, seed: int) -> tuple[Waveform, Rows]:
    """The truth and its measurements. The noise follows from the motion, not from a file's name or place in a list."""
    if not scenario.all_axes:
        waveform = replace(waveform, positions=waveform.positions[:, [waveform.positions.std(axis=0).argmax()]])
    if not scenario.streams:
        position = np.where(_in_gap(waveform, waveform.t)[:, None], np.nan, waveform.positions)
        return waveform, Rows(waveform.t, position, arrival=waveform.t)
    micrometres = np.round(1000 * waveform.positions).astype("<i8")
    samples = sample_streams(waveform, scenario.streams, seed << 32 | zlib.crc32(micrometres.tobytes()))
    unseen = np.isin(samples.stream, scenario.withheld) | _in_gap(waveform, samples.t)
    position = np.where(unseen[:, None], np.nan, samples.position)
    return waveform, Rows(samples.t, position, samples.stream, samples.window, arrival=samples.arrival)


def simulate(waveform: Waveform, scenario: Scenario, predictor: str, seed: int, warm_up: float) -> Track:
    truth, rows = observe(waveform, scenario, seed)
    settings = EngineSettings(horizon=scenario.horizon, predictor=predictor)
    if {stream.name for stream in scenario.streams} - set(scenario.withheld) <= set(settings.calibrated_streams):
        settings = settings.model_copy(update={"calibrated_streams": ()})  # Alone, a stream is its own reference.
    out = predict_rows(rows, settings)
    kept = out.t <= truth.duration
    t, issued = out.t[kept], out.issued[kept]
    ok = np.array(out.status)[kept] == "ok"
    scored = (issued >= warm_up) & ~_in_gap(truth, issued) & ~_in_gap(truth, t)
    return Track(t, out.position[kept], truth.at(t), truth.at(issued), out.bound[kept], ok, scored)
