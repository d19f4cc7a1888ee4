"""The pixels of a series, each slice rescaled by its own slope."""

import math
import pickle
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom import uid
from pydicom.encaps import generate_frames
from pydicom.pixels.decoders.base import get_decoder
from pydicom.pixels.utils import as_pixel_options

from colocast.errors import InputError
from colocast.numerics.arrays import Floats
from colocast.radiomics.reading.dicom import read_bulk
from colocast.radiomics.reading.files import File
from colocast.radiomics.reading.guards import damaged
from colocast.radiomics.reading.series import Series
from colocast.radiomics.reading.tags import named, number, numbers, raw, unusable

PIXELS = "pixel data of a PET slice"
FORMAT = ("SamplesPerPixel", "BitsAllocated", "BitsStored", "PixelRepresentation", "NumberOfFrames")
JPEG_END = b"\xff\xd9"
JPEG = (
    uid.JPEGLossless,
    uid.JPEGLosslessSV1,
    uid.JPEGLSLossless,
    uid.JPEG2000Lossless,
    uid.JPEG2000,  # Lossless or not, as LossyImageCompression says.
)
DECODER_SECONDS = 600
# What libjpeg and pydicom's RLE decoder print about a corrupt stream, before returning its pixels.
COMPLAINTS = (b"Corrupt JPEG", b"non-conformant padding")


def rescaled(
    series: Series, shape: tuple[int, int, int], factors: Floats, notes: list[str]
) -> Floats:
    """Return each slice rescaled by its own slope and intercept, and multiplied by its factor."""
    slopes = np.array([numbers(header.tags, "RescaleSlope", 1)[0] for header in series])
    intercepts = np.array([number(header.tags, "RescaleIntercept") or 0.0 for header in series])
    values = np.empty(shape)
    for index, stored in decode_frames(series, PIXELS):
        if stored.shape != shape[1:]:
            raise damaged(PIXELS)
        # Some scanners give an empty slice a slope of zero.
        if slopes[index] <= 0 and stored.any():
            raise unusable("RescaleSlope")
        np.multiply(stored, slopes[index], out=values[index], dtype=np.float64)
        if intercepts[index]:
            values[index] += intercepts[index]
        values[index] *= factors[index]
    if intercepts.any():
        notes.append(f"Warning: {named('RescaleIntercept')} is not zero, as PET's should be.")
    return values


def decode_frames(headers: Series, what: str) -> Iterator[tuple[int, NDArray[Any]]]:
    """Yield the index in `headers` and the stored values of each slice or frame, in any order."""
    indices_by_file: dict[File, list[int]] = {}
    for index, header in enumerate(headers):
        indices_by_file.setdefault(header.file, []).append(index)
    groups = list(indices_by_file.values())
    for group_index, stored in _decode_files([headers[group[0]] for group in groups], what):
        for index in groups[group_index]:
            frame_index = headers[index].frame_index
            yield index, stored if frame_index is None or stored.ndim == 2 else stored[frame_index]


def _decode_files(headers: Series, what: str) -> Iterator[tuple[int, NDArray[Any]]]:
    compressed = {}
    formats: dict[tuple[bytes, ...], dict[str, Any]] = {}
    for index, header in enumerate(headers):
        syntax = header.syntax
        if syntax not in (*uid.UncompressedTransferSyntaxes, uid.RLELossless, *JPEG):
            raise InputError(
                f"The {what} is compressed in a way that is lossy or not read here. Export it "
                "uncompressed, or as RLE, JPEG lossless, JPEG-LS lossless or JPEG 2000."
            )
        key = (syntax.encode(), *(raw(header.tags, name) for name in FORMAT))
        if key not in formats:
            formats[key] = as_pixel_options(header.tags, pixel_keyword="PixelData")
        data, options = raw(read_bulk(header, what), "PixelData"), formats[key]
        if not _is_complete(data, syntax, options):
            raise damaged(what)
        if syntax.is_compressed:
            compressed[index] = (syntax, data, options)
        else:
            yield index, get_decoder(syntax).as_array(data, **options)[0]
    if compressed:
        yield from zip(compressed, _decode_apart(list(compressed.values()), what), strict=True)


def _is_complete(data: bytes, syntax: uid.UID, options: dict[str, Any]) -> bool:
    """Decoders would fill in a JPEG that lacks its end, and shear a slice that is too long."""
    frame_count = options["number_of_frames"]
    if syntax in JPEG:
        frames = generate_frames(data, number_of_frames=frame_count)
        return [JPEG_END in frame[-4:] for frame in frames] == [True] * frame_count
    bit_count = frame_count * options["rows"] * options["columns"] * options["bits_allocated"]
    expected = math.ceil(bit_count / 8)
    return syntax == uid.RLELossless or len(data) in (expected, expected + 1)


def _decode_apart(
    slices: list[tuple[uid.UID, bytes, dict[str, Any]]], what: str
) -> list[NDArray[Any]]:
    """Decode in another process, since damaged data can make GDCM abort the one it runs in."""
    done = subprocess.run(
        [sys.executable, "-P", "-Wdefault", str(Path(__file__).with_name("decoder.py"))],
        input=pickle.dumps(slices),
        capture_output=True,
        timeout=DECODER_SECONDS,
        check=False,
    )
    if done.returncode or any(complaint in done.stderr for complaint in COMPLAINTS):
        raise InputError(
            f"The compressed {what} cannot be decoded, and may be damaged. Export it again, "
            "uncompressed."
        )
    return list(pickle.loads(done.stdout))
