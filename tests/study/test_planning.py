"""The follow-up planner: its schedules against exhaustive search, and its delays by hand."""

from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose
from studies import colon_study, yes_no_study
from support import colon

import colocast
from colocast import InputError
from colocast.analysis.planning import plan
from colocast.core.results import Curves
from colocast.data.durations import Duration
from colocast.numerics.schedules import least_delay

MONTH = 365.25 / 12
DAYS = np.linspace(0, 60 * MONTH, 1201)


@pytest.fixture(scope="module")
def model():
    return colocast.run(colon_study(predict={"horizons": ["1y", "5y"]})).models["cox"]


def schedules(risk, visits=None, max_risk=None):
    curves = Curves(("relapse",), DAYS, risk[None, None])
    return next(plan(curves, Duration.parse("0y"), visits, max_risk))


@pytest.mark.parametrize("seed", range(5))
def test_no_other_schedule_has_a_shorter_delay(seed):
    mass = np.random.default_rng(seed).exponential(size=12) ** 2

    def waited(visits):
        return sum(own * min(at for at in visits if at > step) for step, own in enumerate(mass))

    best = min(waited((*early, 12)) for early in combinations(range(1, 12), 3))
    assert waited(least_delay(mass, 4)) == pytest.approx(best)


def test_an_even_risk_gets_even_visits_and_waits_half_a_gap():
    found = schedules(0.3 * DAYS / DAYS[-1], visits=10)
    assert_allclose(found["planned"].days / MONTH, np.arange(6, 61, 6))
    assert found["planned"].delay == pytest.approx(3 * MONTH)
    # Two years of waiting a month and a half, and three of waiting three months.
    assert found["usual"].delay == pytest.approx((0.4 * 1.5 + 0.6 * 3) * MONTH)
    assert len(found["usual"].days) == 14


def test_a_constant_hazard_reaches_the_highest_risk_at_even_gaps():
    hazard = -np.log(0.95) / (6.1 * MONTH)
    planned = schedules(1 - np.exp(-hazard * DAYS), max_risk=0.05)["planned"]
    assert_allclose(planned.days / MONTH, np.arange(6, 61, 6))
    assert planned.risks.max() <= 0.05


def test_relapses_bunched_at_old_visits_do_not_draw_the_visits_to_them():
    bunched = 0.3 * np.floor(DAYS / (3 * MONTH) + 0.5) / 20
    planned = schedules(bunched, visits=20)["planned"]
    assert planned.delay == pytest.approx(1.5 * MONTH, rel=0.05)


def test_a_plan_beats_the_usual_schedule_and_ends_where_the_model_does(model):
    plans = model.plan_follow_up(colon().query("recurrence_days > 600")[:20], landmark="18m")
    last = plans.groupby(["schedule", "id"]).last()
    assert_allclose(last.days, 6.5 * 365.25, atol=1)
    assert (last.visit["planned"] == last.visit["usual"]).all()
    assert (last.expected_delay_days["planned"] < last.expected_delay_days["usual"]).all()
    assert plans.note.str.contains("smoothed.*not shown to lengthen life").all()


def test_low_risk_never_leaves_more_than_a_year_between_visits():
    planned = schedules(0.01 * DAYS / DAYS[-1], max_risk=0.1)["planned"]
    assert_allclose(np.diff(planned.days, prepend=0), 365.25)


def test_a_patient_at_higher_risk_gets_more_visits_under_one_threshold(model):
    patients = colon()[:2].assign(positive_nodes=[0, 15], extent="serosa")
    planned = model.plan_follow_up(patients, max_risk=0.05).query("schedule == 'planned'")
    low, high = planned.groupby("id").size()
    assert high > 1.5 * low
    assert planned.risk_since_last_visit.max() <= 0.05


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"visits": 0}, "from 1 to 60"),
        ({"visits": 2.5}, "whole"),
        ({"max_risk": 5.0}, "between 0 and 1"),
        ({"visits": 3, "max_risk": 0.1}, "not both"),
        ({"landmark": "3y"}, "landmark"),
    ],
)
def test_a_plan_that_cannot_be_made_is_refused(model, asked, message):
    with pytest.raises(InputError, match=message):
        model.plan_follow_up(colon()[:1], **asked)


def test_there_is_no_plan_for_death_or_for_a_yes_or_no_outcome():
    yes_or_no = yes_no_study(models={"cox": {"kind": "logistic", "shrink": False}})
    for study in (colon_study(predict={"event": "death"}), yes_or_no):
        with pytest.raises(InputError, match="A plan"):
            colocast.run(study).models["cox"].plan_follow_up(colon()[:1])
