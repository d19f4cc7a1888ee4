"""What the user is told about how each file was read."""

from collections.abc import Collection, Iterable, Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from colocast.data.problems import abridge, list_values
from colocast.data.spelling import header_key
from colocast.data.table import Table

_MAX_COLUMNS, _MAX_TEXTS = 8, 6
# A column with more distinct non-ASCII texts holds names or notes, which no message may quote.
_MAX_LEVELS = 30


def list_file_notices(
    tables: Iterable[Table | None], required_columns: Collection[str], id_column: str | None
) -> list[str]:
    """Return each table's `notices`, and one for a guessed encoding.

    That one quotes the levels of `required_columns`, but never of `id_column`.
    """
    keys = set(map(header_key, required_columns)) - {header_key(id_column or ""), ""}
    notices: list[str] = []
    for table in tables:
        if table is not None:
            notices += table.notices
            if table.guessed_encoding:
                notices.append(_describe_guessed_encoding(table, keys))
    return list(dict.fromkeys(notices))


def _describe_guessed_encoding(table: Table, header_keys: set[str]) -> str:
    examples = list(_list_decoded_texts(table, header_keys))
    decoded = (
        f"Check these decoded texts: {abridge(examples, _MAX_COLUMNS)}."
        if examples
        else "No column name or level in use has a non-ASCII character."
    )
    return (
        f"{table.name} is not UTF-8, so its encoding was guessed as {table.guessed_encoding}. "
        f'{decoded} Confirm or correct the guess with the `encoding` key, such as "cp1252" or '
        '"gbk", under [data] or beside the file\'s name, or with --encoding.'
    )


def _list_decoded_texts(table: Table, header_keys: set[str]) -> Iterator[str]:
    for header, column in zip(table.headers, table.columns, strict=True):
        if header_key(header) not in header_keys:
            continue
        texts = pd.Series(table.value_labels.get(header, {}).values(), dtype="str")
        if texts.empty and column.dtype.kind == "O":
            is_coded = isinstance(column.dtype, pd.CategoricalDtype)
            texts = (column.drop_duplicates() if is_coded else column).astype("str")
        is_ascii = pc.string_is_ascii(pa.array(texts, pa.large_string())).fill_null(True)
        levels = texts[~np.asarray(is_ascii)].unique()
        table.store.release()
        if 0 < len(levels) <= _MAX_LEVELS:
            yield f"{list_values(levels, _MAX_TEXTS)} in column '{header}'"
    if headers := [header for header in table.headers if not header.isascii()]:
        yield f"{list_values(headers, _MAX_TEXTS)} in the header"
