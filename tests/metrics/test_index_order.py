"""Measures, curves and tests refuse pandas arguments whose rows are in different orders."""

from inspect import isfunction, signature

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score
from support import colon

from colocast import InputError, aalen_johansen, gray_test, kaplan_meier, log_rank_test, metrics
from colocast.numerics.incidence import median_follow_up
from colocast.numerics.table_tests import kruskal_wallis_test
from colocast.numerics.trend_tests import trend_in_proportions

TRIAL = colon().sample(frac=1, random_state=0)
TIME, EVENT, SEX, RISK = TRIAL.death_days, TRIAL.death, TRIAL.sex, TRIAL.age / 100
YES_NO, TIMED = metrics.label_binary(EVENT), metrics.label_outcomes(TIME, EVENT, 1000)
BY_PATIENT = {"risk": RISK, "new": RISK, "old": RISK**2, "other_risk": RISK**2, "folds": SEX}
BY_PATIENT["reference"] = RISK**2
OTHERS = {"cutoff": 0.5, "thresholds": [0.5]}
PAIRED = [
    (name, argument)
    for name in metrics.__all__
    if isfunction(measure := getattr(metrics, name)) and "labels" in signature(measure).parameters
    for argument in signature(measure).parameters
    if argument in BY_PATIENT
]


@pytest.mark.parametrize(("name", "argument"), PAIRED)
def test_every_measure_checks_every_argument_against_its_labels(name, argument):
    measure = getattr(metrics, name)
    labels = YES_NO if name in ("delong", "binary_calibration") else TIMED
    given = {k: v for k, v in (BY_PATIENT | OTHERS).items() if k in signature(measure).parameters}
    measure(labels, **given)
    with pytest.raises(InputError, match=f"labels and {argument} have the same index"):
        measure(labels, **given | {argument: given[argument].sort_index()})


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("event", lambda: kaplan_meier(TIME, EVENT[::-1])),
        ("event", lambda: aalen_johansen(TIME, EVENT[::-1])),
        ("event", lambda: median_follow_up(TIME, EVENT[::-1])),
        ("group", lambda: gray_test(TIME, EVENT, SEX[::-1])),
        ("group", lambda: log_rank_test(TIME.to_numpy(), EVENT, SEX[::-1])),
        ("strata", lambda: log_rank_test(TIME, EVENT, TRIAL.treatment, SEX[::-1])),
        ("group", lambda: kruskal_wallis_test(RISK, SEX[::-1])),
        ("totals", lambda: trend_in_proportions(EVENT, TIME[::-1])),
        ("event", lambda: metrics.label_outcomes(TIME, EVENT[::-1], 1000)),
        ("groups", lambda: metrics.label_outcomes(TIME, EVENT, 1000, groups=SEX[::-1])),
        ("standard_errors", lambda: metrics.pool_estimates(RISK, RISK[::-1])),
        ("old", lambda: metrics.idi(metrics.label_binary(EVENT.to_numpy()), RISK, RISK[::-1])),
    ],
)
def test_so_do_the_other_functions(name, call):
    with pytest.raises(InputError, match=f"and {name} have the same index"):
        call()


def test_estimates_in_different_orders_are_not_paired():
    auc = metrics.auc(YES_NO, RISK)
    backwards = metrics.auc(metrics.label_binary(EVENT[::-1]), RISK[::-1])
    assert (auc - metrics.auc(YES_NO, RISK.to_numpy())).standard_error == 0
    for pair in (lambda: auc - backwards, lambda: auc - auc - backwards):
        with pytest.raises(InputError, match="different order"):
            pair()
    with pytest.raises(InputError, match="different order"):
        metrics.average_repeats([auc, backwards])


def test_the_remedy_and_plain_arrays_give_the_right_value():
    for risk in (RISK.sort_index().loc[YES_NO.index], RISK.to_numpy(), RISK.tolist()):
        assert metrics.auc(YES_NO, risk).value == pytest.approx(roc_auc_score(EVENT, RISK))


def test_places_on_a_curve_are_not_patients():
    metrics.net_benefit(YES_NO, RISK, RISK.sort_values())
    metrics.calibration_curve(YES_NO, RISK, RISK.sort_values())


def test_one_order_in_two_types_of_index_passes():
    event = pd.Series([1, 1, 0], index=pd.Index([2, 0, 1], dtype="Int64"))
    curve = kaplan_meier(pd.Series([1, 2, 3], index=[2, 0, 1]), event)
    np.testing.assert_allclose(curve.at([2]), [1 / 3])
