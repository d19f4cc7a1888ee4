"""Turning dataclasses of arrays into plain data and back, guided only by their type hints.

A file never names a class, so reading one can build nothing but the type that was asked for.
"""

from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from functools import cache
from typing import Any, cast

import numpy as np
from pydantic import ConfigDict, TypeAdapter

from colocast.numerics.arrays import Bools, Floats, Ints

# What an array may hold, by its field's type hint. Kernels cannot be compiled for other floats.
_FLOATS = "df" + np.typecodes["Integer"]
_TYPE_CODES: dict[Any, str] = {
    Floats: _FLOATS,
    Floats | None: _FLOATS,
    Ints: np.typecodes["AllInteger"],
    Bools: "?",
}


@cache
def _adapter(state_type: Any) -> TypeAdapter[Any]:
    # pydantic takes a configuration for a container, but not for a bare dataclass.
    config = ConfigDict(arbitrary_types_allowed=True, extra="forbid")
    return TypeAdapter(list[state_type], config=config)


def to_plain(state: object) -> Any:
    """Nested dicts and lists of JSON values and NumPy arrays."""
    return _adapter(cast(Any, type(state))).dump_python([state], by_alias=True, warnings="error")[0]


def from_plain[State](state_type: type[State], plain: Any) -> State:
    """Rebuild the state. A `ValueError` means that the data does not fit the type."""
    state = _adapter(cast(Any, state_type)).validate_python([plain])[0]
    for part in parts_of(state):
        for field in fields(part):
            array, codes = getattr(part, field.name), _TYPE_CODES.get(field.type)
            if codes and array is not None and array.size and array.dtype.char not in codes:
                raise ValueError(f"{field.name} cannot be an array of {array.dtype}")
    return cast(State, state)


def parts_of(state: Any) -> Iterator[Any]:
    """Every dataclass within the state, itself included."""
    if is_dataclass(state):
        yield state
        state = [getattr(state, field.name) for field in fields(state)]
    if isinstance(state, dict | list | tuple):
        for part in state.values() if isinstance(state, dict) else state:
            yield from parts_of(part)
