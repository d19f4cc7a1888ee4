"""The default landmark forest against comprisk with a tuned leaf size, on the same folds.

python benchmarks/forest_accuracy.py [colon tcga simulated]
"""

import argparse
import itertools

import numpy as np
from cohorts import STUDIES
from peers import run_comprisk
from peers.comparison import mean_brier, paired, peer_risks, prepared_study

from colocast.core.resampling import assign_folds
from colocast.core.work import Workers
from colocast.validation.predictions import Fits, fit_and_cross_validate

MODELS = {"forest": {"kind": "landmark_forest"}}
LEAVES = (5, 15, 50, 100, 200, 400)
INNER_FOLDS = 3
TUNING_TREES, FINAL_TREES = 100, 300


def comprisk_risks(ready, fits):
    """For each (training patients, new patients, leaf, trees): risks of the predicted event."""
    fixed = {"random_state": 0, "n_jobs": -1}
    fits = [
        (training, new, {"n_estimators": trees, "min_samples_leaf": leaf} | fixed)
        for training, new, leaf, trees in fits
    ]
    return peer_risks(ready, run_comprisk, fits)


def tuned_comprisk(ready, questions, folds):
    """Cross-validated risks, with each training fold choosing its leaf by an inner one."""
    risks = np.empty((len(ready.cohort), len(questions)))
    for fold in np.unique(folds):
        training = np.flatnonzero(folds != fold)
        outcome = ready.outcome[training]
        inner = assign_folds(ready.cohort[training], outcome, INNER_FOLDS, seed=0)
        grid = list(itertools.product(LEAVES, range(INNER_FOLDS)))
        fits = [
            (training[inner != k], training[inner == k], leaf, TUNING_TREES) for leaf, k in grid
        ]
        trial = {leaf: np.empty((len(training), len(questions))) for leaf in LEAVES}
        for (leaf, k), found in zip(grid, comprisk_risks(ready, fits), strict=True):
            trial[leaf][inner == k] = found
        best = min(LEAVES, key=lambda leaf: mean_brier(outcome, questions, trial[leaf])[0])
        (risks[folds == fold],) = comprisk_risks(
            ready, [(training, folds == fold, best, FINAL_TREES)]
        )
    return risks


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cohorts", nargs="*", default=list(STUDIES))
    parser.add_argument("--repeats", type=int, default=2)
    arguments = parser.parse_args()
    print("| Cohort | colocast | comprisk | Difference | Paired SE |\n|---|---|---|---|---|")
    for name in arguments.cohorts:
        ready, questions = prepared_study(STUDIES[name](), MODELS, arguments.repeats)
        study = ready.study
        fits = Fits(study.models["forest"], ready.cohort, study.task, questions, ready.design.folds)
        _, (held_out, _) = fit_and_cross_validate({"forest": fits}, Workers(2))["forest"]
        theirs = [tuned_comprisk(ready, questions, folds) for folds in ready.design.folds]
        own, other, error = paired(ready, questions, held_out.risks, theirs)
        print(
            f"| {name} | {own:.5f} | {other:.5f} | {own - other:+.5f} | {error:.5f} |", flush=True
        )


if __name__ == "__main__":
    main()
