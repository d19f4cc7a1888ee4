"""Moving visits onto evenly spaced nodes, so that smoothing costs the same for any cohort.

A visit is shared among its nearest nodes by the weights of polynomial interpolation. A sum of any
smooth function over the visits then equals its weighted sum over the nodes, to about nine digits
when a bandwidth spans ten nodes. Places are in node steps, from 0 to `n_nodes - 1`.
"""

from math import factorial

import numpy as np

from colocast.numerics.arrays import Floats, Ints
from colocast.numerics.jit import kernel

STENCIL = 8
_SCALES = np.array(
    [(-1) ** (STENCIL - 1 - a) / factorial(a) / factorial(STENCIL - 1 - a) for a in range(STENCIL)]
)


@kernel
def _share(place: float, n_nodes: int, shares: Floats) -> int:
    """Fill in the Lagrange weights of a place, and return the first of their nodes."""
    first = min(max(int(place) - STENCIL // 2 + 1, 0), n_nodes - STENCIL)
    below = above = 1.0
    for a in range(STENCIL):
        shares[a] = _SCALES[a] * below
        below *= place - (first + a)
    for a in range(STENCIL - 1, -1, -1):
        shares[a] *= above
        above *= place - (first + a)
    return first


@kernel
def sum_visits(places: Floats, weights: Floats, values: Floats, n_nodes: int) -> Floats:
    """The visits' weight and the weighted sum of their values at each node, shape (2, nodes)."""
    sums, shares = np.zeros((2, n_nodes)), np.zeros(STENCIL)
    for j in range(len(places)):
        first = _share(places[j], n_nodes, shares)
        for a in range(STENCIL):
            sums[0, first + a] += shares[a] * weights[j]
            sums[1, first + a] += shares[a] * weights[j] * values[j]
    return sums


@kernel
def sum_pairs(
    starts: Ints, places: Floats, weights: Floats, values: Floats, n_nodes: int
) -> Floats:
    """The same for pairs of one patient's visits and their products, shape (2, later, earlier).

    Each visit meets the running sum of the patient's earlier ones, so the work is linear in visits.
    A patient's `places` must ascend.
    """
    sums, shares = np.zeros((2, n_nodes, n_nodes)), np.zeros(STENCIL)
    earlier = np.zeros((2, n_nodes))
    for i in range(len(starts) - 1):
        reach = 0
        for j in range(starts[i], starts[i + 1]):
            first = _share(places[j], n_nodes, shares)
            for layer in range(2):
                factor = weights[j] * (values[j] if layer else 1.0)
                for a in range(STENCIL):
                    amount = shares[a] * factor
                    for node in range(reach):
                        sums[layer, first + a, node] += amount * earlier[layer, node]
                for a in range(STENCIL):
                    earlier[layer, first + a] += shares[a] * factor
            reach = first + STENCIL
        for node in range(reach):
            earlier[0, node] = earlier[1, node] = 0.0
    return sums


@kernel
def interpolate(places: Floats, curve: Floats) -> Floats:
    """A smooth curve, known at the nodes, at each place."""
    found, shares = np.zeros(len(places)), np.zeros(STENCIL)
    for j in range(len(places)):
        first = _share(places[j], len(curve), shares)
        for a in range(STENCIL):
            found[j] += shares[a] * curve[first + a]
    return found
