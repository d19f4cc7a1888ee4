"""How a scan was acquired, in terms that identify no patient."""

import re
from dataclasses import dataclass

from pydicom import Dataset

from colocast.radiomics.reading.tags import get_value, raw, text

_MAX_LENGTH = 80


@dataclass(frozen=True)
class Acquisition:
    """Empty or None where unknown. `uptake_minutes` runs from injection to first acquisition."""

    scanner: str = ""
    reconstruction: str = ""
    uptake_minutes: float | None = None


def read_acquisition(tags: Dataset, uptake_seconds: float | None) -> Acquisition:
    scanner = [_read_label(tags, key) for key in ("Manufacturer", "ManufacturerModelName")]
    method = [_read_label(tags, "ReconstructionMethod") or text(tags, "ReconstructionAlgorithm")]
    iterations, subsets = get_value(tags, "NumberOfIterations"), get_value(tags, "NumberOfSubsets")
    if iterations and subsets:
        method.append(f"{iterations}i{subsets}s")
    if text(tags, "TimeOfFlightInformationUsed") == "TRUE":
        method.append("TOF")
    method.append(_read_label(tags, "ConvolutionKernel"))
    minutes = None if uptake_seconds is None else uptake_seconds / 60
    return Acquisition(_join_labels(scanner), _join_labels(method), minutes)


def _read_label(tags: Dataset, key: str) -> str:
    """Return a free-text value, without the patient's name or id, or any date or serial number."""
    identifiers = {
        word
        for identifier_key in ("PatientName", "PatientID")
        for word in re.findall(r"[^\W_]{3,}", text(tags, identifier_key))
        # A short number is also a model's, as in "Discovery 690".
        if not (word.isdigit() and len(word) < 5)
    }

    def redact_word(match: re.Match[str]) -> str:
        return "" if match[0].upper() in identifiers else match[0]

    label = raw(tags, key).decode("latin-1").replace("\\", " ").strip("\0")
    label = re.sub(r"[^\W_]+", redact_word, label)
    return re.sub(r"\d{6,}|\d{1,4}([-/.])\d\d?\1\d{2,4}", "", label)


def _join_labels(labels: list[str]) -> str:
    return " ".join(" ".join(labels).split())[:_MAX_LENGTH]
