"""Detect the field delimiter of a CSV file."""

import re
from collections import Counter
from collections.abc import Collection

from .layout import HEAD_ROW_COUNT
from .names import fold_name
from .numerals import is_numeral

_DELIMITERS = ",;\t|"
_SAMPLE_CHARACTERS = 50_000
_MAX_SCORED_CELLS = 1_000
_QUOTED_CELL_PATTERN = re.compile(r'(?<![^,;\t|\r\n ])"(?:[^"]|"")*+"')


def detect_delimiter(prefix: str, expected_names: Collection[str]) -> str:
    """Return the delimiter of a file: a comma, semicolon, tab or bar, or " " for runs of spaces.

    Of several that occur in most lines, the one that isolates an expected name wins, then the one
    with the most rows of equal width, then the one that leaves the smallest fraction of text cells
    with another delimiter in them, then the one with the largest fraction of numeric cells.

    Parameters
    ----------
    prefix : str
        The start of the file.
    expected_names : collection of str
        Names that the header is likely to have.
    """
    unquoted = _QUOTED_CELL_PATTERN.sub("x", prefix[:_SAMPLE_CHARACTERS])
    lines = [line for line in unquoted.splitlines() if line.strip()][:HEAD_ROW_COUNT]
    if not lines or list(expected_names) == [lines[0].strip()]:  # The file has one column.
        return next((delimiter for delimiter in _DELIMITERS if delimiter not in unquoted), ",")

    # The second half of the lines, and at least the last three, are below any titles.
    body = lines[max(min(len(lines) - 3, len(lines) // 2), 0) :]
    candidates = [
        delimiter
        for delimiter in _DELIMITERS
        if 2 * sum(delimiter in line for line in body) > len(body)
    ]
    if candidates in ([], ["\t"]) and _is_space_delimited(lines, has_tabs=bool(candidates)):
        return " "
    if len(candidates) > 1:
        expected_keys = set(map(fold_name, expected_names))
        candidates = [
            delimiter for delimiter in candidates if _has_cell(lines, delimiter, expected_keys)
        ] or candidates
    if len(candidates) > 1:
        return max(candidates, key=lambda delimiter: _score_delimiter(lines, delimiter))
    return candidates[0] if candidates else ","


def _score_delimiter(lines: list[str], delimiter: str) -> tuple[float, ...]:
    """Return a sort key for how well `delimiter` splits `lines`, at least one of which has it."""
    rows = [line.split(delimiter) for line in lines if delimiter in line]
    equal_width_count = max(Counter(map(len, rows)).values())
    # In "1,<tab>2" the tab is padding: splitting there leaves the true delimiter on each cell.
    is_padding = all(cell.endswith(tuple(_DELIMITERS)) for row in rows for cell in row[:-1])
    cells = [cell.strip() for row in rows for cell in row][-_MAX_SCORED_CELLS:]
    numeral_count = sum(map(is_numeral, cells))
    unsplit_count = sum(
        not is_numeral(cell) and any(other in cell for other in _DELIMITERS) for cell in cells
    )
    # A comma loses a full tie, since it is the likeliest to occur inside text.
    return (
        equal_width_count,
        not is_padding,
        -unsplit_count / len(cells),
        numeral_count / len(cells),
        delimiter != ",",
    )


def _is_space_delimited(lines: list[str], has_tabs: bool) -> bool:
    rows = [line.split() for line in lines[len(lines) // 2 :]]
    column_count = len(rows[0])
    if column_count <= 1 or any(len(row) != column_count for row in rows):
        return False
    # Names and dates contain spaces too, so aligned columns or numbers are required.
    alignment_pattern = r"(?<!\S)[-\d.]+  +[-\d.]+\s" if has_tabs else r"\S  +\S"
    if re.search(alignment_pattern, lines[-1][:200]):
        return True
    return not has_tabs and len(lines[0].split()) == column_count and any(map(is_numeral, rows[0]))


def _has_cell(lines: list[str], delimiter: str, keys: set[str]) -> bool:
    """Return whether splitting `lines` at `delimiter` yields a cell that folds to one of `keys`."""
    cells = (cell for line in lines if delimiter in line for cell in line.split(delimiter))
    return bool(keys) and not keys.isdisjoint(map(fold_name, cells))
