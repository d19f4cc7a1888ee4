"""Observed risks that remain valid when censoring depends on a predictor."""

import numpy as np

from colocast.data.outcomes import Outcome
from colocast.numerics.incidence import AalenJohansen, KaplanMeier, aalen_johansen, kaplan_meier
from colocast.numerics.stratified_incidence import StratifiedIncidence, StratifiedSurvival


def fit_incidence(outcome: Outcome, horizon_days: float) -> AalenJohansen | StratifiedIncidence:
    """Return each cause's cumulative incidence up to `horizon_days`; NaN where not identified."""
    days, cause, cause_count = outcome.days, outcome.cause, len(outcome.causes)
    if strata := outcome.fit_censoring_strata(horizon_days):
        return StratifiedIncidence(days, cause, cause_count, strata.codes, horizon_days)
    return aalen_johansen(days, cause, cause_count)


def fit_survival(outcome: Outcome, horizon_days: float) -> KaplanMeier | StratifiedSurvival:
    """Return event-free survival up to `horizon_days`; NaN where not identified."""
    days, has_event = outcome.days, (outcome.cause > 0).astype(np.int64)
    if strata := outcome.fit_censoring_strata(horizon_days):
        return StratifiedSurvival(
            StratifiedIncidence(days, has_event, 1, strata.codes, horizon_days)
        )
    return kaplan_meier(days, has_event)
