"""Filling planar contours on an image's grid."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import ndimage

from colocast.errors import InputError
from colocast.numerics.arrays import Bools, Floats
from colocast.radiomics.reading.guards import check_size
from colocast.radiomics.reading.placement import compute_overlaps, map_mask_to_grid
from colocast.radiomics.volume import Volume

SLICE_TOLERANCE = 0.1  # In slices. Planning systems round positions to 0.1 mm or so.
PLANE_TOLERANCE_MM = 0.2
MAX_SLICE_THICKNESS_MM = 10.0
# Parts that lie further apart than this are separate lesions, even if one is above the other.
MAX_SKIPPED_MM = 30.0
OBLIQUE_PIXEL_MM = 0.5
# A gap holds tumour if each of its slices reaches this proportion of the structure's SUVmax, and
# this multiple of the median of the surrounding voxels.
_TUMOUR_PROPORTION, _MIN_TUMOUR_CONTRAST = 0.4, 1.5
_SURROUNDING_VOXELS = 4


@dataclass(frozen=True)
class _Plane:
    """The contours at one `position` along the slice axis, filled at the grid's voxel centres."""

    position: float
    region: Bools


def fill_contours(
    contours: list[Floats], like: Volume, notes: list[str], *, is_from_other_series: bool = False
) -> Bools:
    """Return the voxels of `like` that the contours enclose.

    In each plane, a voxel is inside if its centre is inside an odd number of contours. Contours
    off the image's slices each stand for a slab, and a voxel needs half of its thickness covered.
    """
    outlines = _convert_to_indices(contours, like.affine)
    extents = np.max([np.ptp(points, axis=0) for points in outlines], axis=0)
    axis = int(np.argmin(extents))
    if extents[axis] > 2 * SLICE_TOLERANCE:
        return _fill_oblique_contours(contours, like, notes)
    shape, every = like.values.shape, np.concatenate(outlines)
    # Within a slice, a contour may run up to the next voxel centre without enclosing it.
    margin = np.where(np.arange(3) == axis, 0.5, 1.0)
    if (every < -margin).any() or (every > np.array(shape) - 1 + margin).any():
        raise InputError(
            "The structure reaches outside the image. Check that it belongs to this scan, and "
            "that the image is not cropped or short of slices."
        )
    slice_mm = like.spacing[axis]
    positions = np.array([points[:, axis].mean() for points in outlines])
    is_on_slices = np.abs(positions - np.rint(positions)).max() <= SLICE_TOLERANCE
    positions = np.rint(positions) if is_on_slices else positions
    planes = _fill_planes(outlines, positions, axis, shape, PLANE_TOLERANCE_MM / slice_mm)
    thickness = 1.0
    if is_from_other_series or not is_on_slices:
        thickness = _estimate_thickness(planes, slice_mm, default=1.0)
    _check_gaps(planes, thickness, slice_mm, notes)
    _check_uptake_in_gaps(planes, thickness, slice_mm, np.moveaxis(like.values, axis, 0))
    lower, upper = _compute_slab_edges(planes, thickness)
    weights = compute_overlaps(lower, upper, np.arange(shape[axis]))
    if not is_on_slices or thickness != 1:
        notes.append(
            f"The contours, {thickness * slice_mm:.2f} mm apart, were resampled to the PET slices."
        )
    mask = np.zeros(shape, dtype=bool)
    slices = np.moveaxis(mask, axis, 0)
    for index in np.flatnonzero(weights.sum(axis=1) >= 0.5):
        covering = np.flatnonzero(weights[index])
        slices[index] = sum(weights[index, k] * planes[k].region for k in covering) >= 0.5
    if not mask.any():
        raise InputError("The mask is empty: its contours enclose no voxel's centre. Redraw it.")
    return mask


def _fill_oblique_contours(contours: list[Floats], like: Volume, notes: list[str]) -> Bools:
    """Fill contours that are tilted against the image on a fine grid of their own, and resample."""
    centred = np.concatenate([points - points.mean(axis=0) for points in contours])
    affine = np.eye(4)
    # The contours' normal has the least variance, and becomes the first axis.
    affine[:3, :3] = np.linalg.eigh(centred.T @ centred)[1] * [1, *[OBLIQUE_PIXEL_MM] * 2]
    affine[:3, 3] = affine[:3, :3] @ np.concatenate(_convert_to_indices(contours, affine)).min(0)
    outlines = _convert_to_indices(contours, affine)
    if max(np.ptp(points[:, 0]) for points in outlines) > 2 * PLANE_TOLERANCE_MM:
        raise InputError(
            "The structure's contours do not lie in parallel planes. Export it as DICOM SEG, "
            "NIfTI or NRRD."
        )
    shape = tuple(np.concatenate(outlines).max(axis=0).astype(int) + 2)
    check_size(shape, "structure")
    positions = np.array([points[:, 0].mean() for points in outlines])
    planes = _fill_planes(outlines, positions, 0, shape, PLANE_TOLERANCE_MM)
    thickness = _estimate_thickness(planes, 1.0, default=float(like.spacing.min()))
    _check_gaps(planes, thickness, 1.0, notes)
    indices = np.rint([(plane.position - planes[0].position) / thickness for plane in planes])
    mask = np.zeros((int(indices[-1]) + 1, *shape[1:]), dtype=bool)
    mask[indices.astype(int)] = [plane.region for plane in planes]
    if not mask.any():
        raise InputError("The mask is empty: its contours enclose no area. Redraw it.")
    affine[:3, 0] *= (planes[-1].position / indices[-1]) if indices[-1] else thickness
    return map_mask_to_grid(mask, affine, like, notes)


def _convert_to_indices(contours: list[Floats], affine: Floats) -> list[Floats]:
    to_index = np.linalg.inv(affine)
    # Rounded, so that a vertex on a line of voxel centres falls the same way on every machine.
    return [np.round(points @ to_index[:3, :3].T + to_index[:3, 3], 6) for points in contours]


def _fill_planes(
    outlines: list[Floats], positions: Floats, axis: int, shape: tuple[int, ...], tolerance: float
) -> list[_Plane]:
    """Group the outlines whose `positions` differ by at most `tolerance`, and fill each group."""
    order = np.argsort(positions, kind="stable")
    planes = []
    for group in np.split(order, np.flatnonzero(np.diff(positions[order]) > tolerance) + 1):
        # A contour stored twice would cancel itself.
        polygons = {outlines[k].tobytes(): np.delete(outlines[k], axis, axis=1) for k in group}
        region = _even_odd(list(polygons.values()), shape[:axis] + shape[axis + 1 :])
        planes.append(_Plane(float(positions[group].mean()), region))
    return planes


def _estimate_thickness(planes: list[_Plane], unit_mm: float, default: float) -> float:
    """Return the spacing of the slices that the planes were drawn on, in units of `unit_mm`."""
    gaps = np.diff([plane.position for plane in planes])
    if not len(gaps) or gaps.min() * unit_mm > MAX_SLICE_THICKNESS_MM + PLANE_TOLERANCE_MM:
        return default
    return float(gaps[gaps < 1.5 * gaps.min()].mean())


def _compute_slab_edges(planes: list[_Plane], thickness: float) -> tuple[Floats, Floats]:
    positions = np.array([plane.position for plane in planes])
    gaps = np.diff(positions)
    half_gaps = np.where(gaps < 1.5 * thickness, gaps, thickness) / 2
    lower = positions - np.append(thickness / 2, half_gaps)
    return lower, positions + np.append(half_gaps, thickness / 2)


def _check_gaps(planes: list[_Plane], thickness: float, unit_mm: float, notes: list[str]) -> None:
    """Tell slices that were skipped, which would shrink the volume, from gaps between lesions."""
    gaps = np.diff([plane.position for plane in planes])
    is_gap = np.concatenate([[True], gaps >= 1.5 * thickness, [True]])
    is_isolated = is_gap[:-1] & is_gap[1:]
    ambiguous = []
    for index in np.flatnonzero(is_gap[1:-1]):
        is_stacked = (planes[index].region & planes[index + 1].region).any()
        is_near = gaps[index] * unit_mm <= MAX_SKIPPED_MM
        isolated_count = is_isolated[index : index + 2].sum()
        looks_skipped = isolated_count == 2 or (
            is_near and (isolated_count or gaps[index] < 2.5 * thickness)
        )
        if (is_stacked and looks_skipped) or (len(planes) > 2 and is_isolated.all()):
            raise _make_skipped_slices_error(planes[index], planes[index + 1], thickness, unit_mm)
        if is_stacked and is_near:
            ambiguous.append((planes[index], planes[index + 1]))
    missing = sum(above.position - below.position - thickness for below, above in ambiguous)
    if len(ambiguous) > 1 and missing >= len(planes) * thickness / 2:
        raise _make_skipped_slices_error(*ambiguous[0], thickness, unit_mm)
    if ambiguous:
        notes.append(
            f"Warning: the structure has no contour over {missing * unit_mm:.0f} mm between its "
            "parts. If they are one lesion, interpolate it and export it again."
        )


def _check_uptake_in_gaps(
    planes: list[_Plane], thickness: float, slice_mm: float, slices: Floats
) -> None:
    """Raise if the structure's uptake continues through every slice of a gap between its planes."""

    def compute_maximum(plane: _Plane) -> float:
        index = np.clip(round(plane.position), 0, len(slices) - 1)
        return float(slices[index][plane.region].max(initial=0))

    for below, above in pairwise(planes):
        between = slices[round(below.position) + 1 : round(above.position)]
        if above.position - below.position < 1.5 * thickness or not len(between):
            continue
        overlap, union = below.region & above.region, below.region | above.region
        surroundings = ndimage.binary_dilation(union, iterations=_SURROUNDING_VOXELS) & ~union
        if not (overlap.any() and surroundings.any()):
            continue
        maxima = between[:, overlap].max(axis=1)
        has_contrast = maxima > _MIN_TUMOUR_CONTRAST * np.median(between[:, surroundings], axis=1)
        is_tumour = maxima >= _TUMOUR_PROPORTION * max(map(compute_maximum, planes))
        if (has_contrast & is_tumour).all():
            raise _make_skipped_slices_error(below, above, thickness, slice_mm)


def _make_skipped_slices_error(
    below: _Plane, above: _Plane, thickness: float, unit_mm: float
) -> InputError:
    return InputError(
        "The structure skips a PET slice, or several: two of its contours are "
        f"{(above.position - below.position) * unit_mm:.1f} mm apart, on slices of "
        f"{thickness * unit_mm:.1f} mm, so its volume would be too small. Interpolate it in the "
        "program that drew it, and export it again. If the parts are separate lesions, export it "
        "as DICOM SEG, NIfTI or NRRD."
    )


def _even_odd(polygons: list[Floats], shape: tuple[int, ...]) -> Bools:
    """Mark where each edge crosses each row of centres, then count crossings along the rows."""
    start = np.concatenate(polygons)
    end = np.concatenate([np.roll(points, -1, axis=0) for points in polygons])
    # An edge owns its lower end only, so a vertex on a row is crossed once.
    first = np.ceil(np.minimum(start[:, 0], end[:, 0])).clip(0, shape[0]).astype(int)
    counts = np.ceil(np.maximum(start[:, 0], end[:, 0])).clip(0, shape[0]).astype(int) - first
    edge = np.repeat(np.arange(len(start)), counts)
    row = first[edge] + np.arange(len(edge)) - (np.cumsum(counts) - counts)[edge]
    start, step = start[edge], (end - start)[edge]
    column = np.ceil(start[:, 1] + (row - start[:, 0]) * step[:, 1] / step[:, 0])
    crossings = np.zeros((shape[0], shape[1] + 1), dtype=int)
    np.add.at(crossings, (row, column.clip(0, shape[1]).astype(int)), 1)
    return np.asarray(crossings.cumsum(axis=1)[:, :-1] % 2 == 1)
