"""The `landmark_forest` kind: its arguments, and growing and tuning the forest."""

import math
from functools import partial
from itertools import chain
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from colocast.core.results import Row
from colocast.data.cohort import Cohort
from colocast.data.outcomes import competing_events, name_causes
from colocast.data.problems import suggest
from colocast.data.questions import Task
from colocast.data.schema import Schema
from colocast.data.settings import OneOrMore
from colocast.errors import InputError
from colocast.models.event_periods import list_horizon_edges, list_landmark_edges
from colocast.models.landmark import FittedLandmarkModel, LandmarkModel, Training
from colocast.models.landmark_forest.fitted import FittedLandmarkForest, with_landmark
from colocast.models.landmark_forest.importance import minimal_depths, permutation_importance
from colocast.models.landmark_forest.recalibration import Risks
from colocast.models.landmark_forest.tuning import OutOfBag, Trial, search
from colocast.numerics.arrays import Floats
from colocast.numerics.curve_timing import CurveTiming
from colocast.numerics.forest import (
    Forest,
    ForestRows,
    flatten_cause,
    grow_forest,
    predict_out_of_bag,
    prepare_rows,
)
from colocast.numerics.incidence import aalen_johansen
from colocast.numerics.step_pooling import find_pooling_edges

Grid = Annotated[OneOrMore[Annotated[int, Field(ge=1, strict=True)]], Field(min_length=1)]

_TUNING_TREES = 100
# A large cohort's limits, in patients: for tuning, for one tree, and for judging out of bag.
_MOST_TUNED_ON = 20_000
_MOST_IN_A_TREE = 50_000
_MOST_JUDGED = 100_000
_SMALLEST_LEAF = 10
_COMPETING_WEIGHT = 0.5
_PAPER_FEATURES = (5, 7, 9, 11, 13, 15)
_PAPER_LEAVES = (5, 10, 15, 20, 30, 40, 50)


class LandmarkForest(LandmarkModel):
    """One competing-risks forest for all landmarks, with the landmark offered at every split.

    Parameters
    ----------
    n_estimators : int
        Number of trees. Each is grown on a sample of patients, with all their rows.
    max_features, min_samples_leaf : int or sequence of int, optional
        Predictors tried at a split, and the fewest stacked rows in a leaf. A sequence is a grid
        to tune over; by default the grid follows the size of the data.
    max_cuts : int
        Random cut points tried on a number. Given all of them, noise wins splits by luck.
    sample_fraction : float
        The share of patients that a tree draws, without replacement. Left unset, it is half, up
        to 50,000 patients.
    split_rule : {"logrank", "gray"}
        Split on the cause-specific hazards, or on the cumulative incidences.
    cause_weights : dict, optional
        Each event's weight in the split score. An event that is left out has weight 0. By
        default a competing event counts half as much as the predicted one.
    recalibrate : bool
        Correct the level and spread of the risks at each landmark, out of bag.
    tune : {"brier", "concordance"}
        The out-of-bag error to minimise.
    grid : {"auto", "paper"}
        "paper" tunes over the published ranges: 5 to 15 predictors, and leaves of 5 to 50.
    """

    kind = "landmark_forest"
    title = "Landmark forest"
    assumes = "No form: it finds curves and interactions"
    read_through = "Importance and minimal depth"
    fitted_type = FittedLandmarkForest
    memorises = True

    n_estimators: int = Field(default=300, ge=1, le=10_000, strict=True)
    max_features: Grid | None = None
    min_samples_leaf: Grid | None = None
    max_cuts: int = Field(default=1, ge=1, strict=True)
    sample_fraction: float = Field(default=0.5, gt=0, lt=1)
    split_rule: Literal["logrank", "gray"] = "logrank"
    cause_weights: dict[str, Annotated[float, Field(ge=0)]] | None = None
    recalibrate: bool = True
    tune: Literal["brier", "concordance"] = "brier"
    grid: Literal["auto", "paper"] = "auto"

    def check(self, schema: Schema, task: Task) -> None:
        super().check(schema, task)
        self._weights(schema, task)

    def refit(
        self, fitted: Any, cohort: Cohort, seed: int = 0, jobs: int = 1
    ) -> FittedLandmarkModel:
        chosen = fitted.trials[0]
        fixed = {
            "max_features": (chosen.max_features,),
            "min_samples_leaf": (chosen.min_samples_leaf,),
            "n_estimators": min(self.n_estimators, _TUNING_TREES),
        }
        return self.model_copy(update=fixed).fit(cohort, fitted.task, seed=seed, jobs=jobs)

    def describe(self, fitted: Any, cohort: Cohort) -> dict[str, list[dict[str, Any]]]:
        advice = (
            "lower `min_samples_leaf`, or add patients. A tree sees only some of them, and each "
            f"side of a split needs five patients and {fitted.trials[0].min_samples_leaf} rows."
        )
        return {} if fitted.forest.n_splits else {"advice": [{"advice": advice}]}

    def importance(
        self, fitted: Any, cohort: Cohort, seed: int = 0, jobs: int = 1
    ) -> dict[str, list[Row]]:
        training = Training.of(cohort, fitted.task, fitted.inputs)
        judged, kept = training.sample(_MOST_JUDGED, seed)
        rows, out_of_bag, chosen = _prepare(training), OutOfBag(judged), fitted.trials[0]
        judged_rows = rows.only(kept)

        def squared_errors(values: Floats) -> Floats:
            changed = judged_rows.with_features(with_landmark(values, judged.stack.landmark))
            window = [fitted.task.window.days]
            return out_of_bag.squared_errors(
                predict_out_of_bag(fitted.forest, changed, window, jobs)[:, :, 0]
            )

        depths: list[Row] = []
        for cause, weights in zip(fitted.causes, np.eye(len(fitted.causes)), strict=True):
            # Depth says something about a cause only in trees that were grown for that cause.
            forest = self._grow(
                rows,
                weights,
                _TUNING_TREES,
                chosen.max_features,
                chosen.min_samples_leaf,
                seed,
                jobs,
            )
            named = zip(fitted.inputs.names, minimal_depths(forest).tolist(), strict=False)
            depths += [{"event": cause, "predictor": name, "depth": depth} for name, depth in named]
        return {
            "importance": list(permutation_importance(judged, squared_errors, seed)),
            "minimal_depth": depths,
        }

    def _grow(
        self,
        rows: ForestRows,
        weights: Floats,
        n_estimators: int,
        max_features: int,
        min_samples_leaf: int,
        seed: int,
        jobs: int,
    ) -> Forest:
        return grow_forest(
            rows,
            n_estimators=n_estimators,
            max_features=max_features,
            min_samples_leaf=min_samples_leaf,
            max_cuts=self.max_cuts,
            sample_fraction=self._share(rows.n_patients),
            split_rule=self.split_rule,
            cause_weights=weights,
            always_try=(len(rows.n_levels) - 1,),
            seed=seed,
            jobs=jobs,
        )

    def _share(self, n_patients: int) -> float:
        if "sample_fraction" in self.model_fields_set:
            return self.sample_fraction
        return min(self.sample_fraction, _MOST_IN_A_TREE / n_patients)

    def _fit_stack(self, training: Training, seed: int, jobs: int) -> FittedLandmarkForest:
        rows = _prepare(training)
        weights = np.array(self._weights(training.cohort.schema, training.task))
        # Splits and leaves that followed the few patients with a rare cause would locate them.
        stack = training.stack
        is_rare = np.array([stack.is_rare_cause(code) for code in range(1, len(weights) + 1)])
        if weights[~is_rare].any():
            weights[is_rare] = 0
        trials = self._tune(training, rows, weights, seed, jobs)
        best, recalibration = trials[0], None
        forest = self._grow(
            rows, weights, self.n_estimators, best.max_features, best.min_samples_leaf, seed, jobs
        )
        for index in np.flatnonzero(is_rare).tolist():
            average = aalen_johansen(stack.days, stack.cause, len(weights)).at(forest.grid)
            forest = flatten_cause(forest, index, average[:, index])
        if self.recalibrate and forest.n_splits > 0:
            judged, kept = training.sample(_MOST_JUDGED, seed)
            risks = self._out_of_bag(forest, rows.only(kept), training.task, jobs)
            recalibration = OutOfBag(judged).recalibration(risks)
        return FittedLandmarkForest(
            **training.shared_state(),
            forest=forest,
            recalibration=recalibration,
            trials=tuple(trials),
            timings=_fit_timings(training),
        )

    def _tune(
        self, training: Training, rows: ForestRows, weights: Floats, seed: int, jobs: int
    ) -> list[Trial]:
        sample = training.sample(_MOST_TUNED_ON, seed)[0]
        features = self._feature_grid(len(sample.inputs.names))
        leaves = self._leaf_grid(len(sample.stack.days))
        if len(features) * len(leaves) == 1:
            return [Trial(features[0], leaves[0], None)]
        rows, out_of_bag = rows if sample is training else _prepare(sample), OutOfBag(sample)
        grow = partial(self._grow, rows, weights, _TUNING_TREES, seed=seed, jobs=jobs)

        def try_out(max_features: int, min_samples_leaf: int) -> float:
            risks = self._out_of_bag(grow(max_features, min_samples_leaf), rows, sample.task, jobs)
            return out_of_bag.error(risks, self.tune, self.recalibrate)

        stop_early = self.min_samples_leaf is None and self.grid == "auto"
        return search(try_out, features, leaves, stop_early=stop_early)

    def _out_of_bag(self, forest: Forest, rows: ForestRows, task: Task, jobs: int) -> Risks:
        horizons = [horizon.days for horizon in task.horizons]
        own = first = predict_out_of_bag(forest, rows, horizons, jobs)
        if self.recalibrate and len(task.landmarks) > 1:
            at_first = rows.with_lowest(len(rows.n_levels) - 1)
            first = predict_out_of_bag(forest, at_first, horizons[-1:], jobs)
        return Risks(own, first[:, :, -1])

    def _feature_grid(self, n_predictors: int) -> list[int]:
        root = math.ceil(math.sqrt(n_predictors))
        automatic = (math.ceil(root / 2), root, 2 * root)
        grid = self.max_features or (_PAPER_FEATURES if self.grid == "paper" else automatic)
        return sorted({max(1, min(tried, n_predictors)) for tried in grid})

    def _leaf_grid(self, n_rows: int) -> list[int]:
        """Largest first: large leaves are quick to grow, and win a tie."""
        doublings = int(math.log2(max(n_rows / 8 / _SMALLEST_LEAF, 1)))
        automatic = [_SMALLEST_LEAF * 2**step for step in range(doublings + 1)]
        grid = self.min_samples_leaf or (_PAPER_LEAVES if self.grid == "paper" else automatic)
        return sorted(set(grid), reverse=True)

    def _weights(self, schema: Schema, task: Task) -> list[float]:
        events, causes = competing_events(schema, task), list(name_causes(schema, task))
        if self.cause_weights is None:
            return [1.0] + [_COMPETING_WEIGHT] * (len(causes) - 1)
        weights = [0.0] * len(causes)
        for name, weight in self.cause_weights.items():
            if name not in (*events, *causes):
                raise InputError(
                    f"`cause_weights` names '{name}', which is not among the competing events. "
                    f"{suggest(name, events)}"
                )
            weights[(events if name in events else causes).index(name)] = weight
        if not any(weights):
            raise InputError("`cause_weights` must give at least one event a weight above 0.")
        return weights

    def describe_method(self, fitted: FittedLandmarkForest) -> str:
        trials = fitted.trials
        rule = {"logrank": "the log-rank statistic", "gray": "Gray's statistic"}[self.split_rule]
        error = {"brier": "Brier score", "concordance": "concordance error"}[self.tune]
        method = (
            f"A competing-risks forest of {self.n_estimators} trees was grown on the stacked "
            f"landmarks, each tree on a sample of whole patients. Splits maximised {rule} among "
            f"the landmark and {trials[0].max_features} of the predictors, drawn at random, and "
            f"leaves held at least {trials[0].min_samples_leaf} rows and five patients."
        )
        if len(trials) > 1:
            method += (
                f" These settings had the lowest {error}, of {len(trials)} tried, on patients whom "
                "the trees had not seen; every training fold made its own choice."
            )
        if self.recalibrate:
            method += " Out-of-bag predictions also set the level and spread of its risks."
        return method + self._describe_limits(fitted.forest, len(trials) > 1)

    def _describe_limits(self, forest: Forest, is_tuned: bool) -> str:
        limits = []
        if is_tuned and forest.n_patients > _MOST_TUNED_ON:
            limits.append(f"the settings were tried on a random {_MOST_TUNED_ON:,} patients")
        if forest.patients_per_tree < self.sample_fraction * forest.n_patients - 1:
            limits.append(f"each tree drew its own {forest.patients_per_tree:,} patients")
        if forest.n_patients > _MOST_JUDGED:
            limits.append(
                "any recalibration and permutation importance used a random "
                f"{_MOST_JUDGED:,} patients"
            )
        return f" As the cohort is large, {'; '.join(limits)}." if limits else ""


def _prepare(training: Training) -> ForestRows:
    stack, task = training.stack, training.task
    return prepare_rows(
        chain(map(stack.column, range(len(training.inputs.names))), [stack.landmark.astype(float)]),
        stack.days,
        stack.cause,
        patient=stack.patient,
        n_causes=len(training.outcome.causes),
        n_levels=np.array([*training.inputs.n_levels, 0]),
        exact_times=[horizon.days for horizon in task.horizons],
        horizon=task.window.days,
        # A leaf has few events, so any finer grid would date them.
        grid_size=0,
        avoid_narrow_gaps=True,
    )


def _fit_timings(training: Training) -> tuple[tuple[CurveTiming, ...], ...]:
    """Return the timing of each cause's hazard, for each landmark."""
    stack, task = training.stack, training.task
    horizon_edges = list_horizon_edges(task)
    timings: list[list[CurveTiming]] = [[] for _ in task.landmarks]
    for code in range(1, len(training.outcome.causes) + 1):
        for index, candidate_edges in enumerate(list_landmark_edges(stack, task, code)):
            rows = stack.landmark == index
            event_times = stack.days[rows & (stack.cause == code)]
            knots = find_pooling_edges(event_times, horizon_edges, candidate_edges=candidate_edges)
            timings[index].append(
                CurveTiming.fit(event_times, stack.days[rows], knots, horizon_edges)
            )
    return tuple(map(tuple, timings))
