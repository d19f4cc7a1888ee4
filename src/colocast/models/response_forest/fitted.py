"""A fitted response forest: its risks, and what to distrust in them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from colocast.core.contract import FittedYesOrNo
from colocast.core.results import Note, Row, Summary
from colocast.data.cohort import Cohort
from colocast.data.durations import Duration
from colocast.data.problems import count
from colocast.data.questions import NO_TIME, Question
from colocast.data.schema import Schema
from colocast.features.inputs import Inputs, as_matrix
from colocast.models.intervals.interval import (
    OMITTED_BIAS_CAUTION,
    RiskInterval,
    build_omitted_bias_note,
)
from colocast.models.notes import input_notes
from colocast.models.response_forest.calibration import (
    INNER_FOLDS,
    INNER_REPEATS,
    LEAST_SLOPE,
    Recalibration,
)
from colocast.models.response_forest.search import Search
from colocast.models.response_forest.training import (
    Feature,
    Screening,
    feature_values,
    list_features,
)
from colocast.numerics.arrays import Floats
from colocast.numerics.intervals import wilson_limits
from colocast.numerics.small_trees import FEWEST_IN_A_LEAF, Trees

# A forest of up to the first is listed whole; of a larger one, the second.
_MOST_TREES_LISTED, _EXAMPLE_TREES = 10, 4


@dataclass(frozen=True)
class FittedResponseForest(FittedYesOrNo):
    """The paper's procedure leaves a `search`, and the default one a `recalibration`.

    Attributes
    ----------
    features : tuple of Feature
        Those that the trees split on, in the order by which they are numbered there.
    rare_levels : tuple of Feature
        The levels that too few training patients had to fill a leaf.
    effective_patients : float or None
        In files of format 3 and earlier, the sample size of Wilson intervals, which omit bias.
    split_candidate_count : int or None
        The features drawn at each split. None means the nearest integer to √(features kept).
    """

    inputs: Inputs
    features: tuple[Feature, ...]
    trees: Trees
    screening: Screening
    cutoff: float
    rare_levels: tuple[Feature, ...]
    recalibration: Recalibration | None = None
    search: Search | None = None
    effective_patients: float | None = None
    interval: RiskInterval | None = None
    split_candidate_count: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if (
            not set(self.features) <= set(list_features(self.inputs))
            or not {own.column for own in self.rare_levels} <= set(self.inputs.names)
            or self.trees.used.max(initial=-1) >= len(self.features)
        ):
            raise ValueError("the trees do not match the model's predictors")
        if (self.recalibration is None) == (self.search is None):
            raise ValueError("a response forest comes from exactly one procedure")
        size = self.effective_patients
        if not (0 <= self.cutoff <= 1 and (size is None or 0 < size < np.inf)):
            raise ValueError("the cut-off or the width of the limits is not a possible number")
        if self.interval:
            self.interval.validate_shapes(self, self.inputs)

    def needs(self, predictors: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(name for name in predictors if name in self.inputs.recipe.predictors)

    def own_cutoff(self) -> float:
        return self.cutoff

    def predict_risk(self, cohort: Cohort, questions: Sequence[Question]) -> Floats:
        self.check_questions(questions)
        return np.repeat(self._risks(self._shares(cohort))[:, None], len(questions), axis=1)

    def predict_limits(self, cohort: Cohort, questions: Sequence[Question]) -> Floats:
        self.check_questions(questions)
        if self.interval:
            return self.interval.predict_with_limits(self, self.inputs, cohort, questions)[1:]
        if self.effective_patients is None:
            return super().predict_limits(cohort, questions)
        shares = self._shares(cohort)
        limits = np.array(wilson_limits(self._risks(shares), self.effective_patients))
        if self.recalibration:
            limits = self.recalibration.widen(shares, limits)
        return np.repeat(limits[:, :, None], len(questions), axis=2)

    def _shares(self, cohort: Cohort) -> Floats:
        return self.trees.predict(feature_values(self.inputs, self.features, cohort.as_of(0)))

    def _risks(self, shares: Floats) -> Floats:
        return self.recalibration.apply(shares) if self.recalibration else shares

    @property
    def _lacks_skill(self) -> bool:
        return self.recalibration is not None and self.recalibration.slope <= LEAST_SLOPE

    def notes(self, cohort: Cohort, landmark: Duration) -> list[Note]:
        known, everyone = cohort.as_of(0), np.ones(len(cohort), dtype=bool)
        missing = np.isnan(as_matrix(known, self.inputs.recipe.predictors))
        text = "most predictors are missing, so this prediction says little about this patient"
        notes = [Note(text, 2 * missing.sum(axis=1) > missing.shape[1])]
        notes += input_notes(self.inputs, known, NO_TIME)
        for rare in self.rare_levels:
            if rare.level in self.inputs.masked_levels.get(rare.column, ()):
                continue
            label = cohort.schema.label(rare.column)
            text = f"under {FEWEST_IN_A_LEAF} training patients had this {label}"
            patients = known.values[rare.column] == rare.level
            notes.append(Note(f"{text}, so this prediction is that of other levels", patients))
        if self.search:
            text = "the forest was chosen by apparent scores and not recalibrated"
            notes.append(Note(f"{text}, so this prediction may be far too extreme", everyone))
        elif self._lacks_skill or not self.features:
            text = "the forest showed no skill in training, so this is about the average"
            notes.append(Note(text, everyone))
        return notes + [build_omitted_bias_note(cohort)] * (self.effective_patients is not None)

    def summary(self, schema: Schema) -> Summary:
        settings: Row = {
            "trees": len(self.trees),
            "max_splits": self.trees.n_splits,
            "features_used": len(self.features),
            "cutoff": self.cutoff,
        }
        if line := self.recalibration:
            settings |= {"recalibration_slope": line.slope}
        tables: dict[str, Iterable[Row]] = {
            "roc_screening": self.screening.rows(schema),
            "forest": [settings],
            "trees": self._node_rows(schema),
        }
        if search := self.search:
            tables["search"] = search.rows()
            tables |= {"search_anova": search.anova_rows(), "search_steps": search.step_rows()}
        return Summary(
            " ".join(self._method()),
            tuple(self._cautions()),
            tables={name: rows for name, own in tables.items() if (rows := list(own))},
            parameters=len(self.screening.features),
        )

    def _node_rows(self, schema: Schema) -> Iterator[Row]:
        """A patient goes `left` if at most `cut`, or if without the `level`. A leaf's is -1."""
        trees = self.trees
        for tree in range(len(trees) if len(trees) <= _MOST_TREES_LISTED else _EXAMPLE_TREES):
            splits = {int(node): at for at, node in enumerate(trees.node[tree]) if node >= 0}
            for node in range(2 * len(splits) + 1):
                rule: Row = {"predictor": "", "level": "", "cut": np.nan, "left": -1, "right": -1}
                if (at := splits.get(node)) is not None:
                    rule |= self.features[trees.feature[tree, at]].keys(schema)
                    rule["cut"] = np.nan if rule["level"] else float(f"{trees.cut[tree, at]:.15g}")
                    rule |= {"left": 2 * at + 1, "right": 2 * at + 2}
                share, patients = float(trees.share[tree, node]), int(trees.patients[tree, node])
                yield {"tree": tree + 1, "node": node, **rule, "share": share, "patients": patients}

    def _method(self) -> Iterator[str]:
        screening, kept = self.screening, int(self.screening.kept.sum())
        candidate_count = self.split_candidate_count or round(np.sqrt(kept))
        if screening.level is not None:
            yield (
                f"Each of {count(len(screening.p), 'feature')} was screened by its own ROC curve "
                f"(Mann-Whitney p < {screening.level:g}, or failing that the smallest p), which "
                f"kept {kept}."
            )
        yield (
            f"The forest averages the leaf proportions of {count(len(self.trees), 'tree')}, each "
            f"grown on a bootstrap sample with up to {count(self.trees.n_splits, 'split')} and at "
            f"least {FEWEST_IN_A_LEAF} patients in a leaf. A split was the best, by Gini "
            f"impurity, of {count(candidate_count, 'feature')} drawn at random."
        )
        if self.search:
            yield (
                f"By the paper's procedure, {self.search.forests:,} forests were grown for each "
                "number of splits and of trees, and scored on their own patients. Each number was "
                "raised until the next step brought no clear gain in AUC (ANOVA, with Scheffé's "
                "test). Of those forests, the one with the highest F1 was kept, with the cut-off "
                f"of highest accuracy ({self.cutoff:.1%})."
            )
        if self.recalibration:
            yield (
                f"The screen and the trees were repeated in {INNER_REPEATS} rounds of "
                f"{INNER_FOLDS}-fold cross-validation inside the training data. Those held-out "
                "predictions chose among the limits offered, and gave a logistic recalibration "
                f"(slope {self.recalibration.slope:.2f}, after shrinkage) and the cut-off with the "
                f"highest sensitivity plus specificity ({self.cutoff:.1%})."
            )

    def _cautions(self) -> Iterator[str]:
        if self.effective_patients is not None:
            yield OMITTED_BIAS_CAUTION
        if not self.features:
            yield (
                "never split, so it gives every patient the same prediction. A split needs a "
                f"predictor that varies, and {FEWEST_IN_A_LEAF} distinct patients on each side "
                "of it."
            )
            return
        if self.screening.nothing_passed:
            yield (
                f"found no feature with p < {self.screening.level:g}, and so used only the one "
                "with the smallest p."
            )
        if self.search:
            yield (
                "follows the paper's procedure, which chooses by apparent scores. Its predictions "
                "are not recalibrated, can be 0% or 100%, and should not be given to patients."
            )
        elif self._lacks_skill:
            yield (
                "showed no skill in its inner cross-validation, so its predictions were drawn in "
                "to about the average."
            )
