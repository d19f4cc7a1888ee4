"""The bootstrap of a model that overfits must estimate its performance in new patients."""

import numpy as np
import pytest
from cohort_factory import PREDICTORS, build_study, generate_cohort

import colocast
from colocast.report.verdict import write_verdict

# Small leaves, so that the apparent AUC is far too high.
FOREST = {"kind": "landmark_forest", "n_estimators": 30, "min_samples_leaf": 5, "max_features": 3}
FOREST |= {"recalibrate": False}


def run_bootstrap(cohort):
    times, plan = {"landmarks": "0y", "horizons": "3y"}, {"folds": 0, "bootstrap": 20}
    study = build_study(cohort, ["forest"], predict=times, validation=plan)
    return colocast.run(study | {"models": {"forest": FOREST}}, jobs=1)


def get_score(result, validation, metric):
    rows = result.performance.query("event == 'recurrence'").set_index(["validation", "metric"])
    return rows.loc[(validation, metric)]


def test_a_forest_has_no_skill_on_noise():
    cohort = generate_cohort(500, seed=1, recurrence_rate=0.2)
    cohort[PREDICTORS] = generate_cohort(500, seed=2)[PREDICTORS]
    result = run_bootstrap(cohort)
    auc = get_score(result, "bootstrap", "auc")
    assert get_score(result, "apparent", "auc").estimate > 0.75
    assert auc.lower < 0.5 < auc.upper < 0.6
    assert auc.note == "out-of-bag estimate"
    assert get_score(result, "bootstrap", "ipa").estimate < 0
    assert not write_verdict(result.contents).recommended


def test_a_forest_gets_its_score_in_new_patients_on_signal():
    result = run_bootstrap(generate_cohort(800, seed=1, recurrence_rate=0.2))
    new_patients = generate_cohort(5000, seed=2, recurrence_rate=0.2)
    external = colocast.validate(result.models["forest"], new_patients, subgroups=[], jobs=1)
    # Each tolerance is about three standard errors.
    for metric, tolerance in {"auc": 0.06, "brier": 0.02, "observed_expected": 0.11}.items():
        expected = pytest.approx(get_score(external, "external", metric).estimate, abs=tolerance)
        assert get_score(result, "bootstrap", metric).estimate == expected
    assert get_score(result, "bootstrap", "auc").lower > 0.55


@pytest.mark.parametrize(("folds", "validation"), [(3, "cross_validation"), (0, "apparent")])
def test_delongs_test_never_pools_folds(folds, validation):
    study = build_study(generate_cohort(300), ["logistic"], validation={"folds": folds})
    models = {
        name: {"kind": "logistic", "predictors": name, "shrink": False} for name in ("age", "cea")
    }
    rows = colocast.run(study | {"models": models}, jobs=1).tables["comparisons"]
    assert np.all(rows.validation == validation)
    assert "auc_difference" in set(rows.metric)
    assert ("delong" in set(rows.metric)) == (folds == 0)
