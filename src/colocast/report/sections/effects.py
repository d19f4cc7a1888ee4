"""The models' hazard or odds ratios, and the check of proportional hazards."""

import math
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import pandas as pd

from colocast.analysis.associations import ALL_PREDICTORS
from colocast.numerics.suppression import SUPPRESSED_NOTE
from colocast.report import plots
from colocast.report.contents import Contents, where
from colocast.report.document import Block, Chart, Details, Paragraph, TextTable
from colocast.report.formats import NOTHING, p_value, ratio, sentence_case, with_interval
from colocast.report.plots.forests import MOST_ROWS
from colocast.report.ratios import measure_words, ratio_columns, ratio_rows
from colocast.report.sections import regression
from colocast.report.suppression import SUPPRESSED_MARK

_TESTS = {
    "global_test": ("p, overall", "“overall” of any effect of the predictor"),
    "interaction_test": ("p, trend", "“trend” of a change in it from landmark to landmark"),
    "nonlinearity_test": ("p, curve", "“curve” of a departure from a straight line"),
}
_UNIVARIABLE = "Univariable ratios are unadjusted, in the patients who have a value."
_UNSHRUNK = "These ratios are not shrunk; the coefficients that give the predictions are."


def title(contents: Contents) -> str:
    rows = ratio_rows(contents)
    return sentence_case(measure_words(rows, "s")) if len(rows) else ""


def write(contents: Contents) -> Iterator[Block]:
    ratios = ratio_rows(contents)
    if ratios.empty:
        return
    meaning = "has higher odds"
    if "hazard_ratio" in set(ratios["measure"]):
        meaning = "comes at a higher rate among patients who are still event-free"
    yield Paragraph(
        f"A ratio above 1 means that the event {meaning}, with the other predictors held equal. "
        "These are associations, not the effects of treatments."
        + " They come from the patients that the model was fitted to, not from this cohort."
        * (contents.seed is None)
    )
    folded: list[Block] = []
    for model in ratios["model"].unique():
        for part in where(ratios, model=model)["part"].unique():
            own = where(ratios, model=model, part=part)
            table = _table(contents, model, part, own)
            if part == contents.task.event and own["estimate"].notna().any():
                yield _chart(contents, model, own, table)
            folded.append(table)
    yield Details(f"{title(contents)} as numbers", folded)
    for model in contents.models:
        yield from regression.write(contents, model)
    if "hazard_ratio" in set(ratios["measure"]):
        yield Details("Are the hazards proportional?", list(_proportional_hazards(contents)))


def _chart(contents: Contents, model: str, rows: pd.DataFrame, table: TextTable) -> Chart:
    caption = f"{table.caption}, with 95% confidence intervals."
    if len(table.rows) > MOST_ROWS:
        caption += f" The first {MOST_ROWS} rows are shown."
    if _is_shrunk(contents, model):
        caption += f" {_UNSHRUNK}"
    if any(rows["note"]):
        caption += " Some rest on few events or cannot be estimated: see the notes to their table."
    height = max(0.27, 0.085 * len(ratio_columns(contents, rows)))
    name = f"{rows['measure'].iloc[0]}s_{model}"
    return Chart(
        name, caption, [partial(plots.ratios, contents, model=model)], 1, height, by_row=True
    )


def _table(contents: Contents, model: str, part: str, ratios: pd.DataFrame) -> TextTable:
    effects = where(contents.effects, model=model, part=part)
    p = {
        (row["predictor"], row["measure"]): _mark_suppressed(row, p_value(row["p"]))
        for row in effects.to_dict("records")
    }
    columns = ratio_columns(contents, ratios)
    tests = {name: words for name, words in _TESTS.items() if name in set(effects["measure"])}
    crude = _univariable(contents, part, ratios)
    if "hazard_ratio" in set(ratios["measure"]):
        # Its columns for the landmarks leave no room.
        tests.pop("nonlinearity_test", None)
    headings = ["Univariable", "Multivariable"] if crude else list(columns.values())
    row_notes = [note for note in ratios["note"].unique() if note not in ("", SUPPRESSED_NOTE)]
    marks = dict(zip(row_notes, "†‡§¶‖#", strict=False))
    lines: dict[tuple[str, str], dict[str, str]] = {}
    for row in ratios.to_dict("records"):
        cell = _mark_suppressed(row, with_interval(row, ratio) + marks.get(row["note"], ""))
        lines.setdefault((row["predictor"], row["contrast"]), {})[row["landmark"]] = cell
    rows, previous = [], None
    for (name, contrast), cells in lines.items():
        label, *p_values = [""] * (1 + len(tests))
        if name != previous:
            label, previous = contents.predictor_label(name), name
            p_values = [p.get((name, test), NOTHING) for test in tests]
        alone = [crude.get((name, contrast), NOTHING)] * bool(crude)
        rows.append(
            [label, contrast, *alone, *(cells.get(at, NOTHING) for at in columns), *p_values]
        )
    notes = [f"Wald tests: {'; '.join(words for _, words in tests.values())}."] * bool(tests)
    notes += [_UNIVARIABLE] * bool(crude) + [_UNSHRUNK] * _is_shrunk(contents, model)
    return TextTable(
        f"{sentence_case(measure_words(ratios, 's'))} for {contents.cause_words(part)}, from the "
        f"{contents.model_name(model)}",
        ["Predictor", "", *headings, *(heading for heading, _ in tests.values())],
        rows,
        labels=2,
        footnotes=notes + [f"{mark} {sentence_case(note)}." for note, mark in marks.items()],
    )


def _mark_suppressed(row: Mapping[Any, Any], text: str) -> str:
    return SUPPRESSED_MARK if row["note"] == SUPPRESSED_NOTE else text


def _is_shrunk(contents: Contents, model: str) -> bool:
    return "shrinkage" in contents.models[model].summary.tables


def _univariable(contents: Contents, part: str, ratios: pd.DataFrame) -> dict[tuple[str, str], str]:
    """The crude odds ratios, if they are of the patients that the model was fitted to."""
    if contents.seed is None or set(ratios["measure"]) != {"odds_ratio"}:
        return {}
    rows = contents.rows("univariable", event=part).to_dict("records")
    return {
        (row["predictor"], row["contrast"]): _mark_suppressed(row, with_interval(row, ratio))
        for row in rows
    }


def _proportional_hazards(contents: Contents) -> Iterator[Block]:
    table = contents.rows("proportional_hazards")
    if table.empty:
        return
    yield Paragraph(
        "A small p means that a predictor’s hazard ratio changes during the "
        f"{contents.task.window.words} after a landmark, so that one ratio is only an average. "
        "One test in twenty falls below 0.05 by chance."
    )
    landmarks = [at for at in contents.task.landmarks if at.text in set(table["landmark"])]
    p = {(row["predictor"], row["landmark"]): row["p"] for row in table.to_dict("records")}
    rows = [
        [
            "All together" if name == ALL_PREDICTORS else contents.predictor_label(name),
            *(p_value(p.get((name, at.text), math.nan)) for at in landmarks),
        ]
        for name in table["predictor"].unique()
    ]
    note = (
        "Score tests against Kaplan-Meier time, in a separate Cox model for each landmark in this "
        "cohort, with the predictors known at time zero and numbers as straight lines."
    )
    caption = f"Tests of proportional hazards for {contents.causes[contents.task.event]}: p values"
    yield TextTable(caption, ["Predictor", *map(contents.when, landmarks)], rows, 1, [note])
