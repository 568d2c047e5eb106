"""Split rows, so that none is tested on its own duplicate, its own group or its past."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from evolvent.datasets.dataset import Dataset
from evolvent.datasets.inference.columns import Floats, Indices
from evolvent.datasets.inference.groups import Groups
from evolvent.datasets.inference.time_axis import TimeAxis

from ..exceptions import TooFewRowsError

MAX_FOLDS = 1_000
_MIN_HELD_OUT = 4
_MIN_TEST_ROWS = 10
_MIN_TEST_CLASS_ROWS = 5
"""The latest rows support a test if two classes each have this many of them."""
_MAX_TEST_FRACTION = 0.5


class Fold(NamedTuple):
    """The weight of each row in training and in the test, each of shape (row_count,)."""

    train: Floats
    test: Floats


class SplitPlan(NamedTuple):
    """The rows that must stay in one fold, and the time by which only the latest are tested."""

    clusters: Groups | None
    time_axis: TimeAxis | None = None


def split_rows(
    data: Dataset, plan: SplitPlan, fold_count: int, rng: np.random.Generator
) -> tuple[int, Iterator[Fold]]:
    """Return the number of folds of `data` under `plan`, and an iterator over them.

    A row is never split between folds, except into the observations that a frequency weight counts.

    Raises
    ------
    TooFewRowsError
        If no reliable test set can be held out.
    """
    weights = data.weights
    is_early = is_late = np.ones(len(data), np.bool_)
    cluster_codes = np.arange(len(data)) if plan.clusters is None else plan.clusters.codes
    if plan.time_axis is not None:
        latest = find_latest_rows(data, plan.time_axis, 1 / fold_count)
        if latest is None:
            raise TooFewRowsError(
                f"The latest rows by {plan.time_axis.name!r} are too few, or all of one class."
            )
        is_late = latest
        is_early = ~latest
        if not np.isin(cluster_codes[is_late], cluster_codes[is_early]).any():
            return 1, iter([Fold(weights * is_early, weights * is_late)])
    if _has_divisible_rows(data, plan.clusters):
        return fold_count, _split_counts(weights, fold_count, rng)
    if not cluster_codes.any():
        is_group = plan.clusters is not None and plan.clusters.names
        raise TooFewRowsError(f"All the rows are {'of one group' if is_group else 'duplicates'}.")
    fold_indices = assign_folds(cluster_codes, data.strata, fold_count, rng)
    masks = [
        (is_early & (fold_indices != index), is_late & (fold_indices == index))
        for index in np.unique(fold_indices[is_late])
    ]
    masks = [(in_train, in_test) for in_train, in_test in masks if in_train.any()]
    if not masks:
        raise TooFewRowsError("No other group has rows before the latest.")
    return len(masks), (Fold(weights * in_train, weights * in_test) for in_train, in_test in masks)


def hold_out_rows(data: Dataset, fraction: float, seed: int) -> tuple[Dataset, Dataset | None]:
    """Return `data` as a training set, and a test set of `fraction` of it if it has enough rows."""
    rng = np.random.default_rng(seed)
    if _has_divisible_rows(data, data.clusters):
        counts = np.maximum(data.weights.round(), 1).astype(np.int64)
        test_counts = rng.binomial(counts, fraction)
        test_size = int(test_counts.sum())
        test_fractions = test_counts / counts
    else:
        codes = np.arange(len(data)) if data.clusters is None else data.clusters.codes
        test_size = int(fraction * (codes.max() + 1))
        test_fractions = np.isin(codes, rng.permutation(codes.max() + 1)[:test_size]).astype(float)
    if test_size < _MIN_HELD_OUT or (test_fractions == 1).all():
        return data, None
    test_weights = data.weights * test_fractions
    return data.reweight(data.weights - test_weights), data.reweight(test_weights)


def assign_folds(
    cluster_codes: Indices, labels: Indices, fold_count: int, rng: np.random.Generator
) -> Indices:
    """Return each row's fold, stratified by `labels`. Rows with equal `cluster_codes` share one.

    Clusters are sorted by mean label and size, with ties in random order, and assigned round-robin.
    """
    sizes = np.bincount(cluster_codes)
    mean_labels = np.bincount(cluster_codes, labels) / sizes
    order = np.lexsort((rng.random(len(sizes)), sizes, mean_labels))
    return np.asarray((np.argsort(order) % fold_count)[cluster_codes])


def find_latest_rows(
    data: Dataset, time_axis: TimeAxis, fraction: float
) -> NDArray[np.bool_] | None:
    """Mark about the latest `fraction` of the rows of `data` that have a time on `time_axis`.

    Rows of equal time are on one side. The fraction grows, up to a half, until the rows can support
    a test. The result is None if they never do.
    """
    times = time_axis.values
    levels, counts = np.unique(times[~np.isnan(times)], return_counts=True)
    if len(levels) < 2:
        return None
    later_fractions = 1 - counts.cumsum()[:-1] / counts.sum()
    observations = data.weights if data.weight_type == "frequency" else np.ones(len(data))
    for test_fraction in np.linspace(fraction, _MAX_TEST_FRACTION, 4):
        is_late = times > levels[abs(np.log(later_fractions / test_fraction)).argmin()]
        class_sizes = np.bincount(data.labels, observations * is_late)
        supported_class_count = np.count_nonzero(class_sizes >= _MIN_TEST_CLASS_ROWS)
        if class_sizes.sum() >= _MIN_TEST_ROWS and supported_class_count >= min(
            2, len(data.classes)
        ):
            return np.asarray(is_late)
    return None


def _has_divisible_rows(data: Dataset, clusters: Groups | None) -> bool:
    """Return whether some rows count several observations, which need not stay together."""
    return clusters is None and data.weight_type == "frequency" and bool((data.weights > 1).any())


def _split_counts(weights: Floats, fold_count: int, rng: np.random.Generator) -> Iterator[Fold]:
    """Split a frequency table as its expanded form would be: one observation at a time."""
    counts = np.maximum(weights.round(), 1).astype(np.int64)
    weights_per_count = weights / counts
    remaining = counts
    for index in range(fold_count):
        drawn = rng.binomial(remaining, 1 / (fold_count - index))
        remaining = remaining - drawn
        if drawn.any() and (counts - drawn).any():
            yield Fold((counts - drawn) * weights_per_count, drawn * weights_per_count)
