"""Reading Excel and OpenDocument workbooks."""

import datetime
import io
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from python_calamine import (
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    CellErrorType,
    MergedCellsNotLoaded,
    MergedCellsNotSupported,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from colocast.data.files.damage import refusing_damage
from colocast.data.files.header import TOP_ROWS, names_found
from colocast.data.files.layout import find_layout
from colocast.data.files.ods_parts import scan_ods_sheet
from colocast.data.files.xlsx_parts import (
    CellRange,
    SheetScan,
    normalize_general_format,
    scan_archive,
)
from colocast.data.problems import count, list_rows, list_values, suggest
from colocast.data.schema import FileFormat
from colocast.data.spelling import as_text, value_key
from colocast.data.table import Table
from colocast.errors import InputError

_UNCALCULATED = CellError(CellErrorType.Other, "#UNCALCULATED")
_MERGED = CellError(CellErrorType.Other, "#MERGED")
_NUMBER_TYPES = {int, float, type(None)}


def read_workbook(raw: bytes, name: str, file_format: FileFormat, wanted: Collection[str]) -> Table:
    with refusing_damage(
        f"{name} cannot be read as a workbook. If it has a password, save it without; if it is a "
        "zip of other files, unpack it; if it is damaged, copy it again."
    ):
        scans, serial_offset = scan_archive(raw, name) if raw.startswith(b"PK") else ({}, 0)
        raw = normalize_general_format(raw) if scans else raw
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(raw))

        def open_sheet(sheet_name: str) -> CalamineSheet:
            # In an xlsx file, loading merged cells parses the sheet a second time.
            if sheet_name not in scans or scans[sheet_name].has_merged_cells:
                with suppress(MergedCellsNotSupported):
                    return workbook.get_sheet_by_name(sheet_name, load_merged_cells=True)
            return workbook.get_sheet_by_name(sheet_name, load_merged_cells=False)

        sheet = _choose_sheet(workbook, name, file_format.sheet, wanted, open_sheet)
        top = _top_rows(sheet)
        if not top:
            raise InputError(f"{name}: sheet '{sheet.name}' is empty. Choose another with `sheet`.")
        layout, scan = find_layout(top, wanted), scans.get(sheet.name, SheetScan())
        rows = sheet.to_python(skip_empty_area=False, preserve_errors=True, empty_as_none=True)
        if raw.startswith(b"PK") and not scans:
            scan = scan_ods_sheet(raw, sheet.name, len(rows))
        with suppress(MergedCellsNotLoaded, MergedCellsNotSupported):
            scan.merged_ranges = sheet.merged_cell_ranges
        _mark_uncalculated_cells(rows, scan.uncalculated_cells)
        _fill_merged_cells(rows, scan.merged_ranges, layout.body_index)
    if len(workbook.sheet_names) > 1:
        name = f"{name} (sheet '{sheet.name}')"
        file_format = file_format.model_copy(update={"sheet": sheet.name})
    body = rows[layout.body_index :]
    converted = [_convert_cells(cells) for cells in zip(*body, strict=True)]
    row_numbers = np.arange(len(body)) + layout.body_index + 1
    table = layout.build_table(
        name, [column for column, _, _ in converted], row_numbers, file_format
    )
    hidden_rows = [
        number
        for number in scan.hidden_rows
        if layout.body_index < number <= len(rows) and any(rows[number - 1])
    ]
    return replace(
        table,
        notices=(*table.notices, *_describe_sheet(name, hidden_rows, len(scan.uncalculated_cells))),
        unknown_cells={i: codes for i, (_, codes, _) in enumerate(converted) if codes is not None},
        typed_dates={i: mask for i, (_, _, mask) in enumerate(converted) if mask is not None},
        serial_offset=serial_offset,
    )


def _describe_sheet(name: str, hidden_rows: list[int], uncalculated_count: int) -> list[str]:
    notices = []
    if hidden_rows:
        notices.append(
            f"{name} has {count(len(hidden_rows), 'hidden or filtered row')} "
            f"({list_rows(hidden_rows, most=10)}). Hidden rows are included. To leave them out, "
            "delete them or add an [[exclude]] rule."
        )
    if uncalculated_count:
        notices.append(
            f"{name} has {count(uncalculated_count, 'formula')} without a stored value, read as "
            "unknown. To calculate them, open the workbook in a spreadsheet program and save it."
        )
    return notices


def _mark_uncalculated_cells(rows: list[list[Any]], cells: list[tuple[int, int]]) -> None:
    """python-calamine reports them as empty, and omits them at the edge of the sheet."""
    if cells:
        width = max(len(rows[0]), *(column + 1 for _, column in cells))
        for row in rows:
            row += [None] * (width - len(row))
        for row_index, column_index in cells:
            if row_index < len(rows):
                rows[row_index][column_index] = _UNCALCULATED


def _fill_merged_cells(rows: list[list[Any]], ranges: list[CellRange], body_index: int) -> None:
    """Copy each merged value to the rows that it spans, and a text also to the columns.

    A number or date that spans columns belongs to only one of them, so the others are unknown.
    """
    for (top, left), (bottom, right) in ranges:
        if body_index <= top < len(rows) and left < len(rows[top]):
            value, end = rows[top][left], min(right + 1, len(rows[top]))
            spanned = value if isinstance(value, str | None) else _MERGED
            for row in rows[top : bottom + 1]:
                row[left:end] = [value, *[spanned] * (end - left - 1)]


def _choose_sheet(
    workbook: CalamineWorkbook,
    name: str,
    chosen: str | int | None,
    wanted: Collection[str],
    open_sheet: Callable[[str], CalamineSheet],
) -> CalamineSheet:
    """The sheet that was named; else the one with the `wanted` columns; else the largest."""
    names = workbook.sheet_names
    worksheets = [s for s in workbook.sheets_metadata if s.typ == SheetTypeEnum.WorkSheet]
    worksheet_names = [worksheet.name for worksheet in worksheets]
    if not worksheets:
        raise InputError(f"{name} has no worksheet. Save the table in it, not only charts.")
    if chosen is not None:
        by_key = {str(number): each for number, each in enumerate(names, 1)}
        by_key |= {value_key(each): each for each in names}
        if value_key(str(chosen)) not in by_key:
            raise InputError(f"{name} has no sheet '{chosen}'. {suggest(str(chosen), names)}")
        if (sheet_name := by_key[value_key(str(chosen))]) not in worksheet_names:
            raise InputError(
                f"{name}: sheet '{sheet_name}' is a chart or a macro sheet. Set `sheet` to one of "
                f"{list_values(worksheet_names)}."
            )
        return open_sheet(sheet_name)
    shown = [s.name for s in worksheets if s.visible == SheetVisibleEnum.Visible]
    sheets = [open_sheet(each) for each in shown or worksheet_names]
    found = [max((names_found(row, wanted) for row in _top_rows(s)), default=0) for s in sheets]
    best = [sheet for sheet, number in zip(sheets, found, strict=True) if number == max(found)]
    if len(best) > 1 and max(found):
        raise InputError(
            f"{name} has the study's columns on more than one sheet: "
            f"{list_values(sheet.name for sheet in best)}. Name one as `sheet` under [data], or "
            "with --sheet."
        )
    return max(best, key=lambda sheet: sheet.height * sheet.width)


def _top_rows(sheet: CalamineSheet) -> list[list[str]]:
    rows = sheet.to_python(skip_empty_area=False, nrows=TOP_ROWS)
    return [[as_text(cell) for cell in row] for row in rows]


def _convert_cells(cells: Sequence[Any]) -> tuple[pd.Series, pd.Series | None, pd.Series | None]:
    """Return the column, and its entries, if any, in `Table.unknown_cells` and `.typed_dates`."""
    types, codes, typed_dates = set(map(type, cells)), None, None
    if CellError in types:
        errors = [cell.value or "#ERROR!" if type(cell) is CellError else None for cell in cells]
        codes = pd.Series(errors, dtype="str")
        cells = [None if type(cell) is CellError else cell for cell in cells]
        types.remove(CellError)
    if types <= _NUMBER_TYPES:
        return pd.Series(np.array(cells, dtype=float)), codes, None
    # A formula can give the empty text.
    if all(type(cell) in _NUMBER_TYPES or cell == "" for cell in cells):
        numbers = [None if cell == "" else cell for cell in cells]
        return pd.Series(np.array(numbers, dtype=float)), codes, None
    if types & {datetime.date, datetime.datetime}:
        typed_dates = pd.Series(
            [isinstance(cell, datetime.date) for cell in cells], dtype="float32"
        )
    texts = [cell if type(cell) is str else _format_cell(cell) for cell in cells]
    return pd.Series(texts, dtype="str"), codes, typed_dates


def _format_cell(cell: object) -> str:
    if isinstance(cell, datetime.datetime) and cell.time() != datetime.time():
        return cell.isoformat(" ", "seconds")
    return as_text(cell)
