"""The contract that every kind of model meets, and all that the rest of the package knows of it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self, cast

import numpy as np

from colocast.core.results import Curves, Effect, Note, Row, Summary
from colocast.data.cohort import Cohort
from colocast.data.durations import Duration
from colocast.data.problems import suggest
from colocast.data.questions import NO_TIME, Question, Task
from colocast.data.schema import Column, Schema
from colocast.data.settings import OneOrMore, Settings
from colocast.errors import InputError
from colocast.numerics.arrays import Floats, Ints
from colocast.numerics.threads import IN_TURN, Runner


@dataclass(frozen=True)
class FittedModel(ABC):
    """Everything that a model has learned. Its fields are its saved state.

    They may be arrays, plain values, settings and dataclasses of these, and never patient rows.
    """

    task: Task
    causes: tuple[str, ...]

    @abstractmethod
    def predict_risk(self, cohort: Cohort, questions: Sequence[Question]) -> Floats:
        """Risks, shape (patients, questions), from what was known at each question's landmark."""

    def predict_limits(self, cohort: Cohort, questions: Sequence[Question]) -> Floats:
        """Each risk's 95% limits, shape (2, patients, questions); NaN if they are not known."""
        return np.full((2, len(cohort), len(questions)), np.nan)

    def predict_with_limits(self, cohort: Cohort, questions: Sequence[Question]) -> Floats:
        """The risks and then their limits, shape (3, patients, questions), to share any work."""
        risks = self.predict_risk(cohort, questions)
        return np.array([risks, *self.predict_limits(cohort, questions)])

    @abstractmethod
    def predict_curves(self, cohort: Cohort, landmark: Duration) -> Curves:
        """How each patient's risks grow over the time after `landmark`."""

    def predict_trajectories(self, cohort: Cohort, landmark: Duration) -> dict[str, Curves]:
        """Each modelled marker's course from time zero: `fitted`, `lower` and `upper`."""
        return {}

    @property
    def original(self) -> FittedModel:
        """The model as its kind fitted it, without any later update."""
        return self

    @property
    def history(self) -> tuple[str, ...]:
        """The events that it reads from a patient's record, as far as each landmark."""
        return ()

    def predict_states(self, cohort: Cohort, landmark: Duration, days: Floats) -> Curves:
        """All that it can say of patients alive at `landmark`, given their history, with limits."""
        raise InputError("Only a `multistate_cure` model has states, and only before any update.")

    def state_notes(self, cohort: Cohort, landmark: Duration) -> list[Note]:
        """As `notes`, for `predict_states`. A note's `event` is then one of its names."""
        return self.notes(cohort, landmark)

    @abstractmethod
    def notes(self, cohort: Cohort, landmark: Duration) -> list[Note]:
        """What a reader must know about these patients' risks, such as a value filled in."""

    @abstractmethod
    def summary(self, schema: Schema) -> Summary:
        """What was fitted, as plain tables and sentences."""

    def needs(self, predictors: tuple[str, ...]) -> tuple[str, ...]:
        """Of the predictors that it was offered, those that it kept, and so needs of a patient."""
        return predictors

    def own_cutoff(self) -> float | None:
        """The risk above which it calls a patient positive, if it learned one."""
        return None

    def equation(self, schema: Schema) -> dict[str, Any] | None:
        """Itself as the keys of the `equation` kind, if it can be written so."""
        return None

    def effects(self, schema: Schema, refits: Sequence[Any]) -> tuple[Effect, ...]:
        """The effects, pooled over what `RiskModel.refit` gave on several imputed cohorts."""
        return ()


@dataclass(frozen=True)
class FittedYesOrNo(FittedModel):
    """A model that gives one risk, of a yes/no outcome, at time zero."""

    def __post_init__(self) -> None:
        if self.task.timed or self.causes != (self.task.event,):
            raise ValueError("this kind of model is for one yes/no outcome")

    def predict_curves(self, cohort: Cohort, landmark: Duration) -> Curves:
        risks = self.predict_risk(cohort, [Question(self.task.event, landmark, NO_TIME)])
        return Curves(self.causes, np.zeros(1), risks[:, :, None])

    def check_questions(self, questions: Sequence[Question]) -> None:
        for question in questions:
            if question.event not in self.causes:
                raise InputError(
                    f"The model does not cover '{question.event}'. "
                    f"{suggest(question.event, self.causes)}"
                )
            if question.landmark.days or question.horizon.days:
                raise InputError(
                    "This model gives one risk, of a yes/no outcome, at time zero. Leave out the "
                    "landmark and the horizon."
                )


@dataclass(frozen=True)
class Rivals:
    """Models, named in words, that a kind is always judged against; and sentences about them."""

    models: dict[str, RiskModel]
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class MarkerUse:
    """Some markers, with these features and, for the `whole_history`, the model's own too."""

    markers: tuple[str, ...]
    features: tuple[str, ...]
    whole_history: bool = False


class RiskModel(Settings):
    """The arguments of one kind of model. Fitting leaves them unchanged.

    All that is learned from data is learned inside `fit`, so validation, which only fits and
    predicts, cannot leak.

    Parameters
    ----------
    predictors : sequence of str, optional
        The columns to use, if not those of the task.
    """

    kind: ClassVar[str]
    title: ClassVar[str]
    # For the report's table of models: what it takes for granted, and what shows how it works.
    assumes: ClassVar[str]
    read_through: ClassVar[str]
    fitted_type: ClassVar[type[FittedModel]]
    # Whether it overfits its training patients, so that its bootstrap estimate must be out-of-bag.
    memorises: ClassVar[bool] = False
    # Whether it was made elsewhere, and so learns nothing from a study's outcomes.
    given: ClassVar[bool] = False

    predictors: OneOrMore[str] | None = None

    def resolve(self, models: Mapping[str, RiskModel]) -> Self:
        """Itself, with any of the study's other models that it names put in place."""
        return self

    def predictor_names(self, task: Task) -> tuple[str, ...]:
        names = task.predictors if self.predictors is None else self.predictors
        return tuple(dict.fromkeys(names))

    def column_rules(self, task: Task) -> dict[str, Column]:
        """How it needs particular columns to be read."""
        return {}

    def answers(self, task: Task, question: Question) -> bool:
        """Whether it predicts this, of the events and times within the task."""
        return True

    def marker_names(self, schema: Schema) -> tuple[str, ...]:
        """The repeated measurements that it uses."""
        return ()

    def with_markers(self, schema: Schema, task: Task, use: MarkerUse) -> Self:
        """Itself with another use of the markers, to measure what they add."""
        return self

    def rivals(self, schema: Schema, task: Task) -> Rivals | None:
        """What a study validates beside it, on the same folds, without being asked."""
        return None

    def check(self, schema: Schema, task: Task) -> None:
        """Refuse arguments that do not fit the data, before any time is spent on fitting."""
        if not (task.predictors or self.marker_names(schema)) and self.predictors is None:
            raise InputError("No predictors are named. List them as `predictors` under [predict].")

    def check_yes_or_no(self, schema: Schema, task: Task, instead: str) -> None:
        """Refuse what a yes/no kind cannot use. `instead` is its counterpart for timed events."""
        if task.timed:
            raise InputError(
                f"`{self.kind}` needs a yes/no outcome, and {task.event} is a time to an event. "
                f'Set `within = "30d"` (or another time) under [events.{task.event}], and remove '
                f"`landmarks` and `horizons` from [predict]; or use `{instead}`."
            )
        for name in self.predictor_names(task):
            if (after := schema.column(name).known_after) and after.days > 0:
                raise InputError(
                    f"Column '{name}' is known only from {after}, and `{self.kind}` predicts at "
                    "time zero. Remove it from this model's `predictors`."
                )

    def check_cohort(self, cohort: Cohort, task: Task) -> None:
        """Refuse what is a fault in a whole cohort, but that a fold may have by chance."""

    def resampler(self, cohort: Cohort, task: Task) -> Callable[[Ints, int], Floats] | None:
        """A shortcut for the bootstrap, if the kind can share work between resamples.

        From the drawn patients and a seed, it gives what `fit` on them and `predict_risk` for the
        whole cohort would, for each question on the task's event.
        """
        return None

    @abstractmethod
    def fit(self, cohort: Cohort, task: Task, *, seed: int = 0, jobs: int = 1) -> FittedModel:
        """Learn from the cohort. The result depends on `seed`, and never on `jobs`."""

    def refit(self, fitted: Any, cohort: Cohort, seed: int = 0, jobs: int = 1) -> FittedModel:
        """Fit to another cohort, keeping the terms or tuned settings of `fitted`."""
        return self.fit(cohort, fitted.task, seed=seed, jobs=jobs)

    def with_intervals(
        self, fitted: Any, cohort: Cohort, seed: int = 0, run: Runner = IN_TURN
    ) -> FittedModel:
        """`fitted`, with what `predict_limits` needs. Only a study's final model pays for this."""
        return cast(FittedModel, fitted)

    def describe_method(self, fitted: Any) -> str:
        """The opening of the Methods paragraph, for a kind whose wording needs its arguments."""
        return ""

    def summarize(self, fitted: FittedModel, schema: Schema) -> Summary:
        """`fitted.summary`, with `describe_method` at the start of its `method`."""
        summary = fitted.summary(schema)
        method = f"{self.describe_method(fitted.original)} {summary.method.strip()}"
        return replace(summary, method=method.strip())

    def describe(self, fitted: Any, cohort: Cohort) -> dict[str, list[dict[str, Any]]]:
        """More tables for the summary in a study's report, which need the training patients."""
        return {}

    def importance(
        self, fitted: Any, cohort: Cohort, seed: int = 0, jobs: int = 1
    ) -> dict[str, list[Row]]:
        """Tables that rank the predictors, for a kind that has no effect estimates to show."""
        return {}
