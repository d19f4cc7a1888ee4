"""The `response_forest` kind and its part of the report, on simulated cohorts."""

import re
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import f_oneway
from sklearn.metrics import roc_auc_score
from studies import colon_study, prepared

import colocast
from colocast import InputError
from colocast.core.resampling import derive_seed
from colocast.models.response_forest import ResponseForest
from colocast.models.response_forest.search import Anova, most_accurate_cutoff
from colocast.report.document import Paragraph
from colocast.report.sections import decisions, write_document

QUICK = {"max_splits": [1, 3], "forests": 20}


def noise(seed=0, features=68, patients=169, events=22):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(patients, features))).add_prefix("f")
    return table.assign(response=(rng.permutation(patients) < events).astype(int))


def planted():
    """Responders have small tumours, and mostly one site. `f1` has gaps."""
    table, rng = noise(features=8, events=40), np.random.default_rng(1)
    site = np.where(rng.random(169) < 0.1 + 0.5 * table.response, "low", "middle")
    return table.assign(
        study_mtv=np.exp(3 + rng.normal(size=169) - 1.8 * table.response),
        site=np.where(table.index < 3, "upper", site),
        f1=(table.f1 + table.response).mask(table.index % 7 == 0),
    )


def study(table, folds=0, **arguments):
    return {
        "data": {"patients": table, "simulated": True},
        "events": {"response": {"status": "response"}},
        "predict": {"event": "response", "predictors": [n for n in table if n != "response"]},
        "models": {"forest": {"kind": "response_forest", **QUICK, **arguments}},
        "validation": {"folds": folds},
        "report": {"explain": False},
    }


def fit(table, **arguments):
    ready = prepared(study(table, **arguments))
    return ready.study.models["forest"].fit(ready.cohort, ready.study.task), ready


@cache
def result():
    return colocast.run(study(planted(), folds=3), jobs=1)


def auc(table, model, validation):
    rows = table[(table.model == model) & (table.validation == validation)]
    return rows[rows.metric == "auc"].estimate.item()


def test_on_noise_the_honest_auc_is_chance_and_risks_stay_near_the_average():
    areas, spreads = [], []
    for seed in range(5):
        found = colocast.run(study(noise(seed), folds=3, compare=False, n_estimators=50))
        risks = found.models["forest"].predict(noise(99)).risk
        assert risks.between(0.005, 0.8).all()
        areas.append(auc(found.performance, "forest", "cross_validation"))
        spreads.append((risks - 22 / 169).abs().mean())
    # One cohort's AUC has a standard deviation of about 0.08.
    assert np.mean(areas) == pytest.approx(0.5, abs=0.09)
    assert np.median(spreads) < 0.01


def test_the_papers_procedure_flatters_itself_on_noise_and_says_so():
    table = noise()
    found = colocast.run(study(table, procedure="paper", max_splits=7, compare=False))
    assert auc(found.performance, "forest", "apparent") > 0.75
    assert found.models["forest"].predict(table).note.str.contains("too extreme").all()


def test_a_planted_signal_is_found_and_only_its_features_are_needed():
    model, table = result().models["forest"], planted()
    assert auc(result().performance, "forest", "cross_validation") > 0.85
    assert {"study_mtv", "site", "f1"} <= set(model.predictors) < set(table) - {"response"}
    risks = model.predict(table[list(model.predictors)])
    assert ((risks.lower > 0) & (risks.lower < risks.risk) & (risks.risk < risks.upper)).all()
    assert risks.risk.mean() == pytest.approx(40 / 169, abs=0.03)
    assert risks.note.str.contains("under 5 training").tolist() == (table.site == "upper").tolist()
    assert risks.note.str.contains("f1 was missing").tolist() == table.f1.isna().tolist()


def test_a_patient_without_features_is_told_that_the_risk_says_little():
    table = planted().head(2)
    table.loc[0, table.select_dtypes(float).columns] = np.nan
    notes = result().models["forest"].predict(table).note
    assert notes.str.contains("most predictors are missing").tolist() == [True, False]


def test_no_number_that_the_forest_learned_is_a_patients_own():
    fitted, values = result().models["forest"].fitted, planted()[["f1", "study_mtv"]].to_numpy()
    imputer = fitted.inputs.imputer
    pools = [matcher.pool_values for matcher in imputer.matchers]
    assert not np.isin(np.hstack([fitted.trees.cut.ravel(), imputer.typical, *pools]), values).any()


def test_the_screening_table_has_each_features_auc_among_those_with_a_value():
    rows = result().contents.tables()["roc_screening_forest"].set_index(["predictor", "level"])
    table = planted()
    known = table.dropna()
    assert rows.auc["f1", ""] == pytest.approx(roc_auc_score(known.response, known.f1))
    assert rows.auc["site", "low"] == pytest.approx(
        roc_auc_score(table.response, table.site == "low")
    )
    assert_array_equal(rows.kept, rows.p < 0.05)


def test_rivals_have_tables_of_their_own():
    tables = result().contents.tables()
    scores = tables["rivals_performance_forest"]
    assert set(tables["performance"].model) == {"forest"}
    assert set(scores.model) == {"forest", "paper’s procedure", "forward logistic", "volume alone"}
    for validation in ("apparent", "cross_validation"):
        assert auc(scores, "forest", validation) == auc(tables["performance"], "forest", validation)
    own_curve = roc_auc_score(planted().response, -planted().study_mtv)
    assert auc(scores, "volume alone", "apparent") == pytest.approx(own_curve)


def test_each_fold_is_judged_by_the_cutoff_that_was_learned_without_it():
    ready = prepared(study(planted(), folds=3))
    cohort, task, folds = ready.cohort, ready.study.task, ready.design.folds[0]
    positive = np.empty(169, bool)
    for fold in range(3):
        seed = derive_seed(ready.study.seed, 0, fold)
        own = ready.study.models["forest"].fit(cohort[folds != fold], task, seed=seed)
        risks = own.predict_risk(cohort[folds == fold], [task.first_question])
        positive[folds == fold] = risks[:, 0] > own.cutoff
    rows = result().contents.tables()["rivals_confusion_forest"]
    found = rows.query("model == 'forest' and validation == 'cross_validation'")
    found, responded = found.set_index("metric").estimate, planted().response == 1
    assert found["true_positives"] == (positive & responded).sum()
    assert found["specificity"] == pytest.approx(1 - positive[~responded].mean())


def test_the_forest_is_fitted_once_for_each_fold_whatever_the_jobs(monkeypatch):
    sizes, original = [], ResponseForest.fit

    def counted(self, cohort, task, **options):
        sizes.extend([len(cohort)] * (self.procedure == "calibrated"))
        return original(self, cohort, task, **options)

    expected = result().contents.tables()["rivals_confusion_forest"]
    monkeypatch.setattr(ResponseForest, "fit", counted)
    again = colocast.run(study(planted(), folds=3), jobs=2)
    assert len(sizes) == 4
    assert again.contents.tables()["rivals_confusion_forest"].equals(expected)
    assert again.models["forest"].to_bytes() == result().models["forest"].to_bytes()


def text_of(found):
    blocks = [block for own in write_document(found.contents).sections for block in own.blocks]
    return " ".join(block.text for block in blocks if isinstance(block, Paragraph))


def test_the_report_explains_the_gap_and_draws_the_search_and_the_trees():
    text = text_of(result())
    assert "The paper’s procedure has an apparent AUC of" in text
    assert "the gap between the two is overfitting" in text
    names = {chart.name for chart in write_document(result().contents).charts}
    assert {"rivals_roc_1", "forest_search_1", "trees_1_1"} <= names
    for name in ("forest_search", "search_trees", "tree"):
        assert getattr(result().plot, name)(Figure().subplots()).has_data()


def test_a_response_has_a_chance_and_not_a_risk():
    found = colocast.run(
        study(planted(), n_estimators=5, compare=False)
        | {"validation": {"folds": 0, "bootstrap": 3}, "report": {}}
    )
    opening, _, details = decisions.write(found.contents)
    assert "act whenever the chance is above" in opening.text
    assert "the observed chances, rounded" in details.blocks[1].footnotes[0]
    for name in ("decision_curve", "instability", "partial_dependence"):
        ax = getattr(found.plot, name)(Figure().subplots())
        labels = f"{ax.get_xlabel()} {ax.get_ylabel()}".lower()
        assert "chance" in labels
        assert "risk" not in labels
    gain = found.plot.performance(Figure().subplots(), metric="ipa")
    assert gain.get_title() == "Gain on the average chance"


@pytest.mark.parametrize("kind", ["response_forest", "logistic"])
def test_no_sentence_calls_a_response_a_risk(kind, tmp_path):
    table = planted().assign(year=lambda t: 2014 + np.arange(len(t)) % 3)
    plan = study(table, n_estimators=5) | {"report": {}}
    plan["predict"]["predictors"] = ["f0", "f1", "f2"]
    plan["validation"] = {"folds": 3, "bootstrap": 3, "update": "intercept"}
    plan["validation"]["holdout"] = {"column": "year", "after": 2015}
    if kind == "logistic":
        plan["models"] = {"forest": {"kind": kind}}
    found = colocast.run(plan, jobs=1)
    found.save(tmp_path)
    text = re.sub(r"<[^>]*>", " ", (tmp_path / "report.html").read_text(encoding="utf-8"))
    assert "the average chance" in text
    assert re.findall(r".{0,60}\b[Rr]isks?\b.{0,20}", text) == []
    notes = found.models["forest"].predict({"f0": 5, "f1": None, "f2": None}).note.item()
    assert "this prediction" in notes
    assert "risk" not in notes


def test_without_validation_or_a_volume_the_report_says_so():
    text = text_of(colocast.run(study(noise(features=4))))
    assert "nothing shows that the model works" in text
    assert "no comparison with tumour volume" in text


def test_when_nothing_passes_the_screen_the_best_feature_is_used():
    fitted, ready = fit(noise(features=5), screen=1e-9)
    assert fitted.needs(ready.study.task.predictors) == (f"f{fitted.screening.p.argmin()}",)
    assert "no feature with p < 1e-09" in fitted.summary(ready.cohort.schema).cautions[0]


@pytest.mark.parametrize("procedure", ["calibrated", "paper"])
def test_a_forest_that_never_splits_says_so(procedure, tmp_path):
    table = noise(features=1).assign(f0=np.arange(169) < 2).astype(int)
    found = colocast.run(study(table, procedure=procedure, compare=False))
    found.models["forest"].save(tmp_path / "m.colocast")
    model = colocast.load(tmp_path / "m.colocast")
    assert model.predict(table).risk.nunique() == 1
    assert "never split" in model.summary().cautions[0]
    assert text_of(found)


def test_a_feature_that_separates_the_outcomes_gives_no_certainty():
    table = noise(features=3)
    ready = prepared(study(table))
    # A study refuses such a column, but a fold can have one by chance.
    values = ready.cohort.values | {"f0": (table.f0 + 20 * table.response).to_numpy()}
    cohort, task = replace(ready.cohort, values=values), ready.study.task
    fitted = ready.study.models["forest"].fit(cohort, task)
    risks = fitted.predict_risk(cohort, [task.first_question])[:, 0]
    assert 0 < risks[table.response == 0].max() < 0.2
    assert 0.7 < risks[table.response == 1].min() <= risks.max() < 1


def test_the_anova_is_scipys_and_stops_at_the_first_step_without_a_gain():
    groups = np.random.default_rng(0).normal([[0], [1], [1.05], [3]], 1, (4, 100))
    anova = Anova(groups.mean(axis=1), groups.var(axis=1, ddof=1), 100)
    assert_allclose([anova.overall()["f"], anova.overall()["p"]], f_oneway(*groups))
    assert anova.choice() == 1


def test_the_papers_cutoff_makes_the_fewest_errors():
    # Above 0.35: both events and one false alarm, so F1 = 4/5. Above 0.55 is no more accurate.
    risk, outcome = np.arange(1, 7) / 10, np.array([0, 0, 0, 1, 0, 1]) == 1
    assert most_accurate_cutoff(risk, outcome) == pytest.approx((0.35, 0.8))


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"screen": 5}, "p value between 0 and 1"),
        ({"max_splits": []}, "Give a number"),
        ({"n_estimators": 0}, "n_estimators"),
        ({"volume": "site"}, "not a number among the predictors"),
    ],
)
def test_bad_arguments_are_refused(arguments, expected):
    with pytest.raises(InputError, match=expected):
        colocast.run(study(planted(), **arguments))


def test_a_time_to_an_event_is_refused():
    with pytest.raises(InputError, match="needs a yes/no outcome"):
        colocast.run(colon_study(models={"m": {"kind": "response_forest"}}))
