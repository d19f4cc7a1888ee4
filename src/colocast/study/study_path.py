"""Telling a table of patients from a study file, by its path."""

import re
import shlex
from pathlib import Path

from colocast.errors import InputError

_TABLE_SUFFIX = re.compile(r"(?i)\.([ct]sv|gz|xls[xmb]?|ods|z?sav|por|dta|sas7bdat|xpt|parquet)")


def validate_study_path(path: Path) -> Path:
    """Return `path`, or raise an `InputError` that recommends `init` if it names a table."""
    if _TABLE_SUFFIX.fullmatch(path.suffix):
        raise InputError(
            f"{path.name} is a table, not a study file. Draft a study from it first: "
            f"colocast init {shlex.quote(str(path))} --out study.toml"
        )
    return path
