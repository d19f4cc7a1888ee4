"""What a saved model compares a patient with: made-up patients, and the cohort's mean risks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from colocast.core.sample import Sample
from colocast.data.cohort import Cohort, Series
from colocast.data.problems import list_values
from colocast.data.questions import Question, Task
from colocast.data.schema import Schema
from colocast.errors import InputError
from colocast.features.markers import summarise
from colocast.numerics.arrays import Floats, Ints
from colocast.numerics.privacy import MIN_GROUP_SIZE
from colocast.numerics.rounding import round_distinctive

if TYPE_CHECKING:
    from colocast.validation.predictions import Predictions

COMPARATORS = 64
_VISITS = 5


@dataclass(frozen=True)
class Comparators:
    """Made-up patients, like those at risk at one landmark.

    Each variable spreads over its quantiles in an order of its own, so no row is a patient.

    Attributes
    ----------
    values : dict of arrays, shape (comparators,)
        NaN is a value that is not known by the landmark.
    histories : dict of arrays, shape (comparators, visits)
        Each marker at `visit_days`. NaN is no measurement.
    """

    values: dict[str, Floats]
    histories: dict[str, Floats]
    visit_days: Floats

    @classmethod
    def learn(
        cls,
        cohort: Cohort,
        at_risk: Ints,
        days: float,
        names: Sequence[str],
        markers: Sequence[str],
    ) -> Comparators:
        """`at_risk` holds the indices of the patients in `cohort` who reach the landmark."""
        rng, known = np.random.default_rng(0), cohort[at_risk].as_of(days)
        values, histories = {}, {}
        for name in names:
            own = known.values[name]
            absence_counts = name in known.known_at or known.schema.columns[name].missing_level
            if not absence_counts and not np.isnan(own).all():
                own = own[~np.isnan(own)]
            medians = rng.permutation(_typical_rows(own[:, None])[:, 0])
            values[name] = round_distinctive(medians, cohort.values[name])
        visit_days = np.unique(np.linspace(0, days, _VISITS))
        for name in markers:
            series = known.markers[name]
            latest = [summarise(series.where(series.days <= day), "last") for day in visit_days]
            medians = rng.permutation(_typical_rows(np.column_stack(latest)))
            rounded = map(round_distinctive, medians.T, latest, strict=True)
            histories[name] = np.column_stack(list(rounded))
        return cls(values, histories, visit_days)

    def __post_init__(self) -> None:
        shapes = [own.shape for own in self.values.values()]
        shapes += [own.shape[:1] for own in self.histories.values()]
        visits = {own.shape[1:] for own in self.histories.values()}
        if set(shapes) - {(COMPARATORS,)} or visits - {self.visit_days.shape}:
            raise ValueError("the made-up patients differ in number")

    def first(self, schema: Schema) -> Cohort:
        """One of them, to try a model out on. Like a new patient, it has only the markers used."""
        used, one = tuple(self.histories), np.zeros(1, dtype=np.int64)
        declared = schema.markers.only(used) if schema.markers and used else None
        schema = schema.model_copy(update={"markers": declared})
        values = {name: own[:1] for name, own in self.values.items()}
        known_at = {name: np.zeros(1) for name in values if schema.column(name).known_from}
        markers = {name: self.series(name, one) for name in self.histories}
        return Cohort(schema, values, {}, one, known_at, markers)

    def series(self, marker: str, comparator: Ints) -> Series:
        """The histories of these comparators."""
        values = self.histories[marker][comparator]
        row, visit = np.nonzero(~np.isnan(values))
        counts = np.bincount(row, minlength=len(values))
        return Series(counts, self.visit_days[visit], values[row, visit])


@dataclass(frozen=True)
class Background:
    """`comparators` follows the task's landmarks, and `averages` follows `Task.questions`."""

    comparators: tuple[Comparators, ...] = ()
    averages: tuple[float, ...] = ()

    def at(
        self, task: Task, events: tuple[str, ...], question: Question
    ) -> tuple[Comparators, float]:
        """Between landmarks, the earlier one's patients and an interpolated average."""
        if question.event not in events or question.horizon not in task.horizons:
            raise InputError(
                f"A risk is explained only for the study's own events ({list_values(events)}) and "
                f"horizons ({list_values(task.horizons)})."
            )
        if task.timed:
            task.check(question, events)
        elif question.landmark.days:
            raise InputError("A yes/no outcome has no landmark. Leave it out.")
        averages = dict(zip(task.questions(events), self.averages, strict=True))
        shares = task.neighbours(question.landmark)
        average = sum(
            share * averages[replace(question, landmark=task.landmarks[place])]
            for place, share in shares.items()
        )
        return self.comparators[min(shares)], average

    @classmethod
    def learn(
        cls,
        sample: Sample,
        apparent: Predictions,
        questions: Sequence[Question],
        names: Sequence[str],
        markers: Sequence[str],
    ) -> Background:
        eligible = {q.landmark: sample.outcome.eligible(q.landmark) for q in questions}
        comparators = (
            Comparators.learn(sample.cohort, own, at.days, names, markers)
            for at, own in eligible.items()
        )
        risks = (
            apparent.risks[0, eligible[q.landmark], apparent.questions.index(q)] for q in questions
        )
        return cls(tuple(comparators), tuple(float(own.mean()) for own in risks))


def _typical_rows(rows: Floats) -> Floats:
    """A row for each comparator: the medians of a band of patients, ranked by the last column.

    NaN sorts last, so it is a band's median where most of the band has no value.
    """
    n_bands = np.clip(len(rows) // MIN_GROUP_SIZE, 1, COMPARATORS)
    bands = np.array_split(rows[np.argsort(rows[:, -1], kind="stable")], n_bands)
    medians = np.array([np.sort(band, axis=0)[len(band) // 2] for band in bands])
    # Bands differ in size by a patient, and the larger come first.
    ends = np.cumsum([len(band) for band in bands]) / len(rows)
    return np.asarray(medians[np.searchsorted(ends, (np.arange(COMPARATORS) + 0.5) / COMPARATORS)])
