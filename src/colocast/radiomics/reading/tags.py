"""DICOM values, taken from their raw bytes.

That is several times faster than pydicom's conversion, which also quotes odd values in warnings.
"""

import hashlib
import math
from collections.abc import Sequence
from functools import cache
from typing import Any

from pydicom import Dataset
from pydicom.datadict import keyword_for_tag
from pydicom.tag import BaseTag, Tag

from colocast.errors import InputError

Key = str | int


@cache
def tag_of(key: Key) -> BaseTag:
    return Tag(key)


def named(key: Key) -> str:
    """Such as 'PatientWeight (0010,1030)'."""
    return f"{keyword_for_tag(tag_of(key)) or 'private tag'} {tag_of(key)}"


def raw(dataset: Dataset, key: Key) -> bytes:
    element = dataset.get_item(tag_of(key), keep_deferred=True)
    if element is None or element.value is None:
        return b""
    return element.value if isinstance(element.value, bytes) else str(element.value).encode()


def text(dataset: Dataset, key: Key) -> str:
    """The value in upper case, or nothing if the tag is absent or empty."""
    return raw(dataset, key).decode("latin-1").strip(" \0").upper()


def numbers(dataset: Dataset, key: Key, count: int) -> list[float]:
    try:
        values = [float(part) for part in text(dataset, key).split("\\")]
    except ValueError:
        values = []
    if len(values) != count or not all(map(math.isfinite, values)):
        raise unusable(key)
    return values


def number(dataset: Dataset, key: Key) -> float | None:
    return numbers(dataset, key, 1)[0] if text(dataset, key) else None


def get_value(dataset: Dataset, key: Key) -> Any:
    """Return the value as pydicom converts it, which a binary number needs, or None."""
    tag = tag_of(key)
    return dataset[tag].value if tag in dataset else None


def items(dataset: Dataset, key: Key) -> Sequence[Dataset]:
    return get_value(dataset, key) or ()


def common(datasets: Sequence[Dataset], key: Key) -> str:
    """The value of a tag that must be the same throughout a series."""
    values = {text(dataset, key) for dataset in datasets}
    if len(values) > 1:
        raise InputError(
            f"{named(key)} differs between slices of one series. Export the series again, "
            "on its own."
        )
    return values.pop()


def private(dataset: Dataset, tag: int, creator: str) -> int | None:
    """Where a maker's private tag lies in this file, if it is there and has a value."""
    group, element = tag & 0xFFFF0000, tag & 0xFF
    # Anonymisers drop creators, and archives move blocks up to make room for their own.
    if text(dataset, group | 0x10) == creator.upper():
        return group | 0x1000 | element if text(dataset, group | 0x1000 | element) else None
    owners = {block: text(dataset, group | block) for block in range(0x10, 0x18)}
    blocks = [block for block, owner in owners.items() if owner == creator.upper()]
    if not blocks and not owners[0x10]:
        blocks = [0x10]
    found = [group | block << 8 | element for block in blocks]
    return next((place for place in found if text(dataset, place)), None)


def digest(dataset: Dataset, key: Key) -> str:
    """A stand-in for a UID, which can be compared but identifies nobody."""
    uid = text(dataset, key)
    return hashlib.sha256(uid.encode()).hexdigest() if uid else ""


def unusable(key: Key) -> InputError:
    return InputError(
        f"{named(key)} is missing or has no usable value. Export the files again with this tag "
        "kept: anonymisers often remove it."
    )
