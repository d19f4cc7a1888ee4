"""Reading tables whose columns already have types: data frames and Parquet."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from colocast.data.files import limits
from colocast.data.files.damage import refusing_damage
from colocast.data.schema import FileFormat
from colocast.data.spelling import as_text
from colocast.data.store import Content, Store
from colocast.data.table import Table
from colocast.errors import InputError
from colocast.numerics.checks import showing_gaps


def read_frame(source: Any, file_format: FileFormat, name: str) -> Table:
    """A pandas, polars or Arrow frame, a dict of columns, a list of rows, or one patient's dict."""
    try:
        frame = _to_pandas(source)
    except (ValueError, TypeError) as error:
        raise InputError(
            f"A {type(source).__name__} cannot be read as a table: {error}. Give the path of a "
            "file, or a pandas or polars data frame."
        ) from None
    limits.check_shape(name, *frame.shape)
    named_index = [level for level in frame.index.names if level and level not in frame.columns]
    frame = (frame.reset_index(named_index) if named_index else frame).reset_index(drop=True)
    headers = [str(header) for header in frame.columns]
    columns = [_decoded(column) for _, column in frame.items()]
    orders = {
        index: tuple(map(as_text, column.cat.categories))
        for index, column in enumerate(columns)
        if _has_level_order(column)
    }
    return Table(
        name, headers, columns, np.arange(len(frame)) + 1, file_format, level_orders=orders
    )


def _has_level_order(column: pd.Series) -> bool:
    """Unordered categories that are sorted are only the default of `astype("category")`."""
    return isinstance(column.dtype, pd.CategoricalDtype) and bool(
        column.cat.ordered or not column.cat.categories.is_monotonic_increasing
    )


def _decoded(column: pd.Series) -> pd.Series:
    """Text that was stored as bytes. Those that are not UTF-8 stay distinct."""
    if column.dtype != object or pd.api.types.infer_dtype(column) != "bytes":
        return column
    return column.str.decode("utf-8", "backslashreplace")


def read_parquet(raw: Content, name: str, file_format: FileFormat, store: Store) -> Table:
    import pyarrow.parquet

    with refusing_damage(f"{name} is a damaged Parquet file. Export it again."):
        file = pyarrow.parquet.ParquetFile(pa.BufferReader(raw))
        about = file.metadata
        limits.check_shape(name, about.num_rows, about.num_columns)
        groups = map(about.row_group, range(about.num_row_groups))
        limits.check_size(name, sum(group.total_byte_size for group in groups))
        frame = _in_groups(file, store) if store.on_disk else _checked(file.read())
        return replace(read_frame(frame, file_format, name), store=store)


def _in_groups(file: Any, store: Store) -> pd.DataFrame:
    """A Parquet file's frame, of which only a few columns are in memory at a time."""
    stored = file.schema_arrow.names
    in_index = (file.schema_arrow.pandas_metadata or {}).get("index_columns", [])
    names = [name for name in stored if name not in in_index]
    # Columns are read by name, so those that share one could not keep their places.
    if not names or len(set(stored)) < len(stored):
        return _checked(file.read())
    top, *rest = store.column_groups(names, file.metadata.num_rows)
    first = store.hold(_checked(file.read(top + [name for name in stored if name in in_index])))
    others = (store.hold(_checked(file.read(group))).set_axis(first.index) for group in rest)
    return pd.concat([first, *others], axis=1)


def _checked(table: Any) -> pd.DataFrame:
    # Reading alone passes text that is not UTF-8, and codes beyond their dictionary.
    table.validate(full=True)
    return from_arrow(table)


def _to_pandas(source: Any) -> pd.DataFrame:
    if isinstance(source, pd.DataFrame):
        return source
    if is_one_row(source):
        return pd.DataFrame([dict(source)])
    if hasattr(source, "__arrow_c_stream__"):
        return from_arrow(source if isinstance(source, pa.Table) else pa.table(source))
    if isinstance(source, Mapping):
        source = {name: showing_gaps(column) for name, column in source.items()}
    return pd.DataFrame(source)


def from_arrow(table: Any) -> pd.DataFrame:
    # pandas cannot take the unsigned codes of a polars category, so make them signed.
    signed = pa.dictionary(pa.int32(), pa.large_string())
    ordered = pa.dictionary(pa.int32(), pa.large_string(), ordered=True)
    fields = [
        field.with_type(ordered if field.type.ordered else signed)
        if _is_coded_text(field.type)
        else field
        for field in table.schema
    ]
    frame = pd.DataFrame(
        table.cast(pa.schema(fields, table.schema.metadata)).to_pandas(date_as_object=False)
    )
    # Outside pandas and R, an unordered dictionary lists its values as they happened to occur.
    if not {b"pandas", b"r"} & (table.schema.metadata or {}).keys():
        for index, (_, column) in enumerate(frame.items()):
            if _has_level_order(column) and not column.cat.ordered:
                categories = column.cat.categories.sort_values()
                frame.isetitem(index, column.cat.reorder_categories(categories).array)
    return frame


def is_one_row(source: Any) -> bool:
    return isinstance(source, pd.Series) or (
        isinstance(source, Mapping) and not any(map(np.ndim, source.values()))
    )


def _is_coded_text(kind: Any) -> bool:
    return bool(pa.types.is_dictionary(kind) and "string" in str(kind.value_type))
