"""Ordinary files that could be read as something else. Each is read rightly, or refused."""

import tomllib

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from numpy.testing import assert_allclose
from studies import colon_study, prepared
from support import colon

import colocast
from colocast import InputError

VISITS = pd.DataFrame({"id": np.arange(1, 930), "month": 3, "cea": np.arange(929) % 17 + 1.0})
MARKERS = {"file": VISITS, "time": "month", "columns": ["cea"]}
IN_MONTHS = {"month": {"unit": "Months"}}


def spss(tmp_path, table, **labels):
    pyreadstat.write_sav(table, tmp_path / "c.sav", variable_value_labels=labels)
    return tmp_path / "c.sav"


def test_a_status_whose_labels_run_against_its_codes(tmp_path):
    table = colon().assign(death=lambda t: 1 - t.death)
    study = colon_study(spss(tmp_path, table, death={0: "Dead of disease", 1: "Alive"}))
    with pytest.raises(InputError, match=r"'Dead of disease'.*`value`"):
        prepared(study)
    study["events"]["death"]["value"] = "dead of disease"
    assert prepared(study).cohort.events["death"].happened.sum() == 452


def test_one_does_not_mean_yes_where_the_training_file_coded_no_as_one(tmp_path):
    table = colon().assign(obstruction=lambda t: t.obstruction.map({"no": 1, "yes": 2}))
    path = spss(tmp_path, table, obstruction={1: "No", 2: "Yes"})
    model = colocast.run(colon_study(path, predict={"predictors": ["obstruction"]})).models["cox"]
    assert model.predict({"obstruction": "no"}).risk.equals(model.predict(path).risk[:12])
    with pytest.raises(InputError, match="unknown level '1'"):
        model.predict({"obstruction": 1})


def test_a_labelled_code_among_counts(tmp_path):
    path = spss(
        tmp_path, colon().fillna({"positive_nodes": -1}), positive_nodes={-1: "not examined"}
    )
    with pytest.raises(InputError, match="'-1' lies far"):
        prepared(colon_study(path))
    ready = prepared(colon_study(path, columns={"Positive nodes": {"missing": "not examined"}}))
    assert np.isnan(ready.cohort.values["positive_nodes"]).sum() == 18


@pytest.mark.parametrize(
    ("column", "codes"), [("positive_nodes", [97, 99]), ("death_days", [9999, 9999])]
)
def test_undeclared_codes_in_any_cohort(column, codes):
    model, table = colocast.run(colon_study()).models["cox"], colon()
    table.loc[[1, 7], column] = codes
    for read in (lambda: prepared(colon_study(table)), lambda: colocast.validate(model, table)):
        with pytest.raises(InputError, match=r"lies far.*\(rows 2, 8\)"):
            read()


def test_an_event_on_an_unknown_date_is_not_no_event():
    table = colon().assign(died_on=lambda t: t.death_days.astype(str).where(t.death == 1))
    table.loc[0, "died_on"] = "Unknown"
    study = colon_study(table, data={"last_seen": "death_days"})
    study["events"]["death"] = {"time": "died_on", "terminal": True}
    with pytest.raises(InputError, match=r"'Unknown' is an unknown value.*\(row 1\)"):
        prepared(study)


def test_a_column_of_ticks():
    table = colon().assign(ticked=lambda t: t.obstruction.map({"yes": "x"}))
    keys = {"predict": {"predictors": ["ticked"]}}
    with pytest.raises(InputError, match="holds only 'x' and missing"):
        prepared(colon_study(table, **keys))
    ready = prepared(colon_study(table, columns={"ticked": {"recode": {"": "no"}}}, **keys))
    assert ready.cohort.values["ticked"].sum() == 180


def test_a_year_as_the_limit_of_serial_dates():
    with pytest.raises(InputError, match="Give its limit as a date"):
        prepared(colon_study(colon().assign(day=36531), include=[{"column": "day", "min": 2005}]))


def test_visit_times_in_another_unit():
    with pytest.raises(InputError, match="named as if in months"):
        prepared(colon_study(markers=MARKERS))
    with pytest.raises(InputError, match="must be days, weeks, months or years"):
        prepared(colon_study(markers=MARKERS, columns={"month": {"unit": "visits"}}))
    ready = prepared(colon_study(markers=MARKERS, columns=IN_MONTHS))
    assert_allclose(ready.cohort.markers["cea"].days, 3 * 30.4375)


def test_a_new_patient_never_gets_anothers_measurements():
    study = colon_study(markers=MARKERS, columns=IN_MONTHS, predict={"predictors": ["age"]})
    model = colocast.run(study).models["cox"]
    with pytest.raises(InputError, match="several patients"):
        model.predict({"age": 50}, VISITS)
    own = model.predict({"age": 50}, VISITS[VISITS.id == 7]).risk
    assert own.equals(model.predict({"age": 50, "id": 7}, VISITS).risk)
    for nothing in (VISITS[:0], VISITS[:3], []):
        assert "no measurement" in model.predict({"age": 50, "id": 7}, nothing, "1y").note[0]


def test_supplied_risks_follow_their_times_and_are_needed_only_while_at_risk():
    table = colon().assign(risk=lambda t: (t.age / 200).where(t.first_days > 365.25))
    outcome = {"time": "first_days", "status": "first_cause", "event": 1, "competing": 2}
    result = colocast.validate_risks(table, landmark="1y", horizons="3y", **outcome)
    assert set(result.performance.patients) == {699}
    models = {"m": {"kind": "supplied_risks", "risks": ["risk", "risk"]}}
    with pytest.raises(InputError, match="from shortest to longest"):
        prepared(
            colon_study(table, predict={"landmarks": "1y", "horizons": ["3y", "1y"]}, models=models)
        )


@pytest.mark.parametrize(
    "status", [{"Alive": ["yes", "no"]}, {"OS_STATUS": ["0:LIVING", "1:DECEASED"]}]
)
def test_a_draft_reads_a_status_the_right_way_round(tmp_path, status):
    ((name, codes),) = status.items()
    table = colon()[["age"]].assign(
        OS_months=colon().death_days / 30, **{name: np.take(codes, colon().death)}
    )
    table.to_csv(tmp_path / "t.csv", index=False)
    ready = prepared(tomllib.loads(colocast.draft_study(tmp_path / "t.csv")))
    assert (np.sum(ready.outcome.cause), ready.study.predictors, ready.notices) == (
        452,
        ("age",),
        (),
    )


def test_times_written_with_their_units():
    table = colon().assign(recurrence_days=lambda t: t.recurrence_days.astype(str) + "d")
    table.loc[0, "recurrence_days"] = "1.5 years"
    expected = [1.5 * 365.25, *prepared(colon_study()).outcome.days[1:]]
    assert prepared(colon_study(table)).outcome.days.tolist() == expected
    table.loc[1, "recurrence_days"] = "18"
    with pytest.raises(InputError, match="without the unit"):
        prepared(colon_study(table))
