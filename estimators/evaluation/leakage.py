"""Find target leakage: a column that alone predicts the target, as one recorded after it does."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from evolvent.datasets.dataset import Dataset
from evolvent.datasets.inference.columns import CategoricalColumn

_MIN_ROWS = 30
_MAX_ROWS = 20_000
_MAX_CLASS_VARIATION = 0.08
_MAX_RANK_VARIATION = 0.02
"""Sorting by a leaking column leaves at most these fractions of the variation between rows."""


def find_leakage_columns(data: Dataset) -> tuple[str, ...]:
    """Return each feature of `data` by which, once sorted, adjacent rows nearly always agree."""
    row_indices = np.random.default_rng(0).permutation(len(data))
    if data.clusters is not None:  # The rows of one cluster agree in any case.
        first_indices = np.unique(data.clusters.codes[row_indices], return_index=True)[1]
        row_indices = row_indices[np.sort(first_indices)]
    if len(row_indices) < _MIN_ROWS:
        return ()
    sample = data.take_rows(row_indices[:_MAX_ROWS])
    y = pd.Series(sample.target_column).rank().to_numpy() if data.is_regression else sample.y

    def compute_variation(ordered_y: NDArray[Any]) -> float:
        steps = np.diff(ordered_y)
        return float(steps @ steps if data.is_regression else np.count_nonzero(steps))

    max_fraction = _MAX_RANK_VARIATION if data.is_regression else _MAX_CLASS_VARIATION
    max_variation = max_fraction * compute_variation(y)
    names = []
    for name, column in sample.features.items():
        keys = column.codes if isinstance(column, CategoricalColumn) else column
        variation = compute_variation(y[keys.argsort(kind="stable")])
        if name != data.target_name and variation < max_variation:
            names.append(name)
    return tuple(names)
