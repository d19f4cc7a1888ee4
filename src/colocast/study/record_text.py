"""A model's record in words: the verdict and cautions of its card, and its predictions' notes."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from colocast.analysis.reliability import (
    FindingCode,
    Score,
    ValidationCode,
    group_findings,
    list_sparse_causes,
)
from colocast.core.results import Note
from colocast.data.durations import Duration
from colocast.data.outcomes import name_causes
from colocast.data.problems import count
from colocast.report.findings import FINDING_TEXTS, describe_targets, judge_ipa
from colocast.report.formats import sentence_case
from colocast.report.terms import VALIDATIONS
from colocast.validation.plan import MIN_SCORED_EVENTS

if TYPE_CHECKING:
    from colocast.study.model import Model

# A score that omits more than this proportion of the patients at risk validates only the rest.
_MAX_OMITTED_PROPORTION = 0.1
_SHORT_FOLLOW_UP = "some groups of patients were not followed long enough"


@dataclass(frozen=True)
class RecordText:
    """An update changes a model's calibration, so only findings on its ranking outlive one."""

    model: Model

    @cached_property
    def risk_word(self) -> str:
        event = self.model.schema.events[self.model.fitted.task.event]
        return "risk" if event.time or event.terminal else "chance"

    @cached_property
    def _main_scores(self) -> list[Score]:
        """The IPA of each landmark and horizon, unless the only scores are apparent."""
        record = self.model.record
        return [
            score
            for score in record.performance
            if score.metric == "ipa" and score.validation == record.validation != "apparent"
        ]

    @cached_property
    def _findings(self) -> dict[tuple[ValidationCode, FindingCode], list[Score]]:
        record = self.model.record
        scores = [score for score in record.performance if score.validation != "apparent"]
        if self.model.updates:
            scores = [score for score in scores if score.metric == "auc"]
        return group_findings(scores, record.validation)

    @cached_property
    def _sparse_causes(self) -> list[str]:
        counts = self.model.record.informative_events
        return list(list_sparse_causes(counts, self.model.summary().parameters)) if counts else []

    @cached_property
    def _rejection(self) -> str:
        """Why the study does not support using the model at all; empty if it may be used."""
        record, scores = self.model.record, self._main_scores
        if record.has_leak:
            return "it showed skill with shuffled predictors, which points to a leak"
        if record.validation_failed:
            return "it could not be fitted or applied in every part of its validation"
        if not (scores and record.validation):
            return ""
        if all(score.estimate is None for score in scores):
            return "there were too few events, or too little follow-up, to validate it"
        if self.model.updates or any((score.lower or 0) > 0 for score in scores):
            return ""
        phrase = VALIDATIONS[record.validation].phrase
        return f"{phrase} it was not clearly more accurate than the average {self.risk_word}"

    def judge_score(self, score: Score) -> str:
        """Return what an IPA says about using the model in place of the average risk."""
        if score not in self._main_scores:
            return ""
        return judge_ipa(score.lower, score.upper, self.risk_word)

    def write_verdict(self) -> str:
        record = self.model.record
        if self._rejection:
            return f"This model is not recommended for patients: {self._rejection}."
        if not (self._main_scores and record.validation) or self.model.updates:
            return "This model has not been validated."
        phrase = sentence_case(VALIDATIONS[record.validation].phrase)
        verdict = f"{phrase}, this model was more accurate than the average {self.risk_word}"
        gains = [score for score in self._main_scores if (score.lower or 0) > 0]
        verdict += f"{self._describe_targets(gains)}."
        if record.better_model:
            verdict += f" Its study recommends the model “{record.better_model}” instead."
        if record.validation != "external" and not self.model.settings.given:
            verdict += " It should be tested at another hospital before it guides care."
        return verdict

    def list_cautions(self) -> Iterator[str]:
        model, record = self.model, self.model.record
        if self._rejection:
            yield self.write_verdict()
        elif record.better_model and not model.updates:
            yield f"The study found the model “{record.better_model}” more accurate than this one."
        for (validation, code), scores in self._findings.items():
            if not (self._rejection and code == "no_clear_gain"):
                finding = sentence_case(self._describe_finding(validation, code))
                yield f"{finding}{self._describe_targets(scores)}."
        if not self._rejection and (unscored := self._list_unscored()):
            targets = self._describe_targets(unscored)
            yield f"There were too few events to validate the model{targets}."
        if not self._rejection and (censored := self._list_censored()):
            yield (
                f"{sentence_case(_SHORT_FOLLOW_UP)} to validate their {self.risk_word}s, which are "
                f"extrapolations{self._describe_targets(censored)}."
            )
        causes = name_causes(model.schema, model.fitted.task)
        for cause in self._sparse_causes:
            yield (
                f"The model was fitted with too few events for its size, so its {self.risk_word}s "
                f"of {causes[cause]} are unreliable."
            )
        if record.required_patients:
            yield (
                f"The model may be overfitted: it had {count(model.provenance.patients, 'patient')}"
                f", and Riley’s criteria ask for {record.required_patients:,}."
            )

    def list_notes(self, landmark: Duration, patient_count: int) -> Iterator[Note]:
        """Yield the cautions that concern a prediction from `landmark`."""
        task, everyone = self.model.fitted.task, np.ones(patient_count, dtype=bool)
        if self._rejection:
            yield Note(f"the model is not recommended, because {self._rejection}", everyone)
        for cause in self._sparse_causes:
            text = "the model had too few events for its size, so this prediction is unreliable"
            # Each competing risk depends on the predicted event's hazard too.
            yield Note(text, everyone, None if cause == task.event else cause)
            if cause == task.event:
                break
        texts = {
            f"{self._describe_finding(*key)}{' at this landmark and horizon' * task.timed}": scores
            for key, scores in self._findings.items()
            if not (self._rejection and key[1] == "no_clear_gain")
        }
        if not self._rejection:
            texts["there were too few events to validate this prediction"] = self._list_unscored()
            text = f"{_SHORT_FOLLOW_UP} to validate this prediction, so it may be an extrapolation"
            texts[text] = self._list_censored()
        # A time between the study's takes the findings of both landmarks and of the next horizon.
        nearest = min(max(landmark, task.landmarks[0]), task.landmarks[-1])
        landmarks = {task.landmarks[index].text for index in task.neighbours(nearest)}
        ends = [-math.inf, *(horizon.days for horizon in task.horizons[:-1]), math.inf]
        for text, scores in texts.items():
            horizons = {score.horizon for score in scores if score.landmark in landmarks}
            for index, horizon in enumerate(task.horizons):
                if horizon.text in horizons:
                    span = (ends[index], ends[index + 1])
                    yield Note(text, everyone, task.event, horizon_days=span)

    def _list_unscored(self) -> list[Score]:
        """Return the main scores that are missing for lack of events."""
        return [
            score
            for score in self._main_scores
            if score.estimate is None and (score.events or 0) < MIN_SCORED_EVENTS
        ]

    def _list_censored(self) -> list[Score]:
        """Return the main scores that censoring withheld, or restricted to some patients."""
        at_risk_counts: dict[str, float] = {}
        for score in sorted(self._main_scores, key=lambda score: score.patients or 0):
            at_risk_counts[score.landmark] = score.patients or 0
        return [
            score
            for score in self._main_scores
            if (score.events or 0) >= MIN_SCORED_EVENTS
            and (
                score.estimate is None
                or (score.patients or 0)
                < (1 - _MAX_OMITTED_PROPORTION) * at_risk_counts[score.landmark]
            )
        ]

    def _describe_finding(self, validation: ValidationCode, code: FindingCode) -> str:
        finding = FINDING_TEXTS[code].format(risk=self.risk_word)
        return f"{VALIDATIONS[validation].phrase}, the model {finding}"

    def _describe_targets(self, scores: Sequence[Score]) -> str:
        pairs = [(score.landmark, score.horizon) for score in scores]
        return describe_targets(pairs, self.model.fitted.task)
