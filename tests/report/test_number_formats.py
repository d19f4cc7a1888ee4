"""How the report writes a number."""

from colocast.report.formats import number


def test_a_number_that_rounds_to_ten_thousand_has_no_exponent():
    assert list(map(number, [9999.4, 9999.6, -9999.6])) == ["9999", "10,000", "-10,000"]
