"""Extracting a manifest's features: in parallel, and picking up where an earlier run stopped."""

import json
import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import zip_longest
from pathlib import Path
from stat import S_ISREG
from typing import Any

import numpy as np
import pandas as pd

from colocast.core.files import write_file
from colocast.core.work import Workers
from colocast.data.extraction import DUPLICATE_CASE, WARNING, describe_mixed_acquisition
from colocast.data.files.text import checksum
from colocast.data.problems import abridge
from colocast.errors import InputError, InputWarning
from colocast.numerics.arrays import Bools
from colocast.radiomics.contours import picture
from colocast.radiomics.export import ExportTarget
from colocast.radiomics.extraction import Extraction, extract, format_proportion
from colocast.radiomics.features import feature_names
from colocast.radiomics.manifest import Case
from colocast.radiomics.reading.grids import Scan
from colocast.version import __version__

_SUFFIX = ".case.json"
# Raise this when a change to the readers alters any SUV, mask, note or column of a stored case.
_CACHE_VERSION = 3


@dataclass(frozen=True)
class Batch:
    """`cases` holds what the page of contours shows, and `warnings` what heads it."""

    table: pd.DataFrame
    cases: list[dict[str, Any]]
    warnings: list[str]


def run_batch(
    cases: list[Case],
    settings: Extraction,
    workers: Workers,
    store: Path | None,
    exports: Sequence[ExportTarget] = (),
) -> Batch:
    """Each finished case is kept in `store` at once, and used again while its inputs stand.

    `exports` is empty, or has a target for each case.
    """
    files = [store and store / (_fingerprint(case, settings) + _SUFFIX) for case in cases]
    arguments = zip_longest(cases, files, exports)
    results = workers.run(
        "Extracting features", [partial(_resume, *task, settings) for task in arguments]
    )
    for stale in set(store.glob("[0-9a-f]" * 64 + _SUFFIX)) - set(files) if store else ():
        stale.unlink()
    rows = [{"id": case.id} | own["row"] for case, own in zip(cases, results, strict=True)]
    _note_copies(rows, feature_names(settings))
    shown = [
        row | own["review"] | {"doubtful": WARNING in row["note"]}
        for row, own in zip(rows, results, strict=True)
    ]
    table = pd.DataFrame(rows)
    messages = [describe_mixed_acquisition({name: table[name] for name in table.columns})]
    if exports and (
        unused := [
            name for result in results for name in result.get("export", {}).get("unused", ())
        ]
    ):
        messages.append(
            f"The export directory has edited files that no row uses, and that were left as they "
            f"are: {abridge(unused, 5)}. To use a corrected mask, put its path in the manifest's "
            "'final_mask' column."
        )
    cohort_warnings = list(filter(None, messages))
    if doubtful := sum(case["doubtful"] for case in shown):
        messages.append(
            f"`note` doubts the SUVs or the contour in {doubtful:,} of {len(rows):,} cases. "
            "Check those first."
        )
    for message in filter(None, messages):
        warnings.warn(message, InputWarning, stacklevel=3)
    return Batch(table, shown, cohort_warnings)


def _note_copies(rows: list[dict[str, Any]], names: Sequence[str]) -> None:
    """One scan under two ids gets another's outcome, and is on both sides of a validation."""
    alike: dict[str, list[dict[str, Any]]] = {}
    for row in rows:
        if pd.notna(row["stat_max"]):
            alike.setdefault(repr([row[name] for name in names]), []).append(row)
    for copies in alike.values():
        for row in copies if len(copies) > 1 else ():
            other = copies[row is copies[0]]["id"]
            note = f"{WARNING} Case {other} {DUPLICATE_CASE}"
            row["note"] = f"{row['note']} {note}".lstrip()


def _resume(
    case: Case, file: Path | None, export: ExportTarget | None, settings: Extraction, _jobs: int
) -> dict[str, Any]:
    with suppress(OSError, ValueError):
        if file:
            result = dict(json.loads(file.read_bytes()))
            if export is None or export.is_current(result.get("export")):
                return result
    try:
        result, scan, mask = _process(case, settings)
    except InputError as error:
        if export:
            _export_image(case, export)
        return {"row": settings.row({}, str(error), ()), "review": {}}
    except Exception as error:  # A library's own message may quote a patient's name.
        problem = f"The case could not be processed ({type(error).__name__}). Export it again."
        return {"row": settings.row({}, problem, ()), "review": {}}
    if export:
        result["export"] = export.write_case(scan, mask)
    if file:
        write_file(file, json.dumps(result).encode())
    return result


def _export_image(case: Case, export: ExportTarget) -> None:
    """Export the SUVs of a case that has no contour, if they can be read, so one can be drawn."""
    try:
        scan = case.read_scan()
    except InputError:
        return
    export.write_case(scan, None)


def _process(case: Case, settings: Extraction) -> tuple[dict[str, Any], Scan, Bools]:
    scan, where = case.read()
    row, tumour = extract(scan.values, scan.spacing, where, settings, scan.notes, scan.acquisition)
    kept = where.compute_kept_proportion(tumour)
    review = {
        "picture": picture(scan, tumour, where.input_mask),
        "suv": float(scan.values[tumour.peak]),
        "ml": float(np.count_nonzero(tumour.mask) * scan.spacing.prod() / 1000),
        "kept": "" if kept is None else format_proportion(kept),
    }
    return {"row": row, "review": review}, scan, tumour.mask


def _fingerprint(case: Case, settings: Extraction) -> str:
    """It changes with the settings, the case's row, and the size or date of any of its files."""
    files = []
    for file in case.list_input_files():
        with suppress(OSError, ValueError):
            if S_ISREG((status := file.stat()).st_mode):
                files.append((str(file.resolve()), status.st_size, status.st_mtime_ns))
    row = (str(case.id), case.texts, case.numbers, case.unreadable)
    stamp = (__version__, _CACHE_VERSION, settings.text, row, files)
    return checksum(repr(stamp).encode(errors="backslashreplace"))
