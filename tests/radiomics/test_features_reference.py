"""Features against the IBSI phantom, and against mirp and pictologics on two real lesions."""

import json

import nibabel
import numpy as np
import pandas as pd
import pytest
from scipy import ndimage
from support import ROOT, shared_file

from colocast.radiomics.features import FeatureSettings, compute_features, feature_names

# Shape features beyond the basic ones, and the distance zone family.
NOT_OFFERED = (
    *("morph_com$", "morph_vol_dens", "morph_area_dens", "morph_moran_i"),
    *("morph_geary_c", "dzm_"),
)


def load(image, mask):
    image, mask = nibabel.load(shared_file(image)), nibabel.load(shared_file(mask))
    return image.get_fdata(), mask.get_fdata() > 0, image.header.get_zooms()


def phantom_values():
    table = pd.read_csv(shared_file("data/pet/ibsi_phantom/reference_values.csv"), index_col="tag")
    return table[~table.index.str.match("|".join(NOT_OFFERED))]


def test_the_ibsi_set_has_the_standard_tags_in_the_standard_order():
    assert feature_names(FeatureSettings()) == tuple(phantom_values().index)


def test_every_ibsi_feature_of_the_phantom():
    phantom = load("data/pet/ibsi_phantom/phantom.nii.gz", "data/pet/ibsi_phantom/mask.nii.gz")
    found = pd.Series(compute_features(*phantom, FeatureSettings(bin_width=1)).values)
    expected = phantom_values().loc[found.index]
    close = (found - expected.value).abs() <= expected.check_tolerance
    assert found[~close].to_dict() == {}
    assert len(found) == 179


@pytest.mark.parametrize("case", ["STS_002", "STS_028"])
@pytest.mark.parametrize(("features", "n_compared"), [("ibsi", 179), ("study", 45)])
def test_real_lesions(case, features, n_compared):
    stored = json.loads(shared_file("reference/radiomics_pet.json").read_text())["cases"][case]
    expected = stored["features"] | stored["maximum_over_directions"]
    lesion = load(stored["image"], stored["mask"])
    found = compute_features(*lesion, FeatureSettings(features=features))
    names = [name for name in found.values if not name.startswith("study_")]
    assert len(names) == n_compared
    assert {name: found.values[name] for name in names} == pytest.approx(
        {name: expected[name] for name in names}, rel=1e-6
    )
    assert (found.undefined, found.notes) == ("", ())


def test_the_real_two_voxel_lesion():
    values, mask, spacing = load(
        "data/pet/sts_nifti/STS_026_suv.nii.gz", "data/pet/sts_nifti/STS_026_mask.nii.gz"
    )
    high = values[mask].max()
    parts, _ = ndimage.label(values >= 0.4 * high, np.ones((3, 3, 3)))
    mask = parts == parts[mask][values[mask].argmax()]
    assert mask.sum() == 2
    found = compute_features(values, mask, spacing, FeatureSettings(features="study"))
    assert np.isfinite(list(found.values.values())).all()
    assert found.values["cm_contrast_3D_max"] == pytest.approx(19**2)
    assert found.values["cm_corr_3D_max"] == pytest.approx(-1)


def test_the_manual_lists_the_study_set_in_order():
    names = feature_names(FeatureSettings(features="study"))
    page = (ROOT / "docs/features.md").read_text(encoding="utf-8")
    table = page.partition("## The study's 68")[2].partition("\n## ")[0]
    assert tuple(row.split("`")[1] for row in table.splitlines() if "| `" in row) == names
    assert len(set(names)) == 68
