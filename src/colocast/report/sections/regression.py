"""What a regression shows beyond its ratios: its selection, its splines and its nomogram."""

from collections.abc import Iterator
from functools import partial

from colocast.report import plots
from colocast.report.contents import Contents
from colocast.report.document import Block, Chart, Details, Paragraph, TextTable
from colocast.report.formats import NOTHING, fixed, join, p_value, sentence_case
from colocast.report.plots.nomogram import LINE_INCHES

_MOST_SPLINES = 12
_MOST_IN_A_NOMOGRAM = 16


def write(contents: Contents, model: str) -> Iterator[Block]:
    yield from _selection(contents, model)
    for fit in contents.models[model].summary.tables.get("fit", []):
        yield Paragraph(
            f"Before any shrinkage, and in its own patients, the {contents.model_name(model)} had "
            f"a Nagelkerke R² of {fixed(float(fit['nagelkerke_r2']))} and an AIC of "
            f"{float(fit['aic']):,.1f}."
        )
    yield from _splines(contents, model)
    yield from _nomogram(contents, model)


def _selection(contents: Contents, model: str) -> Iterator[Block]:
    steps, name = contents.models[model].summary.tables.get("selection"), contents.model_name(model)
    if not steps:
        return
    start, *changes = steps
    rows = [["Start", "", NOTHING, NOTHING, NOTHING, fixed(float(start["aic"]), 1)]]
    for step in changes:
        chisq, df, p, aic = (float(step[key]) for key in ("chisq", "df", "p", "aic"))
        label = contents.predictor_label(str(step["predictor"]))
        tested = [fixed(chisq, 1), f"{df:.0f}", p_value(p), fixed(aic, 1)]
        rows.append([sentence_case(str(step["action"])), label, *tested])
    done = f"{changes[0]['action']} {join(row[1] for row in rows[1:])}" if changes else ""
    yield Paragraph(f"Selection for the {name} {done or 'changed nothing'}.")
    header = ["Step", "Predictor", "χ²", "df", "p", "AIC"]
    note = "Likelihood-ratio tests, and Akaike’s criterion (lower is better) after each step."
    table = TextTable(f"Selection of predictors for the {name}", header, rows, 2, [note])
    yield Details(f"The steps of selection for the {name}", [table] * bool(changes))


def _splines(contents: Contents, model: str) -> Iterator[Block]:
    rows = contents.models[model].summary.tables.get("splines", [])
    names = list(dict.fromkeys(str(row["predictor"]) for row in rows))[:_MOST_SPLINES]
    caption = (
        f"The splines of the {contents.model_name(model)}: odds ratios against the median, before "
        "any shrinkage, with 95% bands. Triangles mark the knots. The bands take any imputed "
        "values as known."
    )
    panels = [partial(plots.spline, contents, predictor=name, model=model) for name in names]
    across = 2 if len(names) == 4 else 3
    yield Chart(f"splines_{model}", caption, panels, across)


def _nomogram(contents: Contents, model: str) -> Iterator[Block]:
    rows = contents.models[model].summary.tables.get("nomogram", [])
    file = f"tables/nomogram_{model}.csv"
    if len({row["predictor"] for row in rows if row["predictor"]}) > _MOST_IN_A_NOMOGRAM:
        yield Paragraph(f"A nomogram would not fit on a page. Its points are in {file}.")
    elif rows:
        caption = (
            f"Nomogram of the {contents.model_name(model)}, after any shrinkage. Read each "
            f"predictor’s points on the top scale, add them up, and read the {contents.risk} under "
            "that total. Where a predictor has several lines, use the one that holds the "
            f"patient’s value. The points are in {file}."
        )
        panels = [partial(plots.nomogram, contents, model=model)]
        yield Chart(f"nomogram_{model}", caption, panels, 1, LINE_INCHES, by_row=True)
