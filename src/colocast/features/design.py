"""The design matrix of a regression: indicators, straight lines and restricted cubic splines."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from colocast.data.problems import suggest
from colocast.data.schema import Column, Schema
from colocast.errors import InputError
from colocast.features.inputs import Inputs, check_levels
from colocast.numerics.arrays import Floats
from colocast.numerics.privacy import MIN_GROUP_SIZE
from colocast.numerics.rounding import round_between, round_distinctive
from colocast.numerics.splines import harrell_knots, spline_basis

# For each predictor with a spline, a number of knots or the knots themselves.
Splines = Mapping[str, int | tuple[float, ...]]

SPLINE_FORMULA = (
    " With knots from a to c, of which b is the last but one, the spline of x at knot k is "
    "[(x − k)₊³ − (x − b)₊³ (c − k) / (c − b) + (x − c)₊³ (b − k) / (c − b)] / (c − a)²."
)
MASKED_LEVELS = (
    f" A level that under {MIN_GROUP_SIZE} patients had is not listed: the model imputes another "
    "level in its place."
)


@dataclass(frozen=True)
class Block:
    """The terms of one predictor."""

    name: str
    n_levels: int
    quartiles: tuple[float, ...] = ()
    knots: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        check_levels(self.n_levels)

    @classmethod
    def learn(
        cls, name: str, n_levels: int, values: Floats, spline: int | tuple[float, ...] | None
    ) -> Block:
        if n_levels:
            return cls(name, n_levels)
        known = values[~np.isnan(values)]
        quartiles = np.percentile(known, [25, 50, 75]) if len(known) else np.zeros(3)
        knots = _place_knots(name, known, spline) if isinstance(spline, int) else spline or ()
        return cls(
            name, n_levels, tuple(np.sort(round_distinctive(quartiles, known)).tolist()), knots
        )

    @property
    def width(self) -> int:
        return self.n_levels - 1 if self.n_levels else max(len(self.knots) - 1, 1)

    def expand(self, values: Floats) -> Floats:
        """The terms, which are zero at the reference level or the median."""
        if self.n_levels:
            return np.asarray(values[:, None] == np.arange(1, self.n_levels), dtype=float)
        median = np.array(self.quartiles[1:2])
        if self.knots:
            knots = np.array(self.knots)
            return spline_basis(values, knots) - spline_basis(median, knots)
        return np.asarray(values - median)[:, None]

    def contrasts(self, column: Column) -> dict[str, Floats]:
        """The comparisons to report, each as its difference in the terms."""
        if self.n_levels:
            names = [f"{level} vs {column.levels[0]}" for level in column.levels[1:]]
            return dict(zip(names, np.eye(self.width), strict=True))
        if not self.knots:
            unit = f" {column.unit}" if column.unit else ""
            return {f"per {column.per:g}{unit}": np.array([column.per], dtype=float)}
        low, _, high = self.quartiles
        if low == high:
            low, high = self.knots[0], self.knots[-1]
        return self._between(low, high, column)

    def odds_contrasts(self, column: Column, stepped: bool) -> dict[str, Floats]:
        """For a yes/no outcome: between a number's quartiles or, if `stepped`, for its `per`."""
        if not self.n_levels:
            low, median, high = self.quartiles
            if stepped and self.knots:
                return self._between(median, median + column.per, column)
            if not stepped and low < high:
                return self._between(low, high, column)
        return self.contrasts(column)

    def _between(self, low: float, high: float, column: Column) -> dict[str, Floats]:
        terms, unit = self.expand(np.array([low, high])), f" {column.unit}" if column.unit else ""
        return {f"{high:.4g} vs {low:.4g}{unit}": terms[1] - terms[0]}


def sets_step(column: Column) -> bool:
    """Whether the study gave `per`. A column read back from a model file has every key set."""
    given = column.model_fields_set
    return column.per != 1 or ("per" in given and given != Column.model_fields.keys())


@dataclass(frozen=True)
class Design:
    blocks: tuple[Block, ...]

    @classmethod
    def learn(cls, inputs: Inputs, values: Floats, splines: Splines) -> Design:
        """Place knots on `values`, which has one row for each patient. NaN is ignored."""
        blocks = []
        for name, n_levels, column in zip(inputs.names, inputs.n_levels, values.T, strict=True):
            blocks.append(Block.learn(name, n_levels, column, splines.get(name)))
        return cls(tuple(blocks))

    @property
    def width(self) -> int:
        return sum(block.width for block in self.blocks)

    @property
    def terms(self) -> dict[str, list[int]]:
        """Each predictor's columns in the matrix."""
        ends = accumulate(block.width for block in self.blocks)
        return {
            block.name: list(range(end - block.width, end))
            for block, end in zip(self.blocks, ends, strict=True)
        }

    def transform(self, values: Floats) -> Floats:
        parts = [block.expand(column) for block, column in zip(self.blocks, values.T, strict=True)]
        return np.hstack([np.empty((len(values), 0)), *parts])

    def with_intercept(self, values: Floats) -> Floats:
        """As `transform`, after a column of ones."""
        matrix, first = np.ones((len(values), 1 + self.width)), 1
        for block, column in zip(self.blocks, values.T, strict=True):
            matrix[:, first : first + block.width] = block.expand(column)
            first += block.width
        return matrix


def check_splines(splines: Splines, names: tuple[str, ...], schema: Schema) -> None:
    for name in splines:
        if name not in names:
            raise InputError(
                f"`splines` names '{name}', which is no predictor. {suggest(name, names)}"
            )
        if schema.column(name).levels:
            raise InputError(f"`splines` names '{name}', which is a category. Remove it there.")


def _place_knots(name: str, values: Floats, n_knots: int) -> tuple[float, ...]:
    try:
        knots = harrell_knots(values, n_knots)
    except ValueError:
        raise InputError(
            f"Column '{name}' has too few distinct values for a spline with {n_knots} knots. "
            "Ask for fewer knots in `splines`, or none."
        ) from None
    rounded = np.unique(round_distinctive(knots, values))
    if len(rounded) < len(knots):
        # Knots this close together are neighbouring values, so each moves into the gap above it.
        distinct = np.unique(values)
        rounded = round_between(knots, distinct[np.searchsorted(distinct[:-1], knots, "right")])
    return tuple(np.unique(rounded).tolist())
