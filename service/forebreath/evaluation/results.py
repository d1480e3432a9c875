"""The figures of a whole run, and their summary over the traces."""

from dataclasses import asdict, dataclass, field
from functools import cached_property
from importlib.metadata import version
from statistics import fmean
from typing import Any, NamedTuple

from forebreath.evaluation.intervals import Difference, paired
from forebreath.evaluation.metrics import METRICS, Figures
from forebreath.evaluation.scenarios import Scenario
from forebreath.evaluation.sources import Source
from forebreath.evaluation.trial import Scoring

FORMAT_VERSION = 1


class Row(NamedTuple):
    """One trace in one scenario."""

    label: str
    source: Source
    figures: dict[str, Figures]  # By predictor.


@dataclass(frozen=True)
class Comparison:
    """One scenario, on the traces that every predictor completed. Differences are from the first predictor."""

    scenario: Scenario
    predictors: tuple[str, ...]
    rows: list[Row]

    def column(self, predictor: str, metric: str) -> list[float | None]:
        return [row.figures[predictor][metric] for row in self.rows]

    def _overall(self, predictor: str, metric: str) -> float | None:
        known = [value for value in self.column(predictor, metric) if value is not None]
        return None if not known else max(known) if metric == "max" else fmean(known)

    @cached_property
    def overall(self) -> dict[str, Figures]:
        """Means over the traces, except that `max` is the largest."""
        return {name: {metric: self._overall(name, metric) for metric in METRICS} for name in self.predictors}

    def difference(self, predictor: str, metric: str) -> Difference | None:
        if predictor == self.predictors[0]:
            return None
        groups = [row.source.group for row in self.rows]
        return paired(self.column(predictor, metric), self.column(self.predictors[0], metric), groups)

    @property
    def title(self) -> str:
        count = f"{len(self.rows)} trace" + "s" * (len(self.rows) != 1)
        return f"{self.scenario.name}, {1000 * self.scenario.horizon:.4g} ms ahead, {count}"

    def as_json(self) -> dict[str, Any]:
        differences = {
            name: {metric: (found := self.difference(name, metric)) and found._asdict() for metric in METRICS}
            for name in self.predictors[1:]
        }
        traces = {row.label: {name: row.figures[name] for name in self.predictors} for row in self.rows}
        return asdict(self.scenario) | {"overall": self.overall, "differences": differences, "traces": traces}


@dataclass(frozen=True)
class Results:
    predictors: tuple[str, ...]
    scoring: Scoring
    comparisons: list[Comparison] = field(default_factory=list)
    problems: dict[str, list[str]] = field(default_factory=dict)  # By trace: why a result is missing.
    notes: dict[str, list[str]] = field(default_factory=dict)  # By note: the traces that it is about.

    def as_json(self) -> dict[str, Any]:
        return {
            "v": FORMAT_VERSION,
            "release": version("forebreath"),
            **asdict(self.scoring),
            "baseline": self.predictors[0],
            "scenarios": [comparison.as_json() for comparison in self.comparisons],
            "problems": [{"trace": label, "cause": c} for label, causes in self.problems.items() for c in causes],
            "notes": [{"note": note, "traces": labels} for note, labels in self.notes.items()],
        }
