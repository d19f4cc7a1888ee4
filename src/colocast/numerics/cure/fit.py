"""Fitting the multi-state cure model."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from colocast.numerics.arrays import Bools, Floats
from colocast.numerics.cure.design import Columns
from colocast.numerics.cure.histories import Histories
from colocast.numerics.cure.identification import NotIdentified
from colocast.numerics.cure.likelihood import Point
from colocast.numerics.cure.model import Model
from colocast.numerics.cure.parameters import CureParameters
from colocast.numerics.cure.prior import Penalty
from colocast.numerics.cure.search import maximise
from colocast.numerics.cure.shapes import PieceShape, StepShape
from colocast.numerics.cure.spec import DEATH_CURED, DEATH_NOT_CURED, CureSpec
from colocast.numerics.threads import one_blas_thread


@dataclass(frozen=True, eq=False)
class CureFit:
    """A proper maximum of the likelihood.

    Attributes
    ----------
    loglik
        Without any penalty, for time in years. Cox jumps stand in for hazards, so it cannot be
        compared between the two kinds of baseline.
    n_parameters
        For AIC. Cox baselines do not count, except the extra one of "separate" death hazards.
    aliased : (parts, terms)
        Coefficients held at 0: of terms that are constant or collinear among those at risk, and
        of transitions without events.
    not_cured : (patients,)
        The chance of not being cured, given all that was seen of the patient.
    """

    parameters: CureParameters
    loglik: float
    n_parameters: int
    iterations: int
    aliased: Bools
    not_cured: Floats


@one_blas_thread()
def fit_cure(
    matrix: Floats,
    columns: Columns,
    histories: Histories,
    spec: CureSpec,
    *,
    weights: Floats | None = None,
    penalty: Penalty = None,
    start: CureParameters | None = None,
) -> CureFit:
    """Fit the model to `matrix`, shape (patients, terms), or raise `NotIdentified`.

    Parameters
    ----------
    columns
        For each of `PARTS`, the positions of its terms.
    weights
        Counts of patients. One of weight 0 is as good as absent.
    penalty
        A `Prior`; or an array, shape (parts, terms), for which `sum(penalty * coef**2) / 2` is
        taken from the log-likelihood.
    start
        An earlier fit to start from. If that search fails, a fresh one decides.
    """
    model = Model(matrix, columns, histories, spec, weights, penalty)
    point, iterations = solve(model, start)
    return CureFit(
        parameters=model.parameters(point.theta),
        loglik=point.loglik + _credit_for_jumps(point),
        n_parameters=_count_parameters(model),
        iterations=iterations,
        aliased=model.aliased,
        not_cured=np.minimum(point.not_cured, 1),
    )


def solve(model: Model, start: CureParameters | None) -> tuple[Point, int]:
    """The maximum and the number of iterations."""
    if start is not None:
        with suppress(NotIdentified):
            return maximise(model, start)
    return maximise(model, None)


def _count_parameters(model: Model) -> int:
    if model.spec.baseline == "weibull":
        return model.size
    extra = model.network.shapes.get(DEATH_NOT_CURED)
    is_extra = model.spec.death_hazards == "separate"
    return 1 + model.size - model.n_levels + (extra.n_levels if extra and is_extra else 0)


def _credit_for_jumps(point: Point) -> float:
    """What makes AIC comparable when only "separate" death hazards are in pieces.

    A jump and a density differ in units. This is how much more the deaths without recurrence
    score under one baseline of jumps than under one of pieces.
    """
    network, weights = point.model.network, point.model.weights
    pieces = network.shapes.get(DEATH_CURED)
    if not isinstance(pieces, PieceShape) or network.has_unseen_deaths:
        return 0.0
    time, _, died = network.exposure(DEATH_CURED)
    risk, events = weights * np.exp(np.minimum(point.effects[DEATH_CURED], 300)), weights * died
    with_jumps, with_pieces = (
        events
        @ shape.log_hazard(
            shape.table(shape.crude_levels(time, risk, events), np.zeros(0)), shape.clock(time)
        )
        for shape in (StepShape(time[events > 0]), pieces)
    )
    return float(with_jumps - with_pieces)
