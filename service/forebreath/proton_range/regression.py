"""The published method: a linear regression of the shift on a few selected features of the profiles."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Literal

import numpy as np
from pydantic import Field
from scipy.special import fdtrc, ndtri

from forebreath.proton_range.features import FEATURES, features
from forebreath.proton_range.posterior import COVERAGE
from forebreath.proton_range.profiles import PARTICLES, Array, Profiles, RangeError
from forebreath.proton_range.stored import Stored

Selection = Literal["forward", "lasso", "landmark"]

LANDMARK = "landmark"
TERMS = frozenset({LANDMARK, *(f"{particle}.{feature}" for particle in PARTICLES for feature in FEATURES)})
SIGNIFICANCE = 0.05  # Forward selection stops when no feature's p-value is below this.
COLLINEAR = 1e-8  # A feature with less than this share of its variance left adds only rounding errors.
SPOTS_PER_TERM = 5  # With fewer, selection among dozens of features finds a perfect fit in noise.


class Regression(Stored):
    """shift = intercept + Σ weight × term. `residual` is the standard error in mm, at `protons` for each spot."""

    selection: Selection
    intercept: float
    weights: dict[str, float]
    residual: Annotated[float, Field(ge=0)]
    protons: Annotated[float, Field(ge=1)]

    def model_post_init(self, _: object) -> None:
        if not self.weights or not self.weights.keys() <= TERMS:
            raise ValueError("the regression's features are missing or unknown")

    def predict(self, terms: Mapping[str, Array]) -> Array:
        """The shifts, and the low and high ends of their 95% intervals: (3, spots)."""
        shift = self.intercept + np.column_stack([terms[name] for name in self.weights]) @ list(self.weights.values())
        margin = ndtri((1 + COVERAGE) / 2) * self.residual
        return np.array([shift, shift - margin, shift + margin])


def terms_of(profiles: Profiles, particles: Sequence[str]) -> dict[str, Array]:
    """Every particle's features, and the landmark: the mean depth of the summed profiles."""
    counts = profiles.of(particles)
    summed = counts.sum(axis=0)
    terms = {LANDMARK: summed @ profiles.depth / summed.sum(axis=1)}
    for particle, values in zip(particles, counts, strict=True):
        named = features(profiles.depth, values, profiles.protons)
        terms.update({f"{particle}.{name}": value for name, value in named.items()})
    return terms


def fit_regression(
    terms: Mapping[str, Array], shifts: Array, protons: float, selection: Selection, most: int
) -> Regression:
    """Selects up to `most` terms, and fits them by least squares."""
    if selection == LANDMARK:
        most = 1
    if not 1 <= most <= len(FEATURES):
        raise RangeError(f"the number of features must be from 1 to {len(FEATURES)}")
    if len(shifts) < (needed := SPOTS_PER_TERM * (most + 1)):
        raise RangeError(f"this regression needs {needed} training spots, and there are {len(shifts)}")
    names = [
        name
        for name, values in terms.items()
        if (name == LANDMARK) == (selection == LANDMARK) and values.std() > COLLINEAR * np.abs(values).max()
    ]
    if not names:
        raise RangeError("the training profiles are all alike")
    x = np.column_stack([terms[name] for name in names])
    mean, scale, y = x.mean(axis=0), x.std(axis=0), shifts - shifts.mean()
    x = (x - mean) / scale
    chosen = select_lasso(x, y, most) if selection == "lasso" else select_forward(x, y, most)
    if not chosen:
        raise RangeError("no feature of the training profiles follows the shift. Check the shifts, or add spots")
    solution = np.linalg.lstsq(x[:, chosen], y)[0]
    weights = solution / scale[chosen]
    return Regression(
        selection=selection,
        intercept=shifts.mean() - weights @ mean[chosen],
        weights={names[column]: weight for column, weight in zip(chosen, weights, strict=True)},
        residual=np.linalg.norm(y - x[:, chosen] @ solution) / np.sqrt(len(y) - len(chosen) - 1),
        protons=protons,
    )


def select_forward(x: Array, y: Array, most: int) -> list[int]:
    """Adds the column with the smallest p-value in the partial F-test, in turn. `x` is standardised, `y` centred.

    Each chosen column is projected out of the rest, so one that is collinear with the chosen has nothing left.
    """
    chosen: list[int] = []
    while len(chosen) < most:
        left = (x * x).sum(axis=0)
        explained = (y @ x) ** 2 / np.where(left > COLLINEAR * len(y), left, np.inf)
        best = int(explained.argmax())
        freedom = len(y) - len(chosen) - 2
        unexplained = max(y @ y - explained[best], COLLINEAR)
        if fdtrc(1, freedom, freedom * explained[best] / unexplained) >= SIGNIFICANCE:
            break
        chosen.append(best)
        unit = x[:, best] / np.sqrt(left[best])
        x, y = x - np.outer(unit, unit @ x), y - unit * (unit @ y)
    return chosen


def select_lasso(x: Array, y: Array, most: int) -> list[int]:
    """The columns in use where the LASSO path first holds `most` of them."""
    from scipy.linalg import qr
    from sklearn.linear_model import lars_path

    # The path is not unique among exactly collinear columns, such as two quartiles and their difference.
    r, order = qr(x, mode="r", pivoting=True)
    independent = np.sort(order[: np.count_nonzero(np.diag(r) ** 2 > COLLINEAR * len(y))])
    path = lars_path(x[:, independent], y, method="lasso", max_iter=4 * most)[2].T != 0
    step = int(np.minimum(path.sum(axis=1), most).argmax())
    return [int(column) for column in independent[path[step]]]
