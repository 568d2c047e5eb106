"""Format the names, values and numbers of rule text, so that each parses back exactly."""

import datetime
import json
import re
from decimal import Decimal
from typing import Any

from evolvent.datasets.inference.columns import EPOCH
from evolvent.datasets.inference.schema import Attribute
from evolvent.datasets.notation import Notation
from evolvent.datasets.reader.numerals import CURRENCY

from ..rules.conditions import Threshold

KEYWORDS = frozenset(["always", "and", "else", "if", "in", "is", "missing", "not", "or", "then"])
BOOLEANS = {"false": False, "true": True}
QUOTED = r"""(?:"(?:\\.|[^"\\\n])*+"|'(?:\\.|[^'\\\n])*+')"""
NUMBER = re.compile(r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?", re.ASCII)
QUANTITY = re.compile(
    rf"(?P<sign>[-+](?=\D))?(?P<prefix>{CURRENCY})?(?P<number>(?a:{NUMBER.pattern}))"
    rf"(?P<suffix> *(?:%|{CURRENCY}|°\w*)| +(?:[^\W\d_]|[/°])+)?"
)
"""A number with any unit that cannot be confused with a name: ``-$5``, ``45%``, ``3 days``."""
DATE = re.compile(r"\d{4}-\d\d-\d\d(?:[T ].*)?", re.ASCII)
TIME = re.compile(r"\d\d?:\d\d(?::\d\d(?:\.\d+)?)?", re.ASCII)

_BARE_WORD = re.compile(r"-?\w[\w./+-]*")


def format_value(value: str) -> str:
    """Return the category `value`, quoted unless it is one word that is not reserved."""
    is_reserved = value.casefold() in KEYWORDS or value.lower() in BOOLEANS
    is_bare_word = _BARE_WORD.fullmatch(value) and not DATE.fullmatch(value)
    return value if is_bare_word and not is_reserved else _quote(value)


def format_column_name(name: str) -> str:
    """Return the column `name` as `format_value` does, and quoted if it resembles a number."""
    return _quote(name) if QUANTITY.fullmatch(name) else format_value(name)


def format_attribute(attribute: Attribute) -> str:
    """Return the name of `attribute`. A date part is formatted as ``weekday(seen)``."""
    name = format_column_name(attribute.source_column)
    return f"{attribute.source[1]}({name})" if attribute.source else name


def format_class_label(label: Any) -> str:
    """Return the class `label`, formatted so that 1 and "1" differ."""
    return str(label) if isinstance(label, int | float) else format_column_name(str(label))


def format_threshold(threshold: Threshold, notation: Notation | None = None) -> str:
    """Return the shortest text that parses to `threshold` exactly, in the unit of `notation`."""
    notation = notation or Notation()
    if isinstance(threshold, datetime.datetime):
        if notation.is_time_of_day and threshold.date() == EPOCH.date():
            has_seconds = threshold.second or threshold.microsecond
            return threshold.time().isoformat("auto" if has_seconds else "minutes")
        return threshold.isoformat(" ").removesuffix(" 00:00:00")
    number = repr(float(threshold) + 0.0).removesuffix(".0")  # Adding 0.0 turns -0.0 into 0.0.
    unit = notation.unit
    if unit == "%":
        percentage = Decimal(number).scaleb(2)  # In floats, 100 * 0.07 is 7.000000000000001.
        style = "f" if abs(percentage.adjusted()) < 16 else "e"
        return f"{percentage:{style}}%"
    if notation.unit_first:
        sign = "-" if threshold < 0 else ""
        return f"{sign}{unit}{number.removeprefix('-')}"
    text = f"{number}{unit}" if unit.startswith("°") else f"{number} {unit}"
    # A bare number is valid in any unit, so a unit that is a keyword, such as "in", is omitted.
    return text if QUANTITY.fullmatch(text) and unit.lower() not in KEYWORDS else number


def format_number(value: float, *, signed: bool = False) -> str:
    """Return `value` exactly, with thousands separators, and with a plus sign if `signed`."""
    sign = "+" if signed else ""
    return f"{float(value) + 0.0:{sign},}".removesuffix(".0")


def _quote(text: str) -> str:
    """Return `text` as a JSON string, with every unprintable character escaped."""
    escaped = json.dumps(text, ensure_ascii=False)
    return "".join(c if c.isprintable() else json.dumps(c)[1:-1] for c in escaped)
