"""Reason codes: why a scorecard gave a row its total."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from evolvent.datasets.inference.columns import Column
from evolvent.ga.genomes import Floats, Indices

from ..rules.condition_groups import RuleTerms, group_rules
from ..rules.contributions import compute_points_lost
from ..rules.scorecard import AdditiveModel
from ..rules.terms import Term
from .condition_printing import format_conditions
from .legend import format_multiplier
from .literals import format_attribute, format_column_name, format_number, format_threshold

MAX_REASONS = 3


def compute_reason_codes(
    scorecard: AdditiveModel, columns: Mapping[str, Column], row_count: int
) -> Any:
    """Return the text of the features on which each row lost most points, with the amounts.

    `scorecard` has a risk, and `columns` are the parsed columns of `row_count` rows. The result has
    the shape (row_count,), and names up to `MAX_REASONS` features in each row.
    """
    losses = compute_points_lost(scorecard, columns, row_count)
    names = [format_column_name(name) for name in losses]
    amounts = np.array([*losses.values(), *np.zeros((MAX_REASONS, row_count))]).round(1)
    top_indices = np.argsort(-amounts, axis=0, kind="stable")[:MAX_REASONS]
    top_amounts = np.take_along_axis(amounts, top_indices, axis=0)
    amount_codes, distinct_amounts = pd.factorize(top_amounts.ravel())
    codes, pairs = pd.factorize(amount_codes * len(amounts) + top_indices.ravel())
    reasons = [""]
    for amount_code, index in zip(*np.divmod(pairs, len(amounts)), strict=True):
        amount = distinct_amounts[amount_code]
        reasons.append(f"{names[index]} ({format_number(amount)})" if amount else "")
    return _join_reasons(
        reasons, np.where(top_amounts > 0, 1 + codes.reshape(top_amounts.shape), 0)
    )


def find_largest_rules(
    scorecard: AdditiveModel, columns: Mapping[str, Column], output_indices: Indices
) -> tuple[Indices, Any]:
    """Return the rules with the largest absolute contributions to each row.

    Parameters
    ----------
    scorecard : AdditiveModel
    columns : mapping
        The parsed columns of the rows.
    output_indices : ndarray of shape (row_count,)
        The output to explain for each row.

    Returns
    -------
    rule_numbers : ndarray of shape (row_count,)
        The printed number of the top rule, counted from 1, or 0 if no rule contributes.
    texts : ndarray of shape (row_count,)
        The text of up to `MAX_REASONS` rules, from the largest contribution.
    """
    row_count = len(output_indices)
    top_magnitudes = np.zeros((MAX_REASONS, row_count))
    top_codes = np.zeros((MAX_REASONS, row_count), np.int64)
    # A code indexes these lists. Each term has two: for a positive and for a negative multiplier.
    reasons = [""]
    rule_numbers = [0]
    multipliers_by_rule = _compute_rule_multipliers(scorecard, columns, row_count)
    for rule_number, (rule, multipliers) in enumerate(multipliers_by_rule, 1):
        for term in rule:
            magnitudes = abs(term.points * multipliers) * (output_indices == term.output_index)
            codes = len(reasons) + (multipliers < 0)
            reasons += [_format_reason(rule_number, term, scorecard, s) for s in (1, -1)]
            rule_numbers += [rule_number, rule_number]
            for rank in range(MAX_REASONS):  # One step of an insertion sort, on all rows at once.
                is_larger = magnitudes > top_magnitudes[rank]
                displaced_magnitudes = np.minimum(top_magnitudes[rank], magnitudes)
                displaced_codes = np.where(is_larger, top_codes[rank], codes)
                top_magnitudes[rank] = np.maximum(top_magnitudes[rank], magnitudes)
                top_codes[rank] = np.where(is_larger, codes, top_codes[rank])
                magnitudes = displaced_magnitudes
                codes = displaced_codes
    return np.array(rule_numbers)[top_codes[0]], _join_reasons(reasons, top_codes)


def _join_reasons(reasons: list[str], top_codes: Indices) -> Any:
    """Return each row's text. Every distinct combination of `top_codes` is formatted only once."""
    shape = (len(reasons),) * MAX_REASONS
    inverse, combinations = pd.factorize(np.asarray(np.ravel_multi_index(tuple(top_codes), shape)))
    texts = [
        "; ".join(reasons[code] for code in codes if code)
        for codes in zip(*np.unravel_index(combinations, shape), strict=True)
    ]
    return np.array(texts, object)[inverse]


def _compute_rule_multipliers(
    scorecard: AdditiveModel, columns: Mapping[str, Column], row_count: int
) -> Iterator[tuple[RuleTerms, Floats]]:
    """Yield each printed rule, and the multiplier of its points in each row."""
    for group in group_rules(scorecard):
        is_unmatched = np.ones(row_count, np.bool_)
        for rule in group:
            multipliers = rule[0].compute_multipliers(columns, row_count) * is_unmatched
            is_unmatched &= multipliers == 0
            yield rule, multipliers


def _format_reason(
    rule_number: int, term: Term, scorecard: AdditiveModel, multiplier_sign: int
) -> str:
    schema = scorecard.schema
    conditions = format_conditions(term, schema)
    points = multiplier_sign * term.points
    contribution = "+" if points > 0 else "-"
    if term.linear_term:
        attribute = schema[term.linear_term.column]
        direction = "above" if multiplier_sign > 0 else "below"
        origin = format_threshold(term.linear_term.origin, attribute.notation)
        conditions.append(f"{format_attribute(attribute)} {direction} {origin}")
    elif scorecard.is_multiplicative:
        contribution = format_multiplier(points)
    else:
        contribution += format_number(abs(points))
    return f"{rule_number}: {' AND '.join(conditions)} ({contribution})"
