"""Grow a rule, randomly or greedily, by adding conditions that raise its precision."""

import math
from typing import Any

import numpy as np

from evolvent.ga.support.jit import draw_integer, draw_uniform, subroutine

from ...genome.encoding import CLASS, Words
from ..coverage import (
    FIELD_MATCHES,
    ONE,
    ZERO,
    RowBitsets,
    add_gain,
    copy_words,
    count_rows,
    draw_row,
    get_first_run,
    match_field,
    sum_word_weights,
)
from ..penalties import compute_mask_penalty, draw_value_mask, find_best_mask
from .objective import compute_entropy
from .tuning import HYPERPARAMETERS
from .workspace import CANDIDATE, CORRECT, CURRENT, GROWING, NEGATIVES, POSITIVES, Workspace

GREEDY_MOVE = np.dtype(
    [
        ("label", np.int64),  # The class of the new rule.
        ("rule_index", np.int64),  # It is grown on the rows of this rule,
        ("is_split", np.bool_),  # and on those of the later rules unless this is set.
        ("from_errors", np.bool_),  # Whether its positive examples are only the misclassified ones.
        ("field_rank", np.int64),  # Its first condition skips this many of the best fields.
    ],
    align=True,
)
NO_SEED_ROW = -1


@subroutine
def _sum_weights(rows: RowBitsets, bitset: Words, first_word: Any, stride: Any) -> float:
    """Return the weight of the rows of `bitset` in every `stride`-th word from `first_word`."""
    weight = 0.0
    for word in range(first_word, len(bitset), stride):
        weight += sum_word_weights(rows.row_info, word, bitset[word])
    return weight


@subroutine
def _distribute_gain(
    rows: RowBitsets, work: Workspace, bitset: Words, total_gain: float, sample_size: float
) -> None:
    """Distribute `total_gain` by weight over about `sample_size` rows of `bitset`."""
    stride = 1 + int(count_rows(bitset) / sample_size)
    first_word = draw_integer(work.rng_state, stride)
    scale = total_gain / max(_sum_weights(rows, bitset, first_word, stride), 1e-100)
    for word in range(first_word, len(bitset), stride):
        bits = bitset[word]
        while bits:
            _, weight, run = get_first_run(rows.row_info, word, bits)
            add_gain(rows, word, run, scale * weight, work.gains)
            bits ^= run


@subroutine
def _mark_correct_rows(rows: RowBitsets, work: Workspace, from_errors: bool) -> None:
    """Set the bitset `CORRECT` to the correctly classified rows if `from_errors`, else to none."""
    correct = work.scratch[CORRECT]
    for word in range(len(correct)):
        correct[word] = ZERO
    if from_errors:
        for index in range(work.state[0]["rule_count"] + 1):
            slot = work.order[CURRENT, index]
            decided = work.decided_rows[slot]
            label = work.slot_info[slot]["label"]
            for word in range(len(correct)):
                correct[word] |= decided[word] & rows.class_masks[label, word]


@subroutine
def _draw_seed_row(rows: RowBitsets, work: Workspace, skipped_class: int, from_errors: bool) -> int:
    """Return a random row that is not of `skipped_class`, or -1 if there is none.

    With `from_errors`, the row is a misclassified one.
    """
    _mark_correct_rows(rows, work, from_errors)
    eligible = work.scratch[POSITIVES]
    for word in range(len(eligible)):
        eligible[word] = rows.class_masks[-1, word] & ~work.scratch[CORRECT, word]
        eligible[word] &= ~(rows.class_masks[skipped_class, word] if skipped_class >= 0 else ZERO)
    return draw_row(eligible, work.rng_state)


@subroutine
def _find_deciding_rule(work: Workspace, row: int) -> int:
    """Return the index of the first rule that matches `row`."""
    index = 0
    while not work.decided_rows[work.order[CURRENT, index], row // 64] >> np.uint64(row % 64) & ONE:
        index += 1
    return index


@subroutine
def _start_rule(
    rows: RowBitsets,
    work: Workspace,
    label: int,
    rule_index: int,
    from_errors: bool,
    is_split: bool,
) -> None:
    """Reset the growing rule to the class `label`, and mark its positive and negative examples.

    They are among the rows of the rule at `rule_index` and, unless `is_split`, among those of the
    later rules. `_mark_correct_rows` must have been called with `from_errors`.
    """
    for field_index in range(len(work.fields)):
        work.rules[GROWING, field_index] = work.fields[field_index]["full_mask"]
    work.rules[GROWING, CLASS] = label
    positives = work.scratch[POSITIVES]
    negatives = work.scratch[NEGATIVES]
    correct = work.scratch[CORRECT]
    same_class = rows.class_masks[label]
    for word in range(len(correct)):
        positives[word] = same_class[word] & ~correct[word]
        eligible = correct[word] if from_errors else rows.class_masks[-1, word]
        negatives[word] = eligible & ~same_class[word]
    for index in range(work.state[0]["rule_count"] + 1):
        if index < rule_index or (is_split and index > rule_index):
            decided = work.decided_rows[work.order[CURRENT, index]]
            for word in range(len(correct)):
                positives[word] &= ~decided[word]
                negatives[word] &= ~decided[word]


@subroutine
def _add_condition(
    rows: RowBitsets, work: Workspace, field_index: int, value_mask: np.uint64
) -> float:
    """Restrict the growing rule and its examples to `value_mask`. Return the added penalty."""
    field = work.fields[field_index]
    rule = work.rules[GROWING]
    scratch = work.scratch
    old_penalty = compute_mask_penalty(field, rule[field_index])
    rule[field_index] &= value_mask
    offset = rows.field_offsets[field_index]
    match_field(rows.at_least, offset, field["width"], value_mask, scratch[FIELD_MATCHES])
    for word in range(scratch.shape[1]):
        scratch[POSITIVES, word] &= scratch[FIELD_MATCHES, word]
        scratch[NEGATIVES, word] &= scratch[FIELD_MATCHES, word]
    return compute_mask_penalty(field, rule[field_index]) - old_penalty


@subroutine
def _add_initial_conditions(rows: RowBitsets, work: Workspace, seed_row: int) -> float:
    """Start the growing rule with another rule's conditions, with random ones, or with none.

    All of them match `seed_row`. Greedy growth alone cannot find conditions that only help
    together, as in parity. Return their penalty.
    """
    rng_state = work.rng_state
    rule_count = work.state[0]["rule_count"]
    penalty = 0.0
    draw = draw_uniform(rng_state)
    if draw < HYPERPARAMETERS.copied_start_probability and rule_count:
        template = work.rules[work.order[CURRENT, draw_integer(rng_state, rule_count)]]
        for field_index in range(len(work.fields)):
            full_mask = work.fields[field_index]["full_mask"]
            value_mask = template[field_index]
            if value_mask != full_mask and draw_uniform(rng_state) < 0.75:
                seed_bit = ONE << np.uint64(rows.codes[seed_row, field_index])
                if not value_mask & seed_bit:
                    is_categorical = work.fields[field_index]["interval_count"] == 0
                    can_widen = is_categorical and (value_mask | seed_bit) != full_mask
                    if can_widen and draw_uniform(rng_state) < 0.5:
                        value_mask |= seed_bit
                    else:
                        value_mask ^= full_mask
                penalty += _add_condition(rows, work, field_index, value_mask)
    elif draw < HYPERPARAMETERS.copied_start_probability + HYPERPARAMETERS.random_start_probability:
        for _ in range(1 + draw_integer(rng_state, 3)):
            field_index = draw_integer(rng_state, len(work.fields))
            code = np.int64(rows.codes[seed_row, field_index])
            value_mask = draw_value_mask(work.fields[field_index], code, rng_state)
            penalty += _add_condition(rows, work, field_index, value_mask)
    return penalty


@subroutine
def _choose_condition(
    rows: RowBitsets, work: Workspace, seed_row: int, positive_weight: float
) -> tuple[int, np.uint64]:
    """Return the field index and the mask with the highest gain among those that match `seed_row`.

    With `NO_SEED_ROW`, every mask is eligible. The mask is 0 if none gains.
    """
    best_field = len(work.fields)
    best_mask = ZERO
    best_gain = 0.0
    # Of two masks whose gains differ by less than the sampling error, the shorter wins.
    unit_penalty = max(work.fields[0]["penalty"] / work.fields[0]["design_effect"], 1e-9)
    for field_index in range(len(work.fields)):
        # The sampling error grows with the root of the design effect, and the penalty linearly.
        design_effect = work.fields[field_index]["design_effect"]
        penalty_scale = 0.5 * math.sqrt(positive_weight / design_effect) / unit_penalty
        gains = work.gains[rows.field_offsets[field_index] :]
        required_bit = ZERO
        if seed_row != NO_SEED_ROW:
            code = rows.codes[seed_row, field_index]
            required_bit = ONE << np.uint64(code)
            gains[code] += 16 * positive_weight  # This keeps the seed's value in the best mask.
        value_mask, gain = find_best_mask(work.fields[field_index], gains, penalty_scale)
        matches_seed = (value_mask & required_bit) == required_bit
        newly_excluded = work.rules[GROWING, field_index] & ~value_mask
        if gain > best_gain and matches_seed and newly_excluded:
            best_field = field_index
            best_mask = value_mask
            best_gain = gain
    return best_field, best_mask


@subroutine
def _specialize(rows: RowBitsets, work: Workspace, seed_row: int, field_rank: int) -> bool:
    """Add conditions to the growing rule, and store its best stage as the candidate.

    A stage's gain is estimated from the errors that it corrects or from its information gain,
    whichever is higher. Return whether the candidate is promising enough to be evaluated. With
    `NO_SEED_ROW`, nothing is random. `GREEDY_MOVE` describes `field_rank`.
    """
    positives = work.scratch[POSITIVES]
    negatives = work.scratch[NEGATIVES]
    first_word = np.int64(0)  # Literal arguments would make numba compile another specialisation.
    stride = np.int64(1)
    total_positive = _sum_weights(rows, positives, first_word, stride)
    total_negative = _sum_weights(rows, negatives, first_word, stride)
    parent_entropy = compute_entropy(total_positive, total_negative)
    code_weight = work.objective[0]["label_code_weight"]
    gain_per_row = work.state[0]["marginal_error_cost"] + code_weight
    max_deficit = 1 - HYPERPARAMETERS.min_gain_ratio

    penalty = 0.0
    sample_size = np.inf
    negative_multiplier = 1.0
    if seed_row != NO_SEED_ROW:
        penalty = _add_initial_conditions(rows, work, seed_row)
        size_ratio = HYPERPARAMETERS.max_growth_sample / HYPERPARAMETERS.min_growth_sample
        size_exponent = draw_uniform(work.rng_state) ** 2
        sample_size = HYPERPARAMETERS.min_growth_sample * size_ratio**size_exponent
        negative_multiplier += draw_uniform(work.rng_state)
    best_net_gain = -np.inf
    while True:
        positive = _sum_weights(rows, positives, first_word, stride)
        negative = _sum_weights(rows, negatives, first_word, stride)
        information_gain = 0.0
        if positive * total_negative > negative * total_positive:
            inside = compute_entropy(positive, negative)
            outside = compute_entropy(total_positive - positive, total_negative - negative)
            information_gain = parent_entropy - inside - outside
        gain = max(gain_per_row * (positive - negative), code_weight * information_gain)
        if penalty and gain - penalty > best_net_gain:
            best_net_gain = gain - penalty
            copy_words(work.rules[GROWING], work.rules[CANDIDATE])

        # The upper bound is the gain if further conditions excluded only the negative examples.
        pure_gain = parent_entropy - compute_entropy(total_positive - positive, total_negative)
        upper_bound = max(gain_per_row * positive, code_weight * pure_gain)
        if not negative or upper_bound - penalty <= max(best_net_gain, -max_deficit * penalty):
            break
        for value in range(len(work.gains)):
            work.gains[value] = 0.0
        # With both sides weighted about equally, this maximises weighted relative accuracy.
        _distribute_gain(rows, work, positives, positive, sample_size)
        _distribute_gain(rows, work, negatives, -positive * negative_multiplier, sample_size)
        field_index, value_mask = _choose_condition(rows, work, seed_row, positive)
        while field_rank and value_mask:
            field_rank -= 1
            for bit in range(work.fields[field_index]["width"]):
                work.gains[rows.field_offsets[field_index] + bit] = 0.0
            field_index, value_mask = _choose_condition(rows, work, seed_row, positive)
        if not value_mask:
            break
        penalty += _add_condition(rows, work, field_index, value_mask)
    return bool(best_net_gain > -max_deficit * penalty)


@subroutine
def grow_candidate(rows: RowBitsets, work: Workspace, skipped_class: int) -> bool:
    """Grow a rule on `rows` into the candidate slot of `work`, and return whether it is promising.

    Its class is not `skipped_class`, which may be -1.
    """
    draw = draw_uniform(work.rng_state)
    from_errors = draw < HYPERPARAMETERS.error_seed_probability
    is_split = draw > 1 - HYPERPARAMETERS.split_probability
    seed_row = _draw_seed_row(rows, work, skipped_class, from_errors)
    if seed_row < 0 and from_errors:
        from_errors = bool(np.bool_(False))  # A literal would compile another specialisation.
        seed_row = _draw_seed_row(rows, work, skipped_class, from_errors)
    if seed_row < 0:
        return False
    label = int(np.int64(rows.row_info[seed_row]["label"]))
    _start_rule(rows, work, label, _find_deciding_rule(work, seed_row), from_errors, is_split)
    return _specialize(rows, work, seed_row, int(np.int64(0)))


@subroutine
def grow_greedy_candidate(rows: RowBitsets, work: Workspace, move: Any) -> bool:
    """Grow a rule as `grow_candidate` does, but deterministically, from a `GREEDY_MOVE` record."""
    from_errors = move["from_errors"]
    _mark_correct_rows(rows, work, from_errors)
    _start_rule(rows, work, move["label"], move["rule_index"], from_errors, move["is_split"])
    return _specialize(rows, work, int(np.int64(NO_SEED_ROW)), move["field_rank"])
