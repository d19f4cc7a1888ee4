import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from colocast.numerics.safe_quantiles import compute_safe_quantiles

QUARTILES = [0.25, 0.5, 0.75]


def test_ordinary_quartiles_are_exact():
    rng = np.random.default_rng(0)
    for values in (rng.normal(66, 11, 101).round(), rng.lognormal(1, 1, 101).round(1)):
        assert_array_equal(
            compute_safe_quantiles(values, QUARTILES), np.quantile(values, QUARTILES)
        )


def test_distinctive_values_are_rounded():
    rng = np.random.default_rng(0)
    for values in (rng.integers(4e6, 9e6, 401).astype(float), rng.normal(0, 1e-4, 401)):
        quartiles = compute_safe_quantiles(values, QUARTILES)
        assert not np.isin(quartiles, values).any()
        assert_allclose(quartiles, np.quantile(values, QUARTILES), atol=0.05 * values.std())
    consecutive = 4_000_001.0 + np.arange(401)
    assert not np.isin(compute_safe_quantiles(consecutive, QUARTILES), consecutive).any()


def test_value_that_five_patients_share_is_exact():
    values = np.repeat([1.2345, 2.3456, 3.4567], 5)
    assert_array_equal(compute_safe_quantiles(values, [0, 0.5, 1]), [1.2345, 2.3456, 3.4567])


def test_maximum_is_the_fifth_highest_and_four_values_give_nothing():
    ages = np.array([*range(50, 90), 103.0])
    assert compute_safe_quantiles(ages, 1) == pytest.approx(86)
    assert np.isnan(compute_safe_quantiles(np.array([1, 2, 3, 4, np.nan]), QUARTILES)).all()
