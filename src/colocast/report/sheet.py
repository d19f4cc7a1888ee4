"""Laying a chart's panels out on a sheet, and turning it into SVG and PNG.

The layout is measured once and serves both formats: matplotlib's own would draw each twice.
"""

import io
import threading
import warnings
from typing import Any, cast

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg, RendererAgg
from matplotlib.transforms import ScaledTranslation
from PIL import Image

from colocast.report.document import Chart
from colocast.report.formats import printable
from colocast.report.plots.style import SETTINGS, SIMULATED_MARK, Sheet, wrap

DPI = 300
# Lengths are in inches. The width is a journal's two columns.
_WIDTH, _EDGE, _GAP, _LINE = 7.0, 0.06, 0.2, 0.15
_LARGEST_SQUARE = 2.7
_LETTERS_AN_INCH = 14
# matplotlib's settings are those of the whole process, so its threads take turns.
_DRAWING = threading.Lock()
# matplotlib remembers the size of a text for each renderer, so one measures all charts.
_RULER = cast(Any, RendererAgg)(1, 1, DPI)


def draw_chart(chart: Chart, _jobs: int, *, simulated: bool, with_png: bool) -> tuple[bytes, bytes]:
    """Its SVG and, if wanted, its PNG."""
    svg, pixels = io.StringIO(), None
    with _DRAWING, mpl.rc_context(SETTINGS), warnings.catch_warnings():
        # A browser draws the SVG's text, in a font that has the glyph.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        sheet = _compose(chart, simulated=simulated)
        if with_png:
            canvas: Any = FigureCanvasAgg(sheet)
            canvas.draw()
            pixels = canvas.buffer_rgba()
        sheet.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    return printable(svg.getvalue()).encode(), _encode(pixels) if with_png else b""


def _compose(chart: Chart, *, simulated: bool) -> Sheet:
    sheet = Sheet(figsize=(_WIDTH, 1), dpi=DPI)
    FigureCanvasAgg(sheet)
    across = min(chart.across, len(chart.panels))
    axes = [sheet.add_axes((0, 0, 1 / across, 2)) for _ in chart.panels]
    for place, (ax, panel) in enumerate(zip(axes, chart.panels, strict=True)):
        panel(ax)
        if place % across and ax.get_ylabel() == axes[0].get_ylabel() and across > 2:
            ax.set_ylabel("")
        if place % across and chart.by_row:
            ax.set_yticks([])
        if not chart.legend and ax.get_legend_handles_labels()[0]:
            ax.legend(loc="upper left")
    overhangs = [_overhang(ax, _RULER) for ax in axes]
    lefts = [max(left for left, _ in overhangs[column::across]) for column in range(across)]
    width = (_WIDTH - _EDGE - sum(lefts)) / across - _GAP
    width = min(width, _LARGEST_SQUARE) if chart.square else width
    depth, boxes = _EDGE + _LINE * simulated, []
    for start in range(0, len(axes), across):
        row = axes[start : start + across]
        depth += 0.08 + _LINE * max(_wrap_title(ax, width) for ax in row)
        height = width if chart.square else chart.height
        height *= abs(row[0].get_ylim()[0] - row[0].get_ylim()[1]) if chart.by_row else 1
        depth += height
        for column in range(len(row)):
            boxes.append(
                (_EDGE + sum(lefts[: column + 1]) + column * (width + _GAP), depth, height)
            )
        depth += max(below for _, below in overhangs[start : start + across]) + 0.08
    used = across * (width + _GAP) + sum(lefts)
    total = depth + (_add_legend(sheet, axes, used) if chart.legend else 0)
    sheet.set_figheight(total)
    for ax, (left, bottom, height) in zip(axes, boxes, strict=True):
        ax.set_position((left / _WIDTH, 1 - bottom / total, width / _WIDTH, height / total))
    if simulated:
        sheet.text(0.99, 1 - _EDGE / total, va="top", **SIMULATED_MARK)
    return sheet


def _overhang(ax: Axes, ruler: RendererAgg) -> tuple[float, float]:
    """How far the labels reach to the left of the axes, and below them."""
    if not ax.axison:
        return 0, 0
    boxes = [ax.xaxis.get_tightbbox(ruler, for_layout_only=True), ax.yaxis.get_tightbbox(ruler)]
    boxes += [text.get_window_extent(ruler) for text in ax.texts]
    found = [box for box in (ax.bbox, *boxes) if box is not None]
    # From here on the axis labels keep their distance, so they need not be measured again.
    for axis, beside in ((ax.xaxis, 0), (ax.yaxis, 1)):
        inches = axis.label.get_position()[1 - beside] / DPI
        right, up = (inches - ax.bbox.x0 / DPI, 0) if beside else (0, inches - ax.bbox.y0 / DPI)
        moved = ax.transAxes + ScaledTranslation(right, up, ax.figure.dpi_scale_trans)
        axis.set_label_coords(0 if beside else 0.5, 0.5 if beside else 0, moved)
    return (
        (ax.bbox.x0 - min(box.x0 for box in found)) / DPI,
        (ax.bbox.y0 - min(box.y0 for box in found)) / DPI,
    )


def _wrap_title(ax: Axes, width: float) -> int:
    """Returns its number of lines."""
    title, letters = ax.get_title("left"), max(int((width + _GAP) * _LETTERS_AN_INCH), 8)
    if len(title) > letters:
        clauses = title.replace(", within", ",\nwithin").replace(" (", "\n(").splitlines()
        title = "\n".join(wrap(clause, letters) for clause in clauses)
    ax.set_title(title)
    return len(title.splitlines())


def _add_legend(sheet: Sheet, axes: list[Axes], width: float) -> float:
    """One legend under all panels. Returns its height."""
    entries: dict[str, Any] = {}
    for ax in axes:
        handles, labels = ax.get_legend_handles_labels()
        entries |= dict(zip(labels, handles, strict=True))
    if len(entries) < 2:
        return 0
    across = max(int(width * _LETTERS_AN_INCH) // (max(map(len, entries)) + 6), 1)
    place: dict[str, Any] = {"loc": "lower center", "bbox_to_anchor": (width / _WIDTH / 2, 0)}
    legend = sheet.legend(entries.values(), entries.keys(), ncols=across, **place)
    return float(legend.get_window_extent().height / DPI + _EDGE)


def _encode(pixels: Any) -> bytes:
    height, width, _ = pixels.shape
    image = Image.frombuffer("RGBA", (width, height), pixels, "raw", "RGBA", 0, 1).convert("RGB")
    png = io.BytesIO()
    image.save(png, "PNG", dpi=(DPI, DPI), compress_level=1)
    return png.getvalue()
