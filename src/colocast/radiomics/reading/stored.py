"""NIfTI, Analyze, NRRD and MetaImage files, with their axes as they are stored."""

import bz2
import gzip
import io
import math
from dataclasses import dataclass
from typing import IO, Any, Literal, cast

import nibabel
import nrrd
import numpy as np
from numpy.typing import NDArray

from colocast.errors import InputError
from colocast.numerics.arrays import Floats
from colocast.radiomics.reading.files import GZIP, File, find_pair_file
from colocast.radiomics.reading.grids import are_same_grid, check_affine
from colocast.radiomics.reading.guards import check_size, damaged
from colocast.radiomics.reading.metaimage import read_metaimage_grid, read_metaimage_values

MAX_HEADER_BYTES = 2**24
NIFTI_MM = {0: 1.0, 1: 1000.0, 2: 1.0, 3: 0.001}
NRRD_MM = {"": 1.0, "mm": 1.0, "millimeters": 1.0, "cm": 10.0, "m": 1000.0, "um": 0.001}
NRRD_SIGNS = {
    "right-anterior-superior": (1, 1, 1),
    "left-anterior-superior": (-1, 1, 1),
    "left-posterior-superior": (-1, -1, 1),
    "ras": (1, 1, 1),
    "las": (-1, 1, 1),
    "lps": (-1, -1, 1),
}


@dataclass(frozen=True)
class Layout:
    """A file's three-dimensional grid. `affine` takes its indices to RAS millimetres.

    `qform` is a NIfTI file's other affine, if that contradicts its sform. An NRRD file of several
    volumes has `layer_count` of them along `layer_axis`.
    """

    shape: tuple[int, ...]
    affine: Floats
    oriented: bool
    qform: Floats | None = None
    layer_axis: int = 0
    layer_count: int = 1


def read_layout(file: File, what: str) -> Layout:
    match file.format():
        case "nrrd":
            return _nrrd_layout(_nrrd_header(file)[0], what)
        case "metaimage":
            sizes, affine, is_oriented = read_metaimage_grid(file, what)
            _check_shape(sizes, sizes[3:], what)
            check_affine(affine, what)
            return Layout(sizes[:3], affine, is_oriented)
    return _nifti_layout(_nifti_header(file, what), what)


def read_stored(file: File, what: str) -> tuple[NDArray[Any], Layout]:
    layout = read_layout(file, what)
    _check_shape(layout.shape, [layout.layer_count], what)
    return read_layers(file, layout, what)[0], layout


def read_layers(file: File, layout: Layout, what: str) -> NDArray[Any]:
    """Return the values, with shape (layout.layer_count, *layout.shape)."""
    value_count = layout.layer_count * math.prod(layout.shape)
    match file.format():
        case "nrrd":
            values = np.moveaxis(_nrrd_values(file, value_count, what), layout.layer_axis, 0)
        case "metaimage":
            values = read_metaimage_values(file, what)
        case _:
            values = _nifti_values(file, value_count, what)
    return values.reshape(layout.layer_count, *layout.shape)


def read_nrrd_header_text(file: File) -> str:
    """Return the header as UTF-8, since pynrrd drops the characters that are not ASCII."""
    return file.start(_nrrd_header(file)[1]).decode(errors="replace")


def _get_pair_file(file: File, suffix: Literal["hdr", "img"], what: str) -> File:
    path = find_pair_file(file.require_path(what), suffix)
    if path is None:
        raise InputError(f"The {what} is one of a .hdr and .img pair, and lacks its .{suffix}.")
    return File.at(path)


def _inflated(stream: IO[bytes], file: File) -> IO[bytes]:
    return cast(IO[bytes], gzip.GzipFile(fileobj=stream)) if file.start(2) == GZIP else stream


def _nifti_header(file: File, what: str) -> Any:
    if file.format() == "analyze":
        file = _get_pair_file(file, "hdr", what)
    with file.open() as stream:
        start = _inflated(stream, file).read(540)
    kind: Any = nibabel.Spm2AnalyzeHeader
    if start[4:7] == b"n+2":
        kind = nibabel.Nifti2Header
    elif start[344:347] in (b"n+1", b"ni1"):
        kind = nibabel.Nifti1Header
    # Unchecked, because nibabel's check would turn a missing voxel size into 1 mm.
    return kind(start[: kind.sizeof_hdr], check=False)


def _nifti_layout(header: Any, what: str) -> Layout:
    shape = header.get_data_shape()
    _check_shape(shape, shape[3:], what)
    unoriented = np.diag([*np.abs(header["pixdim"][1:4]), 1.0])
    if not isinstance(header, nibabel.Nifti1Header):
        # Programs disagree on what Analyze's orientation code means, and it has no position.
        check_affine(unoriented, what)
        return Layout(shape[:3], unoriented, oriented=False)
    if header["pixdim"][0] != -1:
        header["pixdim"][0] = 1  # The standard reads an unset handedness as 1.
    has_sform, has_qform = header["sform_code"] > 0, header["qform_code"] > 0
    to_mm = np.diag([*[NIFTI_MM[int(header["xyzt_units"]) & 7]] * 3, 1.0])
    stated = header.get_sform() if has_sform else header.get_qform() if has_qform else unoriented
    if not np.isfinite(stated).all():
        raise damaged(what)
    affine, qform = to_mm @ stated, None
    check_affine(affine, what)
    if has_sform and has_qform and (header["pixdim"][1:4] > 0).all():
        qform = header.get_qform()
        is_conflict = np.isfinite(qform).all() and not are_same_grid(
            affine, to_mm @ qform, shape[:3]
        )
        qform = to_mm @ qform if is_conflict else None
    return Layout(shape[:3], affine, bool(has_sform or has_qform), qform)


def _nifti_values(file: File, count: int, what: str) -> NDArray[Any]:
    header = _nifti_header(file, what)
    dtype, offset = header.get_data_dtype(), header.get_data_offset()
    min_offset = header.sizeof_hdr + 1
    if file.format() == "analyze":
        file, min_offset = _get_pair_file(file, "img", what), 0
    else:
        # Some writers leave the offset at zero, to mean just after the header.
        offset = offset or header.sizeof_hdr + 4
    if dtype.kind not in "iuf":
        raise InputError(f"The {what} holds colours or complex numbers. Save one number a voxel.")
    if not min_offset <= offset <= MAX_HEADER_BYTES:
        raise damaged(what)
    with file.open() as raw:
        stream = _inflated(raw, file)
        stream.read(offset)
        data = stream.read(count * dtype.itemsize)
        # Reading past the end makes gzip check its checksum. More data means a wrong header.
        if stream.read(4096).strip(b"\0"):
            raise damaged(what)
    values = np.frombuffer(data, dtype).reshape(header.get_data_shape(), order="F")
    slope, intercept = header.get_slope_inter()
    if slope is None or (slope, intercept or 0) == (1, 0):
        return values
    return np.asarray(values.astype(np.float64) * slope + (intercept or 0))


def _nrrd_header(file: File) -> tuple[dict[str, Any], int]:
    stream = io.BytesIO(file.start(MAX_HEADER_BYTES))
    return nrrd.read_header(stream), stream.tell()


def _nrrd_layout(header: dict[str, Any], what: str) -> Layout:
    sizes = [int(n) for n in header["sizes"]]
    if "space directions" in header:
        steps = [[np.nan] * 3 if row is None else row[:3] for row in header["space directions"]]
        units = header.get("space units", [])
    elif "spacings" in header:
        lengths = np.array(header["spacings"], dtype=float)
        steps = list(np.full((len(sizes), 3), np.nan))
        for column, axis in enumerate(np.flatnonzero(np.isfinite(lengths))[:3]):
            steps[axis] = np.eye(3)[column] * lengths[axis]
        units = header.get("units", [])
    else:
        raise InputError(
            f"The {what} does not state the size of its voxels. Save it with the NRRD fields "
            "'space', 'space directions' and 'space origin'."
        )
    spatial = [axis for axis, step in enumerate(steps) if np.isfinite(step).all() and any(step)]
    layer_axes = [axis for axis, n in enumerate(sizes) if axis not in spatial[:3] and n != 1]
    others = [sizes[axis] for axis in layer_axes]
    shape = tuple(sizes[axis] for axis in spatial[:3])
    _check_shape((*shape, *others) if len(shape) == 3 else shape, others[1:], what)

    scales = {NRRD_MM.get(unit.strip('"').lower()) for unit in units[:3]} or {1.0}
    scale = scales.pop()
    if scale is None or scales:
        raise InputError(f"The {what} has unknown or mixed units of length. Save it in mm.")
    signs = NRRD_SIGNS.get(header.get("space", "").lower().removesuffix("-time").removesuffix("t"))
    affine = np.eye(4)
    affine[:3, :3] = np.transpose([steps[axis] for axis in spatial[:3]])
    affine[:3, 3] = header.get("space origin", np.zeros(3))[:3]
    affine[:3] *= scale * np.array(signs or (1, 1, 1))[:, None]
    check_affine(affine, what)
    oriented = signs is not None and {"space directions", "space origin"} <= header.keys()
    if layer_axes:
        return Layout(shape, affine, oriented, layer_axis=layer_axes[0], layer_count=others[0])
    return Layout(shape, affine, oriented)


def _nrrd_values(file: File, count: int, what: str) -> NDArray[Any]:
    header, offset = _nrrd_header(file)
    elsewhere = ("data file", "datafile", "line skip", "lineskip", "byte skip", "byteskip")
    if any(header.get(name) for name in elsewhere):
        path = file.require_path(what)
        with file.open() as stream:
            stream.seek(offset)
            try:
                return np.asarray(nrrd.read_data(header, stream, str(path)))
            except FileNotFoundError:
                raise InputError(
                    f"The {what} is an NRRD header whose data file is missing. Put it beside the "
                    "header, under the name in the 'data file' field."
                ) from None
    opener = {"gzip": gzip.open, "gz": gzip.open, "bzip2": bz2.open, "bz2": bz2.open}
    inflate: Any = opener.get(header["encoding"])
    # Inflated here, as pynrrd neither bounds the size nor notices a missing checksum.
    with file.open() as raw:
        raw.read(offset)
        most = count * (8 if inflate or header["encoding"] == "raw" else 32)
        data = inflate(raw).read(most + 1) if inflate else raw.read(min(most + 1, file.size))
    if inflate:
        header["encoding"] = "raw"
    values = np.asarray(nrrd.read_data(header, io.BytesIO(data)))
    if header["encoding"] == "raw" and data[values.nbytes :].strip():
        raise damaged(what)
    return values


def _check_shape(shape: tuple[int, ...], frames: Any, what: str) -> None:
    if len(shape) < 3:
        raise InputError(f"The {what} has {len(shape)} dimensions in space. Give a 3D volume.")
    check_size(shape, what)
    if math.prod(frames) > 1:
        raise InputError(
            f"The {what} holds {math.prod(frames)} frames or layers. Save the one you want as "
            "a 3D volume."
        )
