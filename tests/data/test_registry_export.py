"""The colon trial as an Italian hospital would export it."""

from pathlib import Path

import pytest
from pandas.testing import assert_frame_equal
from studies import COX, QUICK_FOREST, assert_same_cohort, colon_study, prepared

import colocast
from colocast import InputError

EXPORT = Path(__file__).with_name("registry_export.csv")
NAMES = {
    "Età": "age",
    "Sesso": "sex",
    "Terapia": "treatment",
    "Occlusione": "obstruction",
    "Perforazione": "perforation",
    "Linfonodi positivi": "positive_nodes",
    "Grado": "differentiation",
    "Estensione": "extent",
}
MODELS = {"models": {"cox": COX, "forest": QUICK_FOREST}, "validation": {"folds": 2}}


def italian_study(patients=EXPORT):
    study = colon_study(
        columns={"Sesso": {"recode": {"M": "male", "F": "female"}}},
        events={
            "recurrence": {"time": "Data recidiva"},
            "death": {"time": "Data decesso", "terminal": True},
        },
        predict={"predictors": list(NAMES)},
        **MODELS,
    )
    clock = {"origin": "Data intervento", "last_seen": "Ultimo contatto"}
    return study | {"data": {"patients": patients, "id": "Codice", **clock}}


def test_the_export_gives_the_same_results_as_the_clean_table():
    clean = colon_study(predict={"predictors": list(NAMES.values())}, **MODELS)
    assert_same_cohort(prepared(italian_study()), prepared(clean))
    found, expected = colocast.run(italian_study()), colocast.run(clean)
    assert_frame_equal(found.performance, expected.performance, check_exact=True)
    risks = found.models["forest"].predict(EXPORT)
    assert risks.id[0] == "00001"
    assert risks.risk.equals(expected.models["forest"].predict(clean["data"]["patients"]).risk)


def test_a_date_before_surgery(tmp_path):
    (tmp_path / "e.csv").write_bytes(EXPORT.read_bytes().replace(b"13/09/1989", b"13/09/1979", 1))
    with pytest.raises(
        InputError, match=r"'Data recidiva': a date before 'Data intervento'.*row 5"
    ):
        prepared(italian_study(tmp_path / "e.csv"))


def test_dates_without_an_origin_are_never_taken_for_durations():
    study = italian_study()
    del study["data"]["origin"]
    with pytest.raises(InputError, match="`origin"):
        prepared(study)
