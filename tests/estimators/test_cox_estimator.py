"""`CoxRegression` as its users meet it. Stored numbers are from R's survival 3.8."""

import pickle

import numpy as np
import pandas as pd
import pytest
from cox_cases import complete_colon, reference_case
from numpy.testing import assert_allclose
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV

from colocast.errors import InputError, InputWarning
from colocast.estimators.cox import CoxRegression

PATIENTS = complete_colon()
X, Y = PATIENTS[["age", "treatment", "nodes"]], PATIENTS[["time", "event"]]
FIRST_EVENT = {"time": PATIENTS.first_days, "event": PATIENTS.first_cause}
ONES = np.ones(len(X))


@pytest.fixture(scope="module")
def monthly():
    """The `combined` case in steps of 30 days, so that entries fall on tied event times."""
    terms, y, extras = reference_case("combined")
    del extras["offset"]
    grade = pd.Categorical((terms.moderate + 2 * terms.poor).astype(int))
    table = terms[["age", "nodes"]].assign(grade=grade)
    return table, y.assign(time=np.ceil(y.time / 30) * 30), extras


@pytest.fixture(scope="module")
def everything(monthly):
    table, y, extras = monthly
    return CoxRegression().fit(table, y, **extras)


@pytest.mark.parametrize(
    ("transform", "expected"),
    [
        ("km", [0.29239259148, 0.18198448773, 19.136827738, 19.540990568]),
        ("rank", [0.022524756981, 0.50778783071, 17.678238461, 17.84327902]),
        ("identity", [0.12477229911, 0.097433007344, 18.391357614, 18.561010936]),
        ("log", [0.9463162781, 0.15242903376, 25.402704255, 26.64515474]),
    ],
)
def test_proportional_hazards_with_strata_weights_entry_and_levels(everything, transform, expected):
    table = everything.test_proportional_hazards(transform)
    assert table.df.to_dict() == {"age": 1, "nodes": 1, "grade": 2, "GLOBAL": 4}
    assert_allclose(table.chisq, expected, rtol=1e-6)
    assert everything.test_proportional_hazards(transform, by="term").df.tolist() == [1, 1, 1, 1, 4]


def test_survival_and_residuals_with_strata_weights_entry_and_clusters(everything):
    patient = {"age": 70, "nodes": 4, "grade": 2}
    survival, error = everything.predict_survival(
        patient, [365, 1825], strata=["short"], return_std=True
    )
    assert everything.variance_ == "cluster-robust"
    assert_allclose(survival, [[0.89452638732, 0.49503946048]], rtol=1e-6)
    assert_allclose(error, [[0.020836978487, 0.05253377858]], rtol=1e-6)
    assert_allclose(everything.residuals()[:3], [0.48408783871, -0.55900437881, 0.55050561944])
    assert_allclose(everything.residuals("score")[:3, 1], [0.95988299648, 2.0002185249, 1.30970213])


def test_ridge(monthly):
    table, y, _ = monthly
    model = CoxRegression(penalty=20).fit(table.assign(grade=table.grade == 2), y)
    assert_allclose(model.coef_, [0.005502321, 0.091660848974, 0.1842632194], rtol=1e-6)
    assert_allclose(model.standard_errors_, [0.0042038366553, 0.0093343381743, 0.11474185459])
    assert_allclose(model.loglik_, -2569.31938)


def test_summary_names_levels_and_the_variance():
    model = CoxRegression(robust=True).fit(X, Y)
    row = model.summary().loc["treatment[levamisole_5fu]"]
    assert row.variance == "robust"
    limits = np.exp(row.coef + np.array([-1.959964, 0, 1.959964]) * row.standard_error)
    assert_allclose([row.lower, row.hazard_ratio, row.upper], limits, rtol=1e-6)


def test_an_offset_acts_like_a_term_with_a_known_coefficient():
    full = CoxRegression().fit(X, Y)
    offset, rest = X.nodes * full.coef_[-1], X.drop(columns="nodes")
    model = CoxRegression().fit(rest, Y, offset=offset)
    assert_allclose(model.predict_survival(rest, 999, offset=offset), full.predict_survival(X, 999))
    assert_allclose(model.predict(rest, offset=offset), full.predict(X), atol=1e-8)
    with pytest.raises(InputError, match="fitted with offset"):
        model.predict_survival(rest, 999)


def test_a_distant_origin_and_an_extreme_patient_give_probabilities():
    plain, shifted = CoxRegression().fit(X, Y), X.assign(nodes=X.nodes + 1e5)
    model = CoxRegression().fit(shifted, Y)
    assert_allclose(model.predict_survival(shifted, 999), plain.predict_survival(X, 999))
    assert_allclose(plain.predict_survival(shifted[:1], [0, 999], return_std=True)[0], [[1, 0]])
    with pytest.raises(InputError, match="Centre columns"):
        model.baseline_cumulative_hazard(999)


def test_separated_and_aliased_terms_are_named():
    rare = (Y.event == 0) & (PATIENTS.id < 30)
    with pytest.warns(InputWarning, match=r"No finite estimate exists for rare\[True\],"):
        model = CoxRegression(robust=True).fit(X.assign(rare=rare), Y)
    assert model.summary().note.tolist() == ["", "", "", "", "separated"]
    assert model.standard_errors_[-1] > 0.6
    with pytest.warns(InputWarning, match="Nothing can be learned about months:"):
        model = CoxRegression().fit(X.assign(months=12 * X.age), Y)
    assert np.isnan(model.summary().hazard_ratio["months"])
    assert model.test_proportional_hazards().df.tolist() == [1, 2, 1, 0, 4]


def test_a_model_without_terms_is_the_nelson_aalen_estimate():
    model = CoxRegression().fit(np.empty((3, 0)), [[1, 1], [2, 1], [3, 0]])
    assert_allclose(model.baseline_cumulative_hazard([0, 1, 3]), [0, 1 / 3, 1 / 3 + 1 / 2])
    assert model.summary().empty


def test_one_event_time_leaves_no_drift_to_test():
    model = CoxRegression().fit([[1], [0], [0]], [[1, 1], [1, 1], [2, 0]])
    assert model.test_proportional_hazards("rank").p.isna().all()


def test_causes_are_never_merged():
    with pytest.raises(InputError, match=r"CoxRegression\(cause=1\)"):
        CoxRegression().fit(X, FIRST_EVENT)
    model = CoxRegression(cause=2).fit(X, FIRST_EVENT)
    recoded = CoxRegression().fit(X, FIRST_EVENT | {"event": PATIENTS.first_cause == 2})
    assert_allclose(model.coef_, recoded.coef_)
    with pytest.raises(InputError, match="competing events"):
        model.predict_survival(X, 365)


@pytest.mark.parametrize(
    ("settings", "extras", "message"),
    [
        ({"robust": False}, {"cluster": PATIENTS.id}, "robust=False"),
        ({}, {"cluster": ONES}, "cluster has one value"),
        ({"ties": "exact"}, {}, "'efron', 'breslow'"),
        ({"robust": "no"}, {}, "robust is 'no'"),
        ({"penalty": -1}, {}, "penalty is -1"),
        ({"penalty": [1, 2, 3]}, {}, "one for each of"),
        ({"cause": 2}, {}, "no events of cause 2"),
        ({}, {"entry": Y.time}, "entry is not before time"),
        ({}, {"sample_weight": -ONES}, "negative"),
        ({}, {"sample_weight": 1 - Y.event}, "Every event has weight 0"),
        ({}, {"offset": ONES[1:]}, "887 rows, but X has 888"),
        ({}, {"strata": ONES * np.nan}, "strata is missing"),
    ],
)
def test_bad_settings_are_refused(settings, extras, message):
    with pytest.raises(InputError, match=message):
        CoxRegression(**settings).fit(X, Y, **extras)


@pytest.mark.parametrize(
    ("times", "strata", "message"),
    [
        (50 * 365, ["short"], r"outside the follow-up in stratum 'short'. Give times from 0 to \d"),
        (-1, ["short"], "outside the follow-up"),
        (365, None, "fitted with strata"),
        (365, ["medium"], "never saw: 'medium'"),
    ],
)
def test_unanswerable_predictions_are_refused(everything, monthly, times, strata, message):
    with pytest.raises(InputError, match=message):
        everything.predict_survival(monthly[0][:1], times, strata=strata)


def test_a_stratum_without_events_gives_no_risk_of_zero():
    model = CoxRegression().fit(X, Y, strata=Y.event)
    with pytest.raises(InputError, match="no events in stratum 0"):
        model.predict_survival(X[:1], 365, strata=[0])


def test_it_works_in_scikit_learn():
    with pytest.raises(NotFittedError):
        CoxRegression().predict(X)
    search = GridSearchCV(CoxRegression(), {"penalty": [0, 10]}, cv=3).fit(X, Y)
    assert 0.6 < search.best_score_ < 0.7
    assert_allclose(pickle.loads(pickle.dumps(search)).predict(X), search.predict(X))
