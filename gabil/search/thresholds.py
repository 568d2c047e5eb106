"""Refine the thresholds of a fitted rule on the raw feature values, and keep them round."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from evolvent.datasets.dataset import Dataset
from evolvent.ga.genomes import Floats, Indices

from ..genome.encoding import Encoding
from ..genome.thresholds import choose_round_threshold
from ..rules.comparisons import get_previous_threshold
from ..rules.conditions import (
    Condition,
    IntervalCondition,
    Mask,
    Threshold,
    float_to_threshold,
    threshold_to_float,
)

ROUNDING_TOLERANCE = 1.0
"""The loss, in nats, that is accepted for a rounder threshold. It is within sampling error."""
MAX_INTERVAL_SHIFT = 2
"""The number of the encoding's intervals by which a threshold may move in either direction."""


def refine_thresholds(
    conditions: Sequence[Condition],
    is_remaining: Mask,
    compute_gains: Callable[[Indices], Floats],
    data: Dataset,
    encoding: Encoding,
) -> tuple[tuple[Condition, ...], Mask]:
    """Move each threshold of a rule to a round value near its optimum.

    Parameters
    ----------
    conditions : sequence of Condition
        The rule's conditions.
    is_remaining : ndarray of shape (row_count,)
        Whether each row reaches the rule.
    compute_gains : callable
        Maps row indices to the loss reduction, in nats, if the rule matches each of those rows.
    data : Dataset
    encoding : Encoding
        The encoding in which the rule was found.

    Returns
    -------
    conditions : tuple of Condition
    matches : ndarray of shape (row_count,)
        Whether each row satisfies all the new conditions.
    """
    refined = list(conditions)
    masks = [condition.evaluate(data.columns[condition.column]) for condition in refined]
    for index, condition in enumerate(conditions):
        if not isinstance(condition, IntervalCondition) or len(condition.ranges) > 1:
            continue
        values = np.asarray(data.columns[condition.column])
        kind = data.schema[condition.column].kind
        is_affected = np.logical_and.reduce([is_remaining, *masks[:index], *masks[index + 1 :]])
        lower, upper = condition.ranges[0]
        if lower is not None:
            low, high = _get_search_range(lower, condition.column, encoding)
            if upper is not None:
                high = min(high, threshold_to_float(upper))
            rows = np.flatnonzero(is_affected & (values > low) & (values <= high))
            lower = _optimize_threshold(lower, values[rows], -compute_gains(rows), kind)
        if upper is not None:
            low, high = _get_search_range(upper, condition.column, encoding)
            if lower is not None:
                low = max(low, threshold_to_float(lower))
            rows = np.flatnonzero(is_affected & (values > low) & (values <= high))
            upper = _optimize_threshold(upper, values[rows], compute_gains(rows), kind)
        refined[index] = replace(condition, ranges=((lower, upper),))
        masks[index] = refined[index].evaluate(values)
    return tuple(refined), np.logical_and.reduce([np.ones(len(data), np.bool_), *masks])


def rewrite_flag_conditions(
    conditions: Sequence[Condition], data: Dataset
) -> tuple[Condition, ...]:
    """Return `conditions` with equalities on the 0/1 features of `data`: ``is 1`` for ``> 0``."""

    def rewrite(condition: Condition) -> Condition:
        if not isinstance(condition, IntervalCondition):
            return condition
        if not data.schema[condition.column].is_flag:
            return condition
        matches_zero, matches_one = condition.evaluate(np.array([0.0, 1.0]))
        if matches_zero == matches_one:
            return condition
        value = 1.0 if matches_one else 0.0
        return replace(condition, ranges=((get_previous_threshold(value), value),))

    return tuple(map(rewrite, conditions))


def _get_search_range(threshold: Threshold, name: str, encoding: Encoding) -> tuple[float, float]:
    """Return the bounds within which `threshold` of the feature `name` may move."""
    grid = sorted(cut for field in encoding.fields if field.name == name for cut in field.cuts)
    edges = np.array([-np.inf, *grid, np.inf])
    index = edges.searchsorted(threshold_to_float(threshold))
    low, high = edges.take([index - MAX_INTERVAL_SHIFT, index + MAX_INTERVAL_SHIFT], mode="clip")
    return low, high


def _optimize_threshold(
    threshold: Threshold, row_values: Floats, gains: Floats, kind: str
) -> Threshold:
    """Return a round threshold that nearly maximises the sum of `gains` at or below it."""
    values, value_indices = np.unique(row_values, return_inverse=True)
    if not (len(values) and values[0] <= threshold_to_float(threshold) < values[-1]):
        return threshold
    gap_gains = np.bincount(value_indices, gains).cumsum()[:-1].round(6)
    best_gap = gap_gains.argmax()
    worse_gaps = np.flatnonzero(gap_gains < gap_gains.max() - ROUNDING_TOLERANCE)
    first = worse_gaps[worse_gaps < best_gap].max(initial=-1) + 1
    last = worse_gaps[worse_gaps > best_gap].min(initial=len(gap_gains))
    rounded = choose_round_threshold(values[first], values[last], kind == "date")
    # If a fractional threshold equals a data value, that value's precision would decide its side.
    nearest = first + int(abs(values[first:last] - rounded).argmin())
    if rounded % 0.5 and abs(values[nearest] - rounded) <= 1e-6 * abs(rounded):
        rounded = choose_round_threshold(values[nearest], values[nearest + 1], False)
    return float_to_threshold(rounded, kind)
