"""One simulated cohort, written under many column names, status codings and layouts."""

import tomllib
from dataclasses import dataclass

import numpy as np
import pandas as pd
from cohort_factory import PREDICTORS

import colocast
from colocast.study.prepare import prepare
from colocast.study.study_file import read_study

DAYS_PER_UNIT = {"days": 1, "weeks": 7, "months": 365.25 / 12, "years": 365.25}


@dataclass(frozen=True)
class Vocabulary:
    """Times as (name, unit); statuses as (name, code without the event, code with it)."""

    death_times: list
    death_statuses: list
    recurrence_times: list
    recurrence_statuses: list
    dates: list  # (time zero, recurrence, death, last contact)


def parse_entries(text):
    return [tuple(part.strip() for part in entry.split("|")) for entry in text.split(";")]


CONVENTIONAL = Vocabulary(
    parse_entries(
        "OS_MONTHS|months; os_days|days; OS.time|days; Overall Survival (Months)|months;"
        "survival_months|months; Survival months|months; futime|days; time|days; days|days;"
        "follow_up_years|years; FollowUpMonths|months; time_to_death_days|days; survtime|days;"
        "death_days|days; fu_months|months; os_time|months; survival_time_years|years"
    ),
    parse_entries(
        "death|0.0|1.0; dead|no|yes; died|N|Y; status|0|1; status|alive|dead; event|0|1; OS|0|1;"
        "OS_STATUS|0:LIVING|1:DECEASED; vital_status|Alive|Dead; os_event|0|1; deceased|FALSE|TRUE;"
        "Status (0=alive, 1=dead)|0|1; CNSR|1|0; alive|yes|no; outcome|censored|death"
    ),
    parse_entries(
        "recurrence_days|days; time_to_recurrence_months|months; TTR_months|months;"
        "relapse_years|years; RFS_months|months"
    ),
    parse_entries(
        "recurrence|0|1; relapse|no|yes; recurred|FALSE|TRUE; recurrence_status|0|1;"
        "Recurrence|No recurrence|Recurrence"
    ),
    parse_entries(
        "surgery_date|recurrence_date|death_date|last_follow_up;"
        "Date of surgery|Date of recurrence|Date of death|Date of last contact;"
        "DiagnosisDate|RelapseDate|DeathDate|LastSeen; opdate|recdate|dod|lastfu"
    ),
)
MISLEADING = Vocabulary(
    parse_entries(
        "interval|months; time|months; t|years; duration|days; x7|days; os_weeks|weeks;"
        "survival|months; time|weeks; 5_year_os_time|months; obs|years; time|days; os_months|months"
    ),
    parse_entries(
        "status|1|2; status|2|1; status|1|0; survived|yes|no; survived|1|0; censored|1|0; cens|0|1;"
        "cens|1|0; death|2|1; death|1|2; vital_status|1|0; survival|1|0; survival|yes|no; v3|0|1;"
        "OS|1|0; status|A|D; outcome|good|bad; status (1=alive, 0=dead)|1|0; os_status|yes|no"
    ),
    parse_entries("dfs_months|months; rec_time|months; time2|days; recurrence_days|days"),
    parse_entries(
        "recurrence|2|1; recurrence_free|yes|no; recurrence_free|1|0; no_recurrence|1|0;"
        "rec_status|1|0; disease_free|1|0"
    ),
    parse_entries(
        "date1|date2|date3|date4; surgery_date|recurrence_date|death_date|export_date;"
        "start|rec_dt|end_of_life|updated"
    ),
)
LAYOUTS = ("death", "death", "two_events", "composite", "dates", "split_times")


def generate_variant(cohort, vocabulary, rng):
    """Return `cohort` as an export, with names drawn from `vocabulary` and distracting columns."""

    def draw(entries):
        return entries[rng.integers(len(entries))]

    def add_event(days, happened, time, status):
        table[time[0]] = (days / DAYS_PER_UNIT[time[1]]).round(3)
        table[status[0]] = np.where(happened, status[2], status[1])

    table, layout = cohort[["id", *PREDICTORS]].copy(), draw(LAYOUTS)
    is_dead, has_recurred = cohort.death == 1, cohort.recurrence == 1
    distractors = {
        "anaesthesia_time": rng.integers(90, 520, len(cohort)),
        "stay_days": rng.integers(3, 40, len(cohort)),
        "days_to_surgery": rng.integers(0, 90, len(cohort)),
        "kras_status": rng.integers(0, 2, len(cohort)),
        "death_90d": (is_dead & (cohort.death_days <= 90)).astype(int),
    }
    table = table.assign(**{n: values for n, values in distractors.items() if rng.random() < 0.4})
    if layout == "dates":
        start = pd.Series(pd.to_datetime(rng.integers(12_000, 13_500, len(cohort)), unit="D"))
        end, recurrence = (
            start + pd.to_timedelta(days, "D")
            for days in (cohort.death_days, cohort.recurrence_days)
        )
        dates = (start, recurrence.where(has_recurred), end.where(is_dead), end)
        table = table.assign(**dict(zip(draw(vocabulary.dates), dates, strict=True)))
    elif layout == "split_times":
        status = draw(vocabulary.death_statuses)
        table[status[0]] = np.where(is_dead, status[2], status[1])
        table["days_to_death"] = cohort.death_days.where(is_dead)
        table["days_to_last_follow_up"] = cohort.death_days.mask(is_dead)
    else:
        death = draw(vocabulary.death_times), draw(vocabulary.death_statuses)
        add_event(cohort.death_days, is_dead, *death)
    if layout == "two_events":
        recurrence = draw(vocabulary.recurrence_times), draw(vocabulary.recurrence_statuses)
        add_event(cohort.recurrence_days, has_recurred, *recurrence)
    if layout == "composite":
        dfs = ("DFS_months", "months"), ("DFS_event", "0", "1")
        add_event(cohort.recurrence_days, has_recurred | is_dead, *dfs)
    return table[["id", *rng.permutation(table.columns[1:])]]


def classify_draft(cohort, table, directory):
    """Return "right", "wrong" or "refused" for the unedited draft of `table`."""
    table.to_csv(directory / "export.csv", index=False)
    try:
        ready = prepare(read_study(tomllib.loads(colocast.draft_study(directory / "export.csv"))))
    except colocast.InputError:
        return "refused"
    recurrence = (cohort.recurrence, cohort.recurrence_days)
    expected = {
        "recurrence": recurrence,
        "relapse": recurrence,
        "dfs_event": (cohort.recurrence | cohort.death, cohort.recurrence_days),
    }
    if not ready.study.task.timed:
        is_early_death = (cohort.death == 1) & (cohort.death_days <= 90)
        expected["death"] = (is_early_death, 0)
    for name, follow_up in ready.cohort.events.items():
        happened, days = expected.get(name, (cohort.death, cohort.death_days))
        is_right = np.array_equal(follow_up.happened, happened == 1)
        if not (is_right and np.allclose(follow_up.days, days, atol=1)):
            return "wrong"
    if ready.study.task.event in ("recurrence", "relapse") and len(ready.cohort.events) < 2:
        return "wrong"
    baseline = {*PREDICTORS, "anaesthesia_time", "kras_status", "days_to_surgery"}
    return "right" if set(ready.study.predictors) <= baseline else "wrong"
