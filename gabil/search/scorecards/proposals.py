"""Propose candidate terms for a scorecard, from the gradient and Hessian of each row."""

from typing import NamedTuple, Self

import numpy as np

from evolvent.estimators.losses.base import Floats32
from evolvent.ga.genomes import Floats, Indices
from evolvent.ga.support.jit import (
    RngState,
    count_trailing_zeros,
    draw_integer,
    draw_uniform,
    kernel,
    subroutine,
)

from ...genome.encoding import Words
from ..coverage import ONE, copy_words
from ..penalties import draw_value_mask
from .genome import CONSTANT, NO_FEATURE, OUTPUT_INDEX, TERM_KIND, get_linear_feature
from .splits import (
    GRADIENT,
    HESSIAN,
    MAX_BINS,
    MOMENT_COUNT,
    find_best_condition,
    find_best_linear_term,
)
from .terms import MATCHES, SearchData, allocate_row_bitsets, match_rows, write_multipliers
from .tuning import TUNING

_MULTIPLIER = 2
_MAX_ADDED_CONDITIONS = 4
"""The most conditions that are added to one term in one round."""
_MAX_PROPOSALS_PER_CONJUNCTION = _MAX_ADDED_CONDITIONS + 3
_REPLACEMENT_PROBABILITY = 0.6
"""The probability that a variant is grown to replace its term, rather than to supplement it."""
_SEED_ROW_DRAWS = 30


class Workspace(NamedTuple):
    """The buffers of `propose_terms`."""

    term: Words
    """The term that is being grown."""
    row_statistics: Floats32
    """The `GRADIENT`, `HESSIAN` and `_MULTIPLIER` of each row for that term: (3, row_count)."""
    histogram: Floats
    """The sums of the first two in each bin, over the rows that it matches: (bin_count, 2)."""
    condition_masks: Words
    condition_gains: Floats
    """The best condition to add on each feature, and its net gain."""
    linear_masks: Words
    linear_gains: Floats
    """The best clipping range for a linear term in each feature, and its net gain."""
    moments: Floats
    bin_order: Indices
    row_bitsets: Words
    rng_state: RngState
    proposals: Words
    proposal_count: Indices
    """One element: the number of rows of `proposals` that are filled."""

    @classmethod
    def from_data(cls, data: SearchData, rng_state: RngState) -> Self:
        """Return the buffers for one round of proposals on `data`, drawn with `rng_state`."""
        feature_count = len(data.fields)
        word_count = feature_count - TERM_KIND
        conjunction_count = TUNING.variant_proposals + TUNING.new_conjunction_proposals
        capacity = 2 * TUNING.single_feature_proposals
        capacity += conjunction_count * _MAX_PROPOSALS_PER_CONJUNCTION
        return cls(
            term=np.zeros(word_count, np.uint64),
            row_statistics=np.empty((3, len(data.rows.codes)), np.float32),
            histogram=np.empty((data.rows.field_offsets[-1], 2)),
            condition_masks=np.empty(feature_count, np.uint64),
            condition_gains=np.empty(feature_count),
            linear_masks=np.empty(feature_count, np.uint64),
            linear_gains=np.empty(feature_count),
            moments=np.empty((MAX_BINS + 1, MOMENT_COUNT)),
            bin_order=np.empty(MAX_BINS, np.int64),
            row_bitsets=allocate_row_bitsets(data),
            rng_state=rng_state,
            proposals=np.empty((capacity, word_count), np.uint64),
            proposal_count=np.zeros(1, np.int64),
        )


@subroutine
def _append_proposal(workspace: Workspace) -> None:
    copy_words(workspace.term, workspace.proposals[workspace.proposal_count[0]])
    workspace.proposal_count[0] += 1


@subroutine
def _reset_term(data: SearchData, workspace: Workspace, output_index: int) -> None:
    """Make the growing term a constant one with no conditions."""
    for feature in range(len(data.fields)):
        workspace.term[feature] = data.fields[feature]["full_mask"]
    workspace.term[TERM_KIND] = CONSTANT
    workspace.term[OUTPUT_INDEX] = output_index


@subroutine
def _set_row_statistics(
    data: SearchData,
    workspace: Workspace,
    derivatives: Floats32,
    removed_column: Floats32,
    removed_coefficient: float,
) -> None:
    """Compute each row's derivatives by the growing term's coefficient.

    They are extrapolated to the model without ``removed_coefficient * removed_column``.
    """
    statistics = workspace.row_statistics
    multipliers = statistics[_MULTIPLIER]
    write_multipliers(data, workspace.term, multipliers)
    for row in range(len(multipliers)):
        hessian = derivatives[HESSIAN, row]
        gradient_change = hessian * removed_column[row] * np.float32(removed_coefficient)
        gradient = derivatives[GRADIENT, row] - gradient_change
        statistics[GRADIENT, row] = gradient * multipliers[row]
        statistics[HESSIAN, row] = hessian * multipliers[row] * multipliers[row]


@subroutine
def _build_histogram(data: SearchData, workspace: Workspace) -> None:
    rows = data.rows
    histogram = workspace.histogram
    match_rows(data, workspace.term, workspace.row_bitsets)
    matches = workspace.row_bitsets[MATCHES]
    for index in range(len(histogram)):
        histogram[index, GRADIENT] = 0.0
        histogram[index, HESSIAN] = 0.0
    for word in range(len(matches)):
        remaining_bits = matches[word]
        while remaining_bits:
            row = np.uint64(64 * word + count_trailing_zeros(remaining_bits))
            remaining_bits &= remaining_bits - ONE
            row_bins = rows.codes[row]
            gradient = workspace.row_statistics[GRADIENT, row]
            hessian = workspace.row_statistics[HESSIAN, row]
            for feature in range(len(row_bins)):
                bin_index = np.uint64(rows.field_offsets[feature]) + row_bins[feature]
                histogram[bin_index, GRADIENT] += gradient
                histogram[bin_index, HESSIAN] += hessian


@subroutine
def _score_conditions(data: SearchData, workspace: Workspace) -> None:
    """Build the growing term's histogram, and find the best condition to add on each feature."""
    _build_histogram(data, workspace)
    total_hessian = 1e-9
    for row in range(workspace.row_statistics.shape[1]):
        total_hessian += workspace.row_statistics[HESSIAN, row]
    linear_feature = get_linear_feature(workspace.term)
    for feature in range(len(data.fields)):
        workspace.condition_gains[feature] = -np.inf
        if feature != linear_feature:
            mask, gain = find_best_condition(
                data.fields[feature],
                workspace.histogram[data.rows.field_offsets[feature] :],
                workspace.bin_order,
                total_hessian,
                data.l2_regularization,
            )
            workspace.condition_masks[feature] = mask
            workspace.condition_gains[feature] = gain


@subroutine
def _score_linear_terms(data: SearchData, workspace: Workspace) -> None:
    """Find the best linear term in each feature, from the histogram of `_score_conditions`."""
    is_constant = get_linear_feature(workspace.term) == NO_FEATURE
    for feature in range(len(data.fields)):
        field = data.fields[feature]
        workspace.linear_gains[feature] = -np.inf
        is_unrestricted = workspace.term[feature] == field["full_mask"]
        if is_constant and is_unrestricted and data.numeric_features.indices[feature] >= 0:
            first_bin = data.rows.field_offsets[feature]
            histogram = workspace.histogram[first_bin:]
            bins = data.numeric_features.bins[first_bin:]
            mask, gain = find_best_linear_term(field, histogram, bins, workspace.moments)
            workspace.linear_masks[feature] = mask
            workspace.linear_gains[feature] = gain


@subroutine
def _pop_best_feature(gains: Floats) -> tuple[int, float]:
    """Return the first feature with the highest gain and that gain, which becomes -inf."""
    best_feature = 0
    for feature in range(len(gains)):
        if gains[feature] > gains[best_feature]:
            best_feature = feature
    best_gain = gains[best_feature]
    gains[best_feature] = -np.inf
    return best_feature, best_gain


@subroutine
def _propose_best_linear_term(data: SearchData, workspace: Workspace) -> None:
    """Propose the growing term times the best remaining linear feature, and leave it unchanged."""
    feature, gain = _pop_best_feature(workspace.linear_gains)
    if gain > -np.inf:
        workspace.term[feature] = workspace.linear_masks[feature]
        workspace.term[TERM_KIND] = 1 + feature
        _append_proposal(workspace)
        workspace.term[feature] = data.fields[feature]["full_mask"]
        workspace.term[TERM_KIND] = CONSTANT


@subroutine
def _grow_conjunction(data: SearchData, workspace: Workspace) -> None:
    """Add conditions greedily while the net gain rises, and propose the term after each.

    `_score_conditions` must have been called for the growing term.
    """
    best_gain = -np.inf
    accumulated_penalty = 0.0
    for step in range(_MAX_ADDED_CONDITIONS if data.allows_interactions else 1):
        if step > 0:
            _score_conditions(data, workspace)
        feature, gain = _pop_best_feature(workspace.condition_gains)
        gain -= accumulated_penalty
        if gain <= best_gain:
            return
        workspace.term[feature] &= workspace.condition_masks[feature]
        _append_proposal(workspace)
        best_gain = gain
        accumulated_penalty += data.fields[feature]["penalty"]


@subroutine
def _drop_random_feature(data: SearchData, workspace: Workspace) -> None:
    """Remove a random condition or the linear feature from the growing term, and propose it.

    The term is also proposed with that condition negated.
    """
    term = workspace.term
    linear_feature = get_linear_feature(term)
    dropped_feature = NO_FEATURE
    used_count = 0
    for feature in range(len(data.fields)):  # Reservoir sampling.
        if feature == linear_feature or term[feature] != data.fields[feature]["full_mask"]:
            used_count += 1
            if draw_integer(workspace.rng_state, used_count) == 0:
                dropped_feature = feature
    full_mask = data.fields[dropped_feature]["full_mask"]
    if dropped_feature == linear_feature:
        term[TERM_KIND] = CONSTANT
    else:
        term[dropped_feature] ^= full_mask
        _append_proposal(workspace)
    term[dropped_feature] = full_mask
    _append_proposal(workspace)


@subroutine
def _add_random_conditions(data: SearchData, workspace: Workspace, gradient: Floats32) -> None:
    """Add one or two random conditions that match a row with a large `gradient`."""
    rng_state = workspace.rng_state
    row = draw_integer(rng_state, len(gradient))
    for _ in range(_SEED_ROW_DRAWS):
        other_row = draw_integer(rng_state, len(gradient))
        if abs(gradient[other_row]) > abs(gradient[row]):
            row = other_row
    for _ in range(1 + draw_integer(rng_state, 2)):
        feature = draw_integer(rng_state, len(data.fields))
        bin_index = np.int64(data.rows.codes[row, feature])
        workspace.term[feature] &= draw_value_mask(data.fields[feature], bin_index, rng_state)


@subroutine
def _negate_conditions(data: SearchData, term: Words) -> None:
    for feature in range(len(data.fields)):
        full_mask = data.fields[feature]["full_mask"]
        if term[feature] != full_mask:
            term[feature] ^= full_mask


@subroutine
def _propose_new_terms(
    data: SearchData, workspace: Workspace, output_index: int, derivatives: Floats32
) -> None:
    """Propose the best single-feature terms for one output, and then new conjunctions."""
    _reset_term(data, workspace, output_index)
    any_column = workspace.row_statistics[_MULTIPLIER]  # Its coefficient is 0: nothing is removed.
    _set_row_statistics(data, workspace, derivatives, any_column, 0.0)
    _score_conditions(data, workspace)
    _score_linear_terms(data, workspace)
    for _ in range(TUNING.single_feature_proposals):
        feature, gain = _pop_best_feature(workspace.condition_gains)
        if gain > -np.inf:
            workspace.term[feature] = workspace.condition_masks[feature]
            _append_proposal(workspace)
            workspace.term[feature] = data.fields[feature]["full_mask"]
        _propose_best_linear_term(data, workspace)
    for index in range(TUNING.new_conjunction_proposals if data.allows_interactions else 0):
        if index == 0 and workspace.proposal_count[0]:
            # Start from either side of the best single condition.
            if draw_uniform(workspace.rng_state) < 0.5:
                _negate_conditions(data, workspace.proposals[0])
            copy_words(workspace.proposals[0], workspace.term)
        else:
            _reset_term(data, workspace, output_index)
            _add_random_conditions(data, workspace, derivatives[GRADIENT])
        _score_conditions(data, workspace)
        _grow_conjunction(data, workspace)


@kernel
def propose_terms(
    data: SearchData,
    workspace: Workspace,
    output_index: int,
    derivatives: Floats32,
    terms: Words,
    coefficients: Floats,
    columns: Floats32,
) -> None:
    """Write new terms for one output, and variants of any current terms, to `workspace.proposals`.

    Parameters
    ----------
    data : SearchData
    workspace : Workspace
    output_index : int
        The output of the new terms.
    derivatives : ndarray of shape (output_count, 2, row_count)
        The `GRADIENT` and `HESSIAN` of the loss at the current model.
    terms : ndarray of shape (term_count, word_count)
    coefficients : ndarray of shape (term_count,)
    columns : ndarray of shape (term_count, row_count)
        The current terms, their coefficients and their columns of the design matrix.
    """
    _propose_new_terms(data, workspace, output_index, derivatives[output_index])
    for _ in range(min(TUNING.variant_proposals, 2 * len(terms))):
        index = draw_integer(workspace.rng_state, len(terms))
        copy_words(terms[index], workspace.term)
        removed_coefficient = 0.0
        is_replacement = draw_uniform(workspace.rng_state) < _REPLACEMENT_PROBABILITY
        if is_replacement or not data.allows_interactions:
            _drop_random_feature(data, workspace)
            removed_coefficient = coefficients[index]
        term_derivatives = derivatives[np.int64(terms[index, OUTPUT_INDEX])]
        _set_row_statistics(data, workspace, term_derivatives, columns[index], removed_coefficient)
        _score_conditions(data, workspace)
        _score_linear_terms(data, workspace)
        _propose_best_linear_term(data, workspace)
        _grow_conjunction(data, workspace)
