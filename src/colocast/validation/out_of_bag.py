"""The out-of-bag bootstrap: each refit is scored on the patients that its resample omits.

Optimism correction scores a refit on the whole cohort, 63% of which it was fitted to. For a model
that overfits its training patients, that leaves much of the optimism in the corrected score.
"""

from collections.abc import Iterator

import numpy as np

from colocast.core.sample import Sample
from colocast.data.questions import Question
from colocast.metrics import Estimate
from colocast.numerics.arrays import Floats, Ints
from colocast.validation.population import Population
from colocast.validation.predictions import Predictions
from colocast.validation.scoring import CORE_METRICS, Row, Scorer, describe


def score_out_of_bag(
    sample: Sample,
    question: Question,
    population: Population,
    predictions: Predictions,
    drawn_indices: Ints,
) -> Floats:
    """Return the value and variance of each of `CORE_METRICS`, shape (2, metrics).

    `population` is that of the whole `sample`. Its censoring strata are kept, and the variance is
    scaled to its size.
    """
    indices = np.flatnonzero(np.bincount(drawn_indices, minlength=len(sample)) == 0)
    scores, omitted = np.full((2, len(CORE_METRICS)), np.nan), sample[indices]
    omitted_population = population.resample(omitted.outcome, question, indices)
    if omitted_population is None or omitted_population.labels.uncensored == 0:
        return scores
    scorer = Scorer(omitted, question, omitted_population)
    risks = scorer.risks(predictions[indices])[0]
    proportion = len(scorer.eligible) / len(population.eligible)
    for index, metric in enumerate(CORE_METRICS):
        estimate = scorer.measure(metric, risks)
        scores[:, index] = estimate.value, estimate.standard_error**2 * proportion
    return scores


def summarise_out_of_bag(scorer: Scorer, apparent: Predictions, scores: Floats) -> Iterator[Row]:
    """Yield each metric's mean over `scores`, shape (resamples, 2, metrics), and its interval."""
    for metric, (values, variances) in zip(CORE_METRICS, scores.transpose(2, 1, 0), strict=True):
        is_usable = np.isfinite(values) & np.isfinite(variances)
        values, variances = values[is_usable], variances[is_usable]
        if not len(values):
            yield {"usable_resamples": 0}
            continue
        # The Monte Carlo variance of the mean. One resample scores about 1/e of the patients.
        between = values.var(ddof=1) if len(values) > 1 else variances[0] * (np.e - 1)
        scale = scorer.estimate(apparent, metric)
        estimate = Estimate(
            float(values.mean()),
            float(np.sqrt(variances.mean() + between / len(values))),
            np.empty(0),
            scale.bounds,
            scale.log_scale,
        )
        yield describe(estimate) | {"usable_resamples": len(values)}
