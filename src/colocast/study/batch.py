"""New patients as they were read, with what their table says beside the predictors."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from colocast.core.results import Note
from colocast.data.cohort import Cohort
from colocast.data.durations import Duration
from colocast.data.problems import count, list_rows
from colocast.data.table import Table
from colocast.errors import InputWarning
from colocast.numerics.arrays import Floats


@dataclass(frozen=True)
class Batch:
    """Slicing selects patients from everything but `table`, which stays whole.

    Attributes
    ----------
    labels : tuple of str
        Notes for every row of the output.
    row_notes : tuple of Note
        What the table itself says about some rows, such as a warning on a PET contour.
    event_days : dict of arrays
        For each recorded event that ends a patient's time at risk, the day on which it happened:
        infinity if it did not, and NaN if it may have happened at an unknown time.
    """

    table: Table
    ids: pd.Series
    cohort: Cohort
    labels: tuple[str, ...]
    row_notes: tuple[Note, ...]
    event_days: dict[str, Floats]

    def __getitem__(self, rows: slice) -> Batch:
        event_days = {name: days[rows] for name, days in self.event_days.items()}
        notes = tuple(replace(note, patients=note.patients[rows]) for note in self.row_notes)
        return Batch(
            self.table, self.ids.iloc[rows], self.cohort[rows], self.labels, notes, event_days
        )

    def list_notes(self, landmark: Duration) -> Iterator[Note]:
        """Yield `row_notes`, and withhold the risks of those not event-free at `landmark`."""
        yield from self.row_notes
        # Everyone is at risk at time zero, as in training, so that an event on day 0 counts.
        for name, days in self.event_days.items() if landmark.days else ():
            label = self.cohort.schema.label(name)
            reason = f"no prediction, because the table shows {label} by the landmark"
            yield Note(reason, days <= landmark.days, withholds=True)
            text = f"the table does not show whether {label} came before the landmark"
            yield Note(f"{text}, and this prediction supposes that it did not", np.isnan(days))

    def warn_of_past_events(self, landmark: Duration) -> None:
        for name, days in self.event_days.items() if landmark.days else ():
            if (is_past := days <= landmark.days).any():
                warnings.warn(
                    f"{self.table.name} shows {name} by landmark {landmark} for "
                    f"{count(int(is_past.sum()), 'patient')} "
                    f"({list_rows(self.table.row_numbers[is_past], most=10)}). A risk holds only "
                    "for a patient who is event-free at its landmark, so theirs are left empty.",
                    InputWarning,
                    stacklevel=4,
                )
