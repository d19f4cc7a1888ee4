"""The patient's size and injection: from the manifest, else from the tags, and never guessed."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from pydicom import Dataset

from colocast.errors import InputError
from colocast.radiomics.reading.given import SUV_COLUMNS, Given
from colocast.radiomics.reading.injection import get_radiopharmaceutical
from colocast.radiomics.reading.tags import common, named, number

_KEYS = {
    "weight_kg": "PatientWeight",
    "height_cm": "PatientSize",
    "dose_mbq": "RadionuclideTotalDose",
    "half_life_s": "RadionuclideHalfLife",
    "sex": "PatientSex",
}
_PLAUSIBLE_RANGES = {"weight_kg": (25, 250), "height_cm": (120, 220), "dose_mbq": (25, 1500)}


@dataclass
class PatientValues:
    """The inputs of the SUV formulas. `slices` is empty for an image without DICOM tags.

    Getters append to `notes` how they got a value, and to `used_columns` its manifest column.
    """

    slices: Sequence[Dataset]
    overrides: Given
    notes: list[str]
    drugs: list[Dataset] | None = field(default=None, init=False)
    used_columns: list[str] = field(default_factory=list)
    uptake_seconds: float | None = None

    def get_radiopharmaceuticals(self) -> list[Dataset]:
        if self.drugs is None:
            self.drugs = [get_radiopharmaceutical(tags) for tags in self.slices]
        return self.drugs

    def get_weight_kg(self) -> float:
        return self.get_number("weight_kg")

    def get_height_cm(self) -> float:
        return self.get_number("height_cm")

    def get_dose_mbq(self) -> float:
        return self.get_number("dose_mbq")

    def get_half_life(self) -> float:
        return self.get_number("half_life_s")

    def get_number(self, column: str) -> float:
        """Return the value of a manifest column, or else of its tag."""
        self.used_columns.append(column)
        tagged, supplied = self.read_tag(column), getattr(self.overrides, column)
        if supplied is None and not tagged:
            raise self._make_missing_error(column)
        if supplied is not None and not tagged:
            self.notes.append(f"The manifest supplied {column}.")
        elif supplied is not None and abs(supplied / tagged - 1) > 1e-6:
            self.notes.append(
                f"Warning: the manifest's {column} overrides {named(_KEYS[column])}, "
                f"from which it differs by {supplied / tagged - 1:+.1%}."
            )
        value: float = supplied or tagged
        low, high = _PLAUSIBLE_RANGES.get(column, (value, value))
        if not low <= value <= high:
            self.notes.append(f"Warning: {column} is {value:g}, outside the usual {low} to {high}.")
        return value

    def get_sex(self) -> str:
        tagged = common(self.slices, "PatientSex") if self.slices else ""
        known = tagged in ("M", "F", "O")
        if self.overrides.sex is None:
            if not known:
                raise self._make_missing_error("sex")
            return tagged
        sex = self.overrides.sex.strip().upper()[0]
        if not known:
            self.notes.append("The manifest supplied sex.")
        elif sex != tagged:
            self.notes.append(f"Warning: the manifest's sex overrides {named('PatientSex')}.")
        return sex

    def read_tag(self, column: str) -> float:
        """Return the value of a column's tag in the column's unit, or zero if it has none."""
        key, is_supplied = _KEYS[column], getattr(self.overrides, column) is not None
        holders = self.get_radiopharmaceuticals() if key.startswith("Radio") else self.slices
        try:
            values = {number(holder, key) or 0.0 for holder in holders}
        except InputError:
            return 0.0
        if len(values) > 1 and not is_supplied:
            raise self._make_missing_error(column, "differs between slices")
        if len(values) != 1 or (value := values.pop()) <= 0:
            return 0.0
        scale, assumed_unit = self._infer_unit(column, value)
        if assumed_unit and not is_supplied:
            self.notes.append(f"Warning: {named(key)} was read as {assumed_unit}.")
        return value / scale

    def list_unused_columns(self) -> list[str]:
        """Return a note for each manifest value that the SUVs do not depend on."""
        # Without DICOM tags, these two give the uptake time that the table reports.
        time_columns = ("scan_time", "uptake_min") if self.slices else ()
        return [
            f"The manifest's {column} was not used: this image's SUVs do not call for it."
            for column in (*SUV_COLUMNS, *time_columns)
            if getattr(self.overrides, column) is not None and column not in self.used_columns
        ]

    def _infer_unit(self, column: str, value: float) -> tuple[float, str]:
        """Return the tag's units in one of the column's, and their name if DICOM's differ."""
        match column:
            case "weight_kg" if value >= 1000:
                return 1000, "grams"
            case "height_cm":
                return (1, "centimetres") if value > 3 else (0.01, "")
            case "dose_mbq" if value < 10_000:
                # Enhanced PET defines the dose in MBq.
                return 1, "" if "DecayCorrected" in self.slices[0] else "MBq"
            case "dose_mbq":
                return 1e6, ""
        return 1, ""

    def _make_missing_error(
        self, column: str, reason: str = "is missing, zero or unreadable"
    ) -> InputError:
        if not self.slices:
            return InputError(f"SUV from these units needs the manifest's '{column}' column.")
        return InputError(
            f"SUV needs {named(_KEYS[column])}, which {reason}. Give it in the manifest's "
            f"'{column}' column."
        )
