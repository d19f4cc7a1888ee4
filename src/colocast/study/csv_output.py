"""Writing a table as CSV that a spreadsheet will not run."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, repeat
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

# A spreadsheet runs a cell that begins like this. A plain negative number is harmless.
_FORMULA = r"^[\pZ\pC]*[=+\-@]|^[\t\r]"
_NUMBER = r"^[+-]?\d+(\.\d+)?$"
_NEEDS_QUOTES = '[",\r\n]'


def to_csv(table: pd.DataFrame, header: bool = True) -> bytes:
    """UTF-8 text, with an apostrophe before any cell that would be taken for a formula.

    Arrow's own writer quotes every text, and pandas' takes ten times as long.
    """
    names = _escaped(pa.array(map(str, table.columns), pa.large_string())).to_pylist()
    top = f"{','.join(names)}\n".encode() * header
    if table.empty:
        return top
    lines = _joined(_joined(*(_cells(column) for _, column in table.items()), between=","), "\n")
    body = pc.binary_join(pa.LargeListArray.from_arrays([0, len(lines)], lines), _text(""))[0]
    return b"".join([top, body.as_buffer()])


def blocks_to_csv(blocks: Iterable[pd.DataFrame]) -> Iterator[bytes]:
    """The pieces of one file. Each part of the table is written out while the next is computed."""
    with ThreadPoolExecutor(1) as aside:
        yield from aside.map(to_csv, blocks, chain([True], repeat(False)), buffersize=1)


def _cells(column: pd.Series) -> Any:
    if column.dtype == np.float64:
        values = column.to_numpy()
        texts = pa.array(values, from_pandas=True).cast(pa.large_string())
        # As Python spells them: Arrow drops the ".0", and has other limits for an exponent.
        odd = (values == np.rint(values)) | (np.abs(values) < 1e-4) | (np.abs(values) >= 1e9)
        return pc.replace_with_mask(texts, odd, pa.array(values[odd].astype(str), texts.type))
    places, distinct = pd.factorize(column.astype("str"))
    texts = pa.chunked_array(pa.array(distinct.array, pa.large_string())).combine_chunks()
    if not pd.api.types.is_numeric_dtype(column):
        texts = _escaped(texts)
    return texts.take(pa.array(places, mask=places < 0))


def _escaped(texts: Any) -> Any:
    def has(pattern: str) -> Any:
        return pc.match_substring_regex(texts, pattern)

    texts = pc.if_else(pc.and_not(has(_FORMULA), has(_NUMBER)), _joined("'", texts), texts)
    quoted = _joined('"', pc.replace_substring(texts, '"', '""'), '"')
    return pc.if_else(has(_NEEDS_QUOTES), quoted, texts)


def _joined(*parts: Any, between: str = "") -> Any:
    texts = (_text(part) if isinstance(part, str) else part for part in (*parts, between))
    return pc.binary_join_element_wise(*texts, null_handling="replace")


def _text(text: str) -> Any:
    return pa.scalar(text, pa.large_string())
