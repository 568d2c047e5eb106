"""Detect ordinal categories: scales such as low, medium, high, and numeric intervals."""

import re
import sys
from collections.abc import Sequence
from itertools import pairwise
from math import inf
from pathlib import Path
from typing import NamedTuple

_MIN_LEVELS = 3
_MAX_LEVELS = 40
_MAX_LABEL_LENGTH = 60
_SCALES = [
    {word: rank for rank, level in enumerate(scale.split(" < ")) for word in level.split("|")}
    for scale in Path(__file__).with_name("scales.txt").read_text("utf-8").splitlines()
]
"""For each scale, the rank of each of its words."""
_BOUND = r"[$€£]?-?(?:\d+(?:,\d{3})*(?:\.\d+)?(?:e\+?\d+)?k?|inf)[%€]?"
_INTERVAL_PATTERN = re.compile(
    rf"(?P<below>(?:<=?|≤|under|below|less than|fewer than|up to) ?)?"
    rf"(?P<above>(?:>=?|≥|over|above|more than) ?)?"
    rf"[\[(]?(?P<low>{_BOUND})(?: ?(?:-|–|to|,) ?(?P<high>{_BOUND}))?[\])]?(?P<plus> ?\+)?"
    rf"(?: ?(?P<unit>[a-z]+?)s?)??"
    rf"(?: ?(?:or |and )?(?:(?P<less>less|fewer|under|below|younger)"
    rf"|(?P<more>\+|more|over|plus|above|older|up)))?"
)


class _Interval(NamedTuple):
    low: float
    high: float
    unit: str
    label: str


def infer_order(labels: Sequence[str]) -> list[str]:
    """Return the distinct `labels` in ascending order, or an empty list if they are not ordinal."""
    if not _MIN_LEVELS <= len(labels) <= _MAX_LEVELS or max(map(len, labels)) > _MAX_LABEL_LENGTH:
        return []
    return _sort_by_scale(labels) or _sort_by_interval(labels)


def _sort_by_scale(labels: Sequence[str]) -> list[str]:
    """Return `labels` sorted by a scale on which each has a different rank, if there is one."""
    labels_by_word = {re.sub(r"[-_ ]+", " ", label.lower()): label for label in labels}
    words = labels_by_word.keys()
    for ranks in _SCALES:
        if words <= ranks.keys() and len({ranks[word] for word in words}) == len(labels):
            return [labels_by_word[word] for word in sorted(words, key=ranks.__getitem__)]
    return []


def _sort_by_interval(labels: Sequence[str]) -> list[str]:
    """Return `labels` sorted if they are disjoint intervals in one unit, and not all points."""
    intervals = sorted(filter(None, map(_parse_interval, labels)))
    units = {interval.unit for interval in intervals if interval.unit}
    are_points = all(interval.low == interval.high for interval in intervals)
    if len(intervals) < len(labels) or len(units) > 1 or are_points:
        return []
    for lower, upper in pairwise(intervals):
        if lower.high > upper.low or (lower.low, lower.high) == (upper.low, upper.high):
            return []
    return [interval.label for interval in intervals]


def _parse_interval(label: str) -> _Interval | None:
    """Return the interval of a `label` such as ``20-29``, ``<20``, ``30+ years`` or ``(0, 5]``."""
    text = label.lower()
    if text in ("none", "never"):
        return _Interval(0, 0, "", label)
    if text == "more":
        return _Interval(sys.maxsize, inf, "", label)
    match = _INTERVAL_PATTERN.fullmatch(text)
    if match is None:
        return None
    low = _parse_bound(match["low"])
    high = _parse_bound(match["high"] or match["low"])
    if match["high"] and match["high"].endswith("k") and 1000 * low < high:  # As in 10-20k.
        low *= 1000
    if match["below"] or match["less"]:
        low = -inf
    if match["above"] or match["plus"] or match["more"]:
        high = inf
    return _Interval(low, high, match["unit"] or "", label) if low <= high else None


def _parse_bound(text: str) -> float:
    multiplier = 1000 if "k" in text else 1
    return float(re.sub(r"[$€£%,k]", "", text)) * multiplier
