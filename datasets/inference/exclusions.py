"""Decide which columns of a table are features."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from .columns import Column
from .identifiers import ExclusionReason, find_identifier, is_row_order
from .schema import Attribute, TableSchema


def find_exclusions(
    schema: TableSchema,
    columns: Mapping[str, Column],
    target: Column,
    keep: Collection[str],
    mean_count: float,
) -> dict[str, str]:
    """Return the reason for each column that identifies rows or groups, by name.

    Parameters
    ----------
    schema : TableSchema
    columns : mapping of str to Column
    target : Column
        Categorical for classification, and numeric for regression.
    keep : collection of str
        Columns that are features in any case. So is a numeric column that is the only one.
    mean_count : float
        The mean number of observations in a row.
    """
    attributes = [schema[name] for name in schema.columns]
    numeric_columns = {
        a.name: np.asarray(columns[a.name]) for a in attributes if a.kind == "number"
    }
    if len(attributes) == len(numeric_columns) == 1:
        return {}
    reasons: dict[str, str] = {}
    for attribute in attributes:
        name = attribute.name
        if name in keep or attribute.kind not in ("number", "category") or attribute.is_ordered:
            continue
        if reason := find_identifier(name, columns[name], mean_count):
            reasons[name] = reason
        elif name in numeric_columns and is_row_order(name, numeric_columns, target):
            reasons[name] = ExclusionReason.ROW_ORDER
    return reasons


def apply_exclusions(schema: TableSchema, reasons: Mapping[str, str]) -> TableSchema:
    """Return `schema` with the columns in `reasons` and their date parts excluded.

    An excluded attribute keeps none of its values.
    """

    def exclude(attribute: Attribute) -> Attribute:
        reason = reasons.get(attribute.source_column)
        if reason is None:
            return attribute
        return replace(attribute.drop_unused_values(None), set_aside=str(reason), is_partial=True)

    return replace(schema, attributes=tuple(map(exclude, schema.attributes)))
