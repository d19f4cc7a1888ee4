"""How numbers and lists are written for a reader."""

import math
import re
from collections.abc import Callable, Iterable
from typing import Any

NOTHING = "–"
# Characters that XML, and so SVG and Word, cannot hold.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(" ", text)


def fixed(value: float, digits: int = 2) -> str:
    text = f"{value:z.{digits}f}" if math.isfinite(value) else NOTHING
    return text.replace("-", "−")


def thousandths(value: float) -> str:
    return fixed(value, 3)


def points(share: float) -> str:
    """A share as percentage points, without the sign."""
    return fixed(100 * share, 1)


def ratio(value: float) -> str:
    if value >= 1000:
        return ">999"
    return "<0.01" if value < 0.005 else fixed(value, 2 if value < 10 else 1)


def number(value: float) -> str:
    # Four digits would write what rounds to 10,000 as 1e+04.
    return f"{value:,.0f}" if abs(value) >= 9999.5 else f"{value:.4g}"


def p_value(p: float) -> str:
    return "<0.001" if p < 0.001 else fixed(p, 3 if p < 0.1 else 2)


def p_equals(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p_value(p)}"


def with_interval(row: Any, style: Callable[[float], str] = fixed, key: str = "estimate") -> str:
    """`0.66 (0.62–0.70)`, from a row with `lower` and `upper`."""
    if not math.isfinite(row.get(key, math.nan)):
        return NOTHING
    if math.isnan(row["lower"]):
        return style(row[key])
    between = " to " if row["lower"] < 0 else "–"
    return f"{style(row[key])} ({style(row['lower'])}{between}{style(row['upper'])})"


def join(items: Iterable[str], last: str = "and") -> str:
    *others, final = items
    return f"{', '.join(others)} {last} {final}" if others else final


def sentence_case(text: str) -> str:
    """With a capital, unless that would spoil a term such as `pT stage`."""
    return text if text[1:2].isupper() else text[:1].upper() + text[1:]


def align(rows: list[list[str]]) -> str:
    """Plain text in columns, under the first row. The last cell of a row may run on."""
    widths = [
        max(len(row[place]) for row in rows if place < len(row) - 1 or row is rows[0])
        for place in range(len(rows[0]))
    ]
    return "\n".join("  ".join(map(str.ljust, row, widths, strict=False)).rstrip() for row in rows)
