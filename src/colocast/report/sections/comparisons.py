"""Models against each other, on the same patients."""

from collections.abc import Iterator

import pandas as pd

from colocast.report.contents import Contents, where
from colocast.report.document import Block, Paragraph, TextTable
from colocast.report.formats import p_value, points, with_interval
from colocast.report.history import history_sentence
from colocast.report.tables import (
    at_landmarks,
    caption_for,
    landmark_key,
    landmarks_note,
    score_table,
    without_repeats,
)
from colocast.report.terms import VALIDATIONS

_DIFFERENCES = ("auc_difference", "brier_difference", "nri", "idi")


def write(contents: Contents) -> Iterator[Block]:
    table = contents.rows("comparisons")
    if table.empty:
        return
    yield Paragraph(
        "Each difference is the first model’s score less the second’s, on the same patients. It "
        "favours the first when it is positive, but for the Brier score when it is negative. The "
        "category-free net reclassification improvement (NRI) and the integrated discrimination "
        "improvement (IDI) can reward a miscalibrated model, so do not choose by them alone."
    )
    if sentence := history_sentence(contents):
        yield Paragraph(sentence)
    table = table.assign(pair=table["model"] + " − " + table["reference"])
    rows = [
        [
            VALIDATIONS[row["validation"]].title,
            row["pair"],
            with_interval(row, points),
            p_value(row["p"]),
        ]
        for row in where(table, metric="mean_ipa_difference").to_dict("records")
    ]
    yield TextTable(
        "Difference in gain (IPA)" + ", averaged over landmarks and horizons" * contents.task.timed,
        ["Validation", "Models", "Difference, % points", "p"],
        without_repeats(rows, 1),
        labels=2,
        name="comparisons",
    )
    validation = contents.curve_validation
    for horizon in contents.task.horizons:
        own = at_landmarks(contents, where(table, validation=validation, horizon=horizon.text), 4)
        caption = f"Differences in predicting {caption_for(contents, horizon, validation)}"
        text = score_table(caption, own, landmark_key(contents) | {"pair": "Models"}, _DIFFERENCES)
        _add_tests(text, own)
        text.footnotes += landmarks_note(contents, 4)
        yield text


def _add_tests(text: TextTable, rows: pd.DataFrame) -> None:
    """A last column with the test of the AUCs: DeLong's where every outcome is known."""
    text.header.append("p, AUC")
    delong = False
    for line, (_, own) in zip(
        text.rows, rows.groupby(["landmark", "pair"], sort=False), strict=True
    ):
        p = dict(zip(own["metric"], own["p"], strict=True))
        if len(line) == len(text.header) - 1:
            line.append(
                p_value(p["delong"]) + "*" if "delong" in p else p_value(p["auc_difference"])
            )
            delong |= "delong" in p
    if delong:
        text.footnotes.append("* DeLong’s test.")
