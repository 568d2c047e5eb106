"""Read some columns of a large table in blocks, or some of its rows at once."""

import copy
import csv
import io
import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..inference.columns import Indices
from ..reader.column_types import ColumnConverter
from ..reader.delimited import CsvGrid
from ..reader.formats.parquet import ParquetGrid
from ..reader.formats.parquet_types import import_pyarrow
from ..reader.layout import CellGrid, ColumnSelection, GridBlocks
from ..reader.messages import Notes
from ..reader.read import Table
from ..reader.source import TableSource
from ..reader.table_reader import TableReader
from .sampler import RowSample

MAX_WHOLE_CELLS = 30_000_000
MAX_WHOLE_CSV_BYTES = 250_000_000
"""A table that exceeds either limit is sampled, unless the user says otherwise."""
MAX_SAMPLE_ROWS = 250_000
_MAX_SAMPLE_CELLS = 20_000_000
_PARQUET_BLOCK_CELLS = 5_000_000
_PARQUET_HEAD_ROWS = 10_000
_MIN_ROWS_PER_ENTRY = 10
_MAX_PARQUET_BLOCK_ROWS = 500_000
_BOOLEANS = pd.CategoricalDtype([False, True])


def choose_sample_size(reader: TableReader, file: TableSource, requested: int | None) -> int:
    """Return the number of rows to sample from `reader`, which reads `file`, or 0 to read all.

    `requested` is the user's choice, if any. Only CSV and Parquet can be read in blocks.
    """
    grid = reader.layout.grid
    column_count = reader.layout.column_count
    byte_count = 0
    if isinstance(grid, ParquetGrid):
        row_count = float(grid.row_count)
    elif isinstance(grid, CsvGrid):
        assert not isinstance(file, Path)
        byte_count = file.seek(0, os.SEEK_END)
        head = grid.head[reader.layout.skip_rows :] or grid.head
        row_count = byte_count * len(head) / sum(len(",".join(row)) + 1 for row in head)
    else:
        return 0
    if requested is not None:
        return requested if row_count > requested else 0
    if row_count * column_count <= MAX_WHOLE_CELLS and byte_count <= MAX_WHOLE_CSV_BYTES:
        return 0
    return min(MAX_SAMPLE_ROWS, _MAX_SAMPLE_CELLS // column_count)


def list_float_columns(reader: TableReader) -> list[str]:
    """Return the names of the columns that a Parquet table stores as floats. CSV has none."""
    fields = getattr(reader.layout.grid, "schema", ())
    pairs = zip(reader.layout.names, fields, strict=False)
    return [name for name, field in pairs if field.type in ("float32", "float64")]


def iterate_raw_blocks(reader: TableReader, names: Collection[str]) -> Iterator[pd.DataFrame]:
    """Yield the columns `names` of `reader` as the file has them, indexed by row number."""
    layout = reader.layout
    name_by_index = {index: name for index, name in enumerate(layout.names) if name in names}
    if isinstance(layout.grid, ParquetGrid):
        yield from _iterate_parquet_blocks(layout.grid, name_by_index)
        return
    converter = reader.converter
    selection = {
        index: name in converter.types and converter.can_use_parsed_numbers(name)
        for index, name in name_by_index.items()
    }
    for rows in _iterate_csv_blocks(reader, selection, Notes()):
        rows.attrs.clear()
        yield rows[list(name_by_index.values())]


def iterate_typed_blocks(reader: TableReader, names: Collection[str]) -> Iterator[pd.DataFrame]:
    """Yield the result of `iterate_raw_blocks` in the `types` that `reader` was given.

    If `reader` has a target, it must be among `names`. Rows in which it is missing are skipped.
    """
    converter = reader.converter
    for rows in iterate_raw_blocks(reader, names):
        untyped = {str(name): c for name, c in rows.items() if not _is_typed(c, converter)}
        arrays, _ = converter.convert_columns(untyped)
        frame = pd.DataFrame(dict(rows.items()) | arrays, rows.index, copy=False)
        if reader.target is not None and frame[reader.target].hasnans:
            is_missing = frame[reader.target].isna()
            template = f"Skipped {{rows}} with a missing target {reader.target!r}"
            reader.notes.add(template, int(is_missing.sum()), f"in row {is_missing.idxmax()}")
            frame = frame[~is_missing]
        if len(frame):
            yield frame


def _is_typed(column: pd.Series, converter: ColumnConverter) -> bool:
    """Return whether `converter` would change no value of `column`, which saves half the time."""
    name = str(column.name)
    column_type = converter.types[name]
    if column.dtype == "category" and not isinstance(column_type, str):
        return set(column_type).issuperset(column.cat.categories)
    if column.dtype == "category":
        return column_type == "boolean" and column.cat.categories.dtype == bool
    return column.dtype.kind in "iuf" and converter.can_use_parsed_numbers(name)


def read_rows(reader: TableReader, sample: RowSample) -> tuple[Table, pd.Series[float]]:
    """Return the rows of `sample` as `load_table` would a file of them. This uses up `reader`.

    Returns
    -------
    table : Table
        Its notes say which of them describe only these rows.
    weights : pandas.Series of shape (row_count,)
        The sample's weights for the rows of `table`, which has none without a target.
    """
    row_numbers = sample.weights.index.to_numpy()
    layout = reader.layout
    if isinstance(layout.grid, ParquetGrid):
        grid = _extract_parquet_rows(layout.grid, row_numbers)
    else:
        grid = _CsvRows(reader, row_numbers)
    file_notes = list(reader.notes)
    reader.layout = copy.copy(layout)
    reader.layout.grid = grid
    reader.layout.skip_rows = 0
    reader.layout.column_count = len(layout.names)
    raw_rows, frame = reader.read_all(is_sample=True)
    notes = [note if note in file_notes else f"In the sample: {note}" for note in reader.notes]
    table = Table(frame, reader.target, tuple(notes), reader.dialect, reader.layout, raw_rows)
    return table, sample.weights.loc[raw_rows.index]


def _iterate_parquet_blocks(
    grid: ParquetGrid, name_by_index: Mapping[int, str]
) -> Iterator[pd.DataFrame]:
    """Yield some columns in dtypes that need no Python object for each row."""
    pyarrow = import_pyarrow()
    schema = _choose_read_schema(grid, name_by_index)

    def convert_column(column: Any) -> pd.Series:
        if pyarrow.types.is_decimal(column.type):  # Only text gives the nearest double.
            column = column.cast(pyarrow.string()).cast(pyarrow.float64())
        elif pyarrow.types.is_boolean(column.type):
            codes = column.cast(pyarrow.int8()).fill_null(-1).to_numpy()
            return pd.Series(pd.Categorical.from_codes(codes, dtype=_BOOLEANS, validate=False))
        series: pd.Series = column.to_pandas(date_as_object=False, use_threads=False)
        return series

    block_row_count = min(_PARQUET_BLOCK_CELLS // len(schema), _MAX_PARQUET_BLOCK_ROWS)
    first_row_number = 1
    for table in prefetch(grid.iterate_tables(block_row_count, schema)):
        columns = zip(name_by_index.values(), map(convert_column, table.columns), strict=True)
        rows = pd.DataFrame(dict(columns), copy=False)
        rows.index += first_row_number
        first_row_number += len(rows)
        yield rows


def _choose_read_schema(grid: ParquetGrid, indices: Iterable[int]) -> Any:
    """Return the columns at `indices`, with text that recurs as a dictionary, which is faster."""
    pyarrow = import_pyarrow()
    schema = pyarrow.schema(grid.schema.field(index) for index in indices)
    head = next(grid.iterate_tables(_PARQUET_HEAD_ROWS, schema), schema.empty_table())
    for index, field in enumerate(schema):
        is_text = field.type in (pyarrow.string(), pyarrow.large_string())
        if is_text and _MIN_ROWS_PER_ENTRY * len(head[index].unique()) <= len(head):
            schema = schema.set(index, field.with_type(pyarrow.dictionary("int32", "string")))
    return schema


def _extract_parquet_rows(grid: ParquetGrid, row_numbers: Indices) -> CellGrid:
    parts = []
    first_row_number = 1
    schema = _choose_read_schema(grid, range(len(grid.schema)))
    for table in prefetch(grid.iterate_tables(_PARQUET_BLOCK_CELLS // len(schema), schema)):
        start, stop = row_numbers.searchsorted([first_row_number, first_row_number + len(table)])
        parts.append(table.take(row_numbers[start:stop] - first_row_number).cast(grid.schema))
        first_row_number += len(table)
    cells = grid.convert_table(import_pyarrow().concat_tables(parts))
    return CellGrid(grid.head, cells.set_axis(row_numbers - 1), has_schema=True)


class _CsvRows(CellGrid):
    """Some rows of the CSV file of `reader`, kept as text until they are parsed in one block."""

    def __init__(self, reader: TableReader, row_numbers: Indices) -> None:
        source = reader.layout.grid
        self.has_schema = True  # No row is a title or a footnote.
        self.dialect = source.dialect
        self._row_numbers = row_numbers
        delimiter = source.dialect.delimiter.replace(" ", ",")
        text = io.StringIO()
        text.write(f"sep={delimiter}\n")
        writer = csv.writer(text, delimiter=delimiter)
        for rows in _iterate_csv_blocks(reader, {0: False}, reader.notes):
            indices = np.flatnonzero(rows.index.isin(row_numbers))
            if lines := rows.attrs.get("lines", "").split("\n")[:-1]:
                text.writelines(f"{lines[index]}\n" for index in indices)
            else:
                cells = rows.take(indices).reindex(columns=reader.layout.names, fill_value="")
                writer.writerows(cells.to_numpy().tolist())
        self._grid = CsvGrid(io.BytesIO(text.getvalue().encode()), "utf-8", ())
        self._grid.csv_decimal = source.csv_decimal

    def iterate_blocks(
        self, skip_rows: int, column_count: int, selection: ColumnSelection, is_single_block: bool
    ) -> GridBlocks:
        [(rows, _)] = self._grid.iterate_blocks(1, column_count, selection, is_single_block=True)
        yield rows.set_axis(self._row_numbers), pd.Series(column_count, self._row_numbers)


def _iterate_csv_blocks(
    reader: TableReader, selection: ColumnSelection, notes: Notes
) -> Iterator[pd.DataFrame]:
    """Yield blocks with at least the columns in `selection`."""
    has_trailing_delimiters = len(reader.layout.names) < reader.layout.column_count
    return reader.layout.iterate_blocks(notes, {} if has_trailing_delimiters else selection)


def prefetch[T](items: Iterator[T]) -> Iterator[T]:
    """Yield `items`, while another thread produces the next."""
    with ThreadPoolExecutor(1) as executor:
        future = executor.submit(next, items, None)
        while (item := future.result()) is not None:
            future = executor.submit(next, items, None)
            yield item
