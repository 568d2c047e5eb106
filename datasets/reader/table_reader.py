"""Read one file, whole or in blocks of rows, with the options of `read_table`."""

from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import pandas as pd

from evolvent.datasets.notation import Notation

from .candidates import DAY_FIRST, DECIMAL_COMMA, DECIMAL_POINT, MONTH_FIRST
from .cells import NA_TOKENS, format_cell
from .column_types import ColumnConverter, ColumnType
from .conventions import ConventionResolver
from .formats.detection import read_grid
from .layout import ColumnSelection, Dialect, TableLayout
from .messages import Notes
from .names import find_name, require_name, require_names
from .regions.totals import drop_totals
from .source import TableSource


class TableReader:
    """Reads a `file` from `open_table_source`. `read_table` documents the other parameters.

    Attributes
    ----------
    layout : TableLayout
        The header and the raw rows.
    converter : ColumnConverter
        Converts raw rows to typed columns.
    target : str or None
        The target's name as it is in the file.
    notes : Notes
        What has been skipped, merged or assumed so far.
    """

    def __init__(
        self,
        file: TableSource,
        *,
        target: str | None = None,
        sheet: str | None = None,
        header: bool | None = None,
        encoding: str | None = None,
        drop: Iterable[str] = (),
        categories: Iterable[str] = (),
        numbers: Iterable[str] = (),
        order: Mapping[str, Sequence[Hashable]] | None = None,
        decimal: str | None = None,
        dayfirst: bool | None = None,
        types: Mapping[str, ColumnType] | None = None,
        notation: Mapping[str, Notation] | None = None,
    ) -> None:
        explicit_conventions = _parse_conventions(decimal, dayfirst)
        self.notes = Notes()
        self._is_for_model = types is not None
        model_types = dict(types or {})
        expected_names = list(model_types)
        if target is not None and target not in model_types:
            expected_names.append(target)

        grid = read_grid(file, encoding, sheet, expected_names, self.notes)
        self.layout = TableLayout(grid, expected_names, header, self.notes)
        # A column takes the model's name if the file's differs only in case or spacing.
        model_names = {find_name(name, self.layout.names): name for name in reversed(model_types)}
        names = [
            name if name in expected_names else model_names.get(name, name)
            for name in self.layout.names
        ]
        self.layout.names = names

        self.target = None if target is None else require_name(target, names, "target")
        self._dropped_names = require_names(drop, names, "drop")
        if self.target in self._dropped_names:
            raise ValueError(f"The target {self.target!r} cannot also be dropped with drop=.")
        categories = require_names(categories, names, "categories")
        numbers = require_names(numbers, names, "numbers")
        orders = _validate_orders(order or {}, names)
        for name in numbers:
            if name in categories or name in orders:
                raise ValueError(f"{name!r} is in numbers=, so it cannot also be categorical.")

        if grid.has_weights and names[-1] not in [*numbers, *expected_names]:
            self._dropped_names.append(names[-1])

        column_types: dict[str, ColumnType] = {}
        if self._is_for_model:  # A column with no known categories is left as text.
            column_types |= dict.fromkeys(names, ())
        column_types |= dict.fromkeys(numbers, "number") | model_types
        self.converter = ColumnConverter(
            ConventionResolver(grid.dialect.delimiter, explicit_conventions, self.notes),
            target=self.target,
            types=column_types,
            notation=notation or {},
            categories=categories,
            orders=orders,
            csv_decimal=grid.csv_decimal,
            utc_names=grid.utc_names,
        )

    @property
    def dialect(self) -> Dialect:
        """The file's dialect, according to the rows read so far."""
        return replace(self.layout.grid.dialect, decimal=self.converter.resolver.decimal)

    def read_all(self, is_sample: bool = False) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Return all raw rows, and the same rows converted, without the dropped columns.

        If the grid `is_sample` of a table, no row of it is the total of the others.
        """
        selection = self._select_columns(set(self.layout.names).difference(self._dropped_names))
        [rows] = self.layout.iterate_blocks(self.notes, selection, is_single_block=True)
        needs_every_row = self._is_for_model and self.target is None  # Each gets a prediction.
        if not (is_sample or needs_every_row):
            rows = drop_totals(rows, self.notes, self._is_declared_category)
        text_names = [name for name, type_ in self.converter.types.items() if type_ == ()]
        self.layout.check_formulas(
            rows.drop(columns=self._dropped_names + text_names, errors="ignore")
        )
        if self.target is not None:
            rows = self._drop_missing_targets(rows, self.target)
        kept_columns = rows.drop(columns=self._dropped_names, errors="ignore")
        if kept_columns.columns.empty:
            raise ValueError(f"drop= removes every column: {self._dropped_names}.")
        return rows, self.converter.convert_frame(kept_columns)

    def iterate_blocks(
        self, names: Collection[str], as_lines: bool
    ) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
        """Yield each block's raw rows, and its converted columns.

        Parameters
        ----------
        names : collection of str
            The columns to convert.
        as_lines : bool
            Whether the raw rows of a CSV file may have only those columns, and the block's
            unparsed text in ``attrs["lines"]``.
        """
        can_copy_lines = as_lines and len(self.layout.names) == self.layout.column_count
        selection = self._select_columns(names) if can_copy_lines else {}
        for rows in self.layout.iterate_blocks(self.notes, selection):
            columns = rows.filter(items=list(names))
            self.layout.check_formulas(columns)
            yield rows, self.converter.convert_frame(columns)

    def _is_declared_category(self, name: str, text: str) -> bool:
        """Return whether the caller or the model declares `text` a category of column `name`."""
        column_type = self.converter.orders.get(name) or self.converter.types.get(name, ())
        is_listed = not isinstance(column_type, str) and text in column_type
        return is_listed or name in self.converter.categories

    def _select_columns(self, names: Collection[str]) -> ColumnSelection:
        return {
            index: self.converter.can_use_parsed_numbers(name)
            for index, name in enumerate(self.layout.names)
            if name in names
        }

    def _drop_missing_targets(self, rows: pd.DataFrame, target: str) -> pd.DataFrame:
        """Return the rows that have a target, so that no other row affects type inference."""
        # No convention changes which targets are missing, so defaults avoid an ambiguity error.
        conventions = {"number": DECIMAL_POINT, "date": MONTH_FIRST}
        conventions |= self.converter.resolver.explicit
        converter = replace(self.converter, resolver=ConventionResolver(",", conventions, Notes()))
        raw_targets = rows.get(target, pd.Series("", rows.index, name=target))
        is_missing = converter.convert_frame(raw_targets.to_frame())[target].isna().to_numpy()
        if is_missing.all():
            raise ValueError(f"The target {target!r} is missing in every row.")
        if not is_missing.any():
            return rows
        skipped = raw_targets[is_missing]
        text = format_cell(skipped.iloc[0]).strip()
        example = f"in row {skipped.index[0]}"
        if text:
            example = f"{text[:40]!r} {example}"
        template = f"Skipped {{rows}} with a missing target {target!r}"
        is_inferred = target not in self.converter.types
        if is_inferred and any(format_cell(cell).strip() not in NA_TOKENS for cell in skipped):
            template += f"\nIf every value is a class, pass categories=[{target!r}]."
        self.notes.add(template, len(skipped), example)
        return rows[~is_missing]


def _parse_conventions(decimal: str | None, dayfirst: bool | None) -> dict[str, int]:
    """Return the convention of each kind that the caller set."""
    if decimal not in (None, ".", ","):
        raise ValueError(f"decimal= must be '.' or ',', not {decimal!r}.")
    conventions = {}
    if decimal is not None:
        conventions["number"] = DECIMAL_COMMA if decimal == "," else DECIMAL_POINT
    if dayfirst is not None:
        conventions["date"] = DAY_FIRST if dayfirst else MONTH_FIRST
    return conventions


def _validate_orders(
    order: Mapping[str, Sequence[Hashable]], names: list[str]
) -> dict[str, list[Hashable]]:
    """Return `order` keyed by the file's column `names`. Raise if a category is repeated."""
    orders = {require_name(name, names, "order"): list(values) for name, values in order.items()}
    for name, values in orders.items():
        if len(set(values)) < len(values):
            raise ValueError(f"order= for {name!r} has a duplicate category: {values}.")
    return orders
