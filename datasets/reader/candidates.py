"""A column parsed as numbers, dates or Booleans, under both conventions of its kind."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from evolvent.datasets.notation import DEFAULT_FIRST_YEAR, Notation

from .cells import (
    BOOLEAN_TOKENS,
    FORMULA_ERRORS,
    NA_TOKENS,
    NUMERIC_TYPES,
    DistinctCells,
    Mask,
    format_cell,
)
from .dates import (
    TIME_OF_DAY,
    infer_date_format,
    infer_date_notation,
    infer_first_year,
    parse_dates,
)
from .numerals import CURRENCY, fold_unit, infer_number_notation, parse_numbers

# A convention is a row index into the candidate values.
DECIMAL_POINT = 0
DECIMAL_COMMA = 1
MONTH_FIRST = 0
DAY_FIRST = 1

_FORMULA_ERROR_PATTERN = re.compile("|".join([r"#[A-Z/0]+[!?]", *map(re.escape, FORMULA_ERRORS)]))
_DIGITS_TO_ZERO = str.maketrans("123456789", "000000000")


def _parse_booleans(texts: list[str]) -> tuple[NDArray[np.float64], str]:
    return np.array([BOOLEAN_TOKENS.get(text.lower(), np.nan) for text in texts], float), ""


_PARSERS: dict[str, Callable[[list[str]], tuple[NDArray[Any], str]]] = {
    "number": parse_numbers,
    "date": parse_dates,
    "boolean": _parse_booleans,
}


class ParseCandidates:
    """The candidate parses of a column's distinct cells.

    Parameters
    ----------
    cells : DistinctCells
        The column.
    kind : {"number", "date", "boolean"}
        The type to parse.
    delimiter : str
        The file's field delimiter.
    training_notation : Notation or None
        The column's format in a model's training data, which sets the expected unit.

    Attributes
    ----------
    values : ndarray of shape (2, n_distinct)
        The value of each cell under each convention, or NaN or NaT if it does not parse.
    is_parsed : ndarray of shape (2, n_distinct)
        Where `values` is not missing.
    is_present : ndarray of shape (n_distinct,)
        The cells that are not in `NA_TOKENS`.
    is_ambiguous : ndarray of shape (n_distinct,)
        The cells that have a different value under each convention.
    detected_convention : int or None
        The convention that the column's unambiguous cells show, if any.
    convention : int
        The convention in use, which `ConventionResolver` sets.
    unit : str
        The column's unit, such as ``"kg"``, ``"%"`` or `TIME_OF_DAY`.
    """

    def __init__(
        self, cells: DistinctCells, kind: str, delimiter: str, training_notation: Notation | None
    ) -> None:
        if kind not in _PARSERS:
            raise ValueError(
                f"types= for {cells.name!r} must be 'number', 'date', 'boolean' or a list, "
                f"not {kind!r}."
            )
        self.cells = cells
        self.kind = kind
        self.training_notation = training_notation
        self._parse_by_template()
        self._first_year = self._choose_century() if kind == "date" else DEFAULT_FIRST_YEAR
        if kind == "number":
            self._is_unit_independent = self.values[0] == 0
            if not cells.is_text:
                self._copy_stored_numbers()
        else:
            self._is_unit_independent = ~self.is_present
        self.is_parsed = ~np.isnan(self.values)
        self.is_ambiguous = self.is_parsed.all(axis=0) & (self.values[0] != self.values[1])
        self.detected_convention = self._detect_convention(delimiter)
        self.convention = self.detected_convention or 0
        self.unit = self._infer_unit()
        self._has_valid_unit = self._match_unit() | self._is_unit_independent

    def _parse_by_template(self) -> None:
        """Parse together the cells that share a template: their text with every digit as 0."""
        texts = np.fromiter(self.cells.texts, object)
        cell_templates = "\0".join(self.cells.texts).translate(_DIGITS_TO_ZERO).split("\0")
        self._template_codes, templates = pd.factorize(
            np.fromiter(cell_templates, object, len(texts))
        )
        self.values = np.full((2, len(texts)), None, "M8[us]" if self.kind == "date" else float)
        self._templates = templates
        self._template_units = [""] * len(templates)

        group_ends = np.bincount(self._template_codes).cumsum()
        groups = np.split(self._template_codes.argsort(kind="stable"), group_ends)[:-1]
        parse = _PARSERS[self.kind]
        for code, indices in enumerate(groups):
            self.values[:, indices], self._template_units[code] = parse(texts[indices].tolist())

        is_present = np.array([template not in NA_TOKENS for template in templates], bool)
        is_formula_error = np.array([*map(_FORMULA_ERROR_PATTERN.fullmatch, templates)], bool)
        self.is_present = is_present[self._template_codes]
        self._is_formula_error = is_formula_error[self._template_codes]

    def _choose_century(self) -> int:
        """Move two-digit years to the model's century or their own, and return its start."""
        has_short_year = np.array(
            ["%y" in infer_date_format(text) for text in self._templates], bool
        )
        is_short = has_short_year[self._template_codes] & ~np.isnat(self.values)
        if not is_short.any():
            return DEFAULT_FIRST_YEAR
        dates = pd.DatetimeIndex(self.values[is_short])
        notation = self.training_notation or Notation()
        if "%y" in "".join([notation.date_format, *notation.other_date_formats]):
            first_year = notation.first_year
        else:
            first_year = infer_first_year(dates.year.unique())
        is_late = dates.year >= first_year + 100
        self.values[is_short] = dates.where(~is_late, dates - pd.DateOffset(years=100))
        return first_year

    def _copy_stored_numbers(self) -> None:
        """Use the exact value of each cell that is stored as a number, under both conventions."""
        distinct = self.cells.distinct
        has_numeric_type = [type(cell) in NUMERIC_TYPES for cell in distinct.tolist()]
        is_stored = self.is_present & np.array(has_numeric_type, bool)
        self.values[:, is_stored] = distinct[is_stored]
        # A workbook stores 45% as 0.45, so fractions are valid in a column of percentages.
        fraction_count = (abs(self.values[0, is_stored]) <= 1).sum()
        if 2 * fraction_count >= is_stored.sum():
            self._is_unit_independent |= is_stored

    def _detect_convention(self, delimiter: str) -> int | None:
        """Return the convention under which more rows parse exclusively, if any row does."""
        is_exclusive = self.is_parsed & ~self.is_parsed[::-1]
        first_count, second_count = map(self.cells.count_rows, is_exclusive)
        is_comma_separated_number = delimiter == "," and self.kind == "number"
        if is_comma_separated_number and second_count and self.is_negligible(second_count):
            # In such a file a rare "2,2" is a list, unless ambiguous cells have commas too.
            ambiguous_texts = (self.cells.texts[i] for i in np.flatnonzero(self.is_ambiguous))
            if not any("," in text for text in ambiguous_texts):
                second_count = 0
        if second_count > first_count:
            return 1
        return 0 if first_count else None

    def _infer_unit(self) -> str:
        """Return the unit of the training data, or else the most frequent unit of the cells."""
        notation = self.training_notation
        if notation is not None:
            return TIME_OF_DAY if notation.is_time_of_day else notation.unit
        is_informative = self.is_parsed.any(axis=0) & ~self._is_unit_independent
        template_counts = np.bincount(self._template_codes, self.cells.counts * is_informative)
        unit_counts: Counter[str] = Counter()
        for unit, count in sorted(zip(self._template_units, template_counts, strict=True)):
            unit_counts[fold_unit(unit)] += int(count)
        units = [unit for unit, count in unit_counts.items() if unit and count]
        unit = max(units, key=unit_counts.__getitem__, default="")
        is_rare = self.is_negligible(unit_counts[unit]) and unit_counts[""] > unit_counts[unit]
        if is_rare and not re.fullmatch(CURRENCY, unit, re.IGNORECASE):
            return ""
        return unit

    def _match_unit(self) -> Mask:
        """Return a mask of the cells in the column's unit, or with none where it may be omitted."""
        valid_units = {fold_unit(self.unit)}
        if self.unit not in ("%", TIME_OF_DAY):
            valid_units.add("")
        is_valid = np.array([fold_unit(unit) in valid_units for unit in self._template_units], bool)
        return is_valid[self._template_codes]

    def is_negligible(self, count: int) -> bool:
        """Return whether `count` rows are few enough to be errors rather than another type.

        That is at most a tenth of the non-missing rows, or at most two rows and a quarter of them.
        """
        present_count = self.cells.count_rows(self.is_present)
        return 10 * count <= present_count or (count <= 2 and 4 * count <= present_count)

    @property
    def is_valid(self) -> Mask:
        """The distinct cells that have the column's type, convention and unit."""
        return np.asarray(self.is_parsed[self.convention] & self._has_valid_unit)

    @property
    def is_invalid(self) -> Mask:
        """The other distinct cells that are present. They are read as missing values."""
        return np.asarray(self.is_present & ~self.is_valid)

    @property
    def is_reported(self) -> Mask:
        """The invalid cells, and the formula errors among the missing ones."""
        return np.asarray(self.is_invalid | self._is_formula_error)

    @property
    def invalid_count(self) -> int:
        """The number of invalid rows, except formula errors, which say nothing of the type."""
        return self.cells.count_rows(self.is_invalid & ~self._is_formula_error)

    def check_unit(self) -> None:
        """Raise ValueError if a cell's unit differs from that of the training data.

        A few such cells are allowed if the training data had invalid values too.
        """
        notation = self.training_notation
        has_other_unit = self.is_parsed.any(axis=0) & ~self._has_valid_unit
        if notation is None or not has_other_unit.any():
            return
        if notation.has_invalid_values and self.is_negligible(
            self.cells.count_rows(has_other_unit)
        ):
            return
        no_unit = "dates" if self.kind == "date" else "numbers with no unit"
        other_unit = self._template_units[self._template_codes[has_other_unit.argmax()]]
        raise ValueError(
            f"The model expects {self.cells.name!r} in {self.unit or no_unit}, but "
            f"{self.cells.format_example(has_other_unit)} is in {other_unit or no_unit}. "
            "Convert the column."
        )

    def to_array(self) -> Any:
        """Return the values as an array of shape (n_rows,), in which invalid cells are missing."""
        distinct_values = self.values[self.convention].copy()
        distinct_values[~self.is_valid] = None
        values = distinct_values[self.cells.codes]
        return pd.array(values, "boolean") if self.kind == "boolean" else values

    def infer_notation(self) -> Notation:
        """Return the format of the valid cells, with the column's missing-value tokens."""
        cells = self.cells
        notation = self._infer_value_notation()
        missing_texts = {cells.raw_texts[i] for i in np.flatnonzero(~self.is_present)}
        na_values = tuple(sorted(missing_texts - {""}))
        has_invalid_values = bool(self.is_invalid.any())
        has_padded_dates = self.kind == "date" and cells.raw_texts != cells.texts
        is_text = any(
            [
                notation.is_text,
                has_invalid_values,
                na_values,
                cells.has_full_width,
                has_padded_dates,
            ]
        )
        return replace(
            notation,
            na_values=na_values,
            has_invalid_values=has_invalid_values,
            is_text=is_text,
            is_full_width=cells.has_full_width,
        )

    def _infer_value_notation(self) -> Notation:
        cells = self.cells
        valid_indices = np.flatnonzero(self.is_valid)
        if self.kind == "boolean":
            pairs = [
                (cells.raw_texts[i], format_cell(self.values[0, i] == 1)) for i in valid_indices
            ]
            spellings = sorted((text, value) for text, value in pairs if text != value)
            return Notation(spellings=tuple(spellings))
        # One example of each template, the most frequent first.
        codes, first_indices = np.unique(self._template_codes[valid_indices], return_index=True)
        row_counts = np.bincount(self._template_codes, cells.counts)[codes]
        order = np.argsort(-row_counts, kind="stable")
        examples = [cells.texts[i] for i in valid_indices[first_indices[order]]]
        if self.kind == "number":
            return infer_number_notation(examples, "," if self.convention == DECIMAL_COMMA else ".")
        notation = infer_date_notation(examples, self.convention == DAY_FIRST)
        return replace(notation, first_year=self._first_year)
