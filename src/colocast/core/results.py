"""The plain tables, curves and sentences in which any model describes itself."""

import math
from dataclasses import dataclass, field, replace

from colocast.numerics.arrays import Bools, Floats

Row = dict[str, float | str]


@dataclass(frozen=True)
class Effect:
    """One row of `effects.csv`: a ratio with its 95% interval, or a test with its statistic."""

    part: str
    predictor: str
    contrast: str
    landmark: str
    measure: str
    estimate: float
    lower: float = math.nan
    upper: float = math.nan
    p: float = math.nan
    df: int | None = None
    note: str = ""


@dataclass(frozen=True)
class Summary:
    """A model's account of itself. `parameters` counts the terms that it had to choose among.

    `method` is a paragraph for the report. Each of `cautions` continues "The model ...".
    `equation` says how to compute a risk from `tables["equation"]` and `tables["baseline"]`.
    `history` names the events before a landmark that its risks allow for.
    """

    method: str
    cautions: tuple[str, ...] = ()
    effects: tuple[Effect, ...] = ()
    tables: dict[str, list[Row]] = field(default_factory=dict)
    parameters: int = 0
    equation: str = ""
    history: tuple[str, ...] = ()


@dataclass(frozen=True)
class Curves:
    """`values` has shape (patients, names, days), with days counted from the landmark.

    `limits`, where there are any, holds two such arrays: the lower and the upper 95% limits.
    """

    names: tuple[str, ...]
    days: Floats
    values: Floats
    limits: Floats | None = None


@dataclass(frozen=True)
class Note:
    """A remark on some patients' risks: those of one event or, by default, of all.

    Attributes
    ----------
    beyond : array, optional
        It applies only to horizons longer than each patient's number of days.
    horizon_days : tuple of float
        It applies only to horizons above the first number and at most the second.
    withholds : bool
        These patients' numbers are left empty, and `text` is the reason.
    """

    text: str
    patients: Bools
    event: str | None = None
    beyond: Floats | None = None
    horizon_days: tuple[float, float] = (-math.inf, math.inf)
    withholds: bool = False

    def at(self, horizon_days: float) -> Note:
        applies = self.horizon_days[0] < horizon_days <= self.horizon_days[1]
        if self.beyond is None and applies:
            return self
        is_beyond = self.beyond is None or horizon_days > self.beyond
        return replace(self, patients=self.patients & applies & is_beyond)
