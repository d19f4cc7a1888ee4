"""Kaplan-Meier and incidence curves by group, with numbers at risk and tests."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from colocast.analysis.curve_times import CurveTimes, select_group_times
from colocast.core.sample import Sample
from colocast.data.groupings import NO_GROUP, Grouping
from colocast.data.observed_risk import fit_incidence, fit_survival
from colocast.data.outcomes import Outcome
from colocast.data.small_groups import merge_small_groups
from colocast.numerics.arrays import Bools, Floats
from colocast.numerics.group_tests import gray_test, log_rank_test
from colocast.numerics.privacy import MIN_GROUP_SIZE
from colocast.numerics.steps import count_at_risk
from colocast.numerics.suppression import find_suppressed_counts

EVENT_FREE = "event_free"

_CURVES = ["variable", "group", "curve", "days", "estimate", "lower", "upper", "at_risk"]
_TESTS = ["variable", "curve", "test", "chisq", "df", "p"]


def group_curves(
    sample: Sample, names: Sequence[str], times: CurveTimes
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The curves and their tests. `curve` is `event_free` (Kaplan-Meier) or the predicted event.

    Small groups are merged. `at_risk` is given at `times.required` only.
    """
    outcome, curves, tests = sample.outcome, [], []
    for name in names if outcome.timed else ():
        grouping = merge_small_groups(sample.groupings[name])
        curves += [
            table.assign(variable=name) for table in _tabulate_curves(outcome, grouping, times)
        ]
        if len(grouping.members()) > 1:
            is_grouped = grouping.codes != NO_GROUP
            grouped, codes = outcome[is_grouped], grouping.codes[is_grouped]
            results = (
                (EVENT_FREE, "log-rank", log_rank_test(grouped.days, grouped.cause > 0, codes)),
                (outcome.causes[0], "Gray", gray_test(grouped.days, grouped.cause, codes)),
            )
            tests += [(name, curve, test, r.chisq, r.df, r.p) for curve, test, r in results]
    table = pd.concat(curves or [pd.DataFrame(columns=_CURVES)], ignore_index=True)
    return table[_CURVES].astype({"at_risk": "Int64"}), pd.DataFrame(tests, columns=_TESTS)


def _tabulate_curves(
    outcome: Outcome, grouping: Grouping, times: CurveTimes
) -> Iterator[pd.DataFrame]:
    members, ungrouped = grouping.members(), grouping.codes == NO_GROUP

    def select_times(has_event: Bools, candidates: Floats) -> list[Floats]:
        by_group = [outcome.days[has_event & mask] for mask in members.values()]
        ungrouped_times = outcome.days[has_event & ungrouped]
        return select_group_times(by_group, ungrouped_times, times.required, candidates)

    # The two curves differ by the competing events, so the event-free one pools those too.
    predicted_times = select_times(outcome.cause == 1, times.by_cause[0])
    competing_times = select_times(outcome.cause > 1, times.by_cause[0])
    at_risk = _count_at_risk(outcome.days, [*members.values(), ungrouped], times.required)
    for index, (group, mask) in enumerate(members.items()):
        group_outcome = outcome[mask]
        days = np.union1d(times.required, predicted_times[index])
        days = days[count_at_risk(np.sort(group_outcome.days), days) >= MIN_GROUP_SIZE]
        free = fit_survival(group_outcome, times.required[-1])
        incidence = fit_incidence(group_outcome, times.required[-1])
        free_days = np.intersect1d(days, np.union1d(times.required, competing_times[index]))
        risks = (incidence.at(days), *incidence.interval(days))
        curves = {
            EVENT_FREE: (free_days, free.at(free_days), *free.interval(free_days)),
            outcome.causes[0]: (days, *(column[:, 0] for column in risks)),
        }
        for curve, columns in curves.items():
            table = pd.DataFrame(np.column_stack(columns), columns=_CURVES[3:7])
            # A curve ends where censoring leaves it unidentified.
            table = table.dropna(subset="estimate")
            yield table.assign(group=group, curve=curve, at_risk=table["days"].map(at_risk[index]))


def _count_at_risk(follow_up: Floats, groups: Sequence[Bools], days: Floats) -> pd.DataFrame:
    """Return a row for each of `days` and a column for each group, NaN where suppressed."""
    counts = np.column_stack([count_at_risk(np.sort(follow_up[mask]), days) for mask in groups])
    suppressed = [find_suppressed_counts(row) for row in counts]
    return pd.DataFrame(np.where(suppressed, np.nan, counts), index=days)
