"""Keeping `$` literal on a caller's axes, which are rendered later under the caller's settings."""

from collections.abc import Iterator
from contextlib import contextmanager

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.text import Text
from matplotlib.ticker import FixedLocator


@contextmanager
def disable_mathtext(ax: Axes) -> Iterator[None]:
    """Disable mathtext in the labels that the block sets. The caller's own labels keep it."""
    earlier_texts = {text: text.get_text() for text in ax.findobj(Text)}
    earlier_handles = set(ax.get_legend_handles_labels()[0])
    with mpl.rc_context({"text.parse_math": False}):
        yield
    # The title, the axis labels and some ticks were created with the axes, outside that context.
    for text in ax.findobj(Text):
        if "$" in text.get_text() and text.get_text() != earlier_texts.get(text):
            text.set_parse_math(False)
    for axis in (ax.xaxis, ax.yaxis):
        if isinstance(axis.get_major_locator(), FixedLocator):
            for tick in axis.get_major_ticks():
                tick.label1.set_parse_math(False)
                tick.label2.set_parse_math(False)
    # Each `ax.legend()` creates new texts from these labels.
    for handle, label in zip(*ax.get_legend_handles_labels(), strict=True):
        if mpl.rcParams["text.parse_math"] and handle not in earlier_handles:
            handle.set_label(label.replace("$", r"\$"))
