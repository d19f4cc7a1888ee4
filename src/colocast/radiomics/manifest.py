"""The manifest: one row for each scan, with where its tumour is."""

import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np

from colocast.data.files.reading import Source, read_table
from colocast.data.identifiers import read_ids
from colocast.data.schema import Column, FileFormat
from colocast.data.spelling import MISSING_MARKERS, as_text, header_key
from colocast.data.table import Table
from colocast.data.values.numbers import read_numbers
from colocast.errors import InputError, InputWarning
from colocast.numerics.arrays import Bools, Floats
from colocast.radiomics.extraction import Extraction, Location
from colocast.radiomics.reading import Given, read_image, stored_to_world
from colocast.radiomics.reading.files import list_input_files
from colocast.radiomics.reading.grids import LPS_TO_RAS, Scan
from colocast.radiomics.reading.masks import read_mask_with_notes
from colocast.radiomics.volume import Volume

_POINTS = ("seed", "organ", "box_from", "box_to")
_INDICES, _MILLIMETRES = "ijk", "xyz"
_NUMBERS = (
    *("weight_kg", "dose_mbq", "height_cm", "series", "uptake_min", "half_life_s"),
    *(f"{point}_{axis}" for point in _POINTS for axis in _INDICES + _MILLIMETRES),
)
_PATHS = ("image", "mask", "final_mask")
_TEXTS = (*_PATHS, "sex", "structure", "units", "injection_time", "scan_time")
_EMPTY = MISSING_MARKERS - {".", ".."}  # Those two are paths.
# A column whose name starts so was probably meant to be read.
_STEMS = (
    *("weight", "dose", "height", "seed", "box", "organ", "mask", "series", "structure", "roi"),
    *("unit", "inject", "scantime", "uptake", "halflife", "finalmask"),
)
_SEARCH_COLUMNS = ("mask", "final_mask", "seed_x", "seed_i", "box_from_x", "box_from_i")


@dataclass(frozen=True)
class Case:
    """A row's filled cells. `unreadable` names those that should be numbers, and are not."""

    id: Any
    folder: Path
    texts: dict[str, str]
    numbers: dict[str, float]
    unreadable: tuple[str, ...]

    @property
    def paths(self) -> dict[str, Path]:
        # A manifest that was written on Windows must work elsewhere. Explorer quotes its paths.
        named = {key: self.texts[key] for key in _PATHS if key in self.texts}
        tidied = {key: text.strip('"').replace("\\", "/") for key, text in named.items()}
        return {key: self.folder / _from_home(text) for key, text in tidied.items()}

    def list_input_files(self) -> list[Path]:
        """Return the row's paths, and every file in them or that they refer to."""
        files = []
        for key, path in self.paths.items():
            files.append(path)
            # A path that cannot be read is left for the case to report.
            with suppress(OSError, ValueError):
                files += list_input_files(path, is_image=key == "image")
        return list(dict.fromkeys(files))

    def read_scan(self) -> Scan:
        if self.unreadable:
            raise InputError(f"'{self.unreadable[0]}' is not a number. Correct it in the manifest.")
        if "image" not in self.paths:
            raise InputError("The manifest names no image. Fill in its path.")
        for key, path in self.paths.items():
            if not path.exists():
                raise InputError(f"The {key} does not exist. Paths are relative to the manifest.")
        return read_image(self.paths["image"], self._get_overrides())

    def read(self) -> tuple[Scan, Location]:
        volume = self.read_scan()
        mask, mask_notes = self._read_mask(volume)
        search, volume = mask, replace(volume, notes=(*volume.notes, *mask_notes))
        if "final_mask" in self.paths:
            return volume, Location(mask, input_mask=mask, is_final=True)
        seed, organ, *corners = (self._point(name, volume) for name in _POINTS)
        if any(corner is not None for corner in corners):
            box = _box(corners, volume.values.shape)
            search = box if search is None else search & box
        return volume, Location.within(volume.values.shape, search, seed, organ, mask)

    def _read_mask(self, scan: Scan) -> tuple[Bools | None, list[str]]:
        """Return `final_mask`, or else `mask`, and the notes on it."""
        given, paths = self._get_overrides(), self.paths
        path = paths.get("final_mask") or paths.get("mask")
        if path is None:
            return None, []
        if {"mask", "final_mask"} <= paths.keys():
            # `structure` is one of `mask`. Only a name, not a number, means the same in both files.
            if given.structure_number() is not None or given.structure is None:
                given = replace(given, structure=None)
            else:
                with suppress(InputError):
                    return read_mask_with_notes(path, scan, replace(given, structure=None))
        return read_mask_with_notes(path, scan, given)

    def _get_overrides(self) -> Given:
        cells: dict[str, Any] = self.texts | self.numbers
        if "series" in cells and cells["series"].is_integer():
            cells["series"] = int(cells["series"])
        return Given(**{key: cells[key] for key in Given.__dataclass_fields__ if key in cells})

    def _point(self, name: str, volume: Volume) -> Floats | None:
        """As indices of the volume, whose axes may not be in the file's own order."""
        filled = "".join(
            axis for axis in _INDICES + _MILLIMETRES if f"{name}_{axis}" in self.numbers
        )
        if not filled:
            return None
        if filled not in (_INDICES, _MILLIMETRES):
            raise InputError(f"Give {name}_x, _y and _z, or {name}_i, _j and _k: all three of one.")
        to_world = stored_to_world(self.paths["image"]) if filled == _INDICES else LPS_TO_RAS
        point = [*(self.numbers[f"{name}_{axis}"] for axis in filled), 1]
        return np.linalg.solve(volume.affine, to_world @ point)[:3].astype(float)


def _from_home(text: str) -> Path:
    return Path(text).expanduser() if text.startswith("~/") else Path(text)


def _box(corners: list[Floats | None], shape: tuple[int, ...]) -> Bools:
    ends = np.rint([corner for corner in corners if corner is not None]).astype(int)
    if len(ends) < 2:
        raise InputError("A box needs two opposite corners: box_from and box_to.")
    box = np.zeros(shape, dtype=bool)
    box[
        tuple(map(slice, ends.min(axis=0).clip(0), (ends.max(axis=0) + 1).clip(0), strict=True))
    ] = True
    return box


def read_manifest(source: Source, file_format: FileFormat) -> list[Case]:
    """A fault in one row is left for that case to report, so that the others go on."""
    table = read_table(source, file_format, ["id", *_TEXTS, *_NUMBERS])
    table.owner("image")
    if not any(name in table for name in _SEARCH_COLUMNS):
        raise InputError(
            f"{table.name} does not say where the tumours are. Add a `mask` column, or a seed "
            "point as `seed_x`, `seed_y` and `seed_z`."
        )
    _warn_of_unread(table)
    # In full, since a cluster's workers start in other folders.
    folder = (Path(source).parent if isinstance(source, str | Path) else Path()).absolute()
    return list(_cases(table, folder))


def _warn_of_unread(table: Table) -> None:
    """Other columns are the user's own, but a misnamed weight would leave SUVs wrong in silence."""
    known = (*_TEXTS, *_NUMBERS)
    for header in table.headers:
        key = header_key(header)
        if key in map(header_key, Extraction.model_fields):
            remedy = "Every scan gets the same setting, from the option of that name."
        elif key not in map(header_key, known) and key.startswith(_STEMS):
            stem = next(stem for stem in _STEMS if key.startswith(stem))
            meant = [name for name in known if header_key(name).startswith(stem)] or ["structure"]
            remedy = f"If it was meant as {' or '.join(map(repr, meant))}, rename it."
        else:
            continue
        message = f"{table.name}: column '{header}' is not read. {remedy}"
        warnings.warn(message, InputWarning, stacklevel=4)


def _format_cell(cell: object) -> str:
    # `as_text` keeps only the date of a date-time.
    has_time = isinstance(cell, datetime) and as_text(cell)
    return f"{cell:%Y-%m-%d %H:%M:%S}" if has_time else as_text(cell).strip()


def _cases(table: Table, folder: Path) -> Iterator[Case]:
    texts = {name: [_format_cell(cell) for cell in table[name]] for name in _TEXTS if name in table}
    numbers = {name: read_numbers(table, name, Column()) for name in _NUMBERS if name in table}
    for row, name in enumerate(read_ids(table, "id")):
        yield Case(
            name,
            folder,
            {key: own[row] for key, own in texts.items() if own[row].casefold() not in _EMPTY},
            {
                key: float(own.values[row])
                for key, own in numbers.items()
                if np.isfinite(own.values[row])
            },
            tuple(key for key, own in numbers.items() if own.unreadable[row] or own.bounded[row]),
        )
