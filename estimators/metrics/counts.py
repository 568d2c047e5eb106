"""The metrics of a regression on a non-negative target, such as a count or a price."""

import math

import numpy as np

from evolvent.datasets.inference.columns import Floats

from .regression import compute_regression_metrics
from .sample import Metrics, RowPredictions, WeightedSample


def compute_poisson_deviances(y_true: Floats, y_expected: Floats) -> Floats:
    """Return each row's Poisson deviance. All three arrays have the shape (row_count,)."""
    log_ratios = np.log(np.where(y_true == 0, 1, y_true / y_expected))
    return np.asarray(2 * (y_true * log_ratios - y_true + y_expected))


def compute_gamma_deviances(y_true: Floats, y_expected: Floats) -> Floats:
    """Return each row's gamma deviance. All three arrays have the shape (row_count,)."""
    ratios = y_true / y_expected
    return np.asarray(2 * (ratios - 1 - np.log(ratios)))


def compute_deviance_metrics(
    sample: WeightedSample, predictions: RowPredictions, null_deviances: Floats
) -> Metrics:
    """Return the metrics of a regression, and D², the fraction of the deviance that is explained.

    The losses of `predictions` are deviances, and `null_deviances` those of a constant rate.
    """
    with np.errstate(over="ignore"):
        squared_errors = (predictions.y_score - sample.y_true) ** 2
    metrics = compute_regression_metrics(sample, predictions._replace(losses=squared_errors))
    if not np.isfinite([predictions.losses, null_deviances]).all():
        return metrics
    null_deviance = sample.compute_mean(null_deviances) or math.nan
    d2 = 1 - sample.compute_mean(predictions.losses) / null_deviance
    influence = (predictions.losses - (1 - d2) * null_deviances) / null_deviance
    d2_error = sample.compute_standard_error(influence)
    beats_baseline = sample.is_significant(d2, d2_error)
    if sample.exposure is None:  # Otherwise the exposure alone raises R².
        beats_baseline |= metrics["beats_baseline"]
    return metrics | {"d2": d2, "d2_error": d2_error, "beats_baseline": beats_baseline}
