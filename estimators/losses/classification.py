"""The log loss of two classes under the logit link, and of more under the softmax."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evolvent.datasets.dataset import Dataset
from evolvent.datasets.inference.columns import Floats

from ..metrics.classification import ScoringContext, compute_classification_metrics
from ..metrics.sample import Metrics, RowPredictions, WeightedSample
from .base import EncodedTarget, Floats32, Loss, LossDerivatives, count_observations

_PSEUDO_COUNT = 0.5
"""Added to each class, so that the intercept of an absent class is finite."""
_MIN_PROBABILITY = np.finfo(float).eps
"""That of a class which the model does not know, as in scikit-learn's log loss."""


@dataclass(frozen=True)
class BinomialLoss(Loss):
    """The raw prediction is the log odds of the class whose index is `positive`."""

    positive: int = 1

    def encode_target(self, data: Dataset) -> EncodedTarget:
        weights = count_observations(data)
        weighted_indicator = (data.labels == self.positive)[np.newaxis] * weights
        return EncodedTarget(weighted_indicator, weights, data.effective_sample_size)

    def compute_gradient_hessian(
        self, target: EncodedTarget, raw_prediction: Floats32
    ) -> LossDerivatives:
        shift = np.maximum(raw_prediction[0], 0)
        probabilities = np.exp(raw_prediction - shift)
        normalizer = probabilities[0] + np.exp(-shift)
        probabilities /= normalizer
        return _compute_log_loss(target, raw_prediction, probabilities, np.log(normalizer) + shift)

    def fit_intercept(self, target: EncodedTarget) -> Floats:
        positive_count = target.y.sum(axis=1, dtype=float) + _PSEUDO_COUNT
        negative_count = target.weights.sum(dtype=float) + 2 * _PSEUDO_COUNT - positive_count
        return np.asarray(np.log(positive_count / negative_count))

    def invert_link(self, raw_prediction: Floats) -> Floats:
        return _compute_softmax(raw_prediction * (np.arange(2) == self.positive))

    def score_rows(
        self, y_true: NDArray[Any], y_pred: NDArray[Any], y_expected: Floats
    ) -> RowPredictions:
        losses = _compute_row_losses(y_true, y_expected)
        return RowPredictions(y_pred, losses, y_expected[:, self.positive])

    def compute_metrics(
        self, sample: WeightedSample, predictions: RowPredictions, context: ScoringContext
    ) -> Metrics:
        return compute_classification_metrics(sample, predictions, context, self.positive)


@dataclass(frozen=True)
class MultinomialLoss(Loss):
    """Each of `class_count` classes has a raw prediction, and the softmax gives probabilities."""

    class_count: int

    @property
    def output_count(self) -> int:
        return self.class_count

    def encode_target(self, data: Dataset) -> EncodedTarget:
        weights = count_observations(data)
        weighted_one_hot = (data.labels == np.arange(self.class_count)[:, np.newaxis]) * weights
        return EncodedTarget(weighted_one_hot, weights, data.effective_sample_size)

    def compute_gradient_hessian(
        self, target: EncodedTarget, raw_prediction: Floats32
    ) -> LossDerivatives:
        shift = raw_prediction.max(axis=0)
        probabilities = np.exp(raw_prediction - shift)
        normalizer = probabilities.sum(axis=0)
        probabilities /= normalizer
        log_normalizer = np.log(normalizer) + shift
        derivatives = _compute_log_loss(target, raw_prediction, probabilities, log_normalizer)
        return derivatives._replace(probabilities=probabilities)

    def fit_intercept(self, target: EncodedTarget) -> Floats:
        class_counts = target.y.sum(axis=1, dtype=float) + _PSEUDO_COUNT
        return np.asarray(np.log(class_counts / class_counts.max()))

    def invert_link(self, raw_prediction: Floats) -> Floats:
        return _compute_softmax(raw_prediction)

    def score_rows(
        self, y_true: NDArray[Any], y_pred: NDArray[Any], y_expected: Floats
    ) -> RowPredictions:
        losses = _compute_row_losses(y_true, y_expected)
        return RowPredictions(y_pred, losses, np.full(len(y_true), np.nan))

    def compute_metrics(
        self, sample: WeightedSample, predictions: RowPredictions, context: ScoringContext
    ) -> Metrics:
        return compute_classification_metrics(sample, predictions, context, None)


def _compute_log_loss(
    target: EncodedTarget,
    raw_prediction: Floats32,
    probabilities: Floats32,
    log_normalizer: Floats32,
) -> LossDerivatives:
    row_losses = target.weights * log_normalizer - np.einsum("ij,ij->j", target.y, raw_prediction)
    expected_counts = probabilities * target.weights
    gradient = expected_counts - target.y
    hessian = expected_counts * (1 - probabilities)
    return LossDerivatives(float(row_losses.sum(dtype=float)), gradient, hessian)


def _compute_row_losses(y_true: NDArray[Any], probabilities: Floats) -> Floats:
    true_probabilities = probabilities[np.arange(len(y_true)), y_true]
    return np.asarray(-np.log(np.maximum(true_probabilities, _MIN_PROBABILITY)))


def _compute_softmax(logits: Floats) -> Floats:
    by_class = np.ascontiguousarray(logits.T)  # A reduction along a short last axis is slow.
    odds = np.exp(by_class - by_class.max(axis=0))
    return np.asarray((odds / odds.sum(axis=0)).T)
