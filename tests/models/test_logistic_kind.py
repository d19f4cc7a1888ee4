"""The `logistic` kind through small studies: its refusals, flags, equation and report."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from scipy.special import expit, logit
from studies import colon_study, prepared, yes_no_study
from support import colon

import colocast
from colocast import InputError
from colocast.analysis.associations import spline_knots, univariable
from colocast.numerics.splines import spline_basis
from colocast.report.document import TextTable
from colocast.report.sections import effects, equation
from colocast.validation.predictions import Predictions
from colocast.validation.scoring import CORE_METRICS, Scorer

SPLINES = {"age": 4, "bmi": 3}


def true_risk(table):
    grade = table.asa.map({"I": 0, "II": 0.6, "III": 1.4})
    return expit(-2.4 + 0.05 * (table.age - 68) + 0.02 * (table.bmi - 26) ** 2 + grade)


def patients(n=1200, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "age": rng.normal(68, 10, n).round(),
            "bmi": rng.normal(26, 4, n).round(1),
            "asa": rng.choice(["I", "II", "III"], n),
            "noise": rng.normal(size=n),
        }
    )
    return table.assign(died=(rng.random(n) < true_risk(table)).astype(int))


def study(table, columns=(), validation=(), imputations=0, **model):
    return {
        "data": {"patients": table, "imputations": imputations},
        "columns": dict(columns),
        "events": {"death": {"status": "died"}},
        "predict": {"event": "death", "predictors": list(table.columns.drop("died"))},
        "models": {"m": {"kind": "logistic", **model}},
        "validation": {"folds": 0, **dict(validation)},
        "report": {"explain": False},
    }


def with_gaps(table):
    return table.assign(
        bmi=table.bmi.mask(table.index % 9 == 0), age=table.age.mask(table.index % 14 == 0)
    )


@pytest.fixture(scope="module")
def result():
    columns = {"age": {"missing_level": True}}
    return colocast.run(study(with_gaps(patients()), columns, (), 3, splines=SPLINES, select="aic"))


@pytest.fixture(scope="module")
def model(result):
    return result.models["m"]


def test_the_selected_model_needs_only_what_it_kept(model):
    assert model.fitted.needs(("age", "bmi", "asa", "noise")) == ("age", "bmi", "asa")
    cohort = model.read(with_gaps(patients(30)))[2]
    kept = replace(cohort, values={name: cohort.values[name] for name in ("age", "bmi", "asa")})
    question = model.fitted.task.first_question
    assert np.isfinite(model.fitted.predict_risk(kept, [question])).all()
    assert any("imputed" in note.text for note in model.fitted.notes(kept, question.landmark))


def test_risks_are_shrunk_about_the_observed_mean_and_odds_ratios_are_not(result, model):
    table, fitted = patients(), model.fitted
    assert 0.8 < fitted.shrinkage.factor < 1
    assert_allclose(fitted.coef[1:], fitted.shrinkage.factor * fitted.estimates.coef[1:])
    assert result.predictions["m"][-1].risks.mean() == pytest.approx(table.died.mean())
    shrunk, plain = (colocast.run(study(table, shrink=own)) for own in (True, False))
    assert_frame_equal(shrunk.effects, plain.effects, rtol=1e-5)
    assert "not shrunk" in shrunk.contents.models["m"].summary.method


def test_effects_are_pooled_over_imputations(result, model):
    assert "Rubin" in result.contents.models["m"].summary.method
    single = [effect.estimate for effect in model.summary().effects if effect.predictor == "asa"]
    pooled = result.effects.query("predictor == 'asa'").estimate
    assert_allclose(pooled, single, rtol=0.1)
    assert not np.allclose(pooled, single)


def test_a_saved_model_gives_each_patient_the_same_bits_alone(model, tmp_path):
    model.save(tmp_path / "m.colocast")
    loaded, table = colocast.load(tmp_path / "m.colocast"), with_gaps(patients(70, 1))
    together = model.predict(table)[["risk", "lower", "upper"]]
    assert ((together.lower < together.risk) & (together.risk < together.upper)).all()
    for place in (0, 9, 33, 69):
        assert_array_equal(
            loaded.predict(table.iloc[[place]])[list(together)], together.iloc[[place]]
        )
    assert repr(loaded.summary()) == repr(model.summary())


@pytest.mark.parametrize("coef", [np.zeros(3), np.full(9, np.nan)])
def test_a_damaged_state_is_refused(model, coef):
    with pytest.raises(ValueError, match="coefficient"):
        replace(model.fitted, coef=coef)


def test_the_equation_gives_the_risks(model):
    written, table = model.fitted.equation(model.schema), patients(60, 2)
    table.loc[:9, "age"] = np.nan
    terms = {
        name: spline_basis(table[name].to_numpy(), np.array(knots)) @ written["coefficients"][name]
        for name, knots in written["knots"].items()
    }
    age = np.nan_to_num(terms["age"], nan=written["if_missing"]["age"])
    log_odds = (
        written["intercept"] + age + terms["bmi"] + table.asa.map(written["coefficients"]["asa"])
    )
    assert_allclose(expit(log_odds), model.predict(table).risk, rtol=1e-10)


def test_the_nomograms_points_give_the_risks(result, model):
    rows = result.tables["nomogram_m"]
    scales, risks = rows.query("scale != 'risk'"), rows.query("scale == 'risk'")
    assert scales.points.max() == pytest.approx(100)
    drawn = dict(
        list(
            scales.groupby("predictor")
            .sample(80, replace=True, random_state=0)
            .groupby("predictor")
        )
    )
    table = pd.DataFrame({name: own.value.to_numpy() for name, own in drawn.items()})
    total = sum(own.points.to_numpy() for own in drawn.values())
    line = np.polyfit(risks.points, logit(risks.value.astype(float)), 1)
    assert (table.age == "unknown").any()
    predicted = model.predict(table.replace({"unknown": None}).assign(noise=0)).risk
    assert_allclose(expit(np.polyval(line, total)), predicted, rtol=1e-9)


def test_the_nomogram_is_drawn_from_those_points_without_overlaps(result):
    ax = Figure(figsize=(7, 5), layout="constrained").subplots()
    result.plot.nomogram(ax=ax).figure.draw_without_rendering()
    drawn = {text.get_text(): text.get_position()[0] for text in ax.texts}
    levels = result.tables["nomogram_m"].query("predictor == 'asa'")
    assert_allclose([drawn[level] for level in levels.value], levels.points)
    boxes = [text.get_window_extent() for text in ax.texts]
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)
    assert "vs 68" in result.plot.spline(ax=Figure().subplots(), predictor="age").get_ylabel()


def test_the_report_has_both_kinds_of_odds_ratio_the_steps_and_the_equation(result):
    blocks = [*effects.write(result.contents), *equation.write(result.contents, "m")]
    blocks += [inner for block in blocks for inner in getattr(block, "blocks", ())]
    coefficients, ratios, steps = (block for block in blocks if isinstance(block, TextTable))
    assert ratios.header[2:] == ["Univariable", "Multivariable", "p, overall", "p, curve"]
    assert all("(" in row[2] for row in ratios.rows if "unknown" not in row[0])
    assert steps.rows[1][:2] == ["Dropped", "Noise"]
    assert coefficients.rows[0][0] == "Intercept"
    assert {"splines_m", "nomogram_m"} <= {getattr(block, "name", "") for block in blocks}


@pytest.mark.parametrize(
    ("column", "splines"), [({}, {}), ({}, {"age": 4}), ({"per": 1}, {}), ({"per": 10}, {"age": 4})]
)
def test_a_model_of_one_predictor_has_its_univariable_odds_ratio(column, splines):
    table = patients()[["age", "died"]]
    ready = prepared(study(table, {"age": column}, splines=splines, shrink=False))
    summary = (
        ready.study.models["m"].fit(ready.cohort, ready.study.task).summary(ready.cohort.schema)
    )
    crude = univariable(ready.design.development, ["age"], ["death"], spline_knots([summary]))
    contrast = {None: "74 vs 61", 1: "per 1", 10: "78 vs 68"}[column.get("per")]
    assert crude.contrast[0] == summary.effects[0].contrast == contrast
    assert crude.lower[0] == pytest.approx(summary.effects[0].lower)


def test_separation_is_corrected_and_flagged():
    table = patients(400)
    table.loc[table.query("died == 0").index[:8], "asa"] = "IV"
    result = colocast.run(study(table, (), {"folds": 3, "bootstrap": 10}, shrink=False))
    assert result.tables["refits"].failed.tolist() == [0]
    assert "asa (IV). This is separation" in " ".join(result.contents.models["m"].summary.cautions)
    ratios = result.effects.query("measure == 'odds_ratio'")
    assert ratios[ratios.note.str.contains("Firth")].contrast.tolist() == ["IV vs I"]
    risks = result.models["m"].predict(table.drop(columns="died"))
    assert_array_equal(risks.note.str.contains("Firth"), table.asa == "IV")
    assert risks.risk.min() > 0.001
    assert risks.risk.mean() == pytest.approx(table.died.mean())


@pytest.mark.parametrize("absent", ["I", "III"])
def test_a_level_that_a_fold_lacks_gets_no_odds_ratio_and_no_exported_coefficient(absent):
    table = patients(400)
    ready, lacking = prepared(study(table, shrink=False)), (table.asa == absent).to_numpy()
    task, fold = ready.study.task, ready.design.development[~lacking]
    fitted = ready.study.models["m"].fit(fold.cohort, task)
    adjusted = pd.DataFrame(fitted.summary(fold.cohort.schema).effects)
    for found in (adjusted, univariable(fold, ["asa"], ["death"])):
        ratios = found.query("predictor == 'asa' and measure == 'odds_ratio'")
        assert ratios.estimate.isna().tolist() == [absent == "I", True]
    assert absent not in fitted.equation(fold.cohort.schema)["coefficients"]["asa"]


def test_a_dependency_within_a_fold_or_resample_does_not_stop_the_study():
    table = patients(400)
    table["twin"] = table.noise + (table.index == 3)
    table.loc[5, "asa"] = "IV"
    result = colocast.run(study(table, (), {"folds": 3, "bootstrap": 10}, shrink=False))
    assert result.tables["refits"].failed.tolist() == [0]


@pytest.mark.parametrize(
    ("change", "model", "expected"),
    [
        ({"died": 0}, {}, "same outcome|no events"),
        ({"died": lambda t: t.died.mask(t.index == 4)}, {}, "column 'died'.*row 5"),
        (
            {"noise": lambda t: t.index % 3 + 0.5},
            {"splines": {"noise": 4}},
            "'noise' has too few distinct",
        ),
        ({}, {"splines": {"age": [0.4, 0.6, 0.8]}}, "'age' has too few distinct values around"),
        ({"sum": lambda t: t.age + 2 * t.bmi}, {}, "collinear: 'age', 'bmi' and 'sum'\\."),
        ({"ill": lambda t: t.asa != "I"}, {"select": "aic"}, "collinear: 'asa' and 'ill'\\."),
        ({}, {"splines": {"age": [70, 60, 80]}}, "increasing order"),
        ({}, {"splines": {"age": 2}}, "from 3 to 7"),
        ({}, {"entry_level": 0.1}, "needs `select"),
    ],
)
def test_what_cannot_be_fitted_is_named(change, model, expected):
    with pytest.raises(InputError, match=expected):
        colocast.run(study(patients(300).assign(**change), shrink=False, **model))


def test_times_are_refused_with_a_remedy(model):
    with pytest.raises(InputError, match="`within = "):
        colocast.run(colon_study(models={"m": {"kind": "logistic"}}))
    with pytest.raises(InputError, match="horizon"):
        model.predict(patients(3), horizons="1y")


def test_a_model_may_keep_nothing():
    table = patients(300)[["noise", "died"]]
    result = colocast.run(study(table, (), {"bootstrap": 3}, select="forward", entry_level=0.001))
    assert_allclose(result.predictions["m"][-1].risks, table.died.mean())
    assert "kept no predictor" in result.contents.models["m"].summary.cautions[0]


@pytest.mark.parametrize("select", ["none", "aic", "forward"])
def test_the_bootstraps_shortcuts_change_nothing(select):
    ready = prepared(study(patients(500), splines=SPLINES, select=select))
    model, task, sample = ready.study.models["m"], ready.study.task, ready.design.development
    drawn, question = np.random.default_rng(1).integers(500, size=500), task.first_question
    fitted = model.fit(sample.cohort[drawn], task, seed=7)
    run = Predictions.of("bootstrap", fitted, sample.cohort, [question])
    assert_allclose(model.resampler(sample.cohort, task)(drawn, 7), run.risks[0], rtol=1e-6)
    inside, overall = Scorer(sample[drawn], question), Scorer(sample, question)
    expected = [
        inside.estimate(run[drawn], metric).value - overall.estimate(run, metric).value
        for metric in CORE_METRICS
    ]
    assert_allclose(overall.optimism(run, drawn), expected, atol=1e-8)


def test_the_limits_cover_the_true_risk():
    # The square of BMI makes the model the true one.
    def squared(table):
        return table.assign(bmi=(table.bmi - 26) ** 2)

    ready, new = prepared(study(squared(patients(8000)))), patients(200, 99)
    model, task = ready.study.models["m"], ready.study.task
    cohort, truth = prepared(study(squared(new))).cohort, true_risk(new).to_numpy()
    covered = []
    for first in range(0, 8000, 400):
        fitted = model.fit(ready.cohort[first : first + 400], task)
        lower, upper = fitted.predict_limits(cohort, [task.first_question])[:, :, 0]
        covered.append((lower < truth) & (truth < upper))
    assert 0.9 < np.mean(covered) < 0.995


def test_collinear_predictors_are_found_although_one_has_gaps():
    table = colon().assign(months=lambda t: (12 * t.age).where(t.id % 10 > 0))
    study = yes_no_study(table, models={"m": {"kind": "logistic", "predictors": ["age", "months"]}})
    with pytest.raises(InputError, match="collinear: 'age' and 'months'"):
        colocast.check(study)
