"""Detect a file's format from its content, and read its cells."""

from collections.abc import Collection
from pathlib import Path

from ..delimited import CsvGrid
from ..layout import CellGrid
from ..messages import Notes
from ..source import TableSource, detect_encoding, open_text
from .arff import ARFF_PATTERN, read_arff
from .parquet import ParquetGrid, is_parquet
from .workbook import is_workbook, read_workbook


def read_grid(
    file: TableSource,
    encoding: str | None,
    sheet: str | None,
    expected_names: Collection[str],
    notes: Notes,
) -> CellGrid:
    """Return the cells of a file in any supported format.

    Parameters
    ----------
    file : binary file or Path
        A seekable, decompressed file, or a directory of Parquet files.
    encoding : str or None
        The encoding of a text file, or None to detect it.
    sheet : str or None
        The name of a workbook's sheet, or None to choose one.
    expected_names : collection of str
        Column names that help to choose the sheet or the delimiter.
    notes : Notes
        Receives the choices that were made.
    """
    if not isinstance(file, Path) and is_workbook(file):
        return read_workbook(file, sheet, expected_names, notes)
    if sheet is not None:
        raise ValueError(f"This is not a workbook, so sheet={sheet!r} does not apply.")
    if isinstance(file, Path) or is_parquet(file):
        return ParquetGrid(file, notes)
    if encoding is None:
        encoding = detect_encoding(file)
        if not encoding.startswith("utf"):
            display_name = encoding.replace("cp125", "Windows-125")
            notes.add(f"Read the file as {display_name}. If characters look wrong, set encoding=.")
    with open_text(file, encoding) as stream:
        prefix = stream.read(1_000_000)
        if ARFF_PATTERN.match(prefix):
            return read_arff(prefix + stream.read(), notes)
    grid = CsvGrid(file, encoding, expected_names)
    if grid.delimiter == " ":
        notes.add("Used spaces as the delimiter.")
    return grid
