"""`manifest.json`: the files that a run wrote to a results directory, and the run's study."""

import hashlib
import html
import json
import os
import re
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from pydantic import TypeAdapter

from colocast.data.files.text import checksum
from colocast.study.origin import StudyIdentity
from colocast.version import __version__

MANIFEST_NAME = "manifest.json"
# A manifest can claim no other file, whatever it lists.
_RESULT_NAME = re.compile(
    r"report\.(html|docx)|figures/[^/\\]+\.\w+|tables/[^/\\]+\.csv|models/[^/\\]+\.colocast"
    r"|equations/[^/\\]+\.toml"
)
# Copying a directory without its modification times spreads them over a few seconds.
_COPY_SECONDS = 5


@dataclass(frozen=True)
class Manifest:
    """`checksums` has the SHA-256 of each listed file, or `None` if it was written before 0.3."""

    directory: Path
    checksums: dict[str, str | None]
    identity: StudyIdentity

    @property
    def model_files(self) -> list[str]:
        """The listed models that still exist."""
        names = (name for name in self.checksums if name.startswith("models/"))
        return [name for name in names if (self.directory / name).is_file()]

    def is_edited(self, name: str) -> bool:
        """Return whether the listed file `name` has changed since the run wrote it."""
        path = self.directory / name
        if path.is_symlink() or not path.is_file():
            return True
        if expected := self.checksums[name]:
            return compute_file_checksum(path) != expected
        if name == "report.docx":
            return not _is_generated_docx(path)
        manifest_time = (self.directory / MANIFEST_NAME).stat().st_mtime
        return path.stat().st_mtime > manifest_time + _COPY_SECONDS


def compute_file_checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def encode_manifest(directory: Path, files: Mapping[str, bytes], identity: StudyIdentity) -> bytes:
    if identity.study_path:
        with suppress(ValueError):  # On Windows, a path on another drive stays absolute.
            relative_path = Path(os.path.relpath(identity.study_path, directory.resolve()))
            identity = replace(identity, study_path=relative_path.as_posix())
    document = {
        "colocast_version": __version__,
        "files": sorted(files),
        "validation": identity.is_validation,
        "study": {key: value for key, value in asdict(identity).items() if key != "is_validation"},
        "sha256": {name: checksum(files[name]) for name in sorted(files)},
    }
    return json.dumps(document, indent=1).encode()


def read_manifest(directory: Path) -> Manifest | None:
    """Return `None` if `directory` has no manifest, or if that file is not one of colocast's."""
    if not (directory / MANIFEST_NAME).is_file():
        return None
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        document = json.loads((directory / MANIFEST_NAME).read_bytes())
        names = [name for name in document["files"] if _RESULT_NAME.fullmatch(name)]
        if "colocast_version" not in document and document != {"files": names or None}:
            return None
        if "study" in document:
            identity = TypeAdapter(StudyIdentity).validate_python(document["study"])
        else:
            identity = _infer_identity(directory, names)
        identity = replace(identity, is_validation=bool(document.get("validation")))
        if identity.study_path:
            study_path = os.path.realpath(directory.resolve() / identity.study_path)
            identity = replace(identity, study_path=study_path)
        checksums = {name: document.get("sha256", {}).get(name) for name in names}
        return Manifest(directory, checksums, identity)
    return None


def _infer_identity(directory: Path, names: list[str]) -> StudyIdentity:
    """Identify results from before 0.3 by their report and model files."""
    model_files = [name for name in names if name.startswith("models/")]
    identity = StudyIdentity(model_names=tuple(Path(name).stem for name in model_files))
    with suppress(OSError, ValueError):
        page = (directory / "report.html").read_text(encoding="utf-8")
        title = re.search(r"<title>(.*?)</title>", page, re.DOTALL)
        identity = replace(identity, title=title and html.unescape(title[1]))
        # The table of inputs has the study file or the validated model first, then the patients.
        rows = re.findall(r">SHA-256 of ([^<]*)</td>\s*<td[^>]*>(\w+)<", page)
        inputs = [(html.unescape(name), digest) for name, digest in rows]
        if inputs and inputs[0][0].endswith(".toml"):
            name, digest = inputs.pop(0)
            identity = replace(identity, study_name=name, study_checksum=digest)
        elif inputs and inputs[0][0].startswith("model '"):
            identity = replace(identity, model_names=(inputs.pop(0)[0][len("model '") : -1],))
        if inputs and not inputs[0][0].startswith("external: "):
            identity = replace(identity, patients_name=inputs[0][0])
    for name in model_files:
        with suppress(OSError, ValueError, LookupError, zipfile.BadZipFile):
            with zipfile.ZipFile(directory / name) as archive:
                document = json.loads(archive.read("model.json"))
            task = document["state"]["task"]
            return replace(
                identity,
                title=identity.title or document["provenance"]["title"],
                event=task["event"],
                predictors=tuple(task["predictors"]),
            )
    return identity


def _is_generated_docx(path: Path) -> bool:
    """Recognise the zip headers of `report/word.py`. Word processors write other attributes."""
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        has_generated_headers = all(
            member.date_time == (1980, 1, 1, 0, 0, 0) and member.external_attr == 0o600 << 16
            for member in archive.infolist()
        )
        # The end-of-archive record has 22 bytes, and nothing follows it.
        return has_generated_headers and path.read_bytes()[-22:].startswith(b"PK\x05\x06")
    return False
