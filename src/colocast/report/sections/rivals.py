"""A model's apparent figures beside its honest ones, against its rivals and at its own cut-off."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

from colocast.report import plots
from colocast.report.contents import Contents, where
from colocast.report.document import Block, Chart, Paragraph, TextTable
from colocast.report.formats import fixed, p_equals, p_value, thousandths, with_interval
from colocast.report.suppression import SUPPRESSED_MARK
from colocast.report.tables import score_table, without_repeats
from colocast.report.terms import VALIDATIONS

_SHARES = ("sensitivity", "specificity", "ppv", "npv", "accuracy")
_CELLS = (("true_positives", "false_positives"), ("false_negatives", "true_negatives"))


def write(contents: Contents) -> Iterator[Block]:
    for number, (model, contest) in enumerate(contents.contests.items(), 1):
        field = contents.rivals(model)
        yield from _gap(field, model, contents)
        if contest.rivals:
            yield from _against(field, model, number, contest.notes)
        yield from _cutoffs(field, model)


def _auc(field: Contents, model: str, validation: str) -> dict[Any, Any]:
    return field.score(model, field.task.first_question, "auc", validation)


def _gap(field: Contents, model: str, contents: Contents) -> Iterator[Block]:
    subject = contents.model_name(model)
    if not field.is_scored("apparent"):
        return
    honest = field.validation if field.is_scored(field.validation) else "apparent"
    sentences = []
    # The paper's figure comes first, whether it is the model's own or a rival's.
    searched = [name for name, own in field.models.items() if "search" in own.summary.tables]
    for name in dict.fromkeys([*searched, model]):
        who = f"The {subject}" if name == model else f"The {name}"
        who += ", by the paper’s procedure," * (name == model and name in searched)
        scored = f"{who} has an apparent AUC of {fixed(_auc(field, name, 'apparent')['estimate'])}"
        if honest != "apparent":
            scored += (
                f", and {with_interval(_auc(field, name, honest))} {VALIDATIONS[honest].phrase}"
            )
        sentences.append(f"{scored}.")
    sentences.append(
        "An apparent figure scores a model on the patients who chose its features, splits and "
        "cut-off, so it rewards remembering them: with many features and few events it is high "
        "even for pure noise."
    )
    # The rivals have no bootstrap or leave-one-centre-out scores, but the model itself may.
    study_auc = _auc(contents, model, contents.validation)
    if honest != "apparent":
        sentences.append(
            "The other figure scores patients who had no part in any of those choices. It is the "
            "one to quote, and the gap between the two is overfitting, give or take chance."
        )
    elif contents.validation != "apparent" and not math.isnan(study_auc.get("estimate", math.nan)):
        sentences.append(
            f"The figure to quote for the {subject} is {with_interval(study_auc)}, "
            f"{VALIDATIONS[contents.validation].phrase}."
        )
    else:
        sentences.append(
            "No honest figure could be scored here, so nothing shows that the model works."
        )
    yield Paragraph(" ".join(sentences))


def _against(field: Contents, model: str, number: int, notes: tuple[str, ...]) -> Iterator[Block]:
    kinds = [kind for kind in field.validations if field.is_scored(kind)]
    if not kinds:
        return
    tests = {kind: _tests(field, model, kind) for kind in kinds}
    verdicts = [_verdict(rival, row) for rival, row in tests[kinds[0]].items()]
    phrase = VALIDATIONS[kinds[0]].phrase
    judged = f"Its AUC {phrase} was {'; '.join(verdicts)}. " * (kinds[0] != "apparent")
    yield Paragraph(judged + " ".join(notes), lead=f"“{model}” against its rivals.")
    body = [
        [
            VALIDATIONS[kind].title,
            name,
            with_interval(_auc(field, name, kind)),
            *([with_interval(row, thousandths), p_value(row["p"])] if row else ["", ""]),
        ]
        for kind in kinds
        for name in field.models
        for row in [tests[kind].get(name)]
    ]
    note = (
        "The test is DeLong’s. In cross-validation every model has the same folds, and the AUCs "
        "and the test compare only patients of the same fold."
    )
    header = ["Validation", "Model", "AUC", f"“{model}” less this", "p"]
    caption = f"“{model}” and its rivals, for {field.outcome_words(field.task.window)}"
    yield TextTable(caption, header, without_repeats(body, 1), 2, [note])
    yield Chart(
        f"rivals_roc_{number}",
        f"ROC curves of “{model}” and its rivals.",
        [partial(_roc, field, kind) for kind in reversed(kinds)],
        square=True,
    )


def _roc(field: Contents, validation: str, ax: Any) -> None:
    plots.roc(field, ax, validation=validation).set_title(VALIDATIONS[validation].title)


def _tests(field: Contents, model: str, validation: str) -> dict[str, dict[Any, Any]]:
    # In cross-validation the paired difference is the same test, within the folds.
    metric = "auc_difference" if validation == "cross_validation" else "delong"
    rows = field.rows("comparisons", model=model, validation=validation, metric=metric)
    return {row["reference"]: row for row in rows.to_dict("records")}


def _verdict(rival: str, row: dict[Any, Any]) -> str:
    if not row["p"] >= 0:
        return f"not testable against that of “{rival}”"
    side = "higher than" if row["estimate"] > 0 else "lower than"
    side = side if row["p"] < 0.05 else "not clearly different from"
    return f"{side} that of “{rival}” ({p_equals(row['p'])})"


def _cutoffs(field: Contents, model: str) -> Iterator[Block]:
    rows = field.rows("confusion")
    if rows.empty:
        return
    rows = rows.assign(
        title=[VALIDATIONS[kind].title for kind in rows["validation"]],
        cutoff=[
            " to ".join(dict.fromkeys(f"{cutoff:.1%}" for cutoff in both))
            for both in zip(rows["lowest_cutoff"], rows["highest_cutoff"], strict=True)
        ],
    ).sort_values("model", key=lambda names: names != model, kind="stable")
    keys = {"model": "Model", "title": "Validation", "cutoff": "Cut-off"}
    table = score_table(
        "Calling a patient positive above the model’s own cut-off", rows, keys, _SHARES
    )
    table.footnotes.append(
        "In cross-validation, each patient is judged by a cut-off that was learned without their "
        "fold. The apparent rows flatter, since those patients helped to choose it."
    )
    yield table
    body = []
    for (name, title), own in rows.groupby(["model", "title"], sort=False):
        for call, cells in zip(("Positive", "Negative"), _CELLS, strict=True):
            counts = (where(own, metric=cell)["estimate"].iloc[0] for cell in cells)
            texts = (
                SUPPRESSED_MARK if math.isnan(n) else f"{n:,.1f}".removesuffix(".0") for n in counts
            )
            body.append([str(name), str(title), call, *texts])
    words = field.outcome_words(field.task.window)
    header = ["Model", "Validation", "Called", f"With {words}", "Without"]
    notes = ["Cross-validated counts are means over the repeats."] * (field.plan.repeats > 1)
    yield TextTable(
        "Confusion tables at those cut-offs", header, without_repeats(body, 2), 3, notes
    )
