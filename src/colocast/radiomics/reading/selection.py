"""Choosing one of a file's structures or segments by the manifest's `structure`."""

from collections.abc import Sequence
from typing import NamedTuple

from pydicom import Dataset
from pydicom.charset import convert_encodings, decode_bytes

from colocast.data.problems import abridge
from colocast.errors import InputError
from colocast.radiomics.reading.given import Given
from colocast.radiomics.reading.tags import raw


class Candidate(NamedTuple):
    number: int
    name: str
    is_empty: bool


def decode_name(item: Dataset, key: str, file_tags: Dataset) -> str:
    encodings = convert_encodings(file_tags.get("SpecificCharacterSet"))
    return decode_bytes(raw(item, key), encodings, set()).strip(" \0")


def select_structure(candidates: Sequence[Candidate], overrides: Given, noun: str) -> int:
    """Return the index of the candidate that `overrides.structure` names, or of the only one."""
    filled = [index for index, candidate in enumerate(candidates) if not candidate.is_empty]
    if not filled:
        raise InputError(f"The mask is empty: no {noun} marks a voxel. Export it again.")
    matches = filled if overrides.structure is None else _find_matches(candidates, overrides)
    if len(matches) == 1 and matches[0] in filled:
        return matches[0]

    def list_numbers(indices: list[int]) -> str:
        return abridge(sorted(candidates[index].number for index in indices))

    if overrides.structure is None:
        reason = "The mask needs a choice."
    elif len(matches) == 1:
        reason = f"{noun.capitalize()} {list_numbers(matches)} is empty."
    elif matches:
        reason = f"The manifest's 'structure' fits {noun}s {list_numbers(matches)}."
    else:
        reason = f"No {noun} has the name or number in the manifest."
    # Names are free text, which may identify the patient.
    raise InputError(
        f"{reason} The file's {noun}s that are not empty are numbered {list_numbers(filled)}. "
        "Put the name or number of one in the manifest's 'structure' column."
    )


def _find_matches(candidates: Sequence[Candidate], overrides: Given) -> list[int]:
    indexed = list(enumerate(candidates))
    by_number = {index for index, item in indexed if item.number == overrides.structure_number()}
    if not isinstance(overrides.structure, str):
        return sorted(by_number)
    name = overrides.structure.strip()
    exact = {index for index, item in indexed if item.name == name}
    caseless = {index for index, item in indexed if item.name.casefold() == name.casefold()}
    return sorted((exact or caseless) | by_number)
