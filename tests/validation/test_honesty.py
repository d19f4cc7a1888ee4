"""Cross-validation must not leak, must find real skill, and must be repeatable."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from studies import COLON_PREDICTORS, COX, QUICK_FOREST, colon_study, prepared, simulated_study
from support import YEAR, colon, shared_file

import colocast
from colocast import metrics
from colocast.core.resampling import assign_folds
from colocast.validation.pooled import pooled_concordance
from colocast.validation.predictions import Predictions
from colocast.validation.scoring import Scorer

TUNED_FOREST = {
    "kind": "landmark_forest",
    "n_estimators": 40,
    "min_samples_leaf": [5, 60],
    "max_features": 2,
}
FIVE_FOLDS = {"folds": 5}


def rows(result, metric, validation="cross_validation", event="recurrence"):
    table = result.performance
    return table[
        (table.metric == metric) & (table.validation == validation) & (table.event == event)
    ]


def test_shuffled_predictors_score_as_chance_at_every_landmark():
    # Tiny leaves would learn each patient by heart if any of their rows leaked.
    by_heart = {"min_samples_leaf": 3, "max_cuts": 62, "max_features": 5, "recalibrate": False}
    models = {"cox": COX, "recalibrated": QUICK_FOREST, "forest": QUICK_FOREST | by_heart}
    scores = []
    for seed in range(6):
        table = colon()
        shuffled = table[COLON_PREDICTORS].sample(frac=1, random_state=seed, ignore_index=True)
        table[COLON_PREDICTORS] = shuffled
        result = colocast.run(colon_study(table, models=models, validation=FIVE_FOLDS))
        scores.append(rows(result, "auc").assign(error=lambda t: (t.upper - t.lower) / 3.92))
    means = (
        pd.concat(scores).groupby(["model", "landmark", "horizon"])[["estimate", "error"]].mean()
    )
    # Folds share training data, which adds up to a factor of two to the variance under the null.
    assert (abs(means.estimate - 0.5) < 3 * means.error * np.sqrt(2 / len(scores))).all()
    assert (rows(result, "auc", "apparent").query("model == 'forest'").estimate > 0.7).all()


def test_changing_held_out_outcomes_leaves_their_predictions_identical():
    table = colon().assign(fold=lambda t: t.id % 3)
    changed, held_out = table.copy(), (table.fold == 0).to_numpy()
    outcomes = ["recurrence_days", "recurrence", "death_days", "death"]
    changed.loc[held_out, outcomes] = table.loc[held_out, outcomes].to_numpy()[::-1]
    models = {"cox": COX | {"splines": {"age": 4}}, "forest": TUNED_FOREST}
    before, after = (
        colocast.run(colon_study(each, models=models, validation={"fold_column": "fold"}))
        for each in (table, changed)
    )
    for name in models:
        first, second = before.predictions[name][0].risks[0], after.predictions[name][0].risks[0]
        assert_array_equal(first[held_out], second[held_out])
        assert not np.array_equal(first[~held_out], second[~held_out])


def test_held_out_predictors_do_not_reach_the_imputer_or_the_knots():
    table = colon().assign(fold=lambda t: t.id % 2)
    watched = ((table.fold == 0) & table.positive_nodes.isna()).to_numpy()
    changed = table.copy()
    changed.loc[(table.fold == 0) & ~watched, ["age", "positive_nodes"]] += 20
    models = {"cox": COX | {"splines": {"age": 4}}}
    first, second = (
        colocast.run(colon_study(each, models=models, validation={"fold_column": "fold"}))
        .predictions["cox"][0]
        .risks[0, watched]
        for each in (table, changed)
    )
    assert watched.any()
    assert_array_equal(first, second)


def test_a_model_without_predictors_scores_exactly_chance():
    result = colocast.run(
        colon_study(models={"m": COX | {"predictors": []}}, validation=FIVE_FOLDS)
    )
    for metric in ("auc", "c_index", "c_index_harrell", "c_index_uno"):
        assert_allclose(rows(result, metric).estimate, 0.5)
    # Its risk is the training folds' own average, but for Efron's handling of ties.
    assert_allclose(rows(result, "ipa").estimate, 0, atol=1e-4)
    assert result.tables["pooled_concordance"].landmark_alone.min() > 0.58


def test_the_pooled_limits_count_a_patient_once():
    # Four landmarks a day apart repeat each patient, which would halve an interval drawn by row.
    times = {"landmarks": ["0d", "1d", "2d", "3d"], "horizons": "3y"}
    models = {"cox": COX | {"time_varying": []}, "forest": QUICK_FOREST}
    result = colocast.run(colon_study(predict=times, models=models, validation={"folds": 2}))
    pooled = pooled_concordance(
        {name: runs[0] for name, runs in result.predictions.items()},
        prepared(colon_study()).outcome,
        result.contents.task,
        resamples=200,
        seed=1,
    )
    analytic = rows(result, "c_index_harrell").query("landmark == '0d'")
    assert_allclose([r["upper"] - r["lower"] for r in pooled], analytic.upper - analytic.lower, 0.2)


def test_both_models_reach_most_of_the_true_skill_on_simulated_patients():
    development, new = (colocast.simulate_cohort(20_000, seed=seed) for seed in (1, 2))
    forest = {
        "kind": "landmark_forest",
        "n_estimators": 100,
        "max_features": 4,
        "min_samples_leaf": 40,
    }
    study = simulated_study(development, models={"cox": COX, "forest": forest})
    models = colocast.run(study).models
    followed = new.patients[new.patients.years > 0]
    event = followed.status.map({"censored": 0, "relapse": 1}).fillna(2).astype(int)
    labels = metrics.label_outcomes(followed.years, event, 3)
    best = metrics.ipa(labels, new.true_risk("relapse", 0, 3)[followed.index]).value
    for model in models.values():
        risks = model.predict(followed, landmarks="0y", horizons="3y").query("event == 'relapse'")
        assert metrics.ipa(labels, risks.risk.to_numpy()).value > 0.8 * best > 0
        assert risks.note.str.contains("simulated").all()


def test_the_same_seed_gives_the_same_numbers_for_any_jobs():
    study = colon_study(models={"cox": COX, "forest": TUNED_FOREST}, validation={"folds": 2})
    one, many = colocast.run(study, jobs=1), colocast.run(study, jobs=7)
    assert_frame_equal(one.performance, many.performance, check_exact=True)
    for name in one.models:
        assert one.models[name].to_bytes() == many.models[name].to_bytes()
    assert not one.performance.equals(colocast.run(study | {"seed": 2}).performance)


def test_repeats_do_not_narrow_the_intervals():
    once, often = (
        rows(colocast.run(colon_study(validation={"folds": 5, "repeats": repeats})), "auc")
        for repeats in (1, 4)
    )
    assert not np.allclose(once.estimate, often.estimate)
    assert_allclose(often.upper - often.lower, once.upper - once.lower, rtol=0.1)


def test_folds_are_balanced_and_keep_bootstrap_copies_together():
    ready = prepared(colon_study())
    folds = assign_folds(ready.cohort, ready.outcome, 5, seed=0)
    counts = pd.crosstab(ready.outcome.cause, folds)
    assert (counts.max(axis=1) - counts.min(axis=1) <= 2).all()
    drawn = np.random.default_rng(0).integers(929, size=929)
    folds = assign_folds(ready.cohort[drawn], ready.outcome[drawn], 5, seed=0)
    assert (pd.Series(folds).groupby(drawn).nunique() == 1).all()


def test_the_reference_risk_comes_from_the_training_fold():
    # Fold 0 has 10 events in 20 and fold 1 has 5, so each is referred to the other's 1/4 or 1/2.
    # Reference Brier: (10 * 9/16 + 10 * 1/16 + 20 * 1/4) / 40 = 9/32. A risk of 1/2 scores 1/4.
    had = np.r_[np.arange(20) < 10, np.arange(20) < 5]
    table = pd.DataFrame({"id": range(40), "days": np.where(had, 5, 20), "had": had, "x": 1})
    events = {"recurrence": {"time": "days", "status": "had"}}
    task = {"predictors": ["x"], "landmarks": "0d", "horizons": "10d"}
    ready = prepared(colon_study(table, events=events, predict=task))
    questions = tuple(ready.study.task.questions(ready.design.events))
    run = Predictions(
        "cross_validation", questions, np.full((1, 40, 1), 0.5), np.arange(40)[None] // 20
    )
    scorer = Scorer(ready.design.development, questions[0])
    scores = {row["metric"]: row.get("estimate") for row in scorer.rows("m", run)}
    assert scores["ipa"] == pytest.approx(1 - 8 / 9)
    assert scores["observed_expected"] == pytest.approx(15 / 20)


def test_a_reason_stands_in_for_a_metric_that_cannot_be_trusted():
    result = colocast.run(
        colon_study(predict={"landmarks": ["3y", "5y"], "horizons": ["3m", "4y"]})
    )
    scores = rows(result, "auc", "apparent").set_index(["landmark", "horizon"])
    assert "10 are needed" in scores.note["5y", "3m"]
    assert "remaining uncensored" in scores.note["5y", "4y"]
    assert scores.estimate.isna().tolist() == (scores.note != "").tolist()
    assert scores.note["3y", "4y"] == ""


def test_censoring_weights_by_centre():
    # The centre with more events also loses more patients, so one censoring curve is biased.
    rng = np.random.default_rng(0)
    busy = np.arange(20_000) % 2
    event, lost = rng.exponential(YEAR / (0.1 + busy)), rng.exponential(YEAR / (0.05 + 1.5 * busy))
    table = pd.DataFrame({"id": range(len(busy)), "centre": busy, "had": event < lost})
    table["days"] = np.minimum(event, lost).clip(max=3000)
    study = colon_study(
        table,
        events={"recurrence": {"time": "days", "status": "had"}},
        predict={"predictors": ["centre"], "landmarks": "0y", "horizons": "1y"},
    )
    detected, by_centre = (
        rows(
            colocast.run(study | {"validation": {"folds": 0} | keys}),
            "observed_expected",
            "apparent",
        )
        for keys in ({}, {"censoring_by": "centre"})
    )
    assert by_centre.estimate.item() == pytest.approx(1, abs=0.02)
    assert detected.estimate.item() == pytest.approx(by_centre.estimate.item())


def test_a_real_cohort_with_zero_times_and_short_follow_up():
    study = colon_study(
        shared_file("data/tcga_colorectal.csv"),
        events={
            "progression": {"time": "progression_days", "status": "progression"},
            "death": {"time": "death_days", "status": "death", "terminal": True},
        },
        predict={"event": "progression", "predictors": ["age", "stage", "site", "mucinous"]},
        models={"cox": COX, "forest": QUICK_FOREST},
        validation=FIVE_FOLDS,
    )
    first = rows(colocast.run(study), "auc", event="progression").query("landmark == '0y'")
    assert (first.patients == 396).all()
    assert (first.estimate > 0.6).all()
