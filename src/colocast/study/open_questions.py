"""The questions that a draft asks in place of a value, which block a study until answered."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from colocast.data.problems import count, list_values
from colocast.errors import InputError

QUESTION_PREFIX = "QUESTION: "
# The `known_from` of a column that is listed as a predictor but must not be used.
OMIT = "omit"

Topic = Literal[
    "time",
    "time_unit",
    "origin",
    "last_seen",
    "status",
    "event_code",
    "censoring",
    "max_gap",
    "known_from",
]


@dataclass(frozen=True)
class DraftQuestion:
    """A key of the study file that the table does not settle.

    Attributes
    ----------
    key : tuple of str
        The path of the key, such as `("events", "death", "time")`.
    options : tuple of str
        The probable answers, most probable first. Any valid value of the key is accepted.
    """

    topic: Topic
    key: tuple[str, ...]
    text: str
    options: tuple[str, ...]

    @property
    def placeholder(self) -> str:
        """The value that the key has until the question is answered."""
        options = f" Options: {list_values(self.options)}." if self.options else ""
        return f"{QUESTION_PREFIX}{self.text}{options}"


def validate_questions_answered(content: Mapping[str, Any], study_name: str) -> None:
    """Raise an `InputError` that quotes every unanswered question in `content`."""
    if lines := list(_describe_placeholders(content, ())):
        raise InputError(
            f"{study_name} has {count(len(lines), 'unanswered question')}. On each line marked "
            "QUESTION, replace the text between the quotation marks with the answer.\n"
            + "\n".join(lines)
        )


def _describe_placeholders(section: Mapping[str, Any], path: tuple[str, ...]) -> Iterator[str]:
    for key, value in section.items():
        if isinstance(value, str) and value.startswith(QUESTION_PREFIX):
            yield f"- `{key}` under [{'.'.join(path)}]: {value.removeprefix(QUESTION_PREFIX)}"
        elif isinstance(value, Mapping):
            yield from _describe_placeholders(value, (*path, str(key)))
