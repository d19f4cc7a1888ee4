"""The competing-risks forest of Ishwaran et al. (2014), on plain arrays."""

from colocast.numerics.forest.binning import MAX_LEVELS
from colocast.numerics.forest.fitted import Forest
from colocast.numerics.forest.flattening import flatten_cause
from colocast.numerics.forest.growing import grow_forest, predict_out_of_bag
from colocast.numerics.forest.rows import ForestRows, prepare_rows

__all__ = [
    "MAX_LEVELS",
    "Forest",
    "ForestRows",
    "flatten_cause",
    "grow_forest",
    "predict_out_of_bag",
    "prepare_rows",
]
