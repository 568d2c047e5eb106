"""Set the decision threshold. Class weights affect only this step, and never the rules."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from evolvent.datasets.dataset import Dataset
from evolvent.ga.genomes import Floats
from evolvent.ga.support.checks import check_probability

_LEVELS_PER_DOUBLING = 100
_LEVEL_OFFSET = 0.3
"""Log odds are grouped in levels that avoid round numbers, so that a printed cut-off is exact."""
_OUTER_MARGIN = 200
"""The levels by which a threshold lies outside all rows, where it must flag all or none."""


def compute_class_weights(class_weight: Any, data: Dataset) -> Floats:
    """Return the weight of each class of `data` for the parameter `class_weight`.

    The weights change the balance of the classes, and keep their total.
    """
    classes = data.classes.tolist()
    sums = data.class_weight_sums
    if class_weight is None:
        return np.ones(len(classes))
    if isinstance(class_weight, str) and class_weight == "balanced":
        factors = np.divide(1, sums, out=np.zeros(len(sums)), where=sums > 0)
    elif isinstance(class_weight, Mapping):
        unknown = [label for label in class_weight if label not in classes]
        if unknown and not all(label in class_weight for label in classes):
            raise ValueError(f"class_weight= names {unknown[0]!r}, but the classes are {classes}.")
        factors = np.array([class_weight.get(label, 1) for label in classes], np.float64)
    else:
        raise ValueError(f"class_weight= must be None, 'balanced' or a dict, not {class_weight!r}.")
    if not ((np.isfinite(factors) & (factors >= 0)).all() and factors @ sums > 0):
        raise ValueError(
            f"class_weight= must be finite, not negative and not all 0, not {class_weight!r}."
        )
    return np.asarray(factors * sums.sum() / (factors @ sums))


def get_required_metric(parameters: Mapping[str, Any], class_count: int) -> dict[str, float]:
    """Return whichever of `min_recall` and `min_precision` is set in `parameters`, by name."""
    names = "class_weight", "min_recall", "min_precision"
    options = {name: parameters[name] for name in names if parameters[name] is not None}
    if len(options) > 1:
        raise ValueError(f"Choose one of {' and '.join(f'{name}=' for name in options)}.")
    options.pop("class_weight", None)
    check_probability(**options)
    if options and class_count > 2:
        raise ValueError(f"{next(iter(options))}= needs two classes, but y has {class_count}.")
    return options


def find_threshold_weights(
    y_score: Floats,
    data: Dataset,
    positive: int,
    min_recall: float | None = None,
    min_precision: float | None = None,
) -> Floats:
    """Return the two class weights whose decision threshold meets a recall or a precision.

    Parameters
    ----------
    y_score : ndarray of shape (row_count,)
        The probability of the `positive` class for each row of `data`.
    data : Dataset
    positive : int
    min_recall : float, optional
        Flag the fewest rows that reach it.
    min_precision : float, optional
        Flag the most rows that reach it, or none if no threshold does.
    """
    log_odds = np.log2(np.maximum(y_score, 1e-30) / np.maximum(1 - y_score, 1e-30))
    row_levels = np.ceil((_LEVELS_PER_DOUBLING * log_odds - _LEVEL_OFFSET).round(6))
    negated_levels, level_indices = np.unique(-row_levels, return_inverse=True)
    flagged = np.bincount(level_indices, data.weights).cumsum()
    true_positives = np.bincount(level_indices, data.weights * (data.labels == positive)).cumsum()
    if min_recall is not None:
        is_reached = true_positives >= min_recall * true_positives[-1] * (1 - 1e-12)
        flagged_level_count = 1 + int(is_reached.argmax())
    else:
        is_reached = true_positives >= (min_precision or 0) * flagged * (1 - 1e-12)
        flagged_level_count = 1 + int(np.flatnonzero(is_reached).max(initial=-1))
    levels = -negated_levels
    levels = np.concatenate([[levels[0] + _OUTER_MARGIN], levels, [levels[-1] - _OUTER_MARGIN]])
    middle_level = (levels[flagged_level_count] + levels[flagged_level_count + 1]) // 2
    threshold = 1 / (1 + 2 ** -((middle_level + _LEVEL_OFFSET) / _LEVELS_PER_DOUBLING))
    return np.asarray(np.where(np.arange(2) == positive, 2 - 2 * threshold, 2 * threshold))
