"""The order in time of a table's rows."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from .columns import ColumnKind, Floats, convert_column, infer_kind
from .text import parse_text_columns


class TimeAxis(NamedTuple):
    """The name of a column of times, and its values as numbers, with NaN for a missing one."""

    name: str
    values: Floats


def make_time_axis(column: pd.Series) -> TimeAxis:
    """Return the axis for a named `column` of dates, numbers or ordered categories."""
    name = str(column.name)
    column = pd.DataFrame(parse_text_columns(column.to_frame())[0]).iloc[:, 0]
    if isinstance(column.dtype, pd.CategoricalDtype) and column.dtype.ordered:
        column = column.cat.codes.where(column.notna())
    kind: ColumnKind = "number" if infer_kind(column.array) == "number" else "date"
    try:
        values = np.asarray(convert_column(column.array, kind, name))
    except ValueError:
        raise ValueError(f"time= needs dates, numbers or an order, but {name!r} is text.") from None
    if not np.fmin.reduce(values) < np.fmax.reduce(values):
        raise ValueError(f"time= needs earlier and later rows, but {name!r} has only one value.")
    return TimeAxis(name, values)
