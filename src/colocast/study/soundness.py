"""Whether the parts of a loaded model fit each other. Each has checked only its own arrays."""

from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from colocast.analysis.background import Comparators
from colocast.core.state import parts_of
from colocast.data.durations import Duration
from colocast.data.outcomes import name_causes
from colocast.data.schema import Schema
from colocast.errors import InputError
from colocast.features.design import Block
from colocast.features.inputs import Inputs
from colocast.numerics.arrays import Floats
from colocast.study.card import describe_use

if TYPE_CHECKING:
    from colocast.study.model import Model


def check_sound(model: Model) -> None:
    """Raise now, and not when some patient reaches a part of the model that is damaged."""
    with np.errstate(all="ignore"):
        _check_parts(model)
        landmarks = model.fitted.task.landmarks
        for landmark, comparators in zip(landmarks, model.background.comparators, strict=True):
            _check_comparators(comparators, model)
            _rehearse(model, landmark, comparators)
        describe_use(model)
        model.summary()
        model.record_text.write_verdict()
        list(model.record_text.list_cautions())
        model.fitted.equation(model.schema)


def _require(condition: object, fault: str) -> None:
    if not condition:
        raise ValueError(fault)


def _check_parts(model: Model) -> None:
    schema, task = model.schema, model.fitted.task
    _require(model.events and set(model.events) <= name_causes(schema, task).keys(), "no events")
    _require(len(model.background.averages) == len(task.questions(model.events)), "no averages")
    _require(all(0 <= own <= 1 for own in model.background.averages), "an average is not a risk")
    for name in model.predictors:
        column = schema.columns[name]
        _require(column.type != "category" or column.levels, "a category has no levels")
    for part in parts_of(model.fitted):
        if isinstance(part, Inputs):
            _check_inputs(part, schema)
        elif isinstance(part, Block) and part.name in model.predictors:
            _require(part.n_levels == len(schema.columns[part.name].levels), "other levels")


def _check_inputs(inputs: Inputs, schema: Schema) -> None:
    """No one patient tries out the imputer, whose every part serves another missing value."""
    names, imputer = inputs.recipe.predictors, inputs.imputer
    n_levels = [len(schema.columns[name].levels) for name in names]
    n_derived = len(inputs.names) - len(names)
    _require(list(inputs.n_levels) == n_levels + [0] * n_derived, "the levels are not the schema's")
    _require(imputer.typical.shape == (len(names),), "the typical values have the wrong shape")
    for levels, typical, matcher in zip(n_levels, imputer.typical, imputer.matchers, strict=True):
        arrays = (matcher.coef, matcher.edges, matcher.pool_values, matcher.terms.level)
        _require(all(own.ndim == 1 and np.isfinite(own).all() for own in arrays), "no imputer")
        _require(_are_possible(np.append(matcher.pool_values, typical), levels), "no such value")
        _require(matcher.impute(imputer.typical[None]).shape == (1,), "no imputed value")


def _are_possible(values: Floats, n_levels: int) -> bool:
    return bool((np.isin(values, range(n_levels)) if n_levels else np.isfinite(values)).all())


def _check_comparators(comparators: Comparators, model: Model) -> None:
    days = comparators.visit_days
    _require(days.ndim == 1 and np.isfinite(days).all(), "the visits' days are not times")
    _require((np.diff(days) > 0).all(), "the visits are out of order")
    _require(
        (set(comparators.values), set(comparators.histories))
        == (set(model.predictors), set(model.reader.markers)),
        "the made-up patients do not have the model's predictors",
    )
    for name, values in comparators.values.items():
        n_levels = len(model.schema.columns[name].levels)
        _require(values.dtype == np.float64, "a made-up value is not a number")
        _require(_are_possible(values[~np.isnan(values)], n_levels), "no such made-up value")
    for values in comparators.histories.values():
        _require(values.dtype == np.float64 and not np.isinf(values).any(), "no such measurement")


def _rehearse(model: Model, landmark: Duration, comparators: Comparators) -> None:
    """Ask all that can be asked at one landmark, of a patient with only what the model reads."""
    fitted, patient = model.fitted, comparators.first(model.schema)
    patient = replace(patient, values={name: patient.values[name] for name in model.predictors})
    asked = [own for own in fitted.task.questions(model.events) if own.landmark == landmark]
    # A model that was made elsewhere may not answer every question.
    with suppress(*[InputError] * model.settings.given):
        risks = fitted.predict_risk(patient, asked)
        known = risks[~np.isnan(risks)] if model.settings.given else risks
        _require(((known >= 0) & (known <= 1)).all(), "the model gives no risk")
        _require(fitted.predict_limits(patient, asked).shape == (2, 1, len(asked)), "no limits")
        fitted.notes(patient, landmark)
    list(model.domain.list_notes(patient, landmark))
