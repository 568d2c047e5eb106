"""Parse the text columns of an in-memory table with the file reader's code."""

import warnings
from typing import Any

import pandas as pd

from ..exceptions import ConversionWarning
from ..notation import Notation, Notations
from ..reader.text_columns import convert_text_column, infer_text_columns
from .columns import ColumnKind, is_text
from .frames import Frame, get_columns


def parse_text_columns(table: Frame) -> tuple[Frame, tuple[str, ...]]:
    """Return `table` with its text columns typed as `read_table` would, and the reader's notes."""
    columns = get_columns(table)
    text_columns = {
        name: pd.Series(values, dtype=object if values.dtype.kind == "U" else values.dtype)
        for name, values in columns.items()
        if is_text(values)
    }
    if not text_columns:
        return table, ()
    parsed, notes = infer_text_columns(pd.DataFrame(text_columns))
    notations = dict(getattr(table, "attrs", {}).get("notation", {}))
    for name, notation in parsed.attrs["notation"].items():
        is_verbatim = parsed[name].dtype == "category" and not notation.spellings
        if notation.na_values or not is_verbatim:
            notations[name] = notation
    typed_table = pd.DataFrame(columns | get_columns(parsed), copy=False)
    typed_table.attrs["notation"] = Notations(notations)
    return typed_table, notes


def parse_known_text(
    values: Any, name: str, kind: ColumnKind, categories: tuple[str, ...], notation: Notation
) -> Any:
    """Return the text array `values`, parsed as the training column `name` was.

    `kind`, `categories` and `notation` describe that column. Unparsable values become missing, with
    a `ConversionWarning`.
    """
    known_type = categories if kind == "category" else kind
    parsed = convert_text_column(values, name, known_type, notation)
    for note in parsed.attrs.get("notes", ()):
        warnings.warn(note, ConversionWarning, stacklevel=2)
    return parsed.array if kind == "category" else parsed.to_numpy()
