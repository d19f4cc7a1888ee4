"""The model file: a zip of one JSON document and the `.npy` arrays that it refers to."""

import io
import json
import math
import zipfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from colocast.data.files.text import read_bytes
from colocast.errors import InputError
from colocast.version import __version__

FORMAT_VERSION = 4
HEADER = {"format_version": FORMAT_VERSION, "colocast_version": __version__}
LARGEST_UNPACKED_BYTES = 2 * 1024**3

_DOCUMENT = "model.json"
_ARRAY_KEY = "$array"


def pack(document: dict[str, Any]) -> bytes:
    """The file's bytes, which are the same whenever the document is."""
    members: dict[str, bytes] = {}

    def set_aside(value: Any) -> Any:
        if not isinstance(value, np.ndarray):
            return value.item()
        name, buffer = f"arrays/{len(members)}.npy", io.BytesIO()
        np.save(buffer, value, allow_pickle=False)
        members[name] = buffer.getvalue()
        return {_ARRAY_KEY: name}

    text = json.dumps(HEADER | document, default=set_aside, indent=1, allow_nan=False)
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, content in ({_DOCUMENT: text.encode()} | members).items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, compresslevel=3)
    return packed.getvalue()


def unpack(path: Path) -> dict[str, Any]:
    """The document with its arrays in place. No code in the file is ever run."""
    raw = read_bytes(path)
    try:
        with zipfile.ZipFile(io.BytesIO(raw)) as archive:
            if sum(member.file_size for member in archive.infolist()) > LARGEST_UNPACKED_BYTES:
                raise InputError(f"{path.name} unpacks to over 2 GB, the limit for a model file.")
            text = archive.read(_DOCUMENT)
            _check_version(path, json.loads(text))
            unread = set(archive.namelist())
            document: dict[str, Any] = json.loads(
                text,
                object_hook=partial(_restore, archive, unread),
                parse_float=_finite,
                parse_constant=_finite,
            )
            return document
    except InputError:
        raise
    except Exception:  # zipfile, zlib, json and NumPy each report damage in several ways.
        raise damaged(path) from None


def damaged(path: Path, reason: str = "") -> InputError:
    return InputError(
        f"{path.name} is not a colocast model file, or it is damaged{f': {reason}' * bool(reason)}"
        ". Use a file from the `models` folder of a study's results, or copy it again."
    )


def _check_version(path: Path, document: dict[str, Any]) -> None:
    if type(document["format_version"]) is not int or document["format_version"] < 1:
        raise damaged(path, "its format version is not a positive integer")
    if document["format_version"] > FORMAT_VERSION:
        raise InputError(
            f"{path.name} has format version {document['format_version']}, and colocast "
            f"{__version__} reads up to version {FORMAT_VERSION}. Upgrade colocast."
        )


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError("only finite numbers are stored")
    return number


def _restore(archive: zipfile.ZipFile, unread: set[str], entry: dict[str, Any]) -> Any:
    if entry.keys() != {_ARRAY_KEY}:
        return entry
    # Each member is read once, or a small file could ask for any amount of memory.
    unread.remove(entry[_ARRAY_KEY])
    array = np.load(io.BytesIO(archive.read(entry[_ARRAY_KEY])), allow_pickle=False)
    if array.dtype.kind not in "biuf" or not array.ndim:
        raise ValueError("only numeric arrays are stored")
    return array.astype(array.dtype.newbyteorder("="), copy=False)
