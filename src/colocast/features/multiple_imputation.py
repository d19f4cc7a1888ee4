"""Multiple imputation, for effect tables only. Unlike the stored imputer, it uses the outcomes."""

from dataclasses import replace

import numpy as np

from colocast.data.cohort import Cohort
from colocast.data.outcomes import Outcome
from colocast.features.imputation import typical_value
from colocast.features.inputs import as_matrix
from colocast.numerics.arrays import Floats
from colocast.numerics.incidence import aalen_johansen
from colocast.numerics.matching import choose_terms, draw_donors, regress

_SWEEPS = 5


def incomplete_predictors(cohort: Cohort, names: tuple[str, ...]) -> list[str]:
    """Those with values to impute. A predictor that is timed, or has `missing_level`, has none."""
    return [
        name
        for name in names
        if name not in cohort.known_at
        and not cohort.schema.columns[name].missing_level
        and np.isnan(cohort.values[name]).any()
    ]


def draw_completed(cohort: Cohort, outcome: Outcome, names: tuple[str, ...], seed: int) -> Cohort:
    """One plausible completion of the cohort, by chained predictive mean matching."""
    rng = np.random.default_rng(seed)
    fixed = tuple(name for name in names if name not in cohort.known_at)
    history = _outcome_terms(outcome)
    values = np.hstack([as_matrix(cohort, fixed), history])
    n_levels = [len(cohort.schema.columns[name].levels) for name in fixed] + [0] * history.shape[1]
    missing = np.isnan(values)
    typical = [typical_value(*each) for each in zip(values.T, n_levels, strict=True)]
    filled = np.where(missing, typical, values)
    terms = choose_terms(filled, n_levels, [True] * len(n_levels), always=history.shape[1])
    imputed = {name: fixed.index(name) for name in incomplete_predictors(cohort, names)}
    for _ in range(_SWEEPS if len(imputed) > 1 else 1):
        for variable in imputed.values():
            gaps, matrix = missing[:, variable], terms[variable].expand(filled)
            known = filled[~gaps, variable]
            coef, drawn = regress(matrix[~gaps], known, n_levels[variable], rng)
            # About the donors' mean, so that a draw of the slopes does not shift every score.
            matrix -= matrix[~gaps].mean(axis=0)
            donors = draw_donors(matrix[~gaps] @ coef, matrix[gaps] @ drawn, rng)
            filled[gaps, variable] = known[donors]
    completed = {name: filled[:, variable] for name, variable in imputed.items()}
    return replace(cohort, values=cohort.values | completed)


def _outcome_terms(outcome: Outcome) -> Floats:
    """Each cause's indicator and cumulative hazard, which keep hazard ratios from being diluted."""
    n_causes = len(outcome.causes)
    hazards = aalen_johansen(outcome.days, outcome.cause, n_causes).nelson_aalen(outcome.days)
    return np.hstack([outcome.cause[:, None] == np.arange(1, n_causes + 1), hazards])
