"""The `response_forest` kind: its arguments, and the steps of fitting it."""

import math
from dataclasses import replace
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from colocast.core.contract import RiskModel, Rivals
from colocast.core.resampling import derive_seed
from colocast.data.cohort import Cohort
from colocast.data.problems import suggest
from colocast.data.questions import Task
from colocast.data.schema import Schema
from colocast.data.settings import OneOrMore
from colocast.errors import InputError
from colocast.features.inputs import Inputs, Recipe
from colocast.models.predictors import check_names, recipe_flags, with_outcomes
from colocast.models.response_forest.calibration import tune
from colocast.models.response_forest.fitted import FittedResponseForest
from colocast.models.response_forest.search import Search, best_by_f1
from colocast.models.response_forest.training import Feature, Training, learn_inputs
from colocast.models.response_forest.volume import RankAlone
from colocast.numerics.small_trees import FEWEST_IN_A_LEAF, Trees
from colocast.numerics.threads import IN_TURN, Runner, one_blas_thread

_PAPER_LEVEL, _PAPER_GRID, _PAPER_FORESTS = 0.05, tuple(range(1, 11)), 500
_MANY_TREES = (500,)
_VOLUMES = ("study_mtv", "morph_vol_approx", "morph_volume")
_PAPER = "paper’s procedure"


def _screen(given: object) -> object:
    if isinstance(given, bool) or (isinstance(given, float) and 0 < given < 1):
        return given
    raise ValueError(f"Give true, false, or a p value between 0 and 1, not {given!r}.")


def _grid(given: tuple[int, ...]) -> tuple[int, ...]:
    if not given:
        raise ValueError("Give a number, or a list of numbers to choose among.")
    return tuple(sorted(set(given)))


_Splits = Annotated[OneOrMore[Annotated[int, Field(ge=1, le=200)]], AfterValidator(_grid)]
_Trees = Annotated[OneOrMore[Annotated[int, Field(ge=1, le=10_000)]], AfterValidator(_grid)]


class ResponseForest(RiskModel):
    """A forest of small trees on screened features, for a yes/no outcome such as a response.

    Parameters
    ----------
    n_estimators, max_splits : int or sequence of int
        The trees, and the most splits in each. A list is a grid. By default 1 to 10 splits, and
        500 trees or, in the paper's procedure, 1 to 10.
    screen : bool or float
        Keep the features whose own AUC differs from 0.5 with p under this level; true is 0.05.
    procedure : {"calibrated", "paper"}
        Choose and recalibrate by inner cross-validation; or choose by apparent scores.
    forests : int
        How many the paper's search grows for each number of splits and of trees.
    volume : str, optional
        The predictor that holds the tumour's volume, against which the forest is compared.
    compare : bool
        Whether a study also validates the forest's rivals.
    """

    kind = "response_forest"
    title = "Response forest"
    assumes = "Features that each show some effect alone"
    read_through = "Screening table, trees"
    fitted_type = FittedResponseForest
    memorises = True

    n_estimators: _Trees | None = None
    max_splits: _Splits = _PAPER_GRID
    screen: Annotated[bool | float, BeforeValidator(_screen)] = True
    procedure: Literal["calibrated", "paper"] = "calibrated"
    forests: int = Field(default=_PAPER_FORESTS, ge=2, le=100_000)
    volume: str | None = None
    compare: bool = True

    @model_validator(mode="after")
    def _refuse_idle_argument(self) -> Self:
        if self.volume is not None and not self.compare:
            raise ValueError("`volume` is only for the comparison, which `compare` turns off.")
        return self

    def check(self, schema: Schema, task: Task) -> None:
        if not self.predictor_names(task):
            raise InputError("No predictors are named. List them as `predictors` under [predict].")
        self.check_yes_or_no(schema, task, instead="landmark_forest")
        check_names(Recipe.of(schema, self.predictor_names(task)))
        numbers = self._numbers(schema, task)
        if self.volume is not None and self.volume not in numbers:
            raise InputError(
                f"`volume` names '{self.volume}', which is not a number among the predictors. "
                f"{suggest(self.volume, numbers)}"
            )

    def _numbers(self, schema: Schema, task: Task) -> list[str]:
        names = dict.fromkeys([*self.predictor_names(task), *task.predictors])
        return [name for name in names if not schema.column(name).levels]

    def rivals(self, schema: Schema, task: Task) -> Rivals | None:
        # Imported here because predicting does not need it.
        from colocast.models.logistic import Logistic

        if not self.compare:
            return None
        models: dict[str, RiskModel] = {}
        if self.procedure != "paper":
            # A number of trees that suits the default procedure is far outside the paper's.
            is_small = self.n_estimators and self.n_estimators[-1] <= _PAPER_GRID[-1]
            trees = self.n_estimators if is_small else None
            models[_PAPER] = self.model_copy(update={"procedure": "paper", "n_estimators": trees})
        # Shrinkage would leave the order of the patients as it is, and only that is compared.
        models["forward logistic"] = Logistic(
            predictors=self.predictor_names(task), select="forward", shrink=False
        )
        numbers = self._numbers(schema, task)
        if volume := self.volume or next((name for name in _VOLUMES if name in numbers), None):
            models["volume alone"] = RankAlone(column=volume)
            note = f"“Volume alone” is a logistic regression on the rank of {schema.label(volume)}."
        else:
            note = (
                "There is no comparison with tumour volume alone, because no predictor is called "
                f"{', '.join(_VOLUMES[:-1])} or {_VOLUMES[-1]}. Name its column as `volume`."
            )
        return Rivals(models, (note,))

    def fit(
        self, cohort: Cohort, task: Task, *, seed: int = 0, jobs: int = 1
    ) -> FittedResponseForest:
        self.check(cohort.schema, task)
        level = _PAPER_LEVEL if self.screen is True else self.screen or None
        own_seed, search, line = derive_seed(seed, 0), None, None
        with one_blas_thread():
            training = Training.learn(cohort, task, self.predictor_names(task))
            _check_size(training)
            grower = training.screened(level)
            if self.procedure == "paper":
                sizes = self.n_estimators or _PAPER_GRID
                search = Search.run(grower, self.max_splits, sizes, self.forests, own_seed)
                trees, cutoff = best_by_f1(grower, search, own_seed)
            else:
                sizes = self.n_estimators or _MANY_TREES
                tuned = tune(training, task, level, self.max_splits, sizes, derive_seed(seed, 1))
                trees = grower.grow(tuned.splits, tuned.trees, own_seed)
                line, cutoff = tuned.recalibration, tuned.cutoff
            inputs, features, trees = _only_used(training, task, trees)
        return FittedResponseForest(
            task=task,
            causes=(task.event,),
            inputs=inputs,
            features=features,
            trees=trees,
            screening=training.screening(level),
            cutoff=cutoff,
            rare_levels=_rare_levels(training.known, inputs),
            recalibration=line,
            search=search,
            split_candidate_count=math.ceil(math.sqrt(len(grower.kept))),
        )

    def refit(
        self, fitted: FittedResponseForest, cohort: Cohort, seed: int = 0, jobs: int = 1
    ) -> FittedResponseForest:
        """Only the limits are kept: the screen is much of what makes a risk uncertain."""
        limits = {"max_splits": (fitted.trees.n_splits,), "n_estimators": (len(fitted.trees),)}
        return self.model_copy(update=limits).fit(cohort, fitted.task, seed=seed)

    def with_intervals(
        self, fitted: FittedResponseForest, cohort: Cohort, seed: int = 0, run: Runner = IN_TURN
    ) -> FittedResponseForest:
        # Imported here because predicting does not need it.
        from colocast.models.intervals.fitting import fit_interval

        known, _ = with_outcomes(cohort, fitted.task)
        candidates = learn_inputs(known, fitted.task, self.predictor_names(fitted.task))
        interval = fit_interval(fitted, fitted.inputs, cohort, seed, run, candidates)
        return replace(fitted, interval=interval)


def _check_size(training: Training) -> None:
    # An inner fold must still leave enough of them for a leaf.
    if (size := len(training.grower.outcome)) < 2 * FEWEST_IN_A_LEAF:
        raise InputError(
            f"A response forest needs at least {2 * FEWEST_IN_A_LEAF} patients with a known "
            f"outcome, and there are {size}."
        )


def _only_used(
    training: Training, task: Task, trees: Trees
) -> tuple[Inputs, tuple[Feature, ...], Trees]:
    """A predictor that no tree splits on must not be needed, even to impute another."""
    features = tuple(training.features[place] for place in trees.used)
    inputs, columns = training.inputs, {feature.column for feature in features}
    flags = recipe_flags(inputs.recipe)
    names = tuple(name for name in inputs.recipe.predictors if {name, flags.get(name)} & columns)
    if names != inputs.recipe.predictors:
        inputs = learn_inputs(training.known, task, names)
    renumbered = np.searchsorted(trees.used, trees.feature).astype(np.int64)
    return inputs, features, replace(trees, feature=renumbered)


def _rare_levels(known: Cohort, inputs: Inputs) -> tuple[Feature, ...]:
    return tuple(
        Feature(name, level)
        for name, n_levels in zip(inputs.names, inputs.n_levels, strict=True)
        for level in range(n_levels)
        if len(np.unique(known.origin[known.values[name] == level])) < FEWEST_IN_A_LEAF
    )
