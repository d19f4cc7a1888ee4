"""Simulators with known true risks, for measuring the coverage of confidence intervals.

Each takes `patient_count` and `seed`, and returns a `Simulation`.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import ndtr

import colocast

STEPS_PER_YEAR, MAX_YEARS = 12, 8


@dataclass(frozen=True)
class Simulation:
    """`compute_risk(cause, landmark, horizon)` takes years. `causes[0]` is the predicted event."""

    patients: pd.DataFrame
    predictors: list[str]
    causes: tuple[str, ...]
    compute_risk: Callable
    visits: pd.DataFrame | None = None


def sample_outcomes(predictors, compute_hazards, rng):
    """Sample competing events from hazards that are constant within each month.

    `compute_hazards(years)` returns one array of yearly rates for each cause. Censoring is uniform
    between 2 and `MAX_YEARS` years.
    """
    midpoints = (np.arange(STEPS_PER_YEAR * MAX_YEARS) + 0.5) / STEPS_PER_YEAR
    hazards = np.array([compute_hazards(years) for years in midpoints])
    causes = ("relapse", "cancer_death", "other_death")[: hazards.shape[1]]
    waits = rng.exponential(1 / hazards)
    times = np.where(waits < 1 / STEPS_PER_YEAR, waits, np.inf)
    times = (times + (midpoints - 0.5 / STEPS_PER_YEAR)[:, None, None]).min(axis=0)
    times = np.vstack([rng.uniform(2, MAX_YEARS, len(predictors)), times])
    status = np.array(["censored", *causes])[times.argmin(axis=0)]

    def compute_risk(cause, landmark, horizon):
        start, stop = (round(years * STEPS_PER_YEAR) for years in (landmark, landmark + horizon))
        total = hazards[start:stop].sum(axis=1)
        survival = np.exp(-(np.cumsum(total, axis=0) - total) / STEPS_PER_YEAR)
        proportion = hazards[start:stop, causes.index(cause)] / total
        return (survival * -np.expm1(-total / STEPS_PER_YEAR) * proportion).sum(axis=0)

    patients = predictors.assign(years=np.ceil(times.min(axis=0) * 365.25) / 365.25, status=status)
    return Simulation(patients, list(predictors), causes, compute_risk)


def sample_clinical_predictors(patient_count, rng):
    return pd.DataFrame(
        {
            "age": np.clip(rng.normal(66, 11, patient_count), 25, 95).round(),
            "sex": rng.choice(["female", "male"], patient_count),
            "stage": rng.choice(["I", "II", "III"], patient_count, p=[0.25, 0.4, 0.35]),
            "cea": np.exp(rng.normal(1.2, 1.0, patient_count)).round(1) + 0.1,
            "bmi": np.clip(rng.normal(26, 4, patient_count), 15, 45).round(1),
            "nodes": rng.negative_binomial(1, 0.3, patient_count),
            "albumin": rng.normal(40, 5, patient_count).round(1),
            "site": rng.choice(["left", "rectum", "right"], patient_count),
        }
    )


def simulate_rectal(patient_count, seed):
    """The package's simulator: 21 predictors, three causes, and a 3-year relapse risk near 4%."""
    cohort = colocast.simulate_cohort(patient_count, seed=seed)
    causes = ("relapse", "cancer_death", "other_death")
    return Simulation(cohort.patients, cohort.predictors, causes, cohort.true_risk)


def simulate_proportional(patient_count, seed):
    """Four predictors with linear effects on constant hazards: a Cox model has the right form."""
    rng = np.random.default_rng(seed)
    table = sample_clinical_predictors(patient_count, rng)[["age", "sex", "stage", "albumin"]]
    stage = table.stage.map({"I": -1, "II": 0, "III": 1})
    relapse = 0.09 * np.exp(0.7 * stage - 0.08 * (table.albumin - 40))
    death = 0.03 * np.exp(0.06 * (table.age - 66))
    return sample_outcomes(table, lambda years: (relapse, death), rng)


def simulate_non_linear(patient_count, seed):
    """A U-shaped effect, logarithmic effects, two interactions, and a hazard that peaks early."""
    rng = np.random.default_rng(seed)
    table = sample_clinical_predictors(patient_count, rng)
    age, bmi, cea = (table.age - 66) / 11, (table.bmi - 26) / 4, np.log(table.cea) - 1.2
    stage, is_male = table.stage.map({"I": -1, "II": 0, "III": 1}), table.sex == "male"
    log_ratio = 0.5 * stage + 0.3 * cea + 0.25 * np.minimum(bmi**2, 6) + 0.3 * np.log1p(table.nodes)
    relapse = 0.05 * np.exp(log_ratio + 0.4 * cea * (stage > 0) - 0.4 * age * is_male)
    cancer_death = 0.02 * np.exp(0.5 * stage + 0.3 * age)
    other_death = 0.02 * np.exp(0.7 * age + 0.1 * age**2 - 0.05 * (table.albumin - 40))

    def compute_hazards(years):
        return relapse * (0.4 + 2 * years * np.exp(-years)), cancer_death, other_death

    return sample_outcomes(table, compute_hazards, rng)


def simulate_thresholds(patient_count, seed):
    """Step functions, a three-way interaction, and an effect that decays with time."""
    rng = np.random.default_rng(seed)
    table = sample_clinical_predictors(patient_count, rng)
    is_advanced = table.stage == "III"
    log_ratio = 0.8 * (table.cea > 5) + 0.9 * ((table.nodes > 3) & (table.age < 65))
    log_ratio += 0.7 * ((table.albumin < 38) & (table.sex == "male") & (table.stage != "I"))
    death = 0.02 * np.exp(1.0 * (table.age > 75) + 0.5 * (table.bmi < 21))

    def compute_hazards(years):
        return 0.04 * np.exp(log_ratio + 1.2 * is_advanced * np.exp(-years / 2)), death

    return sample_outcomes(table, compute_hazards, rng)


def simulate_radiomics(patient_count, seed):
    """68 features in correlated blocks. One block and one single feature determine the hazard."""
    rng = np.random.default_rng(seed)
    factors = rng.normal(size=(patient_count, 6))
    values = rng.normal(size=(patient_count, 68))
    values[:, :48] = 0.6 * values[:, :48] + 0.8 * factors.repeat(8, axis=1)
    relapse = 0.05 * np.exp(0.7 * values[:, :8].mean(axis=1) + 0.6 * values[:, 60])
    values[:, ::2] = np.exp(values[:, ::2] / 2)
    table = pd.DataFrame(values).add_prefix("feature_")
    return sample_outcomes(table, lambda years: (relapse, np.full(patient_count, 0.03)), rng)


def simulate_accelerated(patient_count, seed):
    """Log-normal times, so no hazards are proportional; ten correlated, non-additive predictors."""
    rng = np.random.default_rng(seed)
    values = 0.85 * rng.normal(size=(10, patient_count)) + 0.5 * rng.normal(size=patient_count)
    table = pd.DataFrame(values.T).add_prefix("x")
    table["x0"], table["x1"] = np.exp(values[0]), ndtr(values[1])
    table["x2"] = np.array(["a", "b", "c", "d"])[np.digitize(values[2], [-0.8, 0, 1])]
    log_median = 2.4 - 0.5 * np.maximum(values[0], values[3]) - 0.4 * np.sin(2 * values[4])
    log_median += 0.3 * values[5] * np.tanh(values[6]) - 0.5 * (table.x2 == "d") * table.x1
    death = 0.015 * np.exp(0.5 * values[7] + 0.3 * np.abs(values[3]))

    def compute_hazards(years):
        score = (np.log(years) - log_median) / 1.3
        density = np.exp(-(score**2) / 2) / (np.sqrt(2 * np.pi) * 1.3 * years)
        return density / ndtr(-score), death * (1 + years / 4)

    return sample_outcomes(table, compute_hazards, rng)


def simulate_marker(patient_count, seed):
    """The hazard follows a marker's current value. Visits give its linear course without error."""
    rng = np.random.default_rng(seed)
    table = sample_clinical_predictors(patient_count, rng)[["age", "stage"]]
    intercept = rng.normal(0, 1, patient_count)
    # The slope is a function of the intercept, so that the true risk is known at time zero too.
    slope = 0.3 * np.tanh(2 * intercept)
    stage, death = (
        table.stage.map({"I": -1, "II": 0, "III": 1}),
        0.03 * np.exp(table.age / 20 - 3.3),
    )

    def compute_hazards(years):
        return 0.06 * np.exp(0.5 * stage + 0.6 * (intercept + slope * years)), death

    simulation = sample_outcomes(table, compute_hazards, rng)
    patient, years = np.nonzero(simulation.patients.years.to_numpy()[:, None] > np.arange(5) / 2)
    values = np.exp(intercept[patient] + slope[patient] * years / 2)
    visits = pd.DataFrame({"id": patient, "visit_years": years / 2, "marker": values})
    return replace(simulation, visits=visits)


def simulate_weibull(patient_count, seed):
    """Weibull hazards whose shape depends on stage, with saturating and multiplicative effects."""
    rng = np.random.default_rng(seed)
    table = sample_clinical_predictors(patient_count, rng)
    age, albumin = (table.age - 66) / 11, (table.albumin - 40) / 5
    shape = table.stage.map({"I": 1.3, "II": 1.0, "III": 0.8})
    log_rate = 0.5 * table.stage.map({"I": -1, "II": 0, "III": 1}) + 1.2 * table.cea / (
        table.cea + 8
    )
    log_rate += 0.4 * np.abs(age) - 0.15 * albumin * np.sqrt(table.nodes)
    log_rate += 0.5 * (table.site == "rectum") * (table.bmi > 28)
    death = 0.025 * np.exp(0.6 * age + 0.3 * (table.sex == "male"))

    def compute_hazards(years):
        return 0.04 * np.exp(log_rate) * shape * years ** (shape - 1), death

    return sample_outcomes(table, compute_hazards, rng)


SIMULATORS = {
    "rectal": simulate_rectal,
    "proportional": simulate_proportional,
    "non-linear": simulate_non_linear,
    "thresholds": simulate_thresholds,
    "radiomics": simulate_radiomics,
    "accelerated": simulate_accelerated,
    "marker": simulate_marker,
    "weibull": simulate_weibull,
}
