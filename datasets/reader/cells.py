"""The distinct cells of a column before type inference, and the normalisation of their text."""

import datetime
import re
import unicodedata
from collections.abc import Collection
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .messages import Notes

type Mask = NDArray[np.bool_]

MISSING_TOKENS = frozenset(["", "?"])
"""Cells that are missing values in any column."""
NA_TOKENS = (MISSING_TOKENS | {".", "..", "...", "…", ":"}) | {
    variant
    for token in ("NA", "N/A", "n.a.", "#N/A", "<NA>", "NaN", "NaT", "NULL", "\\N", "-", "–", "—")
    for variant in (token, token.lower(), token.upper())
}
"""Cells that are missing values in a numeric, date, Boolean or ordinal column."""
FORMULA_ERRORS = frozenset(
    {"#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!"}
    | {"#ERROR!", "#NV", "#WERT!", "#BEZUG!", "#VALEUR!", "#N/D", "#¡DIV/0!", "#¡VALOR!"}
)
"""The results of a spreadsheet's failed formulas. They are missing values in any column."""
SUMMARY_FORMULA_PATTERN = re.compile(
    r"=(?:(?:SUM|AVERAGE|MEDIAN|MIN|MAX|COUNTA?|SUBTOTAL)\((?:\d+,)?)?"
    r"(?:\$?([A-Z]{1,3})\$?\d+(?:[:,+]\$?\1\$?\d+)+|(?<=[(,])\w*\[[^\[\]@]+\])\)?"
)
"""A formula that aggregates one column. Its group has the column's letters, unless it is named."""
MAX_VALUE_LENGTH = 100
"""A longer cell is not parsed as a number or date: the patterns could backtrack for minutes."""
NUMERIC_TYPES = (int, float, Decimal)
"""The types of cells that a workbook or Parquet file stores as numbers."""
BOOLEAN_TOKENS = dict.fromkeys(["true", "yes", "y", "t", "1", "1.0"], True)
BOOLEAN_TOKENS |= dict.fromkeys(["false", "no", "n", "f", "0", "0.0"], False)

FULL_WIDTH_PATTERN = re.compile("[０-９Ａ-Ｚａ-ｚ]")
_FULL_WIDTH_TO_ASCII = {code_point: code_point - 0xFEE0 for code_point in range(0xFF01, 0xFF5F)}
_SAFE_AFTER_SIGN = "|".join(
    [
        r"[$€£¥₹]?[\d.,'’\s]*+(?:[eE][-+]?\d+)?[%$€£¥₹]?",  # -1, +3.5e2, -$1,200, +44 20 7946
        r"[\d.,]++ ?°?[A-Za-z]*+|(?i:inf|infinity)",  # -3 kg
        r"[-+\w ]*[-+]",  # A formula cannot end in a sign, so "- none -" is text.
    ]
)
FORMULA_PATTERN = re.compile(rf"\s*(?:[=@]|[-+](?!(?:{_SAFE_AFTER_SIGN})\s*+\Z))")
"""Cells that a spreadsheet evaluates as formulas, unless a leading apostrophe escapes them."""


class DistinctCells:
    """A factorized column, so that each distinct cell is parsed once.

    Parameters
    ----------
    column : pandas.Series of shape (n_rows,)
        The cells. Its index has the row numbers that messages show.

    Attributes
    ----------
    name : str
        The column's name.
    codes : ndarray of shape (n_rows,)
        Each row's index into `distinct`.
    distinct : ndarray of shape (n_distinct,)
        The distinct cells. A column of nearly unique cells is kept whole, with its duplicates.
    counts : ndarray of shape (n_distinct,)
        The number of rows that have each.
    raw_texts, texts : list of str
        Each distinct cell as text, before and after `normalize_cell`.
    is_text : bool
        Whether every cell is a string.
    has_full_width : bool
        Whether any cell has a full-width letter or digit.
    """

    def __init__(self, column: pd.Series) -> None:
        self.name = str(column.name)
        self.row_numbers = column.index
        cells: Any = column.values
        if cells.dtype == object and pd.api.types.infer_dtype(cells, skipna=True) != "string":
            cells = np.array(
                [cell if type(cell) in NUMERIC_TYPES else format_cell(cell) for cell in cells],
                object,
            )
        if _is_nearly_unique(cells):
            self.codes = np.arange(len(cells))
        else:
            self.codes, cells = pd.factorize(cells, use_na_sentinel=False)
        self.distinct = np.asarray(cells)
        self.counts = np.bincount(self.codes)
        self.is_text = pd.api.types.infer_dtype(self.distinct, skipna=False) == "string"
        self.raw_texts: list[str] = (
            self.distinct.tolist() if self.is_text else list(map(format_cell, self.distinct))
        )
        all_text = "".join(self.raw_texts)
        self.has_full_width = not all_text.isascii() and bool(FULL_WIDTH_PATTERN.search(all_text))
        needs_only_strip = all_text.isascii() and "'" not in all_text and "\0" not in all_text
        self.texts = list(map(str.strip if needs_only_strip else normalize_cell, self.raw_texts))

    def match_texts(self, texts: Collection[str]) -> Mask:
        """Return a mask of shape (n_distinct,) of the cells whose text is in `texts`."""
        return np.fromiter(map(texts.__contains__, self.texts), np.bool_, len(self.texts))

    def count_rows(self, mask: Mask) -> int:
        """Return the number of rows that have a cell in `mask`, of shape (n_distinct,)."""
        return int(self.counts[mask].sum())

    def format_example(self, mask: Mask) -> str:
        """Return the text and row number of the first cell in `mask`, of shape (n_distinct,)."""
        row_index = int(mask[self.codes].argmax())
        text = self.raw_texts[self.codes[row_index]].strip()
        return f"{text[:40]!r} in row {self.row_numbers[row_index]}"

    def add_note(self, notes: Notes, template: str, mask: Mask) -> None:
        """Add `template` to `notes` for the cells in `mask`, of shape (n_distinct,), if any."""
        if mask.any():
            notes.add(template, self.count_rows(mask), self.format_example(mask))


def _is_nearly_unique(cells: Any) -> bool:
    """Return whether a 1% sample of a long column is so varied that factorizing saves no time."""
    if cells.dtype != object or len(cells) <= 10_000:
        return False
    return len(set(cells[::100])) > len(cells) / 102


def format_cell(cell: Any) -> str:
    """Return a `cell` of any type as the text that a CSV file would have for it."""
    match cell:
        case str():
            return cell
        case bool() | np.bool_():
            return str(cell).lower()
        case _ if pd.isna(cell) is True:
            return ""
        case float() | np.floating():
            return str(cell).removesuffix(".0")
        case np.datetime64() | datetime.datetime():
            return str(pd.Timestamp(cell)).removesuffix(" 00:00:00")
        case np.timedelta64() | datetime.timedelta():
            return _format_duration(cell)
        case bytes():  # Hive and Impala write text to Parquet with no annotation.
            return cell.decode(errors="backslashreplace")
    return str(cell)


def _format_duration(duration: Any) -> str:
    """Return `duration` as a spreadsheet shows it, such as ``26:10:00``."""
    if isinstance(duration, np.timedelta64):
        duration = pd.Timedelta(duration)
    microseconds = duration // datetime.timedelta(microseconds=1)
    minutes, remainder = divmod(abs(microseconds), 60_000_000)
    seconds = f"{remainder / 1e6:09.6f}".rstrip("0").removesuffix(".")
    return f"{'-' if microseconds < 0 else ''}{minutes // 60}:{minutes % 60:02}:{seconds}"


def unescape_cell(cell: str) -> str:
    """Return `cell` in NFC form, without NULs, outer spaces or a formula's escaping apostrophe."""
    cell = cell.replace("\0", "").strip()
    if cell.startswith("'") and FORMULA_PATTERN.match(cell, 1):
        cell = cell[1:].lstrip()
    return unicodedata.normalize("NFC", cell)


def normalize_cell(cell: str) -> str:
    """Return `cell` unescaped, with full-width letters and digits converted to ASCII."""
    cell = unescape_cell(cell)
    if not FULL_WIDTH_PATTERN.search(cell):
        return cell
    converted = cell.translate(_FULL_WIDTH_TO_ASCII)
    if converted.isascii():
        return converted
    # Full-width punctuation is correct in Chinese and Japanese text, so it is kept there.
    return FULL_WIDTH_PATTERN.sub(lambda match: match[0].translate(_FULL_WIDTH_TO_ASCII), cell)
