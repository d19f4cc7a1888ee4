"""What each column of an unknown table holds."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np

from colocast.data.column_words import normalize_words
from colocast.data.problems import Findings
from colocast.data.schema import Column
from colocast.data.spelling import YES_OR_NO, header_key, natural_order, value_key
from colocast.data.table import Table, is_blank
from colocast.data.values.cells import Cells
from colocast.data.values.dates import holds_dates
from colocast.data.values.predictors import read_predictor
from colocast.errors import InputError
from colocast.numerics.arrays import Bools, Floats
from colocast.study.drafting.terms import ORIGIN_TAGS, Terms, parse_column_terms

Kind = Literal["empty", "date", "number", "yes/no", "category", "text"]

# More levels than this are names or free text, which must not be copied into a study file.
_MOST_LEVELS = 25
# A second identifier may be blank or repeated for a few patients.
_MIN_DISTINCT_PROPORTION = 0.8
_MIN_IDENTIFIER_COUNT = 10
_MIN_IDENTIFIER = 10_000
_AGE_NAME = re.compile(r"\b(age|eta|alter|edad|idade|leeftijd)\b|年龄|年齢")
_REDCAP_EVENT = re.compile(r"REDCap event [^;]*")
_LAYOUT_TEXT = re.compile(rf"{_REDCAP_EVENT.pattern}|CDE_ID[^;]*")
_ID_NAME = re.compile(
    r"\b(\w?u?id|pid|mrn|nhs|codice|code|subject|patient|paziente|paciente|record|barcode)\b"
)
_SERIAL_NAME = re.compile(
    r"\b(no|nr|num|number|numero|nummer|ssn|nhi|chi|accession|zip|postcode|phone|key)\b"
)


@dataclass(frozen=True, eq=False)
class Profile:
    """One column of `table`. `levels` is filled for anything with few values, numbers included."""

    table: Table
    name: str
    kind: Kind
    is_filled: Bools
    unique: bool = False
    levels: tuple[str, ...] = ()
    values: Floats = field(default_factory=lambda: np.empty(0))
    problem: str = ""
    unit: str | None = None

    @property
    def label(self) -> str:
        """The variable label, without the REDCap event and any long description after a `;`."""
        description = _LAYOUT_TEXT.sub("", self.table.descriptions.get(self.name) or "")
        is_described = self.table.layout in ("cbioportal", "tcga")
        return (description.split(";")[0] if is_described else description).strip("; ")

    @property
    def display_label(self) -> str:
        """The label, unless it comes from a header row of units, groups or alternative names."""
        is_header_text = self.table.headers.index(self.name) in self.table.aliases
        return "" if is_header_text and self.table.layout != "cbioportal" else self.label

    @property
    def is_from_later_event(self) -> bool:
        """Whether a REDCap export records it at an event after the first."""
        return bool(_REDCAP_EVENT.search(self.table.descriptions.get(self.name) or ""))

    @cached_property
    def terms(self) -> Terms:
        return parse_column_terms(self.name, self.label)

    @property
    def is_age(self) -> bool:
        return bool(_AGE_NAME.search(normalize_words(self.name)))

    @property
    def missing(self) -> int:
        return int(np.sum(~self.is_filled))

    @property
    def known_values(self) -> Floats:
        return self.values[~np.isnan(self.values)]

    def select_rows(self, levels: Sequence[str]) -> Bools:
        """Return which rows have one of `levels`."""
        if self.kind != "number":
            return np.isin(self.values, [self.levels.index(level) for level in levels])
        cells = Cells.read(self.table, self.name, Column())
        return cells.rows(np.array([value_key(text) in levels for text in cells.texts]))


def profile_columns(table: Table) -> list[Profile]:
    """Return the profile of every column that has a name of its own."""
    keys = [header_key(name) for name in table.headers]
    counts = Counter(keys)
    pairs = zip(table.headers, keys, strict=True)
    return [_profile_column(table, name) for name, key in pairs if key and counts[key] == 1]


def _profile_column(table: Table, name: str) -> Profile:
    cells = Cells.read(table, name, Column())
    unique = not is_blank(table[name]).any() and table[name].is_unique
    profile = Profile(table, name, "text", cells.rows(cells.filled), unique)
    if not profile.is_filled.any():
        return replace(profile, kind="empty")
    # Five-digit identifiers and costs look like spreadsheet dates; a date's name says what it is.
    terms = profile.terms
    named_as_date = re.search("dat|fecha", name.lower()) or (
        (terms.endpoint or terms.has_any("date", "follow_up", *ORIGIN_TAGS))
        and not (terms.unit or profile.is_age)
    )
    if holds_dates(table[name], Column()) and (named_as_date or not _may_be_numbers(cells)):
        return replace(profile, kind="date")
    try:
        values, column = read_predictor(table, name, Column(), Findings())
    except InputError as error:
        is_varied = unique or len(cells.texts) > _MIN_DISTINCT_PROPORTION * profile.is_filled.sum()
        # A message quotes cells, which must not be done for names or identifiers.
        return replace(profile, problem="" if is_varied else str(error))
    if not column.levels:
        keys = {value_key(text) for text in cells.texts[: _MOST_LEVELS + 2] if text}
        levels = sorted(keys, key=natural_order) if len(cells.texts) <= _MOST_LEVELS else ()
        return replace(
            profile, kind="number", levels=tuple(levels), values=values, unit=column.unit
        )
    if len(column.levels) > min(_MOST_LEVELS, max(len(table) // 4, 2)):
        return profile
    is_yes_no = {YES_OR_NO.get(value_key(level)) for level in column.levels} == {"yes", "no"}
    kind: Kind = "yes/no" if is_yes_no else "category"
    # An export of floats writes the codes 0 and 1 as 0.0 and 1.0.
    levels = [value_key(level) if value_key(level).isdigit() else level for level in column.levels]
    return replace(profile, kind=kind, levels=tuple(levels), values=values)


def is_probable_identifier(profile: Profile) -> bool:
    """Whether a column holds nearly all distinct integers that are not plausibly measurements.

    They must be long, or consecutive, or have a name such as `hospital_number`.
    """
    values = profile.values[~np.isnan(profile.values)]
    if profile.kind != "number" or len(values) < _MIN_IDENTIFIER_COUNT or (values % 1).any():
        return False
    distinct = np.unique(values)
    if profile.is_age or len(distinct) < _MIN_DISTINCT_PROPORTION * len(values):
        return False
    if _ID_NAME.search(normalize_words(profile.name)):
        return True
    median = np.median(values)
    # A cost or a cell count is skewed or rounded, where a serial number uses every final digit.
    is_rounded = not (values % 10).any()
    has_fixed_width = median >= _MIN_IDENTIFIER and np.ptp(np.log10(values.clip(1)) // 1) == 0
    is_long = not is_rounded and (has_fixed_width or median >= 100 * _MIN_IDENTIFIER)
    is_consecutive = len(distinct) == len(values) > _MOST_LEVELS and np.ptp(values) < 2 * len(
        values
    )
    is_named = (
        _SERIAL_NAME.search(normalize_words(profile.name)) and median >= _MIN_IDENTIFIER / 100
    )
    return bool(is_long or is_consecutive or is_named)


def _may_be_numbers(cells: Cells) -> bool:
    return bool(cells.texts[cells.filled].head(200).str.fullmatch(r"\d+([.,]\d+)?").all())
