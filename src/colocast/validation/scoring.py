"""Scoring predictions: one landmark and horizon at a time, on the patients then at risk."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from colocast import metrics
from colocast.core.sample import Sample
from colocast.data.outcomes import Outcome
from colocast.data.problems import count
from colocast.data.questions import Question
from colocast.metrics import Estimate, Labels
from colocast.metrics.counted import counted_measures
from colocast.numerics.arrays import Bools, Floats, Ints
from colocast.numerics.incidence import aalen_johansen
from colocast.numerics.positivity import MIN_UNCENSORED
from colocast.numerics.steps import ratio_or_zero
from colocast.validation.plan import MIN_SCORED_EVENTS
from colocast.validation.population import Population, select_population
from colocast.validation.predictions import Predictions

Row = dict[str, Any]

# Measures that compare patients, which is done within a fold only.
_RANKINGS: dict[str, Callable[[Labels, Floats, Ints | None], Estimate]] = {
    "auc": lambda labels, risk, folds: metrics.auc(labels, risk, folds, warn=False),
    "c_index": metrics.wolbers_c,
    "c_index_harrell": metrics.harrell_c,
    "c_index_uno": metrics.uno_c,
}
_AVERAGES: dict[str, Callable[[Labels, Floats], Estimate]] = {
    "brier": metrics.brier,
    "observed_expected": metrics.observed_expected,
    "calibration_intercept": metrics.calibration_intercept,
    "calibration_slope": metrics.calibration_slope,
    "ici": metrics.ici,
}
CORE_METRICS = (
    *("auc", "brier", "ipa", "c_index"),
    *("observed_expected", "calibration_intercept", "calibration_slope"),
)
METRICS = (*CORE_METRICS, "ici", "c_index_harrell", "c_index_uno")


def reason_not_to_score(labels: Labels) -> str:
    if labels.n_cases < MIN_SCORED_EVENTS:
        return f"not scored: {count(labels.n_cases, 'event')}, and {MIN_SCORED_EVENTS} are needed"
    if labels.uncensored < MIN_UNCENSORED:
        return (
            f"not scored: the chance of remaining uncensored to the horizon is only "
            f"{np.floor(1000 * labels.uncensored) / 1000:.1%}, and {MIN_UNCENSORED:.0%} is needed"
        )
    return ""


def describe(estimate: Estimate) -> Row:
    if not np.isfinite(estimate.value):
        return {"note": "not scored: undefined for these patients and risks"}
    return {
        "estimate": estimate.value,
        "lower": estimate.lower,
        "upper": estimate.upper,
        "note": "",
    }


class Scorer:
    """Scores any model's predictions for one question on one sample. Check `reason` first.

    `eligible` omits the censoring strata that cannot be followed to the horizon, and `note` then
    names them.
    """

    def __init__(
        self, sample: Sample, question: Question, population: Population | None = None
    ) -> None:
        self.question = question
        self._population = population = population or select_population(sample, question)
        self.eligible, self.labels = population.eligible, population.labels
        self.note, self.reason = population.note, population.reason
        self.reason = self.reason or reason_not_to_score(self.labels)
        self._sample, self._outcome = sample, sample.outcome
        self._references: dict[bytes, Floats] = {}

    def keys(self, model: str, validation: str) -> Row:
        event, landmark, horizon = (
            self.question.event,
            self.question.landmark,
            self.question.horizon,
        )
        asked = {"event": event, "landmark": landmark.text, "horizon": horizon.text}
        return {"model": model, "validation": validation, **asked}

    @property
    def counts(self) -> Row:
        return {"patients": len(self.eligible), "events": self.labels.n_cases}

    def applicable(self, names: Iterable[str]) -> list[str]:
        """Without times, Harrell's and Uno's C are just the AUC."""
        return [name for name in names if self._outcome.timed or not name.startswith("c_index_")]

    def risks(self, run: Predictions) -> Floats:
        """Shape (repeats, eligible patients)."""
        return run.risks[:, self.eligible, run.questions.index(self.question)]

    def estimate(self, run: Predictions, metric: str) -> Estimate:
        risks = self.risks(run)
        folds = [None] * len(risks) if run.folds is None else list(run.folds[:, self.eligible])
        repeats = (self.measure(metric, *each) for each in zip(risks, folds, strict=True))
        return metrics.average_repeats(repeats)

    def measure(self, metric: str, risk: Floats, folds: Ints | None = None) -> Estimate:
        if metric == "ipa":
            return metrics.ipa(self.labels, risk, None if folds is None else self._reference(folds))
        if metric in _RANKINGS:
            return _RANKINGS[metric if self._outcome.timed else "auc"](self.labels, risk, folds)
        return _AVERAGES[metric](self.labels, risk)

    def optimism(self, run: Predictions, drawn: Ints) -> Floats:
        """How much higher each of `CORE_METRICS` is among the `drawn` patients than among all."""
        if self._outcome.timed:
            # Censoring weights and ties in time must be worked out again for the resample.
            sample = self._sample[drawn]
            population = self._population.resample(sample.outcome, self.question, drawn)
            resample = Scorer(sample, self.question, population)
            return resample._values(run[drawn]) - self._values(run)
        counts = np.bincount(drawn, minlength=len(self.eligible))
        samples = [counts, np.ones_like(counts)]
        inside, overall = counted_measures(self.labels.is_case, self.risks(run)[0], samples)
        names = ["auc" if name in _RANKINGS else name for name in CORE_METRICS]
        return np.array([inside[name] - overall[name] for name in names])

    def _values(self, run: Predictions) -> Floats:
        if self.labels.uncensored == 0:
            return np.full(len(CORE_METRICS), np.nan)
        risk = self.risks(run)[0]
        return np.array([self.measure(metric, risk).value for metric in CORE_METRICS])

    def rows(self, model: str, run: Predictions, names: Iterable[str] = METRICS) -> Iterator[Row]:
        """Rows of the performance table, with the reason in place of what cannot be trusted."""
        shared = self.keys(model, run.validation) | self.counts
        for metric in self.applicable(names):
            found = {"note": self.reason} if self.reason else describe(self.estimate(run, metric))
            yield shared | {"metric": metric} | found | {"note": found["note"] or self.note}

    def _reference(self, folds: Ints) -> Floats:
        """For each patient, the average risk among the patients of the other folds."""
        if folds.tobytes() not in self._references:
            since, reference = self._outcome.since(self.question.landmark), np.empty(len(folds))
            for fold in np.unique(folds):
                is_training = (folds != fold) | (np.ptp(folds) == 0)
                reference[folds == fold] = self._estimate_risk(since, is_training)
            self._references[folds.tobytes()] = reference
        return self._references[folds.tobytes()]

    def _estimate_risk(self, since: Outcome, is_training: Bools) -> float:
        if self._population.strata is not None:
            weight = self.labels.weight * is_training
            return float(ratio_or_zero(weight @ self.labels.is_case, weight.sum()).clip(max=1))
        days, cause = since.days[is_training], since.cause[is_training]
        risks = aalen_johansen(days, cause, len(since.causes)).at(self.question.horizon.days)[0]
        return float(risks[since.causes.index(self.question.event)])
