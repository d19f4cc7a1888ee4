"""Which predictors matter, how the risk moves with them, and the study's patient profiles."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from colocast.report import plots
from colocast.report.contents import Contents
from colocast.report.document import Block, Chart, Details, Paragraph
from colocast.report.formats import join
from colocast.report.plots.forests import MOST_ROWS

_MOST_PANELS, _MOST_NAMED = 6, 3


def write(contents: Contents) -> Iterator[Block]:
    for number, model in enumerate(_models_in(contents, "importance"), 1):
        yield from _importance(contents, model, number)
    for number, model in enumerate(_models_in(contents, "profiles"), 1):
        yield _profiles(contents, model, number)
    forests = enumerate(_models_in(contents, "minimal_depth"), 1)
    yield Details("Minimal depth", [_minimal_depth(contents, model, n) for n, model in forests])
    yield Details("Partial dependence", list(_partial_dependence(contents)))


def _models_in(contents: Contents, table: str) -> list[str]:
    rows = contents.rows(table)
    return list(rows["model"].unique()) if len(rows) else []


def _importance(contents: Contents, model: str, number: int) -> Iterator[Block]:
    rows = contents.rows("importance", model=model).sort_values("estimate", ascending=False)
    # A negative importance arises only by chance, so it measures the noise in the positive ones.
    noise = max(-rows["estimate"].min(), 0)
    clear = rows["predictor"][rows["estimate"] > noise].head(_MOST_NAMED)
    subject = (
        f"For {contents.cause_words(contents.task.event)}, the {contents.model_name(model)} leans"
    )
    leaders = join(f"“{contents.predictor_label(name)}”" for name in clear) if len(clear) else ""
    yield Paragraph(
        f"{subject} {f'most on {leaders}' if leaders else 'clearly on no one predictor'}. This "
        "describes the model, and not what changing a predictor would do. Correlated predictors "
        "share their importance."
    )
    caption = (
        f"Permutation importance in the {contents.model_name(model)}: how much the error within "
        f"{contents.task.window.words} rises when a predictor is shuffled between patients."
        + " A marker’s whole history is shuffled as one."
        * bool(contents.schema.markers)
    )
    draw = partial(plots.importance, contents, model=model)
    yield _ranking(contents, f"importance_{number}", caption, draw, len(rows))


def _minimal_depth(contents: Contents, model: str, number: int) -> Chart:
    caption = (
        f"Minimal depth in the {contents.model_name(model)}, in trees grown for each cause. A "
        "predictor that splits nearer the root, at depth 0, matters more. One with many distinct "
        "values has more chances to split."
    )
    draw = partial(plots.minimal_depth, contents, model=model)
    lines = len(contents.rows("minimal_depth", model=model))
    return _ranking(contents, f"minimal_depth_{number}", caption, draw, lines)


def _ranking(contents: Contents, name: str, caption: str, draw: partial[Any], lines: int) -> Chart:
    caption += " Only the first rows are shown." * (lines > MOST_ROWS)
    return Chart(name, caption, [draw], 1, max(0.2, 0.08 * len(contents.events)), by_row=True)


def _profiles(contents: Contents, model: str, number: int) -> Chart:
    caption = (
        f"The study’s patient profiles, by the {contents.model_name(model)}. Each curve starts at "
        "a landmark, for a patient who is then free of every event. A predictor that "
        "a profile leaves out is at its typical value."
        + " So are the markers that it gives no values for." * bool(contents.schema.markers)
        + "".join(f" “{name}” is a patient of the cohort." for name in contents.real_profiles)
    )
    panels = [partial(plots.profiles, contents, model=model, event=e) for e in contents.events]
    return Chart(f"profiles_{number}", caption, panels, 3)


def _partial_dependence(contents: Contents) -> Iterator[Block]:
    rows, question = contents.rows("partial_dependence"), contents.task.first_question
    if rows.empty:
        return
    risks = rows.groupby(["predictor", "model"])["risk"]
    spans = (risks.max() - risks.min()).groupby("predictor").mean().sort_values(ascending=False)
    caption = (
        f"Partial dependence: the mean {contents.risk} of {contents.question_words(question)}, "
        "were every patient to have one value of a predictor."
        + " Markers are not varied." * bool(contents.schema.markers)
        + f" These are the {_MOST_PANELS} that move it most." * (len(spans) > _MOST_PANELS)
    )
    panels = [
        partial(plots.partial_dependence, contents, predictor=name)
        for name in spans.index[:_MOST_PANELS]
    ]
    yield Chart("partial_dependence", caption, panels, 3, 1.3)
