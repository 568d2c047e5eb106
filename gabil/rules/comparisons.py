"""Convert between half-open intervals and comparison operators.

An interval is ``low < x <= high``. Users also write ``age >= 18``, which is stored as ``age >`` the
float before 18, and must print as they wrote it.
"""

import datetime
import math

from evolvent.datasets.inference.columns import MICROSECOND
from evolvent.estimators.export.nodes import Bound

from .conditions import Threshold, float_to_threshold, threshold_to_float

_MIN_CHARACTERS_SAVED = 8
"""A threshold prints as the next float if that is shorter by this many characters."""


def get_previous_threshold(value: Threshold) -> Threshold:
    """Return the greatest representable threshold that is less than `value`."""
    previous = math.nextafter(threshold_to_float(value), -math.inf)
    if isinstance(value, datetime.datetime):
        return float_to_threshold(math.floor(previous), "date")
    return previous


def convert_to_bounds(low: Threshold | None, high: Threshold | None) -> tuple[Bound, ...]:
    """Return the one or two bounds that express ``low < x <= high``, the lower first."""
    bounds = []
    if low is not None:
        bounds.append(_choose_shorter_bound(low, ">", ">="))
    if high is not None:
        bounds.append(_choose_shorter_bound(high, "<=", "<"))
        if bounds[0] == (">=", high):
            return (Bound("=", high),)
    return tuple(bounds)


def _choose_shorter_bound(threshold: Threshold, operator: str, next_operator: str) -> Bound:
    """Return `operator` on `threshold`, or the equivalent `next_operator` on the next value."""
    next_value: Threshold
    if isinstance(threshold, datetime.datetime):
        next_value = min(threshold, datetime.datetime.max - MICROSECOND) + MICROSECOND
        ends_second = threshold.microsecond == 999_999
        prefers_next = ends_second and get_previous_threshold(next_value) == threshold
    else:
        next_value = math.nextafter(threshold, math.inf)
        is_shorter = len(repr(threshold)) - len(repr(next_value)) >= _MIN_CHARACTERS_SAVED
        # SQL has no portable literal for infinity, and the float before 0 has only 7 characters.
        is_special = next_value == 0 or threshold == -math.inf
        prefers_next = math.isfinite(next_value) and (is_shorter or is_special)
    return Bound(next_operator, next_value) if prefers_next else Bound(operator, threshold)
