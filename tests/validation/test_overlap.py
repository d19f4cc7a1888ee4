"""Scores on training patients must be labelled apparent, and those on new patients external."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from cohort_factory import build_study, generate_cohort
from scipy.stats import mannwhitneyu

import colocast
from colocast.core.fingerprint import CohortFingerprint, RecordHashes
from colocast.report.cautions import write_cautions
from colocast.report.verdict import write_verdict

COHORT, NEW_COHORT = generate_cohort(500, seed=1), generate_cohort(500, seed=2)
NEW_COHORT["id"] += "N"


def run_study(cohort=COHORT, model_name="cox", **overrides):
    overrides = {"validation": {"folds": 0}} | overrides
    if model_name == "cox":
        overrides["predict"] = {"landmarks": "0y", "horizons": "3y"}
    return colocast.run(build_study(cohort, [model_name], **overrides), jobs=1)


def get_validation(model, patients):
    (validation,) = colocast.validate(model, patients, jobs=1).performance.validation.unique()
    return validation


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "cox.colocast"
    run_study().models["cox"].save(path)
    return colocast.load(path)


def test_the_training_cohort_is_apparent_in_any_layout(model, tmp_path):
    table = COHORT.sample(frac=1, random_state=0).assign(id=range(500), ward="A").iloc[:, ::-1]
    table.astype({"cea": "float32"}).to_parquet(tmp_path / "export.parquet")
    result = colocast.validate(model, tmp_path / "export.parquet", jobs=1)
    contents, verdict = result.contents, write_verdict(result.contents)
    assert contents.title == "Apparent validation: Simulated cohort"
    assert "scores are apparent" in verdict.choice
    assert not verdict.recommended
    assert any("scores are apparent" in text for text in write_cautions(contents, verdict.model))
    for table in result.tables.values():
        assert not table.isin(["external"]).any(axis=None)


def extend_follow_up(cohort):
    is_new_event = (cohort.recurrence == 0) & (cohort.death == 0) & (cohort.index % 12 == 0)
    return cohort.assign(
        recurrence=cohort.recurrence | is_new_event,
        recurrence_days=cohort.recurrence_days + 300 * (cohort.recurrence + cohort.death == 0),
        death_days=cohort.death_days + 300 * (cohort.death == 0),
    )


@pytest.mark.parametrize(
    ("patients", "expected"),
    [
        (COHORT[1:], "apparent"),
        (COHORT[COHORT.age < 78], "apparent"),
        (pd.concat([extend_follow_up(COHORT), NEW_COHORT[:40]]), "apparent"),
        (NEW_COHORT, "external"),
        # Each column has the training cohort's values, but no row is a training patient.
        (COHORT.assign(age=COHORT.age.to_numpy()[::-1]), "external"),
    ],
    ids=["one_removed", "subset", "later_export", "new", "permuted_column"],
)
def test_overlap_decides_the_label(model, patients, expected):
    assert get_validation(model, patients) == expected


def test_the_studys_own_file_is_apparent_and_its_holdout_is_external():
    table = COHORT.assign(year=np.arange(500) % 2, eligible=np.arange(500) % 5 > 1)
    rules = [{"column": "eligible", "values": "True"}]
    plan = {"folds": 0, "holdout": {"column": "year", "after": 0}}
    model = run_study(table, include=rules, validation=plan).models["cox"]
    selected = table[table.eligible]
    assert model.provenance.patients == 150
    for patients in (table, selected, selected[selected.year == 0]):
        assert get_validation(model, patients[::-1]) == "apparent"
    for patients in (selected[selected.year == 1], table[~table.eligible | (table.year == 1)]):
        assert get_validation(model, patients) == "external"


def test_a_model_without_fingerprints_recognises_the_identical_cohort(model):
    older = replace(model, provenance=replace(model.provenance, fingerprints=()))
    assert get_validation(older, COHORT[::-1]) == "apparent"
    assert get_validation(older, NEW_COHORT) == "external"


def test_independent_cohorts_with_few_distinct_records_are_external():
    options = {"model_name": "logistic", "predictors": ["sex", "stage"]}
    result = run_study(validation={"folds": 0, "external": {"patients": NEW_COHORT}}, **options)
    assert result.contents.validation == "external"
    assert get_validation(result.models["logistic"], NEW_COHORT) == "external"
    assert get_validation(result.models["logistic"], COHORT) == "apparent"


@pytest.mark.parametrize("external", [COHORT[::-1], pd.concat([COHORT[:100], NEW_COHORT])])
def test_a_studys_external_table_with_training_patients_is_not_scored_as_external(external):
    result = run_study(validation={"folds": 0, "external": {"patients": external}})
    assert set(result.performance.validation) == {"apparent"}
    assert result.models["cox"].record.validation == "apparent"
    assert any("patients of the development cohort" in text for text in result.contents.notices)


def create_records(hashes):
    return RecordHashes(hashes, hashes)


def test_the_sketch_does_not_show_whether_one_record_is_a_member():
    hashes = np.random.default_rng(0).integers(2**63, size=600, dtype=np.uint64)
    members = create_records(hashes[:200])
    stored = CohortFingerprint.from_records(members, members)

    def count_differences(candidate):
        # The candidate is put among unrelated records, since a sketch needs several.
        records = create_records(np.append(hashes[400:599], candidate))
        sketch = CohortFingerprint.from_records(records, records).sketch
        return (int(sketch, 16) ^ int(stored.sketch, 16)).bit_count()

    differences = [count_differences(candidate) for candidate in hashes[:400]]
    assert mannwhitneyu(differences[:200], differences[200:]).pvalue > 0.01


def test_the_digest_of_an_enumerable_table_omits_its_rare_records():
    common = np.repeat(np.arange(4, dtype=np.uint64), 50)
    first, second = (create_records(np.append(common, np.uint64(rare))) for rare in (10, 11))
    assert first.digest == second.digest
    assert first.digest != create_records(common[1:]).digest


def test_implausible_values_are_excluded_from_a_validation_or_refused(model):
    patients = NEW_COHORT.assign(age=NEW_COHORT.age.mask(NEW_COHORT.index == 6, 780))
    result = colocast.validate(model, patients, jobs=1)
    assert result.tables["flow"].remaining.tolist() == [500, 499]
    assert any("'age' (row 7)" in text for text in result.contents.notices)
    with pytest.raises(colocast.InputError, match=r"'age'.*check the value and its unit"):
        colocast.validate(model, NEW_COHORT.assign(age=NEW_COHORT.age * 12), jobs=1)
