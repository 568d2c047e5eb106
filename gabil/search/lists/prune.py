"""Greedy pruning: remove the rules and conditions whose removal raises the cost least."""

from typing import Any

import numpy as np

from evolvent.ga.support.jit import count_trailing_zeros, subroutine

from ...genome.encoding import CLASS
from ..coverage import ONE, RowBitsets, copy_words, make_low_bits_mask
from ..penalties import count_conditions
from .objective import INFEASIBLE_COST
from .workspace import (
    CANDIDATE,
    CURRENT,
    Workspace,
    evaluate_list,
    insert_rule,
    remove_rule,
    store_candidate,
)


@subroutine
def try_deleting_rule(rows: RowBitsets, work: Workspace, index: int, max_increase: float) -> float:
    """Delete the rule at `index`, if the cost rises by at most `max_increase` for each condition.

    Return that increase, whether or not the rule was deleted.
    """
    state = work.state[0]
    old_cost = state["cost"]
    slot = remove_rule(work.order, state, index)
    size = work.slot_info[slot]["size"]
    excess_size = state["size"] - work.objective[0]["max_conditions"]
    if 0 < excess_size < size:
        size = excess_size  # Conditions that are removed beyond the limit do not count.
    increase: float = (evaluate_list(rows, work) - old_cost) / size if size else -np.inf
    if increase > max_increase:
        insert_rule(work.order, state, index, slot)
    if increase > max_increase or not size:
        evaluate_list(rows, work)
    return increase


@subroutine
def _flip_values(field: Any, value_mask: np.uint64, bit: int) -> np.uint64:
    """Return `value_mask` with the category at `bit`, or the run of intervals from `bit`, flipped.

    If `bit` is inside a run, the mask is unchanged. If it is the width, the mask is the full one.
    """
    if bit == field["width"]:
        return np.uint64(field["full_mask"])
    run_length = 1
    if bit < field["interval_count"]:
        transitions = value_mask ^ (value_mask << ONE)
        if bit and not transitions >> np.uint64(bit) & ONE:
            return value_mask
        run_length = 1 + count_trailing_zeros(transitions >> np.uint64(bit + 1))
        run_length = min(run_length, field["interval_count"] - bit)
    return value_mask ^ (make_low_bits_mask(run_length) << np.uint64(bit))


@subroutine
def _try_deleting_conditions(
    rows: RowBitsets, work: Workspace, index: int, max_increase: float, until_feasible: np.bool_
) -> float:
    """Delete each condition of the rule at `index` that raises the cost by at most `max_increase`.

    Return the smallest increase of any condition.
    """
    state = work.state[0]
    order = work.order[CURRENT]
    min_increase = np.inf
    for field_index in range(len(work.fields)):
        field = work.fields[field_index]
        for bit in range(field["width"], -1, -1):
            slot = order[index]
            old_cost = state["cost"]
            value_mask = work.rules[slot, field_index]
            is_done = until_feasible and state["size"] <= work.objective[0]["max_conditions"]
            if is_done or value_mask == field["full_mask"]:
                break
            new_mask = _flip_values(field, value_mask, bit)
            removed_count = count_conditions(field, value_mask) - count_conditions(field, new_mask)
            was_tried = new_mask == field["full_mask"] and bit < field["width"]
            if was_tried or not new_mask or not 0 < removed_count < work.slot_info[slot]["size"]:
                continue
            copy_words(work.rules[slot], work.rules[CANDIDATE])
            work.rules[CANDIDATE, field_index] = new_mask
            work.rules[CANDIDATE, CLASS] = work.slot_info[slot]["label"]
            order[index] = store_candidate(rows, work)
            increase = (evaluate_list(rows, work) - old_cost) / removed_count
            min_increase = min(min_increase, increase)
            if increase > max_increase:
                order[index] = slot
                evaluate_list(rows, work)
    return min_increase


@subroutine
def prune_list(rows: RowBitsets, work: Workspace, until_feasible: np.bool_) -> None:
    """Remove rules and conditions from the list in `work`.

    With `until_feasible`, remove the least useful ones until the list satisfies its constraints.
    Otherwise remove all whose removal does not raise the cost. The flag is a NumPy Boolean, since
    numba would compile a specialisation for each literal.
    """
    state = work.state[0]
    objective = work.objective[0]
    max_increase = 0.0
    while True:
        old_length = state["size"] + state["rule_count"]
        min_increase = np.inf
        for index in range(state["rule_count"] - 1, -1, -1):
            is_feasible = (
                state["size"] <= objective["max_conditions"]
                and state["rule_count"] <= objective["max_rules"]
                and state["cost"] < INFEASIBLE_COST
            )
            if until_feasible and is_feasible:
                return
            increase = try_deleting_rule(rows, work, index, max_increase)
            min_increase = min(min_increase, increase)
            if increase > max_increase:
                increase = _try_deleting_conditions(rows, work, index, max_increase, until_feasible)
                min_increase = min(min_increase, increase)
        is_unchanged = state["size"] + state["rule_count"] == old_length
        if not state["rule_count"] or (is_unchanged and not until_feasible):
            return
        if until_feasible:
            max_increase = max(min_increase + 1e-9 * abs(min_increase), 1.3 * max_increase)
