"""The cure model against simulations of its own process, and its rules for edge cases."""

import pickle
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.integrate import quad
from scipy.special import expit
from support import YEAR

from colocast.core.state import from_plain, to_plain
from colocast.errors import InputError
from colocast.numerics.absolute_risk import MOST_STEPS
from colocast.numerics.cox import fit_cox
from colocast.numerics.cure import (
    PARTS,
    CureParameters,
    CureSpec,
    Histories,
    NotIdentified,
    Spread,
    Steps,
    Weibull,
    bootstrap_spread,
    fit_cure,
    hessian_spread,
    routes,
    shapes,
)
from colocast.numerics.cure.likelihood import Point
from colocast.numerics.cure.model import Model
from colocast.numerics.threads import on_threads

COLUMNS = dict.fromkeys(PARTS, (0, 1))
PATIENT = np.array([[1.0, 0.5]])
both_baselines = pytest.mark.parametrize("baseline", ["weibull", "cox"])


def weibulls(*pairs):
    return tuple(Weibull(np.log(scale), shape) for scale, shape in pairs)


TRUTH = CureParameters(
    np.array([[-0.6, 0.4], [-0.3, 0.3], [0.3, 0.4], [0.3, 0.4], [0.2, 0.2]]),
    0.3,
    0.0,
    -0.2,
    weibulls((0.3, 1.5), (0.04, 1.2), (0.04, 1.2), (0.5, 0.9)),
)


def live(truth, matrix, rng):
    """Whether each patient is cured, and their years to recurrence (or inf) and to death."""
    effects = truth.coef @ matrix.T
    effects[2] += truth.log_death_ratio

    def wait(part, extra=0.0):
        line = truth.baseline(part)
        hazard = rng.exponential(size=len(matrix)) / np.exp(line.log_scale + effects[part] + extra)
        return hazard ** (1 / line.shape)

    cured = rng.random(len(matrix)) > expit(truth.intercept + effects[0])
    recurrence, death = wait(1), np.where(cured, wait(3), wait(2))
    recurs = ~cured & (recurrence < death)
    later = recurrence + wait(4, truth.recurrence_time_coef * np.minimum(recurrence, 100))
    return cured, np.where(recurs, recurrence, np.inf), np.where(recurs, later, death)


@cache
def cohort(n=500, unequal=False):
    rng = np.random.default_rng(1)
    matrix = np.column_stack([rng.random(n) < 0.5, rng.normal(size=n)])
    _, recurrence, death = live(TRUTH, matrix, rng)
    end = np.minimum(death, rng.uniform(8, 15, n))
    stops = np.where(unequal & (rng.random(n) < 0.5), rng.uniform(0, 6, n), np.inf)
    check = np.minimum.reduce([recurrence, end, stops])
    return matrix, Histories.from_days(check * YEAR, check == recurrence, end * YEAR, end == death)


@cache
def fitted(baseline, n=500, unequal=False):
    matrix, histories = cohort(n, unequal)
    return fit_cure(matrix, COLUMNS, histories, CureSpec(baseline, recurrence_time_effect=True))


def risks(parameters, patient=PATIENT):
    return parameters.occupancy(patient, [0.0], [[0.0, 2.0, 5.0]])


def test_events_are_moved_by_the_stated_rules():
    histories = Histories.from_days(
        check_days=[10, 10, 0, 0, 0, 0, 5],
        recurred=[1, 1, 1, 1, 0, 0, 0],
        end_days=[10, 10, 30, 0, 0, 0, 9],
        died=[1, 0, 1, 1, 1, 0, 1],
    )
    assert_allclose(histories.check * YEAR, [9.5, 9.5, 0.5, 0.25, 0.5, 0, 5])
    assert_allclose(histories.end * YEAR, [10, 10, 30, 0.5, 0.5, 0, 9])
    assert (histories.moved_recurrences, histories.moved_from_zero) == (2, 3)
    assert histories[np.array([0, 6])].moved_recurrences == 1
    assert histories.unequal.tolist() == [False] * 6 + [True]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ((9, 1, 5, 1), "comes after death"),
        ((-1, 0, 5, 1), "negative"),
        ((1, 2, 5, 1), "not 0 or 1"),
    ],
)
def test_impossible_histories_are_refused(row, message):
    with pytest.raises(InputError, match=message):
        Histories.from_days(*([value] for value in row))


@pytest.mark.parametrize("kind", ["weibull", "steps"])
@pytest.mark.parametrize("start", [0.0, 1.5])
def test_predictions_match_a_simulation_of_the_process(kind, start):
    lines = weibulls((0.3, 1.5), (0.1, 0.7), (0.04, 1.2), (0.5, 0.6))
    model = truth = replace(TRUTH, log_death_ratio=0.4, baselines=lines)
    if kind == "steps":
        grid = np.linspace(0, 2, MOST_STEPS + 1)[1:] ** 3
        steps = (Steps.through(line.log_scale, grid, line.unscaled(grid)) for line in lines)
        model = replace(truth, baselines=tuple(steps))
    cured, recurrence, death = live(truth, PATIENT.repeat(400_000, 0), np.random.default_rng(0))
    times, eligible = np.array([2.0, 4.0, 7.0]), np.minimum(recurrence, death) > start
    recurred, dead = (at[eligible, None] <= times for at in (recurrence, death))
    state = np.select([dead & recurred, dead, recurred], [3, 4, 2], 1 - cured[eligible, None])
    states = model.occupancy(PATIENT, [start], [times])[0]
    assert_allclose(states, [(state == k).mean(axis=0) for k in range(5)], atol=0.003)
    first = model.first_events(PATIENT, [start], [times])[0]
    assert_allclose(first, [states[2] + states[3], states[4]], rtol=1e-12)

    alive = (np.abs(recurrence - 1) < 0.2) & (death > 1.5)
    survival = model.survival_after_recurrence(PATIENT, [1.0], [1.5], [times])[0]
    assert_allclose(survival, (death[alive, None] > times).mean(axis=0), atol=0.015)


@pytest.mark.parametrize("powers", [(0.2, 3.0), (4.0, 0.3), (1.0, 1.0), (8.0, 1.0)])
@pytest.mark.parametrize(("scale", "start"), [(0.01, 0.0), (30.0, 0.0), (0.3, 1.0)])
def test_weibull_risks_match_adaptive_quadrature(powers, scale, start):
    lines = weibulls((scale, powers[0]), (0.1, powers[1]), (0.1, 1), (1, 1))
    model = CureParameters(np.zeros((5, 0)), 100.0, 0.0, 0.0, lines)

    def density(log_time):
        own, other = scale * np.exp(log_time * powers[0]), 0.1 * np.exp(log_time * powers[1])
        spent = scale * start ** powers[0] + 0.1 * start ** powers[1]
        return powers[0] * own * np.exp(spent - own - other)

    cuts = np.linspace(np.log(start) if start else -150, np.log(10), 60)
    expected = quad(density, cuts[0], cuts[-1], points=cuts[1:-1], limit=500)[0]
    risk = model.first_events(np.zeros((1, 0)), [start], [[10.0]])[0, 0, 0]
    assert risk == pytest.approx(expected, abs=1e-5)


@both_baselines
def test_predictions_are_sound_and_independent_of_the_call(baseline):
    model, rng = fitted(baseline).parameters, np.random.default_rng(0)
    matrix = rng.normal(size=(60, 2)) * 10 ** rng.uniform(-1, 4, (60, 1))
    start = rng.choice([0, 1e-9, 1, 20], 60)
    times = start[:, None] + [3, 0, 1e-12, 1000, 0.5]
    states = model.occupancy(matrix, start, times)
    assert (states >= 0).all()
    assert_allclose(states.sum(axis=1), 1, rtol=1e-12)
    assert not states[:, 2:, 1].any()
    for predict in (
        model.occupancy,
        model.first_events,
        lambda x, since, until: model.survival_after_recurrence(x, since / 2, since, until),
        lambda x, _, until: model.cumulative_hazards(x, until),
    ):
        together = predict(matrix, start, times)
        assert np.isfinite(together).all()
        for i, k in zip(range(60), rng.integers(5, size=60), strict=True):
            alone = predict(matrix[[i]], start[[i]], times[[i]][:, [k]])
            assert_array_equal(alone[0, ..., 0], together[i, ..., k])
    with pytest.raises(ValueError, match="before its start"):
        model.occupancy(PATIENT, [2.0], [[1.0]])


@both_baselines
@pytest.mark.parametrize("hazards", ["same", "proportional", "same_baseline", "separate"])
def test_the_gradient_is_that_of_the_likelihood(baseline, hazards, monkeypatch):
    monkeypatch.setattr(shapes, "MOST_TERMS", 0)
    (matrix, histories), rng = cohort(unequal=True), np.random.default_rng(0)
    spec, weights = CureSpec(baseline, hazards, 4.0, True), rng.poisson(1, len(matrix))
    model = Model(matrix, COLUMNS, histories, spec, weights, rng.random((5, 2)))
    theta = model.first_theta(None) + rng.normal(0, 0.1, model.size)
    for step in rng.normal(0, 1e-6, (3, model.size)):
        rise = (Point(model, theta + step).height - Point(model, theta - step).height) / 2
        assert rise == pytest.approx(Point(model, theta).gradient @ step, rel=1e-5)


def test_unseen_recurrences_are_summed_over_the_cox_jumps():
    # Nobody dies unseen, so every baseline is made of jumps and the sum can be written out.
    matrix, seen = cohort(200, unequal=True)
    matrix, seen = (each[~(seen.unequal & seen.died)] for each in (matrix, seen))
    fit = fit_cure(matrix, COLUMNS, seen, CureSpec("cox", recurrence_time_effect=True))
    model, at = fit.parameters, fit.parameters.baselines[0].times
    for i in np.flatnonzero(seen.unequal & (seen.check < at[-1]))[:10]:
        x, end, prior = matrix[[i]], seen.end[i], expit(model.intercept + model.coef[0] @ matrix[i])
        hazards = model.cumulative_hazards(x, [np.append(at, end)])[0]
        free, jumps = np.exp(-hazards[0] - hazards[1]), np.diff(hazards[0, :-1], prepend=0)
        later = model.survival_after_recurrence(
            x.repeat(len(at), 0), at, at, np.maximum(at, end)[:, None]
        )
        unseen = (free[:-1] * jumps * later[:, 0])[(at > seen.check[i]) & (at <= end)].sum()
        not_cured = prior * (unseen + free[-1] * (end <= at[-1]))
        cured = (1 - prior) * np.exp(-hazards[2, -1])
        assert fit.not_cured[i] == pytest.approx(not_cured / (not_cured + cured), abs=1e-9)


@both_baselines
def test_unequal_follow_up_leaves_no_bias(baseline):
    # With a jump at each death, the Cox risk of recurrence would be five points too low.
    model = fitted(baseline, 6000, True).parameters
    assert_allclose(risks(model), risks(TRUTH), atol=0.025)
    assert_allclose(risks(model), risks(fitted(baseline, 6000).parameters), atol=0.015)


def test_pools_and_batches_hardly_change_a_fit(monkeypatch):
    exact = fitted("cox", 500, True).parameters
    monkeypatch.setattr(shapes, "MOST_TERMS", 0)
    monkeypatch.setattr(routes, "PATHS_A_BATCH", 500)
    assert_allclose(risks(fitted.__wrapped__("cox", 500, True).parameters), risks(exact), atol=1e-3)


def test_many_steps_are_merged(monkeypatch):
    exact = fitted("cox", 6000).parameters
    monkeypatch.setattr(shapes, "MOST_STEPS", 500)
    merged = fitted.__wrapped__("cox", 6000).parameters
    assert len(merged.baselines[0].times) <= 500 < len(exact.baselines[0].times)
    assert_allclose(risks(merged), risks(exact), atol=2e-3)


def test_death_after_recurrence_is_a_plain_cox_model():
    matrix, seen = cohort()
    terms, rows = np.column_stack([matrix, seen.check]), seen.recurred
    plain = fit_cox(terms[rows], seen.gap[rows], seen.died[rows], ties="breslow")
    model = fitted("cox").parameters
    assert_allclose([*model.coef[4], model.recurrence_time_coef], plain.coef, atol=1e-7)


@both_baselines
@pytest.mark.parametrize("unequal", [False, True])
def test_weights_count_patients_and_a_start_changes_nothing(baseline, unequal):
    (matrix, histories), spec = cohort(300, unequal), CureSpec(baseline)
    counts = np.random.default_rng(0).poisson(1, 300)
    rows = np.arange(300).repeat(counts)
    weighted = fit_cure(matrix, COLUMNS, histories, spec, weights=counts, start=TRUTH)
    repeated = fit_cure(matrix[rows], COLUMNS, histories[rows], spec)
    assert weighted.loglik == pytest.approx(repeated.loglik, abs=1e-7)
    assert_allclose(risks(weighted.parameters), risks(repeated.parameters), atol=1e-6)
    assert_allclose(weighted.not_cured[rows], repeated.not_cured, atol=1e-6)


@both_baselines
def test_units_and_aliased_columns_change_nothing(baseline):
    def widen(x):
        return np.column_stack(
            [x[:, 0] * 1e-4, x[:, 1] + 5000, np.full(len(x), 0.1), x.sum(axis=1)]
        )

    (matrix, histories), spec = cohort(), CureSpec(baseline, recurrence_time_effect=True)
    fit = fit_cure(widen(matrix), dict.fromkeys(PARTS, range(4)), histories, spec)
    assert fit.aliased.tolist() == [[False, False, True, True]] * 5
    assert not fit.parameters.coef[:, 2:].any()
    assert fit.n_parameters == fitted(baseline).n_parameters
    assert_allclose(
        risks(fit.parameters, widen(PATIENT)), risks(fitted(baseline).parameters), atol=1e-7
    )


@both_baselines
def test_parts_may_have_no_terms(baseline):
    matrix, histories = cohort()
    some = fit_cure(matrix, {"recurrence": [1]}, histories, CureSpec(baseline))
    assert np.argwhere(some.parameters.coef).tolist() == [[1, 1]]
    assert not some.aliased.any()
    none = fit_cure(matrix[:, :0], {}, histories, CureSpec(baseline))
    assert none.loglik < some.loglik
    assert_allclose(risks(none.parameters, PATIENT[:, :0]).sum(axis=1), 1)


@both_baselines
@pytest.mark.parametrize("unequal", [False, True])
def test_a_transition_without_events_has_no_hazard(baseline, unequal):
    (matrix, seen), spec = cohort(unequal=unequal), CureSpec(baseline, recurrence_time_effect=True)
    fit = fit_cure(matrix, COLUMNS, replace(seen, died=seen.died & ~seen.recurred), spec)
    assert not fit.parameters.has_deaths_after_recurrence
    assert fit.aliased.any(axis=1).tolist() == [False] * 4 + [True]
    assert_allclose(risks(fit.parameters)[0, 3], 0, atol=1e-15)
    fit = fit_cure(matrix, COLUMNS, replace(seen, died=seen.died & seen.recurred), spec)
    assert not fit.parameters.has_deaths_without_recurrence
    assert not risks(fit.parameters)[0, 4].any()
    with pytest.raises(InputError, match="No patient had a recurrence"):
        fit_cure(matrix, COLUMNS, seen, spec, weights=~seen.recurred)


@both_baselines
def test_a_recurrence_after_cured_after_stays_one(baseline):
    matrix, seen = cohort()
    fit = fit_cure(matrix, COLUMNS, seen, CureSpec(baseline, cured_after=3))
    assert (seen.recurred & (seen.check > 3)).any()
    assert_array_equal(fit.not_cured[seen.check > 3], seen.recurred[seen.check > 3])


@both_baselines
@pytest.mark.parametrize("level", [0, 1])
def test_separation_names_its_coefficient(baseline, level):
    matrix, seen = cohort()
    matrix = np.column_stack([matrix, (seen.recurred & (np.arange(500) < 30)) == level])
    arguments = matrix, COLUMNS | {"not_cured": (0, 1, 2)}, seen, CureSpec(baseline)
    with pytest.raises(NotIdentified) as caught:
        fit_cure(*arguments)
    fault = pickle.loads(pickle.dumps(caught.value))
    assert np.argwhere(fault.diverging).tolist() == [[0, 2]]
    assert not fault.is_structural
    assert abs(fit_cure(*arguments, penalty=fault.diverging * 1.0).parameters.coef[0, 2]) < 4


@both_baselines
def test_a_cohort_in_which_nobody_is_cured_is_not_identified(baseline):
    matrix, seen = cohort()
    with pytest.raises(NotIdentified, match="cured runs to zero") as caught:
        fit_cure(matrix[seen.recurred], {}, seen[seen.recurred], CureSpec(baseline))
    assert caught.value.is_structural


def test_a_term_that_only_orders_the_events_is_not_identified():
    seen = cohort()[1]
    first = seen.check == seen.check[seen.recurred].min()
    with pytest.raises(NotIdentified) as caught:
        fit_cure(first[:, None], {"recurrence": [0]}, seen, CureSpec("cox"))
    assert caught.value.diverging[1, 0]
    assert not caught.value.is_structural


def test_the_bootstrap_agrees_with_the_hessian_on_any_number_of_threads():
    (matrix, histories), fit = cohort(), fitted("weibull")
    arguments = fit, matrix, COLUMNS, histories, CureSpec(recurrence_time_effect=True)
    exact, drawn = (
        hessian_spread(*arguments),
        bootstrap_spread(*arguments, resamples=52, run=on_threads(2)),
    )
    assert (len(drawn.variants), drawn.failed) == (50, 0)
    assert_allclose(*(np.diag(each.covariance) ** 0.5 for each in (drawn, exact)), rtol=0.35)
    assert_allclose(
        *(each.standard_error(risks, fit.parameters) for each in (drawn, exact)), rtol=0.35
    )
    for one, other in zip(
        bootstrap_spread(*arguments, resamples=4).variants, drawn.variants, strict=False
    ):
        assert_array_equal(one.vector(), other.vector())
    with pytest.raises(ValueError, match="not made with these data"):
        hessian_spread(fit, matrix[::-1], *arguments[2:])


def test_resamples_that_lose_a_term_are_counted():
    seen = cohort()[1]
    rare = np.isin(np.arange(500), np.flatnonzero(seen.recurred & seen.died)[:1])
    arguments = rare[:, None], {"death_after_recurrence": [0]}, seen, CureSpec()
    spread = bootstrap_spread(fit_cure(*arguments), *arguments, resamples=12)
    assert 0 < spread.failed == 12 - len(spread.variants)


@both_baselines
def test_a_fit_and_its_spread_can_be_saved(baseline):
    matrix, histories = cohort()
    fit, spec = fitted(baseline), CureSpec(baseline, recurrence_time_effect=True)
    spread = bootstrap_spread(fit, matrix, COLUMNS, histories, spec, resamples=2)
    model, again = (from_plain(type(each), to_plain(each)) for each in (fit.parameters, spread))
    assert_array_equal(
        again.standard_error(risks, model), spread.standard_error(risks, fit.parameters)
    )


def test_damaged_parameters_are_refused():
    model = fitted("cox").parameters
    steps = model.baselines[0]
    for build in (
        lambda: replace(model, coef=model.coef[:4]),
        lambda: replace(model, intercept=np.nan),
        lambda: replace(model, baselines=model.baselines[:3]),
        lambda: replace(model, baselines=(*model.baselines[:3], Weibull(0.0, 1.0))),
        lambda: replace(steps, times=steps.times[::-1]),
        lambda: replace(steps, jumps=steps.jumps[1:]),
        lambda: replace(steps, jumps=-steps.jumps),
        lambda: Weibull(0.0, 0.0),
        lambda: Spread(np.eye(3), (model,), 1.0),
    ):
        with pytest.raises(ValueError, match=r"must|need|out of order"):
            build()
