"""The best condition and the best linear term on one feature, from its histogram.

A histogram has the sums of the gradient and the Hessian in each bin. As in gradient boosting, a
term's gain is the loss reduction of a Newton step: gradient² / (2 × Hessian).
"""

from typing import Any

import numpy as np

from evolvent.ga.genomes import Floats, Indices
from evolvent.ga.support.jit import subroutine

from ..coverage import ONE, ZERO, make_low_bits_mask
from ..penalties import count_conditions
from .numeric_features import BIN_HIGH, BIN_LOW, BIN_MEAN
from .terms import count_clipped_ends
from .tuning import TUNING

GRADIENT, HESSIAN, GRADIENT_X, HESSIAN_X, HESSIAN_XX = range(5)
"""A histogram has the first two columns. Moments also have their products with the feature, x."""
MOMENT_COUNT = 5
MAX_BINS = 64

_MINORITY_PREFERENCE = 1e-3
"""A condition and its negation have equal gain. This breaks the tie toward fewer rows."""


@subroutine
def _compute_split_gain(
    sum_gradient: float, sum_hessian: float, total_hessian: float, l2_regularization: float
) -> float:
    """Return the gain of a constant term on some rows, when the intercept is refitted too."""
    centered_hessian = max(sum_hessian * (1 - sum_hessian / total_hessian), 0.0)
    return sum_gradient * sum_gradient / (2 * (centered_hessian + l2_regularization))


@subroutine
def _sort_categories(histogram: Floats, bin_order: Indices, category_count: int) -> None:
    """Insertion-sort the categories into `bin_order` by their Newton step, -gradient / Hessian."""
    for category in range(category_count):
        ratio = histogram[category, GRADIENT] / (histogram[category, HESSIAN] + 1)
        position = category
        while position:
            previous = bin_order[position - 1]
            if histogram[previous, GRADIENT] >= ratio * (histogram[previous, HESSIAN] + 1):
                break
            bin_order[position] = previous
            position -= 1
        bin_order[position] = category


@subroutine
def find_best_condition(
    field: Any,
    histogram: Floats,
    bin_order: Indices,
    total_hessian: float,
    l2_regularization: float,
) -> tuple[np.uint64, float]:
    """Return the value mask with the highest gain net of its penalty, and that net gain.

    The candidates are the prefixes and suffixes of the ordered bins. For an ordered feature with
    missing values, each is tried with and without them.

    Parameters
    ----------
    field : record of `SearchData.fields`
    histogram : ndarray of shape (at least the field's width, 2)
    bin_order : ndarray of shape (MAX_BINS,)
        Scratch memory.
    total_hessian : float
        The sum over all rows, including those outside the histogram.
    l2_regularization : float
    """
    if field["interval_count"]:
        bin_count = field["interval_count"]
        for index in range(bin_count):
            bin_order[index] = index
    else:
        bin_count = field["width"]
        _sort_categories(histogram, bin_order, bin_count)
    missing_bin = bin_count
    has_missing_bin = bin_count < field["width"]
    best_mask = ZERO
    best_gain = -np.inf
    for scan in range(4 if has_missing_bin else 2):
        is_descending = scan % 2 == 1
        includes_missing = scan >= 2
        mask = ZERO
        sum_gradient = 0.0
        sum_hessian = 0.0
        for position in range(-1 if includes_missing else 0, bin_count):
            if position < 0:
                bin_index = missing_bin
            else:
                bin_index = bin_order[bin_count - 1 - position if is_descending else position]
            mask |= ONE << np.uint64(bin_index)
            sum_gradient += histogram[bin_index, GRADIENT]
            sum_hessian += histogram[bin_index, HESSIAN]
            gain = _compute_split_gain(sum_gradient, sum_hessian, total_hessian, l2_regularization)
            gain *= 1 - _MINORITY_PREFERENCE * sum_hessian / total_hessian
            gain -= count_conditions(field, mask) * field["penalty"]
            if gain > best_gain and mask != field["full_mask"] and histogram[bin_index, HESSIAN]:
                best_mask = mask
                best_gain = gain
    return best_mask, best_gain


@subroutine
def _accumulate_moments(histogram: Floats, bins: Floats, bin_count: int, moments: Floats) -> None:
    """Write to ``moments[i]`` the sums over the bins before i, with x at each bin's mean."""
    for moment in range(MOMENT_COUNT):
        moments[0, moment] = 0.0
    for index in range(bin_count):
        gradient = histogram[index, GRADIENT]
        hessian = histogram[index, HESSIAN]
        x = bins[index, BIN_MEAN]
        previous = moments[index]
        current = moments[index + 1]
        current[GRADIENT] = previous[GRADIENT] + gradient
        current[GRADIENT_X] = previous[GRADIENT_X] + gradient * x
        current[HESSIAN] = previous[HESSIAN] + hessian
        current[HESSIAN_X] = previous[HESSIAN_X] + hessian * x
        current[HESSIAN_XX] = previous[HESSIAN_XX] + hessian * x * x


@subroutine
def find_best_linear_term(
    field: Any, histogram: Floats, bins: Floats, moments: Floats
) -> tuple[np.uint64, float]:
    """Return the mask of the clipping range with the highest net gain, and that net gain.

    Parameters
    ----------
    field : record of `SearchData.fields`
    histogram : ndarray of shape (at least the field's width, 2)
    bins : ndarray of shape (at least the field's width, 3)
        `NumericFeatures.bins`, from this feature on.
    moments : ndarray of shape (MAX_BINS + 1, MOMENT_COUNT)
        Scratch memory.
    """
    bin_count = field["interval_count"]
    _accumulate_moments(histogram, bins, bin_count, moments)
    total = moments[bin_count]
    min_span = min(TUNING.min_linear_bins, bin_count)
    best_mask = ZERO
    best_gain = -np.inf
    for first_bin in range(bin_count):
        low = bins[first_bin, BIN_LOW]
        below = moments[first_bin]
        for last_bin in range(first_bin + min_span - 1, bin_count):
            high = bins[last_bin, BIN_HIGH]
            through = moments[last_bin + 1]
            gradient_above = total[GRADIENT] - through[GRADIENT]
            hessian_above = total[HESSIAN] - through[HESSIAN]
            # The moments of clip(x, low, high): below the span, within it, and above it.
            gradient_x = low * below[GRADIENT] + through[GRADIENT_X] - below[GRADIENT_X]
            gradient_x += high * gradient_above
            hessian_x = low * below[HESSIAN] + through[HESSIAN_X] - below[HESSIAN_X]
            hessian_x += high * hessian_above
            hessian_xx = low * low * below[HESSIAN] + through[HESSIAN_XX] - below[HESSIAN_XX]
            hessian_xx += high * high * hessian_above
            mean_x = hessian_x / (total[HESSIAN] + 1e-9)
            centered_gradient = gradient_x - mean_x * total[GRADIENT]
            centered_hessian = hessian_xx - mean_x * hessian_x
            gain = centered_gradient**2 / (2 * max(centered_hessian, 1e-9))
            clipped_ends = count_clipped_ends(first_bin, last_bin, bin_count)
            multiplier = TUNING.linear_term_penalty + TUNING.clipping_penalty * clipped_ends
            gain -= field["penalty"] * multiplier
            if gain > best_gain:
                best_mask = make_low_bits_mask(last_bin + 1) & ~(
                    make_low_bits_mask(first_bin + 1) >> ONE
                )
                best_gain = gain
    return best_mask, best_gain
