"""Whether a model has gone stale, and what updating it did."""

from collections.abc import Callable, Iterator
from functools import partial

import pandas as pd
from matplotlib.axes import Axes

from colocast.data.questions import Question
from colocast.report import plots
from colocast.report.contents import Contents, asked, where
from colocast.report.document import Block, Chart, Details, Paragraph, TextTable
from colocast.report.formats import fixed, points, ratio, with_interval
from colocast.report.plots.drift import drift, drift_series
from colocast.report.tables import performance_table, with_counts, without_repeats
from colocast.report.terms import SAMPLES, VALIDATIONS
from colocast.validation.plan import updated_name

_MEASURES = ("observed_expected", "calibration_intercept", "calibration_slope", "brier")


def title(contents: Contents) -> str:
    return "Drift and updating" if contents.updating else "Drift"


def write(contents: Contents) -> Iterator[Block]:
    yield from _drift(contents)
    if contents.updating is None:
        return
    updated, source = contents.updated, contents.updating.sample
    what = "level" if contents.updating.method == "intercept" else "level and spread"
    yield Paragraph(
        f"The {what} of the {contents.risk}s {'was' if what == 'level' else 'were'} set again in "
        f"the {SAMPLES[source]}. Those patients made the update, so its scores among them are "
        "apparent: they look well calibrated by construction. Check it on later patients.",
        lead="Updating.",
    )
    (question,) = updated.featured_questions(1, "apparent")
    for number, name in enumerate(contents.models, 1):
        if updated_name(name) not in updated.models:
            continue
        yield Paragraph(_account(contents, name, question))
        stages = [(contents, kind, name) for kind in _before(contents, source)]
        stages.append((updated, "apparent", updated_name(name)))
        yield Chart(
            f"updating_{number}",
            f"Calibration of the {contents.model_name(name)} for "
            f"{contents.question_words(question)}, before and after its update. Points are groups "
            "of patients and the line is a smooth curve, with 95% confidence intervals.",
            list(_panels(stages, question)),
            3,
            square=True,
        )
    table = performance_table(updated, question.horizon, _MEASURES)
    table.caption = (
        f"After the update: {contents.outcome_words(question.horizon)}, in the {SAMPLES[source]} "
        "(apparent)"
    )
    yield table


def _before(contents: Contents, source: str) -> list[str]:
    development = "cross_validation" if contents.folds else "apparent"
    return [contents.validation] if contents.seed is None else [development, source]


def _account(contents: Contents, name: str, question: Question) -> str:
    child = updated_name(name)
    summary = contents.updated.models[child].summary
    rows = where(pd.DataFrame(summary.tables["update"]), event=question.event, **asked(question))
    intercept, slope = (float(rows[name].iloc[0]) for name in ("intercept", "slope"))
    change = f"multiplied by {fixed(slope)} and then " * (slope != 1)
    change += f"{'raised' if intercept > 0 else 'lowered'} by {fixed(abs(intercept))}"
    sentences = [f"The updated {contents.model_name(name)} is in models/{child}.colocast."]
    if not contents.task.timed:
        sentences.append(f"Each patient’s log odds were {change}.")
    sentences.append(f"The changes in full are in tables/update_{child}.csv." * contents.task.timed)
    return " ".join([*filter(None, sentences), *(f"It {each}" for each in summary.cautions)])


def _panels(
    stages: list[tuple[Contents, str, str]], question: Question
) -> Iterator[Callable[[Axes], None]]:
    """On one scale, so that the stages compare by eye."""
    keys = [{"validation": kind, "model": name, **asked(question)} for _, kind, name in stages]
    groups = [
        own.rows("calibration", **each) for (own, _, _), each in zip(stages, keys, strict=True)
    ]
    top = min(1.5 * float(pd.concat(groups)[["predicted", "upper"]].to_numpy().max()), 1.0)

    def draw(own: Contents, chosen: dict[str, str], heading: str, ax: Axes) -> None:
        times = {"landmark": question.landmark, "horizon": question.horizon}
        plots.calibration(own, ax, validation=chosen["validation"], model=chosen["model"], **times)
        ax.set(title=heading, xlim=(0, top), ylim=(0, top))

    for (own, kind, _), chosen, rows in zip(stages, keys, groups, strict=True):
        heading = VALIDATIONS[kind].title
        if VALIDATIONS[kind].sample == "development":
            heading = f"{'Development' if own.updating else 'Updated'} ({heading.lower()})"
        if len(rows):
            yield partial(draw, own, chosen, heading)


def _drift(contents: Contents) -> Iterator[Block]:
    series = {name: own for name in contents.models if (own := drift_series(contents, name))}
    if not series or pd.concat(next(iter(series.values())))["period"].nunique() < 2:
        return
    subject = contents.question_words(contents.task.first_question)
    yield Chart(
        "drift",
        f"Observed over expected {subject}, by period, with 95% confidence intervals. Below the "
        f"dashed line the {contents.risk}s are too high. A steady slope means that the model is "
        "going out of date. A period with too few events, or too little follow-up, is left out.",
        [partial(drift, contents, model=name) for name in series],
    )
    rows = [
        [
            *(name, heading, row["period"], row["counts"]),
            *(points(row["observed"]), points(row["predicted"]), with_interval(row, ratio)),
        ]
        for name, own in series.items()
        for heading, table in own.items()
        for row in with_counts(table).to_dict("records")
    ]
    header = ["Model", "Validation", "Period", "Events", "Observed, %", "Predicted, %", "Ratio"]
    caption = f"Observed and predicted {contents.risk} of {subject}, by period"
    yield Details("Drift as numbers", [TextTable(caption, header, without_repeats(rows, 2), 3)])
