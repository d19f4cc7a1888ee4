"""Reading an HTML table, which hospital systems often save with the extension `.xls`."""

from collections.abc import Collection
from html.parser import HTMLParser

import numpy as np
import pandas as pd

from colocast.data.files import limits
from colocast.data.files.damage import refusing_damage
from colocast.data.files.header import TOP_ROWS, names_found
from colocast.data.files.layout import find_layout
from colocast.data.schema import FileFormat
from colocast.data.table import Table
from colocast.errors import InputError

type Grid = list[list[str]]

_TAGS = (
    b"!doctype",
    b"!--",
    b"?xml",
    b"html",
    b"head>",
    b"body",
    b"meta",
    b"style",
    b"table",
    b"div",
)
_MARKUP_STARTS = (*(b"<" + tag for tag in _TAGS), b"mime-version:")


def is_markup(start: bytes) -> bool:
    """Return whether a file's first bytes are those of HTML or XML, in any Unicode encoding."""
    return (
        start.translate(None, b"\0\xef\xbb\xbf\xfe\xff").lstrip().lower().startswith(_MARKUP_STARTS)
    )


def read_html(
    text: str, name: str, file_format: FileFormat, required_columns: Collection[str]
) -> Table:
    """Read the table with the most `required_columns` or, among equals, the longest."""
    message = (
        f"{name} is an HTML or XML document without a table that can be read. Open it in a "
        "spreadsheet program and save it as .xlsx or CSV."
    )
    parser = _TableParser(max_cell_count=min(len(text), limits.MOST_WORKBOOK_CELLS))
    if text.lstrip()[:4].lower() != "mime":
        with refusing_damage(message):
            parser.feed(text)
    grids = [grid for grid in parser.grids if any(map(any, grid))]
    if not grids:
        raise InputError(message)
    scores = [max(names_found(row, required_columns) for row in grid[:TOP_ROWS]) for grid in grids]
    if max(scores) > 1 and scores.count(max(scores)) > 1:
        raise InputError(f"{name} has the study's columns in more than one HTML table. Keep one.")
    grid = max(zip(scores, map(len, grids), grids, strict=True))[2]
    width = max(map(len, grid))
    limits.check_shape(name, len(grid) - 1, width, limits.MOST_WORKBOOK_CELLS)
    rows = [[" ".join(cell.split()) for cell in row] + [""] * (width - len(row)) for row in grid]
    layout = find_layout(rows[:TOP_ROWS], required_columns)
    body = rows[layout.body_index :]
    columns = [pd.Series(cells, dtype="str") for cells in zip(*body, strict=True)]
    return layout.build_table(
        name, columns, np.arange(len(body)) + layout.body_index + 1, file_format
    )


class _OpenTable:
    """A table being parsed. `row_spans` holds, by column index, a span's last row and text."""

    def __init__(self) -> None:
        self.grid: Grid = []
        self.row_spans: dict[int, tuple[int, str]] = {}
        self.cell: list[str] | None = None
        self.span = (1, 1)

    def close_cell(self) -> None:
        if self.cell is not None:
            row, text = self.grid[-1], "".join(self.cell)
            for value in [text, *[""] * (self.span[1] - 1)]:
                if self.span[0] > 1:
                    self.row_spans[len(row)] = (len(self.grid) + self.span[0] - 1, value)
                row.append(value)
            self.cell = None
            self.fill_row_spans()

    def fill_row_spans(self) -> None:
        row = self.grid[-1]
        while (span := self.row_spans.get(len(row))) and span[0] >= len(self.grid):
            row.append(span[1])


class _TableParser(HTMLParser):
    def __init__(self, max_cell_count: int) -> None:
        super().__init__()
        self.grids: list[Grid] = []
        self._open_tables: list[_OpenTable] = []
        self._max_cell_count, self._cell_count = max_cell_count, 0

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag == "table":
            self._open_tables.append(_OpenTable())
            self.grids.append(self._open_tables[-1].grid)
        elif tag == "br":
            self.handle_data(" ")
        elif self._open_tables and tag in ("tr", "td", "th"):
            table = self._open_tables[-1]
            table.close_cell()
            if tag == "tr" or not table.grid:
                table.grid.append([])
                table.fill_row_spans()
            if tag != "tr":
                table.cell = []
                table.span = (_read_span(attrs, "rowspan"), _read_span(attrs, "colspan"))
                self._cell_count += table.span[0] * table.span[1]
                if self._cell_count > self._max_cell_count:
                    raise ValueError(f"The spans cover more than {self._max_cell_count} cells.")

    def handle_endtag(self, tag: str) -> None:
        if self._open_tables and tag in ("table", "tr", "td", "th"):
            self._open_tables[-1].close_cell()
            if tag == "table":
                self._open_tables.pop()

    def handle_data(self, data: str) -> None:
        if self._open_tables and (cell := self._open_tables[-1].cell) is not None:
            cell.append(data)


def _read_span(attributes: list[tuple[str, str | None]], name: str) -> int:
    value = dict(attributes).get(name) or ""
    return max(int(value), 1) if value.isdecimal() else 1
