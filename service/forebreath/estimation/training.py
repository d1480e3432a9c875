"""One retraining: choose the axes, fit each, and keep only what is better than the model in use."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from forebreath.estimation.axes import centred, principal_basis
from forebreath.estimation.em import Likelihood, fit_axis
from forebreath.estimation.jit import Array, Record, Records
from forebreath.estimation.layout import BREATHING, HELD, MAX_STREAMS, MIN_SAMPLES, STEP, USED
from forebreath.estimation.priors import TYPICAL_OMEGA, breathing_omega, priors

MAX_SAMPLES = 1800  # Faster streams are thinned, so that a fit's cost is bounded.
RECENT_S = 15.0
WORSE_NATS = 5.0  # A candidate may lose this much on the recent samples by chance.
# After a surprise, the recent samples alone are fitted too. That fit wins if breathing has changed its rate.
CHANGED_NATS = 30.0
CHANGED_RATE = 1.4

PARAMETERS = ("direction", "omega", "zeta", "variance", "noise", "trust", "gain", "lag", "wander")


def _thinned(samples: Records) -> Records:
    """The samples in use, every k-th of each fast stream if there are too many. Steps are always kept."""
    samples = samples[samples["kind"] != HELD]
    keep = samples["kind"] == STEP
    streams, counts = np.unique(samples["stream"], return_counts=True)
    room = MAX_SAMPLES
    for done, index in enumerate(np.argsort(counts)):
        stride = -(-counts[index] // (room // (len(streams) - done)))
        own = np.flatnonzero(samples["stream"] == streams[index])[::stride]
        keep[own] = True
        room -= len(own)
    return samples[keep]


def _own_samples(axis: Record, samples: Records) -> Records:
    """Those that measure the axis, with each step moved on to the next of them."""
    rows = axis["seen"][samples["view"]] > 0
    own = samples[rows]
    own["kind"] = np.where(np.diff(np.cumsum(samples["kind"] == STEP)[rows], prepend=0) > 0, STEP, USED)
    return own


def _segments(samples: Records) -> Any:
    """Samples share a mean if they are of one stream, between the same steps."""
    return np.cumsum(samples["kind"] == STEP) * MAX_STREAMS + samples["stream"]


def _coordinates(axis: Record, samples: Records) -> Array:
    return centred(samples["position"] @ axis["direction"], _segments(samples))


def _fit_axes(axes: Records, samples: Records) -> tuple[Records, float, float]:
    """The fitted axes, the breathing's rate in rad/s, and the log-likelihood of the recent samples."""
    fitted, own = axes.copy(), [_own_samples(axis, samples) for axis in axes]
    z = {a: _coordinates(axes[a], own[a]) for a in range(3) if len(own[a]) >= MIN_SAMPLES}
    main, omega, score = None, TYPICAL_OMEGA, 0.0
    for a in sorted(z, key=lambda a: -z[a].var()):
        if main is None:
            omega = breathing_omega(own[a]["t"], z[a])
        likelihood, recent = Likelihood(own[a]), own[a]["t"] > samples["t"][-1] - RECENT_S
        candidate = fit_axis(axes[a], likelihood, priors(axes[a], own[a], z[a], omega, main))
        old, new = (float(likelihood.terms(axis)[recent].sum()) for axis in (axes[a], candidate))
        better = new > old - WORSE_NATS  # False for a fit that is not finite, too.
        if better:
            fitted[a] = candidate
        score += new if better else old
        if main is None:
            main = fitted[a]
    return fitted, omega, score


def _recent_score(axes: Records, samples: Records) -> float:
    owns = ((axis, _own_samples(axis, samples)) for axis in axes)
    recent = samples["t"][-1] - RECENT_S
    return sum(float(Likelihood(own).terms(axis)[own["t"] > recent].sum()) for axis, own in owns if len(own))


def train(axes: Records, views: Sequence[Array], samples: Records, surprised: bool) -> dict[str, Any] | None:
    """A model as plain values, or None if there are too few samples.

    Its `since` is the time from which breathing has been as the model says, if that has changed lately.
    """
    samples = _thinned(samples)
    if len(samples) < MIN_SAMPLES:
        return None
    axes = axes.copy()
    axes["direction"] = principal_basis(axes["direction"], views, samples, _segments(samples))
    fitted, omega, score = _fit_axes(axes, samples)
    since = None
    recent = samples[samples["t"] > samples["t"][-1] - RECENT_S]
    if surprised and MIN_SAMPLES <= len(recent) < len(samples) / 2:
        main = max(axes, key=lambda axis: axis["variance"][BREATHING] * axis["measured"])
        own = _own_samples(main, recent)
        if len(own) >= MIN_SAMPLES and _rate_changed(omega, breathing_omega(own["t"], _coordinates(main, own))):
            fresh = _fit_axes(fitted, recent)[0]
            if _recent_score(fresh, samples) > score + CHANGED_NATS:
                fitted, since = fresh, float(recent["t"][0])
    return {name: fitted[name].tolist() for name in PARAMETERS} | {"since": since}


def _rate_changed(before: float, after: float) -> bool:
    return max(before / after, after / before) > CHANGED_RATE
