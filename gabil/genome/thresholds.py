"""Supervised discretisation: choose the thresholds of a numeric or date feature."""

import math
import sys

import numpy as np

from evolvent.ga.genomes import Floats, Indices
from evolvent.ga.support.jit import kernel, subroutine

from .fields import as_readonly

BALANCE_WEIGHT = 0.1
"""The gain of a split for halving many rows, relative to its decrease in Gini impurity."""
DATE_STEPS = 864e8, 36e8, 6e7, 1e6, 1.0
"""A day, an hour, a minute, a second and a microsecond, in microseconds."""
MAX_FLOAT = sys.float_info.max
START, SPLIT, END = 0, 1, 2
"""The columns of the table of segments: each segment's bounds, and its best split."""


def choose_thresholds(
    values: Floats, labels: Indices, weights: Floats, max_count: int, is_date: bool
) -> tuple[float, ...]:
    """Return up to `max_count` round thresholds, in ascending order.

    The classes are reweighted to equal totals, so that a rare class gets thresholds too.

    Parameters
    ----------
    values : ndarray of shape (row_count,)
        The feature, with NaN for missing values. Dates are in microseconds.
    labels, weights : ndarray of shape (row_count,)
        Each row's class index and sample weight.
    max_count : int
    is_date : bool
    """
    thresholds = np.empty(max_count)
    order = values.argsort()
    count = _split_best_first(as_readonly(values), order, labels, weights, is_date, thresholds)
    return tuple(thresholds[:count].tolist())


@kernel
def choose_round_threshold(lower: float, upper: float, is_date: bool) -> float:
    """Return a finite threshold with few digits, such that ``lower <= threshold < upper``.

    With `is_date`, the values are in microseconds, and whole days or hours are preferred.
    """
    if np.isinf(lower):
        lower = -1.0 if np.isinf(upper) else max(upper - max(1.0, abs(upper)), -MAX_FLOAT)
    if np.isinf(upper):
        upper = min(lower + max(1.0, abs(lower)), MAX_FLOAT)
    half_gap = upper / 2 - lower / 2
    midpoint = lower + half_gap
    # A round number or a whole day is its own threshold. Other thresholds stay away from the data,
    # so that a value that is stored with another precision still falls on the same side.
    are_consecutive_integers = half_gap == 0.5 and lower % 1 == 0
    is_lower_round = half_gap < 0.01 and lower % 0.5 == 0
    if not is_date and (are_consecutive_integers or is_lower_round):
        return lower + 0.0  # Adding 0.0 turns -0.0 into 0.0.
    min_decimals = -math.floor(math.log10(max(half_gap, 1e-300))) - 2.0
    for attempt in range(5):
        decimals = min_decimals + attempt
        step = DATE_STEPS[attempt] if is_date else 10**-decimals
        if is_date and 2 * half_gap == step and lower % step == 0:
            return lower
        step_count = float(np.rint(midpoint / step))
        threshold = step_count * step if step >= 1 else step_count / 10**decimals
        if lower <= threshold < upper and abs(threshold - midpoint) <= 0.6 * half_gap:
            return threshold + 0.0
    return lower if lower < upper else -MAX_FLOAT


@subroutine
def _find_best_split(
    values: Floats,
    labels: Indices,
    balanced_weights: Floats,
    row_fractions: Floats,
    class_sums: Floats,
) -> tuple[int, float]:
    """Return the index that splits the sorted `values` best, and its gain, which is 0 if none can.

    `class_sums` is a buffer of shape (2, class_count).
    """
    left_sums = class_sums[0]
    right_sums = class_sums[1]
    for label in range(len(left_sums)):
        left_sums[label] = 0.0
        right_sums[label] = 0.0
    total_weight = 0.0
    total_fraction = 0.0
    for i in range(len(values)):
        right_sums[labels[i]] += balanced_weights[i]
        total_weight += balanced_weights[i]
        total_fraction += row_fractions[i]
    left_squares = 0.0
    right_squares = 0.0
    for label in range(len(left_sums)):
        right_squares += right_sums[label] ** 2
    parent_purity = right_squares / total_weight

    left_weight = 0.0
    left_fraction = 0.0
    best_index = 0
    best_gain = 0.0
    for i in range(len(values) - 1):
        label = labels[i]
        weight = balanced_weights[i]
        left_squares += weight * (2 * left_sums[label] + weight)
        right_squares -= weight * (2 * right_sums[label] - weight)
        left_sums[label] += weight
        right_sums[label] -= weight
        left_weight += weight
        left_fraction += row_fractions[i]
        if values[i] < values[i + 1]:
            right_weight = max(total_weight - left_weight, 1e-300)
            gini_gain = left_squares / left_weight + right_squares / right_weight - parent_purity
            balance_gain = BALANCE_WEIGHT * 4 * left_fraction * (total_fraction - left_fraction)
            # Rounding makes tie-breaking independent of the order of summation.
            gain = np.rint((gini_gain + balance_gain) * 1e10) + 1
            if gain > best_gain:
                best_index = i + 1
                best_gain = gain
    return best_index, best_gain


@kernel
def _split_best_first(
    row_values: Floats,
    order: Indices,
    row_labels: Indices,
    weights: Floats,
    is_date: bool,
    thresholds: Floats,
) -> int:
    """Repeatedly split the segment with the highest gain, as a best-first decision tree does.

    Fill `thresholds` in ascending order, and return their number. `order` sorts `row_values`, and
    is overwritten.
    """
    row_count = 0
    class_count = 0
    for row in order:
        row_count += not np.isnan(row_values[row])
        class_count = max(class_count, row_labels[row] + 1)
    buffer = np.empty((4, row_count + 1))
    values = buffer[0]
    balanced_weights = buffer[1]
    row_fractions = buffer[2]
    gains = buffer[3]
    labels = order
    class_sums = np.empty((2, class_count))
    for label in range(class_count):
        class_sums[0, label] = 0.0
    total_weight = 0.0
    for i in range(row_count):
        row = order[i]
        values[i] = row_values[row]
        row_fractions[i] = weights[row]
        labels[i] = row_labels[row]
        gains[i] = 0.0
        class_sums[0, labels[i]] += weights[row]
        total_weight += weights[row]
    for i in range(row_count):
        balanced_weights[i] = row_fractions[i] / class_sums[0, labels[i]] / class_count
        row_fractions[i] /= total_weight

    segments = np.empty((len(thresholds) + 1, 3), np.int64)
    segments[0, START] = 0
    segments[0, END] = row_count
    count = 0
    best = 0
    while row_count and count < len(thresholds):
        for segment in (best, count):  # The two halves of the last split.
            start = segments[segment, START]
            index, gains[segment] = _find_best_split(
                values[start : segments[segment, END]],
                labels[start:],
                balanced_weights[start:],
                row_fractions[start:],
                class_sums,
            )
            segments[segment, SPLIT] = start + index
        for segment in range(count + 1):
            if gains[segment] > gains[best]:
                best = segment
        if gains[best] == 0:
            break
        split = segments[best, SPLIT]
        threshold = choose_round_threshold(values[split - 1], values[split], is_date)
        index = count
        while index and thresholds[index - 1] > threshold:
            thresholds[index] = thresholds[index - 1]
            index -= 1
        thresholds[index] = threshold
        count += 1
        segments[count, START] = split
        segments[count, END] = segments[best, END]
        segments[best, END] = split
    return count
