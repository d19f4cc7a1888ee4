"""Table 1: the predictors, overall and in groups, with the usual tests."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

import numpy as np
import pandas as pd

from colocast.analysis.small_levels import count_levels, find_small_levels
from colocast.core.counts import cast_counts
from colocast.data.cohort import Cohort
from colocast.data.groupings import Grouping
from colocast.data.small_groups import merge_small_groups
from colocast.numerics.arrays import Bools, Floats, Ints
from colocast.numerics.safe_quantiles import compute_safe_quantiles
from colocast.numerics.suppression import find_suppressed_cells, find_suppressed_counts, is_small
from colocast.numerics.table_tests import contingency_test, kruskal_wallis_test

EVERYONE = "all"
SUPPRESSED_TEST = "suppressed"
_COLUMNS = [
    *("predictor", "level", "group", "group_size", "patients", "percent"),
    *("median", "q1", "q3", "missing", "test", "p"),
]

# From a predictor's values and number of levels, which of `_count_cells` to suppress in each group.
type _SuppressionRule = Callable[[Floats, int], dict[str, Bools]]


def tabulate_by_outcome(cohort: Cohort, names: Sequence[str], outcomes: Grouping) -> pd.DataFrame:
    """Return a row for each predictor, level and outcome group. Small groups are merged."""
    groups = merge_small_groups(outcomes).members()
    if len(groups) == 1 < len(outcomes.members()):
        groups = {}
    members = {EVERYONE: np.ones(len(cohort), dtype=bool)} | groups
    return _build_table([cohort], names, members, partial(_suppress_by_outcome, groups))


def tabulate_by_sample(
    cohorts: Sequence[Cohort], names: Sequence[str], samples: Grouping, parts: Ints | None = None
) -> pd.DataFrame:
    """Return a row for each predictor, level and sample; or none, if under two can be shown.

    Parameters
    ----------
    samples : Grouping
        Runs over the `cohorts` end to end.
    parts : array of int, optional
        Codes that subdivide the `samples` into those that other tables describe, or leave out.
        A count that is suppressed in a part is suppressed in every group that contains the part.
    """
    parts = samples.codes if parts is None else parts
    in_small_part = is_small(np.bincount(parts))[parts]
    members = {EVERYONE: np.ones(len(parts), dtype=bool)} | samples.members()
    members = {group: mask for group, mask in members.items() if not in_small_part[mask].any()}
    names = names if len(members.keys() - {EVERYONE}) > 1 else ()
    return _build_table(cohorts, names, members, partial(_suppress_by_sample, members, parts))


def _build_table(
    cohorts: Sequence[Cohort],
    names: Sequence[str],
    members: Mapping[str, Bools],
    find_suppressed: _SuppressionRule,
) -> pd.DataFrame:
    rows = []
    groups = [mask for group, mask in members.items() if group != EVERYONE]
    for name in names:
        values = np.concatenate([cohort.values[name] for cohort in cohorts])
        levels = cohorts[0].schema.columns[name].levels
        test = _test_groups(values, groups, len(levels))
        for group, suppressed in find_suppressed(values, len(levels)).items():
            mask = members[group]
            keys = {"predictor": name, "group": group, "group_size": int(mask.sum())}
            rows += [
                keys | test | row for row in _summarize_group(values, mask, levels, suppressed)
            ]
    return cast_counts(pd.DataFrame(rows, columns=_COLUMNS), "patients", "missing")


def _count_cells(values: Floats, level_count: int) -> Ints:
    """Count the patients with each level, or with any number, and last those with no value."""
    missing_count = np.isnan(values).sum()
    known = count_levels(values, level_count) if level_count else len(values) - missing_count
    return np.append(known, missing_count)


def _suppress_totals(counts: Ints) -> Bools:
    """A whole sample's number of missing values is shown, unless one to four patients have one."""
    if is_small(counts[:-1].sum()):
        return np.ones(len(counts), dtype=bool)
    return np.append(find_suppressed_counts(counts[:-1]), False)


def _suppress_by_outcome(
    groups: Mapping[str, Bools], values: Floats, level_count: int
) -> dict[str, Bools]:
    totals = _suppress_totals(_count_cells(values, level_count))
    if not groups:
        return {EVERYONE: totals}
    counts = np.column_stack([_count_cells(values[mask], level_count) for mask in groups.values()])
    # The missing values serve as no complement, since the percentages would be lost with them.
    rows = slice(None) if is_small(counts[-1]).any() or not level_count else slice(-1)
    cells = np.zeros(counts.shape, dtype=bool)
    cells[rows] = find_suppressed_cells(counts[rows], totals[rows])
    return {EVERYONE: totals} | dict(zip(groups, cells.T, strict=True))


def _suppress_by_sample(
    members: Mapping[str, Bools], parts: Ints, values: Floats, level_count: int
) -> dict[str, Bools]:
    subsets = [*members.values(), *(parts == code for code in np.unique(parts))]
    cells = np.array([_suppress_totals(_count_cells(values[m], level_count)) for m in subsets])
    return {
        group: cells[[mask[subset].all() for subset in subsets]].any(axis=0)
        for group, mask in members.items()
    }


def _summarize_group(
    values: Floats, members: Bools, levels: tuple[str, ...], suppressed: Bools
) -> Iterator[dict[str, object]]:
    *counts, missing = np.where(suppressed, np.nan, _count_cells(values[members], len(levels)))
    if levels:
        # NaN if `missing` is suppressed, since a percentage would give back its denominator.
        known_count = np.maximum(members.sum() - missing, 1)
        for level, count in zip(levels, counts, strict=True):
            percent = 100 * count / known_count
            yield {"level": level, "patients": count, "percent": percent, "missing": missing}
    else:
        q1, median, q3 = compute_safe_quantiles(values[members], [0.25, 0.5, 0.75], values)
        quartiles = {"median": median, "q1": q1, "q3": q3}
        yield {"level": "", "patients": counts[0], **quartiles, "missing": missing}


def _test_groups(values: Floats, groups: Sequence[Bools], level_count: int) -> dict[str, object]:
    by_group = [known for mask in groups if len(known := values[mask & ~np.isnan(values)])]
    if len(by_group) < 2 or np.ptp(values := np.concatenate(by_group)) == 0:
        return {"test": ""}
    sizes = [len(known) for known in by_group]
    # The p-value would tell which group the patients of a small level are in.
    if find_small_levels(values, level_count) or is_small(sizes).any():
        return {"test": SUPPRESSED_TEST}
    if level_count:
        table = np.array([count_levels(known, level_count) for known in by_group])
        test = contingency_test(table[:, table.any(axis=0)])
    else:
        test = kruskal_wallis_test(values, np.repeat(np.arange(len(sizes)), sizes))
    return {"test": test.name, "p": test.p}
