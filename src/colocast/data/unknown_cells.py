"""Refusing an unknown or unreadable cell where an empty cell would mean "no event"."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from colocast.data.problems import list_values
from colocast.data.schema import Column, Schema
from colocast.data.spelling import MISSING_MARKERS, UNKNOWN_MARKERS, value_key
from colocast.data.table import Table
from colocast.data.values.cells import Cells

# A spreadsheet error as text, in any language: #REF!, #WERT!, #¡VALOR!, #N/A, Err:502, ####.
_SPREADSHEET_ERROR = r"#[^ ]{2,20}[!?]|#N/?[ADV]|#N/B|#{3,}|Err:\d{3}"
_NO_EVENT_LABEL = re.compile(
    r"not applicable|n/?a|n\.a|none|never|censored|(still )?(alive|living)"
    r"|no( (event|death|recurrence|relapse|progression))?"
)


def validate_known_cells(
    table: Table, schema: Schema, name: str, event_name: str, status_codes: Collection[str] = ()
) -> None:
    """Raise an `InputError` if column `name` has a cell that says the value is unknown.

    `status_codes`, codes that the study lists, and those whose label means "no event" are accepted.
    """
    if name not in table:
        return
    spec, labels, event = schema.column(name), table.labels(name), schema.events.get(event_name)
    declared = {*status_codes, *spec.missing, *spec.recode, *(event.censored if event else ())}
    declared_keys = set(map(value_key, declared)) - {""}
    codes = _find_unknown_codes(table, name)
    rejected = {}
    for code in codes.dropna().unique():
        label = labels.get(value_key(code), "")
        is_declared = bool({value_key(code), value_key(label)} & declared_keys)
        if not (is_declared or _NO_EVENT_LABEL.fullmatch(value_key(label))):
            rejected[code] = f"{code} ({label})" if label else code
    table.refuse(
        name,
        codes.isin(rejected).to_numpy(),
        f"{list_values(rejected.values(), most=5)} is an unknown value, so {event_name} may have "
        "happened",
        "Correct these cells (for formulas, recalculate and save the workbook), exclude these "
        f"patients or, if the code means no event, list it as `missing` under [columns.{name}].",
    )


def _find_unknown_codes(table: Table, name: str) -> pd.Series:
    """Return `Table.unknown_cells`, with errors, "unknown" texts and codes labelled as missing."""
    column, codes = table[name], table.get_unknown_cells(name)
    codes = pd.Series(np.nan, index=column.index, dtype="str") if codes is None else codes
    missing_keys = {
        key for key, label in table.labels(name).items() if value_key(label) in MISSING_MARKERS
    }
    if column.dtype.kind != "O" and not missing_keys:
        return codes
    cells = Cells.of(column, Column(), UNKNOWN_MARKERS)
    texts = cells.texts
    is_unknown = texts.str.fullmatch(_SPREADSHEET_ERROR) | texts.str.lower().isin(UNKNOWN_MARKERS)
    if missing_keys:
        is_unknown |= texts.map(value_key).isin(missing_keys)
    return codes.fillna(texts.where(is_unknown).take(cells.places).set_axis(codes.index))
