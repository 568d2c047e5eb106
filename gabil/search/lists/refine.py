"""Refine one rule. A single pass over its rows scores every change to any one of its fields."""

import numpy as np

from evolvent.ga.support.jit import count_trailing_zeros, popcount, subroutine

from ...genome.encoding import CLASS
from ..coverage import (
    NEAR_MATCHES,
    ONE,
    ZERO,
    RowBitsets,
    add_gain,
    copy_words,
    filter_rows,
    get_first_run,
)
from ..penalties import compute_net_gain, find_best_mask
from .workspace import CANDIDATE, CURRENT, REMAINING, Workspace, evaluate_list, store_candidate

EPSILON = 1e-7
"""The smallest decrease in cost that counts as an improvement."""


@subroutine
def _compute_value_gains(rows: RowBitsets, work: Workspace, index: int) -> None:
    """Set `work.gains` to the gain of allowing each value in the rule at `index`.

    A row's gain is its marginal cost under its *fallback*, the next rule that matches it, less its
    marginal cost under this rule.
    """
    order = work.order[CURRENT]
    gains = work.gains
    slot = order[index]
    rule = work.rules[slot]
    rule_label = work.slot_info[slot]["label"]
    code_weight = work.objective[0]["label_code_weight"]
    error_cost = work.state[0]["marginal_error_cost"]
    marginal_lengths = work.marginal_code_lengths

    decided = work.scratch[REMAINING]
    copy_words(rows.class_masks[-1], decided)
    for earlier in range(index):
        matches = work.matched_rows[order[earlier]]
        for word in range(len(decided)):
            decided[word] &= ~matches[word]
    filter_rows(rows.at_least, rows.field_offsets, rule, decided, work.scratch)

    for value in range(len(gains)):
        gains[value] = 0.0
    excluded_values = work.excluded_values
    excluded_count = 0
    for field_index in range(len(work.fields)):
        unset_bits = rule[field_index] ^ work.fields[field_index]["full_mask"]
        while unset_bits:
            bit = count_trailing_zeros(unset_bits)
            excluded_values[excluded_count] = rows.field_offsets[field_index] + bit
            excluded_count += 1
            unset_bits &= unset_bits - ONE

    for word in range(len(decided)):
        unassigned = work.scratch[NEAR_MATCHES, word]
        equal = rows.equal[word]
        fallback_index = index
        while unassigned:
            fallback_index += 1
            fallback = np.uint64(order[fallback_index])
            bits = unassigned & work.matched_rows[fallback, word]
            unassigned ^= bits
            while bits:
                label, weight, run = get_first_run(rows.row_info, word, bits)
                bits ^= run
                fallback_label = work.slot_info[fallback]["label"]
                errors_saved = int(label == rule_label) - int(label == fallback_label)
                length_saved = marginal_lengths[fallback, label] - marginal_lengths[slot, label]
                gain = weight * (error_cost * errors_saved + code_weight * length_saved)
                add_gain(rows, word, run & decided[word], gain, gains)
                # A row that fails exactly one field counts only toward changing that field.
                near_misses = run & ~decided[word]
                if near_misses:
                    for i in range(excluded_count):
                        excluded = np.uint64(excluded_values[i])
                        gains[excluded] += gain * np.int32(popcount(equal[excluded] & near_misses))


@subroutine
def refine_rule(rows: RowBitsets, work: Workspace, index: int) -> None:
    """Apply the best change to one field of the rule at `index`, until the cost stops falling."""
    order = work.order[CURRENT]
    candidate = work.rules[CANDIDATE]
    while True:
        slot = order[index]
        rule = work.rules[slot]
        info = work.slot_info[slot]
        old_cost = work.state[0]["cost"]
        _compute_value_gains(rows, work, index)
        best_field = -1
        best_mask = ZERO
        best_gain = EPSILON
        for field_index in range(len(work.fields)):
            field = work.fields[field_index]
            gains = work.gains[rows.field_offsets[field_index] :]
            value_mask, gain = find_best_mask(field, gains, 1.0)
            if rule[field_index] != field["full_mask"]:
                gain -= compute_net_gain(field, rule[field_index], gains)
            if gain > best_gain and value_mask != rule[field_index]:
                best_field = field_index
                best_mask = value_mask
                best_gain = gain
        if best_field >= 0:
            copy_words(rule, candidate)
            candidate[best_field] = best_mask
            candidate[CLASS] = info["label"]
            order[index] = store_candidate(rows, work)
            has_conditions = work.slot_info[order[index]]["size"] > 0
            if has_conditions and evaluate_list(rows, work) < old_cost - EPSILON:
                continue
            order[index] = slot
            evaluate_list(rows, work)
        info["refined_code_length"] = info["code_length"]
        return
