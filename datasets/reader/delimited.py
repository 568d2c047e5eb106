"""Read CSV files. pandas splits the cells, and parses only the columns of plain numbers."""

import csv
import io
import re
import warnings
from collections.abc import Collection, Iterable, Iterator
from itertools import islice
from typing import IO, Any, cast

import numpy as np
import pandas as pd

from .delimiters import detect_delimiter
from .layout import HEAD_ROW_COUNT, CellGrid, ColumnSelection, Dialect, GridBlocks
from .numerals import COMPACT_DATE
from .source import UNKNOWN_FORMAT_MESSAGE, open_text

BLOCK_CHARACTERS = 6_000_000
_HEAD_CHARACTERS = 500_000
_SCAN_CHUNK_BYTES = 200_000
_MIN_CATEGORY_BYTES = 150_000
_MAX_CELL_CHARACTERS = 20_000_000
_MARKUP_PATTERN = re.compile(r'\s*(<(!doctype|html|\?xml|table)|[\[{]\s*["{\[])', re.IGNORECASE)
_SEP_LINE_PATTERN = re.compile(r'"?sep=([!-~\t])"?[,;\t| ]*(?=[\r\n])', re.IGNORECASE)


class CsvGrid(CellGrid):
    """The cells of a CSV `file` in `encoding`. `expected_names` help to detect its `delimiter`."""

    def __init__(self, file: IO[bytes], encoding: str, expected_names: Collection[str]) -> None:
        self._file = file
        with open_text(file, encoding) as stream:
            prefix = stream.read(_HEAD_CHARACTERS)
        if prefix.count("\0") > len(prefix) / 10:  # A few NULs are a fixed-width export's padding.
            raise ValueError(UNKNOWN_FORMAT_MESSAGE)
        prefix = prefix.replace("\0", "")
        if _MARKUP_PATTERN.match(prefix):
            raise ValueError("This is not a table, but JSON, HTML or XML. Save its rows as CSV.")

        sep_line = _SEP_LINE_PATTERN.match(prefix)
        self.delimiter = sep_line[1] if sep_line else detect_delimiter(prefix, expected_names)
        # The bytes that end a cell, for use in a regular expression's character class.
        self._terminators = re.escape(self.delimiter.encode()) + rb"\r\n"
        head_text = self._clean_text(prefix[sep_line.end() :] if sep_line else prefix)
        self.head = list(islice(self._split_rows(head_text), HEAD_ROW_COUNT))

        has_decimal_commas = self.delimiter != "," and any(
            _has_unambiguous_decimal(row, ",") for row in self.head
        )
        self.csv_decimal = "," if has_decimal_commas else "."
        line_end = re.search(r"\r\n|\r|\n", prefix.replace("\r\r\n", "\r\n"))
        self.dialect = Dialect(self.delimiter, ".", encoding, line_end[0] if line_end else "\n")

    def iterate_blocks(
        self, skip_rows: int, column_count: int, selection: ColumnSelection, is_single_block: bool
    ) -> GridBlocks:
        block_size = -1 if is_single_block else BLOCK_CHARACTERS
        column_samples = [
            [row[index] for row in self.head[skip_rows:] if index < len(row)]
            for index in range(column_count)
        ]
        all_columns = {
            index: is_single_block and selection.get(index, False) for index in range(column_count)
        }
        first_row_number = skip_rows + 1
        pending = ""
        with open_text(self._file, self.dialect.encoding) as stream:
            list(islice(self._split_rows(iter(stream.readline, "")), skip_rows))
            lookahead = stream.read(block_size) + stream.readline()
            while lookahead:
                pending += lookahead
                lookahead = stream.read(block_size) + stream.readline()
                if 0 < len(lookahead) < block_size / 4:  # The last block must hold all the footer.
                    continue
                is_last = not lookahead
                if is_last and not re.search(r"[^\r\n]\r?\n\Z", pending[-3:]):
                    pending = pending.rstrip("\r\n\x1a") + "\n"  # DOS ends a file with Ctrl-Z.
                text = self._clean_text(pending)
                data = text.encode()
                is_rectangular = self._is_rectangular(data, column_count)
                can_copy_lines = (
                    bool(selection)
                    and not is_last
                    and is_rectangular
                    and self._is_safe_to_copy(data, skip_rows)
                )
                try:
                    columns = selection if can_copy_lines else all_columns
                    rows = self._parse_block(data, column_samples, columns)
                except pd.errors.ParserError as error:
                    if not is_last and len(pending) < _MAX_CELL_CHARACTERS:
                        continue  # The block ends inside a quoted cell.
                    match = re.search(r"EOF inside string starting at row (\d+)", str(error))
                    if match is None:
                        raise
                    raise _make_quote_error(first_row_number + int(match[1]) - 1) from None
                rows.index += first_row_number - 1
                rows.attrs["lines"] = text if can_copy_lines else ""
                cell_counts = column_count if is_rectangular else self._count_cells(text, rows)
                yield rows, pd.Series(cell_counts, rows.index)
                pending = ""
                first_row_number += len(rows)

    def _is_rectangular(self, data: bytes, column_count: int) -> bool:
        """Return whether each line is one row of `column_count` cells, without parsing `data`."""
        delimiter = self.delimiter.encode()
        other_bytes = bytes(set(range(256)) - set(delimiter + b'"\r\n'))
        punctuation = data.translate(None, other_bytes)
        unquoted = b"".join(punctuation.replace(b'""', b"").split(b'"')[::2])
        expected_line = delimiter * (column_count - 1) + b"\n"
        return unquoted.replace(b"\r\n", b"\n") == expected_line * punctuation.count(b"\n")

    def _is_safe_to_copy(self, data: bytes, skip_rows: int) -> bool:
        """Return whether no line could be empty or a header, and no cell could be a formula."""
        if self.delimiter == " ":
            return False
        terminators = self._terminators
        first_names = b"|".join(
            re.escape(row[0].strip().encode()) for row in self.head[:skip_rows] if row
        )
        at_cell_start = rb'(?<![^%s"\s\x80-\xff].)' % terminators
        not_a_number = rb"(?!\d++(?:[.,]\d++)?(?:e-\d++)?[%s])" % terminators
        # Each pattern starts with a literal byte, which makes the search fast.
        unsafe_suffixes = {
            b"=": at_cell_start,
            b"@": at_cell_start,
            b"-": at_cell_start + not_a_number,
            b"+": at_cell_start + not_a_number,
            b"\n": rb'["\s\xc2\xa0]*(?:%s|)["\s]*[%s]' % (first_names, terminators),
        }
        data = b"\n" + data
        return not any(
            byte in data and re.search(re.escape(byte) + suffix, data)
            for byte, suffix in unsafe_suffixes.items()
        )

    def _clean_text(self, text: str) -> str:
        """Return `text` without NULs, and without trailing spaces if they would start a cell."""
        if self.delimiter == " ":
            text = re.sub(r"(?<! ) ++(?=[\r\n]|\Z)", "", text.replace("\t", " "))
        return text.replace("\0", "")

    def _split_rows(self, lines: str | Iterable[str]) -> Iterator[list[str]]:
        if isinstance(lines, str):
            lines = io.StringIO(lines, newline="")
        try:
            yield from csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True)
        except csv.Error:
            raise ValueError(
                f"A cell is longer than the limit of {csv.field_size_limit():,} characters. "
                'Look for an unclosed quote (").'
            ) from None

    def _parse_block(
        self, data: bytes, column_samples: list[list[str]], selection: ColumnSelection
    ) -> pd.DataFrame:
        """Return the selected columns as text, or as plain numbers, which is ten times faster."""
        decimal = self.csv_decimal
        column_count = len(column_samples)
        dtypes = {
            index: _choose_dtype(column_samples[index], decimal if may_be_parsed else "", len(data))
            for index, may_be_parsed in selection.items()
        }
        rows = self._read_columns(data, column_count, dtypes)
        numeric_indices = [index for index, dtype in dtypes.items() if dtype is None]
        text_indices = {index for index in numeric_indices if rows[index].dtype.kind not in "if"}

        # A column whose sample has no fractions may have 1.000 for a thousand, or codes like 007.
        # Codes matter only to type inference, which selects every column.
        integer_indices = {
            index
            for index in numeric_indices
            if not _has_unambiguous_decimal(column_samples[index], decimal)
        }
        is_inferring = len(selection) == column_count
        has_codes = bool(integer_indices) and is_inferring and self._has_leading_zeros(data)
        for index in integer_indices - text_indices:
            numbers = rows[index].to_numpy()
            fractions, integers = np.modf(abs(numbers))
            may_be_grouped = numbers.dtype.kind == "f" and f"{decimal}000".encode() in data
            if has_codes or may_be_grouped or (fractions > 0).any() or (integers >= 1e15).any():
                text_indices.add(index)
        if text_indices:
            texts = self._read_columns(data, column_count, dict.fromkeys(text_indices, object))
            rows[texts.columns] = texts
        return rows

    def _read_columns(self, data: bytes, column_count: int, dtypes: dict[int, Any]) -> pd.DataFrame:
        """Return the columns in `dtypes`. One whose dtype is None is numeric if it parses."""
        padded_quote = rb' "(?<=[%s ] ")[^"%s]' % (self._terminators, self._terminators)
        is_padded = self.delimiter == " " or (b'"' in data and re.search(padded_quote, data))
        # A dummy first row sets the width, and keeps pandas from parsing categories as numbers.
        dummy_row = self.delimiter.join(
            "x" if dtypes.get(index) else "0" for index in range(column_count)
        )
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            return pd.read_csv(
                io.BytesIO(f"{dummy_row}\n".encode() + data),
                sep=self.delimiter,
                header=None,
                usecols=list(dtypes),
                dtype={index: dtype for index, dtype in dtypes.items() if dtype},
                decimal=self.csv_decimal,
                na_values=cast(Any, {index: [""] for index, dtype in dtypes.items() if not dtype}),
                keep_default_na=False,
                skip_blank_lines=False,
                skipinitialspace=bool(is_padded),
                low_memory=len(data) > 2 * BLOCK_CHARACTERS,
            ).iloc[1:]

    def _has_leading_zeros(self, data: bytes) -> bool:
        """Return whether any cell is like 007.

        NumPy finds the candidate offsets, since a regex search would take as long as parsing.
        """
        pattern = re.compile(rb'(?<![^%s" ])0\d+[%s" ]' % (self._terminators, self._terminators))
        for start in range(0, len(data), _SCAN_CHUNK_BYTES):
            chunk = np.frombuffer(data, np.uint8)[start : start + _SCAN_CHUNK_BYTES + 3]
            is_boundary = (chunk <= ord(",")) | (chunk == ord(self.delimiter))
            is_digit = chunk - ord("0") < 10
            is_candidate = is_boundary[:-3] & (chunk[1:-2] == ord("0")) & is_digit[2:-1]
            is_candidate &= (is_boundary | is_digit)[3:]
            offsets = [0, *(is_candidate.nonzero()[0] + start + 1).tolist()]
            if any(pattern.match(data, offset) for offset in offsets):
                return True
        return False

    def _count_cells(self, text: str, rows: pd.DataFrame) -> list[int]:
        """Return each row's number of cells, since pandas truncates and pads rows silently."""
        row_count, column_count = rows.shape
        if text.count("\n") != row_count:
            self._check_multiline_cells(text, rows.index[0])
        counts = [
            len(row) if "".join(row).strip() else column_count for row in self._split_rows(text)
        ]
        return (counts + [column_count] * row_count)[:row_count]

    def _check_multiline_cells(self, text: str, first_row_number: int) -> None:
        """Raise ValueError if an unclosed quote has absorbed the rows up to the next quote."""
        terminators = self._terminators.decode()
        pattern = rf'(?<![^{terminators}]) *+"((?:[^"]++|"")*+)" *([^{terminators}]?)'
        for match in re.finditer(pattern, text):
            content, trailing_text = match.groups()
            if trailing_text and "\n" in content:
                rows_so_far = list(self._split_rows(text[: match.start()] + "x"))
                raise _make_quote_error(first_row_number + len(rows_so_far) - 1)


def _choose_dtype(sample: list[str], decimal: str, byte_count: int) -> Any:
    """Return None if `sample` is plain numbers with `decimal`, or else the faster text dtype.

    An empty `decimal` requires text. `byte_count` is the size of the block.
    """
    distinct = set(sample)
    if decimal:
        pattern = re.compile(rf"(?!{COMPACT_DATE}$)(-?\d+([{decimal}]\d+)?(e[-+]?\d+)?)?")
        if all(map(pattern.fullmatch, distinct)):
            return None
    is_repetitive = 2 * len(distinct) < len(sample)
    return "category" if is_repetitive and byte_count > _MIN_CATEGORY_BYTES else object


def _has_unambiguous_decimal(cells: list[str], decimal: str) -> bool:
    """Return whether some cell uses `decimal` where it cannot be a thousands separator."""
    pattern = re.compile(rf"-?0[{decimal}]\d|-?\d+[{decimal}](?!\d{{3}}\b)\d+(e|$)")
    return any(map(pattern.match, cells))


def _make_quote_error(row_number: int) -> ValueError:
    return ValueError(
        f'Row {row_number} opens a quote (") that is never closed. Close or delete it.'
    )
