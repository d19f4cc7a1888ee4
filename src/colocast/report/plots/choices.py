"""Turning a plot's arguments into the rows that it draws, and their times into its axis."""

from collections.abc import Iterator

import pandas as pd
from matplotlib.axes import Axes

from colocast.data.durations import DAYS_IN, Duration, TimeUnit
from colocast.data.questions import Question
from colocast.errors import InputError
from colocast.numerics.arrays import Floats
from colocast.report.contents import Contents, where
from colocast.report.formats import sentence_case
from colocast.report.plots.style import few_ticks, wrap

Time = str | Duration | None


def choose(contents: Contents, landmark: Time, horizon: Time, validation: str) -> Question:
    task = contents.task
    usual = contents.featured_questions(1, validation) or task.questions((task.event,))
    return Question(
        task.event,
        _among(landmark, task.landmarks, "landmark") or usual[0].landmark,
        _among(horizon, task.horizons, "horizon") or usual[0].horizon,
    )


def _among(time: Time, known: tuple[Duration, ...], kind: str) -> Duration | None:
    if time is None or isinstance(time, Duration):
        return time
    if (parsed := Duration.parse(time)) not in known:
        listed = ", ".join(each.text for each in known) or "none"
        raise InputError(f"{time} is not a {kind} of this study, which has {listed}.")
    return known[known.index(parsed)]


def required(rows: pd.DataFrame, what: str) -> pd.DataFrame:
    if rows.empty:
        raise InputError(f"These results have no {what}: it was not run, or could not be scored.")
    return rows


def by_model(contents: Contents, rows: pd.DataFrame) -> Iterator[tuple[int, str, pd.DataFrame]]:
    """Each model keeps its place, and so its colour, in every figure."""
    for place, model in enumerate(contents.models):
        if len(own := where(rows, model=model)):
            yield place, model, own


def question_title(contents: Contents, question: Question) -> str:
    if not contents.task.timed:
        return sentence_case(contents.outcome_words(question.horizon))
    return f"{contents.when(question.landmark)}, within {question.horizon.words}"


def time_unit(contents: Contents) -> TimeUnit:
    last = contents.task.landmarks[-1]
    return last.unit if last.days else contents.task.window.unit


def times_of(contents: Contents, rows: pd.DataFrame) -> Floats:
    return (rows["days"] / DAYS_IN[time_unit(contents)]).to_numpy(float)


def time_label(contents: Contents) -> str:
    return f"{time_unit(contents).capitalize()} since {contents.time_zero}"


def time_axis(contents: Contents, ax: Axes, title: str) -> None:
    ax.set(title=wrap(title, 200), xlabel=wrap(time_label(contents), 32, 2))
    few_ticks(ax.xaxis, 5)
