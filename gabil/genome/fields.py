"""One attribute's bits in a rule: a bit for each value, set if the rule allows that value."""

from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from evolvent.datasets.inference.columns import CategoricalColumn, Column, ColumnKind
from evolvent.ga.genomes import Floats
from evolvent.ga.support.jit import kernel

from ..rules.conditions import (
    CategoricalCondition,
    Condition,
    IntervalCondition,
    OrdinalCondition,
    Threshold,
    float_to_threshold,
    threshold_to_float,
)

MAX_FIELD_VALUES = 62
"""A field is one 64-bit word, with two bits reserved: for other values and for missing values."""


@dataclass(frozen=True)
class Field:
    """The bit layout of one attribute. A *value mask* is an integer with the allowed bits set.

    Checkpoints store a hash of the parameters' names and values.

    Parameters
    ----------
    name : str
        The attribute. One with many values has several fields.
    kind : str
        The kind of column, or "ordered" for ordinal categories, which are treated as intervals.
    values : tuple of str
        The categories that have a bit.
    cuts : tuple of float
        The thresholds of a number or date. Each interval between them has a bit.
    other : bool
        Whether the bit after `values` stands for all other categories.
    missing : bool
        Whether the last bit stands for missing values.
    """

    name: str
    kind: ColumnKind | Literal["ordered"] = "category"
    values: tuple[str, ...] = ()
    cuts: tuple[float, ...] = ()
    other: bool = False
    missing: bool = False

    def __post_init__(self) -> None:
        count = max(len(self.values), len(self.cuts))
        if count > MAX_FIELD_VALUES:
            raise ValueError(
                f"A condition can have at most {MAX_FIELD_VALUES} values or thresholds of "
                f"{self.name!r}, not {count}."
            )

    @cached_property
    def interval_count(self) -> int:
        """The number of bits that stand for intervals. It is 0 for unordered categories."""
        if self.kind == "ordered":
            return len(self.values)
        return len(self.cuts) + 1 if self.kind in ("number", "date") else 0

    @cached_property
    def width(self) -> int:
        """The number of bits."""
        return (self.interval_count or len(self.values)) + self.other + self.missing

    @cached_property
    def full_mask(self) -> int:
        """The value mask that matches every row."""
        return (1 << self.width) - 1

    def encode_column(self, column: Column, out: NDArray[np.uint8]) -> None:
        """Write the bit index of each value of `column` to `out`, of shape (row_count,).

        A value that has no bit gets the last one.
        """
        missing_bit = self.width - 1
        if isinstance(column, CategoricalColumn):
            bits = {value: bit for bit, value in enumerate(self.values)}
            other_bit = len(self.values) if self.other else len(self.values) - 1
            lookup = [*(bits.get(value, other_bit) for value in column.values), missing_bit]
            np.array(lookup, np.uint8).take(column.codes, out=out)
        else:
            _bin_values(as_readonly(column), np.array(self.cuts, np.float64), missing_bit, out)

    def decode_conditions(self, value_mask: int) -> list[Condition]:
        """Return the shortest conditions that are equivalent to a nonzero `value_mask`."""
        if value_mask == self.full_mask:
            return []
        is_allowed = [bool(value_mask >> bit & 1) for bit in range(self.width)]
        allows_missing = self.missing and is_allowed[-1]
        if self.interval_count:
            return [self._decode_intervals(is_allowed[: self.interval_count], allows_missing)]
        allowed = tuple(compress(self.values, is_allowed))
        excluded = tuple(value for value in self.values if value not in allowed)
        is_negation_shorter = 2 * sum(is_allowed) > self.width
        is_negated = is_allowed[len(self.values)] if self.other else is_negation_shorter
        if not is_negated:
            return [CategoricalCondition(self.name, allowed, allows_missing)]
        conditions: list[Condition] = []
        if excluded:
            conditions.append(CategoricalCondition(self.name, excluded, negated=True))
        if self.missing and not allows_missing:
            conditions.append(CategoricalCondition(self.name, missing=True, negated=True))
        return conditions

    def can_express(self, condition: Condition) -> bool:
        """Return whether some value mask is exactly equivalent to `condition`."""
        if condition.column != self.name:
            return False
        required = {*list_categories(condition), *list_thresholds(condition)}
        return required <= {*self.values, *self.cuts}

    def encode_condition(self, condition: Condition) -> int:
        """Return the value mask of `condition`, by evaluating it on one value for each bit."""
        column: Column
        if self.kind in ("number", "date"):
            column = np.array([*self.cuts, np.inf, np.nan])
        else:
            codes = [*range(len(self.values) + self.other), -1]
            column = CategoricalColumn(np.array(codes), [*self.values, "\0other"])
        matches = condition.evaluate(column)[: self.width].tolist()
        return sum(is_match << bit for bit, is_match in enumerate(matches))

    def _decode_intervals(self, is_allowed: list[bool], allows_missing: bool) -> Condition:
        if all(is_allowed) or not any(is_allowed):
            return CategoricalCondition(self.name, missing=True, negated=not allows_missing)
        if self.kind == "ordered":
            allowed = tuple(compress(self.values, is_allowed))
            return OrdinalCondition(self.name, allowed, allows_missing, order=self.values)
        bounds: list[Threshold | None] = [None] if is_allowed[0] else []
        for index, threshold in enumerate(self.cuts):
            if is_allowed[index] != is_allowed[index + 1]:
                bounds.append(float_to_threshold(threshold, self.kind))
        if is_allowed[-1]:
            bounds.append(None)
        ranges = tuple(zip(bounds[::2], bounds[1::2], strict=True))
        return IntervalCondition(self.name, ranges, allows_missing)


def list_categories(condition: Condition) -> tuple[str, ...]:
    """Return the categories that `condition` names."""
    return condition.values if isinstance(condition, CategoricalCondition) else ()


def list_thresholds(condition: Condition) -> list[float]:
    """Return the thresholds of `condition`, in the units of its column."""
    ranges = condition.ranges if isinstance(condition, IntervalCondition) else ()
    return [threshold_to_float(bound) for bounds in ranges for bound in bounds if bound is not None]


def as_readonly(values: Floats) -> Floats:
    """Return a read-only view of `values`.

    pandas returns read-only arrays, and numba would compile a kernel again for writable ones.
    """
    view = values.view()
    view.flags.writeable = False
    return view


@kernel
def _bin_values(
    values: Floats, thresholds: Floats, missing_bit: int, out: NDArray[np.uint8]
) -> None:
    for row in range(len(values)):
        interval = 0
        for i in range(len(thresholds)):  # This is vectorised, and faster than a binary search.
            interval += values[row] > thresholds[i]
        out[row] = missing_bit if np.isnan(values[row]) else interval
