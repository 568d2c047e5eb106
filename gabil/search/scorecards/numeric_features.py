"""The numeric features that can have a linear term, and their ranges."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from evolvent.datasets.dataset import Dataset
from evolvent.estimators.losses.base import Floats32
from evolvent.ga.genomes import Floats, Indices

from ...genome.encoding import Encoding
from ..coverage import RowBitsets

BIN_LOW, BIN_MEAN, BIN_HIGH = range(3)
"""The columns of `NumericFeatures.bins`."""

_OUTLIER_GAP = 1.5
"""A value is an outlier if a gap of this many times the range of the others separates it."""
_MAX_OUTLIER_FRACTION = 0.05
_MIN_VALUES_FOR_OUTLIERS = 10
_MAX_RANGE_WIDTH = 1e300


class FeatureRange(NamedTuple):
    """The range of a feature without its outliers, to which a linear term clips it."""

    low: float
    median: float
    high: float
    resolution: float
    """1 if every value is an integer, or else 0."""


class NumericFeatures(NamedTuple):
    """The numeric features for kernels: clipped, centered on the median, and divided by the range.

    Attributes
    ----------
    indices : ndarray of shape (feature_count,)
        Each feature's index in `values`, or -1 if it cannot have a linear term.
    values : ndarray of shape (numeric_feature_count, row_count)
    bins : ndarray of shape (bin_count, 3)
        The lower edge, mean and upper edge of each bin, for all features end to end.
    """

    indices: Indices
    values: Floats32
    bins: Floats


def compute_feature_ranges(
    data: Dataset, encoding: Encoding, tail_fraction: float = 0.0
) -> dict[str, FeatureRange]:
    """Return the range in `data` of each feature of `encoding` that can have a linear term.

    It leaves out the `tail_fraction` of the rows at each end, if three values remain.
    """
    ranges = {}
    for field in encoding.fields:
        if field.kind == "number" and not data.schema[field.name].source:
            feature_range = _compute_range(np.asarray(data.columns[field.name]), tail_fraction)
            if feature_range and feature_range.high - feature_range.low < _MAX_RANGE_WIDTH:
                ranges[field.name] = feature_range
    return ranges


def _compute_range(values: Floats, tail_fraction: float) -> FeatureRange | None:
    """Return the range of the finite `values`, or None if fewer than three are distinct."""
    values = np.sort(values[np.isfinite(values)])
    unique_values = values[np.diff(values, prepend=-np.inf) > 0]
    if len(unique_values) < 3:
        return None
    low, high = _find_inlier_bounds(unique_values)
    outlier_count = np.count_nonzero((values < low) | (values > high))
    if outlier_count > max(1, _MAX_OUTLIER_FRACTION * len(values)):
        low = float(unique_values[0])
        high = float(unique_values[-1])
    tail_count = round(tail_fraction * len(values))
    inner_low = max(low, float(values[tail_count]))
    inner_high = min(high, float(values[-1 - tail_count]))
    if ((inner_low < unique_values) & (unique_values < inner_high)).any():
        low = inner_low
        high = inner_high
    median = float(values[len(values) // 2])
    resolution = 1.0 if (values == values.round()).all() else 0.0
    return FeatureRange(low, median, high, resolution)


def _find_inlier_bounds(unique_values: Floats) -> tuple[float, float]:
    """Return the extremes of the sorted `unique_values`, without those beyond a wide gap."""
    if len(unique_values) < _MIN_VALUES_FOR_OUTLIERS:
        return float(unique_values[0]), float(unique_values[-1])
    values = unique_values / 4  # So that no difference overflows.
    gaps = np.diff(values)
    first_inlier = max(1, int(_MAX_OUTLIER_FRACTION * len(values)))
    last_inlier = len(values) - 1 - first_inlier
    high_candidates = values[last_inlier:-1]
    low_candidates = values[1 : first_inlier + 1]
    has_gap_above = gaps[last_inlier:] > _OUTLIER_GAP * (high_candidates - values[first_inlier])
    has_gap_below = gaps[:first_inlier] > _OUTLIER_GAP * (values[last_inlier] - low_candidates)
    low = low_candidates[has_gap_below].max(initial=values[0])
    high = high_candidates[has_gap_above].min(initial=values[-1])
    return float(4 * low), float(4 * high)


def build_numeric_features(
    data: Dataset, encoding: Encoding, rows: RowBitsets, ranges: Mapping[str, FeatureRange]
) -> NumericFeatures:
    """Return the features of `data` that have `ranges`. A missing value counts as the median.

    `rows` holds the bin of each value of `data`, under `encoding`.
    """
    features = [index for index, field in enumerate(encoding.fields) if field.name in ranges]
    indices = np.full(len(encoding.fields), -1)
    indices[features] = np.arange(len(features))
    all_values = np.empty((len(features), len(data)), np.float32)
    all_bins = np.zeros((rows.field_offsets[-1], 3))
    for feature, values in zip(features, all_values, strict=True):
        field = encoding.fields[feature]
        feature_range = ranges[field.name]
        values[:] = _normalize_values(np.asarray(data.columns[field.name]), feature_range)
        if field.missing:
            values[np.isnan(values)] = 0
        raw_edges = np.array([feature_range.low, *field.cuts, feature_range.high])
        edges = _normalize_values(raw_edges, feature_range)
        bin_indices = rows.codes[:, feature]
        sums = np.bincount(bin_indices, values, field.width)
        counts = np.bincount(bin_indices, None, field.width)
        means = (sums / np.maximum(counts, 1))[: field.interval_count]
        bins = all_bins[rows.field_offsets[feature] :][: field.interval_count]
        bins[:, BIN_LOW] = edges[:-1]
        bins[:, BIN_MEAN] = means.clip(edges[:-1], edges[1:])
        bins[:, BIN_HIGH] = edges[1:]
    return NumericFeatures(indices, all_values, all_bins)


def _normalize_values(values: Floats, feature_range: FeatureRange) -> Floats:
    low, median, high, _ = feature_range
    return np.asarray((values.clip(low, high) - median) / (high - low))
