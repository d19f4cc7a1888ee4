"""The inputs that a model can score: plausible numbers, and levels that training patients had."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from colocast.core.results import Note
from colocast.core.sample import Sample
from colocast.data.cohort import Cohort, Series
from colocast.data.durations import Duration
from colocast.data.questions import Task
from colocast.data.schema import Column
from colocast.data.timing import earlier_value
from colocast.data.values.missing_codes import is_probable_code
from colocast.data.values.plausibility import compute_plausible_range, compute_tolerance
from colocast.features.inputs import rounded_range
from colocast.numerics.arrays import Bools, Floats


@dataclass(frozen=True)
class NumberDomain:
    """The `training` range and the wider `plausible` one, both rounded outwards.

    `plausible` is None where the study declared a valid `range`, which the reader enforces.
    """

    training: tuple[float, float]
    plausible: tuple[float, float] | None

    @classmethod
    def from_values(
        cls, values: Floats, column: Column, tolerance: float, *, is_fitted: bool
    ) -> NumberDomain:
        training = rounded_range(values)
        plausible = compute_plausible_range(training, values, tolerance, is_fitted=is_fitted)
        return cls(training, None if column.range else plausible)

    def find_implausible(self, values: Floats) -> Bools:
        if self.plausible is None:
            return np.zeros(len(values), dtype=bool)
        lowest, highest = self.plausible
        return (values < lowest) | (values > highest) | is_probable_code(values, self.training[1])


@dataclass(frozen=True)
class Domain:
    """What a model's training patients had. Markers are in the laboratory's units, before any cap.

    `unseen_levels` holds, for each category, the indices of the levels that none of them had.
    """

    numbers: dict[str, NumberDomain] = field(default_factory=dict)
    markers: dict[str, NumberDomain] = field(default_factory=dict)
    unseen_levels: dict[str, tuple[int, ...]] = field(default_factory=dict)

    @classmethod
    def from_sample(
        cls,
        sample: Sample,
        task: Task,
        predictors: Sequence[str],
        markers: Sequence[str],
        *,
        is_fitted: bool,
    ) -> Domain:
        """Without `is_fitted` the model was made elsewhere, and has a term for every level."""
        cohort = sample.cohort.as_of(task.landmarks[-1].days)
        at_risk = cohort[sample.outcome.eligible(task.landmarks[0])]
        schema = cohort.schema
        tolerance = compute_tolerance(sum(not schema.column(name).levels for name in predictors))

        def describe_numbers(columns: dict[str, Floats]) -> dict[str, NumberDomain]:
            return {
                name: NumberDomain.from_values(
                    known, schema.column(name), tolerance, is_fitted=is_fitted
                )
                for name, values in columns.items()
                if len(known := values[~np.isnan(values)])
            }

        numbers, unseen_levels = {}, {}
        for name in predictors:
            column = schema.column(name)
            if not column.levels:
                numbers[name] = np.append(cohort.values[name], earlier_value(column))
            elif is_fitted:
                seen = np.append(at_risk.values[name], earlier_value(column))
                if len(unseen := np.setdiff1d(range(len(column.levels)), seen)):
                    unseen_levels[name] = tuple(unseen.tolist())
        measured = {name: _get_measurements(cohort, name).values for name in markers}
        return cls(describe_numbers(numbers), describe_numbers(measured), unseen_levels)

    def list_violations(self, known: Cohort) -> Iterator[tuple[str, str, Bools]]:
        """Yield each number's or marker's name, the reason, and whose values are implausible."""
        for name, number in self.numbers.items():
            reason = _describe_implausible(known.schema.label(name), number)
            yield name, reason, number.find_implausible(known.values[name])
        for name, number in self.markers.items():
            series = _get_measurements(known, name)
            is_implausible = series.where(number.find_implausible(series.values)).counts > 0
            yield name, _describe_implausible(known.schema.label(name), number), is_implausible

    def list_notes(self, cohort: Cohort, landmark: Duration) -> Iterator[tuple[str, Note]]:
        """Withhold what is outside the domain at `landmark`, and point out each capped marker.

        Each note comes with the name of its variable.
        """
        known, label = cohort.as_of(landmark.days), cohort.schema.label
        for name, reason, patients in self.list_violations(known):
            yield name, Note(f"no prediction, because {reason}", patients, withholds=True)
        for name, levels in self.unseen_levels.items():
            reason = f"no prediction, because no training patient had this {label(name)}"
            yield name, Note(reason, np.isin(known.values[name], levels), withholds=True)
        declared = known.schema.markers.columns if known.schema.markers else {}
        for name, clipped in known.clipped_markers.items():
            cap = declared[name].highest
            text = f"{label(name)} exceeds the model's cap of {cap:g} and counts as that value"
            patients = clipped.where(clipped.values > cap).counts > 0
            yield name, Note(f"{text}: check its unit", patients)


def _get_measurements(cohort: Cohort, name: str) -> Series:
    """Return the marker in the laboratory's units. A clipped value appears both raw and clipped."""
    assert cohort.schema.markers is not None
    series, clipped = cohort.markers[name], cohort.clipped_markers.get(name)
    # Rounding undoes the error of log and exp, so that a code such as 9999 is recognised.
    values = cohort.schema.markers.columns[name].unscale(series.values).round(9)
    if clipped is None or not len(clipped.values):
        return Series(series.counts, series.days, values)
    order = np.argsort(np.append(series.patient, clipped.patient), kind="stable")
    days, values = np.append(series.days, clipped.days), np.append(values, clipped.values)
    return Series(series.counts + clipped.counts, days[order], values[order])


def _describe_implausible(label: str, number: NumberDomain) -> str:
    lowest, highest = number.training
    return (
        f"{label} is implausibly far outside the training range of {lowest:g} to {highest:g}: "
        "check the value and its unit"
    )
