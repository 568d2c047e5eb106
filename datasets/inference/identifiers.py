"""Find the columns that identify a row or a group, and so say nothing about new rows.

Values decide. The only names that count are ``id`` as a word, and those of the index columns that
pandas and R write.
"""

import re
from collections.abc import Iterable, Mapping
from enum import StrEnum
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .columns import CategoricalColumn, Column, Floats, take_rows
from .groups import MIN_GROUP_COUNT

_MIN_UNIQUE_VALUES = 10
_MIN_UNIQUE_FRACTION = 0.9
_MAX_ROWS_PER_KEY = 100
"""Values with more rows than this, on average, are categories whatever the column is called."""
_MAX_DISORDER = 0.02
"""The fraction of steps against its direction that a sorted column may have."""
_MAX_CLASS_CHANGE_RATIO = 0.25
"""A table is sorted by class if the class changes at most this often, relative to a shuffle."""
_MAX_SMOOTH_LOG_RATIO = 0.7
"""Adjacent gaps in a sorted random sample differ by a median log ratio of ln 3, or about 1.1."""

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_INDEX_NAME = re.compile(r"|Unnamed: \d+|index|level_\d+|__index_level_\d+__|row\.?names|\.\.\.1")
_PERSONAL_VALUE = re.compile(r"\S+@\S+\.\S+|\d{3}-\d\d-\d{4}|[\da-fA-F-]{32,36}")
"""An email address, a social security number or a UUID."""


class ExclusionReason(StrEnum):
    """Why a column is not a feature. Saved models and ``--json`` hold these texts."""

    UNIQUE = "different in every row"
    NEARLY_UNIQUE = "different in nearly every row"
    ROW_ORDER = "a row number"
    GROUP_KEY = "an identifier that repeats"
    DECLARED = "given as groups or time"


def find_identifier(name: str, column: Column, mean_count: float = 1.0) -> ExclusionReason | None:
    """Return why a numeric or unordered categorical column identifies rows or groups, if it does.

    Parameters
    ----------
    name : str
    column : Column
    mean_count : float
        The mean number of observations in a row, which exceeds 1 in a frequency table.
    """
    is_id = "id" in (word.lower() for word in _WORD.findall(name))
    if isinstance(column, CategoricalColumn):
        row_count = len(column.codes)
        values: NDArray[Any] = column.codes[column.codes >= 0]
        sample = column.values[:MIN_GROUP_COUNT]
        is_key = is_id or all(map(_PERSONAL_VALUE.fullmatch, sample))
    else:
        if not (is_id or _INDEX_NAME.fullmatch(name)):
            return None  # Measurements can differ in every row too.
        row_count = len(column)
        values = column[~np.isnan(column)]
        is_key = is_id
        if not _are_integers(values):
            return None
    distinct_count = len(pd.unique(values))
    observation_count = len(values) * mean_count
    if distinct_count >= max(_MIN_UNIQUE_VALUES, _MIN_UNIQUE_FRACTION * observation_count):
        is_unique = distinct_count == row_count
        return ExclusionReason.UNIQUE if is_unique else ExclusionReason.NEARLY_UNIQUE
    if is_key and distinct_count >= max(MIN_GROUP_COUNT, observation_count / _MAX_ROWS_PER_KEY):
        return ExclusionReason.GROUP_KEY
    return None


def is_row_order(name: str, numeric_columns: Mapping[str, Floats], target: Column) -> bool:
    """Return whether the column `name` of `numeric_columns` only restates the order of the rows.

    That holds for a monotonic integer key in a table that is sorted by `target`, whatever its gaps.
    It also holds for a counter with a constant step, except that a regression may be a function of
    such a counter: there, only a table that is sorted by another column makes it a row number.
    """
    key = numeric_columns[name]
    if not _are_integers(key[:100][~np.isnan(key[:100])]):
        return False
    row_indices = np.flatnonzero(np.nan_to_num(np.diff(key, prepend=np.inf)))
    if len(row_indices) < (1 - _MAX_DISORDER) * len(key):  # Only a few may be tied or missing.
        return False
    key = key[row_indices]
    target = take_rows(target, row_indices)
    if not _is_monotonic_key(key):
        return False
    steps = np.diff(key)
    is_counter = np.mean(steps == np.median(steps)) > 0.5
    if isinstance(target, CategoricalColumn):
        return bool(is_counter) or _is_sorted_by_class(target.codes)
    if _is_sorted(target):
        return not _is_smooth(np.diff(target) / steps)
    others = (column for other, column in numeric_columns.items() if other != name)
    return bool(is_counter) and _has_sort_column(others)


def _are_integers(values: Floats) -> bool:
    return bool(np.isfinite(values).all() and (values == np.floor(values)).all())


def _is_monotonic_key(values: Floats) -> bool:
    """Return whether `values` are sorted integers, but for a few restarts."""
    return (
        len(values) >= _MIN_UNIQUE_VALUES
        and _is_sorted(values)
        and _are_integers(values)
        and 2 * len(pd.unique(values)) > len(values)  # Days of the year recur, and keys do not.
    )


def _is_sorted(values: Floats) -> bool:
    rise_count = np.count_nonzero(values[1:] > values[:-1])
    fall_count = np.count_nonzero(values[1:] < values[:-1])
    return bool(min(rise_count, fall_count) < _MAX_DISORDER * max(rise_count, fall_count))


def _is_sorted_by_class(labels: NDArray[Any]) -> bool:
    fractions = np.bincount(labels) / len(labels)
    change_rate = np.mean(labels[1:] != labels[:-1])
    return bool(change_rate < _MAX_CLASS_CHANGE_RATIO * (1 - fractions @ fractions))


def _is_smooth(slopes: Floats) -> bool:
    """Return whether `slopes` change gradually, as a law's do and a sorted sample's do not."""
    with np.errstate(all="ignore"):
        log_ratios = np.nan_to_num(abs(np.log(slopes[1:] / slopes[:-1])), nan=np.inf)
        return bool(np.median(log_ratios) < _MAX_SMOOTH_LOG_RATIO)


def _has_sort_column(columns: Iterable[Floats]) -> bool:
    """Return whether a column is sorted like a random sample, and not stepped like a design."""
    return any(_is_sorted(column) and not _is_smooth(np.diff(column)) for column in columns)
