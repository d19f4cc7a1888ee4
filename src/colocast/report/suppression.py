"""How the report shows a number that is suppressed to protect a small group."""

import pandas as pd

from colocast.analysis.curve_times import list_tick_times
from colocast.data.questions import Task
from colocast.numerics.privacy import MIN_GROUP_SIZE
from colocast.numerics.suppression import SUPPRESSED_NOTE

# Short for "confidential".
SUPPRESSED_MARK = "[c]"
# A `TextTable` adds this to its footnotes if it has the mark in a cell.
SUPPRESSION_FOOTNOTE = (
    f"{SUPPRESSED_MARK} Confidential: suppressed because it describes under {MIN_GROUP_SIZE} "
    "patients, or would disclose such a group by subtraction."
)
MERGED_GROUPS = f"A group of under {MIN_GROUP_SIZE} patients is merged with another."
POOLED_CURVES = (
    f"Straight lines join the study’s time points, and others that are {MIN_GROUP_SIZE} or more "
    f"events apart, while {MIN_GROUP_SIZE} or more patients are at risk."
)


def describe_group_curves(rows: pd.DataFrame, task: Task) -> str:
    """Return the sentences on pooling, merging and suppression for these curves by group."""
    is_merged = rows["group"].str.removesuffix(" or less").str.contains(" or ").any()
    is_marked = rows["at_risk"][rows["days"].isin(list_tick_times(task))].hasnans
    sentences = {POOLED_CURVES: True, MERGED_GROUPS: is_merged, SUPPRESSION_FOOTNOTE: is_marked}
    return " ".join(sentence for sentence, applies in sentences.items() if applies)


def format_note(note: str) -> str:
    """Return the text that stands in a table for a row with this `note` and no estimate."""
    return SUPPRESSED_MARK if note == SUPPRESSED_NOTE else note


def format_count(count: float | None) -> str:
    """Return `1,234`, or the mark if `count` is missing."""
    return SUPPRESSED_MARK if pd.isna(count) else f"{count:,.0f}"
