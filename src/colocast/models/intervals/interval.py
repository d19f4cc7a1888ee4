"""The 95% confidence interval of a risk, from the pilot model's posterior and the risk itself.

Refitting a model shows its variance but not its bias. The pilot's posterior instead locates the
true risk directly, whatever the model's error consists of. The pilot's own form may be wrong too,
which shows as a discrepancy between the two, so the discrepancy widens the interval.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit, ndtri

from colocast.core.contract import FittedModel
from colocast.core.results import Note
from colocast.data.cohort import Cohort
from colocast.data.questions import Question
from colocast.features.inputs import Inputs
from colocast.models.intervals.pilot import Pilot
from colocast.numerics.arrays import Floats

# The weight of the model's own logit risk in the interval's centre; the pilot has the rest.
_MODEL_WEIGHT = 0.4
# The variance includes half the squared discrepancy: partly the patient's, partly the cohort's.
_PATIENT_DISCREPANCY_WEIGHT, _COHORT_DISCREPANCY_WEIGHT = 0.1, 0.4
# Discrepancy beyond the pilot's own variance is evidence against the pilot's form, and counts more.
_EXCESS_DISCREPANCY_WEIGHT = 0.3
# Shrinkage understates the highest risks, so the 5% is split as 4% below and 1% above.
_LOWER_Z, _UPPER_Z = ndtri(0.96), ndtri(0.99)
# Each limit lies at least this many standard deviations from the model's risk.
_MIN_Z = 0.25
# The logit of a risk near 0 or 1 must not dominate the cohort's discrepancy.
_MAX_DISCREPANCY = 3.0

OMITTED_BIAS_CAUTION = (
    "was saved with confidence intervals that omit its bias, so they are too narrow. Refit it to "
    "get intervals that include the bias."
)
_OMITTED_BIAS_NOTE = "the confidence interval omits bias and is too narrow: refit the model"


@dataclass(frozen=True)
class RiskInterval:
    """What a fitted model stores to give intervals.

    Attributes
    ----------
    pilot : Pilot or None
        None if fitting it failed numerically. Every interval then runs from 0 to 1.
    rms_discrepancies : array, shape (landmarks, causes)
        The root mean square of `compute_discrepancies` over training patients, at the window.
    """

    pilot: Pilot | None
    rms_discrepancies: Floats

    def validate_shapes(self, model: FittedModel, inputs: Inputs) -> None:
        """Raise `ValueError` unless the interval was fitted for such a `model` and `inputs`."""
        shape = (len(model.task.landmarks), len(model.causes))
        if self.rms_discrepancies.shape != shape or not np.isfinite(self.rms_discrepancies).all():
            raise ValueError(f"rms_discrepancies must be finite, with shape {shape}.")
        if self.pilot is None:
            return
        grid = self.pilot.time_grid
        if (grid.covariates.shape[1] if grid else 1, len(self.pilot.regressions)) != shape:
            raise ValueError(f"The pilot must have {shape[0]} landmarks and {shape[1]} causes.")
        if tuple(self.pilot.basis.level_counts) != inputs.n_levels:
            raise ValueError(f"The pilot's level_counts must be {inputs.n_levels}.")

    def predict_with_limits(
        self, model: FittedModel, inputs: Inputs, cohort: Cohort, questions: Sequence[Question]
    ) -> Floats:
        """Return `model`'s risks, lower limits and upper limits, shape (3, patients, questions)."""
        at_window = [replace(question, horizon=model.task.window) for question in questions]
        distinct = list(dict.fromkeys([*questions, *at_window]))
        results = self._predict_separately(model, inputs, cohort, distinct)
        result = results[..., list(map(distinct.index, questions))]
        # A risk cannot fall with the horizon, so the window's upper limit bounds all earlier ones.
        result[2] = np.minimum(result[2], results[2][:, list(map(distinct.index, at_window))])
        return result

    def _predict_separately(
        self, model: FittedModel, inputs: Inputs, cohort: Cohort, questions: Sequence[Question]
    ) -> Floats:
        risks = model.predict_risk(cohort, questions)
        if self.pilot is None:
            return np.array([risks, np.zeros_like(risks), np.ones_like(risks)])
        means, sds = self.pilot.predict_logits(model, inputs, cohort, questions)
        rms_discrepancies = [
            sum(
                weight * self.rms_discrepancies[index, model.causes.index(question.event)]
                for index, weight in model.task.neighbours(question.landmark).items()
            )
            for question in questions
        ]
        return np.array([risks, *compute_limits(risks, means, sds, np.array(rms_discrepancies))])


def compute_discrepancies(risks: Floats, means: Floats) -> Floats:
    """Return the logit of `risks` minus the pilot's `means`, or 0 where that logit is infinite."""
    differences = np.nan_to_num(logit(risks) - means, posinf=0, neginf=0)
    return np.asarray(np.clip(differences, -_MAX_DISCREPANCY, _MAX_DISCREPANCY))


def compute_limits(risks: Floats, means: Floats, sds: Floats, rms_discrepancies: Floats) -> Floats:
    """Return the lower and upper limits, given the pilot's logit `means` and `sds`."""
    discrepancies, logits = compute_discrepancies(risks, means), logit(risks)
    centres = means + _MODEL_WEIGHT * discrepancies
    errors = np.sqrt(
        sds**2
        + _PATIENT_DISCREPANCY_WEIGHT * discrepancies**2
        + _COHORT_DISCREPANCY_WEIGHT * rms_discrepancies**2
        + _EXCESS_DISCREPANCY_WEIGHT * np.maximum(rms_discrepancies**2 - sds**2, 0)
    )
    lower = np.minimum(centres - _LOWER_Z * errors, logits - _MIN_Z * errors)
    upper = np.maximum(centres + _UPPER_Z * errors, logits + _MIN_Z * errors)
    return np.asarray(expit([lower, upper]))


def build_omitted_bias_note(cohort: Cohort) -> Note:
    """Return the note for a model of file format 3 or earlier, whose limits show only variance."""
    return Note(_OMITTED_BIAS_NOTE, np.ones(len(cohort), dtype=bool))
