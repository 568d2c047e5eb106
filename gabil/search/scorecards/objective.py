"""The penalized loss of a set of terms, and Newton's method for their coefficients."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.lapack import dgesv

from evolvent.datasets.dataset import Dataset
from evolvent.estimators.losses import EncodedTarget, Loss, LossDerivatives
from evolvent.estimators.losses.base import Floats32
from evolvent.ga.genomes import Floats, Indices

from .loss_settings import LOSS_SETTINGS, LossSettings
from .tuning import TUNING

_LOSS_DECIMALS = 6
_MAX_NEWTON_STEPS = 30
_MAX_STEP_SIZE = 4
_MAX_GAIN_RATIO = 0.05
"""A Hessian is reused while each step's predicted gain is at most this fraction of the last."""
_CONVERGENCE_TOLERANCE = 0.02
"""Newton's method stops when a step is predicted to gain fewer nats than this."""
_LINE_SEARCH_TOLERANCE = 1e-3
_INTERCEPT_PRECISION = 1e-3
"""Just enough to identify the intercepts, since a softmax is invariant to their common level."""
_RELATIVE_JITTER = 2e-5
"""Added to the Hessian's diagonal, to exceed the float32 error where terms are collinear."""


@dataclass(frozen=True, eq=False)
class Objective:
    """A loss on one dataset, with the prior on the coefficients."""

    loss: Loss
    target: EncodedTarget
    settings: LossSettings
    prior_precision: float
    row_offset: Floats32 | float = 0.0
    """Added to each row's raw prediction."""

    @classmethod
    def for_search(cls, loss: Loss, data: Dataset) -> Self:
        """Return the objective by which terms are selected, for a model of `loss` on `data`."""
        settings = LOSS_SETTINGS[type(loss)]
        search_loss = settings.search_loss or loss
        return cls(search_loss, search_loss.encode_target(data), settings, settings.prior_precision)

    @classmethod
    def for_final_fit(cls, loss: Loss, data: Dataset) -> Self:
        """Return the objective of the final coefficients, for a model of `loss` on `data`."""
        settings = LOSS_SETTINGS[type(loss)]
        prior_precision = settings.prior_precision * TUNING.final_prior_multiplier
        return cls(loss, loss.encode_target(data), settings, prior_precision)

    @property
    def output_count(self) -> int:
        """The number of raw predictions for each row, and so of intercepts."""
        return self.loss.output_count

    def fit_intercepts(self) -> Floats:
        """Return the intercepts of the model with no terms, of shape (output_count,)."""
        return self.loss.fit_intercept(self.target)

    def compute_loss(self, raw_prediction: Floats32) -> LossDerivatives:
        """Return the loss, without the prior, at `raw_prediction` (output_count, row_count)."""
        # The last bit of float32's exp and log depends on the CPU's instruction set, and would
        # change the course of the search. Rounded float64 results do not depend on it.
        precise_prediction = np.add(raw_prediction, self.row_offset, dtype=float)
        derivatives = self.loss.compute_gradient_hessian(self.target, precise_prediction)
        probabilities = derivatives.probabilities
        return derivatives._replace(
            loss=round(derivatives.loss, _LOSS_DECIMALS),
            gradient=derivatives.gradient.astype(np.float32),
            hessian=derivatives.hessian.astype(np.float32),
            probabilities=None if probabilities is None else probabilities.astype(np.float32),
        )


@dataclass(frozen=True, eq=False)
class DesignMatrix:
    """The columns of a generalized linear model: an intercept for each output, then the terms.

    The methods take `coefficients` of shape (column_count,), in that order, and the `derivatives`
    that `compute_loss` returned for them.

    Attributes
    ----------
    objective : Objective
    columns : ndarray of shape (column_count, row_count)
        The multiplier of each coefficient in each row.
    output_indices : ndarray of shape (column_count,)
        The output to which each column adds.
    """

    objective: Objective
    columns: Floats32
    output_indices: Indices

    def __getitem__(self, column_mask: NDArray[np.bool_]) -> DesignMatrix:
        return DesignMatrix(
            self.objective, self.columns[column_mask], self.output_indices[column_mask]
        )

    def compute_raw_prediction(self, coefficients: Floats) -> Floats32:
        """Return the raw predictions, of shape (output_count, row_count)."""
        by_output = np.zeros((self.objective.output_count, len(coefficients)), np.float32)
        by_output[self.output_indices, np.arange(len(coefficients))] = coefficients
        return by_output @ self.columns

    def compute_prior_precisions(self, coefficients: Floats) -> Floats:
        """Return the prior's gradient divided by each coefficient, as in reweighted least squares.

        The prior is Gaussian near 0 and Laplacian far from it, so that splitting a large
        coefficient between two terms gains nothing.
        """
        objective = self.objective
        damping = np.hypot(1, coefficients / objective.settings.prior_scale)
        precisions = objective.prior_precision / damping
        precisions[: objective.output_count] = _INTERCEPT_PRECISION
        return np.asarray(precisions)

    def compute_loss(self, coefficients: Floats) -> LossDerivatives:
        """Return the loss plus the negative log prior, with the loss's derivatives by row."""
        objective = self.objective
        derivatives = objective.compute_loss(self.compute_raw_prediction(coefficients))
        scale = objective.settings.prior_scale
        term_coefficients = coefficients[objective.output_count :]
        pseudo_huber_sum = float((np.hypot(scale, term_coefficients) - scale).sum())
        prior_loss = objective.prior_precision * scale * pseudo_huber_sum
        return LossDerivatives(derivatives.loss + prior_loss, *derivatives[1:])

    def compute_gradient(self, coefficients: Floats, derivatives: LossDerivatives) -> Floats:
        """Return the gradient of `compute_loss`, of shape (column_count,)."""
        by_output = self.columns @ derivatives.gradient.T
        loss_gradient = by_output[np.arange(len(coefficients)), self.output_indices]
        prior_gradient = self.compute_prior_precisions(coefficients) * coefficients
        return np.asarray(loss_gradient + prior_gradient)

    def compute_hessian(self, coefficients: Floats, derivatives: LossDerivatives) -> Floats:
        """Return a positive definite Hessian of `compute_loss`, (column_count, column_count)."""
        if derivatives.probabilities is None:
            hessian = _compute_gram_matrix(self.columns * np.sqrt(derivatives.hessian))
        else:
            hessian = self._compute_softmax_hessian(derivatives.probabilities)
        jitter = _RELATIVE_JITTER * hessian.diagonal()
        hessian.flat[:: len(hessian) + 1] += self.compute_prior_precisions(coefficients) + jitter
        return hessian

    def fit_coefficients(
        self, coefficients: Floats, initial_hessian: Floats | None = None
    ) -> tuple[Floats, LossDerivatives]:
        """Return the optimal coefficients and their loss, by Newton's method from `coefficients`.

        `initial_hessian`, evaluated at nearby coefficients, saves computing the first one.
        """
        derivatives = self.compute_loss(coefficients)
        hessian = initial_hessian
        if hessian is None:
            hessian = self.compute_hessian(coefficients, derivatives)
        max_gain = np.inf
        for _ in range(_MAX_NEWTON_STEPS):
            gradient = self.compute_gradient(coefficients, derivatives)
            step, predicted_gain = compute_newton_step(hessian, gradient)
            if predicted_gain > max_gain:
                hessian = self.compute_hessian(coefficients, derivatives)
                step, predicted_gain = compute_newton_step(hessian, gradient)
            max_gain = max(_MAX_GAIN_RATIO * predicted_gain, _CONVERGENCE_TOLERANCE)
            if not predicted_gain > _CONVERGENCE_TOLERANCE:  # NaN stops too.
                break
            step /= max(1, abs(step).max() / _MAX_STEP_SIZE)
            trial = self.compute_loss(coefficients + step)
            while trial.loss > derivatives.loss and predicted_gain > _LINE_SEARCH_TOLERANCE:
                step /= 4
                predicted_gain /= 4
                trial = self.compute_loss(coefficients + step)
            coefficients = coefficients + step
            derivatives = trial
        return coefficients, derivatives

    def _compute_softmax_hessian(self, probabilities: Floats32) -> Floats:
        """Return the Hessian of the loss, from w p (1 - p) within an output and -w p q between two.

        Neither is computed as a difference. Where p is near 1, w p - w p² in float32 would be
        rounding error, and the matrix would be indefinite.
        """
        weights = self.objective.target.weights
        complements = (probabilities.sum(axis=0, dtype=float) - probabilities).astype(np.float32)
        within_factors = np.sqrt(weights * probabilities * complements)
        between_factors = np.sqrt(weights) * probabilities
        scaled_columns = between_factors[self.output_indices]
        scaled_columns *= self.columns
        hessian = -_compute_gram_matrix(scaled_columns)
        for output_index, factors in enumerate(within_factors):
            indices = np.flatnonzero(self.output_indices == output_index)
            hessian[indices[:, np.newaxis], indices] = _compute_gram_matrix(
                self.columns[indices] * factors
            )
        return hessian


def compute_newton_step(hessian: Floats, gradient: Floats) -> tuple[Floats, float]:
    """Return the step to the minimum of a quadratic loss, and the gain from taking it."""
    step = -dgesv(hessian, gradient)[2]  # `np.linalg.solve` has several times the overhead.
    return step, float(-(step @ gradient) / 2)


def _compute_gram_matrix(columns: Floats32) -> Floats:
    return (columns @ columns.T).astype(float)
