"""Looking for predictors that give the outcome away, and for gaps that predict it."""

import numpy as np

from colocast.analysis.predictor_timing import (
    classify_name,
    compute_immortal_time_p,
    compute_rank_correlation,
    find_follow_up_evidence,
)
from colocast.data.cohort import Cohort, FollowUp
from colocast.data.durations import Duration
from colocast.data.problems import Findings, count
from colocast.data.questions import Task
from colocast.metrics import auc, label_binary
from colocast.numerics.arrays import Bools, Floats
from colocast.numerics.group_tests import log_rank_test
from colocast.numerics.incidence import kaplan_meier

# No real prognostic factor comes near this, as an AUC or as a rank correlation.
_TOO_GOOD = 0.97
_FEWEST_PATIENTS = 20
_FEWEST_MISSING = 10
_FIRST_MONTH = Duration.parse("30d")
_SURPRISING_P = 0.001
_MOST_PATIENTS = 20_000
# A name that suggests a later treatment needs less evidence from the data than any other.
_MAX_NAMED_IMMORTAL_P, _MAX_UNNAMED_IMMORTAL_P = 1e-3, 1e-6


def screen(cohort: Cohort, task: Task, file: str, findings: Findings) -> None:
    """A predictor that gives the outcome away is a problem; an informative gap is a notice."""
    sample = cohort
    if len(cohort) > _MOST_PATIENTS:
        sample = cohort[np.random.default_rng(0).choice(len(cohort), _MOST_PATIENTS, False)]
    for name in [name for name in cohort.values if name not in cohort.known_at]:
        if reason := gives_outcome_away(sample, name):
            findings.problems.append(
                f"{file}, column '{name}' gives the outcome away: {reason}. It was probably "
                "recorded during follow-up. Remove it from `predictors`, or say when it is known, "
                f'as `known_from` under [columns.{name}] ("0d" if at time zero).'
            )
        else:
            _screen_immortal_time(sample, name, file, findings)
    for name in cohort.values:
        if name not in cohort.known_at and task.event in sample.events:
            findings.notices += _informative_gap(cohort, sample, name, task)


def has_immortal_time(cohort: Cohort, name: str) -> bool:
    """Whether one of the column's groups has no early events, beyond what its name lets pass."""
    timing = classify_name(name, cohort.schema.columns[name].label or "")
    is_treatment = timing in ("treatment", "course")
    max_p = _MAX_NAMED_IMMORTAL_P if is_treatment else _MAX_UNNAMED_IMMORTAL_P
    return compute_immortal_time_p(cohort, name, with_missing=timing is not None) < max_p


def _screen_immortal_time(cohort: Cohort, name: str, file: str, findings: Findings) -> None:
    if has_immortal_time(cohort, name):
        findings.problems.append(
            f"{file}, column '{name}' carries immortal time: one of its groups has none of the "
            "earliest events, as when patients must survive to receive a treatment, which then "
            "looks protective. Remove it from `predictors`, or say when it is known, such as "
            f'`known_from = "6m"` under [columns.{name}] ("0d" if at time zero).'
        )


def gives_outcome_away(cohort: Cohort, name: str) -> str:
    """Why the column looks like a copy of some event's record, or an empty text."""
    values, is_category = cohort.values[name], bool(cohort.schema.columns[name].levels)
    missing = np.isnan(values)
    for event, follow_up in cohort.events.items():
        happened = follow_up.happened
        scores = _event_rates(values, happened) if is_category else values
        if _separates(missing.astype(float), happened):
            return f"whether it is filled in tells who had {event}"
        if _separates(scores[~missing], happened[~missing]):
            return f"it tells almost perfectly who had {event}"
        timed = ~missing & happened & np.isfinite(follow_up.days)
        if not is_category and _in_step(values[timed], follow_up.days[timed]):
            return f"it runs in step with the time of {event}"
    return find_follow_up_evidence(cohort, name)


def _event_rates(codes: Floats, happened: Bools) -> Floats:
    """Each level's share of events. Small levels are pulled to the average, or they would fit."""
    level = np.nan_to_num(codes + 1).astype(int)
    sizes = np.bincount(level)
    rates = np.where(
        sizes < 5, happened.mean(), np.bincount(level, happened) / np.maximum(sizes, 1)
    )
    return np.asarray(rates[level])


def _separates(scores: Floats, happened: Bools) -> bool:
    if min(happened.sum(), (~happened).sum()) < _FEWEST_PATIENTS or np.ptp(scores) == 0:
        return False
    area = auc(label_binary(happened), scores, warn=False).value
    return max(area, 1 - area) >= _TOO_GOOD


def _in_step(values: Floats, days: Floats) -> bool:
    correlation = compute_rank_correlation(values, days)
    return len(values) >= _FEWEST_PATIENTS and abs(correlation) >= _TOO_GOOD


def _informative_gap(cohort: Cohort, sample: Cohort, name: str, task: Task) -> list[str]:
    follow_up, missing = sample.events[task.event], np.isnan(sample.values[name])
    usable = follow_up.days >= 0
    days, happened, missing = follow_up.days[usable], follow_up.happened[usable], missing[usable]
    if (
        sample.schema.columns[name].missing_level
        or min(missing.sum(), (~missing).sum()) < _FEWEST_MISSING
    ):
        return []
    if not log_rank_test(days, happened, missing).p < _SURPRISING_P:
        return []
    groups = [FollowUp(days[group], happened[group]) for group in (missing, ~missing)]
    within = sample.schema.events[task.event].within
    horizons = (within,) if within else task.horizons
    # Patients too ill to be staged die early, so the first month often shows it best.
    times = [
        t
        for t in (_FIRST_MONTH, *horizons)
        if np.sum(happened & missing & (days <= t.days)) >= _FEWEST_MISSING
    ]
    horizon = times[0] if times else horizons[-1]
    without, with_value = (_risk(group, horizon) for group in groups)
    when = f" within {horizon.words}" if task.timed or within else ""
    n_missing = int(np.isnan(cohort.values[name]).sum())
    return [
        f"Column '{name}' is missing for {count(n_missing, 'patient')}, and that predicts the "
        f"outcome: {without:.0%} of them had {task.event}{when}, against "
        f"{with_value:.0%} of the others. Imputing hides this. If it will also be missing at "
        f"prediction, set `missing_level = true` under [columns.{name}]."
    ]


def _risk(group: FollowUp, horizon: Duration) -> float:
    return 1 - float(kaplan_meier(group.days, group.happened).at(horizon.days)[0])
