"""The paths that large cohorts take, forced on small ones, against those that small ones take."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from studies import colon_study, prepared

import colocast
from colocast.features.inputs import Inputs, Recipe
from colocast.features.stacking import stack_landmarks
from colocast.models import landmark
from colocast.models.intervals import fitting
from colocast.models.landmark import Training
from colocast.models.landmark_cox import terms
from colocast.models.landmark_forest import model as forest_model
from colocast.numerics.cox import CoxData, Products, fit_cox, fit_cox_data
from colocast.numerics.forest import grow_forest, predict_out_of_bag, prepare_rows

PREDICTORS = ("age", "sex", "treatment", "more_than_4_nodes", "obstruction")


@pytest.fixture(scope="module")
def colon():
    ready = prepared(
        colon_study(predict={"predictors": PREDICTORS, "landmarks": ["0y", "1y", "2y", "3y"]})
    )
    return ready.cohort, ready.study.task


@pytest.fixture(scope="module")
def training(colon):
    cohort, task = colon
    return Training.of(
        cohort, task, Inputs.learn(cohort, Recipe(PREDICTORS, (), ()), task.landmarks)
    )


def test_predictors_that_never_change_are_held_once(training):
    assert len(training.stack.distinct) == len(training.cohort) < len(training.stack.days)


def test_a_predictor_that_is_learned_later_is_held_again_only_where_it_changes(training):
    task, outcome, inputs = training.task, training.outcome, training.inputs
    known_at = np.where(np.arange(len(training.cohort)) % 2, 400.0, 0.0)
    cohort = replace(training.cohort, known_at={"age": known_at})
    stack = stack_landmarks(cohort, outcome, task, inputs)
    copied = [inputs.transform(cohort[outcome.eligible(s)].as_of(s.days)) for s in task.landmarks]
    assert_array_equal(stack.values, np.vstack(copied))
    assert len(cohort) < len(stack.distinct) < 1.5 * len(cohort)


@pytest.mark.parametrize(
    "arguments",
    [
        {},
        {"baseline": "shared", "landmark_degree": 2},
        {"baseline": "reset", "ties": "breslow", "time_varying": ["treatment", "age"]},
        {"penalty": "auto", "splines": {"age": 4}},
        {"penalty": 3.0, "time_varying": []},
        {"predictors": []},
    ],
)
def test_cox_terms_as_products_give_the_same_model(colon, monkeypatch, arguments):
    (cohort, task), model = colon, colocast.LandmarkCox(**arguments)
    dense = model.with_intervals(model.fit(cohort, task), cohort)
    monkeypatch.setattr(terms, "_MOST_PATIENTS_WRITTEN_OUT", 0)
    products = model.with_intervals(model.fit(cohort, task), cohort)
    for found, expected in zip(products.fits, dense.fits, strict=True):
        assert_allclose(found.coef, expected.coef, rtol=1e-7, atol=1e-10)
        assert_allclose(found.covariance, expected.covariance, rtol=1e-6, atol=1e-11)
        assert_array_equal(found.separated, expected.separated)
    questions = task.questions(dense.causes)
    assert_allclose(products.predict_risk(cohort, questions), dense.predict_risk(cohort, questions))
    assert_allclose(
        products.predict_limits(cohort, questions), dense.predict_limits(cohort, questions), 1e-6
    )


@pytest.mark.parametrize("events", [0.5, 0])
def test_products_find_the_same_aliased_and_separated_terms(events):
    rng = np.random.default_rng(0)
    x, rare = rng.normal(size=300), np.arange(300) < 10
    base = np.column_stack([x, rare, 2 * x, np.full(300, 0.1), np.zeros(300)])
    source, strata = np.tile(np.arange(300), 3), np.repeat(np.arange(3), 300)
    column, power = np.tile(np.arange(5), 2), np.repeat([0, 1], 5)
    time, event = rng.exponential(size=900), (rng.random(900) < events) & ~rare[source]
    written_out = base[source][:, column] * (strata[:, None] / 3) ** power
    expected = fit_cox(written_out, time, event, strata=strata, cluster=source)
    products = Products.of(base, source, strata / 3, column, power)
    found = fit_cox_data(CoxData.build(products, time, event, strata=strata), cluster=source)
    assert expected.aliased.sum() >= 6
    assert expected.separated.any() == bool(events)
    assert_array_equal([found.aliased, found.separated], [expected.aliased, expected.separated])
    assert_allclose(found.coef, expected.coef, rtol=1e-7)
    assert_allclose(found.covariance, expected.covariance, rtol=1e-6, atol=1e-12)


def test_risks_do_not_depend_on_the_blocks_of_patients(colon, monkeypatch):
    cohort, task = colon
    fitted = colocast.LandmarkCox().fit(cohort, task)
    whole = fitted.predict_risk(cohort, task.questions(fitted.causes))
    monkeypatch.setattr(landmark, "_PATIENTS_AT_ONCE", 100)
    assert_array_equal(fitted.predict_risk(cohort, task.questions(fitted.causes)), whole)


def test_a_sample_is_the_training_set_of_its_patients_with_their_share_of_events(training):
    sample, rows = training.sample(300, seed=1)
    afresh = Training.of(sample.cohort, training.task, training.inputs).stack
    assert len(sample.cohort) == 300
    assert_array_equal(sample.stack.values, afresh.values)
    assert_array_equal(training.stack.days[rows], afresh.days)
    shares = [
        len(np.unique(own.stack.patient[own.stack.cause == 1])) / len(own.cohort)
        for own in (sample, training)
    ]
    assert shares[0] == pytest.approx(shares[1], abs=1 / 300)


def test_forest_rows_by_column_and_in_part_give_the_same_out_of_bag_risks(training):
    stack, kept = training.stack, training.sample(300, seed=1)[1]
    shared = {"patient": stack.patient, "n_causes": 2, "n_levels": training.inputs.n_levels}
    whole, by_column = (
        prepare_rows(features, stack.days, stack.cause, **shared)
        for features in (stack.values, iter(stack.values.T))
    )
    forest = grow_forest(whole, n_estimators=20, max_features=2, min_samples_leaf=30, seed=0)
    assert_array_equal(
        predict_out_of_bag(forest, by_column.only(kept), [365]),
        predict_out_of_bag(forest, whole, [365])[kept],
    )


def test_intervals_from_a_sample_of_patients_are_wider(colon, monkeypatch):
    cohort, task = colon
    model = colocast.LandmarkForest(n_estimators=50, max_features=2, min_samples_leaf=20)
    fitted = model.fit(cohort, task)

    def compute_mean_width():
        limits = model.with_intervals(fitted, cohort).predict_limits(cohort, [task.first_question])
        return np.mean(limits[1] - limits[0])

    full_width = compute_mean_width()
    monkeypatch.setattr(fitting, "MAX_ROWS", 300)
    assert compute_mean_width() > 1.2 * full_width


def test_a_large_forest_states_its_limits_and_ignores_jobs(colon, monkeypatch):
    (cohort, task), model = colon, colocast.LandmarkForest(n_estimators=50, max_features=2)
    plain = model.fit(cohort, task)
    assert "large" not in model.describe_method(plain)
    for name, most in (("_MOST_TUNED_ON", 500), ("_MOST_IN_A_TREE", 300), ("_MOST_JUDGED", 700)):
        monkeypatch.setattr(forest_model, name, most)
    one, two = (model.fit(cohort, task, jobs=jobs) for jobs in (1, 2))
    assert (one.forest.n_patients, one.forest.patients_per_tree) == (len(cohort), 300)
    assert all(f"{most} patients" in model.describe_method(one) for most in (500, 300, 700))
    risks = [own.predict_risk(cohort, task.questions(own.causes[:1])) for own in (one, two, plain)]
    assert_array_equal(risks[0], risks[1])
    assert np.abs(risks[0] - risks[2]).mean() < 0.04
    rises = model.importance(one, cohort)["importance"]
    assert max(rises, key=lambda row: row["estimate"])["predictor"] == "more_than_4_nodes"
    given = colocast.LandmarkForest(n_estimators=5, min_samples_leaf=50, sample_fraction=0.5)
    assert given.fit(cohort, task).forest.patients_per_tree == round(len(cohort) / 2)
