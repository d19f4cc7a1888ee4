"""Judging a model's own cut-off, each patient by that of the fit which gave their risk."""

import math
from collections.abc import Iterator
from dataclasses import fields

from colocast import metrics
from colocast.numerics.suppression import SUPPRESSED_NOTE, is_small
from colocast.validation.predictions import Predictions
from colocast.validation.scoring import Row, Scorer, describe


def confusion_rows(scorer: Scorer, model: str, run: Predictions) -> Iterator[Row]:
    """The confusion table's four counts, as means over any repeats, and the shares they give.

    All are suppressed if one to four patients are called positive, or negative.
    """
    if run.cutoffs is None:
        return
    cutoffs = run.cutoffs[:, scorer.eligible]
    positive, is_case = scorer.risks(run) > cutoffs, scorer.labels.is_case
    keys = scorer.keys(model, run.validation)
    keys |= {"lowest_cutoff": cutoffs.min(), "highest_cutoff": cutoffs.max()}
    is_suppressed = is_small([positive.sum(axis=1), (~positive).sum(axis=1)]).any()
    suppressed = {"estimate": math.nan, "note": SUPPRESSED_NOTE} if is_suppressed else {}
    for name, cell in {
        "true_positives": positive & is_case,
        "false_positives": positive & ~is_case,
        "false_negatives": ~positive & is_case,
        "true_negatives": ~positive & ~is_case,
    }.items():
        yield keys | {"metric": name, "estimate": cell.sum(axis=1).mean(), "note": ""} | suppressed
    repeats = [metrics.classification(scorer.labels, own.astype(float), 0.5) for own in positive]
    for field in fields(repeats[0]):
        estimate = metrics.average_repeats(getattr(each, field.name) for each in repeats)
        found = {"note": scorer.reason} if scorer.reason else describe(estimate)
        yield keys | {"metric": field.name} | (suppressed or found)
