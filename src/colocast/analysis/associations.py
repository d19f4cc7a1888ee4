"""Each predictor's crude association with the outcome, and whether its hazards are proportional."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from colocast.analysis.small_levels import (
    count_levels,
    find_small_levels,
    is_small_contrast,
)
from colocast.core.counts import cast_counts
from colocast.core.results import Summary
from colocast.core.sample import Sample
from colocast.data.cohort import Cohort
from colocast.data.durations import Duration
from colocast.data.outcomes import Outcome
from colocast.data.questions import Task
from colocast.features.design import Block, Design, sets_step
from colocast.features.inputs import Inputs, Recipe
from colocast.numerics.arrays import Bools, Floats
from colocast.numerics.cox import (
    CoxData,
    fit_cox,
    fit_cox_data,
    proportional_hazards_test,
    transform_times,
)
from colocast.numerics.logistic import fit_logistic
from colocast.numerics.privacy import MIN_GROUP_SIZE
from colocast.numerics.rubin import pool_estimate
from colocast.numerics.suppression import SUPPRESSED_NOTE, find_suppressed_counts, is_small

ALL_PREDICTORS = "all predictors"
_UNIVARIABLE = [
    *("event", "predictor", "contrast", "measure", "estimate", "lower", "upper", "p"),
    *("patients", "events", "note"),
]
_FEWEST_EVENTS_FOR_A_TEST = 20
_MOST_LANDMARKS_TESTED = 4


def spline_knots(summaries: Iterable[Summary]) -> dict[str, tuple[float, ...]]:
    """Each predictor's knots, in the first of these models to have a spline of it."""
    found: dict[str, tuple[float, ...]] = {}
    for summary in summaries:
        rows = summary.tables.get("knots", [])
        for name in (str(row["predictor"]) for row in rows):
            found.setdefault(name, tuple(float(r["knot"]) for r in rows if r["predictor"] == name))
    return found


def univariable(
    sample: Sample,
    names: Sequence[str],
    events: Sequence[str],
    knots: Mapping[str, tuple[float, ...]] | None = None,
) -> pd.DataFrame:
    """Cause-specific hazard ratios over all follow-up, or odds ratios, on complete cases.

    An odds ratio compares a number's quartiles, through a spline if it has `knots`.
    """
    cohort, outcome = sample.cohort, sample.outcome
    rows = []
    for name in _known_at_time_zero(cohort, names):
        known, column = ~np.isnan(cohort.values[name]), cohort.schema.columns[name]
        if known.sum() < MIN_GROUP_SIZE:
            continue
        values, own = cohort.values[name][known], outcome[known]
        block = Block.learn(name, len(column.levels), values, (knots or {}).get(name))
        contrasts = block.odds_contrasts(column, sets_step(column))
        contrasts = block.contrasts(column) if outcome.timed else contrasts
        small_levels = find_small_levels(values, len(column.levels))
        if small_levels and column.levels and not outcome.timed:
            # Table 1 gives the small levels' events plus their complement's, so an odds ratio of
            # the complement would separate the two.
            counts_by_level = count_levels(values, len(column.levels))
            small_levels = tuple(np.flatnonzero(find_suppressed_counts(counts_by_level)).tolist())
        # The sample's events minus these would give the outcomes of the patients with no value.
        hides_events = is_small(np.bincount(outcome.cause[~known])).any()
        for event in events:
            had_it = own.cause == own.causes.index(event) + 1
            measure = "hazard_ratio" if outcome.timed else "odds_ratio"
            is_small_outcome = is_small([had_it.sum(), np.sum(~had_it)]).any()
            event_count = np.nan if hides_events or is_small_outcome else had_it.sum()
            counts = {"patients": len(values), "events": event_count}
            shared = {"event": event, "predictor": name, "measure": measure, **counts}
            coef, covariance, unusable = _regress(block.expand(values), own, had_it)
            # Without its reference level, another would silently take that one's place.
            unusable = unusable | bool(column.levels and values.min() > 0)
            for contrast, weights in contrasts.items():
                ratio = _ratio(
                    weights @ coef, weights @ covariance @ weights, unusable[weights != 0].any()
                )
                if is_small_outcome or is_small_contrast(contrast, column.levels, small_levels):
                    ratio = {"note": SUPPRESSED_NOTE}
                rows.append(shared | {"contrast": contrast} | ratio)
    return cast_counts(pd.DataFrame(rows, columns=_UNIVARIABLE), "patients", "events")


def _known_at_time_zero(cohort: Cohort, names: Sequence[str]) -> list[str]:
    """A value learned later would be credited with the time that the patient survived to get it."""
    return [name for name in names if name not in cohort.known_at]


def _regress(matrix: Floats, outcome: Outcome, had_it: Bools) -> tuple[Floats, Floats, Bools]:
    """Coefficients, their covariance, and which of them have no finite estimate."""
    if outcome.timed:
        cox = fit_cox(matrix, outcome.days, had_it)
        return cox.coef, cox.covariance, cox.separated | cox.aliased
    fit = fit_logistic(np.column_stack([np.ones(len(matrix)), matrix]), had_it)
    return fit.coef[1:], fit.covariance[1:, 1:], (fit.diverging | fit.aliased)[1:]


def _ratio(log_ratio: Floats, variance: Floats, unusable: bool) -> dict[str, object]:
    if unusable or not variance > 0:
        return {"note": "cannot be estimated: a group has no events, or no patients"}
    *logs, p = pool_estimate(np.array([log_ratio]), np.array([variance]))
    with np.errstate(over="ignore"):
        return dict(zip(("estimate", "lower", "upper"), np.exp(logs), strict=True)) | {
            "p": p,
            "note": "",
        }


def proportional_hazards(sample: Sample, names: Sequence[str], task: Task) -> pd.DataFrame:
    """Score tests within the window after each early landmark, where each patient counts once."""
    fixed = tuple(_known_at_time_zero(sample.cohort, names))
    rows: list[dict[str, object]] = []
    if task.timed and fixed:
        inputs = Inputs.learn(sample.cohort, Recipe(fixed, (), ()), task.landmarks)
        values = inputs.transform(sample.cohort)
        design = Design.learn(inputs, values, {})
        for landmark in task.landmarks[:_MOST_LANDMARKS_TESTED]:
            matrix = design.transform(values[sample.outcome.eligible(landmark)])
            rows += _test_window(
                matrix, design, sample.outcome.since(landmark), landmark, task.window
            )
    return pd.DataFrame(rows, columns=["landmark", "predictor", "chisq", "df", "p"])


def _test_window(
    matrix: Floats, design: Design, since: Outcome, landmark: Duration, window: Duration
) -> Iterator[dict[str, object]]:
    days = np.minimum(since.days, window.days)
    had_it = (since.cause == 1) & (since.days <= window.days)
    groups = {name: terms for name, terms in design.terms.items() if terms}
    if had_it.sum() >= _FEWEST_EVENTS_FOR_A_TEST and groups:
        data = CoxData.build(matrix, days, had_it)
        clock = transform_times(data.times, "km", days, had_it)
        tests = proportional_hazards_test(fit_cox_data(data), data, clock, list(groups.values()))
        for name, (chisq, df, p) in zip([*groups, ALL_PREDICTORS], tests, strict=True):
            yield {"landmark": landmark.text, "predictor": name, "chisq": chisq, "df": df, "p": p}
