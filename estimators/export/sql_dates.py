"""Read dates in SQL. Text in any other format is first converted to ISO 8601.

SQLite has no `strptime`, and the other databases' equivalents all differ. So LIKE identifies a
value's layout, and SUBSTR extracts its fields.
"""

import re
from collections.abc import Iterator
from itertools import islice, product
from typing import Literal, NamedTuple

from evolvent.datasets.inference.date_parts import DATE_PART_NAMES
from evolvent.datasets.inference.schema import Attribute
from evolvent.datasets.notation import Notation

from .dialects import Dialect
from .formats import get_date_formats

_ISO_FORMAT = re.compile(
    r"%Y-%m-%d(?:(?P<separator>[ T])%H:%M(?::%S(?:\.%f)?)?(?P<zone> ?(?:Z|UTC|%z)+)?)?"
)
_FIELD_WIDTHS = {"Y": 4, "a": 3, "b": 3, "f": 6} | dict.fromkeys("ymdHIMSp", 2)
_UNPADDED_FIELDS = ("m", "d", "H", "I")
_ISO_FIELDS = (("-", "m"), ("-", "d"), (" ", "H"), (":", "M"), (":", "S"), (".", "f"))
"""The separator and `strptime` code of each field after the year."""
_UNSUPPORTED_FORMAT = re.compile(r"%[^YymdHIMSfpab]|%f.|Z|UTC|GMT|[_\\\[]")
"""Variable-width fields, time zones, and characters that are special to LIKE."""
_MAX_LAYOUTS = 16
_TIMESTAMPTZ_DIALECTS = (None, "postgres", "duckdb")
_ZONE_AWARE_DIALECTS = (*_TIMESTAMPTZ_DIALECTS, "sqlite")
"""These interpret a timestamp without an offset in the connection's time zone."""
_CASTING_DIALECTS = ("tsql", "bigquery", "snowflake", "spark")
"""No one literal compares correctly with all their date types, so a column is always converted."""
_TEXT_CASTING_DIALECTS = ("tsql", "snowflake", "spark")
"""Their "native" template also takes ISO text that has no offset."""

type _Template = Literal["native", "zoned", "timestamp"]
type _Fields = dict[str, list[str]]
"""For each `strptime` code, the SQL strings whose concatenation is that field."""


class _Layout(NamedTuple):
    """A LIKE `pattern`, and the `fields` of the values that match it."""

    pattern: str
    fields: _Fields


def read_comparable_date(
    dialect: Dialect, attribute: Attribute, *, matches_empty: bool = True
) -> tuple[str, str]:
    """Return SQL for a date column, as the operand of a comparison.

    Parameters
    ----------
    dialect : Dialect
    attribute : Attribute
    matches_empty : bool
        Whether the comparison is true for an empty string. If not, a missing value may be read as
        one instead of NULL.

    Returns
    -------
    operand : str
    offset : str
        The suffix that an ISO literal in UTC needs to be compared with `operand`.
    """
    if dialect.name in _CASTING_DIALECTS:
        return dialect.apply_template(*_read_timestamp(dialect, attribute)), ""
    template, operand = _read_date(dialect, attribute, matches_empty)
    if template == "native":
        return operand, "+00:00" if dialect.name in _ZONE_AWARE_DIALECTS else ""
    if template == "zoned":
        return dialect.apply_template(template, operand), ""
    return operand, ""


def read_date_part(dialect: Dialect, attribute: Attribute, part: str) -> str:
    """Return SQL for a `part` of the date `attribute` in UTC, or NULL if it is missing.

    `part` is "weekday", "month", "hour", or "seconds" since 1970.
    """
    template, operand = _read_timestamp(dialect, attribute)
    if template == "native" and part == "seconds" and dialect.name not in _CASTING_DIALECTS:
        return dialect.apply_template(part, operand)
    return dialect.apply_template(f"{part} {template}", operand)


def _read_timestamp(dialect: Dialect, attribute: Attribute) -> tuple[_Template, str]:
    """Return the result of `_read_date`, with a template that takes every type of the column."""
    template, operand = _read_date(dialect, attribute, matches_empty=True)
    date_format = attribute.notation.date_format if attribute.notation else ""
    if template != "native" or not date_format or dialect.name in _TEXT_CASTING_DIALECTS:
        return template, operand
    # The column may be text. A zoned type that is cast to text is in the connection's time zone.
    has_offset = "%H" in date_format and dialect.name in (*_TIMESTAMPTZ_DIALECTS, "bigquery")
    text = dialect.apply_template("date_text", dialect.quote_identifier(attribute.name))
    return "zoned" if has_offset else "timestamp", f"NULLIF({text}, '')"


def _read_date(
    dialect: Dialect, attribute: Attribute, matches_empty: bool
) -> tuple[_Template, str]:
    """Return the template that makes a timestamp, and its argument: a native date or ISO text."""
    column = dialect.quote_identifier(attribute.name)
    notation = attribute.notation
    if notation is None:
        return "native", column
    text = dialect.apply_template("date_text", column)
    matches = [_ISO_FORMAT.fullmatch(date_format) for date_format in get_date_formats(notation)]
    iso_matches = [match for match in matches if match and not notation.is_unpadded]
    if notation.is_full_width or len(iso_matches) < len(matches):
        return "timestamp", _convert_to_iso(dialect, f"TRIM({text})", attribute.name, notation)

    has_t_separator = any(match["separator"] == "T" for match in iso_matches)
    has_zone = any(match["zone"] for match in iso_matches)
    if not (has_t_separator or has_zone or notation.is_text):
        if attribute.has_missing or (matches_empty and dialect.name in (None, "sqlite", "tsql")):
            return "native", f"CASE WHEN {text} <> '' THEN {column} END"
        return "native", column
    if has_zone and dialect.name == "spark":
        text = dialect.apply_template("instant_text", column)
    if notation.is_text:
        text = f"CASE {_format_iso_branch(dialect, f'TRIM({text})', notation)} END"
    else:
        text = f"NULLIF({text}, '')"
    if has_zone:
        return "zoned", text
    return "timestamp", f"REPLACE({text}, 'T', ' ')" if has_t_separator else text


def _convert_to_iso(dialect: Dialect, text: str, name: str, notation: Notation) -> str:
    """Return a CASE that converts `text`, from the column `name`, to ISO 8601."""
    date_formats = get_date_formats(notation)
    if notation.is_time_of_day:
        date_formats.append("%H:%M:%S")  # The format of a native TIME.
        if dialect.name == "tsql":
            date_formats.append("%H:%M:%S.%f")
    all_layouts = (
        layout
        for date_format in dict.fromkeys(date_formats)
        for layout in _generate_layouts(dialect, text, date_format, notation)
    )
    layouts = list(islice(all_layouts, _MAX_LAYOUTS + 1))
    is_unsupported = _UNSUPPORTED_FORMAT.search("\n".join(date_formats))
    if is_unsupported or notation.is_full_width or len(layouts) > _MAX_LAYOUTS:
        description = "as " + " or ".join(date_formats)
        if notation.is_full_width:
            description = "in full-width digits"
        raise ValueError(
            f"SQL cannot read the dates in {name!r}, which are written {description}. Write them "
            "as 2025-03-31 and fit again, or export to Python."
        )
    # The pattern with the most literal characters is the most specific, so it comes first.
    layouts.sort(key=lambda layout: layout.pattern.count("_") - len(layout.pattern))
    branches = []
    for pattern, fields in layouts:
        month = fields.get("m") if notation.has_invalid_values else None
        iso_text = _format_iso(dialect, fields, notation.first_year)
        branches.append(_format_branch(dialect, text, pattern, month, iso_text))
    branches.append(_format_iso_branch(dialect, text, notation))  # For a native date.
    return "\n        ".join(["CASE", *branches]) + " END"


def _format_iso_branch(dialect: Dialect, text: str, notation: Notation) -> str:
    month = [dialect.render("SUBSTR({0}, 6, 2)", text)] if notation.has_invalid_values else None
    return _format_branch(dialect, text, "____-__-__%", month, text)


def _format_branch(
    dialect: Dialect, text: str, pattern: str, month: list[str] | None, result: str
) -> str:
    """Return a WHEN for `pattern`. A check of `month` rejects sentinels such as 99/99/9999."""
    condition = f"{text} LIKE {dialect.format_literal(pattern)}"
    if month:
        condition += f" AND {_concatenate(dialect, month)} BETWEEN '01' AND '12'"
    return f"WHEN {condition} THEN {result}"


def _generate_layouts(
    dialect: Dialect, text: str, date_format: str, notation: Notation
) -> Iterator[_Layout]:
    """Yield a layout for each combination of field widths that `date_format` can have."""
    tokens = re.findall("%.|.", date_format)
    codes = [token[1:] for token in tokens]  # A literal character has an empty code.
    width_options = [
        [2, 1]
        if notation.is_unpadded and code in _UNPADDED_FIELDS
        else [_FIELD_WIDTHS.get(code, 1)]
        for code in codes
    ]
    for widths in product(*width_options):
        pattern = ""
        fields = {}
        for token, code, width in zip(tokens, codes, widths, strict=True):
            if not code:
                pattern += token
                continue
            field = dialect.render("SUBSTR({0}, {1}, {2})", text, len(pattern) + 1, width)
            fields[code] = ["'0'", field] if width == 1 else [field]
            pattern += "%" if code == "f" else "_" * width
        yield _Layout(pattern, fields)


def _format_iso(dialect: Dialect, fields: _Fields, first_year: int) -> str:
    """Return SQL that concatenates `fields` in the order and format of ISO 8601."""
    fields = dict(fields)
    if "y" in fields:
        century = f"CASE WHEN {fields['y'][0]} < '{first_year % 100:02}' THEN '20' ELSE '19' END"
        fields["Y"] = [century, *fields["y"]]
    if "b" in fields:
        branches = " ".join(
            f"WHEN '{month.upper()}' THEN '{number:02}'"
            for number, month in enumerate(DATE_PART_NAMES["month"], 1)
        )
        fields["m"] = [f"CASE UPPER({fields['b'][0]}) {branches} END"]
    if "I" in fields:  # Adding 100 and dropping the first digit pads the hour with a zero.
        offset = f"CASE UPPER({fields['p'][0]}) WHEN 'AM' THEN 100 WHEN 'PM' THEN 112 END"
        template = "SUBSTR(CAST(CAST({0} AS INTEGER) % 12 + {1} AS TEXT), 2, 2)"
        fields["H"] = [dialect.render(template, fields["I"][-1], offset)]
    strings = list(fields.get("Y", ["'1970'"]))
    for separator, code in _ISO_FIELDS:
        if code in fields or separator == "-":
            strings += [f"'{separator}'", *fields.get(code, ["'01'"])]
    return _concatenate(dialect, strings)


def _concatenate(dialect: Dialect, strings: list[str]) -> str:
    template = " || ".join(f"{{{index}}}" for index in range(len(strings)))
    return dialect.render(template, *strings)
