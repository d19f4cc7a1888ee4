"""Finding a stray quotation mark that turned other patients' rows into the text of one cell."""

import re

import numpy as np

from colocast.data.table import Table
from colocast.errors import InputError

_NUMBER_OR_DATE = re.compile(r"[-+\d.,/:]*\d")


def refuse_swallowed_rows(table: Table, separator: str) -> None:
    """Such a row can still have the right number of cells, so splitting alone does not show it."""
    width = len(table.columns)
    for place, column in enumerate(table.columns):
        broken = np.flatnonzero(column.str.contains("[\r\n]", na=False))
        rows = [f"row {number}" for number in table.row_numbers[broken]]
        texts = [table.headers[place], *column.iloc[broken]]
        for row, text in zip(["the header", *rows], texts, strict=True):
            if _spans_rows(text, separator, place, width):
                raise InputError(
                    f"{table.name}: a quotation mark in column {place + 1} of {row} is not closed "
                    "on that line, so rows below it would be lost. Delete it or close it."
                )
        table.store.release()


def _spans_rows(text: str, separator: str, place: int, width: int) -> bool:
    """Whether the text is the end of one row and the start of another, and not a note."""
    first, *later = (line.split(separator) for line in re.split("[\r\n]", text))
    if not later or len(first) != width - place:
        return False
    # Whole rows, and the one that is made of the first line's end and the last one's start.
    rows = [*later, later[-1] + first[1:]]
    # A note seldom has a bare number between its commas, and a patient's row seldom lacks one.
    return any(len(row) == width and any(map(_NUMBER_OR_DATE.fullmatch, row)) for row in rows)
