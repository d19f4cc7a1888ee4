"""The figures' common look, and what makes a drawing into a public function."""

import textwrap
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any, Concatenate, Protocol, cast

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator

from colocast.report.contents import Contents
from colocast.report.formats import printable
from colocast.report.plots.plain_text import disable_mathtext

# Okabe and Ito's palette, which stays distinct under the common kinds of colour blindness.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_SHADES = ("#06294a", "#0b5c9c", "#2b93c9", "#63bfc0", "#9ccf9a")
_MARKERS = "os^Dv<>"
_DASHES = ("-", (0, (5, 1.2)), (0, (1.2, 1)), (0, (5, 1, 1, 1)))
RATIO_TICKS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100)
GUIDE: dict[str, Any] = {"color": "#777777", "lw": 0.7, "linestyle": (0, (4, 3)), "zorder": 1}
SIMULATED_MARK: dict[str, Any] = {"s": "Simulated data", "ha": "right", "color": _COLOURS[1]}

SETTINGS: Any = {
    "font.size": 8,
    "axes.titlesize": 8,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    # A fixed height spares matplotlib from measuring every label to place the title.
    "axes.titley": 1.0,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "lines.linewidth": 1.2,
    "legend.frameon": False,
    # A dollar sign in a label is text, not mathematics.
    "text.parse_math": False,
    "text.usetex": False,
    "savefig.bbox": "standard",
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "colocast",
}


class Sheet(Figure):
    """A figure of the report, which has one legend and one simulated-data mark for all panels."""


class Plot[**Options](Protocol):
    def __call__(
        self,
        contents: Contents,
        ax: Axes | None = None,
        *args: Options.args,
        **kwargs: Options.kwargs,
    ) -> Axes: ...


def plot[**Options](draw: Callable[Concatenate[Contents, Axes, Options], None]) -> Plot[Options]:
    """Make `ax` optional, and let the drawing stand alone on anyone's axes."""

    @wraps(draw)
    def public(contents: Contents, ax: Axes | None = None, *args: Any, **kwargs: Any) -> Axes:
        if ax is not None and isinstance(ax.figure, Sheet):
            draw(contents, ax, *args, **kwargs)
            return ax
        if ax is None:
            from matplotlib import pyplot

            ax = pyplot.subplots(layout="constrained")[1]
        with disable_mathtext(ax):
            draw(contents, ax, *args, **kwargs)
        if len(ax.get_legend_handles_labels()[0]) > 1:
            ax.legend()
        if contents.simulated:
            ax.text(0.99, 0.01, va="bottom", transform=ax.transAxes, **SIMULATED_MARK)
        return ax

    return cast(Plot[Options], public)


def colour(place: int) -> str:
    return _COLOURS[place % len(_COLOURS)]


def shade(place: int) -> str:
    """Dark to light, for series that have an order."""
    return _SHADES[place % len(_SHADES)]


def line_style(place: int) -> dict[str, Any]:
    """Series differ in dashes or shape as well as colour, so that they survive a grey printout."""
    return {"color": colour(place), "linestyle": _DASHES[place % len(_DASHES)]}


def point_style(place: int) -> dict[str, Any]:
    return {"color": colour(place), "marker": _MARKERS[place % len(_MARKERS)], "markersize": 3.2}


def wrap(text: str, width: int = 44, lines: int = 4) -> str:
    """Any text that a user wrote, made safe to draw."""
    # Cut by letters, since textwrap would drop a long last word whole.
    wrapped = textwrap.wrap(printable(text), width)
    text = "\n".join(wrapped[:lines]) + "…" * (len(wrapped) > lines)
    # A legend skips labels that begin with an underscore.
    return f" {text}" if text.startswith("_") else text


def intervals(ax: Axes, at: Any, rows: pd.DataFrame, place: int, *, level: bool = False) -> None:
    """Each row's interval, upright or level. One broken line is far cheaper than `errorbar`."""
    gaps = np.full(len(rows), np.nan)
    along = np.column_stack([at, at, gaps]).ravel()
    limits = np.column_stack([rows["lower"], rows["upper"], gaps]).astype(float).ravel()
    ax.plot(*((limits, along) if level else (along, limits)), color=colour(place), linewidth=0.7)


def band(ax: Axes, x: Any, rows: pd.DataFrame, ink: str, **options: Any) -> None:
    lower, upper = (rows[limit].to_numpy(float) for limit in ("lower", "upper"))
    ax.fill_between(x, lower, upper, color=ink, alpha=0.15, linewidth=0, **options)


def ratio_ticks(axis: Any, low: float, high: float, among: Sequence[float] = RATIO_TICKS) -> None:
    """Round ratios on a logarithmic axis, written plainly."""
    ticks = [tick for tick in among if low <= tick <= high]
    axis.set_ticks(ticks, [f"{tick:g}" for tick in ticks])
    axis.set_minor_locator(NullLocator())


def few_ticks(axis: Any, most: int = 4, *, percent: bool = False, sign: str = "%") -> None:
    scale, suffix = (100, sign) if percent else (1, "")
    axis.set_major_locator(MaxNLocator(most, steps=[1, 2, 2.5, 5, 10]))
    axis.set_major_formatter(
        FuncFormatter(lambda value, _: f"{scale * value:z.6g}{suffix}".replace("-", "−"))
    )
