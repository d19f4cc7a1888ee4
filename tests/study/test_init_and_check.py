"""From a bare table to a study that runs, and the account that `check` gives."""

import tomllib

import numpy as np
import pandas as pd
import pytest
from studies import colon_study, prepared
from support import COLON_CSV, ROOT, colon, shared_file

import colocast
from colocast import InputError


def drafted(path):
    return tomllib.loads(colocast.draft_study(path))


def drafted_from(table, tmp_path):
    table.to_csv(tmp_path / "t.csv", index=False)
    return drafted(tmp_path / "t.csv")


@pytest.mark.parametrize("path", [COLON_CSV, ROOT / "tests/data/registry_export.csv"])
def test_the_draft_for_colon_finds_its_outcomes(path):
    ready = prepared(drafted(path))
    assert ready.outcome.causes == ("recurrence", "death_without_recurrence")
    assert (ready.outcome.days == colon().first_days).all()
    assert (ready.outcome.cause == colon().first_cause).all()
    assert ready.study.schema.id in ("id", "Codice")
    assert "GUESS" in colocast.draft_study(path)


@pytest.mark.parametrize(
    ("name", "causes", "events"),
    [
        ("pbcseq_patients", ("death", "transplant"), 140),
        ("tcga_colorectal", ("progression", "death_without_progression"), 109),
        ("colrec_slovenia", ("death",), 4979),
    ],
)
def test_the_drafts_for_other_cohorts(name, causes, events):
    ready = prepared(drafted(shared_file(f"data/{name}.csv")))
    assert (ready.outcome.causes, np.sum(ready.outcome.cause == 1)) == (causes, events)
    assert "vital_status" not in ready.study.predictors


def test_a_shared_status_in_words(tmp_path):
    ready = prepared(drafted_from(colocast.simulate_cohort(900).patients, tmp_path))
    assert ready.outcome.causes[0] == "relapse"
    assert len(ready.outcome.causes) == 3
    assert ready.study.schema.clock.time_unit == "years"


def test_a_draft_leaves_out_names_and_leaks_and_quotes_any_header(tmp_path):
    table = pd.read_csv(COLON_CSV).rename(columns={"sex": 'sex "at\nbirth"'})
    table["surname"] = [f"Rossi{number}" for number in table.id]
    table["salvage"] = table.recurrence.map({0: "no", 1: "yes"})
    table["positive_nodes"] = table.positive_nodes.fillna(999)
    study = drafted_from(table, tmp_path)
    assert "Rossi" not in colocast.draft_study(tmp_path / "t.csv")
    assert not {"surname", "salvage"} & set(study["predict"]["predictors"])
    assert np.isnan(prepared(study).cohort.values["positive_nodes"]).sum() == 18


def test_a_draft_never_chooses_the_gap(tmp_path):
    table = pd.read_csv(COLON_CSV)
    table["recurrence_days"] -= 20 * (1 - table.recurrence)
    with pytest.raises(InputError, match="max_gap"):
        prepared(drafted_from(table, tmp_path))
    assert 'max_gap = "QUESTION' in colocast.draft_study(tmp_path / "t.csv")


def test_a_table_without_outcomes_still_gets_a_draft(tmp_path):
    assert drafted_from(colon()[["age", "sex"]], tmp_path)["predict"]["predictors"] == [
        "age",
        "sex",
    ]


def test_check_shows_how_each_column_was_read():
    account = " ".join(colocast.check(colon_study()).split())
    assert "positive_nodes number 18 (2%) 0 to 33, median 2" in account
    assert "sex category 0 female 445, male 484" in account
    assert "1y 699 208 15" in account


@pytest.mark.parametrize(
    ("leak", "expected"),
    [
        (
            lambda t: t.recurrence.map({0: "none", 1: "liver"}),
            "almost perfectly who had recurrence",
        ),
        (lambda t: t.age.where(t.death == 1), "whether it is filled in tells who had death"),
        (lambda t: t.death_days // 90, "in step with the time of death"),
    ],
)
def test_a_predictor_that_gives_the_outcome_away(leak, expected):
    table, predictors = colon().assign(x=leak), {"predictors": ["age", "x"]}
    with pytest.raises(InputError, match=f"'x' gives the outcome away: .*{expected}"):
        colocast.check(colon_study(table, predict=predictors))
    assert colocast.check(
        colon_study(table, predict=predictors, columns={"x": {"known_from": "0d"}})
    )


def test_check_lists_problems_of_every_kind_at_once():
    table = colon().assign(x=lambda t: t.recurrence, age=lambda t: t.age.replace(18, 999))
    table.loc[4, "id"], table.loc[9, "death_days"] = 1, -5
    with pytest.raises(InputError) as caught:
        colocast.check(colon_study(table, predict={"predictors": ["x", "age", "sexe", "death"]}))
    for problem in (
        "'x' gives",
        "'999' lies far",
        "mean 'sex'",
        "'death' records",
        "same identifier",
        "negative",
    ):
        assert problem in str(caught.value)


def test_check_flags_missingness_that_predicts_the_outcome():
    study = drafted(shared_file("data/colrec_slovenia.csv"))
    account = " ".join(colocast.check(study).split())
    assert "26% of them had death within 30 days, against 8%" in account
    assert "`missing_level = true` under [columns.stage]" in account
    study["columns"]["stage"]["missing_level"] = True
    assert "unknown 393" in colocast.check(study)
    assert "Warnings" not in colocast.check(study)
