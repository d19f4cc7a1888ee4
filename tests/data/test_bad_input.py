"""Each fault is refused with its file, column, rows and remedy."""

import numpy as np
import pandas as pd
import pytest
from studies import colon_study, prepared
from support import COLON_CSV

from colocast import InputError


@pytest.fixture
def table():
    return pd.read_csv(COLON_CSV, dtype=str)


@pytest.fixture
def refusal(tmp_path):
    def read(table, **changes):
        table.to_csv(tmp_path / "patients.csv", index=False)
        with pytest.raises(InputError) as caught:
            prepared(colon_study(tmp_path / "patients.csv", **changes))
        return str(caught.value)

    return read


# Position 12 is row 14 of the file, whose header is row 1.
@pytest.mark.parametrize(
    ("column", "value", "expected"),
    [
        ("recurrence_days", "-3", "a negative time"),
        ("recurrence_days", "", "no time for recurrence"),
        ("recurrence_days", "soon", "not a number: 'soon'"),
        ("recurrence_days", ">100", "written with < or >"),
        ("death_days", "45000", "more than 100 years"),
        ("recurrence", "", "no status"),
        ("recurrence", "2", "neither yes/no nor 1/0: '2'"),
        ("age", "sixty", "not a number: 'sixty'"),
        ("age", "inf", "not a number: 'inf'"),
        ("age", "1e300", "valid range"),
        ("id", "", "no identifier"),
    ],
)
def test_a_bad_cell(table, refusal, column, value, expected):
    table.loc[12, column] = value
    message = refusal(table)
    assert "patients.csv" in message
    assert f"'{column}'" in message
    assert expected in message
    assert "(row 14)" in message


def test_every_impossible_time_is_listed_at_once(table, refusal):
    table.loc[[1, 7], "recurrence_days"] = "-1"
    table.loc[[0, 2], "recurrence_days"] = "4000"
    table.loc[20, "age"] = "old"
    message = refusal(table)
    assert "a negative time (rows 3, 9)" in message
    assert "comes after death (rows 2, 4)" in message
    assert "'old' (row 22)" in message


def test_a_repeated_id_is_named_by_row_and_never_by_value(table, refusal):
    table.loc[[3, 90], "id"] = ["ROSSI-77", " ROSSI-77"]
    message = refusal(table)
    assert "rows 5, 92" in message
    assert "ROSSI" not in message


def test_an_undeclared_level(table, refusal):
    table.loc[12, "extent"] = "T5"
    levels = ["submucosa", "muscle", "serosa", "contiguous"]
    message = refusal(table, columns={"extent": {"levels": levels}})
    assert "'T5' (row 14)" in message
    assert "'submucosa', 'muscle', 'serosa', 'contiguous'" in message


def test_a_value_outside_its_range(table, refusal):
    table.loc[12, "age"] = "999"
    assert "18 to 110 (row 14)" in refusal(table, columns={"age": {"range": [18, 110]}})


def test_no_events(table, refusal):
    assert "no events" in refusal(table.assign(recurrence="0", recurrence_days=table.death_days))


def test_a_horizon_past_follow_up_names_the_longest_usable_one(table, refusal):
    # The longest follow-up is 3329 days: 7.1 years after the last landmark, at 2 years.
    assert "longest usable horizon is 7.1y" in refusal(table, predict={"horizons": ["50y"]})


def test_a_landmark_past_follow_up(table, refusal):
    assert "beyond landmark 20y" in refusal(table, predict={"landmarks": ["0y", "20y"]})


def test_a_fold_that_holds_all_the_long_follow_up_is_named(table, refusal):
    table["centre"] = np.where(table.recurrence_days.astype(int) > 1500, "b", "a")
    message = refusal(table, validation={"fold_column": "centre"})
    assert "fold 2" in message
    assert "longest usable horizon is 2y" in message


def test_a_misspelt_column(table, refusal):
    message = refusal(table, predict={"predictors": ["postive_nodes"]})
    assert "no column 'postive_nodes'. Did you mean 'positive_nodes'?" in message


def test_a_column_that_occurs_twice(table, refusal):
    assert "more than one column named 'age'" in refusal(pd.concat([table, table.age], axis=1))


def test_an_empty_predictor(table, refusal):
    assert "column 'age' is empty" in refusal(table.assign(age=""))


def test_measurements_with_units_do_not_become_a_category(table, refusal):
    units = np.resize([" years", " months"], len(table))
    assert "in one unit" in refusal(table.assign(age=table.age + units))


@pytest.mark.parametrize("name", ["death", "recurrence_days", "id"])
def test_an_outcome_or_identifier_as_predictor(table, refusal, name):
    assert "cannot be a predictor" in refusal(table, predict={"predictors": ["age", name]})


def test_days_declared_as_years(table, refusal):
    assert "Check `time_unit`" in refusal(table, data={"time_unit": "years"})


def test_a_time_column_without_its_status(table, refusal):
    events = {"recurrence": {"time": "recurrence_days"}}
    assert "look like the end of follow-up" in refusal(table, events=events)


def shared_status(table, **recurrence):
    table["state"] = np.select(
        [table.recurrence == "1", table.death == "1"], ["relapse", "dead"], "alive"
    )
    columns = {"time": "recurrence_days", "status": "state"}
    return {
        "recurrence": columns | {"value": "relapse"} | recurrence,
        "death": columns | {"value": "dead", "terminal": True},
    }


def test_a_misspelt_status_is_not_taken_for_censoring(table, refusal):
    events = shared_status(table)
    table.loc[12, "state"] = "relaspe"
    assert "'relaspe' is not the code of any event (row 14)" in refusal(table, events=events)


def test_a_status_code_that_nobody_has(table, refusal):
    assert "no row has 'recurred'" in refusal(table, events=shared_status(table, value="recurred"))


def test_an_undeclared_status_is_refused(table, refusal):
    events = shared_status(table)
    table.loc[1, "state"] = "transplant"
    assert "'transplant' is neither a declared code" in refusal(table, events=events)


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"predict": {"horizon": ["1y"]}}, "no key 'horizon'. Did you mean 'horizons'?"),
        ({"predict": {"horizons": [3]}}, "predict.horizons: '3' is not a length of time"),
        ({"predict": {"horizons": ["1y", "12m"]}}, "listed twice"),
        ({"predict": {"event": "recurence"}}, "Did you mean 'recurrence'?"),
        ({"models": {"m": {"kind": "landmark_cocks"}}}, "Did you mean 'landmark_cox'?"),
        ({"models": {"m": {"kind": "landmark_cox", "tie": "efron"}}}, "models.m: There is no key"),
        ({"models": {"m": {"kind": "landmark_cox", "ties": "exact"}}}, "'efron' or 'breslow'"),
        ({"models": {"m": {"kind": "landmark_cox", "splines": {"sex": 3}}}}, "is a category"),
        ({"models": {"m": {"kind": "landmark_cox", "time_varying": ["ag"]}}}, "mean 'age'?"),
        ({"models": {"m": {"kind": "landmark_forest", "n_estimators": 0}}}, "n_estimators"),
        ({"models": {"m": {"kind": "landmark_forest", "cause_weights": {"x": 1}}}}, "'x'"),
        ({"models": {"../m": {"kind": "landmark_cox"}}}, "only letters"),
        ({"validation": {"folds": 1}}, "2 or more"),
        ({"columns": {"Extent": {"levels": ["serosa"]}}}, "unknown level 'muscle'"),
    ],
)
def test_a_fault_in_the_study(table, refusal, changes, expected):
    assert expected in refusal(table, **changes)


def test_a_column_whose_name_contradicts_the_unit(table, refusal):
    events = colon_study()["events"]
    events["recurrence"]["time"] = "recurrence_months"
    table["recurrence_months"] = table.recurrence_days.astype(int) // 31
    assert "named as if in months, but `time_unit` is days" in refusal(table, events=events)


def test_a_forgotten_status_is_seen_although_a_cell_is_empty(table, refusal):
    table.loc[:99, "recurrence_days"] = None
    events = {"recurrence": {"time": "recurrence_days"}}
    message = refusal(table, events=events, data={"last_seen": "death_days"})
    assert "look like the end of follow-up" in message
