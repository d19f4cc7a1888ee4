"""Checks that an image's values can be SUV."""

import numpy as np
from scipy import ndimage

from colocast.errors import InputError
from colocast.numerics.arrays import Floats

HIGHEST_SUV = 200  # Only urine or the injection site passes this, and only in a few voxels.
LOWEST_SUV = -100  # Filtered back-projection undershoots zero, but not as far as CT's air.
# Voxels above this value are tissue. In 36 real scans and crops their median was 0.50 to 0.96 in
# SUV, and 1.28 to 3.18 when multiplied by 3.5, a usual factor from SUV to kBq/mL.
MIN_TISSUE_SUV = 0.3
MAX_PLAUSIBLE_MEDIAN, MAX_POSSIBLE_MEDIAN = 1.25, 2.0
# In mL. The first may be all tumour; the second is more than the liver and its surroundings.
MIN_JUDGED_VOLUME, MIN_TORSO_VOLUME = 25, 10_000
_SAMPLE_SIZE = 20_000


def check_suv(values: Floats, hint: str) -> list[str]:
    """Refuse values that cannot be SUV, and give a note on unusual ones."""
    low, high = values.min(initial=np.inf), values.max(initial=0)
    if not (np.isfinite(high) and high > 0):
        raise InputError("The image has no activity, or no finite values. Export it again.")
    hot = np.count_nonzero(values > HIGHEST_SUV) if high > HIGHEST_SUV else 0
    if low < LOWEST_SUV or (hot and hot > 0.01 * np.count_nonzero(values > 0)):
        raise InputError(
            f"The image's values run from {low:.4g} to {high:.4g}, which cannot be SUV. They may "
            f"be Bq/mL, counts or CT numbers. {hint}"
        )
    if hot or high <= 1:
        return [f"Warning: the highest SUV is {high:.4g}, which is unusual. {hint}"]
    return []


def check_tissue_median(
    values: Floats, voxel_ml: float, hint: str, *, can_raise: bool = True
) -> list[str]:
    """Query an image whose tissue is too hot for SUV, as one in kBq/mL is."""
    stride = max(round((values.size / _SAMPLE_SIZE) ** (1 / 3)), 1)
    sample = values[::stride, ::stride, ::stride]
    tissue = sample[sample > MIN_TISSUE_SUV]
    tissue_ml = tissue.size / sample.size * values.size * voxel_ml
    if tissue_ml < MIN_JUDGED_VOLUME or (median := np.median(tissue)) <= MAX_PLAUSIBLE_MEDIAN:
        return []
    finding = f"median of the image's tissue is {median:.1f}, where SUV is usually 0.5 to 1"
    if can_raise and tissue_ml >= MIN_TORSO_VOLUME and median > MAX_POSSIBLE_MEDIAN:
        raise InputError(f"The {finding}. {hint}")
    return [f"Warning: the {finding}. {hint}"]


def clear_nan_padding(values: Floats) -> list[str]:
    """Zero the NaN that resampling leaves around an image. A hole inside it is an error."""
    finite = np.isfinite(values)
    if finite.all():
        return []
    holes = np.count_nonzero((ndimage.binary_fill_holes(finite) & ~finite) | np.isinf(values))
    if holes:
        raise InputError(
            f"The image has {holes:,} voxels that are infinite, or NaN amid valid ones. "
            "Convert it again from the DICOM series, or give that series."
        )
    values[~finite] = 0
    return [f"Warning: {np.count_nonzero(~finite):,} NaN voxels at the edge were set to zero."]
