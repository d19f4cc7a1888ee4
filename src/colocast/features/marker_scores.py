"""FPCA scores of marker histories, as predictors."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from colocast.data.cohort import Cohort, Series
from colocast.data.durations import DAYS_IN
from colocast.data.settings import Settings
from colocast.numerics.arrays import Floats, Ints
from colocast.numerics.pace import Basis, Rotation, TooFewVisits, fit_basis

ALL_MARKERS = "markers"
_MOST_COMPONENTS = 20
_FEWEST_AT_THE_END = 5


class Fpca(Settings):
    """How histories become scores.

    Parameters
    ----------
    components : {"aic", "bic", "fve"} or int
        How many components each marker has, or the rule that chooses them.
    variance : float
        The share of their variance that the multivariate components must keep.
    """

    components: Literal["aic", "bic", "fve"] | Annotated[int, Field(ge=1, le=_MOST_COMPONENTS)] = (
        "aic"
    )
    variance: float = Field(default=0.95, gt=0, le=1)


@dataclass(frozen=True)
class MarkerScores:
    """Each marker's basis, in years, and the rotation that joins their scores."""

    bases: dict[str, Basis]
    rotation: Rotation
    n_scores: int

    def __post_init__(self) -> None:
        sizes = tuple(basis.n_components for basis in self.bases.values())
        varying = np.sum(self.rotation.eigenvalues > 0)
        if sizes != tuple(self.rotation.sizes) or not 0 < self.n_scores <= varying:
            raise ValueError("the markers' components do not match their rotation")

    @classmethod
    def learn(cls, known: Cohort, markers: Sequence[str], fpca: Fpca) -> MarkerScores | None:
        """A marker that too few patients had measured twice is left out. None if all are."""
        bases, blocks = {}, []
        for name in markers:
            with suppress(TooFewVisits):
                visits = _visits(_shared_span(known.markers[name]))
                bases[name] = fit_basis(*visits, n_components=fpca.components, round_ends=True)
                blocks.append(bases[name].scores(*visits))
        if not bases:
            return None
        rotation = Rotation.learn(blocks)
        shares = np.cumsum(rotation.eigenvalues) / rotation.eigenvalues.sum()
        # The last components may be rounding noise, which no share should ask for.
        return cls(bases, rotation, int(np.searchsorted(shares, fpca.variance - 1e-9)) + 1)

    @property
    def names(self) -> tuple[str, ...]:
        return _score_names(tuple(self.bases), self.n_scores)

    def transform(self, known: Cohort) -> Floats:
        """Shape (patients, scores), in standard deviations of the training patients."""
        blocks = [own.scores(*_visits(known.markers[name])) for name, own in self.bases.items()]
        kept = slice(self.n_scores)
        return self.rotation.apply(blocks)[:, kept] / np.sqrt(self.rotation.eigenvalues[kept])

    def days(self, marker: str) -> Floats:
        return self.bases[marker].grid * DAYS_IN["years"]

    def trajectories(self, known: Cohort, marker: str) -> tuple[Floats, Floats]:
        """Each patient's fitted course on `days(marker)`, and its standard error."""
        basis = self.bases[marker]
        return basis.trajectories(*_visits(known.markers[marker]), basis.grid)


def _score_names(markers: Sequence[str], number: int) -> tuple[str, ...]:
    source = markers[0] if len(markers) == 1 else ALL_MARKERS
    return tuple(f"{source}_pc{place + 1}" for place in range(number))


def possible_score_names(markers: Sequence[str]) -> set[str]:
    """What the scores of these markers could be called, before their number is known."""
    sources = (markers, *([name] for name in markers))
    return {name for own in sources for name in _score_names(own, _MOST_COMPONENTS * len(own))}


def from_baseline(series: Series) -> Series:
    """The history with only its last preoperative value, which is moved to time zero.

    How long a patient waited for surgery would otherwise stretch the basis over empty time.
    """
    superseded = np.append((np.diff(series.patient) == 0) & (series.days[1:] <= 0), False)
    kept = series.where(~superseded[: len(series.days)])
    return Series(kept.counts, np.maximum(kept.days, 0), kept.values)


def _shared_span(series: Series) -> Series:
    """Up to a day that several patients reach, so that no one patient sets the basis's end."""
    latest = np.sort(series.days[np.cumsum(series.counts)[series.counts > 0] - 1])
    return series.where(series.days <= latest[-_FEWEST_AT_THE_END:].min(initial=np.inf))


def _visits(series: Series) -> tuple[Ints, Floats, Floats]:
    own = from_baseline(series)
    return own.counts, own.days / DAYS_IN["years"], own.values
