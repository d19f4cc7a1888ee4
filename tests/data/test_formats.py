"""Colon saved in every format gives the same cohort; past a limit, a file is refused."""

import gzip
import io
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyreadstat
import pytest
from studies import assert_same_cohort, colon_study, prepared
from support import COLON_CSV

import colocast
from colocast import InputError
from colocast.data.files import limits
from colocast.data.files.reading import read_table
from colocast.data.schema import FileFormat

COLON = pd.read_csv(COLON_CSV)
EXTENTS = ["submucosa", "muscle", "serosa", "contiguous"]
LABELS = {
    "sex": {1: "male", 2: "female"},
    "extent": dict(enumerate(EXTENTS, 1)),
    "recurrence": {0: "free of disease", 1: "relapsed"},
    "death": {1: "Yes", 2: "No"},
    "positive_nodes": {99: "not recorded"},
}


def coded():
    """Colon as a statistics package keeps it: numbers with labels, and 99 for missing."""
    codes = {
        name: {label: code for code, label in LABELS[name].items()} for name in ("sex", "extent")
    }
    table = COLON.assign(**{name: COLON[name].map(own) for name, own in codes.items()})
    return table.assign(death=2 - table.death, positive_nodes=table.positive_nodes.fillna(99))


def workbook(path, sheets):
    with pd.ExcelWriter(path) as writer:
        for name, table in sheets.items():
            table.to_excel(
                writer, sheet_name=name, index=False, startrow=2, startcol=1, na_rep="n.d."
            )
            writer.sheets[name]["A1"] = "Colon registry"


WRITERS = {
    "colon.tsv.gz": lambda path: COLON.to_csv(path, sep="\t", index=False),
    "text.xls": lambda path: COLON.to_csv(path, sep="\t", index=False, encoding="utf-16"),
    "colon.xlsx": lambda path: workbook(path, {"Notes": COLON[["id"]], "Patients": COLON}),
    "colon.parquet": lambda path: COLON.astype({"sex": "category"}).to_parquet(path),
    "plain.sav": lambda path: pyreadstat.write_sav(COLON.fillna({"differentiation": ""}), path),
    "labelled.sav": lambda path: pyreadstat.write_sav(coded(), path, variable_value_labels=LABELS),
    "user_missing.zsav": lambda path: pyreadstat.write_sav(
        COLON.fillna({"positive_nodes": -1}),
        path,
        missing_ranges={"positive_nodes": [-1]},
        compress=True,
    ),
    "labelled.dta": lambda path: pyreadstat.write_dta(coded(), path, variable_value_labels=LABELS),
    "old.dta": lambda path: COLON.astype({"extent": "category"}).to_stata(path, version=114),
    "colon.xpt": lambda path: pyreadstat.write_xport(COLON, path),
    "colon.sas7bdat": lambda path: pyreadstat.write_sas7bdat(COLON, path),
}


@pytest.fixture(scope="module")
def clean():
    return prepared(colon_study())


@pytest.mark.parametrize("name", WRITERS)
def test_a_file(tmp_path, clean, name):
    WRITERS[name](tmp_path / name)
    assert_same_cohort(prepared(colon_study(tmp_path / name)), clean)


@pytest.mark.parametrize("name", ["colon.xlsx", "colon.parquet", "labelled.sav", "colon.tsv.gz"])
def test_a_file_that_is_cut_short(tmp_path, name):
    WRITERS[name](tmp_path / name)
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:3000])
    with pytest.raises(InputError, match=name):
        prepared(colon_study(tmp_path / name))


def test_a_polars_frame_and_an_upload(clean):
    frame = pl.read_csv(COLON_CSV).with_columns(pl.col("sex").cast(pl.Categorical))
    for source in (frame, io.BytesIO(COLON_CSV.read_bytes())):
        assert_same_cohort(prepared(colon_study(source)), clean)


def test_a_dict_of_arrow_columns_keeps_its_missing_values():
    sex = pa.chunked_array([["male", None, "female"]]).dictionary_encode()
    age = np.ma.masked_array([60, 70, 80], [False, False, True])
    seen = np.ma.masked_array(np.array(["2015-03-28"] * 3, "M8[ns]"), [True, False, False])
    table = read_table({"sex": sex, "age": age, "seen": seen}, FileFormat())
    assert table["seen"].dt.year.fillna(0).tolist() == [0, 2015, 2015]
    assert table["sex"].fillna("").tolist() == ["male", "", "female"]
    assert table["age"].fillna(0).tolist() == [60, 70, 0]


def test_a_study_may_speak_of_codes_or_of_labels(tmp_path, clean):
    WRITERS["labelled.sav"](tmp_path / "c.sav")
    for code in (1, "Relapsed"):
        study = colon_study(
            tmp_path / "c.sav", columns={"sex": {"recode": {1: "male", 2: "female"}}}
        )
        study["events"]["recurrence"]["value"] = code
        assert_same_cohort(prepared(study), clean)
    as_number = prepared(colon_study(tmp_path / "c.sav", columns={"extent": {"type": "number"}}))
    assert set(as_number.cohort.values["extent"]) == {1, 2, 3, 4}


def test_empty_text_in_spss_is_missing_and_not_a_level(tmp_path):
    WRITERS["plain.sav"](tmp_path / "c.sav")
    cohort = prepared(
        colon_study(tmp_path / "c.sav", predict={"predictors": ["differentiation"]})
    ).cohort
    assert cohort.schema.columns["differentiation"].levels == ("moderate", "poor", "well")
    assert np.isnan(cohort.values["differentiation"]).sum() == 23


@pytest.mark.parametrize(
    "name", ["dates.xlsx", "dates.sav", "dates.dta", "dates.parquet", "serials.csv"]
)
def test_dates(tmp_path, clean, name):
    surgery = pd.Timestamp("1985-01-01") + pd.to_timedelta(COLON.id, "D")
    times = {c: surgery + pd.to_timedelta(COLON[c], "D") for c in ("recurrence_days", "death_days")}
    table, path = COLON.assign(surgery=surgery, **times), tmp_path / name
    serials = {c: (table[c] - pd.Timestamp("1899-12-30")).dt.days for c in ("surgery", *times)}
    {
        ".xlsx": lambda: table.to_excel(path),
        ".sav": lambda: pyreadstat.write_sav(table, path),
        ".dta": lambda: pyreadstat.write_dta(table, path),
        ".parquet": lambda: table.to_parquet(path),
        ".csv": lambda: table.assign(**serials).to_csv(path),
    }[path.suffix]()
    assert_same_cohort(prepared(colon_study(path, data={"origin": "surgery"})), clean)


def test_serial_dates_are_never_taken_for_days():
    with pytest.raises(InputError, match="`origin"):
        prepared(colon_study(COLON.assign(recurrence_days=42097, death_days=42097)))


def test_choosing_a_sheet(tmp_path):
    workbook(tmp_path / "c.xlsx", {"2019": COLON.head(400), "2020": COLON.tail(300)})
    with pytest.raises(InputError, match=r"'2019', '2020'.*`sheet`"):
        prepared(colon_study(tmp_path / "c.xlsx"))
    for sheet in ("2020", 2020, 2):
        assert len(prepared(colon_study(tmp_path / "c.xlsx", data={"sheet": sheet})).cohort) == 300


def test_a_workbooks_rows_are_numbered_as_it_shows_them(tmp_path):
    workbook(
        tmp_path / "c.xlsx",
        {"s": COLON.astype({"age": object}).replace({"age": {43: "x"}}).head(9)},
    )
    with pytest.raises(InputError, match=r"'x' \(row 4\)"):
        prepared(colon_study(tmp_path / "c.xlsx"))


def test_whole_number_ids_come_back_without_a_point(tmp_path):
    WRITERS["colon.xlsx"](tmp_path / "c.xlsx")
    risks = colocast.run(colon_study()).models["cox"].predict(tmp_path / "c.xlsx")
    assert str(risks.id[0]) == "1"


@pytest.mark.parametrize(
    "name", ["colon.tsv.gz", "text.xls", "colon.xlsx", "colon.parquet", "plain.sav"]
)
@pytest.mark.parametrize(
    ("limit", "value"), [("MOST_ROWS", 900), ("MOST_COLUMNS", 15), ("MOST_BYTES", 9000)]
)
def test_past_a_limit(tmp_path, monkeypatch, name, limit, value):
    WRITERS[name](tmp_path / name)
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(InputError, match="which is the limit"):
        prepared(colon_study(tmp_path / name))


def test_a_small_archive_of_too_many_rows_is_refused_unpacked(tmp_path):
    (tmp_path / "c.csv.gz").write_bytes(gzip.compress(b"1\n" * 1_000_000) * 30)
    with pytest.raises(InputError, match="more than 20,000,000 rows"):
        prepared(colon_study(tmp_path / "c.csv.gz"))


def test_a_stray_cell_in_a_far_corner_is_refused_unread(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["ZZ1000000"] = "id", "x"
    book.save(tmp_path / "c.xlsx")
    with pytest.raises(InputError, match="cells, which is the limit"):
        prepared(colon_study(tmp_path / "c.xlsx"))


def test_a_zip_of_something_else(tmp_path):
    with zipfile.ZipFile(tmp_path / "c.zip", "w") as archive:
        archive.write(COLON_CSV, "colon.csv")
    with pytest.raises(InputError, match="unpack it"):
        prepared(colon_study(tmp_path / "c.zip"))


def test_too_many_levels():
    table = COLON.assign(sex=[f"name {number}" for number in COLON.id])
    with pytest.raises(InputError, match="more than 200 different"):
        prepared(colon_study(table))


def test_sas_labels_come_from_the_catalogue_beside_the_file(tmp_path, monkeypatch, clean):
    # No library writes catalogues, so only the parsing of that one file is stood in for.
    catalogue = pyreadstat.metadata_container()
    catalogue.value_labels = {
        "EXTENTF": {float(code): own for code, own in LABELS["extent"].items()}
    }
    monkeypatch.setattr(pyreadstat, "read_sas7bcat", lambda *_, **__: (None, catalogue))
    (tmp_path / "formats.sas7bcat").touch()
    table = COLON.assign(extent=coded().extent)
    pyreadstat.write_sas7bdat(table, tmp_path / "c.sas7bdat", variable_format={"extent": "EXTENTF"})
    assert_same_cohort(prepared(colon_study(tmp_path / "c.sas7bdat")), clean)
