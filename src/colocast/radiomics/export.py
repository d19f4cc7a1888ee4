"""Writing each SUV image and final mask as NIfTI, without replacing an input or a correction."""

import gzip
import hashlib
import re
import zlib
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from numpy.typing import NDArray

from colocast.core.files import check_writable, is_same_file, write_file
from colocast.errors import InputError
from colocast.numerics.arrays import Bools
from colocast.radiomics.reading.grids import Scan

# The NIfTI header's `descrip` field holds a checksum of the rest of the file, by which a later
# run knows a file that it wrote and nobody has saved since.
_DESCRIPTION = slice(148, 228)
_MAX_STEM_LENGTH = 100


@dataclass(frozen=True)
class ExportTarget:
    """Where one case's files go. `input_paths` are the run's inputs in that directory."""

    directory: Path
    stem: str
    input_paths: frozenset[Path]

    def write_case(self, scan: Scan, mask: Bools | None) -> dict[str, Any]:
        """Write the files. Return their stamps by name, and any edited files that no row uses."""
        images: dict[str, NDArray[Any]] = {"suv": scan.values.astype(np.float32)}
        if mask is not None:
            images["mask"] = mask.view(np.uint8)
        stamps, unused = {}, []
        for kind, values in images.items():
            content = _encode_nifti(values, scan)
            for version in count(1):
                suffix = f".{version}" if version > 1 else ""
                path = self.directory / f"{self.stem}_{kind}{suffix}.nii.gz"
                if self._write_unless_protected(path, content):
                    break
                if not self.is_input(path):
                    unused.append(path.name)
            stamps[path.name] = _get_stamp(path)
        return {"stamps": stamps, "unused": unused}

    def is_current(self, record: dict[str, Any] | None) -> bool:
        """Return whether the files in a record from `write_case` are still as it left them."""
        if record is None or not all((self.directory / name).exists() for name in record["unused"]):
            return False
        return all(
            name.startswith(f"{self.stem}_") and _get_stamp(self.directory / name) == stamp
            for name, stamp in record["stamps"].items()
        )

    def is_input(self, path: Path) -> bool:
        return path.resolve() in self.input_paths or is_same_file(path, self.input_paths)

    def _write_unless_protected(self, path: Path, content: bytes) -> bool:
        """Return whether `path` holds `content` afterwards."""
        existing = _read_unedited_export(path)
        if existing == content:
            return True
        is_free = not (path.exists() or path.is_symlink())
        is_replaceable = (
            existing is not None and not path.is_symlink() and path.stat().st_nlink == 1
        )
        if self.is_input(path) or not (is_free or is_replaceable):
            return False
        write_file(path, gzip.compress(content, compresslevel=1, mtime=0))
        return True


def plan_exports(
    directory: Path, case_ids: Sequence[Any], input_paths: Collection[Path]
) -> list[ExportTarget]:
    """Return a target for each case, whose file names differ on any file system."""
    directory = directory.resolve()
    resolved = {path.resolve() for path in input_paths}
    if any(directory.is_relative_to(path) for path in resolved):
        raise InputError(
            f"The export directory {directory} is an input, or inside one, where its files would "
            "be read as masks. Choose another directory."
        )
    check_writable(directory)
    protected = frozenset(path for path in resolved if path.parent == directory)
    stems = [re.sub(r"[^\w.-]|^[.-]", "_", str(case_id))[:_MAX_STEM_LENGTH] for case_id in case_ids]
    stem_counts = Counter(stem.casefold() for stem in stems)
    for index, stem in enumerate(stems):
        if stem_counts[stem.casefold()] > 1:
            stems[index] += "-" + hashlib.sha256(str(case_ids[index]).encode()).hexdigest()[:8]
    return [ExportTarget(directory, stem, protected) for stem in stems]


def _encode_nifti(values: NDArray[Any], scan: Scan) -> bytes:
    image = nibabel.Nifti1Image(values, None)
    image.header.set_xyzt_units("mm")
    image.header.set_zooms(scan.spacing)
    if scan.oriented:
        image.set_sform(scan.affine, "scanner")
        image.set_qform(scan.affine, "scanner")
    content = bytearray(image.to_bytes())
    content[_DESCRIPTION] = _compute_signature(content)
    return bytes(content)


def _compute_signature(content: bytes | bytearray) -> bytes:
    digest = hashlib.sha256(content[: _DESCRIPTION.start])
    digest.update(memoryview(content)[_DESCRIPTION.stop :])
    return f"colocast {digest.hexdigest()}".encode().ljust(80, b"\0")


def _read_unedited_export(path: Path) -> bytes | None:
    """Return the file's NIfTI bytes, if an export wrote exactly those."""
    try:
        content = gzip.decompress(path.read_bytes()) if path.is_file() else b""
    except OSError, EOFError, zlib.error:
        return None
    return content if content[_DESCRIPTION] == _compute_signature(content) else None


def _get_stamp(path: Path) -> list[int] | None:
    status = path.stat() if path.is_file() else None
    return [status.st_size, status.st_mtime_ns] if status else None
