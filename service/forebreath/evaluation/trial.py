"""The unit of work: one predictor on one trace in one scenario. It runs in any process, on any computer."""

import hashlib
import json
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path

import forebreath
import forebreath_client
import forebreath_sim
from forebreath.evaluation.metrics import Figures, Track, judge
from forebreath.evaluation.recorded import Course, rerun
from forebreath.evaluation.scenarios import Scenario
from forebreath.evaluation.simulated import simulate
from forebreath_client.errors import InputError
from forebreath_sim.waveform import Waveform

LIBRARIES = ("numpy", "scipy", "numba", "filterpy")


@cache
def code_digest() -> str:
    """Changes with any code, network weights or library that could change a figure."""
    service, client, simulator = (Path(p.__path__[0]) for p in (forebreath, forebreath_client, forebreath_sim))
    folders = [service / name for name in ("estimation", "predictors", "engine", "evaluation")]
    files = [file for folder in folders for file in sorted(folder.rglob("*")) if "__pycache__" not in file.parts]
    files += [client / "messages.py", client / "frames.py", simulator / "streams.py", simulator / "waveform.py"]
    digest = hashlib.sha256(repr([version(name) for name in LIBRARIES]).encode())
    for file in filter(Path.is_file, files):
        digest.update(hashlib.sha256(file.read_bytes()).digest())
    return digest.hexdigest()


def motion_digest(motion: Waveform | Course) -> str:
    if isinstance(motion, Course):
        content = json.dumps([motion.settings.model_dump(), motion.events, motion.references]).encode()
    else:
        content = repr((motion.positions.shape, motion.gaps)).encode() + motion.t.tobytes() + motion.positions.tobytes()
    return hashlib.sha256(content).hexdigest()


@dataclass(frozen=True)
class Scoring:
    seed: int = 0  # Of the added noise.
    warm_up: float = 36.0  # Seconds that are not scored: 200 images of the MRI paper.
    gate: float = 3.0  # Radius of the gating window, mm.


@dataclass(frozen=True)
class Outcome:
    figures: Figures | None
    problem: str = ""
    track: Track | None = None  # Only if it was asked for.


@dataclass(frozen=True)
class Trial:
    motion: Waveform | Course
    scenario: Scenario
    predictor: str
    scoring: Scoring
    code: str  # The `code_digest` of whoever asked.
    keep_track: bool = False

    def key(self, motion: str) -> str:
        """Names the result by all that it depends on. `motion` is the `motion_digest`."""
        parts = motion, self.scenario, self.predictor, self.scoring, self.code
        return hashlib.sha256(repr(parts).encode()).hexdigest()


def run_trial(trial: Trial) -> Outcome:
    if trial.code != code_digest():
        return Outcome(None, f"the worker has another version of forebreath, or of {', '.join(LIBRARIES)}")
    scenario, scoring = trial.scenario, trial.scoring
    try:
        if isinstance(trial.motion, Course):
            track = rerun(trial.motion, scenario.horizon, trial.predictor, scoring.warm_up)
        else:
            track = simulate(trial.motion, scenario, trial.predictor, scoring.seed, scoring.warm_up)
        return Outcome(judge(track, scoring.gate), track=track if trial.keep_track else None)
    except InputError as error:
        return Outcome(None, str(error))
    except Exception as error:  # One trace must not cost a night's work on the others.
        return Outcome(None, f"{trial.predictor} failed with {error!r}")
