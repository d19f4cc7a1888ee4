"""A fitted logistic model: its risks, and what to distrust in them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit

from colocast.core.contract import FittedYesOrNo
from colocast.core.results import Effect, Note, Row, Summary
from colocast.data.cohort import Cohort
from colocast.data.durations import Duration
from colocast.data.questions import NO_TIME, Question
from colocast.data.schema import Schema
from colocast.features.design import MASKED_LEVELS, SPLINE_FORMULA, Block, Design
from colocast.features.inputs import Inputs
from colocast.models.logistic.displays import nomogram_rows, spline_rows
from colocast.models.logistic.effects import Estimates, list_effects
from colocast.models.logistic.equation import EQUATION, equation_rows, write_equation
from colocast.models.notes import describe_rare_values, input_labels, input_notes
from colocast.numerics.arrays import Bools, Floats
from colocast.numerics.logistic_kernels import sum_terms
from colocast.numerics.privacy import MIN_GROUP_SIZE
from colocast.numerics.steps import Z_95
from colocast.numerics.stepwise import Selection
from colocast.numerics.suppression import is_small
from colocast.numerics.uniform_shrinkage import Shrinkage

_HEAVY_SHRINKAGE = 0.8
_ROWS_AT_A_TIME = 16_384


@dataclass(frozen=True)
class FittedLogistic(FittedYesOrNo):
    """`coef`, the intercept first, gives the risks. `estimates` is the fit before shrinkage.

    Attributes
    ----------
    offered_terms : int
        How many there were before selection.
    stepped : tuple of str
        The predictors whose odds ratio is for their column's `per`, and not between quartiles.
    ticks : dict
        Round values of each number, for the figures.
    """

    inputs: Inputs
    design: Design
    coef: Floats
    estimates: Estimates
    shrinkage: Shrinkage
    selection: Selection | None
    offered_terms: int
    stepped: tuple[str, ...]
    ticks: dict[str, tuple[float, ...]]

    def __post_init__(self) -> None:
        super().__post_init__()
        blocks, fit = self.design.blocks, self.estimates
        if [(b.name, b.n_levels) for b in blocks] != list(
            zip(self.inputs.names, self.inputs.n_levels, strict=True)
        ):
            raise ValueError("the model's terms do not match its predictors")
        if {self.coef.shape, fit.coef.shape} != {(1 + self.design.width,)}:
            raise ValueError("the coefficients do not match the model's terms")
        if not (np.isfinite(self.coef).all() and 0 <= self.shrinkage.factor <= 1):
            raise ValueError("a coefficient or the shrinkage factor is not a possible number")
        categories = {block.name for block in blocks if block.n_levels}
        listed = (fit.absent_levels, fit.pure_levels, fit.sparse_levels)
        if any(levels.keys() != categories for levels in listed) or not all(self.ticks.values()):
            raise ValueError("the model's tables do not match its predictors")
        for block in blocks:
            knots = np.array(block.knots)
            is_spline = len(knots) > 2 and (np.diff(knots) > 0).all()
            if not block.n_levels and (len(block.quartiles) != 3 or (len(knots) and not is_spline)):
                raise ValueError("a predictor's quartiles or knots are not possible")

    def needs(self, predictors: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(name for name in predictors if name in self.inputs.recipe.predictors)

    def predict_risk(self, cohort: Cohort, questions: Sequence[Question]) -> Floats:
        self.check_questions(questions)
        log_odds = [sum_terms(matrix, self.coef) for matrix in self._matrices(self._values(cohort))]
        return np.repeat(expit(np.concatenate(log_odds))[:, None], len(questions), axis=1)

    def predict_limits(self, cohort: Cohort, questions: Sequence[Question]) -> Floats:
        """The unshrunk error about the shrunk log odds, since shrinking trades error for bias."""
        self.check_questions(questions)
        values, parts = self._values(cohort), []
        for matrix in self._matrices(values):
            variance = np.zeros(len(matrix))
            for column, row in zip(matrix.T, self.estimates.covariance, strict=True):
                variance += column * sum_terms(matrix, row)
            reach = Z_95 * np.sqrt(np.maximum(variance, 0))
            parts.append(expit(sum_terms(matrix, self.coef) + np.array([-reach, reach])))
        limits = np.hstack(parts)
        return np.repeat(limits[:, :, None], len(questions), axis=2)

    def _values(self, cohort: Cohort) -> Floats:
        return self.inputs.transform(cohort.as_of(0))

    def _matrices(self, values: Floats) -> Iterator[Floats]:
        for first in range(0, max(len(values), 1), _ROWS_AT_A_TIME):
            yield self.design.with_intercept(values[first : first + _ROWS_AT_A_TIME])

    def notes(self, cohort: Cohort, landmark: Duration) -> list[Note]:
        fit, values = self.estimates, self._values(cohort)
        notes = input_notes(self.inputs, cohort.as_of(0), NO_TIME)
        labels = input_labels(self.inputs, cohort.schema)
        sparse = dict(self.inputs.having(fit.sparse_levels, values))
        for block, column in zip(self.design.blocks, values.T, strict=True):
            text = f"too few events to estimate the effect of this patient's {labels[block.name]}"
            separated = self._rests_on_firth(block, column)
            notes.append(Note(f"{text} (separation, so Firth's correction was used)", separated))
            if block.name in sparse:
                notes.append(Note(text, sparse[block.name] & ~separated))
        return notes

    def _rests_on_firth(self, block: Block, column: Floats) -> Bools:
        separated = self.estimates.separated[1:][self.design.terms[block.name]]
        if not block.n_levels:
            is_flag = block.name not in self.inputs.recipe.predictors
            return np.asarray(separated.any() & ((column > 0) | (not is_flag)))
        # Without a level of one outcome only, it is a combination of predictors that separates.
        pure = self.estimates.pure_levels[block.name]
        return np.isin(column, pure) if pure else np.full(len(column), separated.any())

    def effects(self, schema: Schema, refits: Sequence[FittedLogistic]) -> tuple[Effect, ...]:
        fits = [each.estimates for each in refits]
        return tuple(
            list_effects(self.task.event, fits, self.inputs, self.design, self.stepped, schema)
        )

    def equation(self, schema: Schema) -> dict[str, Any] | None:
        return write_equation(
            self.coef, self.inputs, self.design, self.estimates.absent_levels, schema
        )

    def summary(self, schema: Schema) -> Summary:
        equation, fit, design = self.equation(schema), self.estimates, self.design
        tables: dict[str, Iterable[Row]] = {
            "equation": equation_rows(equation) if equation else (),
            "selection": self._selection_rows(),
            "shrinkage": self._shrinkage_rows(),
            "knots": ({"predictor": b.name, "knot": at} for b in design.blocks for at in b.knots),
            "splines": spline_rows(fit, design, self.ticks),
            "nomogram": nomogram_rows(self.coef, fit, self.inputs, design, self.ticks, schema),
        }
        text = EQUATION + MASKED_LEVELS * bool(self.inputs.masked_levels)
        return Summary(
            " ".join(self._corrections()),
            tuple(self._cautions(schema)),
            self.effects(schema, [self]),
            {name: rows for name, own in tables.items() if (rows := list(own))},
            self.offered_terms,
            text + SPLINE_FORMULA * bool(equation["knots"]) if equation else "",
        )

    def _selection_rows(self) -> Iterator[Row]:
        if not (selection := self.selection):
            return
        nothing = dict.fromkeys(("chisq", "df", "p"), np.nan)
        yield {"action": "start", "predictor": "", **nothing, "aic": selection.first_aic}
        for step in selection.steps:
            action = "added" if step.variable in selection.kept else "dropped"
            test = {"chisq": step.chisq, "df": step.df, "p": step.p}
            yield {"action": action, "predictor": step.variable, **test, "aic": step.aic}

    def _shrinkage_rows(self) -> Iterator[Row]:
        if (own := self.shrinkage).resamples:
            yield {"factor": own.factor, "monte_carlo_error": own.error, "resamples": own.resamples}

    def _corrections(self) -> Iterator[str]:
        if self.estimates.separated.any():
            yield (
                "Because of separation, the likelihood was penalised by Firth's method, and the "
                "intercept re-estimated so that the mean prediction is the observed one."
            )
        if (own := self.shrinkage).resamples:
            yield (
                f"For predictions, the coefficients were multiplied by {own.factor:.3f} "
                f"(Monte-Carlo error {own.error:.3f}), the mean calibration slope of "
                f"{own.resamples} bootstrap "
                f"refits{' that each repeated the selection' * bool(self.selection)}, and the "
                "intercept was re-estimated. The odds ratios and their intervals are not shrunk."
            )

    def _cautions(self, schema: Schema) -> Iterator[str]:
        fit = self.estimates
        yield from describe_rare_values(self.inputs, schema)
        if is_small(fit.events) and self.offered_terms and not self.design.blocks:
            yield (
                f"uses no predictor, because under {MIN_GROUP_SIZE} patients had one of the two "
                "outcomes, so it gives every patient the same prediction."
            )
        elif self.selection and not self.selection.kept:
            yield "kept no predictor, so it gives every patient the same prediction."
        if self.shrinkage.factor < _HEAVY_SHRINKAGE:
            yield (
                f"was overfitted: its coefficients had to be shrunk by a factor of "
                f"{self.shrinkage.factor:.2f}, and its odds ratios, which are not, are too extreme."
            )
        separated, absent, aliased = [], [], []
        for block in self.design.blocks:
            label, own = schema.label(block.name), self.design.terms[block.name]
            levels = [f"{label} ({level})" for level in schema.column(block.name).levels]
            pure = [levels[at] for at in fit.pure_levels.get(block.name, ())]
            lacking = fit.absent_levels.get(block.name, ())
            masked = self.inputs.masked_levels.get(block.name, ())
            separated += pure or [label] * bool(fit.separated[1:][own].any())
            absent += [levels[index] for index in lacking if index not in masked]
            if block.name not in self.inputs.constants:
                aliased += [label] * bool(fit.aliased[1:][own].sum() > len(lacking))
        if separated:
            yield (
                f"has too few events to estimate the effect of {', '.join(separated)}. This is "
                "separation: Firth's correction keeps those estimates finite, and they are flagged."
            )
        if absent:
            yield f"saw no patient with {', '.join(absent)}, and has no estimate for such patients."
        if aliased:
            yield f"leaves out terms of {', '.join(aliased)}: constant, or determined by others."
