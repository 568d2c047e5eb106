"""Write a table with columns appended as a workbook or as Parquet, keeping text as text."""

import datetime
import re
from collections.abc import Iterator
from contextlib import ExitStack
from decimal import Decimal
from typing import IO, Any

import pandas as pd

from evolvent.datasets.reader.cells import format_cell
from evolvent.datasets.reader.formats.parquet_types import import_pyarrow
from evolvent.datasets.reader.messages import Notes
from evolvent.datasets.reader.names import make_column_names
from evolvent.datasets.reader.table_reader import TableReader

type OutputBlocks = Iterator[tuple[pd.DataFrame, pd.DataFrame]]
"""Each block's raw rows, and the columns to append to them."""

_MAX_SHEET_ROWS = 1_048_575
_MAX_CELL_CHARACTERS = 32_767
_DATE_FORMATS = {
    datetime.datetime: "yyyy-mm-dd hh:mm:ss",
    datetime.date: "yyyy-mm-dd",
    datetime.time: "hh:mm:ss",
    datetime.timedelta: "[h]:mm:ss",
}
_PANDAS_TYPES: dict[type, type] = {
    pd.Timestamp: datetime.datetime,
    pd.Timedelta: datetime.timedelta,
}


def infer_arrow_types(reader: TableReader) -> dict[str, Any]:
    """Return the output type of the columns of `reader` that have one, by name.

    A Parquet column keeps its Arrow type. A CSV column of plain numbers is "int64" or "float64".
    One code such as 00420 makes a whole column text, so a CSV file takes a full pass.
    """
    grid = reader.layout.grid
    names = reader.layout.names
    decimal = grid.csv_decimal
    if not decimal:
        fields = getattr(grid, "schema", ())
        return {name: field.type for name, field in zip(names, fields, strict=False)}

    # Both patterns apply to cells that each end in a NUL.
    numbers_pattern = re.compile(rf"(?:(?:-?(?:0|[1-9][0-9]{{0,14}})(?:[{decimal}][0-9]+)?)?\0)*+")
    fraction_pattern = re.compile(rf"[{decimal}](?!\d{{3}}\0)")
    types = {name: "int64" for name in names if reader.converter.types[name] in ((), "number")}
    for rows in reader.layout.iterate_blocks(Notes(), {}):
        for name, column in rows.filter(items=list(types)).items():
            text = "\0".join([*column.unique().tolist(), ""])
            if not numbers_pattern.fullmatch(text):
                del types[str(name)]
            elif decimal in text:
                if decimal == reader.dialect.decimal or fraction_pattern.search(text):
                    types[str(name)] = "float64"
                else:  # 1.250 may have a thousands separator.
                    del types[str(name)]
    return types


def _convert_column(column: pd.Series, arrow_type: Any) -> pd.Series:
    """Return a raw `column` with empty cells as missing values, and plain CSV numbers parsed."""
    if isinstance(arrow_type, str):
        codes, texts = pd.factorize(column)
        numbers = pd.Series([float(text.replace(",", ".") or "nan") for text in texts.tolist()])
        return numbers.take(codes)
    if arrow_type is None and column.dtype.kind == "O":
        return column.mask(column.isin([""]))
    return column


def write_workbook(
    file: IO[bytes], header: list[str], blocks: OutputBlocks, arrow_types: dict[str, Any]
) -> None:
    """Write `header` and `blocks` to `file` as .xlsx, with the result of `infer_arrow_types`.

    The workbook is built in memory, so that no temporary file holds the rows.
    """
    import xlsxwriter

    workbook = xlsxwriter.Workbook(file, {"in_memory": True, "remove_timezone": True})
    sheet = workbook.add_worksheet()
    date_formats = {
        date_type: workbook.add_format({"num_format": code})
        for date_type, code in _DATE_FORMATS.items()
    }

    def write_cell(row_index: int, column_index: int, value: Any) -> None:
        value_type = _PANDAS_TYPES.get(type(value), type(value))
        if value_type in date_formats and getattr(value, "year", 1900) >= 1900:
            sheet.write_datetime(row_index, column_index, value, date_formats[value_type])
        elif isinstance(value, int | float | Decimal) and abs(float(value)) < 10**15:
            sheet.write(row_index, column_index, value)
        elif text := format_cell(value):
            # Unlike `write`, `write_string` never converts text to a formula or a link.
            error_code = sheet.write_string(row_index, column_index, text)
            if error_code:
                raise ValueError(
                    f"A workbook's cell holds at most {_MAX_CELL_CHARACTERS:,} characters, but "
                    f"row {row_index + 1} has one of {len(text):,}."
                )

    for column_index, name in enumerate(header):
        write_cell(0, column_index, name)
    row_count = 0
    for rows, added in blocks:
        if row_count + len(rows) > _MAX_SHEET_ROWS:
            raise ValueError(
                f"A workbook holds at most {_MAX_SHEET_ROWS:,} rows. Write CSV instead."
            )
        columns = [
            _convert_column(column, arrow_types.get(str(name))) for name, column in rows.items()
        ]
        columns += [column for _, column in added.items()]
        for column_index, column in enumerate(columns):
            for row_index, value in enumerate(column.tolist(), row_count + 1):
                write_cell(row_index, column_index, value)
        row_count += len(rows)
    sheet.freeze_panes(1, 0)
    workbook.close()


def write_parquet(
    file: IO[bytes], header: list[str], blocks: OutputBlocks, arrow_types: dict[str, Any]
) -> None:
    """Write `header` and `blocks` to `file` as Parquet, with the result of `infer_arrow_types`.

    A column of mixed types is written as text.
    """
    pyarrow = import_pyarrow()

    def convert_to_arrow(column: pd.Series, arrow_type: Any = None) -> Any:
        column = _convert_column(column, arrow_type)
        if arrow_type is None and column.dtype == "category":  # Blocks differ in their categories.
            return pyarrow.array(column).dictionary_decode()
        if arrow_type is None and column.dtype.kind == "O":
            inferred_dtype = pd.api.types.infer_dtype(column)
            if inferred_dtype in ("date", "datetime"):
                column = pd.to_datetime(column)
            elif inferred_dtype in ("mixed", "mixed-integer"):
                column = column.map(format_cell, na_action="ignore")
            elif column.isna().all():
                return pyarrow.nulls(len(column), "string")
        return pyarrow.array(column, arrow_type, from_pandas=True)

    names = make_column_names(header, Notes())
    writer = None
    with ExitStack() as stack:
        for rows, added in blocks:
            arrays = [
                convert_to_arrow(column, arrow_types.get(str(name)))
                for name, column in rows.items()
            ]
            arrays += [convert_to_arrow(column) for _, column in added.items()]
            table = pyarrow.table(arrays, names)
            if writer is None:
                writer = stack.enter_context(pyarrow.parquet.ParquetWriter(file, table.schema))
            writer.write_table(table.cast(writer.schema))
