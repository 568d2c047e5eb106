"""Groups of rows that are not independent, such as the visits of one patient."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from .columns import CategoricalColumn, Column, Floats, Indices, factorize_column, take_rows

MIN_GROUP_COUNT = 20
"""A column with fewer values is an ordinary categorical feature."""

_MAX_TESTED_ROWS = 100_000
_MAX_GROUP_FRACTION = 0.25
"""One value cannot hold more of the rows in a key by which folds are split."""
_MIN_GROUPS_PER_CLASS = 3
"""With fewer, the values define the classes, and holding one out would hold out its class."""
_MIN_CORRELATION = 0.1
_MIN_Z_SCORE = 5.0
"""Every column is tested, so the evidence for clustering must be strong."""
_MAX_SMOOTHNESS = 0.75
"""Merging adjacent values keeps the correlation of a measurement, and halves that of a key."""
_LIKELY_CORRELATION = 0.6
_MAX_LIKELY_GROUP_SIZE = 30
_QUANTILES = np.arange(1, 8) / 8


class Groups(NamedTuple):
    """A code from 0 for each row, equal within a group, and the columns that define the groups."""

    codes: Indices
    names: tuple[str, ...] = ()

    def take_rows(self, row_indices: Indices) -> Groups:
        """Return the groups of the rows at `row_indices`."""
        return Groups(pd.factorize(self.codes[row_indices])[0], self.names)

    def join(self, other: Groups | None) -> Groups:
        """Return the groups that rows form if either these or `other` connect them."""
        if other is None:
            return self
        from scipy.sparse import coo_array, csgraph  # Imported here, since few tables need it.

        row_count = len(self.codes)
        edges = self.codes, row_count + other.codes
        graph = coo_array((np.ones(row_count), edges), (2 * row_count, 2 * row_count))
        components = csgraph.connected_components(graph, directed=False)[1]
        return Groups(pd.factorize(components[self.codes])[0], self.names + other.names)


class GroupCandidate(NamedTuple):
    """A column that may be a group key or a feature. The data cannot say which.

    It `is_likely` a key if its groups are small and the target hardly varies within them.
    """

    name: str
    is_likely: bool


def make_groups(name: str, key: Column) -> Groups:
    """Return the groups of equal values in the column `key`. Each missing value is its own."""
    return Groups(_separate_missing(factorize_column(key)), (name,))


def compute_intraclass_correlation(column: Column, codes: Indices) -> float:
    """Return the correlation of `column` between two rows that have the same group `codes`.

    For a categorical column it is Cohen's kappa. It is 0 where no group has two rows.
    """
    sizes = np.bincount(codes).astype(float)
    pair_count = sizes @ (sizes - 1)
    if not pair_count:
        return 0.0
    if isinstance(column, CategoricalColumn):
        values = column.codes.astype(np.int64) + 1
        cell_sizes = np.bincount(pd.factorize(codes * (values.max() + 1) + values)[0])
        agreement = cell_sizes @ (cell_sizes - 1.0) / pair_count
        chance_agreement = np.square(np.bincount(values) / len(values)).sum()
        return float((agreement - chance_agreement) / (1 - chance_agreement or 1))
    deviations = _rank_coarsely(column)
    deviations -= deviations.mean()
    group_sums = np.bincount(codes, deviations)
    square_sum = deviations @ deviations
    covariance = (group_sums @ group_sums - square_sum) / pair_count
    return float(covariance / (square_sum / len(codes) or 1))


def compute_design_effect(codes: Indices, correlation: float) -> float:
    """Return the factor by which groups inflate a variance, given the intraclass `correlation`."""
    sizes = np.bincount(codes).astype(float)
    mean_size = sizes @ sizes / sizes.sum()
    return float(1 + (mean_size - 1) * np.clip(correlation, 0, 1))


def compute_design_effects(
    features: Mapping[str, Column], target: Column, codes: Indices
) -> dict[str, float]:
    """Return the Moulton factor of each of `features`, for rows in the groups `codes`.

    It says how much the groups overstate the evidence that the feature predicts `target`: about
    the size of a group for a patient's age, and 1 for a feature that varies freely within groups.
    """
    target_correlation = max(compute_intraclass_correlation(target, codes), 0)
    return {
        name: compute_design_effect(
            codes, target_correlation * compute_intraclass_correlation(column, codes)
        )
        for name, column in features.items()
    }


def find_group_candidate(columns: Mapping[str, Column], target: Column) -> GroupCandidate | None:
    """Return the one of `columns` on whose values `target` is clustered most, if on any."""
    row_count = len(target.codes if isinstance(target, CategoricalColumn) else target)
    row_indices = np.arange(min(row_count, _MAX_TESTED_ROWS))
    target = take_rows(target, row_indices)
    best: GroupCandidate | None = None
    best_correlation = _MIN_CORRELATION
    for name, column in columns.items():
        value_codes = factorize_column(take_rows(column, row_indices), sort=True)
        correlation = _measure_clustering(value_codes, target, isinstance(column, np.ndarray))
        if correlation > best_correlation:
            has_small_groups = len(value_codes) <= _MAX_LIKELY_GROUP_SIZE * (value_codes.max() + 1)
            is_likely = bool(has_small_groups) and correlation > _LIKELY_CORRELATION
            best = GroupCandidate(name, is_likely)
            best_correlation = correlation
    return best


def _measure_clustering(value_codes: Indices, target: Column, is_ordered: bool) -> float:
    """Return the intraclass correlation of `target`, or 0 if chance or a trend explains it."""
    sizes = np.bincount(value_codes[value_codes >= 0]).astype(float)
    if len(sizes) < MIN_GROUP_COUNT or sizes.max() > _MAX_GROUP_FRACTION * len(value_codes):
        return 0.0
    class_count = len(target.values) if isinstance(target, CategoricalColumn) else 1
    if len(sizes) < _MIN_GROUPS_PER_CLASS * class_count:
        return 0.0
    # One common value with its own mean, such as a measurement of 0, would outweigh all the others.
    value_codes = np.where(value_codes == sizes.argmax(), -1, value_codes)
    sizes[sizes.argmax()] = 0
    correlation = compute_intraclass_correlation(target, _separate_missing(value_codes))
    pair_count = sizes @ (sizes - 1) / 2
    if correlation * np.sqrt(pair_count) < _MIN_Z_SCORE:
        return 0.0
    if is_ordered:
        merged = compute_intraclass_correlation(target, _separate_missing(value_codes // 2))
        if merged > _MAX_SMOOTHNESS * correlation:
            return 0.0
    return correlation


def _separate_missing(codes: Indices) -> Indices:
    is_missing = codes < 0
    return np.where(is_missing, codes.max() + is_missing.cumsum(), codes)


def _rank_coarsely(values: Floats) -> Floats:
    """Return each value's octile, which no outlier can dominate. A missing value ranks last."""
    sample = np.sort(values[:: len(values) // 1000 + 1])
    edges = np.unique(sample[(len(sample) * _QUANTILES).astype(int)])
    return (edges.searchsorted(values, "left") + edges.searchsorted(values, "right")).astype(float)
