"""Losses under the log link, for a non-negative target. Their dispersion is fitted too."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from evolvent.datasets.dataset import Dataset
from evolvent.datasets.inference.columns import Floats

from ..metrics.classification import ScoringContext
from ..metrics.counts import (
    compute_deviance_metrics,
    compute_gamma_deviances,
    compute_poisson_deviances,
)
from ..metrics.sample import Metrics, RowPredictions, WeightedSample
from .base import (
    EncodedTarget,
    Floats32,
    Loss,
    LossDerivatives,
    compute_bounded_exp,
    count_observations,
)

_EPSILON = 1e-6
"""The least dispersion, and mean deviance, so that a constant target divides by no 0."""


@dataclass(frozen=True)
class QuasiLikelihoodLoss(Loss):
    """The variance is a dispersion times a power of the mean, and the raw prediction is a log rate.

    The search sees the target per unit of exposure, relative to its mean. The dispersion starts at
    Pearson's estimate for the null model, and falls in proportion to the deviance. So the loss is
    in nats for any unit of the target, and overdispersion raises the gain that a term needs.

    `min_deviance` is the fraction of the null deviance that is added to the deviance, so that
    explaining a negligible remainder gains little.
    """

    variance_power: ClassVar[int]
    min_deviance: float = 0.04

    def encode_target(self, data: Dataset) -> EncodedTarget:
        counts = count_observations(data)
        exposure = np.ones(len(data)) if data.exposure is None else data.exposure.values
        relative_exposure = exposure / np.average(exposure, weights=counts)
        precisions = relative_exposure ** (2 - self.variance_power)
        weights = counts * precisions
        rates = data.y / exposure
        magnitude = float(rates.max()) or 1.0  # A sum of the values could overflow.
        mean_rate = float(np.average(rates / magnitude, weights=weights)) * magnitude or 1.0
        y = rates / mean_rate
        null_deviance = float(weights @ self._compute_deviances(y, np.ones_like(y)))
        null_loss = float(weights @ self._compute_unit_losses(y, np.zeros_like(y))[0])
        null_dispersion = float(np.average(precisions * (y - 1) ** 2, weights=weights))
        return EncodedTarget(
            y.astype(np.float32),
            weights.astype(np.float32),
            data.effective_sample_size,
            offset=math.log(mean_rate),
            saturated_loss=null_loss - null_deviance / 2,
            null_deviance=max(null_deviance, _EPSILON * float(weights.sum())),
            null_dispersion=max(null_dispersion, _EPSILON),
        )

    def compute_gradient_hessian(
        self, target: EncodedTarget, raw_prediction: Floats32
    ) -> LossDerivatives:
        losses, gradient, hessian = self._compute_unit_losses(target.y, raw_prediction)
        fraction = _sum_relative_deviance(target, losses) + self.min_deviance
        weights = target.weights / (target.null_dispersion * fraction)
        loss = target.null_deviance / target.null_dispersion / 2 * math.log(fraction)
        return LossDerivatives(loss, weights * gradient, weights * hessian)

    def compute_relative_deviance(self, target: EncodedTarget, raw_prediction: Floats) -> float:
        """Return the deviance at `raw_prediction` (1, row_count), over that of the null model."""
        losses = self._compute_unit_losses(target.y, raw_prediction)[0]
        return _sum_relative_deviance(target, losses)

    def fit_intercept(self, target: EncodedTarget) -> Floats:
        return np.zeros(1)

    def invert_link(self, raw_prediction: Floats) -> Floats:
        return np.exp(raw_prediction[:, 0])

    def score_rows(
        self, y_true: NDArray[Any], y_pred: NDArray[Any], y_expected: Floats
    ) -> RowPredictions:
        with np.errstate(all="ignore"):
            return RowPredictions(y_pred, self._compute_deviances(y_true, y_expected), y_expected)

    def compute_metrics(
        self, sample: WeightedSample, predictions: RowPredictions, context: ScoringContext
    ) -> Metrics:
        return compute_deviance_metrics(sample, predictions, self._compute_null_deviances(sample))

    def normalize_losses(self, mean_losses: Floats, sample: WeightedSample) -> Floats:
        return mean_losses / (sample.compute_mean(self._compute_null_deviances(sample)) or math.nan)

    def _compute_null_deviances(self, sample: WeightedSample) -> Floats:
        """Return each row's deviance under the best constant rate."""
        exposure = np.ones(len(sample.y_true)) if sample.exposure is None else sample.exposure
        weights = sample.weights * exposure ** (2 - self.variance_power)
        rate = np.average(sample.y_true / exposure, weights=weights)
        with np.errstate(all="ignore"):
            return self._compute_deviances(sample.y_true, rate * exposure)

    @abstractmethod
    def _compute_unit_losses(self, y: Any, raw_prediction: Any) -> tuple[Any, Any, Any]:
        """Return each row's loss at a dispersion of 1, and its first and second derivative."""

    @abstractmethod
    def _compute_deviances(self, y_true: Floats, y_expected: Floats) -> Floats:
        """Return twice each row's loss above that of a perfect fit."""


@dataclass(frozen=True)
class PoissonLoss(QuasiLikelihoodLoss):
    """The variance is proportional to the mean, as for counts. The target may be 0."""

    variance_power = 1

    def _compute_unit_losses(self, y: Any, raw_prediction: Any) -> tuple[Any, Any, Any]:
        mean = compute_bounded_exp(raw_prediction)
        return mean - y * raw_prediction, mean - y, mean

    def _compute_deviances(self, y_true: Floats, y_expected: Floats) -> Floats:
        return compute_poisson_deviances(y_true, y_expected)


@dataclass(frozen=True)
class GammaLoss(QuasiLikelihoodLoss):
    """The standard deviation is proportional to the mean, as for prices. The target is above 0."""

    variance_power = 2

    def _compute_unit_losses(self, y: Any, raw_prediction: Any) -> tuple[Any, Any, Any]:
        ratios = y * compute_bounded_exp(-raw_prediction)
        # The expected Hessian, as in Fisher scoring. The observed one vanishes for small targets.
        return ratios + raw_prediction, 1 - ratios, np.ones_like(ratios)

    def _compute_deviances(self, y_true: Floats, y_expected: Floats) -> Floats:
        return compute_gamma_deviances(y_true, y_expected)


def _sum_relative_deviance(target: EncodedTarget, unit_losses: Floats32) -> float:
    loss_sum = float((target.weights * unit_losses).sum(dtype=float))
    return max(2 * (loss_sum - target.saturated_loss), 0) / target.null_deviance
