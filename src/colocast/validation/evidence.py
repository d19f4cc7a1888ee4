"""The tables that validation produces, and filling them from predictions on one sample."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import pandas as pd

from colocast.core.sample import Sample
from colocast.core.work import Workers
from colocast.data.durations import Duration
from colocast.data.groupings import Grouping
from colocast.data.questions import Question, Task
from colocast.metrics import observed_risk
from colocast.numerics.arrays import Bools
from colocast.validation.comparison import compare, compare_overall
from colocast.validation.curves import curve_rows
from colocast.validation.predictions import Predictions
from colocast.validation.scoring import Row, Scorer
from colocast.validation.suppression import list_group_overrides, suppress_small_samples

_KEYS = ["model", "validation", "event", "landmark", "horizon"]
_ESTIMATE = ["metric", "estimate", "lower", "upper"]
_SCORE = [*_ESTIMATE, "patients", "events", "note"]
COLUMNS = {
    "performance": [*_KEYS, *_SCORE],
    "over_time": [*_KEYS, "days", *_SCORE],
    "subgroups": [*_KEYS, "variable", "group", *_SCORE],
    "drift": [*_KEYS, "period", "observed", "predicted", *_SCORE],
    "centres": [*_KEYS, "centre", *_SCORE],
    "shuffled_control": [*_KEYS, *_SCORE],
    "comparisons": [_KEYS[0], "reference", *_KEYS[1:], *_ESTIMATE, "p", "note"],
    "calibration": [*_KEYS, "predicted", "observed", "lower", "upper", "patients"],
    "calibration_curve": [*_KEYS, "predicted", "observed", "lower", "upper"],
    "roc": [*_KEYS, "false_positive_rate", "sensitivity"],
    "decision_curve": [*_KEYS, "threshold", "net_benefit", "treat_all"],
    "classification": [*_KEYS, "cutoff", *_ESTIMATE, "note"],
    "instability": [*_KEYS, "predicted", "lower", "upper", "mean_absolute_change", "patients"],
    "refits": ["model", "validation", "refits", "failed", "reasons"],
    "pooled_concordance": ["model", "validation", "pooled_c", "landmark_alone", "lower", "upper"],
}

_TIME_STEPS = 6
_LANDMARKS_OVER_TIME = 3
_SUBGROUP_METRICS = ("auc", "ipa", "observed_expected", "calibration_slope")


def questions_over_time(task: Task) -> list[Question]:
    """The task's event at evenly spaced horizons, from the first few landmarks."""
    steps = range(1, _TIME_STEPS) if task.timed else ()
    extra = {task.window.times(step / _TIME_STEPS) for step in steps} - set(task.horizons)
    horizons: list[Duration] = sorted([*extra, *task.horizons]) if task.timed else []
    landmarks = task.landmarks[:_LANDMARKS_OVER_TIME]
    return [Question(task.event, at, horizon) for at in landmarks for horizon in horizons]


class Evidence:
    """Collects the rows of every table in `COLUMNS`."""

    def __init__(self, task: Task, events: tuple[str, ...], workers: Workers) -> None:
        self._task, self._workers = task, workers
        self._own_questions = task.questions(events)
        self.questions = list(dict.fromkeys([*self._own_questions, *questions_over_time(task)]))
        self._rows: dict[str, list[Row]] = defaultdict(list)

    def add(self, tables: Mapping[str, Iterable[Row]]) -> None:
        for name, rows in tables.items():
            self._rows[name] += rows

    def tables(self) -> dict[str, pd.DataFrame]:
        return {
            name: suppress_small_samples(pd.DataFrame(self._rows[name], columns=columns))
            for name, columns in COLUMNS.items()
        }

    def score(
        self,
        sample: Sample,
        runs: Mapping[str, Predictions],
        *,
        in_depth: bool = True,
        subgroups: Sequence[str] = (),
        cutoffs: Sequence[float] = (),
    ) -> None:
        """Score each model's predictions under one validation; `in_depth` adds all the rest."""
        validation = next(iter(runs.values())).validation
        questions = self.questions if in_depth else self._own_questions
        scoring = _Scoring(self._task, self._own_questions, sample, runs)
        pieces: list[Callable[[int], dict[str, list[Row]]]]
        pieces = [partial(scoring.question, own, in_depth, cutoffs) for own in questions]
        if in_depth:
            pieces += [scoring.overall, scoring.periods]
            pieces += [partial(scoring.subgroups, name) for name in subgroups]
        for tables in self._workers.run(f"Scoring, {validation.replace('_', ' ')}", pieces):
            self.add(tables)


@dataclass(frozen=True)
class _Scoring:
    """The pieces of scoring one validation, with no more than they need in another process."""

    task: Task
    own_questions: Sequence[Question]
    sample: Sample
    runs: Mapping[str, Predictions]

    def question(
        self, question: Question, in_depth: bool, cutoffs: Sequence[float], _jobs: int
    ) -> dict[str, list[Row]]:
        scorer = Scorer(self.sample, question)
        tables: dict[str, list[Row]] = defaultdict(list)
        runs = {model: run for model, run in self.runs.items() if question in run.questions}
        is_own = question in self.own_questions
        with_curves = (
            in_depth and is_own and question.event == self.task.event and not scorer.reason
        )
        for model, run in runs.items():
            if is_own:
                tables["performance"] += scorer.rows(model, run)
            if in_depth and question in questions_over_time(self.task):
                rows = scorer.rows(model, run, ("auc", "brier", "ipa"))
                tables["over_time"] += [row | {"days": question.horizon.days} for row in rows]
            for name, curve in (
                curve_rows(scorer, model, run, cutoffs).items() if with_curves else ()
            ):
                tables[name] += curve
        if with_curves:
            tables["comparisons"] += compare(scorer, runs)
        return tables

    def overall(self, _jobs: int) -> dict[str, list[Row]]:
        questions = self.task.questions((self.task.event,)) if len(self.runs) > 1 else []
        scorers = [scorer for q in questions if not (scorer := Scorer(self.sample, q)).reason]
        return {"comparisons": list(compare_overall(scorers, self.runs))} if scorers else {}

    def subgroups(self, name: str, _jobs: int) -> dict[str, list[Row]]:
        task, grouping = self.task, self.sample.groupings[name]
        by_group: dict[str, list[Row]] = defaultdict(list)
        for landmark in task.landmarks:
            question = Question(task.event, landmark, task.window)
            for group, members, scorer, override in self._split_groups(grouping, question):
                labels = {"variable": name, "group": group}
                for model, run in self.runs.items():
                    rows = scorer.rows(model, run[members], _SUBGROUP_METRICS)
                    by_group[group] += [row | labels | override for row in rows]
        return {"subgroups": [row for rows in by_group.values() for row in rows]}

    def periods(self, _jobs: int) -> dict[str, list[Row]]:
        """Observed against expected events in each period, which shows a model going stale."""
        periods, rows = self.sample.periods, []
        groups = self._split_groups(periods, self.task.first_question) if periods else ()
        for period, members, scorer, override in groups:
            for model, run in self.runs.items():
                (row,) = scorer.rows(model, own := run[members], ["observed_expected"])
                if "estimate" in row:
                    predicted = float(scorer.risks(own).mean())
                    row |= {"observed": observed_risk(scorer.labels).value, "predicted": predicted}
                rows.append(row | {"period": period} | override)
        return {"drift": rows}

    def _split_groups(
        self, grouping: Grouping, question: Question
    ) -> Iterable[tuple[str, Bools, Scorer, Row]]:
        """Return each group's label, members and scorer, and the values that suppress its rows."""
        members = grouping.members()
        scorers = [Scorer(self.sample[mask], question) for mask in members.values()]
        overrides = list_group_overrides(scorers, Scorer(self.sample, question), members.values())
        return zip(members, members.values(), scorers, overrides, strict=True)
