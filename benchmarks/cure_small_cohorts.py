"""The coverage of the `multistate_cure` kind's 95% intervals in small simulated cohorts.

    python benchmarks/cure_small_cohorts.py [--cohorts 40] [--resamples 50] [--baseline weibull cox]

Recurrence has constant hazards, with or without a cured fraction. Each model's predictions for its
cohort's predictors are compared with the true probabilities, at landmarks 0, 1 and 2 years and
horizons 1 and 3 years. `worst` is the coverage in the worst cohort; `lowest` and `upper` are the
lowest estimate and upper limit.
"""

import argparse
import time
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
from scipy.special import expit

from colocast.data.questions import Question
from colocast.study.prepare import prepare
from colocast.study.study_file import read_study

YEAR = 365.25
PREDICTORS = ["age", "sex", "stage", "cea"]
# Patient count, the log odds of not being cured, and the yearly hazard of recurrence if not cured.
SCENARIOS = {
    "no cure, 150": (150, np.inf, 0.016),
    "no cure, 60": (60, np.inf, 0.09),
    "no cure, 300": (300, np.inf, 0.09),
    "cure, 100": (100, -2.0, 0.8),
    "cure, 150": (150, -0.8, 0.8),
    "cure, 400": (400, -0.8, 0.8),
}


def simulate_cohort(patient_count, log_odds, rate, rng):
    """Return the table, and each patient's probability of cure and three hazards."""
    age, stage = rng.normal(66, 11, patient_count).clip(25, 95), rng.integers(3, size=patient_count)
    cea = rng.lognormal(1.2, 1, patient_count).clip(max=60)
    effect = 0.7 * (stage - 1) + 0.02 * (cea - 5)
    cured = expit(-log_odds - effect)
    recurrence_rate = rate * np.exp(effect * (1 if np.isinf(log_odds) else 0.3))
    death_rate, later_rate = 0.03 * np.exp(0.06 * (age - 66)), np.full(patient_count, 0.5)
    recurrence, death, gap = rng.exponential(
        1 / np.array([recurrence_rate, death_rate, later_rate])
    )
    recurrence[(rng.random(patient_count) < cured) | (death < recurrence)] = np.inf
    death = np.where(recurrence < np.inf, recurrence + gap, death)
    end = np.minimum(death, rng.uniform(2, 10, patient_count))
    table = {
        "id": np.arange(patient_count),
        "age": age.round(1),
        "sex": rng.choice(["male", "female"], patient_count),
        "stage": np.array(["I", "II", "III"])[stage],
        "cea": cea.round(1),
        "recurrence_days": np.ceil(np.minimum(recurrence, end) * YEAR),
        "recurrence": (recurrence <= end).astype(int),
        "death_days": np.ceil(end * YEAR),
        "death": (death == end).astype(int),
    }
    return pd.DataFrame(table), (cured, recurrence_rate, death_rate, later_rate)


def compute_truth(parameters, landmark, horizon):
    cured, recurrence, death, later = parameters
    cured = cured / (cured + (1 - cured) * np.exp(-recurrence * landmark))
    total = recurrence + death
    free = np.exp(-total * horizon)
    risk = (1 - cured) * recurrence / total * (1 - free)
    event_free = cured * np.exp(-death * horizon) + (1 - cured) * free
    recurred = (1 - cured) * recurrence * (free - np.exp(-later * horizon)) / (later - total)
    return {
        "cured": cured,
        "recurrence": risk,
        "death_without_recurrence": 1 - risk - event_free,
        "overall_survival": event_free + recurred,
    }


def score_cohort(scenario, settings, seed):
    """Return one row for each patient, quantity, landmark and horizon."""
    rng = np.random.default_rng(seed)
    table, parameters = simulate_cohort(*scenario, rng)
    study = {
        "data": {"patients": table, "id": "id", "simulated": True},
        "events": {
            "recurrence": {"time": "recurrence_days", "status": "recurrence"},
            "death": {"time": "death_days", "status": "death", "terminal": True},
        },
        "predict": {
            "event": "recurrence",
            "predictors": PREDICTORS,
            "landmarks": ["0y", "1y", "2y"],
            "horizons": ["1y", "3y"],
        },
        "models": {"cure": {"kind": "multistate_cure", **settings}},
        "validation": {"folds": 0},
    }
    prepared = prepare(read_study(study))
    kind, cohort = prepared.study.models["cure"], prepared.cohort
    fitted = kind.with_intervals(kind.fit(cohort, prepared.design.task), cohort, seed)
    patients, frames = replace(cohort, events={}), []
    for landmark, horizon in product(fitted.task.landmarks, fitted.task.horizons):
        questions = [Question(cause, landmark, horizon) for cause in fitted.causes]
        risks = fitted.predict_with_limits(patients, questions).T
        curves = fitted.predict_states(patients, landmark, np.array([horizon.days]))
        states = np.array([curves.values, *curves.limits])[..., 0].T
        is_withheld = fitted.find_undetermined_patients(patients, landmark)
        estimates = dict(zip((*curves.names, *fitted.causes), (*states, *risks), strict=True))
        for name, truth in compute_truth(
            parameters, landmark.days / YEAR, horizon.days / YEAR
        ).items():
            frame = pd.DataFrame(estimates[name], columns=["estimate", "lower", "upper"])
            frame[is_withheld] = np.nan
            frames.append(frame.assign(quantity=name, truth=truth, seed=seed))
    return pd.concat(frames).assign(recurrences=table.recurrence.sum())


def print_summary(scores):
    print(
        f"{'':26}{'given':>7}{'covered':>9}{'worst':>7}{'width':>7}{'error':>7}{'lowest':>9}{'upper':>9}"
    )
    for name, rows in scores.groupby("quantity", sort=False):
        known = rows.dropna()
        is_covered = known.truth.between(known.lower, known.upper)
        print(
            f"{name:26}{len(known) / len(rows):7.0%}{is_covered.mean():9.1%}"
            f"{is_covered.groupby(known.seed).mean().min():7.0%}"
            f"{(known.upper - known.lower).mean():7.3f}"
            f"{(known.estimate - known.truth).abs().mean():7.3f}"
            f"{known.estimate.min():9.1e}{known.upper.min():9.1e}"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cohorts", type=int, default=40)
    parser.add_argument("--resamples", type=int, default=50)
    parser.add_argument("--baseline", nargs="+", default=["weibull", "cox"])
    parser.add_argument("--scenario", nargs="+", default=list(SCENARIOS))
    arguments = parser.parse_args()
    for baseline, name in product(arguments.baseline, arguments.scenario):
        settings = {"baseline": baseline}
        if baseline == "cox":
            settings["bootstrap"] = arguments.resamples
        start_seconds = time.process_time()
        scores = pd.concat(
            [score_cohort(SCENARIOS[name], settings, seed) for seed in range(arguments.cohorts)],
            ignore_index=True,
        )
        print(
            f"\n{baseline}, {name} patients, {scores.recurrences.mean():.0f} recurrences: "
            f"{time.process_time() - start_seconds:.0f} CPU s"
        )
        print_summary(scores)


if __name__ == "__main__":
    main()
