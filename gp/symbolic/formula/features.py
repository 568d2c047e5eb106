"""Encode numeric, categorical and date columns, and missing values, as a formula's features."""

import datetime
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from evolvent.datasets.dataset import Dataset
from evolvent.datasets.inference.columns import (
    EPOCH,
    MICROSECOND,
    CategoricalColumn,
    Column,
    Floats,
)
from evolvent.datasets.inference.schema import Attribute

from .functions import FUNCTION_NAMES
from .printing import format_constant, quote_name

MAX_CATEGORIES = 50
"""Only this many categories of a column, the most frequent, get an indicator feature."""

_MICROSECONDS_PER_UNIT = {"days": 864e8, "hours": 36e8}
_COLUMN_KINDS = {
    "number": "number",
    "days": "date",
    "hours": "date",
    "true": "boolean",
    "is": "category",
    "from": "category",
}


@dataclass(frozen=True)
class Feature:
    """One numeric variable of a formula.

    Attributes
    ----------
    name : str
        The name of the attribute that it is read from.
    kind : {"number", "days", "hours", "missing", "true", "is", "from"}
        "days" counts from `origin`, and "hours" from midnight. The last four are 0/1 indicators:
        the value is missing, is true, equals a category, or is at least an ordinal category.
    values : tuple of str
        The categories for which an indicator is 1.
    origin : datetime.date or None
    fill_value : float or None
        The value that is imputed for a missing one, for the first three kinds.
    has_missing : bool
        Whether a value was imputed in training. Only then does the text show `fill_value`.
    """

    name: str
    kind: Literal["number", "days", "hours", "missing", "true", "is", "from"] = "number"
    values: tuple[str, ...] = ()
    origin: datetime.date | None = None
    fill_value: float | None = None
    has_missing: bool = False

    def __post_init__(self) -> None:
        description = f"the feature {self.name[:40]!r} of kind {self.kind!r}"
        if bool(self.values) != (self.kind in ("true", "is", "from")):
            raise ValueError(f"{description} cannot have {len(self.values)} values")
        if (self.origin is not None) != (self.kind == "days"):
            raise ValueError(f"{description} cannot have origin={self.origin}")

    def is_compatible(self, attribute: Attribute) -> bool:
        """Return whether it can be read from the column that `attribute` describes."""
        return self.kind == "missing" or attribute.kind == _COLUMN_KINDS[self.kind]

    @property
    def offset_and_scale(self) -> tuple[float, float]:
        """The feature is ``(value - offset) / scale``. A date's value is in microseconds."""
        offset = (self.origin - EPOCH.date()) / MICROSECOND if self.origin else 0.0
        return offset, _MICROSECONDS_PER_UNIT.get(self.kind, 1.0)

    def read(self, column: Column) -> Floats:
        """Return the feature's value on each row of `column`, with shape (n_rows,)."""
        if isinstance(column, CategoricalColumn):
            indicators = [value in self.values for value in column.values]
            indicators.append(self.kind == "missing")  # The code of a missing value is -1.
            return np.array(indicators, np.float64).take(column.codes)
        if self.kind == "missing":
            return np.isnan(column).astype(np.float64)
        offset, scale = self.offset_and_scale
        numbers = (column - offset) / scale
        if self.fill_value is None:
            return numbers
        return np.where(np.isnan(numbers), self.fill_value, numbers)

    def format_infix(self, reserved_names: Container[str] = FUNCTION_NAMES) -> str:
        """Return its text in a formula. A name in `reserved_names` is quoted in backticks."""
        text = self.name if _is_date_part(self.name) else quote_name(self.name, reserved_names)
        if self.kind in ("is", "from"):
            operator = "==" if self.kind == "is" else ">="
            return f"({text} {operator} {self.values[0]!r})"
        if self.kind in ("hours", "missing"):
            text = f"{self.kind}({text})"
        elif self.kind == "days":
            text = f"days('{self.origin}', {text})"
        if self.has_missing:
            return f"fill({text}, {format_constant(self.fill_value or 0.0)})"
        return text


def make_features(data: Dataset) -> list[Feature]:
    """Return the candidate features of the columns of `data` that are not excluded.

    Raises
    ------
    ValueError
        If a column has an infinite value.
    """
    features: list[Feature] = []
    for attribute in data.schema.attributes:
        if attribute.set_aside:
            continue
        column = data.columns[attribute.name]
        if isinstance(column, CategoricalColumn):
            features += _make_indicators(attribute, column, data.weights / data.observation_weight)
        elif np.isinf(column).any():
            raise ValueError(
                f"Column {attribute.name!r} is infinite in some rows. Replace those values with "
                "NaN, or drop their rows."
            )
        elif not np.isnan(column).all():
            features.append(_make_numeric_feature(attribute, column, data.weights))
        if attribute.has_missing and not attribute.source:
            features.append(Feature(attribute.name, "missing"))
    return features


def get_referenced_values(features: Sequence[Feature]) -> dict[str, set[str]]:
    """Return the categories that `features` reference, for each attribute that they read."""
    values_by_name: dict[str, set[str]] = {}
    for feature in features:
        values_by_name.setdefault(feature.name, set()).update(feature.values)
    return values_by_name


def build_feature_matrix(
    features: Sequence[Feature], columns: Mapping[str, Column], row_count: int
) -> Floats:
    """Return the values of `features`, read from `columns` by attribute name.

    The result has shape (row_count, n_features), in column-major order.
    """
    matrix = np.empty((row_count, len(features)), order="F")
    for index, feature in enumerate(features):
        matrix[:, index] = feature.read(columns[feature.name])
    return matrix


def _is_date_part(name: str) -> bool:
    """Return whether `name` has a form such as ``weekday(seen)``, which needs no quotes."""
    part, _, rest = name.partition("(")
    return part in ("weekday", "month", "hour") and rest.endswith(")") and rest[:-1].isidentifier()


def _make_indicators(
    attribute: Attribute, column: CategoricalColumn, observation_counts: Floats
) -> Iterator[Feature]:
    name = attribute.name
    values = attribute.values
    if attribute.kind == "boolean":
        yield Feature(name, "true", ("true",))
    elif attribute.is_ordered and len(values) <= MAX_CATEGORIES:
        yield from (Feature(name, "from", values[start:]) for start in range(1, len(values)))
    else:
        categories = sorted(_find_frequent_categories(column, observation_counts))
        if len(categories) == len(values) == 2 and not attribute.has_missing:
            del categories[0]  # Its indicator would be the complement of the other's.
        yield from (Feature(name, "is", (category,)) for category in categories)


def _find_frequent_categories(column: CategoricalColumn, observation_counts: Floats) -> list[str]:
    """Return up to `MAX_CATEGORIES` of the most frequent categories that occur more than once.

    Equal rows have been merged, so one row can represent many of the `observation_counts`.
    """
    is_present = column.codes >= 0
    codes = column.codes[is_present]
    row_counts = np.bincount(codes, minlength=len(column.values))
    weighted_counts = np.bincount(codes, observation_counts[is_present], len(column.values))
    frequencies = np.maximum(row_counts, weighted_counts.round())
    counts = dict(zip(column.values, frequencies.tolist(), strict=True))
    ranked = sorted(counts, key=lambda category: (-counts[category], category))
    return [category for category in ranked[:MAX_CATEGORIES] if counts[category] > 1]


def _make_numeric_feature(attribute: Attribute, column: Floats, weights: Floats) -> Feature:
    """Return a feature that imputes the median, rounded to about a tenth of the column's range."""
    feature = Feature(attribute.name)
    if attribute.notation and attribute.notation.is_time_of_day:
        feature = Feature(attribute.name, "hours")
    elif attribute.kind == "date":
        first_year = (EPOCH + np.nanmin(column) * MICROSECOND).year
        feature = Feature(attribute.name, "days", origin=datetime.date(first_year, 1, 1))
    is_present = ~np.isnan(column)
    numbers = feature.read(column)[is_present]
    low, median, high = np.quantile(
        numbers, [0.1, 0.5, 0.9], weights=weights[is_present], method="inverted_cdf"
    ).tolist()
    scale = min(high - low, abs(median))  # Rounding the median to 0 could make a divisor 0.
    if 0 < scale < np.inf:
        median = round(median, 1 - int(np.floor(np.log10(scale))))
    return Feature(
        feature.name,
        feature.kind,
        origin=feature.origin,
        fill_value=median,
        has_missing=attribute.has_missing,
    )
