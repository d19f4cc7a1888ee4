"""From the exact Cox fits to the pooled baseline hazards that a model stores and predicts with."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from colocast.data.durations import snap
from colocast.data.questions import Task
from colocast.features.stacking import Stack
from colocast.models.event_periods import list_horizon_edges, list_landmark_edges
from colocast.numerics.absolute_risk import Hazards
from colocast.numerics.arrays import Floats
from colocast.numerics.cox import CoxFit, Matrix
from colocast.numerics.hazard_pooling import ExactBaseline, merge_causes, pool_hazards
from colocast.numerics.rounding import round_means
from colocast.numerics.step_pooling import list_candidate_edges

BaselineMode = Literal["stratified", "shared", "reset"]

# Risks are matched up to this multiple of the largest hazard ratio of a training patient.
_RATIO_MARGIN = 2.0
_MAX_LOG_RATIO = 300.0


def compute_term_spans(matrix: Matrix) -> Floats:
    """Return the range of each term."""
    return np.array([np.ptp(matrix.term(index)) for index in range(matrix.shape[1])])


def round_centre(fit: CoxFit, term_spans: Floats) -> CoxFit:
    """Return the same model about a rounded `centre`, with its baselines scaled to match."""
    centre = round_means(fit.centre, term_spans)
    factor = np.exp((centre - fit.centre) @ fit.coef)
    baselines = {code: (times, jumps * factor) for code, (times, jumps) in fit.baselines.items()}
    return replace(fit, centre=centre, baselines=baselines)


def pool_baselines(
    fits: Sequence[CoxFit], mode: BaselineMode, matrix: Matrix, stack: Stack, task: Task
) -> tuple[Hazards, ...]:
    """Return the hazards after each landmark, from each cause's fit to the stack's `matrix`."""
    horizon_edges = list_horizon_edges(task)
    # With "reset", all landmarks have one baseline, and so one set of periods.
    strata = np.zeros_like(stack.landmark) if mode == "reset" else stack.landmark
    baselines: list[list[ExactBaseline]] = [[] for _ in range(strata.max() + 1)]
    for code, fit in enumerate(fits, 1):
        log_ratios = matrix @ fit.coef - fit.centre @ fit.coef
        candidates = (
            [list_candidate_edges(horizon_edges)]
            if mode == "reset"
            else list_landmark_edges(stack, task, code)
        )
        for stratum, candidate_edges in enumerate(candidates):
            rows = strata == stratum
            events = rows & (stack.cause == code)
            max_ratio = _RATIO_MARGIN * np.exp(min(log_ratios[rows].max(), _MAX_LOG_RATIO))
            times, jumps = _get_window_jumps(fit, mode, task, stratum)
            baselines[stratum].append(
                ExactBaseline(
                    times,
                    jumps,
                    snap(stack.days[events]),
                    stack.patient[events],
                    candidate_edges,
                    float(max_ratio),
                )
            )
    hazards = tuple(pool_hazards(causes, horizon_edges[1:]) for causes in baselines)
    return hazards * len(task.landmarks) if mode == "reset" else hazards


def list_exact_hazards(
    fits: Sequence[CoxFit], mode: BaselineMode, task: Task
) -> tuple[Hazards, ...]:
    """Return the unpooled hazards after each landmark, for a fit that is never stored."""
    return tuple(
        Hazards(*merge_causes([_get_window_jumps(fit, mode, task, index) for fit in fits]))
        for index in range(len(task.landmarks))
    )


def _get_window_jumps(
    fit: CoxFit, mode: BaselineMode, task: Task, landmark_index: int
) -> tuple[Floats, Floats]:
    """Return one cause's baseline jumps in the window after a landmark, timed from it."""
    times, jumps = fit.baselines[landmark_index if mode == "stratified" else 0]
    start = task.landmarks[landmark_index].days if mode == "shared" else 0.0
    since = snap(times - start)
    inside = ((since > 0) | (start == 0)) & (since <= task.window.days)
    return since[inside], jumps[inside]
