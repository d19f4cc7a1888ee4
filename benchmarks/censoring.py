"""Dependent censoring on simulated cohorts: false alarms, the bias of scores, and time.

Usage: python benchmarks/censoring.py
"""

import time

import numpy as np

from colocast import metrics
from colocast.core.sample import Sample
from colocast.data.cohort import Cohort, FollowUp
from colocast.data.outcomes import Outcome
from colocast.data.questions import Task
from colocast.data.schema import Schema
from colocast.validation.scoring import Scorer

YEAR = 365.25
PREDICTOR_COUNT = 10
TASK = Task.model_validate({"event": "death", "landmarks": ["0y", "1y", "2y"], "horizons": "3y"})
SCHEMA = Schema.model_validate({"events": {"death": {"time": "days", "status": "death"}}})


def simulate_sample(patient_count, dependence, seed):
    """Return a sample, its true 3-year risks, and its labels under complete follow-up.

    Two predictors raise the event hazard, and raise the log censoring hazard by `dependence`.
    """
    rng = np.random.default_rng(seed)
    matrix = rng.uniform(-1, 1, (PREDICTOR_COUNT, patient_count))
    matrix[1::2] = np.sign(matrix[1::2])
    score = matrix[0] + matrix[1] / 2
    hazard = 0.15 * np.exp(score)
    event_days = np.ceil(YEAR * rng.exponential(1 / hazard))
    censoring_days = np.ceil(YEAR * rng.exponential(1 / (0.15 * np.exp(dependence * score))))
    follow_up = FollowUp(np.minimum(event_days, censoring_days), event_days <= censoring_days)
    values = {f"x{index}": column for index, column in enumerate(matrix)}
    cohort = Cohort(SCHEMA, values, {"death": follow_up}, np.arange(patient_count))
    complete = metrics.label_binary(event_days <= 3 * YEAR)
    return Sample(cohort, Outcome.of(cohort, TASK)), 1 - np.exp(-3 * hazard), complete


def detect_dependence(sample):
    return any(sample.outcome.since(at).predictors.select_covariates() for at in TASK.landmarks)


def compute_scores(labels, risk):
    measures = (metrics.auc, metrics.ipa, metrics.observed_expected)
    return np.array([measure(labels, risk).value for measure in measures])


def print_detection_rates():
    for dependence, repeat_count in ((0.0, 500), (0.5, 100), (1.0, 100)):
        for patient_count in (300, 1000, 3000):
            samples = (
                simulate_sample(patient_count, dependence, seed)[0] for seed in range(repeat_count)
            )
            detected = sum(map(detect_dependence, samples))
            print(f"dependence {dependence}, n={patient_count}: {detected} of {repeat_count}")


def print_bias():
    print("Mean error against complete follow-up: AUC, IPA, observed/expected")
    for patient_count, repeat_count in ((600, 100), (3000, 100), (20_000, 20)):
        errors = []
        for seed in range(repeat_count):
            sample, risk, complete = simulate_sample(patient_count, 1.0, seed)
            scorer = Scorer(sample, TASK.first_question)
            if scorer.reason:
                continue
            marginal = metrics.label_outcomes(sample.outcome.days, sample.outcome.cause, 3 * YEAR)
            scored = metrics.label_binary(complete.is_case[scorer.eligible])
            errors.append(
                [
                    compute_scores(marginal, risk) - compute_scores(complete, risk),
                    compute_scores(scorer.labels, risk[scorer.eligible])
                    - compute_scores(scored, risk[scorer.eligible]),
                ]
            )
        marginal, stratified = np.mean(errors, axis=0).round(4)
        print(f"n={patient_count}, {len(errors)} of {repeat_count} scored: {marginal} {stratified}")


def print_times():
    for dependence in (0.0, 1.0):
        sample = simulate_sample(1_000_000, dependence, 0)[0]
        start = time.process_time()
        detect_dependence(sample)
        tested = time.process_time()
        Scorer(sample, TASK.first_question)
        print(
            f"n=1,000,000, dependence {dependence}: tests {tested - start:.2f} s, "
            f"weights for one question {time.process_time() - tested:.2f} s"
        )


if __name__ == "__main__":
    print_detection_rates()
    print_bias()
    print_times()
