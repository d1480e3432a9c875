"""One self-contained HTML page. The few traces that it plots are run again, so a large study keeps only figures."""

import base64
import io
from collections.abc import Iterator, Sequence
from dataclasses import replace
from importlib.metadata import version
from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from forebreath.evaluation import plots, tables
from forebreath.evaluation.metrics import METRICS
from forebreath.evaluation.results import Comparison, Results, Row
from forebreath.evaluation.run import Plan, evaluate
from forebreath.evaluation.sources import load
from forebreath.evaluation.trial import Trial, code_digest
from forebreath.evaluation.workers import Workers

PLOTTED_PREDICTORS = 4  # More lines than this hide one another.
WORST_TRACES = 3
SWEEP_TRACES = 3
SWEEP_HORIZONS_S = (0.1, 0.3, 0.6, 1.0)
DOTS_PER_INCH = 110


class Plot(NamedTuple):
    title: str
    caption: str
    png: str  # Base 64.


def _plot(title: str, caption: str, figure: Figure) -> Plot:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=DOTS_PER_INCH, metadata={"Software": None})
    return Plot(title, caption, base64.b64encode(buffer.getvalue()).decode())


def _ranked(comparison: Comparison, metric: str) -> list[Row]:
    return sorted(comparison.rows, key=lambda row: row.figures[comparison.predictors[0]][metric] or 0.0)


def _tracks(comparison: Comparison, rows: Sequence[Row], plan: Plan, workers: Workers) -> dict[str, plots.Tracks]:
    """Of the first predictor and its closest rivals, by trace."""
    first, *others = comparison.predictors
    names = [first, *sorted(others, key=lambda name: comparison.overall[name]["rmse"] or 0.0)][:PLOTTED_PREDICTORS]
    trials = (
        ((label, name), Trial(trace.motion, comparison.scenario, name, plan.scoring, code_digest(), keep_track=True))
        for label, source in {row.label: row.source for row in rows}.items()
        for trace in load(source, plan.options, plan.scoring.seed)
        if trace.label == label
        for name in names
    )
    found = {tag: outcome.track for tag, outcome in workers.run(trials) if outcome.track}
    complete = [row.label for row in rows if all((row.label, name) in found for name in names)]
    return {label: {name: found[label, name] for name in names} for label in complete}


def _trace_plots(comparison: Comparison, plan: Plan, workers: Workers) -> Iterator[Plot]:
    first = comparison.predictors[0]
    typical, worst = _ranked(comparison, "rmse")[len(comparison.rows) // 2], _ranked(comparison, "max")[::-1]
    worst = worst[:WORST_TRACES]
    tracks = _tracks(comparison, [typical, *worst], plan, workers)
    if typical.label in tracks:
        caption = f"{typical.label}, on which {first} has its median RMSE. Its closest rivals are drawn with it."
        yield _plot("A typical trace", caption, plots.plot_trace(tracks[typical.label]))
    if labels := [row.label for row in worst if row.label in tracks]:
        caption = f"The largest errors of {first}, from the left in {', '.join(labels)}."
        yield _plot("The worst moments", caption, plots.plot_worst([tracks[label] for label in labels]))


def _horizon_plots(comparison: Comparison, results: Results, plan: Plan, workers: Workers) -> Iterator[Plot]:
    """From the user's horizons, under the last of them, or else from a few traces at standard horizons."""
    name, caption = comparison.scenario.name, "All the traces."
    if len(plan.horizons) < 2:
        ranked = _ranked(comparison, "rmse")
        picked = (ranked[len(ranked) * (2 * i + 1) // (2 * SWEEP_TRACES)] for i in range(SWEEP_TRACES))
        sources = list(dict.fromkeys(row.source for row in picked))
        results = evaluate(sources, replace(plan, scenarios=(comparison.scenario,), horizons=SWEEP_HORIZONS_S), workers)
        caption = f"On {', '.join(source.label for source in sources)}. Give several --horizon values to use all."
    elif comparison.scenario.horizon != plan.horizons[-1]:
        return
    if sweep := [other for other in results.comparisons if other.scenario.name == name]:
        yield _plot("Error against horizon", caption, plots.plot_horizons(sweep))


def _section(comparison: Comparison, results: Results, plan: Plan, workers: Workers) -> dict[str, Any]:
    return {
        "comparison": comparison,
        "overall": tables.overall_cells(comparison, METRICS),
        "differences": tables.difference_cells(comparison, ("rmse", "over", "relative_jitter", "wrongly_on")),
        "traces": tables.trace_cells(comparison),
        "plots": [*_trace_plots(comparison, plan, workers), *_horizon_plots(comparison, results, plan, workers)],
    }


def render_report(results: Results, plan: Plan, workers: Workers) -> str:
    environment = Environment(loader=PackageLoader("forebreath.evaluation", "."), autoescape=True)
    environment.undefined = StrictUndefined
    return environment.get_template("report.html").render(
        results=results,
        sections=[_section(comparison, results, plan, workers) for comparison in results.comparisons],
        notes=tables.note_lines(results),
        metrics=METRICS.values(),
        release=version("forebreath"),
    )
