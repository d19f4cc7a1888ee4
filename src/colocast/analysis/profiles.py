"""What a model says of given patients: named profiles, and partial dependence."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from colocast.analysis.small_levels import count_levels, find_small_levels
from colocast.core.contract import FittedModel
from colocast.core.sample import Sample
from colocast.data.cohort import Cohort
from colocast.data.outcomes import Outcome
from colocast.numerics.arrays import Floats
from colocast.numerics.privacy import MIN_GROUP_SIZE
from colocast.numerics.rounding import round_distinctive
from colocast.numerics.safe_quantiles import compute_safe_quantiles

Row = dict[str, Any]

_MOST_PATIENTS = 300
_QUANTILES = np.linspace(0.05, 0.95, 7)
_MOST_LEVELS = 12


def profile_curves(fitted: FittedModel, profiles: Mapping[str, Cohort]) -> Iterator[Row]:
    """Each profile's incidence of every cause, after each landmark."""
    for name, patient in profiles.items():
        # A real patient has no risk from a landmark that they did not reach free of events.
        outcome = Outcome.of(patient, fitted.task) if patient.events else None
        for landmark in fitted.task.landmarks:
            if outcome and not len(outcome.eligible(landmark)):
                continue
            curves = fitted.predict_curves(patient, landmark)
            for event, risks in zip(curves.names, curves.values[0], strict=True):
                keys = {"profile": name, "event": event, "landmark": landmark.text}
                yield from (
                    keys | {"days": d, "risk": r} for d, r in zip(curves.days, risks, strict=True)
                )


def partial_dependence(fitted: FittedModel, sample: Sample, names: Sequence[str]) -> Iterator[Row]:
    """The mean risk at the first landmark and longest horizon, were everyone to have one value."""
    question = fitted.task.first_question
    eligible = sample.outcome.eligible(question.landmark)
    patients = sample.cohort[eligible[:: -(-len(eligible) // _MOST_PATIENTS)]]
    for name in names:
        levels, values = patients.schema.columns[name].levels, sample.cohort.values[name]
        if name in patients.known_at or len(levels) > _MOST_LEVELS or np.isnan(values).all():
            continue
        # The risk at a small level would disclose the outcomes of its patients, and the risk at a
        # level without patients would be another level's.
        if levels:
            grid = np.flatnonzero(count_levels(values, len(levels)) >= MIN_GROUP_SIZE).astype(float)
        else:
            grid = np.empty(0) if find_small_levels(values, 0) else _choose_grid(values)
        if not len(grid):
            continue
        copies = patients[np.tile(np.arange(len(patients)), len(grid))]
        copies = replace(copies, values=copies.values | {name: np.repeat(grid, len(patients))})
        risks = fitted.predict_risk(copies, [question]).reshape(len(grid), -1).mean(axis=1)
        for value, risk in zip(grid, risks, strict=True):
            at = {"level": levels[int(value)]} if levels else {"value": value}
            yield {"predictor": name, **at, "risk": risk}


def _choose_grid(values: Floats) -> Floats:
    """Return quantiles of a numeric predictor, none of which is a patient's distinctive value."""
    spread = compute_safe_quantiles(values, _QUANTILES)
    if spread[0] == spread[-1]:  # nearly everyone has one value
        spread = np.nanquantile(np.unique(values), [0, *_QUANTILES])
        spread = spread.clip(*compute_safe_quantiles(values, [0, 1]))
    # Rounded by their range and not their size, or calendar years would become decades.
    grid = spread.round(2 - int(np.floor(np.log10(np.ptp(spread) or 1))))
    return np.unique(round_distinctive(grid, values))
