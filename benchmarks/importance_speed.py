"""The forest's permutation importance beside comprisk's, and how it ranks truth and noise.

    python benchmarks/importance_speed.py

Both forests get the same stacked rows, number of trees, leaf size and predictors at a split. Both
permute each variable once, and score every cause out of bag on one thread, timed in CPU seconds.
They do not do identical work: colocast scores the whole forest's Brier score, and comprisk scores
concordance, with a permutation for each tree. Exits with 1 if the speed target is missed.
"""

import argparse
import sys
import time
from unittest.mock import patch

import numpy as np
import pandas as pd
from cohorts import simulated
from peers import PeerTask, time_comprisk_importance
from peers.comparison import prepared_study

from colocast.models.landmark import Training
from colocast.models.landmark_forest import model as forest_module
from colocast.models.landmark_forest.fitted import with_landmark

TARGET = 10
LEAF, TRIED = 50, 5
# The simulator's effects on relapse. Noise is independent of everything that affects any cause.
# The remaining predictors have no effect on relapse, but go with some that do, or with death.
TRUE = {"sex", "bmi", "charlson", "perioperative_treatment", "dehiscence", "transfusion"}
TRUE |= {"multivisceral_resection", "pt", "pn", "pm", "grade"}
NOISE = {"smoker", "artery_ligation", "anal_verge_cm", "location", "continuous_noise"}


def fit_forest(n_patients, **settings):
    """The model, the fitted model and the cohort, which has noise with no two values alike."""
    study = simulated(n_patients)
    noise = np.random.default_rng(0).random(n_patients)
    study["data"]["patients"]["continuous_noise"] = noise
    study["predict"]["predictors"].append("continuous_noise")
    ready, _ = prepared_study(study, {"forest": {"kind": "landmark_forest"} | settings}, 1)
    model = ready.study.models["forest"]
    return model, model.fit(ready.cohort, ready.study.task), ready.cohort


def own_seconds(model, fitted, cohort):
    """All of `importance`, with its preparation, but for the forests grown for minimal depth."""
    with (
        patch.object(forest_module, "grow_forest"),
        patch.object(forest_module, "minimal_depths", return_value=np.empty(0)),
    ):
        start = time.process_time()
        model.importance(fitted, cohort)
        return time.process_time() - start


def compare_speed(n_patients, trees, repeats):
    settings = {"n_estimators": trees, "min_samples_leaf": LEAF, "max_features": TRIED}
    # comprisk's share of the data for each tree.
    model, fitted, cohort = fit_forest(n_patients, **settings, sample_fraction=0.632)
    own_seconds(model, fitted, cohort)  # compiles the kernels
    ours = min(own_seconds(model, fitted, cohort) for _ in range(repeats))
    stack = Training.of(cohort, fitted.task, fitted.inputs).stack
    # Levels go as codes, so that comprisk too has one column to permute for each variable.
    features = with_landmark(stack.values, stack.landmark)
    task = PeerTask(features, stack.days, stack.cause, features, [], settings | {"random_state": 0})
    theirs = time_comprisk_importance(task, repeats)
    n_rows, n_variables = stack.values.shape
    print(f"{n_patients} patients, {n_rows} rows, {n_variables} variables, {trees} trees")
    # comprisk cannot be told to leave the landmark alone.
    ratio = theirs / ours * n_variables / (n_variables + 1)
    print(f"colocast {ours:.2f} s; comprisk {theirs:.2f} s, with the landmark as one more variable")
    verdict = "met" if ratio >= TARGET else "MISSED"
    print(f"Speed-up for each variable: {ratio:.1f}, target {TARGET}: {verdict}\n")
    return ratio >= TARGET


def show_ranks(n_patients):
    model, fitted, cohort = fit_forest(n_patients)
    table = pd.DataFrame(model.importance(fitted, cohort)["importance"]).query("event == 'relapse'")
    ranks = {"true": [], "noise": [], "indirect": []}
    print(f"Importance for relapse in the default forest, {n_patients} patients\n")
    print("| Rank | Predictor | Effect | Rise in Brier × 10,000 |")
    print("|---|---|---|---|")
    for rank, row in enumerate(table.sort_values("estimate", ascending=False).itertuples(), 1):
        name = row.predictor
        kind = "true" if name in TRUE else "noise" if name in NOISE else "indirect"
        ranks[kind].append(rank)
        print(f"| {rank} | {name} | {kind} | {1e4 * row.estimate:.2f} |")
    above = sum(rank < min(ranks["noise"]) for rank in ranks["true"])
    print(f"\nTrue predictors' ranks: {ranks['true']}. Noise: {ranks['noise']}.")
    print(f"{above} of {len(TRUE)} true predictors rank above all noise.\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--patients", type=int, default=2405, help="for the timing")
    parser.add_argument("--trees", type=int, default=50)
    parser.add_argument("--repeats", type=int, default=1, help="the fastest of these counts")
    parser.add_argument("--rank-patients", type=int, nargs="*", default=[2405, 10_000, 40_000])
    options = parser.parse_args()
    met = compare_speed(options.patients, options.trees, options.repeats)
    for n_patients in options.rank_patients:
        show_ranks(n_patients)
    return int(not met)


if __name__ == "__main__":
    sys.exit(main())
