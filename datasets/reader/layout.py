"""Locate the table in a file: below any titles, and above any footnotes."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, pairwise

import pandas as pd

from .header import (
    CellRange,
    TextRows,
    find_header,
    has_row_names,
    infer_cell_kind,
)
from .messages import Notes
from .names import make_column_names
from .regions.footer import find_footer
from .regions.header_levels import HeaderLevels
from .regions.other_tables import find_side_columns
from .regions.profiles import format_row_example
from .regions.separators import find_empty_rows, find_headings

type GridBlocks = Iterator[tuple[pd.DataFrame, pd.Series]]
"""Blocks of rows indexed by their spreadsheet row numbers, each with its rows' cell counts."""
type ColumnSelection = dict[int, bool]
"""For some column indices, whether plain numbers may be parsed instead of kept as text."""

HEAD_ROW_COUNT = 100
"""The number of rows from which the header, the delimiter and the parser's dtypes are inferred."""
_MAX_COLUMNS = 5_000


@dataclass(frozen=True)
class Dialect:
    """The format of a CSV file, for writing another in the same format.

    Attributes
    ----------
    delimiter, decimal : str
        The field delimiter and the decimal separator.
    encoding : str
        The name of a Python codec, so ``"utf-8-sig"`` is UTF-8 with a byte-order mark.
    line_end : str
        The line terminator.
    """

    delimiter: str = ","
    decimal: str = "."
    encoding: str = "utf-8"
    line_end: str = "\n"


@dataclass
class CellGrid:
    """The cells of a file, in any format, before the header is located.

    Attributes
    ----------
    head : list of list of str
        The first rows as text, or only the column names if `has_schema`.
    cells : pandas.DataFrame
        All rows, including those of `head`. Subclasses that stream the file do not set it.
    has_schema : bool
        Whether the format declares its column names, as Parquet and ARFF do.
    dialect : Dialect
        The format of a CSV file.
    csv_decimal : str
        The decimal separator with which a CSV file's plain numbers are parsed, or else "".
    has_weights : bool
        Whether the last column holds an ARFF file's instance weights.
    merged_ranges : sequence of CellRange
        A workbook's merged cells.
    uncalculated_rows : mapping or None
        For some column indices, the numbers of the rows whose formulas have no stored result.
    utc_names : collection of str
        The columns that hold instants in UTC, although their dtype has no time zone.
    """

    head: TextRows
    cells: pd.DataFrame = field(repr=False)
    has_schema: bool = False
    dialect: Dialect = Dialect()
    csv_decimal: str = ""
    has_weights: bool = False
    merged_ranges: Sequence[CellRange] = ()
    uncalculated_rows: Mapping[int, list[int]] | None = None
    utc_names: Collection[str] = ()

    def iterate_blocks(
        self, skip_rows: int, column_count: int, selection: ColumnSelection, is_single_block: bool
    ) -> GridBlocks:
        """Yield the data rows in blocks, with the number of cells in each row.

        Parameters
        ----------
        skip_rows : int
            The number of rows above the data.
        column_count : int
            The width of the table.
        selection : ColumnSelection
            If not empty, a CSV block that needs no cleaning may have only these columns, and its
            unparsed text in ``attrs["lines"]``.
        is_single_block : bool
            Whether to yield one block with every row and column.
        """
        rows = self.cells.set_axis(self.cells.index + 1).iloc[skip_rows:, :column_count]
        yield rows, pd.Series(column_count, rows.index)


class TableLayout:
    """The header and the data rows of a grid.

    Parameters
    ----------
    grid : CellGrid
        The file's cells.
    expected_names : collection of str
        Column names that help to locate the header.
    header : bool or None
        Whether the file has a header, or None to infer it.
    notes : Notes
        Receives what was skipped or renamed.

    Attributes
    ----------
    header : list of str
        The raw cells of the header, or the joined labels if it has several levels.
    names : list of str
        The unique column names.
    skip_rows : int
        The number of rows above the data.
    column_count : int
        The number of cells in a data row. Trailing delimiters make it exceed ``len(names)``.
    """

    def __init__(
        self, grid: CellGrid, expected_names: Collection[str], header: bool | None, notes: Notes
    ) -> None:
        rows = [[cell.strip() for cell in row] for row in grid.head]
        if not any(map(any, rows)):
            raise ValueError("The file is empty. It needs a header, then rows of data.")
        if max(map(_measure_filled_width, rows)) > _MAX_COLUMNS:
            raise ValueError(f"The file has more than {_MAX_COLUMNS:,} columns, the limit.")
        self.grid = grid
        self._side_columns = find_side_columns(rows, expected_names)
        if self._side_columns:
            notes.add(f"Skipped a smaller table, from column {self._side_columns[0] + 1}.")
            rows = list(map(self._clear_side_cells, rows))
        header_index = 0 if grid.has_schema else find_header(rows, expected_names, header)
        levels = HeaderLevels(rows, grid.merged_ranges, header_index, header_index + 1)
        has_header = header is not False or grid.has_schema
        if has_header:
            levels = levels.extend()
        titles = [" ".join(row).strip() for row in rows[: levels.start] if any(row)]
        if titles:
            notes.add(f"Skipped the text above the header, from {titles[0][:40]!r}.")

        self._header_rows = rows[levels.start : levels.stop] if has_header else []
        first_row = self._clear_side_cells(grid.head[header_index])
        if len(self._header_rows) > 1:
            first_row = levels.join_names(expected_names)
            notes.add(f"Joined rows {levels.start + 1} to {levels.stop} into one header.")
        elif has_header and has_row_names(first_row, rows[levels.stop :]):
            first_row = ["", *first_row]
        width_counts = Counter(len(row) for row in rows[levels.stop :] if any(row))
        if has_header:
            # Trailing delimiters may be on the header alone, or on every row but the header.
            regular_widths = [
                width
                for width, count in width_counts.items()
                if width <= len(first_row) or 2 * count > width_counts.total()
            ]
            self.skip_rows = levels.skip_secondary_headers(notes)
            self.column_count = max([_measure_filled_width(first_row), *regular_widths])
            self.header = first_row[: self.column_count]
        else:
            self.skip_rows = header_index
            self.column_count = max([len(first_row), *width_counts])
            self.header = [""] * self.column_count
        self.names = make_column_names(self.header, notes)

    def get_raw_names(self, rows: pd.DataFrame) -> list[str]:
        """Return the header's raw cells for the block `rows`, or `names` if there is no header."""
        raw_names = self.header if any(self.header) else self.names
        if rows.attrs.get("lines"):  # The lines have every column.
            return list(raw_names)
        raw_names_by_name = dict(zip(self.names, raw_names, strict=True))
        return [raw_names_by_name[name] for name in rows.columns]

    def iterate_blocks(
        self, notes: Notes, selection: ColumnSelection, is_single_block: bool = False
    ) -> Iterator[pd.DataFrame]:
        """Yield blocks of raw data rows with named columns, and add skipped rows to `notes`.

        `CellGrid.iterate_blocks` documents `selection` and `is_single_block`.
        """
        has_rows = False
        blocks = self.grid.iterate_blocks(
            self.skip_rows, self.column_count, selection, is_single_block
        )
        for block, next_block in pairwise(chain(blocks, [None])):
            assert block is not None
            rows, cell_counts = block
            is_last = next_block is None
            if rows.attrs.get("lines"):
                has_rows = True
                yield rows.rename(columns=dict(enumerate(self.names)))
                continue
            if self._side_columns:
                rows = rows.copy(deep=False)
                rows[rows.columns[rows.columns.isin(self._side_columns)]] = ""
            if not self.grid.has_schema:
                rows = self._drop_non_data_rows(rows, cell_counts, notes, not has_rows, is_last)
            self._check_cell_counts(rows, cell_counts.loc[rows.index], notes)
            rows = rows.iloc[:, : len(self.names)].set_axis(self.names, axis=1)
            if is_last and not has_rows:  # Only a single block shows that a column is empty.
                rows = self._drop_empty_unnamed_columns(rows)
            if len(rows):
                has_rows = True
                yield rows
        if not has_rows:
            raise ValueError("The file has a header but no rows of data.")

    def check_formulas(self, rows: pd.DataFrame) -> None:
        """Raise ValueError if a cell of the raw `rows` is a formula with no stored result."""
        for index, row_numbers in (self.grid.uncalculated_rows or {}).items():
            name = self.names[index]
            affected_rows = rows.index.intersection(row_numbers)
            if name in rows and len(affected_rows):
                raise ValueError(
                    f"The formulas in {name!r} have no stored results, such as "
                    f"{rows.at[affected_rows[0], name]!r} in row {affected_rows[0]}: the program "
                    "that wrote the workbook did not calculate them. Recalculate and save it in "
                    "a spreadsheet program, or exclude the column with drop=."
                )

    def _clear_side_cells(self, row: list[str]) -> list[str]:
        side_columns = set(self._side_columns)
        return ["" if index in side_columns else cell for index, cell in enumerate(row)]

    def _check_cell_counts(self, rows: pd.DataFrame, cell_counts: pd.Series, notes: Notes) -> None:
        """Raise ValueError for a row with too many cells, and report those with too few."""
        name_count = len(self.names)
        long_rows = cell_counts.index[cell_counts.to_numpy() > self.column_count]
        if rows.shape[1] > name_count:
            empty_rows = find_empty_rows(rows.iloc[:, name_count:])
            long_rows = long_rows.union(rows.index.difference(empty_rows))
        if len(long_rows):
            row_number = long_rows[0]
            raise ValueError(
                f"Row {row_number} has {cell_counts[row_number]} cells, but the header has "
                f"{name_count}. Quote any cell that contains {self.grid.dialect.delimiter!r}."
            )
        short_rows = cell_counts[cell_counts < (_measure_filled_width(self.header) or name_count)]
        if len(short_rows):
            example = f"in row {short_rows.index[0]}, from {self.names[short_rows.iloc[0]]!r}"
            notes.add("Padded {rows} with missing values", len(short_rows), example)

    def _drop_empty_unnamed_columns(self, rows: pd.DataFrame) -> pd.DataFrame:
        empty_names = [
            name
            for name, raw_name in zip(self.names, self.header, strict=True)
            if not raw_name.strip() and len(find_empty_rows(rows[[name]])) == len(rows)
        ]
        return rows.drop(columns=empty_names) if empty_names else rows

    def _drop_non_data_rows(
        self,
        rows: pd.DataFrame,
        cell_counts: pd.Series,
        notes: Notes,
        is_first: bool,
        is_last: bool,
    ) -> pd.DataFrame:
        """Return `rows` without empty rows, headers, headings and, if `is_last`, the footer."""
        # A header of one name, or of numbers and dates, can equal a data row.
        is_header_distinctive = len(self.header) > 1 and not all(
            map(infer_cell_kind, filter(None, self.header))
        )
        empty_rows = find_empty_rows(rows, self._header_rows if is_header_distinctive else ())
        if len(empty_rows):
            rows = rows.drop(empty_rows)
        footer_example = ""
        if is_last:
            last_row_number, footer_example = find_footer(rows, cell_counts)
            empty_rows = empty_rows[empty_rows < last_row_number]
            rows = rows.loc[:last_row_number]
        if len(empty_rows):
            notes.add("Skipped {rows} with no data", len(empty_rows), f"in row {empty_rows[0]}")
        if len(headings := find_headings(rows, empty_rows, is_first)):
            example = format_row_example(rows, headings[0])
            notes.add("Skipped {rows} with only a heading", len(headings), example)
            rows = rows.drop(headings)
        if footer_example:
            notes.add(f"Skipped the text below the table, from {footer_example}.")
        return rows


def _measure_filled_width(row: list[str]) -> int:
    """Return the length of `row` without its trailing empty cells."""
    return next((index for index in range(len(row), 0, -1) if row[index - 1].strip()), 0)
