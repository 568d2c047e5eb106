"""Find lone target values that lie orders of magnitude beyond all others, as typing errors do."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from evolvent.datasets.dataset import Dataset

_MIN_OBSERVATIONS = 10
_MIN_GAP_RATIO = 100
"""A lone value is this many times as far from the median as the next one is."""


def find_lone_outliers(data: Dataset) -> NDArray[np.bool_]:
    """Mark the rows of the regression `data` whose target is one observation far beyond the next.

    A heavy tail or a rare segment is no outlier, since each of its values has a neighbour.
    """
    if data.exposure is not None:  # A far larger exposure explains a far larger count.
        return np.zeros(len(data), np.bool_)
    distinct = data.drop_duplicates()
    counts = distinct.weights if data.weight_type == "frequency" else np.ones(len(distinct))
    if counts.sum() < _MIN_OBSERVATIONS:
        return np.zeros(len(data), np.bool_)
    median = np.quantile(distinct.y, 0.5, weights=counts, method="inverted_cdf")
    distances = abs(distinct.y / 2 - median / 2)  # Halved, so that no difference overflows.
    order = np.argsort(-distances, kind="stable")
    outlier_count = 0
    for index, next_index in pairwise(order):
        if counts[index] > 1 or not 0 < distances[next_index] < distances[index] / _MIN_GAP_RATIO:
            break
        outlier_count += 1
    return np.isin(data.y, distinct.y[order[:outlier_count]])
