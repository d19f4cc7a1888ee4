"""Effect tables that allow for missing predictors, by multiple imputation."""

from dataclasses import replace
from functools import partial

from colocast.analysis.small_levels import (
    list_small_causes,
    list_small_levels,
    suppress_small_effects,
)
from colocast.core.contract import FittedModel, RiskModel
from colocast.core.resampling import derive_seed
from colocast.core.results import Summary
from colocast.core.work import Workers
from colocast.data.cohort import Cohort
from colocast.data.outcomes import Outcome
from colocast.features.multiple_imputation import draw_completed, incomplete_predictors

# Keeps these seeds apart from those of the folds.
_STREAM = 1_000_001
# Each imputation holds several copies of its cohort, so memory limits how many run at once.
_MOST_PATIENTS_AT_ONCE = 1_000_000


def summarise_with_imputations(
    model: RiskModel,
    fitted: FittedModel,
    cohort: Cohort,
    outcome: Outcome,
    imputations: int,
    seed: int,
    workers: Workers,
) -> Summary:
    """The model's summary, with its effects pooled over completed cohorts where any are needed."""
    summary, names = model.summarize(fitted, cohort.schema), model.predictor_names(fitted.task)
    suppress = partial(
        suppress_small_effects,
        schema=cohort.schema,
        small_levels=list_small_levels(cohort),
        small_causes=list_small_causes(outcome),
    )
    summary = replace(summary, effects=suppress(summary.effects))
    # A predictor that selection dropped still helps to impute the others.
    if not (imputations and incomplete_predictors(cohort, fitted.needs(names))):
        return summary
    # A kind that cannot pool its effects keeps those of its one fit.
    if not fitted.effects(cohort.schema, [fitted]):
        return summary

    def refit(number: int, _jobs: int) -> FittedModel:
        completed = draw_completed(cohort, outcome, names, derive_seed(seed, _STREAM, number))
        return model.refit(fitted, completed)

    at_once = max(_MOST_PATIENTS_AT_ONCE // len(cohort), 1)
    workers = replace(workers, jobs=min(workers.jobs, at_once))
    refits = workers.run("Multiple imputation", [partial(refit, n) for n in range(imputations)])
    method = (
        f"{summary.method} Its effect estimates are pooled by Rubin's rules over {imputations} "
        "imputations that use the outcomes; its predictions come from the stored imputer, which "
        "does not."
    )
    effects = suppress(fitted.effects(cohort.schema, refits))
    return replace(summary, method=method, effects=effects)
