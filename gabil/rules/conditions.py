"""Conditions on one column.

A missing value or an unseen category equals no named value and is in no range. So it matches
``is not red``, and not ``is red`` or ``> 30``. Only a missing value matches ``is missing``.
"""

import datetime
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from evolvent.datasets.inference.columns import EPOCH, MICROSECOND, CategoricalColumn, Column

type Mask = NDArray[np.bool_]
type Threshold = float | datetime.datetime


@dataclass(frozen=True)
class CategoricalCondition:
    """``colour in {red, blue}``, with ``or missing`` if `missing`. `negated` inverts it.

    With no `values` it is ``is missing`` or ``is not missing``, and applies to any kind of column.
    """

    column: str
    values: tuple[str, ...] = ()
    missing: bool = False
    negated: bool = False

    @property
    def size(self) -> int:
        """The complexity: the number of values, plus 1 if `missing`."""
        return len(self.values) + self.missing

    def evaluate(self, column: Column) -> Mask:
        """Return the mask of the rows of `column` that match, of shape (row_count,)."""
        if not isinstance(column, CategoricalColumn):
            return np.asarray((np.isnan(column) & self.missing) != self.negated)
        members = set(self.values)
        # The code of a missing value is -1, which selects the last element.
        is_member = np.array([*(value in members for value in column.values), self.missing])
        return np.asarray((is_member != self.negated).take(column.codes))


@dataclass(frozen=True)
class OrdinalCondition(CategoricalCondition):
    """``size >= medium``: a set of `values` that prints as ranges of their `order`."""

    order: tuple[str, ...] = ()

    @property
    def ranges(self) -> list[tuple[str, str]]:
        """The first and the last value of each run of consecutive `values`."""
        groups = groupby(self.order, key=lambda value: value in self.values)
        runs = [list(run) for is_member, run in groups if is_member]
        return [(run[0], run[-1]) for run in runs]

    @property
    def size(self) -> int:
        """The complexity: the number of printed bounds, plus 1 if `missing`."""
        bound_count = 0
        for low, high in self.ranges:
            has_two_bounds = low != high and low != self.order[0] and high != self.order[-1]
            bound_count += 2 if has_two_bounds else 1
        return bound_count + self.missing


@dataclass(frozen=True)
class IntervalCondition:
    """``20 < age <= 30``, with ``or missing`` if `missing`.

    A row matches if it is in any of `ranges`. Each is (low, high), which excludes low and includes
    high. One of the two may be None, for an unbounded end. The special values in `excluded` match
    no range.
    """

    column: str
    ranges: tuple[tuple[Threshold | None, Threshold | None], ...]
    missing: bool = False
    excluded: tuple[float, ...] = ()

    @property
    def named_numbers(self) -> list[Threshold]:
        """The values that it tests for equality."""
        return [
            high
            for low, high in self.ranges
            if isinstance(low, float) and isinstance(high, float)
            if math.nextafter(low, math.inf) == high
        ]

    @property
    def size(self) -> int:
        """The complexity: the number of printed bounds, plus 1 if `missing`."""
        bound_count = sum(end is not None for ends in self.ranges for end in ends)
        return bound_count - len(self.named_numbers) + self.missing

    def list_edges(self) -> list[float]:
        """Return the ends of its ranges, in the column's representation."""
        return [threshold_to_float(end) for ends in self.ranges for end in ends if end is not None]

    def evaluate(self, column: Column) -> Mask:
        """Return the mask of the rows of `column` that match, of shape (row_count,)."""
        assert not isinstance(column, CategoricalColumn)
        matches = np.isnan(column) if self.missing else np.zeros(len(column), np.bool_)
        for low, high in self.ranges:
            is_in_range = column <= (np.inf if high is None else threshold_to_float(high))
            if low is not None:
                is_in_range &= column > threshold_to_float(low)
            matches |= is_in_range
        for value in self.excluded:
            matches &= column != value
        return matches


type Condition = CategoricalCondition | IntervalCondition


def compute_match_mask(
    conditions: Iterable[Condition], columns: Mapping[str, Column], row_count: int
) -> Mask:
    """Return the mask of the rows of `columns` that match all `conditions`, shape (row_count,)."""
    matches = np.ones(row_count, np.bool_)
    for condition in conditions:
        matches &= condition.evaluate(columns[condition.column])
    return matches


def threshold_to_float(threshold: Threshold) -> float:
    """Return `threshold` in its column's representation. A date becomes microseconds since 1970."""
    if isinstance(threshold, datetime.datetime):
        return float((threshold - EPOCH) // MICROSECOND)
    return threshold


def float_to_threshold(value: float, kind: str) -> Threshold:
    """Return the threshold that `value` represents in a column whose kind is `kind`."""
    return EPOCH + int(value) * MICROSECOND if kind == "date" else float(value)
