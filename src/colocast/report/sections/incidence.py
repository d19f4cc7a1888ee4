"""What became of the patients over time."""

from collections.abc import Iterator
from functools import partial

from colocast.data.durations import Duration
from colocast.report import plots
from colocast.report.contents import Contents, where
from colocast.report.document import Block, Chart, Paragraph, TextTable
from colocast.report.formats import points, sentence_case, with_interval
from colocast.report.suppression import POOLED_CURVES, describe_group_curves
from colocast.report.terms import SAMPLES


def write(contents: Contents) -> Iterator[Block]:
    task = contents.task
    if contents.rows("incidence_curves").empty:
        return
    later = task.landmarks[-1].days > 0
    who = f" in the {SAMPLES[contents.sample]}" * (len(contents.description.sizes) > 1)
    caption = f"Observed cumulative incidence (Aalen-Johansen){who}, with 95% confidence bands."
    if len(contents.causes) > 1:
        caption += " Each patient counts once, for the event that came first."
    if later:
        caption += (
            " On the right, each curve starts again from zero among the patients still event-free "
            "at its landmark."
        )
    caption += f" {POOLED_CURVES}"
    panels = [partial(each, contents) for each in (plots.incidence, plots.landmark_incidence)]
    yield Chart("incidence", caption, panels[: 1 + later], height=2.1, legend=False)
    for place, variable in enumerate(contents.rows("group_curves")["variable"].unique(), 1):
        draw = partial(plots.group_curves, contents, variable=variable)
        yield Chart(
            f"groups_{place}",
            f"{contents.predictor_label(variable)}{who}: event-free survival (Kaplan-Meier), "
            "and the incidence of "
            f"{contents.causes[task.event]} (Aalen-Johansen), with 95% confidence bands. The tests "
            "use all follow-up, and are not adjusted for other predictors. "
            + describe_group_curves(contents.rows("group_curves", variable=variable), task),
            [partial(draw, kaplan_meier=True), draw],
        )
    if task.max_gap and len(contents.rows("gap_sensitivity")):
        yield Paragraph(
            "Some patients died, or had another event, after their last check. An event within "
            f"{task.max_gap.words} of that check counts; after a longer gap the patient is "
            "censored at the check."
        )
        yield _gap_table(contents)


def _gap_table(contents: Contents) -> TextTable:
    table = where(contents.description.tables["gap_sensitivity"], horizon=contents.task.window.text)
    rows = []
    for gap, own in table.groupby("max_gap", sort=False):
        late = [f"{own.iloc[0][f'late_events_{fate}']:,}" for fate in ("counted", "censored")]
        risks = [with_interval(row, points, "risk") for row in own.to_dict("records")]
        rows.append([Duration.parse(gap).words, *late, *risks])
    causes = [f"{sentence_case(words)}, %" for words in contents.causes.values()]
    return TextTable(
        f"Risks within {contents.task.window.words} of the first landmark, if the longest "
        "accepted gap between the last check and an event is halved or doubled",
        ["Longest gap", "Such events counted", "Censored at the check", *causes],
        rows,
    )
