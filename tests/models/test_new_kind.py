"""A new kind costs one file and its line in the registry. This file holds one, and uses it."""

import json
from dataclasses import dataclass

import numpy as np
import pytest
from pandas.testing import assert_frame_equal
from studies import COX, colon_study
from support import colon

import colocast
from colocast.core.contract import FittedModel, RiskModel
from colocast.core.results import Curves, Effect, Note, Summary
from colocast.data.outcomes import Outcome
from colocast.models.registry import KINDS
from colocast.numerics.arrays import Floats


@dataclass(frozen=True)
class FittedHalves(FittedModel):
    column: str
    cut: float
    rates: Floats

    def _incidence(self, cohort, days):
        rates = self.rates[(cohort.values[self.column] > self.cut).astype(int), :, None]
        total = rates.sum(axis=1, keepdims=True)
        return rates / total * -np.expm1(-total * days)

    def predict_risk(self, cohort, questions):
        for question in questions:
            self.task.check(question, self.causes)
        risks = self._incidence(cohort, np.array([own.horizon.days for own in questions]))
        return risks[:, [self.causes.index(own.event) for own in questions], range(len(questions))]

    def predict_curves(self, cohort, landmark):
        days = self.task.curve_days
        return Curves(self.causes, days, self._incidence(cohort, days))

    def notes(self, cohort, landmark):
        return [Note("taken as low", np.isnan(cohort.values[self.column]))]

    def summary(self, schema):
        ratio = self.rates[1, 0] / self.rates[0, 0]
        effect = Effect(self.task.event, self.column, "high vs low", "", "hazard_ratio", ratio)
        return Summary("Each half had constant hazards.", ("is a toy.",), (effect,))


class Halves(RiskModel):
    """Constant hazards for those above a cut in the first predictor, and for the others."""

    kind = "halves"
    title = "Two halves"
    assumes = "Constant hazards"
    read_through = "One ratio"
    fitted_type = FittedHalves

    cut: float
    shortcut: bool = False

    def fit(self, cohort, task, *, seed=0, jobs=1):
        column, outcome = self.predictor_names(task)[0], Outcome.of(cohort, task)
        high, size = cohort.values[column] > self.cut, len(outcome.causes) + 1
        halves = (outcome[~high], outcome[high])
        rates = [np.bincount(own.cause, minlength=size)[1:] / own.days.sum() for own in halves]
        return FittedHalves(task, outcome.causes, column, self.cut, np.array(rates))

    def resampler(self, cohort, task):
        def risks(drawn, seed):
            return self.fit(cohort[drawn], task).predict_risk(cohort, task.questions((task.event,)))

        return risks if self.shortcut else None

    def importance(self, fitted, cohort, seed=0, jobs=1):
        row = {"event": fitted.task.event, "predictor": fitted.column, "estimate": 0.1}
        return {"importance": [row]}


TOY = {"kind": "halves", "cut": 4, "predictors": ["positive_nodes"]}
PATIENT = {"positive_nodes": 9}


@pytest.fixture(scope="module", autouse=True)
def _registered():
    KINDS["halves"] = f"{__name__}:Halves"
    yield
    del KINDS["halves"]


@pytest.fixture(scope="module")
def result():
    cox = COX | {"predictors": ["positive_nodes"]}
    study = colon_study(
        models={"toy": TOY, "cox": cox, "both": {"kind": "average", "of": ["toy", "cox"]}},
        data={"imputations": 2},
        predict={"landmarks": ["0y", "1y"], "horizons": "3y"},
        validation={"folds": 3},
        report={"explain": True},
        profiles={"many": PATIENT},
    )
    return colocast.run(study)


@pytest.fixture(scope="module")
def folder(result, tmp_path_factory):
    return result.save(tmp_path_factory.mktemp("results")).parent


def high_rates():
    high = colon().query("positive_nodes > 4")
    return np.bincount(high.first_cause)[1:] / high.first_days.sum()


def test_it_is_validated_and_reported(result, folder):
    auc = result.performance.query("model == 'toy' and validation == 'cross_validation'")
    assert auc.query("metric == 'auc'").lower.iloc[0] > 0.55
    page = (folder / "report.html").read_text(encoding="utf-8")
    for words in ("Each half had constant hazards.", "The two halves is a toy.", "leans most on"):
        assert words in page


def test_effects_that_it_cannot_pool_over_imputations_are_kept_as_fitted(result):
    low = colon().query("not positive_nodes > 4")
    ratio = high_rates()[0] / (low.recurrence.sum() / low.first_days.sum())
    assert result.effects.query("model == 'toy'").estimate.tolist() == [pytest.approx(ratio)]
    assert "Rubin" not in result.contents.models["toy"].summary.method


@pytest.mark.parametrize("name", ["toy", "both"])
def test_it_is_saved_loaded_explained_and_given_a_card(result, folder, name):
    model = colocast.load(folder / f"models/{name}.colocast")
    assert_frame_equal(model.predict(PATIENT), result.models[name].predict(PATIENT))
    why = model.explain(PATIENT)
    assert why.contribution.item() == pytest.approx(why.risk.item() - why.average.item())
    card = json.loads(json.dumps(model.card(), allow_nan=False))
    assert [own["label"] for own in card["predictors"]] == ["Positive nodes"]
    assert card["offers"] == ["curves", "explain", "plan"]
    subject = "The model includes “toy”, which" if name == "both" else "The model"
    assert card["about"]["cautions"][-1] == f"{subject} is a toy."


def test_its_own_risks_and_notes_reach_the_table(folder):
    model, rates = colocast.load(folder / "models/toy.colocast"), high_rates()
    expected = rates / rates.sum() * (1 - np.exp(-rates.sum() * 3 * 365.25))
    assert model.predict(PATIENT, landmarks="0y").risk.tolist() == pytest.approx(expected)
    notes = model.predict({"positive_nodes": None}).note
    assert {note.split("; ")[0] for note in notes} == {"taken as low"}


def test_its_shortcut_gives_the_same_bootstrap_when_a_question_cannot_be_scored():
    study = colon_study(
        models={"slow": TOY, "quick": TOY | {"shortcut": True}},
        predict={"landmarks": "0y", "horizons": ["10d", "3y"]},
        validation={"folds": 0, "bootstrap": 5},
    )
    rows = colocast.run(study).performance.query("validation == 'bootstrap'")
    slow, quick = (rows[rows.model == name].estimate.to_numpy() for name in ("slow", "quick"))
    assert np.isnan(slow[0])
    np.testing.assert_allclose(quick, slow)


def test_a_fit_that_fails_is_reported_with_its_models_name(monkeypatch):
    def refuse(*_, **__):
        raise colocast.InputError("No cut will do.")

    monkeypatch.setattr(Halves, "fit", refuse)
    study = colon_study() | {"models": {"cox": COX, "toy": {"kind": "halves", "cut": 60}}}
    with pytest.warns(colocast.InputWarning, match=r"Model “toy” .*No cut will do"):
        assert list(colocast.run(study).models) == ["cox"]
