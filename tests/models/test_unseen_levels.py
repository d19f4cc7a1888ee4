"""A level that only held-out patients have is in the schema, and no model has learned from it."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from studies import COX, colon_study
from support import colon

import colocast
from colocast.validation.plan import updated_name

LEVELS = ["submucosa", "muscle", "serosa", "contiguous"]
MODELS = {"cox": COX, "ridge": COX | {"penalty": "auto"}, "cure": {"kind": "multistate_cure"}}
MODELS["average"] = {"kind": "average", "of": ["cox", "cure"]}


@cache
def without(level):
    table = colon().assign(year=lambda t: 2014 + ((t.extent == level) | (t.id % 5 == 0)))
    study = colon_study(
        table,
        columns={"extent": {"levels": LEVELS}},
        predict={"predictors": ["age", "extent"], "landmarks": ["0y", "1y"], "horizons": "3y"},
        validation={
            "folds": 0,
            "holdout": {"column": "year", "after": 2014},
            "update": "intercept",
        },
        models=MODELS,
    )
    return colocast.run(study)


@pytest.mark.parametrize("table", ["effects", "univariable"])
@pytest.mark.parametrize("level", ["submucosa", "contiguous"])
def test_no_ratio_is_given_for_or_against_it(table, level):
    rows = without(level).tables[table].query("predictor == 'extent' and contrast != ''")
    involved = rows.contrast.str.contains(level)
    assert involved.any()
    assert rows.estimate[involved].isna().all()
    assert (rows.note[involved] != "").all()
    # Only some kinds of death are too rare to have a ratio.
    of_recurrence = ~rows["part" if table == "effects" else "event"].str.contains("death")
    assert rows.estimate[~involved & of_recurrence].notna().all()


@pytest.mark.parametrize("name", [*MODELS, *map(updated_name, MODELS)])
@pytest.mark.parametrize("level", ["submucosa", "contiguous"])
def test_only_its_risks_are_withheld(name, level, tmp_path):
    without(level).models[name].save(tmp_path / "saved.colocast")
    model, patients = colocast.load(tmp_path / "saved.colocast"), pd.DataFrame({"extent": LEVELS})
    for landmark in ("0y", "5m", "1y"):
        risks = model.predict(patients.assign(age=60, id=LEVELS), landmarks=landmark)
        unseen = risks.id == level
        assert risks.loc[unseen, ["risk", "lower", "upper"]].isna().all(axis=None)
        assert risks.note.str.contains("no training patient had this extent").equals(unseen)
        assert (risks.upper - risks.lower)[~unseen & (risks.event == "recurrence")].max() < 0.9


def test_its_states_are_withheld():
    patients = pd.DataFrame(
        {"id": ["unseen", "seen"], "age": 60, "extent": ["submucosa", "serosa"]}
    )
    states = without("submucosa").models["cure"].predict_states(patients, landmarks="0y")
    unseen, seen = states.query("quantity == 'event_free'")[["lower", "upper"]].to_numpy()
    assert np.isnan(unseen).all()
    assert 0.4 < seen[0] < seen[1] < 0.7


def test_a_rare_reference_level_is_not_taken_for_an_absent_one():
    # 27 of 929 patients had a perforation.
    table = colon().assign(wall=lambda t: t.perforation.astype(str).isin(["1", "yes"]))
    table["wall"] = table.wall.map({True: "broken", False: "whole"})
    study = colon_study(
        table,
        columns={"wall": {"levels": ["broken", "whole"]}},
        predict={"predictors": ["wall"], "landmarks": ["0y"], "horizons": "3y"},
    )
    result = colocast.run(study)
    ratios = result.tables["effects"].query("part == 'recurrence' and contrast != ''")
    assert ratios.estimate.between(0.5, 1).tolist() == [True]
    risks = result.models["cox"].predict({"wall": "broken"}).query("event == 'recurrence'")
    assert 0.3 < risks.lower.item() < risks.upper.item() < 0.8
