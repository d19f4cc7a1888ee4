"""Giving one cause the same risks in every leaf of a forest."""

from dataclasses import replace

import numpy as np

from colocast.numerics.arrays import Floats
from colocast.numerics.forest.fitted import Forest


def flatten_cause(forest: Forest, cause_index: int, risks: Floats) -> Forest:
    """Return `forest` with one cause's cumulative incidence replaced by `risks` in every leaf.

    `risks` has a value for each time of `forest.grid`. It is scaled down in a leaf whose other
    causes leave too little probability.
    """
    node_count = len(forest.feature)
    is_kept = forest.jump_cause != cause_index
    nodes = np.repeat(np.arange(node_count), np.diff(forest.jump_start))[is_kept]
    leaves = np.flatnonzero(forest.left_child == 0)
    remaining = 1 - np.bincount(nodes, forest.jump_size[is_kept], node_count)[leaves]
    sizes = np.outer(np.clip(remaining / risks[-1], 0, 1), np.diff(risks, prepend=0))
    nodes = np.append(nodes, np.repeat(leaves, len(risks)))
    steps = np.append(forest.jump_step[is_kept], np.tile(np.arange(len(risks)), len(leaves)))
    causes = np.append(forest.jump_cause[is_kept], np.full(sizes.size, cause_index))
    order = np.lexsort((steps, nodes))
    return replace(
        forest,
        jump_start=np.append(0, np.cumsum(np.bincount(nodes, minlength=node_count))),
        jump_step=steps[order].astype(np.uint16),
        jump_cause=causes[order].astype(np.uint8),
        jump_size=np.append(forest.jump_size[is_kept], sizes)[order],
    )
