"""How the stand-alone estimators read X and y."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from colocast.errors import InputError
from colocast.estimators.inputs import FeatureColumns, read_outcome

TIME, EVENT = [3.0, 0.0, 5.0], [1, 0, 1]


@pytest.mark.parametrize(
    "y",
    [
        {"time": TIME, "event": EVENT},
        pd.DataFrame({"event": EVENT, "other": 1, "time": TIME}, index=[7, 2, 4]),
        pl.DataFrame({"event": EVENT, "time": TIME}),
        np.array(list(zip(EVENT, TIME, strict=True)), dtype=[("dead", "?"), ("days", "f8")]),
        np.array(list(zip(TIME, EVENT, strict=True)), dtype=[("days", "f8"), ("dead", "?")]),
        np.column_stack([TIME, EVENT]),
    ],
)
def test_every_form_of_outcome_reads_alike(y):
    time, event = read_outcome(y)
    assert_array_equal(time, TIME)
    assert_array_equal(event, EVENT)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ({"time": [1, None], "event": [1, 0]}, r"missing \(row 1,"),
        ({"time": [1, np.inf], "event": [1, 0]}, "infinite"),
        ({"time": [-1, -2], "event": [1, 0]}, r"negative \(rows 0, 1,"),
        ({"time": [1, 2], "event": [1, 0.5]}, "whole number"),
        ({"time": [1, 2], "event": [1, -1]}, "whole number"),
        ({"time": [1, 2], "event": ["yes", "no"]}, "not a number"),
        ({"time": [1, 2], "event": [0, 0]}, "no events"),
        ({"time": [1, 2], "event": [1]}, "1 values for 2 patients"),
        ({"time": pd.to_timedelta([1, 2], "D"), "event": [1, 0]}, "dates or durations"),
        ({"days": [1, 2], "status": [1, 0]}, "fields named"),
        ([[1, 365], [0, 730]], "whole number"),
        ([1, 2, 3], "two columns"),
    ],
)
def test_bad_outcomes_are_refused(y, message):
    with pytest.raises(InputError, match=message):
        read_outcome(y)


@pytest.fixture
def table():
    return pd.DataFrame(
        {
            "age": [50, 60, 70],
            "sex": ["male", "female", "male"],
            "stage": pd.Categorical(["II", "I", "III"], categories=["III", "II", "I", "IV"]),
            "obstructed": [True, False, False],
        }
    )


def test_levels_become_codes_or_indicators(table):
    columns = FeatureColumns.learn(table)
    assert columns.levels == (None, ("female", "male"), ("III", "II", "I"), (False, True))
    assert columns.terms["stage"] == ["stage[II]", "stage[I]"]
    assert_array_equal(columns.codes(table), [[50, 1, 1, 1], [60, 0, 2, 0], [70, 1, 0, 0]])
    assert_array_equal(columns.indicators(table)[1], [60, 0, 0, 1, 0])


def test_columns_are_matched_by_name(table):
    columns = FeatureColumns.learn(table)
    shuffled = table.iloc[:, ::-1].assign(id=1, obstructed=[1, 0, 0])
    assert_array_equal(columns.codes(shuffled), columns.codes(table))
    assert_array_equal(columns.codes(table.iloc[0].to_dict()), columns.codes(table)[:1])


@pytest.mark.parametrize("values", [["b", "a", None, "b"], [7, 3, None, 7]])
def test_an_arrow_dictionary_reads_as_its_values(values):
    coded = pa.table({"x": pa.DictionaryArray.from_arrays([0, 1, 2, 3], values)})
    plain = pd.DataFrame({"x": values})
    columns = FeatureColumns.learn(coded)
    assert columns == FeatureColumns.learn(plain)
    np.testing.assert_array_equal(columns.codes(coded), columns.codes(plain))


def test_a_polars_frames_columns_are_matched_by_name():
    sex = pl.Series(["male", "female", None], dtype=pl.Categorical)
    frame = pl.DataFrame({"age": [50, 60, 70], "nodes": [1, None, 3], "sex": sex})
    columns = FeatureColumns.learn(frame)
    assert columns.term_names == ["age", "nodes", "sex[male]"]
    expected = [[50, 1, 1], [60, np.nan, 0], [70, 3, np.nan]]
    assert_array_equal(columns.codes(frame.select("nodes", "age", "sex")), expected)


def test_blank_text_is_missing_and_not_a_level():
    table = pd.DataFrame({"smoker": ["yes", " ", None, "no"], "nodes": [1, pd.NA, 2, 3]})
    columns = FeatureColumns.learn(table)
    assert_array_equal(columns.codes(table), [[1, 1], [np.nan, np.nan], [np.nan, 2], [0, 3]])
    with pytest.raises(InputError, match=r"'smoker' has missing values \(rows 1, 2,"):
        columns.indicators(table)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.assign(stage=["I", "IV", "I"]), r"never saw: 'IV' \(row 1,.*'III', 'II'"),
        (lambda t: t.drop(columns="sex"), "lacks columns"),
        (lambda t: t.to_numpy()[:, :3], "3 columns, but the model was fitted on 4"),
        (lambda t: t.assign(age=[50, "n.d.", 70]), "'age' is not a number"),
        (lambda t: t.assign(age=[50, np.inf, 70]), "'age' is infinite"),
        (lambda t: pd.concat([t, t.age], axis=1), "more than one column"),
        (lambda t: t.age, "table of rows and columns"),
    ],
)
def test_bad_predictors_are_refused(table, change, message):
    with pytest.raises(InputError, match=message):
        FeatureColumns.learn(table).codes(change(table))


def test_a_measurement_stored_as_text_is_not_taken_for_levels():
    with pytest.raises(InputError, match="numbers as text"):
        FeatureColumns.learn(pd.DataFrame({"age": [*map(str, range(40, 80)), "n.d."]}))
