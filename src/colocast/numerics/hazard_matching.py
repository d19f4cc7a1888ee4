"""Adjusting hazard jumps until their product-limit risks match given risks."""

import numpy as np

from colocast.numerics.arrays import Floats

# With the rounding of the jumps afterwards, this keeps risks within 1e-3.
RISK_TOLERANCE = 4e-4
_MAX_ITERATIONS = 40
_INITIAL_DAMPING, _MIN_DAMPING = 1e-3, 1e-10
_MAX_LOG_STEP = 1.0


def compute_risk_increments(ratios: Floats, jumps: Floats) -> Floats:
    """Return what each row of `jumps` adds to each risk, shape (n_causes, n_probes, n_rows).

    `ratios`, shape (n_causes, n_probes), are hazard ratios; `jumps` has shape (n_rows, n_causes).
    """
    hazards = ratios[:, :, None] * np.ascontiguousarray(jumps.T)[:, None, :]
    total_hazard = hazards.sum(axis=0)
    survival = np.ones(total_hazard.shape)
    np.cumprod(np.maximum(1 - total_hazard[:, :-1], 0), axis=1, out=survival[:, 1:])
    return np.asarray(hazards * (survival / np.maximum(total_hazard, 1)))


def match_risks(
    jumps: Floats, ratios: Floats, event_free: Floats, target_risks: Floats
) -> tuple[Floats, float]:
    """Return `jumps` scaled so as to add `target_risks`, and the largest remaining error.

    Levenberg-Marquardt steps on the log jumps stop as soon as `RISK_TOLERANCE` is met. Each is the
    smallest change that helps, so the result encodes a few moments of the target and no more.

    Parameters
    ----------
    jumps : array, shape (n_rows, n_causes)
        The starting point. Zeros stay zero.
    ratios, target_risks : arrays, shape (n_causes, n_probes)
        The hazard ratios of hypothetical patients, and the risks that the jumps must add.
    event_free : array, shape (n_probes,)
        Their event-free probability before the first row.
    """

    def evaluate_jumps(candidate: Floats) -> tuple[Floats, Floats]:
        increments = compute_risk_increments(ratios, candidate) * event_free[:, None]
        return increments, (target_risks - increments.sum(axis=2)).ravel()

    entries, damping = np.nonzero(jumps), _INITIAL_DAMPING
    # A cause with few jumps keeps them nearly equal, which converges faster and discloses less.
    weights = np.sqrt(np.bincount(entries[1])[entries[1]] / len(entries[1]))
    increments, residuals = evaluate_jumps(jumps)
    for _ in range(_MAX_ITERATIONS):
        if np.abs(residuals).max() <= RISK_TOLERANCE:
            break
        jacobian = _compute_jacobian(ratios, jumps, increments) * weights
        gram = jacobian @ jacobian.T
        gram += damping * (np.trace(gram) / len(gram) or 1) * np.eye(len(gram))
        step = np.linalg.solve(gram, residuals) @ jacobian * weights
        candidate = jumps.copy()
        candidate[entries] *= np.exp(step / max(np.abs(step).max() / _MAX_LOG_STEP, 1))
        new_increments, new_residuals = evaluate_jumps(candidate)
        if new_residuals @ new_residuals < residuals @ residuals:
            jumps, increments, residuals = candidate, new_increments, new_residuals
            damping = max(damping / 5, _MIN_DAMPING)
        else:
            damping *= 4
    return jumps, float(np.abs(residuals).max())


def _compute_jacobian(ratios: Floats, jumps: Floats, increments: Floats) -> Floats:
    """Differentiate the risks by each non-zero log jump: shape (n_causes * n_probes, n_entries)."""
    rows, causes = np.nonzero(jumps)
    total_hazard = ratios.T @ jumps.T
    later_risks = increments.sum(axis=2, keepdims=True) - np.cumsum(increments, axis=2)
    # A total hazard under 1 lowers all later risks. From 1, the causes divide what is left.
    loss_rates = np.where(
        total_hazard < 1,
        later_risks / np.maximum(1 - total_hazard, 1e-9),
        increments / np.maximum(total_hazard, 1),
    )
    jacobian = -loss_rates[:, :, rows] * (ratios[causes].T * jumps[rows, causes])
    jacobian[causes, :, np.arange(len(rows))] += increments[causes, :, rows]
    return np.asarray(jacobian.reshape(-1, len(rows)))
