"""Imitations of registry and hospital exports, with other names and layouts than the cases."""

import tomllib

import numpy as np
import pandas as pd
import pytest
from cohort_factory import build_study, generate_cohort
from studies import prepared
from support import ROOT

import colocast
from colocast import InputError
from colocast.errors import MAX_MESSAGE_LENGTH
from colocast.study.drafting import create_draft

COHORT = generate_cohort(400, seed=7, death_rate=0.05)
DAYS, IS_DEAD = COHORT.death_days.astype(int), COHORT.death == 1
MONTHS = (DAYS / 30.4375).round(2)
SURGERY_DATES = pd.Timestamp("2012-01-01") + pd.to_timedelta(COHORT.index.to_series() * 3, "D")
LAST_VISIT_DAYS = DAYS.where(~IS_DEAD, DAYS * 6 // 10)
RANDOM_CODES = np.random.default_rng(1).integers(0, 3, len(COHORT))


def to_dates(days):
    return SURGERY_DATES + pd.to_timedelta(days, "D")


def draft_table(directory, table):
    table.to_csv(directory / "export.csv", index=False)
    return create_draft(directory / "export.csv")


def draft_columns(directory, **columns):
    return draft_table(directory, COHORT[["id", "age"]].assign(**columns))


def assert_reads_deaths(draft):
    ready = prepared(tomllib.loads(draft.text))
    np.testing.assert_array_equal(ready.cohort.events["death"].happened, IS_DEAD)
    np.testing.assert_allclose(ready.cohort.events["death"].days, DAYS, atol=1)
    return ready


def get_topics(draft):
    return {question.topic for question in draft.questions}


@pytest.mark.parametrize("convert", [to_dates, lambda days: days], ids=["dates", "days"])
def test_last_visit_is_not_the_time_of_a_later_death(tmp_path, convert):
    draft = draft_columns(
        tmp_path,
        surgery_date=SURGERY_DATES,
        status=np.where(IS_DEAD, "Dead", "Alive"),
        passed=convert(DAYS).where(IS_DEAD),
        last_follow_up=convert(LAST_VISIT_DAYS),
    )
    assert "passed" in next(q for q in draft.questions if q.topic == "time").options


def test_rip_is_the_date_of_death(tmp_path):
    dates = {"RIP": to_dates(DAYS).where(IS_DEAD), "last_clinic_date": to_dates(LAST_VISIT_DAYS)}
    assert_reads_deaths(draft_columns(tmp_path, surgery_date=SURGERY_DATES, **dates))


@pytest.mark.parametrize("name", ["first_visit_date", "visit_date", "follow_up_start_date"])
def test_an_earlier_contact_is_not_the_end_of_follow_up(tmp_path, name):
    dates = {"surgery_date": SURGERY_DATES, name: to_dates(10), "Stichtag": to_dates(DAYS)}
    assert "time" in get_topics(draft_columns(tmp_path, death=COHORT.death, **dates))


@pytest.mark.parametrize("name", ["follow_up_months_from_baseline", "os.delay (months)"])
def test_follow_up_names_run_unedited(tmp_path, name):
    assert_reads_deaths(draft_columns(tmp_path, death=COHORT.death, **{name: MONTHS}))


@pytest.mark.parametrize(
    "columns",
    [
        {"cause_of_death": np.where(IS_DEAD, np.where(RANDOM_CODES, "cancer", "other"), "")},
        {"died_ever": np.where(IS_DEAD, "yes", "no")},
    ],
)
def test_deaths_without_a_date_are_not_censored(tmp_path, columns):
    columns = {"surgery_date": SURGERY_DATES, "last_contact": to_dates(DAYS), **columns}
    death_dates = to_dates(DAYS).where(IS_DEAD)
    assert_reads_deaths(draft_columns(tmp_path, death_date=death_dates, **columns))
    draft = draft_columns(tmp_path, death_date=death_dates.where(COHORT.index > 80), **columns)
    assert "have no time in 'death_date'" in draft.questions[0].text


def test_a_column_of_other_deaths_competes(tmp_path):
    causes = np.where(IS_DEAD, 2 - COHORT.recurrence, 0)
    statuses = {"cancer_death": (causes == 1) * 1, "other_death": (causes == 2) * 1}
    draft = draft_columns(tmp_path, os_months=MONTHS, **statuses)
    np.testing.assert_array_equal(prepared(tomllib.loads(draft.text)).outcome.cause, causes)


@pytest.mark.parametrize(
    "columns",
    [
        {"age_at_exit": (COHORT.age + DAYS / 365).round(1)},
        {"year_of_death": to_dates(DAYS).dt.year.where(IS_DEAD)},
    ],
)
def test_varying_follow_up_is_not_drafted_as_a_binary_outcome(tmp_path, columns):
    assert "time" in get_topics(draft_columns(tmp_path, dead=COHORT.death, **columns))


def test_event_column_that_the_times_contradict_is_asked_about(tmp_path):
    draft = draft_columns(tmp_path, os_months=MONTHS, os_event=1 - COHORT.death)
    assert get_topics(draft) == {"event_code"}


def test_seer_vital_status_recode_is_not_a_recurrence(tmp_path):
    draft = draft_columns(tmp_path, SRV_TIME_MON=MONTHS, STAT_REC=1 - COHORT.death)
    (question,) = draft.questions
    assert question.key == ("events", "death", "value")
    assert_reads_deaths(draft.answer_question(question, "0"))


def test_gdc_rows_repeated_for_each_treatment_type(tmp_path):
    cases = pd.DataFrame(
        {
            "case_id": COHORT.id,
            "age_at_index": COHORT.age,
            "vital_status": np.where(IS_DEAD, "Dead", "Alive"),
            "days_to_death": DAYS.astype(str).where(IS_DEAD, "'--"),
            "days_to_last_follow_up": LAST_VISIT_DAYS,
        }
    )
    drugs = cases.assign(treatment_type="Pharmaceutical Therapy, NOS")
    radiation = cases.assign(treatment_type="Radiation Therapy, NOS")
    assert_reads_deaths(draft_table(tmp_path, pd.concat([drugs, radiation])))
    conflicting = draft_table(tmp_path, pd.concat([drugs, radiation.assign(vital_status="Dead")]))
    assert "include" not in tomllib.loads(conflicting.text)


def test_cdisc_weeks_and_columns_recorded_later(tmp_path):
    draft = draft_columns(
        tmp_path,
        PARAMCD="TTDEATH",
        PARAM="Time to Death (weeks)",
        AVAL=(DAYS / 7).round(2),
        CNSR=1 - COHORT.death,
        TRT01P=np.array(["A", "B", "C"])[RANDOM_CODES],
        TRT01PN=RANDOM_CODES,
        TRTDURD=DAYS.clip(upper=100 + 30 * RANDOM_CODES),
        treatment_outcome_first_course=np.where(COHORT.index % 2, "Stable", "Progressive"),
    )
    assert list(assert_reads_deaths(draft).study.predictors) == ["age", "TRT01P"]


def test_draft_text_shows_the_levels_of_a_guessed_encoding():
    draft = create_draft(ROOT / "tests/data/cases/21_encoding_gbk/patients.csv")
    assert "`encoding` key" in draft.warnings[0]
    assert "'ÄÐ'" in draft.warnings[0]
    assert "'ÄÐ'" in draft.text.partition("\n[data]")[0]


@pytest.mark.parametrize(
    ("name", "codes"), [("ecog_change", [-1, 0, 1]), ("copy_number", [-1, 0, 2]), ("x", [-1, 1, 1])]
)
def test_minus_one_is_a_value_of_a_signed_score(name, codes):
    values = np.take(codes, RANDOM_CODES)
    ready = prepared(build_study(COHORT.assign(**{name: values}), ["cox"], predictors=[name]))
    np.testing.assert_array_equal(ready.cohort.values[name], values)


def test_measurements_next_to_a_heap_are_not_drafted_as_missing(tmp_path):
    scores = np.minimum(20 + COHORT.index % 100, 99)
    draft = draft_columns(tmp_path, os_months=MONTHS, death=COHORT.death, score=scores)
    assert tomllib.loads(draft.text)["columns"]["score"]["missing"] == [99]


def test_missing_status_suggests_exclusion_before_censoring():
    table = COHORT.assign(death=COHORT.death.where(COHORT.index > 40))
    with pytest.raises(InputError, match=r"no status.*\[\[exclude\]\].*Only if"):
        colocast.check(build_study(table, ["cox"]))


def test_check_escapes_control_characters_and_truncates_levels():
    sites = np.array(["\x1b[31mleft", "right", "x" * 5000])[RANDOM_CODES]
    text = colocast.check(build_study(COHORT.assign(site=sites), ["cox"], predictors=["site"]))
    assert "\\x1b[31mleft" in text
    assert "\x1b" not in text
    assert len(text) < MAX_MESSAGE_LENGTH


def test_check_bounds_the_number_and_length_of_notices():
    levels = np.where(COHORT.index < 2, "rare", np.array(["a", "b", "c"])[RANDOM_CODES])
    names = [f"{index}_{'long' * 300}" for index in range(35)]
    rng = np.random.default_rng(2)
    table = COHORT.assign(**{name: rng.permutation(levels) for name in names})
    study = build_study(table, ["shrunken_cox"], predictors=names)
    assert max(map(len, prepared(study).notices)) <= 1000
    assert "more, which the report lists" in colocast.check(study)


def test_seer_competing_cause_is_named_death_from_other_causes():
    draft = create_draft(ROOT / "tests/data/cases/35_seer_age_with_unit/patients.csv")
    text = " ".join(colocast.check(tomllib.loads(draft.text)).split())
    assert "death from other causes 16 " in text
