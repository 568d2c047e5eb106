"""Find the rows that separate a table's data: empty rows, repeated headers and headings."""

import re
from collections.abc import Sequence
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd

from ..cells import NA_TOKENS, Mask
from ..header import is_period
from .profiles import iterate_text_rows, profile_column

_MAX_HEADINGS = 1_000
_NUMBER_PATTERN = re.compile(r"-?\d+(?:[.,]\d+)?")
_FILLER_PATTERN = re.compile(
    r"(?i)[-=_+:]{3,}|(?:page|seite|p[aá]gina) \d+ ?(?:of|von|de|di|sur|van|/) ?\d+"
)


def find_empty_rows(rows: pd.DataFrame, header: Sequence[list[str]] = ()) -> pd.Index:
    """Return the labels of the raw `rows` in which every cell is empty.

    Given the rows of a `header`, a cell may also repeat its column's label, or be a line of dashes
    or a page number such as "Page 1 of 2".
    """
    return _find_sparse_rows(rows, 0, header)


def find_headings(rows: pd.DataFrame, empty_rows: pd.Index, is_first_block: bool) -> pd.Index:
    """Return the labels of the raw `rows` whose only cell is the heading of a section.

    Such a cell may also be a name with no values. So it must be a word among numbers or dates,
    end in a colon, be next to one of `empty_rows`, or be one of several that divide all the rows.
    """
    single_cell_rows = _find_sparse_rows(rows, 1) if rows.shape[1] > 2 else rows.index[:0]
    if not 0 < len(single_cell_rows) <= min(_MAX_HEADINGS, len(rows) / 2):
        return single_cell_rows[:0]
    other_rows = rows.drop(single_cell_rows)
    get_column = cache(partial(profile_column, other_rows))
    neighbours = single_cell_rows.intersection((empty_rows - 1).union(empty_rows + 1))
    # An empty row is no evidence if the table is double-spaced, or most single cells lack one.
    if 2 * len(empty_rows) > len(rows) or 2 * len(neighbours) < len(single_cell_rows):
        neighbours = neighbours[:0]
    labels = []
    headings = []
    for row_number, texts in zip(
        single_cell_rows, iterate_text_rows(rows.loc[single_cell_rows]), strict=True
    ):
        text = "".join(texts)
        if text in NA_TOKENS:
            continue
        column = get_column(texts.index(text))
        is_year = is_period(text) and row_number in neighbours
        if (column.is_value(text) and not is_year) or column.is_category(text):
            continue
        labels.append(row_number)
        has_other_kind = bool(column.kind) and not text[0].isdigit()
        if has_other_kind or text[-1] in ":：" or row_number in neighbours:
            headings.append(row_number)
    if is_first_block and labels[:1] == [rows.index[0]]:
        section_sizes = np.diff([*np.flatnonzero(rows.index.isin(labels)), len(rows)]) - 1
        [next_row] = iterate_text_rows(other_rows.iloc[:1])
        # In a triangular matrix, the row after the single cell has only two.
        has_sections = len(labels) > 1 and section_sizes[-1] and 1 not in section_sizes
        if has_sections and sum(map(bool, next_row)) > 2:
            headings = labels
        elif headings:
            headings.append(labels[0])
    return single_cell_rows[single_cell_rows.isin(headings)]


def _find_sparse_rows(
    rows: pd.DataFrame, max_filled_count: int, header: Sequence[list[str]] = ()
) -> pd.Index:
    """Return the labels of the `rows` that have at most `max_filled_count` cells."""
    row_indices = np.arange(len(rows))
    filled_counts = np.zeros(len(rows), np.int8)
    # Object columns are the slowest to test, so they come last, when few rows remain.
    for column_index in np.argsort([dtype == "object" for dtype in rows.dtypes]):
        if not len(row_indices):
            break
        labels = [row[column_index] for row in header if column_index < len(row)]
        cells = rows.iloc[:, column_index].values[row_indices]
        filled_counts += ~_match_empty_cells(cells, labels)
        row_indices = row_indices[filled_counts <= max_filled_count]
        filled_counts = filled_counts[filled_counts <= max_filled_count]
    return rows.index[row_indices]


def _match_empty_cells(cells: Any, labels: list[str]) -> Mask:
    """Return a mask of the empty `cells`. With a column's `labels`, those and fillers are too."""
    if cells.dtype.kind != "O":
        numbers = [
            float(label.replace(",", ".")) for label in labels if _NUMBER_PATTERN.fullmatch(label)
        ]
        return np.asarray(pd.isna(cells) | np.isin(cells, numbers) if numbers else pd.isna(cells))
    empty_texts = {"", *labels}
    empty_cells = [
        cell
        for cell in pd.unique(cells).tolist()
        if (text := str(cell).strip()) in empty_texts
        or (labels and _FILLER_PATTERN.fullmatch(text))
    ]
    if not empty_cells:
        return np.zeros(len(cells), np.bool_)
    return pd.Index(cells, cells.dtype).isin(empty_cells)
