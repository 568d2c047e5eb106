"""`read_table` and `load_table`, the reader's public interface."""

from dataclasses import dataclass, field
from functools import cached_property
from io import BytesIO
from pathlib import Path
from typing import Any

import pandas as pd

from .cells import format_cell
from .layout import Dialect, TableLayout
from .messages import Notes
from .source import Source, open_table_source
from .table_reader import TableReader


@dataclass(frozen=True, eq=False)
class Table:
    """The result of `load_table`.

    Attributes
    ----------
    frame : pandas.DataFrame
        The typed columns, including the target.
    target : str or None
        The target's name as it is in the file.
    notes : tuple of str
        Messages that say what was skipped, merged or assumed.
    dialect : Dialect
        The file's delimiter, decimal separator, encoding and line terminator.
    """

    frame: pd.DataFrame = field(repr=False)
    target: str | None
    notes: tuple[str, ...]
    dialect: Dialect
    _layout: TableLayout = field(repr=False)
    _raw_rows: pd.DataFrame = field(repr=False)

    @cached_property
    def cells(self) -> pd.DataFrame:
        """The raw text of the header and of all columns, with the rows of `frame`."""
        raw_names = self._layout.get_raw_names(self._raw_rows)
        return self._read_raw_text(self._raw_rows.columns).set_axis(raw_names, axis=1)

    @cached_property
    def dropped(self) -> pd.DataFrame:
        """The raw text of the dropped columns, with the rows of `frame`."""
        dropped_names = self._raw_rows.columns.difference(self.frame.columns, sort=False)
        return self._read_raw_text(dropped_names)

    def _read_raw_text(self, names: pd.Index) -> pd.DataFrame:
        rows = self._raw_rows[names]
        # Numbers that pandas parsed have lost their text, so the file is read again.
        if any(dtype.kind in "if" for dtype in rows.dtypes):
            blocks = self._layout.iterate_blocks(Notes(), {})
            rows = pd.concat(block.reindex(columns=names) for block in blocks).loc[rows.index]
        return rows.astype(object).map(format_cell).astype(object).reset_index(drop=True)


def read_table(source: Source, **options: Any) -> pd.DataFrame:
    """Return a CSV file, workbook, Parquet or ARFF file with its header and column types inferred.

    Parameters
    ----------
    source : path, binary file object, or "-"
        The file, which may be gzipped, or a directory of Parquet files. ``"-"`` is standard input.
    target : str, optional
        The target column. Rows in which it is missing are skipped.
    sheet : str, optional
        The name of a workbook's sheet. By default, the first that holds the table.
    header : bool, optional
        False if the file has no header. The columns are then ``"column 1"``, ``"column 2"``, ...
    encoding : str, optional
        The text encoding. By default, it is detected.
    drop : iterable of str
        Columns to exclude.
    categories, numbers : iterable of str
        Columns to read as categorical, or as numeric, whatever their values.
    order : mapping, optional
        For each ordinal column, its categories in ascending order.
    decimal : {".", ","}, optional
        The decimal separator, for a column in which values such as ``1,234`` are ambiguous.
    dayfirst : bool, optional
        Whether the day is first, for a column in which dates such as ``03/04/2025`` are ambiguous.
    types : mapping, optional
        For each column that a model uses, ``"number"``, ``"date"``, ``"boolean"`` or the list of
        its known categories. No type is then inferred: the other columns are left as text.
    notation : mapping, optional
        With `types`, each column's `Notation` in the training data. Another unit is an error.

    Returns
    -------
    pandas.DataFrame
        Numeric, Boolean, datetime and categorical columns, including the target.
        ``attrs["notation"]`` maps each name to the column's format in the file.

    Raises
    ------
    ValueError
        If the file is malformed or ambiguous. The message names the row or column, and the fix.

    See Also
    --------
    load_table : Also reports what was skipped or merged, and keeps the raw text of the cells.

    Examples
    --------
    >>> from io import BytesIO
    >>> read_table(BytesIO(b"Prices;;\\nitem;cost;sold\\nTea;1,5;TRUE\\ntea;2;false\\n"))
      item  cost   sold
    0  Tea   1.5   True
    1  Tea   2.0  False
    """
    return load_table(source, **options).frame


def load_table(source: Source, **options: Any) -> Table:
    """Return a `Table`: the frame that `read_table` returns, with notes and the raw cells.

    `source` and `options` are those of `read_table`.

    Examples
    --------
    >>> from io import BytesIO
    >>> table = load_table(BytesIO(b"zip,Sold\\n10001,yes\\n20002,\\n"), target="sold")
    >>> table.target, table.notes
    ('Sold', ("Skipped 1 row with a missing target 'Sold' (in row 3).",))
    """
    with open_table_source(source) as file:
        content = file if isinstance(file, Path) else BytesIO(file.read())
        return read_whole_table(TableReader(content, **options))


def read_whole_table(reader: TableReader) -> Table:
    """Return all the rows of `reader`. Its file must stay open for `Table.cells` and `dropped`."""
    raw_rows, frame = reader.read_all()
    return Table(frame, reader.target, tuple(reader.notes), reader.dialect, reader.layout, raw_rows)
