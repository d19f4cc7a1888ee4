"""The flow diagram: how a table's patients became the cohorts."""

from typing import Any

from matplotlib.axes import Axes

from colocast.errors import InputError
from colocast.report.contents import Contents
from colocast.report.plots.style import plot, wrap
from colocast.report.terms import SAMPLES

_STEM, _SIDE = 0.22, 0.5
_INK = "#55616d"
_BOX: dict[str, Any] = {"boxstyle": "round,pad=0.5", "fc": "white", "ec": _INK, "lw": 0.7}
_COHORT = _BOX | {"fc": "#eaf3f9"}


@plot
def flow(contents: Contents, ax: Axes, *, sample: str | None = None) -> None:
    """From one table, `development` or `external`, to its cohorts. A unit of height is a line."""
    sample = sample or contents.sample
    if sample not in contents.flows:
        raise InputError(f"There is no flow for '{sample}', only for {', '.join(contents.flows)}.")
    first, *steps = contents.flows[sample]
    held_out = sample == "development" and "holdout" in contents.description.sizes
    ax.set_axis_off()
    start = f"{first.remaining:,} {first.reason[0].lower()}{first.reason[1:]}"
    start = start.replace(" in The ", " in the ")
    depth = _box(ax, wrap(start, 42), 0, _BOX)
    for step in steps:
        is_holdout = held_out and step is steps[-1]
        text = wrap(f"{step.excluded:,} excluded: {step.reason}", 52)
        if is_holdout:
            text = f"{wrap(step.reason, 52)}:\n{_cohort(contents, 'holdout', 52)}"
            text = text[0].upper() + text[1:]
        middle = depth + (text.count("\n") + 3) / 2
        ax.plot([_STEM, _SIDE - 0.02], [middle, middle], color=_INK, linewidth=0.7)
        ax.plot(_SIDE - 0.02, middle, marker=">", markersize=4, color=_INK)
        ax.text(_SIDE, middle, text, va="center", size=8, bbox=_COHORT if is_holdout else _BOX)
        depth = _arrow(ax, depth, 2 * middle - depth)
        if step is not steps[-1]:
            depth = _box(ax, f"{step.remaining:,} remained", depth, _BOX)
    if not steps:
        ax.text(_STEM + 0.015, depth + 1, "none excluded", va="center", size=8, color=_INK)
        depth = _arrow(ax, depth, depth + 2.2)
    depth = _box(ax, _cohort(contents, sample, 42), depth, _COHORT)
    ax.set(xlim=(0, 1), ylim=(depth + 0.2, -0.2))


def _cohort(contents: Contents, sample: str, width: int) -> str:
    description = contents.description
    size, events = description.sizes[sample], description.get_event_counts(sample)
    name = f"in the {SAMPLES[sample]}" if len(description.sizes) > 1 else "analysed"
    lines = [f"{size:,} {name}"]
    if events:
        lines += [f"{n:,} with {contents.causes[cause]}" for cause, n in events.items()]
        lines.append(f"{size - sum(events.values()):,} with no event")
    return "\n".join(wrap(line, width) for line in lines)


def _box(ax: Axes, text: str, top: float, style: dict[str, Any]) -> float:
    """Returns the depth of its lower edge."""
    height = text.count("\n") + 1.8
    ax.text(_STEM, top + height / 2, text, ha="center", va="center", size=8, bbox=style)
    return top + height


def _arrow(ax: Axes, start: float, end: float) -> float:
    ax.plot([_STEM, _STEM], [start - 0.5, end - 0.3], color=_INK, linewidth=0.7)
    ax.plot(_STEM, end - 0.3, marker="v", markersize=4, color=_INK)
    return end
