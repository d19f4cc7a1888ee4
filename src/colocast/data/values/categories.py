"""Reading a column of categories: finding its levels, and matching cells to them."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from colocast.data.problems import list_values
from colocast.data.schema import UNKNOWN_LEVEL, Column
from colocast.data.spelling import YES_OR_NO, value_key
from colocast.data.table import Table
from colocast.data.values.bounds import is_range, normalize_bound, sort_level_keys
from colocast.data.values.cells import Cells
from colocast.errors import InputError
from colocast.numerics.arrays import Bools, Floats
from colocast.numerics.privacy import MIN_GROUP_SIZE

MOST_LEVELS = 200
# More levels than this that begin with a digit are dates or measurements with units.
MAX_NUMBERED_LEVELS = 12


def read_category(table: Table, name: str, spec: Column) -> tuple[Floats, tuple[str, ...]]:
    """Each row's position among the levels (NaN if missing), and the levels."""
    cells = Cells.read(table, name, spec)
    levels = spec.levels or _find_levels(table, name, spec, cells)
    if spec.missing_level and UNKNOWN_LEVEL not in map(value_key, levels):
        levels = (*levels, UNKNOWN_LEVEL)
    codes = match_levels(cells, levels, digits=not spec.labelled)
    unseen = cells.filled & np.isnan(codes)
    table.refuse(
        name,
        cells.rows(unseen),
        f"unknown level {cells.quote(unseen)}",
        f"The known levels are {list_values(levels)}. Correct these cells, or map them to a "
        f"known level under [columns.{name}.recode] in the study file.",
    )
    if spec.missing_level:
        codes[~cells.filled] = [value_key(level) for level in levels].index(UNKNOWN_LEVEL)
    return cells.rows(codes), levels


def match_levels(cells: Cells, levels: Sequence[str], *, digits: bool) -> Floats:
    """For each distinct text, its position among `levels`, or NaN. `digits` lets 1 mean yes."""
    position = {value_key(level): place for place, level in enumerate(levels)}
    answers = {YES_OR_NO.get(key): place for key, place in position.items() if key != UNKNOWN_LEVEL}
    if answers.keys() == {"yes", "no"} and len(position.keys() - {UNKNOWN_LEVEL}) == 2:
        words = {word: answer for word, answer in YES_OR_NO.items() if digits or not word.isdigit()}
        position = {word: answers[answer] for word, answer in words.items()} | position
    position = {normalize_bound(key): index for key, index in position.items()} | position
    keys = map(value_key, cells.texts)
    indices = [position.get(key, position.get(normalize_bound(key), np.nan)) for key in keys]
    return np.array(indices, dtype=float)


def match_codes(cells: Cells, codes: set[str]) -> Bools:
    """Which distinct texts are among `codes`. In a yes/no column, `1` also matches `yes`."""
    keys = [value_key(text) for text in cells.texts]
    if all(key in YES_OR_NO for key in keys if key):
        answers = {YES_OR_NO.get(code) for code in codes}
        codes = codes | {word for word, answer in YES_OR_NO.items() if answer in answers}
    codes = set(map(normalize_bound, codes))
    return np.array([normalize_bound(key) in codes for key in keys], dtype=bool)


def _find_levels(table: Table, name: str, spec: Column, cells: Cells) -> tuple[str, ...]:
    """The levels in the file's order or else naturally sorted, each in its commonest spelling."""
    texts, counts = cells.texts[cells.filled], cells.counts[cells.filled]
    spellings: dict[str, Counter[str]] = {}
    for text, number in zip(texts, counts, strict=True):
        spellings.setdefault(normalize_bound(value_key(text)), Counter())[text] += number
        if len(spellings) > MOST_LEVELS:
            raise InputError(
                f"{table.where(name)}: more than {MOST_LEVELS} different "
                "texts, which is the limit for a category. If it holds identifiers, dates or free "
                "text, take it out of the predictors; otherwise group them under "
                f"[columns.{name}.recode]."
            )
    numbered = [key for key in spellings if key[0].isdigit() and not is_range(key)]
    if spec.type is None and len(numbered) > max(MAX_NUMBERED_LEVELS, len(spellings) // 2):
        raise InputError(
            f"{table.where(name)}: values such as "
            f"{list_values(numbered[:3])} are not plain numbers. Give measurements "
            "in one unit, turn dates into numbers, or set "
            f'`type = "category"` under [columns.{name}].'
        )
    answers = {YES_OR_NO.get(key) for key in spellings}
    if answers == {"yes", "no"} and spellings.keys() != {"0", "1"}:
        return ("no", "yes")
    keys = sort_level_keys(list(spellings))
    if order := table.get_level_order(name):
        ranks = {normalize_bound(value_key(level)): index for index, level in enumerate(order)}
        keys.sort(key=lambda key: ranks.get(key, len(ranks)))
    # The reference is the first level that is not small: a small one would suppress every ratio.
    reference = next((key for key in keys if spellings[key].total() >= MIN_GROUP_SIZE), None)
    keys.sort(key=lambda key: key != reference)
    return tuple(max(spellings[key].items(), key=lambda spelled: spelled[::-1])[0] for key in keys)
