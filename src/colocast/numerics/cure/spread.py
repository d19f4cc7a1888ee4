"""The uncertainty of a fit, in a form that serves estimates and predictions alike."""

import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from colocast.errors import InputError
from colocast.numerics.arrays import Floats
from colocast.numerics.checks import check_array
from colocast.numerics.cure.baselines import Baseline, Steps
from colocast.numerics.cure.design import Columns
from colocast.numerics.cure.fit import CureFit, solve
from colocast.numerics.cure.histories import Histories
from colocast.numerics.cure.identification import NotIdentified, curvature_along
from colocast.numerics.cure.likelihood import Point
from colocast.numerics.cure.model import Model
from colocast.numerics.cure.parameters import CureParameters
from colocast.numerics.cure.prior import Penalty, Prior, convert_to_prior
from colocast.numerics.cure.spec import CureSpec
from colocast.numerics.threads import IN_TURN, Runner, one_blas_thread

MOST_VARIANTS = 50
# A variant keeps its own hazard only as sums over bands of at least this many jumps.
JUMPS_A_BAND = 5
# In standard errors: short enough for any prediction to be linear.
AXIS_STEP = 1e-4
# Lognormal weights with mean 1 then have variance 1, as bootstrap counts do.
_LOG_WEIGHT_VARIANCE = float(np.log(2))


@dataclass(frozen=True)
class Spread:
    """A smooth prediction g has the variance `scale * sum((g(variant) - g(parameters))**2)`.

    Attributes
    ----------
    covariance
        That of `CureParameters.vector()`.
    failed
        How many resamples gave no estimate. Those are the extreme ones, so if there are many, the
        spread is too small.
    """

    covariance: Floats
    variants: tuple[CureParameters, ...]
    scale: float
    failed: int = 0

    def __post_init__(self) -> None:
        if len({variant.coef.shape for variant in self.variants}) != 1:
            raise ValueError("a spread needs variants, all with the same terms")
        check_array("covariance", self.covariance, (len(self.variants[0].vector()),) * 2)
        if not 0 < self.scale < np.inf or self.failed < 0 or (np.diag(self.covariance) < 0).any():
            raise ValueError("a spread's scale, variances and count of failures cannot be negative")

    def standard_error(
        self, predict: Callable[[CureParameters], Floats], parameters: CureParameters
    ) -> Floats:
        """The standard error of each number that `predict` gives."""
        centre = predict(parameters)
        total = sum((predict(variant) - centre) ** 2 for variant in self.variants)
        error: Floats = np.sqrt(self.scale * total)
        return error


@one_blas_thread()
def hessian_spread(
    fit: CureFit,
    matrix: Floats,
    columns: Columns,
    histories: Histories,
    spec: CureSpec,
    penalty: Penalty = None,
) -> Spread:
    """From the observed information of a Weibull fit, with one variant for each parameter."""
    if spec.baseline != "weibull":
        raise InputError("Cox baselines have no Hessian standard errors. Use the bootstrap.")
    model = Model(matrix, columns, histories, spec, penalty=penalty)
    point = Point(model, model.first_theta(fit.parameters))
    if np.linalg.norm(point.metric.lower(point.gradient)) > 1e-3:
        raise ValueError("the fit was not made with these data, terms and penalty")
    axes = np.array([point.metric.lift(unit) for unit in np.eye(model.size)])
    information = axes @ np.array([curvature_along(point, axis) for axis in axes]).T
    shares, turns = np.linalg.eigh((information + information.T) / 2)
    if shares[0] <= 0:
        reason = "The likelihood is flat in some direction, so there are no standard errors."
        raise NotIdentified(reason, np.zeros_like(fit.aliased), True)
    steps = AXIS_STEP * (turns / np.sqrt(shares)).T @ axes
    variants = tuple(model.parameters(point.theta + step) for step in steps)
    moves = np.array([variant.vector() for variant in variants]) - fit.parameters.vector()
    return Spread(moves.T @ moves / AXIS_STEP**2, variants, 1 / AXIS_STEP**2)


@one_blas_thread()
def bootstrap_spread(
    fit: CureFit,
    matrix: Floats,
    columns: Columns,
    histories: Histories,
    spec: CureSpec,
    penalty: Penalty = None,
    resamples: int = 200,
    seed: int = 0,
    run: Runner = IN_TURN,
    fallback: Prior | None = None,
) -> Spread:
    """From refits to resampled patients. No estimate is set aside for being large.

    With a `penalty`, patients get random positive weights instead of counts, so that no resample
    loses a rare event, and the prior gets a random mean. A resample fails if it is not identified,
    or if it cannot estimate all that `fit` does; it is then repeated in that way under the
    `fallback` prior, if there is one. The covariance comes from all that succeed, and the variants
    are the first `MOST_VARIANTS` of them.
    """
    if resamples < 2:
        raise InputError(f"resamples is {resamples!r}. Give 2 or more; 200 is usual.")
    matrix, fitted = np.asarray(matrix, dtype=np.float64), fit.parameters
    n_transitions = sum(not line.is_zero for line in fitted.baselines)
    prior = convert_to_prior(penalty, matrix.shape[1])
    # With only the known seed, the weights would be known, and could isolate an event.
    checksum = zlib.crc32(histories.end.tobytes())

    def build_model(number: int, resample_prior: Prior) -> Model:
        if resample_prior.is_flat:
            drawn = np.random.default_rng([seed, number]).integers(len(matrix), size=len(matrix))
            rows, counts = np.unique(drawn, return_counts=True)
            return Model(matrix[rows], columns, histories[rows], spec, counts.astype(np.float64))
        rng = np.random.default_rng([seed, number, checksum])
        weights = rng.lognormal(-_LOG_WEIGHT_VARIANCE / 2, _LOG_WEIGHT_VARIANCE**0.5, len(matrix))
        model = Model(matrix, columns, histories, spec, weights, resample_prior)
        model.randomize_prior_mean(rng)
        return model

    def refit(number: int, _jobs: int) -> CureParameters | None:
        for resample_prior in filter(None, (prior, fallback)):
            with suppress(InputError):
                model = build_model(number, resample_prior)
                # A 0 in place of a lost estimate would pass for a value.
                has_lost_term = (model.aliased & ~fit.aliased).any()
                if not has_lost_term and len(model.network.shapes) >= n_transitions:
                    return model.parameters(solve(model, fitted)[0].theta, like=fitted)
        return None

    attempts = run([partial(refit, number) for number in range(resamples)])
    refits = [each for each in attempts if each is not None]
    failed = resamples - len(refits)
    if len(refits) < 2:
        reason = f"The model has no estimate in {failed} of {resamples} bootstrap resamples."
        raise NotIdentified(reason, np.zeros_like(fit.aliased), True)
    covariance = np.cov([each.vector() for each in refits], rowvar=False)
    variants = refits[:MOST_VARIANTS]
    rng = np.random.default_rng([seed, resamples, checksum])
    lines = [
        _veil(line, [each.baselines[place] for each in variants], rng)
        for place, line in enumerate(fitted.baselines)
    ]
    veiled = tuple(
        replace(each, baselines=tuple(own[number] for own in lines))
        for number, each in enumerate(variants)
    )
    return Spread(covariance, veiled, 1 / len(variants), failed)


def _veil(fitted: Baseline, drawn: list[Baseline], rng: np.random.Generator) -> list[Baseline]:
    """Resamples' baselines that do not show which patient's event each one drew.

    A band's hazard is shared out afresh among its jumps, with noise as large as the bootstrap's.
    """
    if not isinstance(fitted, Steps) or fitted.is_zero:
        return drawn
    jumps = np.array([own.jumps_on(fitted.times) for own in drawn if isinstance(own, Steps)])
    size = len(fitted.times)
    band = np.arange(size) * max(size // JUMPS_A_BAND, 1) // size
    # A jump of k tied events varies as a gamma of shape k does.
    events = np.maximum(jumps.mean(axis=0) ** 2 / np.maximum(jumps.var(axis=0), 1e-30), 1)
    veiled: list[Baseline] = []
    for line, own in zip(drawn, jumps, strict=True):
        fresh = fitted.jumps * rng.gamma(events) / events
        fresh *= (np.bincount(band, own) / np.bincount(band, fresh))[band]
        veiled.append(Steps.through(line.log_scale, fitted.times, np.cumsum(fresh)))
    return veiled
