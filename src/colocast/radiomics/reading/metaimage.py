"""MetaImage files (.mha, or .mhd with its data file), read by SimpleITK."""

import re
import zlib
from importlib.util import find_spec
from typing import Any

import numpy as np
from numpy.typing import NDArray

from colocast.errors import InputError
from colocast.numerics.arrays import Floats
from colocast.radiomics.reading.files import File, read_metaimage_fields
from colocast.radiomics.reading.grids import LPS_TO_RAS
from colocast.radiomics.reading.guards import damaged

_ORIGIN_FIELDS = {"Offset", "Position", "Origin"}


def read_metaimage_grid(file: File, what: str) -> tuple[tuple[int, ...], Floats, bool]:
    """Return the size of each axis, the affine to RAS, and whether the file states a position."""
    fields = read_metaimage_fields(file)
    if not {"ElementSpacing", "ElementSize"} & fields.keys():
        raise InputError(
            f"The {what} does not state the size of its voxels. Save it with 'ElementSpacing'."
        )
    reader = _create_reader(file, what)
    reader.ReadImageInformation()
    if reader.GetNumberOfComponents() > 1:
        raise InputError(f"The {what} holds colours or vectors. Save one number a voxel.")
    sizes, affine = reader.GetSize(), np.eye(4)
    if len(sizes) >= 3:
        directions = np.reshape(reader.GetDirection(), (len(sizes), len(sizes)))
        affine[:3, :3] = directions[:3, :3] * reader.GetSpacing()[:3]
        affine[:3, 3] = reader.GetOrigin()[:3]
    is_oriented = bool(_ORIGIN_FIELDS & fields.keys())
    return sizes, LPS_TO_RAS @ affine if is_oriented else affine, is_oriented


def read_metaimage_values(file: File, what: str) -> NDArray[Any]:
    reader = _create_reader(file, what)
    import SimpleITK

    values = np.asarray(SimpleITK.GetArrayFromImage(reader.Execute())).T
    fields = read_metaimage_fields(file)
    if fields.get("CompressedData", "").lower().startswith(("t", "1")):
        _verify_compressed_data(file, fields["ElementDataFile"], values.nbytes, what)
    return values


def _verify_compressed_data(file: File, data_name: str, byte_count: int, what: str) -> None:
    """Check the stream's length and checksum, since ITK returns whatever it could inflate."""
    path = file.require_path(what)
    if data_name.upper() == "LOCAL":
        data = re.split(rb"(?m)^ElementDataFile.*\n", path.read_bytes(), maxsplit=1)[1]
    elif (path.parent / data_name).is_file():
        data = (path.parent / data_name).read_bytes()
    else:
        raise InputError(f"The {what} has a compressed file for each slice. Save it as one .mha.")
    inflater = zlib.decompressobj(wbits=47)  # With zlib's header or gzip's.
    if len(inflater.decompress(data, byte_count + 1)) != byte_count or not inflater.eof:
        raise damaged(what)


def _create_reader(file: File, what: str) -> Any:
    if find_spec("SimpleITK") is None:
        raise InputError(
            f"The {what} is a MetaImage, which needs SimpleITK. In your checkout of colocast, "
            'run: pip install ".[pet]"'
        )
    import SimpleITK  # Slow to load, and only this format needs it.

    reader = SimpleITK.ImageFileReader()
    reader.SetImageIO("MetaImageIO")
    reader.SetFileName(str(file.require_path(what)))
    return reader
