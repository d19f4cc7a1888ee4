"""Describing the cohort: who is in it, and what became of them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from colocast.analysis.associations import proportional_hazards, spline_knots, univariable
from colocast.analysis.curve_times import CurveTimes
from colocast.analysis.group_curves import group_curves
from colocast.analysis.markers import compare_entry, describe_markers
from colocast.analysis.table_one import tabulate_by_outcome, tabulate_by_sample
from colocast.core.counts import cast_counts
from colocast.core.results import Summary
from colocast.core.sample import Sample
from colocast.data.cohort import Cohort
from colocast.data.durations import Duration, snap
from colocast.data.groupings import Grouping
from colocast.data.observed_risk import fit_incidence
from colocast.data.outcomes import Outcome, gaps_before_events
from colocast.data.questions import Task
from colocast.numerics.incidence import median_follow_up
from colocast.numerics.privacy import MIN_GROUP_SIZE
from colocast.numerics.suppression import is_small

NO_EVENT = "no event"
_COUNTS = ("patients", "events")


@dataclass(frozen=True)
class Description:
    """Plain tables, mostly about the first sample. None describes a small group of patients.

    Attributes
    ----------
    sizes : dict
        The number of patients in each sample: `development`, `holdout` or `external`.
    events : dict
        For each sample, the number of patients whose first event was each cause; None in a
        sample of under five patients.
    median_follow_up_days : dict
        For each sample, by reverse Kaplan-Meier; NaN if it is not reached, or there are no times.
    """

    sizes: dict[str, int]
    events: dict[str, dict[str, int | None]]
    median_follow_up_days: dict[str, float]
    tables: dict[str, pd.DataFrame]

    def get_event_counts(self, sample: str) -> dict[str, int]:
        """Return the `events` of `sample`, or an empty dict if they are suppressed."""
        return {cause: count for cause, count in self.events[sample].items() if count is not None}


def describe(
    samples: Mapping[str, Sample],
    candidates: Mapping[str, Sample],
    task: Task,
    events: Sequence[str],
    names: Sequence[str],
    groups: Sequence[str],
    summaries: Iterable[Summary],
) -> Description:
    """`candidates` holds each table's patients as they were before the entry rule.

    A crude odds ratio goes through the spline that the models' `summaries` have for it.
    """
    main = next(iter(samples.values()))
    cohort, outcome = main.cohort, main.outcome
    by_outcome = Grouping(outcome.cause, (NO_EVENT, *outcome.causes))
    sizes = {name: len(sample) for name, sample in samples.items()}
    by_sample = Grouping(np.repeat(np.arange(len(sizes)), list(sizes.values())), tuple(sizes))
    cohorts = [sample.cohort for sample in samples.values()]
    times = CurveTimes.from_outcome(outcome, task)
    curves, tests = group_curves(main, groups, times)
    observed = [
        _observed_risks(own.outcome, task).assign(sample=name) for name, own in samples.items()
    ]
    return Description(
        sizes,
        {name: _count_events(sample.outcome) for name, sample in samples.items()},
        {name: _follow_up(sample.outcome) for name, sample in samples.items()},
        {
            "cohort": tabulate_by_outcome(cohort, names, by_outcome),
            "cohorts": tabulate_by_sample(cohorts, names, by_sample),
            "observed_risks": cast_counts(pd.concat(observed, ignore_index=True), *_COUNTS),
            "incidence_curves": _incidence_curves(outcome, task, times),
            "group_curves": curves,
            "group_tests": tests,
            "univariable": univariable(main, names, events, spline_knots(summaries)),
            "proportional_hazards": proportional_hazards(main, names, task),
            "gap_sensitivity": _gap_sensitivity(cohort, task),
            "entry": compare_entry(candidates, samples, names),
            **describe_markers(main, task, NO_EVENT, times),
        },
    )


def _count_events(outcome: Outcome) -> dict[str, int | None]:
    if is_small(len(outcome.days)):
        return dict.fromkeys(outcome.causes)
    counts = np.bincount(outcome.cause, minlength=len(outcome.causes) + 1)[1:]
    return dict(zip(outcome.causes, counts.tolist(), strict=True))


def _follow_up(outcome: Outcome) -> float:
    if not outcome.timed or is_small(len(outcome.days)):
        return np.nan
    return median_follow_up(outcome.days, outcome.cause > 0)


def _incidence(
    since: Outcome, landmark: Duration, days: Sequence[float], horizon_days: float
) -> pd.DataFrame:
    """Cumulative incidence, one row for each cause and time; NaN where it is not identified."""
    times, n_causes = np.array(days), len(since.causes)
    curve = fit_incidence(since, horizon_days)
    lower, upper = curve.interval(times)
    return pd.DataFrame(
        {
            "event": np.repeat(since.causes, len(times)),
            "landmark": landmark.text,
            "days": np.tile(times, n_causes),
            "risk": curve.at(times).T.ravel(),
            "lower": lower.T.ravel(),
            "upper": upper.T.ravel(),
            "at_risk": np.tile(curve.at_risk(times), n_causes),
        }
    )


def _observed_risks(outcome: Outcome, task: Task) -> pd.DataFrame:
    tables = []
    for landmark in task.landmarks:
        since = outcome.since(landmark)
        # A small sample has blank rows at every landmark, or an absent one would date its events.
        since = outcome if is_small(len(outcome.days)) else since
        if not len(since.days):
            continue
        days = [horizon.days for horizon in task.horizons]
        table = _incidence(since, landmark, days, task.window.days)
        table["horizon"] = [horizon.text for horizon in task.horizons] * len(since.causes)
        # There is no estimate after the last patient has left.
        table.loc[table["at_risk"] == 0, ["risk", "lower", "upper"]] = np.nan
        table["patients"] = len(since.days)
        table["events"] = [
            int(np.sum((since.cause == code) & (since.days <= horizon.days)))
            for code in range(1, len(since.causes) + 1)
            for horizon in task.horizons
        ]
        if is_small(len(since.days)):
            table[["risk", "lower", "upper", *_COUNTS]] = np.nan
        tables.append(table)
    columns = ["event", "landmark", "horizon", "risk", "lower", "upper", "patients", "events"]
    return pd.concat(tables or [pd.DataFrame(columns=columns)], ignore_index=True)[columns]


def _incidence_curves(outcome: Outcome, task: Task, times: CurveTimes) -> pd.DataFrame:
    """Every cause from time zero (landmark ""), then within the window after each landmark.

    `at_risk` is given at `times.study` only.
    """
    if not task.timed:
        return pd.DataFrame()
    spans = [(Duration(0.0, ""), times.study[-1])]
    spans += [(landmark, task.window.days) for landmark in task.landmarks]
    tables = []
    for landmark, span in spans:
        since = outcome.since(landmark)
        for cause, cause_times in zip(outcome.causes, times.by_cause, strict=True):
            days = np.sort(snap(cause_times - landmark.days))
            days = days[(days >= 0) & (days <= snap(span))]
            if len(since.days):
                table = _incidence(since, landmark, days.tolist(), span).dropna(subset="risk")
                table = table[(table["event"] == cause) & (table["at_risk"] >= MIN_GROUP_SIZE)]
                is_study_time = table["days"].isin(snap(times.study - landmark.days))
                tables.append(table.assign(at_risk=table["at_risk"].where(is_study_time)))
    return pd.concat(tables, ignore_index=True).astype({"at_risk": "Int64"})


def _gap_sensitivity(cohort: Cohort, task: Task) -> pd.DataFrame:
    """Observed risks at half and twice `max_gap`; empty where the setting changes nothing."""
    gaps = gaps_before_events(cohort, task)
    if task.max_gap is None or not task.timed or not gaps.any() or is_small(len(cohort)):
        return pd.DataFrame()
    tables = []
    for factor in (0.5, 1, 2):
        gap = task.max_gap.times(factor)
        varied = task.model_copy(update={"max_gap": gap, "landmarks": task.landmarks[:1]})
        table = _observed_risks(Outcome.of(cohort, varied), varied)
        table.insert(0, "max_gap", gap.text)
        table["late_events_counted"] = int(np.sum((gaps > 0) & (gaps <= gap.days)))
        table["late_events_censored"] = int(np.sum(gaps > gap.days))
        tables.append(table)
    return pd.concat(tables, ignore_index=True)
