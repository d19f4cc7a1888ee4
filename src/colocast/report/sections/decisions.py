"""What acting on the risks would do: decision curves, ROC curves and cut-offs."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from colocast.data.durations import Duration
from colocast.data.questions import Question
from colocast.report import plots
from colocast.report.contents import Contents, asked
from colocast.report.document import Block, Chart, Details, Paragraph, TextTable
from colocast.report.tables import (
    MOST_LANDMARKS,
    at_landmarks,
    caption_for,
    landmark_key,
    landmarks_note,
    score_table,
)

_ACROSS = 3
_SHARES = ("sensitivity", "specificity", "ppv", "npv", "accuracy")


def write(contents: Contents) -> Iterator[Block]:
    validation = contents.curve_validation
    questions = contents.featured_questions(_ACROSS, validation)
    if not questions:
        return
    subject = caption_for(contents, questions[0].horizon, validation)

    def chart(name: str, plot: Any, caption: str, shown: list[Question]) -> Chart:
        panels = [partial(plot, contents, landmark=q.landmark, horizon=q.horizon) for q in shown]
        return Chart(name, caption, panels, _ACROSS, square=True)

    # A yes/no outcome may be a good one, which calls for no closer follow-up.
    example = ", say with closer follow-up," if contents.risk == "risk" else ""
    yield Paragraph(
        f"Suppose that you would act{example} whenever the {contents.risk} is above some "
        "threshold. A model is of use at the thresholds where its curve lies above both acting on "
        "everyone and acting on nobody. A net benefit of 0.05 is worth finding 5 more true cases "
        "in 100 patients, with no more false positives."
    )
    # Every threshold can be suppressed, if a few patients have risks far from all the others.
    drawn = [
        q
        for q in questions
        if len(contents.rows("decision_curve", validation=validation, **asked(q)))
    ]
    yield chart("decision_curve", plots.decision_curve, f"Decision curves for {subject}.", drawn)
    pooled = " Patients are ranked within their folds." * (validation == "cross_validation")
    roc = chart("roc", plots.roc, f"ROC curves for {subject}.{pooled}", questions[:1])
    tables = [_cutoff_table(contents, horizon) for horizon in contents.task.horizons]
    yield Details("ROC curves and cut-offs", [roc, *tables])


def _cutoff_table(contents: Contents, horizon: Duration) -> TextTable:
    validation = contents.curve_validation
    rows = contents.rows("classification", validation=validation, horizon=horizon.text)
    rows = at_landmarks(contents, rows.sort_values("cutoff", kind="stable"), MOST_LANDMARKS)
    rows = rows.assign(above=[f"{100 * cutoff:.6g}%" for cutoff in rows["cutoff"]])
    keys = landmark_key(contents) | {"above": "Cut-off", "model": "Model"}
    caption = (
        f"Calling a patient positive above a cut-off: {caption_for(contents, horizon, validation)}"
    )
    table = score_table(caption, rows, keys, _SHARES, "cutoffs")
    observed = f"are the observed {contents.risk}s, rounded"
    source = "were set in the study" if contents.plan.cutoffs else observed
    table.footnotes.append(
        f"PPV and NPV are the positive and negative predictive values. The cut-offs {source}."
    )
    table.footnotes += landmarks_note(contents, MOST_LANDMARKS)
    return table
