"""The patients on whom a question is scored, when censoring leaves some without positivity."""

from dataclasses import dataclass

import numpy as np

from colocast.core.sample import Sample
from colocast.data.outcomes import Outcome
from colocast.data.questions import Question
from colocast.numerics.arrays import Ints
from colocast.numerics.censoring import Labels
from colocast.numerics.positivity import get_max_exclusion
from colocast.numerics.privacy import MIN_GROUP_SIZE

RESTRICTION_PREFIX = "excludes patients with "
WITHHOLDING_PREFIX = "not scored: patients with "
_EXCLUDED = -1


@dataclass(frozen=True, eq=False)
class Population:
    """The scored patients' indices in a sample, and their labels.

    `strata` has the censoring stratum of every patient in the sample, or `_EXCLUDED`; it is None
    with a single censoring curve. `note` states a restriction, and `reason` forbids scoring.
    """

    eligible: Ints
    labels: Labels
    strata: Ints | None = None
    note: str = ""
    reason: str = ""

    def resample(self, outcome: Outcome, question: Question, drawn: Ints) -> Population | None:
        """Return the same strata in a bootstrap resample, whose `outcome` is that of `drawn`."""
        if self.strata is None:
            eligible, strata = outcome.eligible(question.landmark), None
        else:
            eligible = np.flatnonzero(self.strata[drawn] != _EXCLUDED)
            strata = self.strata[drawn][eligible]
        if not len(eligible):
            return None
        since = outcome[eligible].since(question.landmark)
        return Population(eligible, since.label_patients(question, strata))


def select_population(sample: Sample, question: Question) -> Population:
    """Return the patients at risk at the landmark, without the strata that lack positivity."""
    answer = sample.outcome.answer(question, sample.censoring)
    eligible, labels = answer.eligible, answer.labels
    if answer.strata is None or answer.is_supported is None:
        return Population(eligible, labels)
    is_excluded = ~answer.is_supported[answer.strata.codes]
    strata = np.full(len(sample), _EXCLUDED)
    strata[eligible[~is_excluded]] = answer.strata.codes[~is_excluded]
    if not is_excluded.any():
        return Population(eligible, labels, strata)
    if is_excluded.all():
        reason = "not scored: too few patients remain uncensored to the horizon"
        return Population(eligible, labels, reason=reason)
    if is_excluded.sum() < MIN_GROUP_SIZE:
        reason = (
            "not scored: a small `censoring_by` group is not followed to the horizon; merge the "
            "groups with short follow-up"
        )
        return Population(eligible, labels, reason=reason)
    since = sample.outcome.since(question.landmark)
    has_event = (since.cause == 1) & (since.days <= question.horizon.days)
    excluded = (
        f"{answer.strata.describe_strata(~answer.is_supported)} ({is_excluded.mean():.0%} of "
        "those at risk)"
    )
    if is_excluded.mean() > get_max_exclusion(since.days, has_event, is_excluded):
        reason = (
            f"{WITHHOLDING_PREFIX}{excluded} are censored before the horizon, and the others "
            "do not represent them; exclude them from the study, or shorten the horizon"
        )
        return Population(eligible, labels, reason=reason)
    labels = since[~is_excluded].label_patients(question, answer.strata.codes[~is_excluded])
    note = f"{RESTRICTION_PREFIX}{excluded}, who are censored before the horizon"
    return Population(eligible[~is_excluded], labels, strata, note)
