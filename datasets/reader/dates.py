"""Parse formatted dates and times: ``2025-04-03``, ``3/4/25``, ``3 Apr 2025 2:30 PM``."""

import re
from collections.abc import Iterable
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from evolvent.datasets.notation import DEFAULT_FIRST_YEAR, Notation

from .cells import MAX_VALUE_LENGTH

TIME_OF_DAY = "times of day"
"""The unit of times that have no date."""

# Each group is named after its `strptime` directive.
_TIME = (
    r"(?P<H>\d\d?):(?P<M>\d\d)(?::(?P<S>\d\d)(?:[.,](?P<f>\d{1,9}))?)?"
    r"\s?(?P<p>[ap]\.?m\.?)?\s?(?:Z|UTC|GMT)?(?P<z>[-+]\d\d(?::?\d\d)?)?"
)
_WEEKDAY = r"(?:(?P<a>(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*)\.?,? +)?"
_DAY = r"(?P<d>\d\d?)(?:st|nd|rd|th)?"
_MONTHS = "january february march april may june july august september october november december"
_MONTH_NAME = rf"(?P<b>{'|'.join(f'{name}|{name[:3]}' for name in _MONTHS.split())}|sept)"
_YEAR = r"(?:(?P<Y>\d{4})|(?P<y>\d\d))"
_SEPARATOR = r"[-/., ]{1,3}"
_UNAMBIGUOUS_PATTERNS = [
    rf"(?P<Y>\d{{4}})[-/.年] ?(?:(?P<m>\d\d?)|{_MONTH_NAME})[-/.月] ?{_DAY}[.日]?",
    rf"{_WEEKDAY}{_DAY}(?:{_SEPARATOR}| of )?{_MONTH_NAME}(?:{_SEPARATOR})?{_YEAR}",
    rf"{_WEEKDAY}{_MONTH_NAME}{_SEPARATOR}{_DAY}{_SEPARATOR}{_YEAR}",
    rf"{_MONTH_NAME}{_SEPARATOR}{_YEAR}",
    r"(?P<Y>\d{4})[-/](?P<m>\d\d)",
    r"(?P<m>\d\d?)/(?P<Y>\d{4})",
    r"(?P<Y>\d{4})(?P<m>\d\d)(?P<d>\d\d)",
]
_AMBIGUOUS_PATTERNS = [
    rf"{_WEEKDAY}(?P<m>\d\d?)[-/](?P<d>\d\d?)[-/]{_YEAR}",
    r"(?P<m>\d\d?)\. ?(?P<d>\d\d?)\. ?(?P<Y>\d{4})",
    # A two-digit year needs a padded day and month, since 1.2.10 is more likely a version.
    r"(?P<m>\d\d)\.(?P<d>\d\d)\.(?P<y>\d\d)",
]
"""Patterns whose day and month may be swapped."""
_MONTH_NUMBER_PATTERN = re.compile(
    rf"{_MONTH_NAME}(?P<separator>{_SEPARATOR})(?P<number>\d\d?)", re.IGNORECASE
)
_FIRST_FUTURE_YEAR = 2030
_MAX_MARGIN_YEARS = 10
_STRPTIME_SUBSTITUTIONS = {
    r"(sep|tue|thu)(?:t|s|rs?)(?![a-z])": r"\1",
    r"([ap])\.m\.?": r"\1m",
    r"(:\d\d[-+]\d\d)$": r"\1:00",
}
"""Replacements for the forms that `strptime` rejects, such as "Sept", "p.m." and "+01"."""


def infer_date_format(text: str, day_first: bool = False) -> str:
    """Return the `strptime` format of `text`, or "" if it is not a date or a time.

    `day_first` sets the order of the day and the month where the pattern allows both.
    """
    if len(text) > MAX_VALUE_LENGTH or not any(map(str.isdigit, text)):
        return ""
    time_suffix = rf"(?:(?:T|:|,?\s+(?:at )?){_TIME})?" if ":" in text else ""
    for pattern in [*_UNAMBIGUOUS_PATTERNS, *_AMBIGUOUS_PATTERNS]:
        if match := re.fullmatch(pattern + time_suffix, text, re.IGNORECASE):
            return _build_format(match, swaps_day=day_first and pattern in _AMBIGUOUS_PATTERNS)
    match = re.fullmatch(_TIME, text, re.IGNORECASE)
    return _build_format(match, swaps_day=False) if match else ""


def find_month_days(texts: list[str]) -> list[str]:
    """Return the `texts` such as ``Oct 31``, if their numbers are likelier days than years."""
    matches = [match for text in texts if (match := _MONTH_NUMBER_PATTERN.fullmatch(text))]
    numbers = [int(match["number"]) for match in matches]
    if 2 * len(matches) <= len(texts) or not 1 <= min(numbers) <= max(numbers) <= 31:
        return []
    months = [_MONTHS.index(match["b"].lower()) for match in matches]
    by_year = list(zip(numbers, months, strict=True))
    by_day = list(zip(months, numbers, strict=True))
    is_sorted_by_year, is_sorted_by_day = (
        sorted(keys) in (keys, keys[::-1]) for keys in (by_year, by_day)
    )
    if any(len(match["number"]) == 1 for match in matches):
        are_days = True
    elif is_sorted_by_year != is_sorted_by_day and len(matches) > 4:
        are_days = is_sorted_by_day
    elif " " in matches[0]["separator"]:  # "Jan 24, Feb 24, Mar 24" are months of one year.
        are_days = max(numbers) - min(numbers) > 2 or len(set(months)) <= len(set(numbers))
    else:  # Spreadsheets write a month and a year as Oct-25.
        are_days = max(numbers) >= 28 and max(numbers) - min(numbers) > 10
    return [match.string for match in matches] if are_days else []


def _build_format(match: re.Match[str], swaps_day: bool) -> str:
    """Return the matched text with each named group replaced by its directive."""
    fields = {group: text for group, text in match.groupdict().items() if text}
    directives = {"d": "m", "m": "d"} if swaps_day else {}
    for group in ("a", "b"):
        if len(fields.get(group, "")) > 3:  # A full weekday or month name.
            directives[group] = group.upper()
    if "p" in fields:
        directives["H"] = "I"
    date_format = match.string
    for group in reversed(fields):
        start, end = match.span(group)
        date_format = f"{date_format[:start]}%{directives.get(group, group)}{date_format[end:]}"
    return date_format


def parse_dates(texts: list[str]) -> tuple[NDArray[np.datetime64], str]:
    """Return the values of `texts` with the month first and with the day first, and their unit.

    Parameters
    ----------
    texts : list of str
        One or more cells that differ only in their digits.

    Returns
    -------
    timestamps : ndarray of shape (2, len(texts))
        A row of UTC timestamps for each order, with NaT where a cell does not parse.
    unit : str
        `TIME_OF_DAY` if the cells have no date, or else "".
    """
    for pattern, replacement in _STRPTIME_SUBSTITUTIONS.items():
        if re.search(pattern, texts[0], re.IGNORECASE):
            texts = [re.sub(pattern, replacement, text, flags=re.IGNORECASE) for text in texts]
    formats = [infer_date_format(texts[0], day_first) for day_first in (False, True)]
    parsed = {date_format: _parse_with_format(texts, date_format) for date_format in set(formats)}
    unit = TIME_OF_DAY if formats[0].startswith(("%H", "%I")) else ""
    return np.array([parsed[date_format] for date_format in formats]), unit


def _parse_with_format(texts: list[str], date_format: str) -> NDArray[np.datetime64]:
    if not date_format:
        return np.full(len(texts), None, "datetime64[us]")
    dates: Any = pd.to_datetime(texts, format=date_format, errors="coerce", utc=True, cache=False)
    if "%y" in date_format:  # strptime parses 63 as 2063.
        dates = dates.where(dates.year < DEFAULT_FIRST_YEAR + 100, dates - pd.DateOffset(years=100))
    elif "%Y" not in date_format:  # strptime puts a time of day in 1900.
        dates += pd.DateOffset(years=70)
    elif "%d" not in date_format:  # With an implausible year, 4711-03 is a part number.
        dates = dates.where((dates.year >= 1500) & (dates.year < 2200))
    return np.asarray(dates.tz_localize(None), "datetime64[us]")


def infer_first_year(years: Iterable[int]) -> int:
    """Return the start of the century of some two-digit `years`, which were parsed by default.

    Births in 38, 47 and 52 straddle the default cut-off. The century then starts in the widest gap
    between the years that leaves none of them far in the future.
    """
    ordered = sorted(set(years))
    if not (ordered and ordered[0] < 2000 and ordered[-1] >= _FIRST_FUTURE_YEAR):
        return DEFAULT_FIRST_YEAR
    gaps = [
        (later - earlier, later)
        for earlier, later in pairwise(ordered)
        if earlier < _FIRST_FUTURE_YEAR and later > 2000
    ]
    width, later = max(gaps)
    if 2 * width < ordered[0] + 100 - ordered[-1]:
        return DEFAULT_FIRST_YEAR
    # A margin lets new data have slightly earlier years.
    margin = min((width - 1) // 2, _MAX_MARGIN_YEARS)
    return max(min(later - margin, _FIRST_FUTURE_YEAR), 2001) - 100


def infer_date_notation(examples: list[str], day_first: bool) -> Notation:
    """Return the formats of `examples`, most frequent first, with the order `day_first`."""
    formats = list(dict.fromkeys(infer_date_format(text, day_first) for text in examples or [""]))
    is_iso = all(re.match(r"\d{4}-\d\d-\d\d|\d\d:\d\d(:\d\d)?$", text) for text in examples)
    return Notation(
        date_format=formats[0],
        other_date_formats=tuple(formats[1:]),
        is_text=not is_iso or "%p" in "".join(formats),
        is_unpadded=any(re.search(r"(?<!\d)(?<!:\d\d[.,])\d(?!\d)", text) for text in examples),
    )
