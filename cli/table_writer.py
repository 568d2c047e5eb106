"""Write a table's raw cells with columns appended, in blocks of rows."""

import codecs
import gzip
import re
import sys
from collections.abc import Iterator
from contextlib import nullcontext
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from evolvent.datasets import Dialect
from evolvent.datasets.reader.cells import FORMULA_PATTERN, format_cell
from evolvent.datasets.reader.table_reader import TableReader
from evolvent.ga.support.files import atomic_write

from .binary_writers import OutputBlocks, infer_arrow_types, write_parquet, write_workbook
from .output import print_note

_BINARY_WRITERS = {".xlsx": write_workbook, ".parquet": write_parquet}
_POSSIBLE_FORMULA_PATTERN = re.compile(r"\0\s*([=@]|[+-](?![\d.]*+\0))")
"""A fast filter, for cells joined by NULs, that matches every formula but no plain number."""


def is_csv(path: Path | None) -> bool:
    """Return whether `write_rows` writes CSV to `path`."""
    return path is None or path.suffix.lower() not in _BINARY_WRITERS


def write_rows(
    reader: TableReader, blocks: OutputBlocks, path: Path | None, added_text: str
) -> None:
    """Write blocks of rows as CSV in the input's dialect, as a workbook or as Parquet.

    Parameters
    ----------
    reader : TableReader
        The reader of the input file.
    blocks : iterator of (DataFrame, DataFrame)
        Each block's raw rows, and the columns to append.
    path : Path or None
        The output file, whose suffix selects the format, or None for CSV on standard output.
    added_text : str
        Text with every character that the appended columns may contain, to check the encoding.
    """
    write_binary = _BINARY_WRITERS.get(path.suffix.lower() if path else "")
    arrow_types = infer_arrow_types(reader) if write_binary else {}
    # Reading the first block raises most input errors before anything is written.
    first_rows, first_added = next(blocks)
    blocks = chain([(first_rows, first_added)], blocks)
    header = reader.layout.get_raw_names(first_rows)
    for name in first_added.columns:
        header.append(_make_unique_name(name, header))
    if path is None:
        sys.stdout.writelines(_generate_csv(header, blocks, reader.dialect, "\n"))
        return
    with atomic_write(path) as file:
        if write_binary:
            write_binary(file, header, blocks, arrow_types)
            return
        encoding = _choose_encoding(reader.dialect.encoding, added_text)
        chunks = _generate_csv(header, blocks, reader.dialect, reader.dialect.line_end)
        with gzip.open(file, "wb", 6) if path.suffix == ".gz" else nullcontext(file) as stream:
            stream.writelines(codecs.iterencode(chunks, encoding))


def _make_unique_name(name: str, header: list[str]) -> str:
    existing_keys = {other.strip().casefold() for other in header}
    unique_name = name
    suffix = 1
    while unique_name.casefold() in existing_keys:
        suffix += 1
        unique_name = f"{name}_{suffix}"
    if unique_name != name:
        print_note(f"The table already has a column {name!r}, so the new one is {unique_name!r}.")
    return unique_name


def _choose_encoding(input_encoding: str, text: str) -> str:
    """Return `input_encoding` if it can encode `text`, or else UTF-8 with a byte-order mark."""
    try:
        text.encode(input_encoding)
    except UnicodeEncodeError:
        print_note(f"Wrote UTF-8, since {input_encoding} cannot encode the model's text.")
        return "utf-8-sig"
    return input_encoding


def _generate_csv(
    header: list[str], blocks: OutputBlocks, dialect: Dialect, line_end: str
) -> Iterator[str]:
    """Yield the header, then each block's text. `DataFrame.to_csv` takes three times as long."""
    # Runs of spaces cannot represent an empty cell.
    delimiter = dialect.delimiter.replace(" ", ",")

    def format_lines(frame: pd.DataFrame) -> list[str]:
        columns = (
            _format_column(column, delimiter, dialect.decimal) for _, column in frame.items()
        )
        return list(map(delimiter.join, zip(*columns, strict=True)))

    yield delimiter.join(_escape_cells(header, delimiter)) + line_end
    for rows, added in blocks:
        raw_text = rows.attrs.get("lines", "")
        if "\r" in raw_text:
            raw_text = raw_text.replace("\r\n", "\n")
        raw_lines = raw_text.split("\n")[:-1]
        # Most rows share one of a few predictions, so each distinct one is formatted once.
        group_codes = added.groupby(list(added), sort=False, dropna=False).ngroup().to_numpy()
        is_first_of_group = np.diff(np.maximum.accumulate(group_codes), prepend=-1) > 0
        suffixes = [delimiter + line + line_end for line in format_lines(added[is_first_of_group])]
        parts = [""] * (2 * len(rows))
        parts[::2] = raw_lines or format_lines(rows)
        parts[1::2] = np.array(suffixes, object)[group_codes].tolist()
        yield "".join(parts)


def _format_column(column: pd.Series, delimiter: str, decimal: str) -> list[str]:
    """Return the escaped text of each cell."""
    if column.dtype == object and pd.api.types.infer_dtype(column, skipna=False) == "string":
        return _escape_cells(column.tolist(), delimiter)
    codes, uniques = pd.factorize(column.map(format_cell) if column.dtype == object else column)
    texts = [*map(format_cell, uniques.to_numpy()), ""]  # A missing value has the code -1.
    if column.dtype.kind == "f" and decimal == ",":
        texts = [text.replace(".", ",") for text in texts]
    return list(np.array(_escape_cells(texts, delimiter), object)[codes].tolist())


def _escape_cells(cells: list[str], delimiter: str) -> list[str]:
    """Return `cells` with an apostrophe before each formula, and quoted where CSV requires it."""
    joined = "\0".join(["", *cells, ""])
    if any(sign in joined for sign in "=@+-") and _POSSIBLE_FORMULA_PATTERN.search(joined):
        cells = [f"'{cell}" if FORMULA_PATTERN.match(cell) else cell for cell in cells]
    special_characters = f'"\r\n{delimiter}'
    if any(character in joined for character in special_characters):
        needs_quotes = re.compile(f"[{re.escape(special_characters)}]").search
        cells = [
            '"' + cell.replace('"', '""') + '"' if needs_quotes(cell) else cell for cell in cells
        ]
    return cells
