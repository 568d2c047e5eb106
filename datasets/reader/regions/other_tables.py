"""Find another table on the same sheet: below the first, or beside it."""

from collections.abc import Collection
from itertools import groupby, zip_longest

import numpy as np
import pandas as pd

from ..cells import NA_TOKENS
from ..header import TextRows, infer_cell_kind, infer_column_kind, is_period
from ..names import fold_name
from .profiles import SAMPLE_ROW_COUNT, ColumnProfile, iterate_text_rows, profile_column

_EXAMINED_GAP_COUNT = 10
"""The number of empty rows that are examined at each end of a table."""
_MIN_PROFILED_ROWS = 5


def find_table_below(rows: pd.DataFrame) -> int:
    """Return the number of the row that starts another table, after an empty row, or else 0.

    `rows` are the raw rows that are not empty, indexed by their row numbers.
    """
    gap_indices = (np.flatnonzero(np.diff(rows.index) > 1) + 1).tolist()
    examined = {*gap_indices[:_EXAMINED_GAP_COUNT], *gap_indices[-_EXAMINED_GAP_COUNT:]}
    for index in sorted(examined - {1}):
        # Weak evidence may only discard the smaller part.
        is_minor = index >= max(len(rows) - index, _MIN_PROFILED_ROWS)
        lower_rows = rows.iloc[index : index + SAMPLE_ROW_COUNT]
        header_index = _find_header_index(lower_rows)
        if header_index is None and not is_minor:
            continue
        above = rows.iloc[:index]
        columns = [profile_column(above, column_index) for column_index in range(rows.shape[1])]
        below = list(iterate_text_rows(lower_rows))
        if is_minor and all(_is_anomalous_row(row, columns) for row in below):
            return int(rows.index[index])
        if header_index is not None and _is_other_header(below, header_index, columns):
            return int(rows.index[index])
    return 0


def _find_header_index(rows: pd.DataFrame) -> int | None:
    """Return 0, or 1 below a title, if that one of the raw `rows` has only names, above data."""
    first_rows = list(iterate_text_rows(rows.iloc[:2]))
    index = int(sum(map(bool, first_rows[0])) == 1)
    if len(rows) < index + 2 or rows.index[index + 1] > rows.index[index] + 1:
        return None
    names = [text for text in first_rows[index] if text not in NA_TOKENS]
    numbers = [name for name in names if infer_cell_kind(name)]
    are_periods = len(numbers) != 1 and all(map(is_period, numbers))
    return index if len(names) > 1 and are_periods else None


def _is_other_header(rows: TextRows, header_index: int, columns: list[ColumnProfile]) -> bool:
    """Return whether ``rows[header_index]`` has new names above the numbers of `columns`.

    One such name may be an invalid value, so it needs a title, or a column that is unlike the first
    table's.
    """
    header = rows[header_index]
    body = rows[header_index + 1 :]
    if any(map(ColumnProfile.is_category, columns, header, strict=True)):
        return False
    names = {
        name
        for column, name in zip(columns, header, strict=True)
        if column.kind == "number" and name not in NA_TOKENS and name not in column.texts
        if not (is_period(name) and 2 * sum(map(is_period, column.texts)) > len(column.texts))
    }
    has_other_column = any(
        all(map(column.is_anomaly, cells)) for column, *cells in zip(columns, *body, strict=True)
    )
    if any(map(infer_cell_kind, names)):  # Years may be numbers like any other.
        return has_other_column and len(names) > 1
    return len(names) + header_index > 1 or (bool(names) and has_other_column)


def _is_anomalous_row(row: list[str], columns: list[ColumnProfile]) -> bool:
    """Return whether most cells of `row` are unlike their `columns`, and none is a category.

    New categories may be those of the next group of rows, so a number or date must differ too.
    """
    anomalous = [
        column for column, cell in zip(columns, row, strict=True) if column.is_anomaly(cell)
    ]
    if not any(column.kind for column in anomalous):
        return False
    filled_column_count = sum(bool(column.texts) for column in columns)
    has_category = any(map(ColumnProfile.is_category, columns, row, strict=True))
    return 2 * len(anomalous) > max(filled_column_count, 2) and not has_category


def find_side_columns(rows: TextRows, expected_names: Collection[str]) -> list[int]:
    """Return the indices of the columns of shorter tables, beyond an empty column of `rows`.

    A table that alone has one of `expected_names` is not returned.
    """
    columns = list(zip_longest(*rows, fillvalue=""))
    runs = groupby(range(len(columns)), lambda index: any(columns[index]))
    blocks = [list(indices) for is_filled, indices in runs if is_filled]
    if len(blocks) < 2:
        return []
    tables = [[row[block[0] : block[-1] + 1] for row in rows] for block in blocks]
    main_table = max(tables, key=lambda table: sum(bool(cell) for row in table for cell in row))
    absent_keys = set(map(fold_name, expected_names)) - _collect_keys(main_table)
    return [
        index
        for block, table in zip(blocks, tables, strict=True)
        if _is_side_table(table, main_table) and absent_keys.isdisjoint(_collect_keys(table))
        for index in block
    ]


def _collect_keys(table: TextRows) -> set[str]:
    return {fold_name(cell) for row in table for cell in row}


def _is_side_table(table: TextRows, main_table: TextRows) -> bool:
    """Return whether `table` ends early, and has its own row labels or its own first row."""
    indices = _find_dense_rows(table)
    main_indices = _find_dense_rows(main_table)
    if len(indices) < 2 or not main_indices:
        return False
    last_index = max(index for index, row in enumerate(table) if any(row))
    is_contiguous = 2 * len(indices) > last_index - indices[0] + 1
    ends_early = 3 * sum(index > last_index for index in main_indices) >= len(main_indices)
    labels = [table[index][0] for index in indices[1:]]
    has_labels = not infer_column_kind(labels) and len(set(labels)) == len(labels)
    return is_contiguous and ends_early and (has_labels or indices[0] != main_indices[0])


def _find_dense_rows(table: TextRows) -> list[int]:
    """Return the indices of the rows with several filled cells, and at least half of them."""
    width = max(map(len, table))
    return [index for index, row in enumerate(table) if 2 * sum(map(bool, row)) >= max(width, 4)]
