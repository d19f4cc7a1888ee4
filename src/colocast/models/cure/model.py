"""The `multistate_cure` kind: its arguments, and the steps of fitting it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, model_validator

from colocast.core.contract import RiskModel
from colocast.data.cohort import Cohort
from colocast.data.outcomes import name_causes
from colocast.data.problems import list_values, suggest
from colocast.data.questions import Task
from colocast.data.schema import Schema
from colocast.data.settings import OneOrMore, Settings, Time
from colocast.errors import InputError
from colocast.features.design import Design, check_splines
from colocast.features.inputs import Inputs, Recipe
from colocast.models.cure.description import describe_fit
from colocast.models.cure.effects import Screened, screen
from colocast.models.cure.fitted import FittedCure
from colocast.models.cure.method import list_method_sentences
from colocast.models.cure.problem import MIN_COX_RECURRENCES, Problem, Solution
from colocast.models.cure.regularization import add_pseudo_death
from colocast.models.cure.states import YEAR
from colocast.models.cure.terms import Terms, count_terms
from colocast.models.predictors import recipe_flags
from colocast.numerics.cure import (
    PARTS,
    BaselineKind,
    CureParameters,
    CureSpec,
    DeathHazards,
    Histories,
)
from colocast.numerics.cure.follow_up import (
    MOST_SLOW,
    AtRisk,
    FollowUp,
    coarsen_count,
    recurs_slowly,
)
from colocast.numerics.cure.pooling import BaselinePooling
from colocast.numerics.threads import IN_TURN, Runner

_USUAL_SCREEN, _USUAL_RESAMPLES = 0.05, 200


class Parts(Settings):
    """The predictors of each part, if not the model's. `death` is without recurrence."""

    cure: OneOrMore[str] | None = None
    recurrence: OneOrMore[str] | None = None
    death: OneOrMore[str] | None = None
    death_if_cured: OneOrMore[str] | None = None
    death_if_not_cured: OneOrMore[str] | None = None
    death_after_recurrence: OneOrMore[str] | None = None

    def filled(self, usual: tuple[str, ...]) -> dict[str, tuple[str, ...]]:
        death = usual if self.death is None else self.death
        given = (
            (self.cure, usual),
            (self.recurrence, usual),
            (self.death_if_not_cured, death),
            (self.death_if_cured, death),
            (self.death_after_recurrence, usual),
        )
        return {
            part: tuple(dict.fromkeys(default if own is None else own))
            for part, (own, default) in zip(PARTS, given, strict=True)
        }


class MultistateCure(RiskModel):
    """A hidden state of being cured, with recurrence and death as semi-Markov transitions.

    Parameters
    ----------
    baseline : {"weibull", "cox"}
    death_hazards : {"same", "proportional", "same_baseline", "separate"}
        How death without recurrence differs between the cured and the others.
    cured_after : str, optional
        Those free of recurrence for longer count as cured.
    recurrence_time_effect : bool
        Whether the time to recurrence predicts death after it.
    parts : dict
        The keys of `Parts`.
    screen : bool or float
        Keep only predictors that, on their own, have a p under this in some part. True is 0.05.
    bootstrap : int, optional
        Resamples for the errors. By default, Weibull baselines use the Hessian, and Cox ones 200.
    recurrence : str, optional
        The event that is a recurrence, when death is predicted and several could be.
    """

    kind = "multistate_cure"
    title = "Multi-state cure model"
    assumes = "That some are cured; proportional hazards in each transition"
    read_through = "Odds and hazard ratios, state occupancy"
    fitted_type = FittedCure

    baseline: BaselineKind = "weibull"
    death_hazards: DeathHazards = "same"
    cured_after: Time | None = None
    recurrence_time_effect: bool = False
    parts: Parts = Parts()
    splines: dict[str, Annotated[int, Field(ge=3, le=7)]] = Field(default={})
    screen: Annotated[bool, Field(strict=True)] | Annotated[float, Field(gt=0, lt=1)] = False
    bootstrap: Annotated[int, Field(ge=20, le=10_000, strict=True)] | None = None
    recurrence: str | None = None

    @model_validator(mode="after")
    def _refuse_idle_arguments(self) -> Self:
        own = (self.parts.death_if_cured, self.parts.death_if_not_cured)
        if self.death_hazards in ("same", "proportional") and own != (None, None):
            raise ValueError(
                f'With `death_hazards = "{self.death_hazards}"`, both deaths without recurrence '
                "share their predictors. List them as `death` under `parts`."
            )
        if self.cured_after and not self.cured_after.days:
            raise ValueError("`cured_after` must be above zero.")
        return self

    def _by_part(self, task: Task) -> dict[str, tuple[str, ...]]:
        return self.parts.filled(super().predictor_names(task))

    def predictor_names(self, task: Task) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for own in self._by_part(task).values() for name in own))

    def check(self, schema: Schema, task: Task) -> None:
        names = self.predictor_names(task)
        if not names:
            super().check(schema, task)
        self._events(schema, task)
        check_splines(self.splines, names, schema)
        for name in names:
            column = schema.column(name)
            if column.known_from and not (column.known_after and not column.known_after.days):
                raise InputError(
                    f"Column '{name}' is known only later, and whether a patient is cured is "
                    "settled at time zero. Leave it out of this model's `predictors`; the model "
                    "reads a recurrence by itself."
                )

    def _events(self, schema: Schema, task: Task) -> tuple[str, str]:
        """The names of the recurrence and of death."""
        timed = {name: own for name, own in schema.events.items() if not own.is_yes_no}
        deaths = [name for name, own in timed.items() if own.terminal]
        others = [name for name in timed if name not in deaths]
        if not (task.timed and len(deaths) == 1 and others) or task.competing:
            raise InputError(
                f"`{self.kind}` needs a recurrence with a `time`, exactly one `terminal` event, "
                "`horizons`, and no `competing`. Several kinds of death can be one event, with a "
                "list of codes as its `value`."
            )
        options = [task.event] if task.event in others else others
        if self.recurrence is None and len(options) > 1:
            raise InputError(f"Say which of {list_values(options)} is meant, as `recurrence`.")
        if self.recurrence and self.recurrence not in options:
            raise InputError(
                f"`recurrence` names '{self.recurrence}'. {suggest(self.recurrence, options)}"
            )
        return self.recurrence or options[0], deaths[0]

    def fit(self, cohort: Cohort, task: Task, *, seed: int = 0, jobs: int = 1) -> FittedCure:
        self.check(cohort.schema, task)
        names = self.predictor_names(task)
        screening: tuple[Screened, ...] = ()
        problem = self._problem(cohort, task, self._terms(cohort, task, names))
        predicts_recurrence = task.event == self._events(cohort.schema, task)[0]
        term_count = count_terms(problem.terms, problem.spec, predicts_recurrence)
        if self.screen:
            screening = screen(problem, self._screen_level, cohort.schema)
            kept = tuple(own.predictor for own in screening if own.kept)
            problem = self._problem(cohort, task, self._terms(cohort, task, kept))
        return self._package(cohort, task, problem, problem.solve(), screening, term_count)

    def refit(self, fitted: FittedCure, cohort: Cohort, seed: int = 0, jobs: int = 1) -> FittedCure:
        problem = self._problem(cohort, fitted.task, fitted.terms)
        solution = problem.solve(fitted.parameters)
        return self._package(
            cohort, fitted.task, problem, solution, fitted.screening, fitted.candidate_term_count
        )

    def with_intervals(
        self, fitted: FittedCure, cohort: Cohort, seed: int = 0, run: Runner = IN_TURN
    ) -> FittedCure:
        problem = self._problem(cohort, fitted.task, fitted.terms)
        solution = problem.solve()
        spread = problem.spread(solution, fitted.resamples, seed, run)
        variants = _prepare_for_storage(spread.variants, problem, solution, fitted.task)
        return replace(fitted, spread=replace(spread, variants=variants))

    def describe(self, fitted: FittedCure, cohort: Cohort) -> dict[str, list[dict[str, Any]]]:
        return describe_fit(fitted, self._problem(cohort, fitted.task, fitted.terms), cohort)

    @property
    def _screen_level(self) -> float:
        return _USUAL_SCREEN if self.screen is True else self.screen

    def _terms(self, cohort: Cohort, task: Task, names: tuple[str, ...]) -> Terms:
        recipe = Recipe.of(cohort.schema, names)
        inputs = Inputs.learn(cohort, recipe, task.landmarks[:1])
        values = inputs.transform(cohort.as_of(0))
        design = Design.learn(inputs, values, self.splines)
        flags = recipe_flags(recipe)
        predictors = {
            part: (*(n for n in own if n in names), *(flags[n] for n in own if n in flags))
            for part, own in self._by_part(task).items()
        }
        terms = Terms(inputs, design, predictors, self.death_hazards != "same_baseline")
        return terms.fit_level_constraints(values)

    def _problem(self, cohort: Cohort, task: Task, terms: Terms) -> Problem:
        recurrence, death = (cohort.events[name] for name in self._events(cohort.schema, task))
        # A check for recurrence also shows that the patient was alive.
        end = np.maximum(death.days, recurrence.days)
        histories = Histories.from_days(recurrence.days, recurrence.happened, end, death.happened)
        cured_after = self.cured_after.days / YEAR if self.cured_after else None
        baseline = self.baseline if histories.recurred.sum() >= MIN_COX_RECURRENCES else "weibull"
        spec = CureSpec(baseline, self.death_hazards, cured_after, self.recurrence_time_effect)
        return Problem(terms, terms.matrix(cohort), histories, spec)

    def _package(
        self,
        cohort: Cohort,
        task: Task,
        problem: Problem,
        solution: Solution,
        screening: tuple[Screened, ...],
        candidate_term_count: int | None,
    ) -> FittedCure:
        recurrence, parameters = self._events(cohort.schema, task)[0], solution.fit.parameters
        if task.event != recurrence and not parameters.has_deaths_after_recurrence:
            raise InputError(
                f"Nobody died after {recurrence}, so the cure model cannot predict {task.event}. "
                f"Check that its `time` runs on past {recurrence}, or predict {recurrence}."
            )
        seen = problem.histories
        follow_up = FollowUp.of(seen, problem.spec.cured_after)
        slow = recurs_slowly(parameters, problem.matrix, follow_up.last_recurrence)
        return FittedCure(
            task=task,
            causes=tuple(name_causes(cohort.schema, task)),
            recurrence=recurrence,
            terms=problem.terms,
            spec=problem.spec,
            parameters=_prepare_for_storage([parameters], problem, solution, task)[0],
            aliased=solution.fit.aliased,
            separated=problem.separated_terms & ~solution.fit.aliased,
            sparse=problem.sparse_terms,
            follow_up=follow_up.coarsen(seen),
            event_free=AtRisk.of(np.where(seen.recurred, seen.check, seen.end)),
            after_recurrence=AtRisk.of(seen.gap[seen.recurred]),
            tells_cure=solution.is_cure_identified and bool(slow.mean() <= MOST_SLOW),
            slow_patients=coarsen_count(int(slow.sum())),
            screening=screening,
            moved_days=float(np.round(seen.moved_days.max(initial=0))),
            resamples=self.bootstrap or _USUAL_RESAMPLES * (problem.spec.baseline == "cox"),
            absent_levels=problem.terms.absent_levels(cohort),
            regularization=solution.regularization,
            candidate_term_count=candidate_term_count,
        )

    def describe_method(self, fitted: FittedCure) -> str:
        screen_level = self._screen_level if self.screen else None
        return " ".join(
            list_method_sentences(fitted, self.baseline, self.cured_after, screen_level)
        )


def _prepare_for_storage(
    estimates: Sequence[CureParameters], problem: Problem, solution: Solution, task: Task
) -> tuple[CureParameters, ...]:
    """Pool any Cox baselines, and replace a zero hazard of death without recurrence."""
    if problem.spec.baseline == "cox":
        landmarks, horizons = (
            [time.days for time in times] for times in (task.landmarks, task.horizons)
        )
        exact_times = np.add.outer(landmarks, [0, *horizons]).ravel() / YEAR
        pooling = BaselinePooling.from_fit(solution.fit.parameters, problem.histories, exact_times)
        estimates = [pooling.pool_parameters(parameters) for parameters in estimates]
    if solution.regularization.has_pseudo_death:
        person_years = float(problem.histories.check.sum())
        estimates = [add_pseudo_death(parameters, person_years) for parameters in estimates]
    return tuple(estimates)
