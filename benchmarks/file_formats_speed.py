"""CPU seconds to read a simulated export into a `Table`, beside another release's source.

python benchmarks/file_formats_speed.py OTHER_RELEASE/src
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat

import colocast
from colocast.data.files.reading import read_table
from colocast.data.schema import FileFormat

REPEAT_COUNT = 5


def simulate_export(row_count):
    rng = np.random.default_rng(0)
    surgery = pd.Timestamp("2010-01-01") + pd.to_timedelta(rng.integers(3000, size=row_count), "D")
    columns = {"id": np.arange(row_count), "surgery": surgery}
    columns |= {f"lab_{index}": rng.lognormal(size=row_count).round(2) for index in range(7)}
    columns |= {name: rng.choice(["no", "yes"], row_count) for name in ("smoker", "dead")}
    return pd.DataFrame(columns | {"site": rng.choice(["côlon", "rectum"], row_count)})


def write_files(directory):
    table = simulate_export(300_000)
    table.replace("côlon", "colon").to_csv(directory / "ascii_300000.csv", index=False)
    table.to_csv(directory / "utf8_300000.csv", index=False, quoting=2)
    table.to_csv(directory / "cp1252_300000.csv", index=False, encoding="cp1252")
    table.head(10_000).to_excel(directory / "excel_10000.xlsx", index=False)
    pyreadstat.write_sav(table.head(50_000), directory / "spss_50000.sav")


def measure_reading(path):
    durations = []
    for _ in range(REPEAT_COUNT):
        start = time.process_time()
        read_table(path, FileFormat(), ["id", "surgery", "dead"])
        durations.append(time.process_time() - start)
    return min(durations)


def measure_release(source_directory, directory):
    command = [sys.executable, __file__, "--measure", directory]
    environment = os.environ | {"PYTHONPATH": str(source_directory)}
    return json.loads(subprocess.check_output(command, env=environment))


def main():
    if sys.argv[1] == "--measure":
        paths = sorted(Path(sys.argv[2]).iterdir())
        print(json.dumps({path.name: measure_reading(path) for path in paths}))
        return
    with tempfile.TemporaryDirectory() as directory:
        write_files(Path(directory))
        other = measure_release(sys.argv[1], directory)
        current = measure_release(Path(colocast.__file__).parents[1], directory)
    print("| File | This release, CPU s | Other release, CPU s |\n|---|---|---|")
    for name, seconds in current.items():
        print(f"| {name} | {seconds:.3f} | {other[name]:.3f} |")


if __name__ == "__main__":
    main()
