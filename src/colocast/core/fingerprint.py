"""Recognising a cohort from hashes that are each a joint function of many patients.

A record is one patient's predictors, first marker values and event indicators. It has no times,
which change with longer follow-up and with corrections for rounding. No stored bit depends on fewer
than five records, so someone who holds one patient's record has nothing to compare it with.
The hash functions are part of the model file format: changing one orphans stored fingerprints.
"""

import hashlib
import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from colocast.data.cohort import Cohort
from colocast.numerics.arrays import Bools, Floats
from colocast.numerics.privacy import MIN_GROUP_SIZE

type Hashes = NDArray[np.uint64]

# About four significant digits, which survive a conversion to another file format.
_MANTISSA_BITS = 12
_DIGEST_BYTES = 4
# With this few distinct records, the possible frequency tables can be enumerated.
_MAX_ENUMERABLE_RECORDS = 32
_MIN_SKETCH_RECORDS = 50
_RECORDS_PER_BIT = 5
_RING_COUNT = 16
_SKETCH_BITS_PER_RECORD, _MIN_SKETCH_BITS, _MAX_SKETCH_BITS = 2, 256, 8192
# A one-sided false-positive probability of 3e-6.
_CRITICAL_Z = 4.5
_SIMILARITY_STEPS = 20


@dataclass(frozen=True)
class RecordHashes:
    """One hash for each patient. They identify patients, so they must stay in memory.

    Attributes
    ----------
    complete : array
        Of the variables and of every event's indicator.
    stable : array
        Of the variables and of the predicted event's indicator. Longer follow-up changes it only
        for patients who have that event meanwhile.
    """

    complete: Hashes
    stable: Hashes

    @classmethod
    def from_cohort(cls, cohort: Cohort, variables: Iterable[str], event: str) -> Self:
        """`variables` are the names of predictors and of markers."""
        columns = (_get_variable(cohort, name) for name in sorted(set(variables)))
        hashes = _hash_columns(np.zeros(len(cohort), dtype=np.uint64), columns)
        indicators = (cohort.events[name].happened for name in sorted(cohort.events))
        stable = _hash_columns(hashes, [cohort.events[event].happened])
        return cls(_hash_columns(hashes, indicators), stable)

    @cached_property
    def digest(self) -> str:
        """A hash of all the records together, which does not depend on their order."""
        records, counts = np.unique(self.complete, return_counts=True)
        is_common = counts >= MIN_GROUP_SIZE
        if len(records) <= _MAX_ENUMERABLE_RECORDS and 2 * counts[is_common].sum() >= counts.sum():
            # A brute-force search would otherwise recover the rare records.
            records, counts = records[is_common], counts[is_common]
        content = records.astype("<u8").tobytes() + counts.astype("<u8").tobytes()
        return hashlib.sha256(content).digest()[:_DIGEST_BYTES].hex()

    @cached_property
    def singletons(self) -> Hashes:
        """The `stable` hashes that occur once. Independent cohorts share the frequent ones."""
        records, counts = np.unique(self.stable, return_counts=True)
        return np.asarray(records[counts == 1])


@dataclass(frozen=True)
class CohortFingerprint:
    """What a model stores about one cohort that includes its training patients.

    Attributes
    ----------
    digest : str
        `RecordHashes.digest`, which recognises exactly the same records.
    sketch : str
        Hexadecimal bits that recognise mostly the same records; empty if too few are distinct.
    max_unseen_similarity : float
        The highest Jaccard similarity to this cohort that is possible without a training patient.
    """

    digest: str
    sketch: str = ""
    max_unseen_similarity: float = 0.0

    def __post_init__(self) -> None:
        pattern = f"([0-9a-f]{{{2 * _RING_COUNT // 8}}})*"
        if len(self.sketch) > _MAX_SKETCH_BITS // 4 or not re.fullmatch(pattern, self.sketch):
            raise ValueError(
                f"sketch must be hexadecimal, with a multiple of {_RING_COUNT} bits up to "
                f"{_MAX_SKETCH_BITS}; got {len(self.sketch)} characters."
            )

    @classmethod
    def from_records(cls, records: RecordHashes, training: RecordHashes) -> Self:
        """Return the fingerprint of `records`, of which `training` is all or a part."""
        singletons = records.singletons
        if len(singletons) < _MIN_SKETCH_RECORDS:
            return cls(records.digest)
        bit_count = _SKETCH_BITS_PER_RECORD * len(singletons) // _RING_COUNT * _RING_COUNT
        bits = _compute_sketch(singletons, min(max(bit_count, _MIN_SKETCH_BITS), _MAX_SKETCH_BITS))
        unseen_proportion = np.isin(singletons, training.stable, invert=True).mean()
        return cls(
            records.digest,
            np.packbits(bits).tobytes().hex(),
            math.ceil(unseen_proportion * _SIMILARITY_STEPS) / _SIMILARITY_STEPS,
        )

    def matches_records(self, records: RecordHashes) -> bool:
        """Return whether `records` are this cohort, or so similar as to hold training patients."""
        if records.digest == self.digest:
            return True
        if not self.sketch or len(records.singletons) < _RECORDS_PER_BIT:
            return False
        stored = np.unpackbits(np.frombuffer(bytes.fromhex(self.sketch), dtype=np.uint8))
        correlation = 2 * np.mean(stored == _compute_sketch(records.singletons, len(stored))) - 1
        excess = correlation - self.max_unseen_similarity**_RECORDS_PER_BIT
        return bool(excess * math.sqrt(len(stored)) > _CRITICAL_Z)


def _get_variable(cohort: Cohort, name: str) -> Floats:
    """Return a predictor's values, or each patient's first value of a marker."""
    if name in cohort.values:
        return cohort.values[name]
    series, values = cohort.markers[name], np.full(len(cohort), np.nan)
    is_measured = series.counts > 0
    values[is_measured] = series.values[(np.cumsum(series.counts) - series.counts)[is_measured]]
    return values


def _compute_sketch(records: Hashes, bit_count: int) -> NDArray[np.uint8]:
    """Return a one-bit MinHash sketch in which each bit hashes `_RECORDS_PER_BIT` records jointly.

    Each ring puts the records in a pseudo-random circular order, and each bit takes those that
    follow a fixed anchor. Two sets with Jaccard similarity J give a bit the same k records with
    probability J**k. Otherwise their bits are independent.
    """
    anchors = _mix_bits(np.arange(bit_count, dtype=np.uint64)).reshape(_RING_COUNT, -1)
    bits = []
    for ring_anchors in anchors:
        ring = np.sort(_mix_bits(records ^ ring_anchors[0]))
        start_indices, hashes = np.searchsorted(ring, ring_anchors), ring_anchors
        for offset in range(_RECORDS_PER_BIT):
            hashes = _mix_bits(hashes ^ ring.take(start_indices + offset, mode="wrap"))
        bits.append(hashes & np.uint64(1))
    return np.concatenate(bits).astype(np.uint8)


def _hash_columns(hashes: Hashes, columns: Iterable[Floats | Bools]) -> Hashes:
    for column in columns:
        mantissa, exponent = np.frexp(np.asarray(column, dtype=np.float64))
        rounded = np.ldexp(np.round(mantissa * 2**_MANTISSA_BITS), exponent - _MANTISSA_BITS)
        # NaN and zero each have several bit patterns.
        canonical = np.where(np.isnan(rounded), np.inf, rounded + 0.0)
        hashes = _mix_bits(hashes ^ canonical.view(np.uint64))
    return hashes


def _mix_bits(values: Hashes) -> Hashes:
    """Apply SplitMix64's output function, whose results do not depend on a library's version."""
    values = values + np.uint64(0x9E3779B97F4A7C15)
    values = (values ^ (values >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ (values >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return values ^ (values >> np.uint64(31))
