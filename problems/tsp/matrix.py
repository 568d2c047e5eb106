"""Extract a distance matrix from a square table or from an edge list."""

from typing import Any

import numpy as np
import pandas as pd

from evolvent.ga.genomes import Floats

from .tsplib import MAX_MATRIX_CITIES

_EDGE_LIST_HEADERS = ["from", "to"], ["origin", "destination"], ["source", "target"]


def find_distances(
    table: pd.DataFrame, has_xy_columns: bool
) -> tuple[Floats, list[str] | None] | None:
    """Return the distance matrix in `table` and the cities' labels, or None if it has no matrix.

    The labels are None if they are only row numbers. If `has_xy_columns` is true, a square table
    is a matrix only if its row labels match its column labels.
    """
    if not isinstance(table.index, pd.RangeIndex) and table.shape[1] == len(table):
        table = table.reset_index(allow_duplicates=True)
    table = table if has_xy_columns else _pivot_edge_list(table)
    city_count = len(table)
    if table.shape[1] - city_count not in (0, 1):
        return None
    square = table.iloc[:, -city_count:]
    column_labels = list(map(_format_label, square.columns))
    row_labels = list(map(_format_label, table.iloc[:, 0])) if table.shape[1] > city_count else []
    has_matching_labels = len(set(column_labels)) == city_count and sorted(row_labels) == sorted(
        column_labels
    )
    if has_matching_labels:
        square = square.iloc[:, pd.Index(column_labels).get_indexer(pd.Index(row_labels))]
    matrix = np.column_stack([_to_floats(square.iloc[:, column]) for column in range(city_count)])
    is_off_diagonal = ~np.eye(city_count, dtype=np.bool_)
    is_text = (np.isnan(matrix) & square.notna().to_numpy())[is_off_diagonal]
    is_numeric_square = city_count > 2 and not (
        is_text.any() or np.nan_to_num(matrix.diagonal()).any()
    )
    if not (has_matching_labels or (is_numeric_square and not has_xy_columns)):
        return None
    labels = row_labels or column_labels
    is_numbered = all(label.removeprefix("column ").isdecimal() for label in labels)
    are_row_numbers = is_numbered and (
        not row_labels or row_labels == [str(i + 1) for i in range(city_count)]
    )
    return _complete_symmetric_matrix(matrix, labels), None if are_row_numbers else labels


def _pivot_edge_list(table: pd.DataFrame) -> pd.DataFrame:
    """Return a table of (from, to, distance) rows as a square, and any other table unchanged."""
    dtype_kinds = [dtype.kind for dtype in table.dtypes]
    has_endpoint_columns = (
        dtype_kinds[:2] == ["O", "O"]
        or [str(n).lower() for n in table.columns[:2]] in _EDGE_LIST_HEADERS
    )
    if len(dtype_kinds) != 3 or not has_endpoint_columns or dtype_kinds[2] not in "iuf":
        return table
    endpoints, names = pd.factorize(table.iloc[:, :2].to_numpy(str).ravel())
    if len(names) > MAX_MATRIX_CITIES:
        raise ValueError(
            f"There are {len(names):,} cities, and the limit is {MAX_MATRIX_CITIES:,}."
        )
    matrix = np.full((len(names), len(names)), np.nan)
    distances = _to_floats(table.iloc[:, 2])
    matrix[endpoints[::2], endpoints[1::2]] = distances
    is_conflict = np.abs(matrix[endpoints[::2], endpoints[1::2]] - distances) > 0
    if is_conflict.any():
        start, end = table.iloc[is_conflict.argmax(), :2]
        raise ValueError(f"The table has two distances from {start} to {end}.")
    return pd.DataFrame(matrix, names, names).reset_index(allow_duplicates=True)


def _complete_symmetric_matrix(matrix: Floats, labels: list[str]) -> Floats:
    """Return `matrix` with missing values, or an all-zero triangle, filled from its transpose."""
    upper = ~np.tri(len(matrix), dtype=np.bool_)
    empty_triangles = [
        triangle for triangle in (upper, upper.T) if not np.nan_to_num(matrix[triangle]).any()
    ]
    if len(empty_triangles) == 1:
        matrix[empty_triangles[0]] = np.nan
    matrix = np.where(np.isnan(matrix), matrix.T, matrix)
    np.fill_diagonal(matrix, 0)
    is_asymmetric = ~np.isclose(matrix, matrix.T, rtol=1e-9, atol=0)
    error_masks = {
        "is missing, or is not a number": np.isnan(matrix),
        "differs from the reverse distance, but the TSP is symmetric": is_asymmetric,
    }
    for problem, mask in error_masks.items():
        if mask.any():
            start, end = divmod(mask.argmax(), len(matrix))
            raise ValueError(f"The distance from {labels[start]} to {labels[end]} {problem}.")
    return matrix


def _to_floats(column: pd.Series) -> Floats:
    """Return `column` as floats, with NaN for text such as a dash on the diagonal."""
    values = column if column.dtype.kind in "iuf" else column.astype(str)
    return pd.to_numeric(values, errors="coerce").to_numpy(np.float64, na_value=np.nan)


def _format_label(value: Any) -> str:
    return f"{value:.0f}" if isinstance(value, float) and value.is_integer() else str(value).strip()
