"""Fitting a model on a whole cohort and without each of its folds, and keeping the predictions."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from colocast.core.contract import FittedModel, RiskModel
from colocast.core.resampling import derive_seed
from colocast.core.work import Workers
from colocast.data.cohort import Cohort
from colocast.data.outcomes import Outcome
from colocast.data.questions import Question, Task
from colocast.numerics.arrays import Bools, Floats, Ints
from colocast.validation.failures import CapturedError, FailureLog, run_isolated


@dataclass(frozen=True)
class Predictions:
    """Risks to be scored, shape (repeats, patients, questions).

    `folds`, shape (repeats, patients), says which fit each risk came from. It is None where
    they all came from one fit. `cutoffs`, of that shape, holds each fit's `own_cutoff`, if any.
    """

    validation: str
    questions: tuple[Question, ...]
    risks: Floats
    folds: Ints | None = None
    cutoffs: Floats | None = None

    @classmethod
    def of(
        cls, validation: str, fitted: FittedModel, cohort: Cohort, questions: Sequence[Question]
    ) -> Predictions:
        risks, cutoff = fitted.predict_risk(cohort, questions)[None], fitted.own_cutoff()
        if risks.shape[1:] != (expected_shape := (len(cohort), len(questions))):
            raise ValueError(
                f"predict_risk must return shape {expected_shape}; got {risks.shape[1:]}"
            )
        cutoffs = None if cutoff is None else np.full(risks.shape[:2], cutoff)
        return cls(validation, tuple(questions), risks, cutoffs=cutoffs)

    def __getitem__(self, patients: Ints | Bools) -> Predictions:
        folds = None if self.folds is None else self.folds[:, patients]
        cutoffs = None if self.cutoffs is None else self.cutoffs[:, patients]
        return Predictions(self.validation, self.questions, self.risks[:, patients], folds, cutoffs)


@dataclass(frozen=True)
class ModelFit:
    """A model fitted on all patients, and its predictions under each validation, apparent last."""

    fitted: FittedModel
    predictions: list[Predictions]


_Fit = tuple[FittedModel | None, Predictions]


def check_folds(outcome: Outcome, task: Task, folds: Ints) -> None:
    """Refuse, before any fitting, a fold without which the rest cannot answer the task."""
    for assignment in folds:
        for fold in np.unique(assignment):
            training = outcome[assignment != fold]
            training.check_supports(task, f"the patients outside fold {fold + 1}")


def predict_held_out(
    model: RiskModel,
    cohort: Cohort,
    task: Task,
    questions: Sequence[Question],
    held_out: Bools,
    seed: int,
    jobs: int,
) -> Predictions:
    fitted = model.fit(cohort[~held_out], task, seed=seed, jobs=jobs)
    return Predictions.of("held_out", fitted, cohort[held_out], questions)


@dataclass(frozen=True)
class Fits:
    """One model's fit to everyone, and its fit without each fold.

    `folds` has shape (repeats, patients); with no repeats there is no cross-validation.
    """

    model: RiskModel
    cohort: Cohort
    task: Task
    questions: Sequence[Question]
    folds: Ints
    seed: int = 0

    @cached_property
    def _splits(self) -> list[tuple[int, int]]:
        return [(repeat, int(k)) for repeat, own in enumerate(self.folds) for k in np.unique(own)]

    def pieces(self) -> list[Callable[[int], _Fit]]:
        return [self._to_all, *(partial(self._without, *split) for split in self._splits)]

    def _to_all(self, jobs: int) -> _Fit:
        fitted = self.model.fit(self.cohort, self.task, seed=derive_seed(self.seed), jobs=jobs)
        return fitted, Predictions.of("apparent", fitted, self.cohort, self.questions)

    def _without(self, repeat: int, fold: int, jobs: int) -> _Fit:
        held_out, seed = self.folds[repeat] == fold, derive_seed(self.seed, repeat, fold)
        return None, predict_held_out(
            self.model, self.cohort, self.task, self.questions, held_out, seed, jobs
        )

    def combine_folds(
        self, apparent: Predictions, results: Sequence[_Fit | CapturedError]
    ) -> Predictions | CapturedError:
        """Return the cross-validated predictions, or the first error if any fold failed."""
        folds = self.folds
        risks = np.empty((len(folds), *apparent.risks.shape[1:]))
        cutoffs = None if apparent.cutoffs is None else np.full(folds.shape, np.nan)
        for (repeat, fold), result in zip(self._splits, results, strict=True):
            if isinstance(result, CapturedError):
                failed_count = sum(isinstance(other, CapturedError) for other in results)
                label = f"fold {fold + 1}" + f" of repeat {repeat + 1}" * (len(folds) > 1)
                return result.add_prefix(
                    f"The fit failed in {failed_count} of {len(results)} folds. "
                    f"With {label} held out:"
                )
            held_out = result[1]
            risks[repeat, folds[repeat] == fold] = held_out.risks[0]
            if cutoffs is not None and held_out.cutoffs is not None:
                cutoffs[repeat, folds[repeat] == fold] = held_out.cutoffs[0]
        return Predictions("cross_validation", apparent.questions, risks, folds, cutoffs)


def fit_and_cross_validate(
    models: Mapping[str, Fits], workers: Workers, log: FailureLog, title: str = "Fitting"
) -> dict[str, ModelFit]:
    """Return the models whose fit on all patients succeeded, and add any failure to `log`.

    A model with a failed fold has no cross-validated predictions: the folds that happened to
    succeed are not a random sample.
    """
    # In one queue, no core waits for a model's last fold. Without folds, a fit can use every core.
    has_folds = any(len(fits.folds) for fits in models.values())
    results: dict[str, list[_Fit | CapturedError]] = {}
    for names in [list(models)] if has_folds else [[name] for name in models]:
        what = f"{len(names)} models" if names[1:] else names[0]
        tasks = {name: models[name].pieces() for name in names}
        results |= run_isolated(workers, f"{title} {what}", tasks)
    model_fits = {}
    for name, (full_result, *fold_results) in results.items():
        if isinstance(full_result, CapturedError):
            log.add_failure(name, "fit", full_result)
            continue
        fitted, apparent = full_result
        assert fitted is not None
        predictions = [apparent]
        if fold_results:
            held_out = models[name].combine_folds(apparent, fold_results)
            if isinstance(held_out, CapturedError):
                log.add_failure(name, "cross_validation", held_out)
            else:
                predictions.insert(0, held_out)
        model_fits[name] = ModelFit(fitted, predictions)
    return model_fits
