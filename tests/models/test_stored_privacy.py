"""No model file, model table or drafted study holds a patient's exact value or event day."""

import io
import json
import re
import tomllib
import zipfile
from functools import cache

import numpy as np
import pandas as pd
import pytest
from cohort_factory import BINARY_MODELS, MODELS, PREDICTORS, build_study, generate_cohort
from numpy.testing import assert_allclose
from studies import COX, colon_study, marker_study
from support import colon

import colocast
from colocast.features.inputs import rounded_range
from colocast.numerics.forest.binning import find_cuts
from colocast.numerics.rounding import round_distinctive

PATIENT_COUNT = 301
NUMBER_PATTERN = re.compile(r"-?\d+(?:\.\d+)?(?:e[-+]?\d+)?")
DISTINCT_COLUMNS = ["hospital_number", "serial", "volume"]
SPLINES = {"hospital_number": 3, "volume": 5}
TIMED_MODELS = {
    "cox": MODELS["cox"] | {"splines": SPLINES | {"serial": 4}},
    "shared": MODELS["cox"] | {"baseline": "shared"},
    "reset": MODELS["cox"] | {"baseline": "reset"},
    "forest": MODELS["forest"] | {"n_estimators": 20, "min_samples_leaf": 10, "max_features": 2},
    "network": MODELS["network"] | {"penalty": 30},
    "cure": MODELS["cure"] | {"predictors": ["volume"]},
    "average": {"kind": "average", "of": ["cox", "forest"]},
}
BINARY_SETTINGS = {
    "logistic": {"splines": SPLINES, "shrink": False},
    "response_forest": {"screen": False},
}


@cache
def generate_distinct_cohort():
    """Return a simulated cohort in which no two patients share a time or a `DISTINCT_COLUMNS`."""
    rng = np.random.default_rng(0)
    cohort = generate_cohort(PATIENT_COUNT, 21)
    offsets = rng.uniform(0.01, 0.99, PATIENT_COUNT)
    volume = rng.lognormal(2, 0.5, PATIENT_COUNT) * (1 + 0.3 * cohort.recurrence)
    return cohort.assign(
        hospital_number=4_000_000 + rng.choice(5_000_000, PATIENT_COUNT, replace=False),
        serial=2_654_320 + rng.permutation(PATIENT_COUNT),
        volume=volume.where(rng.random(PATIENT_COUNT) > 0.1),
        recurrence_days=cohort.recurrence_days + offsets,
        death_days=cohort.death_days + offsets,
    )


@cache
def fit_models(is_binary):
    study = build_study(
        generate_distinct_cohort(),
        BINARY_MODELS if is_binary else ["cox"],
        [*PREDICTORS, *DISTINCT_COLUMNS],
        validation={"folds": 0},
    )
    binary_models = {name: MODELS[name] | keys for name, keys in BINARY_SETTINGS.items()}
    return colocast.run(study | {"models": binary_models if is_binary else TIMED_MODELS}, jobs=1)


def parse_numbers(text):
    return np.array(NUMBER_PATTERN.findall(re.sub(r"(?<=\d),(?=\d{3})", "", text)), dtype=float)


def list_stored_numbers(model):
    """Return every number in the model's file, in its tables and in its effects."""
    summary = model.summary()
    parts = [parse_numbers(json.dumps(summary.tables, default=float) + repr(summary.effects))]
    with zipfile.ZipFile(io.BytesIO(model.to_bytes())) as archive:
        for name in archive.namelist():
            content = archive.read(name)
            is_array = name.endswith(".npy")
            parts.append(
                np.load(io.BytesIO(content)) if is_array else parse_numbers(content.decode())
            )
    return np.unique(np.concatenate([part.ravel().astype(float) for part in parts]))


def find_disclosed(values, sorted_numbers):
    """Return the `values` that are among `sorted_numbers`, to nine significant digits."""
    values = np.asarray(values, dtype=float)
    values = values[~np.isnan(values)]
    margin = 1e-9 * np.abs(values)
    lower, upper = np.searchsorted(sorted_numbers, [values - margin, values + margin])
    return values[upper > lower].tolist()


@pytest.mark.parametrize("name", [*TIMED_MODELS, *BINARY_MODELS])
def test_model_holds_no_exact_value_or_time(name):
    cohort, stored = generate_distinct_cohort(), fit_models(name in BINARY_MODELS).models[name]
    numbers = list_stored_numbers(stored)
    for column in DISTINCT_COLUMNS:
        assert find_disclosed(cohort[column], numbers) == [], column
    days = np.concatenate([cohort.recurrence_days, cohort.death_days])
    for landmark_days in (0, 365.25, 730.5):
        assert find_disclosed(days - landmark_days, numbers) == []
        assert find_disclosed((days - landmark_days) / 365.25, numbers) == []
    # A value that many patients share is stored, and the scan finds it.
    assert find_disclosed([cohort.age.median()], numbers)


def test_marker_model_holds_no_exact_measurement_or_visit_day():
    simulated, rng = colocast.simulate_markers(PATIENT_COUNT), np.random.default_rng(0)
    visits = simulated.visits
    for column in ("cea", "ca199"):
        visits[column] *= rng.uniform(1, 1.01, len(visits))
    visits["day"] += rng.uniform(0.01, 0.99, len(visits))
    model = COX | {"marker_features": ["baseline", "first", "last", "slope", "fpca"]}
    result = colocast.run(marker_study(simulated, models={"cox": model}), jobs=1)
    numbers = list_stored_numbers(result.models["cox"])
    measurements = np.concatenate([visits.cea, visits.ca199])
    for values in (measurements, np.log(measurements), visits.day, visits.day / 365.25):
        assert find_disclosed(values, numbers) == []


@pytest.mark.parametrize("name", ["cox", "shared", "reset", "forest"])
def test_daily_risks_rise_every_day_without_jumps(name):
    horizons = [f"{day}d" for day in range(1, 1096)]
    patient = generate_distinct_cohort().head(1)[[*PREDICTORS, *DISTINCT_COLUMNS]]
    risks = fit_models(False).models[name].predict(patient, landmarks="0y", horizons=horizons)
    for _, cause_risks in risks.groupby("event"):
        increments = np.diff(cause_risks.risk)
        assert increments.min() > 0
        # The slope changes only at the edges of periods, each of which touches two days.
        change_count = np.sum(np.abs(np.diff(np.log(increments))) > 0.01)
        cohort = generate_distinct_cohort()
        assert change_count <= 2 * np.sum(cohort.recurrence_days < 1096) / 5


@cache
def fit_colon_cox():
    return colocast.run(colon_study(), jobs=1).models["cox"]


def compute_relative_hazards(model, cause_index):
    """Return each colon patient's exp(LP) at landmark 0, from the equation table alone."""
    table, equation = colon(), pd.DataFrame(model.summary().tables["equation"])
    log_ratios = np.zeros(len(table))
    for row in equation[equation.part == model.fitted.causes[cause_index]].itertuples():
        if row.term.endswith("× s"):
            values = 0.0
        elif " = " in row.term:
            column, level = row.term.split(" = ")
            values = table[column].replace({0: "no", 1: "yes"}) == level
        else:
            column, median = row.term.split(" − ")
            values = table[column] - float(median)
        log_ratios += row.coefficient * (np.asarray(values, dtype=float) - row.centre)
    return np.exp(log_ratios)


def test_differences_of_reciprocal_jumps_match_no_patient():
    model = fit_colon_cox()
    baseline = pd.DataFrame(model.summary().tables["baseline"])
    baseline = baseline.query("landmark == '0y' and recurrence > 0")
    differences = np.sort(-np.diff(1 / baseline.recurrence.to_numpy()))
    assert find_disclosed(compute_relative_hazards(model, 0), differences) == []
    assert not set(baseline.day) & set(colon().recurrence_days)


def test_equation_text_reproduces_risks():
    model = fit_colon_cox()
    tables, causes = model.summary().tables, list(model.fitted.causes)
    baseline = pd.DataFrame(tables["baseline"]).query("landmark == '0y'")
    ratios = [compute_relative_hazards(model, index)[0] for index in range(len(causes))]
    hazards = baseline[causes].to_numpy() * ratios
    event_free = np.append(1, np.cumprod(1 - hazards.sum(axis=1)))[:-1]
    knots = pd.DataFrame(tables["interpolation"]).query("landmark == '0y'")
    predicted = model.predict(colon().head(1), landmarks="0y", horizons=["100d", "3y"])
    for index, cause in enumerate(causes):
        days = knots.day[knots.event == cause]
        risks = [(event_free * hazards[:, index])[baseline.day <= day].sum() for day in days]
        expected = np.interp([100, 1095.75], days, risks)
        assert_allclose(predicted.risk[predicted.event == cause], expected)


@pytest.mark.parametrize("column", ["hospital_number", "serial"])
@pytest.mark.parametrize("name", ["x7", "hospital_number"])
def test_draft_omits_second_identifier(tmp_path, column, name):
    cohort = generate_distinct_cohort()
    identifiers = cohort[column].astype("Int64")
    identifiers[[5, 6]] = pd.NA, identifiers[7]
    table = cohort.drop(columns=["hospital_number", "serial"]).assign(**{name: identifiers})
    table.to_csv(tmp_path / "export.csv", index=False)
    draft = colocast.draft_study(tmp_path / "export.csv", tmp_path)
    assert tomllib.loads(draft)["predict"]["predictors"] == [*PREDICTORS, "volume"]
    numbers = np.sort(parse_numbers(draft))
    assert find_disclosed(cohort[column], numbers) == find_disclosed(cohort.volume, numbers) == []


def test_draft_keeps_measurements_with_many_values(tmp_path):
    rng = np.random.default_rng(0)
    table = generate_cohort(60).assign(
        platelets=1000 * rng.integers(120, 600, 60), cost=rng.lognormal(9.5, 0.7, 60).round()
    )
    table.to_csv(tmp_path / "export.csv", index=False)
    draft = tomllib.loads(colocast.draft_study(tmp_path / "export.csv", tmp_path))
    assert draft["predict"]["predictors"] == [*PREDICTORS, "platelets", "cost"]


def test_only_distinctive_values_are_rounded():
    population = np.array([*[1.2345] * 5, 67, 1011.5, 1023.7, 1031.9, 1044.2, 1058.3])
    # The five values around 1031.9 span 46.8, so the step is 20.
    assert round_distinctive([1.2345, 67, 1031.9], population).tolist() == [1.2345, 67, 1040]
    assert round_distinctive([1234567], np.array([1234567.0, np.nan])).tolist() == [1e6]


def test_range_bounds_are_not_exact_values():
    assert rounded_range(np.arange(4_000_101.0, 4_000_501)) == (4_000_100, 4_000_520)
    assert rounded_range(np.array([1_234_567.0, 1_234_570])) == (1e6, 2e6)


def test_no_cut_lies_between_two_nearly_equal_values():
    values = np.array([4_012_345.0, 4_523_456, 4_523_457, 5_134_567])[:, None]
    cuts = find_cuts(values, np.zeros(1, int), avoid_narrow_gaps=True)
    assert cuts[np.isfinite(cuts)].tolist() == [4_300_000, 4_800_000]
