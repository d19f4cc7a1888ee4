"""Stepwise selection of whole variables for a logistic regression."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc

from colocast.numerics.arrays import Floats
from colocast.numerics.logistic import LogisticFit
from colocast.numerics.logistic_sample import LogisticSample

# Each variable's columns in the matrix. Column 0, the intercept, belongs to none.
Variables = Mapping[str, Sequence[int]]
# Changes in the deviance below this are rounding, and must not break a tie.
_TIE = 1e-7


@dataclass(frozen=True)
class Step:
    """A variable that left or entered, its likelihood-ratio test, and the AIC afterwards."""

    variable: str
    chisq: float
    df: int
    aic: float

    @property
    def p(self) -> float:
        return float(chdtrc(self.df, self.chisq)) if self.df else 1.0


@dataclass(frozen=True)
class Selection:
    kept: tuple[str, ...]
    first_aic: float
    steps: tuple[Step, ...]


# What was chosen, and the fit of those variables.
Search = tuple[Selection, LogisticFit]


def columns_of(variables: Variables, names: Iterable[str]) -> list[int]:
    return sorted([0, *(column for name in names for column in variables[name])])


@dataclass(frozen=True, eq=False)
class _Candidate:
    names: tuple[str, ...]
    columns: list[int]
    fit: LogisticFit

    @classmethod
    def of(
        cls,
        sample: LogisticSample,
        variables: Variables,
        names: Iterable[str],
        start: Floats | None,
    ) -> _Candidate:
        """`start` has a coefficient for every column of the sample."""
        chosen = set(names)
        columns = columns_of(variables, chosen)
        fit = sample.maximise(columns, start)
        return cls(tuple(name for name in variables if name in chosen), columns, fit)

    @property
    def rank(self) -> int:
        return int(np.sum(~self.fit.aliased))

    @property
    def aic(self) -> float:
        return 2 * (self.rank - self.fit.loglik)

    def step_to(self, other: _Candidate, variable: str) -> Step:
        chisq = 2 * abs(self.fit.loglik - other.fit.loglik)
        return Step(variable, chisq, abs(self.rank - other.rank), other.aic)


def backward_by_aic(
    sample: LogisticSample, variables: Variables, start: Floats | None = None
) -> Search:
    """Drop the variable whose loss lowers the AIC most, until none does, as R's `step`."""
    current = _Candidate.of(sample, variables, variables, start)
    first_aic, steps = current.aic, list[Step]()
    while True:
        best, dropped = current, ""
        for least_aic, name, guess in _removals(sample, variables, current):
            if least_aic > best.aic:
                break
            trial = _Candidate.of(sample, variables, set(current.names) - {name}, guess)
            # A variable that adds no term of its own goes first.
            if trial.rank == current.rank:
                best, dropped = trial, name
                break
            if trial.aic < best.aic - _TIE:
                best, dropped = trial, name
        if best is current:
            return Selection(current.names, first_aic, tuple(steps)), current.fit
        steps.append(current.step_to(best, dropped))
        current = best


def _removals(
    sample: LogisticSample, variables: Variables, current: _Candidate
) -> list[tuple[float, str, Floats | None]]:
    """For each variable, a floor under the AIC without it and a start for that fit; lowest first.

    If the Wald step that removes it, of statistic W, moves no log odds by more than 1/t, then by
    duality the deviance rises by at least 2 W t (1 - t). So most variables need no refit.
    """
    fit = current.fit
    if not fit.converged or fit.aliased.any():
        return [(-np.inf, name, None) for name in reversed(current.names)]
    removals: list[tuple[float, str, Floats | None]] = []
    for name in current.names:
        own = np.searchsorted(current.columns, variables[name])
        pull = np.linalg.solve(fit.covariance[np.ix_(own, own)], fit.coef[own])
        step = sample.spread(current.columns, -fit.covariance[:, own] @ pull)
        share = 1 / max(float(np.abs(sample.matrix @ step).max()), 2)
        rise = 2 * float(fit.coef[own] @ pull) * share * (1 - share)
        guess = sample.spread(current.columns, fit.coef) + step
        removals.append((current.aic + rise - 2 * len(own), name, guess))
    return sorted(removals, key=lambda removal: removal[0])


def forward_by_likelihood_ratio(
    sample: LogisticSample, variables: Variables, level: float
) -> Search:
    """Add the variable with the smallest p, for as long as that is under `level`."""
    current = _Candidate.of(sample, variables, (), None)
    first_aic, steps = current.aic, []
    while others := [name for name in variables if name not in current.names]:
        start = sample.spread(current.columns, current.fit.coef)
        warm = start if current.fit.converged else None
        trials = [_Candidate.of(sample, variables, (*current.names, n), warm) for n in others]
        tests = [current.step_to(*each) for each in zip(trials, others, strict=True)]
        # In a large cohort several p values round to 0.
        step, best = min(zip(tests, trials, strict=True), key=lambda own: (own[0].p, own[0].aic))
        if step.p >= level:
            break
        steps.append(step)
        current = best
    return Selection(current.names, first_aic, tuple(steps)), current.fit
