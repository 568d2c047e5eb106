"""Folds from a splitter of scikit-learn's, or from index arrays."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np

from evolvent.datasets.dataset import Dataset
from evolvent.datasets.inference.columns import Indices
from evolvent.datasets.inference.frames import select_column

from .splits import MAX_FOLDS, Fold

type Splits = list[tuple[Indices, Indices]]
"""The indices in a `Dataset` of each split's training rows and test rows."""


def list_splits(folds: Any, data: Dataset, y: Any, groups: Any) -> Splits:
    """Return the splits of the splitter or iterable `folds`, which indexes the source of `data`.

    `y` and `groups` are the caller's arguments. A splitter is given them.
    """
    table = data.source_table
    if hasattr(folds, "get_n_splits"):
        keys = None
        if groups is not None:
            keys = select_column(table, "groups", groups).factorize()[0]
        folds = folds.split(table, y, keys)
    splits = []
    for number, (train, test) in enumerate(islice(folds, MAX_FOLDS + 1), 1):
        if number > MAX_FOLDS:
            raise ValueError(f"folds= has more than {MAX_FOLDS:,} splits.")
        in_train = _make_row_mask(train, data)
        in_test = _make_row_mask(test, data)
        if (in_train & in_test).any() or not (in_train.any() and in_test.any()):
            raise ValueError(
                f"Split {number} of folds= must have training rows and test rows, and share none."
            )
        splits.append((np.flatnonzero(in_train), np.flatnonzero(in_test)))
    if not splits:
        raise ValueError("folds= has no splits.")
    return splits


def iterate_folds(splits: Splits, data: Dataset) -> Iterator[Fold]:
    """Yield each of `splits` as the weights of the rows of `data`."""
    row_indices = np.arange(len(data))
    for split in splits:
        yield Fold(*(data.weights * np.isin(row_indices, indices) for indices in split))


def has_split_clusters(splits: Splits, data: Dataset) -> bool:
    """Return whether any of `splits` has duplicates, or rows of one group, on both sides."""
    if data.clusters is None:
        return False
    codes = data.clusters.codes
    return any(np.isin(codes[test], codes[train]).any() for train, test in splits)


def _make_row_mask(source_indices: Any, data: Dataset) -> Any:
    """Return which rows of `data` are at `source_indices`. It lacks those of weight 0."""
    is_selected = np.zeros(len(data.source_table), np.bool_)
    try:
        is_selected[source_indices] = True
    except IndexError as error:
        raise ValueError(f"folds= must give indices of the rows of X: {error}.") from None
    return is_selected[data.source_indices]
