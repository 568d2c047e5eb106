"""Find the header among a file's first rows."""

import re
from collections import Counter
from collections.abc import Collection
from functools import lru_cache
from itertools import groupby, zip_longest

import numpy as np

from .cells import FORMULA_ERRORS, NA_TOKENS, normalize_cell
from .dates import infer_date_format
from .names import fold_name
from .numerals import CURRENCY, MEASUREMENT_UNIT, is_numeral

type TextRows = list[list[str]]
type CellRange = tuple[tuple[int, int], tuple[int, int]]
"""The row and column indices of the first and the last cell of a rectangle."""

_MIN_SAMPLE_ROWS = 5
_KIND_SAMPLE_SIZE = 10
_YEAR_PATTERN = re.compile(r"(1[89]|20)\d\d")
_THOUSANDS_PATTERN = re.compile(r"(1\s|')?000")
_MIN_SIZE_RATIO = 4
_UNIT_PATTERN = re.compile(rf"[(\[].*[)\]]|{CURRENCY}|{MEASUREMENT_UNIT}")


def find_header(rows: TextRows, expected_names: Collection[str], header: bool | None) -> int:
    """Return the index of the header in `rows`, or of the first data row if `header` is False.

    Parameters
    ----------
    rows : list of list of str
        The file's first rows, with stripped cells.
    expected_names : collection of str
        Names that the header is likely to have.
    header : bool or None
        Whether the file has a header. With None, a file that seems to have none raises ValueError.
    """
    first_index = _find_first_table_row(rows, has_header=header is not False)
    if header is False:
        return first_index
    expected_keys = set(map(fold_name, expected_names))
    first_index = _skip_summary_table(rows, first_index, expected_keys)
    if expected_keys and expected_keys.isdisjoint(map(fold_name, rows[first_index])):
        for index, row in enumerate(rows):
            if _count_filled_cells(row) <= 1 or expected_keys.isdisjoint(map(fold_name, row)):
                continue
            if _is_name_row(row, rows[index + 1 :]):
                return index
    if header is None and _is_data_row(rows[first_index], rows[first_index + 1 :], expected_keys):
        raise ValueError(
            f"The file seems to have no header: row {first_index + 1} holds data like the rows "
            "below it. Pass header=False to name the columns 'column 1', 'column 2' and so on, "
            "or header=True if that row is the header."
        )
    return first_index


def is_secondary_header(row: list[str], rows_below: TextRows) -> bool:
    """Return whether `row`, above `rows_below`, holds units or a survey's response types."""
    if row[:1] == [""]:
        row = ["thousands" if _THOUSANDS_PATTERN.fullmatch(cell) else cell for cell in row]
    cells_and_columns = [
        (cell, _get_present_cells(rows_below, index))
        for index, cell in enumerate(row)
        if cell not in NA_TOKENS
    ]
    if not cells_and_columns:
        return "-" in row
    if _is_column_numbering(cells_and_columns):
        return True
    is_data = any(
        cell in column or infer_cell_kind(cell) or cell in FORMULA_ERRORS
        for cell, column in cells_and_columns
    )
    if is_data or len(rows_below) < 2:
        return False

    cell_count = len(cells_and_columns)
    above_parsed_columns = [cell for cell, column in cells_and_columns if infer_column_kind(column)]
    # A new word is anomalous above numbers or dates, and above a few recurring categories.
    anomaly_count = sum(
        bool(infer_column_kind(column)) or 0 < 3 * len(set(column)) <= len(column)
        for _, column in cells_and_columns
    )
    has_duplicates = len({cell for cell, _ in cells_and_columns}) < cell_count
    if anomaly_count > 1 and (above_parsed_columns or has_duplicates):
        return anomaly_count == cell_count or len(above_parsed_columns) > 1
    if not above_parsed_columns:
        return False
    return cell_count == 1 < len(row) or any(map(_UNIT_PATTERN.fullmatch, above_parsed_columns))


@lru_cache(maxsize=4096)
def infer_cell_kind(cell: str) -> str:
    """Return "number" or "date" if the text `cell` has that format, or else ""."""
    text = normalize_cell(cell)
    if is_numeral(text):
        return "number"
    return "date" if infer_date_format(text) else ""


def infer_column_kind(cells: list[str]) -> str:
    """Return the most frequent `infer_cell_kind` among the first `cells`."""
    kind_counts = Counter(map(infer_cell_kind, cells[:_KIND_SAMPLE_SIZE]))
    return max(kind_counts, key=kind_counts.__getitem__, default="")


def is_period(cell: str) -> bool:
    """Return whether `cell` is a year or a date."""
    return bool(_YEAR_PATTERN.fullmatch(cell)) or infer_cell_kind(cell) == "date"


def has_row_names(header: list[str], rows_below: TextRows) -> bool:
    """Return whether each row starts with its number and `header` omits it, as R writes a table."""
    rows = list(filter(any, rows_below))
    return (
        len(rows) > 2
        and all(
            len(row) == len(header) + 1 and row[0] == str(number)
            for number, row in enumerate(rows, 1)
        )
        and any(row[-1] for row in rows)
    )


def _is_column_numbering(cells_and_columns: list[tuple[str, list[str]]]) -> bool:
    """Return whether the cells count from 1, as in official tables.

    They must be in brackets, or above text, or follow an "A" that is above longer labels.
    """
    first_cell, first_column = cells_and_columns[0]
    has_letter = first_cell in ("A", "А") and min(map(len, first_column), default=0) > 1
    cells_and_columns = cells_and_columns[has_letter:]
    numbers = [cell.strip("()[]") for cell, _ in cells_and_columns]
    if len(numbers) < 3 or numbers != [str(index + 1) for index in range(len(numbers))]:
        return False
    is_above_text = any(
        column and not any(map(infer_cell_kind, column)) for _, column in cells_and_columns
    )
    return has_letter or is_above_text or all(cell[0] in "([" for cell, _ in cells_and_columns)


def _count_filled_cells(row: list[str]) -> int:
    return len(row) - row.count("")


def _get_present_cells(rows: TextRows, column_index: int) -> list[str]:
    cells = [row[column_index] for row in rows if column_index < len(row)]
    return [cell for cell in cells if cell not in NA_TOKENS]


def _find_first_table_row(rows: TextRows, has_header: bool) -> int:
    """Return the index of the first row below any titles.

    A title fills few cells, whereas a header has at most a few empty ones.
    """
    filled_counts = list(map(_count_filled_cells, rows))
    rows_and_counts = list(zip(rows, filled_counts, strict=True))
    width_counts = Counter(len(row) for row, count in rows_and_counts if count > 1)
    if not width_counts:
        return _find_single_column_header(rows) if has_header else filled_counts.index(1)
    if not has_header:
        return next(
            index
            for index, (row, count) in enumerate(rows_and_counts)
            if count > 1 or any(map(infer_cell_kind, row))
        )

    # Of equally frequent widths, the table's is the one that appears last.
    table_width = max(reversed(width_counts), key=width_counts.__getitem__)
    max_filled = max(count for row, count in rows_and_counts if len(row) == table_width)
    first_index = next(
        index
        for index, (row, count) in enumerate(rows_and_counts)
        if count > max_filled / 2
        or _has_index_column(row)
        or (count > 1 and _are_complementary(rows[index : index + 2], max_filled))
    )
    full_index = next(index for index, count in enumerate(filled_counts) if count >= max_filled)
    # A title with commas can be wider than the table, whose own names are then above numbers.
    exact_index = filled_counts.index(max_filled)
    if exact_index > full_index and len(rows[full_index]) > table_width:
        below = rows[exact_index + 1 :]
        has_values = any(
            infer_column_kind(_get_present_cells(below, i)) for i in range(table_width)
        )
        if has_values and not any(map(infer_cell_kind, rows[exact_index])):
            full_index = exact_index
    next_index = next(
        (index for index in range(full_index + 1, len(rows)) if filled_counts[index]), full_index
    )
    # A title such as "March 3, 2024" can be as wide as a narrow table, but an empty row follows it.
    is_title = (
        next_index > full_index + 1
        and any(map(infer_cell_kind, rows[full_index]))
        and filled_counts[next_index] >= max_filled
    )
    if is_title and _is_name_row(rows[next_index], rows[next_index + 1 :]):
        return next_index
    if _has_index_column(rows[first_index]):
        return first_index
    return full_index if _is_name_row(rows[full_index], rows[full_index + 1 :]) else first_index


def _are_complementary(rows: TextRows, column_count: int) -> bool:
    """Return whether `rows` fill `column_count` columns, though none fills more than half."""
    filled_count = sum(map(any, zip_longest(*rows)))
    return filled_count >= column_count >= 2 * max(map(_count_filled_cells, rows))


def _skip_summary_table(rows: TextRows, header_index: int, expected_keys: set[str]) -> int:
    """Return `header_index`, or that of the next table if it is several times as long."""
    runs = groupby(range(header_index, len(rows)), lambda index: any(rows[index]))
    tables = [list(indices) for is_filled, indices in runs if is_filled]
    tables = [[i for i in table if _count_filled_cells(rows[i]) > 1] for table in tables]
    tables = list(filter(None, tables))
    if len(tables) < 2 or not 1 < len(tables[0]) <= len(tables[1]) / _MIN_SIZE_RATIO:
        return header_index
    names, *body = (rows[index] for index in tables[1])
    names_above_values = {
        name
        for index, name in enumerate(names)
        if name not in NA_TOKENS and infer_column_kind(_get_present_cells(body, index))
    }
    is_header = len(names_above_values) > 1 and _is_name_row(names, body)
    keys, first_keys = ({*map(fold_name, row)} for row in (names, rows[header_index]))
    is_other = keys != first_keys and first_keys & expected_keys <= keys
    return (
        tables[1][0] if is_header and is_other and not any(map(is_period, names)) else header_index
    )


def _find_single_column_header(rows: TextRows) -> int:
    """Return the index of the first row, unless it is a title above a name and its values."""
    indices, cells = zip(
        *((i, "".join(row)) for i, row in enumerate(rows) if any(row)), strict=True
    )
    is_title = len(cells) > 2 and indices[1] > indices[0] + 1 and indices[2] == indices[1] + 1
    is_name = is_title and cells[1] not in NA_TOKENS and not infer_cell_kind(cells[1])
    return int(indices[1] if is_name and infer_column_kind(list(cells[2:])) else indices[0])


def _has_index_column(row: list[str]) -> bool:
    """Return whether only the first cell is empty, as in a header that pandas or R writes."""
    return len(row) > 1 and not row[0] and all(row[1:])


def _is_name_row(row: list[str], rows_below: TextRows) -> bool:
    """Return whether no cell of `row` is a number or recurs in its column."""
    columns = zip_longest(*(other for other in rows_below if other != row))
    return bool(rows_below) and not any(
        is_numeral(cell) or cell in column
        for cell, column in zip_longest(row, columns, fillvalue=())
        if cell and cell not in NA_TOKENS
    )


def _is_data_row(row: list[str], rows_below: TextRows, expected_keys: set[str]) -> bool:
    """Return whether each cell of `row` resembles those below it."""
    other_rows = [other for other in rows_below if other != row and any(other)]
    parsed_cells = []
    is_recurring = []
    for index, cell in enumerate(row):
        if cell in NA_TOKENS:
            continue
        column = _get_present_cells(other_rows, index)
        kind = infer_cell_kind(cell)
        if column and kind != infer_column_kind(column):
            return False
        if kind:
            parsed_cells.append(cell)
            continue
        is_expected_name = fold_name(cell) in expected_keys and cell not in column
        if is_expected_name and len(column) >= _MIN_SAMPLE_ROWS:
            return False
        is_recurring.append(cell in column)
    if parsed_cells:
        return any(is_recurring) or not _is_numeric_header(parsed_cells)
    has_enough_data = len(other_rows) >= _MIN_SAMPLE_ROWS and len(is_recurring) > 1
    return has_enough_data and 2 * sum(is_recurring) > len(is_recurring)


def _is_numeric_header(cells: list[str]) -> bool:
    """Return whether `cells` are plausible names: an increasing sequence, or sorted years."""
    if not all(re.fullmatch(r"\d{1,9}(\.\d+)?", cell) for cell in cells):
        return False
    if all(map(_YEAR_PATTERN.fullmatch, cells)):
        years = list(dict.fromkeys(cells))  # They recur in a header of two levels.
        is_cycle = len(years) > 1 and sorted(cells) == sorted(years * (len(cells) // len(years)))
        return (is_cycle or years == cells) and sorted(years) in (years, years[::-1])
    steps = np.diff(np.array(cells, float))
    if len(cells) <= 2:
        return cells in (["0"], ["0", "1"], ["1", "2"])
    return bool((steps > 0).all() and (len(steps) > 4 or np.allclose(steps, steps[0])))
