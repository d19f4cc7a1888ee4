"""Repeated markers: how they ran, what they add, and how they update one patient's prognosis."""

from collections.abc import Iterator
from functools import partial

from colocast.analysis.updates import MADE_UP
from colocast.data.durations import Duration
from colocast.report import plots
from colocast.report.contents import Contents, where
from colocast.report.document import Block, Chart, Details, Paragraph
from colocast.report.formats import join
from colocast.report.plots.markers import MOST_COMPONENTS, components
from colocast.report.sections import ladder
from colocast.report.suppression import describe_group_curves
from colocast.report.verdict import write_verdict

_ACROSS, _MOST_MARKERS, _MOST_PATIENTS = 3, 6, 3


def write(contents: Contents) -> Iterator[Block]:
    courses = contents.rows("marker_courses")
    if courses.empty:
        return
    markers = list(courses["marker"].unique())
    if markers[_MOST_MARKERS:]:
        yield Paragraph(f"Figures show the first {_MOST_MARKERS} markers; the CSV files have all.")
    markers = markers[:_MOST_MARKERS]
    yield Chart(
        "marker_courses",
        "Each marker’s smoothed mean, by the patient’s first event over all follow-up, with 95% "
        "confidence bands. Only values from before that event count. A logged marker has its "
        "geometric mean, and a dashed grey line is the "
        "upper reference limit. Time zero shows the last value before it.",
        [partial(plots.marker_course, contents, marker=name) for name in markers],
        _ACROSS,
        1.5,
    )
    yield from ladder.write(contents)
    yield from _patients(contents, markers)
    yield Details("Survival by a raised or normal marker", list(_survival(contents, markers)))
    yield Details("Functional principal components", list(_components(contents, markers)))


def _patients(contents: Contents, markers: list[str]) -> Iterator[Block]:
    rows = contents.rows("trajectories")
    if rows.empty:
        return
    chosen = write_verdict(contents).model
    model = chosen if chosen in set(rows["model"]) else rows["model"].iloc[0]
    for number, profile in enumerate(rows["profile"].unique()[:_MOST_PATIENTS], 1):
        own, keys = where(rows, model=model, profile=profile), {"profile": profile, "model": model}
        shown = [name for name in markers if name in set(own["marker"])][:_ACROSS]
        who = f"The imagined patient “{profile}”"
        if profile == MADE_UP:
            who = (
                "A made-up patient, with typical predictors and the mean markers of those who had "
                f"{contents.causes[contents.task.event]}"
            )
        elif profile in contents.real_profiles:
            who = f"“{profile}”, a patient of the cohort, whose own outcome may be in the fit"
        fitted = (
            ", lines their course as fitted at each update, and the band the latest line’s 95% "
            "limits"
        ) * bool(own["fitted"].notna().any())
        yield Chart(
            f"updates_{number}",
            f"{who}, by the {contents.model_name(model)}. Points are measurements{fitted}. Each "
            "survival curve uses only what was known when it starts.",
            [
                *(partial(plots.trajectory, contents, marker=name, **keys) for name in shown),
                partial(plots.updates, contents, **keys),
            ],
            _ACROSS if len(shown) == 2 else 2,
            1.4,
        )


def _survival(contents: Contents, markers: list[str]) -> Iterator[Block]:
    rows, declared = contents.rows("marker_curves"), contents.schema.markers
    if rows.empty:
        return
    halved = [name for name in markers if declared and not declared.columns[name].upper_limit]
    split = "the upper reference limit"
    if halved:
        split = "the median" if halved == markers else f"{split}, or else the median"
    variables = [f"{name}_{value}" for name in markers for value in ("baseline", "first")]
    shown = [name for name in variables if name in set(rows["variable"])]
    starts = [Duration.parse(text) for text in rows["landmark"].unique()]
    later = [at.words for at in starts if at.days]
    who = (
        f" {'The' if later == [starts[0].words] else 'For a follow-up value, the'} patients are "
        f"those still event-free at {join(later)}, so no event comes before then."
        if later
        else ""
    )
    yield Chart(
        "marker_curves",
        f"Event-free survival (Kaplan-Meier) by each marker, split at {split}, with 95% confidence "
        f"bands.{who} The tests are not adjusted for other predictors. "
        + describe_group_curves(rows, contents.task),
        [partial(plots.marker_curves, contents, variable=name) for name in shown],
        height=1.3,
    )


def _components(contents: Contents, markers: list[str]) -> Iterator[Block]:
    rows = components(contents)
    if rows.empty:
        return
    shown = [name for name in markers if name in set(rows["marker"])]
    captions = {
        "univariate": "The main ways in which patients’ courses differ from the mean course",
        "multivariate": "Each marker’s part in the components of all markers together, whose "
        "scores are the model’s predictors",
    }
    for step in rows["step"].unique():
        draw = partial(plots.eigenfunctions, contents, multivariate=step == "multivariate")
        yield Chart(
            f"eigenfunctions_{step}",
            f"{captions[step]}. Up to {MOST_COMPONENTS} are drawn, and the titles give their "
            "shares of the variance. A component’s sign is arbitrary.",
            [partial(draw, marker=name) for name in shown],
            _ACROSS,
            1.4,
        )
