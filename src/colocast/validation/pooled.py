"""Concordance pooled over landmarks: the published figure, which flatters any model."""

from collections.abc import Iterator, Mapping

import numpy as np

from colocast.core.resampling import derive_seed
from colocast.data.outcomes import Outcome
from colocast.data.questions import Question, Task
from colocast.metrics import harrell_c, label_outcomes
from colocast.numerics.arrays import Floats, Ints
from colocast.validation.predictions import Predictions
from colocast.validation.scoring import Row

# Keeps these seeds apart from those of the folds.
_STREAM = 1_000_005


def pooled_concordance(
    runs: Mapping[str, Predictions], outcome: Outcome, task: Task, resamples: int, seed: int
) -> Iterator[Row]:
    """Harrell's C on the rows of all landmarks, for each model and for the landmark alone.

    It rewards knowing that late landmarks have fewer events, which tells no two patients apart.
    Its limits are percentiles over `resamples` of the patients, who keep their rows and risks.
    """
    eligible = {
        Question(task.event, at, task.window): outcome.eligible(at) for at in task.landmarks
    }
    since = [outcome.since(landmark) for landmark in task.landmarks]
    days = np.concatenate([each.days for each in since])
    cause = np.concatenate([each.cause for each in since])
    patient = np.concatenate(list(eligible.values()))
    position = np.repeat(np.arange(len(since)), [len(each.days) for each in since])
    risks = [
        np.concatenate([run.risks[0, own, run.questions.index(q)] for q, own in eligible.items()])
        for run in runs.values()
    ]

    def score(rows: Ints, scores: list[Floats]) -> list[float]:
        labels = label_outcomes(days[rows], cause[rows], task.window.days)
        return [harrell_c(labels, own[rows]).value for own in scores]

    rows, n_patients = np.arange(len(patient)), len(outcome.days)
    alone, *pooled = score(rows, [1 / (1 + position), *risks])
    rng, resampled = np.random.default_rng(derive_seed(seed, _STREAM)), []
    for _ in range(resamples):
        copies = np.bincount(rng.integers(n_patients, size=n_patients), minlength=n_patients)
        resampled.append(score(np.repeat(rows, copies[patient]), risks))
    limits = np.nanpercentile(resampled, [2.5, 97.5], axis=0).T if resamples else None
    for place, (model, run) in enumerate(runs.items()):
        lower, upper = (np.nan, np.nan) if limits is None else limits[place]
        row = {"model": model, "validation": run.validation, "pooled_c": pooled[place]}
        yield row | {"landmark_alone": alone, "lower": lower, "upper": upper}
