"""The cure kind on simulated cohorts that do not determine it: few events and sparse levels."""

import numpy as np
import pandas as pd
import pytest
from cohort_factory import PREDICTORS, build_study, compute_true_risk, generate_cohort
from numpy.testing import assert_allclose
from studies import prepared

import colocast

pytestmark = pytest.mark.filterwarnings("ignore::colocast.InputWarning")
FEW_EVENTS = {"recurrence_rate": 0.016}


def build_cure_study(cohort, predictors=PREDICTORS, folds=0, **settings):
    models = {"cure": {"kind": "multistate_cure", **settings}}
    return build_study(cohort, ["cure"], predictors, models=models, validation={"folds": folds})


def fit_model(cohort, predictors=PREDICTORS, **settings):
    """Return the fitted model, with intervals, and the training cohort."""
    loaded = prepared(build_cure_study(cohort, predictors, **settings))
    kind = loaded.study.models["cure"]
    fitted = kind.fit(loaded.cohort, loaded.design.task)
    return kind.with_intervals(fitted, loaded.cohort), loaded.cohort


@pytest.mark.parametrize("baseline", ["weibull", "cox"])
def test_eleven_recurrences_give_plausible_risks_and_wide_intervals(baseline):
    cohort = generate_cohort(150, 2, **FEW_EVENTS)
    assert cohort.recurrence.sum() == 11
    model = colocast.run(build_cure_study(cohort, baseline=baseline)).models["cure"]
    risks = model.predict(cohort[PREDICTORS], landmarks="0y", horizons="1y")
    risks = risks.query("event == 'recurrence'")
    truth = compute_true_risk(cohort, 1, **FEW_EVENTS)
    assert risks.risk.min() > 1e-4
    assert risks.upper.min() > 0.01
    assert np.mean((risks.lower <= truth) & (truth <= risks.upper)) > 0.9
    cured = model.predict_states(cohort[PREDICTORS].head(1)).query("quantity == 'cured'")
    assert cured.estimate.isna().all()
    method = model.summary().method
    assert "weakly informative" in method
    assert ("Cox baselines were not used" in method) == (baseline == "cox")
    assert model.summary().parameters == 10


def test_intervals_cover_the_true_risk_over_small_cohorts():
    is_covered = []
    for seed in range(12):
        table = generate_cohort(150, seed, **FEW_EVENTS)
        fitted, cohort = fit_model(table)
        questions = fitted.task.questions(("recurrence",))
        lower, upper = fitted.predict_limits(cohort, questions)
        years = [question.horizon.days / 365.25 for question in questions]
        truth = np.array([compute_true_risk(table, horizon, **FEW_EVENTS) for horizon in years]).T
        is_covered.append((lower <= truth) & (truth <= upper))
        assert upper.min() > 1e-3
    assert np.mean(is_covered) > 0.9


def test_the_bootstrap_includes_the_variance_of_the_prior():
    table = generate_cohort(150, 2, **FEW_EVENTS)
    hessian, bootstrap = (fit_model(table, **keys)[0].spread for keys in ({}, {"bootstrap": 60}))
    assert bootstrap.failed == 0
    errors = [np.sqrt(np.diag(spread.covariance))[:10] for spread in (bootstrap, hessian)]
    assert_allclose(*errors, rtol=0.4)


@pytest.mark.parametrize("patient_count", [1, 6])
def test_a_level_of_few_patients_does_not_fail_a_fold(patient_count):
    cohort = generate_cohort(200, 3).assign(histology="adenocarcinoma")
    cohort.loc[cohort.index[cohort.recurrence == 1][:patient_count], "histology"] = "signet"
    cohort.loc[cohort.index[cohort.recurrence == 0][: patient_count + 1], "histology"] = "medullary"
    result = colocast.run(build_cure_study(cohort, [*PREDICTORS, "histology"], folds=5), jobs=1)
    assert set(result.contents.scores["model"]) == {"cure"}
    patients = cohort[[*PREDICTORS, "histology"]].query("histology == 'adenocarcinoma'")
    risks = result.models["cure"].predict(patients, landmarks="0y", horizons="3y")
    truth = compute_true_risk(patients, 3).mean()
    assert risks.query("event == 'recurrence'").risk.mean() == pytest.approx(truth, abs=0.06)


def test_a_transition_with_under_five_events_has_no_coefficients():
    table = generate_cohort(150, 2, **FEW_EVENTS)
    table.loc[table.query("death == 1 and recurrence == 0").index[1:], "death"] = 0
    fitted, cohort = fit_model(table)
    cautions = " ".join(fitted.summary(cohort.schema).cautions)
    assert "uses no predictor for death without recurrence" in cautions
    assert not fitted.parameters.coef[2:4].any()
    assert fitted.parameters.coef[:2].all()


def test_only_an_unseen_combination_of_collinear_levels_gets_a_wider_interval():
    cohort = generate_cohort(600, 1)
    cohort["nodes"] = np.where(cohort.stage == "III", "positive", "negative")
    model = colocast.run(build_cure_study(cohort, ["stage", "nodes"])).models["cure"]
    patients = pd.DataFrame({"stage": "III", "nodes": ["positive", "negative"]})
    risks = model.predict(patients, landmarks="0y", horizons="3y").query("event == 'recurrence'")
    assert risks.note.str.contains("cannot separate").tolist() == [False, True]
    seen_width, unseen_width = risks.upper - risks.lower
    assert unseen_width > 3 * seen_width


def test_a_cohort_in_which_nobody_is_cured_gives_risks_but_no_probability_of_cure():
    table = generate_cohort(600, 0, recurrence_rate=0.5)
    fitted, cohort = fit_model(table, ["stage"])
    assert fitted.cure_withholding_reason
    risks = fitted.predict_risk(cohort, [fitted.task.first_question])
    truth = compute_true_risk(table, 3, recurrence_rate=0.5)
    assert risks.mean() == pytest.approx(truth.mean(), abs=0.04)


def test_a_risk_in_the_undetermined_tail_of_the_hazard_is_withheld():
    cohort = generate_cohort(150, 2, **FEW_EVENTS)
    cohort.loc[cohort.recurrence == 1, "recurrence_days"] = np.arange(20, 130, 10)
    model = colocast.run(build_cure_study(cohort)).models["cure"]
    risks = model.predict(cohort[PREDICTORS], horizons="3y").query("event == 'recurrence'")
    assert risks.query("landmark == '0y'").risk.notna().all()
    assert risks.risk.min() > 1e-5, risks.nsmallest(3, "risk")[["risk", "upper"]]
    assert risks.risk.isna().any()
    assert risks.note.str.contains("do not determine this risk").equals(risks.risk.isna())


def test_screened_predictors_count_as_parameters():
    fitted, cohort = fit_model(generate_cohort(300, 1), screen=1e-3)
    assert fitted.terms.design.width < 5
    assert fitted.summary(cohort.schema).parameters == 10
