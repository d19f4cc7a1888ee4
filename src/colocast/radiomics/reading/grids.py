"""Voxel grids: one axis order for all, and comparisons between them."""

from dataclasses import dataclass, field
from itertools import product
from typing import Any

import numpy as np
from nibabel.orientations import apply_orientation, inv_ornt_aff, io_orientation
from numpy.typing import NDArray

from colocast.errors import InputError
from colocast.numerics.arrays import Floats
from colocast.radiomics.reading.acquisition import Acquisition
from colocast.radiomics.volume import Volume

# DICOM's axes run left and back, where a `Volume`'s run right and forwards.
LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])
ROUNDING = 0.05  # In voxels. Real slice positions stray by 0.08 mm in 3.27.
QFORM_TOLERANCE_MM = 1.0  # A single-precision quaternion can be off by 0.001 radians.


@dataclass(frozen=True)
class Scan(Volume):
    """A volume, with what is needed to tell whether a mask belongs on it.

    `frame` and `series` are digests of DICOM's frame of reference and series UID, or empty.
    `oriented` is false when the file gave the size of its voxels but not where they lie.
    `conflicting_forms` holds a NIfTI file's sform and qform, if they disagree.
    """

    frame: str = field(default="", repr=False)
    oriented: bool = True
    series: str = field(default="", repr=False)
    conflicting_forms: tuple[Floats, Floats] | None = None
    acquisition: Acquisition = field(default_factory=Acquisition)


def check_affine(affine: Floats, what: str) -> None:
    spacing = np.linalg.norm(affine[:3, :3], axis=0)
    if not (np.isfinite(affine).all() and ((spacing >= 0.05) & (spacing <= 50)).all()):
        raise InputError(
            f"The {what} has voxels of {_numbers(spacing, ' × ')} mm at "
            f"({_numbers(affine[:3, 3], ', ')}). Voxels must measure 0.05 to 50 mm and have a "
            "position. Correct the spacing or its unit in the header."
        )
    axes = affine[:3, :3] / spacing
    if not np.allclose(axes.T @ axes, np.eye(3), atol=2e-3):
        raise InputError(
            f"The {what}'s axes are not at right angles, so distances and volumes would be "
            "wrong. Resample it to a rectangular grid."
        )


def canonical(values: NDArray[Any], affine: Floats) -> tuple[NDArray[Any], Floats]:
    """The same voxels, flipped and swapped to run as nearly as they can along R, A and S."""
    turn = io_orientation(affine)
    return apply_orientation(values, turn), affine @ inv_ornt_aff(turn, values.shape)


def compute_max_displacement(first: Floats, second: Floats, shape: tuple[int, ...]) -> Floats:
    """Return how far two affines put a grid's outer corners apart, along each output axis."""
    # Outer corners, not centres, so that even a single slice must have the right thickness.
    corners = np.array(list(product(*((-0.5, size - 0.5) for size in shape), [1])))
    return np.asarray(np.abs(corners @ (first - second)[:3].T).max(axis=0))


def are_same_grid(first: Floats, second: Floats, shape: tuple[int, ...]) -> bool:
    """Return whether two affines to millimetres differ by no more than a qform's rounding."""
    return bool(compute_max_displacement(first, second, shape).max() <= QFORM_TOLERANCE_MM)


def describe_grid(shape: tuple[int, ...], affine: Floats) -> str:
    spacing = np.linalg.norm(affine[:3, :3], axis=0)
    text = (
        f"{' × '.join(map(str, shape))} voxels of {_numbers(spacing, ' × ')} mm, "
        f"the first at RAS ({_numbers(affine[:3, 3], ', ')})"
    )
    axes = (affine[:3, :3] / spacing).T
    if not np.allclose(axes, np.eye(3), atol=1e-4):
        text += ", along " + " ".join(f"({_numbers(axis, ', ')})" for axis in axes)
    return text


def _numbers(values: Floats, between: str) -> str:
    return between.join(f"{round(float(value), 4) + 0.0:g}" for value in values)
