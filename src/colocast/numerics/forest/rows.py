"""The work done once for a data set, whatever forests are then grown on it."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from colocast.errors import InputError
from colocast.numerics.arrays import Bools, Floats, Ints
from colocast.numerics.censoring import censoring_curve
from colocast.numerics.checks import MAX_CAUSES
from colocast.numerics.forest.binning import (
    MAX_CUTS,
    MAX_LEVELS,
    Bins,
    as_matrix,
    bin_features,
    count_bins,
    find_cuts,
    quantile_values,
)
from colocast.numerics.forest.layout import BinnedRows, Indices, outcomes_per_period
from colocast.numerics.forest.leaves import Exits
from colocast.numerics.forest.sampling import Samples

# The split search sees time as at most this many periods. Leaves use the true times.
N_PERIODS = 32
MAX_GRID_SIZE = 2**16
_SHARE_WORTH_COPYING = 0.25


@dataclass(frozen=True, eq=False)
class ForestRows:
    """Training rows, sorted by patient and ready for `grow_forest`."""

    binned: BinnedRows
    exits: Exits
    source_row: Ints  # where each row stood in the caller's arrays
    cuts: Floats
    n_levels: NDArray[np.int64]
    varying_features: Ints
    uncensored: Floats  # G(t-) in each period
    grid: Floats
    horizon: float
    n_causes: int
    n_patients: int
    _drawn: dict[tuple[int, int, int], Samples] = field(default_factory=dict)

    def samples(self, seed: int, n_trees: int, size: int) -> Samples:
        """They are kept, since tuning grows many forests on the same ones."""
        key = seed, n_trees, size
        if key not in self._drawn:
            self._drawn[key] = Samples.draw(seed, n_trees, self.n_patients, size)
        return self._drawn[key]

    def of_tree(self, seen: Bools, n_seen: int) -> tuple[BinnedRows, Exits, Indices]:
        """The rows and exits for one tree to work on, and the rows of the patients `seen`.

        A small part of a large cohort is copied out, so that the tree need not pass over the rest.
        """
        binned, exits = self.binned, self.exits
        if n_seen > _SHARE_WORTH_COPYING * self.n_patients:
            return binned, exits, np.flatnonzero(seen.take(binned.patient)).astype(np.uint32)
        first_row, exit_of_row = self._look_ups
        patients = np.flatnonzero(seen)
        counts = first_row[patients + 1] - first_row[patients]
        members = np.arange(counts.sum())
        own = members + np.repeat(first_row[patients] - (np.cumsum(counts) - counts), counts)
        places = exit_of_row[own]
        leaving = np.flatnonzero(places >= 0)
        leaving = leaving[np.argsort(places[leaving])]
        return (
            binned._replace(
                bins=binned.bins.take(own, axis=0),
                outcome=binned.outcome[own],
                patient=binned.patient[own],
            ),
            Exits(
                leaving.astype(np.uint32), exits.event[places[leaving]], exits.step[places[leaving]]
            ),
            members.astype(np.uint32),
        )

    @cached_property
    def _look_ups(self) -> tuple[Ints, NDArray[np.int32]]:
        """Each patient's first row, then the number of rows; and each row's exit, or -1."""
        exit_of_row = np.full(len(self.source_row), -1, np.int32)
        exit_of_row[self.exits.row] = np.arange(len(self.exits.row))
        return np.append(0, np.cumsum(np.bincount(self.binned.patient))), exit_of_row

    def with_features(self, features: ArrayLike) -> ForestRows:
        """The same rows with other features, in the order first given, to predict for."""
        bins = bin_features(as_matrix(features), self.cuts, self.n_levels)
        return replace(self, binned=self.binned._replace(bins=bins.take(self.source_row, axis=0)))

    def only(self, kept: Bools) -> ForestRows:
        """Some of the rows, marked in the order first given, to predict and not to grow on."""
        if kept.all():
            return self
        own = kept[self.source_row]
        binned = self.binned._replace(bins=self.binned.bins[own], patient=self.binned.patient[own])
        return replace(self, binned=binned, source_row=(np.cumsum(kept) - 1)[self.source_row[own]])

    def with_lowest(self, feature: int) -> ForestRows:
        """The same rows with one number set to its lowest value, to predict and not to grow on."""
        bins = self.binned.bins.copy()
        bins[:, feature] = 1
        return replace(self, binned=self.binned._replace(bins=bins))


def prepare_rows(
    features: ArrayLike | Iterator[Floats],
    time: ArrayLike,
    event: ArrayLike,
    *,
    patient: ArrayLike,
    n_causes: int,
    n_levels: ArrayLike | None = None,
    exact_times: ArrayLike = (),
    horizon: float | None = None,
    grid_size: int = 256,
    avoid_narrow_gaps: bool = False,
) -> ForestRows:
    """Bin the features and times of a data set.

    Parameters
    ----------
    features : array, shape (rows, features)
        NaN is a missing value. Given `n_levels`, an iterator over the columns will do, and
        only one of them is then held at a time.
    time, event : arrays, shape (rows,)
        `event` is 0 for a censored row, and otherwise the cause, from 1 to `n_causes`.
    patient : array, shape (rows,)
        Rows with the same code are sampled together, and count as one patient in a leaf.
    n_levels : array, shape (features,), optional
        0 for a number, or the number of levels of an unordered category coded from 0.
    exact_times : array
        Times at which leaves hold their exact Aalen-Johansen estimate.
    horizon : float, optional
        Follow-up is censored here, and later predictions are refused. By default it is the
        longest follow-up.
    grid_size : int
        Leaf curves are also exact at up to this many event times, and flat in between. With
        0 they hold no event time, and `exact_times` must include the horizon.
    avoid_narrow_gaps : bool
        See `find_cuts`.
    """
    times, events = np.asarray(time, np.float64), np.asarray(event)
    if isinstance(features, Iterator):
        shape: tuple[int, ...] = (times.size, np.size(np.asarray(n_levels)))
        blocks: Iterator[Floats] = (as_matrix(column[:, None]) for column in features)
    else:
        matrix = as_matrix(features)
        shape, blocks = matrix.shape, iter([matrix])
    levels = np.array(np.zeros(shape[1]) if n_levels is None else n_levels, np.int64)
    codes = np.asarray(patient)
    _check_rows(shape, times, events, codes, levels, n_causes)
    horizon = float(times.max() if horizon is None else horizon)
    if not 0 <= horizon < np.inf:
        raise ValueError(f"The horizon must be finite and not negative, but is {horizon}.")

    order = np.argsort(codes, kind="stable")
    is_new_patient = codes[order[1:]] != codes[order[:-1]]
    patients = np.append(0, np.cumsum(is_new_patient)).astype(np.uint32)
    events = np.where(times > horizon, 0, events).astype(np.int64)[order]
    times = np.minimum(times, horizon)[order]
    event_times = np.sort(times[events > 0])
    if len(event_times) == 0:
        raise InputError("No row has an event within the horizon, so no risk can be estimated.")

    cuts, bins = _bin_blocks(blocks, len(order), levels, avoid_narrow_gaps)
    bins = bins.take(order, axis=0)
    period, period_times = _assign_periods(times, events, event_times)
    grid = _leaf_grid(event_times, np.ravel(exact_times).astype(np.float64), grid_size)
    return ForestRows(
        binned=BinnedRows(
            bins=bins,
            n_bins=count_bins(cuts, levels),
            is_category=levels > 0,
            outcome=(period * outcomes_per_period(n_causes) + events).astype(np.uint16),
            patient=patients,
            most_rows_of_a_patient=int(np.bincount(patients).max()),
        ),
        exits=_order_exits(times, events, grid, last_event=event_times[-1]),
        source_row=order,
        cuts=cuts,
        n_levels=levels,
        varying_features=np.flatnonzero((bins != bins[0]).any(axis=0)),
        uncensored=np.append(1.0, censoring_curve(times, events > 0).before(period_times)),
        grid=grid,
        horizon=horizon,
        n_causes=int(n_causes),
        n_patients=int(patients[-1]) + 1,
    )


def _bin_blocks(
    blocks: Iterator[Floats], n_rows: int, n_levels: Ints, avoid_narrow_gaps: bool
) -> tuple[Floats, Bins]:
    """The cuts and bins of features that come a few columns at a time."""
    cuts, bins = np.empty((len(n_levels), MAX_CUTS)), np.empty((n_rows, len(n_levels)), np.uint8)
    own = slice(0, 0)
    for block in blocks:
        own = slice(own.stop, own.stop + block.shape[1])
        cuts[own] = find_cuts(block, n_levels[own], avoid_narrow_gaps=avoid_narrow_gaps)
        bins[:, own] = bin_features(block, cuts[own], n_levels[own])
    if own.stop != len(n_levels):
        raise ValueError(f"Expected {len(n_levels)} features, but got {own.stop}.")
    return cuts, bins


def _check_rows(
    shape: tuple[int, ...], time: Floats, event: Ints, patient: Ints, n_levels: Ints, n_causes: int
) -> None:
    if 0 in shape:
        raise InputError("A forest needs at least one row and one feature.")
    if not time.shape == event.shape == patient.shape == shape[:1]:
        raise ValueError("Time, event and patient must have one value for each row of features.")
    if not (np.isfinite(time) & (time >= 0)).all():
        raise ValueError("Times must be finite and not negative.")
    if not 1 <= n_causes <= MAX_CAUSES:
        raise ValueError(f"A forest takes 1 to {MAX_CAUSES} causes, not {n_causes}.")
    if not np.isin(event, np.arange(n_causes + 1)).all():
        raise ValueError(f"Events must be 0 for censored, or a cause from 1 to {n_causes}.")
    if n_levels.shape != shape[1:] or n_levels.min() < 0 or n_levels.max() > MAX_LEVELS:
        raise ValueError(f"n_levels must hold a number from 0 to {MAX_LEVELS} for each feature.")


def _assign_periods(time: Floats, event: Ints, event_times: Floats) -> tuple[Ints, Floats]:
    """The last period in which each row is at risk, and the median event time of each period.

    Periods count from 1. A censored row is at risk in a period if it reaches that median, which
    is exact when the period has a single event time.
    """
    ends = quantile_values(event_times, N_PERIODS)
    bounds = np.append(0, np.searchsorted(event_times, ends, side="right"))
    medians = event_times[(bounds[:-1] + bounds[1:]) // 2]
    period = np.searchsorted(medians, time, side="right")
    period[event > 0] = np.searchsorted(ends, time[event > 0]) + 1
    return period, medians


def _leaf_grid(event_times: Floats, exact_times: Floats, size: int) -> Floats:
    if not np.isfinite(exact_times).all():
        raise ValueError("Exact times must be finite.")
    grid = np.union1d(quantile_values(event_times, size) if size else [], exact_times)
    if not len(grid) or grid[-1] < event_times[-1]:
        raise ValueError("With grid_size=0, exact_times must reach the last event time.")
    if len(grid) > MAX_GRID_SIZE:
        raise ValueError(f"Leaf curves hold at most {MAX_GRID_SIZE} times, not {len(grid)}.")
    return grid


def _order_exits(time: Floats, event: Ints, grid: Floats, *, last_event: float) -> Exits:
    # Censoring from the last event onwards changes no curve, and is most of a landmark stack.
    rows = np.flatnonzero((event > 0) | (time < last_event))
    # A row censored at the time of an event was still at risk of it.
    rows = rows[np.lexsort((event[rows] == 0, time[rows]))]
    return Exits(
        row=rows.astype(np.uint32),
        event=event[rows].astype(np.uint8),
        step=np.searchsorted(grid, time[rows]).astype(np.uint16),
    )
