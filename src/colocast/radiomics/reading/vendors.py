"""The vendor of a PET scanner, and its private tags."""

import re
from dataclasses import dataclass

from pydicom import Dataset

from colocast.radiomics.reading.tags import private, text


@dataclass(frozen=True)
class Vendor:
    """`pattern` matches Manufacturer (0008,0070). `creator` reserves the private block."""

    name: str
    pattern: str
    creator: str
    private_group: int


# CPS and CTI made the first Biograph and ECAT scanners.
SIEMENS = Vendor("Siemens", r"SIEMENS|^CPS|^CTI\b", "SIEMENS MED PT", 0x0071)
GE = Vendor(
    "GE",
    r"(?<![A-Z])G\.?E(?![A-Z])|\bGE(MS|HC|HEALTH|MEDICAL)|GENERAL.?ELECTRIC",
    "GEMS_PETD_01",
    9,
)
PHILIPS = Vendor("Philips", "PHILIPS", "PHILIPS PET PRIVATE GROUP", 0x7053)
_VENDORS = (SIEMENS, PHILIPS, GE)


def identify_vendor(tags: Dataset) -> Vendor | None:
    """Return the vendor that Manufacturer names or, failing that, whose private block is there."""
    manufacturer = text(tags, "Manufacturer")
    for vendor in _VENDORS:
        if re.search(vendor.pattern, manufacturer):
            return vendor
    for vendor in _VENDORS:
        if text(tags, vendor.private_group << 16 | 0x10) == vendor.creator:
            return vendor
    return None


def can_use_private_tags(tags: Dataset, vendor: Vendor) -> bool:
    """Return whether the series is from `vendor`, or an anonymiser removed its Manufacturer."""
    identified = identify_vendor(tags)
    return identified is vendor if identified else not text(tags, "Manufacturer")


def find_private_tag(tags: Dataset, vendor: Vendor, element: int) -> int | None:
    """Return the tag of `element` in the vendor's private block, if it has a value."""
    return private(tags, vendor.private_group << 16 | element, vendor.creator)
