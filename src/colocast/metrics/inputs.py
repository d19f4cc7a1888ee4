"""The checks that every measure starts with."""

from collections.abc import Callable
from dataclasses import replace
from functools import wraps
from inspect import signature
from typing import cast

import numpy as np
from numpy.typing import ArrayLike

from colocast.errors import InputError
from colocast.metrics.estimate import Estimate
from colocast.numerics.arrays import Floats
from colocast.numerics.censoring import Labels
from colocast.numerics.checks import as_floats
from colocast.numerics.row_order import check_row_order, index_of

# These list places on a curve, and not patients.
_LEVELS = ("grid", "thresholds")


def pairs_rows[**P, Result](measure: Callable[P, Result]) -> Callable[P, Result]:
    """Make a measure refuse pandas arguments in different orders, and note the order it had."""
    parameters = signature(measure)

    @wraps(measure)
    def checked(*args: P.args, **kwargs: P.kwargs) -> Result:
        if all(index_of(given) is None for given in (*args, *kwargs.values())):
            return measure(*args, **kwargs)
        named = parameters.bind(*args, **kwargs).arguments
        index = check_row_order(**{name: named[name] for name in named if name not in _LEVELS})
        result = measure(*args, **kwargs)
        if isinstance(result, Estimate):
            return cast(Result, replace(result, index=index))
        return result

    return checked


def check_labels(labels: object, *, followed_to_horizon: bool = True) -> None:
    """Refuse anything but `Labels` and, unless told otherwise, a horizon past follow-up."""
    if not isinstance(labels, Labels):
        raise InputError(
            f"labels is a {type(labels).__name__}. Build it with "
            "label_outcomes(time, event, horizon) or label_binary(outcome)."
        )
    if followed_to_horizon:
        labels.require_follow_up()


def check_yes_no(labels: Labels, measure: str, instead: str) -> None:
    """Refuse labels with times, for a measure that cannot allow for censoring."""
    check_labels(labels)
    if labels.time is not None:
        raise InputError(
            f"{measure} is for yes/no outcomes, but these labels have times. Use {instead}."
        )


def as_risk_levels(values: ArrayLike, name: str) -> Floats:
    """The risks at which a curve is read, always as a vector."""
    levels = np.atleast_1d(as_floats(values, name))
    if levels.ndim != 1 or not ((levels >= 0) & (levels <= 1)).all():
        raise InputError(f"{name} must be a list of risks from 0 to 1, not percentages.")
    return levels
