"""Times of two events that are in different units agree on the day of death."""

import numpy as np
import pytest
from cohort_factory import build_study, generate_cohort
from studies import prepared

from colocast import InputError


def build_mixed_study(cohort):
    table = cohort.assign(death_months=(cohort.death_days / 30.4375).round(1))
    death = {"time": "death_months", "status": "death", "terminal": True}
    return build_study(table, ["cox"], events={"death": death})


def test_rounded_months_beside_days_keep_every_first_event():
    cohort = generate_cohort(300)
    expected_causes = np.where(cohort.recurrence, 1, 2 * cohort.death)
    assert np.array_equal(prepared(build_mixed_study(cohort)).outcome.cause, expected_causes)


def test_a_check_a_week_after_death_is_refused():
    cohort = generate_cohort(300)
    cohort.loc[cohort.query("death == 1 and recurrence == 0").index[0], "recurrence_days"] += 7
    with pytest.raises(InputError, match=r"comes after death \(row \d+\)"):
        prepared(build_mixed_study(cohort))
