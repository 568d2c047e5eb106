"""Stepwise selection of terms, on a quadratic approximation of the loss.

The approximation is a tableau: the Hessian, bordered by the right-hand side of the normal
equations. After the sweep operator (Goodnight, 1979) is applied to the selected terms:

- a selected term has its coefficient in the last column, and minus its variance on the diagonal;
- any other term has its negative gradient there, and its Hessian given the selected terms.

So a few entries give the gain of adding, removing or swapping any term.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from evolvent.ga.genomes import Floats, Indices
from evolvent.ga.support.jit import kernel, subroutine

from .tuning import TUNING

_NO_TERM = -1
_MIN_GAIN = 0.05


class SizeLimits(NamedTuple):
    """The numbers of conditions and of rules that a scorecard may have, or may still add."""

    conditions: int
    rules: int


class _SweepState(NamedTuple):
    """The state of a selection. In `tableau`, the terms come after the intercepts."""

    tableau: Floats
    intercept_count: int
    term_info: NDArray[np.void]
    removal_loss_factors: Floats
    is_selected: NDArray[np.bool_]
    rule_term_counts: Indices
    """The number of selected terms with each `rule_index`."""
    tabu_tenures: Indices
    """The number of moves for which each term is fixed, so that a worsening move is not undone."""


def build_tableau(hessian: Floats, gradient: Floats, coefficients: Floats) -> Floats:
    """Return the tableau of a loss with this `hessian` (n, n) and `gradient` at `coefficients`."""
    right_hand_side = hessian @ coefficients - gradient
    tableau = np.zeros((len(coefficients) + 1, len(coefficients) + 1))
    tableau[:-1, :-1] = hessian
    tableau[:-1, -1] = right_hand_side
    tableau[-1, :-1] = right_hand_side
    return tableau


def select_terms(
    tableau: Floats,
    term_info: NDArray[np.void],
    initial_selection: NDArray[np.bool_],
    removal_loss_factors: Floats,
    limits: SizeLimits,
    max_moves: int,
) -> tuple[NDArray[np.bool_], Floats]:
    """Enforce the limits and required signs, then search for the selection of lowest cost.

    Parameters
    ----------
    tableau : ndarray of shape (column_count + 1, column_count + 1)
        From `build_tableau`, for the intercepts and then the terms.
    term_info : ndarray of shape (term_count,) and dtype `TERM_INFO`
    initial_selection : bool ndarray of shape (term_count,)
    removal_loss_factors : ndarray of shape (term_count,)
        The true loss of removing each term, as a multiple of the quadratic approximation.
    limits : SizeLimits
    max_moves : int
        A move adds, removes or swaps a term. Removals that enforce constraints are not counted.

    Returns
    -------
    is_selected : bool ndarray of shape (term_count,)
    coefficients : ndarray of shape (column_count,)
        Meaningful only for the intercepts and the selected terms.
    """
    term_count = len(term_info)
    coefficients = np.empty(len(tableau) - 1)
    state = _SweepState(
        tableau=tableau.copy(),
        intercept_count=len(coefficients) - term_count,
        term_info=term_info,
        removal_loss_factors=removal_loss_factors,
        is_selected=np.zeros(term_count, np.bool_),
        rule_term_counts=np.zeros(term_count, np.int64),
        tabu_tenures=np.zeros(term_count, np.int64),
    )
    is_selected = initial_selection.copy()
    _run_selection(state, is_selected, coefficients, limits.conditions, limits.rules, max_moves)
    return is_selected, coefficients


@subroutine
def _apply_sweep(tableau: Floats, column: int) -> None:
    """Add `column` to the fit, or remove it if it is in the fit."""
    pivot = tableau[column, column]
    pivot_row = tableau[column]
    for i in range(len(tableau)):
        if i != column:
            row = tableau[i]
            factor = row[column] / pivot
            for j in range(len(row)):
                row[j] -= factor * pivot_row[j]
    for i in range(len(tableau)):
        pivot_row[i] /= abs(pivot)
        tableau[i, column] = pivot_row[i]
    pivot_row[column] = -1 / pivot


@subroutine
def _toggle_term(state: _SweepState, index: int) -> None:
    if index != _NO_TERM:
        _apply_sweep(state.tableau, state.intercept_count + index)
        state.is_selected[index] = not state.is_selected[index]
        rule_index = state.term_info[index]["rule_index"]
        state.rule_term_counts[rule_index] += 1 if state.is_selected[index] else -1


@subroutine
def _compute_marginal_penalty(info: Any, is_rule_shared: bool) -> float:
    """Return a term's penalty, which is reduced if another selected term has the same rule."""
    multiplier = TUNING.shared_rule_penalty / info["condition_count"] if is_rule_shared else 1.0
    return float(info["penalty"] * multiplier)


@subroutine
def _find_best_removal(state: _SweepState, exceeds_limits: bool) -> tuple[int, float]:
    """Return the term whose removal has the highest net gain, and that gain.

    The gain is infinite for a coefficient of the wrong sign. If the selection `exceeds_limits`,
    gains are per condition.
    """
    best_index = _NO_TERM
    best_gain = -np.inf
    for index in range(len(state.term_info)):
        if not state.is_selected[index]:
            continue
        info = state.term_info[index]
        column = state.intercept_count + index
        coefficient = state.tableau[column, -1]
        if coefficient * info["required_sign"] < 0:
            return index, np.inf
        if state.tabu_tenures[index] > 0 and not exceeds_limits:
            continue
        variance = -state.tableau[column, column]
        gain = _compute_marginal_penalty(info, state.rule_term_counts[info["rule_index"]] > 1)
        gain -= state.removal_loss_factors[index] * coefficient**2 / (2 * variance)
        if exceeds_limits:
            gain /= info["condition_count"]
        if gain > best_gain:
            best_index = index
            best_gain = gain
    return best_index, best_gain


@subroutine
def _find_best_addition(
    state: _SweepState, spare_conditions: int, spare_rules: int
) -> tuple[int, int, float]:
    """Return the best term to add, the term that it replaces or `_NO_TERM`, and the net gain."""
    tableau = state.tableau
    best_added = _NO_TERM
    best_removed = _NO_TERM
    best_gain = -np.inf
    for added in range(len(state.term_info)):
        new_info = state.term_info[added]
        new_row = tableau[state.intercept_count + added]
        hessian = new_row[state.intercept_count + added]
        is_fixed = state.is_selected[added] or state.tabu_tenures[added] > 0
        if is_fixed or not new_info["condition_count"] or hessian <= 0:
            continue
        coefficient = new_row[-1] / hessian
        is_new_rule_shared = state.rule_term_counts[new_info["rule_index"]] > 0
        gain = coefficient * new_row[-1] / 2
        gain -= _compute_marginal_penalty(new_info, is_new_rule_shared)
        conditions_left = spare_conditions
        rules_left = spare_rules
        if not is_new_rule_shared:
            conditions_left -= new_info["condition_count"]
            rules_left -= 1
        is_within_limits = conditions_left >= 0 and rules_left >= 0
        if gain > best_gain and is_within_limits and coefficient * new_info["required_sign"] >= 0:
            best_added = added
            best_removed = _NO_TERM
            best_gain = gain
        for removed in range(len(state.term_info)):
            old_info = state.term_info[removed]
            if not state.is_selected[removed] or state.tabu_tenures[removed] > 0:
                continue
            if old_info["rule_index"] == new_info["rule_index"]:
                continue
            # The old term's coefficient and variance, once the new term is in the fit.
            column = state.intercept_count + removed
            old_coefficient = tableau[column, -1] - new_row[column] * coefficient
            old_variance = new_row[column] ** 2 / hessian - tableau[column, column]
            is_old_rule_shared = state.rule_term_counts[old_info["rule_index"]] > 1
            removal_loss = state.removal_loss_factors[removed] * old_coefficient**2
            removal_loss /= 2 * old_variance
            saved_penalty = _compute_marginal_penalty(old_info, is_old_rule_shared)
            swap_gain = gain + saved_penalty - removal_loss
            if not swap_gain > best_gain:
                continue
            freed_conditions = 0 if is_old_rule_shared else old_info["condition_count"]
            freed_rules = 0 if is_old_rule_shared else 1
            if conditions_left + freed_conditions < 0 or rules_left + freed_rules < 0:
                continue
            coefficient_change = old_coefficient / old_variance * new_row[column] / hessian
            if (coefficient + coefficient_change) * new_info["required_sign"] >= 0:
                best_added = added
                best_removed = removed
                best_gain = swap_gain
    return best_added, best_removed, best_gain


@subroutine
def _count_selection(state: _SweepState) -> tuple[int, int]:
    """Return the numbers of conditions and of rules in the selection."""
    condition_count = 0
    rule_count = 0
    for rule_index in range(len(state.term_info)):
        if state.rule_term_counts[rule_index]:
            condition_count += state.term_info[rule_index]["condition_count"]
            rule_count += 1
    return condition_count, rule_count


@kernel
def _run_selection(
    state: _SweepState,
    best_selection: NDArray[np.bool_],
    best_coefficients: Floats,
    max_conditions: int,
    max_rules: int,
    max_moves: int,
) -> None:
    """Run a tabu search from `best_selection`, and update it and `best_coefficients` in place."""
    for column in range(state.intercept_count):
        _apply_sweep(state.tableau, column)
    for index in range(len(best_selection)):
        if best_selection[index]:
            _toggle_term(state, index)
    gain_over_best = np.inf
    non_improving_moves = 0
    move_count = 0
    while True:
        condition_count, rule_count = _count_selection(state)
        spare_conditions = max_conditions - condition_count
        spare_rules = max_rules - rule_count
        exceeds_limits = spare_conditions < 0 or spare_rules < 0
        weakest_term, removal_gain = _find_best_removal(state, exceeds_limits)
        if exceeds_limits or removal_gain == np.inf:
            _toggle_term(state, weakest_term)
            continue
        if gain_over_best > _MIN_GAIN:
            for column in range(len(best_coefficients)):
                best_coefficients[column] = state.tableau[column, -1]
            for index in range(len(best_selection)):
                best_selection[index] = state.is_selected[index]
            gain_over_best = 0.0
            non_improving_moves = 0
        added, removed, gain = _find_best_addition(state, spare_conditions, spare_rules)
        if removal_gain > gain:
            added = _NO_TERM
            removed = weakest_term
            gain = removal_gain
        is_non_improving = gain < _MIN_GAIN
        if is_non_improving:
            non_improving_moves += 1
        is_stalled = non_improving_moves > TUNING.max_non_improving_moves or gain == -np.inf
        if is_stalled or move_count == max_moves:
            return
        for index in range(len(best_selection)):
            if is_non_improving and index in (added, removed):
                state.tabu_tenures[index] = 1 + TUNING.max_non_improving_moves
            else:
                state.tabu_tenures[index] -= 1
        _toggle_term(state, added)
        _toggle_term(state, removed)
        gain_over_best += gain
        move_count += 1
