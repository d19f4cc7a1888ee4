"""A cure model's figures, from the tables that it supplies."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from colocast.data.durations import DAYS_IN
from colocast.report.contents import Contents, where
from colocast.report.formats import sentence_case
from colocast.report.plots.choices import required, time_axis, times_of
from colocast.report.plots.style import band, colour, few_ticks, line_style, plot, shade

_CURVES = {
    "survival": ("Kaplan-Meier curves", ("free_of_recurrence", "overall_survival")),
    "incidence": ("Cumulative incidence", ("recurrence", "death_without_recurrence")),
}
TIMES = {
    "follow_up": "Length of follow-up",
    "recurrence": "Recurrence",
    "last_check": "Last check, without recurrence",
    "death": "Death",
    "last_contact": "Last contact, alive",
}
_STACK = {
    "event_free": "#cfe6f5",
    "alive_after_recurrence": "#E69F00",
    "death_after_recurrence": "#a04400",
    "death_without_recurrence": "#444444",
}
_PLACES = {
    "start": (0.08, 0.5),
    "cured": (0.36, 0.12),
    "not_cured": (0.36, 0.88),
    "recurrence": (0.8, 0.88),
    "death": (0.8, 0.12),
}


def cure_table(contents: Contents, table: str, model: str | None = None) -> pd.DataFrame:
    return required(contents.own_table(table, model), "cure model")


def _words(name: str) -> str:
    return sentence_case(name.replace("_", " "))


@plot
def cure_curves(
    contents: Contents, ax: Axes, *, incidence: bool = False, model: str | None = None
) -> None:
    """Kaplan-Meier curves of recurrence and of death, or incidence, beside the model's mean."""
    title, names = _CURVES["incidence" if incidence else "survival"]
    rows = cure_table(contents, "observed_curves", model)
    for place, name in enumerate(names, 2 * incidence):
        if len(own := where(rows, curve=name)):
            x = times_of(contents, own)
            ax.plot(x, own["estimate"], color=colour(place), label=_words(name))
            band(ax, x, own, colour(place))
            ax.plot(x, own["fitted"], color="black", lw=0.8, ls=(0, (3, 2)), label="The model")
    _chance_axes(contents, ax, title, None if incidence else 1.02)


@plot
def follow_up(
    contents: Contents, ax: Axes, *, time: str = "follow_up", model: str | None = None
) -> None:
    """How long patients were followed; or, for another `time`, how many had it when."""
    whole = cure_table(contents, "follow_up", model)
    rows = required(where(whole, time=time), f"times of '{time}'")
    x, ink = times_of(contents, rows), colour(list(TIMES).index(time))
    if time == "follow_up":
        ax.hlines(rows["patients"].cumsum(), 0, x, color=ink, linewidth=0.7)
    else:
        years = np.diff(rows["days"], prepend=0) / DAYS_IN["years"]
        ax.stairs(rows["patients"] / years, np.append(0, x), color=ink, fill=True)
    time_axis(contents, ax, TIMES[time])
    label = "Patients" if time == "follow_up" else "Patients per year"
    ax.set(xlim=(0, times_of(contents, whole).max()), ylim=(0, None), ylabel=label)
    few_ticks(ax.yaxis)


@plot
def state_diagram(contents: Contents, ax: Axes, *, model: str | None = None) -> None:
    """The states, and how many patients moved between them. ≈ marks the model's expectation."""
    rows = cure_table(contents, "transitions", model).to_dict("records")
    total = where(cure_table(contents, "follow_up", model), time="follow_up")["patients"].sum()
    boxes = {}
    for name, (x, y) in _PLACES.items():
        box: dict[str, Any] = {
            "boxstyle": "round,pad=0.7",
            "fc": "#eaf3f9",
            "ec": "#55616d",
            "lw": 0.7,
        }
        box |= {"ls": "--", "fc": "white"} if name.endswith("cured") else {}
        words = f"{total:,.0f} patients" if name == "start" else _words(name)
        boxes[name] = ax.text(x, y, words, ha="center", va="center", bbox=box).get_bbox_patch()
    for row in rows:
        start, end = _PLACES[row["from"]], _PLACES[row["to"]]
        ends = {"patchA": boxes[row["from"]], "patchB": boxes[row["to"]]}
        ax.annotate("", end, start, arrowprops={"arrowstyle": "-|>", "color": "#55616d", **ends})
        x, y = np.mean([start, end], axis=0)
        words = f"{'' if row['observed'] else '≈ '}{row['patients']:,.0f}"
        words = "?" if np.isnan(row["patients"]) else words
        ax.text(x, y, words, ha="center", va="center", bbox={"fc": "white", "ec": "none"})
    ax.set(xlim=(0, 1), ylim=(0, 1))
    ax.set_axis_off()


@plot
def occupancy(contents: Contents, ax: Axes, *, model: str | None = None) -> None:
    """Where a typical patient is over time, stacked."""
    rows = cure_table(contents, "occupancy", model)
    layers = [where(rows, quantity=name) for name in _STACK]
    heights, labels = [own["estimate"] for own in layers], list(map(_words, _STACK))
    ax.stackplot(times_of(contents, layers[0]), *heights, colors=_STACK.values(), labels=labels)
    _chance_axes(contents, ax, "State occupancy", 1)


@plot
def state_curve(
    contents: Contents, ax: Axes, *, quantity: str = "overall_survival", model: str | None = None
) -> None:
    """One of a typical patient's chances over time, with its band."""
    rows = required(where(cure_table(contents, "occupancy", model), quantity=quantity), quantity)
    ax.plot(times_of(contents, rows), rows["estimate"], color=shade(0))
    band(ax, times_of(contents, rows), rows, shade(0))
    _chance_axes(contents, ax, _words(quantity), 1.02)


@plot
def cumulative_hazards(contents: Contents, ax: Axes, *, model: str | None = None) -> None:
    """Each transition's cumulative hazard, for a typical patient."""
    rows = cure_table(contents, "occupancy", model).dropna(subset="estimate")
    names = [name for name in rows["quantity"].unique() if name.startswith("hazard_of_")]
    for place, name in enumerate(names):
        own, label = where(rows, quantity=name), f"Hazard: {name.removeprefix('hazard_of_')}"
        ax.plot(times_of(contents, own), own["estimate"], label=_words(label), **line_style(place))
    time_axis(contents, ax, "Cumulative hazards")
    ax.set(xlim=(0, None), ylim=(0, None))
    few_ticks(ax.yaxis)


@plot
def cure_chance(contents: Contents, ax: Axes, *, model: str | None = None) -> None:
    """The chance of being cured, against the time spent alive and free of recurrence."""
    rows = cure_table(contents, "cure_chance", model).dropna(subset="all_patients")
    rows = required(rows, "chance of cure")
    x = times_of(contents, rows)
    ax.plot(x, rows["estimate"], label="A typical patient", **line_style(0))
    band(ax, x, rows, colour(0))
    ax.plot(x, rows["all_patients"], label="All patients", **line_style(1))
    _chance_axes(contents, ax, "Chance of being cured, if still free of recurrence", 1.02)


def _chance_axes(contents: Contents, ax: Axes, title: str, top: float | None) -> None:
    time_axis(contents, ax, title)
    ax.set(xlim=(0, ax.dataLim.x1), ylim=(0, top))
    few_ticks(ax.yaxis, percent=True)
