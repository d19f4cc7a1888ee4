"""The files behind a path, be it one file, a folder or a zip, and the format of each."""

import os
import re
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO, Literal

from pydicom import dcmread, uid

from colocast.errors import InputError
from colocast.radiomics.reading.guards import MAX_FILES

Format = Literal["dicom", "dicomdir", "nifti", "analyze", "nrrd", "metaimage", "zip", "other"]
# "analyze" is any pair of .hdr and .img files, whose header may also be NIfTI's.
VOLUME_FORMATS = ("nifti", "analyze", "nrrd", "metaimage")
CONTAINER_FORMATS = ("folder", "zip", "dicomdir")
_PAIR_SUFFIX = re.compile(r"(?i)\.(hdr|img)(\.gz)?$")
_TEXT_HEADER_BYTES = 2**20
GZIP = b"\x1f\x8b"


@dataclass(frozen=True, eq=False)
class File:
    """Bytes on disk or in a zip. It shows no name, since names often identify the patient."""

    open: Callable[[], IO[bytes]] = field(repr=False)
    size: int
    path: Path | None = field(default=None, repr=False)

    @classmethod
    def at(cls, path: Path) -> File:
        return cls(lambda: path.open("rb"), path.stat().st_size, path)

    def start(self, size: int) -> bytes:
        with self.open() as stream:
            return stream.read(min(size, self.size))

    def format(self) -> Format:
        file_format = format_of(self.start(4096))
        if file_format == "other" and self.path and (header := find_pair_file(self.path, "hdr")):
            return "analyze" if format_of(File.at(header).start(4096)) == "analyze" else "other"
        return file_format

    def require_path(self, what: str) -> Path:
        if self.path is None:
            raise InputError(f"The {what}'s format cannot be read from a zip. Unpack it.")
        return self.path


def format_of(start: bytes) -> Format:
    """Told from a file's first bytes, since DICOM files are named in every way."""
    # With its first tag intact, a file whose mark is damaged is still known for what it is.
    if start[128:132] == b"DICM" or start[132:138] == b"\x02\0\0\0UL":
        return "dicomdir" if uid.MediaStorageDirectoryStorage.encode() in start[:256] else "dicom"
    if start.startswith(b"NRRD"):
        return "nrrd"
    if start.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return "zip"
    # Older planning systems write no preamble, and start at group 2 or 8.
    if start.startswith((b"\x02\x00", b"\x08\x00")) and b"1.2.840.10008." in start[:1024]:
        return "dicom"
    if re.match(rb"\s*\w+ *=", start) and re.search(rb"(?m)^\s*NDims *=", start):
        return "metaimage"
    if start.startswith(GZIP):
        try:
            start = zlib.decompressobj(wbits=31).decompress(start, 348)
        except zlib.error:
            return "other"
    if start[344:348] == b"n+1\0" or start[4:8] == b"n+2\0":
        return "nifti"
    has_header_size = start[:4] in ((348).to_bytes(4, "little"), (348).to_bytes(4, "big"))
    return "analyze" if has_header_size and len(start) >= 348 else "other"


def find_pair_file(path: Path, suffix: Literal["hdr", "img"]) -> Path | None:
    """Return the .hdr or .img file of the pair that `path` belongs to, if it exists."""
    stem = _PAIR_SUFFIX.sub("", path.name)
    endings = (suffix, suffix.upper(), f"{suffix}.gz") if stem != path.name else ()
    return next(filter(Path.is_file, (path.with_name(f"{stem}.{end}") for end in endings)), None)


def read_metaimage_fields(file: File) -> dict[str, str]:
    header = re.split(rb"(?m)(?<=^ElementDataFile)(.*)", file.start(_TEXT_HEADER_BYTES), maxsplit=1)
    lines = (line.partition("=") for line in os.fsdecode(b"".join(header[:2])).splitlines())
    return {name.strip(): value.strip() for name, _, value in lines}


def list_input_files(path: Path, *, is_image: bool) -> list[Path]:
    """Return every file that reading `path` may open: it, and any in it or that it refers to."""
    match format_at(path, "input"):
        case "folder":
            return sorted(_walk(path))
        case "dicomdir":
            return sorted(_walk(path.parent))
        case "dicom" if is_image:
            return sorted(path.parent.iterdir())
        case "analyze":
            return list(filter(None, (find_pair_file(path, "hdr"), find_pair_file(path, "img"))))
        case "nrrd" | "metaimage":
            header = File.at(path).start(_TEXT_HEADER_BYTES)
            match = re.search(rb"(?m)^(?:data ?file:|ElementDataFile *=) *(.*?)\s*$", header)
            if match and match[1].upper() != b"LOCAL":
                data_path = path.parent / os.fsdecode(match[1])
                # Otherwise the field is a list or a pattern of files, one for each slice.
                return [path, data_path] if data_path.is_file() else sorted(path.parent.iterdir())
    return [path]


def format_at(path: Path, what: str) -> Format | Literal["folder"]:
    if path.is_dir():
        return "folder"
    if not path.is_file():
        raise InputError(f"The {what} does not exist. Correct its path.")
    found = File.at(path).format()
    if found == "other":
        raise InputError(
            f"The {what} is not DICOM, NIfTI, NRRD, MetaImage, Analyze or a zip, or its start is "
            "damaged. Export it as one of these. An .img file needs its .hdr beside it."
        )
    return found


@contextmanager
def files_in(path: Path, what: str) -> Iterator[list[File]]:
    """Every file in a folder, at any depth, in a DICOMDIR, or in a zip, never extracted."""
    if path.is_dir():
        yield _on_disk(_walk(path), what)
        return
    if File.at(path).format() == "dicomdir":
        yield _on_disk(_list_dicomdir(path, what), what)
        return
    with zipfile.ZipFile(path) as archive:
        members = [member for member in archive.infolist() if not member.is_dir()]
        _check_count(len(members), what)
        # Python inflates bzip2 and LZMA members without a bound on their size.
        plain = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
        if any(member.flag_bits & 1 or member.compress_type not in plain for member in members):
            raise InputError(
                f"The {what} is a zip with a password or an unusual compression method. "
                "Unpack it, and give the folder."
            )
        yield [File(partial(archive.open, member), member.file_size) for member in members]


def files_beside(path: Path, what: str) -> list[File]:
    return _on_disk(path.parent.iterdir(), what)


def _list_dicomdir(path: Path, what: str) -> list[Path]:
    """Return the files that a DICOMDIR lists, whose letter case a copy from a disc may change."""
    referenced = set()
    for record in dcmread(path).DirectoryRecordSequence:
        if parts := record.get("ReferencedFileID"):
            referenced.add((parts if isinstance(parts, str) else "/".join(parts)).casefold())
    paths = [
        candidate
        for candidate in _walk(path.parent)
        if candidate.relative_to(path.parent).as_posix().casefold() in referenced
    ]
    if not paths:
        raise InputError(
            f"The {what} is a DICOMDIR, and none of the files that it lists is beside it. Give "
            "the directory that holds the series."
        )
    return paths


def _walk(top: Path) -> Iterator[Path]:
    def stop(error: OSError) -> None:
        raise error  # A folder skipped in silence could hold the end of a series.

    seen = set()
    for name, folders, files in os.walk(top, onerror=stop, followlinks=True):
        folder = Path(name)
        if folder.resolve() in seen:
            folders.clear()
            continue
        seen.add(folder.resolve())
        yield from (folder / file for file in files)


def _on_disk(paths: Iterable[Path], what: str) -> list[File]:
    found = list(islice(filter(Path.is_file, paths), MAX_FILES + 1))
    _check_count(len(found), what)
    return [File.at(path) for path in sorted(found)]


def _check_count(count: int, what: str) -> None:
    if count > MAX_FILES:
        raise InputError(
            f"The {what} is among more than {MAX_FILES:,} files. Give one study's folder or zip."
        )
