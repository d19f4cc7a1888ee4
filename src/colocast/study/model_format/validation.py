"""Checking a document against the format's schema."""

from functools import cache
from typing import Any

from pydantic import ConfigDict, TypeAdapter, ValidationError

from colocast.study.model_format.kind_schemas import KIND_SCHEMAS
from colocast.study.model_format.schema import Document

_MAX_ERRORS_LISTED, _MAX_PATH_LENGTH = 3, 120
_PROBLEMS = {"missing": "is missing", "extra_forbidden": "is unknown"}


def describe_schema_errors(document: dict[str, Any]) -> str:
    """Name the first keys that are unknown, missing or invalid. Return "" if there are none."""
    errors = _list_errors(Document, document, "")
    if not errors:
        for index, key in enumerate(("settings", "state")):
            errors += _list_kind_errors(document["kind"], index, key, document[key], f"{key}.")
    return ", ".join(errors[:_MAX_ERRORS_LISTED])


def _list_kind_errors(kind: str, index: int, key: str, value: Any, prefix: str) -> list[str]:
    """A custom kind has no schema here, and is checked against its own classes when it is built."""
    errors = _list_errors(KIND_SCHEMAS[kind][index], value, prefix) if kind in KIND_SCHEMAS else []
    if kind == "average" and prefix == f"{key}." and not errors:
        for number, member in enumerate(value["members"]):
            path = f"{prefix}members.{number}.{key}."
            errors += _list_kind_errors(member["kind"], index, key, member[key], path)
    return errors


def _list_errors(schema: Any, value: Any, prefix: str) -> list[str]:
    try:
        _get_adapter(schema).validate_python([value])
    except ValidationError as error:
        return [
            f"key {(prefix + '.'.join(map(str, item['loc'][1:])))[:_MAX_PATH_LENGTH]!r} "
            f"{_PROBLEMS.get(item['type'], 'has an invalid value')}"
            for item in error.errors(include_input=False)[:_MAX_ERRORS_LISTED]
        ]
    return []


@cache
def _get_adapter(schema: Any) -> TypeAdapter[Any]:
    # pydantic takes a configuration for a container, but not for a bare TypedDict.
    return TypeAdapter(list[schema], config=ConfigDict(extra="forbid"))
