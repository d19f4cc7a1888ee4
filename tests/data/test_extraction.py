"""The warnings and acquisition columns of a table of radiomic features."""

import pandas as pd
import pytest

from colocast.data.extraction import (
    describe_mixed_acquisition,
    format_warning_note,
    list_extraction_warnings,
)
from colocast.data.files.reading import read_table
from colocast.data.schema import Column, FileFormat, Schema

SCHEMA = Schema(columns={"stat_max": Column(extraction="colocast-radiomics-1")})


def list_rows_by_warning(names=("age", "stat_max"), **columns):
    table = read_table(pd.DataFrame(columns).assign(age=60, stat_max=5.0), FileFormat())
    warnings = list_extraction_warnings(table, names, SCHEMA)
    return {text: rows.nonzero()[0].tolist() for text, rows in warnings}


def test_each_warning_is_listed_with_its_rows():
    notes = [
        "SUV from Bq/mL.",
        "SUV from Bq/mL. Warning: the dose was read as MBq. Warning: Split. Check it.",
        None,
        "Warning: Split. Check it. Warning: Case 4711 has the same features, so check the paths.",
    ]
    assert list_rows_by_warning(note=notes, problem=["", "", "No image.", None]) == {
        "PET extraction: Some or all features could not be computed.": [2],
        "PET extraction: The dose was read as MBq.": [1],
        "PET extraction: Split. Check it.": [1, 3],
        "PET extraction: Another case has the same features, so check the paths.": [3],
    }
    assert list_rows_by_warning(["age"], note=notes) == {}


def test_suvs_from_outdated_decay_rules_are_a_warning():
    rules = ["the series time", "the acquisition time, which equals the series time"]
    notes = [f"Decay: to {rule} (START), 60.0 min after injection." for rule in rules]
    ((text, rows),) = list_rows_by_warning(note=notes).items()
    assert "Run `colocast radiomics` again" in text
    assert rows == [0]


def test_formatted_warnings_are_parsed_to_the_same_texts():
    expected = list_rows_by_warning(note=["Read. Warning: one. Warning: Two."], problem=["Failed."])
    assert len(expected) == 3
    assert list_rows_by_warning(note=[format_warning_note(list(expected))]) == expected


@pytest.mark.parametrize(
    ("column", "uniform", "mixed", "expected"),
    [
        ("pet_scanner", ["GE A", "ge a", ""], ["GE A", "GE B"], "2 scanners"),
        ("pet_reconstruction", ["OSEM", None], ["OSEM", "FBP"], "2 reconstructions"),
        ("pet_voxel_size_mm", ["4.0x4.0x3.0"] * 2, ["4.0x4.0x3.0", "2.0x2.0x3.0"], "2 voxel sizes"),
        ("pet_uptake_min", [55, 75, None], ["55,5", "90,5"], "uptake times over 30 minutes"),
    ],
)
def test_mixed_acquisition_is_described(column, uniform, mixed, expected):
    assert describe_mixed_acquisition({column: pd.Series(uniform)}) == ""
    assert expected in describe_mixed_acquisition({column: pd.Series(mixed)})
