"""Which files a run may replace in a results directory, and where refused results are saved."""

import os
import tempfile
import warnings
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

from colocast.core.files import (
    Changes,
    check_writable,
    is_same_file,
    recover_directory,
    translate_write_errors,
    update_directory,
)
from colocast.data.files.text import checksum
from colocast.errors import InputError, InputWarning
from colocast.study.manifest import (
    MANIFEST_NAME,
    Manifest,
    compute_file_checksum,
    encode_manifest,
    read_manifest,
)
from colocast.study.origin import Origin

# The names that are known before fitting. `save` checks the other tables and the figures.
_STANDARD_NAMES = (
    *("report.html", "report.docx"),
    *(f"tables/{name}.csv" for name in ("cohort", "effects", "flow", "performance")),
)
_RECOVERY_NAME = "recovered"


@dataclass(frozen=True)
class ResultsDirectory:
    """The directory `path` as the destination of the results from `origin`.

    Attributes
    ----------
    overwrite : bool
        Whether another study's results may be replaced.
    input_checksums : collection of str
        The SHA-256 of each input, which identifies the file of a model that was passed in memory.
    """

    path: Path
    origin: Origin
    overwrite: bool = False
    input_checksums: Collection[str] = ()

    def check_files(self, files: Mapping[str, bytes] | None = None) -> None:
        """Raise `InputError` if a run with `files` would be refused. Nothing is written."""
        check_writable(self.path)
        recover_directory(self.path)
        model_files = [f"models/{name}.colocast" for name in self.origin.identity.model_names]
        expected = [*_STANDARD_NAMES, *([] if self.origin.identity.is_validation else model_files)]
        with translate_write_errors(self.path):
            self._check_changes(
                read_manifest(self.path), dict.fromkeys(expected) | dict(files or {})
            )

    def write_checkpoint(self, files: Mapping[str, bytes]) -> Path | None:
        """Save the models and tables before the report is rendered, and return their directory.

        Earlier results stay complete until then, so beside those a recovery directory is used.
        """
        with suppress(InputError):
            self.check_files(files)
            if not (self.path / MANIFEST_NAME).exists():
                self._commit_files(files)
                return self.path
        return self._write_recovery_copy(files)

    def write_results(self, files: Mapping[str, bytes], checkpoint: Path | None) -> None:
        """Replace the earlier results by `files`. On `InputError`, save a recovery copy."""
        try:
            self._commit_files(files)
        except InputError as error:
            if path := self._write_recovery_copy(files):
                raise InputError(f"{error} The new results were saved in {path}.") from None
            if checkpoint:
                raise InputError(f"{error} The models and tables are in {checkpoint}.") from None
            raise
        if checkpoint and checkpoint != self.path:
            _remove_results(checkpoint)

    def _commit_files(self, files: Mapping[str, bytes]) -> None:
        check_writable(self.path)
        changes = update_directory(self.path, lambda: self._plan_changes(files))
        for name, new_name in changes.renames.items():
            message = f"{self.path / name} had been edited, so it is kept as {new_name}."
            warnings.warn(message, InputWarning, stacklevel=5)

    def _write_recovery_copy(self, files: Mapping[str, bytes]) -> Path | None:
        """Write `files` to the first usable recovery directory, and return it."""
        for path in self._iterate_recovery_paths():
            try:
                path.mkdir(0o700, exist_ok=True)
                replace(self, path=path, overwrite=False)._commit_files(files)
            except InputError, OSError:
                with suppress(OSError):
                    path.rmdir()
            else:
                return path
        return None

    def _iterate_recovery_paths(self) -> Iterator[Path]:
        """Beside the directory, then inside it, then among the system's temporary files."""
        directory = Path(os.path.realpath(self.path))
        stems = [directory / _RECOVERY_NAME]
        # The parent of a container's mount point is discarded with the container.
        if not directory.is_mount():
            stems.insert(0, directory.with_name(f"{directory.name}-{_RECOVERY_NAME}"))
        for stem in stems:
            for number in count(1):
                path = stem if number == 1 else stem.with_name(f"{stem.name}-{number}")
                is_unused = not os.path.lexists(path)
                if is_unused or self._is_study_checkpoint(path):
                    yield path
                if is_unused:
                    break
        with suppress(OSError):
            yield Path(tempfile.mkdtemp(prefix=f"colocast-{_RECOVERY_NAME}-"))

    def _is_study_checkpoint(self, path: Path) -> bool:
        """Return whether `path` has this study's models without a report, from a stopped run."""
        with suppress(OSError):
            manifest = read_manifest(path)
            if manifest and "report.html" not in manifest.checksums:
                return self.origin.identity.is_same_study(manifest.identity)
        return False

    def _plan_changes(self, files: Mapping[str, bytes]) -> Changes:
        manifest = read_manifest(self.path)
        self._check_changes(manifest, files)
        listed = self._list_existing_files(manifest)
        renames = {
            name: find_edited_name(self.path, name)
            for name in listed
            if manifest
            and manifest.is_edited(name)
            and not self._has_content(name, files.get(name))
        }
        contents = {**files, MANIFEST_NAME: encode_manifest(self.path, files, self.origin.identity)}
        return Changes(contents, tuple(name for name in listed if name not in files), renames)

    def _check_changes(self, manifest: Manifest | None, files: Mapping[str, bytes | None]) -> None:
        """`files` has `None` for a file whose content is not known yet."""
        listed = self._list_existing_files(manifest)
        for name in dict.fromkeys([*files, *listed, MANIFEST_NAME]):
            path = self.path / name
            check_writable(path.parent)
            if is_same_file(path, self.origin.input_paths) or self._is_validated_model(name):
                raise InputError(
                    f"{path} is an input, and would be lost. Choose another output directory."
                )
            # A case-insensitive file system gives a listed file more than one name.
            is_listed = name in listed or (
                (name == MANIFEST_NAME and manifest)
                or (
                    name.casefold() in map(str.casefold, listed)
                    and is_same_file(path, (self.path / other for other in listed))
                )
            )
            if path.is_dir() or (
                os.path.lexists(path)
                and not (is_listed or self._has_content(name, files.get(name)))
            ):
                raise InputError(
                    f"{path} would be lost, and no earlier run's {MANIFEST_NAME} lists it. Move "
                    "it, or choose another output directory."
                )
        if manifest and listed and not self.overwrite:
            self._check_same_study(manifest, files)

    def _check_same_study(self, manifest: Manifest, files: Mapping[str, bytes | None]) -> None:
        identity, earlier = self.origin.identity, manifest.identity
        # Results from before 0.3 have only the study file's name. Look in and beside the directory.
        if identity.study_path and identity.study_name == earlier.study_name:
            directory = self.path.resolve()
            if Path(identity.study_path).parent in (directory, directory.parent):
                earlier = replace(earlier, study_path=earlier.study_path or identity.study_path)
        is_same_study = identity.is_same_study(earlier)
        replaced = [
            name for name in manifest.model_files if not self._has_content(name, files.get(name))
        ]
        # An updated model cannot be fitted again from a study file. Before a validation has run,
        # it is not known whether it gives the same update.
        if is_same_study and (not (earlier.is_validation and replaced) or _is_pending(files)):
            return
        description = "models" if replaced else "results"
        title = f" ({earlier.title!r})" if earlier.title else ""
        raise InputError(
            f"{self.path} holds {description} that would be lost, from another "
            f"{'validation' if earlier.is_validation else 'study'}{title}. Choose another output "
            "directory, or replace them with --overwrite (in Python, overwrite=True)."
        )

    def _list_existing_files(self, manifest: Manifest | None) -> list[str]:
        names = manifest.checksums if manifest else ()
        return [name for name in names if os.path.lexists(self.path / name)]

    def _is_validated_model(self, name: str) -> bool:
        path = self.path / name
        is_model = self.origin.identity.is_validation and name.startswith("models/")
        return is_model and path.is_file() and compute_file_checksum(path) in self.input_checksums

    def _has_content(self, name: str, content: bytes | None) -> bool:
        path = self.path / name
        if content is None or path.is_symlink() or not path.is_file():
            return False
        return compute_file_checksum(path) == checksum(content)


def _remove_results(directory: Path) -> None:
    """Delete the unedited results in `directory`, and the directory if nothing else is there."""
    with suppress(OSError):
        if manifest := read_manifest(directory):
            paths = [
                directory / name for name in manifest.checksums if not manifest.is_edited(name)
            ]
            for path in (directory / MANIFEST_NAME, *paths):
                path.unlink()
            for parent in (*{path.parent for path in paths} - {directory}, directory):
                parent.rmdir()


def _is_pending(files: Mapping[str, bytes | None]) -> bool:
    return all(content is None for content in files.values())


def find_edited_name(directory: Path, name: str) -> str:
    """Return an unused name, such as `report.edited.docx`, for the user's version of `name`."""
    stem, _, suffix = name.rpartition(".")
    names = (f"{stem}.edited{f'-{number}' * (number > 1)}.{suffix}" for number in count(1))
    return next(name for name in names if not os.path.lexists(directory / name))
