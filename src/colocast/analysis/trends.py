"""Outcomes period by period, for everyone and within groups, with tests for a trend."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from colocast.data.groupings import NO_GROUP, Grouping
from colocast.data.incomplete_follow_up import MAX_NEGLIGIBLE_INFLATION
from colocast.data.observed_risk import fit_incidence
from colocast.data.outcomes import Outcome
from colocast.numerics.arrays import Bools, Floats
from colocast.numerics.censoring import fit_censoring_curve
from colocast.numerics.intervals import wilson_limits
from colocast.numerics.positivity import has_positivity
from colocast.numerics.safe_quantiles import compute_safe_quantiles
from colocast.numerics.steps import as_times
from colocast.numerics.suppression import (
    SUPPRESSED_NOTE,
    find_suppressed_cells,
    find_suppressed_counts,
)
from colocast.numerics.trend_tests import mann_kendall, trend_in_proportions

Row = dict[str, Any]

SHARE, MEDIAN = "share", "median"
CHI_SQUARED, MANN_KENDALL = "chi_squared", "mann_kendall"
EVERYONE = "all"
CENSORING_NOTE = "Aalen-Johansen estimate, which allows for censoring"
SHORT_FOLLOW_UP_NOTE = "not estimated: too few patients were followed for long enough"
# With fewer patients who had the outcome, or who did not, the chi-squared p-value is rough.
FEWEST_EVENTS = 10
_FEWEST_TO_RANK = 3
_SERIES = ["outcome", "label", "kind", "yes", "time", "by", "group"]
_CELLS = ["period", "patients", "missing", "events", "estimate", "lower", "upper"]
_QUARTILES = ["lower_quartile", "upper_quartile"]
_TESTS = ["test", "periods", "statistic", "tau", "direction", "p", "method"]


@dataclass(frozen=True)
class Measure:
    """One outcome of each patient, NaN where it is not recorded.

    A yes/no outcome holds 1 and 0, and `yes` says in words what 1 stands for. For an event
    within `within_days`, `follow_up` holds the times, and the censored patients' values are NaN.
    """

    name: str
    label: str
    values: Floats
    yes: str = ""
    follow_up: Outcome | None = None
    within_days: float = 0.0
    has_published_total: bool = True

    @property
    def kind(self) -> str:
        return SHARE if self.yes else MEDIAN


def describe_trends(
    measures: Sequence[Measure],
    time: str,
    periods: Grouping,
    by: str = "",
    groups: Grouping | None = None,
    is_held_out: Bools | None = None,
) -> dict[str, pd.DataFrame]:
    """The tables `trends` and `trend_tests`. Rows about everyone have an empty `by`.

    The labels of `periods` are whole numbers, in order, which give the test its spacing.
    """
    numbers = [int(label) for label in periods.labels]
    group_codes = groups.codes if groups else np.full(len(periods.codes), NO_GROUP)
    group_labels = groups.labels if groups else ()
    # The index of each series in the columns of the suppression mask, and its patients.
    members = {("", EVERYONE): (-1, np.ones(len(group_codes), dtype=bool))}
    members |= {(by, name): (code, group_codes == code) for code, name in enumerate(group_labels)}
    cells: list[Row] = []
    tests: list[Row] = []
    for measure in measures:
        is_known = ~np.isnan(measure.values)
        # Only a total in another table could disclose the patients who have no period.
        is_counted = (periods.codes != NO_GROUP) | measure.has_published_total
        # A row counts the patients with a value and, with `missing`, all of its patients.
        is_listed = np.isin(periods.codes, periods.codes[is_known])
        is_suppressed = np.zeros((len(numbers), len(group_labels) + 1), dtype=bool)
        for mask in (is_counted & is_known, is_counted & is_listed):
            is_suppressed |= find_suppressed_periods(
                periods[mask],
                Grouping(group_codes[mask], group_labels),
                None if is_held_out is None else is_held_out[mask],
            )
        for names, (column, is_member) in members.items():
            about = (measure.name, measure.label, measure.kind, measure.yes, time, *names)
            series = dict(zip(_SERIES, about, strict=True))
            rows = []
            # A period in which nothing was recorded has no row, so that it cannot pass for zero.
            for code in np.unique(periods.codes[is_member & is_known & (periods.codes >= 0)]):
                row: Row = {"note": SUPPRESSED_NOTE}
                if not is_suppressed[code, column]:
                    row = _describe_cell(measure, is_member & (periods.codes == code))
                rows.append(row | {"period": numbers[code]})
            tests += [series | row for row in _tests(measure, rows)]
            cells += [series | row for row in rows]
    table = pd.DataFrame(cells, columns=[*_SERIES, *_CELLS, *_QUARTILES, "note"])
    return {
        "trends": table.astype(dict.fromkeys(("patients", "missing", "events"), "Int64")),
        "trend_tests": pd.DataFrame(tests, columns=["outcome", "by", "group", *_TESTS]),
    }


def find_suppressed_periods(
    periods: Grouping, groups: Grouping, is_held_out: Bools | None
) -> Bools:
    """Return the cells to suppress, shape (periods, groups + 1). The last column is all patients.

    Other tables give the totals of the groups, and of the development and holdout samples.
    """
    # `NO_GROUP` indexes the last row and the last column.
    counts = np.zeros((len(periods.labels) + 1, len(groups.labels) + 1), dtype=np.int64)
    np.add.at(counts, (periods.codes, groups.codes), 1)
    row_sets = [np.arange(len(counts))]
    if is_held_out is not None:
        row_sets += [
            np.unique(periods.codes[side] % len(counts)) for side in (is_held_out, ~is_held_out)
        ]
    is_suppressed = np.zeros(counts.shape, dtype=bool)
    for rows in row_sets:
        is_dated = rows < len(periods.labels)
        totals, is_total_suppressed = counts[rows].sum(axis=1), np.zeros(len(rows), dtype=bool)
        is_total_suppressed[is_dated] = find_suppressed_counts(
            totals[is_dated], int(totals[~is_dated].sum())
        )
        is_suppressed[rows, :-1] |= find_suppressed_cells(counts[rows], is_total_suppressed)[:, :-1]
        is_suppressed[rows, -1] |= is_total_suppressed
    return is_suppressed[:-1]


def _describe_cell(measure: Measure, is_member: Bools) -> Row:
    values = measure.values[is_member]
    known = values[~np.isnan(values)]
    row: Row = {"patients": len(known), "missing": len(values) - len(known), "note": ""}
    if measure.kind == MEDIAN:
        # Rounded, or the midpoint of 0.1 and 0.2 would not tie with 0.15.
        quartiles = compute_safe_quantiles(known, [0.25, 0.5, 0.75], measure.values)
        lower, middle, upper = (float(f"{quartile:.12g}") for quartile in quartiles)
        return row | {"estimate": middle, "lower_quartile": lower, "upper_quartile": upper}
    row["events"] = int(known.sum())
    risk, size = float(known.mean()), float(len(known))
    if measure.follow_up and row["missing"]:
        outcome, days = measure.follow_up[is_member], measure.within_days
        censoring = fit_censoring_curve(outcome.days, outcome.cause == 0)[0]
        curve = fit_incidence(outcome, days)
        incidence, error = curve.at(days)[0, 0], curve.standard_error(days)[0, 0]
        if np.isnan(incidence) or not has_positivity(censoring, outcome.days.max(), as_times(days)):
            return row | {"note": SHORT_FOLLOW_UP_NOTE}
        if risk > MAX_NEGLIGIBLE_INFLATION * incidence:
            # The size of an uncensored sample that would be as precise.
            risk, size = incidence, incidence * (1 - incidence) / error**2
            row["note"] = CENSORING_NOTE
    limits = wilson_limits(np.array(risk), size)
    lower, upper = map(float, limits)
    return row | {"estimate": risk, "lower": lower, "upper": upper, "size": size}


def _tests(measure: Measure, cells: list[Row]) -> Iterator[Row]:
    """Only the cells that are shown count, since a statistic could disclose a suppressed one."""
    cells = [row for row in cells if "estimate" in row]
    shown = [row["estimate"] for row in cells]
    if measure.kind == SHARE and len(shown) >= 2:
        events, totals, sizes, periods = (
            np.array([row[key] for row in cells])
            for key in ("events", "patients", "size", "period")
        )
        trend = trend_in_proportions(sizes * shown, sizes, periods)
        few = min(events.sum(), (totals - events).sum()) < FEWEST_EVENTS
        if not np.isnan(trend.p):
            yield {
                "test": CHI_SQUARED,
                "periods": len(cells),
                "statistic": trend.chi_squared,
                "direction": _direction(trend.z),
                "p": trend.p,
                "method": "approximate, few events" if few else "approximate",
            }
    if len(shown) >= _FEWEST_TO_RANK:
        ranked = mann_kendall(shown)
        yield {
            "test": MANN_KENDALL,
            "periods": len(shown),
            "statistic": ranked.s,
            "tau": ranked.tau,
            "direction": _direction(ranked.s),
            "p": ranked.p,
            "method": "exact" if ranked.exact else "approximate",
        }


def _direction(statistic: float) -> str:
    return "level" if abs(statistic) < 1e-9 else "rising" if statistic > 0 else "falling"
