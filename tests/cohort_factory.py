"""A seeded simulated cohort with constant cause-specific hazards, and default studies of it."""

import numpy as np
import pandas as pd

PREDICTORS = ["age", "sex", "stage", "cea"]
MODELS = {
    "cox": {"kind": "landmark_cox"},
    "shrunken_cox": {"kind": "landmark_cox", "penalty": "auto"},
    "forest": {"kind": "landmark_forest"},
    "network": {"kind": "landmark_network"},
    "cure": {"kind": "multistate_cure"},
    "logistic": {"kind": "logistic"},
    "response_forest": {"kind": "response_forest"},
}
BINARY_MODELS = ("logistic", "response_forest")


def compute_hazards(cohort, recurrence_rate=0.09, death_rate=0.03):
    """Return each patient's yearly hazards of recurrence and of death without recurrence."""
    stage_index = cohort.stage.map({"I": 0, "II": 1, "III": 2}).to_numpy()
    log_ratio = 0.7 * (stage_index - 1) + 0.4 * (np.log(cohort.cea.to_numpy()) - 1.2)
    age = cohort.age.to_numpy()
    return recurrence_rate * np.exp(log_ratio), death_rate * np.exp(0.06 * (age - 66))


def generate_cohort(patient_count, seed=0, max_years=8.0, **rates):
    rng = np.random.default_rng(seed)
    cohort = pd.DataFrame(
        {
            "id": [f"P{index:05d}" for index in range(patient_count)],
            "age": np.clip(rng.normal(66, 11, patient_count), 25, 95).round(),
            "sex": rng.choice(["male", "female"], patient_count),
            "stage": rng.choice(["I", "II", "III"], patient_count, p=[0.25, 0.4, 0.35]),
            "cea": (np.exp(rng.normal(1.2, 1.0, patient_count)).round(1) + 0.1).round(1),
        }
    )
    recurrence, death = (rng.exponential(1 / hazard) for hazard in compute_hazards(cohort, **rates))
    death = np.where(recurrence < death, recurrence + rng.exponential(2, patient_count), death)
    censoring = rng.uniform(2, max_years, patient_count)
    end = np.minimum(death, censoring)
    return cohort.assign(
        recurrence_days=np.ceil(np.minimum(recurrence, end) * 365.25),
        recurrence=(recurrence <= end).astype(int),
        death_days=np.ceil(end * 365.25),
        death=(death <= censoring).astype(int),
    )


def compute_true_risk(cohort, horizon_years, **rates):
    """Return the cumulative incidence of recurrence, which is the same at every landmark."""
    recurrence_hazard, death_hazard = compute_hazards(cohort, **rates)
    total_hazard = recurrence_hazard + death_hazard
    return recurrence_hazard / total_hazard * (1 - np.exp(-total_hazard * horizon_years))


def build_study(cohort, model_names, predictors=PREDICTORS, **overrides):
    """Return a study with default settings, except `explain`. `overrides` update its tables."""
    study = {
        "title": "Simulated cohort",
        "seed": 1,
        "data": {"patients": cohort, "id": "id"},
        "events": {"recurrence": {"status": "recurrence"}},
        "predict": {"event": "recurrence", "predictors": list(predictors)},
        "models": {name: MODELS[name] for name in model_names},
        "report": {"explain": False},
    }
    if model_names[0] not in BINARY_MODELS:
        study["events"] = {
            "recurrence": {"time": "recurrence_days", "status": "recurrence"},
            "death": {"time": "death_days", "status": "death", "terminal": True},
        }
        study["predict"] |= {"landmarks": ["0y", "1y", "2y"], "horizons": ["1y", "3y"]}
    for key, value in overrides.items():
        study[key] = study.get(key, {}) | value if isinstance(value, dict) else value
    return study
