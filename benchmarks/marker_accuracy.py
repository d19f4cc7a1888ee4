"""The accuracy of each way to summarise repeated markers, beside the paper's method in R.

    python benchmarks/marker_accuracy.py [pbcseq simulated] [--features default last+slope ...]

Every contender has the same five patient-level folds and the same clinical predictors. pbcseq is
split afresh for each repeat, and transplant competes with death. Each simulated cohort is a new
draw, split once. Scores are averaged over the landmarks and horizons that can be scored.

The peer follows the paper inside each training fold and at each landmark: FPCA of the values up to
the landmark, components by AIC, the multivariate rotation, and randomForestSRC at its defaults on
the patients still at risk, with the clinical predictors and preoperative values. The forest is the
real package. The FPCA is NOT fdapace: peers/pace.R stands in for it, and --check-peer compares the
two through fdapace's stored results. Missing clinical values are imputed for it as for colocast.

The peer needs Rscript on the PATH, with randomForestSRC and jsonlite, until its predictions are
cached. colocast's models are fitted on every run.
"""

import argparse
import subprocess
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path

import cohorts
import numpy as np
from accuracy import assemble, print_table, splits
from peers import marker_peer
from peers.comparison import prepared_study

from colocast import metrics
from colocast.core.resampling import derive_seed
from colocast.errors import InputError
from colocast.study.drafting.sections import MODELS
from colocast.study.marker_simulation import UPPER_LIMITS, simulate_markers
from colocast.validation.scoring import reason_not_to_score

DEFAULT = "default"
FEATURES = [DEFAULT, "baseline", "last+slope", "fpca"]
PEER = "R forest, stand-in FPCA"
# Each measure, and the decimals to show.
MEASURES = {"AUC": (metrics.auc, 4), "Brier": (metrics.brier, 5)}


def pbcseq():
    study = cohorts.pbcseq()
    columns = {"bili": {"log": True}, "albumin": {}, "protime": {"log": True}}
    visits = cohorts.SHARED / "data/pbcseq_visits.csv"
    # The markers' first values must come in through the features, or not at all.
    first_values = {f"baseline_{name}" for name in columns}
    predictors = [name for name in study["predict"]["predictors"] if name not in first_values]
    study["predict"] |= {"predictors": predictors, "landmarks": ["1y", "2y", "3y"]}
    return study | {"markers": {"file": visits, "time": "day", "columns": columns}}


def simulated(seed):
    cohort = simulate_markers(seed=seed)
    # Both tables must count time in the same unit.
    patients = cohort.patients.assign(days=(cohort.patients.months * 365.25 / 12).round())
    columns = {name: {"log": True, "cap": 10 * limit} for name, limit in UPPER_LIMITS.items()}
    return {
        "seed": 1,
        "data": {"patients": patients, "id": "id", "time_unit": "days", "simulated": True},
        "events": {"death": {"time": "days", "status": "died", "terminal": True}},
        "markers": {"file": cohort.visits, "time": "day", "columns": columns},
        "predict": {
            "event": "death",
            "predictors": cohort.predictors,
            "landmarks": ["12m"],
            "horizons": ["12m", "24m", "36m", "48m"],
        },
    }


def contender(model, features):
    return f"{model}, {features}"


def models_with(features):
    if features == DEFAULT:
        return MODELS
    key = {"marker_features": features.split("+")}
    return {name: own if "of" in own else own | key for name, own in MODELS.items()}


def own_risks(ready, questions, repeat, wanted):
    """An average holds its members as they would be fitted alone, so one fit serves for all."""
    folds, parts = ready.design.folds[repeat], {name: [] for name in wanted}
    for fold, (training, new) in enumerate(splits(folds)):
        fitted = {}
        for name in sorted(wanted, key=lambda name: "of" not in MODELS[name]):
            if name not in fitted:
                fitted[name] = ready.study.models[name].fit(
                    ready.cohort[training], ready.study.task, seed=derive_seed(0, repeat, fold)
                )
            if "of" in MODELS[name]:
                fitted.update(zip(fitted[name].names, fitted[name].members, strict=True))
            parts[name].append(fitted[name].predict_risk(ready.cohort[new], questions))
    return {name: assemble(folds, own) for name, own in parts.items()}


def cached_peer_risks(cohort, ready, folds, cache):
    path = cache / f"{cohort}-paper-{marker_peer.fingerprint(ready, folds)}.npy"
    if not path.exists():
        risks = marker_peer.paper_risks(ready, folds)
        cache.mkdir(parents=True, exist_ok=True)
        np.save(unfinished := path.with_suffix(".part.npy"), risks)
        unfinished.replace(path)
    return np.load(path)


@dataclass
class Draw:
    """One set of patients. `risks` holds, for each contender, an array for each repeat."""

    outcome: object
    questions: list
    risks: dict = field(default_factory=dict)
    skipped: dict = field(default_factory=dict)

    def score(self, name, measure, places):
        """The measure averaged over the questions at `places`, and then over the repeats."""
        answers = {place: self.outcome.answer(self.questions[place]) for place in places}
        answers = {at: own for at, own in answers.items() if not reason_not_to_score(own.labels)}
        n_patients, repeats = len(self.outcome.days), []
        if not answers:
            return metrics.Estimate.undefined(n_patients, (0, 1))
        for risks in self.risks[name]:
            value, influence = 0.0, np.zeros(n_patients)
            for place, answer in answers.items():
                own = measure(answer.labels, risks[answer.eligible, place].clip(0, 1))
                value += own.value
                influence[answer.eligible] += own.influence * n_patients / len(answer.eligible)
            means = value / len(answers), influence / len(answers)
            repeats.append(metrics.Estimate.from_influence(*means, (0, 1)))
        return metrics.average_repeats(repeats)


def cross_validate(cohort, study, repeats, options):
    ready, questions = prepared_study(study, MODELS, repeats)
    draw = Draw(ready.outcome, questions)
    for features in options.features:
        start = time.perf_counter()
        try:
            own, _ = prepared_study(study, models_with(features), repeats)
        except InputError as error:
            draw.skipped[features] = str(error).splitlines()[-1]
            continue
        if not np.array_equal(own.design.folds, ready.design.folds):
            raise RuntimeError("the folds depend on the models")
        for repeat in range(repeats):
            for model, risks in own_risks(own, questions, repeat, options.models).items():
                draw.risks.setdefault(contender(model, features), []).append(risks)
        print(f"{cohort}, {features}: {time.perf_counter() - start:.0f} s", file=sys.stderr)
    if not options.no_peer:
        try:
            draw.risks[PEER] = [
                cached_peer_risks(cohort, ready, folds, options.cache)
                for folds in ready.design.folds
            ]
        except (FileNotFoundError, subprocess.CalledProcessError) as error:
            draw.skipped[PEER] = str(error)
    return draw


def difference(ours, theirs, digits):
    """Draws are independent, so more of them narrow the error, which repeats do not."""
    if ours is None or theirs is None or ours is theirs:
        return ""
    gaps = [own - other for own, other in zip(ours, theirs, strict=True)]
    error = np.sqrt(sum(gap.standard_error**2 for gap in gaps)) / len(gaps)
    return f"{np.mean([gap.value for gap in gaps]):+.{digits}f} ({error:.{digits}f})"


def print_comparison(draws, places, options):
    rows = [(contender(m, f), m) for m in options.models for f in options.features] + [(PEER, "")]
    rows = [(name, model) for name, model in rows if all(name in draw.risks for draw in draws)]
    header, table = ["Contender"], [[name] for name, _ in rows]
    for title, (measure, digits) in MEASURES.items():
        scores = {name: [draw.score(name, measure, places) for draw in draws] for name, _ in rows}
        header += [title, "Default − this", "This − R"]
        for cells, (name, model) in zip(table, rows, strict=True):
            cells += [
                f"{np.mean([own.value for own in scores[name]]):.{digits}f}",
                difference(scores.get(contender(model, DEFAULT)), scores[name], digits),
                difference(scores[name], scores.get(PEER), digits),
            ]
    print_table(header, table)


def report(title, draws, options):
    print(f"{title}. Higher AUC and lower Brier score are better; paired errors in brackets.\n")
    questions = draws[0].questions
    print_comparison(draws, range(len(questions)), options)
    for place, question in enumerate(questions if options.by_question else ()):
        print(f"Landmark {question.landmark.text}, horizon {question.horizon.text}\n")
        print_comparison(draws, [place], options)
    for name, why in {name: why for draw in draws for name, why in draw.skipped.items()}.items():
        print(f"Skipped {name}: {why}\n")


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    known = ["pbcseq", "simulated"]
    parser.add_argument("cohorts", nargs="*", default=known, help=" or ".join(known))
    parser.add_argument("--repeats", type=int, default=3, help="or simulated cohorts to draw")
    parser.add_argument("--models", nargs="+", choices=list(MODELS), default=list(MODELS))
    parser.add_argument("--features", nargs="*", default=FEATURES, help="join several with +")
    parser.add_argument("--cache", type=Path, default=Path(__file__).parent / ".marker_cache")
    parser.add_argument("--by-question", action="store_true", help="each landmark and horizon too")
    parser.add_argument("--no-peer", action="store_true", help="leave out the paper's method")
    parser.add_argument("--check-peer", action="store_true", help="only check the stand-in FPCA")
    options = parser.parse_args()
    if set(options.cohorts) - set(known) or options.repeats < 1:
        parser.error(f"Choose cohorts from {known}, and one repeat or more.")
    options.models, options.features = (
        list(dict.fromkeys(names)) for names in (options.models, options.features)
    )
    return options


def main():
    options = parse_options()
    if options.check_peer:
        marker_peer.check_stand_in(cohorts.SHARED)
        return
    if "pbcseq" in options.cohorts:
        draw = cross_validate("pbcseq", pbcseq(), options.repeats, options)
        report(f"pbcseq (repeats: {options.repeats})", [draw], options)
    if "simulated" in options.cohorts:
        seeds = range(1, options.repeats + 1)
        draws = [cross_validate("simulated", simulated(seed), 1, options) for seed in seeds]
        report(f"Simulated patients (cohorts: {options.repeats})", draws, options)


if __name__ == "__main__":
    main()
