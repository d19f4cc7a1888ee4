"""Whether the results hold in subgroups and centres, and under refitting and shuffling."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from colocast.report import plots
from colocast.report.contents import Contents, asked, where
from colocast.report.document import Block, Chart, Details, Paragraph, TextTable
from colocast.report.formats import join, points, sentence_case
from colocast.report.plots.forests import MOST_ROWS
from colocast.report.tables import at_landmarks, landmark_key, score_table, with_counts
from colocast.report.terms import VALIDATIONS

_SHOWN = ("auc", "observed_expected", "calibration_slope")
_TABLED = ("auc", "ipa", "observed_expected", "calibration_slope")


def write(contents: Contents) -> Iterator[Block]:
    yield Details("Subgroups", list(_subgroups(contents)))
    yield Details("Leaving out one centre at a time", list(_centres(contents)))
    yield Details(f"Stability of the {contents.risk}s", list(_instability(contents)))
    yield Details("Shuffled control", list(_shuffled(contents)))
    yield Details("Refits", [_refits(contents)])
    yield Details("Sample size", [_sample_size(contents)])


def _forest(contents: Contents, name: str, subject: str, plot: Any, lines: int) -> Chart:
    caption = (
        f"{subject}, with 95% confidence intervals. The dashed line is chance for the AUC, and "
        "perfect for the others. An empty row could not be scored."
        + " Only the first rows are shown."
        * (lines > MOST_ROWS)
    )
    panels = [partial(plot, contents, metric=metric) for metric in _SHOWN]
    height = max(0.27, 0.08 * len(contents.models))
    return Chart(name, caption, panels, len(panels), height, by_row=True)


def _subgroups(contents: Contents) -> Iterator[Block]:
    question = contents.task.first_question
    for validation in contents.validations:
        rows = contents.rows("subgroups", validation=validation, **asked(question))
        if rows.empty:
            continue
        subject = (
            f"Subgroups: {contents.question_words(question)}, {VALIDATIONS[validation].phrase}"
        )
        if validation == contents.curve_validation and rows["estimate"].notna().any():
            draw = partial(plots.subgroups, landmark=question.landmark)
            yield _forest(
                contents, "subgroups", subject, draw, len(rows.groupby(["variable", "group"]))
            )
        rows = with_counts(rows.assign(label=rows["variable"].map(contents.predictor_label)))
        keys = {"label": "Subgroup", "group": "", "counts": "Events", "model": "Model"}
        yield score_table(subject, rows, keys, _TABLED, "subgroups")


def _centres(contents: Contents) -> Iterator[Block]:
    kind = "leave_centre_out"
    question = next(iter(contents.featured_questions(1, kind)), contents.task.first_question)
    rows = contents.rows("centres", **asked(question))
    if rows.empty:
        return
    subject = (
        f"Each centre, scored by models fitted without it: {contents.question_words(question)}"
    )
    if rows["estimate"].notna().any():
        draw = partial(plots.centres, landmark=question.landmark, horizon=question.horizon)
        yield _forest(contents, "centres", subject, draw, rows["centre"].nunique() + 1)
    order = {centre: place for place, centre in enumerate(rows["centre"].unique())}
    rows = rows.sort_values("centre", key=lambda names: names.map(order), kind="stable")
    pooled = contents.rows("performance", validation=kind, **asked(question))
    both = pd.concat([with_counts(rows), pooled.assign(centre="Pooled", counts="")])
    keys = {"centre": "Centre", "counts": "Events", "model": "Model"}
    table = score_table(subject, both, keys, _TABLED, "centres")
    table.footnotes += [
        f"AUC of “{row['model']}”: {row['note']}."
        for row in where(pooled, metric="auc").to_dict("records")
    ]
    table.footnotes.append("I² is the share of the spread between centres that is beyond chance.")
    yield table


def _instability(contents: Contents) -> Iterator[Block]:
    for question in contents.featured_questions(1, "bootstrap"):
        rows = contents.rows("instability", **asked(question))
        changes = {
            str(model): np.average(own["mean_absolute_change"], weights=own["patients"])
            for model, own in rows.groupby("model", sort=False)
        }
        if changes:
            moves = join(
                f"{points(own)} for the {contents.model_name(name)}"
                for name, own in changes.items()
            )
            yield Paragraph(
                "Another sample of the same size would have given a somewhat different model. "
                f"Refitting moved a patient’s {contents.risk}, in percentage points, by a mean of "
                f"{moves}."
            )
            yield Chart(
                "instability",
                f"Instability of the {contents.risk} of {contents.question_words(question)}. The "
                f"band holds 95% of the {contents.risk}s that models fitted to bootstrap resamples "
                "gave the same patients.",
                [partial(plots.instability, contents)],
                square=True,
            )


def _shuffled(contents: Contents) -> Iterator[Block]:
    if contents.rows("shuffled_control").empty:
        return
    yield Paragraph(
        "Cross-validation was run again with each patient given another’s predictors. The AUC "
        "should then be near 0.5, and the gain at or below zero; more would point to a leak. One "
        "interval in twenty misses by chance."
    )
    for horizon in contents.task.horizons:
        rows = at_landmarks(contents, contents.rows("shuffled_control", horizon=horizon.text), None)
        caption = f"Shuffled predictors: {contents.outcome_words(horizon)}"
        yield score_table(
            caption, rows, landmark_key(contents) | {"model": "Model"}, ("auc", "ipa")
        )


def _refits(contents: Contents) -> TextTable:
    records = contents.rows("refits").to_dict("records")
    rows = [
        [
            VALIDATIONS[row["validation"]].title,
            row["model"],
            f"{row['refits']:,}",
            f"{row['failed']:,}",
        ]
        for row in records
    ]
    reasons = [
        f"{line[0]}, “{row['model']}”: {row['reasons']}"
        for line, row in zip(rows, records, strict=True)
        if row["failed"]
    ]
    header = ["Validation", "Model", "Refits", "Failed"]
    return TextTable("Refits, and how many failed", header, rows, 2, reasons)


def _sample_size(contents: Contents) -> TextTable:
    keys = ("parameters", "patients", "events", "patients_needed", "events_needed")
    rows = [
        [row["model"], *(f"{row[key]:,.0f}" for key in keys)]
        for row in contents.rows("sample_size").to_dict("records")
    ]
    note = "It supposes that a model explains 15% of what could be explained."
    if contents.task.timed:
        note += f" Events are those within {contents.task.window.words} of the first landmark."
    header = ["Model", *(sentence_case(key.replace("_", " ")) for key in keys)]
    return TextTable("Riley’s minimum sample size", header, rows, 1, [note], "sample_size")
