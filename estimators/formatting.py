"""Counts, fractions and lists, formatted for people to read."""

import math
from collections.abc import Sequence
from typing import Any

_MAX_LISTED_ITEMS = 6


def format_row_count(weight: float) -> str:
    """Return the text of a number of rows. Their `weight` need not be an integer."""
    return f"{weight:,.0f}" if weight >= 100 else f"{weight:.3g}"


def format_count(count: float, noun: str) -> str:
    """Return `count` with the singular or plural of `noun`: "1 rule", "2 rules"."""
    return f"{format_row_count(count)} {noun}{'' if count == 1 else 's'}"


def format_percent(fraction: float, decimals: int = 0) -> str:
    """Return `fraction` as a percentage. Only 1 gives 100%, and NaN gives a dash."""
    if math.isnan(fraction):
        return "-"
    upper_bound = 1 if fraction >= 1 - 1e-12 else 1 - 0.01 / 10**decimals
    return f"{min(fraction, upper_bound):.{decimals}%}"


def format_probability(probability: float) -> str:
    """Return `probability` with the decimals that tell small ones apart: 27%, 2.4%, 0.06%."""
    if 0 < probability < 0.00005:
        return "<0.01%"
    if 0 < probability < 0.00095:
        return format_percent(probability, 2)
    return format_percent(probability, 1 if 0 < probability < 0.0495 else 0)


def format_number(value: float) -> str:
    """Return `value` to about three significant digits, or a dash for NaN."""
    if math.isnan(value):
        return "-"
    return f"{value:,.0f}" if 100 <= abs(value) < 1e15 else f"{value:.3g}"


def format_list(items: Sequence[Any]) -> str:
    """Return the first few `items`, quoted, and the number of any others."""
    text = ", ".join(map(repr, items[:_MAX_LISTED_ITEMS]))
    other_count = len(items) - _MAX_LISTED_ITEMS
    return f"{text}, and {other_count:,} more" if other_count > 0 else text
