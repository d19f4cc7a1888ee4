"""Outcomes over time: each one's first and last period, its figure, and its tests."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from colocast.analysis.trends import (
    CENSORING_NOTE,
    CHI_SQUARED,
    FEWEST_EVENTS,
    MANN_KENDALL,
    SHARE,
    SHORT_FOLLOW_UP_NOTE,
)
from colocast.numerics.privacy import MIN_GROUP_SIZE
from colocast.numerics.suppression import SUPPRESSED_NOTE
from colocast.report.contents import Contents, where
from colocast.report.document import Block, Chart, Details, Paragraph, TextTable
from colocast.report.formats import (
    NOTHING,
    join,
    number,
    p_equals,
    p_value,
    points,
    sentence_case,
    with_interval,
)
from colocast.report.plots.trends import group_words, outcome_words, time_words, trend
from colocast.report.suppression import SUPPRESSED_MARK

_ALPHA = 0.05
_TEST_WORDS = {CHI_SQUARED: "chi-squared test for trend", MANN_KENDALL: "Mann-Kendall test"}
_CENSORING_MARK = "‡"
_CENSORING_FOOTNOTE = (
    f"{_CENSORING_MARK} {CENSORING_NOTE}. It includes the patients whose outcome is not known."
)


def write(contents: Contents) -> Iterator[Block]:
    rows = contents.rows("trends")
    if rows.empty:
        return
    outcomes = {name: where(rows, outcome=name) for name in rows["outcome"].unique()}
    yield Paragraph(
        "These are all the patients who met the inclusion rules, with any who were held out for "
        "validation. The trends are not adjusted for case mix.",
        tone="quiet",
    )
    for own in outcomes.values():
        lead = f"{outcome_words(contents, own.iloc[0])}."
        yield Paragraph(" ".join(_sentence(contents, each) for each in _series(own)), lead)
    bars = {SHARE: "95% limits for a share"}
    shown = join(bars.get(kind, "the quartiles around a median") for kind in rows["kind"].unique())
    yield Chart(
        "trends",
        f"Outcomes over time. Bars are {shown}. A period has no point if its follow-up is too "
        f"short, or if the point would disclose a group of under {MIN_GROUP_SIZE} patients.",
        [partial(trend, contents, outcome=name) for name in outcomes],
        3 if len(outcomes) in (3, 5, 6) else 2,
        1.5,
    )
    yield _summary(contents, rows)
    yield Details("Outcomes in each period", [_periods(contents, own) for own in outcomes.values()])


def _series(rows: pd.DataFrame) -> list[pd.DataFrame]:
    return [own for _, own in rows.groupby(["outcome", "by", "group"], sort=False)]


def _tests(contents: Contents, series: pd.DataFrame) -> pd.DataFrame:
    """A share's chi-squared test comes first."""
    keys = {key: series[key].iloc[0] for key in ("outcome", "by", "group")}
    return where(contents.rows("trend_tests"), **keys)


def _who(contents: Contents, series: pd.DataFrame) -> str:
    return group_words(contents, series["by"].iloc[0], series["group"].iloc[0])


def _sentence(contents: Contents, series: pd.DataFrame) -> str:
    shown, tests = series.dropna(subset="estimate"), _tests(contents, series)
    who = _who(contents, series)
    if shown.empty:
        return f"{who}: too few in any period to show."
    is_share = series["kind"].iloc[0] == SHARE
    first, last = (
        f"{points(row['estimate']) + '%' if is_share else _number(row['estimate'])} in {_when(row)}"
        for row in (shown.iloc[0], shown.iloc[-1])
    )
    start = f"{who}: {'' if is_share else 'median '}{first}"
    if len(shown) == 1:
        return f"{start}, the only period with enough patients."
    if shown["estimate"].nunique() == 1 and (tests.empty or tests["p"].iloc[0] >= _ALPHA):
        return f"{start}, and the same in each period shown, to {_when(shown.iloc[-1])}."
    if tests.empty:
        return f"{start} and {last}, too few periods for a test."
    test = tests.iloc[0]
    # The test uses every period, so its direction may differ from that of the two ends.
    verdict = f"a {test['direction']} trend" if test["p"] < _ALPHA else "no clear trend"
    # Only the first sentence names the test: the groups have the same one.
    name = "" if series["by"].iloc[0] else f"{_TEST_WORDS[test['test']]}, "
    rough = ", from few events" * _is_rough(test)
    return f"{start} and {last}, {verdict} ({name}{p_equals(test['p'])}{rough})."


def _when(row: pd.Series) -> str:
    return f"{'' if row['period'] > 1000 else 'period '}{row['period']}"


def _number(value: float) -> str:
    return number(value).replace("-", "−")


def _value(row: pd.Series) -> str:
    if row["kind"] == SHARE:
        return with_interval(row, points) + _CENSORING_MARK * bool(row["note"] == CENSORING_NOTE)
    quartiles = {"lower": row["lower_quartile"], "upper": row["upper_quartile"]}
    return with_interval({"estimate": row["estimate"]} | quartiles, _number)


def _is_rough(test: pd.Series) -> bool:
    return "few events" in test["method"]


def _p(tests: pd.DataFrame, name: str) -> str:
    if (own := where(tests, test=name)).empty:
        return NOTHING
    test = own.iloc[0]
    inexact = name == MANN_KENDALL and test["method"] != "exact"
    return p_value(test["p"]) + "*" * inexact + "†" * _is_rough(test)


def _summary(contents: Contents, rows: pd.DataFrame) -> TextTable:
    lines = []
    for series in _series(rows):
        if (shown := series.dropna(subset="estimate")).empty:
            continue
        first, last, tests = shown.iloc[0], shown.iloc[-1], _tests(contents, series)
        outcome = outcome_words(contents, first) + ", %" * (first["kind"] == SHARE)
        lines.append(
            [
                "" if first["by"] else outcome,
                _who(contents, series),
                "–".join(map(str, dict.fromkeys([first["period"], last["period"]]))),
                _value(first),
                _value(last),
                _p(tests, CHI_SQUARED),
                _p(tests, MANN_KENDALL),
            ]
        )
    marks = "".join(cell for line in lines for cell in line[-4:])
    notes = {
        "": "Shares have Wilson 95% limits, and medians their quartiles. Mann-Kendall ranks the "
        "periods’ values, so it needs at least five periods to reach p < 0.05; it is exact unless "
        "marked. No p-value is adjusted for the number of tests.",
        "*": "* The normal approximation, corrected for ties and continuity.",
        "†": f"† Rough, since fewer than {FEWEST_EVENTS} patients had the outcome, or lacked it.",
        _CENSORING_MARK: _CENSORING_FOOTNOTE,
    }
    return TextTable(
        "Outcomes in the first and last periods, with tests for a trend over all periods",
        ["Outcome", "Patients", "Periods", "First", "Last", "Chi-squared p", "Mann-Kendall p"],
        lines,
        labels=2,
        footnotes=[note for mark, note in notes.items() if mark in marks],
        name="trends",
    )


def _format_cell(row: pd.Series) -> list[str]:
    counts = ["patients", "missing", *["events"] * (row["kind"] == SHARE)]
    if row["note"] == SUPPRESSED_NOTE:
        return [SUPPRESSED_MARK] * (len(counts) + 1)
    return [*(f"{row[name]:,}" for name in counts), _value(row)]


def _periods(contents: Contents, rows: pd.DataFrame) -> TextTable:
    about = rows.iloc[0]
    is_share = about["kind"] == SHARE
    lines = [
        [
            "" if place else _who(contents, series),
            str(row["period"]),
            *_format_cell(row),
        ]
        for series in _series(rows)
        for place, (_, row) in enumerate(series.iterrows())
    ]
    values = ["Yes", "% (95% limits)"] if is_share else ["Median (quartiles)"]
    footnotes = {
        CENSORING_NOTE: _CENSORING_FOOTNOTE,
        SHORT_FOLLOW_UP_NOTE: f"{NOTHING} {sentence_case(SHORT_FOLLOW_UP_NOTE)}.",
    }
    return TextTable(
        f"{outcome_words(contents, about)}, in each period",
        ["Patients", time_words(contents, about), "Recorded", "Not known", *values],
        lines,
        labels=2,
        footnotes=[
            f"Yes means {about['yes']}. " * is_share
            + "A period in which it was never recorded is left out.",
            *(footnote for note, footnote in footnotes.items() if note in set(rows["note"])),
        ],
    )
