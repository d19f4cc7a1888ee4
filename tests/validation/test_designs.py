"""Each kind of validation, against independent calculations and known answers."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit
from studies import COX, QUICK_FOREST, colon_study
from support import REFERENCE, YEAR, colon, reference

import colocast
from colocast import InputError, metrics
from colocast.core.contract import FittedModel, RiskModel
from colocast.core.results import Summary
from colocast.models.registry import KINDS
from colocast.numerics.logistic import fit_logistic

AT_ENTRY = {"landmarks": "0y", "horizons": "3y"}
RISKS = pd.read_csv(REFERENCE / "metrics_predictions.csv")
SCORE = reference("metrics")["score"]["competing_days"]


def score(result, validation, metric, table="performance", **keys):
    rows = result.tables[table]
    chosen = {
        "validation": validation,
        "metric": metric,
        "event": result.contents.task.event,
    } | keys
    return rows[np.all([rows[key] == value for key, value in chosen.items()], axis=0)].squeeze()


@dataclass(frozen=True)
class FittedLine(FittedModel):
    coef: np.ndarray

    def predict_risk(self, cohort, questions):
        risk = expit(design(cohort, self.task) @ self.coef)
        return np.tile(risk[:, None], len(questions))

    def summary(self, schema):
        return Summary("A logistic regression.", parameters=len(self.coef) - 1)

    predict_curves = notes = None


def design(cohort, task):
    return np.column_stack([np.ones(len(cohort)), *(cohort.values[n] for n in task.predictors)])


class Line(RiskModel):
    """A kind for yes/no outcomes, of which validation knows only the contract."""

    kind, title, fitted_type = "line", "Logistic model", FittedLine
    assumes, read_through = "A line", "Its slope"
    needs: str | None = None

    def fit(self, cohort, task, *, seed=0, jobs=1):
        if self.needs and not cohort.values[self.needs].any():
            raise InputError("The rare patient is absent.")
        had_it = cohort.events[task.event].happened
        return FittedLine(task, (task.event,), fit_logistic(design(cohort, task), had_it).coef)


@pytest.fixture
def yes_no_study(monkeypatch):
    monkeypatch.setitem(KINDS, "line", Line)

    def build(table, predictors, validation, **arguments):
        return {
            "data": {"patients": table},
            "events": {"death": {"status": "died"}},
            "predict": {"event": "death", "predictors": list(predictors)},
            "models": {"m": {"kind": "line", **arguments}},
            "validation": validation,
        }

    return build


def noise(n, width, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(n, width))).add_prefix("x")
    return table, table.assign(died=rng.random(n) < expit(table.x0 - 1))


def test_the_bootstrap_removes_most_of_the_optimism(yes_no_study):
    predictors, table = noise(300, 15)
    result = colocast.run(yes_no_study(table, predictors, {"folds": 0, "bootstrap": 100}))
    new = noise(100_000, 15, seed=1)[1]
    risk = expit(
        np.column_stack([np.ones(len(new)), new[list(predictors)]]) @ result.models["m"].fitted.coef
    )
    labels = metrics.label_binary(new.died)
    for metric, truth in (
        ("auc", metrics.auc(labels, risk)),
        ("calibration_slope", metrics.calibration_slope(labels, risk)),
    ):
        apparent, corrected = (score(result, kind, metric) for kind in ("apparent", "bootstrap"))
        assert corrected.estimate < apparent.estimate - 0.03
        assert corrected.lower < truth.value < corrected.upper
    assert score(result, "apparent", "calibration_slope").estimate == pytest.approx(1)
    assert set(result.performance.landmark) == set(result.performance.horizon) == {""}
    bands = result.tables["instability"]
    assert ((bands.lower < bands.predicted) & (bands.predicted < bands.upper)).all()


def test_a_failed_refit_is_counted_and_shown(yes_no_study):
    table = noise(300, 1)[1].assign(rare=np.arange(300) == 0, centre=np.arange(300) % 3)
    plan = {"folds": 0, "bootstrap": 60, "centre": "centre"}
    result = colocast.run(yes_no_study(table, ["x0", "rare"], plan, needs="rare"))
    resamples, centres = result.tables["refits"].itertuples()
    # A resample lacks a given patient with chance 1/e.
    assert 12 <= resamples.failed <= 33
    assert "The rare patient is absent." in resamples.reasons
    assert f"from {60 - resamples.failed} of 60" in score(result, "bootstrap", "auc").note
    assert centres.failed == 1
    assert "pooled over 2 of 3 centres" in score(result, "leave_centre_out", "auc").note


def test_forests_are_bootstrapped_only_when_named():
    def bootstrapped(**plan):
        study = colon_study(predict=AT_ENTRY, models={"cox": COX, "forest": QUICK_FOREST})
        return (
            colocast.run(study | {"validation": {"folds": 0, "bootstrap": 2, **plan}})
            .tables["refits"]
            .model.tolist()
        )

    assert bootstrapped() == ["cox"]
    assert bootstrapped(bootstrap_models="forest") == ["forest"]


def test_holdout_external_and_validate_agree_and_never_touch_the_fit(tmp_path):
    table = colon().assign(year=lambda t: 2010 + t.id % 8)
    early, late = table[table.year <= 2014], table[table.year > 2014]
    held = colocast.run(
        colon_study(table, validation={"folds": 0, "holdout": {"column": "year", "after": 2014}})
    )
    outside = colocast.run(
        colon_study(early, validation={"folds": 0, "external": {"patients": late}})
    )
    # The files differ only in what they call the validation, and in the table's fingerprint.
    kept_out, elsewhere = held.models["cox"], outside.models["cox"]
    assert kept_out.record.validation != elsewhere.record.validation
    assert kept_out.provenance.fingerprints[0] == elsewhere.provenance.fingerprints[0]
    relabelled = replace(elsewhere, record=kept_out.record, provenance=kept_out.provenance)
    assert kept_out.to_bytes() == relabelled.to_bytes()
    held.save(tmp_path)
    later = colocast.validate(tmp_path / "models/cox.colocast", late)
    found = [
        r.performance.query("validation != 'apparent'").estimate for r in (held, outside, later)
    ]
    assert_allclose(found[0], found[1])
    assert_allclose(found[0], found[2])
    risks = held.models["cox"].predict(late, landmarks="0y", horizons="3y").risk[::2]
    labels = metrics.label_outcomes(late.first_days, late.first_cause, 3 * YEAR)
    auc = score(later, "external", "auc", landmark="0y", horizon="3y")
    assert (auc.estimate, auc.patients) == (
        pytest.approx(metrics.auc(labels, risks).value),
        len(late),
    )
    with pytest.raises(InputError, match="is an input, and would be lost"):
        later.save(tmp_path)


def test_an_external_cohort_with_short_follow_up_gets_reasons():
    table = colon()
    short = table.assign(
        recurrence=table.recurrence * (table.recurrence_days < 600),
        death=table.death * (table.death_days < 600),
        **{name: table[name].clip(upper=600) for name in ("recurrence_days", "death_days")},
    )
    result = colocast.validate(colocast.run(colon_study(table[::2])).models["cox"], short[1::2])
    auc = score(result, "external", "auc").set_index(["landmark", "horizon"])
    assert auc.estimate.notna().tolist() == [True] + [False] * 5
    assert auc.patients["2y", "1y"] == 0


def test_each_centre_is_scored_by_a_model_fitted_without_it():
    table = colon().assign(hospital=lambda t: np.array(["a", "b", "c", "d"])[t.id % 4])
    result = colocast.run(
        colon_study(table, predict=AT_ENTRY, validation={"folds": 0, "centre": "hospital"})
    )
    plan = {"folds": 0, "external": {"patients": table[table.hospital == "b"]}}
    alone = colocast.run(
        colon_study(table[table.hospital != "b"], predict=AT_ENTRY, validation=plan)
    )
    centres = score(result, "leave_centre_out", "auc", "centres").set_index("centre").estimate
    assert centres["b"] == pytest.approx(score(alone, "external", "auc").estimate)
    assert centres.min() < score(result, "leave_centre_out", "auc").estimate < centres.max()


def test_someone_elses_risks_score_as_in_r():
    columns = ["recurrence_large_5y", "recurrence_large_3y"]
    outcome = {"time": "first_days", "status": "first_cause", "event": "1", "competing": ["2"]}
    result = colocast.validate_risks(RISKS, columns, horizons=["5y", "3y"], **outcome)
    for metric in ("auc", "brier"):
        expected = pd.DataFrame(SCORE[metric]).query("model == 'large'")[
            [metric, "lower", "upper"]
        ][:2]
        assert_allclose(
            score(result, "external", metric)[["estimate", "lower", "upper"]], expected, rtol=1e-9
        )


def test_paired_differences_match_r():
    models = {
        n: {"kind": "supplied_risks", "risks": f"recurrence_{n}_3y"} for n in ("small", "large")
    }
    table = colon().join(RISKS.filter(like="recurrence_"))
    result = colocast.run(colon_study(table, predict=AT_ENTRY, models=models))
    found = result.tables["comparisons"].set_index("metric")
    expected = pd.DataFrame(SCORE["auc_contrasts"]).iloc[0]
    assert found.loc["nri", ["model", "reference"]].tolist() == ["large", "small"]
    assert_allclose(
        found.loc["auc_difference", ["estimate", "lower", "p"]].astype(float),
        expected[["delta_auc", "lower", "p"]].astype(float),
    )
    for metric in ("nri", "idi"):
        r = reference("metrics")["reclassification"]["competing_days"][0]["ipcw_score_weights"]
        assert found.estimate[metric] == pytest.approx(r[metric])
    gains = result.contents.scores.query("metric == 'ipa'").estimate
    assert found.estimate["mean_ipa_difference"] == pytest.approx(gains.diff().iloc[1])


def test_a_time_becomes_a_yes_no_outcome_and_delong_matches_r():
    study = {
        "data": {"patients": RISKS, "time_unit": "days"},
        "events": {"death": {"time": "death_days", "status": "death", "within": "5y"}},
        "predict": {"event": "death"},
        "models": {
            n: {"kind": "supplied_risks", "risks": f"death_{n}_5y"} for n in ("small", "large")
        },
        "validation": {"folds": 0, "cutoffs": 0.396},
    }
    result, roc = colocast.run(study), reference("metrics")["roc"]
    assert result.tables["flow"].iloc[-1].tolist() == [
        "development",
        "followed for under 5 years",
        14,
        915,
    ]
    delong = score(result, "apparent", "delong", "comparisons")
    assert_allclose(
        [delong.estimate, delong.p], [roc["large_minus_small"][k] for k in ("difference", "p")]
    )
    known = RISKS[(RISKS.death == 1) | (RISKS.death_days > 5 * YEAR)]
    died = known[(known.death == 1) & (known.death_days <= 5 * YEAR)]
    sensitivity = score(result, "apparent", "sensitivity", "classification", model="large")
    assert sensitivity.estimate == pytest.approx((died.death_large_5y > 0.396).mean())


@pytest.mark.parametrize(
    ("change", "options", "expected"),
    [
        ({"risk": 37.0}, {"horizons": "3y"}, "outside the valid range of 0 to 1"),
        ({"risk": np.nan}, {"horizons": "3y"}, "no value"),
        ({"event": 2}, {"horizons": "3y"}, "neither yes/no nor 1/0"),
        ({}, {}, "Say how far ahead the risks look"),
    ],
)
def test_a_bad_table_of_risks(change, options, expected):
    table = pd.DataFrame(
        {"time": RISKS.death_days, "event": RISKS.death, "risk": RISKS.death_large_3y}
    )
    for name, value in change.items():
        table.loc[3, name] = value
    with pytest.raises(InputError, match=expected):
        colocast.validate_risks(table, time_unit="days", **options)


@pytest.fixture(scope="module")
def full():
    plan = {"folds": 3, "shuffled_control": True}
    return colocast.run(colon_study(validation=plan, report={"groups": ["treatment"]}))


def test_subgroups_are_scored_on_their_own_patients(full):
    rows = score(full, "cross_validation", "auc", "subgroups", landmark="0y").set_index("group")
    young = (colon().age <= 61).sum()
    assert rows.patients.to_dict() == {
        "61 or less": young,
        "over 61": 929 - young,
        "female": 445,
        "male": 484,
    }
    assert rows.estimate.between(0.58, 0.75).all()


def test_the_shuffled_control_has_no_skill(full):
    auc = score(full, "cross_validation", "auc", "shuffled_control")
    assert abs(auc.estimate.mean() - 0.5) < 0.05


def test_scores_over_time_pass_through_the_named_horizons(full):
    keys = {"landmark": "1y", "horizon": "3y"}
    assert len(score(full, "cross_validation", "auc", "over_time", landmark="1y")) == 6
    assert (
        score(full, "cross_validation", "brier", "over_time", **keys).estimate
        == score(full, "cross_validation", "brier", **keys).estimate
    )


def test_the_description_matches_outside_calculations(full):
    table, tables, r = colon(), full.tables, reference("nonparametric")
    tests = tables["cohort"].drop_duplicates("predictor").set_index("predictor").p
    assert tests["sex"] == pytest.approx(
        stats.chi2_contingency(pd.crosstab(table.sex, table.first_cause)).pvalue
    )
    assert tests["age"] == pytest.approx(
        stats.kruskal(*(own for _, own in table.groupby("first_cause").age)).pvalue
    )
    gray = tables["group_tests"].query("test == 'Gray'").chisq.item()
    assert gray == pytest.approx(r["gray_test"]["treatment"]["chisq"][0])
    curve = tables["group_curves"].query(
        "group == 'observation' and curve == 'recurrence' and days == @YEAR"
    )
    assert curve.estimate.item() == pytest.approx(
        r["aalen_johansen"]["by_treatment"]["observation"]["cause1"]["cif"][1]
    )
    y = {"time": table.first_days, "event": table.first_cause == 1}
    crude = tables["univariable"].query("event == 'recurrence' and predictor == 'age'").estimate
    assert_allclose(crude, np.exp(colocast.CoxRegression().fit(table[["age"]], y).coef_))


def test_univariable_odds_ratios_by_hand(yes_no_study):
    # 30 of 50 exposed die and 10 of 50 others: odds 3/2 against 1/4.
    table = pd.DataFrame(
        {
            "x": np.repeat([1, 1, 0, 0], [30, 20, 10, 40]),
            "died": np.repeat([1, 0, 1, 0], [30, 20, 10, 40]),
        }
    )
    result = colocast.run(yes_no_study(table, ["x"], {"folds": 2}))
    ratio = result.tables["univariable"].squeeze()
    error = np.sqrt(1 / 30 + 1 / 20 + 1 / 10 + 1 / 40)
    assert_allclose([ratio.estimate, ratio.upper], [6, 6 * np.exp(1.959964 * error)], rtol=1e-6)
    # Estimating a risk of 0.4 to within 0.05 takes 1.96² × 0.24 / 0.05² patients.
    assert result.tables["sample_size"].patients_needed.item() == 369


def test_an_effect_that_reverses_fails_the_proportional_hazards_check():
    rng = np.random.default_rng(0)
    x, steady = rng.integers(2, size=(2, 1500))
    days = YEAR * rng.weibull(np.where(x, 0.7, 1.6))
    table = pd.DataFrame(
        {
            "id": range(1500),
            "x": x,
            "steady": steady,
            "days": days.clip(max=1200),
            "had": days < 1200,
        }
    )
    study = colon_study(
        table,
        events={"recurrence": {"time": "days", "status": "had"}},
        predict=AT_ENTRY | {"predictors": ["x", "steady"]},
    )
    p = colocast.run(study).tables["proportional_hazards"].set_index("predictor").p
    assert p["x"] < 1e-10 < 0.01 < p["steady"]


def test_the_written_equation_reproduces_the_risks():
    result = colocast.run(
        colon_study(
            predict={"predictors": ["age", "sex"]}, models={"m": COX | {"baseline": "shared"}}
        )
    )
    terms = {"age − 61": 9, "sex = male": 1, "(age − 61) × s": 18, "(sex = male) × s": 2, "s": 2}
    equation = result.tables["equation_m"]
    linear = (
        (equation.coefficient * (equation.term.map(terms) - equation.centre))
        .groupby(equation.part)
        .sum()
    )
    hazards = result.tables["baseline_m"].query("landmark == '2y'")[linear.index] * np.exp(linear)
    event_free = (1 - hazards.sum(axis=1)).cumprod().shift(fill_value=1)
    risk = (
        result.models["m"]
        .predict({"age": 70, "sex": "male"}, landmarks="2y", horizons="3y")
        .risk[0]
    )
    assert (event_free * hazards.recurrence).sum() == pytest.approx(risk)
