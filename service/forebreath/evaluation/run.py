"""Runs every predictor on every trace in every scenario."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from forebreath.evaluation.recorded import Course
from forebreath.evaluation.results import Comparison, Results, Row
from forebreath.evaluation.scenarios import Scenario, recorded_scenario
from forebreath.evaluation.sources import Source, Trace, load
from forebreath.evaluation.store import Store
from forebreath.evaluation.trial import Scoring, Trial, code_digest, motion_digest
from forebreath.evaluation.workers import Workers
from forebreath_client.errors import InputError
from forebreath_sim.sources import ReadOptions

MAX_SAMPLES = 5_000_000  # In one trial: three days of the radial streams.


@dataclass(frozen=True)
class Plan:
    scenarios: tuple[Scenario, ...]
    predictors: tuple[str, ...]  # The first is the one that the others are compared with.
    horizons: tuple[float, ...] = ()  # In place of each scenario's own.
    scoring: Scoring = field(default_factory=Scoring)
    options: ReadOptions = field(default_factory=ReadOptions)

    def at_horizons(self, scenarios: Sequence[Scenario]) -> list[Scenario]:
        return [replace(s, horizon=horizon) for s in scenarios for horizon in self.horizons or (s.horizon,)]


class _Tag(NamedTuple):
    row: Row
    predictor: str
    key: str
    share: float  # Of its source's work.


class _Run:
    def __init__(self, plan: Plan, store: Store | None, advance: Callable[[float], None]) -> None:
        self.plan, self.store, self.advance = plan, store, advance
        self.results = Results(plan.predictors, plan.scoring)
        self.rows: dict[Scenario, list[Row]] = {scenario: [] for scenario in plan.at_horizons(plan.scenarios)}

    def complain(self, label: str, cause: str) -> None:
        causes = self.results.problems.setdefault(label, [])
        if cause not in causes:
            causes.append(cause)

    def _suitable(self, trace: Trace) -> list[Scenario]:
        motion = trace.motion
        if isinstance(motion, Course):
            return self.plan.at_horizons([recorded_scenario(motion.settings.horizon)])
        suitable = []
        for scenario in self.plan.scenarios:
            if motion.positions.shape[1] < scenario.min_axes:
                note = f"Left out of {scenario.name}, which needs {scenario.min_axes} axes."
                self.results.notes.setdefault(note, []).append(trace.label)
            elif sum(motion.duration / stream.period for stream in scenario.streams) > MAX_SAMPLES:
                self.complain(trace.label, f"{scenario.name} would take over {MAX_SAMPLES:,} samples of it; split it")
            else:
                suitable.append(scenario)
        return self.plan.at_horizons(suitable)

    def trials(self, source: Source) -> Iterator[tuple[_Tag, Trial]]:
        """Those that the store cannot answer."""
        plan, traces = self.plan, []
        try:
            traces = load(source, plan.options, plan.scoring.seed)
        except (InputError, OSError) as error:
            self.complain(source.label, source.explain(error))
        cases = [(trace, scenario) for trace in traces for scenario in self._suitable(trace)]
        digests = {trace.label: motion_digest(trace.motion) for trace in traces}
        for trace in traces:
            for note in trace.notes:
                self.results.notes.setdefault(note, []).append(trace.label)
        if not cases:
            self.advance(1)
        for trace, scenario in cases:
            row, share = Row(trace.label, source, {}), 1 / (len(cases) * len(plan.predictors))
            self.rows.setdefault(scenario, []).append(row)
            for predictor in plan.predictors:
                trial = Trial(trace.motion, scenario, predictor, plan.scoring, code_digest())
                key = trial.key(digests[trace.label])
                if self.store and (figures := self.store.get(key)):
                    row.figures[predictor] = figures
                    self.advance(share)
                else:
                    yield _Tag(row, predictor, key, share), trial


def evaluate(
    sources: Sequence[Source],
    plan: Plan,
    workers: Workers,
    store: Store | None = None,
    advance: Callable[[float], None] = lambda _: None,
) -> Results:
    """`advance` is told of progress, in sources. The results do not depend on the workers."""
    run = _Run(plan, store, advance)
    for tag, outcome in workers.run(trial for source in sources for trial in run.trials(source)):
        if outcome.figures is None:
            run.complain(tag.row.label, outcome.problem)
        else:
            tag.row.figures[tag.predictor] = outcome.figures
            if store:
                store.put(tag.key, outcome.figures)
        advance(tag.share)
    for scenario, rows in run.rows.items():
        if complete := [row for row in rows if len(row.figures) == len(plan.predictors)]:
            run.results.comparisons.append(Comparison(scenario, plan.predictors, complete))
    return run.results
