"""No table describes one to four patients, directly or by subtraction."""

import numpy as np
import pandas as pd
import pytest
from cohort_factory import PREDICTORS, build_study, generate_cohort
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from studies import marker_study

import colocast
from colocast.numerics.suppression import SUPPRESSED_NOTE, is_small
from colocast.report.document import Details, TextTable
from colocast.report.sections import write_document
from colocast.report.suppression import SUPPRESSED_MARK, SUPPRESSION_FOOTNOTE

YEAR = 365.25
OUTCOME_COLUMNS = ["recurrence_days", "recurrence", "death_days", "death"]
SMALL_LABELS = {"signet ring", "signet ring vs adenocarcinoma", "tiny centre", "2009"}
COUNT_COLUMNS = ["patients", "group_size", "at_risk"]
ESTIMATE_COLUMNS = ["events", "percent", "estimate", "lower", "upper", "p", "risk", "observed"]


@pytest.fixture(scope="module")
def cohort():
    """Patient 0 alone has signet-ring histology; 1-2 a centre; 3-5 a year; 6-7 no recorded sex."""
    table = generate_cohort(401, 5)
    table["histology"] = np.where(table.index % 5 == 4, "mucinous", "adenocarcinoma")
    table["centre"] = np.resize(["north", "south", "west"], len(table))
    table["year"] = np.resize([2010, 2011], len(table))
    table["volume"] = np.random.default_rng(0).choice(np.arange(4e6, 9e6), len(table), False)
    table.loc[0, ["histology", *OUTCOME_COLUMNS]] = ["signet ring", 512, 1, 900, 1]
    table.loc[1:2, "centre"], table.loc[3:5, "year"] = "tiny centre", 2009
    table.loc[6:7, "sex"] = None
    return table


def run_study(cohort, model="cox", **validation):
    validation = {"folds": 2, "period": "year", "subgroups": ["histology", "sex"]} | validation
    predictors = ["histology", "volume", *PREDICTORS]
    report = {"explain": True, "groups": ["histology", "sex", "stage"]}
    study = build_study(cohort, [model], predictors, validation=validation, report=report)
    study["data"]["imputations"] = 0
    if model == "logistic":
        study["trends"] = {"time": "year", "outcomes": ["recurrence"], "by": "centre"}
    return colocast.run(study, jobs=1)


@pytest.fixture(scope="module")
def result(cohort):
    return run_study(cohort, centre="centre", cutoffs=[0.2, 0.3])


@pytest.fixture(scope="module", params=["cox", "logistic", "validate"])
def tables(request, cohort, result):
    if request.param == "validate":
        other = cohort.assign(age=cohort.age + 1)
        options = {"subgroups": ["histology", "centre"], "period": "year", "jobs": 1}
        return colocast.validate(result.models["cox"], other, **options).tables
    if request.param == "logistic":
        return run_study(cohort, "logistic", centre="centre").tables
    return result.tables


def list_report_tables(blocks):
    for block in blocks:
        if isinstance(block, Details):
            yield from list_report_tables(block.blocks)
        elif isinstance(block, TextTable):
            yield block


def test_no_table_has_a_number_for_a_small_group(tables):
    checked = set()
    for name, table in tables.items():
        assert not is_small(table.filter(COUNT_COLUMNS).to_numpy(float, na_value=np.nan)).any(), (
            name
        )
        rows = table[table.astype(str).isin(SMALL_LABELS).any(axis=1)].filter(
            ["patients", *ESTIMATE_COLUMNS]
        )
        # There, the counts are those of all patients with a value.
        rows = rows.drop(columns=["patients", "events"] if name == "univariable" else [])
        assert rows.isna().all(axis=None), name
        checked |= {name} if len(rows) else set()
    assert checked >= {"cohort", "univariable", "effects", "subgroups", "drift"}


def test_subtraction_from_the_totals_leaves_no_small_group(tables):
    keys = ["validation", "landmark", "horizon"]
    totals = tables["performance"].query("event == 'recurrence' and metric == 'auc'")
    totals = totals[totals.validation != "leave_centre_out"].set_index(keys[1:]).patients
    totals = totals.groupby(keys[1:]).first()
    for name in {"subgroups", "centres", "drift"} & tables.keys():
        table = tables[name].query("metric == 'observed_expected'")
        for _, rows in table.groupby(keys + ["variable"] * (name == "subgroups")):
            remainder = totals[rows.landmark.iloc[0], rows.horizon.iloc[0]] - rows.patients.sum()
            assert remainder >= 5, name
    for _, rows in tables["cohort"].query("group != 'all'").groupby(["predictor", "group"]):
        assert not is_small(rows.group_size.iloc[0] - rows.patients.sum())
        assert not is_small(
            rows.group_size.iloc[0] - rows.patients.sum() - rows.missing.sum() / len(rows)
        )
    assert tables["univariable"].query("predictor == 'sex'").events.isna().all()


def test_odds_ratio_of_the_complementary_level_is_suppressed(tables):
    row = tables["univariable"].query("contrast == 'mucinous vs adenocarcinoma'").iloc[0]
    assert np.isnan(row.estimate) == (row.measure == "odds_ratio")


def test_description_is_the_same_whichever_outcome_the_rare_patient_had(cohort, result):
    other = cohort.query("histology == 'mucinous' and recurrence == 0 and death == 0").index[0]
    swapped = cohort.copy()
    swapped.loc[[0, other], "histology"] = ["mucinous", "signet ring"]
    swapped_tables = run_study(swapped).tables
    for name in ("cohort", "group_curves", "group_tests", "incidence_curves", "observed_risks"):
        assert_frame_equal(swapped_tables[name], result.tables[name])


def test_no_table_has_a_patients_distinctive_value(cohort, tables):
    for name, table in tables.items():
        numbers = table.select_dtypes("number").to_numpy(float, na_value=np.nan)
        assert not np.isin(numbers, cohort.volume).any(), name


def test_curves_pool_five_events_between_the_whole_years(cohort, result):
    recurred = cohort[cohort.recurrence == 1]
    curves = result.tables["group_curves"].query("curve == 'recurrence' and variable == 'stage'")
    overall = result.tables["incidence_curves"].query("event == 'recurrence' and landmark == ''")
    series = [(overall.days, recurred)]
    for stage, rows in curves.groupby("group"):
        # The whole cohort's curve minus a group's is the curve of the other patients.
        assert rows.days.isin(overall.days).all()
        series += [(rows.days, recurred.query(f"stage {op} '{stage}'")) for op in ("==", "!=")]
    for days, patients in series:
        counts = np.diff(np.searchsorted(np.sort(patients.recurrence_days), days, side="right"))
        assert (counts[np.diff(days) < YEAR] >= 5).all()
        assert set(YEAR * np.arange(6)) <= set(days)
    assert len(overall) > 20


def test_decision_thresholds_are_five_patients_apart(cohort, result):
    run = result.predictions["cox"][0]
    keys = [(q.event, q.landmark.text, q.horizon.text) for q in run.questions]
    risks = np.sort(run.risks[0, :, keys.index(("recurrence", "0y", "1y"))])
    thresholds = (
        result.tables["decision_curve"].query("landmark == '0y' and horizon == '1y'").threshold
    )
    assert not is_small(np.diff(np.searchsorted(risks, [0, *thresholds, 1], side="right"))).any()
    assert len(thresholds) > 25


def test_roc_area_is_the_within_fold_auc(result):
    keys = "validation == 'cross_validation' and event == 'recurrence' and horizon == '3y'"
    aucs = result.performance.query(f"{keys} and metric == 'auc'").set_index("landmark").estimate
    for landmark, rows in result.tables["roc"].query(keys).groupby("landmark"):
        area = np.trapezoid(rows.sensitivity, rows.false_positive_rate)
        assert area == pytest.approx(aucs[landmark], abs=0.01)


def test_large_groups_keep_their_exact_numbers(cohort, result):
    table = result.tables["cohort"].set_index(["predictor", "group"]).sort_index()
    expected = cohort[cohort.recurrence == 1].stage.value_counts().sort_index()
    assert table.loc[("stage", "recurrence")].patients.tolist() == expected.tolist()
    for name in ("age", "cea"):
        quartiles = table.loc[[(name, "all")], ["q1", "median", "q3"]].iloc[0]
        assert_allclose(quartiles, cohort[name].quantile([0.25, 0.5, 0.75]))
    # Nobody is censored within two years, so the incidence is a proportion.
    curves = result.tables["group_curves"].query("curve == 'recurrence' and days == @YEAR")
    has_recurred = (cohort.recurrence == 1) & (cohort.recurrence_days <= YEAR)
    assert_allclose(
        curves.query("variable == 'stage'").estimate, has_recurred.groupby(cohort.stage).mean()
    )
    tests = result.effects.query("predictor == 'histology' and measure == 'global_test'")
    assert tests.p.notna().any()
    assert result.tables["centres"].query("centre != 'tiny centre'").estimate.notna().mean() > 0.5


def test_report_marks_and_explains_what_is_suppressed(result):
    sections = write_document(result.contents).sections
    tables = [table for section in sections for table in list_report_tables(section.blocks)]
    for table in tables:
        cells = {cell for row in table.rows for cell in row}
        assert not {word for cell in cells for word in cell.split()} & {"nan", "None", "<NA>"}
        assert (SUPPRESSION_FOOTNOTE in table.footnotes) == any(SUPPRESSED_MARK in c for c in cells)
    marked = {table.name for table in tables if SUPPRESSION_FOOTNOTE in table.footnotes}
    assert marked >= {"cohort", "univariable", "subgroups", "centres"}


def test_small_outcome_group_is_merged_and_has_no_ratios():
    table = generate_cohort(300, 5)
    died_first = table.index[
        (table.death == 1) & (table.recurrence == 0) & (table.death_days < 900)
    ]
    table.loc[table.recurrence == 0, "death"] = 0
    table.loc[died_first[:2], "death"] = 1
    tables = colocast.run(build_study(table, ["cox"], validation={"folds": 0}), jobs=1).tables
    assert set(tables["cohort"].group) == {
        "all",
        "no event",
        "recurrence or death_without_recurrence",
    }
    for name, column in {"effects": "part", "univariable": "event"}.items():
        is_death = tables[name][column] == "death_without_recurrence"
        assert is_death.any()
        assert ((tables[name].note == SUPPRESSED_NOTE) == is_death).all()


def test_sample_of_three_patients_is_not_described(cohort):
    table = cohort.assign(year=np.where(cohort.index.isin([0, 10, 11]), 2020, 2010))
    validation = {"folds": 0, "holdout": {"column": "year", "after": 2015}}
    result = colocast.run(build_study(table, ["cox"], validation=validation), jobs=1)
    assert "cohorts" not in result.tables
    for table in result.tables.values():
        rows = table[table.isin(["holdout"]).any(axis=1)]
        assert rows.filter(["patients", *ESTIMATE_COLUMNS]).isna().all(axis=None)
    assert result.contents.description.get_event_counts("holdout") == {}
    assert "too few for their outcomes to be shown" in str(write_document(result.contents).sections)


def test_validation_in_three_patients_shows_no_outcome(cohort, result):
    patients = cohort.query("recurrence == 1 and recurrence_days < 900").head(3)
    validated = colocast.validate(result.models["cox"], patients, jobs=1)
    for name in validated.tables.keys() - {"effects", "equation_model", "baseline_model"}:
        columns = validated.tables[name].filter(["patients", "median", *ESTIMATE_COLUMNS])
        assert columns.isna().all(axis=None), name
    assert "3 with recurrence" not in str(write_document(validated.contents))


def test_level_that_is_small_in_the_holdout_is_suppressed_in_the_total_too(cohort):
    table = cohort.assign(year=np.where(cohort.index < 12, 2020, 2010))
    table["histology"] = np.where(table.index % 5 == 4, "mucinous", "adenocarcinoma")
    validation = {"folds": 0, "holdout": {"column": "year", "after": 2015}}
    tables = colocast.run(
        build_study(table, ["cox"], ["histology"], validation=validation), jobs=1
    ).tables
    is_shown = tables["cohorts"].groupby("group").patients.count()
    assert is_shown.to_dict() == {"all": 0, "development": 2, "holdout": 0}


def test_cutoff_above_all_but_two_patients_is_suppressed():
    table = pd.DataFrame({"risk": np.linspace(0.01, 0.9, 100), "event": np.resize([0, 1, 0], 100)})
    tables = colocast.validate_risks(table, cutoffs=[0.5, 0.51, 0.89], jobs=1).tables
    assert tables["classification"].groupby("cutoff").estimate.count().tolist() == [5, 0, 0]
    # 67 controls allow 13 intervals of five.
    assert len(tables["roc"]) == 14
    assert not tables["calibration_curve"].predicted.isin(table.risk).any()


def test_report_is_written_when_every_threshold_is_suppressed(tmp_path):
    table = pd.DataFrame(
        {"risk": np.linspace(0.001, 0.002, 100), "event": np.resize([0, 1, 0], 100)}
    )
    table.loc[:1, "risk"] = 0.99
    result = colocast.validate_risks(table, jobs=1)
    assert "decision_curve" not in result.tables
    assert SUPPRESSION_FOOTNOTE in result.save(tmp_path).read_text(encoding="utf-8")


def test_two_patients_who_fail_the_entry_rule_are_not_described():
    simulated = colocast.simulate_markers()
    measured = simulated.visits.query("day <= 0").dropna().id.unique()[:200]
    patients = simulated.patients[simulated.patients.id.isin(measured)]
    for excluded_count, has_table in ((2, False), (20, True)):
        visits = simulated.visits[simulated.visits.id.isin(measured[excluded_count:])]
        study = marker_study(
            simulated, validation={"folds": 0}, report={"ladder": False, "explain": False}
        )
        study["data"] |= {"patients": patients}
        study["markers"] |= {"file": visits, "entry": {"preoperative": True}}
        tables = colocast.run(study, jobs=1).tables
        assert tables["flow"].excluded.sum() == excluded_count
        assert ("entry" in tables) == has_table
