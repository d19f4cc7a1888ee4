import csv
import io

import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from colocast.study.csv_output import blocks_to_csv, to_csv


def read(content):
    return list(csv.reader(io.StringIO(content.decode(), newline="")))


def test_cells_are_quoted_only_where_they_must_be():
    table = pd.DataFrame(
        {
            "text": ["plain", 'a,"b"', "two\nlines", None],
            "risk": [0.1, 1.0, np.nan, -0.25],
            "count": pd.array([-1, 2, None, 4], dtype="Int64"),
        }
    )
    assert to_csv(table) == (
        b'text,risk,count\nplain,0.1,-1\n"a,""b""",1.0,2\n"two\nlines",,\n,-0.25,4\n'
    )


def test_no_cell_or_header_is_left_as_a_formula():
    texts = ["=1+1", " @x", "\u00a0+a", "\x0b=a", "\tx", "-3+1", "-3.5", "a=b"]
    rows = read(to_csv(pd.DataFrame({"=name": texts, "level": pd.Categorical(texts)})))
    expected = [f"'{text}" for text in texts[:-2]] + texts[-2:]
    assert rows == [["'=name", "level"], *([text, text] for text in expected)]


@given(st.lists(st.floats(allow_nan=False), min_size=1))
def test_numbers_are_spelled_as_in_python(values):
    assert read(to_csv(pd.DataFrame({"x": values})))[1:] == [[repr(value)] for value in values]


@given(st.lists(st.text(), min_size=1))
def test_texts_come_back_as_they_were(texts):
    rows = read(to_csv(pd.DataFrame({"x": [f"a{text}" for text in texts], "y": 1})))
    assert rows[1:] == [[f"a{text}", "1"] for text in texts]


def test_blocks_make_one_file_with_one_header():
    table = pd.DataFrame({"id": list("abcde"), "risk": np.linspace(0, 1, 5)})
    assert b"".join(blocks_to_csv([table[:2], table[2:2], table[2:]])) == to_csv(table)
    assert to_csv(table[:0]) == b"id,risk\n"
