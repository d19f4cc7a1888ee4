"""Reading a study's data and checking it, so that every fault is found before any fitting."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from colocast.analysis.domain import Domain
from colocast.analysis.screening import screen
from colocast.core.contract import RiskModel
from colocast.core.resampling import assign_folds, derive_seed
from colocast.core.sample import Sample
from colocast.data.cohort import Cohort
from colocast.data.groupings import read_labels
from colocast.data.outcomes import Outcome, competing_events, name_causes
from colocast.data.patients import Tables, open_tables, read_cohort, read_development_cohort
from colocast.data.problems import Findings
from colocast.data.schema import Schema
from colocast.data.selection import Rule, Step, select_patients, within_limits
from colocast.data.spelling import header_key
from colocast.data.table import Table
from colocast.data.time_rounding import correct_rounded_times
from colocast.data.visit_times import review_visit_times
from colocast.errors import InputError, truncate_message
from colocast.numerics.arrays import Bools, Ints
from colocast.study.drift import read_drift_periods
from colocast.study.implausible_patients import exclude_implausible_patients
from colocast.study.patterns import expand_patterns
from colocast.study.profiles import read_profiles
from colocast.study.samples import (
    admit,
    read_groupings,
    read_outcome,
    usual_subgroups,
)
from colocast.study.study_file import Files, Study
from colocast.study.trends import read_trends
from colocast.validation.engine import Design
from colocast.validation.predictions import check_folds

_MOST_FOLDS = 100
_MOST_CURVES, _MOST_CURVE_LEVELS = 1, 5


@dataclass(frozen=True)
class Prepared:
    """A study that is ready to be fitted.

    `candidates` holds each table's patients before the entry rule, and `groups` are the columns to
    draw curves by.
    """

    study: Study
    file: str
    flows: dict[str, tuple[Step, ...]]
    design: Design
    candidates: dict[str, Sample]
    groups: tuple[str, ...]
    profiles: dict[str, Cohort]
    trends: dict[str, pd.DataFrame]
    checksums: dict[str, str]
    notices: tuple[str, ...]

    @property
    def cohort(self) -> Cohort:
        return self.design.development.cohort

    @property
    def outcome(self) -> Outcome:
        return self.design.development.outcome


def prepare(study: Study) -> Prepared:
    """Raises one `InputError` with every problem that can be seen."""
    findings = Findings()
    tables, flow = _open(study, study.files, study.schema, findings)
    study = expand_patterns(study, tables.patients)
    schema, task, plan = study.schema, study.task, study.validation
    table, checksums = tables.patients, tables.checksums
    allowed = [name for name in study.predictors if _may_predict(name, study, findings)]
    cohort = read_development_cohort(tables, schema, allowed, findings)
    cohort = correct_rounded_times(table, cohort, task, findings)
    review_visit_times(cohort, tables.visit_file, task.landmarks[-1], findings)
    screen(cohort, task, table.name, findings)
    if cohort.values.keys() == set(study.predictors):
        _check_models(study, lambda model: model.check(cohort.schema, task), findings)
    profiles = read_profiles(study.profiles, cohort, table, findings)
    subgroups = plan.subgroups
    if subgroups is None:
        subgroups = (*usual_subgroups(cohort), *filter(None, [plan.centre]))
    groups = _usual_groups(cohort) if study.groups is None else study.groups
    later = fixed_folds = None
    with findings.collecting():
        later = _held_out(table, study)
    with findings.collecting():
        fixed_folds = _read_folds(table, study)
    names = [*subgroups, *groups, *filter(None, [plan.centre])]
    candidates = {"development": _sample(study, table, cohort, names, findings)}
    trends = read_trends(study.trends, table, cohort, task, findings, later) if study.trends else {}
    findings.raise_problems()
    findings.notices += [
        f"[profiles.{name}] is a patient who was not event-free at any landmark, so has no curves."
        for name, own in profiles.items()
        if own.events and not len(Outcome.of(own, task).eligible(task.landmarks[0]))
    ]
    sample, known = admit(candidates["development"], task, flow, later)
    unseen, flows, developing = {}, {"development": flow}, np.ones(len(sample), dtype=bool)
    if later is not None:
        developing = ~later[known]
        if developing.all() or not developing.any():
            raise InputError(
                f"{table.name}: no patient is left on one side of the holdout after the entry rule "
                "and the exclusion of incomplete follow-up. Correct `holdout` under [validation]."
            )
        sample, unseen["holdout"] = sample[developing], sample[~developing]
        reason = f"held out for validation, with {plan.holdout and plan.holdout.describe(schema)}"
        flow.append(Step(reason, int(np.sum(~developing)), len(sample)))
    sample.outcome.check_supports(task, table.name)
    _check_models(study, lambda model: model.check_cohort(sample.cohort, task), findings)
    findings.raise_problems()
    if plan.centre and not 2 <= len(sample.groupings[plan.centre].members()) <= _MOST_FOLDS:
        raise InputError(
            f"{table.name}, column '{plan.centre}': leaving out one centre at a time needs from 2 "
            f"to {_MOST_FOLDS} centres. Merge small ones, or remove `centre` from [validation]."
        )
    if study.external:
        tables, flows["external"] = _open(study, study.external, cohort.schema, findings)
        external = read_cohort(tables, cohort.schema, study.predictors, findings, outcomes=True)[1]
        external = correct_rounded_times(tables.patients, external, task, findings)
        review_visit_times(external, tables.visit_file, task.landmarks[-1], findings)
        domain = Domain.from_sample(
            sample, task, study.predictors, tuple(cohort.markers), is_fitted=False
        )
        external_table, external = exclude_implausible_patients(
            tables.patients, external, domain, task, flows["external"], findings
        )
        candidates["external"] = _sample(
            study, external_table, external, list(subgroups), findings, like=sample
        )
        unseen["external"] = admit(candidates["external"], task, flows["external"])[0]
        checksums |= {f"external: {name}": value for name, value in tables.checksums.items()}
    folds = (
        _draw_folds(study, sample) if fixed_folds is None else fixed_folds[known][developing][None]
    )
    check_folds(sample.outcome, task, folds)
    events = _events_seen(sample.outcome, study, findings)
    return Prepared(
        study,
        table.name,
        {name: tuple(steps) for name, steps in flows.items()},
        Design(task, events, plan, study.seed, sample, unseen, folds, subgroups),
        candidates,
        groups,
        profiles,
        trends,
        checksums,
        tuple(map(truncate_message, dict.fromkeys(findings.notices))),
    )


def _open(
    study: Study, files: Files, schema: Schema, findings: Findings
) -> tuple[Tables, list[Step]]:
    rule_columns = [rule.column for rule in (*study.include, *study.exclude)]
    wanted = [*study.predictors, *schema.outcome_columns, *rule_columns]
    tables = open_tables(files.patients, files.join, files.markers, schema, wanted, findings)
    table, flow = select_patients(tables.patients, schema, study.include, study.exclude, findings)
    return replace(tables, patients=table), flow


def _sample(
    study: Study,
    table: Table,
    cohort: Cohort,
    names: list[str],
    findings: Findings,
    *,
    like: Sample | None = None,
) -> Sample:
    """The last step of reading, which raises all the problems found so far.

    An external cohort is grouped `like` the development sample, and may lack a grouping column.
    """
    optional = like is not None
    names = [name for name in names if name in table or not optional]
    plan, censoring = study.validation, None
    groupings = read_groupings(table, cohort.schema, names, plan.centre, findings, like)
    findings.notices += [
        f"{table.name} has no column '{name}', so its censoring weights are stratified only by "
        "the predictors that censoring depends on."
        for name in plan.censoring_by
        if optional and name not in table
    ]
    with findings.collecting():
        if by := [name for name in plan.censoring_by if name in table or not optional]:
            censoring = read_labels(table, by, cohort.schema)
    with findings.collecting():
        if cohort.events.keys() == cohort.schema.events.keys():
            outcome = read_outcome(table, cohort, study.task, findings)
    usual = [
        plan.period,
        study.trends.time if study.trends else None,
        plan.holdout.column if plan.holdout else None,
    ]
    named = None if optional else plan.period
    periods = read_drift_periods(table, cohort.schema, named, filter(None, usual), findings)
    findings.raise_problems()
    return Sample(cohort, outcome, censoring, groupings, periods)


def _may_predict(name: str, study: Study, findings: Findings) -> bool:
    """An outcome may predict only another event, and only from the time that it happens."""
    schema, key = study.schema, header_key(name)
    remedy = "Remove it from `predictors`"
    for event_name, event in schema.events.items():
        its_own = name == event_name or key in map(header_key, (event.time, event.status or ""))
        if its_own and event.time and event_name not in competing_events(schema, study.task):
            if header_key(schema.column(name).known_from or "") == header_key(event.time):
                return True
            remedy += f', or set `known_from = "{event.time}"` under [columns.{name}]'
    if key == header_key(schema.id or ""):
        role = "identifies the patient"
    elif key in map(header_key, schema.outcome_columns):
        role = "records an outcome and would give it away"
    else:
        return True
    findings.problems.append(
        f"{study.name}: column '{name}' {role}, so it cannot be a predictor. {remedy}."
    )
    return False


def _check_models(study: Study, check: Callable[[RiskModel], None], findings: Findings) -> None:
    for name, model in study.models.items():
        try:
            check(model)
        except InputError as error:
            findings.problems.append(f"{study.name}, models.{name}: {error}")


def _usual_groups(cohort: Cohort) -> tuple[str, ...]:
    """The first category, in the study's order: choosing by significance would bias its test."""
    columns = {
        name: cohort.schema.columns[name] for name in cohort.values if name not in cohort.known_at
    }
    suitable = [name for name, own in columns.items() if 2 <= len(own.levels) <= _MOST_CURVE_LEVELS]
    return tuple(suitable[:_MOST_CURVES])


def _held_out(table: Table, study: Study) -> Bools | None:
    if (holdout := study.validation.holdout) is None:
        return None
    rule = Rule(column=holdout.column, max=holdout.after)
    earlier, unknown = within_limits(table, rule, study.schema.column(holdout.column))
    table.refuse(
        holdout.column, unknown, "no value to decide the holdout", "Every patient needs one."
    )
    if earlier.all() or not earlier.any():
        raise InputError(
            f"{table.name}: {'no' if earlier.all() else 'every'} patient has "
            f"{holdout.describe(study.schema)}. Correct `holdout` under [validation]."
        )
    return ~earlier


def _draw_folds(study: Study, sample: Sample) -> Ints:
    n_folds = study.validation.folds
    seeds = [derive_seed(study.seed, r) for r in range(study.validation.repeats if n_folds else 0)]
    folds = [assign_folds(sample.cohort, sample.outcome, n_folds, seed) for seed in seeds]
    return np.array(folds, dtype=np.int64).reshape(len(seeds), len(sample))


def _read_folds(table: Table, study: Study) -> Ints | None:
    if (name := study.validation.fold_column) is None:
        return None
    folds = read_labels(table, [name], study.schema)
    if not 2 <= len(folds.labels) <= _MOST_FOLDS:
        raise InputError(
            f"{table.name}, column '{name}' has {len(folds.labels)} different values. As the "
            f"`fold_column` it needs from 2 to {_MOST_FOLDS}."
        )
    return folds.codes


def _events_seen(outcome: Outcome, study: Study, findings: Findings) -> tuple[str, ...]:
    with_event = outcome[outcome.cause > 0]
    codes = set(np.unique(with_event.cause[with_event.in_some_window(study.task)]).tolist())
    seen = tuple(cause for code, cause in enumerate(outcome.causes, 1) if code in codes)
    findings.notices += [
        f"Nobody had {words} within {study.task.window.words} of a landmark, so its risk is not "
        "given."
        for cause, words in name_causes(study.schema, study.task).items()
        if cause not in seen
    ]
    return seen
