"""A missing value is refused even where NumPy's conversion would fill it in."""

import numpy as np
import pyarrow as pa
import pytest

from colocast import CoxRegression, InputError, gray_test, kaplan_meier

TIME, EVENT = [1, 2, 3, 4], [1, 0, 1, 1]
X, Y = {"age": [60, 50, 40, 70]}, {"time": TIME, "event": EVENT}


def category(*values):
    return pa.chunked_array([pa.array(values).dictionary_encode()])


@pytest.mark.parametrize(
    "call",
    [
        lambda: gray_test(TIME, EVENT, category("a", None, "b", "a")),
        lambda: kaplan_meier(TIME, category(1, None, 0, 1)),
        lambda: kaplan_meier(np.ma.array(TIME, mask=[0, 1, 0, 0]), EVENT),
        lambda: CoxRegression().fit(X, Y, strata=category("a", None, "b", "a")),
        lambda: CoxRegression().fit({"site": category("a", None, "b", "a")}, Y),
    ],
)
def test_its_row_is_named(call):
    with pytest.raises(InputError, match=r"missing.*row 1,"):
        call()
