"""The values and the totals that can occur in a scorecard with one output."""

import math

import numpy as np

from evolvent.datasets.inference.columns import CategoricalColumn, Column, Floats, take_rows
from evolvent.datasets.inference.schema import Attribute

from .condition_groups import group_rules
from .scorecard import AdditiveModel
from .terms import Term

_MAX_COMBINATIONS = 50_000
"""With more combinations of values or of points, the totals are too dense to be worth listing."""


def compute_total_bounds(scorecard: AdditiveModel) -> tuple[float, float]:
    """Return bounds on the total of `scorecard`'s one output, without its `missing_points`."""
    low = scorecard.start
    high = scorecard.start
    for group in group_rules(scorecard):
        extremes = [term.points * _list_extreme_multipliers(term) for (term,) in group]
        contributions = np.concatenate([[0.0], *extremes])
        low += contributions.min()
        high += contributions.max()
    return low, high


def list_attainable_totals(scorecard: AdditiveModel) -> Floats | None:
    """Return the sorted totals that values like those of training give, or None if dense."""
    if any(term.linear_term for term in scorecard):
        return None
    totals = np.array([scorecard.start])
    for names in _group_interacting_columns(scorecard):
        terms = [term for term in scorecard.all_terms if term.columns[0] in names]
        values = [list_attainable_values(scorecard.schema[name], terms) for name in names]
        shape = [
            len(each.codes if isinstance(each, CategoricalColumn) else each) for each in values
        ]
        row_count = math.prod(shape)
        if row_count > _MAX_COMBINATIONS:
            return None
        grid = np.unravel_index(np.arange(row_count), shape)
        columns = dict(zip(names, map(take_rows, values, grid, strict=True), strict=True))
        points = np.unique(sum(t.points * t.compute_multipliers(columns, row_count) for t in terms))
        if len(points) * len(totals) > _MAX_COMBINATIONS:
            return None
        totals = np.unique(np.add.outer(totals, points).round(9))
    return totals


def list_attainable_values(attribute: Attribute, terms: list[Term]) -> Column:
    """Return a value of `attribute` from each class that `terms` tell apart, and training had."""
    if attribute.kind in ("category", "boolean"):
        values = [*attribute.values, *(["\0other"] if attribute.is_partial else [])]
        conditions = (condition for term in terms for condition in term.conditions)
        named = {value for condition in conditions for value in getattr(condition, "values", ())}
        is_from_text = attribute.histogram is None  # Text lists only the values that it names.
        if is_from_text and named.issuperset(values):
            values.append("\0other")
        return CategoricalColumn(np.arange(-attribute.has_missing, len(values)), values)
    edges = np.array([edge for term in terms for edge in term.list_edges(attribute.name)])
    numbers = np.concatenate([edges, np.nextafter(edges, np.inf), [np.inf]])
    return np.append(numbers, np.nan) if attribute.has_missing else numbers


def _group_interacting_columns(scorecard: AdditiveModel) -> list[set[str]]:
    """Return the sets of attributes that the terms of `scorecard` connect."""
    groups: list[set[str]] = []
    for term in scorecard:
        connected = [group for group in groups if not group.isdisjoint(term.columns)]
        groups = [group for group in groups if group not in connected]
        groups.append(set(term.columns).union(*connected))
    return groups


def _list_extreme_multipliers(term: Term) -> Floats:
    if term.linear_term is None:
        return np.ones(1)
    return term.linear_term.count_steps(np.array([-np.inf, np.inf]))
