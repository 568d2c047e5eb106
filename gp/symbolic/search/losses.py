"""Outlier detection, and row weights under which least squares minimizes a robust loss.

In every function, `y_pred` holds a prediction for each row of `data`, with shape (n_rows,).
"""

from typing import Literal

import numpy as np
from numpy.typing import NDArray

from evolvent.ga.genomes import Floats

from .hyperparameters import HYPERPARAMETERS
from .regression_data import RegressionData

type LossName = Literal["auto", "robust", "squared", "absolute", "relative"]
type Mask = NDArray[np.bool_]

MAX_OUTLIER_FRACTION = 0.1
_WINSORIZING_ITERATIONS = 8
_SCALE_QUANTILE = 0.8
"""The quantile of absolute deviations that serves as a robust scale."""


def find_outlier_candidates(data: RegressionData, y_pred: Floats) -> Mask:
    """Return a mask of the rows with extreme residuals, if few rows hold most of the error."""
    deviations = _compute_residual_deviations(data, y_pred)
    is_large = deviations > HYPERPARAMETERS.outlier_target_ratio * _compute_target_scale(data)
    # A formula that diverges on a row is no evidence against the row.
    is_plausible = np.abs(y_pred - data.y_mean) <= np.abs(data.y - data.y_mean).max()
    is_candidate = is_large & is_plausible & _is_extreme(data, deviations)
    return _keep_if_dominant(data, deviations, is_candidate)


def find_outliers(data: RegressionData, y_pred: Floats) -> Mask:
    """Return a mask of the outlier candidates, provided that `y_pred` fits the other rows well.

    The relative residual must be extreme too. That spares the tail of a skewed target, and rows
    whose error is large only because their target is.
    """
    deviations = _compute_residual_deviations(data, y_pred)
    relative_deviations = deviations / (np.abs(y_pred) + 1e-300)
    is_candidate = find_outlier_candidates(data, y_pred) & _is_extreme(data, relative_deviations)
    if not is_candidate.any():
        return is_candidate
    inlier_error = data.reweight(~is_candidate).compute_error(y_pred[~is_candidate])
    if inlier_error < HYPERPARAMETERS.max_inlier_error:
        return _keep_if_dominant(data, deviations, is_candidate)
    return np.zeros_like(is_candidate)


def compute_robust_weights(data: RegressionData, y_pred: Floats) -> Floats:
    """Return weights that are smaller for large residuals, so that no term fits only a few rows."""
    deviations = _compute_residual_deviations(data, y_pred) / data.y_std
    rms_deviation = np.sqrt(data.weights @ np.square(deviations))
    max_deviation = HYPERPARAMETERS.max_residual_ratio * rms_deviation + 1e-6
    return np.asarray(np.minimum(max_deviation / deviations, 1) ** 2)


def compute_winsorized_error(data: RegressionData, y_pred: Floats) -> float:
    """Return the error with each row's loss capped at a multiple of that error."""
    losses = data.compute_losses(y_pred)
    error = losses.sum()
    for _ in range(_WINSORIZING_ITERATIONS):
        max_loss = HYPERPARAMETERS.max_residual_ratio**2 * error / len(losses)
        error = np.minimum(losses, max_loss).sum()
    return float(error)


def compute_absolute_loss_weights(data: RegressionData, y_pred: Floats, smoothing: float) -> Floats:
    """Return the weights 1/|residual|, for one step of iteratively reweighted least squares.

    An absolute residual counts as at least `smoothing` times their mean.
    """
    residuals = np.abs(data.y - y_pred) / data.y_std
    min_residual = smoothing * (data.weights @ residuals) + 1e-9
    return np.asarray(1 / np.maximum(residuals, min_residual))


def _compute_target_scale(data: RegressionData) -> float:
    """Return a robust scale of the target, which is positive even if most targets are equal."""
    deviations = np.abs(data.y - data.compute_quantile(data.y, 0.5))
    min_positive_deviation = float(deviations.min(where=deviations > 0, initial=np.inf))
    return data.compute_quantile(deviations, _SCALE_QUANTILE) or min_positive_deviation


def _compute_residual_deviations(data: RegressionData, y_pred: Floats) -> Floats:
    """Return each residual's distance from their median, since outliers shift the entire fit."""
    residuals = data.y - np.where(np.isfinite(y_pred), y_pred, data.y_mean)
    return np.abs(residuals - data.compute_quantile(residuals, 0.5))


def _is_extreme(data: RegressionData, deviations: Floats) -> Mask:
    scale = data.compute_quantile(np.nan_to_num(deviations), _SCALE_QUANTILE)
    return deviations > HYPERPARAMETERS.outlier_residual_ratio * scale


def _keep_if_dominant(data: RegressionData, deviations: Floats, mask: Mask) -> Mask:
    """Return `mask` if it selects few rows that hold most of the loss, or else select none."""
    losses = data.weights * np.square(deviations / data.y_std)
    # However small their weights, outliers count as one observation at least. Otherwise a few
    # heavy rows, which any formula can interpolate, would make outliers of all the others.
    fraction = max(data.weights[mask].sum(), 1 / data.effective_sample_size)
    is_few = fraction <= MAX_OUTLIER_FRACTION
    is_dominant = losses[mask].sum() > HYPERPARAMETERS.min_outlier_loss_fraction * losses.sum()
    return mask if is_few and is_dominant else np.zeros_like(mask)
