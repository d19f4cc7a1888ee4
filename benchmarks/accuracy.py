"""The recommended model's accuracy beside five other libraries', on the same patient-level folds.

    python benchmarks/accuracy.py [colon tcga_colorectal pbcseq colrec_slovenia simulated]

colocast runs at its defaults. Every peer gets the same stacked, imputed training rows, with the
landmark as a feature. riskRegression's CSC is stratified by it instead, and scikit-survival grows
a forest for each cause. R and its packages (randomForestSRC, riskRegression, jsonlite) must be
installed, with Rscript on the PATH; the Python peers install themselves.

To keep the run short the tuning is light, and a wider search might serve the peers better. Each
training fold holds out a third of its patients, once, to choose among three or four settings.
The peers' forests have 100 trees, and 50 while tuning; colocast's has its default 300.
scikit-survival and randomForestSRC see time in 24 steps. hazardous takes 30 steps of 0.15 in place
of 100 of 0.05, and weights by Kaplan-Meier, as the scoring does.

Predictions are cached, so a run can be resumed, and a bare --only prints what is complete.
"""

import argparse
import hashlib
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import cohorts
import numpy as np
import peers
from peers.comparison import mean_brier, paired, peer_risks, peer_task, prepared_study

import colocast
from colocast.core.resampling import assign_folds, derive_seed
from colocast.study.drafting.sections import MODELS

# Smallest first.
COHORTS = {
    "tcga_colorectal": cohorts.tcga,
    "pbcseq": cohorts.pbcseq,
    "colon": cohorts.colon,
    "colrec_slovenia": cohorts.colrec_slovenia,
    "simulated": cohorts.simulated,
}
LARGE = ("colrec_slovenia", "simulated")
RECOMMENDED, FOREST, NO_PREDICTORS = "colocast average", "colocast forest", "average risk"
OURS = [RECOMMENDED, *(f"colocast {name}" for name in MODELS["average"]["of"])]
LEAVES, TUNING_TREES, FINAL_TREES = (5, 15, 50, 150), 50, 100
BOOSTING = {"n_iter": 30, "learning_rate": 0.15, "ipcw_strategy": "kaplan-meier"}


@dataclass(frozen=True)
class Peer:
    """`grid` holds the settings to choose among, and `while_tuning` overrides them meanwhile."""

    run: Callable
    grid: list[dict]
    while_tuning: dict = field(default_factory=dict)


def peers_for(cohort):
    # The smallest leaves are slow to grow in a large cohort.
    leaves = LEAVES[1:] if cohort in LARGE else LEAVES

    def forest(run, leaf="min_samples_leaf", trees="n_estimators", **fixed):
        grid = [{leaf: size, trees: FINAL_TREES} | fixed for size in leaves]
        return Peer(run, grid, {trees: TUNING_TREES})

    cox = [{"terms": terms} for terms in ("linear", "splines", "by_landmark")]
    boosting = [BOOSTING | {"max_leaf_nodes": nodes} for nodes in (2, 4, 16)]
    return {
        "riskRegression CSC": Peer(peers.run_csc, cox),
        "comprisk": forest(peers.run_comprisk, random_state=0),
        "randomForestSRC": forest(peers.run_random_forest_src, "nodesize", "ntree"),
        "scikit-survival": forest(peers.run_scikit_survival),
        "hazardous": Peer(peers.run_hazardous, boosting),
    }


def splits(folds):
    return [(np.flatnonzero(folds != k), np.flatnonzero(folds == k)) for k in np.unique(folds)]


def assemble(folds, parts):
    """Each fold's risks, put back in the cohort's order."""
    return np.concatenate(parts)[np.argsort(np.concatenate([new for _, new in splits(folds)]))]


def own_risks(ready, questions, repeat):
    """An average holds its members as they would be fitted alone, so one fit serves for all."""
    folds, parts = ready.design.folds[repeat], []
    for fold, (training, new) in enumerate(splits(folds)):
        fitted = ready.study.models["average"].fit(
            ready.cohort[training], ready.study.task, seed=derive_seed(0, repeat, fold)
        )
        models = (fitted, *fitted.members)
        parts.append([model.predict_risk(ready.cohort[new], questions) for model in models])
    return {name: assemble(folds, own) for name, *own in zip(OURS, *parts, strict=True)}


def average_risks(ready, questions, repeat):
    """Everyone gets the cumulative incidence of the training patients."""
    folds, parts = ready.design.folds[repeat], []
    for training, new in splits(folds):
        labels = [ready.outcome[training].answer(question).labels for question in questions]
        risks = [np.average(own.is_case, weights=own.weight) for own in labels]
        parts.append(np.tile(risks, (len(new), 1)))
    return {NO_PREDICTORS: assemble(folds, parts)}


def tuned_risks(name, peer, ready, questions, repeat):
    """A peer's cross-validated risks, with each training fold choosing its own settings."""
    folds, trials = ready.design.folds[repeat], []
    for training, _ in splits(folds):
        held = assign_folds(ready.cohort[training], ready.outcome[training], 3, seed=0) == 0
        trials += [(training[~held], training[held], own | peer.while_tuning) for own in peer.grid]
    errors = [
        mean_brier(ready.outcome[new], questions, risks)[0] if np.isfinite(risks).all() else np.nan
        for (_, new, _), risks in zip(trials, peer_risks(ready, peer.run, trials), strict=True)
    ]
    best = np.nanargmin(np.reshape(errors, (-1, len(peer.grid))), axis=1)
    print(f"{name} chose settings {best + 1} of {len(peer.grid)}", file=sys.stderr)
    fits = [(*split, peer.grid[place]) for split, place in zip(splits(folds), best, strict=True)]
    risks = assemble(folds, peer_risks(ready, peer.run, fits))
    if not np.isfinite(risks).all():
        raise ArithmeticError("some risks are missing")
    return {name: risks}


@dataclass(frozen=True)
class Job:
    """One library on one repeat of a cohort's folds."""

    cohort: str
    models: list[str]
    predict: Callable
    path: Path

    def run(self):
        """Cache the risks, or the reason why there are none. A failure is tried again next time."""
        if self.path.exists():
            return
        start = time.perf_counter()
        try:
            np.savez(unfinished := self.path.with_suffix(".part.npz"), **self.predict())
            unfinished.replace(self.path)
            outcome = f"{time.perf_counter() - start:.0f} s"
        except Exception as error:
            outcome = f"{type(error).__name__}: {error}"
            self.path.with_suffix(".failed").write_text(outcome)
        print(f"{self.cohort}, {self.models[0]}: {outcome}", file=sys.stderr)

    def why_missing(self):
        failure = self.path.with_suffix(".failed")
        return f"failed ({failure.read_text()})" if failure.exists() else "not run"


def plan(cohort, ready, questions, repeat, cache):
    """The jobs of one repeat. Other rows, folds, grids or colocast code mean other cache files."""
    everyone = np.arange(len(ready.cohort))
    rows = vars(peer_task(ready, everyone, everyone, {})).values()
    data = [np.asarray(each).tolist() for each in (*rows, ready.design.folds[repeat])]

    def job(models, predict, recipe):
        digest = hashlib.sha256(repr((data, recipe)).encode()).hexdigest()[:12]
        path = cache / f"{cohort}-{models[0]}-{repeat + 1}-{digest}.npz".replace(" ", "_")
        return Job(cohort, models, partial(predict, ready, questions, repeat), path)

    source = [path.read_bytes() for path in sorted(Path(colocast.__file__).parent.rglob("*.py"))]
    yield job(OURS, own_risks, source)
    for name, peer in peers_for(cohort).items():
        yield job([name], partial(tuned_risks, name, peer), (peer.grid, peer.while_tuning))
    yield job([NO_PREDICTORS], average_risks, None)


def collect(jobs):
    """Each complete model's risks in every repeat, and what is wrong with the others."""
    risks, missing = {}, {}
    for job in jobs:
        if job.path.exists():
            with np.load(job.path) as saved:
                for name in job.models:
                    risks.setdefault(name, []).append(saved[name])
        else:
            missing |= dict.fromkeys(job.models, job.why_missing())
    return {name: own for name, own in risks.items() if name not in missing}, missing


def print_table(header, rows):
    for cells in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(cells)} |")
    print()


def difference(study, risks, ours, theirs):
    if ours not in risks or theirs not in risks:
        return "missing"
    own, other, error = paired(*study, risks[ours], risks[theirs])
    return f"{own - other:+.5f} ({error:.5f})"


def report(studies, jobs):
    rivals = list(peers_for(next(iter(studies))))
    names = [*OURS, *rivals, NO_PREDICTORS]
    columns, comparisons, remarks = [], [], []
    for cohort, study in studies.items():
        ready, questions = study
        risks, missing = collect(job for job in jobs if job.cohort == cohort)
        scores = {
            name: np.mean([mean_brier(ready.outcome, questions, own)[0] for own in repeats])
            for name, repeats in risks.items()
        }
        columns.append([scores.get(name, np.nan) for name in names])
        best = min((name for name in rivals if name in scores), key=scores.get, default="none")
        pairs = (RECOMMENDED, best), (RECOMMENDED, NO_PREDICTORS), (FOREST, "comprisk")
        differences = [difference(study, risks, *pair) for pair in pairs]
        comparisons.append([cohort, str(len(ready.design.folds)), best, *differences])
        remarks += [f"- {name} on {cohort}: {why}" for name, why in missing.items()]
    table = np.column_stack([*columns, np.mean(columns, axis=0)])
    cells = np.where(np.isnan(table), "missing", np.char.mod("%.5f", table))
    print("Mean Brier score over the landmarks and horizons that can be scored; lower is better.\n")
    print_table(["Model", *studies, "Mean"], np.column_stack([names, cells]))
    print("Differences (paired standard error); below zero favours colocast.\n")
    header = ["Recommended − best peer", "Recommended − average risk", "Forest − comprisk"]
    print_table(["Cohort", "Repeats", "Best peer", *header], comparisons)
    print("\n".join(remarks) or "Every model ran on every cohort.")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cohorts", nargs="*", default=list(COHORTS))
    parser.add_argument("--repeats", type=int, default=2, help="of five folds")
    parser.add_argument("--large-repeats", type=int, help=f"if other, for {' and '.join(LARGE)}")
    parser.add_argument("--jobs", type=int, default=2, help="libraries to run at once")
    parser.add_argument("--cache", type=Path, default=Path(__file__).parent / ".accuracy_cache")
    parser.add_argument("--only", nargs="*", metavar="MODEL", help="fit no others, or none at all")
    options = parser.parse_args()
    options.cache.mkdir(parents=True, exist_ok=True)
    studies, jobs = {}, []
    for name in options.cohorts:
        repeats = (name in LARGE and options.large_repeats) or options.repeats
        studies[name] = prepared_study(COHORTS[name](), MODELS, repeats)
        for repeat in range(repeats):
            jobs += plan(name, *studies[name], repeat, options.cache)
    wanted = [job for job in jobs if options.only is None or {*job.models} & {*options.only}]
    with ThreadPoolExecutor(options.jobs) as pool:
        list(pool.map(Job.run, wanted))
    report(studies, jobs)


if __name__ == "__main__":
    main()
