"""Correcting follow-up times that are coarse relative to a study's landmarks and horizons."""

import numpy as np

from colocast.data.cohort import Cohort
from colocast.data.durations import DAYS_IN, Duration
from colocast.data.outcomes import competing_events
from colocast.data.problems import Findings
from colocast.data.questions import Task
from colocast.data.spelling import header_key
from colocast.data.table import Table
from colocast.data.time_grid import TimeGrid, detect_date_grid, detect_duration_grid
from colocast.data.time_spreading import CoarseColumn, spread_times
from colocast.data.values.dates import convert_to_datetimes, holds_dates, read_dates

# Each rounding in words, and the start of a recorded time's interval in units of the grid's step.
_ROUNDINGS = {
    "down": ("rounded down (completed units)", 0.0),
    "nearest": ("rounded to the nearest unit", -0.5),
    "up": ("rounded up", -1.0),
}
# Rounding changes a risk by up to about step / horizon. Months at one year lie between these.
_MIN_NOTABLE_STEP, _MAX_NEGLIGIBLE_STEP = 0.05, 0.101
# A 30-day horizon spans a month, and a 360-day one a year.
_STEP_TOLERANCE = 1.02
# This many events at time 1, and none at time 0, show that times were rounded up.
_MIN_FIRST_UNIT_EVENTS = 5
_KEY_LOCATIONS = (
    "under [data] or [validation.external], or as the option of `validate` (--time-rounding)"
)


def correct_rounded_times(table: Table, cohort: Cohort, task: Task, findings: Findings) -> Cohort:
    """Return the cohort with rounded times spread over their intervals.

    A column whose rounding matters, and is not declared, is added to `findings`. The data cannot
    settle it: rounding to the nearest unit, with an early peak of events, looks like rounding down.
    """
    declared = table.format.time_rounding
    if declared == "none" or cohort.events.keys() != cohort.schema.events.keys():
        return cohort
    if findings.problems and any(np.any(event.days < 0) for event in cohort.events.values()):
        return cohort
    columns = _find_coarse_columns(table, cohort, task)
    if not columns:
        return cohort
    corrections: dict[str, tuple[CoarseColumn, float]] = {}
    for column in columns:
        grid, horizon = column.grid, _get_shortest_horizon(column.name, cohort, task)
        rounding = "nearest" if grid.is_midpoint and not grid.is_partial else declared
        subject = f"{table.where(column.name)}: {_describe_grid(grid)}"
        # The difference of two coarse dates can be wrong by a whole unit in either direction.
        resolution = grid.step_days * max(grid.coarse_date_count, 1)
        if horizon and resolution > _STEP_TOLERANCE * horizon.days:
            findings.problems.append(
                f"{subject}, which cannot give a risk within {horizon.words}. Supply exact times, "
                f"or use `horizons` or `within` of at least {_describe_days(resolution)}. If these "
                f'times are exact, set `time_rounding = "none"` {_KEY_LOCATIONS}.'
            )
        elif rounding:
            label, interval_start = _ROUNDINGS[rounding]
            corrections[header_key(column.name)] = column, interval_start
            findings.notices.append(
                f"{subject}. They were read as {label}, and spread evenly over each unit."
            )
        elif horizon and _is_material(grid, horizon, task):
            findings.problems.append(
                f"{subject}, and the risk within {horizon.words} depends on how they were rounded. "
                f'Set `time_rounding` {_KEY_LOCATIONS}: "down" for completed units, where 0 is the '
                'first unit; "up", where 1 is the first; "nearest", also for mid-period dates and '
                'differences of calendar years or months; or "none" if they are exact.'
            )
        elif horizon and grid.step_days > _MIN_NOTABLE_STEP * horizon.days:
            starts = [_ROUNDINGS[name][1] for name in _list_possible_roundings(column)]
            corrections[header_key(column.name)] = column, float(np.mean(starts))
            if starts[1:]:
                max_error = np.ptp(starts) / 2 * grid.step_days / horizon.days
                findings.notices.append(
                    f"{subject}. They were spread over intervals midway between the possible "
                    f"roundings, which leaves a relative error of up to about {max_error:.0%} in "
                    f"the risk within {horizon.words}. Set `time_rounding` to remove it."
                )
    return spread_times(cohort, task, corrections) if corrections else cohort


def _find_coarse_columns(table: Table, cohort: Cohort, task: Task) -> list[CoarseColumn]:
    """Return the time columns that lie on a grid, the predicted event's first."""
    schema = cohort.schema
    columns: dict[str, tuple[str, list[str]]] = {}
    for name in sorted(cohort.events, key=lambda name: name != task.event):
        if time_column := schema.events[name].time:
            columns.setdefault(header_key(time_column), (time_column, []))[1].append(name)
    result = []
    for time_column, names in columns.values():
        days = cohort.events[names[0]].days
        happened = np.asarray(np.any([cohort.events[name].happened for name in names], axis=0))
        grid = None
        if schema.clock.origin and holds_dates(table[time_column], schema.column(time_column)):
            origins = read_dates(table, schema.clock.origin, schema.column(schema.clock.origin))
            grid = detect_date_grid(
                convert_to_datetimes(origins), convert_to_datetimes((origins + days)[happened])
            )
        # With few events, the censoring times show the grid.
        grid = grid or detect_duration_grid(days[happened])
        if grid is None and (overall := detect_duration_grid(days)) and not overall.is_partial:
            grid = overall if overall.contains(days[happened]).all() else None
        if grid:
            result.append(CoarseColumn(time_column, grid, days, happened))
    return result


def _get_shortest_horizon(time_column: str, cohort: Cohort, task: Task) -> Duration | None:
    """Return the shortest period whose risk depends on the column, or None if none does."""
    schema, key = cohort.schema, header_key(time_column)
    names = {name for name, event in schema.events.items() if header_key(event.time) == key}
    horizons = [schema.events[name].within for name in names]
    known_from = {header_key(schema.column(name).known_from or "") for name in cohort.known_at}
    if key in known_from or names & set(competing_events(schema, task)):
        horizons.append(task.horizons[0] if task.timed else schema.events[task.event].within)
    return min(filter(None, horizons), default=None)


def _is_material(grid: TimeGrid, horizon: Duration, task: Task) -> bool:
    """A step of several months also moves patients across a landmark."""
    periods = [horizon.days]
    if grid.step_days > 1.5 * DAYS_IN["months"]:
        periods += [landmark.days for landmark in task.landmarks if landmark.days]
    return grid.step_days > _MAX_NEGLIGIBLE_STEP * min(periods)


def _list_possible_roundings(column: CoarseColumn) -> list[str]:
    """Return the roundings that agree with the events at times 0 and 1."""
    if column.grid.coarse_date_count:
        return list(_ROUNDINGS)
    units = np.round(column.days[column.happened] / column.grid.step_days)
    if np.any(units == 0):
        return ["down", "nearest"]
    return ["up"] if np.sum(units == 1) >= _MIN_FIRST_UNIT_EVENTS else list(_ROUNDINGS)


def _describe_grid(grid: TimeGrid) -> str:
    if grid.coarse_date_count:
        return f"the dates of events or of time zero are recorded only in {grid.unit}"
    position = "the midpoints of" if grid.is_midpoint else "whole"
    return f"{'many' if grid.is_partial else 'the'} times are {position} {grid.unit}"


def _describe_days(days: float) -> str:
    months = round(days / DAYS_IN["months"], 1)
    return Duration.parse(f"{months:g}m" if months >= 1 else f"{days:g}d").words
