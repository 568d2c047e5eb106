"""Convert durations, such as ``26:10:00`` or a `timedelta`, to numbers in a unit of time."""

import datetime
import re

import numpy as np
import pandas as pd

from .cells import NA_TOKENS, format_cell
from .numerals import fold_unit

_DEFAULT_UNIT = "hours"
_UNIT_SECONDS = {"s": 1, "sec": 1, "second": 1, "min": 60, "minute": 60, "h": 3_600, "hour": 3_600}
_UNIT_SECONDS |= {"day": 86_400, "week": 604_800}
_SAMPLE_SIZE = 100
_SECONDS = r"(?P<seconds>\d{1,9}(?:[.,]\d{1,9})?)"
_CLOCK_PATTERN = re.compile(
    r"(?:(?P<days>-?\d{1,9}) days?,? \+?)?(?P<sign>-)?(?P<hours>\d{1,9}):(?P<minutes>[0-5]\d)"
    rf"(?::{_SECONDS})?"
)
_ISO_PATTERN = re.compile(
    r"(?P<sign>-)?P(?:(?P<days>\d{1,9})D)?T(?=\d)(?:(?P<hours>\d{1,9})H)?"
    rf"(?:(?P<minutes>\d{{1,9}})M)?(?:{_SECONDS}S)?"
)
_DURATION_MARK_PATTERN = re.compile(r":\d\d|T\d")
"""Occurs in every duration, so that one search excludes most columns."""
_BEYOND_CLOCK_PATTERN = re.compile(r"[-P]|\d+ day|0*(?:2[5-9]|[3-9]\d|[1-9]\d\d+):")
"""Matches the start of a duration that cannot be a time of day."""


def choose_duration_unit(training_unit: str) -> str:
    """Return `training_unit` if it is a unit of time, or else hours."""
    return training_unit if fold_unit(training_unit) in _UNIT_SECONDS else _DEFAULT_UNIT


def has_durations(column: pd.Series, is_numeric: bool) -> bool:
    """Return whether most cells of a raw `column` are durations, rather than times of day.

    If the column `is_numeric` by declaration, any time such as ``2:10`` is a duration.
    """
    if column.dtype.kind != "O":
        return column.dtype.kind == "m"
    sample = column.values[:: len(column) // _SAMPLE_SIZE + 1].tolist()
    if not _DURATION_MARK_PATTERN.search("".join(map(format_cell, sample))):
        return False
    texts = [text for cell in sample if (text := format_cell(cell).strip()) not in NA_TOKENS]
    if 2 * sum(_parse_seconds(text) is not None for text in texts) <= len(texts):
        return False
    if is_numeric or any(isinstance(cell, datetime.timedelta) for cell in sample):
        return True
    texts = [format_cell(cell).strip() for cell in column.unique().tolist()]
    # 99:99 among times of day is a placeholder, which `_parse_seconds` rejects.
    return any(map(_parse_seconds, filter(_BEYOND_CLOCK_PATTERN.match, texts)))


def convert_durations(column: pd.Series, unit: str) -> pd.Series:
    """Return a raw `column` with each duration as a number of `unit`, and other cells unchanged."""
    unit_seconds = _UNIT_SECONDS[fold_unit(unit)]
    if column.dtype.kind == "m":
        return pd.Series(column.dt.total_seconds() / unit_seconds)
    codes, cells = pd.factorize(column, use_na_sentinel=False)
    values = np.array(cells, object)
    for index, cell in enumerate(values):
        if (seconds := _parse_seconds(format_cell(cell).strip())) is not None:
            values[index] = seconds / unit_seconds
    return pd.Series(values[codes], column.index, object, column.name)


def _parse_seconds(text: str) -> float | None:
    """Return the seconds in ``26:10``, ``1 days 02:10:00`` or ``PT26H10M``, or else None."""
    match = _CLOCK_PATTERN.fullmatch(text) or _ISO_PATTERN.fullmatch(text)
    if match is None:
        return None
    days, hours, minutes, seconds = (
        float((match[field] or "0").replace(",", "."))
        for field in ("days", "hours", "minutes", "seconds")
    )
    total = 86_400 * days + 3_600 * hours + 60 * minutes + seconds
    return -total if match["sign"] else total
