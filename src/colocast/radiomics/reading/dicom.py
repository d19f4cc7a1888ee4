"""Parsing DICOM files: headers alone, to learn what a folder holds, and then their bulk."""

import io
import re
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, field

from pydicom import Dataset, dcmread, uid
from pydicom.dataelem import RawDataElement
from pydicom.filereader import read_dataset, read_partial

from colocast.errors import InputError
from colocast.radiomics.reading.files import File, format_of
from colocast.radiomics.reading.guards import MAX_DICOM_BYTES, damaged
from colocast.radiomics.reading.tags import text

HEADER_BYTES = 2**15  # Holds nearly every header, so that most files' pixels are never read.
DEFLATED = uid.DeflatedExplicitVRLittleEndian.encode()
BULK_GROUPS = (0x3006, 0x5200, 0x7FE0)  # Contours, per-frame tags and pixels.
REQUIRED_CLASSES = (
    uid.PositronEmissionTomographyImageStorage,
    uid.EnhancedPETImageStorage,
    uid.LegacyConvertedEnhancedPETImageStorage,
    uid.RTStructureSetStorage,
    uid.SegmentationStorage,
    "1.2.840.10008.5.1.4.1.1.66.7",  # Label Map Segmentation.
)
# A file's own SOP class comes first. A report or a DICOMDIR names other files' classes after it.
SOP_CLASS = re.compile(rb"1\.2\.840\.10008\.(5\.1\.4|1\.3\.10)[\d.]*")
UNDEFINED_LENGTH = 0xFFFFFFFF


@dataclass(frozen=True)
class Header:
    """A file's tags up to its bulk, which starts at `offset`. `syntax` says how it is encoded.

    A header with a `frame_index` describes one frame of a multi-frame file.
    """

    file: File
    tags: Dataset = field(repr=False)
    syntax: uid.UID = field(repr=False)
    offset: int
    frame_index: int | None = None

    @property
    def modality(self) -> str:
        return text(self.tags, "Modality")


def read_headers(files: Iterable[File], what: str) -> list[Header]:
    """The headers of the DICOM images, segmentations and structure sets among `files`."""
    return [header for file in files if (header := read_header(file, what))]


def read_header(file: File, what: str) -> Header | None:
    start = file.start(HEADER_BYTES)
    if format_of(start) != "dicom":
        return None
    deflated = DEFLATED in start[:1024]
    header = None if deflated else _up_to_bulk(file, start)
    sop_class = SOP_CLASS.search(start[:1024])
    is_required = sop_class is not None and sop_class[0].decode() in REQUIRED_CLASSES
    longer = len(start) < file.size and (is_required or file.size <= MAX_DICOM_BYTES)
    if header is None and (deflated or longer):
        header = _up_to_bulk(file, _contents(file, what))
    # Reports and directories have no bulk. But a broken PET slice cannot be passed over: at the
    # end of a series it would leave no gap to notice.
    if header is None and (is_required or len(start) < 256):
        raise damaged(f"header of a DICOM file of the {what}")
    return header


def read_bulk(header: Header, what: str) -> Dataset:
    """The pixels or contours. Parsing the header again would double the time a series takes."""
    stream = io.BytesIO(_contents(header.file, what))
    if header.syntax == uid.DeflatedExplicitVRLittleEndian:
        bulk: Dataset = dcmread(stream)
    else:
        stream.seek(header.offset)
        implicit, little = header.tags.original_encoding
        bulk = read_dataset(stream, bool(implicit), bool(little))
    for element in bulk.values():
        # pydicom hands back what there is of a value that the file's end cuts off.
        if isinstance(element, RawDataElement) and element.length not in (
            UNDEFINED_LENGTH,
            len(element.value or b""),
        ):
            raise damaged(what)
    return bulk


def _up_to_bulk(file: File, data: bytes) -> Header | None:
    """The header, if `data` holds all of it."""
    stream, reached = io.BytesIO(data), False

    def at_bulk(tag: int, vr: str | None, length: int) -> bool:
        nonlocal reached
        reached = tag >> 16 in BULK_GROUPS
        return reached

    try:
        parsed = read_partial(stream, at_bulk, force=True)
        syntax = uid.UID(parsed.file_meta.get("TransferSyntaxUID", uid.ImplicitVRLittleEndian))
    except Exception:  # The caller tries more bytes, or decides whether the file matters.
        return None
    tags = Dataset(dict(parsed.items()))  # A copy, since the original keeps hold of the bytes.
    tags.set_original_encoding(*parsed.original_encoding)
    return Header(file, tags, syntax, stream.tell()) if reached else None


def _contents(file: File, what: str) -> bytes:
    if file.size <= MAX_DICOM_BYTES:
        data = file.start(file.size)
        if DEFLATED not in data[:1024] or _inflates_within_limit(data):
            return data
    raise InputError(
        f"A DICOM file of the {what} is over the limit of {MAX_DICOM_BYTES >> 20} MiB. "
        "Export one file a slice, or only the structures you need."
    )


def _inflates_within_limit(data: bytes) -> bool:
    body = 144 + int.from_bytes(data[140:144], "little")
    inflater = zlib.decompressobj(wbits=-15)
    inflater.decompress(data[body:], MAX_DICOM_BYTES)
    return not inflater.unconsumed_tail
