"""Reading CSV and its relatives, whatever the separator, encoding and line end."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from colocast.data.files.header import TOP_ROWS, names_found
from colocast.data.files.layout import find_layout, is_data_cell
from colocast.data.files.limits import check_shape
from colocast.data.files.quotation import refuse_swallowed_rows
from colocast.data.problems import list_rows
from colocast.data.schema import FileFormat
from colocast.data.store import PIECE_BYTES, Content, Store
from colocast.data.table import Table
from colocast.errors import InputError
from colocast.numerics.arrays import Ints

_SEPARATORS = ",;\t|"
_TOP_BYTES = 2_000_000
_FEW_VALUES = 20
_MOST_RAGGED = 1000
# The header that R's `write.table` writes by default.
_SPACED_HEADER = re.compile(r'"[^"\r\n]*"( "[^"\r\n]*")+[\r\n]')


def read_delimited(
    utf8: Content, name: str, file_format: FileFormat, wanted: Collection[str], store: Store
) -> Table:
    """Split a text file into columns of unparsed text."""
    n_lines = _count(utf8, "\n", store) or _count(utf8, "\r", store)
    check_shape(name, n_lines - 1)
    text = utf8[:_TOP_BYTES].decode(errors="ignore")
    separators = " " if _SPACED_HEADER.match(text) else _SEPARATORS
    tops = {separator: _top_rows(text, separator) for separator in separators}
    separator = max(separators, key=lambda candidate: _fit(tops[candidate][0], wanted))
    top, ends = tops[separator]
    if not top and text.strip():
        raise InputError(f"{name} does not begin with a row of column names. Save it as CSV.")
    if not any(_has_content(row) for row in top):
        raise InputError(f"{name} is empty. It needs a header row and one row for each patient.")
    if _has_row_names(top, text, separator, name):
        top[0] = ["", *top[0]]
    layout = find_layout(top, wanted)
    top_body = top[layout.body_index :]
    width = _body_width(layout.headers, top_body)
    check_shape(name, n_lines - 1, width)
    offset = len(text[: ends[layout.body_index - 1]].encode())
    body = pa.py_buffer(utf8)[offset:]
    quoted = any(b'"' in piece for piece in store.pieces(utf8))
    if quoted and separator != " " and _has_padded_quotes(utf8, separator, store):
        body = pa.py_buffer(store.join(_strip_quote_padding(utf8, offset, separator)))
    types = _column_types(top_body, width)
    first_row = layout.body_index + 1
    columns, row_numbers = _split(body, name, separator, types, first_row, store, quoted)
    layout = replace(layout, headers=(layout.headers + [""] * width)[:width])
    table = replace(
        layout.build_table(name, columns, row_numbers, file_format),
        separator=separator,
        store=store,
    )
    n_breaks = n_lines - (utf8[-1:] in b"\r\n")
    if quoted and len(table) and n_breaks >= row_numbers[-1]:
        refuse_swallowed_rows(table, separator)
    return table


def _has_row_names(top: list[list[str]], text: str, separator: str, name: str) -> bool:
    """Return whether each row starts with one of R's row names, which the header does not name.

    A header that lacks its last name has the same shape, so the shape alone is refused.
    """
    header, rows = top[0], [row for row in top[1:] if _has_content(row)]
    if len(header) < 2 or {len(row) for row in rows} != {len(header) + 1}:
        return False
    if len({row[0] for row in rows}) < len(rows) or not any(row[-1].strip() for row in rows):
        return False
    first_line, second_line = [*re.split(r"[\r\n]+", text, maxsplit=2), ""][:2]
    is_quoted = first_line.startswith('"') and first_line.endswith('"') and second_line[:1] == '"'
    if is_quoted or all(row[0] == row[1] for row in rows):
        return True
    # A title or a label row of that width: the header is then among `rows`.
    if not any(map(is_data_cell, rows[0])):
        return False
    raise InputError(
        f"{name}: the header has {len(header)} cells and each row has {len(header) + 1}. If the "
        f"first column holds R's row names, add {separator!r} at the start of the header, or "
        "write the file with `row.names = FALSE`. Otherwise name the last column, or put "
        f"quotation marks around values that contain {separator!r}."
    )


def _has_padded_quotes(utf8: Content, separator: str, store: Store) -> bool:
    """Return whether a space may precede an opening quotation mark, which Arrow reads as text."""
    pattern = re.compile(f'{re.escape(separator)} +"'.encode())
    return any(b' "' in chunk and pattern.search(chunk) for chunk in store.pieces(utf8))


def _strip_quote_padding(utf8: Content, offset: int, separator: str) -> Iterator[bytes]:
    """Yield the text from `offset` on, without the spaces before each quoted cell."""
    boundary = f"[{re.escape(separator)}\r\n]"
    pattern = f'(?<={boundary})( *+)"(?:[^"]++|"")*+"(?= *(?:{boundary}|$))'
    for match in re.compile(pattern.encode()).finditer(utf8, offset):
        if match[1]:
            yield utf8[offset : match.start()]
            offset = match.end(1)
    yield utf8[offset:]


def _count(raw: Content, character: str, store: Store) -> int:
    """Several times as fast as `bytes.count`."""
    blocks = (np.frombuffer(piece, np.uint8) for piece in store.pieces(raw))
    return sum(int(np.count_nonzero(block == ord(character))) for block in blocks)


def _top_rows(text: str, separator: str) -> tuple[list[list[str]], list[int]]:
    """The first rows, and the position in `text` at which each ends."""
    stream = io.StringIO(text, newline="")
    rows, ends = [], []
    # A wrong separator can open a quotation that never ends; it then simply fits badly.
    with suppress(csv.Error):
        reader = csv.reader(iter(stream.readline, ""), delimiter=separator, skipinitialspace=True)
        for row in islice(reader, TOP_ROWS):
            rows.append(row)
            ends.append(stream.tell())
    return rows, ends


def _has_content(row: list[str]) -> bool:
    return any(cell.strip() for cell in row)


def _fit(top: list[list[str]], wanted: Collection[str]) -> tuple[int, int, int]:
    """How well a separator splits the top rows: names found, rows of equal width, that width."""
    widths = Counter(len(row) for row in top if len(row) > 1)
    regular = max(((rows, width) for width, rows in widths.items()), default=(0, 0))
    return max((names_found(row, wanted) for row in top), default=0), *regular


def _body_width(header: list[str], body: list[list[str]]) -> int:
    """The header's width, unless it and the rows differ only by empty cells at the end."""
    rows = [row for row in body if _has_content(row)]
    if len({len(row) for row in rows}) != 1:
        return len(header)
    width = len(rows[0])
    surplus = [header[width:], *(row[len(header) :] for row in rows)]
    return len(header) if any(_has_content(cells) for cells in surplus) else width


def _column_types(body: list[list[str]], width: int) -> dict[str, Any]:
    """All text, but stored as codes where the top rows repeat a few values: that saves a pass."""
    rows = [row for row in body if len(row) == width]
    coded = pa.dictionary(pa.int32(), pa.string())
    return {
        str(place): coded if len({row[place] for row in rows}) <= _FEW_VALUES else pa.large_string()
        for place in range(width)
    }


def _split(
    body: Any,
    name: str,
    separator: str,
    types: dict[str, Any],
    first_row: int,
    store: Store,
    quoted: bool,
) -> tuple[list[Any], Ints]:
    blank: list[int] = []
    ragged: list[int] = []

    def set_aside(row: Any) -> str:
        (ragged if row.text.replace(separator, "").strip() else blank).append(row.number - 1)
        return "skip" if len(ragged) < _MOST_RAGGED else "error"

    def parse(handler: Callable[[Any], str] | None) -> Any:
        # Only a single thread knows the number of a ragged row.
        reading = pyarrow.csv.ReadOptions(
            column_names=list(types), use_threads=handler is None, block_size=PIECE_BYTES
        )
        parsing = pyarrow.csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=quoted,  # looking for them takes a pass on one thread
            ignore_empty_lines=False,
            invalid_row_handler=handler,
        )
        converting = pyarrow.csv.ConvertOptions(
            column_types=types, null_values=[""], strings_can_be_null=True, check_utf8=False
        )
        with suppress(pa.ArrowInvalid):
            stream = pa.BufferReader(body if body.size else b"\n")
            read = partial(_read_in_batches, store) if store.on_disk else pyarrow.csv.read_csv
            return read(stream, reading, parsing, converting)
        return None

    if (table := parse(None)) is None:
        table = parse(set_aside)
    if ragged:
        raise InputError(
            f"{name}: the header has {len(types)} cells, but not so "
            f"{list_rows(place + first_row for place in ragged)}. Put quotation marks around a "
            f"value that contains {separator!r}, close any that are open, and delete lines that "
            "are not patients."
        )
    if table is None:
        raise InputError(
            f"{name} cannot be split into rows. Look for a quotation mark that is not closed."
        )
    row_numbers = np.delete(np.arange(table.num_rows + len(blank)), blank) + first_row
    groups = store.column_groups(table.column_names, table.num_rows)
    frames = (store.hold(table.select(names).to_pandas()) for names in groups)
    return [column for frame in frames for _, column in frame.items()], store.hold(row_numbers)


def _read_in_batches(store: Store, *source_and_options: Any) -> Any:
    # On another thread, or Arrow takes a Ctrl-C in the handler of ragged rows for a bad file.
    with ThreadPoolExecutor(1) as aside:
        reader, held = aside.submit(pyarrow.csv.open_csv, *source_and_options).result(), []
        batches = iter(reader)
        while (batch := aside.submit(next, batches, None).result()) is not None:
            held.append(store.hold(batch))
    return pa.Table.from_batches(held, reader.schema)
