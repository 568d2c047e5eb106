"""Kernels that evaluate encoded terms: their penalties, constraints and design-matrix columns."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from evolvent.estimators.losses.base import Floats32
from evolvent.ga.genomes import Indices
from evolvent.ga.support.jit import count_trailing_zeros, kernel, popcount, subroutine

from ...genome.encoding import Words
from ..coverage import (
    ONE,
    ZERO,
    RowBitsets,
    copy_words,
    filter_rows,
    make_low_bits_mask,
    sum_word_weights,
)
from ..penalties import count_conditions
from .genome import NO_FEATURE, OUTPUT_INDEX, TERM_KIND, get_linear_feature
from .numeric_features import BIN_HIGH, BIN_LOW, NumericFeatures
from .tuning import TUNING

TERM_INFO = np.dtype(
    [
        ("output_index", np.int64),
        ("condition_count", np.int64),  # A linear feature counts as one. 0 marks an invalid term.
        ("penalty", np.float64),
        ("required_sign", np.int64),  # Of the coefficient, or 0 if it is unconstrained.
        ("rule_index", np.int64),  # The first term that differs from this one only in its output.
    ]
)
MATCHES = -1
"""The row of a `scratch` array that holds the result of `match_rows`."""
_INFEASIBLE = 2
"""The required sign of a term that violates a monotonic constraint with either sign."""


class SearchData(NamedTuple):
    """The binned features and the constraints, for kernels.

    Attributes
    ----------
    rows : Rows
        The bin of each value, and the rows of each bin as a bitset.
    numeric_features : NumericFeatures
    fields : structured ndarray of shape (feature_count,)
        Each feature's number of bins, full mask and penalty per condition.
    monotonic_cst : ndarray of shape (feature_count,)
        1 for increasing, -1 for decreasing, and 0 for no constraint.
    min_rule_weight : float
        The sum of sample weights that a term's conditions must match.
    l2_regularization : float
        Added to the Hessian in the gain of a split.
    allows_interactions : bool
        Whether a term may read more than one feature.
    """

    rows: RowBitsets
    numeric_features: NumericFeatures
    fields: NDArray[np.void]
    monotonic_cst: Indices
    min_rule_weight: float
    l2_regularization: float
    allows_interactions: bool


def allocate_row_bitsets(data: SearchData) -> Words:
    """Return a `scratch` array for `match_rows`: three bitsets over the rows of `data`."""
    return np.empty((3, data.rows.class_masks.shape[1]), np.uint64)


@subroutine
def find_bin_span(value_mask: np.uint64, bin_count: int) -> tuple[int, int]:
    """Return the first and last bin of the lowest run of ones in `value_mask`."""
    first_bin = min(count_trailing_zeros(value_mask), bin_count - 1)
    run_length = count_trailing_zeros(~(value_mask >> np.uint64(first_bin)))
    last_bin = min(first_bin + run_length, bin_count) - 1
    return first_bin, max(first_bin, last_bin)


@subroutine
def match_rows(data: SearchData, term: Words, scratch: Words) -> None:
    """Write the bitset of the rows that match the conditions of `term` to ``scratch[MATCHES]``."""
    rows = data.rows
    matches = scratch[MATCHES]
    linear_feature = get_linear_feature(term)
    clipping_mask = ZERO
    if linear_feature != NO_FEATURE:  # Its mask is not a condition, so it is lifted meanwhile.
        clipping_mask = term[linear_feature]
        term[linear_feature] = data.fields[linear_feature]["full_mask"]
    copy_words(rows.class_masks[-1], matches)
    filter_rows(rows.at_least, rows.field_offsets, term, matches, scratch)
    if linear_feature != NO_FEATURE:
        term[linear_feature] = clipping_mask


def _write_multipliers(data: SearchData, term: Words, out: Floats32) -> None:
    """Write the column of `term`, ignoring its conditions, to `out` of shape (row_count,).

    That is 1 for a constant term. A linear feature is clipped, centered, and scaled to a root mean
    square of 0.5, so that one prior suits both kinds.
    """
    feature = get_linear_feature(term)
    if feature == NO_FEATURE:
        for row in range(len(out)):
            out[row] = 1
        return
    first_bin, last_bin = find_bin_span(term[feature], data.fields[feature]["interval_count"])
    bins = data.numeric_features.bins[data.rows.field_offsets[feature] :]
    values = data.numeric_features.values[data.numeric_features.indices[feature]]
    low = np.float32(bins[first_bin, BIN_LOW])
    high = np.float32(bins[last_bin, BIN_HIGH])
    origin = min(max(np.float32(0), low), high)
    sum_of_squares = 1e-12  # In float64, so that the order of summation does not change `scale`.
    for row in range(len(out)):
        out[row] = min(max(values[row], low), high) - origin
        sum_of_squares += np.float64(out[row]) * np.float64(out[row])
    scale = np.float32(0.5 / math.sqrt(sum_of_squares / len(out)))
    for row in range(len(out)):
        out[row] *= scale


write_multipliers = subroutine(_write_multipliers, fastmath=True)


@subroutine
def count_clipped_ends(first_bin: int, last_bin: int, bin_count: int) -> int:
    """Return how many ends of the span from `first_bin` to `last_bin` are inside the range."""
    return int(first_bin > 0) + int(last_bin < bin_count - 1)


@subroutine
def _find_required_sign(data: SearchData, term: Words) -> int:
    """Return the sign that the monotonic constraints require of the coefficient of `term`."""
    linear_feature = get_linear_feature(term)
    sign = 0
    for feature in range(len(data.fields)):
        direction = data.monotonic_cst[feature]
        if not direction:
            continue
        if feature != linear_feature:
            interval_count = data.fields[feature]["interval_count"]
            # A Boolean feature has no intervals, and its bins are false, then true.
            ordered_bins = make_low_bits_mask(interval_count if interval_count else 2)
            allowed_bins = term[feature] & ordered_bins
            if allowed_bins in (ZERO, ordered_bins):
                continue
            thresholds = (allowed_bins ^ (allowed_bins >> ONE)) & (ordered_bins >> ONE)
            if popcount(thresholds) > 1 or linear_feature != NO_FEATURE:
                return _INFEASIBLE
            if allowed_bins & ONE:  # The condition is an upper bound.
                direction = -direction
        if sign == -direction:
            return _INFEASIBLE
        sign = direction
    return sign


@subroutine
def _compute_complexity(data: SearchData, term: Words) -> tuple[int, float]:
    """Return the number of conditions of `term` and its penalty, or zeros if it is invalid."""
    linear_feature = get_linear_feature(term)
    total_count = 0
    penalty = 0.0
    for feature in range(len(data.fields)):
        field = data.fields[feature]
        value_mask = term[feature]
        if not value_mask:
            return 0, 0.0
        if feature == linear_feature:
            if data.numeric_features.indices[feature] < 0:
                return 0, 0.0
            first_bin, last_bin = find_bin_span(value_mask, field["interval_count"])
            clipped_ends = count_clipped_ends(first_bin, last_bin, field["interval_count"])
            condition_count = 1
            multiplier = TUNING.linear_term_penalty + TUNING.clipping_penalty * clipped_ends
        else:
            condition_count = count_conditions(field, value_mask)
            multiplier = float(condition_count)
        if condition_count > 0 and total_count > 0:
            if not data.allows_interactions:
                return 0, 0.0
            multiplier += TUNING.interaction_penalty
        penalty += field["penalty"] * multiplier
        total_count += condition_count
    return total_count, penalty


@subroutine
def _assign_rule_index(terms: Words, term_info: NDArray[np.void], index: int) -> None:
    """Set the `rule_index` of term `index`, and mark it invalid if it duplicates an earlier one."""
    info = term_info[index]
    info["rule_index"] = index
    for earlier in range(index - 1, -1, -1):
        is_same_rule = terms[earlier, TERM_KIND] == terms[index, TERM_KIND]
        for feature in range(terms.shape[1] + TERM_KIND):
            is_same_rule &= terms[earlier, feature] == terms[index, feature]
        if is_same_rule:
            info["rule_index"] = earlier
            if term_info[earlier]["output_index"] == info["output_index"]:
                info["condition_count"] = 0


@subroutine
def _write_column(data: SearchData, term: Words, column: Floats32, scratch: Words) -> bool:
    """Write the design-matrix column of `term`, and return whether it splits off enough weight.

    A constant term is equivalent to its negation, so it must also leave enough weight unmatched.
    """
    write_multipliers(data, term, column)
    match_rows(data, term, scratch)
    matches = scratch[MATCHES]
    all_rows = data.rows.class_masks[-1]
    weight = 0.0
    other_weight = 0.0 if get_linear_feature(term) == NO_FEATURE else np.inf
    for word in range(len(matches)):
        block = column[64 * word : 64 * word + 64]
        match_bits = matches[word]
        for bit in range(len(block)):
            block[bit] = block[bit] if match_bits >> np.uint64(bit) & ONE else np.float32(0)
        if weight < data.min_rule_weight:
            weight += sum_word_weights(data.rows.row_info, word, match_bits)
        if other_weight < data.min_rule_weight:
            other_weight += sum_word_weights(data.rows.row_info, word, all_rows[word] ^ match_bits)
    return min(weight, other_weight) >= data.min_rule_weight


@kernel
def evaluate_terms(
    data: SearchData, terms: Words, term_info: NDArray[np.void], columns: Floats32, scratch: Words
) -> None:
    """Describe every term, and compute the design-matrix columns of the last ones.

    Parameters
    ----------
    data : SearchData
    terms : ndarray of shape (term_count, word_count)
    term_info : ndarray of shape (term_count,) and dtype `TERM_INFO`
        Output.
    columns : ndarray of shape (new_term_count, row_count)
        Output, for the last `new_term_count` terms.
    scratch : ndarray
        From `allocate_row_bitsets`.
    """
    first_new_term = len(terms) - len(columns)
    for index in range(len(terms)):
        term = terms[index]
        info = term_info[index]
        info["output_index"] = np.int64(term[OUTPUT_INDEX])
        info["condition_count"], info["penalty"] = _compute_complexity(data, term)
        info["required_sign"] = _find_required_sign(data, term)
        if info["required_sign"] == _INFEASIBLE:
            info["condition_count"] = 0
        _assign_rule_index(terms, term_info, index)
        if index < first_new_term:
            continue
        column = columns[index - first_new_term]
        if not info["condition_count"]:
            for row in range(len(column)):
                column[row] = 0
        elif not _write_column(data, term, column, scratch):
            info["condition_count"] = 0
