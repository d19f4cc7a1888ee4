"""Scores against time: by landmark, and by how far ahead the prediction looks."""

import math

import pandas as pd
from matplotlib.axes import Axes

from colocast.data.durations import DAYS_IN
from colocast.report.contents import Contents
from colocast.report.plots.choices import Time, by_model, choose, required, time_unit
from colocast.report.plots.style import GUIDE, few_ticks, intervals, plot, point_style, wrap
from colocast.report.terms import MEASURES

_MOST_TICKS = 8


@plot
def performance(
    contents: Contents,
    ax: Axes,
    *,
    metric: str = "auc",
    horizon: Time = None,
    validation: str | None = None,
) -> None:
    """One measure against the landmark, for one horizon."""
    validation, unit = validation or contents.validation, time_unit(contents)
    ahead = choose(contents, None, horizon, validation).horizon
    rows = contents.rows("performance", validation=validation, horizon=ahead.text, metric=metric)
    times = {each.text: each.days / DAYS_IN[unit] for each in contents.task.landmarks}
    _series(contents, ax, rows.assign(x=rows["landmark"].map(times)), metric)
    titles = {"auc": "Telling patients apart", "ipa": f"Gain on the average {contents.risk}"}
    title = titles.get(metric, MEASURES[metric].title)
    if contents.task.timed:
        ax.set(title=f"{title}, within {ahead.words}", xlabel=f"Landmark, in {unit}")
    else:
        ax.set(title=title, xticks=[])


@plot
def over_time(
    contents: Contents,
    ax: Axes,
    *,
    metric: str = "auc",
    landmark: Time = None,
    validation: str | None = None,
) -> None:
    """AUC, Brier score or IPA against the horizon, from one of the first three landmarks."""
    validation, unit = validation or contents.curve_validation, contents.task.window.unit
    start = choose(contents, landmark, None, validation).landmark
    rows = contents.rows("over_time", validation=validation, landmark=start.text, metric=metric)
    _series(contents, ax, rows.assign(x=rows["days"] / DAYS_IN[unit]), metric)
    ax.set(title=wrap(contents.when(start), 100), xlabel=f"Horizon, in {unit}")


def _series(contents: Contents, ax: Axes, rows: pd.DataFrame, metric: str) -> None:
    required(rows.dropna(subset="estimate"), f"{metric} for this choice")
    shown = sorted(set(rows.dropna(subset="estimate")["x"]))
    n_models, measure = len(contents.models), MEASURES[metric]
    span = shown[-1] - shown[0] or 1
    dodge = span * min(0.025, 0.6 / len(shown) / n_models)
    if measure.guide is not None:
        ax.axhline(measure.guide, **GUIDE)
    for place, name, own in by_model(contents, rows.sort_values("x")):
        x = own["x"] + dodge * (place - (n_models - 1) / 2)
        intervals(ax, x, own, place)
        ax.plot(x, own["estimate"], label=wrap(name), **point_style(place))
    ticks, margin = shown[:: math.ceil(len(shown) / _MOST_TICKS)], 0.08 * span
    ax.set_xticks(ticks, [f"{tick:.4g}" if tick >= 100 else f"{tick:.3g}" for tick in ticks])
    ax.set(xlim=(shown[0] - margin, shown[-1] + margin), ylabel=measure.title)
    few_ticks(ax.yaxis, percent="%" in measure.title, sign="")
