"""Fitting one marker's basis (Yao, Müller and Wang 2005), with the conventions of fdapace."""

from dataclasses import replace
from math import ceil
from numbers import Real
from typing import Literal, get_args

import numpy as np
import scipy  # Its parts load on first use, which spares a prediction the wait.
from numpy.typing import ArrayLike

from colocast.errors import InputError
from colocast.numerics.arrays import Floats
from colocast.numerics.checks import check_choice
from colocast.numerics.pace.basis import Basis
from colocast.numerics.pace.lattice import interpolate, sum_pairs, sum_visits
from colocast.numerics.pace.smoothing import smooth_curve, smooth_ridge, smooth_surface
from colocast.numerics.pace.visits import Visits, positions
from colocast.numerics.privacy import MIN_GROUP_SIZE
from colocast.numerics.threads import one_blas_thread

Rule = Literal["aic", "bic", "fve"]
Noise = Literal["auto", "moment", "likelihood"]

GRID_STEPS = 50
MAX_KEPT = 20
MIN_PATIENTS = 5
# Bandwidths, as shares of the grid's range. The grid cannot show detail finer than the last.
MEAN_SHARE, COVARIANCE_SHARE, LEAST_SHARE = 0.05, 0.10, 0.01
NODES_PER_BANDWIDTH = 10
# No patient weighs more than this many visits, or this many times the median patient's.
MOST_VISITS, MOST_MEDIANS = 20, 3
# What fdapace puts in place of a negative moment estimate.
NOISE_FLOOR = 1e-6
# "auto" keeps the moment estimate when it is within this factor of the likelihood's.
NOISE_AGREEMENT = 1.25
# The noise is sought with the components that explain this share. The rest only cost time.
LIKELIHOOD_FVE = 0.999
_END_STEPS = 32


class TooFewVisits(InputError):
    """The visits do not show how a marker varies between patients."""


def fit_basis(
    counts: ArrayLike,
    times: ArrayLike,
    values: ArrayLike,
    *,
    n_components: int | Rule = "aic",
    fve: float = 0.99,
    bandwidth_mean: float | None = None,
    bandwidth_covariance: float | None = None,
    noise: Noise = "auto",
    round_ends: bool = False,
) -> Basis:
    """Estimate the mean curve, the components and the noise.

    Parameters
    ----------
    n_components : int, "aic", "bic" or "fve"
        A number is cut to the components that exist. "fve" takes the fewest that explain the share
        `fve`; the other rules take their first local minimum, up to that many.
    bandwidth_mean, bandwidth_covariance : float, optional
        By default 5% and 10% of the range of times, and never under 1%.
    noise : {"auto", "moment", "likelihood"}
        "moment" is fdapace's estimate. "auto" keeps it only when the likelihood agrees.
    round_ends : bool
        Round the ends of the grid inwards, so that neither is the time of one patient's visit.

    Raises
    ------
    TooFewVisits
        When no covariance can be estimated.
    """
    _check_settings(n_components, fve, bandwidth_mean, bandwidth_covariance, noise)
    visits = _without_strays(Visits.build(counts, times, values))
    _check_enough(visits)
    if round_ends:
        visits = _clip_to_round_ends(visits)
    grid = np.linspace(visits.times.min(), visits.times.max(), GRID_STEPS + 1)
    span = float(grid[-1] - grid[0])
    for_mean = float(max(bandwidth_mean or MEAN_SHARE * span, LEAST_SHARE * span))
    for_covariance = float(max(bandwidth_covariance or COVARIANCE_SHARE * span, LEAST_SHARE * span))
    weights = _weights(visits)
    with one_blas_thread():
        mean, residuals = _mean(visits, weights, grid, for_mean)
        covariance, moment = _covariance(residuals, weights, grid, for_covariance)
        scale = float(np.mean(residuals.values**2))
        eigenvalues, eigenfunctions = _components(covariance, grid, mean, scale)
    variance = moment if moment > 0 else NOISE_FLOOR
    basis = Basis(grid, mean, eigenvalues, eigenfunctions, variance, 1, for_mean, for_covariance)
    if noise != "moment":
        likeliest = _likeliest_noise(basis, visits, scale)
        if noise == "likelihood" or not 1 / NOISE_AGREEMENT < moment / likeliest < NOISE_AGREEMENT:
            basis = replace(basis, noise_variance=likeliest)
    return replace(basis, n_components=_choose(basis, visits, n_components, fve))


def _check_settings(
    n_components: object, fve: object, for_mean: object, for_covariance: object, noise: object
) -> None:
    is_count = isinstance(n_components, int | np.integer) and int(n_components) >= 1
    if not is_count and n_components not in get_args(Rule):
        raise InputError(
            f"n_components is {n_components!r}. Give a whole number from 1, 'aic', 'bic' or 'fve'."
        )
    if not (isinstance(fve, Real) and 0 < float(fve) <= 1):
        raise InputError(f"fve is {fve!r}. Give a share above 0 and up to 1, such as 0.99.")
    for name, width in (("bandwidth_mean", for_mean), ("bandwidth_covariance", for_covariance)):
        if width is not None and not (isinstance(width, Real) and 0 < float(width) < np.inf):
            raise InputError(f"{name} is {width!r}. Give a positive length of time, or None.")
    check_choice(noise, "noise", get_args(Noise))


def _check_enough(visits: Visits) -> None:
    if len(visits.times) > 1 and not np.ptp(visits.times):
        raise TooFewVisits("Every visit is at the same time, so there is no curve to estimate.")
    repeated = int((visits.counts > 1).sum())
    if repeated < MIN_PATIENTS:
        raise TooFewVisits(
            f"A covariance needs {MIN_PATIENTS} patients with two or more visits, "
            f"but there are {repeated}."
        )
    if np.ptp(visits.values) <= 1e-12 * np.abs(visits.values).max():
        raise TooFewVisits("Every value is the same, so there is no variation to describe.")


def _clip_to_round_ends(visits: Visits) -> Visits:
    """Move the outermost visits inwards, by at most 1/32 of the span. A shared end stays."""
    ends = np.array([visits.times.min(), visits.times.max()])
    step = 2.0 ** np.floor(np.log2((ends[1] - ends[0]) / _END_STEPS))
    rounded = step * np.array([np.ceil(ends[0] / step), np.floor(ends[1] / step)])
    is_shared = np.count_nonzero(visits.times == ends[:, None], axis=1) >= MIN_GROUP_SIZE
    return replace(visits, times=np.clip(visits.times, *np.where(is_shared, ends, rounded)))


def _without_strays(visits: Visits) -> Visits:
    """Leave out the few visits so far off that they would stretch the grid over empty time."""
    times = visits.times
    if len(times) < 2 * MIN_PATIENTS:
        return visits
    few = ceil(len(times) / 100)
    low, high = np.partition(times, [few, -1 - few])[[few, -1 - few]]
    rest = visits.where((times >= low - (high - low)) & (times <= high + (high - low)))
    return rest if (rest.counts > 1).sum() >= MIN_PATIENTS else visits


def _weights(visits: Visits) -> Floats:
    """One a visit, but less for a patient whose hundreds of visits would outweigh a cohort."""
    counts = visits.counts
    most = max(MOST_VISITS, MOST_MEDIANS * float(np.median(counts[counts > 1])))
    return np.repeat(most / np.maximum(counts, most), counts)


def _lattice(visits: Visits, grid: Floats, bandwidth: float) -> tuple[Floats, int, float]:
    """The visits' places, the nodes to a grid step, and the bandwidth in node steps."""
    steps = bandwidth / float(grid[-1] - grid[0]) * GRID_STEPS
    # The margin keeps rounding, and so the unit of time, from changing the lattice.
    fineness = max(ceil(NODES_PER_BANDWIDTH / steps - 1e-6), 1)
    return positions(visits.times, grid) * fineness, fineness, steps * fineness


def _mean(visits: Visits, weights: Floats, grid: Floats, bandwidth: float) -> tuple[Floats, Visits]:
    """The mean on the grid, and the residuals from the mean at each visit's own time."""
    places, fineness, width = _lattice(visits, grid, bandwidth)
    nodes = np.arange(GRID_STEPS * fineness + 1)
    level = visits.values.mean()
    centred = visits.values - level
    curve = smooth_curve(sum_visits(places, weights, centred, len(nodes)), nodes, width)
    return level + curve[::fineness], replace(visits, values=centred - interpolate(places, curve))


def _covariance(
    residuals: Visits, weights: Floats, grid: Floats, bandwidth: float
) -> tuple[Floats, float]:
    """The covariance on the grid, and the moment estimate of the noise, which may be negative."""
    places, fineness, width = _lattice(residuals, grid, bandwidth)
    n_nodes, targets = GRID_STEPS * fineness + 1, np.arange(GRID_STEPS + 1) * fineness
    pairs = sum_pairs(residuals.starts, places, weights, residuals.values, n_nodes)
    pairs = pairs + pairs.transpose(0, 2, 1)
    quarter = ceil(GRID_STEPS / 4)
    middle = targets[quarter:-quarter]
    total = smooth_curve(sum_visits(places, weights, residuals.values**2, n_nodes), middle, width)
    # As in fdapace, the divisor is half the range although these points span a little less.
    moment = np.trapezoid(total - smooth_ridge(pairs, middle, width)) / (GRID_STEPS / 2)
    return smooth_surface(pairs, targets, width), float(moment)


def _components(
    covariance: Floats, grid: Floats, mean: Floats, scale: float
) -> tuple[Floats, Floats]:
    """Eigenvalues and eigenfunctions, without those that are negative or only rounding error."""
    roots, vectors = np.linalg.eigh(covariance)
    kept = np.flatnonzero(roots > 1e-12 * len(grid) * scale)[::-1][:MAX_KEPT]
    if not len(kept):
        raise TooFewVisits(
            "A patient's values are no more alike than those of different patients, "
            "so no component can be estimated."
        )
    step = (grid[-1] - grid[0]) / GRID_STEPS
    functions = vectors.T[kept]
    functions /= np.sqrt(np.trapezoid(functions**2, dx=step))[:, None]
    return roots[kept] * step, functions * np.where(functions @ mean < 0, -1.0, 1.0)[:, None]


def _leading(basis: Basis, fve: float) -> Basis:
    """The basis with only the fewest components that explain the share `fve`."""
    explained = np.cumsum(basis.eigenvalues)
    size = int(np.searchsorted(explained, fve * explained[-1])) + 1
    return replace(
        basis, eigenvalues=basis.eigenvalues[:size], eigenfunctions=basis.eigenfunctions[:size]
    )


def _likeliest_noise(basis: Basis, visits: Visits, scale: float) -> float:
    """The noise variance of greatest likelihood, with the mean and covariance held fixed."""
    leading = _leading(basis, LIKELIHOOD_FVE)

    def deviance(log_share: float) -> float:
        trial = replace(leading, noise_variance=scale * np.exp(log_share))
        return float(trial.deviances(visits)[-1])

    best = scipy.optimize.minimize_scalar(
        deviance, bounds=(np.log(1e-4), np.log(2)), options={"xatol": 0.01}
    )
    return scale * float(np.exp(best.x))


def _choose(basis: Basis, visits: Visits, rule: int | Rule, fve: float) -> int:
    if not isinstance(rule, str):
        return min(int(rule), len(basis.eigenvalues))
    leading = _leading(basis, fve)
    if rule == "fve":
        return len(leading.eigenvalues)
    penalty = 2.0 if rule == "aic" else np.log(np.count_nonzero(visits.counts))
    worse = np.diff(leading.deviances(visits), append=np.inf) + penalty > 0
    return int(worse.argmax()) + 1
