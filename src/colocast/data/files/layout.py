"""Headers of more than one row: groups, units, and the extra rows of cBioPortal and TCGA."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile

import pandas as pd

from colocast.data.files.header import find_header, names_found
from colocast.data.problems import list_rows
from colocast.data.schema import FileFormat
from colocast.data.spelling import MISSING_MARKERS, header_key
from colocast.data.table import Layout, Table
from colocast.numerics.arrays import Ints

type Row = list[str]

_MAX_EXTRA_ROWS, _MAX_COMMENT_ROWS = 3, 6
# Fewer rows do not show what a column's values look like.
_MIN_BODY_ROWS = 5
_DATA_CELL = re.compile(
    r"[<>≤≥]?=? ?[-+−]?(\d[\d.,]*|[.,]\d+)([eE][-+]?\d+)?|\d{1,4}([-/.])\w{1,3}\3\d{1,4}([ T].*)?"
)
_UNIT = re.compile(
    r"(?i)[(\[]?(d|days?|weeks?|mo|months?|y|yrs?|years?|%|[cm]m|kg|kg/m[2²]"
    r"|(10\^?\d+|[mµμunp]?(g|mol)|[km]?i?u)/[dmµμu]?l)[)\]]?"
)
_DIGITS = re.compile(r"\d+")
_CBIOPORTAL_TYPES = {"STRING", "NUMBER", "BOOLEAN"}


@dataclass(frozen=True)
class HeaderLayout:
    """The column names, and the index of the first row below all header rows.

    `inferred_rows` numbers the rows that were judged to be part of the header from their content.
    """

    headers: Row
    body_index: int
    kind: Layout = "plain"
    descriptions: dict[str, str] = field(default_factory=dict)
    aliases: dict[int, Row] = field(default_factory=dict)
    inferred_rows: tuple[int, ...] = ()

    def build_table(
        self, name: str, columns: Sequence[pd.Series], row_numbers: Ints, file_format: FileFormat
    ) -> Table:
        notice = f"{name}: the header is read as continuing in {list_rows(self.inferred_rows)}."
        return Table(
            name,
            _pad_row(self.headers, len(columns)),
            columns,
            row_numbers,
            file_format,
            descriptions=self.descriptions,
            layout=self.kind,
            notices=(notice,) if self.inferred_rows else (),
            aliases={index: names for index, names in self.aliases.items() if index < len(columns)},
        )


def is_data_cell(text: str) -> bool:
    """Return whether `text` is a number, a bound or a date."""
    return len(text) < 50 and bool(_DATA_CELL.fullmatch(text.strip()))


def find_layout(top: Sequence[Row], required_columns: Collection[str]) -> HeaderLayout:
    """Find the header among a sheet's `top` rows."""
    if layout := _find_commented_layout(top):
        return layout
    start = find_header(top, required_columns)
    width = len(top[start])
    rows = [[cell.strip() for cell in _pad_row(row, width)[:width]] for row in top]
    # Neither row of a two-row header need be well filled, so the first patient may be found.
    is_patient = any(map(is_data_cell, rows[start])) and not names_found(
        rows[start], required_columns
    )
    if start >= 2 and is_patient and _is_group_row(rows[start - 2], rows[start - 1], rows[start:]):
        start -= 1
    end = start + 1
    while end < min(len(rows), start + 1 + _MAX_EXTRA_ROWS) and _is_header_continuation(rows, end):
        end += 1
    inferred_rows = tuple(range(start + 2, end + 1))
    has_groups = start > 0 and _is_group_row(rows[start - 1], rows[start], rows[end:])
    if not (inferred_rows or has_groups):
        return HeaderLayout(list(top[start]), end)
    if any(map(_is_tcga_row, rows[start:end])):
        names = [row for row in rows[max(end - 3, 0) : end] if any(row) and not _is_tcga_row(row)]
        return replace(_combine_rows(names or rows[start:end], end), kind="tcga")
    layout = _combine_rows(rows[start - has_groups : end], end)
    return replace(layout, inferred_rows=inferred_rows)


def _pad_row(row: Row, width: int) -> Row:
    return [*row, *[""] * (width - len(row))]


def _find_commented_layout(top: Sequence[Row]) -> HeaderLayout | None:
    """cBioPortal's rows of display names, descriptions, types and priorities start with `#`."""
    comments = list(takewhile(lambda row: bool(row) and row[0].lstrip().startswith("#"), top))
    if not (2 <= len(comments) <= _MAX_COMMENT_ROWS and len(comments) < len(top)):
        return None
    headers = top[len(comments)]
    rows = [[row[0].lstrip("# "), *row[1:]] for row in comments if len(row) == len(headers)]
    if len(rows) < 2 or not any(headers) or any(map(is_data_cell, headers)):
        return None
    labels = [row for row in rows if not set(row) - {""} <= _CBIOPORTAL_TYPES][:2]
    labels = [row for row in labels if not any(map(is_data_cell, row))]
    return replace(_combine_rows([headers, *labels], len(comments) + 1), kind="cbioportal")


def _is_tcga_row(row: Row) -> bool:
    return 2 * sum(cell.startswith("CDE_ID") for cell in row) > len(row)


def _is_group_row(upper: Row, lower: Row, body: Sequence[Row]) -> bool:
    """Return whether `upper` names columns that `lower` leaves unnamed or names alike."""
    if sum(map(bool, upper)) < 2 or any(map(is_data_cell, (*upper, *lower))):
        return False
    names = [cell for cell in lower if cell]
    return len(set(names)) < len(names) or any(
        upper[index] and not lower[index] and any(row[index] for row in body)
        for index in range(len(upper))
    )


def _is_header_continuation(rows: Sequence[Row], row_index: int) -> bool:
    """Return whether a row has words over columns of numbers, and no cell like a patient's."""
    row, body = rows[row_index], rows[row_index + 1 :]
    if any(map(_is_tcga_row, rows[row_index : row_index + 2])):
        return True
    if any(map(is_data_cell, row)):
        return False
    if not row[0] and set(row) == {"", "-"}:  # A units row for columns without units.
        return len(body) >= _MIN_BODY_ROWS
    numeric_texts, has_subheading = set(), False
    for index, cell in enumerate(row):
        if cell.lower() in MISSING_MARKERS:
            continue
        values = [other[index] for other in body if other[index].lower() not in MISSING_MARKERS]
        if _mask_digits(cell) in map(_mask_digits, values):
            return False
        if values and 2 * sum(map(is_data_cell, values)) > len(values):
            numeric_texts.add(cell)
        has_subheading |= index > 0 and not rows[row_index - 1][index] and not row[0]
    if any(map(_UNIT.fullmatch, numeric_texts)):
        return True
    # A patient's row seldom starts with an empty cell, so one text then suffices.
    min_text_count = 2 if row[0] else 1
    return len(body) >= _MIN_BODY_ROWS and (len(numeric_texts) >= min_text_count or has_subheading)


def _mask_digits(text: str) -> str:
    return _DIGITS.sub("0", text.lower())


def _combine_rows(rows: Sequence[Row], body_index: int) -> HeaderLayout:
    """Name each column from the first row or, where that holds groups, from the second."""
    upper, lower = rows[0], rows[min(1, len(rows) - 1)]
    groups, headers = list(upper), list(upper)
    if any(name and not group for group, name in zip(upper, lower, strict=True)):
        for index in range(1, len(groups)):
            groups[index] = upper[index] or (groups[index - 1] if lower[index] else "")
        group_sizes = Counter(groups)
        names = [
            group if not name or (group_sizes[group] == 1 and _UNIT.fullmatch(name)) else name
            for group, name in zip(groups, lower, strict=True)
        ]
        name_counts = Counter(map(header_key, names))
        headers = [
            f"{group} {name}".strip()
            if name_counts[header_key(name)] > 1 and group != name
            else name
            for group, name in zip(groups, names, strict=True)
        ]
    descriptions, aliases = {}, {}
    for index, header in enumerate(headers):
        texts = [groups[index], *(row[index] for row in rows[1:])]
        if others := [text for text in dict.fromkeys(texts) if text and text != header]:
            descriptions[header] = "; ".join(others)
            aliases[index] = [*others, f"{groups[index]} {lower[index]}"]
    return HeaderLayout(headers, body_index, descriptions=descriptions, aliases=aliases)
