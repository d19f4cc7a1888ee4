"""The report as a document of finished text, which HTML and Word are both rendered from."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from colocast.report.suppression import SUPPRESSED_MARK, SUPPRESSION_FOOTNOTE

SIMULATED = "Simulated data. Nothing in this report describes real patients."
_LETTERS_ACROSS = 88


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Paragraph:
    """`lead` comes first, in bold."""

    text: str
    lead: str = ""
    tone: Literal["plain", "quiet"] = "plain"


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]


@dataclass
class TextTable:
    """The first `labels` columns hold words. A short row's last cell spans the rest.

    `name` lets the checklist point to it; `number` is filled in when the document is assembled.
    """

    caption: str
    header: list[str]
    rows: list[list[str]]
    labels: int = 1
    footnotes: list[str] = field(default_factory=list)
    name: str = ""
    numbered: bool = True
    number: str = ""

    def __post_init__(self) -> None:
        is_marked = any(SUPPRESSED_MARK in cell for row in self.rows for cell in row)
        if is_marked and SUPPRESSION_FOOTNOTE not in self.footnotes:
            self.footnotes = [*self.footnotes, SUPPRESSION_FOOTNOTE]

    @cached_property
    def crowded(self) -> bool:
        """Too wide for a page, unless each interval goes under its estimate."""
        return max(len("".join(row)) for row in self.rows) > _LETTERS_ACROSS


@dataclass
class Chart:
    """A figure, saved under `name`. Each panel draws on the axes that it is given.

    Attributes
    ----------
    height : float
        Of a panel, in inches; with `by_row`, of one unit of its vertical axis.
    legend : bool
        One legend for the whole figure; otherwise each panel has its own.
    """

    name: str
    caption: str
    panels: Sequence[Callable[[Any], object]]
    across: int = 2
    height: float = 1.8
    by_row: bool = False
    square: bool = False
    legend: bool = True
    number: str = ""


@dataclass(frozen=True)
class Details:
    """Folded away in HTML, and moved to the appendix in Word. It is left out if empty."""

    title: str
    blocks: Sequence[Block]


Block = Heading | Paragraph | Bullets | TextTable | Chart | Details


@dataclass(frozen=True)
class Section:
    key: str
    title: str
    blocks: Sequence[Block]


@dataclass
class Document:
    title: str
    subtitle: str
    simulated: bool
    sections: list[Section] = field(default_factory=list)
    charts: list[Chart] = field(default_factory=list)
    # The numbers, such as `Table S2`, of the tables and figures with each name.
    numbers: dict[str, list[str]] = field(default_factory=dict)
    _counts: Counter[str] = field(default_factory=Counter)

    def add(self, key: str, title: str, blocks: Iterable[Block]) -> None:
        """Append a section, unless it has nothing to say."""
        if kept := list(self._number(blocks, "")):
            self.sections.append(Section(key, title, kept))

    def caption(self, table: TextTable) -> str:
        return table.caption + " (simulated data)" * self.simulated

    def _number(self, blocks: Iterable[Block], series: str) -> Iterator[Block]:
        """Folded parts have their own series, so that numbers run in order in both formats."""
        for block in blocks:
            match block:
                case Details():
                    if inner := list(self._number(block.blocks, "S")):
                        yield Details(block.title, inner)
                case TextTable(rows=[]) | Chart(panels=[]):
                    continue
                case TextTable(numbered=True) | Chart():
                    prefix = f"{'Figure' if isinstance(block, Chart) else 'Table'} {series}"
                    self._counts[prefix] += 1
                    block.number = f"{prefix}{self._counts[prefix]}"
                    self.numbers.setdefault(block.name, []).append(block.number)
                    if isinstance(block, Chart):
                        self.charts.append(block)
                    yield block
                case _:
                    yield block
