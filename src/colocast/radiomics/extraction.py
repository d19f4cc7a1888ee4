"""One scan's features, and the record of how they were made."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import Field, model_validator

from colocast.data.extraction import (
    EXTRACTION,
    MARK,
    RECONSTRUCTION,
    SCANNER,
    UPTAKE_TIME,
    VOXEL_SIZE,
    WARNING,
)
from colocast.errors import InputError
from colocast.numerics.arrays import Bools, Floats
from colocast.radiomics.features import FeatureSettings, compute_features, feature_names
from colocast.radiomics.reading.acquisition import Acquisition
from colocast.radiomics.reading.plausibility import check_suv
from colocast.radiomics.segmentation import Tumour, Voxel, delineate, keep_mask

# Raise this when a change to segmentation or to a formula alters any feature's value for the same
# SUVs and mask. A saved model refuses features of another version.
_METHOD_VERSION = 1
DEFAULT_THRESHOLD = 0.4
MIN_KEPT_PROPORTION = 0.1


class Extraction(FeatureSettings):
    """All that decides a feature's value.

    `threshold` is a proportion of SUVmax, and 0 keeps the mask; `threshold_suv` replaces it with
    an absolute SUV. `all_components` keeps the voxels that do not connect to SUVmax too.
    """

    threshold: float = Field(default=DEFAULT_THRESHOLD, ge=0)
    threshold_suv: float | None = Field(default=None, gt=0, strict=True)
    all_components: bool = False

    @model_validator(mode="after")
    def _validate_thresholds(self) -> Self:
        if self.threshold >= 1:
            raise ValueError(
                f"threshold is a proportion of SUVmax, so must be less than 1; got "
                f"{self.threshold:g}. For an absolute SUV, use threshold_suv (--threshold-suv)."
            )
        if self.threshold_suv is not None and self.threshold != DEFAULT_THRESHOLD:
            raise ValueError("Give either threshold or threshold_suv, not both.")
        return self

    @property
    def text(self) -> str:
        """What the table carries into a model. The same settings give the same text."""
        levels = f"bin_width={self.bin_width!r}" if self.bin_width else f"bins={self.n_bins}"
        region = f"threshold={self.threshold!r}"
        if self.threshold_suv is not None:
            region = f"threshold_suv={self.threshold_suv!r}"
        if self.all_components and self.threshold:
            region += " all_components=yes"
        return (
            f"{MARK}{_METHOD_VERSION} features={self.features} {region} "
            f"{levels} resample={self.resample or 'no'}"
        )

    def row(self, values: dict[str, float], problem: str, notes: Sequence[str]) -> dict[str, Any]:
        features = dict.fromkeys(feature_names(self), np.nan) | values
        # Warnings go last, so that each ends where the next starts.
        note = " ".join(sorted(notes, key=lambda note: note.startswith(WARNING)))
        texts = {"problem": problem, "note": note, EXTRACTION: self.text}
        return features | texts | format_acquisition(Acquisition(), None)


@dataclass(frozen=True)
class Location:
    """Where to look for the tumour, and for a neighbour to split off; see `delineate`.

    `input_mask` is the user's mask, which a box may have cut down to `search`. If `is_final`, it
    is the tumour, whatever the threshold.
    """

    search: Bools | None
    seed: Voxel | None = None
    organ: Voxel | None = None
    input_mask: Bools | None = None
    is_final: bool = False

    @classmethod
    def within(
        cls,
        shape: tuple[int, ...],
        search: Bools | None,
        seed: ArrayLike | None,
        organ: ArrayLike | None,
        input_mask: Bools | None,
    ) -> Location:
        """With the seed and the organ at their nearest voxels."""
        voxels = [None if point is None else _voxel_in(point, shape) for point in (seed, organ)]
        return cls(search, voxels[0], voxels[1], input_mask)

    def compute_kept_proportion(self, tumour: Tumour) -> float | None:
        """Return the proportion of the input mask that `tumour` keeps, if there is a mask."""
        if self.input_mask is None:
            return None
        return np.count_nonzero(tumour.mask) / np.count_nonzero(self.input_mask)


def format_acquisition(acquisition: Acquisition, spacing: Floats | None) -> dict[str, Any]:
    """Return the columns that describe how a scan was acquired."""
    minutes = acquisition.uptake_minutes
    return {
        SCANNER: acquisition.scanner,
        RECONSTRUCTION: acquisition.reconstruction,
        VOXEL_SIZE: "" if spacing is None else " x ".join(f"{side:.2f}" for side in spacing),
        UPTAKE_TIME: np.nan if minutes is None else round(minutes, 1),
    }


def format_proportion(proportion: float) -> str:
    """Return a percentage that is rounded down, so that under a tenth never reads as 10%."""
    return f"{int(proportion * 100 + 1e-9)}%" if proportion >= 0.01 else "under 1%"


def extract(
    values: Floats,
    spacing: Floats,
    where: Location,
    settings: Extraction,
    notes: Sequence[str],
    acquisition: Acquisition,
) -> tuple[dict[str, Any], Tumour]:
    notes = list(notes)
    if where.is_final and where.input_mask is not None:
        tumour = keep_mask(values, where.input_mask)
        notes.append("The volume is the manifest's final_mask, without a threshold.")
    else:
        tumour = delineate(
            values,
            spacing,
            settings.threshold,
            search=where.search,
            seed=where.seed,
            organ=where.organ,
            threshold_suv=settings.threshold_suv,
            all_components=settings.all_components,
        )
    kept = where.compute_kept_proportion(tumour)
    if kept is not None and kept < 1:
        statement = f"The volume keeps {format_proportion(kept)} of the input mask"
        if kept < MIN_KEPT_PROPORTION:
            warning = f"{statement}, so it may be only a hot spot of the tumour."
            tumour = replace(tumour, notes=(*tumour.notes, warning))
        else:
            notes.append(f"{statement}.")
    found = compute_features(values, tumour.mask, spacing, settings)
    notes += [*found.notes, *(f"{WARNING} {note}" for note in tumour.notes)]
    row = settings.row(found.values, found.undefined, notes)
    return row | format_acquisition(acquisition, spacing), tumour


def extract_features(
    suv: ArrayLike,
    spacing: ArrayLike,
    mask: ArrayLike | None = None,
    *,
    seed: Sequence[int] | None = None,
    organ: Sequence[int] | None = None,
    **settings: Any,
) -> dict[str, Any]:
    """A row of `colocast radiomics`, from arrays.

    Parameters
    ----------
    suv, mask : 3D arrays of one shape
        Body-weight SUVs, and the volume to search in.
    spacing : three numbers
        Of the voxels along each axis, in millimetres.
    seed, organ : three indices
        A voxel in the tumour, and one in a neighbour to split off.
    **settings
        `threshold`, `threshold_suv`, `all_components`, `features`, `bins`, `bin_width` and
        `resample`.
    """
    checked = Extraction.checked(settings, "Options")
    values, steps = np.asarray(suv, dtype=float), np.asarray(spacing, dtype=float)
    if values.ndim != 3 or steps.shape != (3,) or not np.all((steps > 0) & np.isfinite(steps)):
        raise InputError("Give a 3D array of SUVs, and its three positive spacings in millimetres.")
    search = None if mask is None else np.asarray(mask)
    if search is not None and (search.shape != values.shape or not _has_one_label(search)):
        raise InputError(
            f"The mask needs the image's shape, {values.shape}, and one label, with 0 outside."
        )
    notes = check_suv(values[np.isfinite(values)], "Convert it to body-weight SUV.")
    search = None if search is None else search != 0
    where = Location.within(values.shape, search, seed, organ, input_mask=search)
    return extract(values, steps, where, checked, notes, Acquisition())[0]


def _has_one_label(mask: NDArray[Any]) -> bool:
    labels = np.union1d(mask, [0]).astype(float)
    return len(labels) <= 2 and not np.isnan(labels).any()


def _voxel_in(indices: ArrayLike, shape: tuple[int, ...]) -> Voxel:
    nearest = np.rint(np.asarray(indices, dtype=float))
    if nearest.shape != (3,) or not np.all((nearest >= 0) & (nearest < shape)):
        raise InputError(
            "A point lies outside the image. Indices count from 0; millimetres are DICOM's, "
            "towards the patient's left, back and head."
        )
    return tuple(nearest.astype(int).tolist())
