"""Reading one predictor column, as a number or a category."""

import re

import numpy as np
import pandas as pd

from colocast.data.numeric_labels import has_numeric_labels
from colocast.data.problems import Findings, abridge, count, list_values
from colocast.data.schema import UNKNOWN_LEVEL, Column
from colocast.data.spelling import as_text, value_key
from colocast.data.table import Table
from colocast.data.values.bounds import ABOVE, EXACT, is_range
from colocast.data.values.categories import MAX_NUMBERED_LEVELS, read_category
from colocast.data.values.cells import Cells
from colocast.data.values.numbers import (
    Numbers,
    correct_or_declare,
    read_numbers,
    refuse_unreadable,
)
from colocast.errors import InputError
from colocast.numerics.arrays import Floats

# Anything larger is a slip or a code, and its square would swamp every other term.
_LARGEST_NUMBER = 1e15
_FEWEST_IN_A_LEVEL = 5
_DIGIT = re.compile(r"\d")


def read_predictor(
    table: Table, name: str, spec: Column, findings: Findings
) -> tuple[Floats, Column]:
    """The values (level positions for a category, NaN if missing) and the column as found."""
    if spec.type != "category" and not spec.levels and not _plainly_words(table, name, spec):
        numbers = read_numbers(table, name, spec, allow_unit=True)
        is_coded = _is_binary(numbers) or _mostly_labelled(table, name, numbers)
        is_number = spec.type == "number" or spec.range is not None
        if is_number or not (
            numbers.mostly_text or is_coded or _is_grouped(table, name, spec, numbers)
        ):
            as_category = f' If it is a category, set `type = "category"` under [columns.{name}].'
            refuse_unreadable(table, name, numbers, "" if spec.type else as_category)
            _check_number(table, name, spec, numbers.values)
            _validate_not_dichotomised(table, name, numbers)
            if bounded := int(numbers.bounded.sum()):
                findings.notices.append(
                    f"Column '{name}' has {count(bounded, 'value')} beyond the limits of "
                    "measurement, written with < or >. Each is taken at its limit."
                )
            return numbers.values, spec.model_copy(
                update={"type": "number", "unit": spec.unit or numbers.unit}
            )
    codes, levels = read_category(table, name, spec)
    labelled = spec.labelled or bool(table.labels(name))
    return codes, spec.model_copy(
        update={"type": "category", "levels": levels, "labelled": labelled}
    )


def _plainly_words(table: Table, name: str, spec: Column) -> bool:
    """A coded column without a single digit need not be tried as numbers."""
    column = table[name]
    if spec.type or spec.range or spec.recode or not isinstance(column.dtype, pd.CategoricalDtype):
        return False
    return not any(_DIGIT.search(str(level)) for level in column.dtype.categories.tolist())


def _is_binary(numbers: Numbers) -> bool:
    known = numbers.values[~np.isnan(numbers.values)]
    plain = not (numbers.unreadable.any() or numbers.bounded.any())
    return plain and bool(np.all((known == 0) | (known == 1)) and 0 < known.sum() < len(known))


def _is_grouped(table: Table, name: str, spec: Column, numbers: Numbers) -> bool:
    """Return whether the cells name groups of values (`<5`, `50-59`, `2+`), and not amounts."""
    is_known = ~np.isnan(numbers.values)
    if not (numbers.bounded.any() or numbers.unreadable.any() or numbers.unit):
        return False
    exact_values = np.unique(numbers.values[is_known & ~numbers.bounded])
    if len(exact_values) > MAX_NUMBERED_LEVELS:
        return False
    cells = Cells.of(table[name], spec)
    keys = [value_key(text) for text in cells.texts]
    if len(set(keys) - {""}) > MAX_NUMBERED_LEVELS:
        return not len(exact_values)
    is_group = np.array([is_range(key) or key.endswith("+") for key in keys], dtype=bool)
    # `2` and `>2` would become one value.
    strict_limits = numbers.values[np.abs(numbers.relations) == ABOVE]
    return bool(
        not len(exact_values)
        or (
            numbers.unit
            and not spec.unit
            and cells.counts[cells.filled].mean() >= _FEWEST_IN_A_LEVEL
        )
        or cells.counts[is_group].sum()
        >= min(_FEWEST_IN_A_LEVEL, cells.counts[cells.filled].sum() / 4)
        or (np.isin(strict_limits, exact_values).any() and _is_count_scale(exact_values))
    )


def _is_count_scale(values: Floats) -> bool:
    return bool(np.all(values % 1 == 0) and np.ptp(values) < MAX_NUMBERED_LEVELS)


def _validate_not_dichotomised(table: Table, name: str, numbers: Numbers) -> None:
    """Refuse a number column of only bounds, if `<5` and `≥5` would both be read as 5."""
    is_known = ~np.isnan(numbers.values)
    if numbers.bounded.any() and numbers.bounded[is_known].all():
        upper_limits = numbers.values[numbers.relations < EXACT]
        table.refuse(
            name,
            np.isin(numbers.values, upper_limits) & (numbers.relations > EXACT),
            "groups on both sides of one limit, such as <5 and ≥5, are not numbers",
            f'Give the measured values, or set `type = "category"` under [columns.{name}].',
        )


def _mostly_labelled(table: Table, name: str, numbers: Numbers) -> bool:
    """Whether the file names most of the numbers, which are then codes and not amounts."""
    if not (labels := table.labels(name)):
        return False
    if has_numeric_labels(table, name):
        return bool(numbers.unreadable.any() or numbers.bounded.any())
    distinct = np.unique(numbers.values[~np.isnan(numbers.values)])
    return 2 * sum(value_key(as_text(value)) in labels for value in distinct) > len(distinct)


def _check_number(table: Table, name: str, spec: Column, values: Floats) -> None:
    lowest, highest = spec.range or (-_LARGEST_NUMBER, _LARGEST_NUMBER)
    table.refuse(
        name,
        (values < lowest) | (values > highest),
        f"outside the valid range of {lowest:g} to {highest:g}",
        correct_or_declare(name),
    )


def review_column(
    table: Table, name: str, values: Floats, column: Column, findings: Findings
) -> tuple[Floats, Column]:
    """The checks on a predictor that need a whole cohort."""
    if np.isnan(values).all():
        raise InputError(f"{table.where(name)} is empty. Fill it in, or do not use it.")
    if len(column.levels) == 1 and np.isnan(values).any():
        raise InputError(
            f"{table.where(name)} holds only '{column.levels[0]}' and "
            'missing values. If those mean "no", say so under '
            f'[columns.{name}], such as `recode = {{ "" = "no", "-" = "no" }}`.'
        )
    return _review_levels(name, values, column, findings) if column.levels else (values, column)


def _review_levels(
    name: str, codes: Floats, column: Column, findings: Findings
) -> tuple[Floats, Column]:
    """Point out rare levels, and forget unused ones so that no model can be asked about them."""
    known = ~np.isnan(codes)
    counts = np.bincount(codes[known].astype(int), minlength=len(column.levels))
    levels, used = np.array(column.levels), counts > 0
    if len(rare := levels[used & (counts < _FEWEST_IN_A_LEVEL)]):
        findings.notices.append(
            f"In column '{name}', fewer than {_FEWEST_IN_A_LEVEL} patients have "
            f"{list_values(rare)}. Correct any slip of the pen, or merge rare levels under "
            f"[columns.{name}.recode]."
        )
    if column.before is not None:
        used[[value_key(level) == value_key(column.before) for level in levels]] = True
    if used.all():
        return codes, column
    findings.notices.append(
        f"No patient has {name} = {abridge(levels[~used].tolist())}, so the models do not cover "
        "that."
    )
    renumbered = codes.copy()
    renumbered[known] = (np.cumsum(used) - 1)[codes[known].astype(int)]
    kept = tuple(levels[used].tolist())
    still_unknown = column.missing_level and UNKNOWN_LEVEL in map(value_key, kept)
    return renumbered, column.model_copy(update={"levels": kept, "missing_level": still_unknown})
