"""Checks of how follow-up ends: events that censor without competing, and dependent censoring."""

import re

import numpy as np

from colocast.data.cohort import Cohort
from colocast.data.incomplete_follow_up import find_surplus_events
from colocast.data.outcomes import Outcome, competing_events
from colocast.data.problems import count
from colocast.data.questions import Task
from colocast.data.table import Table
from colocast.errors import InputError
from colocast.report.formats import join

# An event ends follow-up if it does so for this proportion of the patients who had it.
_MIN_ENDING_PROPORTION = 0.9
_MIN_ENDING_COUNT = 3
_DEATH_NAME = re.compile(r"(?i)death|dead|died|mortality")


def check_competing_events(table: Table, cohort: Cohort, task: Task, outcome: Outcome) -> None:
    """Refuse an event that ends the predicted one's follow-up but would count as censoring."""
    schema, target = cohort.schema, cohort.events[task.event]
    time_column = schema.events[task.event].time
    is_censored = outcome.cause == (0 if outcome.timed else -1)
    for name, other in cohort.events.items():
        event = schema.events[name]
        if not (time_column and event.time) or name in competing_events(schema, task):
            continue
        came_first = other.happened & (other.days <= target.days)
        ends_follow_up = came_first & (other.days == target.days)
        affected = ends_follow_up & is_censored
        is_ending = ends_follow_up.sum() >= max(
            _MIN_ENDING_PROPORTION * came_first.sum(),
            1 if event.time == time_column else _MIN_ENDING_COUNT,
        )
        if _DEATH_NAME.search(name) and not event.within:
            is_ending, affected = True, other.happened & is_censored
        if is_ending and affected.any():
            raise InputError(
                f"{table.where(event.status or event.time)}: follow-up for {task.event} ends with "
                f"{name} in {count(int(np.sum(affected)), 'patient')}. Counting them as censored "
                f"would overstate the risk. If nothing can follow {name}, set `terminal = true` "
                f"under [events.{name}]; otherwise list it as `competing` under [predict]. If it "
                f"is only a loss to follow-up, remove [events.{name}]."
            )


def describe_incomplete_follow_up(
    table: Table, cohort: Cohort, outcome: Outcome, task: Task
) -> list[str]:
    """Return a notice if so many patients are censored before `within` that events are sampled."""
    within, censored_count = cohort.schema.events[task.event].within, int(np.sum(outcome.cause < 0))
    if not (within and censored_count and find_surplus_events(cohort, task, None, {}).any()):
        return []
    return [
        f"{table.name}: {censored_count:,} of {count(len(cohort), 'patient')} were followed for "
        f"under {within.words}. Leaving out only them would inflate the risk, so a matching sample "
        "of the early events is left out too, and the results describe patients who could have "
        "been followed that long. A model with `horizons` would use every patient."
    ]


def describe_dependent_censoring(table: Table, outcome: Outcome, task: Task) -> list[str]:
    """Return a notice that names the predictors on which censoring depends, if there are any."""
    labels = []
    for landmark in task.landmarks:
        since = outcome.since(landmark)
        for horizon in task.horizons:
            if strata := since.fit_censoring_strata(horizon.days):
                labels += strata.list_covariate_labels()
    if not labels:
        return []
    return [
        f"{table.name}: censoring depends on {join(list(dict.fromkeys(labels)))}, so censoring "
        "weights and observed risks are estimated within strata of patients with similar "
        "follow-up. A score names any stratum that it excludes for being censored before the "
        "horizon, and is withheld if the other patients do not represent that stratum."
    ]
