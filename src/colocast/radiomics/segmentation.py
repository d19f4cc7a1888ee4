"""The metabolic tumour volume: the uptake above a threshold, without any hot neighbour."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from skimage.segmentation import watershed

from colocast.data.problems import count
from colocast.errors import InputError
from colocast.numerics.arrays import Bools, Floats
from colocast.radiomics.features.region import bounding_box

Voxel = tuple[int, ...]

_NEIGHBOURS = np.ones((3, 3, 3), dtype=bool)
# Voxels that join a peak above this share of it are one structure with it.
_CORE = 0.8
# A structure that is this many times as hot as the tumour's peak is another organ.
_HOT = 1.5
# With less of its core in the search volume, a structure only reaches into it. It is passed over
# if it is this many times as hot as the next one, and else is the tumour under a misplaced mask.
_INSIDE, _FAR_HOTTER = 0.5, 2.0
# How far to look, in millimetres: around a search volume, and from a seed that has none.
_MARGIN, _REACH = 50.0, 200.0
# In millimetres: a far hotter SUVmax beyond the first may be a neighbour's, and a volume beyond the
# second is not what the seed pointed at.
_NEAR_SEED, _FAR_FROM_SEED = 20.0, 30.0
# A peak stands out at this many times the background: the search volume's median, or an SUV of 1.
_STANDS_OUT, _LEAST_BACKGROUND = 3.0, 1.0
_FEWEST_VOXELS = 10
_SPLIT_NOTE = "Split from a hot neighbour by watershed, so check the contour."


@dataclass(frozen=True)
class Tumour:
    """`notes` are the reasons to doubt the contour."""

    mask: Bools
    peak: Voxel
    notes: tuple[str, ...] = ()


def delineate(
    values: Floats,
    spacing: Floats,
    threshold: float,
    *,
    search: Bools | None = None,
    seed: Voxel | None = None,
    organ: Voxel | None = None,
    threshold_suv: float | None = None,
    all_components: bool = False,
) -> Tumour:
    """The voxels at or above `threshold` × SUVmax that connect to it, within `search`.

    SUVmax is the peak above `seed` or, without one, the hottest that belongs to `search`. `organ`
    is a point in a neighbour that must be split off, however cool it is. `threshold_suv` is an
    absolute threshold that replaces `threshold`. With `all_components`, voxels of `search` need not
    connect to SUVmax.
    """

    def compute_level(suv_max: float) -> float:
        if threshold_suv is not None and suv_max < threshold_suv:
            raise InputError(
                f"The tumour's SUVmax, {suv_max:.2f}, is below threshold_suv, {threshold_suv:g}, "
                "so its volume is empty. Check its position, or use a lower threshold."
            )
        return threshold * suv_max if threshold_suv is None else threshold_suv

    if search is not None and not search.any():
        raise InputError("The search volume holds no voxel. Check the mask or the box.")
    if search is not None and seed is not None and not search[seed]:
        raise InputError("The seed point lies outside the mask or box. Correct one of them.")
    if search is not None and threshold == 0:
        return keep_mask(values, search)
    needs_search = threshold == 0 or all_components
    if search is None and (needs_search or seed is None):
        required = "a mask or a box" if needs_search else "a mask, a box or a seed point"
        raise InputError(f"Nothing says where the tumour is. Give {required}.")
    window = _window(values.shape, spacing, search, seed)
    corner = np.array([part.start for part in window])
    near = np.nan_to_num(values[window])
    allowed = np.ones(near.shape, dtype=bool) if search is None else search[window]
    organs = np.zeros(near.shape, dtype=bool)
    if organ is not None:
        inside = np.clip(organ - corner, 0, np.array(near.shape) - 1)
        organs[_climb(near, tuple(inside), np.ones_like(allowed))] = True
    if seed is None or all_components:
        peak, organs = _own_peak(near, allowed, organs)
    else:
        peak = _summit(near, tuple(seed - corner), allowed, organs)
    if near[peak] <= 0:
        raise InputError("There is no uptake where the tumour should be. Check its position.")
    if organs[peak]:
        raise InputError("The organ's point leads to the tumour's own peak. Correct it.")
    select_region = _select_all_components if all_components else _grow
    region, peak, notes = select_region(near, peak, compute_level, allowed, organs)
    if search is None and _leaks(region, window, values.shape):
        raise InputError(
            f"The volume runs on for over {_REACH:g} mm from the seed point, whose peak SUV is "
            f"{near[peak]:.1f}. Check the point, or add a box."
        )
    mask = np.zeros(values.shape, dtype=bool)
    mask[window] = region
    if all_components:
        notes += _warn_of_hot_component(near, allowed, peak, seed and tuple(seed - corner))
    elif seed is None:
        notes += _other_structure(near, allowed, region, organs)
    else:
        notes += _away_from_seed(near, spacing, region, peak, tuple(seed - corner))
    if (size := int(region.sum())) < _FEWEST_VOXELS:
        notes.append(f"The volume has only {count(size, 'voxel')}, so its SUVmax may be noise.")
    if _touches_edge(mask):
        notes.append("The volume reaches the edge of the image, so it may be cut short.")
    return Tumour(mask, tuple((peak + corner).tolist()), tuple(notes))


def keep_mask(values: Floats, mask: Bools) -> Tumour:
    """Return `mask`, which is not empty, as the tumour, without any threshold."""
    box = bounding_box(mask)
    assert box is not None
    peak = _hottest(values[box], mask[box])
    return Tumour(mask, tuple(part.start + index for part, index in zip(box, peak, strict=True)))


def _away_from_seed(
    values: Floats, spacing: Floats, region: Bools, peak: Voxel, seed: Voxel
) -> Iterator[str]:
    """Where no valley parts them, the climb from a seed ends on a neighbour of the tumour."""
    gap = np.linalg.norm((np.argwhere(region) - seed) * spacing, axis=1).min()
    if gap > _FAR_FROM_SEED:
        raise InputError(
            f"The seed point, at SUV {values[seed]:.1f}, is {gap:.0f} mm from the uptake that it "
            "leads to. Put it in a hot part of the tumour, and check its axes: millimetres are "
            "DICOM's, towards the patient's left, back and head."
        )
    remedy = "If this is a neighbour, move the seed or add an `organ` point."
    away = np.linalg.norm(np.subtract(peak, seed) * spacing)
    if gap:
        yield f"The seed point lies {gap:.0f} mm outside the volume. {remedy}"
    elif away > _NEAR_SEED and values[peak] > _HOT * values[seed]:
        yield f"SUVmax is {away:.0f} mm from the seed, whose SUV is {values[seed]:.1f}. {remedy}"


def _other_structure(values: Floats, search: Bools, region: Bools, organs: Bools) -> Iterator[str]:
    """Without a seed the hottest structure is taken, and in a wide box that is the bladder."""
    others = values[_find_peaks(values, search) & ~region & ~organs]
    background = max(float(np.median(values[search])), _LEAST_BACKGROUND)
    if others.max(initial=0) > _STANDS_OUT * background:
        yield (
            f"The mask or box holds another peak, of SUV {others.max():.1f}, outside the volume. "
            "If that is the tumour, add a seed point."
        )


def _find_peaks(values: Floats, among: Bools) -> Bools:
    """Return the voxels of `among` that have no hotter neighbour, in `among` or not."""
    box = tuple(slice(max(part.start - 1, 0), part.stop + 1) for part in bounding_box(among) or ())
    is_peak = among.copy()
    is_peak[box] &= values[box] == ndimage.maximum_filter(values[box], footprint=_NEIGHBOURS)
    return is_peak


def _window(
    shape: tuple[int, ...], spacing: Floats, search: Bools | None, seed: Voxel | None
) -> tuple[slice, ...]:
    box = None if search is None else bounding_box(search)
    places = np.array([seed]) if box is None else np.transpose([(s.start, s.stop - 1) for s in box])
    margin = np.ceil((_REACH if search is None else _MARGIN) / spacing).astype(int)
    starts = np.maximum(places.min(axis=0) - margin, 0)
    return tuple(
        map(slice, starts, np.minimum(places.max(axis=0) + margin + 1, shape), strict=True)
    )


def _hottest(values: Floats, among: Bools) -> Voxel:
    place = np.unravel_index(np.where(among, values, -np.inf).argmax(), values.shape)
    return tuple(map(int, place))


def _joined(voxels: Bools, start: Voxel) -> Bools:
    labels = ndimage.label(voxels, _NEIGHBOURS)[0]
    return np.asarray((labels == labels[start]) & voxels)


def _climb(values: Floats, start: Voxel, allowed: Bools) -> Voxel:
    """The local maximum that steepest ascent reaches."""
    while True:
        around = tuple(slice(max(at - 1, 0), at + 2) for at in start)
        step = _hottest(values[around], allowed[around])
        higher = tuple(part.start + at for part, at in zip(around, step, strict=True))
        if values[higher] <= values[start]:
            return start
        start = higher


def _summit(values: Floats, seed: Voxel, allowed: Bools, organs: Bools) -> Voxel:
    """The top of the seed's structure: a ripple of noise on its side is not its SUVmax."""
    peak = _climb(values, seed, allowed)
    while True:
        core = _joined(allowed & (values >= _CORE * values[peak]), peak)
        if (core & organs).any() or not core.any() or values[core].max() <= values[peak]:
            return peak
        peak = _hottest(values, core)


def _own_peak(values: Floats, search: Bools, organs: Bools) -> tuple[Voxel, Bools]:
    """The hottest peak of a structure in the search volume, and any that only reach into it."""
    is_peak = _find_peaks(values, search)
    first = peak = _hottest(values, search)
    foreign = np.zeros_like(organs)
    while True:
        core = _joined(values >= _CORE * values[peak], peak)
        foreign[peak] = True
        is_spill = values[core].max(initial=0) > _HOT * values[peak] or (core & organs).any()
        if peak == first:
            first_is_spill = is_spill
        if not is_spill and search[core].sum() >= _INSIDE * core.sum():
            if first_is_spill or values[foreign].max() > _FAR_HOTTER * values[peak]:
                return peak, organs | (foreign & (values > values[peak]))
            return first, organs
        foreign |= core
        if not (is_peak & ~foreign).any():
            break
        peak = _hottest(values, is_peak & ~foreign)
    if first_is_spill:
        raise InputError(
            "The search volume has no peak of its own: its uptake spills over from a hotter "
            "structure beside it. Check the mask, or use it as it is with a threshold of 0."
        )
    # It lies within one structure that is larger than itself.
    return first, organs


def _select_all_components(
    values: Floats,
    peak: Voxel,
    compute_level: Callable[[float], float],
    allowed: Bools,
    organs: Bools,
) -> tuple[Bools, Voxel, list[str]]:
    """As `_grow`, but with every component in `allowed` that is not part of an organ."""
    above = values >= compute_level(values[peak])
    notes = []
    if (organs & above).any():
        # Every peak outside an organ's core is a lesion's, and keeps its side of the valley.
        markers = _find_peaks(values, above).astype(np.int32)
        core = _joined(values >= _CORE * values[organs].max(), _hottest(values, organs))
        markers[(organs if core[peak] else organs | core) & above] = 2
        is_organ = watershed(-values, markers, _NEIGHBOURS, mask=above) == 2
        if (is_organ & allowed).any():
            notes.append(_SPLIT_NOTE)
        above &= ~is_organ
    peak = _hottest(values, above & allowed)
    return above & allowed & (values >= compute_level(values[peak])), peak, notes


def _warn_of_hot_component(
    values: Floats, allowed: Bools, peak: Voxel, seed: Voxel | None
) -> Iterator[str]:
    """With all components kept, a bladder in the search volume is kept too, and sets SUVmax."""
    if seed is not None and values[peak] > _FAR_HOTTER * values[_climb(values, seed, allowed)]:
        yield (
            f"SUVmax, {values[peak]:.1f}, is over twice the peak at the seed point. If it is a "
            "neighbour's, add an `organ` point."
        )


def _grow(
    values: Floats,
    peak: Voxel,
    compute_level: Callable[[float], float],
    allowed: Bools,
    organs: Bools,
) -> tuple[Bools, Voxel, list[str]]:
    """The region, its hottest voxel, and notes on what was cut off."""
    whole = _joined(values >= compute_level(values[peak]), peak)
    own = whole
    if (hot := whole & (organs | (values > _HOT * values[peak]))).any():
        markers = 2 * hot.astype(np.int32)
        markers[peak] = 1
        own = watershed(-values, markers, _NEIGHBOURS, mask=whole) == 1
    region = _joined(own & allowed, peak)
    # A seed may have found a lesser peak of the tumour, and SUVmax is its highest.
    peak = _hottest(values, region)
    region = _joined(region & (values >= compute_level(values[peak])), peak)
    notes = []
    if (whole & allowed & ~own).any():
        notes.append(_SPLIT_NOTE)
    if allowed[own].mean() < _INSIDE:
        notes.append("Most of this uptake lies outside the mask or box, and may be a neighbour's.")
    return region, peak, notes


def _leaks(region: Bools, window: tuple[slice, ...], shape: tuple[int, ...]) -> bool:
    """Whether it reaches a side of the window that is not a side of the image."""
    return any(
        (part.start > 0 and region.take(0, axis).any())
        or (part.stop < size and region.take(-1, axis).any())
        for axis, (part, size) in enumerate(zip(window, shape, strict=True))
    )


def _touches_edge(mask: Bools) -> bool:
    return any(mask.take([0, -1], axis).any() for axis in range(3))
