"""Reading SPSS, Stata and SAS files, with their value labels and their own missing codes."""

import codecs
import io
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from colocast.data.files import limits
from colocast.data.files.damage import refusing_damage
from colocast.data.files.display_formats import apply_display_format
from colocast.data.files.frames import read_frame
from colocast.data.schema import FileFormat
from colocast.data.spelling import as_text, value_key
from colocast.data.table import Table
from colocast.data.text_encoding import ASSUMED_ENCODING, TextEncoding
from colocast.errors import InputError

# How each kind of file starts. The keys are the endings of pyreadstat's readers.
_STARTS = {
    "sav": (b"$FL2", b"$FL3"),
    "dta": (b"<stata_dta>",),
    "sas7bdat": (bytes(12) + b"\xc2\xea\x81\x60",),
    "xport": (b"HEADER RECORD*******LIB",),
}
# More than any compression that these formats use can reach.
_MOST_CELLS_IN_A_BYTE = 1100
_UNICODE_STATA = re.compile(rb"<stata_dta><header><release>(?!117)")


def statistical_format(raw: bytes, path: Path) -> str | None:
    # Before version 13, a Stata file had no signature.
    by_name = "dta" if path.suffix.lower() == ".dta" else None
    return next((kind for kind, starts in _STARTS.items() if raw.startswith(starts)), by_name)


def read_statistical(
    raw: bytes,
    path: Path,
    kind: str,
    file_format: FileFormat,
    default_encoding: TextEncoding | None,
) -> Table:
    import pyreadstat

    with refusing_damage(f"{path.name} is damaged. Export it again."):
        try:
            encoding = _choose_encoding(raw, kind, file_format.encoding, default_encoding)
            return _read_table(raw, path, kind, file_format, encoding)
        except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
            raise InputError(
                f"{path.name} cannot be read: {error}. Export it again or, if it holds accents, "
                "set `encoding` under [data]."
            ) from None


def _choose_encoding(
    raw: bytes, kind: str, declared: str | None, default: TextEncoding | None
) -> TextEncoding | None:
    """Return None to use the encoding that the file itself records."""
    if declared:
        return TextEncoding(name=declared)
    if kind == "dta":
        # Before format 118, Stata recorded no encoding, and ReadStat assumes Windows-1252.
        return None if _UNICODE_STATA.match(raw) else default or ASSUMED_ENCODING
    if default is None:
        return None
    if kind == "xport":
        return default
    recorded = _parse_file(raw, kind, default, metadataonly=True)[1].file_encoding
    is_overridden = not recorded or (recorded.upper() != "UTF-8" and not default.is_guessed)
    return default if is_overridden else None


def _parse_file(raw: bytes, kind: str, encoding: TextEncoding | None, **options: bool) -> Any:
    # What every `pyreadstat.read_*` calls. `read_xport` alone does not pass on `user_missing`.
    from pyreadstat._readstat_parser import parser_entry_point

    return parser_entry_point(
        io.BytesIO(raw),
        "sav/zsav" if kind == "sav" else kind,
        encoding=_get_iconv_name(encoding),
        user_missing=True,
        disable_datetime_conversion=True,
        output_format="dict",
        **options,
    )


def _get_iconv_name(encoding: TextEncoding | None) -> str | None:
    """ReadStat decodes with iconv, which lacks Python's aliases such as `latin-1` and `euc_kr`."""
    if encoding is None:
        return None
    try:
        return codecs.lookup(encoding.name).name.replace("_", "-")
    except LookupError:
        return encoding.name


def _read_table(
    raw: bytes, path: Path, kind: str, file_format: FileFormat, encoding: TextEncoding | None
) -> Table:
    metadata = _parse_file(raw, kind, encoding, metadataonly=True)[1]
    row_count = metadata.number_rows or 0
    limits.check_shape(path.name, row_count, metadata.number_columns)
    if row_count * metadata.number_columns > _MOST_CELLS_IN_A_BYTE * len(raw):
        raise InputError(f"{path.name} claims more rows than it can hold. Export it again.")
    arrays, metadata = _parse_file(raw, kind, encoding)
    labels = metadata.variable_value_labels | _catalog_labels(path, metadata, kind, encoding)
    columns, unknown_cells, value_labels = {}, {}, {}
    for index, name in enumerate(list(arrays)):
        is_text = metadata.readstat_variable_types[name] == "string"
        if name in labels:
            value_labels[name] = {
                value_key(_format_code(code, is_text)): str(label)
                for code, label in labels[name].items()
            }
        columns[name], codes = _convert_column(arrays.pop(name), name, metadata, labels, kind)
        if codes is not None:
            unknown_cells[index] = codes
    table = replace(
        read_frame(pd.DataFrame(columns, copy=False), file_format, path.name),
        value_labels=value_labels,
        descriptions={name: text for name, text in metadata.column_names_to_labels.items() if text},
        unknown_cells=unknown_cells,
    )
    is_irrelevant = encoding is not None and encoding.is_guessed and _is_ascii(table)
    return replace(table, encoding=None if is_irrelevant else encoding)


def _convert_column(
    array: Any, name: str, metadata: Any, labels: dict[str, dict[Any, str]], kind: str
) -> tuple[pd.Series, pd.Series | None]:
    """Return the column, and the codes of its unknown cells if it has any."""
    cells = column = pd.Series(array)
    is_text = metadata.readstat_variable_types[name] == "string"
    if tags := metadata.missing_user_values.get(name):
        column = column.mask(column.isin(tags))
    if not is_text and column.dtype.kind == "O":
        column = column.astype(float)
    for bounds in metadata.missing_ranges.get(name, ()):
        column = column.mask(column.between(bounds["lo"], bounds["hi"]))
    if not is_text:
        display_format = metadata.original_variable_types[name] or ""
        formatted = apply_display_format(column.to_numpy(), display_format, kind)
        # A label in a column of dates marks a code, such as 99999 for "date unknown".
        is_date = formatted.dtype.kind == "M"
        column = formatted.mask(column.isin(list(labels.get(name, ())))) if is_date else formatted
    is_unknown = column.isna() & cells.notna()
    if not is_unknown.any():
        return column, None
    codes = cells[is_unknown]
    texts = {code: _format_code(code, is_text) for code in codes.unique()}
    return column, codes.map(texts).astype("str").reindex(cells.index)


def _format_code(code: object, is_text: bool) -> str:
    """pyreadstat gives a numeric column's tagged missing value `.a` as the bare letter."""
    return f".{code}" if isinstance(code, str) and not is_text else as_text(code)


def _is_ascii(table: Table) -> bool:
    labels = (label for labels in table.value_labels.values() for label in labels.values())
    text_columns = (column.dropna() for column in table.columns if column.dtype == "str")
    return all(map(str.isascii, (*table.headers, *labels))) and all(
        column.str.isascii().all() for column in text_columns
    )


def _catalog_labels(
    path: Path, about: Any, kind: str, encoding: TextEncoding | None
) -> dict[str, dict[Any, str]]:
    """SAS keeps its value labels in a catalogue beside the data."""
    import pyreadstat

    for catalog in (path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat")):
        if kind in ("sas7bdat", "xport") and catalog.is_file():
            found = pyreadstat.read_sas7bcat(catalog, encoding=_get_iconv_name(encoding))[
                1
            ].value_labels
            formats = {_format_name(name): labels for name, labels in found.items()}
            named = [(column, _format_name(own)) for column, own in about.variable_to_label.items()]
            return {column: formats[name] for column, name in named if name in formats}
    return {}


def _format_name(name: str) -> str:
    """A column cites its format with a width, as `STAGEF8.`; the catalogue has just `STAGEF`."""
    return name.upper().rstrip("0123456789.")
