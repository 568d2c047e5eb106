"""The metrics of a classification."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from evolvent.datasets.inference.columns import Floats, Indices

from .calibration import compute_calibration
from .sample import Metrics, RowPredictions, WeightedSample

_GAIN_FRACTIONS = np.linspace(0, 1, 101).round(2)
"""The fractions of the rows at which a gain curve is evaluated."""
_MAX_ROC_POINTS = 200
"""A longer ROC curve is evaluated at `_GAIN_FRACTIONS` instead."""


class ScoringContext(NamedTuple):
    """What the metrics depend on, besides the rows."""

    classes: tuple[Any, ...] = ()  #: The labels that `y_true` and `y_pred` index.
    has_class_weights: bool = False  #: Whether the model aims at recall more than at accuracy.
    #: Each row's fold. Scores are ranked only within a fold, since each has its own model.
    fold_indices: Indices | None = None
    horizon: float | None = None  #: In a survival analysis, the time that `y_score` refers to.


def compute_classification_metrics(
    sample: WeightedSample,
    predictions: RowPredictions,
    context: ScoringContext,
    positive: int | None,
) -> Metrics:
    """Return the confusion matrix, accuracy and log loss of `predictions` for `sample`.

    With the index of a `positive` class, the AUC, gain curve and calibration are added.
    """
    y_true = sample.y_true
    class_count = len(context.classes)
    cells = np.bincount(y_true * class_count + predictions.y_pred, sample.weights, class_count**2)
    confusion = cells.astype(float).reshape(class_count, class_count)
    class_fractions = confusion.sum(axis=1) / confusion.sum()
    majority = class_fractions.argmax()
    is_correct = y_true == predictions.y_pred
    baseline_losses = np.log(1 / class_fractions[y_true])
    metrics: Metrics = {
        "classes": context.classes,
        "positive": None if positive is None else context.classes[positive],
        "has_class_weights": context.has_class_weights,
        "confusion": confusion,
        "majority": context.classes[majority],
        "baseline": float(class_fractions[majority]),
        "accuracy": sample.compute_mean(is_correct),
        "standard_error": sample.compute_standard_error(is_correct),
        "log_loss": sample.compute_mean(predictions.losses),
        "baseline_log_loss": sample.compute_mean(baseline_losses),
    }
    accuracy_gains = is_correct.astype(float) - (y_true == majority)
    if context.has_class_weights:
        accuracy_gains /= class_fractions[y_true]
    beats_baseline = sample.has_significant_gain(accuracy_gains)
    if positive is None:  # Without an AUC, the log loss shows whether the model ranks.
        beats_baseline |= sample.has_significant_gain(baseline_losses - predictions.losses)
    elif np.isfinite(predictions.y_score).all():
        is_positive = y_true == positive
        metrics |= _compute_ranking(sample, predictions.y_score, is_positive, context.fold_indices)
        metrics |= compute_calibration(sample, predictions.y_score, is_positive)
    return metrics | {"beats_baseline": metrics.get("beats_baseline") or beats_baseline}


def _compute_ranking(
    sample: WeightedSample,
    y_score: Floats,
    is_positive: NDArray[np.bool_],
    fold_indices: Indices | None,
) -> Metrics:
    """Return the AUC, its standard error by DeLong's method, the gain and ROC curves, and KS.

    A row's placement is the fraction of the other class that it is correctly ranked against, where
    a tie counts as half. The curves are interpolated linearly through ties.
    """
    if fold_indices is None:
        fold_indices = np.zeros(len(y_score), np.int64)
    placements = np.full(len(y_score), np.nan)
    curves = []
    for fold_index in pd.unique(fold_indices):
        in_fold = fold_indices == fold_index
        levels = pd.factorize(-y_score[in_fold], sort=True)[0]
        positives = np.bincount(levels, (sample.weights * is_positive)[in_fold])
        negatives = np.bincount(levels, (sample.weights * ~is_positive)[in_fold])
        curves.append(np.cumulative_sum([negatives, positives], axis=1, include_initial=True))
        if positives.any() and negatives.any():
            positives_above = (positives.cumsum() - positives / 2) / positives.sum()
            negatives_below = 1 - (negatives.cumsum() - negatives / 2) / negatives.sum()
            placements[in_fold] = np.where(
                is_positive[in_fold], negatives_below[levels], positives_above[levels]
            )
    is_ranked = ~np.isnan(placements)
    if not is_ranked.any():
        return {}
    # Times `scale`, a mean over all rows is the sum of the means over the two classes.
    positive_fraction = sample.compute_mean(is_ranked & is_positive)
    negative_fraction = sample.compute_mean(is_ranked & ~is_positive)
    scale = is_ranked / np.where(is_positive, positive_fraction, negative_fraction)
    placements = np.nan_to_num(placements)
    auc = round(sample.compute_mean(placements * scale * is_positive), 12)
    auc_error = sample.compute_standard_error((placements - auc) * scale)
    return {
        "auc": auc,
        "auc_error": auc_error,
        **_pool_curves(curves),
        "beats_baseline": sample.is_significant(auc - 0.5, auc_error, (placements - 0.5) * scale),
    }


def _pool_curves(curves: list[Floats]) -> Metrics:
    """Return the gain curve, the ROC curve and KS, taking the same fraction of every fold.

    Each of `curves` has a fold's cumulative negative and positive weights from the highest score
    down, of shape (2, level_count + 1).
    """
    fold_fractions = [curve.sum(axis=0) / curve[:, -1].sum() for curve in curves]

    def compute_rates(row_fractions: Floats) -> Floats:
        weights = np.zeros((2, len(row_fractions)))
        for curve, fractions in zip(curves, fold_fractions, strict=True):
            weights += [np.interp(row_fractions, fractions, cumulative) for cumulative in curve]
        return weights / weights[:, -1:]

    exact_rates = compute_rates(np.unique(np.concatenate(fold_fractions)))
    grid_rates = compute_rates(_GAIN_FRACTIONS)
    roc_rates = exact_rates if exact_rates.shape[1] <= _MAX_ROC_POINTS else grid_rates
    return {
        "gain": pd.Series(grid_rates[1], _GAIN_FRACTIONS),
        "roc": pd.DataFrame(roc_rates.T, columns=["false_positive_rate", "true_positive_rate"]),
        "ks": float(abs(exact_rates[1] - exact_rates[0]).max()),
    }
