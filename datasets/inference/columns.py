"""A table's columns in the two forms that models read: floats, or categorical codes."""

import datetime
import sys
from collections.abc import Collection
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

type ColumnKind = Literal["number", "date", "boolean", "category"]
type Floats = NDArray[np.float64]
type Indices = NDArray[np.int64]

EPOCH = datetime.datetime(1970, 1, 1)
MICROSECOND = datetime.timedelta(microseconds=1)

_KIND_BY_INFERRED_DTYPE: dict[str, ColumnKind] = {
    **dict.fromkeys(["floating", "integer", "mixed-integer-float", "decimal", "empty"], "number"),
    **dict.fromkeys(["datetime64", "datetime", "date"], "date"),
    "boolean": "boolean",
}
_TEXT_DTYPES = frozenset(["string", "mixed", "mixed-integer", "time", "timedelta", "timedelta64"])
_BOOLEAN_LABELS = {"false": "false", "true": "true", "0": "false", "1": "true"}
_NA_VALUES = frozenset(["", "?", "na", "n/a", "nan", "none", "<na>"])
_MAX_NUMERAL_LENGTH = 15
"""A longer numeral may not survive conversion to a float."""


class CategoricalColumn(NamedTuple):
    """Row i holds ``values[codes[i]]``, or is missing where its code is -1."""

    codes: NDArray[np.integer[Any]]
    values: list[str]

    def compute_ranks(self) -> Indices:
        """Return the rank of each row's text, from 1, or 0 if it is missing.

        Unlike `codes`, the ranks depend on neither the dtype nor the order of the rows.
        """
        rank_by_value = {value: rank for rank, value in enumerate(sorted(set(self.values)), 1)}
        ranks = [rank_by_value[value] for value in self.values]
        return np.array([*ranks, 0], np.int64).take(self.codes)


type Column = Floats | CategoricalColumn
"""Numbers are floats with NaN for a missing value. Dates are microseconds since 1970 in UTC."""


def infer_kind(values: Any) -> ColumnKind:
    """Return the kind of the pandas or NumPy array `values`. Text is categorical."""
    if isinstance(values, pd.Categorical):
        return "boolean" if infer_kind(values.categories) == "boolean" else "category"
    inferred = _infer_dtype(values)
    if inferred == "complex":
        raise ValueError("Complex data not supported.")
    if inferred == "integer" and _are_long_codes(values):
        return "category"
    return _KIND_BY_INFERRED_DTYPE.get(inferred, "category")


def is_text(values: Any) -> bool:
    """Return whether the pandas or NumPy array `values` holds text, times or durations to parse."""
    if values.dtype.kind not in "OUTm" or isinstance(values, pd.Categorical):
        return False
    return _infer_dtype(values) in _TEXT_DTYPES


def convert_column(
    values: Any, kind: ColumnKind, name: str, categories: Collection[str] = ()
) -> Column:
    """Return a pandas or NumPy array as a column of one kind, whatever its dtype.

    Parameters
    ----------
    values : array of shape (row_count,)
    kind : {"number", "date", "boolean", "category"}
    name : str
        The column's name, for errors.
    categories : collection of str
        Known categories. A number or Boolean becomes the one that spells it, as "007" does 7.
    """
    if kind in ("category", "boolean"):
        return _convert_categories(values, kind, name, categories)
    try:
        return _convert_numbers(values) if kind == "number" else _convert_dates(values)
    except (TypeError, ValueError, OverflowError) as error:
        cause = str(error).splitlines()[0]
        raise ValueError(f"Column {name!r} must hold {kind}s. {cause}") from None


def take_rows(column: Column, row_indices: Indices) -> Column:
    """Return the rows of `column` at `row_indices`."""
    if isinstance(column, CategoricalColumn):
        return CategoricalColumn(column.codes[row_indices], column.values)
    return column.take(row_indices)


def factorize_column(column: Column, sort: bool = False) -> Indices:
    """Return a code from 0 for each distinct value of `column`, and -1 for a missing one.

    With `sort`, the codes of numbers are in the order of their values.
    """
    if isinstance(column, CategoricalColumn):
        column = np.where(column.codes < 0, np.nan, column.codes)
    return np.asarray(pd.factorize(column, sort=sort)[0], np.int64)


def format_label(value: object) -> str:
    """Return the text of the category `value`, so that 3, 3.0 and "3" are equal."""
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value)


def normalize_label(text: str) -> str:
    """Return the key that `text` shares with every other spelling of its word or number."""
    if len(text) > _MAX_NUMERAL_LENGTH:
        return text.casefold()
    try:
        return format_label(float(text))
    except ValueError:
        return text.casefold()


def _infer_dtype(values: Any) -> str:
    inferred = pd.api.types.infer_dtype(values, skipna=True)
    if values.dtype == object and inferred.startswith("mixed"):  # None beside NaT is mixed too.
        return pd.api.types.infer_dtype(values[~pd.isna(values)])
    return inferred


def _are_long_codes(values: Any) -> bool:
    """Return whether floats would merge over a tenth of these integers, as with account codes.

    A few close timestamps in nanoseconds are no reason to give up a column's order.
    """
    integers = np.asarray(values[~pd.isna(values)])
    magnitude = max(-int(integers.min(initial=0)), int(integers.max(initial=0)))
    if not 2**53 < magnitude < sys.float_info.max:
        return False
    distinct = pd.unique(integers)
    return len(pd.unique(distinct.astype(np.float64))) < 0.9 * len(distinct)


def _convert_numbers(values: Any) -> Floats:
    if values.dtype.kind in "mM" and not pd.isna(values).all():
        raise ValueError("It holds dates or times.")
    if values.dtype.kind not in "biuf":
        values = np.where(pd.isna(values), np.nan, np.asarray(values, object))
        is_na_token = [isinstance(v, str) and v.strip().lower() in _NA_VALUES for v in values]
        values[is_na_token] = np.nan
    elif not isinstance(values, np.ndarray):
        values = values.to_numpy(np.float64, na_value=np.nan)
    return np.ascontiguousarray(values, np.float64)


def _convert_dates(values: Any) -> Floats:
    if values.dtype.kind in "biuf" and not pd.isna(values).all():
        raise ValueError("It holds numbers.")
    dates = pd.to_datetime(values, utc=True, format="ISO8601").as_unit("us")
    return np.where(dates.isna(), np.nan, dates.asi8)


def _convert_categories(
    values: Any, kind: ColumnKind, name: str, categories: Collection[str]
) -> CategoricalColumn:
    if isinstance(values, pd.Categorical):
        codes = values.codes
        uniques = values.categories
    else:
        try:
            codes, uniques = pd.factorize(values)
        except TypeError:  # A value is a list or a dict.
            codes, uniques = pd.factorize(pd.Series(values).map(str, na_action="ignore"))
    labels = uniques.tolist()
    if set(map(type, labels)) != {str}:
        category_by_key = _index_categories(categories)
        labels = [_match_category(label, category_by_key) for label in labels]
    if kind == "boolean":
        for label in labels:
            if label.lower() not in _BOOLEAN_LABELS:
                raise ValueError(f"Column {name!r} must hold true or false, not {label!r}.")
        labels = [_BOOLEAN_LABELS[label.lower()] for label in labels]
    return CategoricalColumn(codes, labels)


def _index_categories(categories: Collection[str]) -> dict[str, str]:
    """Map each normalized key to its category, or to itself if two categories share it."""
    category_by_key: dict[str, str] = {}
    for category in categories:
        key = normalize_label(category)
        category_by_key[key] = key if key in category_by_key else category
    return category_by_key


def _match_category(value: object, category_by_key: dict[str, str]) -> str:
    if isinstance(value, str):
        return str(value)
    label = format_label(value)
    return category_by_key.get(label, label)
