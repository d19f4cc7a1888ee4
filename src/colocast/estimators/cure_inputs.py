"""Reading the outcomes and the predictors of each part that `MultiStateCure` is given."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from colocast.errors import InputError
from colocast.estimators.inputs import FeatureColumns, as_pandas, read_numbers
from colocast.numerics import cure
from colocast.numerics.cure import PARTS
from colocast.numerics.cure.histories import SAME_TIME

OUTCOME = ("recurrence_time", "recurrence", "death_time", "death")
# A longest follow-up outside these years suggests the wrong unit.
PLAUSIBLE_FOLLOW_UP = (1.0, 100.0)


def read_predictors(
    predictors: object, features: FeatureColumns, spec: cure.CureSpec
) -> dict[str, list[int]]:
    """The positions of each part's terms."""
    given = {} if predictors is None else predictors
    if not isinstance(given, Mapping) or set(given) - set(PARTS):
        raise InputError(f"predictors is {given!r}. Give a dict whose keys are among {PARTS}.")
    chosen = dict(given)
    for part, names in chosen.items():
        if np.ndim(names) != 1 or any(name not in features.names for name in names):
            raise InputError(
                f"predictors['{part}'] is {names!r}. List some of {list(features.names)}."
            )
    named = [chosen[part] for part in ("death_not_cured", "death_cured") if part in chosen]
    if spec.shares_death_coef and named:
        if set(named[0]) != set(named[-1]):
            raise InputError(
                f"With death_hazards={spec.death_hazards!r}, 'death_not_cured' and "
                "'death_cured' share their coefficients. Give them the same predictors."
            )
        chosen["death_not_cured"] = chosen["death_cured"] = named[0]
    owners = [name for name, terms in features.terms.items() for _ in terms]
    return {
        part: [j for j, name in enumerate(owners) if name in list(chosen.get(part, owners))]
        for part in PARTS
    }


def read_histories(y: Any, n_patients: int, days_a_unit: float) -> cure.Histories:
    y = as_pandas(y)
    if isinstance(y, pd.DataFrame | Mapping):
        names = list(y.keys())
    else:
        names = list(getattr(getattr(y, "dtype", None), "names", None) or ())
    if absent := [name for name in OUTCOME if name not in names]:
        raise InputError(f"y must be a table with the columns {list(OUTCOME)}, but lacks {absent}.")
    check, recurred, end, died = (read_numbers(y[name], name, n_patients) for name in OUTCOME)
    return cure.Histories.from_days(check * days_a_unit, recurred, end * days_a_unit, died)


def data_cautions(histories: cure.Histories, spec: cure.CureSpec) -> list[str]:
    cautions = []
    if not PLAUSIBLE_FOLLOW_UP[0] <= (longest := histories.end.max()) <= PLAUSIBLE_FOLLOW_UP[1]:
        cautions.append(f"The longest follow-up is {longest:.3g} years. Check time_unit.")
    if count := histories.moved_recurrences:
        cautions.append(
            f"Recurrences on the last day of follow-up were moved {histories.move_words} earlier "
            f"({count})."
        )
    if count := histories.moved_from_zero:
        cautions.append(f"Events on day 0 were moved by {histories.move_words} ({count}).")
    late = histories.recurred & (histories.check > (spec.cured_after or np.inf) + SAME_TIME)
    if late.any():
        cautions.append(
            f"Recurrences later than cured_after contradict it ({late.sum()}). They still count as "
            "recurrences, but the chance of cure is overstated. Raise cured_after."
        )
    return cautions
