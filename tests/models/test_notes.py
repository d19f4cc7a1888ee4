"""Notes and cautions are for clinicians: labels in words, and no advice on the study file."""

import pytest
from studies import COX, QUICK_FOREST, colon_study, marker_study
from support import colon

import colocast
from colocast.report.cautions import run_warnings

PATIENT = {"age": 60, "stage": "III"}


@pytest.fixture(scope="module")
def models():
    study = marker_study(
        colocast.simulate_markers(400),
        markers={"entry": {"preoperative": True}},
        columns={"cea": {"label": "CEA"}, "age": {"label": "age at surgery"}},
        models={"both": COX, "cea": COX | {"markers": "cea"}, "none": COX | {"markers": []}},
    )
    return colocast.run(study).models


def test_notes_name_columns_and_marker_summaries_by_their_labels(models):
    visits = [{"day": day, "cea": cea} for day, cea in ((-5, 1e-6), (40, 50), (300, 1e-6))]
    notes = models["cea"].predict(PATIENT | {"age": 5}, visits, "12m", "3y").note.item().split("; ")
    assert [note.partition(" is outside")[0] for note in notes if " is outside" in note] == [
        "age at surgery",
        "CEA (latest value)",
        "CEA (change a year)",
        "course of CEA",
    ]
    note = models["cea"].predict(PATIENT | {"age": None}, [], "12m", "3y").note.item()
    assert "age at surgery was missing" in note
    assert "CEA has no measurement yet" in note


@pytest.mark.parametrize("name", ["both", "cea", "none"])
def test_a_model_opens_whichever_of_the_entry_rules_markers_it_uses(models, name, tmp_path):
    models[name].save(tmp_path / "m.colocast")
    visits = None if name == "none" else [{"day": 40, "cea": 2, "ca199": 10}]
    note = colocast.load(tmp_path / "m.colocast").predict(PATIENT, visits, "12m", "3y").note.item()
    assert ("left out patients like this one" in note) == (name != "none")


@pytest.mark.parametrize(
    ("patients", "model", "caution", "advice"),
    [
        (929, {"kind": "multistate_cure", "cured_after": "5y"}, "recurred later", "`cured_after`"),
        (30, QUICK_FOREST, "never split", "`min_samples_leaf`"),
    ],
)
def test_advice_is_for_the_study_and_not_for_the_calculator(patients, model, caution, advice):
    result = colocast.run(colon_study(colon().head(patients), models={"m": model}))
    cautions = " ".join(result.models["m"].card()["about"]["cautions"])
    assert caution in cautions
    assert "`" not in cautions
    assert advice in " ".join(run_warnings(result.contents))
    assert "advice_m" not in result.tables
