"""A forest of small trees: the search for its size, and its trees."""

import math
from itertools import count
from typing import Any

from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from colocast.report.contents import Contents, where
from colocast.report.plots.choices import required
from colocast.report.plots.style import band, colour, few_ticks, plot, wrap

MOST_LEAVES_DRAWN = 16
_LETTERS_ACROSS = 135
_MOST_TICKS = 12
_CHOSEN: dict[str, Any] = {"marker": "o", "ms": 7, "mfc": "none", "mec": colour(1), "mew": 1.3}


@plot
def forest_search(contents: Contents, ax: Axes, *, model: str | None = None) -> None:
    """The mean apparent AUC of the forests with each number of splits and of trees."""
    rows = required(contents.own_table("search", model), "search over forests")
    grid = rows.pivot(index="splits", columns="trees", values="apparent_auc")
    ax.pcolormesh(
        grid.to_numpy(), cmap=colormaps["Blues"], vmin=0.5, vmax=1, alpha=0.55, linewidth=0
    )
    is_legible = max(grid.shape) <= _MOST_TICKS
    for row in rows.to_dict("records"):
        x, y = list(grid.columns).index(row["trees"]), list(grid.index).index(row["splits"])
        if is_legible:
            text = f"{row['apparent_auc']:.2f}"
            ax.text(x + 0.5, y + 0.5, text, ha="center", va="center", fontsize=5.5)
        if row["chosen"]:
            ax.fill([x, x + 1, x + 1, x], [y, y, y + 1, y + 1], fill=False, ec=colour(1), lw=1.3)
    for axis, values in ((ax.xaxis, grid.columns), (ax.yaxis, grid.index)):
        places = range(0, len(values), math.ceil(len(values) / _MOST_TICKS))
        axis.set_ticks([at + 0.5 for at in places], [str(values[at]) for at in places])
    ax.set(title="Mean apparent AUC", xlabel="Trees", ylabel="Splits in a tree")
    ax.set(xlim=(0, grid.shape[1]), ylim=(0, grid.shape[0]))


@plot
def search_trees(contents: Contents, ax: Axes, *, model: str | None = None) -> None:
    """The apparent AUC against the number of trees, at the chosen number of splits."""
    rows = required(contents.own_table("search", model), "search over forests")
    (chosen,) = where(rows, chosen=True).to_dict("records")
    own = where(rows, splits=chosen["splits"])
    mean = own["apparent_auc"]
    own = own.assign(lower=mean - own["sd"], upper=(mean + own["sd"]).clip(upper=1))
    band(ax, own["trees"], own, colour(0))
    ax.plot(own["trees"], mean, color=colour(0), marker="o", markersize=2.5)
    ax.plot(chosen["trees"], chosen["apparent_auc"], **_CHOSEN)
    ax.set(title=f"Splits in a tree: {chosen['splits']}", xlabel="Trees", ylabel="Apparent AUC")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    few_ticks(ax.yaxis)


@plot
def tree(contents: Contents, ax: Axes, *, model: str | None = None, number: int = 1) -> None:
    """One tree, from its root on the left. A large one is cut back to its first splits."""
    rows = required(contents.own_table("trees", model), "trees")
    nodes = required(where(rows, tree=number), f"tree {number}").to_dict("records")
    lines = count()

    def draw(at: int, depth: int, rule: str) -> float:
        """Each node is a line of text under its parent's, so that long names never collide."""
        node, line = nodes[at], next(lines)
        indent = 0.022 * depth
        room = int(_LETTERS_ACROSS * (0.8 - indent))
        ax.text(indent + 0.004, line, wrap(rule, room, 1), va="center", fontsize=6.5)
        if 0 <= node["right"] < 2 * MOST_LEAVES_DRAWN - 1:
            for child, words in zip(("left", "right"), _rules(contents, node), strict=True):
                below, stem = draw(node[child], depth + 1, words), indent + 0.009
                ax.plot([stem, stem, indent + 0.023], [line + 0.45, below, below], "#777", lw=0.6)
            return line
        ax.axhspan(line - 0.42, line + 0.42, xmin=indent, color="#f0f0f0", lw=0, zorder=0)
        ax.barh(line, 0.1 * node["share"], 0.62, left=0.9, color=colour(0))
        text = f"{node['share']:.0%} ({node['patients']:,})" + " …" * (node["right"] >= 0)
        ax.text(0.89, line, text, ha="right", va="center", fontsize=6.5)
        return line

    draw(0, 0, "All patients")
    ax.set(title=f"Tree {number}", xlim=(0, 1), ylim=(next(lines) - 0.5, -0.5))
    ax.set_axis_off()


def _rules(contents: Contents, node: dict[Any, Any]) -> tuple[str, str]:
    """What is true of those who go left, and of those who go right."""
    # The name is what gives way to a lack of room, and never the cut.
    name = wrap(contents.predictor_label(node["predictor"]), 60, 1)
    if node["level"]:
        return f"{name} is not {node['level']}", f"{name} is {node['level']}"
    cut = f"{node['cut']:.12g}".replace("-", "−")
    return f"{name} ≤ {cut}", f"{name} > {cut}"
