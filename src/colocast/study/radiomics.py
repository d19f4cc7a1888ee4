"""`colocast radiomics`: from a manifest of scans to a table of features and a page of contours."""

import os
from pathlib import Path
from typing import Any

import pandas as pd

from colocast.core.work import Workers
from colocast.data.files.reading import Source
from colocast.data.schema import FileFormat
from colocast.radiomics.batch import run_batch
from colocast.radiomics.contours import review_page
from colocast.radiomics.export import plan_exports
from colocast.radiomics.extraction import Extraction
from colocast.radiomics.manifest import read_manifest
from colocast.study.csv_output import to_csv
from colocast.study.radiomics_output import check_outputs, write_outputs


def contours_path(out: Path) -> Path:
    return out.with_name(f"{out.stem}_contours.html")


def extract_manifest(
    manifest: Source,
    out: str | os.PathLike[str] | None = None,
    *,
    export: str | os.PathLike[str] | None = None,
    simulated: bool = False,
    jobs: int | None = None,
    cluster: str | None = None,
    progress: bool = False,
    **options: Any,
) -> pd.DataFrame:
    """A row of features for each scan. A case that fails has its reason in `problem`.

    Parameters
    ----------
    manifest : path or data frame
        Columns `id` and `image`, and a `mask`, a box or a seed point.
    out : path, optional
        The CSV file to write. Beside it go the page of contours, and a folder of finished cases
        from which another run carries on.
    export : path, optional
        A directory for each case's SUV image and final mask, as NIfTI. An input or an edited file
        there is never replaced.
    simulated : bool
        Label the scans so.
    **options
        `threshold`, `threshold_suv`, `all_components`, `features`, `bins`, `bin_width`,
        `resample`; and, for a manifest that is ambiguous, `sheet`, `encoding` or `decimal`.
    """
    about_file = {key: options.pop(key) for key in options.keys() & FileFormat.model_fields}
    settings, workers = (
        Extraction.checked(options, "Options"),
        Workers.asked_for(jobs, progress, cluster),
    )
    cases = read_manifest(manifest, FileFormat.checked(about_file, "Options"))
    target = None if out is None else Path(out).absolute()
    inputs = [path for case in cases for path in case.paths.values()]
    inputs += [Path(manifest)] if isinstance(manifest, str | os.PathLike) else []
    if target:
        check_outputs(target, contours_path(target), inputs)
    case_ids = [case.id for case in cases]
    exports = [] if export is None else plan_exports(Path(export), case_ids, inputs)
    store = target and target.with_name(f"{target.stem}_cases")
    with workers.with_processes(__name__) as helped:
        batch = run_batch(cases, settings, helped, store, exports)
    table = batch.table.assign(data="simulated") if simulated else batch.table
    if target:
        page = review_page(batch.cases, settings.text, simulated, batch.warnings)
        write_outputs(target, to_csv(table), contours_path(target), page)
    return table
