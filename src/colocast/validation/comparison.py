"""Paired comparisons of models, on the same patients and folds."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import combinations

import numpy as np

from colocast import metrics
from colocast.metrics import Estimate
from colocast.numerics.arrays import Floats
from colocast.validation.predictions import Predictions
from colocast.validation.scoring import Row, Scorer, describe


def compare(scorer: Scorer, runs: Mapping[str, Predictions]) -> Iterator[Row]:
    """Each model against each one before it, for one question."""
    for (reference, old), (model, new) in combinations(runs.items(), 2):
        keys = scorer.keys(model, new.validation) | {"reference": reference}
        for metric, estimate in _differences(scorer, new, old).items():
            yield keys | {"metric": metric, "p": estimate.p} | describe(estimate)


def compare_overall(scorers: Sequence[Scorer], runs: Mapping[str, Predictions]) -> Iterator[Row]:
    """The difference in IPA, averaged over questions in proportion to their events.

    A patient is in several questions, so their influences are added up before any are squared.
    """
    shares = np.array([scorer.labels.n_cases for scorer in scorers], dtype=float)
    means = {name: _mean_ipa(scorers, shares / shares.sum(), run) for name, run in runs.items()}
    for reference, model in combinations(runs, 2):
        keys = scorers[0].keys(model, runs[model].validation) | {
            "landmark": "all",
            "horizon": "all",
        }
        difference = means[model] - means[reference]
        row = {"reference": reference, "metric": "mean_ipa_difference", "p": difference.p}
        yield keys | row | describe(difference)


def _differences(scorer: Scorer, new: Predictions, old: Predictions) -> dict[str, Estimate]:
    def over_repeats(measure: Callable[[Floats, Floats], Estimate]) -> Estimate:
        return metrics.average_repeats(
            map(measure, scorer.risks(new), scorer.risks(old), strict=True)
        )

    labels = scorer.labels
    found = {
        f"{metric}_difference": scorer.estimate(new, metric) - scorer.estimate(old, metric)
        for metric in ("auc", "brier")
    }
    # DeLong's test needs every outcome, and one fit's risks. Otherwise `auc_difference` serves.
    if new.folds is None and np.all(labels.weight == 1):
        known = metrics.label_binary(labels.is_case)
        found["delong"] = over_repeats(lambda a, b: metrics.delong(known, a, b))
    found["nri"] = over_repeats(lambda a, b: metrics.nri(labels, a, b))
    found["idi"] = over_repeats(lambda a, b: metrics.idi(labels, a, b))
    return found


def _mean_ipa(scorers: Sequence[Scorer], shares: Floats, run: Predictions) -> Estimate:
    n_repeats, n_patients, _ = run.risks.shape
    values, influence = np.zeros(n_repeats), np.zeros((n_repeats, n_patients))
    for scorer, share in zip(scorers, shares, strict=True):
        estimate = scorer.estimate(run, "ipa")
        for repeat, own in enumerate(estimate.repeats or [estimate]):
            values[repeat] += share * own.value
            influence[repeat, scorer.eligible] += (
                share * own.influence * n_patients / len(own.influence)
            )
    return metrics.average_repeats(
        Estimate.from_influence(*each, (-np.inf, 1.0))
        for each in zip(values, influence, strict=True)
    )
