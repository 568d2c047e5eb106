"""Read ARFF files as Weka does.

SciPy's reader has no strings or sparse rows. liac-arff truncates the fractions of an integer
attribute, and rejects dates, ranges, weights and any separator but a comma.
"""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import pandas as pd

from ..layout import CellGrid
from ..messages import Notes
from .errors import check_cell_count

ARFF_PATTERN = re.compile(r"(?:\s++|%.*+)*+@relation\s", re.IGNORECASE)
"""Matches the start of an ARFF file."""
_WEIGHT_COLUMN = "instance weight"
_MAX_CELLS = 100_000_000
# A comment, a quoted or bare value, or one character of punctuation. Commas are white space.
_TOKEN_PATTERN = re.compile(
    r"""%.*|'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|[^\0- ,%'"{}]+|[{}'"]""",
)
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_DEFAULT_DATE_FORMAT = "yyyy-MM-dd'T'HH:mm:ss"
_DATE_DIRECTIVES = {
    **{"yy": "%y", "y": "%Y", "MMMM": "%B", "MMM": "%b", "M": "%m", "d": "%d", "D": "%j"},
    **{"EEEE": "%A", "E": "%a", "H": "%H", "h": "%I", "m": "%M", "s": "%S", "S": "%f"},
    **{"a": "%p", "z": "%Z", "Z": "%z", "X": "%z"},
}
"""The `strptime` directive for a run of letters in Java's SimpleDateFormat, or for its first."""
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class _Attribute:
    """A declared column. `default` is its value where a sparse row omits it."""

    name: str
    kind: str
    default: Any
    categories: frozenset[str] = frozenset()
    date_format: str = ""

    def parse_value(self, token: str) -> Any:
        """Return the value of `token`, or None if it is missing."""
        if token == "?":
            return None
        text = _unquote(token)
        try:
            if self.kind == "numeric":
                return float(text)
            if self.kind == "date":
                timestamp = datetime.strptime(text, self.date_format)
                return timestamp.replace(tzinfo=timestamp.tzinfo or UTC).astimezone(UTC)
            if self.kind == "string" or text in self.categories:
                return text
        except ValueError, OverflowError, re.PatternError:
            pass
        raise ValueError(f"{text[:40]!r} is invalid for the {self.kind} attribute {self.name!r}")


def read_arff(text: str, notes: Notes) -> CellGrid:
    """Return the cells of the ARFF file `text`. Any instance weights are a last column."""
    attributes: list[_Attribute] = []
    rows = []
    weights = []
    is_in_data = False
    for line_number, tokens in _iterate_lines(text):
        keyword = tokens[0].lower()
        try:
            if "'" in tokens or '"' in tokens:
                raise ValueError("a quote is never closed")
            if is_in_data:
                has_weight = len(tokens) > 3 and tokens[-3] == "{" and tokens[-1] == "}"
                rows.append(_parse_row(tokens[:-3] if has_weight else tokens, attributes))
                weights.append(float(tokens[-2]) if has_weight else 1.0)
            elif keyword == "@attribute":
                attributes.append(_parse_attribute(tokens[1:]))
            elif keyword == "@data" and attributes:
                is_in_data = True
            elif keyword != "@relation":
                raise ValueError(f"expected @attribute, not {tokens[0][:40]!r}")
        except ValueError as error:
            raise ValueError(f"The ARFF file is invalid at line {line_number}: {error}.") from None
        check_cell_count(len(rows) * len(attributes), _MAX_CELLS)

    names = [attribute.name for attribute in attributes]
    header_placeholder = [None] * len(names)
    cells = pd.DataFrame([header_placeholder, *rows])
    for index, attribute in enumerate(attributes):
        if attribute.kind == "nominal":
            cells[index] = cells[index].astype("category")
        elif attribute.kind == "date":
            cells[index] = pd.to_datetime(cells[index], utc=True).dt.tz_localize(None)
    if all(weight == 1 for weight in weights):
        return CellGrid([names], cells, has_schema=True)
    notes.add(
        f"Did not use the rows' weights. To read them as a column, pass "
        f"numbers=[{_WEIGHT_COLUMN!r}], and name that column in weight=."
    )
    cells[len(names)] = [None, *weights]
    return CellGrid([[*names, _WEIGHT_COLUMN]], cells, has_schema=True, has_weights=True)


def _iterate_lines(text: str) -> Iterator[tuple[int, list[str]]]:
    """Yield the number and the tokens of each line that has any, without its comment."""
    for line_number, line in enumerate(io.StringIO(text, newline=None), 1):
        tokens = _TOKEN_PATTERN.findall(line)
        if tokens and tokens[-1].startswith("%"):
            tokens.pop()
        if tokens:
            yield line_number, tokens


def _unquote(token: str) -> str:
    if token[0] not in "'\"":
        return token
    return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), token[1:-1])


def _parse_attribute(tokens: list[str]) -> _Attribute:
    """Return the attribute that the `tokens` after ``@attribute`` declare."""
    if len(tokens) < 2:
        raise ValueError("an attribute needs a name and a type")
    name, type_name, *arguments = map(_unquote, tokens)
    match type_name.lower():
        case "numeric" | "real" | "integer":  # Weka ignores a range after the type.
            return _Attribute(name, "numeric", 0.0)
        case "string":
            return _Attribute(name, "string", None)
        case "date":
            date_format = _convert_date_format(arguments[0] if arguments else _DEFAULT_DATE_FORMAT)
            return _Attribute(name, "date", _EPOCH, date_format=date_format)
        case "{" if "}" in tokens[2:]:
            categories = arguments[: tokens.index("}", 2) - 2]
            return _Attribute(name, "nominal", next(iter(categories), None), frozenset(categories))
    raise ValueError(f"the type of {name!r} must be numeric, string, date or a list in braces")


def _convert_date_format(java_format: str) -> str:
    """Return the `strptime` equivalent of a SimpleDateFormat pattern."""

    def convert_field(match: re.Match[str]) -> str:
        if match[1] is not None:
            return match[1] or "'"
        directive = _DATE_DIRECTIVES.get(match[0], _DATE_DIRECTIVES.get(match[2]))
        if directive is None:
            raise ValueError(f"{match[0]!r} in the date format {java_format!r} is not supported")
        return directive

    return re.sub(r"'([^']*)'|([A-Za-z])\2*", convert_field, java_format.replace("%", "%%"))


def _parse_row(tokens: list[str], attributes: list[_Attribute]) -> list[Any]:
    """Return the values of a dense row, or of a sparse one such as ``{0 yes, 3 1.5}``."""
    if tokens[0] != "{":
        if len(tokens) != len(attributes):
            raise ValueError(f"expected {len(attributes)} values, not {len(tokens)}")
        return list(map(_Attribute.parse_value, attributes, tokens, strict=True))
    if tokens[-1] != "}" or len(tokens) % 2:
        raise ValueError("a sparse row needs pairs of an index and a value, in braces")
    row = [attribute.default for attribute in attributes]
    for index_text, token in zip(tokens[1:-1:2], tokens[2:-1:2], strict=True):
        if not (index_text.isdecimal() and int(index_text) < len(attributes)):
            raise ValueError(f"{index_text[:40]!r} is not the index of an attribute")
        row[int(index_text)] = attributes[int(index_text)].parse_value(token)
    return row
