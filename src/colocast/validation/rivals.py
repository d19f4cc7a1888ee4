"""A model against the rivals that its kind names, on the study's own folds and unseen patients."""

from dataclasses import dataclass, replace

import pandas as pd

from colocast.core.contract import RiskModel, Rivals
from colocast.core.results import Summary
from colocast.core.work import Workers
from colocast.validation.cutoffs import confusion_rows
from colocast.validation.engine import Design, Validated, select_predictions, validate_models
from colocast.validation.evidence import COLUMNS, Evidence
from colocast.validation.failures import CapturedError, FailureLog, call_capturing
from colocast.validation.plan import Plan
from colocast.validation.predictions import Predictions
from colocast.validation.scoring import Row, Scorer

_TABLES = ("performance", "comparisons", "roc")
_CONFUSION = [
    own
    for name in COLUMNS["classification"]
    for own in (("lowest_cutoff", "highest_cutoff") if name == "cutoff" else (name,))
]


@dataclass(frozen=True)
class Contest:
    """`tables` holds the model's rows and its rivals', with a `confusion` table at any cut-offs."""

    rivals: dict[str, tuple[RiskModel, Summary]]
    notes: tuple[str, ...]
    tables: dict[str, pd.DataFrame]

    def rivals_own_tables(self) -> dict[str, pd.DataFrame]:
        """The tables of the rivals' summaries, gathered by title."""
        rows: dict[str, list[Row]] = {}
        for name, (_, summary) in self.rivals.items():
            for title, own in summary.tables.items():
                rows.setdefault(title, []).extend({"model": name} | row for row in own)
        return {title: pd.DataFrame(own) for title, own in rows.items()}


def hold_contest(
    name: str,
    model: RiskModel,
    validated: Validated,
    design: Design,
    workers: Workers,
    log: FailureLog,
) -> Contest | None:
    """The model was `validated` already, and is not fitted again.

    None if it has neither rivals nor a cut-off. A rival that fails is logged and left out.
    """
    schema, task = design.development.cohort.schema, design.task
    rivals = model.rivals(schema, task) or Rivals({})
    if not rivals.models and validated.fitted[name].own_cutoff() is None:
        return None
    plain = replace(design, events=(task.event,), plan=Plan(), subgroups=())

    def validate_rival(label: str, rival: RiskModel) -> tuple[list[Predictions], Summary]:
        result = validate_models({label: rival}, plain, workers)
        return result.predictions[label], result.fitted[label].summary(schema)

    runs, described = {}, {}
    for words, rival in rivals.models.items():
        label = f"{words} (rival)" if words == name else words
        result = call_capturing(validate_rival, label, rival)
        if isinstance(result, CapturedError):
            log.add_failure(name, "rivals", result.add_prefix(f"“{label}”:"))
        else:
            runs[label], described[label] = result[0], (rival, result[1])
    # Last, so that each difference is its score less a rival's.
    runs[name] = validated.predictions[name]
    evidence, confusion = Evidence(task, plain.events, workers), list[Row]()
    for validation in (predictions.validation for predictions in runs[name]):
        sample, selected = design.samples[validation], select_predictions(runs, validation)
        evidence.score(sample, selected)
        scorer = Scorer(sample, task.first_question)
        for label, predictions in selected.items():
            confusion += confusion_rows(scorer, label, predictions)
    tables = {title: own for title, own in evidence.tables().items() if title in _TABLES}
    tables["confusion"] = pd.DataFrame(confusion, columns=_CONFUSION)
    return Contest(described, rivals.notes, tables)
