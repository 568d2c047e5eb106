"""The interface of a loss, and the records that it takes and returns."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from evolvent.datasets.dataset import Dataset
from evolvent.datasets.inference.columns import Floats, Indices

from ..metrics.classification import ScoringContext
from ..metrics.sample import Metrics, RowPredictions, WeightedSample

type Floats32 = NDArray[np.float32]
"""Single precision halves the time of every pass over the rows, and is ample for points."""

_MAX_EXPONENT = 40.0
"""Sums of exponentials within this bound stay finite and above 0 in single precision."""


class EncodedTarget(NamedTuple):
    """A dataset's target, in the form that one loss reads on every pass.

    Attributes
    ----------
    y : ndarray of shape (output_count, row_count) or (row_count,)
    weights : ndarray of shape (row_count,)
        The number of independent observations that each row is worth.
    sample_size : float
        The sum of `weights`.
    offset, scale : float
        A raw prediction of the search is ``offset + scale * raw_prediction`` on the link's scale.
    saturated_loss, null_deviance, null_dispersion : float
        For a quasi-likelihood: the loss of a perfect fit, and the null model's statistics.
    time_indices : ndarray of shape (row_count,) or None
        For a survival analysis: each row's index into the sorted distinct durations.
    """

    y: Floats32
    weights: Floats32
    sample_size: float
    offset: float = 0.0
    scale: float = 1.0
    saturated_loss: float = 0.0
    null_deviance: float = 1.0
    null_dispersion: float = 1.0
    time_indices: Indices | None = None


class LossDerivatives(NamedTuple):
    """The negative log-likelihood in nats, and its derivatives by each raw prediction.

    Attributes
    ----------
    loss : float
    gradient, hessian : ndarray of shape (output_count, row_count)
        `hessian` is the diagonal of the second derivative.
    probabilities : ndarray of shape (output_count, row_count) or None
        The softmax, from which the Hessian between different outputs follows, if there are several.
    """

    loss: float
    gradient: Floats32
    hessian: Floats32
    probabilities: Floats32 | None = None


class Loss(ABC):
    """A negative log-likelihood of the target, given raw predictions on the scale of a link."""

    @property
    def output_count(self) -> int:
        """The number of raw predictions for each row."""
        return 1

    @abstractmethod
    def encode_target(self, data: Dataset) -> EncodedTarget:
        """Return the target and weights of `data`, for the next two methods."""

    @abstractmethod
    def compute_gradient_hessian(
        self, target: EncodedTarget, raw_prediction: Floats32
    ) -> LossDerivatives:
        """Return the loss and its derivatives at `raw_prediction` (output_count, row_count)."""

    @abstractmethod
    def fit_intercept(self, target: EncodedTarget) -> Floats:
        """Return the best constant raw prediction, of shape (output_count,)."""

    @abstractmethod
    def invert_link(self, raw_prediction: Floats) -> Floats:
        """Return the expected target for `raw_prediction`, of shape (row_count, output_count).

        That is the mean, of shape (row_count,), or each class's probability, of shape
        (row_count, class_count).
        """

    @abstractmethod
    def score_rows(
        self, y_true: NDArray[Any], y_pred: NDArray[Any], y_expected: Floats
    ) -> RowPredictions:
        """Return each row's loss and score. `y_expected` is as `invert_link` returns it."""

    @abstractmethod
    def compute_metrics(
        self, sample: WeightedSample, predictions: RowPredictions, context: ScoringContext
    ) -> Metrics:
        """Return the fields of an `Evaluation` for the result of `score_rows` on `sample`."""

    def normalize_losses(self, mean_losses: Floats, sample: WeightedSample) -> Floats:
        """Return the `mean_losses` on `sample` of a front's models, as its training scores are."""
        return mean_losses


def compute_bounded_exp(exponents: Floats32) -> Floats32:
    """Return the exponential of `exponents`, which a trial step can neither overflow nor make 0."""
    return np.asarray(np.exp(exponents.clip(-_MAX_EXPONENT, _MAX_EXPONENT)))


def count_observations(data: Dataset) -> Floats32:
    """Return the number of independent observations that each row of `data` is worth."""
    return (data.weights / data.observation_weight).astype(np.float32)
