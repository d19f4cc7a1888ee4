"""Excluding from a validation the patients to whom the model would give no prediction."""

import numpy as np

from colocast.analysis.domain import Domain
from colocast.data.cohort import Cohort
from colocast.data.problems import Findings, count, list_rows
from colocast.data.questions import Task
from colocast.data.selection import Step
from colocast.data.table import Table
from colocast.errors import InputError

# Above this proportion, the cause is a column's unit or coding rather than stray values.
_MAX_EXCLUDED_PROPORTION = 0.05


def exclude_implausible_patients(
    table: Table, cohort: Cohort, domain: Domain, task: Task, flow: list[Step], findings: Findings
) -> tuple[Table, Cohort]:
    """Return `table` and `cohort` without the patients who have a value outside `domain`.

    The exclusion is added to `flow` and to `findings`. Too many such patients raise `InputError`.
    """
    if findings.problems:
        return table, cohort
    is_excluded, messages = np.zeros(len(cohort), dtype=bool), []
    for name, reason, is_implausible in domain.list_violations(
        cohort.as_of(task.landmarks[-1].days)
    ):
        if is_implausible.any():
            rows = list_rows(table.row_numbers[is_implausible], most=10)
            messages.append(f"{table.name}, '{name}' ({rows}): {reason}.")
            is_excluded |= is_implausible
    excluded_count = int(is_excluded.sum())
    if not excluded_count:
        return table, cohort
    if excluded_count > _MAX_EXCLUDED_PROPORTION * len(cohort):
        total = f"{excluded_count:,} of {count(len(cohort), 'patient')} would get no prediction."
        raise InputError("\n".join([*messages, total]))
    findings.notices += [f"{message} These patients were not scored." for message in messages]
    flow.append(
        Step("an implausible predictor value", excluded_count, len(cohort) - excluded_count)
    )
    return table.take(~is_excluded), cohort[~is_excluded]
