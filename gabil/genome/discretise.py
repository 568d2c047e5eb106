"""Build the encoding of a data set: choose the categories and intervals that get a bit."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from evolvent.datasets.dataset import Dataset
from evolvent.datasets.inference.columns import CategoricalColumn
from evolvent.datasets.inference.schema import Attribute

from ..rules.conditions import Condition
from .encoding import Encoding
from .fields import MAX_FIELD_VALUES, Field, list_categories, list_thresholds
from .thresholds import choose_thresholds

SAMPLE_SIZE = 50_000
MAX_CATEGORIES = 4 * MAX_FIELD_VALUES
"""The number of a feature's categories that can get a bit. They may span several fields."""
MAX_CATEGORIES_PER_CLASS = 2
"""With many classes, the limit is this many for each class."""


def build_encoding(
    data: Dataset, max_thresholds: int, conditions: Iterable[Condition] = ()
) -> Encoding:
    """Return an encoding of every feature that is neither excluded nor constant.

    Parameters
    ----------
    data : Dataset
    max_thresholds : int
        The limit for each numeric or date feature.
    conditions : iterable of Condition
        Conditions that the encoding must be able to express, such as those of initial rules.
    """
    sample = data.subsample(SAMPLE_SIZE)
    fields = []
    for attribute in data.schema.attributes:
        if attribute.set_aside:
            continue
        column = sample.columns[attribute.name]
        if isinstance(column, CategoricalColumn):
            categories = _select_categories(attribute, sample, _get_category_limit(data))
            fields += [_make_field(attribute, part, ()) for part in _split_by_word(categories)]
        else:
            is_date = attribute.kind == "date"
            thresholds = choose_thresholds(
                column, sample.labels, sample.weights, max_thresholds, is_date
            )
            fields += [_make_field(attribute, (), part) for part in _split_by_word(thresholds)]
    return build_condition_encoding(data, conditions, [f for f in fields if f.width > 1])


def build_condition_encoding(
    data: Dataset, conditions: Iterable[Condition], fields: Iterable[Field] = ()
) -> Encoding:
    """Return an encoding that can express all of `conditions` on the features of `data`.

    It starts from `fields`, which are widened or added to as needed.
    """
    fields_by_name: dict[str, list[Field]] = {}
    for field in fields:
        fields_by_name.setdefault(field.name, []).append(field)
    for condition in dict.fromkeys(conditions):
        attribute = data.schema[condition.column]
        column_fields = fields_by_name.setdefault(condition.column, [])
        if any(field.can_express(condition) for field in column_fields):
            continue
        categories = set(list_categories(condition))
        thresholds = set(list_thresholds(condition))
        if column_fields:
            last = column_fields[-1]
            if len(categories.union(thresholds, last.values, last.cuts)) <= MAX_FIELD_VALUES:
                column_fields.pop()
                categories.update(last.values)
                thresholds.update(last.cuts)
        if len(categories.union(attribute.values)) <= MAX_FIELD_VALUES:
            categories.update(attribute.values)  # A condition can then be negated to shorten it.
        column_fields.append(_make_field(attribute, categories, thresholds))
    names = sorted(fields_by_name, key=data.schema.indices.__getitem__)
    ordered_fields = tuple(field for name in names for field in fields_by_name[name])
    return Encoding(ordered_fields, tuple(data.classes.tolist()))


def check_cardinality(data: Dataset, accuracy: float) -> None:
    """Raise `ValueError` if the target depends on more categories than the encoding can hold.

    That is the case if a lookup table on one feature of `data` clearly beats `accuracy`, the
    training accuracy of the fitted model.
    """
    limit = _get_category_limit(data)
    for attribute in data.schema.attributes:
        column = data.columns[attribute.name]
        if len(attribute.values) <= limit or not isinstance(column, CategoricalColumn):
            continue
        lookup_accuracy = _estimate_lookup_accuracy(column, data)
        if 1 - lookup_accuracy < 0.5 * (1 - accuracy) and lookup_accuracy > accuracy + 0.05:
            raise ValueError(
                f"The target depends on which of its {len(attribute.values):,} values "
                f"{attribute.name!r} has, and the limit is {limit} that rules can name. "
                "Merge the values into groups, or leave the column out if it is an identifier."
            )


def _get_category_limit(data: Dataset) -> int:
    return max(MAX_CATEGORIES, MAX_CATEGORIES_PER_CLASS * len(data.classes))


def _estimate_lookup_accuracy(column: CategoricalColumn, data: Dataset) -> float:
    """Return the held-out accuracy of predicting each category's majority class."""
    row_indices, weights = data.unique_rows
    if len(row_indices) < len(data) / 2:
        row_indices = np.arange(len(data))
        weights = data.weights
    class_count = len(data.classes)
    codes = column.codes[row_indices].astype(np.int64)
    labels = data.labels[row_indices]
    is_train = np.random.default_rng(0).random(len(row_indices)) < 0.5
    pairs, pair_counts = np.unique((codes * class_count + labels)[is_train], return_counts=True)
    pair_codes, pair_labels = np.divmod(pairs[pair_counts.argsort()], class_count)
    predictions = np.full(len(column.values) + 1, data.class_weight_sums.argmax())
    predictions[pair_codes] = pair_labels  # The most frequent pair is assigned last.
    is_correct = predictions[codes] == labels
    return float(np.average(is_correct[~is_train], weights=weights[~is_train]))


def _split_by_word(items: Sequence[Any]) -> list[Sequence[Any]]:
    """Return at least one chunk of `items`. Each chunk fits in one field."""
    starts = range(0, max(len(items), 1), MAX_FIELD_VALUES)
    return [items[start : start + MAX_FIELD_VALUES] for start in starts]


def _make_field(
    attribute: Attribute, categories: Iterable[str], thresholds: Iterable[float]
) -> Field:
    values = tuple(sorted(categories))
    if attribute.is_ordered and set(values) == set(attribute.values):
        return Field(attribute.name, "ordered", attribute.values, missing=attribute.has_missing)
    is_categorical = attribute.kind in ("category", "boolean")
    is_exhaustive = not attribute.is_partial and set(values).issuperset(attribute.values)
    return Field(
        attribute.name,
        attribute.kind,
        values,
        tuple(sorted(thresholds)),
        other=is_categorical and not is_exhaustive,
        missing=attribute.has_missing,
    )


def _select_categories(attribute: Attribute, data: Dataset, max_count: int) -> Sequence[str]:
    """Return a feature's categories, or the `max_count` with the highest G-statistic of many."""
    if len(attribute.values) <= MAX_FIELD_VALUES:
        return attribute.values
    column = data.columns[attribute.name]
    assert isinstance(column, CategoricalColumn)
    class_count = len(data.classes)
    row_codes = column.codes.astype(np.int64) + 1  # Code 0 is for missing values.
    code_count = len(column.values) + 1
    pairs, pair_indices = np.unique(row_codes * class_count + data.labels, return_inverse=True)
    codes, labels = np.divmod(pairs, class_count)
    observed = np.bincount(pair_indices, data.weights)
    code_weights = np.bincount(codes, observed, code_count)
    expected = code_weights[codes] * data.class_weight_sums[labels] / data.class_weight_sums.sum()
    g_statistics = np.bincount(codes, observed * np.log(observed / expected), code_count)
    ranking = sorted(zip(-g_statistics[1:].round(9), -code_weights[1:], column.values, strict=True))
    return [value for _, negated_weight, value in ranking[:max_count] if negated_weight < 0]
