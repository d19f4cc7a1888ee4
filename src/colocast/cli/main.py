"""The commands. Each imports what it needs when it runs, so that `--help` is quick."""

import gc
import logging
import os
import sys
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import typer

from colocast.cli.serve import serve
from colocast.cli.stopping import stopping_on_request
from colocast.cli.streams import configure_streams
from colocast.errors import InputError
from colocast.study.study_path import validate_study_path
from colocast.version import __version__

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    # A traceback with local variables would show patient data.
    pretty_exceptions_enable=False,
)


def _repeatable(kind: str, meaning: str) -> Any:
    return typer.Option(metavar=f"<{kind}>", help=f"{meaning} Repeatable.")


Jobs = Annotated[
    int | None, typer.Option(help="Cores to use; by default all. Results do not depend on it.")
]
Cluster = Annotated[
    str | None, typer.Option(help="A dask scheduler's address. Patient data goes to its workers.")
]
Overwrite = Annotated[
    bool, typer.Option("--overwrite", help="Replace another study's results in --out.")
]
Texts = list[str] | None
Markers = Annotated[Path | None, typer.Option(help="A table with one row a visit.")]
Join = Annotated[list[Path] | None, _repeatable("path", "Another table with one row a patient.")]
Sheet = Annotated[str | None, typer.Option(help="The workbook's sheet, by name or number.")]
Encoding = Annotated[str | None, typer.Option(help="The file's encoding, if it is misread.")]
Decimal = Annotated[str | None, typer.Option(help="The decimal mark, if it is ambiguous: . or ,")]
DateOrder = Annotated[str | None, typer.Option(help="dmy, mdy or ymd, if dates are ambiguous.")]


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"colocast {__version__}")
        raise typer.Exit


@app.callback()
def _colocast(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Colorectal-cancer prognosis: from a patient table to validated models and a report."""


@app.command()
def demo(
    name: Annotated[
        str,
        typer.Argument(
            help="colon or cure (a real trial); or rectal, markers, mortality or pet (simulated)."
        ),
    ] = "colon",
    out: Annotated[Path | None, typer.Option(help="By default, colocast-demo[-NAME].")] = None,
    jobs: Jobs = None,
    overwrite: Overwrite = False,
) -> None:
    """Write an example study with its data, run it, and say what to open."""
    from colocast.study.demos import preserve_edited_file, write_demo

    out = out or Path("colocast-demo" if name == "colon" else f"colocast-demo-{name}")
    study = write_demo(name, out)
    if name == "pet":
        _check_study_output(study, out, overwrite)
        table = out / "simulated_features.csv"
        with preserve_edited_file(table):
            radiomics(out / "manifest.csv", table, features="study", simulated=True, jobs=jobs)
    run(study, out, jobs, overwrite=overwrite)
    print(f"To use your own data, copy and edit {study}")


@app.command()
def init(
    table: Annotated[Path, typer.Argument(help="A table with one row for each patient.")],
    out: Annotated[Path | None, typer.Option(help="New file; by default standard output.")] = None,
    markers: Markers = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
    decimal: Decimal = None,
    date_order: DateOrder = None,
) -> None:
    """Draft a commented study file from a table, marking what was guessed."""
    from colocast.study.drafting import create_draft

    if out and out.is_file() and out.stat().st_size:
        raise InputError(f"{out} exists already. Choose another name, or delete it first.")
    options = {"sheet": sheet, "encoding": encoding, "decimal": decimal, "date_order": date_order}
    draft = create_draft(table, out.parent if out else Path(), markers=markers, **options)
    _deliver(draft.text.encode(), out)
    for warning in draft.warnings:
        print(f"Warning: {warning}", file=sys.stderr)
    for question in draft.questions:
        print(question.placeholder, file=sys.stderr)
    steps = (
        "Answer the lines marked QUESTION, check those" if draft.questions else "Check the lines"
    )
    print(f"{steps} marked GUESS, then run: colocast check {out or 'STUDY'}", file=sys.stderr)


@app.command()
def check(study: Annotated[Path, typer.Argument(help="The study file.")]) -> None:
    """Show how the data was read, and every problem, without fitting."""
    from colocast.study.check import check as check_study

    print(check_study(study))


@app.command()
def run(
    study: Annotated[Path, typer.Argument(help="The study file.", callback=validate_study_path)],
    out: Annotated[Path, typer.Option(help="Folder for the report, tables and models.")],
    jobs: Jobs = None,
    cluster: Cluster = None,
    overwrite: Overwrite = False,
) -> None:
    """Fit and validate a study's models, and write its report."""
    with _workers(out, jobs, cluster) as workers:
        from colocast.study.run import run_on

        _check_study_output(study, out, overwrite)
        _report(run_on(study, workers), out, workers, overwrite)


@app.command()
def validate(
    source: Annotated[
        Path, typer.Argument(metavar="MODEL", help="A .colocast file, or a table of risks.")
    ],
    out: Annotated[Path, typer.Option(help="Folder for the report and tables.")],
    patients: Annotated[Path | None, typer.Argument(help="The new cohort, for a model.")] = None,
    markers: Markers = None,
    join: Join = None,
    risk: Annotated[Texts, _repeatable("str", "Table of risks: a column for each horizon.")] = None,
    status: Annotated[str | None, typer.Option(help="Its status column, if not 'event'.")] = None,
    time: Annotated[str | None, typer.Option(help="Its time column, if not 'time'.")] = None,
    time_unit: Annotated[str | None, typer.Option(help="days, months or years.")] = None,
    horizon: Annotated[
        Texts, _repeatable("str", "Such as 3y. Without it, a yes/no outcome.")
    ] = None,
    landmark: Annotated[str | None, typer.Option(help="When the risks were predicted.")] = None,
    event: Annotated[str | None, typer.Option(help="The predicted event's status code.")] = None,
    competing: Annotated[Texts, _repeatable("str", "A competing event's code.")] = None,
    censored: Annotated[Texts, _repeatable("str", "A status code that means censored.")] = None,
    time_rounding: Annotated[
        str | None,
        typer.Option(help="down, nearest, up or none, if times are whole years or months."),
    ] = None,
    subgroup: Annotated[Texts, _repeatable("str", "A column to score within.")] = None,
    censoring_by: Annotated[Texts, _repeatable("str", "A column to weight within.")] = None,
    cutoff: Annotated[
        list[float] | None, _repeatable("float", "A risk above which to act.")
    ] = None,
    period: Annotated[
        str | None, typer.Option(help="Years or dates to check calibration by; by default 'year'.")
    ] = None,
    update: Annotated[
        str | None, typer.Option(help="intercept or slope: also write a recalibrated model.")
    ] = None,
    simulated: Annotated[bool, typer.Option("--simulated", help="Label the data so.")] = False,
    jobs: Jobs = None,
    cluster: Cluster = None,
    overwrite: Overwrite = False,
    sheet: Sheet = None,
    encoding: Encoding = None,
    decimal: Decimal = None,
    date_order: DateOrder = None,
) -> None:
    """Validate a saved model on new patients, or a table of someone else's risks."""
    options: dict[str, Any] = {
        "sheet": sheet,
        "encoding": encoding,
        "decimal": decimal,
        "date_order": date_order,
        "time_rounding": time_rounding,
    }
    options |= {"subgroups": subgroup, "censoring_by": censoring_by or (), "cutoffs": cutoff or ()}
    options |= {
        "markers": markers,
        "join": join or (),
        "period": period,
        "update": update,
        "simulated": simulated,
        "jobs": jobs,
        "cluster": cluster,
        "progress": True,
    }
    about_risks: dict[str, Any] = {
        "risk": risk,
        "status": status,
        "time": time,
        "time_unit": time_unit,
    }
    about_risks |= {
        "horizons": horizon,
        "landmark": landmark,
        "event": event,
        "competing": competing,
        "censored": censored,
    }
    given = {key: value for key, value in about_risks.items() if value}
    if patients is None and source.suffix == ".colocast":
        raise InputError(f"Name the patients too: colocast validate {source} PATIENTS --out {out}")
    if patients is not None and given:
        raise InputError("A model knows its own columns and times. Remove the options for risks.")
    with _workers(out, jobs) as workers:
        from colocast.study.origin import Origin
        from colocast.study.results_directory import ResultsDirectory
        from colocast.study.validate import validate as validate_model
        from colocast.study.validate import validate_risks

        origin = Origin.from_validation(
            patients and source, patients or source, markers, join or ()
        )
        ResultsDirectory(out, origin, overwrite).check_files()
        if patients is None:
            _report(validate_risks(source, **given, **options), out, workers, overwrite)
        else:
            _report(validate_model(source, patients, **options), out, workers, overwrite)


def _check_study_output(study: Path, out: Path, overwrite: bool) -> None:
    """Refuse `out` before any fitting. A study from a pipe can be read only once."""
    from colocast.study.origin import Origin
    from colocast.study.results_directory import ResultsDirectory
    from colocast.study.study_file import read_study

    if study.is_file():
        ResultsDirectory(out, Origin.from_study(study, read_study(study)), overwrite).check_files()


def _workers(out: Path, jobs: int | None, cluster: str | None = None) -> Any:
    """Entered before a command's own imports, so that a second process is ready as soon as it."""
    from colocast.core.files import check_writable
    from colocast.core.work import Workers

    check_writable(out)
    workers = Workers.asked_for(jobs, progress=True, cluster=cluster)
    return workers.with_processes("colocast.study.run", "colocast.report.page", at_once=True)


def _report(result: Any, out: Path, workers: Any, overwrite: bool) -> None:
    from dataclasses import replace

    from colocast.cli.summary import print_summary

    runner = replace(workers, cluster=None).titled("Drawing figures")
    report = result.write(out, runner, overwrite=overwrite)
    print_summary(result.contents)
    for name in result.contents.updating.models if result.contents.updating else ():
        print(f"The updated model: {out / 'models' / name}.colocast")
    print(f"Open the report: {report}")


@app.command()
def predict(
    model: Annotated[Path, typer.Argument(help="A .colocast file.")],
    patients: Annotated[Path, typer.Argument(help="A table with one row for each patient.")],
    markers: Markers = None,
    join: Join = None,
    landmark: Annotated[Texts, _repeatable("str", "Time already event-free, such as 18m.")] = None,
    horizon: Annotated[Texts, _repeatable("str", "Time ahead of the landmark, such as 3y.")] = None,
    curves: Annotated[
        bool, typer.Option("--curves", help="Give evenly spaced horizons, to draw a curve from.")
    ] = False,
    states: Annotated[
        bool, typer.Option("--states", help="A cure model's chance of cure, states and survival.")
    ] = False,
    out: Annotated[Path | None, typer.Option(help="CSV file; by default standard output.")] = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
    decimal: Decimal = None,
    date_order: DateOrder = None,
) -> None:
    """Give each patient's risks, by default at the study's landmarks and horizons."""
    from colocast.core.files import is_same_file
    from colocast.study.csv_output import blocks_to_csv
    from colocast.study.model import load

    inputs = filter(None, (model, patients, markers, *(join or ())))
    if out and out.is_file() and is_same_file(out, inputs):
        raise InputError(f"--out {out} would overwrite an input file. Choose another name.")
    options = {"sheet": sheet, "encoding": encoding, "decimal": decimal, "date_order": date_order}
    if curves and (horizon or states):
        raise InputError("--curves chooses its own horizons. Leave out --horizon and --states.")
    what: Any = "curves" if curves else "states" if states else "risks"
    blocks = load(model).predict_blocks(
        patients, markers, landmark, horizon, what, join=join or (), **options
    )
    _deliver(blocks_to_csv(blocks), out)


@app.command()
def explain(
    model: Annotated[Path, typer.Argument(help="A .colocast file.")],
    patients: Annotated[Path, typer.Argument(help="A table with one row for each patient.")],
    markers: Markers = None,
    join: Join = None,
    landmark: Annotated[str | None, typer.Option(help="By default, the study's first.")] = None,
    horizon: Annotated[str | None, typer.Option(help="By default, the study's longest.")] = None,
    event: Annotated[str | None, typer.Option(help="By default, the predicted event.")] = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
    decimal: Decimal = None,
    date_order: DateOrder = None,
) -> None:
    """Show how much each predictor moves a patient's risk from the cohort's average."""
    from colocast.study.csv_output import to_csv
    from colocast.study.model import load

    options = {"sheet": sheet, "encoding": encoding, "decimal": decimal, "date_order": date_order}
    shares = load(model).explain(
        patients, markers, landmark, horizon, event=event, join=join or (), **options
    )
    _deliver(to_csv(shares), None)


@app.command()
def plan(
    model: Annotated[Path, typer.Argument(help="A .colocast file.")],
    patients: Annotated[Path, typer.Argument(help="A table with one row for each patient.")],
    markers: Markers = None,
    join: Join = None,
    landmark: Annotated[str | None, typer.Option(help="By default, the study's first.")] = None,
    visits: Annotated[int | None, typer.Option(help="By default, as many as are usual.")] = None,
    max_risk: Annotated[
        float | None, typer.Option(help="Or the highest risk between visits, such as 0.05.")
    ] = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
    decimal: Decimal = None,
    date_order: DateOrder = None,
) -> None:
    """Place each patient's follow-up visits where a relapse is likeliest, beside the usual ones."""
    from colocast.study.csv_output import to_csv
    from colocast.study.model import load

    options = {"sheet": sheet, "encoding": encoding, "decimal": decimal, "date_order": date_order}
    plans = load(model).plan_follow_up(
        patients, markers, landmark, visits=visits, max_risk=max_risk, join=join or (), **options
    )
    _deliver(to_csv(plans), None)


app.command()(serve)


@app.command()
def radiomics(
    manifest: Annotated[Path, typer.Argument(help="A table of id, image, and mask or seed point.")],
    out: Annotated[Path, typer.Option(help="CSV file. A page of contours goes beside it.")],
    threshold: Annotated[float, typer.Option(help="Share of SUVmax; 0 keeps the mask.")] = 0.4,
    features: Annotated[str, typer.Option(help="ibsi, or study for the paper's 68.")] = "ibsi",
    bins: Annotated[int | None, typer.Option(help="Grey levels; by default 20.")] = None,
    bin_width: Annotated[float | None, typer.Option(help="Or their width, in SUV.")] = None,
    resample: Annotated[float | None, typer.Option(help="To cubic voxels, in mm.")] = None,
    threshold_suv: Annotated[
        float | None, typer.Option(help="An absolute threshold, such as 2.5, instead.")
    ] = None,
    all_components: Annotated[
        bool, typer.Option("--all-components", help="Keep every lesion in the mask or box.")
    ] = False,
    export: Annotated[
        Path | None, typer.Option(help="Directory for each SUV image and final mask, as NIfTI.")
    ] = None,
    simulated: Annotated[bool, typer.Option("--simulated", help="Label the scans so.")] = False,
    jobs: Jobs = None,
    cluster: Cluster = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
    decimal: Decimal = None,
) -> None:
    """Delineate each PET scan's tumour and extract its features. A stopped run carries on."""
    from colocast.study.radiomics import contours_path, extract_manifest

    options: dict[str, Any] = {"threshold": threshold, "features": features, "resample": resample}
    options |= {"bins": bins, "bin_width": bin_width}
    optional: dict[str, Any] = {
        "threshold_suv": threshold_suv,
        "all_components": all_components or None,
    }
    optional |= {"export": export}
    options |= {key: value for key, value in optional.items() if value is not None}
    options |= {"sheet": sheet, "encoding": encoding, "decimal": decimal}
    table = extract_manifest(
        manifest, out, simulated=simulated, jobs=jobs, cluster=cluster, progress=True, **options
    )
    if failed := int((table["problem"] != "").sum()):
        warning = f"Warning: {failed:,} of {len(table):,} cases have a problem; see that column."
        print(warning, file=sys.stderr)
    print(f"The features: {out}\nCheck every contour: {contours_path(out)}")
    if export:
        print(f"SUV images and masks: {export}")


def _deliver(content: bytes | Iterable[bytes], out: Path | None) -> None:
    from colocast.core.files import write_file

    if out:
        write_file(out, content)
    else:
        sys.stdout.buffer.writelines([content] if isinstance(content, bytes) else content)


def main() -> None:
    # OpenBLAS would start threads that are never used: work is shared out by --jobs.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports make many objects and no garbage, and searching them takes a fifth of a short run.
    gc.set_threshold(100_000)
    configure_streams()
    log = logging.getLogger("colocast.numerics")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    try:
        with stopping_on_request():
            try:
                app(prog_name="colocast")
            finally:
                sys.stdout.flush()
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
    finally:
        gc.freeze()  # Or the interpreter searches them all again as it exits.
