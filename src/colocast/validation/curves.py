"""The curves behind a model's scores: calibration, ROC, net benefit, and what a cut-off does.

Neighbouring points of a curve are at least five patients apart. With repeated cross-validation they
use the first repeat: averaging the risks would judge an ensemble, and not the model.
"""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, fields
from typing import Any

import numpy as np
import pandas as pd

from colocast import metrics
from colocast.metrics.flexible_calibration import GRID_POINTS, compute_curve_range
from colocast.numerics.arrays import Floats, Ints
from colocast.numerics.censoring import Labels
from colocast.numerics.privacy import MIN_GROUP_SIZE
from colocast.numerics.rounding import round_significant
from colocast.numerics.step_pooling import find_pooling_edges
from colocast.numerics.suppression import SUPPRESSED_NOTE, is_small
from colocast.validation.predictions import Predictions
from colocast.validation.scoring import Row, Scorer, describe

_MAX_ROC_INTERVALS = 50
_THRESHOLDS = 50
_GRID_DIGITS = 3


def curve_rows(
    scorer: Scorer, model: str, run: Predictions, cutoffs: Sequence[float]
) -> dict[str, list[Row]]:
    """Rows for each table of curves."""
    labels, risk = scorer.labels, scorer.risks(run)[0]
    folds = None if run.folds is None else run.folds[0, scorer.eligible]
    observed = metrics.observed_risk(labels).value
    thresholds = _choose_thresholds(risk[labels.weight > 0], observed)
    benefit = metrics.net_benefit(labels, risk, thresholds)
    columns: dict[str, dict[str, Any]] = {
        "calibration": asdict(metrics.calibration_groups(labels, risk)),
        "calibration_curve": asdict(metrics.calibration_curve(labels, risk, _choose_grid(risk))),
        "roc": _tabulate_roc(labels, risk if folds is None else _rank_within_folds(risk, folds)),
        "decision_curve": {
            "threshold": thresholds,
            "net_benefit": benefit.model,
            "treat_all": benefit.treat_all,
        },
    }
    tables = {
        name: [dict(zip(own, row, strict=True)) for row in zip(*own.values(), strict=True)]
        for name, own in columns.items()
    }
    # The default is not tuned to the predictions, so it does not flatter them.
    tables["classification"] = list(_classify(scorer, run, cutoffs or [float(f"{observed:.2g}")]))
    keys = scorer.keys(model, run.validation)
    return {name: [keys | row for row in rows] for name, rows in tables.items()}


def _rank_within_folds(risk: Floats, folds: Ints) -> Floats:
    """Return each risk's quantile in its fold: like the AUC, the ROC curve compares no two fits."""
    by_fold = pd.Series(risk).groupby(folds)
    return ((by_fold.rank() - 0.5) / by_fold.transform("size")).to_numpy(float)


def _tabulate_roc(labels: Labels, risk: Floats) -> dict[str, Floats]:
    """Return the ROC curve at false-positive rates that are five or more controls apart."""
    roc = metrics.roc_curve(labels, risk)
    control_count = np.count_nonzero(labels.weight[~labels.is_case])
    rates = np.linspace(0, 1, np.clip(control_count // MIN_GROUP_SIZE, 1, _MAX_ROC_INTERVALS) + 1)
    sensitivity = np.interp(rates, 1 - roc.specificity[::-1], roc.sensitivity[::-1])
    # At a rate of 0, the sensitivity counts the cases whose risk exceeds every control's.
    top_risk = risk[~labels.is_case & (labels.weight > 0)].max(initial=-np.inf)
    if is_small(np.sum(risk[labels.is_case] > top_risk)):
        sensitivity[0] = 0
    return {"false_positive_rate": rates, "sensitivity": sensitivity}


def _choose_thresholds(risk: Floats, observed_risk: float) -> Floats:
    """Return thresholds with no `risk`, or five or more, between neighbours and beyond the ends.

    A step in net benefit gives the outcomes of the patients whose risks lie within it.
    """
    # Thresholds that a clinician might hold lie around the observed risk.
    highest = min(np.ceil(50 * observed_risk) / 20, 0.9)
    thresholds = np.linspace(0, highest, _THRESHOLDS + 1)[1:]
    edges = find_pooling_edges(risk, [0, 1], candidate_edges=thresholds)
    counts = np.searchsorted(np.sort(risk), [*edges[1:], *thresholds], side="right")
    edge_counts, threshold_counts = np.split(counts, [len(edges) - 1])
    return thresholds[np.isin(threshold_counts, [0, *edge_counts])]


def _choose_grid(risk: Floats) -> Floats:
    """Return the calibration curve's risks. Its ends are rounded: each can be a patient's own."""
    lowest, highest = compute_curve_range(risk)
    start, stop = round_significant([lowest, highest], _GRID_DIGITS)
    grid: Floats = np.unique(np.linspace(start, stop, GRID_POINTS))
    return grid[(grid >= lowest) & (grid <= highest)]


def _classify(scorer: Scorer, run: Predictions, cutoffs: Sequence[float]) -> Iterator[Row]:
    """A cut-off is suppressed if one to four patients lie beyond it, or between it and another."""
    risks, shown_counts = scorer.risks(run), [np.zeros(1), np.array([len(scorer.labels)])]
    for cutoff in cutoffs:
        positive_counts = np.sum(risks > cutoff, axis=1)
        is_suppressed = any(is_small(abs(positive_counts - other)).any() for other in shown_counts)
        shown_counts += [positive_counts] * (not is_suppressed)
        repeats = [metrics.classification(scorer.labels, risk, cutoff) for risk in risks]
        for field in fields(repeats[0]):
            estimate = metrics.average_repeats(getattr(each, field.name) for each in repeats)
            result = {"note": SUPPRESSED_NOTE} if is_suppressed else describe(estimate)
            yield {"cutoff": cutoff, "metric": field.name} | result
