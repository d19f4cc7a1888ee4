"""MetaImage, detached NRRD, .hdr and .img pairs, and DICOM as archives deliver it."""

import shutil

import nibabel
import numpy as np
import pydicom
import pytest
import SimpleITK
from dicom_support import write_series
from numpy.testing import assert_allclose, assert_array_equal
from pydicom.fileset import FileSet

from colocast.errors import InputError
from colocast.radiomics.reading import Given, read_image, read_mask
from colocast.radiomics.reading.files import list_input_files

SUV = np.random.default_rng(0).uniform(0.1, 2, (5, 6, 7))
AFFINE = np.array([[4.0, 0, 0, -10], [0, 2, 0, 20], [0, 0, 3, -300], [0, 0, 0, 1]])
STORED = np.random.default_rng(0).integers(1000, 9000, (3, 4, 5))
DICOM_SUV = STORED.T[::-1, ::-1] / 2000


def write_with_itk(path, values, *, is_compressed=False):
    """Write `values` on AFFINE, with the first two axes swapped in the file."""
    image = SimpleITK.GetImageFromArray(values.transpose(2, 0, 1))
    image.SetSpacing([2, 4, 3])
    image.SetOrigin([10, -20, -300])
    image.SetDirection([0, -1, 0, -1, 0, 0, 0, 0, 1])
    SimpleITK.WriteImage(image, path, is_compressed)
    return path


@pytest.mark.parametrize("is_compressed", [False, True])
@pytest.mark.parametrize("suffix", ["mha", "mhd", "nhdr", "hdr", "img"])
def test_image_and_mask_written_by_itk(tmp_path, suffix, is_compressed):
    path = write_with_itk(tmp_path / f"pet.{suffix}", SUV, is_compressed=is_compressed)
    assert sorted(list_input_files(path, is_image=True)) == sorted(tmp_path.iterdir())
    scan = read_image(path, Given())
    assert_array_equal(scan.values, SUV)
    assert_allclose(scan.affine, AFFINE, atol=1e-5)
    (tmp_path / "mask").mkdir()
    mask_path = write_with_itk(tmp_path / f"mask/mask.{suffix}", np.uint8(SUV > 1))
    for source in (mask_path, mask_path.parent):
        assert_array_equal(read_mask(source, scan, Given()), SUV > 1)


@pytest.mark.parametrize("is_compressed", [False, True])
@pytest.mark.parametrize("suffix", ["mha", "mhd", "nhdr", "hdr"])
def test_truncated_or_missing_data_is_refused(tmp_path, suffix, is_compressed):
    path = write_with_itk(tmp_path / f"pet.{suffix}", SUV, is_compressed=is_compressed)
    data_path = max(tmp_path.iterdir(), key=lambda path: path.stat().st_size)
    content = data_path.read_bytes()
    for damaged in (content[:-200], *([content[:-200] + bytes(200)] * is_compressed)):
        if suffix == "hdr" and len(damaged) == len(content):
            continue  # ITK does not compress a .img file.
        data_path.write_bytes(damaged)
        with pytest.raises(InputError):
            read_image(path, Given())
    data_path.unlink()
    with pytest.raises(InputError):
        read_image(path, Given())


def test_analyze_has_no_orientation_and_pairs_only_with_its_like(tmp_path):
    nibabel.Spm2AnalyzeImage(SUV, AFFINE, dtype=np.int16).to_filename(tmp_path / "pet.img")
    nibabel.AnalyzeImage(np.uint8(SUV > 1), AFFINE).to_filename(tmp_path / "mask.img.gz")
    scan = read_image(tmp_path / "pet.hdr", Given())
    assert_allclose(scan.values, SUV, atol=1e-3)
    assert_allclose(scan.spacing, [4, 2, 3])
    assert "no orientation" in scan.notes[-1]
    assert_array_equal(read_mask(tmp_path / "mask.img.gz", scan, Given()), SUV > 1)
    oriented = read_image(write_with_itk(tmp_path / "pet.mha", SUV), Given())
    with pytest.raises(InputError, match="mask has no orientation"):
        read_mask(tmp_path / "mask.hdr.gz", oriented, Given())


def test_dicomdir_by_its_path_its_directory_or_a_zip(tmp_path):
    study = {"StudyInstanceUID": "1.2.9", "StudyDate": "20240301", "StudyTime": "1100"}
    file_set = FileSet()
    for path in write_series(tmp_path / "source", STORED, StudyID="1", **study):
        file_set.add(path)
    file_set.write(tmp_path / "disc")
    archive = shutil.make_archive(str(tmp_path / "disc"), "zip", tmp_path / "disc")
    for path in ("disc", archive):
        assert_allclose(read_image(tmp_path / path, Given()).values, DICOM_SUV)
    (tmp_path / "disc/PT000000").rename(tmp_path / "disc/pt000000")
    write_series(tmp_path / "disc/unlisted", SeriesInstanceUID="1.2.6")
    assert_allclose(read_image(tmp_path / "disc/DICOMDIR", Given()).values, DICOM_SUV)


def test_a_duplicated_file_is_ignored_unless_its_pixels_differ(tmp_path):
    copy = shutil.copy(write_series(tmp_path, STORED)[1], tmp_path / "copy")
    scan = read_image(tmp_path, Given())
    assert_allclose(scan.values, DICOM_SUV)
    assert "copies of 1 of its slices" in " ".join(scan.notes)
    changed = pydicom.dcmread(copy)
    changed.PixelData = changed.PixelData[::-1]
    changed.save_as(copy)
    with pytest.raises(InputError, match="repeats a position"):
        read_image(tmp_path, Given())


def test_empty_corrected_image_is_a_warning_and_yields_to_a_corrected_series(tmp_path):
    write_series(tmp_path, CorrectedImage="", SeriesInstanceUID="1.2.6")
    assert "attenuation correction was assumed" in " ".join(read_image(tmp_path, Given()).notes)
    write_series(tmp_path, STORED)
    assert_allclose(read_image(tmp_path, Given()).values, DICOM_SUV)
