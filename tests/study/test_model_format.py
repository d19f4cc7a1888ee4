"""The model format has its own schema, and tells a damaged file from a bug in the program."""

import copy
import json
from dataclasses import dataclass, replace
from typing import Annotated

import pandas as pd
import pytest
from pydantic import Field
from support import ROOT

import colocast
from colocast import InputError
from colocast.core.state import from_plain, to_plain
from colocast.features.inputs import Inputs
from colocast.models.registry import KINDS
from colocast.report import terms
from colocast.study import model_file
from colocast.study.model_format.kind_schemas import KIND_SCHEMAS
from colocast.study.model_format.migrations import migrate_document
from colocast.study.model_format.validation import describe_schema_errors

STORED = ROOT / "tests/stored"
FILES = sorted(STORED.glob("*/*.colocast"))
CURRENT_FILES = [path for path in FILES if path.parent.name == "format_4"]
USER_KEYED = (".percentages", ".coefficients.sex", ".predictors", ".columns", "events")


def get_test_id(path):
    return f"{path.parent.name}/{path.stem}"


def load_document(document, tmp_path):
    (tmp_path / "edited.colocast").write_bytes(model_file.pack(document))
    return colocast.load(tmp_path / "edited.colocast")


def list_mappings(node, path=""):
    """Yield every mapping with its path. Of a list, only the first item is visited."""
    if isinstance(node, dict):
        yield path, node
        for key, child in node.items():
            yield from list_mappings(child, f"{path}.{key}")
    elif isinstance(node, list) and node:
        yield from list_mappings(node[0], f"{path}.0")


def test_every_kind_has_a_schema_and_a_stored_model_of_the_current_format():
    assert KIND_SCHEMAS.keys() == KINDS.keys()
    assert {model_file.unpack(path)["kind"] for path in CURRENT_FILES} == KINDS.keys()


@pytest.mark.parametrize(
    "path", [STORED / f"format_{version}/markers.colocast" for version in (2, 4)], ids=get_test_id
)
def test_renamed_key_is_an_error_that_names_it(path, tmp_path):
    document = model_file.unpack(path)
    recipe = document["state"]["inputs"]["recipe"]
    recipe["slope_damping"] = recipe.pop("damping")
    expected = "'state.inputs.recipe.damping' is missing.*slope_damping' is unknown"
    with pytest.raises(InputError, match=expected):
        load_document(document, tmp_path)


@pytest.mark.parametrize("path", CURRENT_FILES, ids=get_test_id)
def test_every_key_is_required_and_no_other_is_allowed(path):
    document = model_file.unpack(path)
    del document["checksum"]
    names = {*document["schema"]["columns"], *document["state"]["causes"], "cea"} - {"recurrence"}
    assert describe_schema_errors(document) == ""
    for location, mapping in list(list_mappings(document)):
        # These are keyed by the user's names, which the checksum protects.
        if mapping.keys() & names or not mapping or location.endswith(USER_KEYED):
            continue
        mapping["surplus"] = 1
        assert describe_schema_errors(document), location
        del mapping["surplus"]
        for key in list(mapping):
            value = mapping.pop(key)
            assert describe_schema_errors(document), (location, key)
            mapping[key] = value


@pytest.mark.parametrize(
    "edit",
    [
        lambda document: document["state"]["inputs"]["recipe"].update(damping=0.5),
        lambda document: document["domain"]["numbers"].pop("age"),
        lambda document: document["state"]["fits"][0]["coef"].fill(0),
        lambda document: document.pop("checksum"),
    ],
)
def test_changed_value_is_an_error(edit, tmp_path):
    document = model_file.unpack(STORED / "format_4/markers.colocast")
    assert load_document(document, tmp_path).kind == "landmark_cox"
    edit(document)
    with pytest.raises(InputError, match="does not match its checksum"):
        load_document(document, tmp_path)


@pytest.mark.parametrize("path", FILES, ids=get_test_id)
def test_saving_again_gives_the_same_model_and_stores_no_sentence(path, tmp_path):
    model = colocast.load(path)
    model.save(tmp_path / "again.colocast")
    again = colocast.load(tmp_path / "again.colocast")
    assert json.dumps(again.card()) == json.dumps(model.card())
    document = model_file.unpack(tmp_path / "again.colocast")
    del document["provenance"], document["schema"]
    for location, mapping in list_mappings(document):
        assert not [text for text in mapping.values() if isinstance(text, str) and " " in text], (
            location
        )


def test_migration_keeps_the_whole_record():
    document = model_file.unpack(STORED / "format_3/landmark_cox.colocast")
    about = colocast.load(STORED / "format_3/landmark_cox.colocast").card()["about"]
    stored = copy.deepcopy(document["record"])
    for key in ("events", "validation", "colocast_version"):
        assert about[key] == stored[key]
    assert list(about["cohort"]) == stored["cohort"]
    assert list(about["calibration"]) == stored["calibration"]
    performance = pd.DataFrame(about["performance"]).drop(columns="validation")
    pd.testing.assert_frame_equal(performance, pd.DataFrame(stored["performance"]))
    migrate_document(document)
    assert (document["format_version"], document["record"]["validation"]) == (4, "holdout")


@pytest.mark.parametrize("version", [2, 4])
def test_rewording_the_report_does_not_change_a_saved_model(version, monkeypatch):
    reworded = terms.VALIDATIONS["apparent"]._replace(phrase="in the development data")
    monkeypatch.setitem(terms.VALIDATIONS, "apparent", reworded)
    about = colocast.load(STORED / f"format_{version}/markers.colocast").card()["about"]
    assert (about["apparent_only"], about["validation"]) == (True, "in the development data")


@pytest.mark.parametrize(
    ("version", "bug"), [(2, AttributeError), (2, TypeError), (4, KeyError), (4, ValueError)]
)
def test_bug_in_the_program_is_not_reported_as_a_damaged_file(version, bug, monkeypatch):
    def raise_bug(*_):
        raise bug("a bug")

    monkeypatch.setattr(Inputs, "transform", raise_bug)
    with pytest.raises(bug, match="a bug"):
        colocast.load(STORED / f"format_{version}/markers.colocast")


def test_model_that_departs_from_the_schema_is_not_written():
    @dataclass(frozen=True)
    class RenamedProvenance:
        name: str

    model = colocast.load(STORED / "format_4/logistic.colocast")
    with pytest.raises(RuntimeError, match=r"'provenance\.title' is missing"):
        replace(model, provenance=RenamedProvenance("study")).to_bytes()


def test_alias_lets_a_field_be_renamed_without_changing_its_key():
    @dataclass(frozen=True)
    class Settings:
        slope_damping: Annotated[float, Field(alias="damping")]

    assert to_plain(Settings(0.5)) == {"damping": 0.5}
    assert from_plain(Settings, {"damping": 0.5}) == Settings(0.5)
