"""What was seen of each patient, with the rules for times that the model cannot take as given."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from colocast.numerics.arrays import Bools, Floats, Ints
from colocast.numerics.checks import as_numbers, refuse_rows

DAYS_A_YEAR = 365.25
# Times this close, in years, differ only by the rounding of a change of unit.
SAME_TIME = 1e-9
# Among fewer times, ties say nothing of their resolution.
_FEWEST_TO_JUDGE = 10


@dataclass(frozen=True, eq=False)
class Histories:
    """Each patient's follow-up, in years. Build it with `from_days`.

    Attributes
    ----------
    check, recurred
        The recurrence, or else the last check for one.
    end, died
        Death, or else the last contact.
    gap
        `end - check`, subtracted in days so that equal gaps stay tied.
    was_tied, was_zero
        Whose recurrence was moved off their last day, and whose event off day 0.
    moved_days
        How far.
    """

    check: Floats
    recurred: Bools
    end: Floats
    died: Bools
    gap: Floats
    was_tied: Bools
    was_zero: Bools
    moved_days: Floats

    @classmethod
    def from_days(
        cls, check_days: ArrayLike, recurred: ArrayLike, end_days: ArrayLike, died: ArrayLike
    ) -> Self:
        """Nobody is dropped. A state must last for some time, so two kinds of event are moved.

        A recurrence at the time of death or last contact moves half a step earlier. An event at
        time 0 moves to half a step, and a recurrence before such an end to a quarter. A step is
        a day, or more if the times are coarser.
        """
        check = as_numbers(check_days, "The time of recurrence")
        end = as_numbers(end_days, "The time of death", len(check))
        recurrence = _as_flags(recurred, "recurrence", len(check))
        death = _as_flags(died, "death", len(check))
        refuse_rows(
            (check < 0) | (end < 0), "A time is negative", "Count from the start of follow-up."
        )
        same_day = np.abs(end - check) <= SAME_TIME * DAYS_A_YEAR
        check = np.where(same_day, end, check)
        refuse_rows(
            end < check,
            "The recurrence, or the last check for one, comes after death or last contact",
            "Correct these rows.",
        )
        was_zero = (recurrence & (check == 0)) | (death & (end == 0))
        was_tied = recurrence & same_day & ~was_zero
        given, check_step, end_step = check, _resolution(check[recurrence]), _resolution(end)
        end = np.where(was_zero & same_day, end_step / 2, end)
        shift = np.minimum(np.where(was_tied, min(check_step, end_step), check_step), end) / 2
        check = np.select(
            [was_tied, was_zero & recurrence, was_zero], [end - shift, shift, end], check
        )
        moved = np.where(was_zero & same_day, end, np.abs(check - given))
        check, end, gap = (days / DAYS_A_YEAR for days in (check, end, end - check))
        return cls(check, recurrence, end, death, gap, was_tied, was_zero, moved)

    def __len__(self) -> int:
        return len(self.check)

    def __getitem__(self, patients: Ints | Bools | slice) -> Self:
        return type(self)(*(getattr(self, field.name)[patients] for field in fields(self)))

    @property
    def moved_recurrences(self) -> int:
        """How many recurrences fell on the day of death or last contact, day 0 aside."""
        return int(self.was_tied.sum())

    @property
    def moved_from_zero(self) -> int:
        """How many patients had an event on day 0."""
        return int(self.was_zero.sum())

    @property
    def move_words(self) -> str:
        """The furthest that an event was moved."""
        return describe_move(self.moved_days.max(initial=0))

    @property
    def unequal(self) -> Bools:
        """Who may have had a recurrence that nobody saw, after their last check."""
        return ~self.recurred & (self.gap > 0)


def describe_move(days: float) -> str:
    """Describe how far a tied event was moved, given the largest move in `days`."""
    return "half a day" if days < 1 else f"half a step of the times (up to {days:.0f} days)"


def _resolution(days: Floats) -> float:
    """A day or, where most times are tied, the usual step from one to the next.

    Half a day among whole years would be an outlier on the log scale, and set a Weibull's shape.
    """
    distinct = np.unique(np.append(days, 0).round(3))
    is_coarse = len(days) >= _FEWEST_TO_JUDGE and 1 < len(distinct) <= len(days) / 2
    return max(float(np.median(np.diff(distinct))), 1.0) if is_coarse else 1.0


def _as_flags(values: ArrayLike, name: str, n_patients: int) -> Bools:
    numbers = as_numbers(values, name, n_patients)
    refuse_rows(
        (numbers != 0) & (numbers != 1), f"{name} is not 0 or 1", "Use 1 for yes and 0 for no."
    )
    flags: Bools = numbers == 1
    return flags
