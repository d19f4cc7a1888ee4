"""AUC and concordance against their definitions, with every pair listed."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose

from colocast.errors import InputError
from colocast.metrics import auc, harrell_c, label_binary, label_outcomes, pairs, uno_c, wolbers_c
from colocast.numerics.censoring import censoring_curve

MEASURES = {
    "auc": partial(auc, known_weights=True, warn=False),
    "harrell": harrell_c,
    "uno": uno_c,
    "wolbers": wolbers_c,
    "wolbers_unweighted": partial(wolbers_c, weighted=False),
}


def pair_weights(name, time, event, centre, horizon, cause):
    """Entry (i, j) is the weight of case i with partner j."""
    curves = [censoring_curve(time[centre == c], event[centre == c]) for c in centre]
    # Entry (i, j) is j's curve at i's time, which is kept from 0 where no pair needs it.
    before = np.array([curve.before(time) for curve in curves]).T.clip(min=1e-9)
    at = np.array([curve.at(time) for curve in curves]).T.clip(min=1e-9)
    own = 1 / np.diag(before)
    case = ((event == cause) & (time <= horizon))[:, None]
    competing = (event > 0) & (event != cause)
    later, same_day = time > time[:, None], time == time[:, None]
    if name == "auc":
        beyond = (time > horizon) / np.array([curve.at(horizon)[0] for curve in curves])
        return case * own[:, None] * (beyond + own * competing * (time <= horizon))
    outlasts = later | same_day & (event != cause)
    still_free, out_first = later | same_day & (event == 0), ~later & competing
    return (
        case
        * {
            "harrell": 1.0 * outlasts,
            "uno": outlasts * own[:, None] / before,
            "wolbers": own[:, None] * (still_free / at + out_first * own),
            "wolbers_unweighted": 1.0 * (still_free | out_first),
        }[name]
    )


@pytest.mark.parametrize("name", MEASURES)
@pytest.mark.parametrize(("n_folds", "n_centres", "cause"), [(1, 1, 1), (4, 1, 2), (3, 3, 1)])
def test_value_and_influence_with_ties_folds_and_censoring_groups(name, n_folds, n_centres, cause):
    rng, n, horizon = np.random.default_rng(0), 120, 5
    time, event, risk = rng.integers(0, 9, n), rng.integers(0, 4, n), rng.integers(0, 12, n)
    folds, centre = rng.integers(0, n_folds, n), rng.integers(0, n_centres, n)
    weight = pair_weights(name, time, event, centre, horizon, cause) * (folds == folds[:, None])
    scored = weight * (np.sign(risk[:, None] - risk) + 1) / 2

    def value(counts):
        return counts @ scored @ counts / (counts @ weight @ counts)

    labels = label_outcomes(time, event, horizon, cause=cause, groups=centre)
    estimate = MEASURES[name](labels, risk, folds)
    assert estimate.value == pytest.approx(value(np.ones(n)), rel=1e-12)
    slopes = [(value(1 + step) - value(1 - step)) / 2e-4 for step in 1e-4 * np.eye(n)]
    assert_allclose(estimate.influence, n * np.array(slopes), atol=1e-7)


def test_sweeping_in_steps_changes_nothing(monkeypatch):
    rng = np.random.default_rng(3)
    labels = label_outcomes(rng.integers(1, 30, 500), rng.integers(0, 3, 500), 20)
    risk = rng.integers(0, 40, 500) / 40
    at_once = uno_c(labels, risk)
    monkeypatch.setattr(pairs, "_ENTRIES_IN_A_STEP", 7)
    in_steps = uno_c(labels, risk)
    assert (in_steps.value, in_steps.lower) == (at_once.value, at_once.lower)


def test_by_hand():
    # The case on day 1 outranks three of the four others. The case on day 3 ties with the
    # survivor, and is outranked by the death on day 2, with whom only Wolbers and AUC compare it.
    labels = label_outcomes([1, 2, 3, 5, 5], [1, 2, 1, 0, 0], 4)
    risk = [0.8, 0.9, 0.4, 0.4, 0.1]
    assert harrell_c(labels, risk).value == pytest.approx((3 + 1.5) / 6)
    assert wolbers_c(labels, risk).value == pytest.approx((3 + 1.5) / 7)
    assert auc(labels, risk).value == pytest.approx((2 + 1.5) / 6)


@pytest.mark.parametrize("name", MEASURES)
def test_one_risk_for_each_fold_scores_one_half(name):
    labels = label_outcomes([1, 2, 5, 1, 5, 5], [1, 1, 0, 1, 0, 0], 3)
    folds = np.array([0, 0, 0, 1, 1, 1])
    training_share = np.where(folds == 0, 1 / 3, 2 / 3)
    assert MEASURES[name](labels, training_share).value < 0.5
    assert MEASURES[name](labels, training_share, folds).value == 0.5


@pytest.mark.parametrize("name", MEASURES)
@pytest.mark.parametrize(("event", "folds"), [([0, 0, 0], None), ([1, 1, 0], [0, 1, 2])])
def test_no_comparable_pair_gives_nan(name, event, folds):
    estimate = MEASURES[name](label_outcomes([1, 2, 5], event, 3), [0.1, 0.2, 0.3], folds)
    assert np.isnan([estimate.value, estimate.standard_error, estimate.lower, estimate.upper]).all()


def test_weighted_concordance_survives_the_end_of_follow_up():
    labels = label_outcomes([1, 2, 2, 3, 4], [1, 1, 0, 1, 0], np.inf, groups=[0, 0, 0, 1, 1])
    for measure in (uno_c, wolbers_c):
        assert measure(labels, [5, 4, 3, 2, 1]).value == pytest.approx(1)


@pytest.mark.filterwarnings("error")
def test_survival_passed_as_risk_is_noticed():
    labels, survival = label_binary(np.arange(40) < 20), np.linspace(0, 1, 40)
    with pytest.warns(UserWarning, match="1 - survival"):
        auc(labels, survival)
    assert auc(labels, survival, warn=False).value == 0
    assert auc(label_binary([1, 1, 0, 0]), [0.1, 0.3, 0.2, 0.4]).value == 0.25


def test_concordance_refuses_yes_no_labels():
    with pytest.raises(InputError, match="Use auc"):
        harrell_c(label_binary([0, 1]), [0.1, 0.2])
