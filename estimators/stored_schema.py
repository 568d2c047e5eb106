"""The stored form of a table's schema, which every model file contains.

The field names of these records are the keys of released files, so they never change. The classes
that they store are free to.
"""

from typing import Annotated, Literal, Self

from msgspec import Meta, Struct

from evolvent.datasets.inference.histograms import Histogram
from evolvent.datasets.inference.schema import Attribute, TableSchema
from evolvent.datasets.notation import DEFAULT_FIRST_YEAR, Notation


class StoredNotation(Struct):
    """The keys of a `Notation`."""

    unit: str = ""
    unit_first: bool = False
    decimal: str = "."
    thousands: str = ""
    symbols: tuple[str, ...] = ()
    negatives: tuple[str, ...] = ()
    is_text: bool = False
    has_misfits: bool = False
    blanks: tuple[str, ...] = ()
    date_format: str = ""
    other_date_formats: tuple[str, ...] = ()
    is_unpadded: bool = False
    is_full_width: bool = False
    spellings: tuple[tuple[str, str], ...] = ()
    first_year: Annotated[int, Meta(gt=1900, le=DEFAULT_FIRST_YEAR)] = DEFAULT_FIRST_YEAR
    is_duration: bool = False

    @classmethod
    def from_notation(cls, notation: Notation) -> Self:
        """Return the record that stores `notation`."""
        return cls(
            unit=notation.unit,
            unit_first=notation.unit_first,
            decimal=notation.decimal,
            thousands=notation.thousands,
            symbols=notation.symbols,
            negatives=notation.negatives,
            is_text=notation.is_text,
            has_misfits=notation.has_invalid_values,
            blanks=notation.na_values,
            date_format=notation.date_format,
            other_date_formats=notation.other_date_formats,
            is_unpadded=notation.is_unpadded,
            is_full_width=notation.is_full_width,
            spellings=notation.spellings,
            first_year=notation.first_year,
            is_duration=notation.is_duration,
        )

    def to_notation(self) -> Notation:
        """Return the `Notation` that this record stores."""
        return Notation(
            unit=self.unit,
            unit_first=self.unit_first,
            decimal=self.decimal,
            thousands=self.thousands,
            symbols=self.symbols,
            negatives=self.negatives,
            is_text=self.is_text,
            has_invalid_values=self.has_misfits,
            na_values=self.blanks,
            date_format=self.date_format,
            other_date_formats=self.other_date_formats,
            is_unpadded=self.is_unpadded,
            is_full_width=self.is_full_width,
            spellings=self.spellings,
            first_year=self.first_year,
            is_duration=self.is_duration,
        )


class StoredHistogram(Struct):
    """The keys of a `Histogram`."""

    edges: tuple[float, ...]
    special_values: tuple[float, ...]
    categories: tuple[str, ...] | None
    weights: tuple[Annotated[float, Meta(ge=0, le=1e100)], ...]
    means: tuple[float | None, ...]

    @classmethod
    def from_histogram(cls, histogram: Histogram) -> Self:
        """Return the record that stores `histogram`."""
        return cls(
            edges=histogram.edges,
            special_values=histogram.special_values,
            categories=histogram.categories,
            weights=histogram.weights,
            means=histogram.means,
        )

    def to_histogram(self, kind: str) -> Histogram:
        """Return the `Histogram` of an attribute of this `kind`, or raise `ValueError`."""
        histogram = Histogram(
            self.edges, self.special_values, self.categories, self.weights, self.means
        )
        is_numeric = kind in ("number", "date")
        has_all_bins = len(self.weights) == len(self.means) == histogram.bin_count
        if is_numeric != (self.categories is None) or not (has_all_bins and any(self.weights)):
            raise ValueError(f"a histogram does not match its {kind} column")
        return histogram


class StoredAttribute(Struct):
    """The keys of an `Attribute`."""

    name: str
    kind: Literal["number", "date", "boolean", "category"]
    values: tuple[str, ...] = ()
    has_blanks: bool = False
    set_aside: str | None = None
    is_ordered: bool = False
    is_flag: bool = False
    rare: tuple[str, ...] = ()
    is_partial: bool = False
    notation: StoredNotation | None = None
    source: tuple[str, Literal["weekday", "month", "hour"]] | None = None
    histogram: StoredHistogram | None = None

    @classmethod
    def from_attribute(cls, attribute: Attribute) -> Self:
        """Return the record that stores `attribute`."""
        notation = attribute.notation
        histogram = attribute.histogram
        return cls(
            name=attribute.name,
            kind=attribute.kind,
            values=attribute.values,
            has_blanks=attribute.has_missing,
            set_aside=attribute.set_aside,
            is_ordered=attribute.is_ordered,
            is_flag=attribute.is_flag,
            rare=attribute.rare_values,
            is_partial=attribute.is_partial,
            notation=StoredNotation.from_notation(notation) if notation else None,
            source=attribute.source,
            histogram=StoredHistogram.from_histogram(histogram) if histogram else None,
        )

    def to_attribute(self) -> Attribute:
        """Return the `Attribute` that this record stores, or raise `ValueError`."""
        return Attribute(
            name=self.name,
            kind=self.kind,
            values=self.values,
            has_missing=self.has_blanks,
            set_aside=self.set_aside,
            is_ordered=self.is_ordered,
            is_flag=self.is_flag,
            rare_values=self.rare,
            is_partial=self.is_partial,
            notation=self.notation.to_notation() if self.notation else None,
            source=self.source,
            histogram=self.histogram.to_histogram(self.kind) if self.histogram else None,
        )


class StoredSchema(Struct):
    """The keys of a `TableSchema`."""

    attributes: tuple[StoredAttribute, ...]
    named: bool = True
    partial: bool = False

    @classmethod
    def from_schema(cls, schema: TableSchema) -> Self:
        """Return the record that stores `schema`."""
        attributes = tuple(map(StoredAttribute.from_attribute, schema.attributes))
        return cls(attributes=attributes, named=schema.has_names, partial=schema.is_partial)

    def to_schema(self) -> TableSchema:
        """Return the `TableSchema` that this record stores, or raise `ValueError`."""
        attributes = tuple(attribute.to_attribute() for attribute in self.attributes)
        return TableSchema(attributes=attributes, has_names=self.named, is_partial=self.partial)
