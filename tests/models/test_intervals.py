"""Confidence intervals that include bias, on simulated cohorts with known risks."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from cohort_factory import PREDICTORS, build_study, compute_true_risk, generate_cohort
from scipy.special import expit, logit
from studies import COX, QUICK_FOREST, marker_study, prepared
from support import ROOT

import colocast
from colocast import InputError
from colocast.models.intervals import fitting

STORED = ROOT / "tests/stored"
RESPONSE_FOREST = {"kind": "response_forest", "compare": False}


def fit_with_intervals(study, models):
    """Return the fitted model "m", and the external cohort or else the training cohort."""
    loaded = prepared(study | {"models": models})
    settings = loaded.study.models["m"]
    model = settings.with_intervals(settings.fit(loaded.cohort, loaded.study.task), loaded.cohort)
    return model, loaded.design.unseen.get("external", loaded.design.development).cohort


def build_external_study(training, new_patients, kind="cox", predictors=PREDICTORS):
    validation = {"folds": 0, "external": {"patients": new_patients}}
    return build_study(training, [kind], predictors, validation=validation)


def predict_first_question(model, cohort):
    return model.predict_with_limits(cohort, [model.task.first_question])[:, :, 0]


def assert_covers(model, cohort, true_risks):
    _, lower, upper = predict_first_question(model, cohort)
    is_covered = (lower <= true_risks) & (true_risks <= upper)
    assert is_covered.mean() >= 0.93
    assert is_covered[true_risks >= np.quantile(true_risks, 0.9)].mean() >= 0.85


@pytest.mark.parametrize(
    "models",
    [
        {"m": QUICK_FOREST},
        {"m": {"kind": "landmark_network", "penalty": 30}},
        # Both members are misspecified: the true effect of CEA is logarithmic.
        {
            "m": {"kind": "average", "of": ["a", "b"]},
            "a": COX | {"predictors": ["age", "cea"]},
            "b": COX | {"predictors": ["sex", "stage"]},
        },
    ],
    ids=["forest", "network", "average"],
)
def test_intervals_cover_the_risks_of_a_biased_model(models):
    new_patients = generate_cohort(1000, 31)
    study = build_external_study(generate_cohort(2000, 30), new_patients)
    model, cohort = fit_with_intervals(study, models)
    assert_covers(model, cohort, compute_true_risk(new_patients, 3))
    risks, lower, upper = logit(predict_first_question(model, cohort))
    errors = np.abs(risks - logit(compute_true_risk(new_patients, 3)))
    top_errors = errors[np.argsort(compute_true_risk(new_patients, 3))[-100:]]
    half_width = max(np.quantile(errors, 0.93), np.quantile(top_errors, 0.85))
    assert np.mean(upper - lower) < 1.3 * 2 * half_width


@pytest.mark.parametrize("feature_count", [200, 450], ids=["all terms", "principal components"])
def test_intervals_cover_with_more_features_than_patients(feature_count):
    rng = np.random.default_rng(3)
    table = pd.DataFrame(rng.normal(size=(400, feature_count))).add_prefix("x")
    names, true_risks = list(table), expit(-1 + 1.2 * table.x0.to_numpy())
    table = table.assign(id=table.index, recurrence=rng.binomial(1, true_risks))
    study = build_external_study(table[:120], table[120:], "response_forest", names)
    model, cohort = fit_with_intervals(study, {"m": RESPONSE_FOREST})
    assert len(model.needs(tuple(names))) < 50
    assert_covers(model, cohort, true_risks[120:])


def test_intervals_are_wide_with_few_events_and_for_a_cause_without_any():
    table = generate_cohort(150, 1, recurrence_rate=0.006, death_rate=1e-9).assign(death=0)
    assert 0 < table.recurrence.sum() < 10
    study = build_study(table, ["cox"], validation={"folds": 0})
    model, cohort = fit_with_intervals(study, {"m": QUICK_FOREST})
    risks, lower, upper = model.predict_with_limits(cohort, model.task.questions(model.causes))
    assert ((lower <= risks) & (risks <= upper) & (upper > 5 * lower)).all()
    assert (upper[:, 0] <= upper[:, 1]).all()
    # No deaths in 150 patients leave a 3-year risk of about 2% possible.
    assert 0.01 < np.median(upper[:, 7]) < 0.2


def test_intervals_use_only_the_markers_measured_by_the_landmark():
    study = marker_study(colocast.simulate_markers(400, seed=1))
    models = {"m": {"kind": "average", "of": ["a", "b"]}, "b": QUICK_FOREST | {"markers": "cea"}}
    model, cohort = fit_with_intervals(study, models | {"a": COX | {"markers": "ca199"}})
    assert set(model.interval_inputs.recipe.measured) == {"cea", "ca199"}
    question = model.task.first_question
    risks, lower, upper = expected = predict_first_question(model, cohort)
    assert ((lower <= risks) & (risks <= upper) & (upper - lower < 0.95)).all()
    known = cohort.as_of(question.landmark.days)
    assert np.array_equal(predict_first_question(model, known), expected)


def test_a_failed_pilot_gives_the_same_risks_with_limits_of_0_and_1(monkeypatch):
    def raise_error(*arguments):
        raise np.linalg.LinAlgError

    study = build_study(generate_cohort(300), ["cox"])
    model, cohort = fit_with_intervals(study, {"m": QUICK_FOREST})
    monkeypatch.setattr(fitting, "fit_regression", raise_error)
    risks, lower, upper = predict_first_question(*fit_with_intervals(study, {"m": QUICK_FOREST}))
    assert np.array_equal(risks, predict_first_question(model, cohort)[0])
    assert (lower == 0).all()
    assert (upper == 1).all()
    regression = model.interval.pilot.regressions[0]
    damaged = replace(regression, time_covariates=regression.time_covariates + 5)
    with pytest.raises(ValueError, match="time_covariates"):
        replace(model.interval.pilot, regressions=(damaged, damaged))


@pytest.mark.parametrize(
    ("name", "omits_bias"),
    [
        ("format_1/landmark_forest", True),
        ("format_1/landmark_network", True),
        ("format_1/average", True),
        ("format_2/response_forest", True),
        ("format_2/landmark_cox", False),
    ],
)
def test_an_older_file_says_that_its_intervals_omit_bias(name, omits_bias):
    model = colocast.load(STORED / f"{name}.colocast")
    risks = model.predict(STORED / "patients.csv").dropna(subset="risk")
    assert set(risks.note.str.count("omits bias")) == {omits_bias}
    assert sum("omit its bias" in caution for caution in model.summary().cautions) == omits_bias


def test_methods_say_when_an_average_has_equal_weights(monkeypatch):
    def raise_error(*arguments):
        raise InputError("Too few patients.")

    study = build_study(generate_cohort(300), ["cox"], validation={"folds": 0})
    models = {"m": {"kind": "average", "of": ["a", "b"]}, "a": COX, "b": COX | {"penalty": 5}}
    model, cohort = fit_with_intervals(study, models)
    assert "minimised the Brier score" in model.summary(cohort.schema).method
    monkeypatch.setattr(colocast.LandmarkCox, "refit", raise_error)
    summary = fit_with_intervals(study, models)[0].summary(cohort.schema)
    assert "weights were set equal" in summary.method
    assert "minimised" not in summary.method
    assert not any("bias" in caution for caution in summary.cautions)


def test_interval_covers_with_five_times_as_many_features_as_patients():
    def simulate(patient_count, seed):
        rng = np.random.default_rng(seed)
        features = rng.normal(size=(patient_count, 450))
        risks = 1 / (1 + np.exp(1 - 0.5 * features[:, :5].sum(axis=1)))
        table = pd.DataFrame(features).add_prefix("f").assign(id=range(patient_count))
        return table.assign(recurrence=(rng.random(patient_count) < risks).astype(int)), risks

    study = build_study(simulate(90, 0)[0], ["response_forest"], ["f*"], validation={"folds": 0})
    study["models"] = {"forest": {"kind": "response_forest", "compare": False}}
    patients, true_risks = simulate(300, 1)
    risks = colocast.run(study, jobs=1).models["forest"].predict(patients)
    assert ((risks.lower <= true_risks) & (true_risks <= risks.upper)).mean() > 0.9
