"""Cells that state a bound or a range in place of a number: `<5`, `≥5`, `90+`, `50-59`."""

import re

import numpy as np
import pandas as pd

from colocast.data.spelling import natural_order
from colocast.numerics.arrays import Ints

# A cell's relation to its number. The codes sort as the groups do.
BELOW, AT_MOST, EXACT, AT_LEAST, ABOVE = range(-2, 3)

_PREFIXES = {
    AT_MOST: ("<=", "=<", "≤", "≦", "⩽"),
    AT_LEAST: (">=", "=>", "≥", "≧", "⩾"),
    BELOW: ("<",),
    ABOVE: (">",),
}
_RELATIONS = {prefix: relation for relation, prefixes in _PREFIXES.items() for prefix in prefixes}
_PREFIX = f"^({'|'.join(_RELATIONS)}) ?"
_NUMBER = r"\d{1,15}(?:[.,]\d+)?"
_BOUNDED_LEVEL = re.compile(rf"{_PREFIX}({_NUMBER})(.*)")
_NUMBERED_LEVEL = re.compile(rf"({_NUMBER})(.*)")
_RANGE = re.compile(rf"{_NUMBER} ?(?:-|~|to) ?<?{_NUMBER}[^\d]*|[(\[]{_NUMBER}[,;] ?{_NUMBER}[)\]]")
_TEST_RESULTS = ("-", "(-)", "±", "+/-", "+-")


def split_bounds(texts: pd.Series) -> tuple[pd.Series, Ints]:
    """Return the texts without their bound symbols, and each one's relation, such as `BELOW`."""
    relations = np.full(len(texts), EXACT)
    has_symbol = np.asarray(texts.str.contains(rf"^[{''.join(_RELATIONS)}]|\d\+$"))
    if not has_symbol.any():
        return texts, relations
    bounded, texts = texts[has_symbol], texts.copy()
    prefixes = bounded.str.extract(_PREFIX, expand=False)
    relations[has_symbol] = prefixes.map(_RELATIONS).fillna(AT_LEAST).to_numpy(dtype=int)
    texts[has_symbol] = bounded.str.replace(rf"{_PREFIX}|\+$", "", regex=True)
    return texts, relations


def is_range(key: str) -> bool:
    """Return whether a `value_key` is a range of numbers, such as `50-59 years` or `(50,60]`."""
    return bool(_RANGE.fullmatch(key))


def normalize_bound(key: str) -> str:
    """Return one spelling for the keys `≥5`, `>=5` and `>= 5.0`. Other keys are unchanged."""
    if match := _BOUNDED_LEVEL.fullmatch(key):
        symbol = _PREFIXES[_RELATIONS[match[1]]][0]
        return f"{symbol}{float(match[2].replace(',', '.')):.15g}{match[3].strip()}"
    return key


def sort_level_keys(keys: list[str]) -> list[str]:
    """Sort `value_key`s naturally, bounds by their limits, and `-` before graded positives."""
    if any(map(_BOUNDED_LEVEL.fullmatch, keys)):
        return sorted(keys, key=lambda key: (*_locate_level(key), natural_order(key)))
    is_graded = any(key.rstrip(")").endswith(("1+", "2+", "3+", "++")) for key in keys)
    negatives = [key for key in _TEST_RESULTS if is_graded and key in keys]
    return negatives + sorted(set(keys) - set(negatives), key=natural_order)


def _locate_level(key: str) -> tuple[float, int]:
    """Return the first number in a level and the level's relation to it; words come last."""
    if match := _BOUNDED_LEVEL.fullmatch(key):
        return float(match[2].replace(",", ".")), _RELATIONS[match[1]]
    if match := _NUMBERED_LEVEL.fullmatch(key):
        return float(match[1].replace(",", ".")), EXACT
    return np.inf, EXACT
