"""Mixed and wrong units, in real laboratory values."""

import numpy as np
import pandas as pd
import pytest
from support import shared_file

from colocast.data.values.plausibility import compute_plausible_range, find_outliers


def read_column(file, name):
    return pd.read_csv(shared_file(f"data/{file}"))[name].to_numpy(dtype=float, copy=True)


@pytest.mark.parametrize("row_count", [20, 120])
@pytest.mark.parametrize(("name", "factor"), [("baseline_albumin", 10), ("age", 1 / 100)])
def test_a_minority_in_another_unit_is_found(name, factor, row_count):
    values = read_column("pbcseq_patients.csv", name)
    values[:row_count] *= factor
    assert np.flatnonzero(find_outliers(values)).tolist() == list(range(row_count))


def test_a_detection_limit_is_not_another_unit():
    values = read_column("pbcseq_patients.csv", "baseline_albumin")
    values[:30] = 0.1
    assert not find_outliers(values).any()


def test_a_skewed_value_with_a_high_minimum_has_a_lower_limit():
    values = read_column("pbcseq_patients.csv", "baseline_chol")
    lower, _ = compute_plausible_range((100, 1800), values, 1, is_fitted=True)
    # 7.8 mmol/L is 302 mg/dL, and 50 mg/dL is low but real.
    assert 7.8 < lower < 50
