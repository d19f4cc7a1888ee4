"""Updating a model in newer patients, against R and against simulated truth."""

import hashlib
import tomllib

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy.special import logit
from studies import COX, QUICK_FOREST, colon_study, prepared, yes_no_study
from support import colon, gusto, reference

import colocast
from colocast import InputError
from colocast.report.sections import write_document

LOGISTIC = {"kind": "logistic", "splines": {"age": 3}, "shrink": False}


@pytest.fixture(scope="module")
def gusto_model():
    """R's own model, entered as an equation."""
    fit = reference("logistic")["model"]
    coef = dict(zip(fit["terms"], fit["coef"], strict=True))
    terms = {name: [v for t, v in coef.items() if t.rstrip("'") == name] for name in fit["knots"]}
    for name in ("sex", "killip", "mi_location", "previous_mi", "diabetes"):
        terms[name] = {own: coef.get(f"{name}={own}", 0) for own in gusto()[name].unique()}
    keys = {"intercept": coef["Intercept"], "coefficients": terms, "knots": fit["knots"]}
    study = {
        "data": {"patients": gusto().query("region <= 10").head(3000)},
        "columns": {"age": {"range": [0, 120]}, "systolic_bp": {"range": [0, 300]}},
        "events": {"death": {"status": "death_30d"}},
        "predict": {"event": "death"},
        "models": {"m": {"kind": "equation", **keys}},
        "validation": {"folds": 0},
        "report": {"explain": False},
    }
    return colocast.run(study).models["m"]


@pytest.mark.parametrize("method", ["intercept", "slope"])
def test_the_update_is_rs(gusto_model, method):
    known, later = reference("logistic")["external"], gusto().query("region > 10")
    result = colocast.validate(gusto_model, later, update=method)
    fitted = {
        name: own["estimate"]
        for name, own in known["as_fitted"].items()
        if isinstance(own, dict) and "estimate" in own
    }
    intercept, slope = fitted["calibration_intercept"], 1
    if method == "slope":
        intercept, slope = fitted["intercept_with_free_slope"], fitted["calibration_slope"]
    updated = result.models["model_updated"]
    risks = updated.predict(later).risk
    assert_allclose(logit(risks[:5]), intercept + slope * np.array(known["first_rows"]["lp"]), 1e-6)
    assert risks.mean() == pytest.approx(later.death_30d.mean())
    labels = result.performance.groupby("model").validation.unique()
    assert labels.map(list).to_dict() == {"model": ["external"], "model_updated": ["apparent"]}


def test_an_updated_logistic_model_exports_an_equation_with_its_risks(tmp_path):
    table = colon().assign(year=lambda t: 2000 + t.id % 3)
    plan = {"folds": 0, "holdout": {"column": "year", "after": 2001}, "update": "slope"}
    result = colocast.run(yes_no_study(table, models={"m": LOGISTIC}, validation=plan))
    result.save(tmp_path)
    texts = [(tmp_path / f"equations/{name}.toml").read_text() for name in result.models]
    entered = tomllib.loads("".join(texts))["models"]
    again = colocast.run(yes_no_study(table, models=entered, validation=plan | {"update": None}))
    assert table.positive_nodes.isna().any()
    for name, model in result.models.items():
        assert_allclose(again.models[name].predict(table).risk, model.predict(table).risk, 1e-10)
    charts = {chart.name: chart for chart in write_document(result.contents).charts}
    assert len(charts["updating_1"].panels) == 3
    drift = result.tables["drift"].query("model == 'm'")
    known = table[(table.death == 1) | (table.death_days >= 730.5)]
    died = (known.death.eq(1) & known.death_days.le(730.5)).groupby(known.year).mean()
    assert_allclose(drift.sort_values("period").observed, died)


def competing(n, ratios, seed, effect=0.7):
    """Constant hazards, so that every true risk is known."""
    rng = np.random.default_rng(seed)
    x = rng.standard_normal(n)
    rates = np.column_stack([0.15 * np.exp(effect * x), np.full(n, 0.05)]) * ratios
    times = np.column_stack([rng.uniform(0, 12, n), rng.exponential(1 / rates)])
    table = pd.DataFrame({"id": range(n), "x": x, "years": times.min(1), "cause": times.argmin(1)})
    total = rates.sum(axis=1, keepdims=True)
    return table, lambda years: rates / total * -np.expm1(-total * years)


def competing_study(table, model):
    columns = {"time": "years", "status": "cause"}
    events = {"relapse": columns | {"value": 1}, "death": columns | {"value": 2, "terminal": True}}
    predict = {"event": "relapse", "predictors": ["x"], "landmarks": ["0y", "1y"]}
    data = {"time_unit": "years", "simulated": True}
    return colon_study(table, data=data, events=events, predict=predict, models={"m": model})


@pytest.fixture(scope="module")
def old_model():
    return colocast.run(competing_study(competing(8000, [1, 1], 1)[0], COX)).models["m"]


@pytest.mark.parametrize(("method", "effect"), [("intercept", 0.7), ("slope", 0.35)])
def test_updated_competing_risks_come_near_the_new_truth(old_model, method, effect):
    table, truth = competing(20_000, [0.5, 1.6], 2, effect)
    result = colocast.validate(old_model, table, update=method)
    updated = result.models["model_updated"]
    for landmark, years in (("0y", 3), ("1y", 1), ("6m", 2)):
        old, new = (
            own.predict(table[["x"]], landmarks=landmark, horizons=f"{years}y").risk.to_numpy()
            for own in (old_model, updated)
        )
        assert (
            np.abs(new - truth(years).ravel()).mean()
            < 0.2 * np.abs(old - truth(years).ravel()).mean()
        )
    scores = result.performance.query("model == 'model_updated'")
    assert_allclose(scores.query("metric == 'calibration_intercept'").estimate, 0, atol=1e-6)
    if method == "slope":
        slopes = scores.query("metric == 'calibration_slope' and event == 'relapse'").estimate
        assert_allclose(slopes, 1, atol=0.1)


def test_updated_risks_rise_with_time_and_sum_to_at_most_one():
    model = colocast.run(competing_study(competing(2000, [1, 1], 1)[0], QUICK_FOREST)).models["m"]
    table = competing(2000, [4, 9], 2)[0]
    updated = colocast.validate(model, table, update="intercept").models["model_updated"]
    curves = updated.predict_curves({"x": [-9, 0, 2, 9]}, landmarks=["0y", "5m"])
    assert (curves.groupby(["id", "event", "landmark"]).risk.diff().dropna() >= -1e-15).all()
    assert curves.groupby(["id", "landmark", "horizon"]).risk.sum().max() <= 1 + 1e-12
    assert ((curves.lower <= curves.risk) & (curves.risk < curves.upper)).all()
    why = updated.explain(table.head(300)[["x"]])
    assert abs(why.contribution.mean()) < 0.03


def test_the_new_file_names_its_parent_which_is_left_untouched(old_model, tmp_path):
    table, parent = competing(1500, [0.5, 1], 2)[0], tmp_path / "old/cox.colocast"
    old_model.save(parent)
    before = parent.read_bytes()
    first = colocast.validate(parent, table, update="intercept")
    first.save(tmp_path / "new")
    child = tmp_path / "new/models/cox_updated.colocast"
    loaded = colocast.load(child)
    assert parent.read_bytes() == before
    assert loaded.updates[0].parent == hashlib.sha256(before).hexdigest()
    assert_frame_equal(loaded.predict(table[:9]), first.models["cox_updated"].predict(table[:9]))
    # A second update may not replace its own parent, whatever it is called.
    for name in (None, "cox"):
        second = colocast.validate(child, table, update="intercept", name=name)
        with pytest.raises(InputError, match="would be lost"):
            second.save(tmp_path / "new")
    twice = second.models["cox_updated"]
    assert len(twice.updates) == 2
    assert_allclose(twice.predict(table[:9]).risk, loaded.predict(table[:9]).risk, rtol=1e-6)


def test_what_too_few_events_bear_on_is_left_alone_and_says_so(old_model):
    table = competing(250, [1, 0.05], 3)[0]
    updated = colocast.validate(old_model, table, update="intercept").models["model_updated"]
    risks = updated.predict({"x": 0})
    assert (
        risks.note.str.contains("too few events to change").tolist()
        == (risks.event != "relapse").tolist()
    )
    with pytest.raises(InputError, match="needs 10 patients with relapse"):
        colocast.validate(old_model, table[:15], update="intercept")
    with pytest.raises(InputError, match="slope cannot be updated"):
        colocast.validate(old_model, table.assign(x=-table.x), update="slope")
    with pytest.raises(InputError, match="add the `holdout` or `external`"):
        prepared(colon_study(validation={"update": "slope"}))


def test_an_update_is_never_replaced_and_never_passes_for_validated(old_model, tmp_path):
    table = competing(800, [0.5, 1], 2)[0]
    first = colocast.validate(old_model, table, update="intercept")
    first.save(tmp_path)
    study = colocast.run(competing_study(table, COX))
    for other in (colocast.validate(old_model, table[9:], update="intercept"), study):
        with pytest.raises(InputError, match="would be lost"):
            other.save(tmp_path)
    again = colocast.validate(first.models["model_updated"], table[::-1], update="intercept")
    assert set(again.performance.validation) == {"apparent"}
    assert write_document(again.contents).title.startswith("Apparent")


def test_follow_up_that_is_too_short_is_flagged(old_model):
    table = competing(1500, [0.5, 1], 2)[0]
    short = table.assign(cause=table.cause * (table.years < 2.5), years=table.years.clip(upper=2.5))
    updated = colocast.validate(old_model, short, update="intercept").models["model_updated"]
    assert updated.predict({"x": 0}).note.str.contains("up to 1y, and is extrapolated").all()


def test_the_slopes_error_widens_short_horizons_no_more_than_long_ones(old_model):
    table = competing(400, [1, 1], 2)[0]
    updated = colocast.validate(old_model, table, update="slope").models["model_updated"]
    risks = updated.predict({"x": 0.3}, landmarks="0y", horizons=["2m", "1y"]).query(
        "event == 'relapse'"
    )
    short, long = logit(risks.upper) - logit(risks.lower)
    assert short < 1.3 * long


def test_an_update_that_cannot_be_made_leaves_the_studys_own_models():
    table = competing(800, [1, 1], 2)[0]
    study = competing_study(table, COX)
    study["validation"] = {"folds": 0, "external": {"patients": table[:15]}, "update": "intercept"}
    result = colocast.run(study)
    assert not any(name.endswith("_updated") for name in result.models)
    assert "No model was updated" in result.contents.notices[-1]
