"""RTSTRUCT masks, on a series whose voxel (i, j, k) lies at DICOM's (7 - i, 7 - j, 3k) mm."""

import numpy as np
import pytest
from dicom_support import assert_anonymous, square, write_series, write_structures
from matplotlib.path import Path as Polygon
from numpy.testing import assert_array_equal

from colocast.errors import InputError
from colocast.radiomics.reading import Given, read_image, read_mask
from colocast.radiomics.volume import Volume

WIDE, NARROW = (0.5, 5.5), (2.5, 3.5)
OUTER, INNER = square(WIDE, WIDE, 3), square(NARROW, NARROW, 3)


@pytest.fixture(scope="module")
def like(tmp_path_factory):
    folder = tmp_path_factory.mktemp("series")
    write_series(folder, np.full((5, 8, 8), 2000), PixelSpacing=[1, 1])
    return read_image(folder, Given())


@pytest.fixture
def fill(tmp_path, like):
    def fill(structures, structure=None, **options):
        path = write_structures(tmp_path / "Lovelace.dcm", structures, **options)
        return read_mask(path, like, Given(structure=structure))

    return fill


def test_an_inner_contour_is_a_hole(fill):
    ring = np.zeros((8, 8, 5), dtype=bool)
    ring[2:7, 2:7, 1] = True
    ring[4, 4, 1] = False
    assert_array_equal(fill({"GTV": [OUTER, INNER]}), ring)
    assert_array_equal(fill({"GTV": [OUTER, OUTER, square(NARROW, NARROW, 3.04)]}), ring)


def test_ragged_polygons_agree_with_matplotlib(fill):
    rng = np.random.default_rng(0)
    centres = 7 - np.indices((8, 8)).reshape(2, -1).T
    for _ in range(10):
        points = rng.uniform(-0.5, 7.5, (9, 2))
        mask = fill({"GTV": [np.column_stack([points, np.zeros(9)])]})
        assert_array_equal(mask[:, :, 0].ravel(), Polygon(points).contains_points(centres))


def test_contours_through_voxel_centres_keep_their_area(fill):
    assert fill({"GTV": [square((1, 5), (2, 5), 0)]}).sum() == 4 * 3


def test_coronal_contours(fill):
    mask = fill({"GTV": [[(x, 2, z) for x, z, _ in square((0.5, 2.5), (1, 7), 0)]]})
    assert np.argwhere(mask).tolist() == [[5, 5, 1], [5, 5, 2], [6, 5, 1], [6, 5, 2]]


def test_a_structure_is_chosen_by_name_or_number_and_never_named(fill):
    structures = {"Lovelace": [OUTER], "Läsion": [INNER], "Empty": [], "1": [INNER]}
    for structure in ("Läsion", " läsion", 2, "2"):
        assert fill(structures, structure).sum() == 1
    assert fill(structures, 1).sum() == 25
    for structure, fault in [
        (None, "needs a choice"),
        ("Lovelace 2", "No structure has"),
        ("Empty", "3 is empty"),
        ("1", "fits structures 1, 4"),
    ]:
        with pytest.raises(InputError, match=f"{fault}.*numbered 1, 2, 4.*'structure'") as caught:
            fill(structures, structure)
        assert_anonymous(str(caught.value))


@pytest.mark.parametrize(
    ("contours", "options", "message"),
    [
        ([OUTER], {"frame": "1.2.3"}, "another frame of reference"),
        ([square(WIDE, WIDE, z) for z in (0, 3, 9, 12)], {}, "skips a PET slice"),
        ([square(WIDE, WIDE, z) for z in (0, 3, 12)], {}, "skips a PET slice"),
        ([square(WIDE, WIDE, z) for z in (0.5, 2.5, 6.5, 10.5)], {}, "skips a PET slice"),
        ([square(WIDE, WIDE, z + 0.5) for z in (0, 3)], {"frame": "1.2.3"}, "another frame"),
        ([square(WIDE, WIDE, z) for z in (0, 6, 12)], {}, "skips a PET slice"),
        ([OUTER, square(WIDE, WIDE, 15)], {}, "outside the image"),
        ([square(WIDE, (2, 9), 3)], {}, "outside the image"),
        ([square((1.2, 1.8), WIDE, 3)], {}, "no voxel's centre"),
        ([OUTER], {"kind": "OPEN_PLANAR"}, "no structure has a closed contour"),
    ],
)
def test_a_structure_that_does_not_fit_is_refused(fill, contours, options, message):
    with pytest.raises(InputError, match=message):
        fill({"GTV": contours}, **options)


def test_among_structure_sets_the_one_in_the_scans_frame_is_taken(tmp_path, like):
    write_structures(tmp_path / "a", {"GTV": [OUTER]}, frame="1.2.3")
    write_structures(tmp_path / "b", {"GTV": [INNER]})
    assert read_mask(tmp_path, like, Given()).sum() == 1
    with pytest.raises(InputError, match="2 RTSTRUCT files"):
        read_mask(tmp_path, Volume(like.values, like.affine), Given())


@pytest.mark.parametrize("undefined", [False, True])
def test_a_structure_set_cut_anywhere_is_refused(tmp_path, like, undefined):
    path = write_structures(tmp_path / "a", {"GTV": [OUTER, INNER]}, undefined=undefined)
    data = path.read_bytes()
    for size in range(132, len(data), 2):
        path.write_bytes(data[:size])
        with pytest.raises(InputError, match="damaged or cut short"):
            read_mask(path, like, Given())
