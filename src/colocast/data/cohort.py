"""The cohort: checked patients, one row each, that can only be selected whole."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from colocast.data.schema import Schema
from colocast.numerics.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class FollowUp:
    """For one event: days until it `happened`, or else until the patient was last checked."""

    days: Floats
    happened: Bools

    def __getitem__(self, patients: Ints | Bools | slice) -> FollowUp:
        return FollowUp(self.days[patients], self.happened[patients])


@dataclass(frozen=True)
class Series:
    """One marker's values, in order of patient and then of time. `counts` has one per patient."""

    counts: Ints
    days: Floats
    values: Floats

    @classmethod
    def gather(cls, n_patients: int, patient: Ints, days: Floats, values: Floats) -> Series:
        """Sort the values, and average those that a patient has for the same time."""
        order = np.lexsort((values, days, patient))
        patient, days, values = patient[order], days[order], values[order]
        is_new = (np.diff(patient, prepend=-1) != 0) | (np.diff(days, prepend=0) != 0)
        visit = np.cumsum(is_new) - 1
        means = np.bincount(visit, values) / np.bincount(visit)
        return cls(np.bincount(patient[is_new], minlength=n_patients), days[is_new], means)

    @property
    def patient(self) -> Ints:
        return np.repeat(np.arange(len(self.counts)), self.counts)

    def __getitem__(self, patients: Ints | Bools | slice) -> Series:
        counts = self.counts[patients]
        shift = (np.cumsum(self.counts) - self.counts)[patients] - (np.cumsum(counts) - counts)
        rows = np.arange(counts.sum()) + np.repeat(shift, counts)
        return Series(counts, self.days[rows], self.values[rows])

    def where(self, keep: Bools) -> Series:
        counts = np.bincount(self.patient[keep], minlength=len(self.counts))
        return Series(counts, self.days[keep], self.values[keep])


@dataclass(frozen=True)
class Cohort:
    """Patients' predictors and events. Identifiers are left behind when a cohort is read.

    Attributes
    ----------
    values : dict of arrays
        Each column as floats: a category holds positions in its `levels`, and NaN is missing.
    origin : array of int
        Each patient's position in the cohort as read. Bootstrap copies share it, so that
        resampling inside a resample can keep them together.
    known_at : dict of arrays
        For a column with `known_from`, the day on which each value is known; infinity if not yet.
    clipped_markers : dict of Series
        For a marker with a `floor` or `cap`, the raw values of the measurements beyond it.
    """

    schema: Schema
    values: dict[str, Floats]
    events: dict[str, FollowUp]
    origin: Ints
    known_at: dict[str, Floats] = field(default_factory=dict)
    markers: dict[str, Series] = field(default_factory=dict)
    clipped_markers: dict[str, Series] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.origin)

    def __getitem__(self, patients: Ints | Bools | slice) -> Cohort:
        return Cohort(
            self.schema,
            {name: values[patients] for name, values in self.values.items()},
            {name: event[patients] for name, event in self.events.items()},
            self.origin[patients],
            {name: days[patients] for name, days in self.known_at.items()},
            {name: series[patients] for name, series in self.markers.items()},
            {name: series[patients] for name, series in self.clipped_markers.items()},
        )

    def with_variable(self, name: str, donors: Cohort) -> Cohort:
        """The same patients, with one predictor or marker taken from as many others."""

        def swap(own: dict[str, Any], theirs: dict[str, Any]) -> dict[str, Any]:
            return own | {name: theirs[name]} if name in own else own

        return replace(
            self,
            values=swap(self.values, donors.values),
            known_at=swap(self.known_at, donors.known_at),
            markers=swap(self.markers, donors.markers),
        )

    def measured_before(self, ends: Floats) -> Cohort:
        """Without the measurements from each patient's day in `ends` on, but for those by day 0."""
        markers = {
            name: own.where((own.days < ends[own.patient]) | (own.days <= 0))
            for name, own in self.markers.items()
        }
        return replace(self, markers=markers)

    def as_of(self, days: float) -> Cohort:
        """The cohort as it was known `days` after time zero: all that came later is hidden."""
        later = {name: known_at > days for name, known_at in self.known_at.items()}
        return replace(
            self,
            values=self.values | {n: np.where(later[n], np.nan, self.values[n]) for n in later},
            known_at={name: np.where(later[name], np.inf, self.known_at[name]) for name in later},
            markers={name: own.where(own.days <= days) for name, own in self.markers.items()},
            clipped_markers={
                name: series.where(series.days <= days)
                for name, series in self.clipped_markers.items()
            },
            events={
                name: FollowUp(np.minimum(event.days, days), event.happened & (event.days <= days))
                for name, event in self.events.items()
            },
        )
