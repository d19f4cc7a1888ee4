"""Rows are paired by position, so pandas objects in different orders must be refused."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from colocast.errors import InputError

# A pandas index, or None. Those who pass only arrays do not wait for pandas to load.
type RowIndex = Any


def index_of(given: object) -> RowIndex:
    """The index of a pandas object, or of a result that remembers one."""
    index = getattr(given, "index", None)
    return index if hasattr(index, "equals") else None


def check_row_order(**arguments: object) -> RowIndex:
    """Refuse two arguments whose indexes hold the same labels in a different order.

    Other indexes pass: after a filter and a `reset_index`, they say nothing about the order.
    Returns the first index, for a result that will be paired with more rows later.
    """
    distinct: dict[str, RowIndex] = {}
    for name, index in _indexes(arguments):
        if any(map(index.equals, distinct.values())):
            continue
        for first, labels in distinct.items():
            if in_another_order(labels, index):
                raise InputError(
                    f"{first} and {name} have the same index labels in a different order. Rows "
                    "are paired by position, so patients may be mixed up. If the rows already "
                    f"match, pass {name} as an array, with to_numpy(). Reorder it, as with {name}"
                    f".loc[{first}.index], only if a label means the same patient in both: merge, "
                    "reset_index and a model's predict all number their rows afresh."
                )
        distinct[name] = index
    return next(iter(distinct.values()), None)


def in_another_order(first: RowIndex, second: RowIndex) -> bool:
    if first is None or second is None or len(first) != len(second) or first.equals(second):
        return False
    import pandas as pd

    # Codes can be sorted, where labels of mixed types cannot.
    labels = np.concatenate([first.to_numpy(object), second.to_numpy(object)])
    codes = pd.factorize(labels)[0].reshape(2, -1)
    # pandas may call two indexes unequal for their types alone.
    return not np.array_equal(*codes) and np.array_equal(*np.sort(codes))


def _indexes(arguments: Mapping[str, object]) -> Iterator[tuple[str, RowIndex]]:
    for name, given in arguments.items():
        if isinstance(given, Mapping):
            yield from _indexes({f"{name}[{key!r}]": column for key, column in given.items()})
        elif (index := index_of(given)) is not None:
            yield name, index
