"""Infer a table's schema, and convert its columns."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..notation import Notation
from .columns import CategoricalColumn, Column, ColumnKind, Floats, convert_column, infer_kind
from .date_parts import DATE_PART_NAMES, extract_date_part, list_recurring_parts
from .frames import Frame, get_columns
from .schema import Attribute, TableSchema

MAX_COLUMNS = 10_000
_RARE_FRACTION = 0.01
_RARE_COUNT_BOUNDS = 5, 20
"""A category is rare below `_RARE_FRACTION` of the rows, clipped to these counts."""
_ZONED_DATE_NOTATION = Notation(date_format="%Y-%m-%d %H:%M:%S%z")
"""How pandas writes a date that has a time zone to SQLite."""


def infer_schema(
    table: Frame, counts: Floats | None = None
) -> tuple[TableSchema, dict[str, Column]]:
    """Return the schema of a table, and the column of each of its attributes.

    Parameters
    ----------
    table : DataFrame or ndarray of shape (row_count, column_count)
        Text is taken as categorical: `parse_text_columns` comes first.
    counts : ndarray of shape (row_count,), optional
        The number of observations in each row, which decides whether a category is rare.
    """
    if table.shape[1] > MAX_COLUMNS:
        raise ValueError(f"X has {table.shape[1]:,} columns. The limit is {MAX_COLUMNS:,}.")
    notations = getattr(table, "attrs", {}).get("notation", {})
    attributes = []
    columns: dict[str, Column] = {}
    for name, values in get_columns(table).items():
        attribute = _make_attribute(name, values, notations.get(name))
        columns[name] = convert_column(values, attribute.kind, name)
        attributes.append(_attach_summary(attribute, columns[name], counts))
    for date in [attribute for attribute in attributes if attribute.kind == "date"]:
        if not (date.notation and date.notation.is_time_of_day):
            attributes += _add_date_parts(date, columns)
    return TableSchema(tuple(attributes), isinstance(table, pd.DataFrame)), columns


def _make_attribute(name: str, values: Any, notation: object) -> Attribute:
    kind = infer_kind(values)
    if not isinstance(notation, Notation):
        notation = _ZONED_DATE_NOTATION if getattr(values.dtype, "tz", None) else None
    is_ordered = kind == "category" and bool(getattr(values, "ordered", False))
    return Attribute(name, kind, is_ordered=is_ordered, notation=notation)


def _attach_summary(attribute: Attribute, column: Column, counts: Floats | None) -> Attribute:
    """Return `attribute` with what `column` shows: its categories and any missing values."""
    if not isinstance(column, CategoricalColumn):
        spans_unit_interval = np.fmin.reduce(column) == 0 and np.fmax.reduce(column) == 1
        is_flag = attribute.kind == "number" and spans_unit_interval and not (column % 1 > 0).any()
        return replace(attribute, has_missing=bool(np.isnan(column).any()), is_flag=bool(is_flag))
    code_counts = np.bincount(column.codes.astype(np.intp) + 1, counts, len(column.values) + 1)
    missing_count, *value_counts = code_counts.tolist()
    observed = {value: n for value, n in zip(column.values, value_counts, strict=True) if n}
    min_common_count = np.clip(_RARE_FRACTION * code_counts.sum(), *_RARE_COUNT_BOUNDS)
    rare_values = sorted(value for value, n in observed.items() if n < min_common_count)
    is_ordered = attribute.is_ordered and len(observed) > 2
    return replace(
        attribute,
        values=tuple(dict.fromkeys(column.values) if is_ordered else sorted(observed)),
        has_missing=bool(missing_count),
        is_ordered=is_ordered,
        rare_values=tuple(rare_values) if attribute.kind == "category" else (),
    )


def _add_date_parts(date: Attribute, columns: dict[str, Column]) -> list[Attribute]:
    """Add the recurring parts of `date` to `columns`, and return their attributes."""
    dates = np.asarray(columns[date.name])
    attributes = []
    for part in list_recurring_parts(dates):
        name = f"{part}({date.name})"
        if name not in columns:
            columns[name] = extract_date_part(dates, part)
            categories = DATE_PART_NAMES[part]
            kind: ColumnKind = "category" if categories else "number"
            source = date.name, part
            attributes.append(Attribute(name, kind, categories, date.has_missing, source=source))
    return attributes
