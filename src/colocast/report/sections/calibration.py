"""Whether the risks can be taken at face value."""

from collections.abc import Iterator
from functools import partial

from colocast.data.questions import Question
from colocast.report import plots
from colocast.report.contents import Contents
from colocast.report.document import Block, Chart, Details, Paragraph
from colocast.report.tables import caption_for, performance_table
from colocast.report.terms import VALIDATIONS

_MEASURES = ("observed_expected", "calibration_intercept", "calibration_slope", "ici")
_ACROSS = 3


def write(contents: Contents) -> Iterator[Block]:
    task, validation, risk = contents.task, contents.curve_validation, contents.risk
    questions = contents.featured_questions(_ACROSS, validation)
    if not questions:
        reason = "There are too few events, or too little follow-up, to draw calibration."
        if all(validation in contents.get_failed_stages(name) for name in contents.models):
            reason = (
                f"Calibration cannot be drawn: every model failed {VALIDATIONS[validation].phrase}."
            )
        yield Paragraph(reason)
        return
    yield Paragraph(
        f"Can a {risk} be taken at face value? Patients are grouped by their predicted {risk} of "
        f"{contents.causes[task.event]}. For a well-calibrated model each group lies near the "
        f"diagonal; a line flatter than the diagonal means that its high {risk}s are too high and "
        f"its low {risk}s too low."
    )
    if validation == "apparent":
        words = "they come from the training patients, and look better than they would in new ones."
        yield Paragraph(words, lead="These curves are apparent:")
    models = list(contents.models)
    yield _chart(contents, "calibration", validation, questions, models)
    main = questions[0].horizon
    table = performance_table(contents, main, _MEASURES, name="calibration")
    table.footnotes.append(
        f"Ideally the intercept is 0 (above it, {risk}s are too low) and the slope is 1 (below it, "
        f"they are too extreme). ICI is the mean gap between the {risk}s and the smooth curve."
    )
    yield table
    others = [horizon for horizon in task.horizons if horizon != main]
    tables = [performance_table(contents, horizon, _MEASURES) for horizon in others]
    yield Details("Calibration at the other horizons", tables)
    charts = [
        _chart(contents, f"calibration_{kind}", kind, contents.featured_questions(1, kind), models)
        for kind in contents.validations
        if kind not in (validation, "apparent")
        and VALIDATIONS[kind].has_curves
        and contents.is_scored(kind)
    ]
    yield Details("Calibration in the other validations", charts)


def _chart(
    contents: Contents, name: str, validation: str, questions: list[Question], models: list[str]
) -> Chart:
    draw = partial(plots.calibration, contents, validation=validation)
    panels = [
        partial(draw, model=model, landmark=question.landmark, horizon=question.horizon)
        for model in models
        if validation not in contents.get_failed_stages(model)
        for question in questions
    ]
    caption = (
        f"Observed against predicted {contents.risk} of "
        f"{caption_for(contents, questions[0].horizon, validation)}. "
        "Points are groups of patients and the line is a smooth curve, with 95% confidence "
        f"intervals.{' The scales differ between landmarks.' * (len(questions) > 1)}"
    )
    return Chart(name, caption, panels, len(questions) if questions[1:] else 3, square=True)
