"""Radiomic features mean something only with the settings that made them, so those go with them.

So do the warnings about a scan or its contour, and the columns that describe its acquisition.
"""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from colocast.data.problems import Findings, count
from colocast.data.schema import Column, Schema
from colocast.data.table import Table, is_blank
from colocast.errors import InputError
from colocast.numerics.arrays import Bools, Floats

EXTRACTION, MARK = "extraction", "colocast-radiomics-"
# Starts each warning in a feature table's `note`. Warnings follow all other notes.
WARNING = "Warning:"
NOTE_PREFIX = "PET extraction: "
DUPLICATE_CASE = "has the same features, so check the paths."
# Prefixed, so that they do not collide with a `scanner` column in the table that they join.
SCANNER, RECONSTRUCTION = "pet_scanner", "pet_reconstruction"
VOXEL_SIZE, UPTAKE_TIME = "pet_voxel_size_mm", "pet_uptake_min"
MAX_UPTAKE_RANGE_MINUTES = 30
_MAX_WARNING_LENGTH = 300
# How colocast 0.2 named two rules for the scan's start, which can give wrong SUVs.
_OUTDATED_RULE = r"Decay: to the (?:series time|acquisition time less the frame reference time) \("
_OUTDATED_WARNING = (
    "The SUVs come from colocast 0.2, whose decay correction can be wrong for such a scan. Run "
    "`colocast radiomics` again."
)
_FEATURE = re.compile("(stat|ih|loc|morph|cm|rlm|szm|ngt|ngl|study)_", re.IGNORECASE)


def with_extraction(
    table: Table, name: str, values: Floats, column: Column, findings: Findings
) -> Column:
    """The column with its table's settings, which must be any that it has already."""
    owner, measured = table.owner(name), ~np.isnan(values)
    if not (column.extraction or (EXTRACTION in owner.headers and _FEATURE.match(name))):
        return column
    if EXTRACTION not in owner.headers:
        raise InputError(
            f"{owner.name} has no column '{EXTRACTION}', so nothing shows how its features were "
            "made. Keep that column of `colocast radiomics`, whose settings must be: "
            f"{column.extraction}."
        )
    found = sorted(set(_get_text_column(owner, EXTRACTION)[measured]))
    expected = column.extraction or next((own for own in found if own.startswith(MARK)), None)
    if expected and (others := [own[:200] for own in found if own != expected]):
        raise InputError(
            f"{owner.name} has features that were extracted with {others[0]!r}, where these "
            f"settings are needed: {expected}. Run `colocast radiomics` again with them."
        )
    if "problem" in owner.headers and (lacking := int(_get_failed_rows(owner).sum())):
        findings.notices.append(
            f"{owner.name} gives a problem for {count(lacking, 'patient')}, whose missing features "
            "are imputed. To leave them out of a study, add [[exclude]] with "
            '`column = "problem"` and `missing = false`.'
        )
    if (
        "note" in owner.headers
        and _get_text_column(owner, "note").str.contains(_OUTDATED_RULE).any()
    ):
        findings.notices.append(f"{owner.name}: {_OUTDATED_WARNING}")
    if message := describe_mixed_acquisition(dict(zip(owner.headers, owner.columns, strict=True))):
        findings.notices.append(f"{owner.name}: {message}")
    return column.model_copy(update={"extraction": expected})


def describe_mixed_acquisition(columns: Mapping[str, pd.Series]) -> str:
    """Return a warning if a feature table's scans differ in acquisition, or an empty string."""
    nouns = {SCANNER: "scanner", RECONSTRUCTION: "reconstruction", VOXEL_SIZE: "voxel size"}
    differences = []
    for name, noun in nouns.items():
        if name in columns and (level_count := _count_levels(columns[name])) > 1:
            differences.append(f"{count(level_count, noun)} ('{name}')")
    if UPTAKE_TIME in columns:
        # A spreadsheet may have saved the table with decimal commas.
        cells = columns[UPTAKE_TIME].astype("str").str.replace(",", ".")
        minutes = pd.to_numeric(cells, errors="coerce")
        if minutes.max() - minutes.min() > MAX_UPTAKE_RANGE_MINUTES:
            differences.append(
                f"uptake times over {MAX_UPTAKE_RANGE_MINUTES} minutes apart ('{UPTAKE_TIME}')"
            )
    if not differences:
        return ""
    return (
        f"The cohort mixes {', '.join(differences)}. SUVs and textures depend on the acquisition, "
        "so a model may learn it instead of the tumour. Check that it is unrelated to the outcome."
    )


def list_extraction_warnings(
    table: Table, names: Sequence[str], schema: Schema
) -> list[tuple[str, Bools]]:
    """Return the text of each prediction note about a scan or contour, with the rows that get it.

    The notes come from columns `note` and `problem` of the tables that hold the radiomic features
    among the predictors `names`.
    """
    owners = (
        table.owner(name) for name in names if schema.column(name).extraction and name in table
    )
    rows_by_text: defaultdict[str, Bools] = defaultdict(lambda: np.zeros(len(table), dtype=bool))
    for owner in {id(owner): owner for owner in owners}.values():
        if "problem" in owner.headers and (failed := _get_failed_rows(owner)).any():
            rows_by_text[f"{NOTE_PREFIX}Some or all features could not be computed."] |= failed
        if "note" not in owner.headers:
            continue
        codes, notes = pd.factorize(_get_text_column(owner, "note"))
        for code, note in enumerate(notes):
            for warning in _parse_warnings(note):
                rows_by_text[NOTE_PREFIX + warning] |= codes == code
    return list(rows_by_text.items())


def format_warning_note(texts: Sequence[str]) -> str:
    """Return a `note` cell from which `list_extraction_warnings` gives `texts` again."""
    return " ".join(f"{WARNING} {text.removeprefix(NOTE_PREFIX)}" for text in texts)


def _parse_warnings(note: str) -> list[str]:
    """Return the warnings in one cell of `note`, without the id of any other case."""
    warnings = [part.strip() for part in note.split(WARNING)[1:]]
    if re.search(_OUTDATED_RULE, note):
        warnings.append(_OUTDATED_WARNING)
    return [
        f"Another case {DUPLICATE_CASE}"
        if DUPLICATE_CASE in text
        else text[0].upper() + text[1:_MAX_WARNING_LENGTH]
        for text in warnings
        if text
    ]


def _get_text_column(table: Table, header: str) -> pd.Series:
    return table.columns[table.headers.index(header)].astype("str").fillna("").str.strip()


def _count_levels(column: pd.Series) -> int:
    return len({str(value).strip().casefold() for value in column.dropna().unique()} - {""})


def _get_failed_rows(table: Table) -> Bools:
    return ~is_blank(table.columns[table.headers.index("problem")])
