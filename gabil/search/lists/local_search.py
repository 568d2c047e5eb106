"""Local search on a rule list: each move is applied, and undone unless it lowers the cost."""

import numpy as np
from numpy.typing import NDArray

from evolvent.ga.genomes import Floats
from evolvent.ga.support.jit import draw_integer, kernel, subroutine

from ...genome.encoding import CLASS, Words
from ..coverage import RowBitsets, copy_words, sum_word_weights
from .grow import GREEDY_MOVE, grow_candidate, grow_greedy_candidate
from .objective import compute_entropy
from .prune import prune_list, try_deleting_rule
from .refine import EPSILON, refine_rule
from .tuning import HYPERPARAMETERS
from .workspace import (
    CANDIDATE,
    CURRENT,
    DEFAULT,
    SAVED,
    Workspace,
    evaluate_list,
    insert_rule,
    store_candidate,
)

TASK = np.dtype(
    [
        ("start", np.int64),  # The bounds of the list in the array of all rules.
        ("end", np.int64),
        ("donor_start", np.int64),
        ("donor_end", np.int64),
        ("seed", np.uint64),  # With 0, the donor's rules are tried in their own order.
        ("skipped_class", np.int64),  # A class for which no rule is grown, or -1.
        ("has_greedy_move", np.bool_),
        ("greedy_move", GREEDY_MOVE),
        ("rule_count", np.int64),  # This and `cost` are outputs.
        ("cost", np.float64),
    ],
    align=True,
)


@subroutine
def _find_insertion_index(rows: RowBitsets, work: Workspace, slot: int) -> int:
    """Return the earliest index at which the rule in `slot` has the highest estimated gain."""
    state = work.state[0]
    label = work.slot_info[slot]["label"]
    matches = work.matched_rows[slot]
    same_class = rows.class_masks[label]
    best_index = state["rule_count"]
    best_gain = -np.inf
    total_positive = 0.0
    total_negative = 0.0
    entropy_removed = 0.0
    errors_corrected = 0.0
    for index in range(state["rule_count"], -1, -1):
        other = work.order[CURRENT, index]
        other_info = work.slot_info[other]
        positive = 0.0
        negative = 0.0
        for word in range(len(matches)):
            taken = matches[word] & work.decided_rows[other, word]
            if taken:
                positive += sum_word_weights(rows.row_info, word, taken & same_class[word])
                negative += sum_word_weights(rows.row_info, word, taken & ~same_class[word])
        if positive or negative:
            other_positive = work.class_counts[other, label]
            other_negative = other_info["weight"] - other_positive
            entropy_before = compute_entropy(other_positive, other_negative)
            entropy_after = compute_entropy(other_positive - positive, other_negative - negative)
            entropy_removed += entropy_before - entropy_after
        total_positive += positive
        total_negative += negative
        if other_info["label"] != label:
            errors_corrected += positive - negative
        information_gain = entropy_removed - compute_entropy(total_positive, total_negative)
        gain = work.objective[0]["label_code_weight"] * information_gain
        if total_positive > total_negative:
            gain += state["marginal_error_cost"] * errors_corrected
        if gain >= best_gain - EPSILON:
            best_index = index
            best_gain = gain
    return int(best_index)


@subroutine
def _try_move(rows: RowBitsets, work: Workspace, index: int) -> bool:
    """Refine the rule at `index`, and delete the rules that become redundant.

    If `index` is the number of rules, the candidate is inserted and refined. Return whether the
    cost fell. If it did not, the move is undone.
    """
    state = work.state[0]
    order = work.order
    old_cost = state["cost"]
    state["saved_rule_count"] = state["rule_count"]
    for i in range(state["rule_count"] + 1):
        order[SAVED, i] = order[CURRENT, i]
        info = work.slot_info[order[CURRENT, i]]
        info["saved_code_length"] = info["code_length"]
    if index == state["rule_count"]:
        if state["rule_count"] + 2 >= order.shape[1]:
            return False
        slot = store_candidate(rows, work)
        index = _find_insertion_index(rows, work, slot)
        insert_rule(order, state, index, slot)
        evaluate_list(rows, work)
    refine_rule(rows, work, index)
    for i in range(state["rule_count"] - 1, -1, -1):
        info = work.slot_info[order[CURRENT, i]]
        if i != index and info["code_length"] != info["saved_code_length"]:
            is_deleted = try_deleting_rule(rows, work, i, 0.0) <= 0
            if is_deleted and i < index:
                index -= 1
    try_deleting_rule(rows, work, index, 0.0)
    prune_list(rows, work, np.bool_(True))
    if state["cost"] < old_cost - EPSILON:
        return True
    state["rule_count"] = state["saved_rule_count"]
    for i in range(state["rule_count"] + 1):
        order[CURRENT, i] = order[SAVED, i]
    evaluate_list(rows, work)
    return False


@subroutine
def _set_candidate(work: Workspace, rule: Words) -> bool:
    """Copy `rule` to the candidate slot. Return False if it is a duplicate or unsatisfiable."""
    copy_words(rule, work.rules[CANDIDATE])
    work.rules[CANDIDATE, CLASS] %= np.uint64(len(work.prior))
    for index in range(work.state[0]["rule_count"]):
        existing = work.rules[work.order[CURRENT, index]]
        is_duplicate = True
        for field_index in range(len(work.fields)):
            is_duplicate &= existing[field_index] == rule[field_index]
        if is_duplicate:
            return False
    is_satisfiable = True
    for field_index in range(len(work.fields)):
        is_satisfiable &= rule[field_index] != 0
    return is_satisfiable


@subroutine
def _load_list(rows: RowBitsets, work: Workspace, rules: Words) -> None:
    """Reset the list to `rules`, without unconditional, unsatisfiable or duplicate ones."""
    state = work.state[0]
    state["rule_count"] = 0
    state["saved_rule_count"] = 0
    work.order[CURRENT, 0] = DEFAULT
    work.slot_info[DEFAULT]["label"] = max(work.objective[0]["default_class"], 0)
    work.slot_info[DEFAULT]["weight"] = -1.0
    for i in range(len(rules)):
        if _set_candidate(work, rules[i]):
            slot = store_candidate(rows, work)
            if work.slot_info[slot]["size"]:
                insert_rule(work.order, state, state["rule_count"], slot)
    evaluate_list(rows, work)


@subroutine
def _try_donor_rules(rows: RowBitsets, work: Workspace, donor: Words) -> None:
    """Try to insert each rule of `donor`, starting from a random one unless the seed is 0."""
    first = draw_integer(work.rng_state, len(donor)) if work.rng_state[0] else 0
    for i in range(len(donor)):
        if _set_candidate(work, donor[(first + i) % len(donor)]):
            _try_move(rows, work, work.state[0]["rule_count"])


@subroutine
def _refine_changed_rules(rows: RowBitsets, work: Workspace) -> None:
    """Refine, from last to first, each rule whose rows have changed since it was last refined."""
    for index in range(work.state[0]["rule_count"] - 1, -1, -1):
        if index < work.state[0]["rule_count"]:
            info = work.slot_info[work.order[CURRENT, index]]
            if info["code_length"] != info["refined_code_length"]:
                _try_move(rows, work, index)


@subroutine
def _try_new_rules(
    rows: RowBitsets, work: Workspace, max_failed_moves: int, skipped_class: int
) -> bool:
    """Grow rules until one lowers the cost. Return False if `max_failed_moves` do not."""
    rule_count = work.state[0]["rule_count"]
    attempts = max_failed_moves * (1 if rule_count else HYPERPARAMETERS.first_rule_attempts)
    for _ in range(attempts):
        if grow_candidate(rows, work, skipped_class) and _try_move(rows, work, rule_count):
            return True
    return False


@kernel
def improve_lists(
    rows: RowBitsets,
    work: Workspace,
    tasks: NDArray[np.void],
    rules: Words,
    donors: Words,
    max_failed_moves: int,
    should_prune: bool,
    out_rules: Words,
    out_counts: Floats,
) -> None:
    """Improve the rule list of each task: try the given rules and move, search locally, and prune.

    Parameters
    ----------
    rows : RowBitsets
    work : Workspace
    tasks : ndarray of shape (list_count,) and dtype `TASK`
        Each receives the rule count and the cost of its result.
    rules, donors : ndarray of shape (any, field_count + 2)
        The concatenated lists that the tasks index.
    max_failed_moves : int
        Local search ends after this many consecutive new rules fail. A negative value skips it.
    should_prune : bool
        Whether to remove every rule and condition whose removal does not raise the cost.
    out_rules : ndarray of shape (list_count * capacity + 1, field_count + 2)
        Receives the concatenated results, and then the default rule of the last one.
    out_counts : ndarray of shape (capacity + 1, class_count)
        Receives the class counts of each rule of the last result.
    """
    state = work.state[0]
    offset = np.int64(0)
    for i in range(len(tasks)):
        task = tasks[i]
        work.rng_state[0] = task["seed"]
        _load_list(rows, work, rules[task["start"] : task["end"]])
        prune_list(rows, work, np.bool_(True))
        _try_donor_rules(rows, work, donors[task["donor_start"] : task["donor_end"]])
        if task["has_greedy_move"] and grow_greedy_candidate(rows, work, task["greedy_move"]):
            _try_move(rows, work, state["rule_count"])
        is_improving = max_failed_moves >= 0
        while is_improving:
            _refine_changed_rules(rows, work)
            is_improving = _try_new_rules(rows, work, max_failed_moves, task["skipped_class"])
        if should_prune:
            prune_list(rows, work, np.bool_(False))
        for index in range(state["rule_count"] + 1):
            slot = work.order[CURRENT, index]
            copy_words(work.rules[slot], out_rules[offset + index])
            out_rules[offset + index, CLASS] = work.slot_info[slot]["label"]
            for label in range(out_counts.shape[1]):
                out_counts[index, label] = work.class_counts[slot, label]
        task["rule_count"] = state["rule_count"]
        task["cost"] = state["cost"]
        offset += state["rule_count"]
