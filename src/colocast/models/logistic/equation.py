"""The final model written out in full, so that its risks can be computed without colocast."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from colocast.core.results import Row
from colocast.data.schema import Schema
from colocast.features.design import Design
from colocast.features.inputs import Inputs
from colocast.features.linear_predictor import LinearPredictor
from colocast.models.predictors import recipe_flags
from colocast.numerics.arrays import Floats
from colocast.numerics.splines import spline_basis

EQUATION = (
    "The log odds LP is the intercept plus the sum of coefficient × term, and the probability is "
    "1 / (1 + exp(−LP)). A level's term is 1 for a patient who has it, and otherwise 0. These are "
    "the coefficients that give the predictions, after any shrinkage."
)


def write_equation(
    coef: Floats,
    inputs: Inputs,
    design: Design,
    absent_levels: Mapping[str, Sequence[int]],
    schema: Schema,
) -> dict[str, Any] | None:
    """The keys of the `equation` kind, whose terms are not centred.

    The `absent_levels` have no estimate and are not listed, so that kind refuses them.
    """
    flags, terms = recipe_flags(inputs.recipe), design.terms
    intercept, slopes = float(coef[0]), coef[1:]
    coefficients: dict[str, Any] = {}
    knots, if_missing = {}, {}
    for block, typical in zip(design.blocks, inputs.imputer.typical, strict=False):
        name, own = block.name, slopes[terms[block.name]]
        if block.n_levels:
            # That kind has no term for a level that is not known yet.
            if name in flags:
                return None
            levels = schema.column(name).levels
            coefficients[name] = {
                levels[index]: value
                for index, value in enumerate([0.0, *own.tolist()])
                if index not in absent_levels[name]
            }
            continue
        at = np.array([block.quartiles[1], typical])
        basis = spline_basis(at, np.array(block.knots)) if block.knots else at[:, None]
        at_median, at_typical = (basis @ own).tolist()
        intercept -= at_median
        coefficients[name] = own.tolist() if block.knots else float(own[0])
        if block.knots:
            knots[name] = list(block.knots)
        if name in flags:
            if_missing[name] = at_typical + float(slopes[terms[flags[name]][0]])
    return {
        "intercept": intercept,
        "coefficients": coefficients,
        "knots": knots,
        "if_missing": if_missing,
    }


def equation_rows(equation: dict[str, Any]) -> Iterator[Row]:
    yield {"term": "Intercept", "coefficient": equation["intercept"]}
    terms = LinearPredictor(**{key: own for key, own in equation.items() if key != "intercept"})
    for term, value in terms.terms():
        yield {"term": term, "coefficient": value}
