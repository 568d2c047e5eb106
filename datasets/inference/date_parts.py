"""The cyclic parts of a date: its weekday, its month and its hour, in UTC."""

from typing import Literal

import numpy as np

from .columns import CategoricalColumn, Column, Floats

type DatePart = Literal["weekday", "month", "hour"]

DATE_PART_NAMES: dict[DatePart, tuple[str, ...]] = {
    "weekday": ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"),
    "month": ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"),
    "hour": (),
}
"""The categories of each part. An hour is a number from 0 to 23."""

_MICROSECONDS_PER_HOUR = 36e8
_MICROSECONDS_PER_DAY = 864e8
_EPOCH_WEEKDAY = 3  # 1 January 1970 was a Thursday.
_MIN_SPAN_DAYS: dict[DatePart, int] = {"weekday": 13, "month": 400, "hour": 2}
"""Within a shorter span, a part hardly repeats, and is redundant with the date itself."""


def list_recurring_parts(dates: Floats) -> list[DatePart]:
    """Return the parts that repeat within `dates`, which are microseconds since 1970."""
    span_days = (np.fmax.reduce(dates) - np.fmin.reduce(dates)) / _MICROSECONDS_PER_DAY
    parts = [part for part, min_days in _MIN_SPAN_DAYS.items() if span_days >= min_days]
    times_of_day = dates % _MICROSECONDS_PER_DAY
    has_times = np.fmax.reduce(times_of_day) > np.fmin.reduce(times_of_day) + _MICROSECONDS_PER_HOUR
    return [part for part in parts if has_times or part != "hour"]


def extract_date_part(dates: Column, part: DatePart) -> Column:
    """Return `part` of each of `dates`. It is missing where the date is."""
    assert not isinstance(dates, CategoricalColumn)
    if part == "hour":
        return dates // _MICROSECONDS_PER_HOUR % 24
    days = np.nan_to_num(dates // _MICROSECONDS_PER_DAY).astype(np.int64)
    if part == "weekday":
        codes = (days + _EPOCH_WEEKDAY) % 7
    else:
        codes = days.view("datetime64[D]").astype("datetime64[M]").view(np.int64) % 12
    return CategoricalColumn(np.where(np.isnan(dates), -1, codes), list(DATE_PART_NAMES[part]))
