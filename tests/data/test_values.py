"""Numbers, dates and levels in their many spellings, with seeded property tests."""

import datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from colocast import InputError
from colocast.data.problems import Findings
from colocast.data.schema import Column, FileFormat
from colocast.data.table import Table
from colocast.data.values.dates import read_dates
from colocast.data.values.predictors import read_predictor, review_column

SEEDED = settings(derandomize=True, max_examples=60, deadline=None, database=None)
DATES = st.dates(datetime.date(1955, 1, 1), datetime.date(2025, 12, 31))
NAN = np.nan


def table_of(cells, other=None, separator=",", **file_format):
    columns = [pd.Series(each, dtype="str") for each in (cells, other or [""] * len(cells))]
    rows = np.arange(len(cells)) + 2
    return Table("t.csv", ["x", "y"], columns, rows, FileFormat(**file_format), separator)


def predictor(cells, spec=None, findings=None, **keys):
    return read_predictor(
        table_of(cells, **keys), "x", Column(**spec or {}), findings or Findings()
    )


def dates(cells, **keys):
    days = read_dates(table_of(cells, **keys), "x", Column())
    return [datetime.date(1899, 12, 30) + datetime.timedelta(day) for day in days]


@pytest.mark.parametrize(
    ("cells", "keys", "expected"),
    [
        (["43,0", " 7,25", "−1,5", "n.d."], {}, [43, 7.25, -1.5, NAN]),
        (["2.5", "2,5"], {}, [2.5, 2.5]),
        (["1.234,5", "1.234"], {}, [1234.5, 1234]),
        (["1,234.5", "1,234"], {}, [1234.5, 1234]),
        (["1 234", "1\xa0234,5", "1'234"], {}, [1234, 1234.5, 1234]),
        (["1.234"], {}, [1.234]),
        (["1.234", "968"], {"decimal": ","}, [1234, 968]),
        (["1.234", "968"], {"decimal": "."}, [1.234, 968]),
        (["1.234", "968"], {"other": ["0,5", "1"], "separator": ";"}, [1234, 968]),
        (["1,234", "968"], {"other": ["0.5", "1"]}, [1234, 968]),
        (["1e3", "+2", ".5"], {}, [1000, 2, 0.5]),
    ],
)
def test_numbers(cells, keys, expected):
    assert_array_equal(predictor(cells, **keys)[0], expected)


@pytest.mark.parametrize(
    ("cells", "keys"),
    [
        (["1.234", "968"], {}),
        (["1,234", "968"], {}),
        (["1.234"], {"separator": ";"}),
        (["1.234", "0.5", "0,5"], {}),
    ],
)
def test_a_number_that_reads_both_ways_names_the_key_that_settles_it(cells, keys):
    with pytest.raises(InputError, match=r"\(row 2\).*`decimal"):
        predictor(cells, **keys)


def test_laboratory_bounds_are_kept_and_counted():
    findings = Findings()
    values, _ = predictor(["2.1", "<0.5", "> 1000", "≤0,2", ""], findings=findings)
    assert_array_equal(values, [2.1, 0.5, 1000, 0.2, NAN])
    assert "3 values" in findings.notices[0]


def test_the_digits_of_any_script_are_read():
    assert_array_equal(predictor(["٦٥", "६५.५", "\uff16\uff15", "7"])[0], [65, 65.5, 65, 7])
    with pytest.raises(InputError, match="not a number"):
        predictor(["1", "2", "many"], {"recode": {"many": "٦٥"}})


def test_declared_codes():
    spec = {"missing": [999, "refused"], "recode": {"none found": 0}}
    values, _ = predictor(["3", "999.0", "Refused", "None found"], spec)
    assert_array_equal(values, [3, NAN, NAN, 0])
    assert_array_equal(predictor(["3", "999.0"], {"missing": 999})[0], [3, NAN])
    assert_array_equal(predictor(["3,5", "99,9"], {"missing": "99,9"})[0], [3.5, NAN])


@pytest.mark.parametrize(
    ("cells", "levels", "codes"),
    [
        (["I", "II", ""], ("I", "unknown", "II"), [0, 2, 1]),
        (["I", "II", "III"], ("I", "II", "III"), [0, 1, NAN]),
    ],
)
def test_a_blank_is_the_unknown_level_only_if_some_patient_had_that(cells, levels, codes):
    spec = {"levels": ["I", "unknown", "II", "III"], "missing_level": True}
    _, column = review_column(table_of(cells), "x", *predictor(cells, spec), Findings())
    values, found = read_predictor(table_of(["I", "II", ""]), "x", column, Findings())
    assert found.levels == levels
    assert_array_equal(values, codes)


@pytest.mark.parametrize(
    ("cells", "spec", "levels", "codes"),
    [
        (["Sì", " NO", "si", "No", ""], {}, ("no", "yes"), [1, 0, 1, 0, NAN]),
        (["1", "FALSE"], {"levels": ["no", "yes"]}, ("no", "yes"), [1, 0]),
        (["F", "M", "f", "F"], {}, ("F", "M"), [0, 1, 0, 0]),
        (["none", "mild", "unknown"], {}, ("mild", "none"), [1, 0, NAN]),
        (["+", "-"], {}, ("+", "-"), [0, 1]),
        (["T10", "T2"], {}, ("T2", "T10"), [1, 0]),
        (["2.0", "1"], {"levels": [1, 2]}, ("1", "2"), [1, 0]),
        (["NA", "EU"], {"levels": ["EU", "NA"]}, ("EU", "NA"), [1, 0]),
        (["N.D.", "high", "n/a"], {"levels": ["high", "n.d."]}, ("high", "n.d."), [1, 0, NAN]),
        (["a", "k.A.", "x"], {"recode": {"x": "b"}}, ("a", "b"), [0, NAN, 1]),
        (["II", "", "n/a"], {"missing_level": True}, ("II", "unknown"), [0, 1, 1]),
    ],
)
def test_levels(cells, spec, levels, codes):
    values, column = predictor(cells, spec)
    assert column.levels == levels
    assert_array_equal(values, codes)


@pytest.mark.parametrize(
    "text",
    [
        "2015-04-03",
        "2015/4/3",
        "20150403",
        "2015-04-03T23:30:00+02:00",
        "3 April 2015",
        "April 3rd, 2015",
        "03-Apr-15",
        "03APR2015:00:00:00",
        "3 apr. 2015",
        "42097",
        "42097,75",
    ],
)
def test_dates_that_need_no_order(text):
    assert dates([text]) == [datetime.date(2015, 4, 3)]


def test_dates_that_all_read_both_ways_ask_for_the_order():
    with pytest.raises(InputError, match=r"\(row 2\).*`date_order"):
        dates(["03/04/2015", "05/05/2015"])
    assert dates(["03/04/2015"], date_order="mdy") == [datetime.date(2015, 3, 4)]


def test_one_unambiguous_date_settles_the_file():
    assert dates(["03/04/2015"], other=["25/12/2015"]) == [datetime.date(2015, 4, 3)]
    assert dates(["03/04/2015", "12/25/2015"])[0] == datetime.date(2015, 3, 4)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["25/12/2015", "26/12/2015", "12/25/2015"], r"not in the order 'dmy'.*\(row 4\)"),
        (["2015-04-03", "31/02/2015"], r"not a date.*\(row 3\)"),
    ],
)
def test_dates_that_cannot_be(cells, expected):
    with pytest.raises(InputError, match=expected):
        dates(cells)


@SEEDED
@given(
    st.lists(st.integers(-(10**9), 10**9), min_size=1, max_size=8),
    st.integers(0, 4),
    st.sampled_from([("", "."), ("", ","), (",", "."), (".", ","), (" ", ",")]),
    st.booleans(),
)
def test_a_number_is_read_rightly_or_refused(digits, decimals, marks, declared):
    numbers = [round(each / 10**decimals, decimals) for each in digits]
    marks_of = str.maketrans({",": marks[0], ".": marks[1]})
    cells = [f"{number:,.{decimals}f}".translate(marks_of) for number in numbers]
    try:
        values, _ = predictor(cells, separator=";", decimal=marks[1] if declared else None)
    except InputError:
        assert not declared
    else:
        assert_array_equal(values, numbers)


@SEEDED
@given(
    st.lists(DATES, min_size=1, max_size=6),
    st.sampled_from(["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%m-%d-%y", "%y/%m/%d", "%d %b %Y %H:%M"]),
)
def test_a_date_is_read_rightly_or_refused(days, spelling):
    try:
        found = dates([day.strftime(spelling) for day in days])
    except InputError:
        assert "%b" not in spelling
    else:
        assert found == days


@SEEDED
@given(
    st.lists(
        st.text(max_size=12) | st.text("0123456789.,-/<e ", max_size=12), min_size=1, max_size=5
    )
)
def test_any_text_gives_a_value_or_a_clear_error(cells):
    for read in (lambda: predictor(cells)[0], lambda: read_dates(table_of(cells), "x", Column())):
        try:
            values = read()
        except InputError as error:
            values, message = [0] * len(cells), str(error)
            assert message.startswith("t.csv, column 'x'")
        assert len(values) == len(cells)
        assert not np.isinf(values).any()
