"""Curves for one landmark and horizon: calibration, ROC, net benefit and instability."""

import pandas as pd
from matplotlib.axes import Axes

from colocast.report.contents import Contents, asked, where
from colocast.report.plots.choices import Time, by_model, choose, question_title, required
from colocast.report.plots.style import (
    GUIDE,
    band,
    colour,
    few_ticks,
    intervals,
    line_style,
    plot,
    point_style,
    wrap,
)


@plot
def calibration(
    contents: Contents,
    ax: Axes,
    *,
    landmark: Time = None,
    horizon: Time = None,
    validation: str | None = None,
    model: str | None = None,
) -> None:
    """Observed against predicted risk: groups of patients, and a smooth curve with its band."""
    groups, curves = (
        _start(contents, ax, table, landmark, horizon, validation)
        for table in ("calibration", "calibration_curve")
    )
    required(groups, "calibration")
    # All models share the scale, so that their panels can be compared.
    _square(ax, pd.concat([groups["predicted"], groups["upper"], curves["predicted"]]).max())
    if model:
        groups = required(where(groups, model=model), f"model '{model}'")
    if model and len(contents.models) > 1:
        title = ax.get_title("left") or ax.get_title()
        ax.set_title(f"{wrap(model)}\n{title}")
    for place, name, own in by_model(contents, groups):
        curve = where(curves, model=name)
        band(ax, curve["predicted"], curve, colour(place))
        ax.plot(curve["predicted"], curve["observed"], color=colour(place), linewidth=1)
        intervals(ax, own["predicted"], own, place)
        label = None if model else wrap(name)
        ax.plot(own["predicted"], own["observed"], ls="none", label=label, **point_style(place))
    ax.set(xlabel=f"Predicted {contents.risk}", ylabel=f"Observed {contents.risk}")


@plot
def roc(
    contents: Contents,
    ax: Axes,
    *,
    landmark: Time = None,
    horizon: Time = None,
    validation: str | None = None,
) -> None:
    """Sensitivity against the false-positive rate, over all cut-offs."""
    rows = required(_start(contents, ax, "roc", landmark, horizon, validation), "ROC curve")
    _square(ax, 1)
    for place, name, own in by_model(contents, rows):
        x, y = [0, *own["false_positive_rate"]], [0, *own["sensitivity"]]
        ax.plot(x, y, label=wrap(name), **line_style(place))
    ax.set(xlabel="1 − specificity", ylabel="Sensitivity")


@plot
def decision_curve(
    contents: Contents,
    ax: Axes,
    *,
    landmark: Time = None,
    horizon: Time = None,
    validation: str | None = None,
) -> None:
    """The net benefit of acting on each model, beside acting on everyone or on nobody."""
    rows = _start(contents, ax, "decision_curve", landmark, horizon, validation)
    for place, name, own in by_model(contents, required(rows, "decision curve")):
        ax.plot(own["threshold"], own["net_benefit"], label=wrap(name), **line_style(place))
    # Each model has its own subset of the thresholds.
    treat_all = rows.drop_duplicates("threshold").sort_values("threshold")
    ax.plot(treat_all["threshold"], treat_all["treat_all"], label="Act on everyone", **GUIDE)
    ax.axhline(0, color="black", linewidth=0.7, label="Act on nobody")
    top = max(rows[["net_benefit", "treat_all"]].to_numpy().max(), 0.005)
    ax.set(xlim=(0, rows["threshold"].max()), ylim=(-0.2 * top, 1.1 * top))
    ax.set(xlabel=f"Threshold {contents.risk}", ylabel="Net benefit")
    few_ticks(ax.xaxis, 3, percent=True)
    few_ticks(ax.yaxis, 3)


@plot
def instability(
    contents: Contents,
    ax: Axes,
    *,
    landmark: Time = None,
    horizon: Time = None,
    model: str | None = None,
) -> None:
    """The range of risks that models fitted to bootstrap resamples give the same patients."""
    rows = _start(contents, ax, "instability", landmark, horizon, "bootstrap")
    rows = required(where(rows, model=model) if model else rows, "bootstrap")
    _square(ax, rows["upper"].max())
    for place, name, own in by_model(contents, rows):
        band(ax, own["predicted"], own, colour(place))
        ax.plot(own["predicted"], own["lower"], label=wrap(name), **line_style(place))
        ax.plot(own["predicted"], own["upper"], **line_style(place))
    risk = contents.risk
    ax.set(xlabel=f"Predicted {risk}", ylabel=f"{risk.capitalize()} after refitting")


def _start(
    contents: Contents, ax: Axes, table: str, landmark: Time, horizon: Time, validation: str | None
) -> pd.DataFrame:
    """Give the axes their title, and find the rows to draw."""
    validation = validation or contents.curve_validation
    question = choose(contents, landmark, horizon, validation)
    ax.set_title(wrap(question_title(contents, question), 100))
    return contents.rows(table, validation=validation, **asked(question))


def _square(ax: Axes, highest: float) -> None:
    top = min(1.0, max(1.05 * highest, 0.001))
    ax.plot([0, 1], [0, 1], **GUIDE)
    ax.set(xlim=(0, top), ylim=(0, top))
    for axis in (ax.xaxis, ax.yaxis):
        few_ticks(axis, 3, percent=True)
