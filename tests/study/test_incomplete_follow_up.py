"""A yes/no outcome `within` a time for which some patients were not followed."""

import numpy as np
import pandas as pd
import pytest
from cohort_factory import build_study
from numpy.testing import assert_allclose
from studies import prepared
from support import YEAR

import colocast
from colocast import InputError
from colocast.report.sections import methods


def create_table(censoring, seed=0, patient_count=8000):
    """Return patients whose 3-year risks at `stage` 0 and 1 are `TRUE_RISKS`."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "stage": rng.integers(0, 2, patient_count),
            "year": rng.integers(2010, 2020, patient_count),
        }
    )
    event_years = rng.exponential(1 / (0.1 + 0.2 * table.stage))
    censoring_years = {
        "none": 10.0,
        "uniform": rng.uniform(0, 6, patient_count),
        "by stage": rng.uniform(0, 30 - 25 * table.stage),
        "administrative": 2021.5 - table.year - rng.random(patient_count),
    }[censoring]
    return table.assign(
        id=np.arange(patient_count),
        recurrence=(event_years < censoring_years).astype(int),
        days=np.ceil(np.minimum(event_years, censoring_years) * YEAR),
    )


def create_study(table, **overrides):
    study = build_study(table, ["logistic"], ["stage"], **{"validation": {"folds": 0}} | overrides)
    study["events"]["recurrence"] |= {"time": "days", "within": "3y"}
    return study


def predict_risks(model):
    return model.predict(pd.DataFrame({"stage": [0, 1]})).risk


TRUE_RISKS = 1 - np.exp([-0.3, -0.9])


@pytest.mark.parametrize("censoring", ["uniform", "by stage", "administrative"])
def test_fitted_risks_are_not_inflated(censoring):
    result = colocast.run(create_study(create_table(censoring)), jobs=1)
    assert_allclose(predict_risks(result.models["logistic"]), TRUE_RISKS, atol=0.025)
    assert "so that the risk is not inflated" in result.tables["flow"].iloc[-1, 1]
    assert "could have been followed that long" in result.contents.notices[0]


def test_methods_describe_the_sampling_and_row_order_does_not_change_it():
    table = create_table("uniform", patient_count=600)
    forward, backward = (colocast.run(create_study(rows), jobs=1) for rows in (table, table[::-1]))
    assert_allclose(*(predict_risks(result.models["logistic"]) for result in (forward, backward)))
    assert "by systematic sampling" in " ".join(methods._outcome(forward.contents))


@pytest.mark.parametrize("censoring", ["uniform", "by stage"])
def test_a_calibrated_model_is_scored_and_updated_as_calibrated(censoring):
    model = colocast.run(create_study(create_table("none")), jobs=1).models["logistic"]
    result = colocast.validate(model, create_table(censoring, seed=1), update="intercept", jobs=1)
    ratio = result.performance.query(
        "metric == 'observed_expected' and validation == 'external'"
    ).estimate.item()
    assert ratio == pytest.approx(1, abs=0.05)
    assert_allclose(predict_risks(result.models["model_updated"]), TRUE_RISKS, atol=0.025)


def test_a_recent_holdout_and_each_of_its_periods_are_not_inflated():
    validation = {"folds": 0, "holdout": {"column": "year", "after": 2016}}
    study = create_study(
        create_table("administrative", patient_count=30_000), validation=validation
    )
    design = prepared(study).design
    holdout = design.unseen["holdout"]
    assert len(design.development) == np.sum(study["data"]["patients"].year <= 2016)
    risks = {
        year: holdout.outcome.cause[rows].mean() for year, rows in holdout.periods.members().items()
    }
    assert risks == pytest.approx(dict.fromkeys(["2017", "2018"], TRUE_RISKS.mean()), abs=0.025)


def test_a_holdout_that_nobody_could_complete_is_refused():
    validation = {"folds": 0, "holdout": {"column": "year", "after": 2018}}
    with pytest.raises(InputError, match="no patient is left on one side of the holdout"):
        prepared(create_study(create_table("administrative"), validation=validation))


def test_a_negligible_loss_keeps_every_event():
    table = create_table("none")
    table.loc[:19, ["recurrence", "days"]] = 0, 100
    assert len(prepared(create_study(table)).cohort) == len(table) - 20


def test_trends_allow_for_the_incomplete_last_periods():
    study = create_study(
        create_table("administrative", patient_count=30_000), trends={"time": "year"}
    )
    tables = prepared(study).trends
    rows = tables["trends"].set_index("period")
    assert_allclose(rows.estimate[:-1], TRUE_RISKS.mean(), atol=0.025)
    assert rows.events[2018] / rows.patients[2018] > TRUE_RISKS.mean() + 0.04
    assert rows.note[2018].startswith("Aalen-Johansen")
    assert np.isnan(rows.estimate[2019])
    assert rows.note[2019].startswith("not estimated")
    assert (tables["trend_tests"].p > 0.05).all()
