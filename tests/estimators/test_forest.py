"""The stand-alone forest, as its users meet it."""

import pickle

import numpy as np
import pandas as pd
import pytest
from forest_support import noisy_cohort
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, GroupKFold
from support import YEAR, colon

from colocast.errors import InputError, InputWarning
from colocast.estimators.forest import CompetingRisksForest
from colocast.numerics.incidence import aalen_johansen

TRIAL = colon()
X = TRIAL[["age", "sex", "extent", "positive_nodes", "treatment"]]
Y = pd.DataFrame({"time": TRIAL.first_days, "event": TRIAL.first_cause})


def forest(**settings):
    return CompetingRisksForest(**{"n_estimators": 30, "random_state": 0} | settings)


@pytest.fixture(scope="module")
def fitted():
    return forest(exact_times=[YEAR, 3 * YEAR], min_samples_leaf=30, oob_score=True).fit(X, Y)


def test_colon_risks_rise_with_nodes_and_average_to_the_observed_incidence(fitted):
    times = [YEAR, 3 * YEAR]
    observed = aalen_johansen(Y.time, Y.event).at(times).T
    assert_allclose(fitted.predict_incidence(X, times).mean(axis=0), observed, atol=0.01)
    few, many = (fitted.predict(X.assign(positive_nodes=n)).mean() for n in (1, 10))
    assert many > few + 0.2
    assert 0.04 < fitted.oob_score_ < fitted.score(X, Y)


def test_risks_approach_a_known_truth():
    features, time, event = noisy_cohort(8000)
    model = forest(min_samples_leaf=150, max_features=None, horizon=0.5)
    model.fit(features, {"time": time, "event": event})
    new = noisy_cohort(500, seed=1)[0]
    own, other = np.exp(new[:, 0]) / 2, 1 / 2
    truth = own / (own + other) * -np.expm1(-(own + other) * 0.5)
    assert np.abs(model.predict(new) - truth).mean() < 0.025


def test_groups_stop_repeated_rows_from_flattering_the_out_of_bag_score():
    features, time, event = noisy_cohort(200)
    patient = np.tile(np.arange(200), 8)
    noise, y = features[patient, 1:], {"time": time[patient], "event": event[patient]}
    model = forest(oob_score=True, min_samples_leaf=5, horizon=0.5)
    assert model.fit(noise, y).oob_score_ > 0.5
    assert model.fit(noise, y, groups=[f"p{number}" for number in patient]).oob_score_ < 0.02
    assert not hasattr(model.set_params(oob_score=False).fit(noise, y), "oob_score_")


def test_columns_are_matched_by_name(fitted):
    assert_array_equal(fitted.predict(X[X.columns[::-1]].assign(extra=1)), fitted.predict(X))
    with pytest.raises(InputError, match="age"):
        fitted.predict(X.drop(columns="age"))


def test_an_unseen_level_is_refused(fitted):
    with pytest.raises(InputError, match=r"'extent'.*'T5'.*row 0.*Known levels"):
        fitted.predict(X.head(1).assign(extent="T5"))


@pytest.mark.parametrize("column", ["centre", 0])
def test_numeric_codes_can_be_declared_categories(column):
    centre = pd.DataFrame({"centre": np.repeat([10, 20, 30, 40], 30)})
    y = {"time": np.ones(120), "event": centre.centre.isin([10, 30])}
    model = forest(categorical=[column], max_depth=1).fit(centre, y)
    assert_allclose(model.predict(centre), y["event"])
    with pytest.raises(InputError, match="never saw: 25"):
        model.predict(pd.DataFrame({"centre": [25]}))


def test_scikit_survivals_record_array_gives_a_survival_forest():
    y = np.rec.fromarrays([TRIAL.death == 1, TRIAL.death_days], names=["died", "days"])
    assert forest().fit(X, y).predict_incidence(X, [YEAR]).shape == (len(X), 1, 1)


def test_clones_pickles_and_threads_give_the_same_risks(fitted):
    for twin in (pickle.loads(pickle.dumps(fitted)), clone(fitted).set_params(n_jobs=2).fit(X, Y)):
        assert_array_equal(twin.predict(X), fitted.predict(X))
    with pytest.raises(NotFittedError):
        clone(fitted).predict(X)


def test_grid_search_prefers_sensible_leaves():
    search = GridSearchCV(
        forest(horizon=3 * YEAR, min_patients_leaf=1),
        {"min_samples_leaf": [1, 30]},
        cv=GroupKFold(3),
        error_score="raise",
    )
    assert search.fit(X, Y, groups=TRIAL.id).best_params_ == {"min_samples_leaf": 30}


@pytest.mark.parametrize(
    ("y", "groups", "message"),
    [
        (Y.assign(event=0), None, "no events"),
        (Y.assign(time=Y.time.mask(Y.index == 4, -1)), None, "negative.*row 4"),
        (Y.assign(time=Y.time.mask(Y.index == 4)), None, "missing.*row 4"),
        (Y.head(50), None, "X has 929 rows and y 50"),
        (Y, TRIAL.id.mask(Y.index == 4), "groups is missing.*row 4"),
        (Y, TRIAL.id % 4, "pool 5 patients"),
    ],
)
def test_bad_data_is_refused(y, groups, message):
    with pytest.raises(InputError, match=message):
        forest().fit(X, y, groups)


@pytest.mark.parametrize(
    "setting",
    [
        {"n_estimators": 0},
        {"min_samples_leaf": 0.1},
        {"max_features": 6},
        {"max_features": "half"},
        {"max_depth": -1},
        {"sample_fraction": 1.5},
        {"split_rule": "grey"},
        {"cause_weights": [1, 1, 1]},
        {"categorical": ["stage"]},
        {"exact_times": [50 * YEAR]},
        {"horizon": -1},
        {"cause": 3},
    ],
    ids=str,
)
def test_a_bad_setting_is_refused_by_name(setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        forest(**setting).fit(X, Y)


def test_an_identifier_column_is_refused():
    with pytest.raises(InputError, match="'name' has 929 levels"):
        forest().fit(X.assign(name=[f"p{n}" for n in range(len(X))]), Y)


def test_a_time_past_follow_up_is_refused(fitted):
    with pytest.raises(InputError, match=f"up to {Y.time.max():g}"):
        fitted.predict_incidence(X, [50 * YEAR])


def test_a_forest_that_never_split_says_why():
    with pytest.warns(InputWarning, match="never split.*19 rows.*min_samples_leaf=15"):
        forest().fit(X.head(30), Y.head(30))
    with pytest.warns(InputWarning, match="never split.*No column of X varies"):
        forest().fit(np.ones((len(Y), 2)), Y)


def test_a_cause_without_events_is_not_passed_over():
    with pytest.warns(InputWarning, match=r"no event of causes \[2\]"):
        forest().fit(X, Y.replace({"event": {2: 3}}))
