"""Choose the sheet of data, among a workbook's notes, data dictionaries and summaries."""

from collections import Counter
from collections.abc import Collection, Mapping
from itertools import zip_longest

from ..header import TextRows, find_header, infer_cell_kind
from ..names import fold_name

_MAX_SAMPLED_COLUMNS = 50
_MAX_CATEGORY_LENGTH = 40


class _SheetProfile:
    """What the first `rows` of a sheet show about its table.

    Attributes
    ----------
    names : set of str
        The folded names in the header.
    match_count : int
        The largest number of `expected_names` in one row.
    columns : list of list of str
        The folded, filled cells of the first columns, below the header.
    value_count : int
        The number of cells that look like observations: numbers, dates and recurring categories.
    """

    def __init__(self, rows: TextRows, expected_names: Collection[str]) -> None:
        folded_rows = [list(map(fold_name, row)) for row in rows]
        expected_keys = set(map(fold_name, expected_names))
        self.match_count = max(len(expected_keys.intersection(row)) for row in folded_rows)
        header_index = find_header(folded_rows, (), header=True)
        self.names = set(folded_rows[header_index]) - {""}
        body = [row[:_MAX_SAMPLED_COLUMNS] for row in folded_rows[header_index + 1 :]]
        self.row_count = sum(map(any, body))
        self.columns = [list(filter(None, column)) for column in zip_longest(*body)]
        self.value_count = sum(
            count
            for column in self.columns
            for cell, count in Counter(column).items()
            if infer_cell_kind(cell) or (count > 1 and len(cell) <= _MAX_CATEGORY_LENGTH)
        )

    def is_dictionary_of(self, other: _SheetProfile) -> bool:
        """Return whether a column lists most of the names in the header of `other`, once each."""
        for column in self.columns:
            listed_count = len(other.names.intersection(column))
            is_list = 2 * len(set(column)) > len(column) and listed_count > 1
            if is_list and 2 * listed_count > max(len(other.names), len(column)):
                return self.row_count < other.row_count or self.value_count < other.value_count
        return False

    def is_minor_beside(self, other: _SheetProfile) -> bool:
        """Return whether this is mostly prose, or a much smaller table than `other`."""
        if self.names == other.names or other.value_count <= 2 * self.value_count:
            return False
        is_prose = self.value_count <= self.row_count <= other.row_count
        return is_prose or len(self.names) <= len(other.names)


def choose_sheet(heads: Mapping[str, TextRows], expected_names: Collection[str]) -> str:
    """Return the name of the first sheet of data.

    Parameters
    ----------
    heads : mapping
        The first rows of each sheet as text, in the workbook's order.
    expected_names : collection of str
        Names that the table is likely to have.
    """
    profiles = {
        name: _SheetProfile(rows, expected_names)
        for name, rows in heads.items()
        if sum(sum(bool(cell.strip()) for cell in row) > 1 for row in rows) > 1
    }
    if not profiles:
        return max(heads, key=lambda name: sum(map(any, heads[name])))
    tables = {
        name: profile
        for name, profile in profiles.items()
        if not any(map(profile.is_dictionary_of, profiles.values()))
    } or profiles
    max_match_count = max(profile.match_count for profile in tables.values())
    tables = {name: table for name, table in tables.items() if table.match_count == max_match_count}
    return next(
        name
        for name, table in tables.items()
        if not any(map(table.is_minor_beside, tables.values()))
    )
