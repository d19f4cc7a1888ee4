"""Reading and checking the plain arrays that curves, tests and measures are given."""

from collections.abc import Collection, Hashable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from colocast.errors import InputError
from colocast.numerics.arrays import Bools, Floats, Ints
from colocast.numerics.row_order import check_row_order

# A larger event code is almost surely a time, from arguments given in the wrong order.
MAX_CAUSES = 20
ROWS_SHOWN = 8


def name_rows(faulty: Bools) -> str:
    """The positions of the faulty rows, for a message."""
    rows = np.flatnonzero(faulty)
    listed = ", ".join(str(row) for row in rows[:ROWS_SHOWN])
    more = f" and {len(rows) - ROWS_SHOWN} more" if len(rows) > ROWS_SHOWN else ""
    return f"{'row' if len(rows) == 1 else 'rows'} {listed}{more}, counting from 0"


def refuse_rows(faulty: Bools, fault: str, remedy: str) -> None:
    """Raise an `InputError` that names the faulty rows, if there are any."""
    if faulty.any():
        raise InputError(f"{fault} ({name_rows(faulty)}). {remedy}")


def showing_gaps(values: Any) -> Any:
    """`values`, but as a list with None where conversion would hide a missing one.

    NumPy drops a mask, and gives a null in a column of Arrow categories another row's level.
    """
    if isinstance(values, np.ma.MaskedArray):
        is_time = values.dtype.kind in "mM"
        return values.filled(values.dtype.type("NaT", "ns")) if is_time else values.tolist()
    nulls = getattr(values, "null_count", 0)
    return values.to_pylist() if hasattr(values, "to_pylist") and nulls else values


def as_floats(values: ArrayLike, name: str) -> Floats:
    """A copy of `values` as numbers, of any shape."""
    remedy = f"{name} must hold numbers, none missing. Convert text and dates first."
    try:
        given = np.asarray(showing_gaps(values))
        numbers = given.astype(np.float64)
    except TypeError, ValueError:
        raise InputError(remedy) from None
    if given.dtype.kind in "mM":
        raise InputError(remedy)
    return numbers


def as_numbers(values: ArrayLike, name: str, n_patients: int | None = None) -> Floats:
    """One finite number a patient."""
    numbers = as_floats(values, name)
    _check_shape(numbers, name, n_patients)
    refuse_rows(~np.isfinite(numbers), f"{name} is missing or infinite", "Correct these rows.")
    return numbers


def as_probabilities(values: ArrayLike, name: str, n_patients: int) -> Floats:
    """One number from 0 to 1 a patient."""
    numbers = as_numbers(values, name, n_patients)
    refuse_rows(
        (numbers < 0) | (numbers > 1),
        f"{name} is outside 0 to 1",
        "Give probabilities, not percentages or scores.",
    )
    return numbers


def as_outcome(
    time: ArrayLike, event: ArrayLike, n_causes: int = MAX_CAUSES
) -> tuple[Floats, Ints]:
    """Follow-up times, and event codes from 0 (censored) to `n_causes`."""
    check_row_order(time=time, event=event)
    times = as_numbers(time, "time")
    codes = as_numbers(event, "event", len(times))
    refuse_rows(times < 0, "time is negative", "Count time from the start of follow-up.")
    refuse_rows(
        (codes != np.round(codes)) | (codes < 0) | (codes > n_causes),
        f"event is not a whole number from 0 to {n_causes}",
        "Use 0 for censored and 1 for the event. To merge causes, pass event > 0; "
        "to censor all but one, event == cause."
        if n_causes == 1
        else "Use 0 for censored and 1, 2, ... for the causes.",
    )
    return times, codes.astype(np.int64)


def as_count(value: object, name: str, most: float = np.inf) -> int:
    """A whole number from 1 to `most`, such as a cause."""
    if not isinstance(value, int | np.integer) or not 1 <= int(value) <= most:
        allowed = "1 or more" if most == np.inf else f"from 1 to {most}"
        raise InputError(f"{name} is {value!r}. Give a whole number, {allowed}.")
    return int(value)


def as_groups(labels: ArrayLike, name: str, n_patients: int) -> tuple[NDArray[Any], Ints]:
    """The distinct labels, sorted, and each patient's position among them."""
    labels = showing_gaps(labels)
    given = np.asarray(labels)
    if given.dtype.kind == "U" and not isinstance(labels, np.ndarray):
        # NumPy would turn a NaN in a list of text into the label "nan".
        given = np.asarray(labels, dtype=object)
    _check_shape(given, name, n_patients)
    try:
        missing = np.asarray(given != given)
        if given.dtype == object:
            missing |= np.array([label is None for label in given])
        refuse_rows(missing, f"{name} is missing", "Fill these in, or leave the rows out.")
        levels, codes = np.unique(given, return_inverse=True)
    except TypeError:
        raise InputError(
            f"{name} has missing labels, or mixes text with numbers. Give labels of one kind."
        ) from None
    return levels, codes


def rows_by_group(labels: ArrayLike | None, name: str, n_patients: int) -> list[Ints]:
    """The rows of each group, in the order of the sorted labels. No labels make one group."""
    if labels is None:
        return [np.arange(n_patients)]
    _, codes = as_groups(labels, name, n_patients)
    return list(np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1]))


def check_array(name: str, array: Floats, shape: tuple[int, ...]) -> None:
    """Refuse an array, perhaps from a damaged file, that is not finite floats of this shape."""
    if array.shape != shape or array.dtype != np.float64 or not np.isfinite(array).all():
        raise ValueError(
            f"{name} must hold finite floats in shape {shape}, "
            f"but holds {array.dtype} in shape {array.shape}."
        )


def check_choice(value: object, name: str, choices: Collection[object]) -> None:
    """Refuse a setting that is not among `choices`."""
    if not isinstance(value, Hashable) or value not in choices:
        raise InputError(f"{name} is {value!r}. Give one of {', '.join(map(repr, choices))}.")


def _check_shape(values: NDArray[Any], name: str, n_patients: int | None) -> None:
    if values.ndim != 1:
        raise InputError(f"{name} has shape {values.shape}. Give one value a patient.")
    if n_patients is not None and len(values) != n_patients:
        raise InputError(
            f"{name} has {len(values)} values for {n_patients} patients. Give one for each."
        )
    if not len(values):
        raise InputError(f"{name} is empty. Give at least one patient.")
