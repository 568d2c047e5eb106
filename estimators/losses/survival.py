"""Cox's partial likelihood, for a time to an event that may be censored."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evolvent.datasets.dataset import Dataset
from evolvent.datasets.inference.columns import Floats

from ..metrics.classification import ScoringContext
from ..metrics.counts import compute_poisson_deviances
from ..metrics.sample import Metrics, RowPredictions, WeightedSample
from ..metrics.survival import compute_survival_metrics, sum_at_risk
from .base import (
    EncodedTarget,
    Floats32,
    Loss,
    LossDerivatives,
    compute_bounded_exp,
    count_observations,
)

_MIN_HAZARD = 1e-6
"""That of a test row whose event precedes every event of training."""


@dataclass(frozen=True)
class CoxLoss(Loss):
    """The raw prediction is a log hazard ratio. Tied durations share a risk set, as in Breslow.

    The derivatives are those of a Poisson loss on the event, whose exposure is Breslow's cumulative
    baseline hazard at the row's duration. That gradient is exact, and that Hessian an upper bound.
    The loss does not depend on the intercept.
    """

    def encode_target(self, data: Dataset) -> EncodedTarget:
        assert data.exposure is not None
        weights = count_observations(data)
        weighted_events = (data.y * weights).astype(np.float32)
        time_indices = np.unique(data.exposure.values, return_inverse=True)[1]
        return EncodedTarget(
            weighted_events, weights, data.effective_sample_size, time_indices=time_indices
        )

    def compute_gradient_hessian(
        self, target: EncodedTarget, raw_prediction: Floats32
    ) -> LossDerivatives:
        time_indices = target.time_indices
        assert time_indices is not None
        log_hazards = raw_prediction[0] - raw_prediction.max()
        hazards = target.weights * compute_bounded_exp(log_hazards)
        hazards_at_risk = sum_at_risk(time_indices, hazards)
        event_counts = np.bincount(time_indices, target.y)
        baseline = (event_counts / hazards_at_risk).cumsum().astype(hazards.dtype)
        expected_events = (hazards * baseline[time_indices])[np.newaxis]
        loss = event_counts @ np.log(hazards_at_risk) - (target.y * log_hazards).sum(dtype=float)
        return LossDerivatives(float(loss), expected_events - target.y, expected_events)

    def fit_intercept(self, target: EncodedTarget) -> Floats:
        return np.zeros(1)

    def invert_link(self, raw_prediction: Floats) -> Floats:
        return np.exp(raw_prediction[:, 0])

    def score_rows(
        self, y_true: NDArray[Any], y_pred: NDArray[Any], y_expected: Floats
    ) -> RowPredictions:
        """`y_expected` has two columns: the cumulative hazard by the duration and by a horizon."""
        deviances = compute_poisson_deviances(y_true, np.maximum(y_expected[:, 0], _MIN_HAZARD))
        return RowPredictions(y_pred, deviances, -np.expm1(-y_expected[:, 1]))

    def compute_metrics(
        self, sample: WeightedSample, predictions: RowPredictions, context: ScoringContext
    ) -> Metrics:
        return compute_survival_metrics(sample, predictions, context)

    def normalize_losses(self, mean_losses: Floats, sample: WeightedSample) -> Floats:
        """Return the unexplained randomness, relative to the smallest model."""
        event_fraction = sample.compute_mean(sample.y_true) or np.nan
        return np.asarray(np.exp((mean_losses - mean_losses[0]) / event_fraction))
