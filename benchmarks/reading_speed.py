"""Reading and checking a large simulated export, beside pandas.read_csv.

python benchmarks/reading_speed.py
python benchmarks/reading_speed.py --baseline OTHER_CHECKOUT/src    # CPU seconds of both versions
"""

import argparse
import resource
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
from cohorts import simulated
from timing import fastest, least_cpu

import colocast
from colocast.data.patients import open_tables, read_development_cohort
from colocast.data.problems import Findings
from colocast.study.study_file import read_study

SIZES = (500_000, 1_000_000)
STYLES = {"plain": {}, "European": {"sep": ";", "decimal": ",", "encoding": "cp1252"}}


def write_export(n_patients, folder):
    """Thirty columns: 21 predictors and 6 laboratory values with gaps, an id and the outcome."""
    study = simulated(n_patients) | {"models": {"cox": {"kind": "landmark_cox"}}}
    table, rng = study["data"].pop("patients"), np.random.default_rng(0)
    for number in range(6):
        values = rng.lognormal(1, 1, n_patients).round(number + 1)
        table[f"unità_{number}"] = np.where(rng.random(n_patients) < 0.1, np.nan, values)
        study["predict"]["predictors"].append(f"unità_{number}")
    assert table.shape[1] == 30
    for style, options in STYLES.items():
        table.to_csv(folder / f"{style}.csv", index=False, **options)
    return study


def seconds(call):
    return fastest(call, 2)[0]


def measure(study, path):
    study["data"]["patients"] = path
    ours = seconds(lambda: colocast.check(study))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return ours, seconds(lambda: pd.read_csv(path, **STYLES[path.stem])), peak


def in_fresh_process(function, *arguments):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def read_cohort(study):
    """The steps of `check` from the file to a reviewed cohort, without its statistical checks."""
    findings, files = Findings(), study.files
    columns = [*study.predictors, *study.schema.outcome_columns]
    tables = open_tables(files.patients, (), None, study.schema, columns, findings)
    read_development_cohort(tables, study.schema, study.predictors, findings)
    findings.raise_problems()


def measure_cpu_seconds(study, path):
    study["data"]["patients"] = path
    reading = least_cpu(lambda: read_cohort(read_study(study)), 5)
    return reading, least_cpu(lambda: colocast.check(study), 2)


def compare_with_baseline(baseline_directory, patient_count):
    print("| Rows | File | Step | CPU s | Baseline, CPU s | Ratio |\n" + "|---" * 6 + "|")
    with tempfile.TemporaryDirectory() as directory:
        study = in_fresh_process(write_export, patient_count, Path(directory))
        for style in STYLES:
            arguments = (measure_cpu_seconds, study, Path(directory, f"{style}.csv"))
            current = in_fresh_process(*arguments)
            # A spawned process inherits `sys.path`, and so imports the baseline's package.
            sys.path.insert(0, str(baseline_directory))
            baseline = in_fresh_process(*arguments)
            del sys.path[0]
            for step, new, old in zip(("Reading", "`check`"), current, baseline, strict=True):
                figures = f"{new:.2f} | {old:.2f} | {new / old:.2f}"
                print(f"| {patient_count:,} | {style} | {step} | {figures} |", flush=True)


def compare_with_pandas():
    print("| Rows | File | `check`, s | `read_csv`, s | Ratio | Peak, MB |\n" + "|---" * 6 + "|")
    for size in SIZES:
        with tempfile.TemporaryDirectory() as scratch:
            keys = in_fresh_process(write_export, size, Path(scratch))
            for name in STYLES:
                own, peer, memory = in_fresh_process(measure, keys, Path(scratch, f"{name}.csv"))
                figures = f"{own:.2f} | {peer:.2f} | {own / peer:.1f}× | {memory:.0f}"
                print(f"| {size:,} | {name} | {figures} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--baseline", type=Path, help="the `src` directory of another version")
    parser.add_argument("--rows", type=int, default=200_000, help="patients, with --baseline")
    options = parser.parse_args()
    if options.baseline:
        compare_with_baseline(options.baseline.resolve(strict=True), options.rows)
    else:
        compare_with_pandas()
