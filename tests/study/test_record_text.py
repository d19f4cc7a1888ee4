"""The report's verdict and cautions reach the model card and the predictions that they concern."""

from dataclasses import replace

import numpy as np
import pytest
from cohort_factory import PREDICTORS, build_study, generate_cohort

import colocast
from colocast.analysis.reliability import Score

PATIENT = {"age": 66, "sex": "male", "stage": "II", "cea": 3.0}


@pytest.fixture(scope="module")
def model():
    study = build_study(generate_cohort(3000, 8), ["cox"], validation={"folds": 0})
    return colocast.run(study).models["cox"]


def set_scores(model, **intervals):
    """Give the model a clear gain everywhere, but for `intervals` at landmark 1y and horizon 3y."""
    scores = []
    for target in model.fitted.task.questions(("recurrence",)):
        times = target.landmark.text, target.horizon.text
        metrics = {"ipa": (0.05, 0.15)} | (intervals if times == ("1y", "3y") else {})
        for metric, (lower, upper) in metrics.items():
            estimate = lower and (lower + upper) / 2
            scores.append(Score("cross_validation", *times, metric, estimate, lower, upper, 99, 30))
    record = replace(model.record, validation="cross_validation", performance=tuple(scores))
    return replace(model, record=record)


def test_sound_model_has_no_caution_and_no_note(model):
    validated = set_scores(model)
    about = validated.card()["about"]
    assert about["verdict"].startswith("In cross-validation, this model was more accurate")
    assert about["cautions"] == []
    assert (validated.predict(PATIENT).note == "").all()


@pytest.mark.parametrize(
    ("intervals", "text"),
    [
        ({"ipa": (-0.02, 0.05)}, "showed no clear gain"),
        ({"observed_expected": (1.1, 1.4)}, "gave risks that were too low"),
        ({"calibration_slope": (0.4, 0.8)}, "too extreme"),
        ({"ipa": (None, None)}, "not followed long enough to validate"),
    ],
)
def test_finding_reaches_only_the_predictions_that_it_concerns(model, intervals, text):
    validated = set_scores(model, **intervals)
    (caution,) = validated.card()["about"]["cautions"]
    assert text in caution
    assert caution.endswith("at landmark 1y (horizon 3y).")
    risks = validated.predict(PATIENT, None, ["0y", "1y", "18m", "2y"], ["1y", "2y", "3y"])
    noted = risks[risks.note.str.contains(text)]
    assert set(noted.event) == {"recurrence"}
    assert set(noted.landmark + " " + noted.horizon) == {"1y 2y", "1y 3y", "18m 2y", "18m 3y"}


@pytest.mark.parametrize(
    ("changes", "text"),
    [
        ({"estimate": None, "lower": None, "upper": None, "events": 6}, "too few events to"),
        ({"patients": 60}, "not followed long enough"),
    ],
)
def test_incomplete_validation_is_noted_with_its_cause(model, changes, text):
    record = set_scores(model).record
    scores = (*record.performance[:-1], replace(record.performance[-1], **changes))
    risks = replace(model, record=replace(record, performance=scores)).predict(PATIENT)
    (row,) = risks[risks.note != ""].itertuples()
    assert (row.event, row.landmark, row.horizon) == ("recurrence", "2y", "3y")
    assert text in row.note


def test_negligible_miscalibration_in_a_large_cohort_is_not_noted(model):
    validated = set_scores(model, observed_expected=(1.01, 1.03), calibration_slope=(0.95, 0.99))
    assert validated.card()["about"]["cautions"] == []
    assert (validated.predict(PATIENT).note == "").all()


def test_model_of_noise_is_not_recommended_anywhere(tmp_path):
    cohort = generate_cohort(600, 3)
    cohort[PREDICTORS] = cohort[PREDICTORS].iloc[np.random.default_rng(0).permutation(600)].values
    colocast.run(build_study(cohort, ["cox"])).models["cox"].save(tmp_path / "model.colocast")
    loaded = colocast.load(tmp_path / "model.colocast")
    about = loaded.card()["about"]
    assert about["verdict"].startswith("This model is not recommended")
    assert about["verdict"] in about["cautions"]
    assert loaded.predict(PATIENT).note.str.contains("the model is not recommended").all()


@pytest.mark.parametrize(
    "name", ["cox", "forest", "network", "cure", "logistic", "response_forest"]
)
def test_every_kind_notes_eleven_events_and_has_wide_intervals(name):
    cohort = generate_cohort(150, 2, recurrence_rate=0.016)
    fitted = colocast.run(build_study(cohort, [name], validation={"folds": 0}), jobs=1).models[name]
    risks = fitted.predict(cohort[["id", *PREDICTORS]]).query("event == 'recurrence'")
    assert risks.note.str.contains("too few events for its size").all()
    assert any("too few events" in caution for caution in fitted.card()["about"]["cautions"])
