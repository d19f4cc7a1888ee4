"""Cells as registries and spreadsheets write them. The files in `cases/` are synthetic."""

import datetime
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from cohort_factory import PREDICTORS, build_study, generate_cohort
from numpy.testing import assert_allclose, assert_array_equal
from studies import prepared

import colocast
from colocast import InputError, InputWarning
from colocast.data.events import read_events
from colocast.data.problems import Findings
from colocast.data.schema import Column, Schema
from colocast.data.selection import Rule, within_limits
from colocast.data.table import Table
from colocast.data.values.dates import day_number, read_dates
from colocast.data.values.missing_codes import suspect_codes
from colocast.data.values.predictors import read_predictor
from colocast.data.values.times import TimeReader, unit_in_name
from colocast.errors import MAX_MESSAGE_LENGTH
from colocast.numerics.logistic_sample import LogisticSample
from colocast.numerics.ties import merge_near_ties

CASES_DIRECTORY = Path(__file__).with_name("cases")
NAN = np.nan


def load_case(number, **event_keys):
    [directory] = CASES_DIRECTORY.glob(f"{number}_*")
    study = tomllib.loads((directory / "study.toml").read_text(encoding="utf-8"))
    study["data"]["patients"] = directory / study["data"]["patients"]
    study["events"]["death"] |= event_keys
    return study


def assert_true_outcome(study):
    """Every case describes 120 patients, with 47 deaths and a three-year risk of 0.406."""
    death = prepared(study).cohort.events["death"]
    assert death.happened.sum() == 47
    survival = colocast.kaplan_meier(death.days, death.happened).at([3 * 365.25])
    assert_allclose(1 - survival, 0.406, atol=0.0005)


def build_table(columns, **keys):
    series = [pd.Series(list(cells), dtype="str") for cells in columns.values()]
    return Table("t.csv", list(columns), series, np.arange(len(series[0])) + 2, **keys)


def read_column(cells, name="x", **spec):
    return read_predictor(build_table({name: cells}), name, Column(**spec), Findings())


def read_event(cells, event, table_keys=None, **schema_keys):
    """Return the follow-up of one event. Times are in column `t`, or else 1, 2, ... days."""
    row_count = len(next(iter(cells.values())))
    table = build_table({"t": map(str, range(1, row_count + 1))} | cells, **table_keys or {})
    keys = {"clock": {"time_unit": "days"}, "events": {"e": {"time": "t"} | event}} | schema_keys
    schema, findings = Schema.model_validate(keys), Findings()
    events = read_events(table, schema, TimeReader(table, schema, findings), findings)
    findings.raise_problems()
    return events["e"]


def read_days(cells, name="t", spec=None, **clock):
    schema = Schema.model_validate({"clock": clock, "columns": {name: spec or {}}})
    return TimeReader(build_table({name: cells}), schema, Findings()).days(name)


@pytest.mark.parametrize("number", ["36", "44"])
def test_case_gives_the_true_outcome(number):
    assert_true_outcome(load_case(number))


@pytest.mark.parametrize(
    ("number", "expected"),
    [
        ("05", r"'Alive' contradicts a time of death, which is empty for 73 other.*rows 9, 10, 13"),
        ("06", r"'nodes': '98' lies far from all other values, like a code for missing"),
        ("13", r"'CNSR': the status is probably inverted.*`value = 0`"),
        ("16", r"'last_contact': partial dates.*'2021.02'"),
        ("17", r"'death_date': a future date, probably a placeholder.*'2099-12-31'"),
        ("18", r"'surgery_date': half-converted dates.*swapped day and month"),
        ("37", r"partial dates.*YYYYMM"),
    ],
)
def test_ambiguous_case_names_its_cause(number, expected):
    with pytest.raises(InputError, match=expected):
        prepared(load_case(number))


def test_suggested_declarations_give_the_true_outcome():
    assert_true_outcome(load_case("13", value=0))
    assert_true_outcome(load_case("17") | {"columns": {"death_date": {"missing": "2099-12-31"}}})
    nodes = prepared(load_case("06") | {"columns": {"nodes": {"missing": 98}}}).cohort.values
    assert (np.isnan(nodes["nodes"]).sum(), np.nanmax(nodes["nodes"])) == (12, 8)


@pytest.mark.parametrize(
    ("number", "name", "levels", "missing_count"),
    [
        ("08", "her2", ("-", "1+", "2+", "3+"), 0),
        ("09", "cea", ("<5", "≥5"), 0),
        ("25", "sex", ("female", "male"), 42),
    ],
)
def test_case_has_the_expected_levels(number, name, levels, missing_count):
    cohort = prepared(load_case(number)).cohort
    assert cohort.schema.columns[name].levels == levels
    assert np.isnan(cohort.values[name]).sum() == missing_count


def test_seer_age_is_a_number():
    cohort, name = prepared(load_case("35")).cohort, "Age recode with single ages and 90+"
    assert_array_equal(cohort.values[name][:3], [80, 82, 41])
    assert cohort.schema.columns[name].unit == "years"


def test_saved_model_reads_groups_as_in_training(tmp_path):
    study = load_case("09") | {"report": {"explain": False}}
    colocast.run(study, jobs=1).models["cox"].save(tmp_path / "cox.model")
    model = colocast.load(tmp_path / "cox.model")
    risks = [
        model.predict(pd.DataFrame({"age": [60], "cea": [cea]})).risk[0] for cea in ("<5", ">= 5")
    ]
    assert_allclose(risks, [0.262, 0.603], atol=0.01)


def test_near_tied_times_match_r():
    patients = pd.read_csv(CASES_DIRECTORY / "31_near_ties" / "near_ties.csv")
    assert_allclose(
        colocast.kaplan_meier(patients.time, patients.event).at([3.3]), 0.66122, atol=1e-5
    )
    model = colocast.CoxRegression().fit(patients[["nodes"]], patients[["time", "event"]])
    assert_allclose(model.coef_, 0.28193, atol=1e-5)
    rounded = patients.time.round(6)
    assert_allclose(
        colocast.log_rank_test(patients.time, patients.event, patients.nodes > 2).chisq,
        colocast.log_rank_test(rounded, patients.event, patients.nodes > 2).chisq,
    )


def test_near_ties_take_the_smallest_time():
    times = np.array([0.1 + 0.2, 2.0, 0.3, 2.0 + 1e-9, 2.001])
    assert_array_equal(merge_near_ties(times), [0.3, 2.0, 0.3, 2.0, 2.001])


@pytest.mark.parametrize(
    "name",
    [
        "CNSR",
        "os_censored",
        "Alive",
        "isAlive",
        "survived",
        "recurrence_free",
        "是否生存",
        "s (1=alive)",
    ],
)
def test_inverted_status_needs_a_value(name):
    columns, event = {name: ["1", "0", "1"]}, {"status": name}
    with pytest.raises(InputError, match="probably inverted"):
        read_event(columns, event)
    assert_array_equal(read_event(columns, event | {"value": 0}).happened, [0, 1, 0])
    assert_array_equal(read_event(columns, event | {"value": 1}).happened, [1, 0, 1])


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("survival_status", ["1", "0"]),
        ("disease_free_survival", ["1", "0"]),
        ("death censored at 5 years", ["1", "0"]),
        ("Alive (0) / Dead (1)", ["1", "0"]),
        ("alive", ["Dead", "Alive"]),
        ("OS_STATUS", ["1:DECEASED", "0:LIVING"]),
        ("DFS_STATUS", ["1:Recurred/Progressed", "0:DiseaseFree"]),
        ("PFS_STATUS", ["1:PROGRESSION", "0:CENSORED"]),
        ("status", ["0 - Dead", "1 - Alive"]),
        ("生存状态", ["死亡", "存活"]),
        ("dead", ["ano", "ne"]),
        ("dead", ["Да", "Нет"]),
        ("dead", ["예", "아니오"]),
        ("dead", ["あり", "なし"]),
    ],
)
def test_evident_status_needs_no_value(name, cells):
    assert_array_equal(
        read_event({name: cells}, {"status": name, "terminal": True}).happened, [1, 0]
    )


@pytest.mark.parametrize("value", [1, "1:DECEASED", "deceased"])
def test_coded_label_matches_its_code_or_label(value):
    study = load_case("44", value=value)
    patients = pd.read_csv(study["data"]["patients"])
    statuses = patients.dead.map({"是": "1:DECEASED", "否": "0:LIVING"})
    study["data"]["patients"] = patients.assign(dead=statuses)
    result = prepared(study)
    assert result.cohort.events["death"].happened.sum() == 47
    assert not [notice for notice in result.notices if "LIVING" in notice]


@pytest.mark.parametrize(
    ("cells", "event", "table_keys", "expected"),
    [
        (["1", "2"], {}, {}, "used in both directions"),
        (["1", "0"], {}, {"descriptions": {"s": "Alive at last contact"}}, "variable label"),
        (["1", "0"], {}, {"value_labels": {"s": {"0": "Dead"}}}, "neither yes/no"),
        (["1", "2"], {"value": 1}, {"value_labels": {"s": {"1": "Alive"}}}, "labelled 'Alive'"),
        (["1:DEAD WITH TUMOR", "0:ALIVE OR DEAD TUMOR FREE"], {}, {}, "neither yes/no"),
        (["1", "9"], {"value": 1}, {}, "'9' is neither a declared code"),
        (["1:Dead", "9:Unknown"], {"value": 1}, {}, "neither a declared code"),
        (
            ["1", "", "unknown"],
            {"censored": ""},
            {},
            r"unknown value, so e may have happened \(row 4\)",
        ),
        (["1", "0", "[Not Available]"], {}, {}, r"no status \(row 4\)"),
    ],
)
def test_doubtful_status_is_refused(cells, event, table_keys, expected):
    with pytest.raises(InputError, match=expected):
        read_event({"s": cells}, {"status": "s", "terminal": True} | event, table_keys)


def test_recurrence_terms_need_no_value():
    follow_up = read_event({"s": ["Recurred/Progressed", "DiseaseFree"]}, {"status": "s"})
    assert_array_equal(follow_up.happened, [1, 0])


def test_events_at_the_end_of_follow_up_suggest_inversion():
    days = [str(min(day, 30)) for day in range(1, 51)]
    is_censored = [str(int(day == "30")) for day in days]
    with pytest.raises(InputError, match="longest follow-up"):
        read_event({"t": days, "s": is_censored}, {"status": "s"})


@pytest.mark.parametrize("marker", ["[Not Available]", "#N/A", "不详", "not reported", "99999"])
def test_unknown_event_time_is_not_absence_of_the_event(marker):
    columns = {"t": ["5", "", "[Not Applicable]", "'--", marker], "seen": ["9"] * 5}
    labels = {"value_labels": {"t": {"99999": "Unknown"}}}
    clock = {"time_unit": "days", "last_seen": "seen"}
    with pytest.raises(InputError, match=r"unknown.*\(row 6\)"):
        read_event(columns, {}, labels, clock=clock)
    follow_up = read_event(columns, {}, labels, clock=clock, columns={"t": {"missing": marker}})
    assert_array_equal(follow_up.happened, [1, 0, 0, 0, 0])


def test_time_zero_for_no_event_is_refused():
    with pytest.raises(InputError, match=r"have time 0.*missing = \[0\]"):
        read_event({"t": ["0", "50"] * 12, "s": ["0", "1"] * 12}, {"status": "s", "value": 1})


def test_death_from_another_cause_is_no_contradiction():
    columns = {"t": ["5", "6", "", "", ""], "s": list("12000"), "seen": ["9"] * 5}
    cause = {"time": "t", "status": "s", "terminal": True}
    events = {"e": cause | {"value": 1}, "other": cause | {"value": 2}}
    clock = {"time_unit": "days", "last_seen": "seen"}
    assert_array_equal(read_event(columns, {}, clock=clock, events=events).days, [5, 6, 9, 9, 9])


@pytest.mark.parametrize(
    "levels",
    [
        ("≤65", ">65"),
        ("<50", "50-69", "≥70"),
        ("0", "1-3", ">=4"),
        ("0", "1", "2", ">2"),
        ("0", "1+", "2+", "3+"),
        ("-", "±", "+", "++"),
        ("(-)", "(+)", "(++)"),
        ("<5 cm", "≥5 cm"),
        ("3 months", "6 months"),
        (*(f"{age}-{age + 4} years" for age in range(15, 85, 5)), "85+ years"),
    ],
    ids=lambda levels: levels[-1],
)
def test_groups_are_ordered_levels(levels):
    values, column = read_column(levels[::-1] * 6)
    assert column.levels == levels
    assert_array_equal(values[: len(levels)], np.arange(len(levels))[::-1])
    # A saved model reads a single cell by the same levels.
    for index, level in enumerate(levels):
        assert read_column([level], **column.model_dump())[0] == [index]


def test_negative_result_is_never_imputed():
    with pytest.raises(InputError, match="unknown level '-'"):
        read_column(["-"], levels=["1+", "2+", "3+"])
    assert_array_equal(read_column(["-", "90+", "64"], type="number")[0], [NAN, 90, 64])


def test_dichotomised_column_is_not_a_number():
    with pytest.raises(InputError, match="both sides of one limit"):
        read_column(["<5", "≥5"], type="number")


@pytest.mark.parametrize(
    ("suffix", "unit"), [(" years", "years"), ("岁", "years"), (" ng/mL", "ng/mL"), ("%", "%")]
)
def test_number_with_a_unit(suffix, unit):
    values, column = read_column(
        [f"{number}{suffix}" for number in range(40, 60)] + [f"90+{suffix}"]
    )
    assert_array_equal(values, [*range(40, 60), 90])
    assert column.unit == unit
    assert_array_equal(read_column([f"45{suffix}", "46"], **column.model_dump())[0], [45, 46])


@pytest.mark.parametrize(
    ("cells", "spec"),
    [
        (["3 cm"], {"type": "number", "unit": "mm"}),
        (["3 cm"], {"type": "number"}),
        ([*map(str, range(20, 40)), "3 cm"], {}),
    ],
)
def test_unit_that_may_differ_from_the_columns_is_refused(cells, spec):
    with pytest.raises(InputError, match=r"'3 cm'.*one unit"):
        read_column(cells, **spec)


@pytest.mark.parametrize(
    ("limits", "expected"),
    [({"min": 5}, [0, 1, 0, 1, 1]), ({"min": 0, "max": 100}, [1, 1, 1, 0, 1])],
)
def test_rule_compares_a_bound_by_its_meaning(limits, expected):
    table = build_table({"x": ["<5", "5", "3", ">100", "100"]})
    assert_array_equal(within_limits(table, Rule(column="x", **limits), Column())[0], expected)


def test_rule_refuses_what_it_cannot_decide():
    with pytest.raises(InputError, match=r"either side.*\(row 2\)"):
        within_limits(build_table({"x": ["<5", "7"]}), Rule(column="x", max=3), Column())
    table = build_table({"x": list("0123") * 6 + ["98"] * 3})
    with pytest.raises(InputError, match="code for missing"):
        within_limits(table, Rule(column="x", min=1), Column())
    assert within_limits(table, Rule(column="x", min=95), Column())[0].sum() == 3


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([*range(9)] * 5 + [95, 97] + [98] * 4, [95, 97, 98]),
        ([*range(46), *range(9), 60] + [98] * 8, [98]),
        ([1, 2, 3, 4] * 8 + [9] * 4, [9]),
        ([*range(9)] * 5 + [-1] * 4, [-1]),
        ([*range(10)] * 5, []),
        ([*range(-2, 5)] * 5, []),
        ([*range(90, 101)] * 3 + [98] * 30, []),
        ([*range(40, 100)] * 5, []),
        ([*range(30), 88], []),
    ],
)
def test_registry_codes_are_told_from_real_values(values, expected):
    assert suspect_codes(build_table({"x": ["1"]}), "x", np.array(values, dtype=float)) == expected


@pytest.mark.parametrize(
    "text",
    [
        "2015年12月8日",
        "２０１５年１２月０８日",
        "2015年12月8日 14时30分",
        "2015年12月8日(火)",
        "2015/12/8 下午2:30:00",
        "2015년 12월 8일",
        "2015. 12. 8. 오후 2:30:00",
        "平成27年12月8日",
        "H27.12.8",
        "民國104年12月8日",
        "08-DEC-15 02.30.00.000000000 PM",
        "08-DEC-15 02.30.00.000000 PM +01:00",
        "08-12月-15",
        "2015-12-08-14.30.00.000000",
        "20151208143000",
        "8 de diciembre de 2015",
        "Tuesday, December 8, 2015",
    ],
)
def test_date_spelling(text):
    days = read_dates(build_table({"x": [text]}), "x", Column())
    assert days == [day_number(datetime.date(2015, 12, 8))]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        *[(text, "partial dates") for text in ("2019-04", "04/2019", "Apr-2019", "2019年4月")],
        *[
            (text, "partial dates")
            for text in ("2019", "2019q2", "UN-APR-2019", "2019-04-00", "20190499")
        ],
        *[(text, "a future date") for text in ("9999-12-31", "31/12/2999", "99991231")],
        *[(text, "too early a date") for text in ("1900-01-01", "1970-01-01")],
    ],
)
def test_cell_that_is_no_real_date_is_named(text, expected):
    with pytest.raises(InputError, match=rf"{expected}.*\(row 3\)"):
        read_dates(build_table({"x": ["2015-12-08", text]}), "x", Column())


def test_serial_follows_the_workbooks_epoch():
    table = build_table({"x": ["40884", "2015-12-08"]}, serial_offset=1462)
    assert_array_equal(read_dates(table, "x", Column()), day_number(datetime.date(2015, 12, 8)))


def test_numeric_labels_are_the_values():
    table = build_table({"x": list("123")}, value_labels={"x": {"1": "0", "2": "12", "3": "4"}})
    assert_array_equal(read_predictor(table, "x", Column(), Findings())[0], [0, 12, 4])


def test_declared_level_order_is_kept():
    table = build_table({"x": ["high", "low", "mid"]}, level_orders={0: ("low", "mid", "high")})
    assert read_predictor(table, "x", Column(), Findings())[1].levels == ("low", "mid", "high")


@pytest.mark.parametrize("event", [{}, {"status": "t", "censored": ""}])
def test_error_cell_that_the_reader_emptied_is_refused(event):
    unknown = {"unknown_cells": {0: pd.Series([None, None, "#REF!"], dtype="str")}}
    clock = {"time_unit": "days", "last_seen": "seen"}
    with pytest.raises(InputError, match=r"'#REF!' is an unknown value.*\(row 4\)"):
        read_event({"t": ["1", "", ""], "seen": ["9"] * 3}, event, unknown, clock=clock)


def test_dates_shifted_into_the_future_are_read():
    dates = pd.date_range("2150-01-01", periods=30, freq="17D").strftime("%Y-%m-%d")
    assert_array_equal(np.diff(read_dates(build_table({"x": dates}), "x", Column())), 17)


def test_mixed_date_spellings_without_a_swap_are_read():
    cells = [f"2015-03-{day:02}" for day in range(1, 20)] + ["25/04/2015", "02/04/2015"]
    assert np.ptp(read_dates(build_table({"x": cells}), "x", Column())) == 55


def test_calendar_years_are_not_durations():
    years = ["2015", "2016", "2019", "2019", "2020"]
    with pytest.raises(InputError, match="partial dates"):
        read_days(years, "death_year", time_unit="days")
    assert read_days(years, "os_days")[0] == 2015
    assert read_days(["2019"], time_unit="days") == [2019]


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["OS_MONTHS", "OSMonths", "Survival (month)", "os_month", "pfs2_months"], "months"),
        (["生存时间(月)", "Überleben Monate", "os_5y_months", "Months to death"], "months"),
        (["days_to_death", "Days of follow-up", "visit_day", "随访天数"], "days"),
        (["year_of_death", "death_year", "day_of_death", "5_year_os", "os_5year"], None),
        (["30-day time", "years_months", "os_weeks", "time"], None),
    ],
)
def test_unit_in_a_name(names, expected):
    assert [unit_in_name(name) for name in names] == [expected] * len(names)


def test_weeks_are_never_read_as_days():
    with pytest.raises(InputError, match="named as if in weeks"):
        read_days(["3"], "os_weeks", time_unit="days")
    assert read_days(["3"], "os_weeks") == [21]
    assert read_days(["3"], spec={"unit": "weeks"}, time_unit="days") == [21]


@pytest.mark.parametrize("kind", [InputError, InputWarning])
def test_message_length_is_bounded(kind):
    message = str(kind("Cause: " + "x" * 200_000 + " Remedy."))
    assert message.startswith("Cause: ")
    assert message.endswith(" Remedy.")
    assert len(message) <= 1000
    message = str(kind("\n".join(["- a problem"] * 10_000)))
    assert len(message) <= MAX_MESSAGE_LENGTH
    assert message.endswith(f"and {10_000 - message.count('a problem'):,} more.")


@pytest.mark.parametrize("is_separated", [False, True])
def test_separation_shortcut_gives_the_same_coefficients(is_separated):
    hospitals = np.arange(400) % 40
    outcome = (np.arange(400) // 40 % 3 == 0) & ~(is_separated & (hospitals == 7))
    matrix = np.column_stack([np.ones(400), hospitals[:, None] == np.arange(1, 40)])
    sample, start = LogisticSample(matrix, outcome, np.ones(400)), np.zeros(40)
    expected = sample.estimate(start=start)
    assert expected.diverging.any() == is_separated
    assert_array_equal(sample.estimate_coefficients(range(40), start), expected.coef)


def test_logistic_model_with_more_predictors_than_patients():
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 296))).add_prefix("x")
    cohort = pd.concat([generate_cohort(200, 12), noise], axis=1)
    with pytest.raises(InputError, match="more predictors than patients") as caught:
        prepared(build_study(cohort, ["logistic"], [*PREDICTORS, *noise]))
    assert len(str(caught.value)) < 300
