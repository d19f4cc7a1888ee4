"""Pooled Cox baselines against the exact product-limit risks, on simulated cohorts."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from colocast.numerics.absolute_risk import Hazards
from colocast.numerics.curve_timing import CurveTiming, interpolate_curves
from colocast.numerics.hazard_pooling import ExactBaseline, pool_hazards
from colocast.numerics.step_pooling import list_candidate_edges

HORIZONS = np.array([365.25, 1095.75])
YEARLY_RATES = np.array([0.12, 0.03, 0.02])


def simulate_baselines(patient_count, cause_count=2, time_unit=1.0, seed=0):
    """Return each cause's Breslow baseline, the exact `Hazards`, and the patients' log ratios."""
    rng = np.random.default_rng(seed)
    ratios = np.exp(rng.normal(0, 0.9, (patient_count, cause_count)))
    latent_days = rng.exponential(365.25 / (ratios * YEARLY_RATES[:cause_count]))
    days = np.minimum(latent_days.min(axis=1), rng.uniform(400, 2500, patient_count))
    is_event = latent_days == days[:, None]
    days = np.ceil(days / time_unit) * time_unit
    is_event &= days[:, None] <= HORIZONS[-1]
    times = np.unique(days[is_event.any(axis=1)])
    order = np.argsort(days)
    risk_sums = np.cumsum(ratios[order[::-1]], axis=0)[::-1][np.searchsorted(days[order], times)]
    jumps, baselines = np.zeros(risk_sums.shape), []
    candidate_edges = list_candidate_edges(np.append(0, HORIZONS))
    for cause, has_event in enumerate(is_event.T):
        rows = np.searchsorted(times, days[has_event])
        np.add.at(jumps[:, cause], rows, 1 / risk_sums[rows, cause])
        rows, patients = np.unique(rows), np.flatnonzero(has_event)
        arrays = times[rows], jumps[rows, cause], days[has_event], patients, candidate_edges
        baselines.append(ExactBaseline(*arrays, 2 * ratios[:, cause].max()))
    return baselines, Hazards(times, jumps), np.log(ratios)


@pytest.mark.parametrize("time_unit", [1.0, 30.4375, 365.25])
@pytest.mark.parametrize("cause_count", [1, 2, 3])
@pytest.mark.parametrize("patient_count", [12, 60, 500])
def test_risks_at_horizons_match_the_exact_baseline(patient_count, cause_count, time_unit):
    for seed in range(3):
        baselines, exact, log_ratios = simulate_baselines(
            patient_count, cause_count, time_unit, seed
        )
        log_ratios = np.vstack([log_ratios, log_ratios.max(axis=0)])
        risks = pool_hazards(baselines, HORIZONS).incidence(log_ratios, HORIZONS)
        assert_allclose(risks, exact.incidence(log_ratios, HORIZONS), rtol=0, atol=1e-3)


def test_daily_risks_are_piecewise_linear_over_periods_of_five_events():
    baselines, exact, log_ratios = simulate_baselines(600)
    hazards, days = pool_hazards(baselines, HORIZONS), np.arange(1096.0)
    risks = hazards.incidence(log_ratios, days)
    assert (np.diff(risks) >= 0).all()
    assert (risks.sum(axis=1) <= 1 + 1e-12).all()
    assert np.abs(risks - exact.incidence(log_ratios, days)).mean() < 0.003
    for cause, (baseline, knots) in enumerate(zip(baselines, hazards.knots, strict=True)):
        assert np.histogram(baseline.event_times, knots)[0].min() >= 5
        at_knots = hazards.incidence(log_ratios[:1], knots)[0, cause]
        assert_allclose(risks[0, cause], np.interp(days, knots, at_knots))
    assert not set(hazards.times) & set(exact.times)


def test_large_baseline_is_bounded():
    baselines, exact, log_ratios = simulate_baselines(30_000, time_unit=1e-3)
    hazards = pool_hazards(baselines, HORIZONS)
    assert len(hazards.times) < 6000 < len(exact.times)
    extreme = log_ratios[np.argsort(log_ratios.sum(axis=1))[-200:]]
    risks, expected = (h.incidence(extreme, HORIZONS) for h in (hazards, exact))
    assert_allclose(risks, expected, rtol=0, atol=1e-3)


def test_interpolated_curves_follow_the_cohort_hazard():
    # Of 100 patients, 10 have events on day 1 and 10 on day 9: hazards of 1/10 and 1/9.
    event_times = np.repeat([1.0, 9.0], 10)
    follow_up = np.append(event_times, np.full(80, 10.0))
    timing = CurveTiming.fit(event_times, follow_up, np.array([0.0, 2, 10]), np.array([0.0, 10]))
    proportions = np.array([0, 9 / 38, 9 / 19, 14 / 19, 1])
    risks = np.array([0.2, 0.9])
    curves = interpolate_curves(risks[:, None, None], [timing], np.array([0.0, 1, 2, 6, 10]))
    assert_allclose(curves[:, 0], 1 - (1 - risks[:, None]) ** proportions, atol=1e-3)
