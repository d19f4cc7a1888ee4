"""Suppressing the counts and scores that would describe a small group of patients."""

import math
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from colocast.core.counts import cast_counts
from colocast.numerics.arrays import Bools
from colocast.numerics.privacy import MIN_GROUP_SIZE
from colocast.numerics.suppression import (
    SUPPRESSED_NOTE,
    find_suppressed_cells,
    find_suppressed_counts,
    is_small,
)
from colocast.validation.plan import MIN_SCORED_EVENTS
from colocast.validation.scoring import Row, Scorer

_NO_COUNTS = dict.fromkeys(("patients", "events"), math.nan)
_NO_RISKS = dict.fromkeys(("observed", "predicted"), math.nan)
_NO_SCORE = dict.fromkeys(("estimate", "lower", "upper"), math.nan) | {"note": SUPPRESSED_NOTE}


def list_group_overrides(
    groups: Sequence[Scorer], whole: Scorer, members: Iterable[Bools]
) -> list[Row]:
    """Return, for each of the disjoint `groups` of `whole`, the values to write over its rows.

    A small group loses everything. Its complement loses its counts and mean risks, and also its
    scores if it is the only other group, since they could be compared with those of `whole`.
    A small number of patients with the event, or without it, costs only the number of events.

    `members` marks each group's patients in the whole sample. A group that is small at time zero
    stays suppressed at a landmark that none of them reached, which would date their events.
    """
    if not groups:
        return []
    masks = np.array(list(members))
    counts = np.array([[s.counts["events"], s.counts["patients"]] for s in (*groups, whole)])
    # The last row is of the patients in no group.
    counts[-1] -= counts[:-1].sum(axis=0)
    events, patients = counts.T
    small = is_small(patients) | is_small([*masks.sum(axis=1), np.sum(~masks.any(axis=0))])
    # A small group with nobody left at risk needs a complement as much as one with a patient.
    unlisted_count = patients[-1] * small[-1] + (small.any() and not patients[small].any())
    hides_size = small | np.append(find_suppressed_counts(patients[:-1], unlisted_count), False)
    is_near_whole = small.any() & (patients.sum() - patients < MIN_GROUP_SIZE)
    cells = np.column_stack([events, patients - events])
    # Table 1 can give the counts of the patients in no group, so they serve as no complement.
    rows = slice(None) if is_small(cells[-1]).any() else slice(-1)
    hides_events = find_suppressed_cells(cells[rows], hides_size[rows]).any(axis=1)
    overrides: list[Row] = [{} for _ in groups]
    for index, override in enumerate(overrides):
        if hides_events[index]:
            override["events"] = math.nan
            if events[index] < MIN_SCORED_EVENTS:
                override["note"] = f"not scored: under {MIN_SCORED_EVENTS} events"
        if hides_size[index]:
            override |= _NO_COUNTS | _NO_RISKS
        if small[index] or is_near_whole[index]:
            override |= _NO_SCORE
    return overrides


def suppress_small_samples(table: pd.DataFrame) -> pd.DataFrame:
    """Blank the rows of scores that are about one to four patients, as at a late landmark."""
    if "events" not in table:
        return table
    patients = table["patients"].astype(float)
    # In a small sample, a landmark that nobody reached would date the events.
    small_rows = is_small(patients) | is_small(
        patients.groupby(table["validation"]).transform("max")
    )
    blanked = {
        column: table[column].mask(small_rows, value)
        for column, value in (_NO_COUNTS | _NO_SCORE).items()
    }
    return cast_counts(table.assign(**blanked), *_NO_COUNTS)
