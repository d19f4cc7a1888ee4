"""Repeated markers: their course, their components, and a prognosis that follows them."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from colocast.report.contents import Contents, where
from colocast.report.formats import sentence_case
from colocast.report.plots.choices import required, time_axis, time_unit, times_of
from colocast.report.plots.incidence import draw_groups
from colocast.report.plots.style import GUIDE, band, few_ticks, line_style, plot, shade, wrap

MOST_COMPONENTS = 4


@plot
def marker_course(contents: Contents, ax: Axes, *, marker: str | None = None) -> None:
    """A marker's smoothed mean, by what became of the patients."""
    whole = required(contents.rows("marker_courses"), "marker courses")
    marker = marker or whole["marker"].iloc[0]
    rows = required(where(whole, marker=marker), f"course of '{marker}'")
    for place, group in enumerate(whole["group"].unique()):
        own, style = where(rows, group=group), line_style(place)
        label = wrap(sentence_case(contents.cause_words(group)))
        ax.plot(times_of(contents, own), own["estimate"], label=label, **style)
        band(ax, times_of(contents, own), own, style["color"])
    _marker_axes(contents, ax, marker)


@plot
def marker_curves(contents: Contents, ax: Axes, *, variable: str | None = None) -> None:
    """Kaplan-Meier curves by a raised or normal value, such as `cea_baseline` or `cea_first`."""
    rows = required(contents.rows("marker_curves"), "curves by marker")
    variable = variable or rows["variable"].iloc[0]
    cut = required(where(rows, variable=variable), f"curves by '{variable}'")["cut"].iloc[0]
    title = f"{contents.predictor_label(variable).replace(' (log)', '')}, split at {cut:g}"
    draw_groups(contents, ax, rows, contents.rows("marker_tests"), variable, True, title)


@plot
def eigenfunctions(
    contents: Contents, ax: Axes, *, marker: str | None = None, multivariate: bool = False
) -> None:
    """A marker's leading components, or its part in those of all markers together."""
    rows = required(components(contents), "FPCA components")
    marker = marker or rows["marker"].iloc[0]
    step = "multivariate" if multivariate else "univariate"
    shown = where(rows[rows["component"] <= MOST_COMPONENTS], step=step)
    rows = required(where(shown, marker=marker), f"{step} components of '{marker}'")
    ax.axhline(0, **GUIDE)
    for place, (number, own) in enumerate(rows.groupby("component")):
        ax.plot(
            times_of(contents, own), own["value"], label=f"Component {number}", **line_style(place)
        )
    shares = ", ".join(f"{share:.0%}" for share in rows.groupby("component")["share"].first())
    time_axis(contents, ax, f"{contents.predictor_label(marker)} ({shares})")
    reach = 1.1 * shown["value"].abs().max()
    ax.set(ylabel="Part in the joint component" if multivariate else "Own component")
    ax.set_ylim(-reach, reach)
    few_ticks(ax.yaxis)


@plot
def trajectory(
    contents: Contents,
    ax: Axes,
    *,
    marker: str | None = None,
    profile: str | None = None,
    model: str | None = None,
) -> None:
    """A profile's measurements, and the course that was fitted to them at each update."""
    rows = _followed(contents, "trajectories", profile, model)
    marker = marker or rows["marker"].iloc[0]
    times = sorted(rows["known_days"].unique())
    rows = required(where(rows, marker=marker), f"values of '{marker}'")
    for known, own in rows.groupby("known_days"):
        fitted, ink = own.dropna(subset="fitted"), shade(times.index(known))
        ax.plot(times_of(contents, fitted), fitted["fitted"], color=ink)
    # The last update knows every measurement. It alone gets a band.
    band(ax, times_of(contents, fitted), fitted, ink)
    measured = own.dropna(subset="measured")
    ax.plot(times_of(contents, measured), measured["measured"], "o", color="black", markersize=3)
    _marker_axes(contents, ax, marker)


@plot
def updates(
    contents: Contents, ax: Axes, *, profile: str | None = None, model: str | None = None
) -> None:
    """A profile's chance of staying event-free, starting again as measurements come in."""
    rows, unit = _followed(contents, "updates", profile, model), time_unit(contents)
    for place, (_, own) in enumerate(rows.groupby("known_days")):
        times = times_of(contents, own)
        label = f"As known at {times[0]:.3g} {unit}"
        ax.plot(times, own["event_free"], color=shade(place), label=label)
    time_axis(contents, ax, "Chance of staying event-free")
    ax.set(xlim=(0, None), ylim=(0, 1.02))
    few_ticks(ax.yaxis, percent=True)


def components(contents: Contents) -> pd.DataFrame:
    """The eigenfunctions of the first model that has those of the most markers."""
    tables = (own.summary.tables.get("eigenfunctions", []) for own in contents.models.values())
    return pd.DataFrame(max(tables, key=lambda rows: len({row["marker"] for row in rows})))


def _followed(
    contents: Contents, table: str, profile: str | None, model: str | None
) -> pd.DataFrame:
    rows = required(contents.rows(table), "patient with visits")
    chosen = {
        "profile": profile or rows["profile"].iloc[0],
        "model": model or rows["model"].iloc[0],
    }
    return required(where(rows, **chosen), "such profile and model")


def _marker_axes(contents: Contents, ax: Axes, name: str) -> None:
    declared = contents.schema.markers
    assert declared is not None
    marker = declared.columns[name]
    time_axis(contents, ax, contents.predictor_label(name))
    ax.set_ylabel(wrap(contents.schema.column(name).unit or "", 30, 1))
    if marker.upper_limit:
        ax.axhline(marker.upper_limit, **GUIDE)
    low, high = ax.dataLim.intervaly
    if not (marker.log and high > 3 * low > 0):
        few_ticks(ax.yaxis)
        return
    ax.set_yscale("log")
    ax.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 300 * low else (1,)))
    ax.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    ax.yaxis.set_minor_formatter(NullFormatter())
