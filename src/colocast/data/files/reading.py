"""The one reader behind every command: a file or data frame in, a `Table` out."""

import gzip
import io
import os
import zlib
from collections import deque
from collections.abc import Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa

from colocast.data.files import limits
from colocast.data.files.delimited import read_delimited
from colocast.data.files.frames import is_one_row, read_frame, read_parquet
from colocast.data.files.html_table import is_markup, read_html
from colocast.data.files.statistical import read_statistical, statistical_format
from colocast.data.files.text import checksum, decode_text, read_pieces
from colocast.data.files.workbook import read_workbook
from colocast.data.schema import FileFormat
from colocast.data.store import DISK, MEMORY, PIECE_BYTES, Content, Store
from colocast.data.table import Table, is_blank
from colocast.data.text_encoding import TextEncoding
from colocast.errors import InputError

Source = (
    str
    | os.PathLike[str]
    | BinaryIO
    | pd.DataFrame
    | Mapping[str, Any]
    | Sequence[Mapping[str, Any]]
)

_GZIP, _PARQUET, _WORKBOOKS = b"\x1f\x8b", b"PAR1", (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_START_BYTES = 100
# A smaller file takes less memory than a block of predictions does.
_LARGE_BYTES = 4_000_000


def read_table(
    source: Source,
    file_format: FileFormat,
    wanted: Collection[str] = (),
    *,
    of_visits: bool = False,
    may_use_disk: bool = False,
    default_encoding: TextEncoding | None = None,
) -> Table:
    """Read a table without its empty rows. `wanted` names help to find the sheet and header.

    With `may_use_disk`, a large file at a path is kept out of memory, and gets no checksum.
    `default_encoding` applies to a file that is not Unicode, unless `file_format` names another.
    """
    if may_use_disk and isinstance(source, str | os.PathLike) and _suits_disk(Path(source)):
        path = Path(source)
        raw = DISK.join(read_pieces(path))
        table = _read_content(raw, path, file_format, wanted, default_encoding, DISK)
    elif isinstance(source, str | os.PathLike | io.IOBase):
        path, raw = _content(source)
        with ThreadPoolExecutor(1) as aside:
            digest = aside.submit(checksum, raw)
            table = _read_content(raw, path, file_format, wanted, default_encoding, MEMORY)
            table = replace(table, checksum=digest.result())
    else:
        table = read_frame(
            source, file_format, "The table of visits" if of_visits else "The data frame"
        )
        # One patient's dict is a patient even if nothing in it is known.
        if is_one_row(source) and not of_visits:
            return replace(table, name="The patient")
    table = _without_empty_rows(table)
    if not (len(table) or of_visits):
        raise InputError(f"{table.name} has no rows below its header. Add one for each patient.")
    return table


def _suits_disk(path: Path) -> bool:
    """Whether it is large, and not of a format whose reader needs it all in memory anyway."""
    if not (path.is_file() and path.stat().st_size > _LARGE_BYTES):
        return False
    start = next(read_pieces(path), b"")
    return not (start.startswith(_WORKBOOKS) or statistical_format(start, path))


def _content(source: Any) -> tuple[Path, Content]:
    if not hasattr(source, "read"):
        return Path(source), MEMORY.join(read_pieces(Path(source)))
    content = source.read(limits.MOST_BYTES + 1)
    name = Path(str(getattr(source, "name", "The file"))).name
    return Path(name), content.encode() if isinstance(content, str) else content


def _read_content(
    raw: Content,
    path: Path,
    file_format: FileFormat,
    wanted: Collection[str],
    default_encoding: TextEncoding | None,
    store: Store,
) -> Table:
    """Go by the content: hospital systems often call a text file `.xls`."""
    limits.check_size(path.name, len(raw))
    if raw[:_START_BYTES].startswith(_GZIP):
        # Measure first, keeping nothing: a small file can unpack to more than the memory.
        deque(_unzipped(raw, path.name, store), maxlen=0)
        raw = store.join(_unzipped(raw, path.name, store))
    start = raw[:_START_BYTES]
    if start.startswith(_WORKBOOKS):
        return read_workbook(raw[:], path.name, file_format, wanted)
    if start.startswith(_PARQUET):
        return read_parquet(raw, path.name, file_format, store)
    if kind := statistical_format(start, path):
        return read_statistical(raw[:], path, kind, file_format, default_encoding)
    utf8, encoding = decode_text(raw, path.name, file_format.encoding, default_encoding, store)
    if is_markup(start):
        table = read_html(str(utf8, "utf-8"), path.name, file_format, wanted)
    else:
        table = read_delimited(utf8, path.name, file_format, wanted, store)
    return replace(table, encoding=encoding)


def is_plain_text(start: bytes, path: Path) -> bool:
    """Whether a file that starts so would be read as it stands, as delimited text."""
    return not (
        start.startswith((_GZIP, _PARQUET, *_WORKBOOKS))
        or statistical_format(start, path)
        or is_markup(start)
    )


def _unzipped(raw: Content, name: str, store: Store) -> Iterator[bytes]:
    size = lines = 0
    try:
        with gzip.open(pa.BufferReader(raw)) as stream:
            while piece := stream.read(PIECE_BYTES):
                size, lines = size + len(piece), lines + piece.count(b"\n")
                limits.check_size(name, size)
                limits.check_shape(name, lines - 1)
                yield piece
                store.release()
    except OSError, EOFError, zlib.error:
        raise InputError(f"{name} is a damaged or incomplete gzip file. Copy it again.") from None


def _without_empty_rows(table: Table) -> Table:
    empty = np.arange(len(table))
    for column in table.columns:
        cells = column if len(empty) == len(table) else column.iloc[empty]
        empty = empty[is_blank(cells)]
        table.store.release()
        if not len(empty):
            return table
    return table.take(~np.isin(np.arange(len(table)), empty))
