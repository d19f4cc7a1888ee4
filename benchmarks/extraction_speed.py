"""CPU seconds of `extract_manifest`, from files to the table and page, beside another checkout.

    python benchmarks/extraction_speed.py --baseline PATH/TO/OTHER/src

The two run in turns, and the fastest of each one's repeats is reported. The real scan is in the
directory that COLOCAST_SHARED names.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

ROOT = Path(__file__).parent.parent
SHARED = Path(os.environ.get("COLOCAST_SHARED", ROOT.parent / "shared")) / "data/pet"


def list_workloads():
    whole_body = SHARED / "sts_dicom/STS_001"
    dicom_row = {
        "image": whole_body / "image",
        "mask": whole_body / "mask",
        "structure": "GTV_Mass",
    }
    crop_rows = [
        {"image": path, "mask": path.with_name(path.name.replace("suv", "mask"))}
        for path in sorted(SHARED.glob("sts_nifti/*_suv.nii.gz"))
    ]
    return {"whole-body DICOM with RTSTRUCT": [dicom_row], "34 NIfTI crops with masks": crop_rows}


def measure_workloads(repeat_count):
    import pandas as pd

    import colocast

    warnings.simplefilter("ignore")
    seconds = {}
    for name, rows in list_workloads().items():
        manifest = pd.DataFrame(rows).astype(str).assign(id=range(len(rows)))
        timings = []
        for _ in range(repeat_count + 1):  # The first run loads the compiled kernels.
            with tempfile.TemporaryDirectory() as directory:
                start = time.process_time()
                table = colocast.extract_manifest(manifest, Path(directory) / "f.csv", jobs=1)
                timings.append(time.process_time() - start)
            assert table["stat_max"].notna().mean() > 0.9
        seconds[name] = min(timings[1:])
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--baseline", type=Path, help="the src directory of another checkout")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--worker", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.worker:
        print(json.dumps(measure_workloads(options.repeats)))
        return
    sources = {"this checkout": ROOT / "src"}
    if options.baseline:
        sources["baseline"] = options.baseline
    timings = {}
    for label, source in list(sources.items()) * 2:
        command = [sys.executable, __file__, "--worker", f"--repeats={options.repeats}"]
        output = subprocess.check_output(command, env=os.environ | {"PYTHONPATH": str(source)})
        for name, seconds in json.loads(output).items():
            timings.setdefault((name, label), []).append(seconds)
    for (name, label), seconds in sorted(timings.items()):
        print(f"{name}, {label}: {min(seconds):.3f} s")


if __name__ == "__main__":
    main()
