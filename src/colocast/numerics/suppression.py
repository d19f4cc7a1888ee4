"""Choosing the counts to suppress, so that no small group can be read or found by subtraction."""

import numpy as np
from numpy.typing import ArrayLike

from colocast.numerics.arrays import Bools, Ints
from colocast.numerics.privacy import MIN_GROUP_SIZE

SUPPRESSED_NOTE = f"suppressed, to protect a group of under {MIN_GROUP_SIZE} patients"


def is_small(counts: ArrayLike) -> Bools:
    """Return whether each count is positive and below `MIN_GROUP_SIZE`."""
    array = np.asarray(counts)
    return (array > 0) & (array < MIN_GROUP_SIZE)


def find_suppressed_counts(counts: ArrayLike, unlisted_count: int = 0) -> Bools:
    """Return which `counts` to suppress, when their total is published.

    These are the small counts and, if they sum to a small count, the smallest other one.
    `unlisted_count` patients are in the total but in none of the `counts`.
    """
    array = np.asarray(counts)
    suppressed = is_small(array)
    others = np.flatnonzero(~suppressed & (array > 0))
    if is_small(array[suppressed].sum() + unlisted_count) and len(others):
        suppressed[others[array[others].argmin()]] = True
    return suppressed


def find_suppressed_cells(counts: Ints, required_rows: Bools | None = None) -> Bools:
    """Return which cells of a two-way table to suppress, when its margins are published.

    The result is a block of rows by columns that holds every small count, and every cell of a
    small row and of the `required_rows`. The block has at least two rows and two columns, and each
    of its rows and columns sums to `MIN_GROUP_SIZE` or more, as far as the table allows. Thus the
    margins determine no cell, and no small sum of cells.
    """
    row_totals, column_totals = counts.sum(axis=1), counts.sum(axis=0)
    whole_rows = is_small(row_totals) | (False if required_rows is None else required_rows)
    primary = is_small(counts) | np.outer(whole_rows, column_totals > 0)
    rows, columns = primary.any(axis=1), primary.any(axis=0)
    while rows.any():
        if (row := _find_complement(counts, rows, columns)) is not None:
            rows[row] = True
        elif (column := _find_complement(counts.T, columns, rows)) is not None:
            columns[column] = True
        else:
            break
    return np.outer(rows, columns)


def _find_complement(counts: Ints, rows: Bools, columns: Bools) -> int | None:
    """Return the row to add to the block `rows` by `columns`, or None if none is needed or left.

    It is the smallest of the rows that best fill the columns that sum to under `MIN_GROUP_SIZE`.
    """
    block = counts[:, columns]
    deficits = (MIN_GROUP_SIZE - block[rows].sum(axis=0)).clip(min=0)
    gains = np.minimum(block, deficits).sum(axis=1)
    totals = counts.sum(axis=1)
    candidates = np.flatnonzero(~rows & ((totals if rows.sum() == 1 else gains) > 0))
    if not len(candidates):
        return None
    return int(candidates[np.lexsort((totals[candidates], -gains[candidates]))[0]])
