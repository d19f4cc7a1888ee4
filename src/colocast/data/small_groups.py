"""Merging the groups that are too small to be described."""

import numpy as np

from colocast.data.groupings import NO_GROUP, Grouping
from colocast.numerics.suppression import find_suppressed_counts, is_small

MISSING_LABEL = "missing"


def merge_small_groups(grouping: Grouping) -> Grouping:
    """Return `grouping` with no group of one to four patients, unless it has no more in all.

    Small groups are merged with each other and, if still small, with the smallest other group.
    One to four patients with `NO_GROUP` count as a small group, since a total would disclose them.
    The merged group's label joins those of its parts: "mucinous or signet ring".
    """
    codes, labels = grouping.codes, list(grouping.labels)
    if is_small(np.sum(codes == NO_GROUP)):
        codes, labels = np.where(codes == NO_GROUP, len(labels), codes), [*labels, MISSING_LABEL]
    counts = np.bincount(codes[codes != NO_GROUP], minlength=len(labels))
    merged = np.flatnonzero(find_suppressed_counts(counts))
    if not len(merged):
        return grouping
    labels[merged[0]] = " or ".join(labels[code] for code in merged)
    return Grouping(np.where(np.isin(codes, merged), merged[0], codes), tuple(labels), grouping.cut)
