"""Known layouts whose rows or metadata columns say what the outcome is."""

from dataclasses import replace

import pandas as pd

from colocast.data.schema import Column
from colocast.data.selection import Rule
from colocast.data.table import Table
from colocast.data.values.cells import Cells
from colocast.data.values.units import find_time_unit
from colocast.study.drafting.terms import parse_terms

_GDC_COLUMNS = (("case_id", "treatment_type"), ("cases.case_id", "treatments.treatment_type"))


def select_cdisc_parameter(table: Table) -> tuple[Table, Rule | None]:
    """Return one endpoint's rows of a CDISC time-to-event data set, and the rule that keeps them.

    Overall survival is preferred. The parameter's name and unit become the labels of `AVAL` and
    `CNSR`, so that they are drafted like any other labelled columns.
    """
    if not all(name in table for name in ("PARAMCD", "AVAL", "CNSR")):
        return table, None
    cells = Cells.read(table, "PARAMCD", Column())
    codes = [code for code in cells.texts if code]
    if not codes:
        return table, None
    endpoints = {code: parse_terms(code).endpoint for code in codes}
    code = min(codes, key=lambda code: (endpoints[code] != "death", endpoints[code] is None))
    table = table.take(cells.rows((cells.texts == code).to_numpy()))
    description, unit = (_get_only_value(table, name) for name in ("PARAM", "AVALU"))
    endpoint = endpoints[code] or parse_terms(description).endpoint
    words = {"death": "OS", None: ""}.get(endpoint, str(endpoint))
    unit = unit or parse_terms(description).unit or find_time_unit(description) or ""
    labels = {"AVAL": f"{words} time {unit}"}
    labels["CNSR"] = f"{words} CNSR"
    labels = {name: labels[name.upper()] for name in table.headers if name.upper() in labels}
    rule = Rule(column="PARAMCD", values=(code,), reason=f"rows of parameters other than {code}")
    table = replace(table, descriptions={**table.descriptions, **labels})
    return table, rule if len(codes) > 1 else None


def select_gdc_treatment(table: Table) -> tuple[Table, Rule | None]:
    """Return one row a case of the GDC's clinical.tsv, and the rule that keeps those rows.

    That file repeats each case for every treatment type. Nothing is selected if a case's rows
    differ in anything but the treatment, or if no treatment type has exactly one row for each case.
    """
    for id_name, type_name in _GDC_COLUMNS:
        if id_name not in table or type_name not in table or table[id_name].is_unique:
            continue
        case_count = table[id_name].nunique()
        case_columns = {
            index: column
            for index, (name, column) in enumerate(zip(table.headers, table.columns, strict=True))
            if not name.startswith("treatment")
        }
        if len(pd.DataFrame(case_columns).drop_duplicates()) != case_count:
            continue
        cells = Cells.read(table, type_name, Column())
        for text in sorted(filter(None, cells.texts)):
            selected = table.take(cells.rows((cells.texts == text).to_numpy()))
            if len(selected) == case_count and selected[id_name].is_unique:
                reason = "repeated rows of the same cases, for other treatment types"
                return selected, Rule(column=type_name, values=(text,), reason=reason)
    return table, None


def _get_only_value(table: Table, name: str) -> str:
    texts = set(Cells.read(table, name, Column()).texts) - {""} if name in table else set()
    return str(texts.pop()) if len(texts) == 1 else ""
