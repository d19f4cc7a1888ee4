"""Tables of scores, which several sections and the printed summary share."""

import math
from collections.abc import Sequence
from typing import Any

import pandas as pd

from colocast.data.durations import Duration
from colocast.report.contents import Contents
from colocast.report.document import TextTable
from colocast.report.formats import sentence_case, with_interval
from colocast.report.restrictions import describe_restrictions
from colocast.report.suppression import SUPPRESSED_MARK, format_count, format_note
from colocast.report.terms import MEASURES, VALIDATIONS

MAIN_MEASURES = ("auc", "brier", "ipa", "observed_expected")
MOST_LANDMARKS = 6


def score_table(
    caption: str, rows: pd.DataFrame, keys: dict[str, str], metrics: Sequence[str], name: str = ""
) -> TextTable:
    """A line for each combination of `keys`, which maps columns to their titles.

    The reason stands in place of a line that could not be scored.
    """
    lines: dict[tuple[Any, ...], dict[str, Any]] = {}
    for row in rows[rows["metric"].isin(metrics)].to_dict("records"):
        lines.setdefault(tuple(row[key] for key in keys), {})[row["metric"]] = row
    body = []
    for labels, own in lines.items():
        cells = [with_interval(own.get(metric, {}), MEASURES[metric].style) for metric in metrics]
        if all(math.isnan(row["estimate"]) for row in own.values()):
            cells = [format_note(next(iter(own.values()))["note"])]
        body.append([*labels, *cells])
    header = [*keys.values(), *(MEASURES[metric].title for metric in metrics)]
    return TextTable(caption, header, without_repeats(body, len(keys) - 1), len(keys), name=name)


def without_repeats(rows: list[list[str]], columns: int) -> list[list[str]]:
    """Blank the leading cells that repeat those of the line above."""
    return [
        [
            "" if n < columns and row[: n + 1] == above[: n + 1] else cell
            for n, cell in enumerate(row)
        ]
        for row, above in zip(rows, [[], *rows], strict=False)
    ]


def with_counts(rows: pd.DataFrame) -> pd.DataFrame:
    pairs = zip(rows["events"], rows["patients"], strict=True)
    counts = [
        SUPPRESSED_MARK if pd.isna(patients) else f"{format_count(events)} of {patients:,.0f}"
        for events, patients in pairs
    ]
    return rows.assign(counts=counts)


def at_landmarks(contents: Contents, rows: pd.DataFrame, most: int | None) -> pd.DataFrame:
    """The rows of up to `most` landmarks, in order of landmark and then of model."""
    landmarks = contents.featured_landmarks(most) if most else contents.task.landmarks
    order = {each.text: place for place, each in enumerate(landmarks)}
    rows = rows[rows["landmark"].isin(order)]
    return rows.sort_values("landmark", key=lambda texts: texts.map(order), kind="stable")


def landmark_key(contents: Contents) -> dict[str, str]:
    return {"landmark": "Landmark"} if contents.task.timed else {}


def caption_for(
    contents: Contents, horizon: Duration, validation: str, event: str | None = None
) -> str:
    return f"{contents.outcome_words(horizon, event)}, {VALIDATIONS[validation].phrase}"


def performance_table(
    contents: Contents,
    horizon: Duration,
    metrics: Sequence[str] = MAIN_MEASURES,
    *,
    event: str | None = None,
    validation: str | None = None,
    most: int | None = MOST_LANDMARKS,
    name: str = "",
) -> TextTable:
    event, validation = event or contents.task.event, validation or contents.validation
    rows = contents.rows("performance", event=event, validation=validation, horizon=horizon.text)
    rows, notes = at_landmarks(contents, rows, most), []
    keys = landmark_key(contents) | {"counts": "Events", "model": "Model"}
    if validation == "leave_centre_out":
        # Each measure is pooled over the centres where it is defined, so no one count fits all.
        del keys["counts"]
        notes.append("Pooled over the centres that could be scored.")
    caption = sentence_case(caption_for(contents, horizon, validation, event))
    table = score_table(caption, with_counts(rows), keys, metrics, name)
    table.footnotes += notes + describe_restrictions(rows) + landmarks_note(contents, most)
    return table


def landmarks_note(contents: Contents, most: int | None) -> list[str]:
    total = len(contents.task.landmarks)
    shown = len(contents.featured_landmarks(most or total))
    return [f"{shown} of the {total} landmarks; the CSV files have all."] * (shown < total)
