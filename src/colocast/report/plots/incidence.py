"""What became of the patients: incidence and Kaplan-Meier curves."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from colocast.analysis.curve_times import list_tick_times
from colocast.analysis.group_curves import EVENT_FREE
from colocast.data.durations import DAYS_IN
from colocast.report.contents import Contents, where
from colocast.report.formats import p_equals, sentence_case
from colocast.report.plots.choices import required, time_label, time_unit
from colocast.report.plots.style import band, few_ticks, line_style, plot, shade, wrap
from colocast.report.suppression import format_count


@plot
def incidence(contents: Contents, ax: Axes) -> None:
    """Every cause's cumulative incidence from time zero."""
    required(contents.rows("incidence_curves"), "incidence curve")
    for place, event in enumerate(contents.events):
        own = contents.rows("incidence_curves", landmark="", event=event)
        label = sentence_case(contents.causes[event])
        _draw_curve(contents, ax, own, "risk", 0, label, line_style(place))
    title = "Which event comes first" if len(contents.events) > 1 else label
    _finish(contents, ax, title, "Cumulative incidence", len(contents.events))


@plot
def landmark_incidence(contents: Contents, ax: Axes) -> None:
    """The predicted event's incidence, starting again at each landmark."""
    rows = required(contents.rows("incidence_curves"), "incidence curve")
    landmarks = contents.featured_landmarks(4)
    for place, landmark in enumerate(landmarks):
        own = where(rows, landmark=landmark.text)
        _draw_curve(
            contents, ax, own, "risk", landmark.days, f"From {landmark}", {"color": shade(place)}
        )
    title = f"{sentence_case(contents.causes[contents.task.event])}, if event-free at a landmark"
    _finish(contents, ax, title, "Cumulative incidence", len(landmarks))


@plot
def group_curves(
    contents: Contents, ax: Axes, *, variable: str | None = None, kaplan_meier: bool = False
) -> None:
    """The event's incidence by group, or event-free survival, with numbers at risk and a test."""
    rows = required(contents.rows("group_curves"), "curves by group")
    variable = variable or rows["variable"].iloc[0]
    draw_groups(contents, ax, rows, contents.rows("group_tests"), variable, kaplan_meier)


def draw_groups(
    contents: Contents,
    ax: Axes,
    rows: pd.DataFrame,
    tests: pd.DataFrame,
    variable: str,
    kaplan_meier: bool,
    title: str = "",
) -> None:
    curve = EVENT_FREE if kaplan_meier else contents.task.event
    rows = required(where(rows, variable=variable), f"curves by '{variable}'")
    unit, tick_days = DAYS_IN[time_unit(contents)], list_tick_times(contents.task)
    _below(ax, "Number at risk", 0, 0, ha="left", weight="bold")
    for index, (group, group_rows) in enumerate(rows.groupby("group", sort=False)):
        style, points = line_style(index), where(group_rows, curve=contents.task.event)
        if kaplan_meier:
            points = _refine_event_free(where(group_rows, curve=EVENT_FREE), points)
        _draw_curve(contents, ax, points, "estimate", 0, str(group), style)
        _below(ax, wrap(str(group), 24, 1), 0, index + 1, -16, ha="right", color=style["color"])
        marked = points[points["days"].isin(tick_days)]
        for days, count in zip(marked["days"], marked["at_risk"], strict=True):
            _below(ax, format_count(count), days / tick_days[-1], index + 1, ha="center")
    title = title or (
        "Event-free survival" if kaplan_meier else sentence_case(contents.causes[curve])
    )
    for test in where(tests, variable=variable, curve=curve).to_dict("records"):
        title += f" ({test['test']} test, {p_equals(test['p']).replace(' ', chr(0xA0))})"
    _finish(contents, ax, title, "Event-free" if kaplan_meier else "Cumulative incidence", 0)
    ticks = tick_days / unit
    ax.set_xticks(ticks, [f"{tick:.4g}" for tick in ticks])
    ax.set(xlim=(0, ticks[-1]), ylim=(0, 1.02 if kaplan_meier else None))


def _refine_event_free(event_free: pd.DataFrame, incidence: pd.DataFrame) -> pd.DataFrame:
    """Return the `event_free` curve at the times of the predicted event's `incidence`.

    The former has fewer times, since it also pools the competing events. Only their part of it is
    interpolated.
    """
    days, risk = incidence["days"], incidence["estimate"]
    coarse_risk = np.interp(event_free["days"], days, risk)
    columns = {
        name: (np.interp(days, event_free["days"], event_free[name] + coarse_risk) - risk).clip(
            0, 1
        )
        for name in ("estimate", "lower", "upper")
    }
    return incidence.assign(**columns)


def _below(ax: Axes, text: str, across: float, line: int, shift: int = 0, **style: Any) -> None:
    offset = (shift, -42 - 10 * line)
    place: dict[str, Any] = {"xycoords": "axes fraction", "textcoords": "offset points"}
    ax.annotate(text, (across, 0), offset, size=7, **place, **style)


def _draw_curve(
    contents: Contents,
    ax: Axes,
    rows: pd.DataFrame,
    column: str,
    start: float,
    label: str,
    style: dict[str, Any],
) -> None:
    x = (start + rows["days"].to_numpy(float)) / DAYS_IN[time_unit(contents)]
    ax.plot(x, rows[column], label=wrap(label, 40, 1), **style)
    band(ax, x, rows, style["color"])


def _finish(contents: Contents, ax: Axes, title: str, ylabel: str, legend_lines: int) -> None:
    ax.set(title=wrap(title, 200), xlabel=wrap(time_label(contents), 50, 1), ylabel=ylabel)
    ax.set_xlim(left=0)
    # The legend goes above the curves.
    ax.set_ylim(0, ax.get_ylim()[1] / max(1 - 0.09 * legend_lines, 0.4))
    few_ticks(ax.xaxis, 6)
    few_ticks(ax.yaxis, 5, percent=True)
    if ax.get_ylim()[1] > 1:
        ax.set_yticks([0, 0.25, 0.5, 0.75, 1])
