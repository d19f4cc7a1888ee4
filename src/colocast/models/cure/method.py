"""The Methods paragraph of a fitted cure model."""

from collections.abc import Iterator

from colocast.data.durations import Duration
from colocast.models.cure.fitted import FittedCure
from colocast.models.cure.notes import format_patient_count
from colocast.models.cure.problem import MIN_COX_RECURRENCES
from colocast.models.cure.regularization import EFFECT_SD
from colocast.numerics.cure import BaselineKind, PiecewiseHazard, Weibull
from colocast.numerics.cure.histories import describe_move
from colocast.numerics.privacy import MIN_GROUP_SIZE

_DEATH_HAZARDS = {
    "same": "was the same whether or not a patient was cured",
    "proportional": "differed by a constant factor between cured patients and the others",
    "same_baseline": "had one baseline, with other coefficients for cured patients",
    "separate": "had its own baseline and coefficients for cured patients",
}


def list_method_sentences(
    fitted: FittedCure,
    requested_baseline: BaselineKind,
    cured_after: Duration | None,
    screen_level: float | None,
) -> Iterator[str]:
    follow_up, spec = fitted.follow_up, fitted.spec
    how = "Weibull baselines, by maximum likelihood"
    if spec.baseline == "cox":
        how = "Cox baselines, by accelerated EM with Breslow's method for ties"
    yield (
        "A logistic model of being cured was fitted jointly with proportional-hazards models "
        "of recurrence, of death without it and of death after it, on a clock that restarts at "
        f"recurrence. They had {how}. The hazard of death without recurrence "
        f"{_DEATH_HAZARDS[spec.death_hazards]}."
    )
    if spec.baseline != requested_baseline:
        yield f"Cox baselines were not used, because they need {MIN_COX_RECURRENCES} recurrences."
    yield from _describe_estimation(fitted)
    limits = [cured_after.words] if cured_after else []
    if limits := limits + ["the last recurrence"] * (spec.baseline == "cox"):
        yield (
            f"Patients free of recurrence beyond {' or '.join(limits)} counted as cured in "
            "the fit. That rule does not bind a predicted chance of cure."
        )
    if spec.recurrence_time_effect:
        yield "The time to recurrence was a predictor of death after it."
    if screen_level:
        yield (
            "A predictor was kept if, alone and with Weibull baselines, it had a p under "
            f"{screen_level:g} in any part. The intervals take no account of that choice."
        )
    if follow_up.unequal:
        yield (
            f"For {format_patient_count(follow_up.unequal)} followed beyond their last check, the "
            "likelihood was integrated over a recurrence that was not seen."
        )
    if follow_up.moved_recurrences:
        yield (
            f"In {format_patient_count(follow_up.moved_recurrences)}, a recurrence on the day of "
            f"death or last contact was moved {describe_move(fitted.moved_days)} earlier."
        )
    if follow_up.moved_from_zero:
        yield (
            f"In {format_patient_count(follow_up.moved_from_zero)}, an event at time zero was "
            f"moved {describe_move(fitted.moved_days)} later."
        )
    source = f"{fitted.resamples:,} bootstrap resamples" if fitted.resamples else "the Hessian"
    yield f"Standard errors came from {source}."


def _describe_estimation(fitted: FittedCure) -> Iterator[str]:
    baselines, regularization = fitted.parameters.baselines, fitted.get_regularization()
    if isinstance(baselines[0], PiecewiseHazard):
        yield "Each baseline was then pooled over periods, so that it discloses no event time."
    if any(isinstance(b, Weibull) and b.shape == 1 and not b.is_zero for b in baselines):
        yield "A transition with events at under three times had a constant baseline hazard."
    if regularization.shrunk_terms.any() or regularization.shrunk_parts.any():
        yield (
            "Estimates that the data did not determine were posterior modes under weakly "
            f"informative normal priors (standard deviation {EFFECT_SD:g} for a log ratio)."
        )
    if regularization.omitted_terms.any():
        yield (
            f"A transition with under {MIN_GROUP_SIZE} events had no predictors, and a level "
            "with no patient at risk of a transition had no effect on it; the confidence "
            "intervals allow for the omitted effects."
        )
    if regularization.has_pseudo_death:
        yield "With no death without recurrence, its hazard was that of half a death."
