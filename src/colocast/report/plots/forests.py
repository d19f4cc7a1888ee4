"""Forest plots: of hazard and odds ratios, and of performance in subgroups and centres."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from colocast.report.contents import Contents, asked, where
from colocast.report.formats import sentence_case
from colocast.report.plots.choices import Time, by_model, choose, required
from colocast.report.plots.style import (
    GUIDE,
    few_ticks,
    intervals,
    plot,
    point_style,
    ratio_ticks,
    wrap,
)
from colocast.report.ratios import measure_words, ratio_columns, ratio_rows
from colocast.report.terms import MEASURES

MOST_ROWS = 30
# An axis reaches this far for an interval, and the second for an estimate.
_USUAL_REACH, _WIDEST_REACH = 20, 200


@plot
def univariable(contents: Contents, ax: Axes, *, event: str | None = None) -> None:
    """Each predictor's crude hazard or odds ratio."""
    event = event or contents.task.event
    rows = required(contents.rows("univariable", event=event), "univariable ratio")
    rows = _labelled(contents, rows, "predictor", "contrast")
    draw_rows(ax, rows, [(0, "", rows)])
    _ratio_axis(contents, ax, rows, event)


@plot
def ratios(
    contents: Contents, ax: Axes, *, model: str | None = None, part: str | None = None
) -> None:
    """A model's hazard or odds ratios, with a point for each landmark."""
    part = part or contents.task.event
    rows = required(where(ratio_rows(contents), part=part), "hazard or odds ratio")
    rows = required(where(rows, model=model or rows["model"].iloc[0]), f"ratio of '{model}'")
    rows = _labelled(contents, rows, "predictor", "contrast")
    series = [
        (place, title, where(rows, landmark=landmark))
        for place, (landmark, title) in enumerate(ratio_columns(contents, rows).items())
    ]
    draw_rows(ax, rows, series)
    _ratio_axis(contents, ax, pd.concat([own for _, _, own in series]), part)


@plot
def subgroups(
    contents: Contents,
    ax: Axes,
    *,
    metric: str = "auc",
    landmark: Time = None,
    validation: str | None = None,
) -> None:
    """One measure in each subgroup, at the longest horizon."""
    validation = validation or contents.curve_validation
    start = choose(contents, landmark, None, validation).landmark
    rows = contents.rows("subgroups", validation=validation, landmark=start.text, metric=metric)
    rows = _labelled(contents, required(rows, "subgroup"), "variable", "group")
    _scores(contents, ax, rows, metric)


@plot
def centres(
    contents: Contents,
    ax: Axes,
    *,
    metric: str = "auc",
    landmark: Time = None,
    horizon: Time = None,
) -> None:
    """One measure in each centre that was left out of the fit, and pooled over them."""
    keys = asked(choose(contents, landmark, horizon, "leave_centre_out")) | {"metric": metric}
    rows = required(contents.rows("centres", **keys), "leave-one-centre-out validation")
    rows = rows[rows["centre"].isin(rows["centre"].unique()[: MOST_ROWS - 1])]
    pooled = contents.rows("performance", validation="leave_centre_out", **keys)
    both = [
        rows.assign(key=rows["centre"], label=rows["centre"]),
        pooled.assign(key="", label="Pooled"),
    ]
    _scores(contents, ax, pd.concat(both), metric)


def _labelled(contents: Contents, rows: pd.DataFrame, name: str, detail: str) -> pd.DataFrame:
    """`key` tells rows apart even where two columns were given the same label."""
    pairs = list(zip(rows[name], rows[detail], strict=True))
    labels = [f"{contents.predictor_label(own)}: {more}" for own, more in pairs]
    return rows.assign(key=list(map(repr, pairs)), label=labels)


def draw_rows(
    ax: Axes, rows: pd.DataFrame, series: Iterable[tuple[int, str, pd.DataFrame]]
) -> None:
    shown, series = rows.drop_duplicates("key").head(MOST_ROWS), list(series)
    lines = {key: line for line, key in enumerate(shown["key"])}
    for line in range(0, len(lines), 2):
        ax.axhspan(line - 0.5, line + 0.5, color="#f2f4f6", linewidth=0, zorder=0)
    for order, (place, name, own) in enumerate(series):
        y = own["key"].map(lines).to_numpy(float) + 0.8 * ((order + 0.5) / len(series) - 0.5)
        # An infinite limit would not be drawn at all.
        intervals(ax, y, own[["lower", "upper"]].clip(-1e6, 1e6), place, level=True)
        ax.plot(own["estimate"], y, ls="none", label=wrap(name), **point_style(place))
    ax.set_yticks(range(len(lines)), [wrap(label, 40, 2) for label in shown["label"]], size=7.5)
    ax.set_ylim(len(lines) - 0.5, -0.5)
    ax.tick_params(axis="y", length=0)


def _scores(contents: Contents, ax: Axes, rows: pd.DataFrame, metric: str) -> None:
    measure = MEASURES[metric]
    draw_rows(ax, rows, by_model(contents, rows))
    if measure.guide is not None:
        ax.axvline(measure.guide, **GUIDE)
    ax.set_xlabel(measure.title)
    few_ticks(ax.xaxis, 3, percent="%" in measure.title, sign="")


def _ratio_axis(contents: Contents, ax: Axes, rows: pd.DataFrame, part: str) -> None:
    furthest = np.nanmax(
        [_USUAL_REACH, 2 * rows["estimate"].max(), 2 / max(rows["estimate"].min(), 1e-9)]
    )
    reach = min(furthest, _WIDEST_REACH)
    lowest = max(np.nanmin([0.45, rows["lower"].min() / 1.1]), 1 / reach)
    highest = min(np.nanmax([2.2, rows["upper"].max() * 1.1]), reach)
    ax.axvline(1, **GUIDE)
    ax.set(xlim=(lowest, highest), xscale="log")
    ratio_ticks(ax.xaxis, lowest, highest)
    ax.set_xlabel(
        wrap(f"{sentence_case(measure_words(rows))} for {contents.cause_words(part)}", 60)
    )
