"""Detecting the predictors that censoring depends on, and stratifying patients by them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from colocast.data.cohort import Cohort
from colocast.data.durations import snap
from colocast.data.groupings import Grouping
from colocast.numerics.arrays import Bools, Floats, Ints
from colocast.numerics.censoring_tree import MIN_STRATUM_SIZE, BinnedCovariate, CensoringTree, Leaf
from colocast.numerics.checks import rows_by_group

# Bounds the probability of stratifying a cohort whose censoring is independent of every predictor.
_DETECTION_ALPHA = 0.001
# Once dependence is established, this decides which predictors may define strata.
_SELECTION_ALPHA = 0.01
_MAX_DETECTION_ROWS = 20_000
_QUANTILES = np.linspace(0, 1, 65)[1:-1]
_MAX_DESCRIBED_STRATA = 3


@dataclass(frozen=True, eq=False)
class Covariate:
    """A column in bins: the `levels` of a category, or the intervals between `thresholds`.

    Bin 0 holds missing values, and levels with too few patients to form a stratum.
    """

    label: str
    levels: tuple[str, ...]
    thresholds: Floats

    @classmethod
    def fit(cls, label: str, values: Floats, levels: Sequence[str] = ()) -> Covariate:
        known = values[np.isfinite(values)]
        if levels:
            counts = np.bincount(known.astype(int), minlength=len(levels))
            pairs = zip(levels, counts >= MIN_STRATUM_SIZE, strict=True)
            return cls(label, tuple(level * bool(kept) for level, kept in pairs), np.empty(0))
        if not len(known) or not np.ptp(known):
            return cls(label, (), np.empty(0))
        quantiles = np.sort(known)[(_QUANTILES * len(known)).astype(int)]
        # Thresholds appear in notes, so they are round numbers and not patients' own values.
        spread = (quantiles[-8] - quantiles[7]) or np.ptp(known)
        decimals = -int(np.clip(np.floor(np.log10(spread) - np.log10(40)), -100, 100))
        return cls(label, (), np.unique(np.round(quantiles, decimals)))

    def transform(self, values: Floats) -> BinnedCovariate:
        is_known = np.isfinite(values)
        if self.levels:
            codes = np.array([index * bool(name) for index, name in enumerate(self.levels, 1)])
            bins = codes[np.where(is_known, values, 0).astype(int)]
        else:
            bins = np.searchsorted(self.thresholds, values) + 1
        bin_count = (len(self.levels) or len(self.thresholds) + 1) + 1
        return BinnedCovariate(
            (bins * is_known).astype(np.min_scalar_type(bin_count)), bin_count, not self.levels
        )

    def describe_bins(self, mask: Bools, has_missing: bool) -> str:
        """Return a condition such as `year over 2019`, for the bins in `mask`."""
        if self.levels:
            parts = [
                name for name, used in zip(self.levels, mask[1:], strict=True) if used and name
            ]
        else:
            edges = np.flatnonzero(np.diff(mask[1:], prepend=False, append=False)).reshape(-1, 2)
            parts = [self._describe_interval(start, stop) for start, stop in edges]
        parts += ["missing or rare" if self.levels else "missing"] * has_missing
        return f"{self.label} {' or '.join(parts)}"

    def _describe_interval(self, start: int, stop: int) -> str:
        bounds = [f"over {self.thresholds[start - 1]:.8g}"] if start else []
        if stop <= len(self.thresholds):
            bounds.append(f"up to {self.thresholds[stop - 1]:.8g}")
        return " and ".join(bounds) or "recorded"


@dataclass(frozen=True, eq=False)
class CensoringStrata:
    """Strata within which censoring is independent of the predictors. `codes` index `leaves`."""

    codes: Ints
    leaves: Sequence[Leaf]
    covariates: Mapping[Covariate, BinnedCovariate]
    group_labels: Sequence[str]

    def list_covariate_labels(self) -> list[str]:
        """Return the labels of the covariates that define some stratum."""
        indices = {index for leaf in self.leaves for index in leaf.conditions}
        return [column.label for index, column in enumerate(self.covariates) if index in indices]

    def describe_strata(self, is_selected: Bools) -> str:
        """Return the conditions that define the selected strata, such as `year over 2019`."""
        leaves = [leaf for leaf, used in zip(self.leaves, is_selected, strict=True) if used]
        if (
            len({(leaf.group, *leaf.conditions) for leaf in leaves})
            == 1
            == len(leaves[0].conditions)
        ):
            (index,) = leaves[0].conditions
            mask = np.asarray(np.any([leaf.conditions[index] for leaf in leaves], axis=0))
            rows = np.concatenate([leaf.rows for leaf in leaves])
            leaves = [Leaf(rows, leaves[0].group, {index: mask})]
        leaves.sort(key=lambda leaf: -len(leaf.rows))
        texts = [self._describe_leaf(leaf) for leaf in leaves[:_MAX_DESCRIBED_STRATA]]
        omitted_count = len(leaves) - len(texts)
        return "; or ".join(texts) + f"; or {omitted_count} smaller strata" * (omitted_count > 0)

    def _describe_leaf(self, leaf: Leaf) -> str:
        texts = [f"censoring group {self.group_labels[leaf.group]}"] if self.group_labels else []
        for index, (covariate, binned) in enumerate(self.covariates.items()):
            if index in leaf.conditions:
                has_missing = not binned.bins[leaf.rows].all()
                texts.append(covariate.describe_bins(leaf.conditions[index], has_missing))
        return " and ".join(texts)


@dataclass(frozen=True, eq=False)
class CensoringPredictors:
    """The predictors of an outcome's patients, which are tested only when weights are needed.

    `cohort`, `days` and `is_censored` describe the whole cohort. A subset shares them, and their
    cached tests, and has its own `rows` and `landmark_days`. `groupings` are further candidate
    columns, such as the period.
    """

    cohort: Cohort
    days: Floats
    is_censored: Bools
    window_days: float
    landmark_count: int
    groupings: Mapping[str, Grouping] = field(default_factory=dict)
    rows: Ints | None = None
    landmark_days: float = 0.0
    cache: dict[tuple[float, float], dict[Covariate, BinnedCovariate]] = field(default_factory=dict)

    def __getitem__(self, patients: Ints | Bools) -> CensoringPredictors:
        rows = np.arange(len(self.days)) if self.rows is None else self.rows
        return replace(self, rows=rows[patients])

    def select_covariates(self, horizon_days: float = 0.0) -> dict[Covariate, BinnedCovariate]:
        """Return the columns that censoring depends on after the landmark, for the whole cohort."""
        key = (self.landmark_days, max(horizon_days, self.window_days))
        if key not in self.cache:
            self.cache[key] = self._test_covariates(key[1])
        return self.cache[key]

    def fit_strata(
        self, horizon_days: float, groups: Grouping | None = None
    ) -> CensoringStrata | None:
        """Partition the patients, starting from `groups`. Return None if one stratum suffices."""
        selected = self.select_covariates(horizon_days)
        rows = slice(None) if self.rows is None else self.rows
        days = self.days[rows]
        if not len(days) or (not selected and groups is None):
            return None
        covariates = {
            covariate: replace(binned, bins=binned.bins[rows])
            for covariate, binned in selected.items()
        }
        time, codes = snap(days - self.landmark_days), groups.codes if groups else None
        tree = CensoringTree(time, self.is_censored[rows], horizon_days, [*covariates.values()])
        group_rows = rows_by_group(codes, "groups", len(days))
        leaves = tree.fit_leaves(group_rows)
        if len(leaves) == 1:
            return None
        leaf_codes = np.empty(len(days), dtype=np.int64)
        for code, leaf in enumerate(leaves):
            leaf_codes[leaf.rows] = code
        labels = [groups.labels[groups.codes[rows[0]]] for rows in group_rows] if groups else []
        return CensoringStrata(leaf_codes, leaves, covariates, labels)

    def _test_covariates(self, horizon_days: float) -> dict[Covariate, BinnedCovariate]:
        # Bootstrap copies of a patient are not independent evidence.
        rows = np.unique(self.cohort.origin, return_index=True)[1]
        rows = rows[(self.days[rows] > self.landmark_days) | (self.landmark_days == 0)]
        if len(rows) > _MAX_DETECTION_ROWS:
            rows = np.sort(
                np.random.default_rng(0).choice(rows, _MAX_DETECTION_ROWS, replace=False)
            )
        time, is_censored = snap(self.days[rows] - self.landmark_days), self.is_censored[rows]
        if not np.any(is_censored & (time < horizon_days)):
            return {}
        columns = {
            Covariate.fit(label, values[rows], levels): values
            for label, values, levels in self._iterate_columns()
        }
        binned = [covariate.transform(values[rows]) for covariate, values in columns.items()]
        p_values = CensoringTree(time, is_censored, horizon_days, binned).compute_p_values()
        adjusted = p_values * len(columns)
        if not np.any(adjusted < _DETECTION_ALPHA / self.landmark_count):
            return {}
        return {
            covariate: covariate.transform(values)
            for (covariate, values), p_value in zip(columns.items(), adjusted, strict=True)
            if p_value < _SELECTION_ALPHA
        }

    def _iterate_columns(self) -> Iterator[tuple[str, Floats, Sequence[str]]]:
        """Yield each column's label, values as known at the landmark, and levels."""
        cohort, schema = self.cohort, self.cohort.schema
        for name, values in cohort.values.items():
            if name in cohort.known_at:
                known = np.where(cohort.known_at[name] > self.landmark_days, np.nan, values)
                yield schema.label(name), known, schema.column(name).levels
            else:
                yield schema.label(name), values, schema.column(name).levels
        for name, series in cohort.markers.items():
            history = series.where(series.days <= self.landmark_days)
            last_indices = np.where(history.counts > 0, np.cumsum(history.counts) - 1, -1)
            yield f"last {schema.label(name)}", np.append(history.values, np.nan)[last_indices], ()
        for label, grouping in self.groupings.items():
            yield label, np.where(grouping.codes < 0, np.nan, grouping.codes), grouping.labels
