"""Writing a model's document, and opening one so that damage and our own bugs are told apart."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from colocast.errors import InputError
from colocast.models.registry import KINDS
from colocast.study import model_file
from colocast.study.model_format.migrations import migrate_document
from colocast.study.model_format.validation import describe_schema_errors

_FIRST_VERSION_WITH_CHECKSUM = 4
# What inconsistent numbers can raise. The schema has checked the types, so any other is a bug.
_DATA_ERRORS = (ValueError, LookupError, ArithmeticError)


def write_document(document: dict[str, Any]) -> bytes:
    """Return the bytes of a model file that holds `document` and its checksum."""
    if errors := describe_schema_errors(model_file.HEADER | document):
        raise RuntimeError(f"The model does not match its file format: {errors}.")
    return model_file.pack(document | {"checksum": _compute_checksum(document)})


@contextmanager
def open_document(path: Path) -> Iterator[dict[str, Any]]:
    """Yield the file's document in the current format, for the block to build a model from.

    A file whose checksum matches is as colocast wrote it, so an error in the block is then a bug,
    and propagates. An older file has no checksum: there, `_DATA_ERRORS` are reported as damage.
    """
    document = model_file.unpack(path)
    _validate_kind(path, document)
    has_checksum = document["format_version"] >= _FIRST_VERSION_WITH_CHECKSUM
    checksum = document.pop("checksum", None) if has_checksum else None
    try:
        migrate_document(document)
    except (*_DATA_ERRORS, TypeError, AttributeError) as error:
        # A migration reads a document that no schema has checked yet.
        raise model_file.damaged(path) from error
    if errors := describe_schema_errors(document):
        raise model_file.damaged(path, errors)
    if has_checksum and checksum != _compute_checksum(document):
        raise model_file.damaged(path, "its content does not match its checksum")
    try:
        yield document
    except MemoryError:
        raise InputError(f"{path.name} is damaged, or too large for the memory.") from None
    except _DATA_ERRORS as error:
        if has_checksum:
            raise
        raise model_file.damaged(path) from error


def _validate_kind(path: Path, document: dict[str, Any]) -> None:
    if not isinstance(kind := document.get("kind"), str):
        raise model_file.damaged(path, "it names no kind of model")
    if kind not in KINDS:
        raise InputError(
            f"{path.name} holds a model of kind {kind[:40]!r}, which this version of colocast "
            "does not know. Upgrade colocast."
        )


def _compute_checksum(document: dict[str, Any]) -> str:
    """Hash the model's content, whatever the layout of its JSON and the names of its arrays."""

    def hash_array(value: Any) -> Any:
        if not isinstance(value, np.ndarray):
            return value.item()
        array = np.ascontiguousarray(value, value.dtype.newbyteorder("<"))
        return [array.dtype.str, array.shape, hashlib.sha256(array).hexdigest()]

    content = {key: value for key, value in document.items() if key not in model_file.HEADER}
    text = json.dumps(content, default=hash_array, sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()
