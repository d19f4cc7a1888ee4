"""What a validation and the number of events say against a model's predictions, as codes."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

ValidationCode = Literal[
    "external", "holdout", "cross_validation", "leave_centre_out", "bootstrap", "apparent"
]
FindingCode = Literal[
    "no_clear_gain",
    "worse_than_average",
    "reversed_ranking",
    "overestimation",
    "underestimation",
    "slope_below_one",
    "slope_above_one",
]

MIN_EVENTS, MIN_EVENTS_PER_PARAMETER = 20, 5

# For each metric: its value for a useless or a perfectly calibrated model, and the findings
# where the 95% confidence interval lies below that value, includes it, and lies above it.
_RULES: dict[str, tuple[float, tuple[FindingCode | None, ...]]] = {
    "ipa": (0, ("worse_than_average", "no_clear_gain", None)),
    "auc": (0.5, ("reversed_ranking", None, None)),
    "observed_expected": (1, ("overestimation", None, "underestimation")),
    "calibration_slope": (1, ("slope_below_one", None, "slope_above_one")),
}
# A large cohort detects any miscalibration. A ratio or slope known to lie in here is no finding.
_CALIBRATED_RANGE = (0.9, 1.1)


@dataclass(frozen=True)
class Score:
    """One row of the performance table, for the predicted event. None is "not estimated"."""

    validation: ValidationCode
    landmark: str
    horizon: str
    metric: str
    estimate: float | None
    lower: float | None
    upper: float | None
    patients: float | None
    events: float | None


def get_finding(metric: str, lower: float | None, upper: float | None) -> FindingCode | None:
    """Return what the 95% confidence interval of a performance metric shows, if anything."""
    if metric not in _RULES or lower is None or upper is None or not lower <= upper:
        return None
    reference, (below, including, above) = _RULES[metric]
    if reference == 1 and _CALIBRATED_RANGE[0] <= lower and upper <= _CALIBRATED_RANGE[1]:
        return None
    return below if upper < reference else above if lower > reference else including


def group_findings(
    scores: Iterable[Score], main_validation: str | None
) -> dict[tuple[ValidationCode, FindingCode], list[Score]]:
    """Group the scores by their finding. A mere lack of gain counts only in `main_validation`."""
    groups: dict[tuple[ValidationCode, FindingCode], list[Score]] = {}
    for score in scores:
        code = get_finding(score.metric, score.lower, score.upper)
        if code and (code != "no_clear_gain" or score.validation == main_validation):
            groups.setdefault((score.validation, code), []).append(score)
    return groups


def list_sparse_causes(event_counts: Mapping[str, int], parameter_count: int) -> Iterator[str]:
    """Yield the causes with too few events for a model of `parameter_count` parameters."""
    required_count = max(MIN_EVENTS, MIN_EVENTS_PER_PARAMETER * parameter_count)
    return (cause for cause, count in event_counts.items() if count < required_count)
