"""Extract the cities' coordinates or distances from a table."""

import re

import numpy as np
import pandas as pd

from evolvent.ga.genomes import Floats

from .matrix import find_distances

_AXIS_NAMES = {
    "latitude": {"lat", "latitude"},
    "longitude": {"lon", "lng", "long", "longitude"},
    "x": {"x", "easting"},
    "y": {"y", "northing"},
    "z": {"z"},
}


def find_cities(table: pd.DataFrame) -> tuple[Floats, str, list[str] | None]:
    """Return the coordinates or distance matrix in `table`, the metric, and the labels or None."""
    if not len(table):
        raise ValueError("The table has no rows, and so no cities.")
    has_xy_columns = {"x", "y"} <= {str(name).lower() for name in table.columns}
    matrix_and_labels = find_distances(table, has_xy_columns)
    if matrix_and_labels is not None:
        matrix, labels = matrix_and_labels
        return matrix, "matrix", labels
    table = table.loc[:, table.notna().any().to_numpy()]
    names = [str(name) for name in table.columns]
    numeric_columns = [i for i, dtype in enumerate(table.dtypes) if dtype.kind in "iuf"]
    metric = "earth"
    axes = _find_axis_columns(names, "latitude", "longitude")
    if not axes:
        metric = "euclidean"
        axes = _find_axis_columns(names, "x", "y", "z") or _find_axis_columns(names, "x", "y")
    if not axes:
        axes = numeric_columns
        if len(axes) == 3 and _is_row_number(table.iloc[:, axes[0]]):
            axes = axes[1:]
        if len(axes) != 2:
            raise ValueError(
                f"Cannot tell which of the columns {', '.join(names)[:200]} are coordinates. "
                "Name two of them x and y, or latitude and longitude. A table of distances needs "
                "a row and a column for each city."
            )
        axis_names = [names[axis] for axis in axes]
        has_text_header = axis_names != ["0", "1"] and isinstance(table.columns[axes[0]], str)
        if has_text_header and any(re.fullmatch(r"[-+.,\d]+", name) for name in axis_names):
            raise ValueError(
                f"The header {', '.join(axis_names)[:80]} looks like a city. Correct that row, "
                "or name the columns x and y."
            )
    for axis in axes:
        if axis not in numeric_columns:
            raise ValueError(f"The column {names[axis]!r} must contain a number for every city.")
    text_columns = [table.iloc[:, i] for i, dtype in enumerate(table.dtypes) if dtype.kind == "O"]
    column = max(text_columns, key=lambda text: text.nunique(), default=None)
    labels = None
    if column is not None and 2 * column.nunique() > len(table):
        labels = ["" if pd.isna(label) else str(label) for label in column]
    return table.iloc[:, axes].to_numpy(np.float64, na_value=np.nan), metric, labels


def _find_axis_columns(names: list[str], *axes: str) -> list[int]:
    """Return a column index for each of `axes`, or an empty list if any axis has no column.

    A column matches by one word of its name, as in ``Lat (deg)``.
    """
    name_words = [set(re.findall(r"[^\W\d_]+", name.lower())) for name in names]
    matches = [
        [i for i, words in enumerate(name_words) if words & _AXIS_NAMES[axis]] for axis in axes
    ]
    if not all(matches):
        return []
    for axis, columns in zip(axes, matches, strict=True):
        if len(columns) > 1:
            candidates = " and ".join(repr(names[i]) for i in columns[:2])
            raise ValueError(
                f"Both {candidates} could be the {axis}. Rename or remove one of them."
            )
    return [columns[0] for columns in matches]


def _is_row_number(column: pd.Series) -> bool:
    """Return whether `column` numbers the rows consecutively, from 0 or from 1."""
    values = column.to_numpy(np.float64, na_value=np.nan)
    return any(np.array_equal(values, np.arange(len(values)) + start) for start in (0, 1))
