"""Value labels that are numbers, as Stata's `encode` and SPSS's AUTORECODE make them."""

import re

import pandas as pd

from colocast.data.spelling import as_text, value_key
from colocast.data.table import Table

_NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|[.,]\d+)")


def has_numeric_labels(table: Table, name: str) -> bool:
    """Return whether most of the column's labels are numbers, and not all equal to their codes."""
    labels = {code: value_key(label) for code, label in table.labels(name).items()}
    numbers = {code: label for code, label in labels.items() if _NUMBER.fullmatch(label)}
    return 2 * len(numbers) > len(labels) and any(code != label for code, label in numbers.items())


def apply_numeric_labels(table: Table, name: str) -> Table:
    """Return the column's `owner`, with numeric labels in place of their codes."""
    if not has_numeric_labels(table, name):
        return table.owner(name)
    labels = table.labels(name)
    indices, codes = pd.factorize(table[name], use_na_sentinel=False)
    texts = pd.array([labels.get(value_key(text), text) for text in map(as_text, codes)], "str")
    return table.replace_column(name, pd.Series(texts.take(indices)))
