"""The array types of the model format: an element type and a number of dimensions."""

from functools import partial
from typing import Annotated, Any

import numpy as np
from pydantic import PlainValidator

_INTEGER = np.typecodes["AllInteger"]
# Kernels cannot be compiled for other floating-point types.
_FLOAT = "df" + np.typecodes["Integer"]


def _validate_array(type_codes: str, dimension_count: int, value: Any) -> Any:
    if not (isinstance(value, np.ndarray) and value.ndim == dimension_count):
        raise ValueError(f"expected an array of {dimension_count} dimensions")
    if value.size and value.dtype.char not in type_codes:
        raise ValueError(f"the array cannot hold {value.dtype}")
    return value


FloatVector = Annotated[Any, PlainValidator(partial(_validate_array, _FLOAT, 1))]
FloatMatrix = Annotated[Any, PlainValidator(partial(_validate_array, _FLOAT, 2))]
FloatCube = Annotated[Any, PlainValidator(partial(_validate_array, _FLOAT, 3))]
IntVector = Annotated[Any, PlainValidator(partial(_validate_array, _INTEGER, 1))]
IntMatrix = Annotated[Any, PlainValidator(partial(_validate_array, _INTEGER, 2))]
BoolVector = Annotated[Any, PlainValidator(partial(_validate_array, "?", 1))]
BoolMatrix = Annotated[Any, PlainValidator(partial(_validate_array, "?", 2))]
