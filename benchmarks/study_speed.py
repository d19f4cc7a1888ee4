"""Whole studies: the colon demo beside the same analysis in R, and two threads beside one.

    python benchmarks/study_speed.py [--no-r]

Both sides fit both models in five folds and on everyone, tune each forest over as many settings,
score them, pool 20 imputations and explain the models. Neither writes a report, and neither's
start-up counts. R's script has no decision curves or subgroups, and imputes medians in the folds.
The rows of `colocast run` time the whole command, with its start-up and its report.
"""

import argparse
import json
import subprocess
import tempfile
import warnings
from functools import partial
from pathlib import Path

import cohorts
from peers import ONE_THREAD, r_has
from timing import COLOCAST, fastest, usage_of

import colocast
from colocast.study.demos import write_demo

R_PACKAGES = ("riskRegression", "randomForestSRC", "mice", "Hmisc", "jsonlite")


def beside_r(study, ours):
    trials = colocast.run(study).models["forest"].fitted.trials
    tried = [
        {key: vars(own)[key] for key in ("max_features", "min_samples_leaf")} for own in trials
    ]
    script, table = Path(__file__).with_suffix(".R"), study.with_name("colon.csv")
    command = ["Rscript", script, table, json.dumps(tried)]
    steps = json.loads(subprocess.check_output(command, env=ONE_THREAD))
    print(
        f"colon in R: {sum(steps.values()):.1f} s, {sum(steps.values()) / ours:.1f}x on one thread"
    )
    print("  " + ", ".join(f"{step} {seconds:.1f}" for step, seconds in steps.items()))


def from_python(study, jobs):
    colocast.run(study, jobs=jobs)


def as_command(study, jobs):
    usage_of([COLOCAST, "run", study, "--out", study.with_name("results"), "--jobs", str(jobs)])


def on_threads(title, study, repeats=2, run=from_python):
    one, two = (fastest(partial(run, study, jobs), repeats)[0] for jobs in (1, 2))
    print(f"{title:<28}{one:7.2f} s on one thread,{two:7.2f} on two: {one / two:.2f}x", flush=True)
    return one


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--no-r", action="store_true")
    options = parser.parse_args()
    warnings.simplefilter("ignore", colocast.InputWarning)
    with tempfile.TemporaryDirectory() as scratch:
        colon = write_demo("colon", Path(scratch, "colon"))
        ours = on_threads("colon", colon, repeats=3)
        if not options.no_r and r_has(*R_PACKAGES):
            beside_r(colon, ours)
        for name in ("cure", "markers", "mortality"):
            on_threads(name, write_demo(name, Path(scratch, name)), repeats=1)
        for name in ("colon", "cure"):
            on_threads(f"colocast run, {name}", Path(scratch, name, colon.name), run=as_command)
    models = {"cox": {"kind": "landmark_cox"}, "forest": {"kind": "landmark_forest"}}
    on_threads("10,000 simulated patients", cohorts.simulated(10_000) | {"models": models}, 1)


if __name__ == "__main__":
    main()
