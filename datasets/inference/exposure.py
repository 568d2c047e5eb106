"""Validate each row's exposure, or its duration in a survival analysis."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .columns import Floats, Indices, convert_column, format_label
from .frames import Frame, get_column_names, select_column
from .labels import binarize_target

_EVENT_LABELS = {"1", "true", "yes", "y"}
_CENSORING_LABELS = {"0", "false", "no", "n"}


class Exposure(NamedTuple):
    """The time, or other amount, over which each row's events were counted.

    Attributes
    ----------
    name : str
    values : ndarray of shape (row_count,)
    """

    name: str
    values: Floats

    def take_rows(self, row_indices: Indices) -> Exposure:
        """Return the rows at `row_indices`."""
        return Exposure(self.name, self.values[row_indices])


def read_exposure(table: Frame, parameter: str, argument: Any) -> Exposure:
    """Return the `argument` of `parameter`: a column of `table`, or a value for each of its rows.

    A time difference is converted to days.

    Raises
    ------
    ValueError
        If a value is missing, infinite or negative.
    """
    column = select_column(table, parameter, argument)
    name = str(column.name)
    if column.dtype.kind == "m":
        column = pd.Series(column.to_numpy() / np.timedelta64(1, "D"))
    values = np.asarray(convert_column(column.array, "number", name))
    is_invalid = ~np.isfinite(values) | (values < 0)
    if is_invalid.any():
        position = int(is_invalid.argmax())
        value = "missing" if np.isnan(values[position]) else f"{values[position]:g}"
        raise ValueError(
            f"The {parameter} {name!r} must be a finite number of at least 0, but is {value} at "
            f"position {position}."
        )
    return Exposure(name, values)


def find_exposure(table: Frame, name: str | None, argument: Any) -> Any:
    """Return the exposure `argument`, or else the `name` of a model's exposure, if it has one.

    Raises
    ------
    ValueError
        If the model needs an exposure that is neither given nor a column of `table`.
    """
    if argument is not None or name is None:
        return argument
    if name not in get_column_names(table):
        raise ValueError(
            f"The model predicts a rate per unit of {name!r}, which is not a column. "
            "Pass exposure= too."
        )
    return name


def check_exposed_events(exposure: Exposure, counts: Floats, target_name: str) -> None:
    """Raise `ValueError` if `exposure` is 0 in a row that has `counts` of events, or in all."""
    is_impossible = (exposure.values == 0) & (counts != 0)
    if is_impossible.any():
        position = int(is_impossible.argmax())
        raise ValueError(
            f"The exposure {exposure.name!r} is 0 at position {position}, where {target_name!r} is "
            f"{counts[position]:g}. A row with events needs an exposure above 0."
        )
    if not exposure.values.any():
        raise ValueError(f"The exposure {exposure.name!r} is 0 in every row.")


def split_survival_target(y: Any) -> tuple[pd.Series, pd.Series]:
    """Return the events and the durations of `y`, a structured array or DataFrame of those two.

    The event comes first, as in scikit-survival, unless only the second field is binary.
    """
    is_structured = isinstance(y, np.ndarray) and y.dtype.names is not None and y.ndim == 1
    frame = pd.DataFrame(y) if is_structured else y
    if not (isinstance(frame, pd.DataFrame) and frame.shape[1] == 2):
        raise ValueError(
            "y must be a structured array or a DataFrame with two fields, the event (True, or "
            f"False if censored) and then the duration, not a {type(y).__name__} of shape "
            f"{np.shape(y)}."
        )
    first = frame.iloc[:, 0]
    second = frame.iloc[:, 1]
    if _is_binary(second) and not _is_binary(first):
        return second, first
    return first, second


def encode_events(labels: pd.Series, positive: str | None) -> pd.Series:
    """Return whether each of `labels` is an event: the value `positive`, or else 1, true or yes."""
    if positive is not None:
        labels, event_label = binarize_target(labels, positive)
        return labels.isin([event_label])
    texts = {label: format_label(label).lower() for label in labels.unique()}
    if unknown := set(texts.values()) - _EVENT_LABELS - _CENSORING_LABELS:
        raise ValueError(
            f"The target {labels.name!r} has the value {min(unknown)[:40]!r}, but an event is 1, "
            "true or yes, and censoring is 0, false or no. Name the event in positive=."
        )
    return labels.isin([label for label, text in texts.items() if text in _EVENT_LABELS])


def _is_binary(column: pd.Series) -> bool:
    return bool(column.isin([0, 1]).all())
