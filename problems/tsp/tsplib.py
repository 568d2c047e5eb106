"""Read symmetric travelling-salesman instances in the format of Reinelt's TSPLIB 95."""

import gzip
import io
import re
import zlib
from typing import Any, NamedTuple

import numpy as np

from evolvent.ga.genomes import Floats

MAX_CITIES = 100_000
MAX_MATRIX_CITIES = 5_000
MAX_BYTES = 250_000_000
MAX_LINES = 3_000_000

_AXIS_COUNTS = {"EUC_2D": 2, "EUC_3D": 3, "CEIL_2D": 2, "ATT": 2, "GEO": 2}
# For each layout, whether it fills the upper triangle row by row, and whether with the diagonal.
# In a symmetric matrix, one triangle by columns is the other by rows.
_TRIANGLES = {
    "UPPER_ROW": (True, False),
    "LOWER_ROW": (False, False),
    "UPPER_DIAG_ROW": (True, True),
    "LOWER_DIAG_ROW": (False, True),
    "UPPER_COL": (False, False),
    "LOWER_COL": (True, False),
    "UPPER_DIAG_COL": (False, True),
    "LOWER_DIAG_COL": (True, True),
}
_SECTIONS = "NODE_COORD_SECTION", "EDGE_WEIGHT_SECTION", "DISPLAY_DATA_SECTION"
_KEYWORD = re.compile(r"([A-Za-z_]+)\s*:\s*(.*)|(\w+_SECTION|EOF)", re.IGNORECASE)

NumberedLines = list[tuple[int, str]]


class Instance(NamedTuple):
    """The contents of a TSPLIB file. `positions` are only for plotting a matrix's cities."""

    name: str
    metric: str
    table: Floats
    positions: Floats | None


def read_text(file: io.BufferedReader) -> str:
    """Return the text of the binary `file`, decompressing it if it is gzipped."""
    source = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
    try:
        data = source.read(MAX_BYTES + 1)
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise ValueError(f"The gzipped file is corrupt or truncated: {error}.") from None
    if len(data) > MAX_BYTES:
        raise ValueError(f"The file exceeds the limit of {MAX_BYTES // 10**6} MB of text.")
    return data.decode("utf-8-sig", errors="replace")


def parse(text: str) -> Instance:
    """Return the instance in `text`, or raise `ValueError` naming what is invalid."""
    header, sections = _split_sections(text)
    problem_type = header.get("TYPE", "TSP").upper().split(" ")[0]
    if problem_type != "TSP":
        raise ValueError(
            f"TYPE is {problem_type[:40]!r}, and only the symmetric 'TSP' can be read."
        )
    for section in sorted(sections.keys() - set(_SECTIONS)):
        raise ValueError(f"{section[:40]} cannot be read. Only {', '.join(_SECTIONS)} can.")
    metric = _parse_choice(header, "EDGE_WEIGHT_TYPE", [*_AXIS_COUNTS, "EXPLICIT"])
    city_count = _parse_dimension(header, MAX_MATRIX_CITIES if metric == "EXPLICIT" else MAX_CITIES)
    required_section = "EDGE_WEIGHT_SECTION" if metric == "EXPLICIT" else "NODE_COORD_SECTION"
    if required_section not in sections:
        raise ValueError(f"The file has no {required_section}, which {metric} needs.")
    name = header.get("NAME", "")
    if metric != "EXPLICIT":
        return Instance(
            name,
            metric,
            _parse_coordinates(sections[required_section], city_count, _AXIS_COUNTS[metric]),
            None,
        )
    layout = _parse_choice(header, "EDGE_WEIGHT_FORMAT", ["FULL_MATRIX", *_TRIANGLES])
    display_lines = sections.get("DISPLAY_DATA_SECTION") or sections.get("NODE_COORD_SECTION")
    positions = _parse_coordinates(display_lines, city_count, 2) if display_lines else None
    return Instance(
        name, "matrix", _parse_matrix(sections[required_section], city_count, layout), positions
    )


def _split_sections(text: str) -> tuple[dict[str, str], dict[str, NumberedLines]]:
    header: dict[str, str] = {}
    sections: dict[str, NumberedLines] = {}
    if max(text.count("\n"), text.count("\r")) > MAX_LINES:
        raise ValueError(f"The file has more than the limit of {MAX_LINES:,} lines.")
    lines = None
    for line_number, line in enumerate(map(str.strip, re.split(r"\r\n?|\n", text)), 1):
        match = _KEYWORD.fullmatch(line)
        if match:
            key = (match[1] or match[3]).upper()
            if key == "EOF":
                break
            if key in sections or (key in header and key != "COMMENT"):
                raise ValueError(f"Line {line_number} repeats {key[:40]}.")
            if key.endswith("_SECTION"):
                lines = [(line_number, match[2])] if match[2] else []
                sections[key] = lines
            else:
                lines = None
                header[key] = match[2]
        elif line and lines is None:
            raise ValueError(f"Line {line_number} is not TSPLIB's 'KEYWORD: value': {line[:40]!r}.")
        elif line and lines is not None:
            lines.append((line_number, line))
    return header, sections


def _parse_choice(header: dict[str, str], key: str, choices: list[str]) -> str:
    value = header.get(key, "").upper()
    if value not in choices:
        problem = f"{key} {value[:40]} cannot be read" if value else f"The file has no {key}"
        raise ValueError(f"{problem}. It must be one of {', '.join(choices)}.")
    return value


def _parse_dimension(header: dict[str, str], limit: int) -> int:
    value = header.get("DIMENSION", "")
    if not re.fullmatch("[0-9]{1,18}", value) or not int(value):
        raise ValueError(f"DIMENSION must be the number of cities, not {value[:40]!r}.")
    if int(value) > limit:
        raise ValueError(f"DIMENSION is {int(value):,}, and the limit is {limit:,} cities.")
    return int(value)


def _parse_numbers(line_number: int, line: str, max_count: int) -> Any:
    """Return the numbers in `line`, reading at most `max_count` + 1 of them."""
    try:
        values = np.array(line.split(maxsplit=max_count + 1)[: max_count + 1], np.float64)
    except ValueError:
        values = np.array([np.nan])
    if not np.isfinite(values).all():
        raise ValueError(f"Line {line_number} has a value that is not a number: {line[:60]!r}.")
    return values


def _parse_coordinates(lines: NumberedLines, city_count: int, axis_count: int) -> Floats:
    table = np.full((city_count, axis_count), np.nan)
    for line_number, line in lines:
        city, *point = _parse_numbers(line_number, line, 1 + axis_count).tolist()
        if len(point) != axis_count:
            raise ValueError(
                f"Line {line_number} must be a city's number and {axis_count} coordinates."
            )
        if not (city.is_integer() and 1 <= city <= city_count):
            raise ValueError(
                f"Line {line_number}: the city number must be from 1 to {city_count}, not {city:g}."
            )
        if not np.isnan(table[int(city) - 1, 0]):
            raise ValueError(f"Line {line_number} repeats city {city:.0f}.")
        table[int(city) - 1] = point
    if len(lines) < city_count:
        raise ValueError(
            f"DIMENSION is {city_count}, but only {len(lines)} cities have coordinates."
        )
    return table


def _parse_matrix(lines: NumberedLines, city_count: int, layout: str) -> Floats:
    is_upper, has_diagonal = _TRIANGLES.get(layout, (False, False))
    if layout == "FULL_MATRIX":
        expected_count = city_count * city_count
    else:
        expected_count = city_count * (city_count - 1) // 2 + (city_count if has_diagonal else 0)
    parts = [np.empty(0)]
    count = 0
    for line_number, line in lines:
        if count <= expected_count:
            parts.append(_parse_numbers(line_number, line, expected_count))
            count += len(parts[-1])
    if count != expected_count:
        actual_count = "more" if count > expected_count else f"{count:,}"
        raise ValueError(
            f"{layout} for {city_count} cities has {expected_count:,} weights, "
            f"but the file has {actual_count}."
        )
    weights = np.concatenate(parts)
    if layout == "FULL_MATRIX":
        return weights.reshape(city_count, city_count)
    triangle = np.tri(city_count, k=0 if has_diagonal else -1, dtype=np.bool_)
    matrix = np.zeros((city_count, city_count))
    is_given = triangle.T if is_upper else triangle
    matrix[is_given] = weights
    return np.where(is_given, matrix, matrix.T)
