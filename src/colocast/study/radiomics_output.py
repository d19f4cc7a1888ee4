"""Checking and writing the table of features and the page of contours beside it."""

from collections.abc import Collection
from pathlib import Path

from colocast.core.files import check_writable, is_same_file, write_file, write_files
from colocast.errors import InputError

_PAGE_TITLE, _PAGE_HEAD_BYTES = b"<title>Tumour contours", 1024


def check_outputs(table_path: Path, page_path: Path, input_paths: Collection[Path]) -> None:
    """Raise `InputError` if writing would lose an input, or a file that the user did not name."""
    for path in (table_path, page_path):
        if path.is_dir() or is_same_file(path, input_paths):
            raise InputError(f"{path} is a folder or an input. Name another file for the table.")
    if table_path.suffix.lower() != ".csv":
        raise InputError(f"The table is written as CSV. Call it {table_path.stem}.csv.")
    check_writable(table_path.parent)
    check_writable(table_path.with_name(f"{table_path.stem}_cases"))
    if page_path.is_file() and page_path.stat().st_size:
        with page_path.open("rb") as file:
            if _PAGE_TITLE not in file.read(_PAGE_HEAD_BYTES):
                raise InputError(
                    f"{page_path} is not a page of contours, and would be lost. Move it, or name "
                    "another file for the table."
                )


def write_outputs(table_path: Path, table: bytes, page_path: Path, page: bytes) -> None:
    """Replace both files in one transaction, unless one is a link or a FIFO to write through."""
    contents = {page_path: page, table_path: table}
    if all(map(_can_rename_over, contents)):
        write_files(table_path.parent, {path.name: content for path, content in contents.items()})
    else:
        for path, content in contents.items():
            write_file(path, content)


def _can_rename_over(path: Path) -> bool:
    if path.is_symlink():
        return False
    return not path.exists() or (path.is_file() and path.stat().st_nlink == 1)
