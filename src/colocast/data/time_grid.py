"""Detecting that follow-up times were recorded in whole years, months or similar units."""

from dataclasses import dataclass

import numpy as np

from colocast.data.durations import DAYS_IN
from colocast.numerics.arrays import Bools, Floats, Ints

_YEAR, _MONTH = DAYS_IN["years"], DAYS_IN["months"]
# Coarsest first. Each unit has the lengths in days by which it is commonly converted.
_UNITS = {
    "five-year periods": (5 * _YEAR,),
    "two-year periods": (2 * _YEAR,),
    "years": (_YEAR, 365.0, 360.0),
    "half-years": (_YEAR / 2, 182.5, 180.0),
    "four-month periods": (_YEAR / 3, 120.0),
    "quarters": (_YEAR / 4, 91.0, 90.0),
    "two-month periods": (_YEAR / 6, 60.0),
    "tenths of a year": (_YEAR / 10,),
    "months": (_MONTH, 30.0, 30.4, 30.5),
    "four-week periods": (28.0,),
    "two-week periods": (14.0,),
    "weeks": (7.0,),
}
MIN_TIME_COUNT, _MAX_TIME_COUNT = 10, 5000
_MIN_PROPORTION = 0.9
# Whole years for part of a cohort, as from one centre, also bias the risks.
_MIN_PARTIAL_PROPORTION, _MIN_PARTIAL_COUNT, _MIN_HEAPING_RATIO = 0.25, 20, 5
# Covers leap days, the lengths of calendar months, and conversion to whole days.
_TOLERANCE_DAYS = 2.0
# Exports often replace a time of 0 by a small positive number.
_ZERO_FRACTION = 0.05


@dataclass(frozen=True)
class TimeGrid:
    """Times at multiples of `step_days`, or midway between them if `is_midpoint`.

    `is_partial` means that only some patients' times are. `coarse_date_count` is 1 or 2 where it
    is instead the dates, of events or of time zero or both, that fall on one day of each unit.
    """

    unit: str
    step_days: float
    is_midpoint: bool = False
    is_partial: bool = False
    coarse_date_count: int = 0

    def round_days(self, days: Floats) -> Floats:
        """Return the nearest grid point of each time."""
        if self.coarse_date_count == 1:
            return days
        offset = self.is_midpoint / 2
        return np.asarray((np.round(days / self.step_days - offset) + offset) * self.step_days)

    def contains(self, days: Floats) -> Bools:
        if self.coarse_date_count:
            return np.ones(len(days), dtype=bool)
        tolerance = _TOLERANCE_DAYS if self.step_days >= _UNITS["months"][1] else 0.1
        is_zero = (days < _ZERO_FRACTION * self.step_days) & (not self.is_midpoint)
        return np.asarray((np.abs(days - self.round_days(days)) <= tolerance) | is_zero)


def detect_duration_grid(days: Floats) -> TimeGrid | None:
    """Return the coarsest grid that the times lie on, or None if they are exact."""
    values, counts = np.unique(
        np.sort(days)[:: 1 + len(days) // _MAX_TIME_COUNT], return_counts=True
    )
    for unit, lengths in _UNITS.items():
        grids = [
            TimeGrid(unit, step, is_midpoint) for is_midpoint in (False, True) for step in lengths
        ]
        proportion, grid = max(
            ((_compute_proportion(grid, values, counts), grid) for grid in grids),
            key=lambda candidate: candidate[0],
        )
        # Midpoints of several years are whole or half years, which a later unit detects.
        if proportion >= _MIN_PROPORTION and not (grid.is_midpoint and grid.step_days > _YEAR):
            return grid
        if unit == "years" and proportion >= max(
            _MIN_PARTIAL_PROPORTION, _MIN_PARTIAL_COUNT / max(len(days), 1)
        ):
            opposite = TimeGrid(unit, grid.step_days, not grid.is_midpoint)
            if proportion > _MIN_HEAPING_RATIO * _compute_proportion(opposite, values, counts):
                return TimeGrid(unit, grid.step_days, grid.is_midpoint, is_partial=True)
    return None


def _compute_proportion(grid: TimeGrid, values: Floats, counts: Ints) -> float:
    """Return the proportion of positive times on the grid; 0 if they are too few to be evidence."""
    is_on_grid, is_positive = grid.contains(values), values >= _ZERO_FRACTION * grid.step_days
    point_count = len(np.unique(grid.round_days(values[is_on_grid])))
    # Times near 0 lie on every coarse grid. As a second grid point, they must be a single value.
    point_count -= int(np.count_nonzero(is_on_grid & ~is_positive) > 1)
    if counts[is_positive].sum() < MIN_TIME_COUNT or point_count < 2:
        return 0.0
    return float(counts[is_on_grid & is_positive].sum() / counts[is_positive].sum())


def detect_date_grid(origins: np.ndarray, event_dates: np.ndarray) -> TimeGrid | None:
    """Return the grid of `datetime64[D]` dates that share a day of the year or of the month."""
    for unit, code in (("years", "Y"), ("months", "M")):
        if coarse_count := sum(_has_common_day(dates, code) for dates in (origins, event_dates)):
            return TimeGrid(unit, _UNITS[unit][0], coarse_date_count=coarse_count)
    return None


def _has_common_day(dates: np.ndarray, period_code: str) -> bool:
    periods = dates.astype(f"datetime64[{period_code}]")
    if len(dates) < MIN_TIME_COUNT or len(np.unique(periods)) < 2:
        return False
    one_period = np.ones(1, dtype=f"timedelta64[{period_code}]")
    # Counted from the start of the period, and for last days from its end.
    for offsets in (dates - periods, (periods + one_period) - dates):
        counts = np.bincount(offsets.astype(np.int64))
        # A leap day moves a date by one day of the year.
        window = np.ones(2 if period_code == "Y" else 1)
        if np.convolve(counts, window).max() >= _MIN_PROPORTION * len(dates):
            return True
    return False
