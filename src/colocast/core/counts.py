"""Columns of counts, in which a suppressed count is missing."""

import pandas as pd


def cast_counts(table: pd.DataFrame, *columns: str) -> pd.DataFrame:
    """Return `table` with these `columns` as integers, nullable only if a value is missing."""
    return table.astype({name: "Int64" if table[name].hasnans else "int64" for name in columns})
