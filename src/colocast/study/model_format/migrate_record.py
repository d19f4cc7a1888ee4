"""Format 4's record and domain, from the sentences and the ranges that format 3 stored."""

import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from colocast.data.marker_schema import Marker
from colocast.data.values.plausibility import compute_plausible_range, compute_tolerance
from colocast.numerics.arrays import Floats

Document = dict[str, Any]
# The kind and the state of a model, or of each member of an average.
Models = Sequence[tuple[str, Document]]

# Format 3's wording. It is frozen here, whatever the report says today.
_VALIDATION_CODES = {
    "": None,
    "in the external cohort": "external",
    "in the held-out patients": "holdout",
    "in cross-validation": "cross_validation",
    "in the left-out centres": "leave_centre_out",
    "after bootstrap correction": "bootstrap",
    "in the training patients (apparent)": "apparent",
}
_QUARTILES = re.compile(r"median (\S+), quartiles (\S+) to (\S+)")
_PERCENTAGE = re.compile(r"(.{1,1000}?) (\d+)%(?:, |$)", re.DOTALL)
_KINDS_WITH_INPUTS = {"landmark_cox", "landmark_forest", "landmark_network", "multistate_cure"}
_KINDS_WITH_INPUTS |= {"logistic", "response_forest", "equation"}


def get_inputs(kind: str, state: Document) -> Document | None:
    """Return the stored preprocessing of a built-in kind that has any."""
    if kind not in _KINDS_WITH_INPUTS:
        return None
    inputs: Document = (state["terms"] if kind == "multistate_cure" else state)["inputs"]
    return inputs


def parse_moved_days(method: str) -> float:
    match = re.search(r"up to (\d+) days", method)
    return float(match[1]) if match else 0.0


def convert_record(document: Document, models: Models) -> Document:
    record = dict(document["record"])
    del record["ranges"]
    validation = _VALIDATION_CODES[record["validation"]]
    scores = [row | {"validation": validation} for row in record["performance"]]
    for score in scores:
        del score["verdict"]
    return record | {
        "informative_events": _count_events(document, models),
        "cohort": [_parse_summary(row, document["schema"]["columns"]) for row in record["cohort"]],
        "validation": validation,
        "performance": scores,
        "required_patients": None,
        "better_model": None,
        "validation_failed": False,
        "has_leak": False,
    }


def _count_events(document: Document, models: Models) -> dict[str, int]:
    for kind, state in models:
        if kind == "landmark_cox":
            pairs = zip(state["causes"], state["fits"], strict=True)
            return {cause: fit["events"] for cause, fit in pairs if fit["events"]}
        if kind == "logistic":
            return {state["task"]["event"]: state["estimates"]["events"]}
    count, task = document["record"]["events"], document["state"]["task"]
    if count is None or document["kind"] in ("equation", "supplied_risks"):
        return {}
    if task["horizons"] == [""]:
        count = min(count, document["provenance"]["patients"] - count)
    return {task["event"]: count}


def _parse_summary(row: Document, columns: Document) -> Document:
    label, summary = row.pop("predictor"), row.pop("summary")
    names = {
        (column["label"] or name.replace("_", " ")).casefold(): name
        for name, column in columns.items()
    }
    percentages, quartiles = {}, []
    if match := _QUARTILES.fullmatch(summary):
        numbers = [float(match[group].replace(",", "")) for group in (2, 1, 3)]
        quartiles = [number if math.isfinite(number) else None for number in numbers]
    else:
        percentages = {level: float(value) for level, value in _PERCENTAGE.findall(summary)}
    name = names.get(label.casefold(), label)
    return row | {"predictor": name, "percentages": percentages, "quartiles": quartiles}


def build_domain(document: Document, models: Models) -> Document:
    """The background samples hold each variable's quantiles, and so give its median."""
    columns, samples = document["schema"]["columns"], document["background"]["comparators"][-1]
    ranges: dict[str, list[float]] = {}
    for kind, state in models:
        ranges |= inputs["ranges"] if (inputs := get_inputs(kind, state)) else {}
    ranges |= document["record"]["ranges"]
    names = [name for name in samples["values"] if name in ranges]
    tolerance, is_fitted = compute_tolerance(len(names)), document["kind"] != "equation"

    def describe(name: str, training: Sequence[float], values: Floats) -> Document:
        lowest, highest = training
        plausible = compute_plausible_range(
            (lowest, highest), values, tolerance, is_fitted=is_fitted
        )
        is_declared = columns.get(name, {}).get("range")
        return {
            "training": [lowest, highest],
            "plausible": None if is_declared else list(plausible),
        }

    markers = {}
    for name, histories in samples["histories"].items():
        marker = Marker.model_validate(document["schema"]["markers"]["columns"][name])
        scaled = [ranges[key] for key in (f"{name}_last", f"{name}_baseline") if key in ranges]
        # Format 3 kept no range of the values beyond a floor or a cap.
        if scaled and marker.cap is None and marker.floor is None:
            with np.errstate(over="raise"):
                training = marker.unscale(np.array([np.min(scaled), np.max(scaled)], dtype=float))
                rounded = [float(f"{value:.2g}") for value in training]
                markers[name] = describe(name, rounded, marker.unscale(histories))
    return {
        "numbers": {name: describe(name, ranges[name], samples["values"][name]) for name in names},
        "markers": markers,
        "unseen_levels": _list_unseen_levels(models),
    }


def _list_unseen_levels(models: Models) -> dict[str, list[int]]:
    """The forests and the network did not tell an unseen level from a rare one."""
    unseen: dict[str, list[int]] = {}
    for kind, state in models:
        fit = state["fits"][0] if kind == "landmark_cox" else state.get("estimates", state)
        unseen |= {name: levels for name, levels in fit.get("absent_levels", {}).items() if levels}
    return unseen
