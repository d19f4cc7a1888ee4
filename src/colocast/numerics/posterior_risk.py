"""Kernels that turn posterior draws of coefficients into the uncertainty of a risk.

The last axis of every array of draws starts with the posterior mean. Each row is summed in a fixed
order, so its result does not depend on the other rows.
"""

import numpy as np

from colocast.numerics.arrays import Floats, Ints
from colocast.numerics.jit import kernel

_MAX_LOG_HAZARD = 30.0
_MIN_RISK = 1e-12


@kernel
def sum_terms(values: Floats, coefficients: Floats, groups: Ints, group_count: int) -> Floats:
    """Return each group's sum of terms, shape (rows, groups, draws).

    `values` has shape (terms, rows), `coefficients` (terms, draws), and `groups` (terms,).
    """
    sums = np.zeros((values.shape[1], group_count, coefficients.shape[1]))
    for row in range(values.shape[1]):
        for term in range(values.shape[0]):
            value, total, draws = values[term, row], sums[row, groups[term]], coefficients[term]
            for draw in range(len(draws)):
                total[draw] += value * draws[draw]
    return sums


@kernel
def compute_logit_moments(
    baselines: Floats, effects: Floats, covariates: Floats, edges: Floats, days: Floats
) -> Floats:
    """Return the logit cumulative incidence and its delta-method sd, shape (2, rows, causes, days).

    A cause's log hazard in a period is its entry in `baselines`, shape (causes, periods, draws),
    plus its `effects`, shape (causes, rows, covariates, draws), weighted by `covariates`, shape
    (covariates, periods). `edges` bound the periods, and `days` must be positive.
    """
    cause_count, row_count, covariate_count, draw_count = effects.shape
    moments = np.zeros((2, row_count, cause_count, len(days)))
    hazards, deviations = np.zeros(cause_count), np.zeros((cause_count, draw_count))
    for row in range(row_count):
        risks = np.zeros((cause_count, len(days)))
        risk_deviations = np.zeros((cause_count, len(days), draw_count))
        survival, log_survival_deviations = 1.0, np.zeros(draw_count)
        for period in range(len(edges) - 1):
            total, total_deviations = 0.0, np.zeros(draw_count)
            for cause in range(cause_count):
                for draw in range(draw_count):
                    deviations[cause, draw] = baselines[cause, period, draw]
                for covariate in range(covariate_count):
                    weight = covariates[covariate, period]
                    for draw in range(draw_count):
                        deviations[cause, draw] += weight * effects[cause, row, covariate, draw]
                mean = deviations[cause, 0]
                hazard = np.exp(min(max(mean, -_MAX_LOG_HAZARD), _MAX_LOG_HAZARD))
                hazards[cause], total = hazard, total + hazard
                for draw in range(draw_count):
                    deviations[cause, draw] -= mean
                    total_deviations[draw] += hazard * deviations[cause, draw]
            for day in range(len(days)):
                duration = min(days[day], edges[period + 1]) - edges[period]
                if duration <= 0:
                    continue
                exit_probability = -np.expm1(-total * duration)
                slope = duration * (1 - exit_probability) / exit_probability - 1 / total
                for cause in range(cause_count):
                    increment = survival * exit_probability * hazards[cause] / total
                    risks[cause, day] += increment
                    for draw in range(draw_count):
                        risk_deviations[cause, day, draw] += increment * (
                            log_survival_deviations[draw]
                            + deviations[cause, draw]
                            + slope * total_deviations[draw]
                        )
            duration = edges[period + 1] - edges[period]
            survival *= np.exp(-total * duration)
            for draw in range(draw_count):
                log_survival_deviations[draw] -= duration * total_deviations[draw]
        for cause in range(cause_count):
            for day in range(len(days)):
                risk, squares = min(max(risks[cause, day], _MIN_RISK), 1 - _MIN_RISK), 0.0
                for draw in range(1, draw_count):
                    squares += risk_deviations[cause, day, draw] ** 2
                moments[0, row, cause, day] = np.log(risk / (1 - risk))
                moments[1, row, cause, day] = np.sqrt(squares / (draw_count - 1)) / (risk - risk**2)
    return moments
