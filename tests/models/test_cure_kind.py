"""The cure model through a study file: R's estimates, histories, and the stated rules."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from studies import COX, colon_study, prepared
from support import YEAR, colon, reference

import colocast
from colocast import InputError
from colocast.report.sections import comparisons, write_document

CURE = {"kind": "multistate_cure"}
PREDICTORS = ["treatment", "age", "sex", "more_than_4_nodes"]
COLUMNS = {
    "treatment": {"levels": ["observation", "levamisole_5fu", "levamisole"]},
    "age": {"per": 10},
}
PATIENT = {"treatment": "levamisole_5fu", "age": 60, "sex": "male", "more_than_4_nodes": "no"}
PARTS = {
    "not_being_cured": "not_cured_logit",
    "recurrence_if_not_cured": "not_cured_to_recurrence",
    "death_without_recurrence": "cured_to_death",
    "death_after_recurrence": "recurrence_to_death",
}
OCCUPANCY = [
    "event_free",
    "alive_after_recurrence",
    "death_after_recurrence",
    "death_without_recurrence",
]


def study(table=None, predict=(), **keys):
    predict = {"predictors": PREDICTORS} | dict(predict)
    table = colon() if table is None else table
    return colon_study(table, models={"m": CURE | keys}, columns=COLUMNS, predict=predict)


@pytest.fixture(scope="module")
def result():
    return colocast.run(study())


def states(model, patient, landmark, horizon):
    table = model.predict_states(patient, landmarks=landmark, horizons=horizon)
    return table.set_index("quantity")


def test_the_ratios_their_errors_and_aic_are_the_references(result):
    direct = reference("cure")["colon"]["fits"]["weibull_same_hazard"]["direct"]
    for part, name in PARTS.items():
        rows = result.effects[result.effects.measure.str.endswith("ratio")].query(
            f"part == {part!r}"
        )
        terms = ["lev5fu", "lev", "age10", "sex", "node4"]
        assert_allclose(
            np.log(rows.estimate), [direct["estimates"][name][t] for t in terms], atol=1e-5
        )
        errors = [direct["standard_errors"][name][term] for term in terms]
        assert_allclose(np.log(rows.upper / rows.lower) / 3.92, errors, rtol=0.01)
    aic = result.tables["constraints_m"].set_index("death_hazards").aic
    assert aic["same"] == pytest.approx(2 * (direct["parameters"] - direct["loglik"]))
    assert aic.drop("same").isna().all()


@pytest.mark.parametrize("baseline", ["weibull", "cox"])
@pytest.mark.parametrize("constraint", ["proportional", "same_baseline", "separate"])
def test_what_colon_cannot_identify_gives_no_numbers(baseline, constraint):
    with pytest.raises(
        InputError, match=r'cannot identify.*Try `death_hazards = "same"`.*38 deaths'
    ):
        colocast.run(study(baseline=baseline, death_hazards=constraint))


def test_states_sum_to_one_agree_with_the_risks_and_cure_grows_with_time(result):
    model = result.models["m"]
    found = [states(model, PATIENT, at, "3y") for at in ("0y", "1y", "5y")]
    assert_allclose([own.estimate[OCCUPANCY].sum() for own in found], 1)
    cured = [own.estimate["cured"] for own in found]
    assert cured[0] == pytest.approx(1 / (1 + np.exp(0.05023 - 0.72132 - 0.04574)), abs=1e-4)
    assert cured[0] < cured[1] < 0.95 < cured[2] < 1
    risks = model.predict(PATIENT, landmarks="1y", horizons="3y").risk
    assert_allclose(
        risks, [found[1].estimate[OCCUPANCY[1:3]].sum(), found[1].estimate[OCCUPANCY[3]]], 1e-5
    )
    with pytest.raises(InputError, match=r"were followed for 8\.7y"):
        states(model, PATIENT, "8y", "3y")


def simulate(n, seed):
    """Constant hazards; a recurrence is seen only until a last check, and death for longer."""
    rng = np.random.default_rng(seed)
    x = rng.integers(2, size=n)
    recurs = np.where(rng.random(n) < 0.4 + 0.2 * x, rng.exponential(1 / 0.7, n), np.inf)
    dies = rng.exponential(1 / 0.05, n)
    recurs[recurs > dies] = np.inf
    dies = np.where(recurs < dies, recurs + rng.exponential(1 / 0.5, n), dies)
    check = np.minimum(dies, np.where(rng.random(n) < 0.3, 0.5, 12))
    times = {"recurrence_days": np.minimum(recurs, check), "death_days": np.minimum(dies, 12)}
    table = pd.DataFrame(times) * YEAR
    return table.assign(id=range(n), x=x, recurrence=recurs <= check, death=dies <= 12)


def test_the_risk_of_death_given_each_kind_of_history_is_that_of_simulated_patients():
    predict = {"event": "death", "predictors": ["x"], "landmarks": "2y", "horizons": "2y"}
    keys = {"data": {"simulated": True}, "models": {"m": CURE}, "predict": predict}
    model = colocast.run(colon_study(simulate(6000, 1), **keys)).models["m"]
    new = simulate(40_000, 2).query("death_days > 2 * @YEAR")
    risks = model.predict_states(new).query("quantity == 'overall_survival'").set_index(new.index)
    new = new.assign(risk=1 - risks.estimate, died=new.death & (new.death_days <= 4 * YEAR))
    histories = new.groupby(
        [risks.note.str.contains(word) for word in ("given the", "last checked")]
    )
    assert len(histories) == 3
    assert_allclose(histories.risk.mean(), histories.died.mean(), atol=0.025)
    assert histories.risk.mean().is_monotonic_increasing
    # A finished record's last check tells of the future, so a risk must not depend on it.
    stale = new.query("not recurrence and recurrence_days < @YEAR").head(20)
    found, checked = model.predict(stale), model.predict(stale.assign(recurrence_days=9 * YEAR))
    assert found.risk.tolist() == checked.risk.tolist()
    assert found.note.str.contains("since then is not allowed for").all()
    why = model.explain(new[new.recurrence & (new.recurrence_days < YEAR)].head(1))
    gap = (why.risk - why.average)[0]
    assert why.set_index("predictor").contribution["recurrence"] == pytest.approx(gap, abs=0.03)


def test_a_history_counts_only_up_to_the_landmark(result):
    model, recurred = result.models["m"], PATIENT | {"recurrence": 1, "recurrence_days": 500}
    numbers = ["estimate", "lower", "upper"]
    before, unknown = (states(model, own, "1y", "3y")[numbers] for own in (recurred, PATIENT))
    assert_frame_equal(before, unknown, check_exact=True)
    after = states(model, recurred, "2y", "1y")
    # The reference's Weibull for death after recurrence, from 230.5 days after it to a year later.
    hazard = (
        0.425924
        * np.exp(0.289825 + 0.209472)
        * np.diff((np.array([230.5, 595.75]) / YEAR) ** 0.998105)
    )
    assert after.estimate["overall_survival"] == pytest.approx(np.exp(-hazard.item()), abs=1e-4)
    assert after.upper["cured"] == 0
    with pytest.raises(InputError, match="recurrence without its time"):
        states(model, PATIENT | {"recurrence": 1}, "2y", "1y")


def test_the_rules_for_awkward_histories_are_stated(result):
    assert "In 7 patients, a recurrence on the day of death" in result.models["m"].summary().method
    assert result.tables["transitions_m"].patients[:2].sum() == pytest.approx(929)
    late = colon().query("recurrence == 1 and recurrence_days > 5 * @YEAR")
    model = colocast.run(study(cured_after="5y")).models["m"]
    assert f"{len(late)} patients recurred later" in model.summary().cautions[0]
    assert np.isnan(states(model, PATIENT, "0y", "1y").estimate["cured"])


def test_without_deaths_after_recurrence_survival_is_not_made_up():
    table = colon().assign(
        death=lambda t: t.death * (1 - t.recurrence), death_days=lambda t: t.recurrence_days
    )
    result = colocast.run(study(table))
    found = states(result.models["m"], PATIENT, "1y", "3y")
    assert np.isnan(found.estimate["overall_survival"])
    assert "no training patient died after" in found.note["overall_survival"]
    assert 0.5 < found.estimate["cured"] < 1
    assert write_document(result.contents).charts
    with pytest.raises(InputError, match="Nobody died after recurrence"):
        colocast.run(study(table.assign(death_days=colon().death_days), {"event": "death"}))


def test_short_follow_up_is_not_called_cure():
    table = colon()
    for event in ("recurrence", "death"):
        table[event] *= table[f"{event}_days"] <= 900
        table[f"{event}_days"] = table[f"{event}_days"].clip(upper=900)
    short = study(table, {"landmarks": "0y", "horizons": "2y", "predictors": ["age"]})
    model = colocast.run(short).models["m"]
    assert "too short to speak of cure" in model.summary().cautions[0]
    cured = states(model, PATIENT, "0y", "1y").loc["cured"]
    assert "too short" in cured.note
    assert np.isnan(cured.estimate)


def test_a_level_without_deaths_is_flagged_and_the_rest_is_fitted():
    table = colon().assign(rare=lambda t: (t.id % 20 == 0) & ~(t.death.eq(1) & t.recurrence.eq(0)))
    result = colocast.run(study(table, {"predictors": [*PREDICTORS, "rare"]}))
    ratios = result.effects[result.effects.measure.str.endswith("ratio")]
    blank = ratios[ratios.estimate.isna()]
    assert blank[["part", "predictor"]].to_numpy().tolist() == [
        ["death_without_recurrence", "rare"]
    ]
    notes = (
        result.models["m"]
        .predict([PATIENT | {"rare": own} for own in (False, True)], None, "0y", "1y")
        .note
    )
    assert notes.str.contains("to estimate every effect").tolist() == [False, False, True, True]


def test_parts_and_screening_choose_the_predictors():
    table = colon().assign(noise=lambda t: t.id % 2)
    keys = {"screen": 0.01, "parts": {"death": ["age"]}, "recurrence_time_effect": True}
    result = colocast.run(study(table, {"predictors": [*PREDICTORS, "noise"]}, **keys))
    assert result.models["m"].predictors == ("treatment", "age", "more_than_4_nodes")
    used = result.effects.groupby("part").predictor.unique().map(list)
    assert used["death_without_recurrence"] == ["age"]
    assert used["death_after_recurrence"][-1] == "time_to_recurrence"


def test_it_is_compared_with_a_landmark_model_on_the_same_folds_and_drawn():
    models = {"cox": COX, "m": CURE | {"baseline": "cox", "bootstrap": 20}}
    result = colocast.run(study() | {"models": models, "validation": {"folds": 3}})
    gap = result.tables["comparisons"].query("metric == 'mean_ipa_difference'")
    assert abs(gap.estimate.item()) < 0.02
    (section,) = (own for own in write_document(result.contents).sections if own.key == "cure")
    panels = [panel for block in section.blocks for panel in getattr(block, "panels", ())]
    assert len(panels) == 8
    for panel in panels:
        ax = panel(Figure().add_subplot())
        assert ax.has_data() or ax.texts


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        (
            {"events": {"recurrence": {"time": "recurrence_days", "status": "recurrence"}}},
            "one `terminal`",
        ),
        ({"columns": {"age": {"known_from": "1y"}}}, "settled at time zero"),
        (
            {"models": {"m": CURE | {"parts": {"death_if_cured": ["age"]}}}},
            "share their predictors",
        ),
    ],
)
def test_a_study_that_the_model_cannot_serve_is_refused(changes, expected):
    with pytest.raises(InputError, match=expected):
        prepared(study() | changes)


def test_times_in_whole_years_give_much_the_same_chance_of_cure(result):
    table = colon()
    for column in ("recurrence_days", "death_days"):
        table[column] = (table[column] / YEAR).round() * YEAR
    declared = study(table)
    declared["data"]["time_rounding"] = "none"
    coarse = colocast.run(declared)
    exact, found = (own.tables["cure_chance_m"].all_patients[0] for own in (result, coarse))
    assert found == pytest.approx(exact, abs=0.02)
    assert "(up to 183 days)" in coarse.models["m"].summary().method


def test_a_transition_with_one_event_has_a_constant_hazard():
    table = colon()
    free = table.recurrence == 0
    last = table.death_days[free].idxmax()
    table.loc[free, "death"] = (table.index[free] == last).astype(int)
    model = colocast.run(study(table, parts={"death": []})).models["m"]
    hazard = states(model, PATIENT, "0y", "1y").estimate["hazard_of_death_if_cured"]
    assert hazard == pytest.approx(YEAR / table.recurrence_days.sum(), rel=1e-3)
    assert "constant baseline hazard" in model.summary().method


@pytest.mark.parametrize("baseline", ["weibull", "cox"])
def test_a_time_of_death_that_stops_at_recurrence_is_refused(baseline):
    table = colon().assign(death_days=lambda t: t.recurrence_days)
    with pytest.raises(InputError, match="must run on past a recurrence"):
        colocast.run(study(table, baseline=baseline))


def test_parts_do_not_excuse_a_study_without_predictors():
    with pytest.raises(InputError, match="No predictors are named"):
        prepared(study(predict={"predictors": []}, parts={"death": []}))


def slow_group():
    """Group `a` recurs at a low, rising rate until follow-up ends. Group `b` has a plateau."""
    rng, n = np.random.default_rng(0), 600
    slow = np.arange(n) < 150
    fast = np.where(rng.random(n) < 0.5, rng.exponential(1, n), np.inf)
    recurs = np.where(slow, 30 * rng.exponential(1, n) ** 0.7, fast)
    dies = np.minimum(rng.exponential(20, n), recurs + rng.exponential(2, n))
    end = np.minimum(dies, np.where(slow, 5, 12))
    times = pd.DataFrame({"recurrence_days": np.minimum(recurs, end), "death_days": end}) * YEAR
    group = np.where(slow, "a", "b")
    return times.assign(id=range(n), group=group, recurrence=recurs < end, death=dies == end)


def test_cure_that_cannot_be_told_from_slow_recurrence_is_left_empty():
    table, predict = slow_group(), {"predictors": ["group"], "landmarks": "0y", "horizons": "4y"}
    keys = {"data": {"simulated": True}, "models": {"m": CURE}, "predict": predict}
    result = colocast.run(colon_study(table, **keys))
    model = result.models["m"]
    for group in "ab":
        found = states(model, {"group": group}, "0y", "4y")
        assert found.loc["cured", ["estimate", "lower", "upper"]].isna().all()
        assert "cannot tell cure from slow recurrence" in found.note["cured"]
    observed = table.query("group == 'a'").eval("recurrence and recurrence_days < 1461").mean()
    assert model.predict({"group": "a"}).risk[0] == pytest.approx(observed, abs=0.02)
    assert result.effects.query("part == 'not_being_cured'").estimate.isna().all()
    assert "no such events" not in " ".join(model.summary().cautions)
    (section,) = (own for own in write_document(result.contents).sections if own.key == "cure")
    words = " ".join(getattr(block, "text", "") for block in section.blocks)
    assert "gives no chance of cure" in words
    assert "patients are cured" not in words
    for panel in (panel for block in section.blocks for panel in getattr(block, "panels", ())):
        panel(Figure().add_subplot())

    told = replace(model, fitted=replace(model.fitted, tells_cure=True))
    cured = [states(told, {"group": group}, "0y", "4y").loc["cured"] for group in "ab"]
    assert ["may recur after follow-up ended" in row.note for row in cured] == [True, False]
    assert [np.isnan(row.estimate) for row in cured] == [True, False]


def test_a_level_in_which_nobody_recurs_is_cured():
    table = colon().assign(rare=lambda t: (t.id % 10 == 0) & t.recurrence.eq(0))
    model = colocast.run(study(table, parts={"cure": ["rare"]})).models["m"]
    assert states(model, PATIENT | {"rare": True}, "0y", "1y").estimate["cured"] > 0.95


@pytest.fixture(scope="module")
def cox_of_death():
    predict = {"event": "death", "landmarks": ["0y", "2y", "5y"], "horizons": "2y"}
    return colocast.run(study(predict=predict, baseline="cox", bootstrap=20))


def test_cox_baselines_give_no_survival_beyond_follow_up_after_recurrence(cox_of_death):
    model, patient = cox_of_death.models["m"], PATIENT | {"recurrence": 1, "recurrence_days": 10}
    recurred = colon().query("recurrence == 1")
    fifth = (recurred.death_days - recurred.recurrence_days).nlargest(5).min() / YEAR
    assert model.fitted.after_recurrence.years == np.floor(4 * fifth) / 4
    found = states(model, patient, "4y", ["1y", "4y"]).loc["overall_survival"]
    assert found.estimate.isna().tolist() == [False, True]
    assert found.note.str.contains("so this is not known").tolist() == [False, True]
    earlier, risk = (model.predict(patient, None, "5y", time).iloc[0] for time in ("23m", "2y"))
    assert risk.upper == 1
    assert "is an extrapolation" in risk.note
    assert risk.risk > earlier.risk


def test_a_probability_of_zero_has_limits_from_the_patients_then_at_risk():
    table = colon().assign(death=lambda t: t.death * ((t.recurrence == 1) | (t.death_days > 366)))
    model = colocast.run(study(table, baseline="cox", bootstrap=20)).models["m"]
    found = states(model, PATIENT, "0y", "1y").loc["death_without_recurrence"]
    at_risk = (table.recurrence_days >= YEAR).sum() // 5 * 5
    assert found.estimate == 0
    young, old = (
        states(model, PATIENT | {"age": age}, "0y", "1y").upper["death_without_recurrence"]
        for age in (30, 80)
    )
    assert young == pytest.approx(1.96**2 / (at_risk + 1.96**2), rel=1e-3)
    assert old > 5 * young
    assert "no such event was seen" in found.note


def test_without_other_deaths_their_hazard_is_that_of_half_a_death():
    result = colocast.run(study(colon().assign(death=lambda t: t.death * t.recurrence)))
    model = result.models["m"]
    assert "saw no death without a recurrence" in model.summary().cautions[0]
    found, person_years = states(model, PATIENT, "0y", "1y"), colon().recurrence_days.sum() / YEAR
    assert "died without" in found.note["death_without_recurrence"]
    assert found.estimate["hazard_of_death_if_cured"] == pytest.approx(0.5 / person_years, rel=0.01)
    # The exact 97.5% limit of a Poisson count of 0 is 3.69.
    assert found.upper["death_without_recurrence"] > 3.69 / person_years
    notes = result.effects.query("part == 'death_without_recurrence'").note
    assert set(notes) == {"not estimable: no such event was seen"}


def test_being_free_of_recurrence_is_credited_with_the_lower_risk_of_death(cox_of_death):
    model, alive = cox_of_death.models["m"], colon().query("death_days > 2 * @YEAR")
    free = alive.query("recurrence_days > 2 * @YEAR")
    gap = np.diff([model.predict(own, landmarks="2y").risk.mean() for own in (alive, free)]).item()
    for patients in (free[::12], free[::12][PREDICTORS]):
        why = model.explain(patients, landmark="2y")
        means = why.groupby("predictor").contribution.mean()
        assert means["recurrence"] == pytest.approx(gap, abs=0.01)
        assert means[PREDICTORS].abs().max() < 0.01
        assert means.sum() == pytest.approx((why.risk - why.average).mean())


def test_the_report_says_which_model_knew_of_a_recurrence():
    keys = {"models": {"cox": COX, "m": CURE}, "validation": {"folds": 2}}
    result = colocast.run(study(predict={"event": "death", "landmarks": ["0y", "2y"]}) | keys)
    words = {
        own.key: " ".join(getattr(block, "text", "") for block in own.blocks)
        for own in write_document(result.contents).sections
    }
    sentence = "read any recurrence before the landmark"
    assert any(sentence in getattr(own, "text", "") for own in comparisons.write(result.contents))
    for key in ("answer", "methods"):
        assert sentence in words[key]
        assert "alive, with or without recurrence" in words[key]


def test_last_seen_stands_for_an_empty_time_of_recurrence():
    table = colon().assign(seen=lambda t: t.death_days)
    keys = {"data": {"last_seen": "seen"}, "models": {"m": CURE}}
    model = colocast.run(colon_study(table, predict={"predictors": PREDICTORS}, **keys)).models["m"]
    patient = PATIENT | {"recurrence": 0}
    empty = states(model, patient | {"recurrence_days": None, "seen": 60}, "2y", "1y")
    assert_frame_equal(empty, states(model, patient | {"recurrence_days": 60}, "2y", "1y"))
    assert "last checked before the landmark" in empty.note["cured"]
