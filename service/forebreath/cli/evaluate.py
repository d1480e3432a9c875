"""`forebreath evaluate`."""

import json
import math
import os
import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from forebreath.cli import read_options
from forebreath.cli.output_files import check_output
from forebreath_client.errors import InputError

if TYPE_CHECKING:
    from forebreath.evaluation.scenarios import Scenario

app = typer.Typer()

INCOMPLETE = 1
MAX_JOBS = 256
Names = list[str] | None
Seed = Annotated[int, typer.Option(min=0, max=2**32 - 1, metavar="N", help="Of the added noise.")]
Jobs = Annotated[
    int | None,
    typer.Option(
        "--jobs", "-j", min=1, max=MAX_JOBS, metavar="N", help="Processes. By default, one a core, up to one a file."
    ),
]


@contextmanager
def progress(total: int) -> Iterator[Callable[[float], None]]:
    """A bar on standard error, if that is a terminal."""
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()) as bar:
        task = bar.add_task("Scoring", total=total)
        yield lambda amount: bar.advance(task, amount)


def job_count(jobs: int | None, sources: int) -> int:
    return jobs or min(os.cpu_count() or 1, sources)


def _listed(values: Names) -> tuple[str, ...]:
    """An option may be repeated, or hold a list with commas."""
    return tuple(dict.fromkeys(part.strip().lower() for value in values or () for part in value.split(",")))


def _chosen(values: Names, known: Collection[str], what: str) -> tuple[str, ...]:
    names = _listed(values)
    for name in names:
        if name not in (*known, "all"):
            raise InputError(f"there is no {what} {name!r}; choose from {', '.join(known)}")
    return tuple(dict.fromkeys(one for name in names or ["all"] for one in (known if name == "all" else [name])))


def _scenarios(names: Names, streams: Names) -> "tuple[Scenario, ...]":
    from forebreath.engine.settings import EngineSettings
    from forebreath.evaluation.scenarios import SCENARIOS, own_scenario
    from forebreath_sim.streams import parse_streams

    named = tuple(SCENARIOS[name] for name in _chosen(names, SCENARIOS, "scenario"))
    if not streams:
        return named
    return (*(named if names else ()), own_scenario(parse_streams(streams), EngineSettings().horizon))


@app.command()
def evaluate(
    files: Annotated[
        list[str],
        typer.Argument(
            metavar="FILE...",
            help="Waveforms, .mcap recordings, folders of them, patterns, volunteer:N, or 'volunteers' for all 27.",
        ),
    ],
    scenario: Annotated[
        Names,
        typer.Option(
            "--scenario",
            "-s",
            metavar="A,B",
            help="paper, paper-3d, linac, radial, biased, optical or cyberknife. By default, all.",
        ),
    ] = None,
    predictor: Annotated[
        Names,
        typer.Option("--predictor", "-p", metavar="A,B", help="By default, all. The rest are compared with the first."),
    ] = None,
    stream: Annotated[
        Names,
        typer.Option(
            metavar="SPEC", help="A stream of your own, as cine:period=0.25,noise=0.5,latency=0.1. Repeatable."
        ),
    ] = None,
    horizon: Annotated[
        list[float] | None, typer.Option(metavar="S", help="In place of each scenario's own. Repeatable.")
    ] = None,
    gate: Annotated[float, typer.Option(metavar="MM", help="Radius of the gating window.")] = 3.0,
    warm_up: Annotated[float, typer.Option(metavar="S", help="Seconds at the start that are not scored.")] = 36.0,
    seed: Seed = 0,
    as_json: Annotated[bool, typer.Option("--json", help="Print every figure as JSON, in place of tables.")] = False,
    per_trace: Annotated[bool, typer.Option("--per-trace", help="Print each trace's figures too.")] = False,
    report: Annotated[Path | None, typer.Option(metavar="F.html", help="Write a report with plots.")] = None,
    anonymise: Annotated[bool, typer.Option("--anonymise", help="Show numbers in place of file names.")] = False,
    jobs: Jobs = None,
    cluster: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler.")] = None,
    keep: Annotated[Path | None, typer.Option(metavar="DIR", help="Keep results here, for later runs to use.")] = None,
    time_column: read_options.TimeColumn = None,
    columns: read_options.Columns = None,
    time_unit: read_options.TimeUnit = None,
    unit: read_options.Unit = None,
    rate: read_options.Rate = None,
    volunteers: read_options.Volunteers = None,
) -> None:
    """Compare predictors on recorded breathing. To resume an interrupted run, give the same command again.

    The exit status is 1 if some of the files could not be scored.
    """
    from forebreath.engine.settings import MAX_HORIZON_S
    from forebreath.evaluation import run, sources, store, tables, trial, workers
    from forebreath.predictors.registry import PREDICTORS
    from forebreath_sim.sources import ReadOptions

    if not all(0 <= value <= MAX_HORIZON_S for value in horizon or ()):
        raise InputError(f"--horizon is in seconds, from 0 to {MAX_HORIZON_S:g}")
    if not (0 < gate < math.inf and 0 < warm_up < math.inf):
        raise InputError("--gate and --warm-up must be above 0")
    if cluster is not None and jobs is not None:
        raise InputError("give --jobs or --cluster, not both")
    plan = run.Plan(
        _scenarios(scenario, stream),
        _chosen(predictor, PREDICTORS, "predictor"),
        tuple(sorted(set(horizon or ()))),
        trial.Scoring(seed, warm_up, gate),
        ReadOptions(time_column, columns, time_unit, unit, rate, volunteers),
    )
    if report:
        check_output(report, (".html", ".htm"), files)
    found, finished = sources.find_sources(files, plan.options, anonymise), store.Store(keep)

    with workers.start_workers(job_count(jobs, len(found)), cluster) as pool:
        with progress(len(found)) as advance:
            results = run.evaluate(found, plan, pool, finished, advance)
        problems = [f"{label}: {cause}" for label, causes in results.problems.items() for cause in causes]
        if not results.comparisons:
            first, *others = problems or tables.note_lines(results)[::-1]
            raise InputError(first + (f" ({len(others)} more could not be scored)" if problems and others else ""))
        if as_json:
            typer.echo(json.dumps(results.as_json(), indent=1, allow_nan=False))
        else:
            tables.print_results(results, per_trace)
        for problem in problems:
            typer.echo(f"Not scored: {problem}", err=True)
        if finished.reused:
            typer.echo(f"{finished.reused} results came from an earlier run.", err=True)
        if report:
            from forebreath.evaluation.report import render_report

            typer.echo(f"Drawing the plots for {report}", err=True)
            report.write_text(render_report(results, plan, pool), encoding="utf-8")
    finished.finish()
    if problems:
        raise typer.Exit(INCOMPLETE)
