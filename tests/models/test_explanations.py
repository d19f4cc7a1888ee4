"""Importance, minimal depth, partial dependence and profiles, on cohorts with known answers."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from studies import COX, QUICK_FOREST, colon_study, prepared
from support import YEAR, colon

import colocast
from colocast import InputError
from colocast.models.landmark_forest.importance import minimal_depths


@pytest.fixture(scope="module")
def planted():
    """`nodes` drives recurrence and `age` death. The noise has many more distinct values."""
    rng, n = np.random.default_rng(0), 2000
    table = pd.DataFrame({"nodes": rng.integers(2, size=n), "age": rng.integers(4, size=n)})
    table = table.assign(smooth=rng.normal(size=n), hospital=rng.choice(list("abcdefghijkl"), n))
    rates = (0.05, 0.1 * np.exp(table.nodes), 0.03 * np.exp(0.7 * table.age))
    times = np.array([rng.exponential(YEAR / rate, n) for rate in rates])
    events = {
        name: {"time": "days", "status": "cause", "value": code, "terminal": code == 2}
        for code, name in ((1, "recurrence"), (2, "death"))
    }
    return colocast.run(
        colon_study(
            table.assign(
                id=table.index, days=times.min(axis=0).clip(max=3000), cause=times.argmin(axis=0)
            ),
            events=events,
            predict={"predictors": list(table)},
            models={"forest": QUICK_FOREST | {"n_estimators": 100}, "cox": COX},
            report={"explain": True},
        )
    )


@pytest.mark.parametrize(
    ("event", "driver"), [("recurrence", "nodes"), ("death_without_recurrence", "age")]
)
def test_the_true_predictor_ranks_above_noise(planted, event, driver):
    importance = planted.tables["importance"].query("event == @event").set_index("predictor")
    assert importance.estimate[driver] > 5 * importance.estimate[["smooth", "hospital"]].abs().max()
    assert (
        planted.tables["minimal_depth"]
        .query("event == @event")
        .set_index("predictor")
        .depth.idxmin()
        == driver
    )


def test_minimal_depth_agrees_with_walking_each_tree(planted):
    forest = planted.models["forest"].fitted.forest

    def walk(root, node, depth):
        if not forest.left_child[node]:
            return [(None, depth)]
        left = root + int(forest.left_child[node])
        return [
            (forest.feature[node], depth),
            *walk(root, left, depth + 1),
            *walk(root, left + 1, depth + 1),
        ]

    trees = [walk(root, root, 0) for root in forest.tree_start[:-1]]
    expected = [
        [
            min((d for f, d in tree if f == feature), default=max(d for _, d in tree))
            for tree in trees
        ]
        for feature in range(5)
    ]
    assert_allclose(minimal_depths(forest), np.mean(expected, axis=1))


def test_partial_dependence_finds_the_true_risks(planted):
    others = 0.03 * np.exp(0.7 * np.arange(4))
    true = [
        np.mean(rate / (rate + others) * (1 - np.exp(-3 * (rate + others))))
        for rate in (0.1, 0.1 * np.e)
    ]
    for _, own in planted.tables["partial_dependence"].groupby("model"):
        assert_allclose(own.query("predictor == 'nodes'").risk, true, atol=0.04)
        assert np.ptp(own.query("predictor == 'smooth'").risk) < 0.06


def test_a_profile_is_a_patient_who_is_typical_in_all_else():
    result = colocast.run(
        colon_study(profiles={"worse": {"positive_nodes": 12, "extent": "Contiguous"}})
    )
    patient = {"age": 61, "sex": "male", "treatment": colon().treatment.mode()[0]}
    risks = result.models["cox"].predict(
        patient | {"positive_nodes": 12, "extent": "contiguous"}, horizons="3y"
    )
    ends = (
        result.tables["profiles"]
        .query("days == 3 * @YEAR")
        .sort_values("event", ascending=False, kind="stable")
    )
    assert_allclose(ends.risk, risks.risk)


@pytest.mark.parametrize(
    ("profile", "expected"),
    [
        ({"nodes": 3}, "no predictor"),
        ({"age": "NA"}, "no value"),
        ({"extent": "T5"}, "unknown level"),
    ],
)
def test_a_faulty_profile(profile, expected):
    with pytest.raises(InputError, match=rf"profiles\.odd.*{expected}"):
        prepared(colon_study(profiles={"odd": profile}))


def test_a_predictor_without_effect_contributes_almost_nothing(planted):
    why = planted.models["cox"].explain({"nodes": 1, "age": 1, "smooth": 0.2, "hospital": "a"})
    shares = why.set_index("predictor").contribution
    # Half have nodes, whose risks are near 0.48 against 0.22.
    assert shares["nodes"] == pytest.approx(0.13, abs=0.03)
    assert abs(shares["smooth"]) < 0.005


def test_a_marker_is_one_variable():
    visits = pd.DataFrame({"id": colon().id, "day": 0, "cea": colon().positive_nodes})
    study = colon_study(
        markers={"file": visits, "time": "day", "columns": ["cea"]}, predict={"predictors": ["age"]}
    )
    why = colocast.run(study).models["cox"].explain(colon().iloc[[4]], visits)
    assert why.predictor.tolist() == ["age", "cea"]
    assert why.contribution.sum() == pytest.approx(why.risk[0] - why.average[0])
    assert why.contribution[1] > 0.2


def test_later_news_does_not_distort_the_other_contributions():
    study = colon_study(
        predict={"event": "death", "predictors": ["age", "positive_nodes", "recurrence"]},
        columns={"recurrence": {"known_from": "recurrence_days"}},
    )
    alive = colon().query("death_days > 2 * @YEAR")
    why = colocast.run(study).models["cox"].explain(alive, landmark="2y")
    shares = why.pivot(index="id", columns="predictor", values="contribution")
    assert_allclose(shares.mean(), 0, atol=0.015)
    recurred = (alive.recurrence.eq(1) & alive.recurrence_days.le(2 * YEAR)).to_numpy()
    assert (shares.recurrence[recurred] > 0.3).all()
    assert (shares.recurrence[~recurred] < -0.05).all()
    assert (shares.positive_nodes[alive.positive_nodes.to_numpy() >= 10] > 0).all()


def test_contributions_average_zero_with_markers_and_are_zero_before_a_value_is_known():
    table = colon()
    visits = pd.DataFrame({"id": table.id, "day": 0, "cea": table.positive_nodes**2})
    study = colon_study(
        markers={"file": visits, "time": "day", "columns": ["cea"]},
        predict={"predictors": ["treatment", "sex"]},
        columns={"sex": {"known_from": "1y"}},
    )
    why = colocast.run(study).models["cox"].explain(table, visits, landmark="0y")
    assert_allclose(why.groupby("predictor").contribution.mean(), 0, atol=0.005)
    assert_allclose(why.query("predictor == 'sex'").contribution, 0, atol=1e-12)


def test_a_profile_beyond_every_patient_is_flagged():
    notices = prepared(colon_study(profiles={"old": {"age": 120}, "usual": {"age": 60}})).notices
    assert [note.split(":")[0] for note in notices if "extrapolation" in note] == ["[profiles.old]"]


def test_partial_dependence_stays_within_the_observed_years():
    table = colon().assign(year=lambda t: 1994 + t.id % 7)
    study = colon_study(table, predict={"predictors": ["year"]}, report={"explain": True})
    years = colocast.run(study).tables["partial_dependence"].value
    assert years.tolist() == list(range(1994, 2001))
