"""Rewrite the overlapping terms of one column as bins and segments, which read unambiguously.

Up to the intercept, the new terms express the same function as the old ones.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from evolvent.datasets.dataset import Dataset
from evolvent.datasets.inference.columns import CategoricalColumn, Column
from evolvent.ga.genomes import Floats

from ....rules.conditions import (
    CategoricalCondition,
    Condition,
    IntervalCondition,
    OrdinalCondition,
    compute_match_mask,
    threshold_to_float,
)
from ....rules.terms import LinearTerm, Term

_POINT_DECIMALS = 9
"""Sums of the same points in another order are equal to this precision."""


def partition_terms(terms: Sequence[Term], data: Dataset) -> list[Term]:
    """Return terms equivalent to `terms`, in which no two on one column overlap in part.

    The constant terms of an ordered column become thresholds that face one way, and a term for
    missing values. Those of any other column become disjoint sets of categories. Either prints as
    one IF / ELSE IF chain. Linear terms under the same conditions get disjoint ranges.

    Parameters
    ----------
    terms : sequence of Term
        The points of a linear term are per unit of its feature.
    data : Dataset
    """
    groups: dict[object, list[Term]] = {}
    for term in terms:
        key: object = term.columns if len(term.columns) == 1 else term.rule_key
        if term.linear_term:
            key = term.linear_term.column, term.conditions, term.output_index
        groups.setdefault(key, []).append(term)
    new_terms: list[Term] = []
    for group in groups.values():
        attribute = data.schema[group[0].columns[0]]
        conditions = [condition for term in group for condition in term.conditions]
        if len({term.rule_key for term in group}) == 1:
            new_terms += group
        elif group[0].linear_term:
            new_terms += _split_linear_ranges(group)
        elif any(isinstance(each, IntervalCondition | OrdinalCondition) for each in conditions):
            new_terms += _nest_thresholds(group, data)
        elif attribute.values:
            new_terms += _split_category_sets(group, data)
        else:
            new_terms += group
    return new_terms


def _split_linear_ranges(terms: list[Term]) -> Iterator[Term]:
    """Yield a term for each segment between the bounds of `terms`, with the sum of their slopes."""
    slopes = [(term.linear_term, term.points) for term in terms if term.linear_term]
    bounds = sorted({bound for linear, _ in slopes for bound in (linear.low, linear.high)})
    for low, high in pairwise(bounds):
        covering = [pair for pair in slopes if pair[0].low <= low and high <= pair[0].high]
        if covering:
            first = covering[0][0]
            segment = LinearTerm(first.column, 1.0, low, high, min(max(first.origin, low), high))
            yield replace(terms[0], linear_term=segment, points=sum(slope for _, slope in covering))


def _nest_thresholds(terms: list[Term], data: Dataset) -> Iterator[Term]:
    """Yield a one-sided term for each step of the function of `terms`, and one for missing."""
    attribute = data.schema[terms[0].columns[0]]
    name = attribute.name
    values: Column
    lower_bounds: list[Condition]
    upper_bounds: list[Condition]
    if attribute.is_ordered:
        order = attribute.values
        values = CategoricalColumn(np.array([*range(len(order)), -1]), list(order))
        splits = range(1, len(order))
        lower_bounds = [OrdinalCondition(name, order[index:], order=order) for index in splits]
        upper_bounds = [OrdinalCondition(name, order[:index], order=order) for index in splits]
    else:
        conditions = [condition for term in terms for condition in term.conditions]
        intervals = [each for each in conditions if isinstance(each, IntervalCondition)]
        ends = {end for each in intervals for interval in each.ranges for end in interval}
        thresholds = sorted((end for end in ends if end is not None), key=threshold_to_float)
        values = np.array([*map(threshold_to_float, thresholds), np.inf, np.nan])
        lower_bounds = [IntervalCondition(name, ((end, None),)) for end in thresholds]
        upper_bounds = [IntervalCondition(name, ((None, end),)) for end in thresholds]
    points = _sum_points(terms, values, len(lower_bounds) + 2)
    bin_points = points[:-1]
    missing_points = points[-1]
    steps = np.diff(bin_points, axis=0)
    # A missing value matches no threshold. If it scores like an end bin, it needs no term.
    if attribute.has_missing and (missing_points == bin_points[-1]).all():
        yield from _make_terms(upper_bounds, -steps)
        return
    yield from _make_terms(lower_bounds, steps)
    if attribute.has_missing:
        is_missing = CategoricalCondition(name, missing=True)
        yield from _make_terms([is_missing], points[-1:] - bin_points[0])


def _split_category_sets(terms: list[Term], data: Dataset) -> Iterator[Term]:
    """Yield a term for each set of categories that `terms` score alike, except a reference set.

    The reference is the set that scores like an unseen category, or else the most frequent one.
    """
    attribute = data.schema[terms[0].columns[0]]
    categories: list[str | None] = [*attribute.values, *[None] * attribute.has_missing]
    known_count = len(attribute.values)
    codes = np.array([*range(known_count), *[-1] * attribute.has_missing, known_count])
    values = CategoricalColumn(codes, [*attribute.values, "\0other"])
    *category_points, unseen_points = map(tuple, _sum_points(terms, values, len(codes)))
    members: dict[tuple[float, ...], list[str | None]] = {}
    for category, points in zip(categories, category_points, strict=True):
        members.setdefault(points, []).append(category)
    conditions = {
        points: CategoricalCondition(
            attribute.name, tuple(value for value in group if value is not None), None in group
        )
        for points, group in members.items()
    }

    def rank_reference(points: tuple[float, ...]) -> tuple[bool, bool, float]:
        condition = conditions[points]
        support = data.weights @ condition.evaluate(data.columns[attribute.name])
        return points == unseen_points, bool(condition.values), float(support)

    reference_points = max(conditions, key=rank_reference)
    if attribute.is_partial:  # Training has unlisted categories too.
        reference_points = unseen_points
    yield from _make_terms([*conditions.values()], np.array([*conditions]) - reference_points)


def _sum_points(terms: list[Term], values: Column, value_count: int) -> Floats:
    """Return the points of `terms` for `values`, of shape (value_count, output_count)."""
    points = np.zeros((value_count, 1 + max(term.output_index for term in terms)))
    for term in terms:
        matches = compute_match_mask(term.conditions, {term.columns[0]: values}, value_count)
        points[matches, term.output_index] += term.points
    return points.round(_POINT_DECIMALS)


def _make_terms(conditions: Sequence[Condition], points: Floats) -> Iterator[Term]:
    """Yield a term for each nonzero entry of `points`, of shape (condition_count, output_count)."""
    for index, output_index in np.argwhere(points).tolist():
        term_points = float(points[index, output_index])
        yield Term((conditions[index],), term_points, output_index=output_index)
