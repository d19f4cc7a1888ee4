"""How well the models predict, under each validation."""

from collections.abc import Iterator
from functools import partial

from colocast.data.questions import Question
from colocast.report import plots
from colocast.report.contents import Contents, where
from colocast.report.document import Block, Bullets, Chart, Details, Paragraph, TextTable
from colocast.report.formats import fixed, join, sentence_case, with_interval
from colocast.report.sections import comparisons, overview
from colocast.report.tables import (
    MAIN_MEASURES,
    landmark_key,
    landmarks_note,
    performance_table,
    without_repeats,
)
from colocast.report.terms import MEASURES, VALIDATIONS

_WHO = {
    "external": "These scores come from an external cohort, which had no part in any fit here.",
    "holdout": "These scores come from the held-out patients, who had no part in any fit.",
    "cross_validation": "Each patient was scored by a model that had never seen them.",
    "leave_centre_out": "Each centre was scored by a model fitted to the other centres.",
    "bootstrap": "These scores come from models that were refitted to bootstrap resamples.",
}
_MEANINGS = (
    "AUC is how often a patient who has the event is given a higher {risk} than one who does not: "
    "0.5 is guessing, 1 is perfect.",
    "The Brier score is the mean squared error of the {risk}s; lower is better.",
    "The gain (IPA) is how much lower that error is than when everyone is given the average "
    "{risk}. At or below zero, the model adds nothing.",
    "Observed / expected compares events with predictions: above 1, the {risk}s are too low.",
)


def title(contents: Contents) -> str:
    return "Performance by landmark" if len(contents.task.landmarks) > 1 else "Performance"


def write(contents: Contents) -> Iterator[Block]:
    task, validation = contents.task, contents.validation
    if validation == "apparent":
        words = "they come from the patients that the models were fitted to, and are too good."
        yield Paragraph(words, lead="These scores are apparent:")
    else:
        yield Paragraph(_WHO[validation])
    yield Bullets([meaning.format(risk=contents.risk) for meaning in _MEANINGS])
    scored = contents.scores[contents.scores["metric"].isin(["auc", "ipa"])].dropna(
        subset="estimate"
    )
    if scored["landmark"].nunique() > 1:
        yield Chart(
            "performance",
            f"Predicting {contents.causes[task.event]}, {VALIDATIONS[validation].phrase}, with 95% "
            "confidence intervals. The dashed line is a model that knows nothing about "
            "the patient.",
            [
                partial(plots.performance, contents, metric=metric, horizon=horizon)
                for horizon in task.horizons
                for metric in ("auc", "ipa")
                if len(where(scored, horizon=horizon.text, metric=metric))
            ],
            height=1.5,
        )
    for horizon in task.horizons:
        table = performance_table(contents, horizon, name="performance")
        names = (
            f"“{name}” is the {own.title[0].lower()}{own.title[1:]}"
            for name, own in contents.models.items()
        )
        table.footnotes += [f"{join(names)}."] * (horizon == task.horizons[0])
        yield table
    if "bootstrap" in contents.validations and validation != "bootstrap":
        measures = ("auc", "calibration_slope", "ipa")
        yield performance_table(contents, task.window, measures, validation="bootstrap", most=2)
    yield Details("The models side by side", list(overview.write(contents)))
    if len(contents.validations) > 1:
        yield Details("All validations side by side", list(_side_by_side(contents)))
    yield Details("Paired comparisons of the models", list(comparisons.write(contents)))
    yield Details("AUC and Brier score over time", list(_over_time(contents)))
    if task.timed:
        yield Details("Concordance (C-index)", list(_concordance(contents)))
    for event in contents.events[1:]:
        tables = [performance_table(contents, horizon, event=event) for horizon in task.horizons]
        yield Details(f"Predicting {contents.causes[event]}", tables)


def _side_by_side(contents: Contents) -> Iterator[Block]:
    kinds, task = contents.validations, contents.task
    yield Paragraph(
        "Apparent scores come from the training patients, and are too good. A dash means that a "
        "score was not asked for, that the model failed, or that there were too few events or too "
        "little follow-up."
    )
    for horizon in task.horizons:
        rows, notes = [], landmarks_note(contents, 4)
        for metric in (*MAIN_MEASURES, "calibration_slope"):
            for landmark in contents.featured_landmarks(4):
                question = Question(task.event, landmark, horizon)
                for model in contents.models:
                    cells = [_cell(contents, model, question, metric, kind) for kind in kinds]
                    rows.append(
                        [MEASURES[metric].title, *[landmark.text] * task.timed, model, *cells]
                    )
        labels = ["Measure", *landmark_key(contents).values(), "Model"]
        yield TextTable(
            f"{sentence_case(contents.outcome_words(horizon))}, under each validation",
            [*labels, *(VALIDATIONS[kind].title for kind in kinds)],
            without_repeats(rows, len(labels) - 1),
            len(labels),
            notes,
            "side_by_side",
        )


def _cell(contents: Contents, model: str, question: Question, metric: str, kind: str) -> str:
    return with_interval(contents.score(model, question, metric, kind), MEASURES[metric].style)


def _over_time(contents: Contents) -> Iterator[Block]:
    validation = contents.curve_validation
    rows = contents.rows("over_time", validation=validation).dropna(subset="estimate")
    for landmark in rows["landmark"].unique()[:1]:
        own = where(rows, landmark=landmark)
        if own["days"].nunique() > 1:
            yield Chart(
                "over_time",
                f"Predicting {contents.causes[contents.task.event]} further and further ahead, "
                f"{VALIDATIONS[validation].phrase}, with 95% confidence intervals. The Brier score "
                "depends on how common the event is: compare models with it, not horizons.",
                [
                    partial(plots.over_time, contents, metric=metric, landmark=landmark)
                    for metric in ("auc", "brier")
                    if len(where(own, metric=metric))
                ],
            )


def _concordance(contents: Contents) -> Iterator[Block]:
    yield Paragraph(
        "Wolbers’ C allows for competing events and censoring. Harrell’s and Uno’s treat a "
        "competing event as censoring."
    )
    for horizon in contents.task.horizons:
        yield performance_table(contents, horizon, ("c_index", "c_index_harrell", "c_index_uno"))
    if len(table := contents.rows("pooled_concordance")):
        yield Paragraph(
            "Some papers give one C for all landmarks together. That rewards a model for knowing "
            "only how long a patient has been event-free, and on its own training patients for "
            "remembering them. It is here for comparison with those papers, and should not be "
            "used to choose a model."
        )
        shown = [kind for kind in VALIDATIONS if kind in set(table["validation"])]
        rows = [
            [name, *(overview.pooled_c(contents, name, kind) for kind in shown)]
            for name in contents.models
        ]
        rows.append(["the landmark alone", *[fixed(table["landmark_alone"].iloc[0])] * len(shown)])
        header = ["Predicted by", *(VALIDATIONS[kind].title for kind in shown)]
        notes = overview.pooled_limits_note(contents)
        yield TextTable("Harrell’s C, pooled over landmarks", header, rows, footnotes=notes)
