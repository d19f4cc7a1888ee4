"""Files as other programs save them. Every cohort in `cases` is simulated."""

import datetime
import io
import tomllib
import warnings
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyreadstat
import pytest
from fuzz.workbooks import as_ods
from openpyxl.chart import BarChart, Reference
from studies import prepared

import colocast
from colocast import InputError, InputWarning
from colocast.data.files.reading import read_table
from colocast.data.problems import Findings
from colocast.data.redcap import split_repeats
from colocast.data.schema import FileFormat, Schema
from colocast.data.text_encoding import TextEncoding
from colocast.data.timing import read_timed_predictor
from colocast.data.unknown_cells import validate_known_cells
from colocast.data.values.times import TimeReader

CASES = Path(__file__).with_name("cases")
BODY = "".join(f"P{index},{50 + index},{'fm'[index % 2]},{100 * index}\n" for index in range(1, 9))


def load_case(name, **data_keys):
    study = tomllib.loads((CASES / name / "study.toml").read_text(encoding="utf-8"))
    study["data"] |= {"patients": CASES / name / study["data"]["patients"], **data_keys}
    return study


def read_content(content, required_columns=(), **options):
    content = content.encode() if isinstance(content, str) else content
    return read_table(io.BytesIO(content), FileFormat(**options), required_columns)


def build_workbook(rows):
    workbook = openpyxl.Workbook()
    for row in rows:
        workbook.active.append(row)
    return workbook


def save_workbook(workbook):
    workbook.save(stream := io.BytesIO())
    return stream.getvalue()


def replace_in_archive(content, old, new):
    with zipfile.ZipFile(io.BytesIO(content)) as source:
        members = {name: source.read(name) for name in source.namelist()}
    assert any(old in member for member in members.values())
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        for name, member in members.items():
            archive.writestr(name, member.replace(old, new))
    return stream.getvalue()


def list_unknown_codes(table, name):
    return table.get_unknown_cells(name).fillna("").tolist()


@pytest.mark.parametrize(
    ("name", "patient_count", "death_count"),
    [
        ("26_xlsx_merged_cells", 120, 47),
        ("27_xlsx_hidden_rows", 120, 47),
        ("28_xlsx_localised_general_format", 120, 47),
        ("40_xlsx_two_row_header", 120, 47),
        ("14_stata_date_format_as_duration", 120, 47),
        ("29_spss_numeric_labels", 120, 47),
        ("39_spss_one_bad_date", 120, 47),
        ("30_space_before_quote", 120, 39),
        ("41_html_as_xls", 120, 39),
        ("42_r_row_names", 120, 39),
        ("43_redcap_longitudinal", 300, 110),
    ],
)
def test_case_gives_the_simulated_cohort(name, patient_count, death_count):
    cohort = prepared(load_case(name)).cohort
    death = cohort.events["death"]
    assert (len(cohort), death.happened.sum()) == (patient_count, death_count)
    assert death.days.max() < 10 * 365
    assert cohort.schema.columns["sex"].levels == ("female", "male")
    assert not np.isnan(cohort.values["sex"]).any()
    assert cohort.values["nodes"].min() == 0
    if death_count == 47:
        assert np.bincount(cohort.values["sex"].astype(int)).tolist() == [64, 56]
        assert cohort.values["nodes"].max() == 8


@pytest.mark.parametrize(
    ("name", "code"),
    [("01_xlsx_error_in_event_date", "#REF!"), ("03_stata_tagged_missing_event_date", ".a")],
)
def test_unknown_event_date_is_refused_until_declared(name, code):
    study = load_case(name)
    with pytest.raises(InputError, match=f"'death_date': '{code}"):
        prepared(study)
    study["columns"] = {"death_date": {"missing": [code]}}
    assert prepared(study).cohort.events["death"].happened.sum() == 32


def test_hidden_rows_are_reported():
    assert "45 hidden or filtered rows" in prepared(load_case("27_xlsx_hidden_rows")).notices[0]


def test_cbioportal_comment_rows_are_descriptions():
    table = read_table(CASES / "32_cbioportal_header/patients.txt", FileFormat())
    assert (len(table), table.row_numbers[0], table.layout) == (120, 6, "cbioportal")
    assert table.descriptions["OS_MONTHS"] == "Survival (Months); Months followed"
    assert prepared(load_case("32_cbioportal_header")).cohort.events["death"].happened.sum() == 47


@pytest.mark.parametrize(
    ("name", "encoding", "column", "levels"),
    [
        ("21_encoding_gbk", "gbk", "sex", {"男", "女"}),
        ("23_encoding_cp1252", "cp1252", "smoker", {"no", "yes"}),
    ],
)
def test_encoding_reaches_the_saved_model(tmp_path, name, encoding, column, levels):
    new_file = CASES / name / "new.csv"
    (tmp_path / "utf8.csv").write_text(new_file.read_text(encoding=encoding), encoding="utf-8")
    colocast.run(load_case(name, encoding=encoding)).models["cox"].save(tmp_path / "m.colocast")
    model = colocast.load(tmp_path / "m.colocast")
    assert set(model.reader.schema.columns[column].levels) == levels
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".*encoding")
        expected = model.predict(tmp_path / "utf8.csv").risk
        assert model.predict(new_file).risk.equals(expected)

    notices = prepared(load_case(name)).notices
    assert any("`encoding`" in text and f"in column '{column}'" in text for text in notices)
    guessing_model = colocast.run(load_case(name)).models["cox"]
    with pytest.warns(InputWarning, match="encoding was guessed"):
        np.testing.assert_allclose(guessing_model.predict(new_file).risk, expected, rtol=1e-3)


@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "utf-16"])
def test_unicode_is_not_a_guess_and_overrides_the_default(codec):
    content = io.BytesIO("id,sex\n1,男\n".encode(codec))
    table = read_table(content, FileFormat(), default_encoding=TextEncoding(name="gbk"))
    assert (table["sex"][0], table.encoding) == ("男", None)


def test_old_stata_file_has_a_guessed_encoding(tmp_path):
    for version, expected in ((114, "windows-1252"), (118, None)):
        pd.DataFrame({"smoker": ["sì"]}).to_stata(tmp_path / "a.dta", version=version)
        table = read_table(tmp_path / "a.dta", FileFormat())
        assert (table["smoker"][0], table.guessed_encoding) == ("sì", expected)


def test_declared_encoding_reaches_the_sas_catalogue(tmp_path, monkeypatch):
    encodings = []

    def read_catalogue(_, encoding):
        encodings.append(encoding)
        return None, pyreadstat.metadata_container()

    monkeypatch.setattr(pyreadstat, "read_sas7bcat", read_catalogue)
    (tmp_path / "formats.sas7bcat").touch()
    pyreadstat.write_sas7bdat(pd.DataFrame({"age": [60.0]}), tmp_path / "a.sas7bdat")
    read_table(tmp_path / "a.sas7bdat", FileFormat(encoding="latin-1"))
    assert encodings == ["iso8859-1"]


def test_errors_and_formulas_without_a_value_are_unknown():
    content = save_workbook(build_workbook([["id", "days"], [1, 5], [2, "=A2"], [3, "#N/A"], [4]]))
    table = read_content(content)
    assert list_unknown_codes(table, "days") == ["", "#UNCALCULATED", "#N/A", ""]
    assert table["days"].fillna(0).tolist() == [5, 0, 0, 0]
    assert list_unknown_codes(table.take(np.array([2, 0])), "days") == ["#N/A", ""]


@pytest.mark.parametrize(
    ("value", "expected"), [(b"0", "#UNCALCULATED"), (b"7", 7)], ids=["placeholder", "calculated"]
)
def test_formula_with_a_stored_value(value, expected):
    content = save_workbook(build_workbook([["id", "days"], [1, "=A2"]]))
    table = read_content(replace_in_archive(content, b"<v></v>", b"<v>%b</v>" % value))
    codes = table.get_unknown_cells("days")
    assert (table["days"] if codes is None else codes)[0] == expected


def test_opendocument_error_is_unknown():
    content = replace_in_archive(
        as_ods(pd.DataFrame({"id": [1, 2], "days": [5, "#REF!"]})),
        b'"string"><text:p>#REF!',
        b'"string" office:string-value="" calcext:value-type="error" xmlns:calcext="urn:org:'
        b'documentfoundation:names:experimental:calc:xmlns:calcext:1.0"><text:p>#REF!',
    )
    with pytest.raises(InputError, match=r"'#REF!'.*row 3"):
        validate_known_cells(read_content(content), Schema(), "days", "death")


@pytest.mark.parametrize("suffix", ["sav", "dta", "sas7bdat", "xport"])
def test_missing_codes_are_unknown(tmp_path, suffix):
    code, options = ("a" if suffix == "dta" else "A"), {}
    if suffix == "sav":
        code, options = 999, {"missing_ranges": {"days": [{"lo": 990, "hi": 999}]}}
    elif suffix == "dta":
        options = {"missing_user_values": {"days": [code]}}
    frame = pd.DataFrame({"id": [1, 2, 3], "days": [5, code if options else 7, None]})
    getattr(pyreadstat, f"write_{suffix}")(frame, tmp_path / "a", **options)
    content = (tmp_path / "a").read_bytes()
    if not options:
        # pyreadstat cannot write SAS's special missing values, so replace the bytes of 7 by `.A`.
        seven, tagged = {
            "xport": (b"\x41\x70" + bytes(6), b"A" + bytes(7)),
            "sas7bdat": (np.float64(7).tobytes(), bytes(5) + b"\xbe\xff\xff"),
        }[suffix]
        content = content.replace(seven, tagged)
    table = read_content(content)
    assert table["days"].fillna(0).tolist() == [5, 0, 0]
    assert list_unknown_codes(table, "days") == ["", "999" if code == 999 else f".{code}", ""]


@pytest.mark.parametrize(
    ("suffix", "display_format", "value", "expected"),
    [
        ("dta", "%tdMonth_dd,_CCYY", 20175, "2015-03-28"),
        ("dta", "%-td", 20175, "2015-03-28"),
        ("dta", "%dD/N/Y", 20175, "2015-03-28"),
        ("dta", "%tcDDmonCCYY_HH:MM", 20175 * 86_400_000, "2015-03-28"),
        ("dta", "%tm", 662, "2015-03"),
        ("dta", "%tcHH:MM", 9.5 * 3_600_000, "09:30:00"),
        ("dta", "%9.0g", 20175, "20175.0"),
        ("sas7bdat", "WORDDATE18.", 20175, "2015-03-28"),
        ("sas7bdat", "DTDATE9.", 20175 * 86_400, "2015-03-28"),
        ("xport", "YYMMDDC10.", 20175, "2015-03-28"),
        ("sav", "MOYR8", 157_950 * 86_400, "2015-03-28"),
        ("sav", "DTIME11", 400 * 86_400, "400 days"),
    ],
)
def test_display_formats(tmp_path, suffix, display_format, value, expected):
    write = getattr(pyreadstat, f"write_{suffix}")
    write(
        pd.DataFrame({"x": [float(value)]}), tmp_path / "a", variable_format={"x": display_format}
    )
    assert str(read_content((tmp_path / "a").read_bytes())["x"][0]).startswith(expected)


def test_1904_epoch_and_typed_dates():
    date = datetime.date(2015, 3, 28)
    workbook = build_workbook([["id", "date"], [1, date], [2, "29/03/2015"], [3, 40629]])
    workbook.epoch = openpyxl.utils.datetime.CALENDAR_MAC_1904
    table = read_content(save_workbook(workbook))
    assert table["date"].tolist() == ["2015-03-28", "29/03/2015", "40629"]
    assert table.get_typed_date_mask("date").tolist() == [True, False, False]
    assert 40629 + table.serial_offset == (date - datetime.date(1899, 12, 30)).days


@pytest.mark.parametrize("number_format", ["G/標準", "G/표준", "Standard", "Estándar", "Geral"])
def test_localised_general_format(number_format):
    workbook = build_workbook([["id", "nodes"], [1, 3]])
    workbook.active["B2"].number_format = number_format
    assert read_content(save_workbook(workbook))["nodes"][0] == 3


def test_number_merged_across_columns_is_unknown():
    workbook = build_workbook([["id", "relapse", "death"], [1, 30], [2, 40, 50]])
    workbook.active.merge_cells("B2:C2")
    table = read_content(save_workbook(workbook))
    assert list_unknown_codes(table, "death") == ["#MERGED", ""]


def test_opendocument_merged_cells_and_hidden_rows():
    content = as_ods(pd.DataFrame({"id": [1, 2, 3], "sex": ["female", None, "male"]}))
    content = replace_in_archive(
        content, b"><text:p>female", b' table:number-rows-spanned="2"><text:p>female'
    )
    third_row = b'><table:table-cell office:value-type="float" office:value="3"'
    table = read_content(
        replace_in_archive(content, third_row, b' table:visibility="filter"' + third_row)
    )
    assert table["sex"].tolist() == ["female", "female", "male"]
    assert "1 hidden or filtered row (row 4)" in table.notices[0]


def test_chart_sheet_is_skipped():
    workbook, chart = build_workbook([["id", "age"], [1, 60]]), BarChart()
    chart.add_data(Reference(workbook.active, 2, 1, 2, 2))
    workbook.create_chartsheet("Chart", 0).add_chart(chart)
    assert read_content(save_workbook(workbook), ["age"])["age"][0] == 60
    with pytest.raises(InputError, match="'Chart' is a chart"):
        read_content(save_workbook(workbook), sheet=1)


@pytest.mark.parametrize("required_columns", [(), ("id", "age", "days")])
@pytest.mark.parametrize(
    "header",
    [
        "id,age,sex,days\n,years,,days\n",
        "id,age,sex,days\n,Jahre,,\n",
        "id,age,sex,days\n,-,,-\n",
        "id,age,sex,days\nPatient,Age at surgery,Gender,Follow-up\n",
        "id,age,sex,days\nbarcode,age_dx,gender,fu\nCDE_ID:1,CDE_ID:2,CDE_ID:3,CDE_ID:\n",
        "id,Baseline,,Follow-up\n,age,sex,days\n",
        "Title\n\nid,Baseline,,days\n,age,sex,\n",
        "id,age,Status,\n,,sex,days\n",
    ],
)
def test_header_of_several_rows(header, required_columns):
    table = read_content(header + BODY, required_columns)
    assert list(table.headers[:3]) == ["id", "age", "sex"]
    assert table["days"][0] == "100"
    assert table["age"].tolist() == [str(age) for age in range(51, 59)]
    assert table.row_numbers[0] == header.count("\n") + 1


def test_repeated_names_take_their_group():
    table = read_content("id,Relapse,,Death,\n,status,days,status,days\n" + "1,0,20,1,30\n" * 6)
    assert (table["relapse_days"][0], table["Death days"][0]) == ("20", "30")


@pytest.mark.parametrize("row", ["P0,sixty,?,pending", "X,unknown,,n/a", "X,sixty,f,pending"])
def test_patient_without_numbers_is_not_a_header_row(row):
    assert len(read_content(f"id,age,sex,days\n{row}\n{BODY}")) == 9


def test_r_row_names():
    table = read_content('"age" "sex"\n"1" 60 "female"\n"3" 70 "male"\n')
    assert table["age"].tolist() == ["60", "70"]
    with pytest.raises(InputError, match="R's row names"):
        read_content("age;sex\n1;60;female\n2;70;male\n")


def test_space_before_a_quoted_separator():
    table = read_content('id, note, age\n1, "left, ""low""", 60\n2,"a, ""b""",70\n')
    assert table["note"].tolist() == ['left, "low"', 'a, "b"']


def test_html_spans_and_documents_without_a_table():
    rows = "<tr><th>sex<th>age<tr><td rowspan=2>f&nbsp;<td>60<tr><td>70<tr><td>m<td>80"
    table = read_content(f"<html><table>{rows}</table>".encode("utf-16"))
    assert (table["sex"].tolist(), table["age"].tolist()) == (["f", "f", "m"], ["60", "70", "80"])
    for text in ("<?xml version='1.0'?><Workbook/>", "<table><td colspan=999999999>1</table>"):
        with pytest.raises(InputError, match="HTML or XML"):
            read_content(text)


def test_redcap_field_that_varies_between_events():
    content = (
        "id,redcap_event_name,age,dead\n1,base_arm_1,60,0\n1,year_arm_1,,1\n"
        "2,base_arm_1,70,\n2,year_arm_1,,0\n"
    )
    patients, visits = split_repeats(read_content(content))
    assert (patients["age"].tolist(), len(visits)) == (["60", "70"], 4)
    assert patients["dead_last"].tolist() == ["1", "0"]
    assert patients["dead_baseline"].isna().tolist() == [False, True]
    with pytest.raises(InputError, match="'dead' differs between a patient's REDCap events"):
        patients["dead"]
    assert len(split_repeats(read_content(content), ["redcap_event_name"])[0]) == 4


def test_redcap_events_are_the_marker_table():
    study = load_case("43_redcap_longitudinal") | {
        "markers": {"time": "day", "columns": {"cea": {}}}
    }
    expected = pd.read_csv(study["data"]["patients"]).cea.count()
    assert len(prepared(study).cohort.markers["cea"].values) == expected


def test_categorical_keeps_its_order(tmp_path):
    order = ("well", "moderate", "poor")
    frame = pd.DataFrame({"grade": pd.Categorical(order[::-1], order)})
    frame.to_parquet(tmp_path / "a.parquet")
    enum = pl.DataFrame({"grade": pl.Series(order[::-1], dtype=pl.Enum(order))})
    for source in (frame, tmp_path / "a.parquet", enum):
        assert read_table(source, FileFormat()).get_level_order("grade") == order
    unordered = pl.DataFrame({"grade": pl.Series(order, dtype=pl.Categorical)})
    assert read_table(unordered, FileFormat()).get_level_order("grade") == ()


def test_categorical_order_reaches_the_cohort():
    study = load_case("30_space_before_quote")
    frame = pd.read_csv(study["data"]["patients"], skipinitialspace=True)
    study["data"]["patients"] = frame.assign(sex=pd.Categorical(frame.sex, ["male", "female"]))
    assert prepared(study).cohort.schema.columns["sex"].levels == ("male", "female")


def test_unknown_date_of_an_event_predictor_is_refused():
    table = read_content(save_workbook(build_workbook([["id", "days"], [1, 5], [2, "#REF!"]])))
    schema = Schema(
        columns={"relapse": {"known_from": "days"}}, events={"relapse": {"time": "days"}}
    )
    findings = Findings()
    with pytest.raises(InputError, match="relapse may have happened"):
        read_timed_predictor(
            table, "relapse", schema, TimeReader(table, schema, findings), findings
        )
