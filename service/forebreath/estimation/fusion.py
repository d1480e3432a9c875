"""The multi-rate filter: samples of any streams, in any order, fused exactly.

Samples are kept in order of their stamps, with the belief after each of the newest. A late one is put in
its place and the steps after it are run again, so the result is that of an in-order run.
"""

import math
from typing import Any

import numpy as np

from forebreath.estimation import axes
from forebreath.estimation.adaptation import adapt, follow_trend, go_blind
from forebreath.estimation.jit import Array, Records, kernel
from forebreath.estimation.kalman import forget_level, predict, sample_variance, update
from forebreath.estimation.layout import AXIS, BELIEF, HELD, INTERVAL, NO_OFFSET, OFFSETS, SAMPLE, STATES, STEP, USED
from forebreath.estimation.oscillators import FOREVER_S, discretise_bank
from forebreath.estimation.priors import set_untrained

REWIND = 256  # How many samples back a late one may land.
CAPACITY = 12_000  # Samples kept for training: 90 s at 100 Hz, when just trimmed.
TRIMMED = 9_500
CATCH_UP = 1_000  # A new model is run over this many samples before it takes over,
MIN_REFERENCES = 4  # and over at least this many of a reference, which fix the level.


@kernel
def run(model: Records, samples: Records, beliefs: Records, first: int, count: int, afresh: bool) -> None:
    """Filters samples `first` to `count` − 1, from the belief before them or `afresh`. `beliefs` is a ring."""
    intervals = np.empty(1, INTERVAL)
    for a in range(3):
        axis = model[a]
        if not axis.measured:
            continue
        for n in range(first, count):
            sample, belief, start = samples[n], beliefs[n % REWIND, a], afresh and n == first
            if start:
                belief.bias = belief.agitation = belief.blind = 0.0
                for i in range(STATES):
                    belief.x[i] = 0.0
                    for j in range(STATES):
                        belief.P[i, j] = 0.0
            else:
                beliefs[n % REWIND, a] = beliefs[(n - 1) % REWIND, a]
            dt = FOREVER_S if start else sample.t - samples[n - 1].t
            discretise_bank(intervals[0], axis, dt)
            predict(belief, axis, intervals[0], math.exp(belief.agitation))
            follow_trend(belief, dt)
            if start or sample.kind == STEP:
                forget_level(belief)
            belief.innovation = belief.S = 0.0
            if sample.kind == HELD:
                continue
            noise = sample_variance(axis, sample) if axis.seen[sample["view"]] else math.inf
            go_blind(belief, noise, dt)
            if noise < math.inf:
                update(belief, axis, sample)
                adapt(belief, noise, dt)


@kernel
def _insert(
    model: Records,
    samples: Records,
    beliefs: Records,
    count: int,
    t: float,
    x: float,
    y: float,
    z: float,
    window: float,
    sigma: float,
    stream: int,
    view: int,
) -> tuple[int, float, float]:
    """Gives the new sample's index, and its innovation's size in mm and in standard deviations."""
    index = count
    while index > 0 and samples[index - 1].t > t:
        samples[index] = samples[index - 1]
        index -= 1
    sample = samples[index]
    sample.t, sample.window, sample.sigma = t, window, sigma
    sample.stream, sample["view"], sample.kind = stream, view, USED
    sample.position[0], sample.position[1], sample.position[2] = x, y, z
    run(model, samples, beliefs, index, count + 1, index == 0)
    size = deviations = 0.0
    for a in range(3):
        belief = beliefs[index % REWIND, a]
        if model[a].measured and belief.S > 0:
            size += belief.innovation**2
            deviations += belief.innovation**2 / belief.S
    return index, math.sqrt(size), math.sqrt(deviations)


class MultiRateFilter:
    """Streams and views are numbered in the order that they were added."""

    def __init__(self) -> None:
        self.model: Records = np.zeros(3, AXIS)
        self.samples: Records = np.zeros(CAPACITY, SAMPLE)
        self.beliefs: Records = np.zeros((REWIND, 3), BELIEF)
        self.count = 0
        self.views: list[Array] = []
        self._references: list[bool] = []
        self._referenced_views: set[int] = set()
        self.model["direction"] = np.eye(3)
        for axis in self.model:
            set_untrained(axis)

    def add_stream(self, reference: bool) -> int:
        self._references.append(reference)
        return len(self._references) - 1

    def add_view(self, view: Array) -> None:
        """Takes a view that commutes with the others. If the axes must turn, each gets the widest one's model."""
        self.views.append(view)
        if not axes.suits(self.model["direction"], self.views):
            self.model[:] = self.model[self.model["variance"].sum(axis=1).argmax()].copy()
            self.model["direction"] = axes.common_basis(self.views)

    def connect(self, stream: int, view: int) -> None:
        """To be called before a stream's first sample in a view."""
        if self._references[stream]:
            self._referenced_views.add(view)
        seen = axes.sees(self.model["direction"], self.views)
        self.model["seen"][:, : len(self.views)] = seen
        self.model["measured"] = seen.any(axis=1)
        # Along an axis that no reference sees, there is nothing to calibrate against.
        calibrated = [index for index, reference in enumerate(self._references) if not reference]
        for slot, index in enumerate(calibrated, OFFSETS):
            self.model["offset"][:, index] = np.where(self.referenced(), slot, NO_OFFSET)
        self._catch_up()

    def referenced(self) -> Any:
        """For each axis, whether a reference measures it."""
        return self.model["seen"][:, sorted(self._referenced_views)].any(axis=1)

    def adopt(self, parameters: dict[str, Any]) -> bool:
        """Swaps the model in, unless a view that came during the fit rules its axes out."""
        basis = np.array(parameters["direction"])
        seen = self.model["seen"][:, : len(self.views)]
        if not (axes.suits(basis, self.views) and np.array_equal(axes.sees(basis, self.views), seen)):
            return False
        for name, values in parameters.items():
            self.model[name] = values
        self._catch_up()
        return True

    def _catch_up(self) -> None:
        references = np.flatnonzero(np.array(self._references)[self.samples["stream"][: self.count]])
        first = min([max(self.count - CATCH_UP, 0), *references[-MIN_REFERENCES:].tolist()])
        run(self.model, self.samples, self.beliefs, first, self.count, True)

    def reaches(self, t: float) -> bool:
        """Whether a sample stamped `t` can still be put in its place."""
        return self.count < REWIND - 2 or bool(t >= self.samples["t"][self.count - REWIND + 2])

    def insert(
        self, t: float, x: float, y: float, z: float, window: float, sigma: float, stream: int, view: int
    ) -> tuple[int, float, float]:
        """Fuses a sample. Gives its index, and its innovation's size in mm and in standard deviations."""
        if self.count == CAPACITY:
            # Dropping whole turns of the ring keeps each belief with its sample.
            dropped = (CAPACITY - TRIMMED) // REWIND * REWIND
            self.samples[:-dropped] = self.samples[dropped:]
            self.count -= dropped
        self.count += 1
        return _insert(self.model, self.samples, self.beliefs, self.count - 1, t, x, y, z, window, sigma, stream, view)

    def innovation(self, index: int) -> Array:
        """How far the sample lay from where those before it led the filter to expect it."""
        return np.asarray(self.beliefs["innovation"][index % REWIND] * self.model["measured"] @ self.model["direction"])

    def find(self, t: float, stream: int) -> int | None:
        """A sample's index, if it can still be rewound to."""
        first = max(self.count - REWIND + 1, 0)
        recent = self.samples[first : self.count]
        matches = np.flatnonzero((recent["t"] == t) & (recent["stream"] == stream))
        return first + int(matches[0]) if len(matches) else None

    def mark(self, index: int, kind: int) -> None:
        """Changes what is done with a recent sample, and runs the steps after it again."""
        self.samples["kind"][index] = kind
        run(self.model, self.samples, self.beliefs, index, self.count, index == 0)

    def since(self, t: float) -> Records:
        """A copy of the samples from `t` on."""
        return self.samples[np.searchsorted(self.samples["t"][: self.count], t) : self.count].copy()
