"""Convert whatever users pass as `X` to a pandas DataFrame or a 2-D array."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

type Frame = pd.DataFrame | NDArray[Any]


def as_table(X: Any) -> Frame:
    """Return `X` as a DataFrame or a 2-D array. The wording of errors is scikit-learn's."""
    if isinstance(X, pd.DataFrame):
        return X
    if hasattr(X, "toarray"):
        raise TypeError("Sparse data is not supported. Use X.toarray().")
    if hasattr(X, "columns"):
        return _convert_foreign_frame(X)
    if isinstance(X, list) and X and isinstance(X[0], dict):
        return pd.DataFrame(X)
    table = np.asarray(X, object if isinstance(X, list | tuple) else None)
    if table.ndim != 2:
        raise ValueError(
            f"X must be a table of equal rows, but has {table.ndim} dimension(s). Reshape your "
            "data with X.reshape(-1, 1) if it is one column, or X.reshape(1, -1) if it is one row."
        )
    return table


def get_column_names(table: Frame) -> list[str]:
    """Return the column names of `table` as strings. Those of an array are x0, x1 and so on."""
    if not isinstance(table, pd.DataFrame):
        return [f"x{i}" for i in range(table.shape[1])]
    names = list(map(str, table.columns.tolist()))
    if len(set(names)) < len(names):
        raise ValueError(f"Two columns are named {Counter(names).most_common(1)[0][0]!r}.")
    return names


def iterate_columns(table: Frame, indices: Iterable[int]) -> Iterable[Any]:
    """Yield the columns of `table` at `indices`, each as a NumPy or pandas array."""
    if not isinstance(table, pd.DataFrame):
        return (table[:, i] for i in indices)
    labels = table.columns.tolist()
    columns = (table[labels[i]] for i in indices)
    return (c.values if isinstance(c.dtype, np.dtype) else c.array for c in columns)


def get_columns(table: Frame) -> dict[str, Any]:
    """Return every column of `table` by name, each as a NumPy or pandas array."""
    names = get_column_names(table)
    return dict(zip(names, iterate_columns(table, range(len(names))), strict=True))


def select_column(table: Frame, parameter: str, value: Any) -> pd.Series:
    """Return the argument `value`, which names a column of `table` or has a value for each row.

    `parameter` is the argument's name, for errors. The result has a `RangeIndex`.
    """
    if isinstance(value, str):
        names = get_column_names(table)
        if value not in names:
            raise ValueError(f"{parameter}= names {value!r}, which is not a column.")
        (values,) = iterate_columns(table, [names.index(value)])
        return pd.Series(values, name=value)
    if not isinstance(value, pd.Series | pd.Categorical | list):
        value = np.asarray(value).reshape(-1)
    column = pd.Series(value).reset_index(drop=True)
    if len(column) != len(table):
        raise ValueError(f"{parameter}= has {len(column):,} values, but X has {len(table):,} rows.")
    return column.rename(str(column.name or parameter))


def _convert_foreign_frame(X: Any) -> pd.DataFrame:
    import narwhals  # Imported here, since only the frames of other libraries need it.

    columns: dict[str, Any] = {}
    for series in narwhals.from_native(X, eager_only=True).iter_columns():
        if isinstance(series.dtype, narwhals.Enum):
            categories = list(series.dtype.categories)
            columns[series.name] = pd.Categorical(series.to_list(), categories, ordered=True)
        elif series.dtype == narwhals.Categorical:
            columns[series.name] = pd.Categorical(series.to_list())
        else:
            columns[series.name] = series.to_numpy()
    return pd.DataFrame(columns)
