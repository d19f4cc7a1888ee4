"""What a draft settles from the evidence, what it asks, and what it leaves out."""

import subprocess
import sys
import tomllib

import numpy as np
import pandas as pd
import pytest
from cohort_factory import PREDICTORS, build_study, generate_cohort
from studies import prepared, simulated_study
from support import ROOT

import colocast
from colocast import InputError
from colocast.study.demos import write_demo
from colocast.study.drafting import create_draft
from colocast.study.drafting.terms import parse_column_terms

CASES = ROOT / "tests/data/cases"
COHORT = generate_cohort(400, seed=4)
BASELINE = COHORT[["id", *PREDICTORS]]
DEATH_MONTHS = (COHORT.death_days / 30.4375).round(1)


def draft_case(number):
    return create_draft(next(CASES.glob(f"{number}_*/patients.*")))


def draft_table(table, directory, **options):
    table.to_csv(directory / "export.csv", index=False)
    return create_draft(directory / "export.csv", **options)


def prepare_draft(draft):
    return prepared(tomllib.loads(draft.text))


def count_events(draft):
    events = prepare_draft(draft).cohort.events
    return {name: follow_up.happened.sum() for name, follow_up in events.items()}


def check_draft(draft):
    return " ".join(colocast.check(tomllib.loads(draft.text)).split())


def answer_questions(draft, **answers):
    assert {question.topic for question in draft.questions} == answers.keys()
    for question in draft.questions:
        assert answers[question.topic] in question.options
        draft = draft.answer_question(question, answers[question.topic])
    return draft


def generate_hospital_export(patient_count=600):
    """Return a cohort with columns that follow recurrence, and a second identifier."""
    rng, cohort = np.random.default_rng(21), generate_cohort(patient_count, 21)
    has_recurred, draws = cohort.recurrence == 1, rng.random((4, patient_count))
    sites = rng.choice(["liver", "lung", "peritoneum"], patient_count)
    return cohort.assign(
        palliative_chemo=np.where(has_recurred & (draws[0] < 0.65), "yes", "no"),
        liver_resection=np.where(has_recurred & (draws[1] < 0.25), "yes", "no"),
        metastasis_site=np.where(has_recurred & (draws[2] < 0.8), sites, "none"),
        ct_scan_count=rng.poisson(1 + cohort.recurrence_days / 200),
        adjuvant_completed=np.where((cohort.recurrence_days > 200) & (draws[3] < 0.5), "yes", "no"),
        hospital_number=rng.choice(np.arange(4_000_000, 9_000_000), patient_count, replace=False),
    )


def test_operating_time_is_never_taken_for_follow_up():
    draft = draft_case(11)
    with pytest.raises(InputError, match=r"Which column holds the time to death.*'interval'"):
        check_draft(draft)
    draft = answer_questions(draft, time="interval", time_unit="months")
    assert "death 47 3.4 years 16.1% 40.6%" in check_draft(draft)
    assert "interval" not in prepare_draft(draft).study.predictors


def test_codes_1_and_2_are_asked_about_and_block_a_run():
    draft = draft_case(12)
    with pytest.raises(InputError, match=r"Which code of 'status'.*'1': 73; '2': 47"):
        colocast.run(tomllib.loads(draft.text))
    assert count_events(answer_questions(draft, event_code="2")) == {"event": 47}


@pytest.mark.parametrize(("number", "event"), [(13, "event"), (32, "death"), (34, "death")])
def test_known_layouts_and_labels_run_unedited(number, event):
    draft = draft_case(number)
    assert f"{event} 47 3.4 years 16.1% 40.6%" in check_draft(draft)
    assert [name.lower() for name in prepare_draft(draft).study.predictors] == [
        "age",
        "sex",
        "nodes",
    ]


def test_seer_deaths_of_other_causes_compete():
    ready = prepare_draft(draft_case(35))
    assert np.bincount(ready.outcome.cause).tolist() == [73, 31, 16]
    assert ready.cohort.values["Age recode with single ages and 90+"][0] == 80


def test_cdisc_data_set_with_two_parameters(tmp_path):
    subjects = BASELINE.rename(columns={"id": "USUBJID"}).assign(AVALU="MONTHS")
    has_progressed = COHORT.recurrence | COHORT.death
    table = pd.concat(
        [
            subjects.assign(
                PARAMCD="PFS", AVAL=COHORT.recurrence_days / 30, CNSR=1 - has_progressed
            ),
            subjects.assign(PARAMCD="OS", AVAL=DEATH_MONTHS, CNSR=1 - COHORT.death),
        ]
    )
    ready = prepare_draft(draft_table(table, tmp_path))
    assert np.array_equal(ready.outcome.cause, COHORT.death)
    assert np.allclose(ready.outcome.days, COHORT.death_days, atol=2)
    assert ready.study.predictors == tuple(PREDICTORS)


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"survived_30d": np.where(COHORT.death_days < 400, "no", "yes")}, {"death": 28}),
        (
            {"survival_months": DEATH_MONTHS, "survived": np.where(COHORT.death, "no", "yes")},
            {"death": 146},
        ),
        (
            {"DFS_days": COHORT.recurrence_days, "DFS": COHORT.recurrence | COHORT.death},
            {"dfs_event": 192},
        ),
        (
            {
                "DFS_days": COHORT.recurrence_days,
                "DFS_event": COHORT.recurrence | COHORT.death,
                "OS_months": DEATH_MONTHS,
                "OS_event": COHORT.death,
            },
            {"death": 146},
        ),
    ],
)
def test_endpoints_keep_their_meanings(tmp_path, columns, expected):
    draft = draft_table(BASELINE.assign(**columns), tmp_path)
    assert count_events(draft) == expected
    assert prepare_draft(draft).study.predictors == tuple(PREDICTORS)


def test_the_few_patients_without_an_outcome_are_excluded_by_a_rule(tmp_path):
    table = BASELINE.assign(os_months=DEATH_MONTHS.mask(COHORT.index < 3), dead=COHORT.death)
    assert "3 excluded, leaving 397" in check_draft(draft_table(table, tmp_path))


def test_follow_up_columns_are_left_out_and_immortal_time_is_asked_about(tmp_path):
    draft = draft_table(generate_hospital_export(), tmp_path)
    assert [question.key for question in draft.questions] == [
        ("columns", "adjuvant_completed", "known_from")
    ]
    omitted, later = (answer_questions(draft, known_from=answer) for answer in ("omit", "6m"))
    assert prepare_draft(omitted).study.predictors == tuple(PREDICTORS)
    assert list(prepare_draft(later).cohort.known_at) == ["adjuvant_completed"]


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        ("palliative_chemo", "only in patients who had recurrence"),
        ("liver_resection", "only in patients who had recurrence"),
        ("metastasis_site", "only in patients who had recurrence"),
        ("ct_scan_count", "grows with the length of follow-up"),
        ("adjuvant_completed", "carries immortal time"),
    ],
)
def test_a_written_study_with_a_follow_up_column_is_refused_under_any_name(column, expected):
    table = generate_hospital_export().rename(columns={column: "x"})
    with pytest.raises(InputError, match=f"column 'x' .*{expected}"):
        colocast.check(build_study(table, ["cox"], [*PREDICTORS, "x"]))


@pytest.mark.parametrize(("start_days", "question_count"), [(0, 0), (60, 1)])
def test_a_treatment_is_asked_about_unless_it_shares_the_earliest_events(
    tmp_path, start_days, question_count
):
    is_treated = (COHORT.recurrence_days > start_days) & (COHORT.index % 5 > 0)
    draft = draft_table(COHORT.assign(adjuvant_chemo=is_treated), tmp_path)
    assert len(draft.questions) == question_count


def test_a_column_that_contains_every_early_death_is_asked_about(tmp_path):
    table = BASELINE.assign(death_1y=COHORT.death & (COHORT.death_days < 365), v3=COHORT.death)
    (question,) = draft_table(table, tmp_path).questions
    assert question.key == ("columns", "v3", "known_from")


@pytest.mark.parametrize(
    ("name", "label", "expected"),
    [
        ("v12", "Survival time in months", (True, "death", "months")),
        ("time", "Operating time (minutes)", (False, None, None)),
        ("os_time", "months", (True, "death", "months")),
        ("referral", "days", (False, None, "days")),
        ("cea", "Follow-up", (False, None, None)),
        ("dfs", "Time to recurrence (days)", (True, "recurrence", "days")),
    ],
)
def test_a_label_is_combined_with_the_name(name, label, expected):
    terms = parse_column_terms(name, label)
    assert (terms.is_exact, terms.endpoint, terms.unit) == expected


def test_t_stage_is_not_a_time_and_the_last_contact_is(tmp_path):
    start = pd.Series(pd.Timestamp("2005-03-14") + pd.to_timedelta(COHORT.index, "D"))
    columns = {
        "T": COHORT.index % 4 + 1,
        "Op date": start,
        "Survival": np.where(COHORT.death, "Dead", "Alive"),
        "Last F/U date": start + pd.to_timedelta(COHORT.death_days, "D"),
    }
    ready = prepare_draft(draft_table(BASELINE.assign(**columns), tmp_path))
    assert np.array_equal(ready.outcome.days, COHORT.death_days)
    assert ready.cohort.schema.columns["T"].levels == ("1", "2", "3", "4")


def test_three_numeric_codes_are_settled_by_two_answers(tmp_path):
    cause = np.where(COHORT.recurrence, 1, 2 * COHORT.death)
    draft = draft_table(BASELINE.assign(days=COHORT.recurrence_days, status=cause), tmp_path)
    for question, answer in zip(draft.questions, "12", strict=True):
        draft = draft.answer_question(question, answer)
    assert np.array_equal(prepare_draft(draft).outcome.cause, cause)


def test_a_baseline_factor_with_almost_certain_early_events_is_kept():
    rng, cohort = np.random.default_rng(0), generate_cohort(600)
    is_stage_4 = rng.random(600) < 0.15
    days = np.minimum(np.ceil(rng.exponential(250, 600)), cohort.death_days)
    table = cohort.assign(
        stage_4=is_stage_4,
        recurrence=np.where(is_stage_4, 1, cohort.recurrence),
        recurrence_days=np.where(is_stage_4, days, cohort.recurrence_days),
    )
    assert "No problems" in colocast.check(build_study(table, ["cox"], ["age", "stage_4"]))


@pytest.mark.parametrize(
    ("name", "levels"),
    [
        ("stage", ["Stage 0", "Stage I", "Stage IIA", "Stage IIB", "Stage III", "Stage IV"]),
        ("pT", ["Tis", "T1", "T2", "T3", "T4a", "T4b", "TX"]),
        ("grade", ["Well differentiated", "Moderately differentiated", "Poorly differentiated"]),
        ("risk", ["low", "intermediate", "high"]),
        ("t_stage", ["1", "2", "3", "4"]),
        ("pN", ["0", "1", "2"]),
    ],
)
def test_stages_and_grades_are_ordered_categories(tmp_path, name, levels):
    values = np.random.default_rng(0).choice([*levels, levels[-2]], len(COHORT))
    draft = draft_table(COHORT.assign(**{name: values}), tmp_path)
    assert tomllib.loads(draft.text)["columns"][name]["levels"] == levels


def test_markers_are_drafted_and_listed_by_check(tmp_path):
    rng = np.random.default_rng(0)
    visits = pd.DataFrame({"id": COHORT.id.repeat(3), "months": [0, 3, 6] * len(COHORT)})
    visits["ca199"] = rng.lognormal(3, 1, len(visits)).round(1)
    visits.to_csv(tmp_path / "visits.csv", index=False)
    draft = draft_table(COHORT, tmp_path, markers=tmp_path / "visits.csv")
    assert tomllib.loads(draft.text)["markers"]["columns"] == {"ca199": {"log": True}}
    assert "cox: age, sex, stage, cea; markers ca199" in check_draft(draft)
    assert prepare_draft(draft).cohort.markers["ca199"].days.max() == pytest.approx(182.625)


def test_a_redcap_export_is_its_own_table_of_visits():
    export = CASES / "43_redcap_longitudinal/redcap.csv"
    account = check_draft(create_draft(export, markers=export))
    assert "death 110 " in account
    assert "cox: age, sex, nodes; markers cea " in account


def test_a_guessed_encoding_is_written_and_reported():
    draft = create_draft(ROOT / "tests/data/registry_export.csv")
    assert "encoding" in tomllib.loads(draft.text)["data"]
    assert "--encoding" in draft.warnings[0]


def test_running_a_table_says_to_draft_a_study(tmp_path):
    with pytest.raises(InputError, match=r"colocast init .*export\.xlsx"):
        colocast.run(tmp_path / "export.xlsx")
    command = [sys.executable, "-m", "colocast", "run", "export.xlsx"]
    completed = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (completed.returncode, "colocast init export.xlsx" in completed.stderr) == (2, True)


def test_check_opens_with_counts_follow_up_and_risks():
    # Ten patients: deaths on days 100, 200 and 500, and seven censored on day 1,461.
    # The risk is 2/10 at one year and 3/10 at three. Three copies give enough events.
    table = pd.DataFrame(
        {"days": [100, 200, 500, *[1461] * 7] * 3, "dead": ([1] * 3 + [0] * 7) * 3}
    )
    study = {
        "data": {"patients": table.assign(age=np.arange(50, 80)), "time_rounding": "none"},
        "events": {"death": {"time": "days", "status": "dead", "terminal": True}},
        "predict": {"event": "death", "predictors": ["age"], "horizons": ["1y", "3y"]},
        "models": {"cox": {"kind": "landmark_cox"}},
    }
    sections = [" ".join(section.split()) for section in colocast.check(study).split("\n\n")]
    assert sections[1].endswith("Risk at 1y Risk at 3y death 9 4.0 years 20.0% 30.0%")
    assert sections[2] == "Inputs of cox: age"


def test_a_chance_gap_in_one_of_three_events_is_not_immortal_time(tmp_path):
    assert "dehiscence" in prepared(write_demo("rectal", tmp_path)).cohort.values


def test_late_cancer_deaths_of_a_low_stage_are_not_immortal_time():
    for seed in range(10):
        assert (
            "stage" in prepared(simulated_study(colocast.simulate_cohort(seed=seed))).cohort.values
        )
