"""The `landmark_network` kind: a neural network for the chance of each cause in each period."""

import warnings
from dataclasses import dataclass, replace
from typing import Annotated, Any

import numpy as np
from pydantic import Field
from scipy.special import softmax

from colocast.core.results import Summary
from colocast.data.cohort import Cohort
from colocast.data.schema import Schema
from colocast.data.settings import OneOrMore
from colocast.features.design import Design
from colocast.features.stacking import Stack
from colocast.models.landmark import FittedLandmarkModel, LandmarkModel, Training
from colocast.numerics.arrays import Floats, Ints

_PERIODS = 4
_HELD_OUT_SHARE = 0.25
_ITERATIONS = 150
# Time is scaled up, so that the penalty on the weights hardly restrains the baseline.
_TIME_SCALE = 3.0
_LARGEST_DEVIATION = 4.0


@dataclass(frozen=True)
class Encoding:
    """Standardised terms, then the landmark and the period. `edges` bound the periods."""

    design: Design
    centre: Floats
    scale: Floats
    edges: Floats
    n_landmarks: int

    def transform(self, values: Floats, position: Ints | int, period: Ints | int) -> Floats:
        terms = (self.design.transform(values) - self.centre) / self.scale
        lateness = np.log1p(np.broadcast_to(position, len(values))) / np.log1p(self.n_landmarks)
        periods = np.eye(len(self.edges) - 1)[np.broadcast_to(period, len(values))]
        times = _TIME_SCALE * np.column_stack([lateness, periods])
        return np.hstack([np.clip(terms, -_LARGEST_DEVIATION, _LARGEST_DEVIATION), times])


@dataclass(frozen=True)
class Network:
    """One hidden layer. The outputs are "no event", then each cause."""

    hidden_weights: Floats
    hidden_bias: Floats
    output_weights: Floats
    output_bias: Floats

    def __post_init__(self) -> None:
        sizes = (self.hidden_weights.shape[1], len(self.output_bias))
        if self.output_weights.shape != sizes or self.hidden_bias.shape != sizes[:1]:
            raise ValueError("the network's layers do not fit together")

    def chances(self, features: Floats) -> Floats:
        # einsum, unlike BLAS, rounds a row in the same way whatever its neighbours are.
        hidden = np.tanh(np.einsum("ij,jk->ik", features, self.hidden_weights) + self.hidden_bias)
        scores = np.einsum("ij,jk->ik", hidden, self.output_weights) + self.output_bias
        return np.asarray(softmax(scores, axis=1))

    def fix_odds(self, code: int, odds: float) -> Network:
        """Return the network with the same `odds` of cause `code` against no event for everyone."""
        weights, bias = self.output_weights.copy(), self.output_bias.copy()
        weights[:, code], bias[code] = weights[:, 0], bias[0] + np.log(odds)
        return replace(self, output_weights=weights, output_bias=bias)


@dataclass(frozen=True)
class FittedLandmarkNetwork(FittedLandmarkModel):
    encoding: Encoding
    network: Network
    penalty: float

    def _incidence(self, values: Floats, position: int, days: Floats) -> Floats:
        edges = self.encoding.edges
        risks, event_free = (
            np.zeros((len(values), len(self.causes), len(days))),
            np.ones(len(values)),
        )
        for period in range(len(edges) - 1):
            chances = self.network.chances(self.encoding.transform(values, position, period))
            # Within a period, its events are spread evenly.
            elapsed = np.clip((days - edges[period]) / np.diff(edges)[period], 0, 1)
            risks += (event_free[:, None] * chances[:, 1:])[:, :, None] * elapsed
            event_free = event_free * chances[:, 0]
        return risks

    def _summary(self, schema: Schema) -> Summary:
        method = (
            f"A neural network with {len(self.network.hidden_bias)} hidden units gave the chance "
            f"of each cause in each of {len(self.encoding.edges) - 1} periods after a landmark. "
            f"Its weights had a ridge penalty of {self.penalty:g}."
        )
        return Summary(method, parameters=self.encoding.design.width)


class LandmarkNetwork(LandmarkModel):
    """A discrete-time competing-risks model on scikit-learn's multi-layer perceptron.

    Parameters
    ----------
    hidden_units : int
    penalty : float or sequence of float
        Ridge penalty on the weights. A sequence is tuned over, on a quarter of the patients.
    """

    kind = "landmark_network"
    title = "Landmark network"
    assumes = "Smooth effects, which may interact"
    read_through = "Partial dependence"
    fitted_type = FittedLandmarkNetwork
    memorises = True

    hidden_units: int = Field(default=8, ge=1, le=512, strict=True)
    penalty: OneOrMore[Annotated[float, Field(gt=0)]] = Field(
        default=(100.0, 30.0, 10.0), min_length=1
    )

    def refit(
        self, fitted: Any, cohort: Cohort, seed: int = 0, jobs: int = 1
    ) -> FittedLandmarkModel:
        return self.model_copy(update={"penalty": (fitted.penalty,)}).fit(
            cohort, fitted.task, seed=seed
        )

    def _fit_stack(self, training: Training, seed: int, jobs: int) -> FittedLandmarkNetwork:
        stack, encoding = training.stack, _learn_encoding(training)
        row, period, label = _person_periods(stack, encoding.edges)
        features = encoding.transform(stack.values[row], stack.landmark[row], period)
        n_outputs, penalty = len(training.outcome.causes) + 1, self.penalty[0]
        # Weights that followed the few patients with a rare cause would describe them.
        rare_codes = [code for code in range(1, n_outputs) if stack.is_rare_cause(code)]
        label_counts = np.bincount(label, minlength=n_outputs)
        label = np.where(np.isin(label, rare_codes), 0, label)
        draws = np.random.default_rng(seed).random(int(stack.patient.max()) + 1)
        held_out = draws[stack.patient[row]] < _HELD_OUT_SHARE

        def error(candidate: float) -> float:
            network = self._train(features[~held_out], label[~held_out], n_outputs, candidate, seed)
            chances = network.chances(features[held_out])
            return -float(np.log(chances[np.arange(len(chances)), label[held_out]]).sum())

        if len(self.penalty) > 1 and 0 < held_out.sum() < len(held_out):
            penalty = min(self.penalty, key=error)
        network = self._train(features, label, n_outputs, penalty, seed)
        for code in rare_codes:
            network = network.fix_odds(code, label_counts[code] / max(label_counts[0], 1))
        return FittedLandmarkNetwork(
            **training.shared_state(), encoding=encoding, network=network, penalty=penalty
        )

    def _train(
        self, features: Floats, label: Ints, n_outputs: int, penalty: float, seed: int
    ) -> Network:
        # Imported here because it is slow to load, and predicting does not need it.
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.neural_network import MLPClassifier

        # Stopping at the limit is intended. A context manager would not be safe on threads.
        warnings.filterwarnings(
            "ignore", category=ConvergenceWarning, module="sklearn.neural_network"
        )
        # One made-up average row of each class keeps an output for a cause that these rows lack.
        features = np.vstack([features, np.tile(features.mean(axis=0), (n_outputs, 1))])
        fitted = MLPClassifier(
            (self.hidden_units,),
            activation="tanh",
            solver="lbfgs",
            alpha=penalty,
            max_iter=_ITERATIONS,
            tol=1e-7,
            random_state=seed,
        ).fit(features, np.append(label, np.arange(n_outputs)))
        (hidden, output), (hidden_bias, output_bias) = fitted.coefs_, fitted.intercepts_
        if n_outputs == 2:
            output, output_bias = np.hstack([0 * output, output]), np.append(0, output_bias)
        return Network(*(np.array(part) for part in (hidden, hidden_bias, output, output_bias)))


def _learn_encoding(training: Training) -> Encoding:
    task, values = training.task, training.stack.values
    first_rows = np.unique(training.stack.patient, return_index=True)[1]
    design = Design.learn(training.inputs, values[first_rows], {})
    terms = design.transform(values)
    # A rare level is not magnified: its indicator keeps the scale of a common one.
    is_number = np.repeat([not b.n_levels for b in design.blocks], [b.width for b in design.blocks])
    scale = (
        np.where(is_number & (terms.std(axis=0) > 0), terms.std(axis=0), 0.5)
        if design.blocks
        else np.empty(0)
    )
    horizons = np.array([0, *(horizon.days for horizon in task.horizons)])
    even = np.linspace(0, task.window.days, _PERIODS + 1)
    apart = np.abs(even[:, None] - horizons).min(axis=1) > even[1] / 2
    return Encoding(
        design, terms.mean(axis=0), scale, np.union1d(horizons, even[apart]), len(task.landmarks)
    )


def _person_periods(stack: Stack, edges: Floats) -> tuple[Ints, Ints, Ints]:
    """For each period that a row is at risk in: the row, the period, and the cause or 0.

    A censored row counts in a period if it lasted half of it, which makes the errors cancel.
    """
    with_event = np.maximum(np.searchsorted(edges, stack.days), 1)
    censored = np.searchsorted((edges[:-1] + edges[1:]) / 2, stack.days, side="right")
    n_periods = np.where(stack.cause > 0, with_event, censored)
    row = np.repeat(np.arange(len(n_periods)), n_periods)
    period = np.arange(len(row)) - np.repeat(np.cumsum(n_periods) - n_periods, n_periods)
    return row, period, np.where(period == n_periods[row] - 1, stack.cause[row], 0)
