"""Each patient's first event among those that compete, and the answers that it gives."""

from dataclasses import dataclass, field, replace

import numpy as np

from colocast.data.censoring import CensoringPredictors, CensoringStrata
from colocast.data.cohort import Cohort
from colocast.data.durations import Duration, snap
from colocast.data.groupings import Grouping
from colocast.data.problems import count
from colocast.data.questions import NO_TIME, Question, Task
from colocast.data.schema import Schema
from colocast.data.values.status_terms import mentions_death
from colocast.errors import InputError
from colocast.numerics.arrays import Bools, Floats, Ints
from colocast.numerics.censoring import Labels, label_outcomes
from colocast.numerics.positivity import find_supported_groups


def competing_events(schema: Schema, task: Task) -> list[str]:
    """The declared events that end a patient's time at risk, the predicted one first."""
    others = [
        name
        for name, event in schema.events.items()
        if name != task.event and (event.terminal or name in task.competing)
        if event.time and schema.events[task.event].time
    ]
    return [task.event, *others]


def name_causes(schema: Schema, task: Task) -> dict[str, str]:
    """Each cause's name in tables, and in words.

    A competing death is named `death_without_recurrence`, because it is far rarer than `death`.
    """
    events = competing_events(schema, task)
    causes = {task.event: schema.label(task.event)}
    for name in events[1:] if task.timed else ():
        without = [e for e in events if e != name and not schema.events[e].terminal]
        if without:
            words = f"{schema.label(name)} without {' or '.join(map(schema.label, without))}"
            if all(mentions_death(schema.label(event)) for event in (name, *without)):
                words = f"{schema.label(name)} from other causes"
            causes[f"{name}_without_{'_or_'.join(without)}"] = words
        else:
            causes[name] = schema.label(name)
    return causes


@dataclass(frozen=True)
class Answer:
    """The patients whom a question is about, and what became of them.

    With censoring `strata`, `is_supported` says which of them can be followed to the horizon.
    If any can, the patients of the others have weight 0.
    """

    eligible: Ints
    labels: Labels
    strata: CensoringStrata | None = None
    is_supported: Bools | None = None


@dataclass(frozen=True)
class Outcome:
    """Days to each patient's first event. `cause` counts `causes` from 1; 0 is censored.

    A yes/no outcome is not `timed`: its days are all 0, and its cause is -1 where it is not known.
    """

    days: Floats
    cause: Ints
    causes: tuple[str, ...]
    timed: bool = True
    predictors: CensoringPredictors | None = field(default=None, repr=False, compare=False)

    @classmethod
    def of(cls, cohort: Cohort, task: Task) -> Outcome:
        days, cause, last_check = _first_events(cohort, task)
        gap = _gaps(days, cause, last_check)
        if task.max_gap is None and np.any(gap > 0):
            raise InputError(
                f"{count(int(np.sum(gap > 0)), 'patient')} had an event after their last check "
                f"for another. {MAX_GAP_REMEDY}"
            )
        competes = (gap > 0) & (gap <= (task.max_gap.days if task.max_gap else 0))
        observed = (cause > 0) & ((days <= last_check) | competes)
        causes = tuple(name_causes(cohort.schema, task))
        days, cause = np.where(observed, days, last_check), np.where(observed, cause, 0)
        if task.timed:
            predictors = CensoringPredictors(
                cohort, days, cause == 0, task.window.days, len(task.landmarks)
            )
            return cls(days, cause, causes, predictors=predictors)
        within = cohort.schema.events[task.event].within or NO_TIME
        had_it = (cause == 1) & (days <= within.days)
        lost = (cause == 0) & (days < within.days)
        return cls(np.zeros(len(days)), np.where(lost, -1, had_it), causes, timed=False)

    def __getitem__(self, patients: Ints | Bools) -> Outcome:
        predictors = self.predictors and self.predictors[patients]
        return replace(
            self, days=self.days[patients], cause=self.cause[patients], predictors=predictors
        )

    def eligible(self, landmark: Duration) -> Ints:
        """Everyone at time zero, so that day 0 counts; later, those followed beyond it."""
        return np.flatnonzero((self.days > landmark.days) | (landmark.days == 0))

    def since(self, landmark: Duration) -> Outcome:
        """The outcome of the eligible patients, on a clock that starts at the landmark."""
        eligible = self[self.eligible(landmark)]
        predictors = eligible.predictors and replace(
            eligible.predictors, landmark_days=eligible.predictors.landmark_days + landmark.days
        )
        return replace(eligible, days=snap(eligible.days - landmark.days), predictors=predictors)

    def fit_censoring_strata(
        self, horizon_days: float, groups: Grouping | None = None
    ) -> CensoringStrata | None:
        """Return the strata for censoring before `horizon_days`, or None if one suffices."""
        return self.predictors.fit_strata(horizon_days, groups) if self.predictors else None

    def in_some_window(self, task: Task) -> Bools:
        """Whose follow-up ends within the fitting window of some landmark."""
        inside = np.zeros(len(self.days), dtype=bool)
        for landmark in task.landmarks:
            inside[self.eligible(landmark)] |= self.since(landmark).days <= task.window.days
        return inside

    def answer(self, question: Question, censoring_groups: Grouping | None = None) -> Answer:
        """Weights are estimated within `censoring_groups`, split by what censoring depends on."""
        eligible, since = self.eligible(question.landmark), self.since(question.landmark)
        if not (self.timed and len(eligible)):
            return Answer(eligible, Labels(since.cause == 1, np.ones(len(eligible))))
        groups = censoring_groups and censoring_groups[eligible]
        strata = since.fit_censoring_strata(question.horizon.days, groups)
        labels = since.label_patients(question, strata.codes if strata else None)
        if strata is None:
            return Answer(eligible, labels)
        is_supported = find_supported_groups(labels)
        if is_supported.any():
            # Without positivity only a stratum's early events have weight, which inflates its risk.
            labels = replace(labels, weight=labels.weight * is_supported[strata.codes])
        return Answer(eligible, labels, strata, is_supported)

    def label_patients(self, question: Question, strata: Ints | None) -> Labels:
        """Return the labels of an outcome whose clock starts at the question's landmark."""
        cause = self.causes.index(question.event) + 1
        horizon_days = question.horizon.days
        return label_outcomes(self.days, self.cause, horizon_days, cause=cause, groups=strata)

    def check_supports(self, task: Task, patients: str = "the cohort") -> None:
        """Refuse a task that these patients' follow-up cannot answer."""
        longest = float(self.days.max())
        last = task.landmarks[-1]
        if self.timed and longest <= last.days:
            raise InputError(
                f"Nobody in {patients} is followed beyond landmark {last}: the longest follow-up "
                f"is {Duration.at_most(longest)}. Remove that landmark from [predict], or check "
                "`time_unit` under [data]."
            )
        if snap(longest - last.days) < task.window.days:
            raise InputError(
                f"Horizon {task.window} is past the follow-up of {patients}. From landmark {last}, "
                f"the longest usable horizon is {Duration.at_most(longest - last.days)}. Shorten "
                "`horizons` or remove the late `landmarks` under [predict], or check `time_unit`."
            )
        self.check_has_events(task, patients)

    def check_has_events(self, task: Task, patients: str) -> None:
        if not self.timed and len(np.unique(self.cause)) < 2:
            raise InputError(
                f"Every patient in {patients} has the same outcome, so no risk can be estimated. "
                f"Check `status` and `value` under [events.{task.event}]."
            )
        if not self[self.cause == 1].in_some_window(task).any():
            raise InputError(
                f"There are no events in {patients}: nobody has {task.event} within "
                f"{task.window} of a landmark, so no risk can be estimated. Check `status` and "
                f"`value` under [events.{task.event}], or lengthen the horizons."
            )


MAX_GAP_REMEDY = (
    'Say how far apart routine checks are, such as `max_gap = "6m"` under [data]. A death or other '
    "event within that time of the last check then counts; after a longer gap the patient is "
    "censored at the check."
)


def gaps_before_events(cohort: Cohort, task: Task) -> Floats:
    """The days before each first event during which another might have been missed; mostly 0."""
    return _gaps(*_first_events(cohort, task))


def _first_events(cohort: Cohort, task: Task) -> tuple[Floats, Ints, Floats]:
    """Days to the first recorded event, its cause, and how long an absence of events is known."""
    names = competing_events(cohort.schema, task)
    is_terminal = {name: cohort.schema.events[name].terminal for name in names}
    days = np.full(len(cohort), np.inf)
    cause = np.zeros(len(cohort), dtype=np.int64)
    # Only a strictly earlier event displaces another, so non-terminal events win a tie with death.
    for name in sorted(names, key=is_terminal.__getitem__):
        event = cohort.events[name]
        first = event.happened & (event.days < days)
        days[first], cause[first] = event.days[first], names.index(name) + 1

    def checked_until(chosen: list[str]) -> Floats:
        ends = [np.where(cohort.events[n].happened, np.inf, cohort.events[n].days) for n in chosen]
        return np.asarray(np.min(ends, axis=0))

    # A check for recurrence also shows that the patient was alive, so survival's own follow-up
    # counts only when there is nothing else to check.
    if non_terminal := [name for name in names if not is_terminal[name]]:
        return days, cause, checked_until(non_terminal)
    return days, cause, np.where(cause > 0, np.inf, checked_until(names))


def _gaps(days: Floats, cause: Ints, last_check: Floats) -> Floats:
    late = (cause > 0) & (days > last_check)
    gap = np.zeros(len(days))
    gap[late] = snap(days[late] - last_check[late])
    return gap
