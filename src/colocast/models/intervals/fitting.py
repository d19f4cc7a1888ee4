"""Fitting the pilot model to a cohort, and measuring how far a model's risks lie from it."""

from functools import partial

import numpy as np

from colocast.core.contract import FittedModel
from colocast.core.resampling import derive_seed
from colocast.data.cohort import Cohort
from colocast.data.outcomes import Outcome
from colocast.data.questions import Question, Task
from colocast.features.inputs import Inputs
from colocast.features.stacking import stack_landmarks
from colocast.models.intervals.basis import Basis
from colocast.models.intervals.interval import RiskInterval, compute_discrepancies
from colocast.models.intervals.likelihood import Observations
from colocast.models.intervals.pilot import Pilot, PilotRegression
from colocast.models.intervals.regression import fit_regression
from colocast.models.intervals.time_grid import TimeGrid
from colocast.models.predictors import with_outcomes
from colocast.numerics.arrays import Ints
from colocast.numerics.threads import Runner, one_blas_thread

# A larger cohort's pilot is fitted on a random sample, which makes its intervals conservative.
MAX_ROWS = 50_000
_MAX_PATIENTS_COMPARED = 1000


def fit_interval(
    model: FittedModel,
    inputs: Inputs,
    cohort: Cohort,
    seed: int,
    run: Runner,
    candidates: Inputs | None = None,
) -> RiskInterval:
    """Return the interval of `model`, which was fitted on `cohort` and predicts from `inputs`.

    A yes/no kind that screens its predictors passes all that it was offered as `candidates`.
    """
    try:
        pilot = fit_pilot(cohort, model.task, inputs, seed, run, candidates)
    except np.linalg.LinAlgError:
        return RiskInterval(None, np.zeros((len(model.task.landmarks), len(model.causes))))
    mean_squares = []
    patients = _sample_patients(cohort, _MAX_PATIENTS_COMPARED, seed)
    for landmark in model.task.landmarks:
        questions = [Question(cause, landmark, model.task.window) for cause in model.causes]
        means, _ = pilot.predict_logits(model, inputs, patients, questions)
        discrepancies = compute_discrepancies(model.predict_risk(patients, questions), means)
        mean_squares.append(np.mean(discrepancies**2, axis=0))
    return RiskInterval(pilot, np.sqrt(mean_squares).round(3))


def fit_pilot(
    cohort: Cohort, task: Task, inputs: Inputs, seed: int, run: Runner, candidates: Inputs | None
) -> Pilot:
    level_counts, time_grid = np.array(inputs.n_levels, int), None
    if task.timed:
        row_count = len(task.landmarks) if inputs.recipe.measured or cohort.known_at else 1
        cohort = _sample_patients(cohort, MAX_ROWS // row_count, seed)
        outcome = Outcome.of(cohort, task)
        stack = stack_landmarks(cohort, outcome, task, inputs)
        values, patients = stack.distinct, np.empty(len(stack.distinct), int)
        patients[stack.source] = stack.patient
        time_grid = TimeGrid.from_task(task, len(values) > len(np.unique(patients)))
        observations = time_grid.tabulate_outcomes(task, stack, len(outcome.causes))
    else:
        cohort, has_event = with_outcomes(cohort, task)
        rows = _sample_indices(len(cohort), MAX_ROWS, seed)
        values, patients = inputs.transform(cohort[rows]), cohort.origin[rows]
        if candidates:
            is_omitted = ~np.isin(candidates.names, inputs.names)
            values = np.hstack([values, candidates.transform(cohort[rows])[:, is_omitted]])
            level_counts = np.append(level_counts, np.array(candidates.n_levels, int)[is_omitted])
        events = has_event[rows, None].astype(float)
        observations = [Observations(events, None, np.empty((1, 0)), np.ones((1, 1)))]
    # A patient's last row has the most information on markers.
    last_rows = len(patients) - 1 - np.unique(patients[::-1], return_index=True)[1]
    basis, input_count = Basis.fit(values[last_rows], level_counts), len(inputs.names)
    encoded = basis.encode_values(values)

    def fit_cause(outcomes: Observations, cause_seed: int, _jobs: int) -> PilotRegression:
        with one_blas_thread():
            return fit_regression(basis, encoded, patients, outcomes, input_count, cause_seed)

    tasks = [
        partial(fit_cause, outcomes, derive_seed(seed, index))
        for index, outcomes in enumerate(observations)
    ]
    return Pilot(basis.select_first(input_count), tuple(run(tasks)), time_grid)


def _sample_indices(size: int, max_size: int, seed: int) -> Ints:
    return np.sort(np.random.default_rng(seed).permutation(size)[:max_size])


def _sample_patients(cohort: Cohort, max_size: int, seed: int) -> Cohort:
    return cohort[_sample_indices(len(cohort), max_size, seed)]
