"""A fitted Cox supermodel: its absolute risks, and what to distrust in them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from colocast.core.results import Effect, Note, Summary
from colocast.data.cohort import Cohort
from colocast.data.durations import Duration
from colocast.data.outcomes import name_causes
from colocast.data.schema import Schema
from colocast.features.design import MASKED_LEVELS, SPLINE_FORMULA, Block
from colocast.models.landmark import FittedLandmarkModel
from colocast.models.landmark_cox.effects import CauseFit, list_effects
from colocast.models.landmark_cox.equation import (
    ABSENT_LEVELS,
    EQUATION,
    POOLING,
    baseline_rows,
    coefficient_rows,
    list_interpolation_rows,
)
from colocast.models.landmark_cox.terms import Terms
from colocast.models.landmark_cox.uncertainty import Uncertainty
from colocast.models.notes import describe_rare_cause, describe_rare_values, input_labels
from colocast.numerics.absolute_risk import Hazards
from colocast.numerics.arrays import Bools, Floats
from colocast.numerics.intervals import logit_limits


@dataclass(frozen=True)
class FittedLandmarkCox(FittedLandmarkModel):
    """`fits` has an entry for each cause; `hazards` and `uncertainty`, for each landmark."""

    terms: Terms
    fits: tuple[CauseFit, ...]
    hazards: tuple[Hazards, ...]
    uncertainty: tuple[Uncertainty, ...] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        shapes = [own.pivots.shape for own in self.uncertainty]
        if shapes not in ([], [(len(self.causes), self.terms.width)] * len(self.hazards)):
            raise ValueError("the uncertainty does not match the model's terms")
        widths = [len(fit.coef) for fit in self.fits]
        causes = [hazards.jumps.shape[1] for hazards in self.hazards]
        n_causes, n_landmarks = len(self.causes), len(self.task.landmarks)
        if widths != [self.terms.width] * n_causes or causes != [n_causes] * n_landmarks:
            raise ValueError("the coefficients or baselines do not match the model's terms")
        if not self.fits[0].absent_levels.keys() <= set(self.inputs.names):
            raise ValueError("the model's levels do not match its predictors")

    def _incidence(self, values: Floats, position: int, days: Floats) -> Floats:
        matrix = self.terms.transform(values, self.task.landmarks[position].days)
        return self.hazards[position].incidence(self._log_ratios(matrix), days)

    def _limits(self, values: Floats, position: int, days: Floats, risks: Floats) -> Floats:
        if self.effective_patients is None:
            return super()._limits(values, position, days, risks)
        matrix = self.terms.transform(values, self.task.landmarks[position].days)
        errors = self.uncertainty[position].errors(
            matrix, self._log_ratios(matrix), risks, self.fits, self.hazards[position], days
        )
        return logit_limits(risks, errors, self.effective_patients[position, 0])

    def _log_ratios(self, matrix: Floats) -> Floats:
        # Not a matrix product: BLAS rounds a row differently according to its neighbours.
        return np.column_stack(
            [((matrix - fit.centre) * fit.coef).sum(axis=1) for fit in self.fits]
        )

    def notes(self, cohort: Cohort, landmark: Duration) -> list[Note]:
        notes, labels = super().notes(cohort, landmark), input_labels(self.inputs, cohort.schema)
        values = self.inputs.transform(cohort.as_of(landmark.days))
        absent = self.fits[0].absent_levels
        for cause, fit in zip(self.causes, self.fits, strict=True):
            for block, column in zip(self.terms.design.blocks, values.T, strict=True):
                shaky = self._shaky_values(block, fit)
                if cause == self.task.event and block.n_levels:
                    shaky[list(fit.sparse_levels[block.name])] = True
                shaky &= ~np.isin(np.arange(len(shaky)), absent.get(block.name, ()))
                if shaky.any():
                    patients = shaky[column.astype(int) if block.n_levels else [0] * len(column)]
                    label = labels[block.name]
                    text = f"too few events to estimate the effect of this patient's {label}"
                    notes.append(Note(text, patients, cause))
        return notes

    def _shaky_values(self, block: Block, fit: CauseFit) -> Bools:
        """For each level (or once, for a number), whether its effect rests on the prior."""
        if not fit.separated.any():
            return np.zeros(block.n_levels or 1, dtype=bool)
        main, interaction = self.terms.main(block.name), self.terms.interaction(block.name)
        parts = [terms for terms in (main, interaction) if terms]
        separated = np.any([fit.separated[terms] for terms in parts], axis=0).reshape(-1)
        if not block.n_levels:
            return np.array([separated.any()])
        # When every contrast runs upwards, it is the reference level that has no events.
        reference = any(np.all(fit.separated[terms] & (fit.coef[terms] > 0)) for terms in parts)
        return np.append(reference, separated)

    def effects(self, schema: Schema, refits: Sequence[FittedLandmarkCox]) -> tuple[Effect, ...]:
        return tuple(
            effect
            for place, cause in enumerate(self.causes)
            if self.fits[place].events
            for effect in list_effects(
                cause,
                [each.fits[place] for each in refits],
                self.terms,
                self.inputs,
                self.task.landmarks,
                schema,
            )
        )

    def _summary(self, schema: Schema) -> Summary:
        seen = {cause: fit for cause, fit in zip(self.causes, self.fits, strict=True) if fit.events}
        words = name_causes(schema, self.task)
        cautions = tuple(
            caution
            for cause, fit in seen.items()
            for caution in self._cautions(words[cause], fit, schema)
        )
        cautions += tuple(describe_rare_values(self.inputs, schema))
        tables = {
            "equation": list(
                coefficient_rows(self.causes, self.fits, self.terms, self.inputs, schema)
            ),
            "baseline": list(baseline_rows(self.causes, self.task.landmarks, self.hazards)),
        }
        equation = EQUATION
        if all(hazards.knots for hazards in self.hazards):
            equation += POOLING
            landmarks = self.task.landmarks
            tables["interpolation"] = list_interpolation_rows(self.causes, landmarks, self.hazards)
        equation += MASKED_LEVELS * bool(self.inputs.masked_levels)
        equation += ABSENT_LEVELS * any(
            set(levels) - set(self.inputs.masked_levels.get(name, ()))
            for name, levels in self.fits[0].absent_levels.items()
        )
        equation += SPLINE_FORMULA * any(block.knots for block in self.terms.design.blocks)
        effects = self.effects(schema, [self])
        return Summary("", cautions, effects, tables, self.terms.width, equation)

    def _cautions(self, cause: str, fit: CauseFit, schema: Schema) -> Iterator[str]:
        if fit.has_only_baseline:
            yield describe_rare_cause(cause)
            return
        labels, separated, aliased = input_labels(self.inputs, schema), [], []
        for block in self.terms.design.blocks:
            label, main = labels[block.name], self.terms.main(block.name)
            levels = schema.column(block.name).levels
            names = [f"{label} ({level})" for level in levels[1:]] or [label] * len(main)
            interaction = self.terms.interaction(block.name) or main
            terms = zip(names, main, interaction, strict=True)
            for level, (name, term, change) in enumerate(terms, 1):
                separated += [name] if fit.separated[[term, change]].any() else []
                if fit.aliased[term] and not self.inputs.is_rare_contrast(block.name, level):
                    aliased.append(name)
        if separated:
            yield (
                f"has too few events to estimate how {cause} depends on "
                f"{', '.join(dict.fromkeys(separated))}. This is separation: a weak prior keeps "
                "those estimates finite, and they are flagged."
            )
        if aliased:
            yield (
                f"leaves out {', '.join(dict.fromkeys(aliased))} for {cause}: constant, or "
                "determined by the other predictors."
            )
