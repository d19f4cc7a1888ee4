"""Status codes that no event declares."""

import numpy as np
import pandas as pd
import pytest
from cohort_factory import build_study
from studies import prepared

from colocast import InputError


def count_events(codes, is_timed=True, **event_keys):
    """Return the number of events among 60 patients, whose first code is the event's."""
    table = pd.DataFrame(
        {"id": range(60), "days": 41 * np.arange(1, 61), "x": np.arange(60) // 7 % 2}
    )
    study = build_study(
        table.assign(status=np.resize(codes, 60)), ["cox" if is_timed else "logistic"], ["x"]
    )
    event = {"status": "status", "value": codes[0]} | ({"time": "days"} if is_timed else {})
    study["events"] = {"recurrence": event | event_keys}
    return int(np.sum(prepared(study).outcome.cause == 1))


@pytest.mark.parametrize(
    "codes",
    [
        [1, 0],
        [2, 1],
        [0, 1],
        ["relapse", "well"],
        ["relapse", "no relapse"],
        ["relapse", "alive", "censored"],
        ["relapse", "Alive", "lost to follow-up"],
    ],
    ids=str,
)
def test_evident_censoring_codes_are_accepted(codes):
    assert count_events(codes) == 60 // len(codes)


@pytest.mark.parametrize(
    ("codes", "is_timed"),
    [
        ([1, 0, 2], True),
        ([1, 2, 3], True),
        (["relapse", "alive", "other"], True),
        (["relapse", "died"], True),
        (["relapse", "dead, no relapse"], True),
        ([1, 0, 9], False),
    ],
    ids=str,
)
def test_other_codes_are_refused_until_declared(codes, is_timed):
    with pytest.raises(InputError, match=r"nor evidently censoring \(rows .*`censored`"):
        count_events(codes, is_timed)
    assert count_events(codes, is_timed, censored=codes[1:]) == 60 // len(codes)
