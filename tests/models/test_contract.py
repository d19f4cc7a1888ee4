"""What must hold for every registered kind of model."""

from functools import cache
from itertools import product

import numpy as np
import pandas as pd
import pytest
from cohort_factory import build_study, compute_true_risk, generate_cohort
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from scipy.special import expit, logit
from studies import COX, QUICK_FOREST, colon_study, prepared, yes_no_study
from support import colon

import colocast
from colocast import InputError
from colocast.data.durations import Duration
from colocast.data.questions import Question
from colocast.models.registry import KINDS

NETWORK = {"kind": "landmark_network", "penalty": 30}
EXAMPLES = {model["kind"]: {"m": model} for model in (COX, QUICK_FOREST, NETWORK)}
LANDMARK_KINDS = [*EXAMPLES, "average"]
EXAMPLES["multistate_cure"] = {"m": {"kind": "multistate_cure", "parts": {"death": ["age", "sex"]}}}
EXAMPLES["average"] = {"m": {"kind": "average", "of": ["a", "b"]}, "a": COX, "b": QUICK_FOREST}
LOGISTIC = {"kind": "logistic", "splines": {"age": 3}}
YES_OR_NO = {
    "logistic": {"m": LOGISTIC},
    "response_forest": {"m": {"kind": "response_forest", "screen": False, "compare": False}},
    "average": {
        "m": {"kind": "average", "of": ["a", "b"]},
        "a": LOGISTIC,
        "b": {"kind": "logistic", "select": "aic"},
    },
}
PATIENT = {
    "age": 60,
    "sex": "male",
    "extent": "serosa",
    "positive_nodes": 3,
    "treatment": "levamisole",
}


def drop_outcomes(table):
    """A patient whose table shows an event by a landmark would get no risk there."""
    return table.drop(columns=table.filter(regex="recurrence|death|first").columns)


@cache
def fitted(kind):
    if kind.startswith("yes/no"):
        return colocast.run(yes_no_study(models=YES_OR_NO[kind.split()[1]])).models["m"]
    return colocast.run(colon_study(models=EXAMPLES[kind])).models["m"]


@pytest.fixture(scope="module", params=EXAMPLES)
def model(request):
    return fitted(request.param)


@pytest.fixture(scope="module", params=[*EXAMPLES, "updated", *(f"yes/no {k}" for k in YES_OR_NO)])
def any_model(request):
    kind = request.param
    if kind == "updated":
        return colocast.validate(fitted("landmark_cox"), colon()[::2], update="slope").models[
            "model_updated"
        ]
    return fitted(kind)


@pytest.fixture(scope="module")
def patients():
    return drop_outcomes(colon().head(120))


def test_the_table_is_labelled(model):
    risks = model.predict(PATIENT)
    assert list(risks) == ["id", "event", "landmark", "horizon", "risk", "lower", "upper", "note"]
    assert risks.event.unique().tolist() == ["recurrence", "death_without_recurrence"]
    assert risks.landmark.unique().tolist() == ["0y", "1y", "2y"]
    assert risks.horizon.unique().tolist() == ["1y", "3y"]
    assert len(risks) == 12


def test_mean_risks_are_near_the_observed_ones(model):
    risks = model.predict(colon(), landmarks="0y", horizons="3y").groupby("event").risk.mean()
    assert risks["recurrence"] == pytest.approx(0.438, abs=0.025)
    assert risks["death_without_recurrence"] == pytest.approx(0.020, rel=0.3)


def test_risks_are_probabilities_even_for_an_extreme_patient(any_model):
    extreme = pd.DataFrame([PATIENT | {"age": age, "positive_nodes": 40} for age in (14, 93)])
    risks = any_model.predict(extreme)
    assert risks.risk.between(0, 1).all()
    assert (risks.groupby(["id", "landmark", "horizon"]).risk.sum() <= 1 + 1e-12).all()
    assert risks.note.str.contains("outside the training range").all()
    # The table withholds an implausible patient's risks, but validation still scores them.
    cohort = any_model.read(extreme)[2]
    cohort.values.update(age=np.array([900.0, 1.0]), positive_nodes=np.array([0.0, 1e6]))
    fitted_model = any_model.fitted
    numbers = fitted_model.predict_with_limits(cohort, [fitted_model.task.first_question])
    assert ((numbers >= 0) & (numbers <= 1)).all()


def test_curves_rise_and_pass_through_the_risks(model, patients):
    curves = model.fitted.predict_curves(model.read(patients)[2], Duration.parse("1y"))
    assert (np.diff(curves.values) >= -1e-15).all()
    risks = model.predict(patients, landmarks="1y", horizons="3y").risk
    assert_allclose(curves.values[:, :, -1].ravel(), risks, rtol=1e-12)


def test_a_loaded_model_predicts_exactly_as_the_fitted_one(any_model, patients, tmp_path):
    any_model.save(tmp_path / "m.colocast")
    loaded = colocast.load(tmp_path / "m.colocast")
    assert_frame_equal(loaded.predict(patients), any_model.predict(patients), check_exact=True)
    assert loaded.to_bytes() == any_model.to_bytes()
    assert repr(loaded.summary()) == repr(any_model.summary())


def test_a_risk_depends_on_nothing_but_the_patients_own_predictors(any_model, patients):
    together = any_model.predict(patients)
    reordered = patients[list(any_model.predictors)[::-1]].assign(id=patients.id)
    for place in (0, 93, 119):
        alone = any_model.predict(reordered.iloc[[place]])
        numbers = ["risk", "lower", "upper"]
        assert_array_equal(alone[numbers], together[together.id == patients.id[place]][numbers])


def test_a_missing_value_is_imputed_and_named(model):
    risks = model.predict(pd.DataFrame([PATIENT | {"positive_nodes": n} for n in (None, 0, 12)]))
    missing, fewest, many = risks.query(
        "event == 'recurrence' and landmark == '0y' and horizon == '3y'"
    ).risk
    assert fewest - 0.02 < missing < many
    assert (
        risks.note.str.contains("positive nodes was missing").tolist() == (risks.id == 1).tolist()
    )


@pytest.mark.parametrize("kind", LANDMARK_KINDS)
def test_between_landmarks_the_risks_are_interpolated(kind):
    risks = fitted(kind).predict(PATIENT, landmarks=["1y", "15m", "2y"], horizons="3y")
    first, between, second = risks[risks.event == "recurrence"].itertuples()
    assert between.landmark == "15m"
    assert between.risk == pytest.approx(0.75 * first.risk + 0.25 * second.risk)
    assert "interpolated" in between.note


@pytest.mark.parametrize(
    ("patient", "times", "expected"),
    [
        (PATIENT, {"landmarks": "25m"}, "from 0y to 2y"),
        (PATIENT, {"horizons": "37m"}, "longest usable horizon is 3y"),
        (PATIENT | {"extent": "T5"}, {}, r"'T5' \(row 1\).*'serosa'"),
        (PATIENT | {"age": "old"}, {}, "not a number"),
        ({"age": 60}, {}, "no column 'sex'"),
    ],
)
def test_what_cannot_be_answered_is_refused(model, patient, times, expected):
    with pytest.raises(InputError, match=expected):
        model.predict(patient, **times)


def test_a_risk_of_zero_is_never_silent(model):
    risks = model.predict(PATIENT, landmarks="0y", horizons="1d")
    assert (risks.risk < 0.002).all()
    assert risks.note.str.contains("too rare to estimate").tolist() == (risks.risk == 0).tolist()
    assert (risks.upper > risks.risk).all()


def test_a_patient_whom_the_table_shows_to_have_relapsed_is_warned_of(model):
    with pytest.warns(
        colocast.InputWarning, match=r"recurrence by landmark 2y for 1 patient \(row 3\)"
    ):
        model.predict(colon().head(3))


@pytest.mark.parametrize("kind", LANDMARK_KINDS)
def test_a_level_that_nobody_had_at_a_landmark_is_flagged_there(kind):
    table = colon().assign(
        margin=lambda t: np.where((t.first_days < 300) & (t.id % 6 == 0), "R2", "R0")
    )
    study = colon_study(table, predict={"predictors": ["age", "margin"]}, models=EXAMPLES[kind])
    risks = colocast.run(study).models["m"].predict({"age": 60, "margin": "R2"})
    assert (
        risks.note.str.contains("under 5 training patients").tolist()
        == (risks.landmark != "0y").tolist()
    )


def test_every_kind_that_learns_is_tested_here():
    learning = {name for name, kind in KINDS.items() if not kind.given}
    assert learning == EXAMPLES.keys() | YES_OR_NO.keys()


def test_every_risk_lies_inside_an_interval_that_is_no_narrower_than_the_averages(model, patients):
    # The output table clamps the limits about the risk, so the model's own are tested.
    questions = [
        Question(event, Duration.parse(landmark), horizon)
        for event, landmark, horizon in product(
            model.fitted.causes, ("0y", "18m"), model.fitted.task.horizons[::-1]
        )
    ]
    risks, lower, upper = model.fitted.predict_with_limits(model.read(patients)[2], questions)
    assert ((lower >= 0) & (lower <= risks) & (risks <= upper) & (upper <= 1)).all()
    assert (lower < upper).all()
    assert ((lower < risks) & (risks < upper))[:, 0].all()
    # The whole cohort's risk of 44% has an interval 0.064 wide.
    assert 0.064 < (upper - lower)[:, 0].mean() < 0.35


def simulate_known_risks(patient_count, seed, is_binary):
    """Return a table in which the regression kinds have the right form, and its true risks."""
    table = generate_cohort(patient_count, seed)
    risks = compute_true_risk(table, 3)
    table["cea"] = np.log(table.cea)
    if is_binary:
        risks = expit(-2.5 + 0.5 * table.cea + 1.2 * (table.stage == "III")).to_numpy()
        table["recurrence"] = np.random.default_rng([seed, 1]).binomial(1, risks)
    return table, risks


@pytest.mark.parametrize("kind", [*EXAMPLES, *(f"yes/no {kind}" for kind in YES_OR_NO)])
def test_intervals_cover_the_true_risk(kind):
    is_binary = kind.startswith("yes/no")
    models = YES_OR_NO[kind.split()[1]] if is_binary else EXAMPLES[kind]
    new_patients, true_risks = simulate_known_risks(200, 99, is_binary)
    results = []
    for seed in range(4):
        study = build_study(
            simulate_known_risks(1000, seed, is_binary)[0],
            ["logistic" if is_binary else "cox"],
            validation={"folds": 0, "external": {"patients": new_patients}},
        )
        loaded = prepared(study | {"models": models})
        settings, task = loaded.study.models["m"], loaded.study.task
        model = settings.with_intervals(settings.fit(loaded.cohort, task), loaded.cohort)
        cohort = loaded.design.unseen["external"].cohort
        results.append(model.predict_limits(cohort, [task.first_question])[:, :, 0])
    lower, upper = np.swapaxes(results, 0, 1)
    is_covered = (lower <= true_risks) & (true_risks <= upper)
    assert is_covered.mean() >= 0.9
    assert is_covered[:, true_risks >= np.quantile(true_risks, 0.9)].mean() >= 0.8
    # The true logit risks span about 3.5, which an uninformative interval would have to.
    assert np.mean(logit(upper) - logit(lower)) < 1.6


def test_contributions_sum_to_the_gap_from_the_cohorts_average(model):
    patients = pd.DataFrame([PATIENT | {"positive_nodes": nodes} for nodes in (1, 15)])
    why = model.explain(patients, landmark="1y")
    at_risk = model.predict(colon().query("first_days > 365.25"), landmarks="1y", horizons="3y")
    gaps = (
        model.predict(patients, landmarks="1y", horizons="3y").risk[::2] - at_risk.risk[::2].mean()
    )
    assert_allclose(why.groupby("id").contribution.sum(), gaps, atol=1e-12)
    few, many = why.query("predictor == 'positive_nodes'").contribution
    assert few < 0 < many == why.contribution.max()
    assert_allclose(model.explain(patients[1:], landmark="1y").contribution, why.contribution[5:])


@pytest.mark.parametrize("kind", YES_OR_NO)
def test_a_yes_or_no_risk_has_no_times_and_is_explained(kind):
    model = fitted(f"yes/no {kind}")
    risks, why = model.predict(PATIENT), model.explain(PATIENT)
    assert risks[["event", "landmark", "horizon"]].to_numpy().tolist() == [["death", "", ""]]
    assert risks.lower[0] < risks.risk[0] < risks.upper[0]
    assert why.contribution.sum() == pytest.approx(risks.risk[0] - why.average[0])
    assert why.average[0] == pytest.approx(0.224, abs=0.005)
    with pytest.raises(InputError, match="yes/no"):
        model.predict(PATIENT, horizons="1y")
