"""Writing files so that a failure, a signal or a crash leaves the earlier ones intact."""

from colocast.core.files.directories import (
    Changes,
    check_writable,
    recover_directory,
    update_directory,
    write_files,
)
from colocast.core.files.single import is_same_file, translate_write_errors, write_file

__all__ = [
    "Changes",
    "check_writable",
    "is_same_file",
    "recover_directory",
    "translate_write_errors",
    "update_directory",
    "write_file",
    "write_files",
]
