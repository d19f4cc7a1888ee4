"""Scanning an OpenDocument file for merged cells and hidden rows, which python-calamine omits."""

import io
import re
import zipfile
from xml.etree import ElementTree

from colocast.data.files.xlsx_parts import SheetScan

_CONTENT = "content.xml"
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_FEATURES = re.compile(rb"s-spanned=|:visibility=")


def scan_ods_sheet(raw: bytes, sheet_name: str, row_count: int) -> SheetScan:
    """Scan the first `row_count` rows of a sheet. Any other kind of archive gives an empty scan."""
    scan = SheetScan()
    with zipfile.ZipFile(io.BytesIO(raw)) as archive:
        content = archive.read(_CONTENT) if _CONTENT in archive.namelist() else b""
    if not _FEATURES.search(content):
        return scan
    is_selected, row_index = False, 0
    for event, element in ElementTree.iterparse(io.BytesIO(content), ("start", "end")):
        if event == "start" and element.tag == f"{_TABLE}table":
            is_selected = element.get(f"{_TABLE}name") == sheet_name
        elif event == "end" and element.tag == f"{_TABLE}table-row":
            if is_selected:
                row_index = _scan_row(element, row_index, row_count, scan)
            element.clear()
    return scan


def _scan_row(row: ElementTree.Element, row_index: int, row_count: int, scan: SheetScan) -> int:
    """Add the row to `scan`, and return the index of the next one."""
    end = row_index + _read_count(row, "rows-repeated")
    if row.get(f"{_TABLE}visibility") in ("collapse", "filter"):
        scan.hidden_rows += range(row_index + 1, min(end, row_count) + 1)
    column_index = 0
    for cell in row:
        height, width = _read_count(cell, "rows-spanned"), _read_count(cell, "columns-spanned")
        if height * width > 1:
            last_cell = (row_index + height - 1, column_index + width - 1)
            scan.merged_ranges.append(((row_index, column_index), last_cell))
        column_index += _read_count(cell, "columns-repeated")
    return end


def _read_count(element: ElementTree.Element, name: str) -> int:
    return int(element.get(f"{_TABLE}number-{name}", 1))
