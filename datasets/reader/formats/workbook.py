"""Read the cells of a workbook's sheet."""

import datetime
import re
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Collection
from typing import IO, Any
from xml.etree.ElementTree import ParseError

import pandas as pd

from ..cells import SUMMARY_FORMULA_PATTERN, format_cell
from ..header import CellRange, TextRows
from ..layout import HEAD_ROW_COUNT, CellGrid
from ..messages import Notes, format_items
from ..names import find_name
from ..source import check_decompressed_size, compute_decompression_limit, read_prefix
from .errors import check_cell_count, translate_errors
from .sheet_choice import choose_sheet
from .sheet_details import (
    SheetDetails,
    find_xls_placeholders,
    format_digits,
    parse_column_letters,
    read_ods_details,
    read_xls_details,
    read_xlsx_details,
)

type _Rows = list[list[Any]]

_MAX_SHEET_CELLS = 20_000_000
_ZIP_SIGNATURE = b"PK\x03\x04"
_XLS_SIGNATURE = b"\xd0\xcf\x11\xe0"
_ARCHIVE_ERRORS = (zipfile.BadZipFile, zlib.error, OSError, EOFError, RuntimeError)
_XLSX_CELL_PATTERN = re.compile(rb'<c r="([A-Z]{1,3})(\d{1,9})"[^>/]*>(?!</c>)')
_ODS_REPEATED_ROW_PATTERN = re.compile(
    rb'rows-repeated="(\d{1,9})"(.*?)(?:</table:table-row>|\Z)', re.DOTALL
)


def is_workbook(file: IO[bytes]) -> bool:
    """Return whether `file` starts as a workbook does."""
    return read_prefix(file, 4) in (_ZIP_SIGNATURE, _XLS_SIGNATURE)


def read_workbook(
    file: IO[bytes], sheet_name: str | None, expected_names: Collection[str], notes: Notes
) -> CellGrid:
    """Return the cells of a sheet. `read_grid` documents the parameters."""
    from python_calamine import CalamineError, CalamineWorkbook

    with translate_errors("workbook", CalamineError, *_ARCHIVE_ERRORS):
        archive = zipfile.ZipFile(file) if read_prefix(file, 4) == _ZIP_SIGNATURE else None
        if archive is not None:
            _check_archive_size(archive, compute_decompression_limit(file))
            if not any(name.endswith(".xml") for name in archive.namelist()):
                raise ValueError("This is a ZIP archive, not a workbook. Extract the table first.")
        file.seek(0)
        workbook = CalamineWorkbook.from_filelike(file)
        sheet_name = _find_sheet(workbook, sheet_name, expected_names, notes)
        is_excel = archive is None or "content.xml" not in archive.namelist()
        sheet = workbook.get_sheet_by_name(sheet_name, load_merged_cells=is_excel)
        rows = _read_rows(sheet)
    if archive is None:
        content = read_prefix(file, -1)
        details = read_xls_details(content, sheet_name, notes)
        _report_placeholders(rows, find_xls_placeholders(content), notes)
    else:
        details = _read_archive_details(archive, sheet_name)
    merged_ranges = sheet.merged_cell_ranges if is_excel else details.merged_ranges
    _apply_digit_templates(rows, details)
    uncalculated_rows = _insert_uncalculated_formulas(rows, details)
    _repeat_merged_cells(rows, merged_ranges)
    _restore_durations(rows)
    head = _format_rows(rows[:HEAD_ROW_COUNT])
    cells = pd.DataFrame(rows, dtype=object)
    return CellGrid(head, cells, merged_ranges=merged_ranges, uncalculated_rows=uncalculated_rows)


def _find_sheet(
    workbook: Any, requested_name: str | None, expected_names: Collection[str], notes: Notes
) -> str:
    """Return the sheet that matches `requested_name`, or else the visible sheet of data."""
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    all_names: list[str] = workbook.sheet_names
    visible_names: list[str] = [
        sheet.name
        for sheet in workbook.sheets_metadata
        if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet
    ]
    if not all_names:
        raise ValueError("The workbook has no sheets.")
    if requested_name is not None:
        name = find_name(str(requested_name), all_names)
        if name is None:
            raise ValueError(
                f"There is no sheet {requested_name!r}. The sheets are {format_items(all_names)}."
            )
        return name
    if len(visible_names) <= 1:
        return (visible_names or all_names)[0]
    heads = {}
    for name in visible_names:
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
        heads[name] = _format_rows(_read_rows(sheet, HEAD_ROW_COUNT))
    name = choose_sheet(heads, expected_names)
    visible_names.remove(name)
    notes.add(f"Read the sheet {name!r}. For {format_items(visible_names)}, set sheet=.")
    return name


def _read_rows(sheet: Any, max_rows: int | None = None) -> _Rows:
    """Return the rows of `sheet` from A1, with each formula error as text such as ``#N/A``."""
    from python_calamine import CellError

    last_row, last_column = sheet.end or (0, 0)
    check_cell_count((last_row + 1) * (last_column + 1), _MAX_SHEET_CELLS)
    rows: _Rows = sheet.to_python(False, max_rows, preserve_errors=True)
    for row in rows:
        if CellError in map(type, row):
            row[:] = [cell.value if isinstance(cell, CellError) else cell for cell in row]
    return rows


def _format_rows(rows: _Rows) -> TextRows:
    return [list(map(format_cell, row)) for row in rows]


def _read_archive_details(archive: zipfile.ZipFile, sheet_name: str) -> SheetDetails:
    """Return the details of a sheet. Those of an .xlsb file are not read."""
    with translate_errors("workbook", ParseError, LookupError, ValueError, *_ARCHIVE_ERRORS):
        if "content.xml" in archive.namelist():
            return read_ods_details(archive.read("content.xml"), sheet_name)
        if "xl/workbook.xml" in archive.namelist():
            return read_xlsx_details(archive, sheet_name)
    return SheetDetails()


def _report_placeholders(rows: _Rows, placeholders: dict[int, set[int]], notes: Notes) -> None:
    """Add a note for each column that is only `placeholders`, which may also be true results."""
    for index, column in enumerate(zip(*rows, strict=True) if placeholders else ()):
        row_indices = placeholders.get(index, set())
        if 2 * len(row_indices) > len(rows) and not any(
            column[min(row_indices) : max(row_indices)]
        ):
            notes.add(
                f"Every formula in column {index + 1} has an empty or zero result. If the program "
                "that wrote the workbook did not calculate them, recalculate and save it in a "
                "spreadsheet program."
            )


def _apply_digit_templates(rows: _Rows, details: SheetDetails) -> None:
    """Replace each integer that the sheet pads with zeros by the text that it shows."""
    for (row_index, column_index), template in details.digit_templates.items():
        if row_index < len(rows) and column_index < len(rows[0]):
            cell = rows[row_index][column_index]
            if type(cell) in (int, float) and cell >= 0 and cell % 1 == 0:
                rows[row_index][column_index] = format_digits(int(cell), template)


def _insert_uncalculated_formulas(rows: _Rows, details: SheetDetails) -> dict[int, list[int]]:
    """Put each such formula's text in its cell, and return their row numbers by column index.

    A formula that summarises its own column is no data, so it is not in the result.
    """
    formulas = details.uncalculated_formulas
    if not formulas:
        return {}
    # calamine omits trailing rows and columns that have no values.
    row_count = max(len(rows), *(row_index + 1 for row_index, _ in formulas))
    column_count = max([*map(len, rows[:1]), *(column_index + 1 for _, column_index in formulas)])
    check_cell_count(row_count * column_count, _MAX_SHEET_CELLS)
    rows += [[] for _ in range(row_count - len(rows))]
    for row in rows:
        row += [""] * (column_count - len(row))

    row_numbers = defaultdict(list)
    for (row_index, column_index), text in formulas.items():
        rows[row_index][column_index] = text
        match = SUMMARY_FORMULA_PATTERN.fullmatch(text)
        is_summary = match and (not match[1] or parse_column_letters(match[1]) == column_index)
        if not is_summary:
            row_numbers[column_index].append(row_index + 1)
    return dict(row_numbers)


def _repeat_merged_cells(rows: _Rows, merged_ranges: list[CellRange]) -> None:
    """Repeat each vertically merged cell in all of its rows."""
    for (top, left), (bottom, _) in merged_ranges:
        for row in rows[top + 1 : bottom + 1]:
            if left < len(row):
                row[left] = rows[top][left]


def _restore_durations(rows: _Rows) -> None:
    """Convert the times of a column to durations, if some of them reach a day.

    In a format such as ``h:mm``, calamine reads 30 hours as a time on 1 January 1900.
    """
    for index, column in enumerate(zip(*rows, strict=True)):
        if datetime.time not in map(type, column):
            continue
        if {cell.year for cell in column if isinstance(cell, datetime.date)} != {1900}:
            continue
        for row, cell in zip(rows, column, strict=True):
            if isinstance(cell, datetime.time):
                row[index] = pd.Timedelta(cell.isoformat())
            elif isinstance(cell, datetime.date):  # Excel counts a 29 February 1900.
                origin = pd.Timestamp(1899, 12, 31 if cell.month < 3 else 30)
                row[index] = pd.Timestamp(cell) - origin


def _check_archive_size(archive: zipfile.ZipFile, max_bytes: int) -> None:
    """Raise ValueError if a workbook expands beyond `max_bytes`, or spans too many cells.

    calamine allocates every cell up to the farthest filled one, so this must run before it.
    """
    check_decompressed_size(sum(member.file_size for member in archive.infolist()), max_bytes)
    for name in archive.namelist():
        with translate_errors("workbook", ValueError):
            content = archive.read(name)
        references = _XLSX_CELL_PATTERN.findall(content) or [(b"A", 0)]
        last_column = max({column for column, _ in references}, key=lambda text: (len(text), text))
        column_count = parse_column_letters(last_column.decode()) + 1
        row_count = int(references[-1][1])
        check_cell_count(column_count * row_count, _MAX_SHEET_CELLS)
        # OpenDocument can repeat a filled cell across rows and columns.
        for row_repeats, row in _ODS_REPEATED_ROW_PATTERN.findall(content):
            filled_part = row.rpartition(b"value-type")[0]
            column_repeats = re.findall(rb'columns-repeated="(\d{1,9})"', filled_part)
            check_cell_count(int(row_repeats) * sum(map(int, column_repeats)), _MAX_SHEET_CELLS)
