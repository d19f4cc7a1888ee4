"""Describing repeated markers: their course by outcome, survival by level, and who lacked them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from colocast.analysis.curve_times import CurveTimes
from colocast.analysis.group_curves import group_curves
from colocast.analysis.table_one import tabulate_by_sample
from colocast.core.sample import Sample
from colocast.data.cohort import Series
from colocast.data.durations import snap
from colocast.data.entry import fails_entry
from colocast.data.groupings import NO_GROUP, Grouping
from colocast.data.marker_schema import Marker
from colocast.data.questions import Task
from colocast.features.marker_scores import from_baseline
from colocast.features.markers import MarkerSummary, summarise
from colocast.numerics.arrays import Floats
from colocast.numerics.privacy import MIN_GROUP_SIZE
from colocast.numerics.safe_quantiles import compute_safe_quantiles
from colocast.numerics.steps import Z_95

Row = dict[str, Any]

INCLUDED, EXCLUDED = "included", "excluded"
_GRID_POINTS = 25
_BANDWIDTH = 0.07
_COURSE = ["marker", "group", "days", "estimate", "lower", "upper"]


def describe_markers(
    sample: Sample, task: Task, no_event: str, times: CurveTimes
) -> dict[str, pd.DataFrame]:
    """Only what models use is described: values up to the last landmark, and before any event."""
    declared = sample.cohort.schema.markers
    if declared is None or not task.timed:
        return {}
    until = task.landmarks[-1].days
    known = sample.cohort.measured_before(sample.outcome.days).as_of(until)
    groups = Grouping(sample.outcome.cause, (no_event, *sample.outcome.causes)).members()
    courses = [
        {"marker": name, "group": group} | row
        for name, marker in declared.columns.items()
        for group, members in groups.items()
        for row in _mean_course(from_baseline(known.markers[name][members]), marker, until)
    ]
    curves, tests = zip(
        *(
            _survival_by_level(sample, task, declared.columns, own, times)
            for own in ("baseline", "first")
        ),
        strict=True,
    )
    return {
        "marker_courses": pd.DataFrame(courses, columns=_COURSE),
        "marker_curves": pd.concat([own for own in curves if len(own)] or curves),
        "marker_tests": pd.concat([own for own in tests if len(own)] or tests),
    }


def compare_entry(
    candidates: Mapping[str, Sample], samples: Mapping[str, Sample], names: Sequence[str]
) -> pd.DataFrame:
    """Table 1 for the patients who met the entry rule, against those who failed it."""
    tables = []
    for source, candidate in candidates.items():
        if (fails := fails_entry(candidate.cohort)).any():
            groups = Grouping(fails.astype(np.int64), (INCLUDED, EXCLUDED))
            # Other tables describe the samples that the included patients are divided into.
            parts = groups.codes.copy()
            for code, (name, sample) in enumerate(samples.items(), len(groups.labels)):
                if source == (name if name in candidates else "development"):
                    parts[np.isin(candidate.cohort.origin, sample.cohort.origin)] = code
            table = tabulate_by_sample([candidate.cohort], names, groups, parts)
            tables += [table.assign(sample=source)] * bool(len(table))
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()


def _mean_course(series: Series, marker: Marker, until: float) -> Iterator[Row]:
    """The mean at baseline, and then a kernel-weighted mean, wherever enough patients inform it."""
    patient, is_later, width = series.patient, series.days > 0, _BANDWIDTH * until
    grid = np.linspace(0, until, _GRID_POINTS if until else 1)
    for day in grid[grid <= series.days.max(initial=0) + width / 2]:
        near = is_later & (np.abs(series.days - day) <= 2 * width) if day else ~is_later
        weight = np.exp(-0.5 * ((series.days[near] - day) / (width or 1)) ** 2)
        if np.count_nonzero(np.bincount(patient[near])) < MIN_GROUP_SIZE:
            continue
        mean = np.average(series.values[near], weights=weight)
        # A patient's visits are not independent, so they are added up before being squared.
        influence = np.bincount(patient[near], weight * (series.values[near] - mean))
        reach = Z_95 * np.linalg.norm(influence) / weight.sum()
        estimate, lower, upper = marker.unscale(mean + reach * np.array([0, -1, 1]))
        yield {"days": day, "estimate": estimate, "lower": lower, "upper": upper}


def _survival_by_level(
    sample: Sample,
    task: Task,
    markers: Mapping[str, Marker],
    feature: MarkerSummary,
    times: CurveTimes,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Among those event-free at a landmark, or a value measured later would vouch for survival."""
    later = (at for at in task.landmarks if at.days or feature == "baseline")
    landmark = next(later, task.landmarks[0])
    at_risk = sample[sample.outcome.eligible(landmark)]
    known, groupings = at_risk.cohort.as_of(landmark.days), {}
    for name, marker in markers.items():
        values = summarise(known.markers[name], feature)
        if np.count_nonzero(~np.isnan(values)) >= MIN_GROUP_SIZE:
            groupings[f"{name}_{feature}"] = _raised(values, marker)
    grouped = Sample(at_risk.cohort, at_risk.outcome, groupings=groupings)
    times = replace(times, required=np.union1d(times.required, snap(landmark.days)))
    tables = group_curves(grouped, list(groupings), times)
    cuts = {name: own.cut for name, own in groupings.items()}
    curves, tests = (
        own.assign(landmark=landmark.text, cut=own["variable"].map(cuts)) for own in tables
    )
    return curves, tests


def _raised(values: Floats, marker: Marker) -> Grouping:
    """Split at the reference limit or, where none is declared, at the median."""
    cut = marker.upper_limit or float(f"{compute_safe_quantiles(marker.unscale(values), 0.5):.3g}")
    above = values > marker.scale(np.array([cut]))
    labels = ("normal", "raised") if marker.upper_limit else ("lower", "higher")
    return Grouping(np.where(np.isnan(values), NO_GROUP, above).astype(np.int64), labels, cut)
