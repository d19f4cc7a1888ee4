"""Scanning an xlsx file's XML for what python-calamine does not report, and for its size."""

import io
import posixpath
import re
import shutil
import zipfile
from dataclasses import dataclass, field
from functools import reduce
from typing import IO
from xml.etree import ElementTree

from colocast.data.files import limits
from colocast.errors import InputError

type CellRange = tuple[tuple[int, int], tuple[int, int]]

_EXTENT = re.compile(rb'<dimension ref="\w+:([A-Z]+)(\d+)"')
# A cell that holds something: one with only a format closes its own tag.
_CELL = re.compile(rb""" r=["']([A-Za-z]+)(\d+)[^<>/]*>""")
# A row whose cells leave out their own places.
_ROW = re.compile(rb"""row r=["'](\d+)[^<>]*><c(?![^<>]* r=)""")
_CHUNK = 1 << 20
# A sheet may span this many cells whatever it holds, or this many for each that is filled.
_FREE_CELLS, _CELLS_FOR_A_VALUE = 5_000_000, 100

_HIDDEN_ROW = re.compile(rb"""<(?:\w+:)?row (?=[^<>]*hidden=["'](?:1|true))[^<>]*?\br=["'](\d+)""")
_FORMULA_CELL = re.compile(
    rb"<(?:\w+:)?c ([^<>]*+)>\s*<(?:\w+:)?f\b(?:[^<>]*/>|[^<>]*+>[^<]*+</[\w:]+>)\s*"
    rb"(?:<(?:\w+:)?v>([^<]*+))?"
)
_REFERENCE = re.compile(rb"""\br=["']([A-Za-z]+)(\d+)""")
_TEXT_RESULT = re.compile(rb"""\bt=["'](?:str|inlineStr)""")
# python-calamine takes the letters of these translations of "General" for date codes.
_LOCALISED_GENERAL = re.compile(
    '(?<=formatCode=")(?:G/[^"]{1,48}|Standard|Standaard|Standardowy|Standardno|Est(?:á|&#225;)ndar'
    "|Geral|Generale|Genel|Yleinen|Allmänt|Normál|Obecný|Všeobecné|Основной"
    '|Γενικός τύπος)(?=")'.encode(),
    re.IGNORECASE,
)
_STYLES, _WORKBOOK, _RELATIONS = "xl/styles.xml", "xl/workbook.xml", "xl/_rels/workbook.xml.rels"
_EPOCH_1904_DAYS = 1462


@dataclass
class SheetScan:
    """One sheet's hidden row numbers, and the (row, column) indices of its unevaluated formulas.

    `zero_formulas` have the value 0, and `has_calculated_formula` says that some other has another.
    """

    has_merged_cells: bool = False
    merged_ranges: list[CellRange] = field(default_factory=list)
    hidden_rows: list[int] = field(default_factory=list)
    uncalculated_cells: list[tuple[int, int]] = field(default_factory=list)
    zero_formulas: list[tuple[int, int]] = field(default_factory=list)
    has_calculated_formula: bool = False


def scan_archive(raw: bytes, name: str) -> tuple[dict[str, SheetScan], int]:
    """Enforce the size limits. Return an xlsx file's scans by sheet name, and its serial offset."""
    scans = {}
    with zipfile.ZipFile(io.BytesIO(raw)) as archive:
        limits.check_size(name, sum(member.file_size for member in archive.infolist()))
        for member in archive.namelist():
            with archive.open(member) as sheet:
                if extent := _EXTENT.search(sheet.read(4096)):
                    width = _parse_column_number(extent[1])
                    limits.check_shape(name, int(extent[2]), width, limits.MOST_WORKBOOK_CELLS)
            if member.endswith(".xml") and "sheet" in member.lower():
                with archive.open(member) as sheet:
                    scans[member] = _scan_sheet(sheet, name)
        if not {_WORKBOOK, _RELATIONS} <= set(archive.namelist()):
            return {}, 0
        workbook = ElementTree.fromstring(archive.read(_WORKBOOK))
        relations = ElementTree.fromstring(archive.read(_RELATIONS))
    targets = {link.get("Id"): link.get("Target", "") for link in relations}
    scans_by_name = {}
    for element in workbook.iterfind(".//{*}sheet"):
        link_id = next((value for key, value in element.items() if key.endswith("}id")), None)
        member = posixpath.join("xl", targets.get(link_id, "")).lstrip("/")
        scan = scans_by_name[element.get("name", "")] = scans.get(member, SheetScan())
        # XlsxWriter stores 0 for every formula, and asks for a recalculation on opening.
        if _is_set(workbook, "calcPr", "fullCalcOnLoad") and not scan.has_calculated_formula:
            scan.uncalculated_cells += scan.zero_formulas
    return scans_by_name, _EPOCH_1904_DAYS * _is_set(workbook, "workbookPr", "date1904")


def normalize_general_format(raw: bytes) -> bytes:
    """Return the workbook with any translation of the General number format in English."""
    with zipfile.ZipFile(io.BytesIO(raw)) as archive:
        styles = archive.read(_STYLES) if _STYLES in archive.namelist() else b""
        if not _LOCALISED_GENERAL.search(styles):
            return raw
        output = io.BytesIO()
        with zipfile.ZipFile(output, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as copy:
            copy.writestr(_STYLES, _LOCALISED_GENERAL.sub(b"General", styles))
            for member in set(archive.namelist()) - {_STYLES}:
                with (
                    archive.open(member) as source,
                    copy.open(member, "w", force_zip64=True) as out,
                ):
                    shutil.copyfileobj(source, out)
    return output.getvalue()


def _is_set(workbook: ElementTree.Element, tag: str, attribute: str) -> bool:
    return any(
        element.get(attribute) in ("1", "true") for element in workbook.iterfind("{*}" + tag)
    )


def _scan_sheet(sheet: IO[bytes], name: str) -> SheetScan:
    """The parser allocates up to the furthest cell, whatever extent the sheet declares."""
    scan, height, width, filled_count, remainder = SheetScan(), 0, 0, 0, b""
    while (chunk := sheet.read(_CHUNK)) or remainder:
        # Cut after a row, or after any tag in a very long row, so that no cell is split.
        xml = remainder + chunk
        ending = b"row>" if b"row>" in chunk else b">"
        end = xml.rfind(ending) + len(ending) if ending in chunk else len(xml)
        xml, remainder = xml[:end], xml[end:]
        cells = _CELL.findall(xml) + [(b"A", row) for row in _ROW.findall(xml)]
        if cells:
            height = max(height, *map(int, {row for _, row in cells}))
            width = max(width, *map(_parse_column_number, {column for column, _ in cells}))
            filled_count += len(cells)
        scan.has_merged_cells |= b"mergeCell" in xml
        if b"hidden=" in xml:
            scan.hidden_rows += map(int, _HIDDEN_ROW.findall(xml))
        if b"f>" in xml or b"f t=" in xml:
            _scan_formulas(xml, scan)
    limits.check_shape(name, height, width, limits.MOST_WORKBOOK_CELLS)
    if height * width > max(_FREE_CELLS, _CELLS_FOR_A_VALUE * filled_count):
        raise InputError(
            f"{name} has a sheet of {height:,} rows and {width:,} columns that is almost empty. "
            "Delete the stray cells far from the table, or save the table as CSV."
        )
    return scan


def _scan_formulas(xml: bytes, scan: SheetScan) -> None:
    for attributes, value in _FORMULA_CELL.findall(xml):
        # A formula whose result is the empty text has the type "str" and an empty value.
        if value not in (b"", b"0") or _TEXT_RESULT.search(attributes):
            scan.has_calculated_formula = True
        elif reference := _REFERENCE.search(attributes):
            cells = scan.zero_formulas if value else scan.uncalculated_cells
            cells.append((int(reference[2]) - 1, _parse_column_number(reference[1]) - 1))


def _parse_column_number(letters: bytes) -> int:
    return reduce(lambda total, letter: 26 * total + letter - 64, letters[:8].upper(), 0)
