"""The mutable state of a local search: one rule list, with cached coverage and statistics.

Rules are stored in *slots*, and a slot's rule is immutable while it is in use. The list is an array
of slot indices, so undoing a move only restores that array.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from evolvent.ga.genomes import Floats, Indices
from evolvent.ga.support.jit import subroutine

from ...genome.encoding import CLASS, Words
from ..coverage import ZERO, RowBitsets, copy_words, count_classes, filter_rows
from ..penalties import compute_mask_penalty, count_conditions
from .objective import INFEASIBLE_COST, compute_code_length, compute_error_cost

LIST_STATE = np.dtype(
    [
        ("rule_count", np.int64),  # Without the default rule, which follows the others.
        ("size", np.int64),  # The number of conditions.
        ("cost", np.float64),
        ("marginal_error_cost", np.float64),
        ("saved_rule_count", np.int64),
        ("last_slot", np.int64),  # The slot that was allocated last.
    ]
)
SLOT_INFO = np.dtype(
    [
        ("label", np.int64),
        ("size", np.int64),
        ("penalty", np.float64),
        ("weight", np.float64),  # Of the rows that the rule decides, or -1 before they are counted.
        ("code_length", np.float64),  # Of the labels of those rows.
        ("saved_code_length", np.float64),  # At the start of the current move.
        ("refined_code_length", np.float64),  # When the rule was last at a local optimum.
    ]
)
CURRENT, SAVED = 0, 1
"""The rows of `Workspace.order`: the list now, and at the start of the current move."""
DEFAULT, CANDIDATE, GROWING = 0, 1, 2
"""The reserved slots: the default rule, a rule about to be stored, and a rule being grown."""
REMAINING, POSITIVES, NEGATIVES, CORRECT = 2, 3, 4, 5
"""The bitsets of `Workspace.scratch`, after the two that `filter_rows` writes."""


class Workspace(NamedTuple):
    """The parameters and the buffers of one local search. Its kernels allocate nothing."""

    fields: NDArray[np.void]
    """Shape (field_count,), of dtype `FIELD_INFO`."""
    objective: NDArray[np.void]
    """One record of dtype `OBJECTIVE_PARAMETERS`."""
    prior: Floats
    """Shape (class_count,): the Dirichlet pseudo-counts."""
    state: NDArray[np.void]
    """One record of dtype `LIST_STATE`."""
    order: Indices
    """Shape (2, capacity + 2): the slot of each rule of the list."""
    slot_info: NDArray[np.void]
    """Shape (slot_count,), of dtype `SLOT_INFO`."""
    rules: Words
    """Shape (slot_count, field_count + 2): the encoded rules."""
    matched_rows: Words
    """Shape (slot_count, word_count): the rows that satisfy each rule's conditions."""
    decided_rows: Words
    """Shape (slot_count, word_count): the rows that each rule was the first to match."""
    class_counts: Floats
    """Shape (slot_count, class_count): the weight of each class among the decided rows."""
    marginal_code_lengths: Floats
    """Shape (slot_count, class_count): the code length of one more observation of each class."""
    scratch: Words
    """Shape (6, word_count)."""
    gains: Floats
    """Shape (value_count,): the gain of allowing each value in the rule being grown or refined."""
    excluded_values: Indices
    """Shape (value_count,): the values that the rule being refined does not allow."""
    rng_state: Words


def allocate_workspace(
    rows: RowBitsets,
    fields: NDArray[np.void],
    objective: NDArray[np.void],
    prior: Floats,
    capacity: int,
) -> Workspace:
    """Return a workspace for up to `capacity` rules on `rows`. `Workspace` describes the rest."""
    slot_count = 2 * capacity + 8
    word_count = rows.class_masks.shape[1]
    value_count = rows.field_offsets[-1]
    matched_rows = np.empty((slot_count, word_count), np.uint64)
    matched_rows[DEFAULT] = rows.class_masks[-1]
    return Workspace(
        fields,
        objective,
        prior,
        state=np.zeros(1, LIST_STATE),
        order=np.zeros((2, capacity + 2), np.int64),
        slot_info=np.zeros(slot_count, SLOT_INFO),
        rules=np.zeros((slot_count, len(fields) + 2), np.uint64),
        matched_rows=matched_rows,
        decided_rows=np.empty((slot_count, word_count), np.uint64),
        class_counts=np.empty((slot_count, len(prior))),
        marginal_code_lengths=np.empty((slot_count, len(prior))),
        scratch=np.empty((CORRECT + 1, word_count), np.uint64),
        gains=np.empty(value_count),
        excluded_values=np.empty(value_count, np.int64),
        rng_state=np.empty(1, np.uint64),
    )


@subroutine
def store_candidate(rows: RowBitsets, work: Workspace) -> int:
    """Copy the candidate of `work` to a free slot, match it against `rows`, and return the slot."""
    state = work.state[0]
    slot: int = state["last_slot"]
    is_used = True
    while is_used:
        slot = len(work.slot_info) - 1 if slot <= GROWING + 1 else slot - 1
        is_used = False
        for i in range(max(state["rule_count"], state["saved_rule_count"])):
            is_used |= (work.order[CURRENT, i] == slot) | (work.order[SAVED, i] == slot)
    state["last_slot"] = slot

    rule = work.rules[slot]
    copy_words(work.rules[CANDIDATE], rule)
    copy_words(rows.class_masks[-1], work.matched_rows[slot])
    filter_rows(rows.at_least, rows.field_offsets, rule, work.matched_rows[slot], work.scratch)
    info = work.slot_info[slot]
    info["label"] = rule[CLASS]
    info["weight"] = -1.0
    info["saved_code_length"] = -1.0
    info["refined_code_length"] = -1.0
    info["size"] = 0
    info["penalty"] = 0.0
    for field_index in range(len(work.fields)):
        info["size"] += count_conditions(work.fields[field_index], rule[field_index])
        info["penalty"] += compute_mask_penalty(work.fields[field_index], rule[field_index])
    return slot


@subroutine
def insert_rule(order: Indices, state: Any, index: int, slot: int) -> None:
    """Insert `slot` at `index` of the list that a workspace's `order` and `state` describe."""
    state["rule_count"] += 1
    for i in range(state["rule_count"], index, -1):
        order[CURRENT, i] = order[CURRENT, i - 1]
    order[CURRENT, index] = slot


@subroutine
def remove_rule(order: Indices, state: Any, index: int) -> int:
    """Remove the rule at `index` from a workspace's `order` and `state`, and return its slot."""
    slot: int = order[CURRENT, index]
    for i in range(index, state["rule_count"]):
        order[CURRENT, i] = order[CURRENT, i + 1]
    state["rule_count"] -= 1
    return slot


@subroutine
def _update_label(info: Any, class_counts: Floats, is_label_fixed: bool) -> None:
    """Set a rule's weight and, unless `is_label_fixed`, set its label to its majority class."""
    info["weight"] = 0.0
    majority = 0
    for label in range(len(class_counts)):
        info["weight"] += class_counts[label]
        if class_counts[label] > class_counts[majority] * (1 + 1e-12):
            majority = label
    if info["weight"] and not is_label_fixed:
        info["label"] = majority


@subroutine
def evaluate_list(rows: RowBitsets, work: Workspace) -> float:
    """Apply the list in `work` to `rows`, update its statistics, and return its cost."""
    state = work.state[0]
    objective = work.objective[0]
    remaining = work.scratch[REMAINING]
    copy_words(rows.class_masks[-1], remaining)
    for index in range(state["rule_count"] + 1):
        slot = work.order[CURRENT, index]
        info = work.slot_info[slot]
        matches = work.matched_rows[slot]
        decided = work.decided_rows[slot]
        changed_bits = ZERO
        for word in range(len(remaining)):
            bits = remaining[word] & matches[word]
            changed_bits |= bits ^ decided[word]
            decided[word] = bits
            remaining[word] ^= bits
        if changed_bits or info["weight"] < 0:
            class_counts = work.class_counts[slot]
            count_classes(rows.row_info, decided, class_counts)
            _update_label(info, class_counts, objective["default_class"] >= 0)
            info["code_length"] = compute_code_length(
                class_counts, work.prior, work.marginal_code_lengths[slot]
            )
    _update_cost(state, objective, work.order[CURRENT], work.slot_info, work.class_counts)
    return float(state["cost"])


@subroutine
def _update_cost(
    state: Any, objective: Any, order: Indices, slot_info: NDArray[np.void], class_counts: Floats
) -> None:
    """Set the size and the cost in `state`, accumulating from the default rule to the first."""
    positive_class = objective["positive_class"]
    cost = 0.0
    total_weight = 0.0
    positive_weight = 0.0
    errors = 0.0
    discount = 0.0
    state["size"] = 0
    for index in range(state["rule_count"], -1, -1):
        info = slot_info[order[index]]
        counts = class_counts[order[index]]
        cost += info["penalty"] + objective["label_code_weight"] * info["code_length"]
        if index < state["rule_count"]:
            if counts[positive_class] * total_weight < positive_weight * info["weight"]:
                cost += objective["low_risk_penalty"]
            if info["label"] == slot_info[DEFAULT]["label"] == objective["majority_class"]:
                breadth = min(info["weight"] / objective["full_tier_weight"], 1.0)
                tier_discount = objective["tier_discount"] * breadth
                discount += tier_discount * info["penalty"] / max(info["size"], 1)
        if info["weight"] < objective["min_rule_weight"] and state["rule_count"] > 0:
            cost += INFEASIBLE_COST
        total_weight += info["weight"]
        positive_weight += counts[positive_class]
        errors += info["weight"] - counts[info["label"]]
        state["size"] += info["size"]
    error_cost, state["marginal_error_cost"] = compute_error_cost(
        objective, errors, total_weight, class_counts.shape[1]
    )
    # Risk tiers are useful only while much of the minority class is misclassified.
    minority_weight = max(min(positive_weight, total_weight - positive_weight), 1e-9)
    noise_level = min(2 * errors / minority_weight, 1.0)
    state["cost"] = cost + error_cost - discount * noise_level
