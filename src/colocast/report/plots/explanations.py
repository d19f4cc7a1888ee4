"""What a model leans on, and what it says of particular patients."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from colocast.data.durations import DAYS_IN
from colocast.report.contents import Contents, where
from colocast.report.formats import sentence_case
from colocast.report.plots.choices import by_model, required, time_label, time_unit
from colocast.report.plots.forests import draw_rows
from colocast.report.plots.style import GUIDE, few_ticks, line_style, plot, point_style, wrap

_LETTERS_ACROSS = 24
_SLANTED: dict[str, Any] = {"rotation": 40, "ha": "right", "rotation_mode": "anchor", "size": 7}


@plot
def importance(contents: Contents, ax: Axes, *, model: str | None = None) -> None:
    """Permutation importance for each cause, the most important for the predicted event first."""
    _ranking(contents, ax, "importance", "estimate", model, ascending=False)
    ax.axvline(0, **GUIDE)
    ax.set_xlabel("Rise in the out-of-bag Brier score")


@plot
def minimal_depth(contents: Contents, ax: Axes, *, model: str | None = None) -> None:
    """Minimal depth for each cause, the most important for the predicted event first."""
    _ranking(contents, ax, "minimal_depth", "depth", model, ascending=True)
    ax.set_xlim(left=-0.1)
    ax.set_xlabel("Mean depth of the first split")


@plot
def partial_dependence(contents: Contents, ax: Axes, *, predictor: str | None = None) -> None:
    """Each model's mean risk, were every patient to have one value of a predictor."""
    whole = required(contents.rows("partial_dependence"), "partial dependence")
    predictor = predictor or whole["predictor"].iloc[0]
    rows = required(where(whole, predictor=predictor), f"partial dependence on '{predictor}'")
    levels = list(rows["level"].dropna().unique())
    for place, model, own in by_model(contents, rows):
        if levels:
            x = own["level"].map(levels.index) + 0.4 * ((place + 0.5) / len(contents.models) - 0.5)
            ax.plot(x, own["risk"], ls="none", label=wrap(model), **point_style(place))
        else:
            ax.plot(own["value"], own["risk"], label=wrap(model), **line_style(place))
    if levels:
        crowded = len(levels) * max(map(len, levels)) > _LETTERS_ACROSS
        names = [wrap(level, 24, 1) for level in levels]
        ax.set_xticks(range(len(levels)), names, **(_SLANTED if crowded else {}))
        ax.set_xlim(-0.5, len(levels) - 0.5)
    else:
        ax.set_xlabel(wrap(contents.schema.column(predictor).unit or "", 30, 1))
        few_ticks(ax.xaxis)
    # One scale for every predictor, so that their effects can be compared by eye.
    ax.set(title=wrap(contents.predictor_label(predictor), 200), ylabel=f"Mean {contents.risk}")
    ax.set_ylim(0, min(1.08 * whole["risk"].max(), 1))
    few_ticks(ax.yaxis, percent=True)


@plot
def profiles(
    contents: Contents, ax: Axes, *, model: str | None = None, event: str | None = None
) -> None:
    """Each profile's incidence of one cause, starting again at each landmark."""
    event = event or contents.task.event
    rows = required(contents.rows("profiles", event=event), "profile")
    rows = required(where(rows, model=model or rows["model"].iloc[0]), f"profile by '{model}'")
    unit = time_unit(contents)
    starts = {landmark.text: landmark.days for landmark in contents.task.landmarks}
    for place, (name, own) in enumerate(rows.groupby("profile", sort=False)):
        x = ((own["landmark"].map(starts) + own["days"]) / DAYS_IN[unit]).to_numpy(float)
        # A gap between landmarks lets one line hold all of a profile's curves.
        gaps = np.flatnonzero(np.diff(pd.factorize(own["landmark"])[0])) + 1
        risk = np.insert(own["risk"].to_numpy(float), gaps, np.nan)
        ax.plot(np.insert(x, gaps, np.nan), risk, label=wrap(str(name)), **line_style(place))
    title = wrap(sentence_case(contents.cause_words(event)), 200)
    ax.set(title=title, xlabel=wrap(time_label(contents), 50, 1), ylabel="Cumulative incidence")
    ax.set(xlim=(0, None), ylim=(0, None))
    few_ticks(ax.xaxis, 5)
    few_ticks(ax.yaxis, percent=True)


def _ranking(
    contents: Contents, ax: Axes, table: str, column: str, model: str | None, *, ascending: bool
) -> None:
    what = table.replace("_", " ")
    model = model or required(contents.rows(table), what)["model"].iloc[0]
    rows = required(contents.rows(table, model=model), f"{what} for '{model}'")
    order = rows.sort_values(column, ascending=ascending)["predictor"]
    series = []
    for place, event in enumerate(contents.events):
        own = contents.rows(table, model=model, event=event)
        own = own.assign(key=own["predictor"], estimate=own[column])
        own = own.reindex(columns=["key", "estimate", "lower", "upper"])
        series.append((place, sentence_case(contents.cause_words(event)), own))
    draw_rows(
        ax, pd.DataFrame({"key": order, "label": order.map(contents.predictor_label)}), series
    )
    few_ticks(ax.xaxis, 5)
