"""From a study's tables to a sample: its outcome, and the groups that it is divided into."""

from collections.abc import Iterable

import numpy as np

from colocast.core.sample import Sample
from colocast.data.cohort import Cohort
from colocast.data.entry import entry_failures
from colocast.data.groupings import Grouping, read_labels, read_subgroups
from colocast.data.incomplete_follow_up import SURPLUS_EVENT_PREFIX, find_surplus_events
from colocast.data.outcomes import MAX_GAP_REMEDY, Outcome, competing_events, gaps_before_events
from colocast.data.problems import Findings, count
from colocast.data.questions import NO_TIME, Task
from colocast.data.schema import Schema
from colocast.data.selection import Step
from colocast.data.spelling import header_key
from colocast.data.table import Table
from colocast.errors import InputError
from colocast.numerics.arrays import Bools
from colocast.study.follow_up_checks import (
    check_competing_events,
    describe_dependent_censoring,
    describe_incomplete_follow_up,
)

_USUAL_SUBGROUPS = {"sex", "gender", "age"}


def usual_subgroups(cohort: Cohort) -> list[str]:
    return [name for name in cohort.values if header_key(name) in _USUAL_SUBGROUPS]


def read_groupings(
    table: Table,
    schema: Schema,
    names: Iterable[str],
    centre: str | None,
    findings: Findings,
    like: Sample | None = None,
) -> dict[str, Grouping]:
    """With `like`, numbers are cut where they were in that sample, so that the two compare."""
    cuts = {name: own.cut for name, own in like.groupings.items()} if like else {}
    groupings = {}
    for name in dict.fromkeys(names):
        with findings.collecting():
            is_centre = name == centre
            groupings[name] = (
                read_labels(table, [name], schema)
                if is_centre
                else read_subgroups(table, name, schema, cuts.get(name))
            )
    return groupings


def read_outcome(table: Table, cohort: Cohort, task: Task, findings: Findings) -> Outcome:
    gaps = gaps_before_events(cohort, task)
    if task.max_gap is None:
        table.refuse(
            [cohort.schema.events[name].time for name in competing_events(cohort.schema, task)],
            gaps > 0,
            "a death or other event some time after the last check, so that an earlier event may "
            "have been missed",
            MAX_GAP_REMEDY,
        )
    elif too_late := int(np.sum(gaps > task.max_gap.days)):
        findings.notices.append(
            f"{count(too_late, 'patient')} had a death or other event more than "
            f"{task.max_gap.words} after their last check, and are censored at that check."
        )
    outcome = Outcome.of(cohort, task)
    check_competing_events(table, cohort, task, outcome)
    findings.notices += describe_incomplete_follow_up(table, cohort, outcome, task)
    findings.notices += describe_dependent_censoring(table, outcome, task)
    for name, values in cohort.values.items():
        if (column := cohort.schema.column(name)).required:
            lacking = np.zeros(len(values), dtype=bool)
            lacking[outcome.eligible(column.known_after or NO_TIME)] = True
            table.refuse(
                name,
                lacking & np.isnan(values),
                "no value",
                "Fill it in, or exclude these patients.",
            )
    return outcome


def admit(
    sample: Sample, task: Task, flow: list[Step], is_held_out: Bools | None = None
) -> tuple[Sample, Bools]:
    """Leave out, and count, those who fail the entry rule or were not followed for `within`."""
    kept = np.ones(len(sample), dtype=bool)

    def exclude(reason: str, fails: Bools) -> None:
        flow.append(Step(reason, int(np.sum(kept & fails)), int(np.sum(kept & ~fails))))
        kept[fails] = False
        if not kept.any():
            raise InputError(
                f"No patient is left after excluding those with: {reason}. Check the rule, and the "
                "units of the times."
            )

    for reason, fails in entry_failures(sample.cohort):
        exclude(reason, fails)
    within = sample.cohort.schema.events[task.event].within
    if within and (unknown := sample.outcome.cause < 0).any():
        is_surplus = _find_surplus_events(sample, task, is_held_out)
        exclude(f"followed for under {within.words}", unknown)
        if is_surplus.any():
            reason = f"{SURPLUS_EVENT_PREFIX}{within.words} so that the risk is not inflated"
            exclude(reason, is_surplus)
    return sample if kept.all() else sample[kept], kept


def _find_surplus_events(sample: Sample, task: Task, is_held_out: Bools | None) -> Bools:
    """Every grouping that is scored separately may have its own censoring."""
    groups = sample.censoring
    if is_held_out is not None:
        codes = is_held_out + 2 * (groups.codes if groups else 0)
        groups = Grouping(codes, tuple(map(str, range(codes.max() + 1))))
    candidates = sample.groupings | ({"": sample.periods} if sample.periods else {})
    return find_surplus_events(sample.cohort, task, groups, candidates)
