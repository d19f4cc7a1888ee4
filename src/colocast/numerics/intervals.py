"""95% limits for a probability, which stay between 0 and 1."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, logit

from colocast.numerics.arrays import Bools, Floats
from colocast.numerics.steps import Z_95


def wilson_limits(risks: Floats, patients: ArrayLike) -> tuple[Floats, Floats]:
    """As if each risk were a share of that many patients."""
    extra = Z_95**2 / np.asarray(patients)
    reach = np.sqrt(extra * risks * (1 - risks) + extra**2 / 4)
    lower, upper = (risks + extra / 2 + np.array([-reach, reach])) / (1 + extra)
    return np.clip(lower, 0, risks), np.clip(upper, risks, 1)


def says_nothing(limits: Floats) -> Bools:
    """Where limits, the lower first, run from 0 to 1: a model's way to say that it cannot know."""
    return np.asarray((limits[0] == 0) & (limits[1] == 1))


def widen_fully(limits: Floats, unknown: Bools) -> Floats:
    """From 0 to 1 where `unknown`, which broadcasts against one limit. NaN stays NaN."""
    widest = np.arange(2).reshape(2, *[1] * (limits.ndim - 1))
    return np.where(unknown & ~np.isnan(limits), widest, limits)


def logit_limits(risks: Floats, errors: Floats, patients: ArrayLike) -> Floats:
    """Symmetric in the log odds. A risk of exactly 0 or 1 gets Wilson's limits instead."""
    inside = (risks > 0) & (risks < 1)
    safe = np.where(inside, risks, 0.5)
    with np.errstate(over="ignore"):
        reach = Z_95 * errors / (safe * (1 - safe))
    limits = expit(logit(safe) + np.array([-reach, reach]))
    return np.where(inside, limits, wilson_limits(risks, patients))
