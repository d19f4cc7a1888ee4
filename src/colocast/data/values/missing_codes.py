"""Numbers that look like codes for a missing value, and were not declared as such."""

import re

import numpy as np

from colocast.data.problems import list_values
from colocast.data.schema import Column
from colocast.data.spelling import as_text, split_name, value_key
from colocast.data.table import Table
from colocast.numerics.arrays import Bools, Floats

_USUAL_CODES = (99, 888, 998, 999, 8888, 9998, 9999, 99999, -9, -88, -99, -999, -9999)
# These are also ordinary values, so only a repeated one counts, and never as a time.
_REGISTRY_CODES = (77, 88, 97, 98, 777, 996, 997, 7777, 9997, -1, -2, -7, -8)
_MIN_REPEAT_COUNT, _MIN_HEAP_COUNT, _HEAP_RATIO = 3, 5, 2
_SIGNED_NAME = re.compile(r"\b(change|diff\w*|delta|shift|contrast|zscore|z|cn[av]|copy|gistic)\b")
_FEWEST_TO_JUDGE = 20
_FAR, _FAR_FROM_ROUNDED = 2.5, 2.0


def is_probable_code(values: Floats, highest: float) -> Bools:
    """Mark the usual codes that lie far above `highest`, the top of a rounded range."""
    return np.isin(values, _USUAL_CODES) & (values > _FAR_FROM_ROUNDED * max(highest, 0))


def suspect_codes(table: Table, name: str, values: Floats, *, is_time: bool = False) -> list[float]:
    """Return the usual codes and labelled numbers that stand apart from the rest of the column."""
    known_codes = _USUAL_CODES if is_time else _USUAL_CODES + _REGISTRY_CODES
    # Few values are near a code, and the comparisons cost less than `isin` on all of them.
    is_code = (values >= min(code for code in known_codes if code > 0)) | (values < 0)
    is_code[is_code] = np.isin(values[is_code], known_codes)
    codes, counts = np.unique(values[is_code], return_counts=True)
    candidates = codes[np.isin(codes, _USUAL_CODES) | (counts >= _MIN_REPEAT_COUNT)].tolist()
    if labelled := table.labels(name).keys():
        distinct = np.unique(values[~np.isnan(values)]).tolist()
        candidates += [value for value in distinct if value_key(as_text(value)) in labelled]
    suspects = [] if is_time else _find_single_digit_codes(values, is_code)
    for code in dict.fromkeys(candidates):
        # Codes come in families, such as 95 to 99, which must not vouch for each other.
        distance = np.abs(values - code)
        others = values[~is_code & (distance > 0.05 * abs(code))]
        if len(others) < _FEWEST_TO_JUDGE:
            continue
        is_far = code > _FAR * others.max() > 0 or code < 0 <= others.min()
        if code < 0 and code in _REGISTRY_CODES:
            # A score that can be negative has many zeros, and fewer values with each step down.
            is_far &= not np.any((values < 0) & (values != code) & np.isin(values, (-1, -2)))
            is_effect_coded = code == -1 and bool((others == 1).all())
            is_far &= not (is_effect_coded or _SIGNED_NAME.search(" ".join(split_name(name))))
        if is_far or (not is_time and _is_heap(int(np.sum(distance == 0)), code, others)):
            # Where the measurements run up to a heap, its neighbours are measurements too.
            is_contiguous = not is_far and others.max() >= 0.95 * code - 2
            is_in_family = distance <= (0 if is_contiguous else 0.05 * abs(code))
            suspects += np.unique(values[is_in_family]).tolist()
    return sorted({int(code) if code % 1 == 0 else code for code in suspects})


def _is_heap(count: int, code: float, others: Floats) -> bool:
    """Return whether `code` tops the column, and is far commoner than the values just below it."""
    if count < _MIN_HEAP_COUNT or others.max() > code or np.median(others) > 0.75 * code:
        return False
    neighbour_counts = np.unique(others[others >= 0.75 * code], return_counts=True)[1]
    return bool(count > _HEAP_RATIO * neighbour_counts.max(initial=0))


def _find_single_digit_codes(values: Floats, is_code: Bools) -> list[float]:
    """Return 9, and 8 beside it, if they are repeated above a scale that ends at 4 or less."""
    if np.count_nonzero(values == 9) < _MIN_REPEAT_COUNT or ((values > 9) & ~is_code).any():
        return []
    values = values[~is_code]
    distinct = np.unique(values[~np.isnan(values)]).tolist()
    is_scale = set(distinct) <= {0, 1, 2, 3, 4, 8, 9} and np.sum(values <= 4) >= _FEWEST_TO_JUDGE
    return [value for value in distinct if is_scale and value > 4]


def refuse_suspect_codes(
    table: Table, name: str, values: Floats, spec: Column, *, is_time: bool = False
) -> None:
    """Refuse probable codes for a missing value, unless `spec.range` admits them."""
    if spec.range is None and (codes := suspect_codes(table, name, values, is_time=is_time)):
        table.refuse(
            name,
            np.isin(values, codes),
            f"{list_values(codes)} lies far from all other values, like a code for missing",
            f"If it is one, empty these cells or add `missing = {codes}` under [columns.{name}]; "
            "if it is a real value, give the valid `range` there.",
        )
