"""A value that one to four training patients have gets no effect of its own."""

import numpy as np
import pandas as pd
import pytest
from cohort_factory import build_study, generate_cohort
from numpy.testing import assert_allclose
from studies import prepared

import colocast
from colocast.models.logistic import Logistic

PREDICTORS = ["age", "stage", "histology"]


def generate_rare_cohort(rare_count=2):
    cohort = generate_cohort(300, 3)
    cohort["histology"] = np.where(cohort.index % 3, "adenocarcinoma", "mucinous")
    cohort.loc[cohort.index[cohort.recurrence == 1][:rare_count], "histology"] = "signet"
    return cohort


def fit_model(cohort, name, predictors=PREDICTORS, **overrides):
    study = build_study(cohort, [name], predictors, validation={"folds": 0}, **overrides)
    return colocast.run(study, jobs=1).models[name]


@pytest.mark.parametrize("name", ["cox", "logistic"])
@pytest.mark.parametrize("rare_index", [0, 2])
def test_rare_level_is_fitted_and_predicted_as_missing(name, rare_index):
    cohort, levels = generate_rare_cohort(), ["adenocarcinoma", "mucinous"]
    levels.insert(rare_index, "signet")
    model = fit_model(cohort, name, columns={"histology": {"levels": levels}})
    blanked = cohort.assign(histology=cohort.histology.where(cohort.histology != "signet"))
    patients = pd.DataFrame({"age": 60, "stage": "II", "histology": ["signet", "mucinous"]})
    risks = model.predict(patients)
    expected = fit_model(blanked, name).predict(patients.assign(histology=[None, "mucinous"]))
    assert_allclose(risks.risk, expected.risk, atol=2e-3)
    has_note = risks.note.str.contains("under 5 training patients had this histology, so it was")
    assert has_note.tolist() == (risks.id == risks.id[0]).tolist()

    summary = model.summary()
    effects = [effect for effect in summary.effects if "signet" in effect.contrast]
    assert effects
    assert all(np.isnan(effect.estimate) and "under 5" in effect.note for effect in effects)
    assert "signet" not in repr(summary.tables)
    (caution,) = (caution for caution in summary.cautions if "histology (signet)" in caution)
    assert "treated as missing" in caution


@pytest.mark.parametrize("name", ["cox", "logistic"])
def test_number_that_sets_two_patients_apart_is_not_used(name):
    cohort = generate_rare_cohort()
    cohort["dose"] = np.where(cohort.histology == "signet", 2.5, 2.0)
    model = fit_model(cohort, name, ["age", "dose"], columns={"dose": {"type": "number"}})
    common_dose, rare_dose = (model.predict({"age": 60, "dose": dose}) for dose in (2.0, 2.5))
    assert_allclose(common_dose.risk, rare_dose.risk)
    assert rare_dose.note.str.contains("takes no account of it").all()


def test_logistic_resampler_equals_fit_when_a_level_becomes_rare():
    loaded = prepared(build_study(generate_rare_cohort(6), ["logistic"], PREDICTORS))
    cohort, task, model = loaded.cohort, loaded.study.task, Logistic(shrink=False)
    rare_rows = np.flatnonzero(cohort.values["histology"] == 2)
    drawn = np.arange(len(cohort))
    drawn[rare_rows[:3]] = rare_rows[3]
    expected = model.fit(cohort[drawn], task).predict_risk(cohort, [task.first_question])
    assert_allclose(model.resampler(cohort, task)(drawn, 0), expected)


def test_response_forest_screens_no_rare_level():
    settings = {"kind": "response_forest", "max_splits": 2, "compare": False}
    model = fit_model(
        generate_rare_cohort(1), "response_forest", models={"response_forest": settings}
    )
    areas = {row["level"]: row["auc"] for row in model.summary().tables["roc_screening"]}
    assert np.isnan(areas["signet"])
    assert not np.isnan(areas["mucinous"])


@pytest.mark.parametrize("name", ["cox", "forest"])
def test_cause_with_one_event_does_not_point_to_its_patient(name):
    cohort = generate_cohort(300, 3)
    row = cohort.index[(cohort.death == 1) & (cohort.recurrence == 0) & (cohort.death_days < 365)][
        0
    ]
    cohort["death"] = (cohort.index == row).astype(int)
    model = fit_model(cohort, name, ["age", "sex", "cea"], predict={"landmarks": "0y"})
    risks = model.predict(cohort[["age", "sex", "cea"]], horizons="1y")
    deaths = risks.risk[risks.event != "recurrence"].to_numpy()
    assert deaths.mean() == pytest.approx(1 / 300, rel=0.3)
    # Only the competing risk of recurrence varies it.
    assert deaths[row] < 1.2 * np.median(deaths)


@pytest.mark.parametrize("select", ["none", "aic"])
def test_logistic_model_of_three_events_has_only_an_intercept(select):
    cohort = generate_cohort(200, 3)
    cohort["recurrence"] = (cohort.index < 3).astype(int)
    models = {"logistic": {"kind": "logistic", "select": select}}
    model = fit_model(cohort, "logistic", ["age", "cea"], models=models)
    assert_allclose(model.predict(cohort[["age", "cea"]]).risk, 3 / 200)
    assert any("uses no predictor" in caution for caution in model.summary().cautions)


@pytest.mark.parametrize("screen", [True, False])
def test_response_forest_of_three_events_uses_no_predictor(screen):
    cohort = generate_cohort(200, 3)
    cohort["recurrence"] = (cohort.cea.rank(method="first", ascending=False) <= 3).astype(int)
    settings = {"kind": "response_forest", "screen": screen, "max_splits": 2, "compare": False}
    model = fit_model(
        cohort, "response_forest", ["age", "cea"], models={"response_forest": settings}
    )
    assert_allclose(model.predict(cohort[["id", "age", "cea"]]).risk, 3 / 200, rtol=0.05)
    assert np.isnan(model.fitted.screening.areas).all()


def test_network_and_its_intervals_do_not_follow_three_patients_with_a_cause():
    cohort = generate_cohort(300, 3)
    cohort["volume"] = np.random.default_rng(0).normal(30, 5, len(cohort)).round()
    rows = cohort.query("recurrence == 0").volume.nlargest(3).index
    cohort["death"] = cohort.index.isin(rows).astype(int)
    cohort.loc[rows, ["recurrence_days", "death_days"]] = 200
    model = fit_model(cohort, "network", ["volume"], predict={"landmarks": "0y"})
    risks = model.predict(pd.DataFrame({"volume": [25, 42]}), horizons="3y")
    low, high = risks.query("event != 'recurrence'")[["risk", "upper"]].to_numpy()
    assert_allclose(high, low, rtol=0.25)
    assert low[0] == pytest.approx(3 / 300, rel=0.3)


def test_tables_give_no_risk_for_a_level_that_only_the_holdout_has():
    cohort = generate_cohort(200, 3)
    cohort["year"] = np.where(cohort.index < 150, 2010, 2020)
    cohort.loc[190:, "stage"] = "IV"
    validation = {"folds": 0, "holdout": {"column": "year", "after": 2015}}
    study = build_study(
        cohort, ["cox"], ["age", "stage"], validation=validation, report={"explain": True}
    )
    tables = colocast.run(study).tables
    assert "stage = III" in tables["equation_cox"].term.tolist()
    assert not tables["equation_cox"].term.str.contains("IV").any()
    rows = tables["partial_dependence"].query("predictor == 'stage'")
    assert rows.level.tolist() == ["I", "II", "III"]


def test_a_small_level_is_not_the_default_reference():
    cohort = generate_cohort(200, 3)
    cohort.loc[:1, "stage"] = "0"
    effects = fit_model(cohort, "logistic", ["age", "stage"]).summary().effects
    ratios = {effect.contrast: effect.estimate for effect in effects}
    assert np.isnan(ratios["0 vs I"])
    assert ratios["III vs I"] > 1
