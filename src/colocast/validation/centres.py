"""Leaving out one centre at a time, and pooling what each one shows."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Literal

import numpy as np

from colocast import metrics
from colocast.core.contract import RiskModel
from colocast.core.resampling import derive_seed
from colocast.core.sample import Sample
from colocast.core.work import Workers
from colocast.data.groupings import Grouping
from colocast.data.questions import Question, Task
from colocast.metrics import Estimate
from colocast.validation.predictions import predict_held_out
from colocast.validation.refits import attempt_all
from colocast.validation.scoring import CORE_METRICS, Row, Scorer, describe
from colocast.validation.suppression import list_group_overrides

VALIDATION = "leave_centre_out"

# Keeps these seeds apart from those of the folds.
_STREAM = 1_000_003
# The scales on which differences between centres are nearest to normal.
_SCALES: dict[str, Literal["logit", "log"]] = {
    "auc": "logit",
    "c_index": "logit",
    "observed_expected": "log",
}


def leave_centres_out(
    name: str,
    model: RiskModel,
    sample: Sample,
    centres: Grouping,
    task: Task,
    questions: Sequence[Question],
    seed: int,
    workers: Workers,
) -> dict[str, list[Row]]:
    """Rows for the tables of centres and refits, and pooled rows for that of performance."""
    members = centres.members()
    pieces = [
        partial(
            predict_held_out,
            model,
            sample.cohort,
            task,
            questions,
            own,
            derive_seed(seed, _STREAM, n),
        )
        for n, own in enumerate(members.values())
    ]
    runs, tally = attempt_all(workers, f"Leaving out centres, {name}", pieces)
    samples = [sample[own] for own in members.values()]
    tables: dict[str, list[Row]] = {"centres": [], "performance": []}
    for question in questions:
        scorers = [Scorer(own, question) for own in samples]
        keys = scorers[0].keys(name, VALIDATION)
        whole = Scorer(sample, question)
        overrides = list_group_overrides(scorers, whole, members.values())
        for metric in CORE_METRICS:
            scored: list[tuple[Scorer, Estimate]] = []
            for centre, scorer, own, override in zip(
                members, scorers, runs, overrides, strict=True
            ):
                row: Row = {
                    "note": scorer.reason or "not scored: the fit without this centre failed"
                }
                if own is not None and not scorer.reason:
                    scored.append((scorer, scorer.estimate(own, metric)))
                    row = describe(scored[-1][1])
                tables["centres"].append(
                    keys | {"centre": centre, "metric": metric} | scorer.counts | row | override
                )
            for pooled in _pool(metric, scored, len(members)):
                # The sample's counts minus the pooled ones are those of the unscored centres.
                if any(overrides) and 0 < pooled["patients"] < whole.counts["patients"]:
                    pooled |= whole.counts | {
                        "note": f"{pooled['note']}; counts are of all centres"
                    }
                tables["performance"].append(keys | pooled)
    return tables | {"refits": [{"model": name, "validation": VALIDATION} | tally]}


def _pool(metric: str, scored: Sequence[tuple[Scorer, Estimate]], n_centres: int) -> Iterator[Row]:
    row: Row = {"metric": metric, "patients": 0, "events": 0}
    note = "not scored: fewer than two centres could be scored"
    if len(scored) > 1:
        values, errors = np.array([(own.value, own.standard_error) for _, own in scored]).T
        pooled = metrics.pool_estimates(values, errors, _SCALES.get(metric, "identity"))
        used = [scorer for (scorer, _), is_used in zip(scored, pooled.used, strict=True) if is_used]
        if len(used) > 1:
            row |= {"estimate": pooled.value, "lower": pooled.lower, "upper": pooled.upper}
            row |= {
                key: sum(scorer.counts[key] for scorer in used) for key in ("patients", "events")
            }
            note = f"pooled over {len(used)} of {n_centres} centres; I² {pooled.i2:.0%}"
    yield row | {"note": note}
