"""Read a row in exported Python as a model reads it, from typed values or a file's raw text."""

import inspect
import re
from collections.abc import Collection, Mapping
from typing import Any

from evolvent.datasets.inference.date_parts import DATE_PART_NAMES
from evolvent.datasets.inference.schema import Attribute, TableSchema
from evolvent.datasets.notation import DEFAULT_FIRST_YEAR, Notation

from . import python_readers
from .formats import (
    get_alternative_spellings,
    get_ambiguous_separators,
    get_date_formats,
    get_numeric_spellings,
    get_replacements,
)

_ISO_FORMAT = re.compile(r"%Y-%m-%d(?:[ T]%H:%M(?::%S(?:[.,]%f)?)?(?:Z|%z)?)?")
_MISSING_PERCENT_SIGN = "^[^%]*[1-9][^%]*$"


def format_row_parser(
    schema: TableSchema, referenced_values: Mapping[str, Collection[str]]
) -> list[str]:
    """Return the code that replaces the variable ``row`` with a dict of parsed values.

    Each value becomes a float, a bool, a string, a naive `datetime` in UTC, or None if missing.

    Parameters
    ----------
    schema : TableSchema
    referenced_values : mapping
        For each attribute that the model reads, the categories that it names.

    Returns
    -------
    list of str
        Unindented blocks of code: imports, function definitions, and then statements.
    """
    if not referenced_values:
        return []
    columns = [schema[name] for name in schema.get_source_columns(referenced_values)]
    calls = {column.name: _format_reader_call(column) for column in columns}
    readers = sorted({call.partition("(")[0] for call in calls.values()})
    blocks = [_get_reader_source(reader) for reader in ["is_missing", *readers]]
    if any(column.kind == "date" for column in columns):
        blocks.insert(0, "from datetime import datetime")

    lines = ["row = {", *(f"    {name!r}: {call}," for name, call in calls.items()), "}"]
    for name, values in referenced_values.items():
        attribute = schema[name]
        item = f"row[{name!r}]"
        if attribute.source:
            lines.append(f"{item} = {_format_date_part(attribute)}")
        elif attribute.kind == "category":
            aliases = _get_category_aliases(attribute, values)
            if aliases:
                lines.append(f"{item} = {aliases}.get({item}, {item})")
    return [*blocks, "\n".join(lines)]


def _get_reader_source(name: str) -> str:
    """Return the source of the reader `name` without annotations, which would need an import."""
    signature, body = inspect.getsource(getattr(python_readers, name)).split(":\n", 1)
    signature = re.sub(r": \w+| -> \w+", "", signature).replace(" = ", "=")
    return f"{signature}:\n{body.rstrip()}"


def _format_reader_call(attribute: Attribute) -> str:
    """Return a call of the simplest reader that supports the format of `attribute`."""
    notation = attribute.notation or Notation()
    is_irregular = notation.has_invalid_values or notation.is_full_width
    is_formatted = bool(notation.negatives or get_replacements(notation))
    date_formats = get_date_formats(notation)
    is_iso = not notation.is_unpadded and all(map(_ISO_FORMAT.fullmatch, date_formats))

    reader = f"read_{attribute.kind}"
    options: dict[str, Any] = {}
    if notation.is_duration:
        reader = "parse_hours"
    elif attribute.kind == "number" and (is_irregular or is_formatted):
        reader = "parse_number"
        options["replacements"] = get_replacements(notation)
        if notation.has_invalid_values:
            options["invalid"] = _make_invalid_number_pattern(notation)
    elif attribute.kind == "date" and (is_irregular or not is_iso):
        reader = "parse_date"
        abbreviated = (text.replace("%B", "%b").replace("%A", "%a") for text in date_formats)
        options["formats"] = list(dict.fromkeys(abbreviated))
        if notation.first_year != DEFAULT_FIRST_YEAR:
            options["first_year"] = notation.first_year
    if reader in ("parse_date", "parse_hours") and notation.has_invalid_values:
        options["is_strict"] = False
    if notation.na_values or (attribute.kind == "category" and attribute.notation):
        options["na_values"] = ["", *notation.na_values]
    arguments = "".join(f", {name}={value!r}" for name, value in options.items())
    return f"{reader}(row[{attribute.name!r}]{arguments})"


def _make_invalid_number_pattern(notation: Notation) -> str:
    patterns = [rf"[{separator}]\d\d?$" for separator in get_ambiguous_separators(notation)]
    if notation.unit == "%":
        patterns.append(_MISSING_PERCENT_SIGN)
    return "|".join(patterns)


def _get_category_aliases(attribute: Attribute, values: Collection[str]) -> dict[str, str]:
    """Return a map to `values` from the file's other spellings, and from 7 to a code like 007."""
    if attribute.notation is None:
        return {}
    return get_numeric_spellings(attribute, values) | get_alternative_spellings(attribute, values)


def _format_date_part(attribute: Attribute) -> str:
    assert attribute.source is not None
    column, part = attribute.source
    date = f"row[{column!r}]"
    if part == "hour":
        return f"{date} and float({date}.hour)"
    index = f"{date}.weekday()" if part == "weekday" else f"{date}.month - 1"
    return f"{date} and {DATE_PART_NAMES[part]}[{index}]"
