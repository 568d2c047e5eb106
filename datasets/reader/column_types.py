"""Convert each column to the type that is inferred from its cells, or that the caller declares."""

import re
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from evolvent.datasets.notation import DEFAULT_FIRST_YEAR, Notation, Notations

from .candidates import DECIMAL_COMMA, DECIMAL_POINT, ParseCandidates
from .categories import (
    Labels,
    build_categorical,
    infer_category_notation,
    match_categories,
    merge_spellings,
)
from .cells import FORMULA_ERRORS, FULL_WIDTH_PATTERN, NA_TOKENS, DistinctCells, format_cell
from .conventions import ConventionResolver
from .durations import choose_duration_unit, convert_durations, has_durations
from .layout import HEAD_ROW_COUNT
from .messages import format_items
from .ordinal import infer_order
from .type_inference import MAX_INSPECTED_VALUES, infer_column_type

ColumnType = str | Sequence[Hashable]
"""``"number"``, ``"date"``, ``"boolean"``, or the known categories of a categorical column."""
type _ConvertedColumn = tuple[Any, Notation]
"""An array of shape (n_rows,), and the format of the cells that it was converted from."""


@dataclass
class ColumnConverter:
    """Converts the columns of one table, which may arrive in several blocks of rows.

    `read_table` documents `target`, `types`, `notation`, `categories` and `orders`.

    Attributes
    ----------
    resolver : ConventionResolver
        Resolves ambiguous cells, and holds the notes.
    csv_decimal : str
        The decimal separator with which pandas parsed a CSV file's plain numbers. It is empty for
        any other source.
    utc_names : collection of str
        The columns that hold instants in UTC, although their dtype has no time zone.
    """

    resolver: ConventionResolver
    target: str | None = None
    types: Mapping[str, ColumnType] = field(default_factory=dict)
    notation: Mapping[str, Notation] = field(default_factory=dict)
    categories: Collection[str] = ()
    orders: Mapping[str, Sequence[Hashable]] = field(default_factory=dict)
    csv_decimal: str = ""
    utc_names: Collection[str] = ()
    is_first_block: bool = True

    def __post_init__(self) -> None:
        self.notes = self.resolver.notes

    def can_use_parsed_numbers(self, name: str) -> bool:
        """Return whether column `name` can be converted from numbers, without their raw text."""
        return self._may_be_numeric(name) and not self.notation.get(name, Notation()).unit

    def convert_frame(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Return the next block of `rows` converted, with a RangeIndex and notations in `attrs`."""
        columns = {str(name): column for name, column in rows.items()}
        arrays, notations = self.convert_columns(columns)
        frame = pd.DataFrame(arrays, pd.RangeIndex(len(rows)))
        frame.attrs["notation"] = Notations(notations)
        return frame

    def convert_columns(
        self, columns: Mapping[str, pd.Series]
    ) -> tuple[dict[str, Any], dict[str, Notation]]:
        """Return the converted array and the `Notation` of each of `columns`, by name."""
        duration_units = {
            name: unit
            for name, column in columns.items()
            if (unit := self._find_duration_unit(column))
        }
        columns = dict(columns) | {
            name: convert_durations(columns[name], unit) for name, unit in duration_units.items()
        }
        parsed = {name: self._parse_column(column) for name, column in columns.items()}
        # One column's cells can resolve another's, so all are parsed before any is converted.
        self.resolver.resolve_columns(
            [column for column in parsed.values() if isinstance(column, ParseCandidates)]
        )
        arrays = {}
        notations = {}
        for name, column in parsed.items():
            if isinstance(column, ParseCandidates):
                arrays[name], notations[name] = self._convert_candidates(column)
            elif isinstance(column, DistinctCells):
                dtype = columns[name].dtype
                arrays[name], notations[name] = self._convert_categorical(column, dtype)
            else:
                arrays[name], notations[name] = column
        for name, unit in duration_units.items():
            notations[name] = replace(notations[name], unit=unit, is_duration=True)
        self.is_first_block = False
        return arrays, notations

    def _find_duration_unit(self, column: pd.Series) -> str:
        """Return the unit in which to read `column` if it holds durations, or else ""."""
        name = str(column.name)
        if not (self._may_be_numeric(name) and has_durations(column, name in self.types)):
            return ""
        training_unit = self.notation.get(name, Notation()).unit
        unit = choose_duration_unit(training_unit)
        if training_unit not in ("", unit):
            raise ValueError(
                f"The model expects {name!r} in {training_unit}, but it holds durations."
            )
        if not training_unit:
            self.notes.add_conversion(f"durations in {unit}", repr(name))
        return unit

    def _may_be_numeric(self, name: str) -> bool:
        is_categorical = name in self.categories or name in self.orders
        return self.types.get(name, "number") == "number" and not is_categorical

    def _parse_column(
        self, column: pd.Series
    ) -> ParseCandidates | DistinctCells | _ConvertedColumn:
        """Return candidate parses, a categorical column's cells, or an already typed array."""
        name = str(column.name)
        declared_type = self.types.get(name)
        has_known_categories = not isinstance(declared_type, str | None)
        is_categorical = name in self.categories or name in self.orders or has_known_categories
        if column.dtype.kind == "M" and declared_type in (None, "date") and not is_categorical:
            is_zoned = name in self.utc_names or getattr(column.dtype, "tz", None)
            notation = Notation(date_format="%Y-%m-%d %H:%M:%S%z" if is_zoned else "")
            return pd.to_datetime(column, utc=True).to_numpy("M8[us]"), notation
        if column.dtype.kind in "iuf" and self.can_use_parsed_numbers(name):
            return self._convert_numeric(column)

        cells = DistinctCells(column)
        if cells.has_full_width:
            is_full_width = np.array([*map(FULL_WIDTH_PATTERN.search, cells.raw_texts)], bool)
            template = f"In {name!r}, converted full-width characters to ASCII in {{cells}}"
            cells.add_note(self.notes, template, is_full_width)
        if is_categorical:
            return cells
        if declared_type is not None:
            delimiter = self.resolver.delimiter
            return ParseCandidates(cells, str(declared_type), delimiter, self.notation.get(name))
        # In a CSV file the category dtype is only an optimisation of the parser.
        is_nominal = column.dtype == "category" and not self.csv_decimal
        return infer_column_type(cells, is_nominal, name == self.target, self.resolver) or cells

    def _convert_numeric(self, column: pd.Series) -> _ConvertedColumn:
        """Convert a column of numeric dtype, and record the decimal separator that it shows."""
        numbers = column.to_numpy(np.int64 if column.dtype.kind == "i" else float)
        has_fractions = (np.modf(numbers[:HEAD_ROW_COUNT])[0] != 0).any()
        decimal = "."
        if self.csv_decimal and has_fractions:
            decimal = self.csv_decimal
            convention = DECIMAL_COMMA if decimal == "," else DECIMAL_POINT
            self.resolver.detected.setdefault(("number", str(column.name)), convention)
        return _narrow_dtype(numbers), Notation(decimal=decimal, is_text=decimal == ",")

    def _convert_candidates(self, candidates: ParseCandidates) -> _ConvertedColumn:
        """Convert a column whose convention is resolved, and report its invalid cells."""
        cells = candidates.cells
        training_notation = candidates.training_notation
        candidates.check_unit()
        description = f"Column {cells.name!r} holds {candidates.kind}s"
        if candidates.unit:
            description += f" in {candidates.unit}"
        is_all_invalid = 0 < candidates.invalid_count == cells.count_rows(candidates.is_present)
        expects_invalid = training_notation is not None and training_notation.has_invalid_values
        if self.is_first_block and is_all_invalid and not expects_invalid:
            example = cells.format_example(candidates.is_present)
            raise ValueError(f"{description}, but has only invalid values such as {example}.")
        template = f"{description}, so read {{cells}} as missing"
        cells.add_note(self.notes, template, candidates.is_reported)

        notation = candidates.infer_notation()
        is_inferred_date = candidates.kind == "date" and cells.name not in self.types
        if candidates.unit == "%" and training_notation is None:
            self.notes.add_conversion("fractions, so that 50% is 0.5", repr(cells.name))
        elif is_inferred_date and not notation.date_format.startswith("%Y-%m-%d"):
            is_valid = candidates.is_valid
            example = f"{cells.count_rows(is_valid):,} such as {cells.texts[is_valid.argmax()]!r}"
            self.notes.add_conversion(candidates.unit or "dates", f"{cells.name!r} ({example})")
        if is_inferred_date and notation.first_year != DEFAULT_FIRST_YEAR:
            years = f"{notation.first_year} to {notation.first_year + 99}"
            self.notes.add(f"In {cells.name!r}, read two-digit years as {years}.")
        return _narrow_dtype(candidates.to_array()), notation

    def _convert_categorical(self, cells: DistinctCells, dtype: Any) -> _ConvertedColumn:
        """Convert `cells` to a Categorical. An ordered source `dtype` keeps its order."""
        name = cells.name
        is_target = name == self.target
        may_be_ordinal = name not in self.types and name not in self.categories
        order = self.orders.get(name, ())
        if name not in self.orders and may_be_ordinal and dtype == "category" and dtype.ordered:
            order = list(dtype.categories)

        known_categories = order or self.types.get(name)
        if known_categories is None:
            labels = merge_spellings(cells, self.notes)
        else:
            notation = self.notation.get(name)
            labels = match_categories(cells, known_categories, notation, self.resolver.decimal)

        errors = FORMULA_ERRORS.intersection(labels).difference(known_categories or ())
        if errors and known_categories != ():
            labels = [None if label in errors else label for label in labels]
            template = f"In {name!r}, read {{cells}} with a formula error as missing"
            cells.add_note(self.notes, template, cells.match_texts(errors))

        if order:
            omitted = sorted(set(labels) - {None, *order} - NA_TOKENS)
            if omitted:
                raise ValueError(
                    f"order= for {name!r} omits {format_items(omitted)}, which the column holds."
                )
        elif may_be_ordinal and not is_target and len(labels) <= MAX_INSPECTED_VALUES:
            order = infer_order(sorted(set(labels) - NA_TOKENS - {None}))
            if order:
                self.notes.add_conversion("ordinal", f"{name!r} ({order[0]} to {order[-1]})")

        if order or is_target:
            kept_labels = order or known_categories or _find_na_like_labels(labels)
            missing_tokens = NA_TOKENS.difference(map(format_cell, kept_labels))
            labels = [None if label in missing_tokens else label for label in labels]
        return build_categorical(cells, labels, order), infer_category_notation(cells, labels)


def _find_na_like_labels(labels: Labels) -> set[str]:
    """Return the NA tokens that are classes: dashes, a dot, and NA among region codes."""
    classes = set(labels) - NA_TOKENS - {None}
    codes = {label for label in classes if re.fullmatch("[A-Z]{2}|EMEA|APAC|LATAM", label)}
    na_like_labels = {".", "-", "–", "—"}
    if 2 * len(codes) >= len(classes) > 0 and classes not in ({"YES", "NO"}, {"OK", "NG"}):
        na_like_labels.add("NA")
    return na_like_labels


def _narrow_dtype(values: Any) -> Any:
    """Return integral floats as int64 and nullable Booleans as bool, if no value is missing."""
    if values.dtype.kind == "f":
        # The first values rule out most columns.
        are_integers = all((part == np.trunc(part)).all() for part in (values[:100], values))
        if are_integers and np.abs(values).max(initial=0) < 2**53:
            return values.astype(np.int64)
    elif values.dtype == "boolean" and not values.isna().any():
        return values.to_numpy(bool)
    return values
