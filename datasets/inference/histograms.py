"""The training distribution of a feature, in bins that reveal no single row."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .columns import EPOCH, MICROSECOND, CategoricalColumn, Column, ColumnKind, Floats, Indices

_DECILES = np.arange(1, 10) / 10
_MAX_QUANTILE_ROWS = 20_000
_MIN_MEAN_ROWS = 5
"""The mean target of fewer rows would disclose theirs."""
_MICROSECONDS_PER_DAY = 864e8
_MICROSECONDS_PER_MINUTE = 6e7


@dataclass(frozen=True)
class Histogram:
    """The weight and the mean target of the training rows in each bin of one feature.

    The bins of a numeric or date feature are the intervals between `edges`, which include their
    upper ends, and then each of `special_values`. Those of a categorical feature are each of
    `categories`, and then all others. The last bin of either holds the missing values.

    Attributes
    ----------
    edges, special_values : tuple of float
    categories : tuple of str or None
        None for a numeric or date feature.
    weights : tuple of float
    means : tuple of float or None
        The mean target, or the rate of the positive class. None for a bin of very few rows.
    """

    edges: tuple[float, ...] = ()
    special_values: tuple[float, ...] = ()
    categories: tuple[str, ...] | None = None
    weights: tuple[float, ...] = ()
    means: tuple[float | None, ...] = ()

    @property
    def bin_count(self) -> int:
        """The number of bins, including that of the missing values."""
        if self.categories is None:
            return len(self.edges) + len(self.special_values) + 2
        return len(self.categories) + 2

    def assign_bins(self, column: Column) -> Indices:
        """Return the index of the bin of each value of `column`."""
        missing_index = self.bin_count - 1
        if isinstance(column, CategoricalColumn):
            index_by_value = {value: i for i, value in enumerate(self.categories or ())}
            indices = [index_by_value.get(value, missing_index - 1) for value in column.values]
            return np.array([*indices, missing_index]).take(column.codes)
        bin_indices = np.searchsorted(self.edges, column)
        for index, value in enumerate(self.special_values, len(self.edges) + 1):
            bin_indices[column == value] = index
        return np.where(np.isnan(column), missing_index, bin_indices)

    def count_rows(
        self,
        column: Column,
        weights: Floats,
        outcomes: NDArray[Any] | None,
        are_counts: bool = False,
    ) -> Self:
        """Return these bins with the `weights` and mean `outcomes` of the rows of `column`.

        If the weights `are_counts`, a row stands for that many observations.
        """
        bin_indices = self.assign_bins(column)
        sums = np.bincount(bin_indices, weights, self.bin_count).astype(float)
        means: list[float | None] = [None] * self.bin_count
        if outcomes is not None:
            fractions = weights / sums[bin_indices]  # Weighted sums of the outcomes could overflow.
            raw_means = np.bincount(bin_indices, fractions * outcomes, self.bin_count).tolist()
            row_counts = np.bincount(bin_indices, minlength=self.bin_count)
            is_shown = np.maximum(row_counts, sums if are_counts else 0) >= _MIN_MEAN_ROWS
            means = [float(f"{m:.6g}") if is_shown[i] else None for i, m in enumerate(raw_means)]
        return replace(self, weights=tuple(sums.round(6).tolist()), means=tuple(means))

    def make_representatives(self) -> Column:
        """Return a column with one typical value of each bin."""
        if self.categories is not None:
            codes = np.array([*range(len(self.categories) + 1), -1])
            return CategoricalColumn(codes, [*self.categories, "\0other"])
        edges = np.array(self.edges or [0.0])
        middles = np.maximum(edges[:-1] / 2 + edges[1:] / 2, np.nextafter(edges[:-1], np.inf))
        if (edges % 1 == 0).all():  # An integer feature has no value between two integers.
            middles = np.ceil(middles)
        intervals = [edges[0], *middles, np.nextafter(edges[-1], np.inf)][: len(self.edges) + 1]
        # An interval must not be represented by a special value, which has a bin of its own.
        values = np.where(
            np.isin(intervals, self.special_values), np.nextafter(intervals, -np.inf), intervals
        )
        return np.array([*values, *self.special_values, np.nan])

    def format_bins(self, attribute: Any) -> list[str]:
        """Return a label for each bin, in the terms of the `attribute` that has this histogram."""
        if self.categories is not None:
            return [*self.categories, "all others", "missing"]
        lows = [None, *self.edges]
        highs = [*self.edges, None]
        return [
            *(format_interval(*ends, attribute.kind) for ends in zip(lows, highs, strict=True)),
            *(f"= {_format_edge(value, attribute.kind)}" for value in self.special_values),
            "missing",
        ]


def make_numeric_bins(
    values: Floats,
    weights: Floats,
    kind: ColumnKind,
    thresholds: Iterable[float],
    special_values: Sequence[float],
) -> Histogram:
    """Return empty bins at a model's `thresholds`, and at the rounded deciles of `values`.

    `weights` are those of `values`, `kind` is "number" or "date", and `special_values` get a bin
    each.
    """
    stride = len(values) // _MAX_QUANTILE_ROWS + 1
    is_ordinary = np.isfinite(values[::stride]) & ~np.isin(values[::stride], special_values)
    edges = {threshold for threshold in thresholds if math.isfinite(threshold)}
    if is_ordinary.any():
        sample = values[::stride][is_ordinary]
        sample_weights = weights[::stride][is_ordinary]
        deciles = np.quantile(sample, _DECILES, weights=sample_weights, method="inverted_cdf")
        spacing = (deciles[-1] / 2 - deciles[0] / 2) / 4  # Halved, so that it cannot overflow.
        edges.update(_round_edge(decile, spacing, kind) for decile in deciles.tolist())
    return Histogram(tuple(sorted(edges)), tuple(special_values))


def format_interval(low: float | None, high: float | None, kind: ColumnKind) -> str:
    """Return the label of the values of a `kind` that are above `low` and at most `high`."""
    parts = []
    if low is not None:
        parts.append(f"> {_format_edge(low, kind)}")
    if high is not None:
        parts.append(f"<= {_format_edge(high, kind)}")
    return ", ".join(parts) or "any"


def _round_edge(value: float, spacing: float, kind: ColumnKind) -> float:
    """Round `value` finely enough for deciles that are about `spacing` apart."""
    if kind == "date":
        step = (
            _MICROSECONDS_PER_DAY if spacing > _MICROSECONDS_PER_DAY else _MICROSECONDS_PER_MINUTE
        )
        return float(round(value / step) * step)
    if not spacing > 0:
        return float(f"{value:.3g}")
    return float(round(value, -math.floor(math.log10(spacing))))


def _format_edge(value: float, kind: ColumnKind) -> str:
    if kind == "date":
        timestamp = (EPOCH + int(value) * MICROSECOND).isoformat(" ", "seconds")
        return timestamp.removesuffix(" 00:00:00").removeprefix(f"{EPOCH.date()} ")
    return f"{value:.15g}"
