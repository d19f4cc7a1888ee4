"""How often a patient's 95% confidence interval covers their true risk, in simulated cohorts.

    python benchmarks/risk_intervals.py [--simulators NAME ...] [--patients 600 2400 10000]
                                        [--cohorts 10 4 2] [--models NAME ...] [--seed 2000]

Every training cohort is scored on 500 new patients, for the predicted event at three landmarks and
two horizons. The response forest predicts a yes/no outcome, drawn from the true 3-year risk.

The targets are 93% coverage overall, 85% in the tenth of patients at highest true risk, and a mean
logit width of at most 1.3 times that of the narrowest interval of constant logit width about the
model's risk that meets both, found separately for each landmark and horizon. Exits with 1 on a
miss. The Cox models run only where their form is right, on ten times as many cohorts, and have no
target for width.
"""

import argparse
import sys
from collections import defaultdict

import numpy as np
from risk_simulators import SIMULATORS
from scipy.special import logit

from colocast.numerics.threads import one_blas_thread
from colocast.study.prepare import prepare
from colocast.study.study_file import read_study

LANDMARKS, HORIZONS, NEW_PATIENT_COUNT = (0, 1, 2), (1, 3), 500
MIN_COVERAGE, MIN_TOP_COVERAGE, MAX_WIDTH_RATIO = 0.93, 0.85, 1.3
# A risk or a limit of exactly 0 would have an infinite logit.
MIN_RISK = 1e-5
MODELS = {
    "average": {"kind": "average", "of": ["shrunken_cox", "forest"]},
    "forest": {"kind": "landmark_forest"},
    "network": {"kind": "landmark_network"},
    "response_forest": {"kind": "response_forest", "compare": False},
    "cox": {"kind": "landmark_cox"},
    "shared_cox": {"kind": "landmark_cox", "baseline": "shared"},
    "shrunken_cox": {"kind": "landmark_cox", "penalty": "auto"},
}
COX_MODELS = ("cox", "shared_cox", "shrunken_cox")
# A Cox model's errors are shared by all patients, so its coverage needs more cohorts to measure.
COX_COHORT_FACTOR = 10


def build_study(training, new, is_binary, seed):
    tables = [
        simulation.patients.assign(id=simulation.patients.index) for simulation in (training, new)
    ]
    study = {
        "data": {"patients": tables[0], "id": "id", "time_unit": "years", "simulated": True},
        "predict": {"event": "relapse", "predictors": training.predictors},
        "validation": {"folds": 0, "external": {"patients": tables[1]}},
    }
    if is_binary:
        rng = np.random.default_rng([seed, 1])
        for table, simulation in zip(tables, (training, new), strict=True):
            risks = simulation.compute_risk("relapse", 0, HORIZONS[-1])
            table["relapse"] = rng.binomial(1, risks)
        models = {"response_forest": MODELS["response_forest"]}
        return study | {"events": {"relapse": {"status": "relapse"}}, "models": models}
    study["events"] = {
        cause: {"time": "years", "status": "status", "value": cause, "terminal": cause != "relapse"}
        for cause in training.causes
    }
    study["predict"]["landmarks"] = [f"{years}y" for years in LANDMARKS]
    study["predict"]["horizons"] = [f"{years}y" for years in HORIZONS]
    if training.visits is not None:
        columns = {"marker": {"log": True}}
        study["markers"] = {"file": training.visits, "time": "visit_years", "columns": columns}
        study["validation"]["external"]["markers"] = new.visits
    return study | {"models": {name: MODELS[name] for name in MODELS if name != "response_forest"}}


def predict_cohort(simulator, patient_count, seed, model_names):
    """Yield each model's name, and its truth, risk and limits, shape (4, patients, questions)."""
    training, new = simulator(patient_count, seed), simulator(NEW_PATIENT_COUNT, 10**6 + seed)
    for is_binary in (False, True):
        names = [name for name in model_names if (name == "response_forest") == is_binary]
        if not names or (is_binary and training.visits is not None):
            continue
        loaded = prepare(read_study(build_study(training, new, is_binary, seed)))
        task, cohort, fits = loaded.study.task, loaded.cohort, {}
        times = [(0, HORIZONS[-1])] if is_binary else [(s, t) for s in LANDMARKS for t in HORIZONS]
        truth = np.column_stack([new.compute_risk("relapse", *pair) for pair in times])
        patients, questions = loaded.design.unseen["external"].cohort, task.questions(("relapse",))
        for name in names:
            model = loaded.study.models[name]
            fitted = fits.get(name) or model.fit(cohort, task, seed=seed)
            if name == "average":
                fits = dict(zip(fitted.names, fitted.members, strict=True))
            fitted = model.with_intervals(fitted, cohort, seed)
            yield name, np.array([truth, *fitted.predict_with_limits(patients, questions)])


def score_intervals(results):
    """Return the coverage, its standard error, the top tenth's coverage, and the width ratio."""
    truth, risks, lower, upper = logit(np.clip(results, MIN_RISK, 1 - MIN_RISK)).swapaxes(0, 1)
    is_covered = (lower <= truth) & (truth <= upper)
    is_top = truth >= np.quantile(truth, 0.9, axis=1, keepdims=True)
    errors = np.abs(risks - truth)
    half_widths = np.maximum(
        np.quantile(errors, MIN_COVERAGE, axis=(0, 1)),
        np.nanquantile(np.where(is_top, errors, np.nan), MIN_TOP_COVERAGE, axis=(0, 1)),
    )
    by_cohort = is_covered.mean(axis=(1, 2))
    error = by_cohort.std(ddof=1) / np.sqrt(len(by_cohort)) if len(by_cohort) > 1 else np.nan
    width_ratio = np.mean(upper - lower) / (2 * half_widths.mean())
    return by_cohort.mean(), error, is_covered[is_top].mean(), width_ratio


def report_setting(simulator_name, patient_count, seeds, model_names):
    """Print one table row for each model, and return whether all met their targets."""
    if simulator_name != "proportional":
        model_names = [name for name in model_names if name not in COX_MODELS]
    results, simulator, all_met = defaultdict(list), SIMULATORS[simulator_name], True
    cox_names = [name for name in model_names if name in COX_MODELS]
    for seed in range(seeds.start, seeds.start + COX_COHORT_FACTOR * len(seeds)):
        if not (names := model_names if seed in seeds else cox_names):
            break
        for name, result in predict_cohort(simulator, patient_count, seed, names):
            results[name].append(result)
    for name, cohorts in results.items():
        coverage, error, top_coverage, width_ratio = score_intervals(cohorts)
        is_met = coverage >= MIN_COVERAGE and top_coverage >= MIN_TOP_COVERAGE
        is_met &= name in COX_MODELS or width_ratio <= MAX_WIDTH_RATIO
        all_met &= is_met
        print(
            f"| {simulator_name} | {patient_count:,} | {len(cohorts)} | {name} | {coverage:.1%} "
            f"({100 * error:.1f}) | {top_coverage:.1%} | {width_ratio:.2f} | "
            f"{'met' if is_met else 'MISSED'} |",
            flush=True,
        )
    return all_met


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--simulators", nargs="+", choices=SIMULATORS, default=list(SIMULATORS))
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--patients", type=int, nargs="+", default=[600, 2400, 10_000])
    parser.add_argument("--cohorts", type=int, nargs="+", default=[10, 4, 2], help="for each size")
    parser.add_argument("--seed", type=int, default=2000, help="of the first cohort")
    options = parser.parse_args()
    if len(options.patients) != len(options.cohorts):
        parser.error("--cohorts needs one number for each of --patients")
    print(
        "| Simulator | Patients | Cohorts | Model | Coverage (SE) | Top tenth | Width | Targets |"
    )
    print("|---" * 8 + "|")
    results = [
        report_setting(name, size, range(options.seed, options.seed + count), options.models)
        for size, count in zip(options.patients, options.cohorts, strict=True)
        for name in options.simulators
    ]
    return int(not all(results))


if __name__ == "__main__":
    with one_blas_thread():
        sys.exit(main())
