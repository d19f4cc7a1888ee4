"""Which study produced a set of results, and which files it read."""

import io
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from colocast.data.files.reading import Source

if TYPE_CHECKING:
    from colocast.study.study_file import Study, StudySource


@dataclass(frozen=True)
class StudyIdentity:
    """What tells an edited study from another study. `None` is unknown, and matches anything.

    Attributes
    ----------
    study_path : str, optional
        The study file. It is absolute in memory, and relative to the directory in a manifest.
    patients_name : str, optional
        The name of the patients' file, without its directory.
    """

    is_validation: bool = False
    title: str | None = None
    event: str | None = None
    study_path: str | None = None
    study_name: str | None = None
    study_checksum: str | None = None
    patients_name: str | None = None
    model_names: tuple[str, ...] = ()
    predictors: tuple[str, ...] = ()

    def is_same_study(self, earlier: StudyIdentity) -> bool:
        """Return whether this is `earlier`, perhaps edited."""

        def differs(attribute: str) -> bool:
            values = getattr(self, attribute), getattr(earlier, attribute)
            return None not in values and bool(values[0] != values[1])

        if self.is_validation != earlier.is_validation:
            return False
        if self.study_path and earlier.study_path and Path(earlier.study_path).is_file():
            if Path(self.study_path) != Path(earlier.study_path):
                return False
            return not (differs("title") and differs("event"))
        # There is no earlier study file to compare with: it was a dict, or it has moved.
        if self.study_checksum and self.study_checksum == earlier.study_checksum:
            return True
        if differs("study_name") or differs("event") or differs("patients_name"):
            return False
        has_same_predictors = bool(self.predictors) and self.predictors == earlier.predictors
        if differs("title"):
            has_same_models = set(self.model_names) == set(earlier.model_names)
            return bool(self.study_name) and has_same_models and has_same_predictors
        if (self.study_name and earlier.study_name) or not (
            self.model_names and earlier.model_names
        ):
            return True
        return has_same_predictors or not set(self.model_names).isdisjoint(earlier.model_names)


@dataclass(frozen=True)
class Origin:
    """A result's study, and the absolute paths of its inputs, which saving must never replace."""

    identity: StudyIdentity = StudyIdentity()
    input_paths: tuple[Path, ...] = ()

    @classmethod
    def from_study(cls, source: StudySource, study: Study) -> Origin:
        """`study` is the result of `read_study(source)`."""
        tables = [
            file.source
            for cohort in filter(None, (study.files, study.external))
            for file in (cohort.patients, *cohort.join, cohort.markers)
            if file
        ]
        identity = StudyIdentity(
            title=study.title,
            event=study.task.event,
            patients_name=_get_file_name(study.files.patients.source),
            model_names=tuple(study.models),
            predictors=tuple(study.task.predictors),
        )
        if isinstance(source, str | os.PathLike) and Path(source).is_file():
            identity = replace(
                identity,
                study_path=os.path.realpath(source),
                study_name=study.name,
                study_checksum=study.checksums.get(study.name),
            )
        return cls(identity, _get_absolute_paths([source, *tables]))

    @classmethod
    def from_validation(
        cls, model: object, patients: Source, markers: Source | None, join: Sequence[Source]
    ) -> Origin:
        """`model` is a `Model` or the path of its file, as the caller of `validate` passed it."""
        model_path = _get_path(model)
        identity = StudyIdentity(
            is_validation=True,
            patients_name=_get_file_name(patients),
            model_names=(model_path.stem,) if model_path else (),
        )
        return cls(identity, _get_absolute_paths([model, patients, markers, *join]))


def _get_path(source: object) -> Path | None:
    """Return the path of a file or an open file; a table in memory has none."""
    if isinstance(source, io.IOBase):
        source = getattr(source, "name", None)
    return Path(source) if isinstance(source, str | os.PathLike) else None


def _get_file_name(source: object) -> str | None:
    path = _get_path(source)
    return path.name if path and path.is_file() else None


def _get_absolute_paths(sources: Iterable[object]) -> tuple[Path, ...]:
    return tuple(path.absolute() for source in sources if (path := _get_path(source)))
