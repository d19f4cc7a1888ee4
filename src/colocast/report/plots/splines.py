"""How the odds change along each predictor that a model has as a spline."""

import numpy as np
from matplotlib.axes import Axes

from colocast.report.contents import Contents, where
from colocast.report.formats import number
from colocast.report.plots.choices import required
from colocast.report.plots.style import (
    GUIDE,
    RATIO_TICKS,
    band,
    colour,
    few_ticks,
    plot,
    ratio_ticks,
    wrap,
)

_WIDEST = (1 / 200, 200)
_FINE_TICKS = (0.1, 0.2, 0.3, 0.5, 0.7, 1, 1.5, 2, 3, 5, 7, 10)
_FINE_SPAN = 10


def with_unit(contents: Contents, name: str) -> str:
    unit = contents.schema.column(name).unit
    return contents.predictor_label(name) + f" ({unit})" * bool(unit)


@plot
def spline(
    contents: Contents, ax: Axes, *, predictor: str | None = None, model: str | None = None
) -> None:
    """The odds ratio against the median, with its 95% band and the knots."""
    rows = required(contents.own_table("splines", model), "spline")
    predictor = predictor or rows["predictor"].iloc[0]
    rows = required(where(rows, predictor=predictor), f"spline of {predictor}")
    values = rows["value"].to_numpy()
    ratios = rows[["estimate", "lower", "upper"]].clip(_WIDEST[0] / 10, _WIDEST[1] * 10)
    ax.axhline(1, **GUIDE)
    band(ax, values, ratios, colour(0))
    ax.plot(values, ratios["estimate"], color=colour(0))
    knots = where(contents.own_table("knots", model), predictor=predictor)["knot"]
    foot = np.full(len(knots), 0.025)
    ax.plot(knots, foot, "^", markersize=3, color="#555555", transform=ax.get_xaxis_transform())
    low = max(min(ratios["lower"].min() / 1.15, 0.65), _WIDEST[0])
    high = min(max(ratios["upper"].max() * 1.05, 1.55), _WIDEST[1])
    ax.set(yscale="log", ylim=(low, high), xlim=(values[0], values[-1]))
    ratio_ticks(ax.yaxis, low, high, _FINE_TICKS if high < _FINE_SPAN * low else RATIO_TICKS)
    few_ticks(ax.xaxis, 5)
    ax.set_xlabel(wrap(with_unit(contents, predictor), 30))
    ax.set_ylabel(f"Odds ratio vs {number(rows['reference'].iloc[0])}")
