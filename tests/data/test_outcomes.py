"""The rules that decide each patient's first event and eligibility, on hand-worked cases."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from studies import colon_study, histories, prepared

import colocast
from colocast import InputError
from colocast.data.durations import Duration
from colocast.data.questions import Question

LONG = [(50, 1, 900, 0), (900, 0, 900, 0)]


def study_of(table, **changes):
    predict = {"predictors": ["x"], "landmarks": ["0d"], "horizons": ["400d"]}
    return colon_study(table, predict=predict | changes.pop("predict", {}), **changes)


def first_events(*rows, **changes):
    outcome = prepared(study_of(histories(*rows, *LONG), **changes)).outcome
    return list(zip(outcome.days.tolist(), outcome.cause.tolist(), strict=True))[: len(rows)]


@pytest.mark.parametrize(
    ("text", "days"), [("30d", 30), ("18m", 547.875), ("2.5y", 913.125), ("3 Years", 1095.75)]
)
def test_durations(text, days):
    assert Duration.parse(text).days == days


@pytest.mark.parametrize("text", ["3", "-1y", "1w", "", "y", "1,5y"])
def test_a_duration_needs_a_number_and_a_unit(text):
    with pytest.raises(InputError, match="not a length of time"):
        Duration.parse(text)


def test_recurrence_wins_a_tie_with_death():
    assert first_events((100, 1, 100, 1), (100, 0, 100, 1)) == [(100, 1), (100, 2)]


def test_the_competing_cause_is_named_for_what_it_is():
    assert prepared(colon_study()).outcome.causes == ("recurrence", "death_without_recurrence")


def test_recurrence_does_not_compete_with_death_unless_listed():
    row = (100, 1, 300, 1)
    assert first_events(row, predict={"event": "death"}) == [(300, 1)]
    listed = {"event": "death", "competing": ["recurrence"]}
    assert first_events(row, (60, 0, 60, 1), predict=listed) == [(100, 2), (60, 1)]


def test_a_check_for_recurrence_shows_that_the_patient_was_alive():
    assert first_events((300, 1, 200, 0), (300, 0, 200, 0)) == [(300, 1), (300, 0)]


def test_longer_follow_up_for_survival_alone_needs_no_gap():
    assert first_events((100, 0, 800, 0)) == [(100, 0)]


def test_a_death_competes_only_within_the_gap():
    rows = [(100, 0, 190, 1), (100, 0, 191, 1)]
    assert first_events(*rows, data={"max_gap": "90d"}) == [(190, 2), (100, 0)]


def test_the_gap_is_asked_for_where_such_deaths_occur():
    with pytest.raises(InputError, match=r"(?s)death_days.*row 2\).*max_gap"):
        first_events((100, 0, 100, 1), (100, 0, 190, 1))


def test_incidence_is_shown_at_half_and_twice_the_gap():
    # Deaths 30, 80 and 150 days after the last check; one recurrence, at day 50.
    table = histories((100, 0, 130, 1), (100, 0, 180, 1), (100, 0, 250, 1), *LONG)
    result = colocast.run(study_of(table, data={"max_gap": "90d"}))
    deaths = result.tables["gap_sensitivity"].query("event == 'death_without_recurrence'")
    assert deaths.max_gap.tolist() == ["45d", "90d", "180d"]
    # 4/5 are event-free after day 50. Then 1 of 2 dies; 2 of 3; 3 of 4.
    assert_allclose(deaths.risk, [0.8 / 2, 0.8 * 2 / 3, 0.8 * 3 / 4])


def test_day_zero_counts_at_time_zero_but_a_later_landmark_needs_a_later_time():
    table = histories((0, 0, 0, 1), (0, 1, 5, 0), (30, 1, 40, 0), (31, 1, 40, 0), *LONG)
    outcome = prepared(study_of(table)).outcome
    zero, month = Duration.parse("0d"), Duration.parse("30d")
    at_zero = outcome.answer(Question("recurrence", zero, month))
    assert_array_equal(at_zero.eligible, range(6))
    assert_array_equal(at_zero.labels.is_case, [0, 1, 1, 0, 0, 0])
    assert_array_equal(outcome.eligible(month), [3, 4, 5])


def test_an_event_on_the_last_day_counts_whatever_the_unit():
    # In floating point, 0.3 - 0.1 is not 0.2.
    table = histories((0.3, 1, 1, 0), (0.1, 1, 1, 0), (2, 0, 2, 0))
    times = {"landmarks": ["0.1y"], "horizons": ["0.2y"]}
    ready = prepared(study_of(table, data={"time_unit": "years"}, predict=times))
    answer = ready.outcome.answer(ready.study.task.questions(("recurrence",))[0])
    assert_array_equal(answer.eligible, [0, 2])
    assert_array_equal(answer.labels.is_case, [True, False])


def test_as_of_hides_later_events():
    cohort = prepared(study_of(histories((100, 1, 300, 1), *LONG))).cohort.as_of(200)
    assert cohort.events["recurrence"].happened[0]
    assert not cohort.events["death"].happened[0]
    assert cohort.events["death"].days.max() == 200


def test_selecting_patients_remembers_their_origin():
    cohort = prepared(colon_study()).cohort
    resample = cohort[np.array([5, 5, 2])][np.array([0, 1])]
    assert_array_equal(resample.origin, [5, 5])
    assert_array_equal(resample.values["age"], [57, 57])


def test_a_recurrence_after_the_last_check_for_a_competing_event_follows_the_gap_rule():
    table = histories((150, 1, 900, 0), (300, 1, 900, 0), *LONG).assign(
        second_days=[100, 100, 900, 900]
    )
    study = study_of(table.assign(second=0), predict={"competing": ["second"]})
    study["events"]["second"] = {"time": "second_days", "status": "second"}
    with pytest.raises(InputError, match="max_gap"):
        prepared(study)
    study["data"]["max_gap"] = "90d"
    ready = prepared(study)
    assert (ready.outcome.days[:2].tolist(), ready.outcome.cause[:2].tolist()) == (
        [150, 100],
        [1, 0],
    )
    assert any("1 patient had a death or other event more than 90 days" in n for n in ready.notices)


def test_a_death_that_is_not_marked_terminal_is_refused():
    study = colon_study()
    study["events"]["death"]["terminal"] = False
    with pytest.raises(InputError, match=r"set `terminal = true` under \[events.death\]"):
        prepared(study)
    study["events"]["end"] = study["events"].pop("death")
    with pytest.raises(InputError, match="follow-up for recurrence ends with end in 38 patients"):
        prepared(study)
    study["predict"]["competing"] = "end"
    assert prepared(study).outcome.causes == ("recurrence", "end_without_recurrence")
    assert not prepared(colon_study(predict={"event": "death"})).notices
