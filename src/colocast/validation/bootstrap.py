"""Bootstrap validation, which repeats every modelling step, and prediction instability."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from colocast.core.contract import RiskModel
from colocast.core.resampling import derive_seed
from colocast.core.sample import Sample
from colocast.core.work import Workers
from colocast.data.questions import Task
from colocast.numerics.arrays import Floats
from colocast.validation.out_of_bag import score_out_of_bag, summarise_out_of_bag
from colocast.validation.population import select_population
from colocast.validation.predictions import Predictions
from colocast.validation.refits import attempt_all
from colocast.validation.scoring import CORE_METRICS, Row, Scorer, describe

# Keeps these seeds apart from those of the folds.
_STREAM = 1_000_002
_MOST_WATCHED = 2000
_MOST_BANDS = 20
_FEWEST_IN_A_BAND = 5


def bootstrap(
    name: str,
    model: RiskModel,
    sample: Sample,
    task: Task,
    apparent: Predictions,
    resamples: int,
    seed: int,
    workers: Workers,
) -> dict[str, list[Row]]:
    """Rows for the tables of performance, instability and refits, on the task's own event.

    A model that `memorises` gets the out-of-bag estimate, and any other an optimism correction.
    """
    every = task.questions((task.event,))
    populations = {q: select_population(sample, q) for q in every if q in apparent.questions}
    asked = [Scorer(sample, *item) for item in populations.items()]
    scorers = [scorer for scorer in asked if not scorer.reason]
    questions = [scorer.question for scorer in scorers]
    shortcut = model.resampler(sample.cohort, task)

    def refit(number: int, jobs: int) -> tuple[Floats, list[Floats]]:
        own_seed = derive_seed(seed, _STREAM, number)
        drawn = np.random.default_rng(own_seed).integers(len(sample), size=len(sample))
        if shortcut:
            run = Predictions("bootstrap", tuple(every), shortcut(drawn, own_seed)[None])
        else:
            fitted = model.fit(sample.cohort[drawn], task, seed=own_seed, jobs=jobs)
            run = Predictions.of("bootstrap", fitted, sample.cohort, questions)
        scores = [
            score_out_of_bag(sample, scorer.question, populations[scorer.question], run, drawn)
            if model.memorises
            else scorer.optimism(run, drawn)
            for scorer in scorers
        ]
        return np.array(scores), [_watched(scorer.risks(run)[0]) for scorer in scorers]

    pieces = [partial(refit, number) for number in range(resamples if scorers else 0)]
    attempts, tally = attempt_all(workers, f"Bootstrapping {name}", pieces)
    refits = [each for each in attempts if each is not None]
    tables: dict[str, list[Row]] = {"performance": [], "instability": []}
    for scorer in asked:
        keys = scorer.keys(name, "bootstrap")
        if scorer.reason:
            tables["performance"] += [
                row | keys for row in scorer.rows(name, apparent, CORE_METRICS)
            ]
            continue
        place = scorers.index(scorer)
        rows: list[Row] = [{"usable_resamples": 0}] * len(CORE_METRICS)
        if refits:
            summarise = summarise_out_of_bag if model.memorises else _correct_optimism
            rows = list(
                summarise(scorer, apparent, np.array([scores[place] for scores, _ in refits]))
            )
        notes = [scorer.note, "out-of-bag estimate" * model.memorises]
        tables["performance"] += [
            keys | scorer.counts | {"metric": metric} | _add_note(row, resamples, notes)
            for metric, row in zip(CORE_METRICS, rows, strict=True)
        ]
        if refits:
            risks = np.array([watched[place] for _, watched in refits])
            bands = _instability(_watched(scorer.risks(apparent)[0]), risks)
            tables["instability"] += [keys | row for row in bands]
    return tables | {"refits": [{"model": name, "validation": "bootstrap"} | tally]}


def _watched(risks: Floats) -> Floats:
    return risks[:: -(-len(risks) // _MOST_WATCHED)].copy()


def _correct_optimism(scorer: Scorer, apparent: Predictions, optimisms: Floats) -> Iterator[Row]:
    """Yield each apparent value and its interval, both moved by the mean optimism."""
    for metric, values in zip(CORE_METRICS, optimisms.T, strict=True):
        usable, estimate = values[np.isfinite(values)], scorer.estimate(apparent, metric)
        row = describe(estimate)
        if len(usable) and "estimate" in row:
            for key in ("estimate", "lower", "upper"):
                row[key] = float(np.clip(row[key] - usable.mean(), *estimate.bounds))
        yield row | {"usable_resamples": len(usable)}


def _add_note(row: Row, resamples: int, notes: list[str]) -> Row:
    """Replace `usable_resamples` by a note, and withhold an estimate from under half of them."""
    row = dict(row)
    usable_count = row.pop("usable_resamples")
    if 2 * usable_count < resamples:
        return {"note": f"not scored: only {usable_count} of {resamples} resamples could be used"}
    if "estimate" not in row:
        return row
    failures = f"from {usable_count} of {resamples} resamples; the rest failed"
    return row | {"note": "; ".join(filter(None, [*notes, failures * (usable_count < resamples)]))}


def _instability(original: Floats, resampled: Floats) -> Iterator[Row]:
    """How far the resampled models' risks stray, for bands of patients with like original risks."""
    n_bands = max(min(_MOST_BANDS, len(original) // _FEWEST_IN_A_BAND), 1)
    for band in np.array_split(np.argsort(original, kind="stable"), n_bands):
        changes, middle = resampled[:, band] - original[band], float(original[band].mean())
        lower, upper = np.clip(middle + np.quantile(changes, [0.025, 0.975]), 0, 1)
        spread = {"lower": lower, "upper": upper, "mean_absolute_change": np.abs(changes).mean()}
        yield {"predicted": middle, **spread, "patients": len(band)}
