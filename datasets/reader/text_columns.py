"""Type inference for in-memory text columns, by the same code that types the columns of a file."""

from typing import Any

import pandas as pd

from evolvent.datasets.notation import Notation

from .column_types import ColumnConverter, ColumnType
from .conventions import ConventionResolver
from .messages import FIT_ADVICE, PREDICT_ADVICE, Notes


def infer_text_columns(frame: pd.DataFrame) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """Return text columns typed as `read_table` types the same cells of a comma-separated file.

    Parameters
    ----------
    frame : pandas.DataFrame
        Columns of string or object dtype, with unique string names. Cells may be strings, missing
        values, numbers, dates, times or decimals.

    Returns
    -------
    typed_frame : pandas.DataFrame
        Numeric, Boolean, datetime and categorical columns with a `RangeIndex`.
        ``attrs["notation"]`` maps each name to the column's `Notation`.
    notes : tuple of str
        What was merged, assumed or read as missing. Row numbers are positions, from 0.

    Raises
    ------
    ValueError
        If a column is ambiguous, as ``1,234`` and ``03/04/2025`` are.

    Examples
    --------
    >>> typed_frame, notes = infer_text_columns(pd.DataFrame({"mass": ["22.9 kg", "-", "7 kg"]}))
    >>> typed_frame["mass"].tolist(), typed_frame.attrs["notation"]["mass"].unit
    ([22.9, nan, 7.0], 'kg')
    """
    notes = Notes()
    converter = ColumnConverter(ConventionResolver(",", {}, notes, FIT_ADVICE))
    typed_frame = converter.convert_frame(frame.reset_index(drop=True))
    return typed_frame, tuple(notes)


def convert_text_column(
    values: Any, name: str, known_type: ColumnType, notation: Notation | None
) -> pd.Series:
    """Return a text column converted to the type that a fitted model has for it.

    Parameters
    ----------
    values : array-like of shape (n_rows,)
        The cells, as `infer_text_columns` accepts them.
    name : str
        The column's name.
    known_type : {"number", "date", "boolean"} or sequence
        The column's type, or its known categories. An unknown category keeps its text.
    notation : Notation or None
        The column's format in the training data. It resolves ambiguous values.

    Returns
    -------
    pandas.Series of shape (n_rows,)
        The converted values, with a `RangeIndex`. If some values could not be parsed and were read
        as missing, or were ambiguous, ``attrs["notes"]`` is a tuple of sentences that say so.

    Raises
    ------
    ValueError
        If the unit differs from that of `notation`, if no value is of `known_type`, or if a value
        is ambiguous and `notation` does not resolve it.

    Examples
    --------
    >>> convert_text_column(["22.9 kg"], "mass", "number", Notation(unit="kg")).tolist()
    [22.9]
    """
    if isinstance(values, pd.Series):
        values = values.array
    # An explicit dtype spares pandas the conversion of Python strings to its own string arrays.
    column = pd.Series(values, dtype=getattr(values, "dtype", object), name=name, copy=False)
    notations = {} if notation is None else {name: notation}
    # Text with decimal commas is parsed as in a semicolon-separated file, where 1.250 is 1250.
    delimiter = ";" if notation is not None and notation.decimal == "," else ","
    notes = Notes()
    resolver = ConventionResolver(delimiter, {}, notes, PREDICT_ADVICE)
    converter = ColumnConverter(resolver, types={name: known_type}, notation=notations)
    arrays, _ = converter.convert_columns({name: column})
    converted = pd.Series(arrays[name], name=name, copy=False)
    if messages := tuple(notes):
        converted.attrs["notes"] = messages
    return converted
