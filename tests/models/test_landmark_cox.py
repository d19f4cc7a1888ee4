"""The Cox supermodel against R, and against cases worked by hand."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from studies import COX, colon_study, histories, prepared
from support import YEAR, colon, reference

import colocast
from colocast.features.inputs import Inputs, Recipe
from colocast.features.stacking import stack_landmarks
from colocast.numerics.absolute_risk import Hazards

R = reference("landmark_cox")
CAUSES = ["recurrence", "death_without_recurrence"]
TREATMENTS = ["observation", "levamisole", "levamisole_5fu"]
PREDICTORS = ["age", "sex", "treatment", "more_than_4_nodes", "obstruction"]
CONTRASTS = {
    "age": ("age", "per 10"),
    "male": ("sex", "male vs female"),
    "lev": ("treatment", "levamisole vs observation"),
    "lev5fu": ("treatment", "levamisole_5fu vs observation"),
    "node4": ("more_than_4_nodes", "yes vs no"),
    "obstruct": ("obstruction", "yes vs no"),
}
ARGUMENTS = {
    "stratified_efron": {},
    "stratified_breslow": {"ties": "breslow"},
    "delayed_entry_efron": {"baseline": "shared"},
    "delayed_entry_breslow": {"baseline": "shared", "ties": "breslow"},
    "delayed_entry_quadratic_breslow": {
        "baseline": "shared",
        "ties": "breslow",
        "landmark_degree": 2,
    },
    "clock_reset_efron": {"baseline": "reset"},
}
STUDY = colon_study(
    columns={"treatment": {"levels": TREATMENTS}, "age": {"per": 10}},
    predict={
        "predictors": PREDICTORS,
        "landmarks": [f"{s}y" for s in range(6)],
        "horizons": ["1y", "2y", "3y"],
    },
    models={name: COX | arguments for name, arguments in ARGUMENTS.items()},
)


def assert_like_r(actual, expected):
    assert_allclose(actual, expected, rtol=1e-6, atol=1e-9)


@pytest.fixture(scope="module")
def result():
    return colocast.run(STUDY)


def test_stacked_counts_match_r():
    ready = prepared(STUDY)
    inputs = Inputs.learn(ready.cohort, Recipe(("age",), (), ()), ready.study.task.landmarks)
    stack = stack_landmarks(ready.cohort, ready.outcome, ready.study.task, inputs)
    counts = pd.crosstab(stack.landmark, stack.cause)
    assert_array_equal(counts.T, [R["counts"][name] for name in ["censored", *CAUSES]])
    assert_array_equal(np.bincount(stack.landmark, stack.days), R["counts"]["days_at_risk"])


@pytest.mark.parametrize("name", ARGUMENTS)
@pytest.mark.parametrize("cause", CAUSES)
class TestAgainstR:
    def test_coefficients(self, result, name, cause):
        fit, expected = (
            result.models[name].fitted.fits[CAUSES.index(cause)],
            R["models"][name][cause],
        )
        # R does not centre age. That changes only the landmark's own coefficient.
        to_r = np.eye(len(fit.coef))
        if "s" in expected["terms"]:
            to_r[
                expected["terms"].index("s"), expected["terms"].index("age_s")
            ] = -colon().age.median()
        assert_like_r(to_r @ fit.coef, expected["coef"])
        assert_like_r(to_r @ fit.covariance @ to_r.T, expected["vcov_robust"])

    def test_hazard_ratios(self, result, name, cause):
        effects = result.effects.query("model == @name and part == @cause")
        effects = effects.set_index(["predictor", "contrast", "landmark"]).sort_index()
        expected = pd.DataFrame(R["models"][name][cause]["hazard_ratios"])
        rows = [(*CONTRASTS[row.term], f"{row.landmark}y") for row in expected.itertuples()]
        found = effects.loc[rows, ["estimate", "lower", "upper"]]
        assert_like_r(found, expected[["hr", "lower", "upper"]])

    def test_wald_tests(self, result, name, cause):
        effects = result.effects.query("model == @name and part == @cause")
        for predictor, tests in R["models"][name][cause]["wald"].items():
            for kind, expected in tests.items():
                own = effects[
                    (effects.predictor == predictor) & (effects.measure == f"{kind}_test")
                ]
                found = own[["estimate", "df", "p"]].astype(float)
                assert_like_r(found, [[expected["chisq"], expected["df"], expected["p"]]])

    def test_absolute_risks(self, result, name, cause):
        given = pd.DataFrame(R["profiles"])
        profiles = pd.DataFrame(
            {
                "age": given.age,
                "sex": np.where(given.male, "male", "female"),
                "treatment": np.array(TREATMENTS)[given.lev + 2 * given.lev5fu],
                "more_than_4_nodes": given.node4,
                "obstruction": given.obstruct,
            }
        )
        risks = result.models[name].predict(profiles, horizons=["1y", "2y", "3y"])
        risks = risks[risks.event == cause].set_index(["id", "landmark", "horizon"]).risk
        expected = pd.DataFrame(R["models"][name]["absolute_risk"])
        rows = [(r.profile, f"{r.landmark}y", f"{r.years_ahead}y") for r in expected.itertuples()]
        # The stored baseline is pooled.
        assert_allclose(risks.loc[rows], expected[cause.split("_")[0]], atol=5e-4)


@pytest.mark.parametrize("baseline", ["stratified", "shared", "reset"])
def test_without_predictors_the_risk_is_aalen_johansen(baseline):
    # Day 0: one recurrence and one death of five. Day 5: one censored. Day 8, the last of the
    # window: one of the remaining two recurs. Recurrence: 1/5 + (3/5)(1/2).
    table = histories((0, 1, 9, 0), (0, 0, 0, 1), (5, 0, 5, 0), (8, 1, 9, 0), (9, 0, 9, 0))
    model = COX | {"predictors": [], "baseline": baseline}
    study = colon_study(table, predict={"landmarks": "0d", "horizons": "8d"}, models={"m": model})
    risks = colocast.run(study).models["m"].predict({"id": 1})
    assert_allclose(risks.risk, [1 / 2, 1 / 5])


def test_an_event_on_the_landmark_is_not_part_of_the_shared_baseline_after_it():
    # After day 5, three are at risk and one recurs. The recurrence on day 5 itself is past.
    table = histories((5, 1, 20, 0), (7, 1, 20, 0), (20, 0, 20, 0), (20, 0, 20, 0))
    model = COX | {"predictors": [], "baseline": "shared"}
    study = colon_study(table, predict={"landmarks": "5d", "horizons": "5d"}, models={"m": model})
    assert_allclose(colocast.run(study).models["m"].predict({"id": 1}).risk, [1 / 3], atol=1e-4)


def test_a_spline_finds_a_known_curve():
    rng = np.random.default_rng(0)
    x = rng.uniform(-2, 2, 6000)
    days = rng.exponential(YEAR / (0.2 * np.exp(0.5 * x**2)))
    table = pd.DataFrame(
        {"id": range(len(x)), "x": x, "days": days.clip(max=900), "had": days < 900}
    )
    study = colon_study(
        table,
        events={"recurrence": {"time": "days", "status": "had"}},
        predict={"predictors": ["x"], "landmarks": ["0y", "1y"], "horizons": "1y"},
        models={"m": COX | {"splines": {"x": 5}}},
    )
    result = colocast.run(study)
    new = np.array([-1.5, 0, 1.5])
    risks = result.models["m"].predict(pd.DataFrame({"x": new}), landmarks="0y").risk
    assert_allclose(risks, 1 - np.exp(-0.2 * np.exp(0.5 * new**2)), atol=0.03)
    assert result.effects.query("measure == 'nonlinearity_test'").p.item() < 1e-10


def test_time_varying_limits_the_interactions():
    effects = colocast.run(colon_study(models={"m": COX | {"time_varying": ["age"]}})).effects
    ratios = effects.query("part == 'recurrence' and measure == 'hazard_ratio'")
    distinct = ratios.groupby(["predictor", "contrast"]).estimate.nunique()
    assert distinct["age"].item() == 3
    assert (distinct.drop("age") == 1).all()


def test_a_penalty_shrinks_towards_the_average_risk():
    models = {"plain": COX, "ridge": COX | {"penalty": 1e7}}
    result = colocast.run(colon_study(models=models))
    risks = result.models["ridge"].predict(colon(), landmarks="0y", horizons="3y")
    assert_allclose(risks.query("event == 'recurrence'").risk, 0.4383, atol=1e-3)


def test_a_level_without_events_is_named_finite_and_flagged():
    table = colon()
    table["rare"] = np.where((table.first_cause == 0) & (table.id % 20 == 0), "yes", "no")
    result = colocast.run(colon_study(table, predict={"predictors": ["age", "rare"]}))
    ratios = result.effects.query("predictor == 'rare' and measure == 'hazard_ratio'")
    assert ratios.estimate.between(1e-3, 1).all()
    assert ratios.note.str.contains("too few events").all()
    assert any("rare (yes)" in caution for caution in result.models["cox"].summary().cautions)
    risks = result.models["cox"].predict(pd.DataFrame({"age": 60, "rare": ["no", "yes"]}))
    assert (risks.risk > 1e-5).all()
    assert risks.note.str.contains("patient's rare").tolist() == (risks.id == 2).tolist()


def test_a_collinear_predictor_is_named_and_changes_no_risk():
    table = colon().assign(months=lambda t: 12 * t.age)
    models = {"one": COX | {"predictors": ["age"]}, "two": COX | {"predictors": ["age", "months"]}}
    one, two = colocast.run(colon_study(table, models=models)).models.values()
    assert_allclose(one.predict(table).risk, two.predict(table).risk)
    assert any("leaves out months" in caution for caution in two.summary().cautions)


def test_hazards_above_one_share_what_is_left():
    hazards = Hazards(np.array([1.0, 2.0]), np.array([[0.1, 0.1], [0.3, 0.1]]))
    # Four times the hazards: 0.4 each, then 1.2 and 0.4 share the remaining 0.2 as 3 to 1.
    risks = hazards.incidence(np.log([[4.0, 4.0]]), np.array([2.0, 0.5, 1.0]))
    assert_allclose(risks[0], [[0.55, 0, 0.4], [0.45, 0, 0.4]])


def test_a_level_of_five_patients_is_never_strong_evidence():
    # The plain robust variance gives p values that are far too small for such a level.
    p_values = []
    for seed in range(12):
        table = colon()
        table["x"] = np.where(
            table.index.isin(table.sample(5, random_state=seed).index), "yes", "no"
        )
        if (table.first_cause[table.x == "yes"] == 1).all():
            continue
        effects = colocast.run(colon_study(table, predict={"predictors": ["x"]})).effects
        assert (effects.note != "").all()
        p_values += effects.query("part == 'recurrence' and measure == 'global_test'").p.tolist()
    assert min(p_values) > 0.01


def test_every_risk_of_a_badly_overfitted_model_says_so():
    model = colocast.run(colon_study(colon().head(40))).models["cox"]
    assert (
        model.predict(colon().head(3), landmarks="0y")
        .note.str.contains("too few events for its size")
        .all()
    )


def test_recurrence_between_horizons_stays_near_its_exact_risk():
    # Matching the horizons moves hazard between rows, which must not bend the curve between them.
    def predict_risks(horizons):
        model = colocast.run(colon_study(predict={"horizons": horizons})).models["cox"]
        patients = colon()[list(model.predictors)]
        risks = model.predict(patients, landmarks="0y", horizons=["6m", "2y"])
        return risks.query("event == 'recurrence'").risk

    assert_allclose(predict_risks(["1y", "3y"]), predict_risks(["6m", "2y", "3y"]), atol=0.01)
