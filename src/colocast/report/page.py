"""The report's files: the page, the Word document and the figures."""

from dataclasses import dataclass
from functools import partial

from colocast.numerics.threads import IN_TURN, Runner
from colocast.report.contents import Contents
from colocast.report.document import Document
from colocast.report.html import render_html
from colocast.report.sections import write_document
from colocast.report.sheet import draw_chart
from colocast.report.word import render_word


@dataclass(frozen=True)
class Page:
    html: str
    figures: dict[str, bytes]


def write_page(contents: Contents) -> Page:
    """The HTML alone, with its figures as SVG."""
    document = write_document(contents)
    svgs, _ = _draw_charts(document, IN_TURN, with_png=False)
    return Page(render_html(document, svgs), svgs)


def write_report(contents: Contents, run: Runner = IN_TURN) -> dict[str, bytes]:
    """Every file of the report, by its path in the folder of results."""
    document = write_document(contents)
    svgs, pngs = _draw_charts(document, run, with_png=True)
    return {
        "report.html": render_html(document, svgs).encode(),
        "report.docx": render_word(document, pngs),
        **{f"figures/{name}.svg": svg for name, svg in svgs.items()},
        **{f"figures/{name}.png": png for name, png in pngs.items()},
    }


def _draw_charts(
    document: Document, run: Runner, *, with_png: bool
) -> tuple[dict[str, bytes], dict[str, bytes]]:
    """Each chart's SVG and PNG, by name."""
    draw = partial(draw_chart, simulated=document.simulated, with_png=with_png)
    drawn = run([partial(draw, chart) for chart in document.charts])
    named = list(zip((chart.name for chart in document.charts), drawn, strict=True))
    return {name: svg for name, (svg, _) in named}, {name: png for name, (_, png) in named}
