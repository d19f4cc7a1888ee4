"""A table as it was read: unparsed cells, and the row numbers that messages quote."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from colocast.data.problems import list_rows, list_values, suggest
from colocast.data.schema import FileFormat
from colocast.data.spelling import header_key
from colocast.data.store import MEMORY, Store
from colocast.data.text_encoding import TextEncoding
from colocast.errors import InputError
from colocast.numerics.arrays import Bools, Ints

ABSENT = -1

type Layout = Literal["plain", "cbioportal", "tcga", "redcap_events"]


class RowError(InputError):
    """A fault in the rows of a table that the mask `rows` marks."""

    rows: Bools


@dataclass(frozen=True)
class Table:
    """Rows of a file or data frame. Rows are numbered as a spreadsheet would show the file.

    Attributes
    ----------
    value_labels, descriptions : dict
        By header, what the file says its codes and its columns mean: the labels of SPSS, Stata
        and SAS, and the texts of extra header rows.
    joined : tuple of Table
        More tables, whose rows line up with these. A row that one lacks is numbered `ABSENT`.
    store : Store
        Where its columns are kept, and so where to keep what is made from them.
    encoding : TextEncoding or None
        The declared or guessed encoding. None if the file is evidently Unicode.
    layout : str
        The known export layout that the file has, or "plain".
    notices : tuple of str
        What the user should know about how the file was read.
    aliases : dict
        By column index, other names that match where no header does.
    ambiguous_columns : dict
        By header key, the error message for a column that has no single value for each row.
    unknown_cells : dict
        By column index, the code of each cell that is empty in `columns` but not in the file,
        such as `#REF!` or `.a`. Other cells are NaN.
    typed_dates : dict
        By column index, which cells of a text column were dates in the workbook, as 1 or 0.
    level_orders : dict
        By column index, the categories of a data frame's column in their declared order.
    serial_offset : int
        Days to add to a spreadsheet serial number: 1,462 in a workbook with the 1904 epoch.
    """

    name: str
    headers: Sequence[str]
    columns: Sequence[pd.Series]
    row_numbers: Ints
    format: FileFormat = field(default_factory=FileFormat)
    separator: str | None = None
    value_labels: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    descriptions: Mapping[str, str] = field(default_factory=dict)
    joined: tuple[Table, ...] = ()
    checksum: str = ""
    store: Store = MEMORY
    encoding: TextEncoding | None = None
    layout: Layout = "plain"
    notices: tuple[str, ...] = ()
    aliases: Mapping[int, Sequence[str]] = field(default_factory=dict)
    ambiguous_columns: Mapping[str, str] = field(default_factory=dict)
    unknown_cells: Mapping[int, pd.Series] = field(default_factory=dict)
    typed_dates: Mapping[int, pd.Series] = field(default_factory=dict)
    level_orders: Mapping[int, tuple[str, ...]] = field(default_factory=dict)
    serial_offset: int = 0

    @property
    def guessed_encoding(self) -> str | None:
        return self.encoding.name if self.encoding and self.encoding.is_guessed else None

    def __len__(self) -> int:
        return len(self.row_numbers)

    def __contains__(self, name: str) -> bool:
        return any(self._matches(name)) or header_key(name) in self.ambiguous_columns

    def __getitem__(self, name: str) -> pd.Series:
        owner, place = self._locate(name)
        return owner.columns[place]

    def owner(self, name: str) -> Table:
        """The file that a column comes from: this one, or one that is joined to it."""
        return self._locate(name)[0]

    def where(self, name: str) -> str:
        """`labs.csv, column 'cea'`, to begin a message."""
        return f"{self.owner(name).name}, column '{name}'"

    def labels(self, name: str) -> Mapping[str, str]:
        owner, place = self._locate(name)
        return owner.value_labels.get(owner.headers[place], {})

    def get_unknown_cells(self, name: str) -> pd.Series | None:
        """Return the column's entry in `unknown_cells`, or None if it has no such cell."""
        owner, index = self._locate(name)
        return owner.unknown_cells.get(index)

    def get_typed_date_mask(self, name: str) -> Bools:
        """Return which cells the file stores as dates, and not as text or numbers."""
        owner, index = self._locate(name)
        if index in owner.typed_dates:
            return np.asarray(owner.typed_dates[index] == 1)
        column = owner.columns[index]
        return np.asarray(column.notna() & (column.dtype.kind == "M"))

    def get_level_order(self, name: str) -> tuple[str, ...]:
        """Return the column's entry in `level_orders`, which is empty if it declares no order."""
        owner, index = self._locate(name)
        return owner.level_orders.get(index, ())

    def replace_column(self, name: str, column: pd.Series) -> Table:
        """Return the `owner` of column `name`, with `column` and no value labels in its stead."""
        owner, index = self._locate(name)
        return replace(
            owner,
            columns=[*owner.columns[:index], column, *owner.columns[index + 1 :]],
            value_labels={**owner.value_labels, owner.headers[index]: {}},
        )

    def take(self, rows: Bools | Ints) -> Table:
        """The rows of a mask, or those at some positions, where `ABSENT` gives an empty row."""
        if rows.dtype == bool and rows.all():
            return self
        places = np.flatnonzero(rows) if rows.dtype == bool else rows

        def take_cells(column: pd.Series) -> pd.Series:
            return self.store.hold(pd.Series(column.array.take(places, allow_fill=True)))

        return replace(
            self,
            columns=[take_cells(column) for column in self.columns],
            unknown_cells={index: take_cells(codes) for index, codes in self.unknown_cells.items()},
            typed_dates={index: take_cells(mask) for index, mask in self.typed_dates.items()},
            row_numbers=np.where(places == ABSENT, ABSENT, self.row_numbers[places]),
            joined=tuple(table.take(places) for table in self.joined),
        )

    def fault(self, columns: str | Iterable[str], rows: Bools, what: str, remedy: str) -> str:
        """A message that says where, what and how to mend it."""
        names = [columns] if isinstance(columns, str) else list(dict.fromkeys(columns))
        file = self.owner(names[0])
        if np.any(file.row_numbers[rows] == ABSENT):
            what, file = f"{what}, counting patients whom {file.name} lacks", self
        if file.guessed_encoding and not (what + remedy).isascii():
            remedy += file._describe_guessed_encoding()
        where = f"{file.name}, column{'s' if len(names) > 1 else ''} {list_values(names)}"
        return f"{where}: {what} ({list_rows(np.sort(file.row_numbers[rows]))}). {remedy}"

    def refuse(self, columns: str | Iterable[str], rows: Bools, what: str, remedy: str) -> None:
        """Raise an `InputError` if any of `rows` is set."""
        if np.any(rows):
            error = RowError(self.fault(columns, rows, what, remedy))
            error.rows = rows
            raise error

    def _describe_guessed_encoding(self) -> str:
        return (
            f" The file's encoding was guessed as {self.guessed_encoding}; if its characters are "
            "misread, set `encoding` under [data], or --encoding."
        )

    @cached_property
    def _positions(self) -> dict[str, list[int]]:
        positions: dict[str, list[int]] = {}
        for place, header in enumerate(self.headers):
            positions.setdefault(header_key(header), []).append(place)
        alias_positions: dict[str, list[int]] = {}
        for index, aliases in self.aliases.items():
            for key in set(map(header_key, aliases)):
                alias_positions.setdefault(key, []).append(index)
        return alias_positions | positions

    def _matches(self, name: str) -> Iterator[tuple[Table, int]]:
        for table in (self, *self.joined):
            for place in table._positions.get(header_key(name), []):
                yield table, place

    def _locate(self, name: str) -> tuple[Table, int]:
        """Letter case and spaces count only to tell two columns apart."""
        found = list(self._matches(name))
        if len(found) > 1:
            found = [(table, at) for table, at in found if table.headers[at] == name] or found
        if not found and header_key(name) in self.ambiguous_columns:
            raise InputError(self.ambiguous_columns[header_key(name)])
        if not found:
            headers = [header for table in (self, *self.joined) for header in table.headers]
            remedy = suggest(name, filter(None, headers)) if any(headers) else "Add it."
            if self.guessed_encoding and not "".join([name, *headers]).isascii():
                remedy += self._describe_guessed_encoding()
            elif self.separator and not name.isascii():
                remedy += " If its accents were misread, set `encoding` under [data]."
            raise InputError(f"{self.name} has no column '{name}'. {remedy}")
        if len(found) > 1:
            places = " and ".join(f"column {at + 1} of {table.name}" for table, at in found)
            raise InputError(
                f"There is more than one column named '{name}': {places}. Rename or remove all "
                "but one."
            )
        return found[0]


def is_blank(column: pd.Series) -> Bools:
    if isinstance(column.dtype, pd.CategoricalDtype):
        # A missing value's code is -1, and so takes the last place.
        return np.append(is_blank(pd.Series(column.cat.categories)), True)[column.cat.codes]
    blank = column.isna()
    if not pd.api.types.is_numeric_dtype(column):
        blank |= column.astype("str").str.strip() == ""
    return blank.to_numpy()
