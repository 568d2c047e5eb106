"""What a model knows about its training table, and how it reads the columns of another."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import pandas as pd

from ..notation import Notation
from ..reader.numerals import fold_unit
from .columns import Column, ColumnKind, convert_column, is_text
from .date_parts import DatePart, extract_date_part
from .frames import Frame, get_column_names, iterate_columns
from .histograms import Histogram
from .text import parse_known_text

_MAX_LISTED_COLUMNS = 10


@dataclass(frozen=True)
class Attribute:
    """One column of the training table, or a part of a column of dates.

    Attributes
    ----------
    name : str
    kind : {"number", "date", "boolean", "category"}
    values : tuple of str
        The categories, sorted or in their own order. A Boolean's are "false" and "true".
    has_missing : bool
        Whether any training value was missing.
    set_aside : str or None
        Why the column is excluded from the features, if it is: an `ExclusionReason`.
    is_ordered : bool
        Whether the categories are ordinal, as low, medium and high are.
    is_flag : bool
        Whether it holds only the numbers 0 and 1.
    rare_values : tuple of str
        The categories that are rare enough to identify a person. A model does not store them.
    is_partial : bool
        Whether training had categories that `values` does not list.
    notation : Notation or None
        The format of the text that the column was parsed from, if it was.
    source : (str, {"weekday", "month", "hour"}) or None
        The date column and its part, for a derived attribute such as ``weekday(seen)``.
    histogram : Histogram or None
        The training distribution, for an attribute that a fitted model reads.
    """

    name: str
    kind: ColumnKind
    values: tuple[str, ...] = ()
    has_missing: bool = False
    set_aside: str | None = None
    is_ordered: bool = False
    is_flag: bool = False
    rare_values: tuple[str, ...] = ()
    is_partial: bool = False
    notation: Notation | None = None
    source: tuple[str, DatePart] | None = None
    histogram: Histogram | None = field(default=None, compare=False)

    def __post_init__(self) -> None:
        allowed = {"category": self.values, "boolean": ("false", "true")}.get(self.kind, ())
        if not set(self.values) <= set(allowed):
            raise ValueError(f"the values of {self.name[:40]!r} are invalid for a {self.kind}")

    @property
    def source_column(self) -> str:
        """The name of the table's column that it is read from."""
        return self.source[0] if self.source else self.name

    def drop_unused_values(self, referenced: Collection[str] | None) -> Attribute:
        """Return a copy without the training values that a model does not need.

        `referenced` has the categories that the model names, or is None if it does not read this
        attribute.
        """
        if referenced is None:
            if not (self.values or self.notation):
                return replace(self, histogram=None) if self.histogram else self
            return replace(
                self,
                values=(),
                rare_values=(),
                is_partial=True,
                is_ordered=False,
                notation=None,
                histogram=None,
            )
        dropped = set() if self.is_ordered else set(self.rare_values).difference(referenced)
        values = tuple(value for value in self.values if value not in dropped)
        return replace(
            self,
            values=values,
            rare_values=(),
            is_partial=self.is_partial or bool(dropped),
            notation=self.notation and self.notation.restrict_spellings(values),
        )

    def convert_values(self, values: Any) -> Column:
        """Return the pandas or NumPy array `values` as a column of this attribute's kind."""
        if self.notation is not None and is_text(values):
            values = parse_known_text(values, self.name, self.kind, self.values, self.notation)
        return convert_column(values, self.kind, self.name, self.values)


@dataclass(frozen=True)
class TableSchema:
    """A table's attributes: its columns in order, and then any parts of its dates.

    Attributes
    ----------
    attributes : tuple of Attribute
    has_names : bool
        False for an array, whose columns are called x0, x1 and so on.
    is_partial : bool
        Whether it came from a model's text, and so has only the columns that the text names.
    """

    attributes: tuple[Attribute, ...]
    has_names: bool = True
    is_partial: bool = False

    def __post_init__(self) -> None:
        if len(self.indices) < len(self.attributes):
            raise ValueError("two columns have the same name")
        date_names = {a.name for a in self.attributes if a.kind == "date"}
        for attribute in self.attributes:
            if attribute.source and attribute.source_column not in date_names:
                raise ValueError(f"the date part {attribute.name[:40]!r} has no date column")

    def __getitem__(self, name: str) -> Attribute:
        return self.attributes[self.indices[name]]

    @cached_property
    def indices(self) -> dict[str, int]:
        """Each attribute's index, by name."""
        return {attribute.name: i for i, attribute in enumerate(self.attributes)}

    @cached_property
    def columns(self) -> list[str]:
        """The names of the table's own columns."""
        return [attribute.name for attribute in self.attributes if not attribute.source]

    @property
    def exclusions(self) -> dict[str, str]:
        """The reason why each excluded column is not a feature, by name."""
        return {name: reason for name in self.columns if (reason := self[name].set_aside)}

    def get_source_columns(self, names: Iterable[str]) -> list[str]:
        """Return the table's columns that the attributes `names` are read from."""
        return list(dict.fromkeys(self[name].source_column for name in names))

    def drop_unused_values(self, referenced: Mapping[str, Collection[str]]) -> TableSchema:
        """Return a copy without the training values that a model does not need.

        `referenced` maps each attribute that the model reads to the categories that it names. No
        value of another column is left, and no rare category that the model does not name.
        """
        used = dict.fromkeys(self.get_source_columns(referenced), ()) | dict(referenced)
        attributes = (a.drop_unused_values(used.get(a.name)) for a in self.attributes)
        return replace(self, attributes=tuple(attributes))

    def read_columns(self, table: Frame, names: Iterable[str]) -> dict[str, Column]:
        """Return the attributes `names` of `table`, matched by name, or by index for an array."""
        names = list(names)
        source_names = self.get_source_columns(names)
        arrays = iterate_columns(table, self._find_column_indices(table, source_names))
        columns = {
            name: self[name].convert_values(values)
            for name, values in zip(source_names, arrays, strict=True)
        }
        for name, notation in getattr(table, "attrs", {}).get("notation", {}).items():
            if name in columns and isinstance(notation, Notation):
                _check_unit(self[name], notation.unit, columns[name])
        for name in names:
            if source := self[name].source:
                columns[name] = extract_date_part(columns[source[0]], source[1])
        return {name: columns[name] for name in names}

    def count_missing(self, table: Frame, names: list[str]) -> dict[str, int]:
        """Return the count of missing values for each of the columns `names` that has any."""
        arrays = iterate_columns(table, self._find_column_indices(table, names))
        counts = (int(pd.isna(values).sum()) for values in arrays)
        return {name: count for name, count in zip(names, counts, strict=True) if count}

    def _find_column_indices(self, table: Frame, required: list[str]) -> list[int]:
        available = get_column_names(table)
        is_numbered = all(map(str.isdigit, available))
        if self.is_partial and is_numbered and not set(required) <= set(available):
            available = [f"x{name}" for name in available]
        is_frame = isinstance(table, pd.DataFrame)
        has_matching_names = is_frame and (self.has_names or set(self.columns) <= set(available))
        if self.is_partial or has_matching_names:
            index_by_name = {name: i for i, name in enumerate(available)}
            absent = [repr(name) for name in required if name not in index_by_name]
            if absent:
                listed = ", ".join(absent[:_MAX_LISTED_COLUMNS])
                raise ValueError(f"The model needs columns that the table lacks: {listed}.")
            return [index_by_name[name] for name in required]
        if len(available) != len(self.columns):
            raise ValueError(
                f"X has {len(available)} features, but the model is expecting "
                f"{len(self.columns)} features as input."
            )
        return [self.indices[name] for name in required]


def _check_unit(attribute: Attribute, unit: str, values: Any) -> None:
    """Raise `ValueError` if `read_table` found a column in another `unit` than the model's."""
    if attribute.kind != "number" or not (attribute.notation and attribute.notation.unit):
        return
    expected_unit = attribute.notation.unit
    if unit:
        differs = fold_unit(unit) != fold_unit(expected_unit)
    else:  # A workbook stores 45% as 0.45, so bare numbers are accepted if they are fractions.
        differs = expected_unit == "%" and (abs(values) > 1).sum() > (abs(values) <= 1).sum()
    if differs:
        raise ValueError(
            f"The model knows {attribute.name!r} in {expected_unit}, but the table was read in "
            f"{unit or 'numbers with no unit'}. Convert the column, and then call X.attrs.clear()."
        )
