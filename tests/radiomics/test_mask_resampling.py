"""Masks and contours on other grids than the PET's, against shapes whose geometry is known."""

import nibabel
import numpy as np
import pytest
from dicom_support import SERIES, square, write_series, write_structures
from numpy.testing import assert_array_equal
from scipy.spatial.transform import Rotation

from colocast.errors import InputError, InputWarning
from colocast.radiomics.reading import Given, read_image, read_mask
from colocast.radiomics.reading.masks import read_mask_with_notes

# In DICOM's millimetres. The PET has 20 slices 3 mm apart, of 16 × 16 pixels of 4 mm.
CENTRE, RADIUS = np.array([29.0, 31.3, 28.4]), 19.0
TO_RAS = np.diag([-1.0, -1, 1, 1])
TILT = Rotation.from_euler("xz", [17, 25], degrees=True).as_matrix()
SIDE = (10, 30)


@pytest.fixture(scope="module")
def scan(tmp_path_factory):
    directory = tmp_path_factory.mktemp("series")
    write_series(directory, np.full((20, 16, 16), 4000), PixelSpacing=[4, 4])
    return read_image(directory, Given())


@pytest.fixture
def read_contours(tmp_path, scan):
    def read_contours(contours, **options):
        path = write_structures(tmp_path / "structures", {"GTV": contours}, **options)
        mask, notes = read_mask_with_notes(path, scan, Given())
        return mask, " ".join(notes)

    return read_contours


def compute_distances(shape, affine):
    indices = np.moveaxis(np.indices(shape), 0, -1)
    return np.linalg.norm(nibabel.affines.apply_affine(TO_RAS @ affine, indices) - CENTRE, axis=-1)


def assert_is_the_sphere(mask, scan):
    distances = compute_distances(mask.shape, scan.affine)
    assert mask[distances < RADIUS - 1].all()
    assert not mask[distances > RADIUS + 1].any()
    assert mask.sum() * 48 == pytest.approx(4 / 3 * np.pi * RADIUS**3, rel=0.03)


def save_mask(directory, values, sform, qform=None, name="mask.nii"):
    image = nibabel.Nifti1Image(values, sform)
    image.set_qform(sform if qform is None else qform, code=1)
    image.set_sform(sform, code=1)
    image.to_filename(directory / name)
    return directory / name


@pytest.mark.parametrize("axes", [np.eye(3), np.eye(3)[:, ::-1] * [1, -1, 1], TILT])
def test_label_map_on_a_ct_grid(tmp_path, scan, axes):
    steps, shape = axes * [0.98, 0.98, 1.25], (61, 61, 45)
    affine = TO_RAS @ nibabel.affines.from_matvec(steps, CENTRE - steps @ [30.2, 29.6, 22.3])
    sphere = (compute_distances(shape, affine) <= RADIUS).astype(np.uint8)
    mask, notes = read_mask_with_notes(save_mask(tmp_path, sphere, affine), scan, Given())
    assert_is_the_sphere(mask, scan)
    assert notes[0].startswith("The mask was resampled to the PET grid, from 28.7 to 2")


def test_half_a_voxel_of_shift_keeps_the_volume(tmp_path, scan):
    values = np.zeros(scan.values.shape, np.uint8)
    values[4:8, 4:8, 4:8] = 1
    affine = scan.affine @ nibabel.affines.from_matvec(np.eye(3), [0, 0, 0.5])
    assert read_mask(save_mask(tmp_path, values, affine), scan, Given()).sum() == 64


def test_a_mask_that_is_too_small_for_the_pet_grid(tmp_path, scan):
    affine = TO_RAS @ nibabel.affines.from_matvec(np.eye(3), [18.5, 18.5, 20])
    with pytest.raises(InputError, match="less than half of every PET voxel"):
        read_mask(save_mask(tmp_path, np.ones((2, 2, 2), np.uint8), affine), scan, Given())
    with pytest.warns(InputWarning, match=r"from 0\.032 to 0\.048 mL"):
        read_mask(save_mask(tmp_path, np.ones((4, 4, 2), np.uint8), affine), scan, Given())


@pytest.mark.parametrize(("thickness", "axes"), [(1.25, np.eye(3)), (3.75, np.eye(3)), (2, TILT)])
def test_contours_on_ct_slices(read_contours, scan, thickness, axes):
    angles = np.linspace(0, 2 * np.pi, 60, endpoint=False)
    contours = []
    for height in np.arange(-RADIUS + thickness / 2, RADIUS, thickness):
        radius = np.sqrt(RADIUS**2 - height**2)
        circle = np.column_stack([radius * np.cos(angles), radius * np.sin(angles), [height] * 60])
        contours.append(CENTRE + circle @ axes.T)
    mask, notes = read_contours(contours)
    distances = compute_distances(mask.shape, scan.affine)
    assert mask[distances < RADIUS - 2].all()
    assert not mask[distances > RADIUS + 2].any()
    assert mask.sum() * 48 == pytest.approx(4 / 3 * np.pi * RADIUS**3, rel=0.04)
    assert "resampled" in notes
    assert "Warning" not in notes


@pytest.mark.parametrize("heights", [[9], [9, 12, 15]])
@pytest.mark.parametrize("shift", [0.5, -1.2])
def test_contours_just_off_the_slices_give_the_same_mask(read_contours, heights, shift):
    expected, _ = read_contours([square(SIDE, SIDE, z) for z in heights])
    assert_array_equal(read_contours([square(SIDE, SIDE, z + shift) for z in heights])[0], expected)


def test_every_other_slice_is_a_thick_ct_only_if_the_file_says_so(read_contours):
    contours = [square(SIDE, SIDE, z) for z in (12, 18, 24)]
    assert read_contours(contours, source_series="1.2.3")[0].sum() == 25 * 6
    with pytest.raises(InputError, match="skips a PET slice"):
        read_contours(contours, source_series=SERIES)


def test_separate_lesions_are_not_skipped_slices(read_contours):
    lower = [square(SIDE, SIDE, z) for z in (0, 3)]
    mask, notes = read_contours([*lower, square((38, 42), (38, 42), 9)])
    assert (mask.sum(), notes) == (51, "")
    mask, notes = read_contours([*lower, *(square(SIDE, SIDE, z) for z in (48, 51))])
    assert (mask.sum(), notes) == (100, "")
    mask, notes = read_contours([*lower, *(square(SIDE, SIDE, z) for z in (15, 18))])
    assert mask.sum() == 100
    assert notes.startswith("Warning: the structure has no contour over 9 mm")


def test_a_mask_whose_sform_and_qform_disagree(tmp_path, scan):
    values = np.zeros(scan.values.shape, np.uint8)
    values[2:5, 4:8, 4:8] = 1
    mirrored = scan.affine @ nibabel.affines.from_matvec(np.diag([-1, 1, 1]), [15, 0, 0])
    with pytest.raises(InputError, match="sform and qform disagree, so it may be mirrored"):
        read_mask(save_mask(tmp_path, values, mirrored, scan.affine), scan, Given())
    outside = np.diag([-1, 1, 1, 1]) @ scan.affine
    with pytest.warns(InputWarning, match="Only the qform fits"):
        mask = read_mask(save_mask(tmp_path, values, outside, scan.affine), scan, Given())
    assert_array_equal(mask, values)

    # A mask that copies one or both forms of an image with the same conflict lies on its voxels.
    path = save_mask(tmp_path, 1 + values * 4.0, scan.affine, mirrored, "image.nii")
    image = read_image(path, Given())
    for forms in ((scan.affine, mirrored), (mirrored, mirrored), (scan.affine, scan.affine)):
        mask = read_mask(save_mask(tmp_path, values, *forms), image, Given())
        assert_array_equal(mask, image.values == 5)


def test_repeated_gaps_are_skipped_slices(read_contours):
    with pytest.raises(InputError, match="skips a PET slice"):
        read_contours([square(SIDE, SIDE, z) for z in (0, 3, 12, 15, 24, 27)])


@pytest.mark.parametrize("gap_slice_count", [2, 12])
@pytest.mark.parametrize(
    ("background", "gap_suv", "is_skipped"), [(1, 8, True), (1, 2, False), (4, 4, False)]
)
def test_uptake_tells_skipped_slices_from_two_lesions(
    tmp_path, gap_slice_count, background, gap_suv, is_skipped
):
    suv = np.full((20, 16, 16), background)
    suv[1 : 5 + gap_slice_count, 3:8, 3:8] = 8
    suv[3 : 3 + gap_slice_count, 3:8, 3:8] = gap_suv
    write_series(tmp_path / "pet", 2000 * suv, PixelSpacing=[4, 4])
    scan = read_image(tmp_path / "pet", Given())
    indices = (1, 2, 3 + gap_slice_count, 4 + gap_slice_count)
    contours = [square(SIDE, SIDE, 3 * index) for index in indices]
    path = write_structures(tmp_path / "structures", {"GTV": contours})
    if is_skipped:
        with pytest.raises(InputError, match="skips a PET slice"):
            read_mask(path, scan, Given())
    else:
        assert read_mask_with_notes(path, scan, Given())[0].sum() == 100


@pytest.mark.parametrize(
    ("shift_mm", "scale", "has_warning"), [(0.5, 1, False), (1.2, 1, True), (0, 1.02, True)]
)
def test_a_label_map_on_another_pet_grid_warns(tmp_path, scan, shift_mm, scale, has_warning):
    values = np.zeros((16, 16, 24), np.uint8)
    values[4:8, 4:8, 4:8] = 1
    affine = nibabel.affines.from_matvec(np.eye(3), [0, 0, shift_mm]) @ scan.affine
    affine[:3, :3] *= scale
    mask, notes = read_mask_with_notes(save_mask(tmp_path, values, affine), scan, Given())
    assert mask.sum() == 64
    assert ("another scan" in " ".join(notes)) == has_warning
