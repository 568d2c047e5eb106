"""Losses under the identity link. Their variance is fitted too, so they are in nats."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evolvent.datasets.dataset import Dataset
from evolvent.datasets.inference.columns import Floats

from ..metrics.classification import ScoringContext
from ..metrics.regression import compute_regression_metrics, compute_target_variance
from ..metrics.sample import Metrics, RowPredictions, WeightedSample
from .base import EncodedTarget, Floats32, Loss, LossDerivatives, count_observations


@dataclass(frozen=True)
class SquaredErrorLoss(Loss):
    """Normal errors. The search sees the target standardized.

    `min_variance` is the fraction of the target's variance that is added to the residual variance,
    so that explaining a negligible remainder gains little.
    """

    min_variance: float = 0.01

    def encode_target(self, data: Dataset) -> EncodedTarget:
        magnitude = float(abs(data.y).max()) or 1.0  # Squares of the values could overflow.
        mean = float(np.average(data.y / magnitude, weights=data.weights)) * magnitude
        centered = (data.y - mean) / magnitude
        std = float(np.average(centered**2, weights=data.weights)) ** 0.5 * magnitude or 1.0
        standardized = ((data.y - mean) / std).astype(np.float32)
        weights = count_observations(data)
        return EncodedTarget(standardized, weights, data.effective_sample_size, mean, std)

    def compute_gradient_hessian(
        self, target: EncodedTarget, raw_prediction: Floats32
    ) -> LossDerivatives:
        residuals = raw_prediction - target.y
        damping = self._compute_damping(residuals)
        error_sum = float(np.vdot(target.weights, residuals * residuals / (1 + damping))) * 2
        variance = error_sum / target.sample_size + self.min_variance
        hessian = target.weights / variance / damping
        loss = target.sample_size / 2 * float(np.log(variance))
        return LossDerivatives(loss, hessian * residuals, hessian)

    def fit_intercept(self, target: EncodedTarget) -> Floats:
        return np.zeros(1)

    def invert_link(self, raw_prediction: Floats) -> Floats:
        return raw_prediction[:, 0]

    def score_rows(
        self, y_true: NDArray[Any], y_pred: NDArray[Any], y_expected: Floats
    ) -> RowPredictions:
        with np.errstate(all="ignore"):
            return RowPredictions(y_pred, (y_expected - y_true) ** 2, y_expected)

    def compute_metrics(
        self, sample: WeightedSample, predictions: RowPredictions, context: ScoringContext
    ) -> Metrics:
        return compute_regression_metrics(sample, predictions)

    def normalize_losses(self, mean_losses: Floats, sample: WeightedSample) -> Floats:
        return mean_losses / compute_target_variance(sample)[0]

    def _compute_damping(self, residuals: Floats32) -> Floats32:
        """Return the factor by which each row's weight is divided."""
        return np.ones_like(residuals)


@dataclass(frozen=True)
class PseudoHuberLoss(SquaredErrorLoss):
    """Residuals beyond about `delta` standard deviations of the target count less than squared."""

    delta: float = 1.0

    def _compute_damping(self, residuals: Floats32) -> Floats32:
        return np.asarray(np.sqrt(1 + (residuals / self.delta) ** 2))
