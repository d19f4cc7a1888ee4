"""Running a validation plan on any models. It only fits and predicts, so it cannot leak."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from colocast.core.contract import FittedModel, RiskModel
from colocast.core.resampling import derive_seed
from colocast.core.sample import Sample
from colocast.core.work import Workers
from colocast.data.questions import Task
from colocast.errors import InputError
from colocast.numerics.arrays import Ints
from colocast.validation.bootstrap import bootstrap
from colocast.validation.centres import leave_centres_out
from colocast.validation.evidence import Evidence
from colocast.validation.failures import FailureLog, Stage
from colocast.validation.plan import Plan
from colocast.validation.pooled import pooled_concordance
from colocast.validation.predictions import Fits, ModelFit, Predictions, fit_and_cross_validate
from colocast.validation.scoring import METRICS, Row, Scorer

# Keeps this seed apart from those of the folds.
_SHUFFLING = 1_000_004


@dataclass(frozen=True)
class Design:
    """What is to be validated, and on whom.

    Attributes
    ----------
    unseen : dict
        Patients kept out of every fit, by kind of validation: `holdout` or `external`.
    folds : array, shape (repeats, patients)
    """

    task: Task
    events: tuple[str, ...]
    plan: Plan
    seed: int
    development: Sample
    unseen: dict[str, Sample]
    folds: Ints
    subgroups: tuple[str, ...]

    @property
    def samples(self) -> dict[str, Sample]:
        """The patients of each validation that gives every patient a risk, apparent last."""
        folded = {"cross_validation": self.development} if len(self.folds) else {}
        return folded | self.unseen | {"apparent": self.development}


@dataclass(frozen=True)
class Validated:
    fitted: dict[str, FittedModel]
    predictions: dict[str, list[Predictions]]
    tables: dict[str, pd.DataFrame]


def validate_models(models: Mapping[str, RiskModel], design: Design, workers: Workers) -> Validated:
    """Fit and score models that are of use only together. Any failure raises `InputError`."""
    log = FailureLog()
    fits = fit_models(models, design, workers, log)
    log.raise_for_failures(with_model_names=len(models) > 1)
    validated = score_models(models, fits, design, workers, log)
    log.raise_for_failures(with_model_names=len(models) > 1)
    return validated


def fit_models(
    models: Mapping[str, RiskModel], design: Design, workers: Workers, log: FailureLog
) -> dict[str, ModelFit]:
    """Return the models that could be fitted, each with the validations that it completed."""
    task, sample = design.task, design.development
    all_questions, jobs = Evidence(task, design.events, workers).questions, {}
    for name, model in models.items():
        with log.capture_failure(name, "fit"):
            questions = [question for question in all_questions if model.answers(task, question)]
            jobs[name] = Fits(model, sample.cohort, task, questions, design.folds, design.seed)
    fits = {}
    for name, fit in fit_and_cross_validate(jobs, workers, log).items():
        with log.capture_failure(name, "fit"):
            fits[name] = _complete_predictions(name, fit, design, log)
    return fits


def _complete_predictions(name: str, fit: ModelFit, design: Design, log: FailureLog) -> ModelFit:
    """Add the predictions for unseen patients, and remove any that cannot be scored."""
    *cross_validated, apparent = fit.predictions
    _validate_risks(apparent, design.development)
    completed = []
    for predictions in cross_validated:
        with log.capture_failure(name, "cross_validation"):
            completed.append(_validate_risks(predictions, design.development))
    for validation, sample in design.unseen.items():
        stage: Stage = "holdout" if validation == "holdout" else "external"
        with log.capture_failure(name, stage):
            predictions = Predictions.of(validation, fit.fitted, sample.cohort, apparent.questions)
            completed.append(_validate_risks(predictions, sample))
    return ModelFit(fit.fitted, [*completed, apparent])


def _validate_risks(predictions: Predictions, sample: Sample) -> Predictions:
    """Models are scored together, so one model's invalid risks must be caught beforehand."""
    for index, question in enumerate(predictions.questions):
        risks = predictions.risks[:, sample.outcome.eligible(question.landmark), index]
        if invalid_count := np.count_nonzero(~((risks >= 0) & (risks <= 1))):
            raise InputError(
                f"{invalid_count:,} of its {risks.size:,} predicted risks of {question.event} are "
                "missing or outside the range 0 to 1."
            )
    return predictions


def score_models(
    models: Mapping[str, RiskModel],
    fits: Mapping[str, ModelFit],
    design: Design,
    workers: Workers,
    log: FailureLog,
) -> Validated:
    """Score the `fits` of `models`, and run the plan's validations that refit them."""
    task, plan, sample, seed = design.task, design.plan, design.development, design.seed
    evidence = Evidence(task, design.events, workers)
    predictions = {name: fits[name].predictions for name in models}
    for validation, scored_sample in design.samples.items():
        runs = select_predictions(predictions, validation)
        if runs:
            evidence.score(
                scored_sample,
                runs,
                # Apparent curves are optimistic, so they are drawn only without cross-validation.
                in_depth=validation != "apparent" or not len(design.folds),
                subgroups=[name for name in design.subgroups if name in scored_sample.groupings],
                cutoffs=plan.cutoffs,
            )
        if runs and scored_sample is sample and len(task.landmarks) > 1:
            pooled = pooled_concordance(runs, sample.outcome, task, plan.bootstrap, seed)
            evidence.add({"pooled_concordance": pooled})
        failed = [name for name in models if name not in runs]
        evidence.add({"performance": _build_unscored_rows(failed, validation, design)})
    for name in bootstrapped(models, plan):
        with log.capture_failure(name, "bootstrap"):
            apparent = predictions[name][-1]
            evidence.add(
                bootstrap(name, models[name], sample, task, apparent, plan.bootstrap, seed, workers)
            )
    questions = task.questions((task.event,))
    for name, model in models.items():
        if plan.centre:
            with log.capture_failure(name, "leave_centre_out"):
                centres = sample.groupings[plan.centre]
                evidence.add(
                    leave_centres_out(name, model, sample, centres, task, questions, seed, workers)
                )
        if plan.shuffled_control:
            with log.capture_failure(name, "shuffled_control"):
                evidence.add({"shuffled_control": _shuffled_control(name, model, design, workers)})
    return Validated({name: fits[name].fitted for name in models}, predictions, evidence.tables())


def select_predictions(
    predictions: Mapping[str, Sequence[Predictions]], validation: str
) -> dict[str, Predictions]:
    """Return the predictions under `validation` of each model that has them."""
    return {
        name: candidate
        for name, candidates in predictions.items()
        for candidate in candidates
        if candidate.validation == validation
    }


def _build_unscored_rows(names: Sequence[str], validation: str, design: Design) -> Iterator[Row]:
    """Yield `performance` rows without estimates for the models that failed in `validation`."""
    note = "not scored: the model failed in this validation"
    for question in design.task.questions(design.events) if names else ():
        scorer = Scorer(design.samples[validation], question)
        for name in names:
            for metric in scorer.applicable(METRICS):
                yield (
                    scorer.keys(name, validation) | scorer.counts | {"metric": metric, "note": note}
                )


def bootstrapped(models: Mapping[str, RiskModel], plan: Plan) -> Sequence[str]:
    """Those named; else those that suit optimism correction and refit quickly; else all."""
    suited = [name for name, model in models.items() if not model.memorises]
    names = (plan.bootstrap_models or suited or list(models)) if plan.bootstrap else []
    return [name for name in names if name in models]


def _shuffled_control(name: str, model: RiskModel, design: Design, workers: Workers) -> list[Row]:
    """Cross-validate with each patient given another's predictors. Any skill left is a leak."""
    sample, task, seed = design.development, design.task, derive_seed(design.seed, _SHUFFLING)
    others = sample.cohort[np.random.default_rng(seed).permutation(len(sample))]
    shuffled = replace(others, events=sample.cohort.events, origin=sample.cohort.origin)
    questions = task.questions((task.event,))
    fits = {name: Fits(model, shuffled, task, questions, design.folds[:1], seed)}
    log = FailureLog()
    results = fit_and_cross_validate(fits, workers, log, "Shuffled control,")
    log.raise_for_failures(with_model_names=False)
    run = results[name].predictions[0]
    return [row for q in questions for row in Scorer(sample, q).rows(name, run, ("auc", "ipa"))]
