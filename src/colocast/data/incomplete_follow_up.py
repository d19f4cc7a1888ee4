"""Removing the bias of a yes/no outcome `within` a time that some patients were not followed for.

Leaving out only the censored patients keeps the early events of patients like them, which inflates
the risk. So a patient with an event at time t is kept with probability G(within) / G(t), that of
having been followed to the end otherwise. Every outcome is then retained with probability
G(within), as if the cohort were restricted to patients who could have been followed that long.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from colocast.data.cohort import Cohort
from colocast.data.durations import Duration
from colocast.data.groupings import Grouping
from colocast.data.outcomes import Outcome
from colocast.data.questions import Task
from colocast.numerics.arrays import Bools, Floats
from colocast.numerics.censoring import censoring_curve
from colocast.numerics.checks import rows_by_group

# Leaving out only the censored patients may overstate a risk by this factor.
MAX_NEGLIGIBLE_INFLATION = 1.02
SURPLUS_EVENT_PREFIX = "an early event, sampled to match those followed for under "
_MAX_SORT_PREDICTORS = 8


def get_timed_outcome(cohort: Cohort, task: Task, within: Duration) -> Outcome:
    """Return the time to the first event, for a task whose outcome is yes/no `within` a time."""
    return Outcome.of(cohort, task.model_copy(update={"horizons": (within,)}))


def find_surplus_events(
    cohort: Cohort, task: Task, groups: Grouping | None, candidates: Mapping[str, Grouping]
) -> Bools:
    """Return the patients with an early event who are left out along with the censored ones.

    G is estimated within `groups`, split by any predictor or `candidates` column that censoring
    depends on. A stratum with negligible inflation keeps all its events.
    """
    is_surplus = np.zeros(len(cohort), dtype=bool)
    within = cohort.schema.events[task.event].within
    if within is None:
        return is_surplus
    outcome = get_timed_outcome(cohort, task, within)
    assert outcome.predictors is not None
    strata = replace(outcome.predictors, groupings=candidates).fit_strata(within.days, groups)
    for rows in rows_by_group(strata.codes if strata else None, "strata", len(cohort)):
        days, cause = outcome.days[rows], outcome.cause[rows]
        probabilities = _compute_exclusion_probabilities(outcome[rows], within.days)
        # Systematic sampling in a canonical order: no seed, and no dependence on the row order.
        names = sorted(cohort.values)[:_MAX_SORT_PREDICTORS]
        order = np.lexsort([*(cohort.values[name][rows] for name in names), days, cause])
        excluded_counts = np.floor(np.cumsum(probabilities[order]) + 0.5)
        is_surplus[rows[order]] = np.diff(excluded_counts, prepend=0) > 0
    return is_surplus


def _compute_exclusion_probabilities(outcome: Outcome, within_days: float) -> Floats:
    days, cause = outcome.days, outcome.cause
    is_known = (cause > 0) | (days >= within_days)
    is_case = (cause == 1) & (days <= within_days)
    if is_known.all() or not is_known.any():
        return np.zeros(len(days))
    curve = censoring_curve(days, cause)
    retained = np.ones(len(days))
    retained[is_known] = curve.before(within_days) / curve.before(
        np.minimum(days[is_known], within_days)
    )
    # The risk among patients with a known outcome, and the same after sampling, cross-multiplied.
    uncorrected = is_case.sum() * retained[is_known].sum()
    corrected = retained[is_case].sum() * is_known.sum()
    is_negligible = corrected > 0 and (
        1 / MAX_NEGLIGIBLE_INFLATION <= uncorrected / corrected <= MAX_NEGLIGIBLE_INFLATION
    )
    return np.zeros(len(days)) if is_negligible else 1 - retained
