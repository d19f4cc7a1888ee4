"""Censoring that depends on a predictor, against the same patients with complete follow-up."""

import numpy as np
import pandas as pd
import pytest
from cohort_factory import build_study, generate_cohort
from numpy.testing import assert_allclose, assert_array_equal
from studies import prepared
from support import YEAR

import colocast
from colocast.data.observed_risk import fit_incidence, fit_survival
from colocast.numerics.censoring import label_outcomes
from colocast.numerics.stratified_incidence import StratifiedIncidence
from colocast.report.cautions import run_warnings
from colocast.report.verdict import write_verdict
from colocast.validation.scoring import Scorer


def create_study(table, event_years, censoring_years, predictors, **overrides):
    table = table.assign(
        id=np.arange(len(table)),
        recurrence=(event_years < censoring_years).astype(int),
        recurrence_days=np.ceil(np.minimum(event_years, censoring_years) * YEAR),
    )
    study = build_study(table, ["cox"], predictors, **overrides)
    del study["events"]["death"]
    return study


def create_calendar_studies(late_rate=0.06, patient_count=3000, **overrides):
    """Return a study with complete follow-up, and the same one censored early in 2022."""
    rng = np.random.default_rng(3)
    year = rng.integers(2010, 2022, patient_count)
    event_years = rng.exponential(1 / np.where(year >= 2018, late_rate, 0.2))
    table = generate_cohort(patient_count, 9).assign(year=year)
    return [
        create_study(table, event_years, censoring_years, ["age", "year"], **overrides)
        for censoring_years in (12.0, 2022.2 - year - rng.random(patient_count))
    ]


def create_dropout_studies(**overrides):
    """Both hazards rise with the continuous `score`, and every patient can reach the horizon."""
    rng = np.random.default_rng(1)
    table = pd.DataFrame({"score": rng.uniform(-1, 1, 12_000), "noise": rng.normal(size=12_000)})
    event_years = rng.exponential(1 / (0.3 * np.exp(1.5 * table.score)))
    dropout_years = rng.exponential(1 / (0.2 * np.exp(1.6 * table.score))).clip(max=4)
    overrides |= {"predict": {"landmarks": "0y", "horizons": "2y"}}
    return [
        create_study(table, event_years, censoring_years, ["score", "noise"], **overrides)
        for censoring_years in (4.0, dropout_years)
    ]


def get_scores(result, metric, validation="cross_validation"):
    rows = result.performance
    rows = rows[(rows.metric == metric) & (rows.validation == validation)]
    return rows.set_index(["landmark", "horizon"])


@pytest.fixture(scope="module")
def dropout_results():
    return [colocast.run(study, jobs=1) for study in create_dropout_studies()]


def test_administrative_censoring_does_not_reverse_the_verdict():
    complete, censored = (colocast.run(study, jobs=1) for study in create_calendar_studies())
    expected, actual = get_scores(complete, "auc"), get_scores(censored, "auc")
    assert actual.estimate["0y", "1y"] == pytest.approx(expected.estimate["0y", "1y"], abs=0.02)
    assert "excludes patients with year over 2020" in actual.note["1y", "1y"]
    assert actual.estimate.xs("3y", level="horizon").isna().all()
    assert "year over 2019" in actual.note["0y", "3y"]
    assert "censoring depends on year," in censored.contents.notices[0]
    assert "no model predicted" not in write_verdict(censored.contents).choice
    assert not complete.contents.notices
    warning = "Landmark 0y and horizon 3y were not scored: patients with year over 2019"
    assert any(text.startswith(warning) for text in run_warnings(censored.contents))
    risks = censored.models["cox"].predict({"age": 60, "year": 2021}, landmarks="0y")
    assert risks.note.str.contains("not followed long enough").tolist() == [False, True]


def test_a_representative_population_is_scored_and_stated():
    validation = {"folds": 0, "bootstrap": 3}
    study = create_calendar_studies(late_rate=0.2, validation=validation)[1]
    result, table = colocast.run(study, jobs=1), study["data"]["patients"]
    row = get_scores(result, "observed_expected", "apparent").loc["0y", "3y"]
    assert row.note.startswith("excludes patients with year over 2019")
    assert row.patients == np.sum(table.year <= 2019)
    assert row.estimate == pytest.approx(1, abs=0.03)
    assert get_scores(result, "auc", "bootstrap").estimate.notna().all()


@pytest.mark.parametrize(
    ("metric", "tolerance"),
    [
        ("auc", 0.008),
        ("c_index", 0.008),
        ("brier", 0.004),
        ("ipa", 0.015),
        ("observed_expected", 0.02),
    ],
)
def test_scores_match_complete_follow_up(dropout_results, metric, tolerance):
    expected, actual = (get_scores(result, metric).estimate.item() for result in dropout_results)
    assert actual == pytest.approx(expected, abs=tolerance)


def test_calibration_groups_match_complete_follow_up(dropout_results):
    expected, actual = (result.tables["calibration"].observed for result in dropout_results)
    assert_allclose(actual, expected, atol=0.035)


def test_the_reported_observed_risk_matches_complete_follow_up(dropout_results):
    expected, actual = (result.tables["observed_risks"].risk.item() for result in dropout_results)
    assert actual == pytest.approx(expected, abs=0.007)


def test_observed_risks_match_complete_follow_up():
    complete, censored = (prepared(study).outcome for study in create_dropout_studies())
    days = [YEAR, 2 * YEAR]
    expected = [np.mean((complete.cause == 1) & (complete.days <= day)) for day in days]
    assert_allclose(fit_incidence(censored, 2 * YEAR).at(days)[:, 0], expected, atol=0.007)
    assert_allclose(1 - fit_survival(censored, 2 * YEAR).at(days), expected, atol=0.007)
    marginal = colocast.aalen_johansen(censored.days, censored.cause).at(2 * YEAR).item()
    assert marginal < expected[1] - 0.025


def test_stratified_incidence_by_hand():
    # Stratum 0 has risk 1/4 + (3/4)(1/2) = 5/8 by time 3, and stratum 1 has 1/2.
    time, event = np.array([1, 2, 3, 5, 1, 5.0]), np.array([1, 0, 1, 0, 1, 0])
    curve = StratifiedIncidence(time, event, 1, np.array([0, 0, 0, 0, 1, 1]), 4.0)
    assert curve.at(3).item() == pytest.approx(4 / 6 * 5 / 8 + 2 / 6 * 1 / 2)


def test_an_observed_risk_without_positivity_is_withheld():
    outcome = prepared(create_calendar_studies()[1]).outcome
    first_year, third_year = fit_incidence(outcome, 3 * YEAR).at([YEAR, 3 * YEAR])[:, 0]
    assert first_year == pytest.approx(1 - (2 * np.exp(-0.2) + np.exp(-0.06)) / 3, abs=0.015)
    assert np.isnan(third_year)


def test_training_weights_give_the_true_risk_of_each_supported_year():
    study = create_calendar_studies(patient_count=20_000)[1]
    ready, year = prepared(study), study["data"]["patients"].year.to_numpy()
    labels = ready.outcome.answer(ready.study.task.first_question).labels
    assert not labels.weight[year > 2019].any()
    for is_member, rate in ((year < 2018, 0.2), (year == 2019, 0.06)):
        risk = np.average(labels.is_case[is_member], weights=labels.weight[is_member])
        assert risk == pytest.approx(1 - np.exp(-3 * rate), abs=0.03)


def test_an_update_leaves_a_calibrated_model_unchanged(dropout_results):
    model, table = dropout_results[0].models["cox"], create_dropout_studies()[1]["data"]["patients"]
    result = colocast.validate(model, table, update="slope", jobs=1)
    assert "censoring depends on score," in result.contents.notices[0]
    before, after = (
        fitted.predict(table[["score", "noise"]][:500]).risk.mean()
        for fitted in (model, result.models["model_updated"])
    )
    assert after == pytest.approx(before, abs=0.01)


def test_an_update_uses_the_population_of_each_horizon():
    complete, censored = create_calendar_studies(late_rate=0.2, validation={"folds": 0})
    model = colocast.run(complete, jobs=1).models["cox"]
    result = colocast.validate(model, censored["data"]["patients"], update="intercept", jobs=1)
    updated = result.models["model_updated"]
    risks = updated.predict({"age": 66, "year": 2015}, landmarks="0y", horizons=["1y", "3y"]).risk
    assert_allclose(risks, 1 - np.exp([-0.2, -0.6]), atol=0.025)


@pytest.mark.parametrize("seed", range(5))
def test_independent_censoring_keeps_the_marginal_weights(seed):
    ready = prepared(build_study(generate_cohort(2000, seed), ["cox"]))
    assert not ready.notices
    for question in ready.study.task.questions(("recurrence",)):
        since = ready.outcome.since(question.landmark)
        expected = label_outcomes(since.days, since.cause, question.horizon.days)
        assert_array_equal(
            Scorer(ready.design.development, question).labels.weight, expected.weight
        )


def test_a_category_and_its_missing_values_define_strata():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"centre": rng.choice(["a", "b", "c", None], 2000, p=[0.6, 0.3, 0.05, 0.05])}
    )
    is_short = table.centre.isna() | (table.centre == "c")
    censoring_years = rng.uniform(0.5, np.where(is_short, 2, 9))
    ready = prepared(create_study(table, rng.exponential(5, 2000), censoring_years, ["centre"]))
    scorer = Scorer(ready.design.development, ready.study.task.first_question)
    assert "centre c or missing" in scorer.note
    assert_array_equal(scorer.eligible, np.flatnonzero(~is_short))
