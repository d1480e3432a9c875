"""The tables, as text cells that both the terminal and the report show."""

from typing import NamedTuple

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from forebreath.evaluation.metrics import ACCURACY, BEHAVIOUR, METRICS, Metric, shown
from forebreath.evaluation.results import Comparison, Results

MAX_NAMED = 3  # Traces named beside a note; more are only counted.
WIDE = 250  # Columns. A terminal may wrap a wide table, but no digit is ever cut off.


class Cells(NamedTuple):
    headings: list[str]
    rows: list[list[str]]
    labels: int = 1  # How many of the columns hold names, not numbers.


def _headings(metrics: dict[str, Metric]) -> list[str]:
    return [f"{metric.label}\n{metric.unit}" for metric in metrics.values()]


def overall_cells(comparison: Comparison, metrics: dict[str, Metric]) -> Cells:
    rows = [[name, *(shown(key, figures[key]) for key in metrics)] for name, figures in comparison.overall.items()]
    return Cells(["Predictor\n", *_headings(metrics)], rows)


def difference_cells(comparison: Comparison, keys: tuple[str, ...]) -> Cells:
    def cell(name: str, key: str) -> str:
        difference = comparison.difference(name, key)
        return difference.text(METRICS[key].digits) if difference else "–"

    headings = [f"Less {comparison.predictors[0]}\n[95% interval]", *_headings({key: METRICS[key] for key in keys})]
    return Cells(headings, [[name, *(cell(name, key) for key in keys)] for name in comparison.predictors[1:]])


def trace_cells(comparison: Comparison) -> Cells:
    rows = [
        [row.label, name, *(shown(key, row.figures[name][key]) for key in METRICS)]
        for row in comparison.rows
        for name in comparison.predictors
    ]
    return Cells(["Trace\n", "Predictor\n", *_headings(METRICS)], rows, labels=2)


def note_lines(results: Results) -> list[str]:
    return [
        f"{', '.join(labels) if len(labels) <= MAX_NAMED else f'{len(labels)} traces'}: {note}"
        for note, labels in results.notes.items()
    ]


def plain_console() -> Console:
    return Console(width=WIDE, markup=False, highlight=False, emoji=False, soft_wrap=True)


def print_cells(console: Console, cells: Cells) -> None:
    columns = (Column(Text(h), justify="left" if i < cells.labels else "right") for i, h in enumerate(cells.headings))
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for row in cells.rows:
        table.add_row(*map(Text, row))
    if cells.rows:
        console.print(table)
        console.print()


def print_results(results: Results, per_trace: bool) -> None:
    console = plain_console()
    for comparison in results.comparisons:
        console.print(comparison.title, style="bold")
        console.print(comparison.scenario.summary + "\n")
        if per_trace:
            print_cells(console, trace_cells(comparison))
        print_cells(console, overall_cells(comparison, ACCURACY))
        print_cells(console, overall_cells(comparison, BEHAVIOUR))
        print_cells(console, difference_cells(comparison, ("rmse", "over")))
    console.print(f"Scored from {results.scoring.warm_up:g} s on, with a gate of radius {results.scoring.gate:g} mm.")
    for line in note_lines(results):
        console.print(line)
