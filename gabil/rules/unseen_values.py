"""Find the values that occur in only one of a model and a new table."""

from difflib import get_close_matches
from typing import Any

import numpy as np

from evolvent.datasets.inference.columns import CategoricalColumn, Column
from evolvent.datasets.inference.schema import Attribute

from .base import RuleModel

_MAX_SUGGESTION_CANDIDATES = 1000


def count_unseen(model: RuleModel, X: Any) -> dict[str, int]:
    """Return the number of unseen values in each column of `X` that `model` reads, if any.

    A value is unseen if it is a category that the schema does not list, or is missing in a column
    that had no missing values in training.
    """
    if model.schema.is_partial:  # Rule text does not list the training data's other values.
        return {}
    referenced_values = model.referenced_values
    columns, _ = model.read_columns(X)
    counts = {
        name: _count_unseen_values(column, model.schema[name], referenced_values[name])
        for name, column in columns.items()
    }
    return {name: count for name, count in counts.items() if count}


def find_absent_categories(model: RuleModel, X: Any) -> list[tuple[str, str, str | None]]:
    """Return the categories that `model` names and no row of `X` has, which may be misspelled.

    Each is a tuple of the column, the category, and the most similar category in `X` or None.
    """
    columns, _ = model.read_columns(X)
    absent = []
    for name, referenced in model.referenced_values.items():
        column = columns[name]
        if not isinstance(column, CategoricalColumn):
            continue
        candidates = [v for v in column.values[:_MAX_SUGGESTION_CANDIDATES] if v not in referenced]
        for value in sorted(referenced.difference(column.values)):
            suggestions = get_close_matches(value[:40], candidates, n=1, cutoff=0.8)
            absent.append((name, value, suggestions[0] if suggestions else None))
    return absent


def _count_unseen_values(column: Column, attribute: Attribute, referenced: set[str]) -> int:
    if not isinstance(column, CategoricalColumn):
        return 0 if attribute.has_missing else int(np.isnan(column).sum())
    # If the schema kept only the values that the rules name, any other may have been seen.
    keeps_only_referenced = attribute.is_partial and referenced.issuperset(attribute.values)
    seen = set(column.values if keeps_only_referenced else attribute.values)
    is_unseen = [*(value not in seen for value in column.values), not attribute.has_missing]
    return int(np.array(is_unseen).take(column.codes).sum())
