"""Coarse follow-up times, against the risks of the same patients' exact times."""

import numpy as np
import pandas as pd
import pytest
from cohort_factory import PREDICTORS, build_study, compute_true_risk, generate_cohort
from numpy.testing import assert_allclose, assert_array_equal
from studies import prepared
from support import YEAR, shared_file

import colocast
from colocast import InputError
from colocast.data.time_grid import detect_duration_grid

COHORT = generate_cohort(3000, 8)
TIME_COLUMNS = ["recurrence_days", "death_days"]
MONTH = YEAR / 12
ROUNDING_FUNCTIONS = {"down": np.floor, "nearest": np.round, "up": np.ceil}


def round_times(function, step_days=YEAR, table=COHORT):
    """Return the table with rounded times, converted back to whole days."""
    return table.assign(
        **{name: np.round(function(table[name] / step_days) * step_days) for name in TIME_COLUMNS}
    )


def create_study(table, time_rounding=None, **overrides):
    study = build_study(table, ["cox"], validation={"folds": 0}, **overrides)
    study["data"]["time_rounding"] = time_rounding
    return study


def compute_observed_risks(study):
    ready = prepared(study)
    task, risks = ready.study.task, []
    for landmark in task.landmarks:
        since = ready.outcome.since(landmark)
        curve = colocast.aalen_johansen(since.days, since.cause)
        risks.append(curve.at([horizon.days for horizon in task.horizons]))
    return np.array(risks)


EXACT_RISKS = compute_observed_risks(create_study(COHORT))


def test_completed_years_give_the_true_one_year_risk():
    table = COHORT.assign(**{f"{name[:-4]}years": COHORT[name] // YEAR for name in TIME_COLUMNS})
    study = create_study(table)
    for name, event in study["events"].items():
        event["time"] = f"{name}_years"
    with pytest.raises(InputError, match=r"whole years.*Set `time_rounding`"):
        prepared(study)
    study["data"]["time_rounding"] = "down"
    result = colocast.run(study, jobs=1)
    risks = result.models["cox"].predict(COHORT[["id", *PREDICTORS]], landmarks="0y", horizons="1y")
    mean_risk = risks.query("event == 'recurrence'").risk.mean()
    assert mean_risk == pytest.approx(compute_true_risk(COHORT, 1).mean(), abs=0.008)
    assert "whole years. They were read as rounded down" in result.contents.notices[0]


@pytest.mark.parametrize("step_days", [YEAR, 365, YEAR / 2, YEAR / 4])
@pytest.mark.parametrize("rounding", ROUNDING_FUNCTIONS)
def test_declared_rounding_recovers_every_observed_risk(rounding, step_days):
    study = create_study(round_times(ROUNDING_FUNCTIONS[rounding], step_days), rounding)
    assert_allclose(compute_observed_risks(study), EXACT_RISKS, atol=0.011)


def test_midpoints_need_no_declaration():
    study = create_study(round_times(lambda years: np.floor(years) + 0.5))
    assert_allclose(compute_observed_risks(study), EXACT_RISKS, atol=0.005)


@pytest.mark.parametrize(
    "table",
    [
        round_times(np.round),
        round_times(np.ceil),
        round_times(lambda years: np.maximum(np.floor(years), 1)),
        pd.concat([round_times(np.floor)[:1500], COHORT[1500:]]),
    ],
    ids=["nearest", "up", "at least 1", "half of the patients"],
)
def test_ambiguous_rounding_is_refused(table):
    with pytest.raises(InputError, match=r"whole years.*Set `time_rounding`"):
        prepared(create_study(table))


def test_a_falling_hazard_does_not_pass_for_completed_years():
    days = np.ceil(np.random.default_rng(0).weibull(0.6, len(COHORT)) * 8 * YEAR)
    table = COHORT.assign(death=0, death_days=9 * YEAR, recurrence=(days < 9 * YEAR).astype(int))
    table["recurrence_days"] = days.clip(max=9 * YEAR)
    with pytest.raises(InputError, match="Set `time_rounding`"):
        prepared(create_study(round_times(np.round, table=table)))


def test_an_early_peak_of_deaths_does_not_pass_for_completed_years():
    rng = np.random.default_rng(0)
    days = np.where(rng.random(3000) < 0.05, 20, np.ceil(rng.exponential(10 * YEAR, 3000)))
    table = COHORT.assign(death=0, death_days=9 * YEAR, recurrence=(days < 9 * YEAR).astype(int))
    table["recurrence_days"] = days.clip(max=9 * YEAR)
    with pytest.raises(InputError, match="Set `time_rounding`"):
        prepared(create_study(round_times(np.round, table=table)))


def test_times_that_are_declared_exact_are_unchanged():
    table = round_times(np.floor)
    assert_array_equal(prepared(create_study(table, "none")).outcome.days, table.recurrence_days)


def test_a_horizon_shorter_than_the_unit_is_refused():
    study = create_study(round_times(np.floor), "down", predict={"horizons": ["6m", "3y"]})
    with pytest.raises(InputError, match="cannot give a risk within 6 months"):
        prepared(study)


@pytest.mark.parametrize("function", ROUNDING_FUNCTIONS.values())
def test_whole_months_run_at_a_horizon_of_years(function):
    # The peak of events in the first month hides the rounding.
    table = generate_cohort(20_000, 8)
    table.loc[:199, ["recurrence", "recurrence_days"]] = 1, 5
    expected = compute_observed_risks(create_study(table))
    risks = compute_observed_risks(create_study(round_times(function, MONTH, table)))
    assert_allclose(risks[0, :, 0], expected[0, :, 0], rtol=0.025)
    assert_allclose(risks, expected, atol=0.004)


def test_whole_months_are_coarse_for_an_outcome_within_months():
    study = build_study(round_times(np.round, MONTH), ["logistic"])
    study["events"]["recurrence"] |= {"time": "recurrence_days", "within": "3m"}
    with pytest.raises(InputError, match=r"whole months.*within 3 months"):
        prepared(study)
    study["data"]["time_rounding"] = "nearest"
    expected = np.mean((COHORT.recurrence == 1) & (COHORT.recurrence_days <= 3 * MONTH))
    assert prepared(study).outcome.cause.mean() == pytest.approx(expected, abs=0.002)


def create_dated_study(coarse_columns, time_rounding=None, **overrides):
    offsets = np.random.default_rng(0).integers(0, 3650, len(COHORT))
    origin = pd.Series(pd.Timestamp("2000-01-01") + pd.to_timedelta(offsets, "D"))
    dates = {name: origin + pd.to_timedelta(COHORT[name], "D") for name in TIME_COLUMNS}
    dates["surgery"] = origin
    for name in coarse_columns:
        dates[name] = pd.to_datetime(dates[name].dt.year.astype(str) + "-07-01")
    dates |= {name: np.maximum(dates[name], dates["surgery"]) for name in TIME_COLUMNS}
    study = create_study(COHORT.assign(**dates), time_rounding, **overrides)
    study["data"]["origin"] = "surgery"
    return study


def test_exact_dates_are_unchanged():
    assert_array_equal(compute_observed_risks(create_dated_study([])), EXACT_RISKS)


@pytest.mark.parametrize("columns", [TIME_COLUMNS, ["surgery"], [*TIME_COLUMNS, "surgery"]])
def test_mid_year_dates_are_refused_until_declared(columns):
    with pytest.raises(InputError, match="recorded only in years"):
        prepared(create_dated_study(columns))
    study = create_dated_study(columns, "nearest", predict={"horizons": "3y"})
    assert_allclose(compute_observed_risks(study), EXACT_RISKS[:, 1:], atol=0.012)


def test_spread_times_do_not_depend_on_the_row_order():
    table = round_times(np.floor)
    forward, backward = (prepared(create_study(rows, "down")) for rows in (table, table[::-1]))
    for ready in (forward, backward):
        recurrence, death = ready.cohort.events.values()
        assert (recurrence.days < death.days)[recurrence.happened & death.happened].all()
    records = [
        np.unique(np.column_stack([ready.outcome.days, *ready.cohort.values.values()]), axis=0)
        for ready in (forward, backward)
    ]
    assert_array_equal(*records)


def test_follow_up_that_is_cut_off_at_the_horizon_still_reaches_it():
    table = COHORT.copy()
    for name in TIME_COLUMNS:
        table[name[:-5]] *= table[name] <= 5 * YEAR
        table[name] = table[name].clip(upper=5 * YEAR)
    study = create_study(round_times(np.round, table=table), "nearest")
    assert_allclose(compute_observed_risks(study), EXACT_RISKS, atol=0.011)


def test_an_event_predicts_only_after_its_spread_time():
    study = create_study(round_times(np.floor), "down", predict={"event": "death"})
    study["predict"]["predictors"] = ["age", "recurrence"]
    study["columns"] = {"recurrence": {"known_from": "recurrence_days"}}
    cohort = prepared(study).cohort
    expected = np.sum((COHORT.recurrence == 1) & (COHORT.recurrence_days <= YEAR))
    assert np.nansum(cohort.as_of(YEAR).values["recurrence"]) == expected


def test_an_external_cohort_has_its_own_rounding():
    study = create_study(round_times(np.floor), "down")
    external = study["validation"]["external"] = {"patients": round_times(np.round)}
    with pytest.raises(InputError, match="Set `time_rounding`"):
        prepared(study)
    external["time_rounding"] = "nearest"
    outcome = prepared(study).design.unseen["external"].outcome
    risk = np.mean((outcome.cause == 1) & (outcome.days <= YEAR))
    assert risk == pytest.approx(EXACT_RISKS[0, 0, 0], abs=0.008)


@pytest.mark.parametrize("mean_days", [1.5, 10, 30, 400, 3000])
def test_whole_days_are_not_a_grid(mean_days):
    for count in (12, 100, 5000):
        days = np.floor(np.random.default_rng(count).exponential(mean_days, count))
        assert detect_duration_grid(days) is None


@pytest.mark.parametrize(
    ("file", "time", "status"),
    [
        ("geo_multicohort_dfs.csv", "dfs_days", "dfs_event"),
        ("tcga_colorectal.csv", "progression_days", "progression"),
        ("advanced_26_trials.csv", "death_years", "death"),
    ],
)
def test_real_cohorts_keep_their_times(file, time, status):
    table = pd.read_csv(shared_file(f"data/{file}")).assign(x=lambda rows: rows.index % 2)
    study = build_study(table, ["cox"], ["x"], predict={"horizons": ["6m", "1y"]})
    study["events"] = {"recurrence": {"time": time, "status": status}}
    expected = table[time] * (YEAR if time.endswith("years") else 1)
    assert_allclose(prepared(study).outcome.days, expected)


def test_supplied_risks_are_scored_on_corrected_times():
    table = round_times(np.round).assign(risk=compute_true_risk(COHORT, 1))
    table["event"] = np.select([table.recurrence == 1, table.death == 1], [1, 2], 0)
    options = {"time": "recurrence_days", "horizons": "1y", "competing": 2, "jobs": 1}
    with pytest.raises(InputError, match="Set `time_rounding`"):
        colocast.validate_risks(table, **options)
    scores = colocast.validate_risks(table, time_rounding="nearest", **options).performance
    ratio = scores.query("metric == 'observed_expected'").estimate.item()
    assert ratio == pytest.approx(EXACT_RISKS[0, 0, 0] / table.risk.mean(), abs=0.06)


def test_a_negative_rounded_time_is_reported():
    table = round_times(np.floor)
    table.loc[0, "recurrence_days"] = -365
    with pytest.raises(InputError, match="a negative time"):
        prepared(create_study(table))
