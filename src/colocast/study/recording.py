"""Choosing, from a study's results, what goes into a model's `Record`."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import fields
from typing import Any

import numpy as np
import pandas as pd

from colocast.analysis.reliability import Score
from colocast.analysis.table_one import EVERYONE
from colocast.data.outcomes import Outcome
from colocast.data.questions import Task
from colocast.report.cautions import find_shuffled_skill
from colocast.report.contents import Contents, asked, where
from colocast.report.verdict import write_verdict
from colocast.study.record import CalibrationGroup, PredictorSummary, Record
from colocast.version import __version__

_METRICS = ("auc", "brier", "ipa", "observed_expected", "calibration_slope")
_QUARTILES = ("q1", "median", "q3")


def build_record(contents: Contents, name: str, predictors: Sequence[str]) -> Record:
    """Summarize the validation of the model `name`, and the cohort's `predictors`."""
    scores = contents.rows("performance", model=name)
    scores = scores[scores["metric"].isin(_METRICS)]
    fair = [
        validation
        for validation in contents.validations
        if len(where(scores, validation=validation))
        and validation != "apparent"
        and validation not in contents.get_failed_stages(name)
    ]
    scored = [k for k in fair if where(scores, validation=k)["estimate"].notna().any()]
    validation: Any = next(iter([*scored, *fair]), "apparent")
    groups = contents.rows("calibration", model=name, validation=validation)
    for question in contents.featured_questions(1, validation):
        groups = where(groups, **asked(question))
    sizes = contents.rows("sample_size", model=name).to_dict("records")
    required = [row["patients_needed"] for row in sizes if row["patients"] < row["patients_needed"]]
    recommended = write_verdict(contents).recommended
    return Record(
        events=contents.description.events[contents.sample][contents.task.event],
        informative_events={}
        if contents.models[name].is_prefitted
        else contents.informative_events,
        cohort=tuple(_summarize_predictors(contents, predictors)),
        validation=validation,
        performance=_convert_rows(scores[scores["validation"].isin([validation, *scored])], Score),
        calibration=_convert_rows(groups, CalibrationGroup),
        required_patients=math.ceil(required[0]) if required else None,
        better_model=recommended[0] if recommended and name not in recommended else None,
        validation_failed=not contents.is_recommendable(name),
        has_leak=find_shuffled_skill(contents, name) is not None,
        colocast_version=__version__,
    )


def count_informative_events(outcome: Outcome, task: Task) -> dict[str, int]:
    """Return each cause's events within the horizons, or a yes/no outcome's smaller group."""
    if not task.timed:
        return {task.event: int(min(np.sum(outcome.cause == 0), np.sum(outcome.cause == 1)))}
    causes = outcome.cause[outcome.in_some_window(task)]
    counts = np.bincount(causes, minlength=len(outcome.causes) + 1)[1:].tolist()
    return {cause: count for cause, count in zip(outcome.causes, counts, strict=True) if count}


def _summarize_predictors(contents: Contents, names: Sequence[str]) -> Iterator[PredictorSummary]:
    table = contents.rows("cohort", group=EVERYONE)
    for name in names:
        rows = where(table, predictor=name).to_dict("records")
        percentages = {
            row["level"]: _convert_cell(np.round(row["percent"])) for row in rows if row["level"]
        }
        quartiles = (row[key] for row in rows if not row["level"] for key in _QUARTILES)
        yield PredictorSummary(name, percentages, tuple(map(_convert_cell, quartiles)))


def _convert_rows[Row: (Score, CalibrationGroup)](
    table: pd.DataFrame, row_type: type[Row]
) -> tuple[Row, ...]:
    rows = table[[field.name for field in fields(row_type)]].itertuples(index=False)
    return tuple(row_type(*map(_convert_cell, row)) for row in rows)


def _convert_cell(value: Any) -> Any:
    """JSON has no NaN and no infinity."""
    if isinstance(value, str):
        return value
    return None if pd.isna(value) or math.isinf(value) else float(value)
