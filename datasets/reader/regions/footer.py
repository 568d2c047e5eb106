"""Find what is below a table: notes, or another table."""

import re
from itertools import pairwise

import pandas as pd

from ..header import infer_cell_kind
from .other_tables import find_table_below
from .profiles import format_row_example, iterate_text_rows, profile_column

_MAX_FOOTER_ROWS = 200
_MIN_PROSE_WORDS = 3
_FOOTNOTE_PATTERN = re.compile(
    r"(?i)(data )?(sources?|notes?|quelle|fuente) ?:|[*©†※]|# |\(?\d+ (rows|records)|```"
)
_MARKER_PATTERN = re.compile(r"[(\[]?\w\w?[)\]]|\W{1,3}|[a-z]")


def find_footer(rows: pd.DataFrame, cell_counts: pd.Series) -> tuple[int, str]:
    """Return the number of the last data row, and the start of the footer, or "" if none.

    Parameters
    ----------
    rows : pandas.DataFrame
        The raw rows that are not empty, indexed by their row numbers.
    cell_counts : pandas.Series
        The number of cells in each row, before it was padded or truncated.
    """
    column_count = rows.shape[1]
    last_row_number = rows.index[-1] if len(rows) else 0
    example = ""
    if column_count == 1:
        return last_row_number, example
    if row_number := find_table_below(rows):
        example = format_row_example(rows, row_number)
        rows = rows.loc[: row_number - 1]
        last_row_number = rows.index[-1]
    for previous_number, row_number in reversed([*pairwise(rows.index[-_MAX_FOOTER_ROWS:])]):
        [texts] = iterate_text_rows(rows.loc[row_number:row_number])
        indices = [index for index, text in enumerate(texts) if text]
        if not indices:
            continue
        follows_empty_row = row_number > previous_number + 1
        is_ragged = cell_counts[row_number] != column_count
        if len(indices) > 2 and not (follows_empty_row or is_ragged):
            break
        first_text = texts[indices[0]]
        last_text = texts[indices[-1]]
        first_column = profile_column(rows.loc[:previous_number], indices[0])
        last_column = profile_column(rows.loc[:previous_number], indices[-1])
        has_value = last_column.is_value(last_text) or last_column.is_category(last_text)
        is_misplaced = first_column.is_misplaced(first_text) or last_column.is_misplaced(last_text)

        if len(indices) == 1 and not has_value:
            # A heading, such as "Legend", is directly above a note.
            is_heading = bool(example) and last_row_number == row_number and column_count > 2
            has_evidence = column_count > 2 or bool(example) or len(first_text.split()) > 1
            is_note = is_heading or (follows_empty_row and has_evidence)
            is_note = is_note or first_column.is_prose(first_text)
            # In two columns, "Alien: Covenant" beside an empty cell is a row with a missing value.
            is_incomplete = column_count > 2 or is_ragged or follows_empty_row
            is_note = is_note or (is_incomplete and first_column.has_unusual_heading(first_text))
        elif len(indices) == 2 < column_count and is_misplaced and not has_value:
            # A marker and its explanation, or a key and its value.
            is_note = follows_empty_row or len(last_text.split()) >= _MIN_PROSE_WORDS
            is_note = is_note or first_column.has_unusual_heading(first_text)
            is_note = is_note or bool(_MARKER_PATTERN.fullmatch(first_text))
        elif (is_ragged or follows_empty_row) and not infer_cell_kind(first_text):
            is_note = is_ragged and bool(first_column.kind) and first_column.is_prose(first_text)
        else:
            break
        if is_note or _FOOTNOTE_PATTERN.match(first_text):
            last_row_number = previous_number
            example = format_row_example(rows, row_number)
    return last_row_number, example
