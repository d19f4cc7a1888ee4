"""The features of the Image Biomarker Standardisation Initiative, under its tags."""

from colocast.numerics.arrays import Floats
from colocast.radiomics.features.cooccurrence import PAIR_TAGS, pair_features
from colocast.radiomics.features.directions import average
from colocast.radiomics.features.intensity import histogram_features, statistics
from colocast.radiomics.features.levels import Grid
from colocast.radiomics.features.matrices import (
    count_dependences,
    count_pairs,
    count_runs,
    count_tones,
    count_zones,
)
from colocast.radiomics.features.peaks import hottest, peak, sphere
from colocast.radiomics.features.region import Region
from colocast.radiomics.features.shape import shape_features
from colocast.radiomics.features.sizes import (
    DEPENDENCE_TAGS,
    RUN_TAGS,
    ZONE_TAGS,
    counting_from_one,
    size_features,
)
from colocast.radiomics.features.tags import named
from colocast.radiomics.features.tone_difference import TONE_TAGS, tone_features

SHAPE_TAGS = (
    *("volume", "vol_approx", "area_mesh", "av", "comp_1", "comp_2", "sph_dispr", "sphericity"),
    *("asphericity", "diam", "pca_maj_axis", "pca_min_axis", "pca_least_axis", "pca_elongation"),
    *("pca_flatness", "integ_int"),
)
CENTRE_TAGS = ("mean", "var", "skew", "kurt", "median", "min", "p10", "p90", "max")
SPREAD_TAGS = ("iqr", "range", "mad", "rmad", "medad", "cov", "qcod")
HISTOGRAM_TAGS = ("entropy", "uniformity", "max_grad", "max_grad_g", "min_grad", "min_grad_g")
IBSI_NAMES = (
    *(f"morph_{tag}" for tag in SHAPE_TAGS),
    *("loc_peak_loc", "loc_peak_glob"),
    *(f"stat_{tag}" for tag in (*CENTRE_TAGS, *SPREAD_TAGS, "energy", "rms")),
    *(f"ih_{tag}" for tag in (*CENTRE_TAGS, "mode", *SPREAD_TAGS, *HISTOGRAM_TAGS)),
    *(f"cm_{tag}_3D_{way}" for way in ("avg", "comb") for tag in PAIR_TAGS),
    *(f"rlm_{tag}_3D_{way}" for way in ("avg", "comb") for tag in RUN_TAGS),
    *(f"szm_{tag}_3D" for tag in ZONE_TAGS),
    *(f"ngt_{tag}_3D" for tag in TONE_TAGS),
    *(f"ngl_{tag}_3D" for tag in DEPENDENCE_TAGS),
)


def ibsi_features(
    region: Region, intensities: Floats, ordered: Floats, grid: Grid
) -> tuple[dict[str, float], bool]:
    """At least `IBSI_NAMES`, and whether a peak's neighbourhood was cut short."""
    n, window = len(ordered), sphere(region.spacing)
    local_peak, local_cut = peak(region, window, hottest(grid, intensities, ordered[-1]))
    global_peak, global_cut = peak(region, window, grid.voxels)
    found = {"loc_peak_loc": local_peak, "loc_peak_glob": global_peak}
    dependences = count_dependences(*grid.walk)
    for family, features in (
        ("morph", shape_features(region)),
        ("stat", statistics(ordered)),
        ("ih", histogram_features(dependences[0].sum(axis=1))),
    ):
        found |= {f"{family}_{tag}": value for tag, value in features.items()}
    found["morph_integ_int"] = found["stat_mean"] * found["morph_volume"]
    pairs, runs = count_pairs(*grid.walk), count_runs(*grid.walk, grid.links, grid.longest)
    merged_pairs = pairs.sum(axis=0, keepdims=True, dtype=pairs.dtype)
    merged_runs = runs.sum(axis=0, keepdims=True)
    for pattern, tags, table in (
        ("cm_{}_3D_avg", PAIR_TAGS, pair_features(pairs)),
        ("cm_{}_3D_comb", PAIR_TAGS, pair_features(merged_pairs)),
        ("rlm_{}_3D_avg", RUN_TAGS, size_features(*counting_from_one(runs), n)),
        ("rlm_{}_3D_comb", RUN_TAGS, size_features(*counting_from_one(merged_runs), len(runs) * n)),
        ("szm_{}_3D", ZONE_TAGS, size_features(*count_zones(*grid.walk, grid.links), n)),
        ("ngl_{}_3D", DEPENDENCE_TAGS, size_features(*counting_from_one(dependences), n)),
    ):
        found |= named(pattern, tags, average(table))
    found |= named("ngt_{}_3D", TONE_TAGS, tone_features(*count_tones(*grid.walk)))
    return found, local_cut or global_cut
