"""The example studies that ship with the package."""

import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from importlib.resources import files
from pathlib import Path

from colocast.core.files import recover_directory, write_files
from colocast.data.problems import suggest
from colocast.errors import InputError, InputWarning
from colocast.study.audit_simulation import simulate_audit
from colocast.study.csv_output import to_csv
from colocast.study.marker_simulation import simulate_markers
from colocast.study.results_directory import find_edited_name
from colocast.study.simulation import simulate_cohort


def _packaged(name: str) -> bytes:
    return (files("colocast.study") / "examples" / name).read_bytes()


def _on_colon(study: str) -> dict[str, bytes]:
    data = {name: _packaged(name) for name in ("colon.csv", "NOTICE.md")}
    return {"study.toml": _packaged(study), **data}


def _rectal() -> dict[str, bytes]:
    patients = to_csv(simulate_cohort().patients)
    return {"study.toml": _packaged("rectal.toml"), "simulated_rectal.csv": patients}


def _markers() -> dict[str, bytes]:
    contents = {"study.toml": _packaged("markers.toml")}
    cohorts = {
        "simulated": simulate_markers(ineligible=247, second_year=True),
        "simulated_external": simulate_markers(external=True, ineligible=56, second_year=True),
    }
    for name, cohort in cohorts.items():
        contents[f"{name}_patients.csv"] = to_csv(cohort.patients)
        contents[f"{name}_visits.csv"] = to_csv(cohort.visits)
    return contents


def _mortality() -> dict[str, bytes]:
    patients = to_csv(simulate_audit().patients)
    return {"study.toml": _packaged("mortality.toml"), "simulated_audit.csv": patients}


def _pet() -> dict[str, bytes]:
    # The imaging libraries are optional, and the other examples must run without them.
    from colocast.radiomics.simulation import simulate_scans

    scans = simulate_scans()
    tables = {"simulated_patients.csv": scans.patients, "manifest.csv": scans.manifest}
    contents = {name: to_csv(table) for name, table in tables.items()}
    return {"study.toml": _packaged("pet.toml"), **contents, **scans.files}


# Each example's files, by the name that they are written under.
DEMOS: dict[str, Callable[[], dict[str, bytes]]] = {
    "colon": partial(_on_colon, "colon.toml"),
    "cure": partial(_on_colon, "cure.toml"),
    "rectal": _rectal,
    "markers": _markers,
    "mortality": _mortality,
    "pet": _pet,
}


def write_demo(name: str, folder: Path) -> Path:
    """Write an example's study file and data, and return the study file's path."""
    if name not in DEMOS:
        raise InputError(f"There is no example '{name}'. {suggest(name, DEMOS)}")
    contents = DEMOS[name]()
    recover_directory(folder)
    for target, content in contents.items():
        path = folder / target
        if os.path.lexists(path) and not (path.is_file() and path.read_bytes() == content):
            raise InputError(
                f"{path} differs from the example's, and would be overwritten. Choose "
                "another folder with --out, or run your own version with `colocast run`."
            )
    missing = {name: content for name, content in contents.items() if not (folder / name).exists()}
    write_files(folder, missing)
    return folder / "study.toml"


@contextmanager
def preserve_edited_file(path: Path) -> Iterator[None]:
    """Keep the content of `path` under another name, unless the block writes the same content."""
    if not path.is_file():
        yield
        return
    backup = path.rename(path.with_name(find_edited_name(path.parent, path.name)))
    try:
        yield
    finally:
        if not path.exists() or path.read_bytes() == backup.read_bytes():
            backup.replace(path)
        else:
            message = f"{path} differed from the example's, so it is kept as {backup.name}."
            warnings.warn(message, InputWarning, stacklevel=3)
