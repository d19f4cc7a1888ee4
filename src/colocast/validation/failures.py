"""Isolating each model's failures, so that they do not discard the rest of a study."""

import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Literal

from colocast.core.work import Workers
from colocast.errors import ClusterError, InputError

type Stage = Literal[
    "fit",
    "cross_validation",
    "holdout",
    "external",
    "intervals",
    "summary",
    "imputation",
    "description",
    "bootstrap",
    "leave_centre_out",
    "shuffled_control",
    "ladder",
    "rivals",
    "explanation",
    "packaging",
    "serialization",
    "update",
]

# A model that fails at one of these stages is never recommended.
DISQUALIFYING_STAGES: frozenset[Stage] = frozenset(
    {"fit", "cross_validation", "holdout", "external", "summary", "packaging", "serialization"}
)
_CONSEQUENCES: dict[Stage, str] = {
    "fit": "could not be fitted, and is left out of the results",
    "cross_validation": "could not be cross-validated, and is not recommended",
    "holdout": "could not be scored on the held-out patients, and is not recommended",
    "external": "could not be scored on the external cohort, and is not recommended",
    "intervals": "has no confidence intervals for its predictions",
    "summary": "could not be summarised, and is left out of the results",
    "imputation": "has no effect estimates, because multiple imputation failed",
    "description": "lacks some of its descriptive tables",
    "bootstrap": "has no bootstrap validation",
    "leave_centre_out": "has no leave-one-centre-out validation",
    "shuffled_control": "has no shuffled control",
    "ladder": "has no ladder of marker models, which could not be fitted",
    "rivals": "could not be compared with every rival",
    "explanation": "has no importance, partial dependence or profile curves",
    "packaging": "has no model file, and is not recommended",
    "serialization": "cannot be saved to a model file, and is not recommended",
    "update": "was not updated",
}
_MAX_CAUSE_LENGTH = 1000


@dataclass(frozen=True)
class CapturedError:
    """An exception as text, which can be sent between processes whatever the exception held."""

    error_type: str
    cause: str

    @classmethod
    def from_exception(cls, error: Exception) -> CapturedError:
        """An `InputError` explains itself. Any other gets its type and its source location."""
        message = " ".join(str(error).split())
        if len(message) > _MAX_CAUSE_LENGTH:
            message = f"{message[:_MAX_CAUSE_LENGTH]}…"
        if isinstance(error, InputError):
            return cls(InputError.__name__, message)
        error_type, frame = type(error).__name__, traceback.extract_tb(error.__traceback__)[-1]
        location = f"in {frame.name}, {Path(frame.filename).name} line {frame.lineno}"
        return cls(error_type, f"{error_type}{f': {message}' * bool(message)} ({location}).")

    def add_prefix(self, prefix: str) -> CapturedError:
        return CapturedError(self.error_type, f"{prefix} {self.cause}")


@dataclass(frozen=True)
class ModelFailure:
    """One row of the `failures` table."""

    model: str
    stage: Stage
    error_type: str
    cause: str

    @property
    def message(self) -> str:
        return f"Model “{self.model}” {_CONSEQUENCES[self.stage]}. {self.cause}"


@dataclass
class FailureLog:
    """The failures of one study, in the order of their occurrence."""

    failures: list[ModelFailure] = field(default_factory=list)

    def add_failure(self, model: str, stage: Stage, error: CapturedError) -> None:
        self.failures.append(ModelFailure(model, stage, error.error_type, error.cause))

    @contextmanager
    def capture_failure(self, model: str, stage: Stage) -> Iterator[None]:
        """Log and suppress an exception. Signals and cluster faults still propagate."""
        try:
            yield
        except ClusterError:
            raise
        except Exception as error:
            self.add_failure(model, stage, CapturedError.from_exception(error))

    def raise_for_failures(self, *, with_model_names: bool) -> None:
        """Raise one `InputError` with every cause, if there is any."""
        lines = [
            f"Model '{failure.model}': " * with_model_names + failure.cause
            for failure in self.failures
        ]
        if lines:
            raise InputError("\n".join(lines))


def call_capturing[Result](
    function: Callable[..., Result], *args: object
) -> Result | CapturedError:
    """Return the result of `function` or its exception. Signals and cluster faults propagate."""
    try:
        return function(*args)
    except ClusterError:
        raise
    except Exception as error:
        return CapturedError.from_exception(error)


def run_isolated[Result](
    workers: Workers, title: str, tasks: Mapping[str, Sequence[Callable[[int], Result]]]
) -> dict[str, list[Result | CapturedError]]:
    """Run the `tasks` of all models in one queue, and return each model's results or errors."""
    queue: list[Callable[[int], Result | CapturedError]] = [
        partial(call_capturing, task) for model_tasks in tasks.values() for task in model_tasks
    ]
    results = call_capturing(workers.run, title, queue)
    if not isinstance(results, CapturedError):
        remaining = iter(results)
        return {name: [next(remaining) for _ in tasks[name]] for name in tasks}
    if len(tasks) == 1:
        return {name: [results] * len(tasks[name]) for name in tasks}
    # A task or its result could not be pickled. Separate queues show which model's it was.
    return {name: run_isolated(workers, title, {name: tasks[name]})[name] for name in tasks}
