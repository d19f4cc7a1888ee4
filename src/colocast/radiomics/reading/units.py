"""The units of a PET image, as the manifest and Enhanced PET spell them."""

import re
from typing import NamedTuple

MASS_TYPES = ("LBM", "LBMJAMES128", "LBMJANMA", "IBW")


class Units(NamedTuple):
    """Units (0054,1001) and SUVType (0054,1006), and the factor that converts values to them."""

    name: str
    suv_type: str = ""
    scale: float = 1.0


BODY_WEIGHT_SUV = Units("GML", "BW")
# By their letters and digits, in upper case.
_UNITS = {
    **dict.fromkeys(("SUV", "SUVBW", "GMLSUVBW"), BODY_WEIGHT_SUV),
    "GML": Units("GML"),
    **dict.fromkeys(("CM2ML", "SUVBSA", "CM2MLSUVBSA", "GMLSUVBSA"), Units("CM2ML", "BSA")),
    **{f"{unit}SUV{mass}": Units("GML", mass) for mass in MASS_TYPES for unit in ("", "GML")},
    **{
        f"{prefix}BQ{volume}": Units("BQML", scale=scale)
        for prefix, scale in (("", 1.0), ("K", 1e3), ("M", 1e6))
        for volume in ("ML", "CC", "CM3")
    },
}


def parse_units(value: str) -> Units | None:
    """Return the units for a spelling such as 'kBq/mL', 'BQML' or 'g/ml{SUVlbm(Janma)}'."""
    return _UNITS.get(re.sub("[^A-Z0-9]", "", value.upper().replace("³", "3")))
