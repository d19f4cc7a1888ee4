"""One model on one data set, with its parameters laid out in a vector `theta`.

`theta` holds the intercept and all the baselines' levels, and then all the slopes, among which
the Weibull powers count.
"""

from dataclasses import dataclass

import numpy as np

from colocast.errors import InputError
from colocast.numerics.arrays import Bools, Floats
from colocast.numerics.cure.baselines import Baseline, Steps, Weibull
from colocast.numerics.cure.design import Columns, Design
from colocast.numerics.cure.histories import Histories
from colocast.numerics.cure.parameters import CureParameters
from colocast.numerics.cure.prior import Penalty, Prior, convert_to_prior
from colocast.numerics.cure.routes import Network
from colocast.numerics.cure.shapes import Shape, WeibullShape
from colocast.numerics.cure.spec import (
    DEATH_CURED,
    DEATH_NOT_CURED,
    DEATH_RATIO,
    INTERCEPT,
    NOT_CURED,
    PARTS,
    RECURRENCE_TIME,
    CureSpec,
)

# For starting values, the chance that someone without a recurrence is not cured.
_FIRST_GUESS = 0.1
# If so many patients, and this share of all who recur, end on that day, their times were cut.
_FEWEST_CUT, _SHARE_CUT = 5, 0.9


@dataclass(frozen=True, eq=False)
class Regression:
    """A design, its baseline (none for the logistic part), and their places in `theta`."""

    design: Design
    shape: Shape | None
    levels: slice
    powers: slice
    slopes: slice


class Model:
    """The arguments of `fit_cure`, checked and arranged.

    Attributes
    ----------
    owner
        For each part that has events, the position of its regression.
    to_vector : (vector, slopes)
        Turns the slopes into `CureParameters.vector()`, but for the intercept.
    ridge : (slopes, slopes)
    level_precision : (levels,)
        With `ridge`, the precision of the normal prior.
    prior : (levels,)
        Pseudo-counts of events.
    tilt : (theta,)
        The gradient of the log prior at 0: its precision times its mean.
    """

    def __init__(
        self,
        matrix: Floats,
        columns: Columns,
        histories: Histories,
        spec: CureSpec,
        weights: Floats | None = None,
        penalty: Penalty = None,
    ) -> None:
        matrix, self.weights = _checked(matrix, histories, weights)
        self.spec, self.n_terms = spec, matrix.shape[1]
        self.columns = _checked_columns(columns, self.n_terms, spec)
        self.network = Network(histories, self.weights, spec)
        self.batches = self.network.batches()

        shapes: dict[Shape | None, tuple[int, ...]] = {None: (NOT_CURED,)}
        for part, own in self.network.shapes.items():
            shapes[own] = (*shapes.get(own, ()), part)
        sizes = [1 if shape is None else shape.n_levels for shape in shapes]
        self.n_levels, self.level_owner = sum(sizes), np.arange(len(sizes)).repeat(sizes)
        self.prior = np.repeat([0.0 if shape is None else shape.prior for shape in shapes], sizes)
        self.owner = {part: own for own, parts in enumerate(shapes.values()) for part in parts}
        self.regressions: list[Regression] = []
        level, self.size = 0, self.n_levels
        for (shape, parts), n_levels in zip(shapes.items(), sizes, strict=True):
            design = Design.build(parts, matrix, self.columns, self.network, self.weights, spec)
            powers = slice(self.size, self.size + (0 if shape is None else shape.n_powers))
            slopes = slice(powers.stop, powers.stop + len(design.whitener))
            levels = slice(level, level + n_levels)
            self.regressions.append(Regression(design, shape, levels, powers, slopes))
            level, self.size = levels.stop, slopes.stop

        prior, n_slopes = convert_to_prior(penalty, self.n_terms), self.size - self.n_levels
        self.to_vector = np.zeros((len(PARTS) * self.n_terms + 3, n_slopes))
        for regression in self.regressions:
            design, span = regression.design, self.among_slopes(regression.slopes)
            self.to_vector[:, span] = design.places @ design.whitener
        self.ridge, self.tilt = self._build_ridge(prior), np.zeros(self.size)
        self.level_precision = np.zeros(self.n_levels)
        self.level_precision[0] = prior.baseline_precision[NOT_CURED]

    def _build_ridge(self, prior: Prior) -> Floats:
        precision, time_row = prior.coef_precision.copy(), self.to_vector[RECURRENCE_TIME]
        if self.spec.shares_death_coef:
            precision[min(DEATH_NOT_CURED, DEATH_CURED, key=lambda j: precision[j].trace())] = 0
        ridge: Floats = prior.recurrence_time_precision * np.outer(time_row, time_row)
        to_coef = self.to_vector[:INTERCEPT].reshape(len(PARTS), self.n_terms, len(time_row))
        ridge += (to_coef.swapaxes(1, 2) @ precision @ to_coef).sum(axis=0)
        for regression in self.regressions:
            span = self.among_slopes(regression.powers)
            ridge[span, span] += prior.baseline_precision[regression.design.parts[0]]
        return ridge

    def randomize_prior_mean(self, rng: np.random.Generator) -> None:
        """Draw the prior's mean from the prior itself.

        Resampling patients alone gives no variance in a direction that only the prior determines.
        With this, resampled estimates have the posterior's variance in a linear model.
        """
        eigenvalues, eigenvectors = np.linalg.eigh(self.ridge)
        self.tilt = rng.normal(size=self.size)
        self.tilt *= np.sqrt(np.append(self.level_precision, np.maximum(eigenvalues, 0)))
        self.tilt[self.n_levels :] = eigenvectors @ self.tilt[self.n_levels :]

    def among_slopes(self, place: slice) -> slice:
        """A place in `theta`, counted from the first slope."""
        return slice(place.start - self.n_levels, place.stop - self.n_levels)

    @property
    def aliased(self) -> Bools:
        """Shape (parts, terms): the coefficients that were asked for, but are held at 0."""
        asked = np.zeros((len(PARTS), self.n_terms), dtype=bool)
        for part, name in enumerate(PARTS):
            asked[part, self.columns[name]] = True
        return asked & ~self.to_vector[:INTERCEPT].any(axis=1).reshape(asked.shape)

    def vector(self, theta: Floats) -> Floats:
        """As `CureParameters.vector()`, with 0 for the intercept."""
        return self.to_vector @ theta[self.n_levels :]

    def effects(self, theta: Floats) -> Floats:
        """The centred linear predictors, shape (parts, patients)."""
        effects = np.zeros((len(PARTS), len(self.weights)))
        for regression in self.regressions:
            for part, matrix in zip(regression.design.parts, regression.design.matrix, strict=True):
                effects[part] = matrix @ theta[regression.slopes]
        return effects

    def extent(self, step: Floats) -> float:
        """The furthest that a step moves any parameter, or any counted patient's predictor."""
        return float(max(np.abs(step).max(), np.abs(self.effects(step) * (self.weights > 0)).max()))

    def tables(self, theta: Floats) -> dict[int, Floats]:
        """Each baseline's table, by the position of its regression."""
        return {
            owner: own.shape.table(theta[own.levels], theta[own.powers])
            for owner, own in enumerate(self.regressions)
            if own.shape is not None
        }

    def parameters(self, theta: Floats, like: CureParameters | None = None) -> CureParameters:
        """`theta` in the units given. Steps fall on the times of `like`, if there is one."""
        vector, tables = self.vector(theta), self.tables(theta)
        none = np.zeros(0)
        zero = (
            Weibull(0.0, 1.0, True) if self.spec.baseline == "weibull" else Steps(0.0, none, none)
        )
        baselines: list[Baseline] = [zero] * (len(PARTS) - 1)
        for part, shape in self.network.shapes.items():
            shift = self._shift(self.owner[part], theta)
            grid = None if like is None else like.baseline(part)
            baselines[part - 1] = shape.fitted(tables[self.owner[part]], shift, grid)
        return CureParameters(
            coef=vector[:INTERCEPT].reshape(len(PARTS), self.n_terms),
            intercept=float(theta[0]) + self._shift(NOT_CURED, theta),
            log_death_ratio=float(vector[DEATH_RATIO]),
            recurrence_time_coef=float(vector[RECURRENCE_TIME]),
            baselines=tuple(baselines),
        )

    def first_theta(self, start: CureParameters | None) -> Floats:
        """What `start` can supply, and crude rates for the rest."""
        theta, seen = np.zeros(self.size), self.network.histories
        guess = np.where(seen.recurred, 1.0, _FIRST_GUESS * self.network.open)
        share = np.clip(np.average(guess, weights=self.weights), 0.01, 0.99)
        theta[0] = np.log(share / (1 - share))
        if start is not None:
            if start.coef.shape != (len(PARTS), self.n_terms):
                raise ValueError("start must come from a model with the same terms")
            for own in self.regressions:
                coef = own.design.pick(start.vector())
                theta[own.slopes] = np.linalg.solve(own.design.whitener, coef)
            theta[0] = start.intercept - self._shift(NOT_CURED, theta)
        ratios = np.exp(np.minimum(self.effects(theta), 30))
        for owner, own in enumerate(self.regressions):
            part = own.design.parts[0]
            if own.shape is None:
                continue
            line = None if start is None else start.baseline(part)
            if (
                isinstance(own.shape, WeibullShape)
                and isinstance(line, Weibull)
                and not line.is_zero
            ):
                level = line.log_scale + line.shape * own.shape.log_unit
                theta[own.levels] = level - self._shift(owner, theta)
                theta[own.powers] = np.log(line.shape)
                continue
            time, at_risk, events = self.network.exposure(part)
            # Both hazards of death without recurrence start from everybody's rate.
            chance = 1.0 if part in (DEATH_NOT_CURED, DEATH_CURED) else guess * at_risk
            risk = self.weights * chance * ratios[part]
            counted = self.weights * events
            if part == DEATH_NOT_CURED and self.spec.death_hazards == "separate":
                counted *= time <= self.network.tail
            theta[own.levels] = own.shape.crude_levels(time, risk, counted)
        return theta

    def _shift(self, owner: int, theta: Floats) -> float:
        """The predictor of a patient whose terms are all 0."""
        own = self.regressions[owner]
        return -float(own.design.centre @ own.design.whitener @ theta[own.slopes])


def _checked(matrix: Floats, histories: Histories, weights: Floats | None) -> tuple[Floats, Floats]:
    matrix = np.asarray(matrix, dtype=np.float64)
    if matrix.ndim != 2 or len(matrix) != len(histories) or not np.isfinite(matrix).all():
        raise ValueError("matrix needs a row of finite numbers for each patient")
    weights = np.ones(len(matrix)) if weights is None else np.asarray(weights, dtype=np.float64)
    if weights.shape != (len(matrix),) or not (np.isfinite(weights) & (weights >= 0)).all():
        raise ValueError(f"weights must be finite and not negative, in shape {(len(matrix),)}")
    if not weights[histories.recurred].any():
        raise InputError(
            "No patient had a recurrence, so a cure model cannot be fitted. "
            "Check how recurrence is coded."
        )
    tied = histories.was_tied
    if (
        weights @ (tied & histories.died) >= _FEWEST_CUT
        and weights @ tied > _SHARE_CUT * weights @ histories.recurred
    ):
        raise InputError(
            "Nearly every recurrence has the same time as death or last contact. The time of "
            "death must run on past a recurrence: give the time of death or last contact, and not "
            "that of the first event."
        )
    return matrix, weights


def _checked_columns(columns: Columns, n_terms: int, spec: CureSpec) -> dict[str, list[int]]:
    listed = {name: list(dict.fromkeys(map(int, columns.get(name, ())))) for name in PARTS}
    if set(columns) - set(PARTS) or any(not 0 <= j < n_terms for js in listed.values() for j in js):
        raise ValueError(f"columns must map {PARTS} to positions in the matrix")
    deaths = {frozenset(listed[PARTS[part]]) for part in (DEATH_NOT_CURED, DEATH_CURED)}
    if spec.shares_death_coef and len(deaths) > 1:
        raise ValueError("the two death parts share their coefficients, so need the same columns")
    return listed
