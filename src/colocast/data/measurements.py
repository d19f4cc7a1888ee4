"""Reading repeated measurements: a long table with one row for each visit."""

import numpy as np
import pandas as pd

from colocast.data.cohort import Series
from colocast.data.identifiers import locate, read_ids
from colocast.data.marker_schema import Marker, Markers
from colocast.data.problems import Findings, count
from colocast.data.schema import Schema
from colocast.data.table import ABSENT, Table
from colocast.data.values.missing_codes import refuse_suspect_codes
from colocast.data.values.plausibility import validate_no_outliers
from colocast.data.values.predictors import read_predictor
from colocast.data.values.times import TimeReader
from colocast.errors import InputError
from colocast.numerics.arrays import Floats, Ints


def read_measurements(
    visits: Table,
    markers: Markers,
    schema: Schema,
    ids: pd.Series | None,
    times: TimeReader,
    findings: Findings,
    is_cohort: bool,
) -> tuple[dict[str, Series], dict[str, Series]]:
    """Return `Cohort.markers` and `.clipped_markers` for `ids`, whose table `times` reads.

    Without `ids` there is one patient, whose visits these all are.
    """
    n_patients = 1 if ids is None else len(ids)
    if not len(visits):
        empty = Series(np.zeros(n_patients, np.int64), *np.empty((2, 0)))
        return dict.fromkeys(markers.columns, empty), {}
    patient = _match_patients(visits, str(schema.id), ids)
    if strangers := int(np.sum(patient == ABSENT)):
        findings.notices.append(
            f"{visits.name} has {count(strangers, 'row')} of measurements for patients who are "
            "not in the study."
        )
    visits, patient = visits.take(patient != ABSENT), patient[patient != ABSENT]
    if not len(visits):
        return read_measurements(visits, markers, schema, ids, times, findings, is_cohort)
    days = TimeReader(visits, schema, findings, lambda: times.origin[patient]).days(markers.time)
    window = markers.preoperative_window
    stale = days < (-window.days if window else -np.inf)
    if window and stale.any():
        findings.notices.append(
            f"{visits.name} has {count(int(stale.sum()), 'row')} from more than {window.words} "
            "before time zero, outside `preoperative_window`. Those values are not used."
        )
    visits, patient, days = visits.take(~stale), patient[~stale], days[~stale]
    series, clipped_series = {}, {}
    for name, marker in markers.columns.items():
        with findings.collecting():
            raw_values = _read_raw_values(visits, name, schema, findings, is_cohort)
            values = _scale_values(visits, name, marker, raw_values)
            measured = ~np.isnan(values)
            visits.refuse(
                (markers.time, name),
                measured & np.isnan(days),
                "a measurement without its time",
                "Fill it in, or delete the row.",
            )
            own = Series.gather(n_patients, patient[measured], days[measured], values[measured])
            series[name] = visits.store.hold(own)
            if (is_clipped := measured & (marker.limit(raw_values) != raw_values)).any():
                clipped = (column[is_clipped] for column in (patient, days, raw_values))
                clipped_series[name] = visits.store.hold(Series.gather(n_patients, *clipped))
    return series, clipped_series


def _match_patients(visits: Table, id_name: str, ids: pd.Series | None) -> Ints:
    if id_name not in visits and (ids is None or len(ids) == 1):
        return np.zeros(len(visits), dtype=np.int64)
    own = read_ids(visits, id_name, unique=False)
    if ids is None and own.nunique() > 1:
        raise InputError(
            f"{visits.name} holds the visits of several patients. Give '{id_name}' too."
        )
    return np.zeros(len(visits), dtype=np.int64) if ids is None else locate(own, ids)


def read_marker_values(
    visits: Table, name: str, marker: Marker, schema: Schema, findings: Findings, is_cohort: bool
) -> Floats:
    """One marker's column, on the scale that models see."""
    raw_values = _read_raw_values(visits, name, schema, findings, is_cohort)
    return _scale_values(visits, name, marker, raw_values)


def _read_raw_values(
    visits: Table, name: str, schema: Schema, findings: Findings, is_cohort: bool
) -> Floats:
    spec = schema.column(name).model_copy(update={"type": "number"})
    values = read_predictor(visits, name, spec, findings)[0]
    if is_cohort:
        refuse_suspect_codes(visits, name, values, spec)
        validate_no_outliers(visits, name, values, spec)
    return values


def _scale_values(visits: Table, name: str, marker: Marker, raw_values: Floats) -> Floats:
    values = marker.limit(raw_values)
    visits.refuse(
        name,
        (values <= 0) & marker.log,
        "zero or less, which has no logarithm",
        f"Give the assay's lower limit under [markers]: {name} = {{ log = true, floor = 0.5 }}.",
    )
    return marker.scale(values)
