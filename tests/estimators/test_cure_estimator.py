"""`MultiStateCure` on data frames."""

import pickle
from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from support import YEAR, colon, reference

from colocast import InputError, InputWarning, MultiStateCure

TABLE = colon()
X = TABLE[["treatment", "age", "sex", "more_than_4_nodes"]]
Y = TABLE.rename(columns={"recurrence_days": "recurrence_time", "death_days": "death_time"})
PATIENT = {"treatment": "levamisole_5fu", "age": 60, "sex": "male", "more_than_4_nodes": "no"}
STORED = reference("cure")["colon"]["fits"]["weibull_same_hazard"]


@cache
def fitted():
    return MultiStateCure().fit(X, Y)


def test_the_summary_matches_the_reference():
    model, direct = fitted(), STORED["direct"]
    row = model.summary().loc["not_cured", "more_than_4_nodes[yes]"]
    assert row.ratio == pytest.approx(np.exp(direct["estimates"]["not_cured_logit"]["node4"]))
    error = direct["standard_errors"]["not_cured_logit"]["node4"]
    assert row.standard_error == pytest.approx(error, rel=1e-3)
    assert model.aic_ == pytest.approx(2 * (direct["parameters"] - direct["loglik"]))


@pytest.mark.parametrize(("unit", "year"), [("days", YEAR), ("months", 12), ("years", 1)])
def test_predictions_match_the_reference_in_any_unit(unit, year):
    y = Y.assign(**{name: Y[name] * year / YEAR for name in ("recurrence_time", "death_time")})
    model = pickle.loads(pickle.dumps(clone(fitted()).set_params(time_unit=unit).fit(X, y)))
    stored = {name: np.array(v) for name, v in STORED["occupancy_given_event_free_at_2"].items()}
    question = PATIENT, stored["times"] * year, 2 * year
    free, alive = stored["alive_no_recurrence"], stored["alive_after_recurrence"]
    assert_allclose(model.predict_cure(PATIENT, 2 * year), 1 - stored["p_not_cured"], rtol=1e-6)
    assert_allclose(model.predict_survival(*question)[0], free + alive, rtol=1e-6)
    assert_allclose(model.predict_survival(*question, event_free=True)[0], free, rtol=1e-6)
    expected = [alive + stored["dead_after_recurrence"], stored["dead_no_recurrence"]]
    assert_allclose(model.predict_cumulative_incidence(*question)[0], expected, rtol=1e-6)
    hazard = model.predict_cumulative_hazard(PATIENT, [2 * year])[:, 3]
    survival = model.predict_survival_after_recurrence(PATIENT, year, [3 * year])
    assert_allclose(survival, np.exp(-hazard))


def test_each_part_takes_its_own_predictors():
    predictors = {"not_cured": ["sex"], "death_cured": ["age"], "death_after_recurrence": []}
    predictors["recurrence"] = ["age"]
    settings = {"predictors": predictors, "recurrence_time_effect": True, "resamples": 5}
    table = MultiStateCure(baseline="cox", **settings).fit(X, Y).summary()
    assert table.loc["not_cured"].index.tolist() == ["(intercept)", "sex[male]"]
    assert table.loc["death_not_cured"].index.tolist() == ["age"]
    assert table.loc["death_after_recurrence"].index.tolist() == ["(years to recurrence)"]
    assert (table.standard_error > 0).all()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"death_hazards": "proportional"}, "not identified.*Try death_hazards='same'"),
        ({"death_hazards": "separate"}, "not identified.*Try death_hazards='same'"),
        ({"baseline": "spline"}, "baseline is 'spline'"),
        ({"cured_after": -1}, "cured_after is -1"),
        ({"time_unit": "weeks"}, "time_unit is 'weeks'"),
        ({"predictors": {"cure": ["age"]}}, "keys are among"),
        ({"predictors": {"recurrence": "age"}}, "List some of"),
        ({"predictors": {"death_cured": ["age"], "death_not_cured": []}}, "same predictors"),
        ({"baseline": "cox", "resamples": 1}, "resamples is 1"),
    ],
)
def test_faulty_settings_are_explained(settings, message):
    with pytest.raises(InputError, match=message):
        MultiStateCure(**settings).fit(X, Y)


def test_faulty_data_and_questions_are_explained():
    with pytest.raises(InputError, match=r"lacks \['death'\]"):
        MultiStateCure().fit(X, Y.drop(columns="death"))
    with pytest.raises(InputError, match="comes after death"):
        MultiStateCure().fit(X, Y.assign(death_time=100))
    with pytest.raises(InputError, match="before the start"):
        fitted().predict_occupancy(PATIENT, [100], start=200)
    with pytest.raises(InputError, match="before the recurrence"):
        fitted().predict_survival_after_recurrence(PATIENT, 300, [400], start=200)
    with pytest.raises(NotFittedError):
        MultiStateCure().predict_cure(PATIENT)


def test_times_beyond_follow_up_are_blank():
    model, last = fitted(), Y.recurrence_time.max()
    for predict in (
        model.predict_survival,
        model.predict_occupancy,
        model.predict_cumulative_incidence,
        model.predict_cumulative_hazard,
        lambda X, times: model.predict_survival_after_recurrence(X, 2000, times),
        lambda X, times: model.predict_cure(X, start=times),
    ):
        with pytest.warns(InputWarning, match=f"ended at time {last}"):
            found = predict(X[:2], [last, last + 1])
        assert np.isfinite(found[..., 0]).all()
        assert np.isnan(found[..., 1]).all()


def test_only_weibull_baselines_reach_past_follow_up_after_a_recurrence():
    fifth = (Y.death_time - Y.recurrence_time)[Y.recurrence == 1].nlargest(5).min()
    times = np.floor(4 * fifth / YEAR) / 4 * YEAR + np.array([0, 1])
    with pytest.warns(InputWarning, match="extrapolated"):
        assert (fitted().predict_survival_after_recurrence(PATIENT, 10, 10 + times) > 0).all()
    model = MultiStateCure(baseline="cox", variance=None).fit(X, Y)
    with pytest.warns(InputWarning, match="Under five patients"):
        survival = model.predict_survival_after_recurrence(PATIENT, 10, 10 + times)
    assert np.isnan(survival).tolist() == [[False, True]]
    assert_allclose(survival, np.exp(-model.predict_cumulative_hazard(PATIENT, times)[:, 3]))


def test_cure_that_cannot_be_told_from_slow_recurrence_is_blank():
    """A quarter of the patients recur at a steady rate for as long as they are followed."""
    rng, slow = np.random.default_rng(0), np.arange(2000) < 500
    recurs = rng.exponential(np.where(slow, 10, 1))
    recurs[rng.random(2000) < 0.4] = np.inf
    dies = np.minimum(rng.exponential(20, 2000), recurs + rng.exponential(2, 2000))
    end = np.minimum(dies, 8)
    y = {"recurrence_time": np.minimum(recurs, end), "death_time": end}
    y |= {"recurrence": recurs < end, "death": dies == end}
    model = MultiStateCure(time_unit="years", predictors={"not_cured": []})
    with pytest.warns(InputWarning, match="cannot tell cure from slow"):
        model.fit({"slow": slow}, y)
    patient = {"slow": True}
    assert not model.tells_cure_
    assert np.isnan(model.predict_cure(patient)).all()
    assert (np.isnan(model.not_cured_) == ~y["recurrence"]).all()
    assert np.isnan(model.predict_occupancy(patient, 4)).ravel().tolist() == [1, 1, 0, 0, 0]
    assert np.isnan(model.predict_cumulative_hazard(patient, 4)).ravel().tolist() == [1, 0, 0, 0]
    table = model.summary()
    assert set(table.index[table.ratio.isna()].get_level_values(0)) == {"not_cured", "recurrence"}
    free = model.predict_survival(patient, 4, event_free=True)
    assert free.item() == pytest.approx((y["recurrence_time"][slow] > 4).mean(), abs=0.03)

    model.tells_cure_ = True
    with pytest.warns(InputWarning, match=r"after follow-up ended.*row 1"):
        assert np.isnan(model.predict_cure({"slow": [False, True]})).tolist() == [False, True]


def test_every_rule_that_is_applied_gives_a_warning():
    y = Y.assign(death=Y.death * (1 - Y.recurrence))
    with pytest.warns(InputWarning) as caught:
        model = MultiStateCure(cured_after=5 * YEAR, variance=None).fit(X.assign(one=1), y)
    text = " ".join(str(warning.message) for warning in caught)
    for words in ("earlier (7)", "later than cured_after", "has no events", "['one'] are constant"):
        assert words in text
    assert len(model.not_cured_) == len(X)
    assert model.summary().loc["death_after_recurrence"].coef.isna().all()
    assert np.isnan(model.predict_survival(PATIENT | {"one": 1}, 200)).all()
    assert model.predict_survival(PATIENT | {"one": 1}, 200, event_free=True) > 0.8
    with pytest.raises(InputError, match="No patient died after a recurrence"):
        model.predict_survival_after_recurrence(PATIENT | {"one": 1}, 100, [200])


def test_a_warning_points_to_the_callers_line():
    with pytest.warns(InputWarning, match="Follow-up for recurrence ended") as caught:
        fitted().predict_survival(PATIENT, [50 * YEAR])
    assert {each.filename for each in caught} == {__file__}
