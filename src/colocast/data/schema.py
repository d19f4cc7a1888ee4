"""What the columns of a patient table mean: as a study declares them, and as they were found."""

from typing import Literal, Self

from pydantic import Field, model_validator

from colocast.data.durations import Duration, TimeUnit
from colocast.data.marker_schema import Markers
from colocast.data.settings import Code, OneOrMore, Settings, Time
from colocast.data.spelling import header_key, value_key
from colocast.data.text_encoding import TextEncoding
from colocast.errors import InputError

UNKNOWN_LEVEL = "unknown"

TimeRounding = Literal["down", "nearest", "up", "none"]


class FileFormat(Settings):
    """How a file is written. Each key is needed only where the file itself is ambiguous."""

    sheet: str | int | None = None
    encoding: str | None = None
    decimal: Literal[".", ","] | None = None
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    time_rounding: TimeRounding | None = None


class Column(Settings):
    """A `[columns.NAME]` table. In a `Schema`, `type` and a category's `levels` are filled in.

    `labelled` records that the levels were a file's value labels, whose codes may run either way.
    `extraction` records the settings that made a radiomic feature.
    """

    type: Literal["number", "category"] | None = None
    label: str | None = None
    unit: str | None = None
    per: float = Field(default=1.0, gt=0)
    levels: tuple[Code, ...] = ()
    recode: dict[Code, Code] = Field(default={})
    missing: OneOrMore[Code] = ()
    missing_level: bool = False
    required: bool = False
    labelled: bool = False
    range: tuple[float, float] | None = None
    known_from: str | None = None
    before: Code | None = None
    extraction: str | None = None

    @property
    def known_after(self) -> Duration | None:
        """`known_from` if it is one time for everyone, and None if it names a column."""
        try:
            return Duration.parse(self.known_from)
        except InputError:
            return None

    @model_validator(mode="after")
    def _refuse_contradictions(self) -> Self:
        if len({value_key(level) for level in self.levels}) < len(self.levels):
            raise ValueError("`levels` lists a level twice. Letter case and spaces do not count.")
        if self.range and self.range[0] > self.range[1]:
            raise ValueError("`range` must be [lowest, highest].")
        if (self.levels or self.type == "category") and (self.range or self.type == "number"):
            raise ValueError("A column is a number (`range`) or a category (`levels`), not both.")
        if self.before is not None and self.known_from is None:
            raise ValueError("`before` is the value until `known_from`, which is not set.")
        return self


class Event(Settings):
    """An `[events.NAME]` table."""

    time: str = ""
    status: str | None = None
    within: Time | None = None
    value: OneOrMore[Code] = ()
    censored: OneOrMore[Code] = ()
    terminal: bool = False
    label: str | None = None

    @property
    def is_yes_no(self) -> bool:
        return not self.time or self.within is not None

    @model_validator(mode="after")
    def _codes_need_a_column(self) -> Self:
        if not self.time and (self.status is None or self.within):
            raise ValueError(
                "Name the event's `time` column; or, for a yes/no outcome, only its `status`."
            )
        if (self.value or self.censored) and self.status is None:
            raise ValueError("`value` and `censored` are codes of a column: name it in `status`.")
        return self


class Clock(Settings):
    """How the cells of a time column become days since time zero."""

    time_unit: TimeUnit | None = None
    origin: str | None = None
    last_seen: str | None = None


class Schema(Settings):
    """All that is needed to read a table of patients in the same way again."""

    id: str | None = None
    clock: Clock = Clock()
    columns: dict[str, Column] = Field(default={})
    events: dict[str, Event] = Field(default={})
    markers: Markers | None = None
    encoding: TextEncoding | None = None

    @property
    def outcome_columns(self) -> list[str]:
        names = [name for event in self.events.values() for name in (event.time, event.status)]
        return [name for name in (*names, self.clock.last_seen) if name]

    @property
    def marker_columns(self) -> list[str]:
        return [self.markers.time, *self.markers.columns] if self.markers else []

    def is_outcome_column(self, name: str) -> bool:
        return header_key(name) in map(header_key, self.outcome_columns)

    def column(self, name: str) -> Column:
        """What is known of a column. As in a table, letter case and spaces do not count."""
        alike = (own for key, own in self.columns.items() if header_key(key) == header_key(name))
        return self.columns.get(name) or next(alike, None) or Column()

    def label(self, name: str) -> str:
        """The name of a column or event as a reader should see it."""
        event = self.events.get(name)
        return (event.label if event else self.column(name).label) or name.replace("_", " ")
