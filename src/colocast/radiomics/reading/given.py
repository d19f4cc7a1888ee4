"""What a row of the manifest may tell the readers."""

from dataclasses import dataclass

from colocast.errors import InputError
from colocast.radiomics.reading.injection import parse_manifest_time
from colocast.radiomics.reading.units import parse_units

# Wide enough for any patient, narrow enough to catch grams, becquerels and metres.
RANGES = {
    "weight_kg": (1, 1000),
    "dose_mbq": (0.1, 10_000),
    "height_cm": (30, 280),
    "half_life_s": (30, 100_000_000),
    "uptake_min": (0, 50_000),
}
SUV_COLUMNS = ("weight_kg", "dose_mbq", "height_cm", "half_life_s", "units", "injection_time")
SEXES = ("M", "F", "O", "MALE", "FEMALE", "OTHER")


@dataclass(frozen=True)
class Given:
    """Values that replace a scan's own tags, and choices among what a file holds.

    `dose_mbq` is the activity at injection. `sex` is M, F or O, or the word. `series` is a series
    number. `structure` is the name or number of a structure or segment, or a label in a label map.

    `units` are those of an image that is not DICOM, such as "kBq/mL". Its activities refer to
    `scan_time`, or to `uptake_min` minutes after the injection. `injection_time` and `scan_time`
    are written as "09:45" or "2024-01-31 09:45:30".
    """

    weight_kg: float | None = None
    dose_mbq: float | None = None
    height_cm: float | None = None
    sex: str | None = None
    series: int | None = None
    structure: str | int | None = None
    units: str | None = None
    injection_time: str | None = None
    scan_time: str | None = None
    uptake_min: float | None = None
    half_life_s: float | None = None

    def __post_init__(self) -> None:
        for column, (low, high) in RANGES.items():
            value = getattr(self, column)
            if value is not None and not low <= value <= high:
                raise InputError(
                    f"Column '{column}' is {value:g}, but must lie between {low} and {high}. "
                    "Check its unit, or leave it empty to use the scan's own value."
                )
        if self.sex is not None and str(self.sex).strip().upper() not in SEXES:
            raise InputError("Column 'sex' must be M, F or O. Recode it, or leave it empty.")
        if self.units is not None and parse_units(self.units) is None:
            raise InputError(
                "Column 'units' must be SUV, Bq/mL, kBq/mL, MBq/mL, SUVbsa, SUVibw, SUVlbm, "
                "SUVlbm(James128) or SUVlbm(Janma). Correct it, or leave it empty."
            )
        for column in ("injection_time", "scan_time"):
            if (timestamp := getattr(self, column)) is not None:
                parse_manifest_time(timestamp, column)

    def structure_number(self) -> int | None:
        """`structure` as a whole number, if it is one. Spreadsheets may write 2 as 2.0."""
        try:
            number = float(str(self.structure))
        except ValueError:
            return None
        return int(number) if number.is_integer() else None
