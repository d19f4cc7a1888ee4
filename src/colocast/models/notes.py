"""What a clinician is told about a patient's inputs, in the words of the calculator's form."""

from collections.abc import Collection, Iterator

import numpy as np

from colocast.core.results import Note
from colocast.data.cohort import Cohort
from colocast.data.durations import DAYS_IN, Duration
from colocast.data.entry import entry_failures
from colocast.data.schema import Schema
from colocast.features.inputs import Inputs
from colocast.features.markers import SUMMARY_WORDS
from colocast.models.predictors import recipe_flags
from colocast.numerics.arrays import Bools, Floats
from colocast.numerics.privacy import MIN_GROUP_SIZE

# A visit past the end of a basis is scored as if at its end, which is near enough up to here.
_LATENESS = 1.1


def input_labels(inputs: Inputs, schema: Schema) -> dict[str, str]:
    """Each column in words, such as `CEA (latest value)`. All FPCA scores have the same."""
    recipe, label = inputs.recipe, schema.label
    labels = {name: label(name) for name in recipe.predictors}
    labels |= {flag: f"unknown {label(name)}" for name, flag in recipe_flags(recipe).items()}
    for name, (marker, feature) in zip(recipe.marker_names, recipe.markers, strict=True):
        labels[name] = f"{label(marker)} ({SUMMARY_WORDS[feature]})"
    if scores := inputs.scores:
        markers = " and ".join(map(label, scores.bases))
        labels |= dict.fromkeys(scores.names, f"course of {markers}")
    return labels


def input_notes(
    inputs: Inputs, known: Cohort, landmark: Duration, not_imputed: Collection[str] = ()
) -> list[Note]:
    """What was filled in, out of date or unlike the training data, for a cohort `as_of` a time."""
    columns, notes = dict(zip(inputs.names, inputs.transform(known).T, strict=True)), list[Note]()
    for name in inputs.recipe.predictors:
        notes += _filling_notes(known, name, columns[name], name in not_imputed)
        notes += _list_rare_value_notes(inputs, known, name, columns[name])
    for marker in inputs.recipe.measured:
        notes += _marker_notes(inputs, known, marker, landmark)
    notes += _range_notes(inputs, known, columns)
    return notes + [
        Note(f"the study left out patients like this one, with {reason}", patients)
        for reason, patients in entry_failures(known)
    ]


def _filling_notes(known: Cohort, name: str, used: Floats, has_own_term: bool) -> Iterator[Note]:
    column, label = known.schema.columns[name], known.schema.label(name)
    missing = np.isnan(known.values[name]) & ~np.isinf(known.known_at.get(name, 0.0))
    if column.missing_level or has_own_term:
        yield Note(f"{label} was missing and counts as unknown", missing)
        return
    for value in np.unique(used[missing]):
        shown = column.levels[int(value)] if column.levels else f"{value:g}"
        text = f"{label} was missing and has been imputed as {shown}"
        yield Note(text, missing & (used == value))


def _list_rare_value_notes(
    inputs: Inputs, known: Cohort, name: str, used: Floats
) -> Iterator[Note]:
    column, label, values = known.schema.columns[name], known.schema.label(name), known.values[name]
    reason = f"under {MIN_GROUP_SIZE} training patients had this {label}"
    if name in inputs.constants:
        is_different = ~np.isnan(values) & (values != used)
        yield Note(f"{reason}, so this prediction takes no account of it", is_different)
    if name in inputs.masked_levels:
        is_masked = np.isin(values, inputs.masked_levels[name])
        for value in np.unique(used[is_masked]):
            level = column.levels[int(value)]
            text = f"{reason}, so it was treated as missing and imputed as {level}"
            yield Note(text, is_masked & (used == value))


def describe_rare_cause(cause: str) -> str:
    """Return the caution, which follows the model's name, on a cause with one to four events."""
    return (
        f"uses no predictor for {cause}, which under {MIN_GROUP_SIZE} patients had within its "
        "horizons."
    )


def describe_rare_values(inputs: Inputs, schema: Schema) -> list[str]:
    """Return a caution, which follows the model's name, on each kind of rare value."""
    labels, cautions = input_labels(inputs, schema), []
    if levels := [
        f"{labels[name]} ({schema.column(name).levels[index]})"
        for name, indices in inputs.masked_levels.items()
        for index in indices
    ]:
        cautions.append(
            f"has no effect for {', '.join(levels)}, which under {MIN_GROUP_SIZE} patients had. "
            "Such a level is treated as missing, and imputed."
        )
    if inputs.constants:
        cautions.append(
            f"leaves out {', '.join(labels[name] for name in inputs.constants)}, in which under "
            f"{MIN_GROUP_SIZE} patients differed from the rest."
        )
    return cautions


def _marker_notes(inputs: Inputs, known: Cohort, marker: str, landmark: Duration) -> Iterator[Note]:
    series, label = known.markers[marker], known.schema.label(marker)
    used = {feature for own, feature in inputs.recipe.markers if own == marker}
    measured, n_later = series.counts > 0, series.where(series.days > 0).counts
    yield Note(f"{label} has no measurement yet, so a typical history is assumed", ~measured)
    if "baseline" in used:
        text = f"{label} has no measurement by time zero, so the median baseline is used"
        yield Note(text, measured & (n_later == series.counts))
    if landmark.days and (used != {"baseline"} or marker in inputs.recipe.scored):
        text = f"{label} has no measurement after time zero, so this risk may be out of date"
        yield Note(text, measured & (n_later == 0))
        is_recent = series.where(series.days >= landmark.days - DAYS_IN["years"]).counts > 0
        text = f"{label} has no measurement in the last year, so this risk may be out of date"
        yield Note(text, (n_later > 0) & ~is_recent)
    if inputs.scores and marker in inputs.scores.bases:
        text = f"{label} was measured later than in training, so this risk is an extrapolation"
        latest = _LATENESS * inputs.scores.days(marker)[-1]
        yield Note(text, series.where(series.days > latest).counts > 0)


def _range_notes(inputs: Inputs, known: Cohort, columns: dict[str, Floats]) -> Iterator[Note]:
    labels, patients = input_labels(inputs, known.schema), dict[str, Bools]()
    for name, (lowest, highest) in inputs.ranges.items():
        outside = (columns[name] < lowest) | (columns[name] > highest)
        text = f"{labels[name]} is outside the training range"
        # A derived column's range is on a scale that the reader never sees.
        if name in inputs.recipe.predictors:
            outside &= ~np.isnan(known.values[name])
            text += f" of {lowest:g} to {highest:g}"
        patients[text] = outside | patients.get(text, False)
    for text, outside in patients.items():
        yield Note(f"{text}, so this prediction is an extrapolation", outside)
