"""Putting a mask on an image's grid: copied if it is on the same lattice, and else resampled."""

from itertools import product

import numpy as np
from scipy import ndimage

from colocast.errors import InputError
from colocast.numerics.arrays import Bools, Floats, Ints
from colocast.radiomics.features.region import bounding_box
from colocast.radiomics.reading.grids import (
    ROUNDING,
    canonical,
    compute_max_displacement,
    describe_grid,
)
from colocast.radiomics.volume import Volume

# An edge this close to a voxel's centre, in voxels, is moved this far past it. Otherwise the voxels
# at both ends of a mask that is shifted by half a voxel would be in it, or neither.
_TIE_BREAK = 1e-3
_MAX_SUBDIVISIONS, _MAX_SAMPLE_COUNT = 7, 2**24
MAX_VOLUME_CHANGE = 0.2


def is_on_lattice(shape: tuple[int, ...], affine: Floats, like: Volume) -> bool:
    """Return whether a grid's voxels coincide with the image's, or would if it were larger."""
    to_image = np.linalg.inv(like.affine) @ affine
    rounded = np.rint(to_image)
    is_permutation = np.array_equal(rounded[:3, :3].T @ rounded[:3, :3], np.eye(3))
    displacement = float(compute_max_displacement(to_image, rounded, shape).max())
    return is_permutation and displacement <= ROUNDING


def map_mask_to_grid(mask: Bools, affine: Floats, like: Volume, notes: list[str]) -> Bools:
    """Return `mask`, which is not empty, on the grid of `like`. `affine` is its own, to RAS."""
    turned, to_image = canonical(mask, np.linalg.inv(like.affine) @ affine)
    image_shape = np.array(like.values.shape)
    grids = (
        f"\n  image: {describe_grid(like.values.shape, like.affine)}"
        f"\n  mask:  {describe_grid(turned.shape, like.affine @ to_image)}\n"
    )
    has_same_voxels = np.allclose(to_image[:3, :3], np.eye(3), atol=1e-3)
    is_shifted = np.abs(to_image[:3, 3]).max() >= 1 - ROUNDING
    if turned.shape == like.values.shape and has_same_voxels and is_shifted:
        raise InputError(
            f"The mask has the image's size and spacing, but another origin.{grids}It belongs to "
            "another scan, or its position was lost when it was saved. Export it again."
        )
    box = bounding_box(turned)
    assert box is not None
    cropped = turned[box]
    to_image[:3, 3] += to_image[:3, :3] @ [part.start for part in box]
    on_lattice = is_on_lattice(mask.shape, affine, like)
    # As for contours, a finer mask may run up to the next voxel centre beyond the image.
    margin = 0.5 if on_lattice else 1.0
    if outside_count := _count_outside(cropped, to_image, image_shape, margin):
        raise InputError(
            f"The mask marks {outside_count:,} voxels outside the image.{grids}Check that it "
            "belongs to this scan. Give an image that covers the whole mask, or trim the mask."
        )
    placed = np.zeros(like.values.shape, dtype=bool)
    if on_lattice:
        start = np.rint(to_image[:3, 3]).astype(int)
        placed[tuple(map(slice, start, start + cropped.shape, strict=True))] = cropped
        return placed
    corners = _transform_corners(cropped.shape, to_image)
    start = np.clip(np.floor(corners.min(axis=0) + 0.5).astype(int), 0, image_shape - 1)
    stop = np.clip(np.ceil(corners.max(axis=0) + 0.5).astype(int), start + 1, image_shape)
    region = _compute_coverage(cropped, to_image, start, stop) >= 0.5
    placed[tuple(map(slice, start, stop, strict=True))] = region
    notes += _describe_resampling(cropped, affine, region, like)
    return placed


def compute_overlaps(lower: Floats, upper: Floats, voxel_indices: Ints) -> Floats:
    """Return the proportion of each voxel that each interval covers, shape (voxels, intervals)."""
    lower, upper = (
        np.where(np.abs(edges - np.rint(edges)) < _TIE_BREAK, np.rint(edges) - _TIE_BREAK, edges)
        for edges in (lower, upper)
    )
    centres = voxel_indices[:, None]
    overlaps = np.minimum(upper, centres + 0.5) - np.maximum(lower, centres - 0.5)
    return np.asarray(overlaps.clip(0))


def _compute_coverage(mask: Bools, to_image: Floats, start: Ints, stop: Ints) -> Floats:
    """Return the proportion that `mask` covers of each image voxel from `start` to `stop`."""
    aligned = np.diag(np.diag(to_image))
    aligned[:, 3] = to_image[:, 3]
    if compute_max_displacement(to_image, aligned, mask.shape).max() > ROUNDING:
        # An oblique mask is first sampled on a subdivision of the image's grid.
        sizes = stop - start
        subdivisions = int(np.clip(np.cbrt(_MAX_SAMPLE_COUNT / sizes.prod()), 1, _MAX_SUBDIVISIONS))
        aligned = np.diag([*[1 / subdivisions] * 3, 1.0])
        aligned[:3, 3] = start - 0.5 + 0.5 / subdivisions
        mask = ndimage.affine_transform(
            mask,
            np.linalg.solve(to_image, aligned),
            output_shape=tuple(sizes * subdivisions),
            order=0,
            mode="grid-constant",
        )
    weights = []
    for axis, size in enumerate(mask.shape):
        edges = aligned[axis, axis] * (np.arange(size + 1) - 0.5) + aligned[axis, 3]
        weights.append(compute_overlaps(edges[:-1], edges[1:], np.arange(start[axis], stop[axis])))
    # A plane at a time, so that a mask on a CT grid is never held as floats.
    planes = np.array([weights[1] @ plane @ weights[2].T for plane in mask])
    return np.tensordot(weights[0], planes, axes=1)


def _count_outside(mask: Bools, to_image: Floats, image_shape: Ints, margin: float) -> int:
    def find_outside(points: Floats) -> Bools:
        return np.asarray(((points < -margin) | (points > image_shape - 1 + margin)).any(axis=1))

    if not find_outside(_transform_corners(mask.shape, to_image)).any():
        return 0
    return int(find_outside(np.argwhere(mask) @ to_image[:3, :3].T + to_image[:3, 3]).sum())


def _transform_corners(shape: tuple[int, ...], affine: Floats) -> Floats:
    corners = np.array(list(product(*((-0.5, size - 0.5) for size in shape), [1])))
    return np.asarray(corners @ affine[:3].T)


def _describe_resampling(mask: Bools, affine: Floats, region: Bools, like: Volume) -> list[str]:
    before = np.count_nonzero(mask) * abs(np.linalg.det(affine)) / 1000
    after = np.count_nonzero(region) * like.spacing.prod() / 1000
    if not after:
        raise InputError(
            f"The mask, of {before:.2g} mL, covers less than half of every PET voxel, so it is "
            "empty on the PET grid. Draw it larger, or give a seed point."
        )
    prefix = "Warning: the" if abs(after / before - 1) > MAX_VOLUME_CHANGE else "The"
    return [f"{prefix} mask was resampled to the PET grid, from {before:.3g} to {after:.3g} mL."]
