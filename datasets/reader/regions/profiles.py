"""What the first rows of a table show about each column, for judging whether a cell belongs."""

import re
from collections.abc import Iterable, Iterator

import pandas as pd

from ..cells import NA_TOKENS, format_cell
from ..header import infer_cell_kind, infer_column_kind

SAMPLE_ROW_COUNT = 100
_HEADING_PATTERN = re.compile(r"[^\W\d]+( \w+)? ?[:：]")


class ColumnProfile:
    """The kind and the values of a column's `cells`.

    Attributes
    ----------
    texts : list of str
        The cells that are not missing.
    kind : str
        "number", "date", or "" for text.
    """

    def __init__(self, cells: Iterable[str]) -> None:
        cells = list(cells)
        self.texts = [text for text in cells if text not in NA_TOKENS]
        self.kind = infer_column_kind(self.texts)
        self._has_missing = len(self.texts) < len(cells)
        self._is_categorical = not self.kind and 0 < 3 * len(set(self.texts)) <= len(self.texts)

    def is_value(self, text: str) -> bool:
        """Return whether `text` is a number or a date, and the column has that kind."""
        return bool(self.kind) and infer_cell_kind(text) == self.kind

    def is_category(self, text: str) -> bool:
        """Return whether the column has a few recurring categories, and `text` is one."""
        return self._is_categorical and text in self.texts

    def is_anomaly(self, text: str) -> bool:
        """Return whether `text`, which may be missing, is unlike every cell of the column."""
        if text in NA_TOKENS:
            return not self._has_missing
        if text in self.texts:
            return False
        return self._is_categorical or not self.texts or infer_cell_kind(text) != self.kind

    def is_prose(self, text: str) -> bool:
        """Return whether `text` has more words than a cell of the column may have."""
        if self.kind:
            return len(text.split()) > 1
        return len(text.split()) > 1 + max(map(len, map(str.split, self.texts)), default=1)

    def is_misplaced(self, text: str) -> bool:
        """Return whether `text` is not of the column's kind, or is prose among short categories."""
        if self.is_value(text) or text in NA_TOKENS:
            return False
        return bool(self.kind) or (bool(self.texts) and self.is_prose(text))

    def has_unusual_heading(self, text: str) -> bool:
        """Return whether `text` starts as "Legend:" does, unlike most cells of the column."""
        heading_count = sum(bool(_HEADING_PATTERN.match(other)) for other in self.texts)
        return 2 * heading_count < len(self.texts) and bool(_HEADING_PATTERN.match(text))


def profile_column(rows: pd.DataFrame, index: int) -> ColumnProfile:
    """Return the profile of the column at `index`, in the first of the raw `rows`."""
    cells = rows.iloc[:SAMPLE_ROW_COUNT, index].tolist()
    return ColumnProfile(format_cell(cell).strip() for cell in cells)


def iterate_text_rows(rows: pd.DataFrame) -> Iterator[list[str]]:
    """Yield the stripped text of each of the raw `rows`."""
    for row in rows.to_numpy(object):
        yield [format_cell(cell).strip() for cell in row]


def format_row_example(rows: pd.DataFrame, row_number: int) -> str:
    """Return the first filled cell of one of the raw `rows`, and its `row_number`, for a note."""
    [texts] = iterate_text_rows(rows.loc[row_number:row_number])
    return f"{next(filter(None, texts), '')[:40]!r} in row {row_number}"
