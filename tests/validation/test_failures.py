"""A model that fails at any stage must not discard the rest of its study."""

import html
import threading
from dataclasses import dataclass

import cloudpickle
import numpy as np
import pandas as pd
import pytest
from cohort_factory import PREDICTORS, build_study, generate_cohort
from pandas.testing import assert_frame_equal

import colocast
from colocast.core.contract import FittedModel, RiskModel
from colocast.core.work import Workers
from colocast.errors import ClusterError
from colocast.models.landmark_cox import LandmarkCox
from colocast.models.registry import KINDS
from colocast.report.cautions import run_warnings, write_cautions
from colocast.report.page import write_page
from colocast.report.sections import write_document
from colocast.report.verdict import write_verdict
from colocast.study.model import Model
from colocast.validation.failures import CapturedError, run_isolated

pytestmark = pytest.mark.filterwarnings("ignore:Model “:colocast.InputWarning")

PATIENT_COUNT = 300
COHORT = generate_cohort(PATIENT_COUNT, seed=1, recurrence_rate=0.2)
# `penalty` marks the model whose methods the tests replace.
FAULTY = {"kind": "landmark_cox", "penalty": 0.5}
MODELS = {"faulty": FAULTY, "cox": {"kind": "landmark_cox", "predictors": ["stage", "cea"]}}


def run_study(models=MODELS, cohort=COHORT, **overrides):
    overrides = {"validation": {"folds": 3}} | overrides
    study = build_study(cohort, ["cox"], predict={"landmarks": "0y", "horizons": "3y"}, **overrides)
    return colocast.run(study | {"models": models}, jobs=1)


@pytest.fixture
def inject_error(monkeypatch):
    """Make a method of the faulty model raise `error` where `condition(*arguments)` holds."""

    def inject(method_name, condition=lambda *_: True, error=None):
        original = getattr(LandmarkCox, method_name)

        def method(self, *arguments, **options):
            if self.penalty == FAULTY["penalty"] and condition(*arguments):
                raise error or KeyError("injected")
            return original(self, *arguments, **options)

        monkeypatch.setattr(LandmarkCox, method_name, method)

    return inject


def lacks_first_patient(cohort, *_):
    return 0 not in cohort.origin


@pytest.fixture(scope="module")
def expected_scores():
    return run_study({"cox": MODELS["cox"]}).performance


def get_scores(result, model):
    return result.performance[result.performance.model == model].reset_index(drop=True)


def get_failures(result):
    return list(result.tables["failures"][["model", "stage"]].itertuples(index=False, name=None))


def test_a_failed_fit_leaves_the_other_models_scores_unchanged(inject_error, expected_scores):
    inject_error("fit")
    with pytest.warns(colocast.InputWarning, match="“faulty” could not be fitted.*KeyError"):
        result = run_study(validation={"folds": 3, "bootstrap": 2, "bootstrap_models": "faulty"})
    assert list(result.models) == ["cox"]
    assert_frame_equal(result.performance, expected_scores)
    assert get_failures(result) == [("faulty", "fit")]
    assert any("test_failures.py line" in warning for warning in run_warnings(result.contents))
    assert "“faulty” failed, and was not considered" in write_verdict(result.contents).choice


def test_a_failed_fold_gives_no_score_and_no_recommendation(
    inject_error, expected_scores, tmp_path
):
    inject_error("fit", lacks_first_patient, colocast.InputError("Level 'signet' is absent."))
    result = run_study()
    assert_frame_equal(get_scores(result, "cox"), expected_scores)
    scores = get_scores(result, "faulty").query("validation == 'cross_validation'")
    assert len(scores) > 0
    assert scores.estimate.isna().all()
    assert write_verdict(result.contents).recommended == ("cox",)
    assert not any("too few events," in text for text in write_cautions(result.contents, "cox"))

    page = html.unescape(result.save(tmp_path).read_text())
    assert "failed in 1 of 3 folds" in page
    assert "Level 'signet' is absent." in page
    assert pd.read_csv(tmp_path / "tables/failures.csv").stage.tolist() == ["cross_validation"]
    model = colocast.load(tmp_path / "models/faulty.colocast")
    assert model.record.validation_failed
    assert model.record.validation == "apparent"
    assert not result.models["cox"].record.validation_failed


def test_a_failed_fold_is_not_redeemed_by_a_holdout(inject_error):
    inject_error("fit", lacks_first_patient)
    cohort = COHORT.assign(year=np.arange(PATIENT_COUNT) % 3)
    plan = {"folds": 3, "holdout": {"column": "year", "after": 1}}
    verdict = write_verdict(run_study(cohort=cohort, validation=plan).contents)
    assert verdict.model == "cox"
    assert "faulty" not in verdict.recommended


def test_a_lone_model_with_a_failed_fold_gets_the_true_cause(inject_error):
    inject_error("fit", lacks_first_patient)
    contents = run_study({"faulty": FAULTY}).contents
    assert "none can be recommended" in write_verdict(contents).choice
    assert "There are too few events" not in write_page(contents).html


@pytest.mark.parametrize(
    ("method_name", "stage"),
    [
        ("with_intervals", "intervals"),
        ("refit", "imputation"),
        ("describe", "description"),
        ("importance", "explanation"),
        ("rivals", "rivals"),
        ("resampler", "bootstrap"),
    ],
)
def test_a_later_failure_keeps_the_model(inject_error, method_name, stage):
    inject_error(method_name)
    cohort = COHORT.assign(age=COHORT.age.mask(COHORT.index % 10 == 0))
    plan, report = {"folds": 2, "bootstrap": 1}, {"explain": stage == "explanation"}
    result = run_study(cohort=cohort, validation=plan, report=report)
    assert get_failures(result) == [("faulty", stage)]
    assert result.contents.is_recommendable("faulty")
    assert result.models["faulty"].predict(COHORT[:3]).risk.notna().all()
    assert ("faulty" in set(result.effects.model)) == (stage != "imputation")
    assert write_document(result.contents).sections


def test_a_failed_update_leaves_the_other_updates(monkeypatch):
    original = Model.to_bytes

    def to_bytes(self):
        if self.settings.penalty == FAULTY["penalty"]:
            raise TypeError("injected")
        return original(self)

    monkeypatch.setattr(Model, "to_bytes", to_bytes)
    external = generate_cohort(300, seed=2, recurrence_rate=0.3)
    plan = {"folds": 0, "external": {"patients": external}, "update": "intercept"}
    result = run_study(validation=plan)
    assert get_failures(result) == [("faulty", "serialization"), ("faulty", "update")]
    assert list(result.models) == ["faulty", "cox", "cox_updated"]
    assert write_verdict(result.contents).model == "cox"
    assert write_document(result.contents).sections


@pytest.mark.parametrize("invalid_risk", [np.nan, 1.5])
def test_invalid_risks_are_one_models_failure(monkeypatch, invalid_risk):
    @dataclass(frozen=True)
    class FittedConstant(FittedModel):
        predict_curves = notes = summary = None

        def predict_risk(self, cohort, questions):
            return np.full((len(cohort), len(questions)), invalid_risk)

    class Constant(RiskModel):
        kind, fitted_type = "constant", FittedConstant

        def fit(self, cohort, task, **_):
            return FittedConstant(task, (task.event,))

    monkeypatch.setitem(KINDS, "constant", Constant)
    result = run_study({"constant": {"kind": "constant"}, "cox": MODELS["cox"]})
    assert get_failures(result) == [("constant", "fit")]
    assert "outside the range 0 to 1" in result.contents.failures[0].cause


def test_an_average_is_fitted_without_its_failed_member(inject_error):
    inject_error("fit")
    models = MODELS | {"full": {"kind": "landmark_cox"}}
    models["three"] = {"kind": "average", "of": ["faulty", "cox", "full"]}
    models["two"] = {"kind": "average", "of": ["faulty", "cox"]}
    result = run_study(models, validation={"folds": 2})
    assert get_failures(result) == [("faulty", "fit"), ("two", "fit")]
    assert result.models["three"].fitted.names == ("cox", "full")
    assert any("“three” was fitted without “faulty”" in text for text in result.contents.notices)


def test_no_fitted_model_is_an_input_error(inject_error):
    inject_error("fit")
    with pytest.raises(colocast.InputError, match=r"(?s)Model 'a': KeyError.*Model 'b': KeyError"):
        run_study({"a": FAULTY, "b": FAULTY})


@pytest.mark.parametrize("method_name", ["fit", "with_intervals", "describe"])
@pytest.mark.parametrize("error_type", [KeyboardInterrupt, ClusterError])
def test_an_interrupt_or_a_lost_cluster_stops_the_run(inject_error, method_name, error_type):
    inject_error(method_name, error=error_type())
    with pytest.raises(error_type):
        run_study(validation={"folds": 0})


def test_an_unpicklable_task_fails_alone():
    class PicklingWorkers(Workers):
        def run(self, title, pieces):
            return super().run(title, cloudpickle.loads(cloudpickle.dumps(pieces)))

    lock = threading.Lock()
    tasks = {"locked": [lambda _: lock.locked()], "plain": [lambda _: 1, lambda _: 2]}
    results = run_isolated(PicklingWorkers(), "Fitting", tasks)
    assert results["plain"] == [1, 2]
    assert isinstance(results["locked"][0], CapturedError)


def test_a_rare_level_in_the_cure_model_does_not_discard_the_cox_model():
    cohort = generate_cohort(200, seed=3).assign(histology="adenocarcinoma")
    cohort.loc[cohort.index[cohort.recurrence == 1][0], "histology"] = "signet"
    cohort.loc[cohort.index[cohort.recurrence == 0][:2], "histology"] = "medullary"
    result = colocast.run(build_study(cohort, ["cox", "cure"], [*PREDICTORS, "histology"]), jobs=1)
    assert list(result.models) == ["cox", "cure"]
    assert (
        get_scores(result, "cox").query("validation == 'cross_validation'").estimate.notna().any()
    )
