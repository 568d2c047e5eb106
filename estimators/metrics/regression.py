"""The metrics of a regression."""

import math

import numpy as np

from evolvent.datasets.inference.columns import Floats

from .calibration import compute_calibration
from .sample import Metrics, RowPredictions, WeightedSample


def compute_target_variance(sample: WeightedSample) -> tuple[float, Floats]:
    """Return the variance of the target, or NaN if it is 0, and each row's squared deviation."""
    shifted = sample.y_true - sample.y_true[0]  # A constant then has a variance of exactly 0.
    squared_deviations = (shifted - sample.compute_mean(shifted)) ** 2
    return sample.compute_mean(squared_deviations) or math.nan, squared_deviations


def compute_regression_metrics(sample: WeightedSample, predictions: RowPredictions) -> Metrics:
    """Return R², the error sizes and the calibration of `predictions` for `sample`."""
    metrics: Metrics = {"undefined": int(np.count_nonzero(~np.isfinite(predictions.y_pred)))}
    mean_squared_error = sample.compute_mean(predictions.losses)
    if not math.isfinite(mean_squared_error):
        return metrics | {"beats_baseline": False}
    variance, squared_deviations = compute_target_variance(sample)
    r2 = 1 - mean_squared_error / variance
    r2_influence = (predictions.losses - (1 - r2) * squared_deviations) / variance
    r2_error = sample.compute_standard_error(r2_influence)
    absolute_errors = np.sqrt(predictions.losses)
    # One outlier can hide any gain in squared error, so absolute errors are tested too.
    baseline_errors = abs(sample.y_true - sample.compute_median(sample.y_true))
    has_lower_errors = sample.has_significant_gain(baseline_errors - absolute_errors)
    return metrics | {
        "r2": r2,
        "r2_error": r2_error,
        "rmse": math.sqrt(mean_squared_error),
        "mae": sample.compute_mean(absolute_errors),
        "median_error": sample.compute_median(absolute_errors),
        "baseline_rmse": math.sqrt(variance),
        "beats_baseline": sample.is_significant(r2, r2_error) or has_lower_errors,
        **compute_calibration(sample, predictions.y_score, sample.y_true),
    }
