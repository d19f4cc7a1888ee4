"""Evidence on the direction of a binary status column: whether 1 or "yes" marks the event."""

import re
from dataclasses import dataclass

import numpy as np

from colocast.data.schema import Column
from colocast.data.spelling import YES_OR_NO, split_name, tidy, value_key
from colocast.data.table import Table
from colocast.data.values.cells import Cells
from colocast.data.values.status_terms import (
    classify_status,
    is_evident_censoring,
    mentions_event,
    split_coded_label,
)
from colocast.numerics.arrays import Bools, Floats

_CENSORING_NAME = re.compile(
    r"\b(?:\w{0,3}cnsr|cens|\w{0,3}censor\w*|zensi\w+|censur\w+)\b|删失|打ち切り"
)
_SURVIVAL_NAME = re.compile(
    r"\b(?:(?:is|still)?alive|living|surviv(?:ed?|ors?|ing)|viv[oa]|vivante?|vivente|lebt|lebend"
    r"|überlebt|levend|sopravvissuto|ned|cured)\b|^survival$|存活|是否生存|^生存$|생존 ?여부|^생존$"
    r"|\b(?:disease|recurrence|relapse|progression|event|tumou?r|cancer) ?free$"
    r"|^(?:no|not|without|free of) (?:dea[dt]|event|recur|relaps|progress)"
)
# In "death, censored at 5 years", censoring qualifies the event and says nothing of the codes.
_QUALIFIER = re.compile(r"\bcensor\w* (?:at|after|on|by)\b.*")
_LEGEND_ENTRY = re.compile(r"(?<![\w.])(\d) ?[=:] ?([^\W\d][^\d,;/()]*)")
_REVERSED_LEGEND_ENTRY = re.compile(r"([^\W\d][^\d,;/()=:]*?) ?[=(] ?(\d)(?![\w.])")
_MIN_TIED_COUNT, _MIN_TIED_PROPORTION, _MIN_CENSORED_PROPORTION = 10, 0.95, 0.05


@dataclass(frozen=True)
class StatusDirection:
    """What a file shows about the codes of a status column.

    Attributes
    ----------
    event_values : tuple of str
        The cell values that probably mark the event; empty if the evidence suggests none.
    is_settled : bool
        Whether `event_values` can be used without asking.
    reason : str
        The evidence, as a clause for a message; empty for an ordinary 1/0 or yes/no column.
    is_inverted : bool
        Whether the values are 1/0 or yes/no, and 0 or no probably marks the event.
    """

    event_values: tuple[str, ...]
    is_settled: bool
    reason: str = ""
    is_inverted: bool = False


def infer_status_direction(
    table: Table, name: str, spec: Column | None = None, times: Floats | None = None
) -> StatusDirection:
    """Return which values of column `name` mark the event, and whether that is settled.

    The evidence is, in order: the cells' terms or value labels; a legend such as `1=alive` in the
    header or variable label; the words of those two; and `times`, each row's follow-up in any unit.
    """
    cells = Cells.read(table, name, spec or Column())
    values = {value_key(text): text for text in cells.texts if text}
    description = table.owner(name).descriptions.get(_get_header(table, name), "")
    meanings = {key: YES_OR_NO.get(split_coded_label(key)[1]) for key in values}
    if not all(meanings.values()) and not all(key.isdecimal() for key in values):
        events = tuple(text for key, text in values.items() if not is_evident_censoring(key))
        is_settled = all(classify_status(text) or meanings[value_key(text)] for text in events)
        return StatusDirection(events, is_settled, "its values are terms, not codes")
    if legend := _read_legend(f"{name}; {description}"):
        events = tuple(text for key, text in values.items() if legend.get(key))
        if values.keys() <= legend.keys():
            reason = "its header or variable label explains the codes"
            return StatusDirection(events, True, reason, legend.get("0", False))
    if not all(meanings.values()):
        reason = "codes 1 and 2 are used in both directions" if values.keys() == {"1", "2"} else ""
        return StatusDirection((), False, reason or "its codes are neither yes/no nor 1/0")
    yes, no = (
        tuple(text for key, text in values.items() if meanings[key] == meaning)
        for meaning in ("yes", "no")
    )
    for source, text in (("name", name), ("variable label", description)):
        if suggests_no_event(text):
            reason = f"its {source} suggests that 1 or yes means no event"
            return StatusDirection(no, False, reason, is_inverted=True)
    if times is not None and _ends_in_events(cells.rows(cells.texts.isin(yes).to_numpy()), times):
        reason = "the patients who share the longest follow-up have 1 or yes, as if censored there"
        return StatusDirection(no, False, reason, is_inverted=True)
    return StatusDirection(yes, True)


def suggests_no_event(name: str) -> bool:
    """Return whether a yes under this header would mean survival or censoring."""
    words = _QUALIFIER.sub("", " ".join(split_name(name))).strip()
    return bool(_CENSORING_NAME.search(words) or _SURVIVAL_NAME.search(words))


def _get_header(table: Table, name: str) -> str:
    owner, column = table.owner(name), table[name]
    pairs = zip(owner.headers, owner.columns, strict=True)
    return next((header for header, candidate in pairs if candidate is column), name)


def _read_legend(text: str) -> dict[str, bool]:
    """Return whether each code marks an event, from a legend such as `(0=alive, 1=dead)`."""
    text = tidy(text).casefold()
    entries = _LEGEND_ENTRY.findall(text) or [
        (code, label) for label, code in _REVERSED_LEGEND_ENTRY.findall(text)
    ]
    legend = {}
    for code, label in entries:
        if classify_status(label) == "no_event":
            legend[code] = False
        elif classify_status(label) or mentions_event(label):
            legend[code] = True
    if len(legend) == 1 and legend.keys() <= {"0", "1"}:
        [(code, is_event)] = legend.items()
        legend["1" if code == "0" else "0"] = not is_event
    return legend


def _ends_in_events(is_yes: Bools, times: Floats) -> bool:
    """Return whether the many rows tied at the longest follow-up, normally censored, say yes."""
    if np.isnan(times).all() or np.mean(~is_yes) < _MIN_CENSORED_PROPORTION:
        return False
    is_longest = times == np.nanmax(times)
    has_shorter_no = (~is_yes & (times < np.nanmax(times))).any()
    return bool(
        is_longest.sum() >= max(_MIN_TIED_COUNT, is_yes.sum() / 5)
        and is_yes[is_longest].mean() >= _MIN_TIED_PROPORTION
        and has_shorter_no
    )
