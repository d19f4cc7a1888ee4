"""Fitting a study's models, and keeping those that succeed when others fail."""

from dataclasses import dataclass, replace
from functools import partial

from colocast.analysis.pooled_effects import summarise_with_imputations
from colocast.core.contract import FittedModel, RiskModel
from colocast.core.results import Row, Summary
from colocast.core.work import Workers
from colocast.data.cohort import Cohort
from colocast.models.average import Average
from colocast.study.prepare import Prepared
from colocast.validation.engine import fit_models
from colocast.validation.failures import CapturedError, FailureLog, call_capturing, run_isolated
from colocast.validation.predictions import ModelFit

_IMPUTATIONS, _IMPUTATIONS_IF_LARGE = 20, 5
_LARGE_COHORT = 50_000
_MIN_AVERAGE_MEMBERS = 2


@dataclass(frozen=True)
class FinalModel:
    """A model that could be fitted. `fitted` is `fit.fitted` with its intervals, if any."""

    settings: RiskModel
    fit: ModelFit
    fitted: FittedModel
    summary: Summary


def fit_final_models(
    prepared: Prepared, workers: Workers, log: FailureLog, notices: list[str]
) -> dict[str, FinalModel]:
    """Return the models that could be fitted and summarised, or raise `InputError` if none."""
    study, cohort = prepared.study, prepared.cohort
    models = dict(study.models)
    fits = fit_models(models, prepared.design, workers, log)
    if reduced := _remove_failed_members(models, log, notices):
        log.failures[:] = [failure for failure in log.failures if failure.model not in reduced]
        models |= reduced
        fits = {name: fit for name, fit in fits.items() if name not in reduced}
        fits |= fit_models(reduced, prepared.design, workers, log)
    final_models = {}
    for name, model in models.items():
        if name not in fits:
            continue
        fitted = fits[name].fitted
        with log.capture_failure(name, "intervals"):
            runner = workers.titled(f"Intervals of {name}")
            fitted = model.with_intervals(fitted, cohort, study.seed, runner)
        with log.capture_failure(name, "summary"):
            summary = _summarise_model(name, model, fitted, prepared, workers, log)
            final_models[name] = FinalModel(model, fits[name], fitted, summary)
    if not final_models:
        log.raise_for_failures(with_model_names=len(models) > 1)
    return _add_descriptions(final_models, cohort, workers, log)


def _remove_failed_members(
    models: dict[str, RiskModel], log: FailureLog, notices: list[str]
) -> dict[str, RiskModel]:
    """Return the averages that failed with a member, without it, where enough members remain."""
    failed = {
        failure.model for failure in log.failures if failure.stage in ("fit", "cross_validation")
    }
    reduced: dict[str, RiskModel] = {}
    for name, model in models.items():
        if not (isinstance(model, Average) and name in failed):
            continue
        members = tuple(member for member in model.of if member not in failed)
        if _MIN_AVERAGE_MEMBERS <= len(members) < len(model.of):
            reduced[name] = model.model_copy(update={"of": members}).resolve(models)
            removed = ", ".join(f"“{member}”" for member in model.of if member in failed)
            notices.append(f"The average “{name}” was fitted without {removed}, which failed.")
    return reduced


def _summarise_model(
    name: str,
    model: RiskModel,
    fitted: FittedModel,
    prepared: Prepared,
    workers: Workers,
    log: FailureLog,
) -> Summary:
    study, cohort = prepared.study, prepared.cohort
    imputations = study.imputations
    if imputations is None:
        imputations = _IMPUTATIONS if len(cohort) <= _LARGE_COHORT else _IMPUTATIONS_IF_LARGE
    result = call_capturing(
        summarise_with_imputations,
        model,
        fitted,
        cohort,
        prepared.outcome,
        imputations,
        study.seed,
        workers,
    )
    if not isinstance(result, CapturedError):
        return result
    # The confidence intervals of effects from a single imputation would be too narrow.
    summary = replace(fitted.summary(cohort.schema), effects=())
    log.add_failure(name, "imputation", result)
    return summary


def _add_descriptions(
    models: dict[str, FinalModel], cohort: Cohort, workers: Workers, log: FailureLog
) -> dict[str, FinalModel]:
    def describe_fit(settings: RiskModel, fitted: FittedModel, _jobs: int) -> dict[str, list[Row]]:
        return dict(settings.describe(fitted, cohort))

    tasks = {
        name: [partial(describe_fit, model.settings, model.fitted)]
        for name, model in models.items()
    }
    described = dict(models)
    for name, (tables,) in run_isolated(workers, "Describing the fits", tasks).items():
        if isinstance(tables, CapturedError):
            log.add_failure(name, "description", tables)
        else:
            summary = replace(models[name].summary, tables=models[name].summary.tables | tables)
            described[name] = replace(models[name], summary=summary)
    return described
