"""Resolve the tokens of rule text to columns, categories, thresholds and class labels."""

import datetime
import math
import re
from collections.abc import Collection, Sequence
from decimal import Decimal
from difflib import get_close_matches
from typing import Any

from lark import Token

from evolvent.datasets.inference.columns import EPOCH, normalize_label
from evolvent.datasets.inference.schema import Attribute
from evolvent.datasets.notation import Notation
from evolvent.datasets.reader.numerals import fold_unit

from ..rules.conditions import Threshold
from .literals import BOOLEANS, DATE, NUMBER, QUANTITY, TIME
from .source import make_syntax_error
from .syntax import decode_token

_MAX_LISTED_CHOICES = 8
_MAX_NUMERIC_LABEL_LENGTH = 29


def resolve_choice(text: str, choices: Collection[str], description: str) -> str:
    """Return the one element of `choices` that equals `text`, ignoring letter case if necessary.

    Raises
    ------
    ValueError
        Says that `text` is not `description`, such as "a column", and suggests a choice.
    """
    if text in choices:
        return text
    matches = [choice for choice in choices if normalize_label(choice) == normalize_label(text)]
    if len(matches) == 1:
        return matches[0]
    suggestions = matches or get_close_matches(text[:40], choices, n=1)
    if suggestions:
        hint = f"Did you mean {suggestions[0]!r}?"
    else:
        first_choices = ", ".join(map(repr, list(choices)[:_MAX_LISTED_CHOICES]))
        ending = ", ..." if len(choices) > _MAX_LISTED_CHOICES else "."
        hint = f"Choose from {first_choices}{ending}"
    raise ValueError(f"{text[:40]!r} is not {description}. {hint}")


def resolve_token(token: Token, choices: Collection[str], description: str) -> str:
    """Return the element of `choices` that `token` names, or raise `RuleTextError` at `token`."""
    text = decode_token(token)
    try:
        return resolve_choice(text, choices, description)
    except ValueError as error:
        raise make_syntax_error(token, str(error)) from None


def resolve_category(token: Token, attribute: Attribute) -> str:
    """Return the value of the categorical or Boolean `attribute` that `token` names."""
    if attribute.kind == "boolean":
        return resolve_token(token, BOOLEANS, f"a value of {attribute.name!r}")
    if not attribute.values:  # The schema does not keep an identifier's values.
        return decode_token(token)
    return resolve_token(token, attribute.values, f"a value of {attribute.name!r}")


def normalize_category(text: str, attribute: Attribute) -> str:
    """Return the spelling of `text` in `attribute`, or `text` itself if it has no such value."""
    try:
        return resolve_choice(text, attribute.values, "a value")
    except ValueError:
        return text


def parse_threshold(token: Token, attribute: Attribute) -> Threshold:
    """Return `token` as a number, a date or a time of day, according to `attribute`."""
    if attribute.kind == "number":
        return parse_number(token, attribute)
    text = decode_token(token)
    is_time = attribute.notation and attribute.notation.is_time_of_day
    iso_text = text
    if is_time and TIME.fullmatch(text):
        hour, _, remainder = text.partition(":")
        iso_text = f"{EPOCH.date()} {hour.zfill(2)}:{remainder}"
    timestamp = _parse_timestamp(iso_text)
    if timestamp is not None:
        return timestamp
    expected = (
        "a time such as 14:30" if is_time else "a date such as 2025-03-31 or 2025-03-31 14:30"
    )
    raise make_syntax_error(token, f"{attribute.name!r} needs {expected}, not {text[:40]!r}.")


def parse_number(token: Token, attribute: Attribute) -> float:
    """Return `token` as a number. Its unit, if it has one, must be that of `attribute`."""
    text = decode_token(token)
    name = attribute.name
    match = _match_quantity(text)
    if match is None or not math.isfinite(float(match["number"])):
        message = f"{name!r} needs a number such as 1500 or 0.25, not {text[:40]!r}."
        raise make_syntax_error(token, message)
    value = -float(match["number"]) if match["sign"] == "-" else float(match["number"])
    unit = _get_unit(match)
    column_unit = attribute.notation.unit if attribute.notation else unit
    if unit and fold_unit(unit) != fold_unit(column_unit):
        expected = column_unit or "plain numbers"
        message = f"{name!r} is in {expected}, but {text[:40]!r} is in {unit[:40]}."
        raise make_syntax_error(token, message)
    if column_unit == "%" and not unit and abs(value) > 1:
        message = f"{name!r} is in %, but {text[:40]!r} has no unit. Add the % sign."
        raise make_syntax_error(token, message)
    if unit == "%" and value:  # In floats, 1.1 / 100 is not 0.011.
        return math.copysign(Decimal(match["number"]).scaleb(-2), value)
    return value


def is_literal(token: Token) -> bool:
    """Return whether `token` is a number, a date or a time, and so not a column's name."""
    patterns = (QUANTITY, DATE, TIME)
    return token.type == "WORD" and any(pattern.fullmatch(token) for pattern in patterns)


def infer_attribute_from_thresholds(name: str, thresholds: Sequence[Token]) -> Attribute:
    """Return an attribute called `name`, with the kind and the unit that `thresholds` imply."""
    texts = [decode_token(token) for token in thresholds]
    if any(map(TIME.fullmatch, texts)):
        return Attribute(name, "date", notation=Notation(date_format="%H:%M"))
    if DATE.fullmatch(texts[0]):
        return Attribute(name, "date")
    for match in filter(None, map(_match_quantity, texts)):
        unit = _get_unit(match)
        if unit:
            notation = Notation(unit, bool(match["prefix"]), symbols=(unit, " "), is_text=True)
            return Attribute(name, "number", notation=notation)
    return Attribute(name, "number")


def resolve_labels(
    tokens: list[Token], classes: Sequence[Any] | None
) -> tuple[list[Any], list[int]]:
    """Return the classes, and the index among them of each of `tokens`.

    If `classes` is None, the classes are the sorted distinct labels in `tokens`.
    """
    if classes is None:
        labels = _parse_labels(tokens)
        indices = {label: index for index, label in enumerate(sorted(set(labels)))}
        return list(indices), [indices[label] for label in labels]
    indices = {str(label): index for index, label in enumerate(classes)}
    return list(classes), [indices[resolve_token(token, indices, "a class")] for token in tokens]


def _parse_labels(tokens: list[Token]) -> list[Any]:
    """Return Booleans or numbers if all of `tokens` round-trip as such, or else strings."""
    if all(token.lower() in BOOLEANS for token in tokens):
        return [BOOLEANS[token.lower()] for token in tokens]
    if all(NUMBER.fullmatch(t) and len(t) <= _MAX_NUMERIC_LABEL_LENGTH for t in tokens):
        numbers = [int(t) if t.lstrip("+-").isdigit() else float(t) for t in tokens]
        if all(str(number) == token for number, token in zip(numbers, tokens, strict=True)):
            return list(map(float, numbers)) if float in map(type, numbers) else numbers
    return [decode_token(token) for token in tokens]


def _parse_timestamp(text: str) -> datetime.datetime | None:
    try:
        timestamp = datetime.datetime.fromisoformat(text)
        if timestamp.tzinfo is not None:
            timestamp = timestamp.astimezone(datetime.UTC).replace(tzinfo=None)
    except ValueError, OverflowError:
        return None
    # Year 1 is rejected, because ">=" is stored as ">" with an earlier timestamp.
    return timestamp if DATE.fullmatch(text) and timestamp.year > 1 else None


def _match_quantity(text: str) -> re.Match[str] | None:
    """Split `text` into a number and a unit. Where a number is expected, ``5kg`` is valid too."""
    match = QUANTITY.fullmatch(text) or QUANTITY.fullmatch(re.sub(r"(?<=\d)(?=\D+$)", " ", text))
    return None if match and match["prefix"] and match["suffix"] else match


def _get_unit(match: re.Match[str]) -> str:
    return (match["prefix"] or match["suffix"] or "").strip()
