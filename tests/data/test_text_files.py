"""A text file as people save it reads as the clean one does, or is refused with the cause."""

import pandas as pd
import pytest
from studies import assert_same_cohort, colon_study, prepared
from support import COLON_CSV

from colocast import InputError

CLEAN = COLON_CSV.read_text()
HEADER, BODY = CLEAN.split("\n", 1)
ACCENTED = CLEAN.replace("surgery_to_registration", "attesa_più_lunga").replace("short", "perché")

SAVED = {
    "semicolons": CLEAN.replace(",", ";").encode(),
    "tabs": CLEAN.replace(",", "\t").encode(),
    "bars": CLEAN.replace(",", "|").encode(),
    "windows line ends": CLEAN.replace("\n", "\r\n").encode(),
    "old mac line ends": CLEAN.replace("\n", "\r").encode(),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": ACCENTED.replace(",", "\t").encode("utf-16"),
    "cp1252": ACCENTED.encode("cp1252"),
    "separator line": f"sep=;\n{CLEAN.replace(',', ';')}".encode(),
    "title rows": f'Colon registry, "final"\nage, sex and more\n\n{CLEAN}'.encode(),
    "empty rows": f"{HEADER}\n\n  \n{',' * 15}\n{BODY}\n\n".encode(),
    "empty columns": "".join(f",{line},\n" for line in CLEAN.splitlines()).encode(),
    "separator after rows only": (HEADER + "\n" + BODY.replace("\n", ",\n")).encode(),
    "spaces": CLEAN.replace(",", " , ").encode(),
    "header spelling": f"{HEADER.upper().replace('_', ' ')}\n{BODY}".encode(),
    "level spelling": CLEAN.replace("serosa", "Serosa.", 9).replace("female", "FEMALE", 9).encode(),
    "missing markers": CLEAN.replace(",,", ",n/a,", 9).replace(",,", ",NA,").encode(),
    "status in words": CLEAN.replace(",1\n", ",Yes\n").replace(",0\n", ",NO\n").encode(),
}


def read(tmp_path, content, **changes):
    (tmp_path / "saved.csv").write_bytes(content)
    return prepared(colon_study(tmp_path / "saved.csv", **changes))


@pytest.mark.parametrize("name", SAVED)
def test_the_same_cohort_as_from_the_clean_file(tmp_path, name):
    assert_same_cohort(read(tmp_path, SAVED[name]), prepared(colon_study()))


def test_a_data_frame_gives_the_same_cohort():
    frame = pd.read_csv(COLON_CSV).astype({"sex": "category", "death": bool, "age": "Int64"})
    frame["recurrence_days"] = pd.to_timedelta(frame.recurrence_days, "D")
    assert_same_cohort(prepared(colon_study(frame.set_index("id"))), prepared(colon_study()))


def test_rows_are_numbered_as_a_spreadsheet_shows_them(tmp_path):
    content = f"Title\n\n{HEADER}\n  \n\n{BODY.replace('male,43', 'male,x', 1)}"
    with pytest.raises(InputError, match=r"'x' \(row 6\)"):
        read(tmp_path, content.encode())


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("", "is empty"),
        (HEADER, "no rows below its header"),
        (CLEAN.replace("male,43", "male,43,5", 1), "16 cells, but not so row 2\\."),
        (CLEAN[:-20], "16 cells, but not so row 930\\."),
        (CLEAN.replace("male,43", 'male,"43', 1), "quotation mark"),
    ],
)
def test_a_file_whose_shape_is_wrong(tmp_path, content, expected):
    with pytest.raises(InputError, match=expected):
        read(tmp_path, content.encode())


def with_remarks(remarks, place):
    lines = [line.split(",") for line in CLEAN.splitlines()]
    remarks = {1: "remark"} | remarks
    return "".join(
        ",".join([*line[:place], remarks.get(row, "none"), *line[place:]]) + "\n"
        for row, line in enumerate(lines, 1)
    )


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("remarks", "place"),
    [
        ({900: '"see notes'}, 16),
        ({929: '"see notes'}, 16),
        *(({900: '"', later: '"'}, place) for later in (901, 920) for place in (0, 3, 16)),
        ({900: '"open', 901: '"closed"'}, 16),
    ],
)
def test_a_stray_quotation_mark_loses_no_patient(tmp_path, remarks, place, line_end):
    content = with_remarks(remarks, place).rstrip().replace("\n", line_end)
    with pytest.raises(InputError, match=f"column {place + 1} of row {min(remarks)} is not closed"):
        read(tmp_path, content.encode())


def test_a_stray_quotation_mark_in_the_header(tmp_path):
    with pytest.raises(InputError, match="column 17 of the header is not closed"):
        read(tmp_path, with_remarks({1: '"remark', 4: '"'}, 16).encode())


@pytest.mark.parametrize("place", [0, 3, 16])
def test_a_note_of_several_lines_is_not_taken_for_rows(tmp_path, place):
    like_rows = ", ".join(["well"] * (17 - place)) + "\n" + ", ".join(["2 cm"] * (place + 1))
    content = with_remarks({5: '"Seen,\n12,\n\nwell"', 900: f'"{like_rows}"'}, place)
    assert_same_cohort(read(tmp_path, content.encode()), prepared(colon_study()))
