"""Cure: whether follow-up allows the word, who is cured, and where patients go."""

import math
from collections.abc import Iterator
from functools import partial

from colocast.numerics.privacy import MIN_GROUP_SIZE
from colocast.report import plots
from colocast.report.contents import Contents, where
from colocast.report.document import Block, Chart, Details, Paragraph, TextTable
from colocast.report.formats import (
    NOTHING,
    fixed,
    p_equals,
    p_value,
    ratio,
    sentence_case,
    with_interval,
)
from colocast.report.plots.cure import TIMES, cure_table
from colocast.report.ratios import ratio_rows
from colocast.report.tables import without_repeats


def write(contents: Contents) -> Iterator[Block]:
    models = [name for name, own in contents.models.items() if "occupancy" in own.summary.tables]
    if not models:
        return
    yield from _follow_up(contents, models[0])
    yield from _model(contents, models[0])
    for name in models[1:]:
        yield Details(f"The {contents.model_name(name)}", list(_model(contents, name)))


def _follow_up(contents: Contents, model: str) -> Iterator[Block]:
    (check,) = contents.models[model].summary.tables["follow_up_check"]
    lead = "Follow-up is long enough to speak of cure."
    if not check["is_sufficient"]:
        lead = "Follow-up is too short to speak of cure, or recurrences are too few."
    elif not check["tells_cure"]:
        lead = "These data cannot tell cure from slow recurrence."
    yield Paragraph(
        f"Under {MIN_GROUP_SIZE} recurrences came after {check['last_recurrence']:g} years, when "
        f"at least {check['on_plateau']:,} patients were still being checked. Checks ran to "
        f"{check['longest']:g} years (Maller and Zhou’s test, {p_equals(float(check['p']))}; a "
        "small p says that follow-up outlasts the recurrences). The rate of recurrence "
        f"{'fell' if check['is_sufficient'] else 'was not shown to fall'} far enough in the second "
        "half of follow-up. “Cured” means only that the cancer does not come back within such a "
        "time.",
        lead=lead,
    )
    yield Chart(
        "cure_curves",
        "Observed curves with 95% confidence bands, and the mean curves of the "
        f"{contents.model_name(model)}. The Kaplan-Meier curve of recurrence treats death as "
        "censoring; a level tail is the sign of cure. Straight lines join times that are at least "
        f"{MIN_GROUP_SIZE} events apart.",
        [partial(plots.cure_curves, contents, incidence=own, model=model) for own in (False, True)],
    )
    times = set(cure_table(contents, "follow_up", model)["time"])
    chart = Chart(
        "follow_up",
        "Follow-up for recurrence and death. In the first panel, each line is the mean of a band "
        "of patients. The others show when each kind of time fell, in periods of "
        f"{MIN_GROUP_SIZE} or more patients; the last period includes all later times.",
        [
            partial(plots.follow_up, contents, time=time, model=model)
            for time in TIMES
            if time in times
        ],
        3,
        1.2,
    )
    yield Details("Follow-up in detail", [chart])


def _cure(contents: Contents, model: str, number: int) -> Iterator[Block]:
    name, tables = contents.model_name(model), contents.models[model].summary.tables
    (check,) = tables["follow_up_check"]
    typical = "; ".join(
        f"{contents.predictor_label(str(row['predictor']))} {row['value']}"
        for row in tables["typical_patient"]
    )
    who = f"A typical patient has each median or commonest value: {typical}." * bool(typical)
    chance = cure_table(contents, "cure_chance", model)["all_patients"]
    if chance.isna().all():
        reason = "some of these patients could as well be cured as be due to recur slowly"
        if check["tells_cure"] and check["is_sufficient"]:
            reason = "some patients recurred after the time from which it takes them as cured"
        yield Paragraph(f"The {name} gives no chance of cure, since {reason}. {who}")
        return
    yield Paragraph(
        f"By the {name}, {100 * chance.iloc[0]:.0f} in 100 patients are cured at "
        f"{contents.time_zero}. Nobody can tell which, but the chance grows with every month free "
        "of recurrence."
        + " This leaves out any patient who, if not cured, might well recur after follow-up ended."
        * bool(check["slow_patients"])
    )
    yield Chart(
        f"cure_chance_{number}",
        f"The chance of cure, with its 95% confidence band. {who}",
        [partial(plots.cure_chance, contents, model=model)],
    )


def _model(contents: Contents, model: str) -> Iterator[Block]:
    name, number = contents.model_name(model), list(contents.models).index(model) + 1
    yield from _cure(contents, model, number)
    yield Chart(
        f"states_{number}",
        "The model’s states, and the patients who moved between them. Dashed states are hidden, "
        "so the counts marked ≈ are those that the model expects. A question mark stands for a "
        f"count that is unknown, or would disclose a group of under {MIN_GROUP_SIZE} patients.",
        [partial(plots.state_diagram, contents, model=model)],
        height=1.7,
    )
    yield _ratios(contents, model)
    curve = partial(plots.state_curve, contents, model=model)
    panels = [
        partial(curve, quantity="event_free"),
        partial(plots.cumulative_hazards, contents, model=model),
    ]
    survival = where(cure_table(contents, "occupancy", model), quantity="overall_survival")
    if survival["estimate"].notna().all():
        panels[:0] = [partial(plots.occupancy, contents, model=model), curve]
    yield Chart(
        f"occupancy_{number}",
        f"The typical patient’s future, by the {name}, with 95% confidence bands. The hazard of "
        f"death after recurrence is for a recurrence at {contents.time_zero}.",
        panels,
        height=1.5,
    )
    yield Details(
        "Constraints and screening", [_constraints(contents, model), _screening(contents, model)]
    )


def _ratios(contents: Contents, model: str) -> TextTable:
    rows = where(ratio_rows(contents), model=model)
    measures = dict(zip(rows["part"], rows["measure"], strict=True))
    marks = dict(
        zip(
            filter(None, rows["note"].unique()),
            ["†", "‡", "§", "¶", "††", "‡‡", "§§", "¶¶"],
            strict=False,
        )
    )
    lines: dict[tuple[str, str], dict[str, str]] = {}
    for row in rows.to_dict("records"):
        cell = with_interval(row, ratio) + marks.get(row["note"], "")
        lines.setdefault((row["predictor"], row["contrast"]), {})[row["part"]] = cell
    body = [
        [contents.predictor_label(name), contrast, *(cells.get(part, NOTHING) for part in measures)]
        for (name, contrast), cells in lines.items()
    ]
    header = [
        f"{sentence_case(part.replace('_', ' '))}, {measure.replace('_', ' ')}"
        for part, measure in measures.items()
    ]
    notes = ["A ratio above 1 is worse for the patient, in every column."]
    notes += [f"{mark} {sentence_case(note)}." for note, mark in marks.items()]
    caption = f"Each part of the {contents.model_name(model)}"
    return TextTable(caption, ["Predictor", "", *header], without_repeats(body, 1), 2, notes)


def _constraints(contents: Contents, model: str) -> TextTable:
    rows = [
        [row["death_hazards"] + " (used)" * row["chosen"]]
        + (
            [row["note"]]
            if row["note"]
            else [fixed(row["loglik"], 1), f"{row['parameters']:.0f}", fixed(row["aic"], 1)]
        )
        for row in cure_table(contents, "constraints", model).to_dict("records")
    ]
    caption = "Each constraint on the hazards of death without recurrence. A lower AIC is better"
    note = "AIC compares these rows only, and not models with another baseline or `cured_after`."
    return TextTable(
        caption, ["Death hazards", "Log-likelihood", "Parameters", "AIC"], rows, 1, [note]
    )


def _screening(contents: Contents, model: str) -> TextTable:
    rows = []
    for row in contents.models[model].summary.tables.get("screening", []):
        p, part = float(row["p"]), sentence_case(str(row["part"]).replace("_", " "))
        found = (
            ["Not identified on its own, so left out"]
            if math.isnan(p)
            else [part, p_value(p), "yes" if row["kept"] else "no"]
        )
        rows.append([contents.predictor_label(str(row["predictor"])), *found])
    header = ["Predictor", "Clearest effect", "p", "Kept"]
    return TextTable("Screening: each predictor alone in the cure model", header, rows, 2)
