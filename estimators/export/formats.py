"""What both printers need to know about a column's format in the training file."""

import re
from collections.abc import Collection

from evolvent.datasets.inference.columns import normalize_label
from evolvent.datasets.inference.schema import Attribute
from evolvent.datasets.notation import Notation

_PADDED_NUMBER = re.compile(r"0\d+|\d+\.\d*0")


def get_alternative_spellings(attribute: Attribute, values: Collection[str]) -> dict[str, str]:
    """Return a map from the file's other spellings of `values` in `attribute` to those values."""
    pairs = attribute.notation.spellings if attribute.notation else ()
    return {spelling: value for spelling, value in pairs if value in values}


def get_numeric_spellings(attribute: Attribute, values: Collection[str]) -> dict[str, str]:
    """Return a map from 7 to a code such as 007 in `values`, if no other category equals 7."""
    normalized_values = [normalize_label(value) for value in attribute.values]
    codes = {normalize_label(v): v for v in sorted(values) if _PADDED_NUMBER.fullmatch(v)}
    return {key: code for key, code in codes.items() if normalized_values.count(key) == 1}


def get_replacements(notation: Notation) -> dict[str, str]:
    """Return the substring replacements that turn numbers in `notation` into plain numerals.

    They do not handle a trailing minus sign.
    """
    replacements = dict.fromkeys(notation.symbols, "")
    if notation.unit == "%":  # Unlike a division by 100, this gives exactly the reader's float.
        replacements["%"] = "e-2"
    if notation.decimal == ",":
        replacements[","] = "."
    if "(1)" in notation.negatives:
        replacements |= {"(": "-", ")": ""}
    if "−1" in notation.negatives:
        replacements["−"] = "-"
    return replacements


def get_ambiguous_separators(notation: Notation) -> list[str]:
    """Return the separators that are invalid in `notation` before the last one or two digits.

    An example is the comma of ``2,2``, where commas separate thousands.
    """
    if not notation.has_invalid_values:
        return []
    separators = {notation.thousands} & {".", ","}
    if notation.decimal == ",":
        separators.add(".")
    return sorted(separators)


def get_date_formats(notation: Notation) -> list[str]:
    """Return the `strptime` formats of the dates in `notation`."""
    return list(filter(None, (notation.date_format, *notation.other_date_formats)))
