"""The functions with which exported Python parses input values. It includes their source.

So each imports what it needs, only from the standard library, and calls no other function of this
module except `is_missing`.
"""

from typing import Any


def is_missing(value: Any, na_values: Any = ()) -> Any:
    return value is None or type(value).__name__ == "NAType" or value != value or value in na_values


def read_number(value: Any, na_values: Any = ("",)) -> Any:
    return None if is_missing(value, na_values) else float(value)


def parse_number(value: Any, replacements: Any, na_values: Any = ("",), invalid: Any = None) -> Any:
    import re
    import unicodedata

    if is_missing(value, na_values):
        return None
    if not isinstance(value, str):
        return float(value)
    text = unicodedata.normalize("NFKC", value).strip()
    numeral = text
    for old, new in replacements.items():
        numeral = numeral.replace(unicodedata.normalize("NFKC", old), new)
    try:
        number = -float(numeral[:-1]) if numeral.endswith("-") else float(numeral)
    except ValueError:
        if invalid is None:
            raise ValueError(f"{value!r} is not in the training data's number format.") from None
        return None
    return None if invalid and re.search(invalid, text) else number


def parse_hours(value: Any, na_values: Any = ("",), is_strict: bool = True) -> Any:
    import re

    if is_missing(value, na_values):
        return None
    if hasattr(value, "total_seconds"):
        return value.total_seconds() / 3600
    text = str(value).strip().replace(",", ".")
    pattern = (
        r"(?:(?P<days>-?\d+) days?\.? \+?)?(?P<sign>-)?(?P<h>\d+):(?P<m>[0-5]\d)(?::(?P<s>[\d.]+))?"
    )
    if "T" in text:  # ISO 8601
        pattern = (
            r"(?P<sign>-)?P(?:(?P<days>\d+)D)?T(?:(?P<h>\d+)H)?(?:(?P<m>\d+)M)?(?:(?P<s>[\d.]+)S)?"
        )
    if match := re.fullmatch(pattern, text):
        days, hours, minutes, seconds = (float(match[key] or 0) for key in ("days", "h", "m", "s"))
        total = (86400 * days + 3600 * hours + 60 * minutes + seconds) / 3600
        return -total if match["sign"] else total
    try:
        return float(text)
    except ValueError:
        if is_strict:
            raise ValueError(f"{value!r} is not a duration.") from None
        return None


def read_category(value: Any, na_values: Any = ()) -> Any:
    if is_missing(value, na_values):
        return None
    if type(value).__name__ in ("bool", "bool_"):
        return str(value).lower()
    return str(int(value) if hasattr(value, "is_integer") and value.is_integer() else value)


def read_boolean(value: Any, na_values: Any = ("",)) -> Any:
    booleans = dict.fromkeys(["true", "yes", "y", "t", "1", "1.0"], True)
    booleans |= dict.fromkeys(["false", "no", "n", "f", "0", "0.0"], False)
    return None if is_missing(value, na_values) else booleans.get(str(value).strip().lower())


def read_date(value: Any, na_values: Any = ("",)) -> Any:
    from datetime import datetime, timedelta

    if is_missing(value, na_values):
        return None
    timestamp = datetime.fromisoformat(str(value).strip())
    return timestamp.replace(tzinfo=None) - (timestamp.utcoffset() or timedelta())


def parse_date(
    value: Any, formats: Any, na_values: Any = ("",), is_strict: bool = True, first_year: int = 1950
) -> Any:
    import re
    import unicodedata
    from datetime import datetime, timedelta

    if is_missing(value, na_values):
        return None
    text = unicodedata.normalize("NFKC", str(value)).strip()
    text = re.sub(r"(?<=[A-Za-z]{3})[A-Za-z]+", "", text)  # September and Sept become Sep.
    for pattern in [*formats, None]:
        try:
            parsed = datetime.strptime(text, pattern) if pattern else datetime.fromisoformat(text)
        except ValueError:
            continue
        if pattern and "%y" in pattern:
            parsed = parsed.replace(year=(parsed.year - first_year) % 100 + first_year)
        elif pattern and "%Y" not in pattern:  # A time of day is on 1970-01-01.
            parsed = parsed.replace(year=1970)
        return parsed.replace(tzinfo=None) - (parsed.utcoffset() or timedelta())
    if is_strict:
        raise ValueError(f"{value!r} is not in the training data's date format.")
    return None
