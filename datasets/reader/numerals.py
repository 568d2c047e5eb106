"""Parse formatted numbers: ``1,234.5``, ``1.234,5``, ``$12``, ``(3)``, ``45%``."""

import re
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from evolvent.datasets.notation import Notation

from .cells import MAX_VALUE_LENGTH

CURRENCY = r"[$€£¥₹₩₽]|R\$|US\$|USD|EUR|GBP|CHF"
MEASUREMENT_UNIT = r"%|°[CF]?|(?:kg|mg|lb|oz|km|cm|mm|ft|ml|kWh|year|month|week|day|hour|min)s?"
COMPACT_DATE = r"(?:19|20)\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])"
_GROUP_SEPARATORS = " '’\xa0\u202f\u2009"
"""Thousands separators that are valid with either decimal separator."""
_NUMBER_PATTERN = re.compile(
    rf"(?P<leading_sign>\(?[-+−]?)(?P<prefix>(?:{CURRENCY})\s*)?(?P<inner_sign>[-+−(]?)"
    rf"(?P<magnitude>(?P<digits>[0-9.,](?:[0-9.,{_GROUP_SEPARATORS}]*[0-9.,])?)"
    r"(?:[eE][-+]?[0-9]+(?![0-9]| ?%))?|(?i:inf(?:inity)?)(?! ?%))"
    rf"(?P<suffix>\s*(?:{CURRENCY}|{MEASUREMENT_UNIT})|\s+(?:[^\W\d_]|[/°²³])+)?"
    r"(?P<trailing_sign>[-)]?)"
)
_NEGATIVE_FORMS = {"-1", "(1)", "1-", "−1"}
_SIGN_FORMS = {"1", "+1", *_NEGATIVE_FORMS}
_GROUPED_DIGITS = r"\d{1,3}([%s])\d{3}(?:\1\d{3})*"
_INDIAN_GROUPING = r"\d\d?(?:,\d\d)+,\d{3}"
_DIGIT_PATTERNS = {
    ".": re.compile(
        rf"(?=.*\d)(?:\d*|{_GROUPED_DIGITS % f',{_GROUP_SEPARATORS}'}|{_INDIAN_GROUPING})(?:\.\d*)?"
    ),
    ",": re.compile(rf"(?=.*\d)(?:\d*|{_GROUPED_DIGITS % f'.{_GROUP_SEPARATORS}'})(?:,\d*)?"),
}


def is_numeral(text: str) -> bool:
    """Return whether `text` is a number with either decimal separator."""
    return bool(_match_number(text, ".") or _match_number(text, ","))


def parse_numbers(texts: list[str]) -> tuple[NDArray[np.float64], str]:
    """Return the values of `texts` with a decimal point and with a decimal comma, and their unit.

    Parameters
    ----------
    texts : list of str
        One or more cells that differ only in their digits.

    Returns
    -------
    values : ndarray of shape (2, len(texts))
        A row for each decimal separator, with NaN where a cell does not parse.
    unit : str
        The currency or unit of measurement, or "".
    """
    values = np.full((2, len(texts)), np.nan)
    unit = ""
    for numbers, decimal in zip(values, ".,", strict=True):
        match = _match_number(texts[0], decimal)
        if match is None:
            continue
        unit = _get_unit(match)
        magnitude = slice(*match.span("magnitude"))
        # Unlike division by 100, an exponent yields the float that is nearest to a percentage.
        terminator = "e-2;" if unit == "%" else ";"
        joined = terminator.join([text[magnitude] for text in texts] + [""])
        thousands = _find_thousands_separators(match["digits"] or "", decimal)
        if thousands:
            joined = joined.replace(thousands[0], "")
        numbers[:] = list(map(float, joined.replace(",", ".").split(";")[:-1]))
        if thousands:
            numbers[numbers < 1000] = np.nan  # The comma of 0,125 is no thousands separator.
        if _get_sign_form(match) in _NEGATIVE_FORMS:
            numbers *= -1
    return values, unit


def infer_number_notation(examples: list[str], decimal: str) -> Notation:
    """Return the format of `examples`, most frequent first, which use the separator `decimal`."""
    matches = [match for text in examples if (match := _match_number(text, decimal))]
    digits = "".join(match["digits"] or "" for match in matches)
    thousands = _find_thousands_separators(digits, decimal)
    affixes = [affix for match in matches for affix in match.group("prefix", "suffix") if affix]
    units = sorted({affix.strip() for affix in affixes}, key=lambda unit: (-len(unit), unit))
    spaces = sorted(set(re.findall(r"\s", "".join(affixes))))
    symbols = tuple(dict.fromkeys([*units, *spaces, *thousands]))
    negatives = tuple(sorted(set(map(_get_sign_form, matches)) & (_NEGATIVE_FORMS - {"-1"})))
    notation = Notation(
        decimal=decimal,
        thousands=thousands[:1],
        symbols=symbols,
        negatives=negatives,
        is_text=bool(symbols or negatives or "," in digits),
    )
    unit_match = next(filter(_get_unit, matches), None)
    if unit_match is None:
        return notation
    return replace(notation, unit=_get_unit(unit_match), unit_first=bool(unit_match["prefix"]))


def fold_unit(unit: str) -> str:
    """Return a comparison key of `unit`: ``Months`` equals ``month``, but ``ms`` is not ``m``."""
    return unit.lower().removesuffix("s") if len(unit) > 2 else unit


def find_digit_codes(texts: list[str]) -> list[str]:
    """Return the `texts` that would lose digits as numbers: zero-padded, or over 15 digits long."""
    lines = "\n".join(["", *texts, ""])
    codes = re.findall(r"\n(0\d+|\d{16,})(?=\n)", lines)
    # 01 beside 7 is an inconsistently padded number: a column of codes would pad both.
    if set(map(len, codes)) == {2} and re.search(r"\n\d\n", lines):
        return []
    return codes


def are_padded_date_fields(texts: list[str]) -> bool:
    """Return whether `texts` are two-digit months, days, hours or minutes, rather than codes."""
    if not (texts and all(re.fullmatch("[0-9]{2}", text) for text in texts)):
        return False
    return max(texts) <= ("59" if "00" in texts else "31")


def _match_number(text: str, decimal: str) -> re.Match[str] | None:
    """Return the parts of `text` if it is a number with the separator `decimal`."""
    if len(text) > MAX_VALUE_LENGTH:
        return None
    match = _NUMBER_PATTERN.fullmatch(text)
    if match is None or _get_sign_form(match) not in _SIGN_FORMS:
        return None
    if match["prefix"] and match["suffix"]:
        return None
    return match if _DIGIT_PATTERNS[decimal].fullmatch(match["digits"] or "0") else None


def _find_thousands_separators(digits: str, decimal: str) -> str:
    return re.sub(rf"[0-9{decimal}]", "", digits)


def _get_sign_form(match: re.Match[str]) -> str:
    """Return the number's sign characters around a 1, as in ``-1`` or ``(1)``."""
    return f"{match['leading_sign']}{match['inner_sign']}1{match['trailing_sign']}"


def _get_unit(match: re.Match[str]) -> str:
    return (match["prefix"] or match["suffix"] or "").strip()
