"""The rows from which spline plots and the nomogram are drawn."""

from collections.abc import Iterator, Mapping

import numpy as np
from scipy.special import expit, logit

from colocast.core.results import Row
from colocast.data.schema import UNKNOWN_LEVEL, Schema
from colocast.features.design import Design
from colocast.features.inputs import Inputs
from colocast.models.logistic.effects import Estimates
from colocast.models.logistic.training import Training
from colocast.models.predictors import recipe_flags
from colocast.numerics.arrays import Floats
from colocast.numerics.rounding import round_distinctive
from colocast.numerics.steps import Z_95

Ticks = Mapping[str, tuple[float, ...]]

_CENTRAL_PERCENTILES = (0.5, 99.5)
_MOST_STEPS = 14
_CURVE_POINTS = 61
_LONGEST_SCALE = 100
_SMALL_RISKS = (0.0001, 0.001, 0.002, 0.005, 0.01, 0.02, 0.05)
_RISKS = (*_SMALL_RISKS, *(tenths / 10 for tenths in range(1, 10)), 0.95, 0.99)
_FEWEST_RISKS = 4


def choose_ticks(training: Training) -> dict[str, tuple[float, ...]]:
    """Round values that span nearly all patients, for each predictor that is a number."""
    ticks = {}
    for name, (lowest, highest) in training.inputs.ranges.items():
        values = training.values[:, training.inputs.names.index(name)]
        low, high = np.percentile(values, _CENTRAL_PERCENTILES).tolist()
        if low == high:
            low, high = lowest, highest
        own = _round_values(low, high, whole=bool((values % 1 == 0).all()))
        own = np.clip(own, lowest, highest)
        ticks[name] = tuple(np.unique(round_distinctive(own, values)).tolist())
    return ticks


def _round_values(low: float, high: float, *, whole: bool = False) -> Floats:
    least = max((high - low) / _MOST_STEPS, float(whole)) or 1.0
    digits = -int(np.floor(np.log10(least)))
    step = next(size for size in np.array([1, 2, 5, 10]) / 10.0**digits if size >= least)
    first, last = np.floor(round(low / step, 9)), np.ceil(round(high / step, 9))
    return np.asarray(np.round(np.arange(first, last + 1) * step, digits) + 0.0)


def spline_rows(estimates: Estimates, design: Design, ticks: Ticks) -> Iterator[Row]:
    """The unshrunk odds ratio against the median, along each spline."""
    for block in design.blocks:
        if block.knots and block.name in ticks:
            own = 1 + np.array(design.terms[block.name])
            grid = np.linspace(ticks[block.name][0], ticks[block.name][-1], _CURVE_POINTS)
            grid = np.union1d(grid, block.quartiles[1:2])
            terms = block.expand(grid)
            variance = ((terms @ estimates.covariance[np.ix_(own, own)]) * terms).sum(axis=1)
            reach = np.outer(Z_95 * np.sqrt(np.maximum(variance, 0)), [0, -1, 1])
            with np.errstate(over="ignore"):
                ratios = np.exp((terms @ estimates.coef[own])[:, None] + reach)
            for value, found in zip(grid.tolist(), ratios.tolist(), strict=True):
                limits = dict(zip(("estimate", "lower", "upper"), found, strict=True))
                shared: Row = {"predictor": block.name, "reference": block.quartiles[1]}
                yield shared | {"value": value, **limits}


def nomogram_rows(
    coef: Floats, estimates: Estimates, inputs: Inputs, design: Design, ticks: Ticks, schema: Schema
) -> Iterator[Row]:
    """Points for each `level` and each value of a `number`; then the totals for each `risk`."""
    flags, slopes, terms = recipe_flags(inputs.recipe), coef[1:], design.terms
    scales: dict[str, list[tuple[str, str, float]]] = {}
    for block, typical in zip(design.blocks, inputs.imputer.typical, strict=False):
        name, own = block.name, slopes[terms[block.name]]
        if block.n_levels:
            at = np.setdiff1d(np.arange(block.n_levels), estimates.absent_levels[name])
            kind, labels = "level", [schema.column(name).levels[level] for level in at]
        else:
            at = np.array(ticks.get(name, (typical,)))
            kind, labels = "number", [f"{value:.10g}" for value in at]
        parts = (block.expand(at.astype(float)) @ own).tolist()
        scales[name] = [(kind, *each) for each in zip(labels, parts, strict=True)]
        if name in flags and not estimates.aliased[1 + terms[flags[name]][0]]:
            part = block.expand(np.array([typical]))[0] @ own + slopes[terms[flags[name]][0]]
            scales[name].append(("level", UNKNOWN_LEVEL, float(part)))
    lowest = {name: min(part for *_, part in own) for name, own in scales.items()}
    lengths = [max(part for *_, part in own) - lowest[name] for name, own in scales.items()]
    if not any(lengths):
        return
    per_point, at_zero = max(lengths) / _LONGEST_SCALE, float(coef[0]) + sum(lowest.values())
    for name, scale in scales.items():
        for kind, label, part in scale:
            points = (part - lowest[name]) / per_point
            yield {"scale": kind, "predictor": name, "value": label, "points": points}
    for risk in _risks_between(at_zero, at_zero + sum(lengths)):
        points = float(logit(risk) - at_zero) / per_point
        yield {"scale": "risk", "predictor": "", "value": f"{risk:.10g}", "points": points}


def _risks_between(low: float, high: float) -> list[float]:
    """Round risks within these log odds."""
    risks = [risk for risk in _RISKS if low <= logit(risk) <= high]
    if len(risks) >= _FEWEST_RISKS:
        return risks
    finer = _round_values(*expit([low, high]).tolist()).tolist()
    return [risk for risk in finer if low <= logit(risk) <= high]
