"""The tables behind a cure model's part of the report. None describes under five patients."""

from collections.abc import Iterator
from dataclasses import asdict, replace
from functools import partial
from typing import get_args

import numpy as np

from colocast.core.results import Row
from colocast.data.censoring import CensoringPredictors
from colocast.data.cohort import Cohort
from colocast.data.observed_risk import fit_incidence, fit_survival
from colocast.data.outcomes import Outcome
from colocast.data.questions import NO_TIME
from colocast.features.imputation import typical_value
from colocast.models.cure.fitted import FittedCure
from colocast.models.cure.problem import Problem, Unidentified
from colocast.models.cure.states import YEAR, History
from colocast.numerics.arrays import Bools, Floats
from colocast.numerics.cure import CureFit, DeathHazards, Histories
from colocast.numerics.cure.follow_up import AtRisk
from colocast.numerics.privacy import MIN_GROUP_SIZE
from colocast.numerics.safe_quantiles import compute_safe_quantiles
from colocast.numerics.step_pooling import find_periods, find_pooling_edges
from colocast.numerics.suppression import is_small

_STEPS, _CURE_STEPS = 120, 30
_MOST_BANDS = 60
_MONTH_DAYS = YEAR / 12
_MOST_AVERAGED = 2000


def describe_fit(fitted: FittedCure, problem: Problem, cohort: Cohort) -> dict[str, list[Row]]:
    histories, inputs = problem.histories, fitted.terms.inputs
    years = np.linspace(0, _find_end(histories.check), _STEPS + 1)
    values = fitted.terms.get_values(cohort)
    typical = [
        typical_value(column, n_levels) if n_levels else _compute_median(column)
        for column, n_levels in zip(values.T, inputs.n_levels, strict=True)
    ]
    patient = np.array([typical], dtype=float)
    some = problem.matrix[:: -(-len(cohort) // _MOST_AVERAGED)]
    occupancy = fitted.parameters.occupancy(
        some, np.zeros(len(some)), np.tile(years, (len(some), 1))
    )
    mean, has_cure = occupancy.mean(axis=0), ~fitted.find_slow_recurrers(some)
    event_free = occupancy[has_cure, :2].sum(axis=0)
    mean_cure = np.full(len(years), np.nan)
    if not fitted.cure_withholding_reason:
        np.divide(
            event_free[0], event_free.sum(axis=0), out=mean_cure, where=event_free.any(axis=0)
        )
    check = asdict(fitted.follow_up) | {"is_sufficient": fitted.follow_up.is_sufficient}
    check |= {"tells_cure": fitted.tells_cure, "slow_patients": fitted.slow_patients}
    del check["has_plateau"]
    for name in (
        "late_recurrences",
        "unequal",
        "moved_recurrences",
        "moved_from_zero",
        "slow_patients",
    ):
        check[name] = np.nan if is_small(check[name]) else check[name]
    fit = problem.solve(fitted.parameters).fit
    return {
        "advice": [{"advice": text} for text in _advice(fitted)],
        "constraints": list(_constraints(problem)),
        "transitions": list(_transitions(histories, fit, not fitted.cure_withholding_reason)),
        "follow_up_check": [check],
        "follow_up": list(_follow_up(histories)),
        "observed_curves": list(_observed(cohort, histories, years, mean, fitted)),
        "typical_patient": [
            {"predictor": name, "value": _words(cohort, name, value)}
            for name, value in zip(inputs.recipe.predictors, typical, strict=False)
        ],
        "occupancy": list(_occupancy(fitted, patient, years)),
        "cure_chance": list(_cure_chance(fitted, patient, years, mean_cure)),
    }


def _find_end(years: Floats) -> float:
    """Return the last quarter-year until which `MIN_GROUP_SIZE` patients were followed."""
    return AtRisk.of(years).years or 0.25


def _compute_median(values: Floats) -> float:
    return float(np.nan_to_num(compute_safe_quantiles(values, 0.5)))


def _find_edges(histories: Histories, event_times: Floats) -> Floats:
    """Return periods of `MIN_GROUP_SIZE` events or more. The last also holds any later ones."""
    end = _find_end(histories.end)
    return find_pooling_edges(np.minimum(event_times, end), [0, end])


def _advice(fitted: FittedCure) -> Iterator[str]:
    if not fitted.tells_cure:
        yield "try leaving a predictor out of `cure` or `recurrence` in `parts`, or `cured_after`."
    if fitted.follow_up.late_recurrences:
        yield "choose a later time for `cured_after`."
    if fitted.get_regularization().has_pseudo_death:
        yield "check that deaths from every cause are recorded."
    if fitted.unidentified():
        yield "merge rare levels, or change `parts`."


def _words(cohort: Cohort, name: str, value: float) -> str:
    levels = cohort.schema.column(name).levels
    return levels[int(value)] if levels else f"{value:.3g}" if value < 1000 else f"{value:.0f}"


def _constraints(problem: Problem) -> Iterator[Row]:
    """Each constraint on the death hazards, with the same predictors. Some cannot be identified."""
    terms = problem.terms
    uncentred = problem.matrix - terms.expand(np.zeros((1, len(terms.inputs.names))))
    for constraint in get_args(DeathHazards):
        deaths = {terms.predictors[part] for part in ("death_cured", "death_not_cured")}
        if constraint in ("same", "proportional") and len(deaths) > 1:
            continue
        matrix = uncentred if constraint == "same_baseline" else problem.matrix
        own = replace(problem, matrix=matrix, spec=replace(problem.spec, death_hazards=constraint))
        row: Row = {"death_hazards": constraint, "chosen": constraint == problem.spec.death_hazards}
        try:
            fit = own.solve().fit
        except Unidentified as error:
            blank = dict.fromkeys(("loglik", "parameters", "aic"), np.nan)
            yield row | blank | {"note": f"Not identified. {error.reason}"}
        else:
            aic = 2 * (fit.n_parameters - fit.loglik)
            yield row | {
                "loglik": fit.loglik,
                "parameters": fit.n_parameters,
                "aic": aic,
                "note": "",
            }


def _transitions(histories: Histories, fit: CureFit, tells_cure: bool) -> Iterator[Row]:
    """Who is cured is hidden, so the counts that depend on it are the model's expectations."""
    recurred, died, not_cured = histories.recurred, histories.died, fit.not_cured
    without = died & ~recurred
    counts = {
        ("start", "not_cured"): not_cured.sum(),
        ("start", "cured"): (1 - not_cured).sum(),
        ("not_cured", "recurrence"): recurred.sum(),
        ("not_cured", "death"): not_cured[without].sum(),
        ("cured", "death"): (1 - not_cured)[without].sum(),
        ("recurrence", "death"): np.sum(died & recurred),
    }
    # The cohort's deaths are published, so either count of deaths would give the other.
    hides_deaths = is_small(
        [without.sum(), np.sum(died & recurred), np.sum(~died & recurred)]
    ).any()
    for (source, target), patients in counts.items():
        is_seen = "recurrence" in (source, target)
        is_hidden = hides_deaths if target == "death" else is_seen and is_small(patients)
        known = float(patients) if (is_seen or tells_cure) and not is_hidden else np.nan
        yield {"from": source, "to": target, "patients": known, "observed": is_seen}


def _follow_up(histories: Histories) -> Iterator[Row]:
    """Bands of patients by length of follow-up; and when each kind of time falls."""
    ranked = np.sort(histories.end)[::-1]
    bands = np.array_split(ranked, np.clip(len(ranked) // MIN_GROUP_SIZE, 1, _MOST_BANDS))
    for band in bands:
        days = _MONTH_DAYS * round(12 * float(band.mean()))
        yield {"time": "follow_up", "days": days, "patients": len(band)}
    times = {
        "recurrence": histories.check[histories.recurred],
        "last_check": histories.check[~histories.recurred],
        "death": histories.end[histories.died],
        "last_contact": histories.end[~histories.died],
    }
    for name, event_times in times.items():
        if len(event_times) < MIN_GROUP_SIZE:
            continue
        edges = _find_edges(histories, event_times)
        counts = np.bincount(find_periods(np.minimum(event_times, edges[-1]), edges))
        for until, patients in zip(edges[1:], counts, strict=True):
            yield {"time": name, "days": until * YEAR, "patients": int(patients)}


def _observed(
    cohort: Cohort, histories: Histories, years: Floats, mean: Floats, fitted: FittedCure
) -> Iterator[Row]:
    """Model-free curves, beside the mean of the model's own where it has one."""
    recurred, died = histories.recurred, histories.died
    # The study's own rule says which deaths after the last check compete.
    keys = {"event": fitted.recurrence, "max_gap": fitted.task.max_gap or NO_TIME}
    first = Outcome.of(cohort, fitted.task.model_copy(update=keys))
    end_days = float(years[-1]) * YEAR
    incidence = fit_incidence(first, end_days)

    def estimate_incidence(cause: int, days: Floats) -> Floats:
        return np.array([incidence.at(days), *incidence.interval(days)])[:, :, cause]

    def estimate_survival(times: Floats, has_event: Bools, days: Floats) -> Floats:
        predictors = CensoringPredictors(cohort, times * YEAR, ~has_event, end_days, 1)
        outcome = Outcome(times * YEAR, has_event.astype(int), ("event",), predictors=predictors)
        survival = fit_survival(outcome, end_days)
        return np.array([survival.at(days), *survival.interval(days)])

    unknown = np.full(len(years), np.nan)
    alive = mean[:3].sum(axis=0) if fitted.parameters.has_deaths_after_recurrence else unknown
    recurrences, deaths = (histories.check, recurred), (histories.end, died)
    other_deaths = first.days / YEAR, first.cause == 2
    # Each curve's estimator, the model's mean, and each patient's time and event.
    curves = {
        "free_of_recurrence": (partial(estimate_survival, *recurrences), unknown, recurrences),
        "overall_survival": (partial(estimate_survival, *deaths), alive, deaths),
        "recurrence": (partial(estimate_incidence, 0), mean[2:4].sum(axis=0), recurrences),
        "death_without_recurrence": (partial(estimate_incidence, 1), mean[4], other_deaths),
    }
    for name, (estimate, model_mean, (times, has_event)) in curves.items():
        edges = _find_edges(histories, times[has_event])
        edges = edges[edges <= min(AtRisk.of(times).years, years[-1])]
        # The total is published, so the last row must not leave a few events after it.
        edges = edges[(edges == 0) | ~is_small(np.sum(times[has_event] > edges[:, None], axis=1))]
        columns = *estimate(edges * YEAR), np.interp(edges, years, model_mean)
        for year, *row in zip(edges, *columns, strict=True):
            if not np.isnan(row[0]):
                values = dict(zip(("estimate", "lower", "upper", "fitted"), row, strict=True))
                yield {"curve": name, "days": year * YEAR} | values


def _free_at(years: float) -> History:
    return History(years, np.array([years]), np.array([False]))


def _occupancy(fitted: FittedCure, patient: Floats, years: Floats) -> Iterator[Row]:
    curves = fitted.states(patient, _free_at(0.0), years * YEAR)
    assert curves.limits is not None
    for name, *columns in zip(curves.names, curves.values[0], *curves.limits[:, 0], strict=True):
        for day, estimate, lower, upper in zip(curves.days, *columns, strict=True):
            yield {
                "quantity": name,
                "days": day,
                "estimate": estimate,
                "lower": lower,
                "upper": upper,
            }


def _cure_chance(
    fitted: FittedCure, patient: Floats, years: Floats, mean_cure: Floats
) -> Iterator[Row]:
    for step in range(0, len(years), _STEPS // _CURE_STEPS):
        curves = fitted.states(patient, _free_at(years[step]), np.zeros(1))
        assert curves.limits is not None
        lower, upper = curves.limits[:, 0, 0, 0]
        yield {
            "days": years[step] * YEAR,
            "estimate": curves.values[0, 0, 0],
            "lower": lower,
            "upper": upper,
            "all_patients": mean_cure[step],
        }
