"""Reading patient identifiers, and matching them between tables."""

import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from colocast.data.problems import Findings, count, list_rows
from colocast.data.spelling import as_text, header_key
from colocast.data.table import ABSENT, Table
from colocast.errors import InputError
from colocast.numerics.arrays import Ints

# What a spreadsheet calls its last row, whose sums would otherwise be given a risk.
_SUMMARY_ROWS = ("total", "totals", "grand total", "totale", "summe", "gesamt", "sum", "average")
_PERSON = "patient|pat|pt|subject|subj|usubj|participant|person|case|record|paziente|paciente"
_NUMBER = "id|identifier|no|nr|num|number|code|key|barcode|#"
# Header keys of an identifier, the most evident first.
_ID_HEADERS = (
    re.compile(f"id|(bcr)?({_PERSON})(en)?({_NUMBER})|(id|codice)({_PERSON})"),
    re.compile(f"{_PERSON}|pid|mrn|identifier|(hospital|nhs|study|sample|registry)({_NUMBER})"),
)


def find_ids(table: Table, predictors: Collection[str]) -> tuple[str, pd.Series] | None:
    """Return the name and values of the one column that evidently identifies the patients."""
    excluded = set(map(header_key, predictors))
    for pattern in _ID_HEADERS:
        candidates = []
        for header in table.headers:
            if pattern.fullmatch(key := header_key(header)) and key not in excluded:
                # A column with a gap or a repeat identifies nobody.
                with suppress(InputError):
                    candidates.append((header, read_ids(table, header)))
        if candidates:
            return candidates[0] if len(candidates) == 1 else None
    return None


def read_ids(table: Table, name: str, *, unique: bool = True) -> pd.Series:
    """The identifiers as they were written, leading zeros included."""
    ids = table[name]
    if (
        ids.dtype.kind == "f"
        and (ids.isna() | (ids == ids.round())).all()
        and ids.abs().max() < 2**53
    ):
        ids = ids.astype("Int64")
    elif ids.dtype.kind not in "iu":
        values = ids.cat.categories if isinstance(ids.dtype, pd.CategoricalDtype) else ids
        is_text = isinstance(values.dtype, pd.StringDtype)
        ids = (ids if is_text else ids.astype(object).map(as_text)).astype("str").str.strip()
        ids = ids.mask((ids == "") | ids.str.lower().isin(_SUMMARY_ROWS))
    table.refuse(
        name,
        ids.isna().to_numpy(),
        "no identifier",
        "Fill it in, or delete rows that are not patients, such as units, totals or notes.",
    )
    if unique and ids.nunique() < len(ids):
        table.refuse(
            name,
            ids.duplicated(keep=False).to_numpy(),
            "the same identifier on more than one row",
            "Keep one row for each patient.",
        )
    return ids


def locate(ids: pd.Series, among: pd.Series) -> Ints:
    """The position of each of `ids` in `among`, which has no repeats; `ABSENT` if it has none.

    A spreadsheet drops leading zeros, so `007` matches `7` unless both spellings are patients.
    """
    places, distinct = pd.factorize(ids, use_na_sentinel=False)
    texts, known = pd.Series(distinct).astype("str"), among.astype("str")
    loose_texts, loose_known = _loosen(texts), _loosen(known)
    if loose_known.is_unique and loose_texts.is_unique:
        texts, known = loose_texts, loose_known
    found = pc.index_in(pa.array(texts), pa.array(known)).fill_null(ABSENT)
    return np.asarray(found, dtype=np.int64)[places]


def _loosen(texts: pd.Series) -> pd.Series:
    return texts.str.lower().str.replace(r"^0*(\d+)(?:[.,]0+)?$", r"\1", regex=True)


def join_table(
    patients: Table, id_name: str, other: Table, other_id: str, findings: Findings
) -> Table:
    """Line `other` up with the patients. Those whom it lacks get missing values."""
    places = locate(read_ids(patients, id_name), read_ids(other, other_id))
    lacking = places == ABSENT
    if lacking.all():
        raise InputError(
            f"No identifier in {other.name}, column '{other_id}', matches one in {patients.name}. "
            "Check that both files identify patients in the same way."
        )
    if lacking.any():
        findings.notices.append(
            f"{other.name} has no row for {count(int(lacking.sum()), 'patient')} of "
            f"{patients.name} ({list_rows(patients.row_numbers[lacking], most=10)}), so its "
            "columns count as missing for them."
        )
    if unused := len(other) - int(np.sum(~lacking)):
        findings.notices.append(
            f"{other.name} has {count(unused, 'row')} for patients who are not in {patients.name}."
        )
    aligned = other.take(places)
    headers = ["" if header_key(h) == header_key(other_id) else h for h in aligned.headers]
    return replace(patients, joined=(*patients.joined, replace(aligned, headers=headers)))
