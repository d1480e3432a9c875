"""Choosing three axes that can be filtered one by one.

A view is the subspace that a sample measures, held as its orthogonal projector. An axis must lie wholly
inside or wholly outside every view, which is possible exactly when the projectors commute.
"""

from collections.abc import Sequence
from itertools import permutations

import numpy as np
from numpy.typing import NDArray

from forebreath.estimation.jit import Array, Records

ALIGNED = 0.02  # Radians: directions this close count as the same, and this far from square as square.
CORRELATED = 0.1  # The axes are turned only when motion along two of them correlates this much.


def projector(directions: Sequence[Sequence[float]] | None) -> Array:
    if directions is None:
        return np.eye(3)
    span = np.linalg.qr(np.array(directions, dtype=float).T)[0]
    return np.asarray(span @ span.T)


def same_view(first: Array, second: Array) -> bool:
    return bool(np.abs(first - second).max() < ALIGNED)


def commute(first: Array, second: Array) -> bool:
    return same_view(first @ second, second @ first)


def sees(basis: Array, views: Sequence[Array]) -> NDArray[np.bool_]:
    """Whether each view (columns) measures each axis (rows of `basis`)."""
    return np.asarray(np.einsum("ai,vij,aj->av", basis, np.array(views), basis) > 0.5)


def suits(basis: Array, views: Sequence[Array]) -> bool:
    """Whether every axis lies inside or outside every view."""
    return all(commute(np.outer(axis, axis), view) for axis in basis for view in views)


def common_basis(views: Sequence[Array]) -> Array:
    """Axes, as rows, that suit commuting views."""
    if suits(np.eye(3), views):
        return np.eye(3)
    # Distinct weights give each combination of views its own eigenvalue.
    return np.asarray(np.linalg.eigh(sum(2.0**i * view for i, view in enumerate(views)))[1].T)


def principal_basis(basis: Array, views: Sequence[Array], samples: Records, segment: NDArray[np.intp]) -> Array:
    """Turns axes that the same views see into the samples' principal axes, each as near as may be to its old self.

    Samples of one `segment` share a mean.
    """
    seen, turned = sees(basis, views), basis.copy()
    for pattern in np.unique(seen, axis=0):
        group = np.flatnonzero((seen == pattern).all(axis=1))
        rows = pattern[samples["view"]]
        if len(group) < 2 or rows.sum() < 10:
            continue
        motion = centred(samples["position"][rows] @ basis[group].T, segment[rows])
        covariance = motion.T @ motion + 1e-9 * np.eye(len(group))
        spread = np.sqrt(np.diag(covariance))
        if np.abs(covariance / np.outer(spread, spread) - np.eye(len(group))).max() < CORRELATED:
            continue
        principal = np.linalg.eigh(covariance)[1].T
        nearest = max((principal[list(order)] for order in permutations(range(len(group)))), key=_closeness)
        turned[group] = np.copysign(1, np.diag(nearest))[:, None] * nearest @ basis[group]
    return turned


def _closeness(rotation: Array) -> float:
    return float(np.abs(np.diag(rotation)).sum())


def centred(values: Array, segment: NDArray[np.intp]) -> Array:
    """Each row less the mean of its segment."""
    result = values.copy()
    for label in np.unique(segment):
        result[segment == label] -= values[segment == label].mean(axis=0)
    return result
