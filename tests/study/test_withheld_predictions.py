"""A prediction that is known to be wrong is left empty, with the reason, for every kind."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from cohort_factory import PREDICTORS, build_study, generate_cohort
from studies import marker_study
from support import ROOT

import colocast
from colocast import InputError, InputWarning

PATIENT = {"age": 66, "sex": "male", "stage": "II", "cea": 3.0}
TIMED, BINARY = ("cox", "forest", "network", "cure"), ("logistic", "response_forest")
NUMBERS = ["risk", "lower", "upper"]


@cache
def fit_models(names):
    """Stage IV is in the schema, but only held-out patients have it."""
    cohort = generate_cohort(500, 7).assign(year=np.repeat([2014, 2015], [400, 100]))
    cohort.loc[480:, "stage"] = "IV"
    validation = {"folds": 0, "holdout": {"column": "year", "after": 2014}}
    study = build_study(cohort, names, validation=validation)
    if "forest" in names:
        study["models"]["forest"] = study["models"]["forest"] | {"n_estimators": 30}
        study["models"]["average"] = {"kind": "average", "of": ["cox", "forest"]}
    else:
        study["models"]["response_forest"] = {"kind": "response_forest", "screen": False}
    return colocast.run(study, jobs=1)


def get_model(name):
    return fit_models(BINARY if name in BINARY else TIMED).models[name]


@pytest.mark.parametrize("name", [*TIMED, "average", *BINARY])
def test_implausible_value_or_unseen_level_gets_no_risk(name, tmp_path):
    get_model(name).save(tmp_path / "model.colocast")
    changes = {
        "typed": {"age": 780},
        "negative": {"age": -78},
        "code": {"cea": -99},
        "unit": {"cea": 3000},
        "level": {"stage": "IV"},
        "old": {"age": 99},
        "usual": {},
    }
    patients = [PATIENT | change | {"id": key} for key, change in changes.items()]
    risks = colocast.load(tmp_path / "model.colocast").predict(patients).set_index("id")
    assert risks.loc[["typed", "negative", "code", "unit", "level"], NUMBERS].isna().all(axis=None)
    assert risks.loc[["old", "usual"], NUMBERS].notna().all(axis=None)
    for key, reason in {
        "typed": "age is implausibly far outside the training range of 30 to 95",
        "code": "cea is implausibly far",
        "level": "no training patient had this stage",
        "old": "age is outside the training range",
    }.items():
        assert risks.note[[key]].str.contains(reason).all()


def test_validation_still_scores_patients_with_an_unseen_level():
    scores = fit_models(TIMED).performance.query(
        "validation == 'holdout' and event == 'recurrence' and landmark == '0y' and horizon == '3y'"
    )
    assert (scores.patients == 100).all()
    assert scores.query("metric == 'auc'").estimate.notna().all()


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"age": 780}, "implausibly far"),
        ({"death": 1, "death_days": 200}, "the table shows death by the landmark"),
    ],
)
def test_every_derived_table_is_withheld_too(change, reason):
    patients = [PATIENT | {"id": "a", "death": 0} | change, PATIENT | {"id": "b", "death": 0}]
    cox, cure = get_model("cox"), get_model("cure")
    for table, column in (
        (cox.predict_curves(patients, landmarks="1y"), "risk"),
        (cox.explain(patients, landmark="1y"), "contribution"),
        (cox.plan_follow_up(patients, landmark="1y"), "days"),
        (
            cure.predict_states(patients, landmarks="1y").query("quantity == 'event_free'"),
            "estimate",
        ),
    ):
        is_withheld = table.id == "a"
        assert table[column].isna().tolist() == is_withheld.tolist()
        assert table.note.str.contains(reason).tolist() == is_withheld.tolist()


def test_declared_range_decides_what_is_plausible():
    study = build_study(generate_cohort(300), ["cox"], columns={"cea": {"range": [0, 5000]}})
    model = colocast.run(study | {"validation": {"folds": 0}}).models["cox"]
    risks = model.predict(PATIENT | {"cea": 3000})
    assert risks.risk.notna().all()
    assert risks.note.str.contains("extrapolation").all()


def test_entered_equation_scores_beyond_a_narrow_cohort_but_not_a_typing_error():
    equation = {"kind": "equation", "intercept": -4, "coefficients": {"age": 0.05}}
    study = build_study(generate_cohort(900).query("age < 55"), ["logistic"], ["age"])
    model = colocast.run(study | {"models": {"equation": equation}}).models["equation"]
    risks = model.predict([{"id": 1, "age": 90}, {"id": 2, "age": 780}]).risk
    np.testing.assert_allclose(risks, [1 / (1 + np.exp(-0.5)), np.nan])


def test_older_model_file_withholds_an_implausible_value():
    model = colocast.load(ROOT / "tests/stored/format_1/landmark_forest.colocast")
    patient = pd.read_csv(ROOT / "tests/stored/patients.csv").iloc[0].to_dict()
    for change in ({"age": 780}, {"positive_nodes": -1}, {"positive_nodes": 99}):
        assert model.predict(patient | change).risk.isna().all()
    assert model.predict(patient | {"age": 93}).risk.notna().all()


def test_risk_is_empty_from_the_first_landmark_that_follows_an_event():
    outcomes = pd.DataFrame(
        [
            ("died", 200, 0, 200, 1),
            ("recurred", 500, 1, 900, 0),
            ("on_landmark", 365.25, 1, 900, 0),
            ("censored", 100, 0, 100, 0),
            ("later", 1000, 1, 1000, 0),
        ],
        columns=["id", "recurrence_days", "recurrence", "death_days", "death"],
    )
    with pytest.warns(InputWarning, match="left empty"):
        risks = get_model("forest").predict(outcomes.assign(**PATIENT))
    empty = risks[risks.risk.isna()].groupby("id").landmark.agg(set).to_dict()
    assert empty == {"died": {"1y", "2y"}, "recurred": {"2y"}, "on_landmark": {"1y", "2y"}}


def test_one_unreadable_time_does_not_hide_another_patients_death():
    outcomes = {"id": ["a", "b", "c"], "death": 1, "death_days": ["200", "last spring", "900"]}
    patients = pd.DataFrame(outcomes).assign(**PATIENT)
    risks = get_model("cox").predict(patients, landmarks="1y").drop_duplicates("id")
    assert risks.risk.isna().tolist() == [True, False, False]
    assert risks.note.str.contains("does not show whether").tolist() == [False, True, False]


def test_one_unreadable_status_does_not_hide_another_patients_death():
    outcomes = {"id": ["a", "b", "c", "d"], "death": ["1", "maybe", "0", "1"]}
    patients = pd.DataFrame(outcomes | {"death_days": [200, 200, 200, None]}).assign(**PATIENT)
    risks = get_model("cox").predict(patients, landmarks="1y").drop_duplicates("id")
    assert risks.risk.isna().tolist() == [True, False, False, False]
    assert risks.note.str.contains("does not show whether").tolist() == [False, True, False, True]


@pytest.mark.parametrize(
    ("column", "value"), [("age", 780), ("age", -78), ("cea", -1), ("cea", 45_000)]
)
def test_implausible_training_value_is_refused_until_a_range_admits_it(column, value):
    cohort = generate_cohort(400, 7)
    cohort.loc[10, column] = value
    with pytest.raises(InputError, match=rf"column '{column}': implausibly far .*\(row 11\)"):
        colocast.check(build_study(cohort, ["cox"]))
    colocast.check(build_study(cohort, ["cox"], columns={column: {"range": [-100, 50_000]}}))


def test_marker_cap_is_noted_and_does_not_hide_a_wrong_unit():
    model = colocast.run(marker_study(colocast.simulate_markers(300, seed=1))).models["cox"]
    highest = model.domain.markers["cea"].training[1]

    def predict(cea, method=model.predict):
        visits = pd.DataFrame({"day": [-3, 90, 300], "cea": cea, "ca199": 15})
        return method({"age": 60, "stage": "II"}, visits, "12m").iloc[0]

    assert "cap" not in predict([4, 2, 2]).note
    assert "cea exceeds the model's cap of 50" in predict([4, 2, 60]).note
    for cea in ([4, 2, 1000 * highest], [1000 * highest, 2, 2]):
        assert np.isnan(predict(cea).risk)
        assert "cea is implausibly far" in predict(cea).note
        assert np.isnan(predict(cea, model.trajectories).fitted)
    later = pd.DataFrame({"day": [-3, 90, 300], "cea": [4, 2, 1000 * highest], "ca199": 15})
    assert model.predict({"age": 60, "stage": "II"}, later, "6m").risk.notna().all()


@pytest.mark.parametrize("header", ["patient_id", "Patient ID", "MRN", "subject", "record_id"])
def test_evident_identifier_is_carried_through(header):
    patients = generate_cohort(3)[PREDICTORS].assign(**{header: [3, 1, 2]})
    risks = get_model("logistic").predict(patients)
    assert risks.id.tolist() == [3, 1, 2]
    assert not risks.note.str.contains("numbers its patients").any()


@pytest.mark.parametrize(
    "columns", [{}, {"patient_id": [3, 3, 2]}, {"patient_id": [3, 1, 2], "case_no": [2, 3, 1]}]
)
def test_output_says_when_patients_were_numbered(columns):
    with pytest.warns(InputWarning, match="numbers its patients from 1"):
        risks = get_model("logistic").predict(generate_cohort(3)[PREDICTORS].assign(**columns))
    assert risks.id.tolist() == [1, 2, 3]
    assert risks.note.str.contains("id numbers its patients from 1").all()
