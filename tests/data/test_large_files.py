"""A large file is kept on disk, where it must read exactly as it does in memory."""

import gc
import gzip
import tempfile
import warnings

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
from pandas.testing import assert_frame_equal
from support import COLON_CSV, ROOT

import colocast
from colocast import InputError
from colocast.data import store
from colocast.data.files import delimited, reading, text
from colocast.data.store import DISK

STORED = ROOT / "tests/stored"
COLON = pd.read_csv(COLON_CSV)
CLEAN = COLON_CSV.read_text()
# The only accent, and all that shows the decimal mark, are in the last row.
LATE = COLON.assign(age=[*["60,125"] * 928, "60,5"], remark=[*["none"] * 928, "perché così"])


@pytest.fixture(autouse=True)
def _every_file_is_large(monkeypatch):
    monkeypatch.setattr(reading, "_LARGE_BYTES", 0)
    monkeypatch.setattr(store, "_LEAST_BYTES", 1)
    monkeypatch.setattr(store, "_CELLS_AT_A_TIME", 2000)
    # Odd, so that pieces end in the middle of a character.
    for module in (store, reading, text, delimited):
        monkeypatch.setattr(module, "PIECE_BYTES", 4001)


@pytest.fixture(scope="module")
def model():
    return colocast.load(STORED / "format_3/landmark_cox.colocast")


def streamed(model, *tables, **options):
    return pd.concat(model.predict_blocks(*tables, **options), ignore_index=True)


def outcome(ask, *tables, **options):
    """The risks or the error, and the warnings."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            answer = ask(*tables, **options).to_csv()
        except InputError as error:
            answer = str(error)
    return answer, [str(own.message) for own in caught]


def assert_as_in_memory(model, *tables, **options):
    on_disk = outcome(streamed, model, *tables, **options)
    assert on_disk == outcome(model.predict, *tables, **options)
    return on_disk[0]


WRITERS = {
    "plain.csv": lambda path: path.write_text(CLEAN),
    "empty_rows.csv": lambda path: path.write_text(CLEAN.replace("\n700,", "\n\n  \n700,") + "\n"),
    "notes.csv": lambda path: COLON.assign(remark='two\nlines, "è"').to_csv(path, index=False),
    "utf16.txt": lambda path: COLON.to_csv(path, sep="\t", index=False, encoding="utf-16"),
    "zipped.csv.gz": lambda path: path.write_bytes(gzip.compress(CLEAN.encode("utf-8-sig"))),
    "plain.parquet": lambda path: COLON.astype({"sex": "category"}).to_parquet(path),
    "index.parquet": lambda path: COLON.astype({"id": str}).set_index("id").to_parquet(path),
    "range.parquet": lambda path: (
        COLON.drop(columns="id").set_axis(pd.RangeIndex(1, 930, name="id")).to_parquet(path)
    ),
    "lost_index.parquet": lambda path: pyarrow.parquet.write_table(
        pa.Table.from_pandas(COLON.set_axis(list(COLON.id**2))).select(list(COLON)), path
    ),
    "book.xlsx": lambda path: COLON.to_excel(path, index=False),
}


@pytest.mark.parametrize("name", WRITERS)
def test_each_format_gives_the_clean_risks(model, tmp_path, name):
    WRITERS[name](tmp_path / name)
    assert assert_as_in_memory(model, tmp_path / name) == outcome(model.predict, COLON)[0]


def test_the_last_row_settles_how_the_first_is_read(model, tmp_path):
    LATE.to_csv(tmp_path / "late.csv", sep=";", index=False, encoding="cp1252")
    expected = outcome(model.predict, COLON.assign(age=[*[60.125] * 928, 60.5]))[0]
    assert assert_as_in_memory(model, tmp_path / "late.csv") == expected


def test_a_named_encoding_needs_no_byte_order_mark(model, tmp_path):
    (tmp_path / "bare.csv").write_bytes(CLEAN.encode("utf-16-le"))
    found = assert_as_in_memory(model, tmp_path / "bare.csv", encoding="utf-16")
    assert found == outcome(model.predict, COLON)[0]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("\n900,", "\n1,", "more than one row (rows 2, 901)"),
        ("\n929,", "\nTotal,", "no identifier (row 930)"),
        ("\n900,", "\n\n900,extra,", "but not so row 902."),
        ("\n900,", '\n900,"', "quotation mark"),
    ],
)
def test_a_fault_far_down_is_found_before_any_risk(model, tmp_path, old, new, expected):
    (tmp_path / "bad.csv").write_text(CLEAN.replace(old, new))
    assert expected in assert_as_in_memory(model, tmp_path / "bad.csv")
    with pytest.raises(InputError):
        model.predict_blocks(tmp_path / "bad.csv")


def test_columns_of_one_name_are_reported_at_their_places(model, tmp_path):
    table = pa.Table.from_pandas(COLON)
    pyarrow.parquet.write_table(table.append_column("id", table["id"]), tmp_path / "two.parquet")
    assert "and column 17 of" in assert_as_in_memory(model, tmp_path / "two.parquet")


def test_joined_tables_and_markers(model, tmp_path):
    COLON.drop(columns="age").to_csv(tmp_path / "a.csv", index=False)
    COLON[["id", "age"]][::-1].to_parquet(tmp_path / "b.parquet")
    found = assert_as_in_memory(model, tmp_path / "a.csv", join=[tmp_path / "b.parquet"])
    assert found == outcome(model.predict, COLON)[0]
    with_markers = colocast.load(STORED / "format_2/markers.colocast")
    tables = STORED / "patients.csv", STORED / "format_2/visits.csv"
    assert assert_as_in_memory(with_markers, *tables).startswith(",id,event")


def test_what_is_held_is_unchanged_and_takes_no_memory_of_its_own():
    frame = pd.DataFrame({"number": np.arange(999.0), "text": "a", "day": np.datetime64("2015")})
    frame["level"] = pd.Categorical(["b", None, "a"] * 333)
    held = DISK.hold(frame)
    DISK.release()
    assert_frame_equal(held, frame)
    for name in ("number", "day"):
        owner = held[name].to_numpy()
        while isinstance(owner, np.ndarray):
            owner = owner.base
        assert isinstance(owner, memoryview)


@pytest.mark.filterwarnings("ignore::colocast.errors.InputWarning")
def test_nothing_can_be_found_in_the_temporary_folder_or_outlasts_the_blocks(
    model, tmp_path, monkeypatch
):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    before = set(store._MAPS)
    blocks = model.predict_blocks(COLON_CSV)
    assert set(store._MAPS) - before
    assert not any(tmp_path.iterdir())
    del blocks
    gc.collect()
    assert not set(store._MAPS) - before


@pytest.mark.filterwarnings("ignore::colocast.errors.InputWarning")
def test_without_a_temporary_folder(model, tmp_path, monkeypatch):
    WRITERS["book.xlsx"](tmp_path / "book.xlsx")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
    with pytest.raises(InputError, match="TMPDIR"):
        model.predict_blocks(COLON_CSV)
    assert len(model.predict(COLON_CSV))
    assert_frame_equal(
        streamed(model, tmp_path / "book.xlsx"), model.predict(tmp_path / "book.xlsx")
    )
