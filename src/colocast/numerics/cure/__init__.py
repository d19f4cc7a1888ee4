"""The multi-state cure model on plain arrays. Time is in years."""

from colocast.numerics.cure.baselines import PiecewiseHazard, Steps, Weibull
from colocast.numerics.cure.fit import CureFit, fit_cure
from colocast.numerics.cure.histories import DAYS_A_YEAR, Histories
from colocast.numerics.cure.identification import NotIdentified
from colocast.numerics.cure.parameters import CureParameters
from colocast.numerics.cure.prior import Prior
from colocast.numerics.cure.spec import PARTS, BaselineKind, CureSpec, DeathHazards
from colocast.numerics.cure.spread import Spread, bootstrap_spread, hessian_spread

__all__ = [
    "DAYS_A_YEAR",
    "PARTS",
    "BaselineKind",
    "CureFit",
    "CureParameters",
    "CureSpec",
    "DeathHazards",
    "Histories",
    "NotIdentified",
    "PiecewiseHazard",
    "Prior",
    "Spread",
    "Steps",
    "Weibull",
    "bootstrap_spread",
    "fit_cure",
    "hessian_spread",
]
