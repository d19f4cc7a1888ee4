"""A study's results, and the folder that they are saved as."""

import html
import os
import warnings
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from colocast.errors import InputWarning
from colocast.numerics.threads import Runner, on_threads
from colocast.report.contents import Contents
from colocast.study.csv_output import to_csv
from colocast.study.equation_text import equation_text
from colocast.study.model import Model
from colocast.study.origin import Origin
from colocast.study.results_directory import ResultsDirectory
from colocast.validation.predictions import Predictions

if TYPE_CHECKING:
    from colocast.report.plots import Plots


@dataclass(frozen=True, repr=False)
class StudyResult:
    """What `colocast.run` returns.

    Attributes
    ----------
    models : dict
        Each model, fitted on all patients.
    predictions : dict
        Each model's cross-validated and apparent risks, in the order of the table's rows. They
        are about single patients, and so are never saved.
    origin : Origin
        The study and its input files, which decide what `save` may replace.
    """

    contents: Contents
    models: dict[str, Model]
    predictions: dict[str, list[Predictions]]
    origin: Origin = field(default_factory=Origin, kw_only=True)

    @property
    def performance(self) -> pd.DataFrame:
        return self.tables["performance"]

    @property
    def effects(self) -> pd.DataFrame:
        return self.tables["effects"]

    @cached_property
    def tables(self) -> dict[str, pd.DataFrame]:
        """Every table, by the name of its file."""
        tables = self.contents.tables()
        if self.contents.simulated:
            return {name: table.assign(data="simulated") for name, table in tables.items()}
        return tables

    @property
    def plot(self) -> Plots:
        """The report's figures, one by one: `result.plot.calibration(ax=ax, landmark="1y")`."""
        # matplotlib and python-docx are slow to import, so they wait until they are needed.
        from colocast.report.plots import Plots

        return Plots(self.contents)

    @cached_property
    def _html(self) -> str:
        from colocast.report.page import write_page

        return write_page(self.contents).html

    def save(self, folder: str | os.PathLike[str], *, overwrite: bool = False) -> Path:
        """Write the report, figures, tables and models. Returns the report's path.

        Parameters
        ----------
        folder : path
            The output directory. This study's earlier results there are replaced, all or none.
            Inputs, edited files and all other files are kept.
        overwrite : bool
            Replace another study's results too.

        Raises
        ------
        InputError
            If `folder` is refused or cannot be written. The results are then saved in a recovery
            directory, which the message names.
        """
        # One thread compresses a figure while the other draws. Another process would lack the
        # caller's fonts and matplotlib settings.
        return self.write(Path(folder), on_threads(2), overwrite=overwrite)

    def write(self, folder: Path, run: Runner, *, overwrite: bool = False) -> Path:
        """As `save`, with the figures drawn by `run`."""
        destination = self._get_destination(folder, overwrite)
        files = self._encode_models_and_tables()
        checkpoint = destination.write_checkpoint(files) if self.models else None
        try:
            from colocast.report.page import write_report

            files = write_report(self.contents, run) | files
        except BaseException:
            if checkpoint:
                message = f"The report was not written. The models and tables are in {checkpoint}."
                warnings.warn(message, InputWarning, stacklevel=3)
            raise
        destination.write_results(files, checkpoint)
        return folder / "report.html"

    def _get_destination(self, folder: Path, overwrite: bool) -> ResultsDirectory:
        contents = self.contents
        identity = replace(
            self.origin.identity,
            is_validation=contents.seed is None,
            title=contents.title,
            event=contents.task.event,
        )
        if identity.is_validation or not identity.model_names:
            identity = replace(identity, model_names=tuple(contents.models))
        origin = replace(self.origin, identity=identity)
        return ResultsDirectory(folder, origin, overwrite, set(contents.checksums.values()))

    def _encode_models_and_tables(self) -> dict[str, bytes]:
        files = {f"tables/{name}.csv": to_csv(table) for name, table in self.tables.items()}
        for name, model in self.models.items():
            if "serialization" in self.contents.get_failed_stages(name):
                continue
            files[f"models/{name}.colocast"] = model.to_bytes()
            if model.fitted.equation(model.schema):
                files[f"equations/{name}.toml"] = equation_text(name, model).encode()
        return files

    def __repr__(self) -> str:
        return (
            f"<Results of {self.contents.title!r}, with models {', '.join(self.contents.models)}>"
        )

    def _repr_html_(self) -> str:
        page = html.escape(self._html)
        return f'<iframe sandbox srcdoc="{page}" style="width:100%;height:48em;border:0"></iframe>'
