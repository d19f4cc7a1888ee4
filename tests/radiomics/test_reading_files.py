"""NIfTI and NRRD images and masks, however their axes are stored."""

from itertools import permutations, product

import nibabel
import nrrd
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from colocast.errors import InputError
from colocast.radiomics.reading import Given, read_image, read_mask, stored_to_world
from colocast.radiomics.volume import Volume

SUV = np.random.default_rng(0).uniform(0.1, 9, (5, 6, 7))
AFFINE = np.array([[4.0, 0, 0, -10], [0, 2, 0, 20], [0, 0, 3, -300], [0, 0, 0, 1]])
LIKE = Volume(SUV, AFFINE)
MASK = np.zeros(SUV.shape, dtype=np.uint8)
MASK[1:3, 2:5, 1:3] = MASK[3, 2, 4] = 1


@pytest.fixture
def nifti(tmp_path):
    def save(values, affine=AFFINE, name="a.nii.gz", kind=nibabel.Nifti1Image, **fields):
        image = kind(values, affine)
        for field, value in fields.items():
            image.header[field] = value
        image.to_filename(tmp_path / name)
        return tmp_path / name

    return save


@pytest.fixture
def teem(tmp_path):
    def save(values, affine=AFFINE, space="LPS", signs=(-1, -1, 1), **fields):
        placed = affine[:3] * np.array(signs)[:, None]
        header = {"space": space, "space directions": placed.T[:3], "space origin": placed.T[3]}
        header |= {name.replace("_", " "): value for name, value in fields.items()}
        nrrd.write(str(tmp_path / "a.nrrd"), values, header)
        return tmp_path / "a.nrrd"

    return save


def moved(*voxels):
    return AFFINE @ nibabel.affines.from_matvec(np.eye(3), voxels)


def test_all_48_axis_orders_give_one_image_and_one_mask(nifti, teem):
    for order, signs in product(permutations(range(3)), product((1, -1), repeat=3)):
        turn = np.transpose([order, signs])
        image, mask = (nibabel.Nifti1Image(one, AFFINE).as_reoriented(turn) for one in (SUV, MASK))
        for save in (nifti, teem):
            path = save(np.asarray(image.dataobj), image.affine)
            volume = read_image(path, Given())
            assert_array_equal(volume.values, SUV)
            assert_allclose(volume.affine, AFFINE)
            assert_allclose(stored_to_world(path), image.affine)
            path = save(np.asarray(mask.dataobj), mask.affine)
            assert_array_equal(read_mask(path, volume, Given()), MASK)


def test_units_spaces_and_single_frames(nifti, teem):
    metres = np.diag([1e-3, 1e-3, 1e-3, 1]) @ AFFINE
    listed = np.vstack([np.full(3, np.nan), np.diag([-4, -2, 3])])
    for make in (
        lambda: nifti(SUV, metres, xyzt_units=1),
        lambda: nifti(SUV[..., None], name="a.nii"),
        lambda: nifti(SUV, kind=nibabel.Nifti2Image),
        lambda: teem(SUV, metres, space_units=["m"] * 3),
        lambda: teem(SUV, space="right-anterior-superior", signs=(1, 1, 1), encoding="raw"),
        lambda: teem(SUV, space="left-anterior-superior", signs=(-1, 1, 1), encoding="bzip2"),
        lambda: teem(SUV, encoding="ascii"),
        lambda: teem(SUV[None], space_directions=listed),
    ):
        volume = read_image(make(), Given())
        assert_allclose(volume.values, SUV)
        assert_allclose(volume.affine, AFFINE, rtol=1e-6)


def test_scaled_integers(nifti):
    path = nifti(SUV, datatype=4, bitpix=16)
    assert_allclose(read_image(path, Given()).values, SUV, atol=1e-3)
    path = nifti(MASK.astype(float), datatype=4, bitpix=16)
    assert_array_equal(read_mask(path, LIKE, Given()), MASK)


def with_voxel(index, value):
    values = SUV.copy()
    values[index] = value
    return values


@pytest.mark.parametrize(
    ("values", "affine", "message"),
    [
        (SUV * 2000, AFFINE, "cannot be SUV"),
        (SUV - 1000 * MASK.astype(int), AFFINE, "cannot be SUV"),
        (SUV * 0, AFFINE, "no activity"),
        (with_voxel((2, 2, 2), np.nan), AFFINE, "NaN amid"),
        (with_voxel((0, 0, 0), np.inf), AFFINE, "infinite"),
        (np.stack([SUV, SUV], axis=-1), AFFINE, "2 frames"),
        (SUV[0], AFFINE, "2 dimensions"),
        (SUV, np.diag([0.004, 0.004, 0.003, 1]), "0.05 to 50 mm"),
        (SUV, AFFINE + np.diag([1, 0, 0], 1), "right angles"),
    ],
)
def test_an_image_that_is_no_suv_volume_is_refused(nifti, values, affine, message):
    with pytest.raises(InputError, match=message):
        read_image(nifti(values, affine), Given())


@pytest.mark.parametrize(("value", "note"), [(np.nan, "set to zero"), (900, "unusual")])
def test_odd_voxels_at_the_edge_are_noted(nifti, value, note):
    volume = read_image(nifti(with_voxel((0, 0, 0), value)), Given())
    assert_array_equal(volume.values, with_voxel((0, 0, 0), np.nan_to_num(value)))
    assert note in volume.notes[-1]


def test_files_without_orientation_pair_only_with_each_other(nifti, tmp_path):
    sizes = {"affine": None, "pixdim": [1, 4, 2, 3, 1, 1, 1, 1]}
    volume = read_image(nifti(SUV, **sizes), Given())
    assert_allclose(volume.spacing, [4, 2, 3])
    assert "no orientation" in volume.notes[-1]
    assert_array_equal(read_mask(nifti(MASK, **sizes), volume, Given()), MASK)
    for values, fields, like in (
        (MASK, sizes, LIKE),
        (MASK, {}, volume),
        (MASK[1:], sizes, volume),
    ):
        with pytest.raises(InputError, match="no orientation"):
            read_mask(nifti(values, **fields), like, Given())

    path = tmp_path / "bare.nrrd"
    nrrd.write(str(path), SUV, {"spacings": [4, 2, 3]})
    assert_allclose(read_image(path, Given()).spacing, [4, 2, 3])
    nrrd.write(str(path), SUV)
    with pytest.raises(InputError, match="size of its voxels"):
        read_image(path, Given())


def test_files_cut_short_are_refused(nifti, teem):
    for path in (nifti(SUV), nifti(SUV, name="a.nii"), teem(SUV)):
        data = path.read_bytes()
        for size in (0, 30, 200, 400, len(data) // 2, len(data) - 3):
            path.write_bytes(data[:size])
            with pytest.raises(InputError):
                read_image(path, Given())


def test_a_header_that_misstates_its_size_is_refused(nifti, teem):
    for size, message in ((30_000, "over the limit"), (4, "damaged")):
        first, second = nifti(SUV, name="a.nii"), teem(SUV)
        data = first.read_bytes()
        first.write_bytes(data[:42] + np.full(3, size, "<i2").tobytes() + data[48:])
        second.write_bytes(second.read_bytes().replace(b": 5 6 7", b":" + b" %d" % size * 3))
        for path in (first, second):
            with pytest.raises(InputError, match=message):
                read_image(path, Given())


@pytest.mark.parametrize(
    ("values", "affine"),
    [
        (MASK, moved(1e-4, -1e-4, 1e-4)),
        (MASK[1:4, 2:, :5], moved(1, 2, 0)),
        (np.pad(MASK, ((2, 1), (0, 3), (1, 0))), moved(-2, 0, -1)),
        (MASK * 255, AFFINE),
        (MASK, moved(0.25, 0, -0.5 / 3)),
    ],
    ids=["rounded", "cropped", "larger", "255", "half a millimetre off"],
)
def test_a_mask_on_the_same_lattice_is_placed_exactly(nifti, values, affine):
    assert_array_equal(read_mask(nifti(values, affine), LIKE, Given()), MASK)


@pytest.mark.parametrize("affine", [moved(0, 0, 1), moved(40, 0, 0) @ np.diag([0.5, 0.5, 0.5, 1])])
def test_a_mask_of_another_scan_prints_both_grids(nifti, affine):
    image = r"image: 5 × 6 × 7 voxels of 4 × 2 × 3 mm, the first at RAS \(-10, 20, -300\)"
    with pytest.raises(InputError, match=image + r"\n  mask:  5 × 6 × 7"):
        read_mask(nifti(MASK, affine), LIKE, Given())


def test_a_label_is_chosen_by_number(nifti, tmp_path):
    labels = MASK.copy()
    labels[0, 0, 0] = 4
    path = nifti(labels)
    for structure in (1, "1", "1.0"):
        assert_array_equal(read_mask(tmp_path, LIKE, Given(structure=structure)), MASK)
    for structure in (None, 0, 2, "tumour"):
        with pytest.raises(InputError, match=r"labels 1, 4.*'structure' column"):
            read_mask(path, LIKE, Given(structure=structure))


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (MASK * 0, "empty"),
        (MASK * 0.6, "fractions"),
        (np.where(MASK, 1, np.nan), "NaN"),
        (MASK - 1.0, "negative"),
        (np.pad(MASK, ((0, 0), (0, 0), (0, 1)), constant_values=1), "30 voxels outside"),
    ],
)
def test_an_unusable_mask_is_refused(nifti, values, message):
    with pytest.raises(InputError, match=message):
        read_mask(nifti(values), LIKE, Given())
