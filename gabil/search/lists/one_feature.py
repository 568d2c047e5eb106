"""The best rule list on a single feature, as in the OneR learner, to seed the population.

Rules that are grown one at a time are two-sided intervals in random order. With hundreds of
classes along one feature, local search cannot rearrange them into the shorter, sorted list.
"""

from itertools import groupby

import numpy as np

from ...genome.encoding import CLASS, Encoding, Words
from ..coverage import RowBitsets


def build_one_feature_list(rows: RowBitsets, encoding: Encoding) -> Words:
    """Return the list that maps each value of the most accurate feature to its majority class.

    `rows` must be encoded with `encoding`. The result has shape (rule_count, field_count + 2).
    """
    best_rules: list[tuple[int, int, int]] = []
    best_weight = 0.0
    field_indices = range(len(encoding.fields))
    for _, indices in groupby(field_indices, lambda index: encoding.fields[index].name):
        rules, correct_weight = _fit_feature(rows, encoding, list(indices))
        if correct_weight > best_weight:
            best_rules = rules
            best_weight = correct_weight
    words = np.tile(encoding.full_masks, (len(best_rules), 1))
    for rule, (field_index, value_mask, label) in zip(words, best_rules, strict=True):
        rule[field_index] = value_mask
        rule[CLASS] = label
    return words


def _fit_feature(
    rows: RowBitsets, encoding: Encoding, field_indices: list[int]
) -> tuple[list[tuple[int, int, int]], float]:
    """Return one feature's rules, as (field index, value mask, class), and the weight they fit."""
    class_count = len(encoding.classes)
    labels = rows.row_info["label"]
    remaining_weights = rows.row_info["weight"].copy()
    rules = []
    correct_weight = 0.0
    for field_index in field_indices:
        field = encoding.fields[field_index]
        codes = rows.codes[:, field_index].astype(np.intp)
        # The last interval, other categories and missing values are left to later rules.
        value_count = field.interval_count - 1 if field.interval_count else len(field.values)
        cell_count = field.width * class_count
        counts = np.bincount(codes * class_count + labels, remaining_weights, cell_count)
        counts = counts.reshape(field.width, class_count)[:value_count]
        remaining_weights[codes < value_count] = 0
        correct_weight += counts.max(axis=1).sum()
        majority_classes = counts.argmax(axis=1).tolist()
        observed_codes = np.flatnonzero(counts.any(axis=1)).tolist()
        for label, run in groupby(observed_codes, majority_classes.__getitem__):
            value_mask = sum(1 << code for code in run)
            if (
                field.interval_count
            ):  # Earlier rules decide the lower intervals, so one bound suffices.
                value_mask = (1 << value_mask.bit_length()) - 1
            rules.append((field_index, value_mask, label))
    return rules, correct_weight + np.bincount(labels, remaining_weights).max()
