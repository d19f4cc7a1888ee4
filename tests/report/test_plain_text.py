"""A `$` in a label stays literal when the caller renders the figure."""

from types import SimpleNamespace

from matplotlib.figure import Figure

from colocast.report.plots.style import plot

LABEL = r"cost $\nonsense{$ each"


@plot
def draw_labels(_contents, ax):
    for offset in range(2):
        ax.plot([offset, 20], label=LABEL)
    ax.set_yticks(range(20), [LABEL] * 20)
    ax.set_title(LABEL, loc="left")
    ax.set_xlabel(LABEL)
    ax.text(0, 0, LABEL)


def test_invalid_mathtext_renders_and_the_callers_own_mathtext_is_kept():
    ax = Figure(layout="constrained").subplots()
    ax.set_ylabel("$x^2$")
    for _ in range(2):
        draw_labels(SimpleNamespace(simulated=False), ax)
    ax.figure.draw_without_rendering()
    legend = ax.legend(loc="upper left")
    ax.figure.draw_without_rendering()
    assert {text.get_text() for text in legend.get_texts()} == {LABEL.replace("$", r"\$")}
    assert ax.get_xlabel() == LABEL
    assert ax.yaxis.label.get_parse_math()
