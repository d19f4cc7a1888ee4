"""The wording of validation findings, which the report and a model's card share."""

from collections.abc import Iterable

from colocast.analysis.reliability import FindingCode, get_finding
from colocast.data.questions import Task
from colocast.report.formats import join

# Each continues "The model ...". `{risk}` is the study's word for a probability.
FINDING_TEXTS: dict[FindingCode, str] = {
    "no_clear_gain": "showed no clear gain over the average {risk}",
    "worse_than_average": "was worse than the average {risk}",
    "reversed_ranking": "ranked patients the wrong way round",
    "overestimation": "gave {risk}s that were too high",
    "underestimation": "gave {risk}s that were too low",
    "slope_below_one": "gave {risk}s that were too extreme (slope under 1)",
    "slope_above_one": "gave {risk}s that were too alike (slope over 1)",
}


def judge_ipa(lower: float | None, upper: float | None, risk: str) -> str:
    """Return what the IPA's confidence interval says about using the model, not the average."""
    if lower is not None and lower > 0:
        return f"better than the average {risk}"
    finding = get_finding("ipa", lower, upper)
    if finding == "worse_than_average":
        return f"worse than the average {risk}"
    return "no clear gain" if finding else "cannot be judged"


def describe_targets(targets: Iterable[tuple[str, str]], task: Task) -> str:
    """Return ` at landmarks 2y and 3y` for pairs of a landmark and a horizon.

    Horizons are named only where not all of the task's are meant.
    """
    if len(task.landmarks) * len(task.horizons) == 1:
        return ""
    horizons_by_landmark: dict[str, dict[str, None]] = {}
    for landmark, horizon in targets:
        horizons_by_landmark.setdefault(landmark, {})[horizon] = None
    landmarks_by_horizons: dict[tuple[str, ...], list[str]] = {}
    for landmark, horizons in horizons_by_landmark.items():
        landmarks_by_horizons.setdefault(tuple(horizons), []).append(landmark)
    parts = [
        f"at landmark{'s' if len(landmarks) > 1 else ''} {join(landmarks)}"
        + f" (horizon {join(names)})" * (len(names) < len(task.horizons))
        for names, landmarks in landmarks_by_horizons.items()
    ]
    return " " + ", and ".join(parts)
