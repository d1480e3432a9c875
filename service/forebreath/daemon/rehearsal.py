"""Keeps the hot path in the processor's caches while the loop waits.

After ten idle milliseconds a measurement takes several times as long as one that follows another at once, since
code and tables must come back from memory. So the waiting loop runs made-up measurements through an engine of
its own, which shares no state with the real one. Nothing of it is published, counted or recorded.
"""

import math
import random

import msgpack

from forebreath.engine.core import Engine
from forebreath.engine.settings import EngineSettings
from forebreath_client import wire
from forebreath_client.validation import parse_measurement

# The published predictors take long enough for a rehearsal to be in a real measurement's way.
REHEARSED_PREDICTORS = ("forebreath", "filter")
STEP_S = 0.05
STEPS = 100_000  # Then it starts afresh, so that nothing in it can grow for ever.


class Rehearsal:
    def __init__(self, settings: EngineSettings) -> None:
        self._settings = settings
        self._pack = msgpack.Packer().pack
        self._step = 0

    def __call__(self) -> None:
        if self._step == 0:
            self._engine = Engine(self._settings, "rehearsal")
        t, self._step = self._step * STEP_S, (self._step + 1) % STEPS
        position = [random.random(), random.random(), 8 * math.sin(t) + random.random()]
        payload = self._pack({"v": 1, "target": "-", "stream": "-", "t": t, "position": position, "frame": "LPS"})
        self._pack(self._engine.measure(parse_measurement(wire.track_topic("-"), payload), t))
