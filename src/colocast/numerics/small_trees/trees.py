"""Small trees as checked arrays, and the patients from whom they are grown."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from colocast.errors import InputError
from colocast.numerics.arrays import Bools, Floats, Ints
from colocast.numerics.forest.binning import as_matrix, bin_features, find_cuts
from colocast.numerics.small_trees import kernels
from colocast.numerics.small_trees.kernels import FEWEST_IN_A_LEAF


@dataclass(frozen=True)
class Trees:
    """Split `k` of a tree divides its `node` into `2k + 1` (at most `cut`) and `2k + 2` (above).

    Attributes
    ----------
    node, feature, cut : arrays, shape (trees, splits)
        `node` is -1 once a tree has stopped splitting.
    share, patients : arrays, shape (trees, 2 * splits + 1)
        Each node's proportion of events in its bootstrap sample, and its distinct patients.
    """

    node: Ints
    feature: Ints
    cut: Floats
    share: Floats
    patients: Ints

    def __post_init__(self) -> None:
        if self.node.ndim != 2 or not self.node.size:
            raise ValueError("a forest has no trees")
        n_trees, n_splits = self.node.shape
        shapes = [(n_trees, n_splits)] * 3 + [(n_trees, 2 * n_splits + 1)] * 2
        types = map(np.dtype, ("int64", "int64", "float64", "float64", "int64"))
        if [(own.shape, own.dtype) for own in self._arrays] != list(
            zip(shapes, types, strict=True)
        ):
            raise ValueError("a forest's arrays differ in size or type")
        made, ordered = self.node >= 0, np.sort(self.node)
        if (
            ((self.node < -1) | (self.node > 2 * np.arange(n_splits)) | (self.feature < 0)).any()
            or (made[:, 1:] & ~made[:, :-1]).any()
            or ((np.diff(ordered) == 0) & (ordered[:, 1:] >= 0)).any()
        ):
            raise ValueError("a forest's splits do not form trees")
        if not (np.isfinite(self.cut).all() and ((self.share >= 0) & (self.share <= 1)).all()):
            raise ValueError("a forest holds a cut or a proportion that is not possible")

    def __len__(self) -> int:
        return len(self.node)

    @property
    def _arrays(self) -> kernels.Arrays:
        return self.node, self.feature, self.cut, self.share, self.patients

    @property
    def n_splits(self) -> int:
        return int(self.node.shape[1])

    @property
    def used(self) -> Ints:
        """The features that any tree splits on."""
        return np.unique(self.feature[self.node >= 0])

    def predict(self, values: Floats) -> Floats:
        """The mean leaf proportion for each row of `values`, shape (patients, features)."""
        return np.asarray(self.staged(values, [self.n_splits], [len(self)])[0, 0])

    def staged(self, values: Floats, splits: Sequence[int], trees: Sequence[int]) -> Floats:
        """Shape (splits, trees, patients): as `predict`, had the forest had each pair of limits."""
        if self.used.max(initial=-1) >= values.shape[1]:
            raise ValueError("the trees split on a feature that was not given")
        if splits[-1] > self.n_splits or trees[-1] > len(self):
            raise ValueError("the forest is smaller than these limits")
        columns = np.ascontiguousarray(values.T, dtype=np.float64)
        return kernels.staged_shares(columns, self._arrays, _limits(splits), _limits(trees))


@dataclass(frozen=True, eq=False)
class Grower:
    """Distinct patients, binned once. Trees sample from `rows`, and split on the `kept` features.

    A patient may be in `rows` more than once, and still counts once towards the size of a leaf.
    """

    values: Floats
    bins: kernels.Bins
    cuts: Floats
    outcome: Bools
    rows: Ints
    kept: Ints

    def __post_init__(self) -> None:
        if len(self.rows) > kernels.MOST_ROWS:
            raise InputError(f"A response forest takes up to {kernels.MOST_ROWS:,} patients.")
        n_features, n_patients = self.bins.shape
        for chosen, limit in ((self.rows, n_patients), (self.kept, n_features)):
            if ((chosen < 0) | (chosen >= limit)).any():
                raise ValueError("a chosen patient or feature does not exist")
        if len(self.outcome) != n_patients or len(np.unique(self.rows)) < FEWEST_IN_A_LEAF:
            raise ValueError("trees need enough patients for a leaf, each with one outcome")

    @classmethod
    def of(cls, values: Floats, outcome: Bools, *, avoid_narrow_gaps: bool = False) -> Grower:
        """`values` has shape (patients, features), with nothing missing."""
        values, numbers = as_matrix(values), np.zeros(values.shape[1], np.int64)
        if np.isnan(values).any():
            raise ValueError("Missing values must be filled in first.")
        cuts = find_cuts(values, numbers, avoid_narrow_gaps=avoid_narrow_gaps)
        bins = bin_features(values, cuts, numbers).T.copy()
        everything = (np.arange(size) for size in values.shape)
        return cls(values.T.copy(), bins, cuts, np.array(outcome, dtype=bool), *everything)

    def grow(self, splits: int, trees: int, seed: int, forest: int = 0) -> Trees:
        return Trees(*kernels.grow(*self._data, seed, forest, trees, splits))

    def apparent_areas(
        self, splits: Sequence[int], trees: Sequence[int], forests: int, seed: int
    ) -> Floats:
        """The AUC in `rows` of each forest that `grow` gives, shape (splits, trees, forests)."""
        limits = _limits(splits), _limits(trees)
        return kernels.apparent_areas(self.values, *self._data, seed, forests, *limits)

    @property
    def _data(self) -> tuple[kernels.Bins, Floats, Bools, Ints, Ints]:
        return self.bins, self.cuts, self.outcome, self.rows, self.kept


def _limits(given: Sequence[int]) -> Ints:
    limits = np.array(given, np.int64)
    if not len(limits) or limits[0] < 1 or (np.diff(limits) < 0).any():
        raise ValueError("limits must be positive, and in ascending order")
    return limits
