"""A tree that partitions patients into strata with different censoring hazards.

A split is scored by the Poisson deviance of observed against expected censorings, with the
expectation from the parent node's Nelson-Aalen estimate. The deviance is summed over an early and
a late period, so that crossing censoring hazards do not cancel.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, xlogy

from colocast.numerics.arrays import Bools, Floats, Ints
from colocast.numerics.steps import preceded_by, ratio_or_zero, sum_from

# Counts the patients with no event before the horizon, who determine the censoring curve's tail.
MIN_STRATUM_SIZE = 15
MAX_SPLIT_COUNT = 15
_SPLIT_ALPHA = 0.05
# In a large cohort, a smaller difference in cumulative hazard is significant but changes no score.
_MIN_HAZARD_DIFFERENCE = 0.03
# Neighbouring thresholds are so correlated that any number of them act as about this many tests.
_MAX_EFFECTIVE_THRESHOLDS = 20
_PERIOD_COUNT = 2


@dataclass(frozen=True, eq=False)
class BinnedCovariate:
    """Each patient's bin, below `bin_count`. Bin 0 holds missing values, and is never ordered."""

    bins: Ints
    bin_count: int
    is_ordered: bool


@dataclass(frozen=True, eq=False)
class Leaf:
    """The `rows` of one stratum.

    `group` is the initial group that it belongs to. `conditions` maps the index of each covariate
    that defines it to a mask of that covariate's bins.
    """

    rows: Ints
    group: int
    conditions: dict[int, Bools]


@dataclass(frozen=True, eq=False)
class _Split:
    p_value: float
    deviance: float
    covariate_index: int
    is_left: Bools


class CensoringTree:
    """Tests and splits on censoring before `horizon`. A day's events precede its censorings."""

    def __init__(
        self,
        time: Floats,
        is_censored: Bools,
        horizon: float,
        covariates: Sequence[BinnedCovariate],
    ) -> None:
        self._covariates = covariates
        self._is_censored = is_censored & (time < horizon)
        self._is_event_free = is_censored | (time >= horizon)
        censoring_times = np.unique(time[self._is_censored])
        self._step_count = len(censoring_times)
        # The number of censoring times at which each patient is at risk of being censored.
        self._steps_at_risk = np.searchsorted(censoring_times, time) + self._is_censored

    def compute_p_values(self) -> Floats:
        """Return each covariate's p-value of independence, adjusted for the choice of split."""
        p_values = np.ones(len(self._covariates))
        for split in self._find_splits(np.arange(len(self._is_censored))):
            p_values[split.covariate_index] = split.p_value
        return p_values

    def fit_leaves(self, group_rows: Sequence[Ints]) -> list[Leaf]:
        """Split the initial groups, best split first, while any split is significant."""
        leaves = [Leaf(rows, group, {}) for group, rows in enumerate(group_rows)]
        splits = [self._choose_split(leaf.rows) for leaf in leaves]
        for _ in range(MAX_SPLIT_COUNT):
            candidates = [(index, split) for index, split in enumerate(splits) if split]
            if not candidates:
                break
            index, split = max(candidates, key=lambda candidate: candidate[1].deviance)
            children = [
                self._create_child(leaves[index], split.covariate_index, mask)
                for mask in (split.is_left, ~split.is_left)
            ]
            leaves[index : index + 1] = children
            splits[index : index + 1] = [self._choose_split(child.rows) for child in children]
        return leaves

    def _create_child(self, parent: Leaf, covariate_index: int, mask: Bools) -> Leaf:
        rows = parent.rows[mask[self._covariates[covariate_index].bins[parent.rows]]]
        condition = mask & parent.conditions.get(covariate_index, True)
        return Leaf(rows, parent.group, parent.conditions | {covariate_index: condition})

    def _choose_split(self, rows: Ints) -> _Split | None:
        alpha = _SPLIT_ALPHA / max(len(self._covariates), 1)
        splits = [split for split in self._find_splits(rows) if split.p_value < alpha]
        return min(splits, key=lambda split: (split.p_value, -split.deviance), default=None)

    def _find_splits(self, rows: Ints) -> list[_Split]:
        """Return the best admissible split on each covariate that has one."""
        is_censored, steps = self._is_censored[rows], self._steps_at_risk[rows]
        if len(rows) < 2 * MIN_STRATUM_SIZE or not is_censored.any() or not self._covariates:
            return []
        at_risk = sum_from(np.bincount(steps, minlength=self._step_count + 1).astype(float))[1:]
        censored = np.bincount(steps[is_censored], minlength=self._step_count + 1)[1:]
        cumulative_hazard = preceded_by(0.0, np.cumsum(ratio_or_zero(censored, at_risk)))
        median_step = int(np.median(steps[is_censored]))
        is_early = steps <= median_step
        early_expected = cumulative_hazard[np.minimum(steps, median_step)]
        # Rows: event-free patients; observed censorings in each period; expected in each period.
        totals = np.array(
            [
                self._is_event_free[rows],
                is_censored & is_early,
                is_censored & ~is_early,
                early_expected,
                cumulative_hazard[steps] - early_expected,
            ]
        )
        period_hazards = np.diff(cumulative_hazard[[0, median_step, -1]])
        splits = []
        for index, covariate in enumerate(self._covariates):
            bins = covariate.bins[rows].astype(np.intp)
            histogram = np.array([np.bincount(bins, row, covariate.bin_count) for row in totals])
            if split := _split_histogram(histogram, period_hazards, index, covariate.is_ordered):
                splits.append(split)
        return splits


def _split_histogram(
    histogram: Floats, period_hazards: Floats, covariate_index: int, is_ordered: bool
) -> _Split | None:
    masks = _list_partitions(histogram, is_ordered)
    left = histogram @ masks.T
    sides = np.array([left, histogram.sum(axis=1, keepdims=True) - left])
    sizes, observed, expected = sides[:, 0], sides[:, 1:3], sides[:, 3:]
    hazard_ratios = ratio_or_zero(observed, expected.clip(min=0))
    deviance = 2 * xlogy(observed, hazard_ratios).sum(axis=(0, 1))
    hazard_difference = period_hazards @ np.abs(hazard_ratios[0] - hazard_ratios[1])
    is_admissible = (sizes.min(axis=0) >= MIN_STRATUM_SIZE) & (
        hazard_difference >= _MIN_HAZARD_DIFFERENCE
    )
    if not is_admissible.any():
        return None
    best = int(np.argmax(np.where(is_admissible, deviance, -np.inf)))
    statistic, boundary_count = max(deviance[best], 0), int(np.count_nonzero(histogram[0])) - 1
    p_value = chdtrc(_PERIOD_COUNT, statistic)
    if is_ordered:
        p_value *= min(is_admissible.sum(), _MAX_EFFECTIVE_THRESHOLDS)
    else:
        # The smaller of the Bonferroni and Scheffé bounds, over all partitions of the levels.
        p_value = min(
            p_value * (2.0**boundary_count - 1), chdtrc(_PERIOD_COUNT * boundary_count, statistic)
        )
    return _Split(min(float(p_value), 1.0), float(statistic), covariate_index, masks[best])


def _list_partitions(histogram: Floats, is_ordered: bool) -> Bools:
    """Return the left side's bins for each candidate split, shape (splits, bins)."""
    bin_count = histogram.shape[1]
    if is_ordered:
        # With missing values on the left, and then on the right.
        ranks = [np.arange(bin_count), np.roll(np.arange(bin_count), 1)]
        ranks = ranks if histogram[0, 0] else ranks[:1]
    else:
        observed, expected = histogram[1:3], histogram[3:]
        hazard_ratios = [
            ratio_or_zero(observed.sum(axis=0), expected.sum(axis=0)),
            ratio_or_zero(observed[0], expected[0]),
        ]
        ranks = [np.argsort(np.argsort(ratio, kind="stable")) for ratio in hazard_ratios]
    return np.vstack([rank <= rank[histogram[0] > 0, None] for rank in ranks])
