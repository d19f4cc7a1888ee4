"""A saved cure model and its tables disclose no event day and no group of under five patients."""

import numpy as np
import pandas as pd
import pytest
from cohort_factory import build_study, generate_cohort
from numpy.testing import assert_allclose
from studies import colon_study
from support import YEAR, colon

import colocast
from colocast.core.state import parts_of
from colocast.numerics.cure import PiecewiseHazard, Steps

PREDICTORS = ["treatment", "age", "sex", "more_than_4_nodes"]
COX_CURE = {"kind": "multistate_cure", "baseline": "cox", "bootstrap": 20}


@pytest.fixture(scope="module")
def result():
    return colocast.run(colon_study(models={"m": COX_CURE}, predict={"predictors": PREDICTORS}))


@pytest.fixture(scope="module")
def saved(result, tmp_path_factory):
    path = tmp_path_factory.mktemp("cure") / "m.colocast"
    result.models["m"].save(path)
    return colocast.load(path)


@pytest.mark.filterwarnings("ignore::colocast.InputWarning")
def test_saved_risks_are_within_a_thousandth_of_the_exact_fit(saved):
    table = colon()
    outcomes = table.rename(
        columns={"recurrence_days": "recurrence_time", "death_days": "death_time"}
    )
    exact = colocast.MultiStateCure(baseline="cox", variance=None).fit(table[PREDICTORS], outcomes)
    assert isinstance(exact.parameters_.baselines[0], Steps)
    for landmark in (0, 1, 2):
        arguments = table[PREDICTORS], YEAR * (landmark + np.array([1, 3])), YEAR * landmark
        risks = saved.predict(table[PREDICTORS], landmarks=f"{landmark}y").risk
        assert_allclose(risks, exact.predict_cumulative_incidence(*arguments).ravel(), atol=1e-3)
        states = saved.predict_states(table[PREDICTORS], landmarks=f"{landmark}y")
        survival = states.query("quantity == 'overall_survival'").estimate
        assert_allclose(survival, exact.predict_survival(*arguments).ravel(), atol=1e-3)


def test_every_stored_baseline_is_pooled_over_the_same_periods(saved):
    assert not any(isinstance(part, Steps) for part in parts_of(saved.fitted))
    baselines, recurred = saved.fitted.parameters.baselines, colon().query("recurrence == 1")
    died = recurred.query("death == 1")
    event_days = {0: recurred.recurrence_days, 3: died.death_days - died.recurrence_days}
    for index, days in event_days.items():
        assert np.histogram(days / YEAR, baselines[index].edges)[0].min() >= 5
    for variant in saved.fitted.spread.variants:
        for baseline, resampled in zip(baselines, variant.baselines, strict=True):
            assert np.array_equal(resampled.edges, baseline.edges)
            assert np.array_equal(resampled.log_slopes, baseline.log_slopes)


def test_daily_risks_rise_no_faster_on_the_days_of_recurrences(saved):
    days = np.arange(400, 1000)
    patient = colon()[PREDICTORS].head(1)
    risks = saved.predict(patient, landmarks="0y", horizons=[f"{day}d" for day in days])
    rises = np.diff(risks.query("event == 'recurrence'").risk)
    is_event_day = np.isin(days[2:-1], colon().query("recurrence == 1").recurrence_days)
    relative_rises = 2 * rises[1:-1] / (rises[:-2] + rises[2:])
    assert rises.min() > 0
    assert relative_rises[is_event_day].mean() == pytest.approx(1, abs=0.03)


def test_a_pooled_hazard_keeps_its_totals_and_continues_at_its_last_mean_rate():
    hazard = PiecewiseHazard(0.0, np.array([0.0, 1, 3]), np.array([0.5, 0.2]), np.array([0.0, 2]))
    assert_allclose(hazard.unscaled(np.array([0.5, 1, 3, 5])), [0.25, 0.5, 0.7, 0.9])
    # With density proportional to exp(2u) on (0, 1), the first half holds 1 / (1 + e).
    assert hazard.unscaled(np.array([2.0])) == pytest.approx(0.5 + 0.2 / (1 + np.e))


def test_stored_follow_up_does_not_depend_on_the_last_patients_times():
    table = generate_cohort(300, 1)
    changed = table.copy()
    last = table.query("recurrence == 1").recurrence_days.idxmax()
    changed.loc[last, ["recurrence_days", "death_days"]] += 2000
    fits = [
        colocast.run(build_study(cohort, ["cure"], validation={"folds": 0})).models["cure"].fitted
        for cohort in (table, changed)
    ]
    assert fits[0].follow_up.last_recurrence == fits[1].follow_up.last_recurrence
    assert fits[1].follow_up.longest - fits[0].follow_up.longest <= 0.25
    assert not np.any(np.append(fits[0].event_free.counts, fits[0].after_recurrence.counts) % 5)


def test_tables_hold_five_or_more_events_between_their_times(result):
    table = colon()
    assert result.tables["follow_up_m"].patients.min() >= 5
    event_days = {
        "free_of_recurrence": table.query("recurrence == 1").recurrence_days,
        "recurrence": table.query("recurrence == 1").recurrence_days,
        "overall_survival": table.query("death == 1").death_days,
        "death_without_recurrence": table.query("death == 1 and recurrence == 0").death_days,
    }
    for name, rows in result.tables["observed_curves_m"].groupby("curve"):
        counts = pd.cut(event_days[name], [*rows.days, np.inf]).value_counts()
        assert len(rows) > 3
        assert not counts.between(1, 4).any()


def test_a_transition_of_under_five_patients_is_not_given_by_subtraction():
    table = generate_cohort(300, 1)
    table.loc[table.query("death == 1 and recurrence == 0").index[2:], "death"] = 0
    tables = colocast.run(build_study(table, ["cure"], validation={"folds": 0})).tables
    transitions = tables["transitions_cure"].set_index("to").patients
    assert transitions["death"].isna().all()
    assert transitions["recurrence"] == table.recurrence.sum()
