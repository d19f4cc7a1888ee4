"""The observed log-likelihood and its gradient: the E step.

The gradient is the complete-data score, with each route weighted by its posterior probability.
"""

from functools import cached_property

import numpy as np

from colocast.numerics.arrays import Floats
from colocast.numerics.cure.model import Model
from colocast.numerics.cure.routes import Batch, Route
from colocast.numerics.cure.shapes import Counts
from colocast.numerics.cure.spec import NOT_CURED, PARTS, RECURRENCE_TIME
from colocast.numerics.logistic import cross_products

# Keeps the information invertible when a coefficient has run away.
_LEAST_INFORMATION = 1e-12


class Point:
    """The model at the parameters `theta`.

    Attributes
    ----------
    loglik, height
        The log-likelihood, without and with the penalty. They are not finite after an overflow.
    gradient
        That of `height`.
    not_cured : (patients,)
        The posterior probability.
    counts
        For each of the model's regressions.
    """

    def __init__(self, model: Model, theta: Floats) -> None:
        self.model, self.theta = model, theta
        self.effects = model.effects(theta)
        n_patients = len(model.weights)
        self.loglik, self.not_cured = 0.0, np.zeros(n_patients)
        self._events, self._expected = np.zeros((2, len(PARTS), n_patients))
        self._tables = model.tables(theta)
        self._tallies: dict[int, Floats] = {}
        self._drift, self._drift_score = model.vector(theta)[RECURRENCE_TIME], 0.0

        log_odds = self.effects[NOT_CURED] + theta[0]
        self._log_prior = -np.logaddexp(0, -log_odds), -np.logaddexp(0, log_odds)
        for batch in model.batches:
            self._add(batch)
        self._score()

    def _add(self, batch: Batch) -> None:
        run = batch.patients
        weights = self.model.weights[run]
        walks = [self._walk(route, run) for route in batch.routes]
        peak, total = np.full(len(weights), -np.inf), np.zeros(len(weights))
        for route, (logs, _) in zip(batch.routes, walks, strict=True):
            np.maximum.at(peak, route.rows, logs)
        for route, (logs, _) in zip(batch.routes, walks, strict=True):
            np.exp(logs - peak[route.rows], out=logs)
            total += np.bincount(route.rows, logs, len(weights))
        self.loglik += float(weights @ (peak + np.log(total)))

        for route, (chances, hazards) in zip(batch.routes, walks, strict=True):
            rows, size = route.rows, len(weights)
            if not route.cured:
                self.not_cured[run] += np.bincount(rows, chances, size) / total
            posterior = chances * (weights / total)[rows]
            for stay, (ratio, cumulative) in zip(route.stays, hazards, strict=True):
                risk = posterior * ratio
                expected = risk * cumulative
                self._expected[stay.part, run] += np.bincount(rows, expected, size)
                events = None if stay.events is None else posterior * stay.events
                if events is not None:
                    self._events[stay.part, run] += np.bincount(rows, events, size)
                    if stay.delay is not None:
                        self._drift_score += float((events - expected) @ stay.delay)
                shape, owner = self.model.network.shapes[stay.part], self.model.owner[stay.part]
                tally = shape.tally(self._tables[owner], stay.clock, risk, expected, events)
                self._tallies[owner] = self._tallies.get(owner, 0.0) + tally

    def _walk(self, route: Route, run: slice) -> tuple[Floats, list[tuple[Floats, Floats]]]:
        """Each path's log-likelihood, and each stay's hazard ratio and cumulative baseline."""
        logs = self._log_prior[route.cured][run][route.rows] + route.log_weight
        hazards = []
        for stay in route.stays:
            shape = self.model.network.shapes[stay.part]
            table = self._tables[self.model.owner[stay.part]]
            effect = self.effects[stay.part, run][route.rows]
            if stay.delay is not None and self._drift:
                effect += self._drift * stay.delay
            # Someone who is not at risk may have any effect, which must not overflow.
            ratio, cumulative = np.exp(np.minimum(effect, 300)), shape.cumulative(table, stay.clock)
            logs -= ratio * cumulative
            if stay.events is not None:
                logs += stay.events * (effect + shape.log_hazard(table, stay.clock))
            hazards.append((ratio, cumulative))
        return logs, hazards

    def _score(self) -> None:
        model = self.model
        not_cured, cured = np.exp(self._log_prior)
        residuals = self._events - self._expected
        residuals[NOT_CURED] = model.weights * (self.not_cured - not_cured)
        self._expected[NOT_CURED] = model.weights * not_cured * cured
        self.rarer_class = float(min(model.weights @ not_cured, model.weights @ cured))

        levels, slopes = self.theta[: model.n_levels], self.theta[model.n_levels :]
        shrinkage = np.concatenate([model.level_precision * levels, model.ridge @ slopes])
        log_prior = model.prior @ levels + (model.tilt - shrinkage / 2) @ self.theta
        self.height = self.loglik + float(log_prior)
        drift = self._drift_score * model.to_vector[RECURRENCE_TIME]
        self.gradient = np.concatenate([model.prior, drift]) + model.tilt - shrinkage
        self.counts: list[Counts] = []
        for owner, regression in enumerate(model.regressions):
            design, shape = regression.design, regression.shape
            for part, matrix in zip(design.parts, design.matrix, strict=True):
                self.gradient[regression.slopes] += residuals[part] @ matrix
            if shape is None:
                variance = self._expected[NOT_CURED].sum(keepdims=True)
                counts = Counts(variance, variance)
                self.gradient[regression.levels] += residuals[NOT_CURED].sum()
            else:
                counts = shape.counts(self._tables[owner], self._tallies[owner])
                self.gradient[regression.levels] += counts.observed - counts.expected
            if counts.power is not None:
                self.gradient[regression.powers] += counts.power[0]
            self.counts.append(counts)

    @property
    def is_finite(self) -> bool:
        """Whether nothing overflowed."""
        return bool(np.isfinite(self.height + self.gradient.sum()))

    @cached_property
    def metric(self) -> Metric:
        """The complete-data information here."""
        return Metric(self, self._expected)


class Metric:
    """A root L of the inverse complete-data information. `L @ L.T @ gradient` is an M step.

    Slopes are taken about their means among the expected events. That all but parts them from the
    levels, whose own information is diagonal, so thousands of jumps cost little.
    """

    def __init__(self, point: Point, expected: Floats) -> None:
        model = point.model
        self._split, self._owner = model.n_levels, model.level_owner
        size, rest = len(point.theta), slice(model.n_levels, None)
        levels, means = np.zeros(model.n_levels), np.zeros((len(model.regressions), size))
        information = model.ridge.copy()
        for regression, counts, mean in zip(model.regressions, point.counts, means, strict=True):
            levels[regression.levels] = (counts.observed + counts.expected) / 2
            design, own = regression.design, model.among_slopes(regression.slopes)
            weights = expected[list(design.parts)].ravel()
            matrix = design.matrix.reshape(len(weights), design.matrix.shape[2])
            mean[regression.slopes] = weights @ matrix / max(weights.sum(), 1e-300)
            information[own, own] += cross_products(matrix - mean[regression.slopes], weights)
            if counts.power is not None:
                own = model.among_slopes(regression.powers)
                mean[regression.powers] = counts.power[1]
                information[own, own] += counts.power[2]
        information += np.diag(_LEAST_INFORMATION * (1 + np.diag(information)))
        self._means = means[:, rest]
        levels += model.prior + model.level_precision
        self._level_root = 1 / np.sqrt(levels + _LEAST_INFORMATION)
        self.slope_root: Floats = np.linalg.inv(np.linalg.cholesky(information)).T

    def lift(self, unit: Floats) -> Floats:
        """`L @ unit`."""
        slopes = self.slope_root @ unit[self._split :]
        levels = self._level_root * unit[: self._split] - (self._means @ slopes)[self._owner]
        return np.concatenate([levels, slopes])

    def remaining(self, unit: Floats) -> Floats:
        """`lift`, discounting any level for as much as it holds less than one event."""
        step = self.lift(unit)
        step[: self._split] /= np.maximum(self._level_root**2, 1)
        return step

    def lower(self, gradient: Floats) -> Floats:
        """`L.T @ gradient`."""
        levels, slopes = gradient[: self._split], gradient[self._split :]
        centred = slopes - np.bincount(self._owner, levels) @ self._means
        return np.concatenate([self._level_root * levels, centred @ self.slope_root])
