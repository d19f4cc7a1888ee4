"""The paper's procedure, which makes every choice by scores on the training patients."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import fdtrc

from colocast.core.results import Row
from colocast.numerics.arrays import Bools, Floats
from colocast.numerics.small_trees import Grower, Trees

_POST_HOC_LEVEL = 0.05


@dataclass(frozen=True)
class Anova:
    """A one-way analysis of groups of `size` forests, from their means and variances."""

    means: Floats
    variances: Floats
    size: int

    @property
    def df(self) -> tuple[int, int]:
        return len(self.means) - 1, len(self.means) * (self.size - 1)

    def overall(self) -> Row:
        f, p = self._test(np.asarray(np.sum((self.means - self.means.mean()) ** 2)))
        return {"f": float(f), "df": self.df[0], "residual_df": self.df[1], "p": float(p)}

    def steps(self) -> Floats:
        """Scheffé's p for each group against the next."""
        return self._test(np.diff(self.means) ** 2 / 2)[1]

    def choice(self) -> int:
        """The first group that the next does not clearly improve on."""
        improves = (np.diff(self.means) > 0) & (self.steps() < _POST_HOC_LEVEL)
        return int(np.argmin(np.append(improves, False)))

    def _test(self, squares: Floats) -> tuple[Floats, Floats]:
        # The floor is for forests that are all alike, whose means differ only by rounding.
        f = self.size * squares / max(self.df[0], 1) / max(self.variances.mean(), 1e-12)
        return f, fdtrc(*self.df, f)


@dataclass(frozen=True)
class Search:
    """The mean and variance of the apparent AUC of `forests` forests, shape (splits, trees)."""

    splits: tuple[int, ...]
    trees: tuple[int, ...]
    forests: int
    means: Floats
    variances: Floats

    def __post_init__(self) -> None:
        shapes = {self.means.shape, self.variances.shape, (len(self.splits), len(self.trees))}
        if len(shapes) > 1 or not self.means.size:
            raise ValueError("the search's tables differ in size")

    @classmethod
    def run(
        cls,
        grower: Grower,
        splits: tuple[int, ...],
        trees: tuple[int, ...],
        forests: int,
        seed: int,
    ) -> Search:
        areas = grower.apparent_areas(splits, trees, forests, seed)
        return cls(splits, trees, forests, areas.mean(axis=2), areas.var(axis=2, ddof=1))

    def _analyses(self) -> dict[str, tuple[tuple[int, ...], Anova]]:
        """The splits are compared at the most trees, and then the trees at the chosen splits."""
        by_splits = Anova(self.means[:, -1], self.variances[:, -1], self.forests)
        at = by_splits.choice()
        by_trees = Anova(self.means[at], self.variances[at], self.forests)
        return {"splits": (self.splits, by_splits), "trees": (self.trees, by_trees)}

    @property
    def chosen(self) -> tuple[int, int]:
        splits, trees = (grid[anova.choice()] for grid, anova in self._analyses().values())
        return splits, trees

    def rows(self) -> Iterator[Row]:
        chosen = self.chosen
        for (row, column), mean in np.ndenumerate(self.means):
            splits, trees = self.splits[row], self.trees[column]
            yield {
                "splits": splits,
                "trees": trees,
                "forests": self.forests,
                "apparent_auc": float(mean),
                "sd": float(np.sqrt(self.variances[row, column])),
                "chosen": (splits, trees) == chosen,
            }

    def anova_rows(self) -> Iterator[Row]:
        for factor, (grid, anova) in self._analyses().items():
            if len(grid) > 1:
                yield {"factor": factor, **anova.overall(), "chosen": grid[anova.choice()]}

    def step_rows(self) -> Iterator[Row]:
        for factor, (grid, anova) in self._analyses().items():
            steps = zip(grid, grid[1:], np.diff(anova.means), anova.steps(), strict=False)
            for low, high, gain, p in steps:
                yield {
                    "factor": factor,
                    "from": low,
                    "to": high,
                    "gain": float(gain),
                    "p": float(p),
                }


def best_by_f1(grower: Grower, search: Search, seed: int) -> tuple[Trees, float]:
    """Of the forests with the chosen limits, the first with the highest F1; and its cut-off."""
    values, outcome = grower.values.T[grower.rows], grower.outcome[grower.rows]
    limits = search.chosen
    forests = (grower.grow(*limits, seed, number) for number in range(search.forests))
    best = max(forests, key=lambda trees: most_accurate_cutoff(trees.predict(values), outcome)[1])
    return best, most_accurate_cutoff(best.predict(values), outcome)[0]


def most_accurate_cutoff(risk: Floats, outcome: Bools) -> tuple[float, float]:
    """The lowest cut-off with the fewest errors, of those that divide the patients; and its F1."""
    levels, rank = np.unique(risk, return_inverse=True)
    if len(levels) == 1:
        return float(levels[0]), 0.0
    missed = np.cumsum(np.bincount(rank, outcome))[:-1]
    false_alarms = np.sum(~outcome) - np.cumsum(np.bincount(rank, ~outcome))[:-1]
    at = np.argmin(missed + false_alarms)
    found = outcome.sum() - missed[at]
    f1 = 2 * found / (2 * found + missed[at] + false_alarms[at])
    return float(levels[at] / 2 + levels[at + 1] / 2), float(f1)
