"""Reading the `[profiles]` of a study: imagined or named patients, to draw curves for."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from colocast.data.cohort import Cohort, Series
from colocast.data.durations import Duration
from colocast.data.files.frames import read_frame
from colocast.data.identifiers import locate, read_ids
from colocast.data.measurements import read_marker_values
from colocast.data.problems import Findings, suggest
from colocast.data.schema import FileFormat
from colocast.data.table import ABSENT, Table
from colocast.data.values.predictors import read_predictor
from colocast.errors import InputError
from colocast.features.imputation import typical_value

_VISITS = "visits"


def read_profiles(
    profiles: Mapping[str, Mapping[str, Any]], cohort: Cohort, table: Table, findings: Findings
) -> dict[str, Cohort]:
    """One patient for each profile. A predictor that it leaves out is at its typical value."""
    read = {}
    for name, given in profiles.items():
        with findings.collecting():
            where = f"[profiles.{name}]"
            is_real = cohort.schema.id in given
            read[name] = (
                _find_patient(where, given, cohort, table)
                if is_real
                else read_profile(where, given, cohort, findings)
            )
    findings.notices += [
        f"[profiles.{name}] names a real patient, so the report and the tables `profiles`, "
        "`updates` and `trajectories` hold that patient's predictions and marker values. Remove "
        "the profile before sharing them."
        for name, patient in read.items()
        if patient.events
    ]
    return read


def _find_patient(where: str, given: Mapping[str, Any], cohort: Cohort, table: Table) -> Cohort:
    name = str(cohort.schema.id)
    if len(given) > 1:
        raise InputError(f"{where}: '{name}' picks a real patient, so give no other values.")
    place = locate(pd.Series([str(given[name])]), read_ids(table, name))
    if place[0] == ABSENT:
        raise InputError(f"{where}: no patient of {table.name} has this '{name}'. Correct it.")
    return cohort[place]


def _read_histories(
    where: str, lists: Mapping[str, list[Any]], cohort: Cohort, findings: Findings
) -> dict[str, Series]:
    """Each marker's values at the times in `visits`."""
    declared = cohort.schema.markers.columns if cohort.schema.markers else {}
    days = np.array([Duration.parse(time).days for time in lists.get(_VISITS, ())])
    for name in lists.keys() - {_VISITS}:
        if name not in declared:
            raise InputError(f"{where}: '{name}' is no marker. Give it one value, not a list.")
        if len(lists[name]) != len(days):
            raise InputError(
                f"{where}: '{name}' needs one value, or nan, for each time in `{_VISITS}`, such "
                f'as `{_VISITS} = ["0d", "3m"]` and `{name} = [12, 2.5]`.'
            )
    histories = {}
    for name, marker in declared.items():
        values = np.full(len(days), np.nan)
        if name in lists:
            table = read_frame({name: list(map(str, lists[name]))}, FileFormat(decimal="."), where)
            values = read_marker_values(table, name, marker, cohort.schema, findings, False)
        kept = ~np.isnan(values)
        histories[name] = Series.gather(1, np.zeros(kept.sum(), int), days[kept], values[kept])
    return histories


def read_profile(
    where: str, given: Mapping[str, Any], cohort: Cohort, findings: Findings
) -> Cohort:
    lists = {name: value for name, value in given.items() if isinstance(value, list)}
    given = {name: value for name, value in given.items() if name not in lists}
    columns = cohort.schema.columns
    values = {
        name: np.array([typical_value(own, len(columns[name].levels))])
        for name, own in cohort.values.items()
    }
    for name, value in given.items():
        if name in cohort.markers and name not in values:
            raise InputError(
                f"{where}: '{name}' is a marker. Give a list of its values, and their times as "
                f'`{_VISITS} = ["0d", "3m"]`.'
            )
        if name not in values:
            raise InputError(f"{where}: '{name}' is no predictor. {suggest(name, values)}")
        table = read_frame({name: str(value)}, FileFormat(decimal="."), where)
        values[name] = read_predictor(table, name, columns[name], Findings())[0]
        own = cohort.values[name]
        if np.isnan(values[name][0]) and not columns[name].missing_level:
            raise InputError(f"{where}: '{name}' has no value. Give it one, or leave it out.")
        if values[name][0] < np.nanmin(own) or values[name][0] > np.nanmax(own):
            findings.notices.append(
                f"{where}: no patient has a value of '{name}' as extreme as {value}, so this "
                "profile's curves are an extrapolation."
            )
    # What a profile states is known from the first day on which any patient's value is.
    known_at = {
        name: np.array([own.min() if name in given or columns[name].known_after else np.inf])
        for name, own in cohort.known_at.items()
    }
    markers = _read_histories(where, lists, cohort, findings)
    return Cohort(cohort.schema, values, {}, cohort.origin[:1], known_at, markers)
