"""Cox fits that are never stored keep their exact baselines, and stored ones stay close to them."""

import numpy as np
import pytest
from cohort_factory import build_study, generate_cohort
from numpy.testing import assert_allclose
from studies import prepared

from colocast import LandmarkCox


@pytest.mark.parametrize("baseline", ["stratified", "shared", "reset"])
def test_refits_skip_pooling_and_give_the_stored_risks(baseline, monkeypatch):
    loaded = prepared(build_study(generate_cohort(200, 2), ["cox"]))
    cohort, task, model = loaded.cohort, loaded.study.task, LandmarkCox(baseline=baseline)
    questions = task.questions((task.event,))
    drawn = np.random.default_rng(0).integers(len(cohort), size=len(cohort))
    stored = model.fit(cohort[drawn], task)
    expected = stored.predict_risk(cohort, questions)
    assert all(hazards.knots for hazards in stored.hazards)

    monkeypatch.delattr("colocast.models.landmark_cox.model.pool_baselines")
    refit = model.refit(stored, cohort[drawn])
    assert_allclose(refit.fits[0].coef, stored.fits[0].coef)
    assert_allclose(refit.predict_risk(cohort, questions), expected, atol=1e-3)
    assert_allclose(model.resampler(cohort, task)(drawn, 0), expected, atol=1e-3)
