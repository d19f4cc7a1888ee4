"""Pandas arguments whose rows are in different orders are refused, and no others."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from support import colon

from colocast import CompetingRisksForest, CoxRegression, InputError, MultiStateCure
from colocast.numerics.row_order import check_row_order

TRIAL = colon().rename(columns={"recurrence_days": "recurrence_time", "death_days": "death_time"})
X = TRIAL[["age", "treatment"]]
Y = TRIAL.assign(time=TRIAL.death_time, event=TRIAL.death)
SEX, AGE = TRIAL.sex, TRIAL.age / 100


@cache
def cox():
    return CoxRegression().fit(X, Y, strata=SEX, offset=AGE)


@cache
def forest():
    return CompetingRisksForest(n_estimators=2).fit(X, Y)


@cache
def cure():
    return MultiStateCure(variance=None).fit(X, Y)


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("y", lambda: CoxRegression().fit(X, Y[::-1])),
        (r"y\['event'\]", lambda: CoxRegression().fit(X, {"time": Y.time, "event": Y.event[::-1]})),
        ("sample_weight", lambda: CoxRegression().fit(X, Y, AGE[::-1])),
        ("strata", lambda: CoxRegression().fit(X, Y, strata=SEX[::-1])),
        ("offset", lambda: CoxRegression().fit(X, Y, offset=AGE[::-1])),
        ("entry", lambda: CoxRegression().fit(X, Y, entry=AGE[::-1])),
        ("cluster", lambda: CoxRegression().fit(X, Y, cluster=TRIAL.id[::-1])),
        ("offset", lambda: cox().predict(X, offset=AGE[::-1])),
        ("strata", lambda: cox().predict_survival(X, [365], strata=SEX[::-1], offset=AGE)),
        ("y", lambda: cox().score(X, Y[::-1], strata=SEX, offset=AGE)),
        ("y", lambda: CompetingRisksForest().fit(X, Y[::-1])),
        ("groups", lambda: CompetingRisksForest().fit(X, Y, TRIAL.id[::-1])),
        ("y", lambda: forest().score(X, Y[::-1])),
        ("y", lambda: MultiStateCure().fit(X, Y[::-1])),
        ("start", lambda: cure().predict_cure(X, AGE[::-1])),
        ("start", lambda: cure().predict_survival(X, [365], AGE[::-1])),
        ("recurred_at", lambda: cure().predict_survival_after_recurrence(X, AGE[::-1], [365])),
    ],
)
def test_an_argument_in_another_order_is_named(name, call):
    with pytest.raises(InputError, match=f"X and {name} have the same index labels"):
        call()


def test_both_remedies_give_the_right_fit():
    expected, shuffled = CoxRegression().fit(X, Y).coef_, X.sample(frac=1, random_state=0)
    y = Y.loc[shuffled.index]
    assert_allclose(CoxRegression().fit(shuffled, y).coef_, expected)
    renumbered = shuffled.reset_index(drop=True), y.reset_index(drop=True)
    assert_allclose(CoxRegression().fit(*renumbered).coef_, expected)


@pytest.mark.parametrize(
    "labels",
    [["b", "a", "a"], [1, "a", np.nan], pd.MultiIndex.from_tuples([(1, 0), (1, 12), (2, 0)])],
)
def test_any_kind_of_label_is_compared(labels):
    column = pd.Series([1, 2, 3], index=labels)
    check_row_order(X=column, y=column.copy(), strata=column.reset_index(drop=True))
    with pytest.raises(InputError, match="y and strata"):
        check_row_order(X=np.ones((3, 1)), y=column, strata=column.iloc[::-1])


def test_other_labels_are_paired_by_position():
    old = X.age > 60
    found = CoxRegression().fit(X[old], Y[old].reset_index(drop=True))
    assert_allclose(found.coef_, CoxRegression().fit(X[old], Y[old]).coef_)
