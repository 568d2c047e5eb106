"""Resolve the decimal separator of ``1,234`` and the day and month order of ``03/04/2025``."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from evolvent.datasets.notation import Notation

from .candidates import DAY_FIRST, DECIMAL_COMMA, DECIMAL_POINT, MONTH_FIRST, ParseCandidates
from .cells import format_cell
from .messages import FILE_ADVICE, Advice, Notes


@dataclass
class ConventionResolver:
    """Chooses each column's convention, and checks that later blocks of rows agree with it.

    A convention is `DECIMAL_POINT` or `DECIMAL_COMMA` for the kind ``"number"``, and `MONTH_FIRST`
    or `DAY_FIRST` for the kind ``"date"``.

    Attributes
    ----------
    delimiter : str
        The file's field delimiter.
    explicit : mapping
        For each kind, the convention that the caller set.
    notes : Notes
        Receives the assumptions that were made.
    advice : Advice
        The remedies that messages suggest.
    detected : dict
        For each (kind, column name), the convention that unambiguous cells have shown.
    assumed : dict
        For each column name, the convention with which ambiguous cells were parsed.
    """

    delimiter: str
    explicit: Mapping[str, int]
    notes: Notes
    advice: Advice = FILE_ADVICE
    detected: dict[tuple[str, str], int] = field(default_factory=dict)
    assumed: dict[str, int] = field(default_factory=dict)

    @property
    def decimal(self) -> str:
        """The file's decimal separator, according to the rows read so far."""
        convention = self._get_file_convention("number")
        if convention is None:
            return "," if self.delimiter == ";" else "."
        return "," if convention == DECIMAL_COMMA else "."

    def resolve_columns(self, columns: list[ParseCandidates]) -> None:
        """Set the `convention` of each of `columns`, or raise ValueError if one is ambiguous."""
        for column in columns:
            if column.detected_convention is not None:
                key = (column.kind, column.cells.name)
                self.detected.setdefault(key, column.detected_convention)
        for column in columns:
            self._resolve_column(column)

    def _get_file_convention(self, kind: str) -> int | None:
        """Return the explicit convention, or else the one on which all columns of `kind` agree."""
        if kind in self.explicit:
            return self.explicit[kind]
        conventions = {
            convention for (other, _), convention in self.detected.items() if other == kind
        }
        return conventions.pop() if len(conventions) == 1 else None

    def _resolve_column(self, column: ParseCandidates) -> None:
        name = column.cells.name
        fallback = self.assumed.get(name, self._get_file_convention(column.kind))
        convention = self.detected.get((column.kind, name), fallback)
        if convention is None and column.is_ambiguous.any():
            convention = self._infer_default_convention(column)
        column.convention = convention or 0

        # A few cells of the other convention are missing values. But a cell that contradicts an
        # assumption shows that earlier blocks were parsed wrongly.
        has_other_convention = column.detected_convention not in (None, convention)
        is_mixed = has_other_convention and not column.is_negligible(column.invalid_count)
        if is_mixed or self.assumed.get(name, convention) != convention:
            example = column.cells.format_example(column.is_parsed.sum(axis=0) == 1)
            raise ValueError(
                f"In {name!r}, {example} contradicts the format of earlier rows. "
                f"{self.advice.ambiguity[column.kind]}"
            )
        if column.is_ambiguous.any():
            self.assumed[name] = column.convention

    def _infer_default_convention(self, column: ParseCandidates) -> int:
        """Return the convention that the punctuation implies, or else that of the training data."""
        name = column.cells.name
        notation = column.training_notation or Notation()
        index = column.is_ambiguous.argmax()
        text = column.cells.texts[index]
        if column.kind == "date":
            if "." in text[:3]:  # No locale writes the month first with dots.
                return DAY_FIRST
        elif self.delimiter == ";" and "," in text:
            if notation.decimal != ",":
                self.notes.add(
                    f"Read the comma in {name!r} as a decimal separator. If not, set decimal=."
                )
            return DECIMAL_COMMA
        elif "." in text and self._is_decimal_point_implied(column):
            return DECIMAL_POINT

        convention = _get_notation_convention(notation, column.kind)
        if convention is None:
            example = column.cells.format_example(column.is_ambiguous)
            alternatives = " or ".join(map(format_cell, column.values[:, index]))
            raise ValueError(
                f"In {name!r}, {example} could be {alternatives}. "
                f"{self.advice.ambiguity[column.kind]}"
            )
        self.notes.add_conversion("in the training data", f"{name!r} ({text!r})")
        return convention

    def _is_decimal_point_implied(self, column: ParseCandidates) -> bool:
        if self.delimiter in ", ":
            return True
        # 950 beside 1.250 suggests a thousands separator.
        has_plain_integers = (column.is_parsed.all(axis=0) & ~column.is_ambiguous).any()
        return self.delimiter != ";" and not has_plain_integers


def _get_notation_convention(notation: Notation, kind: str) -> int | None:
    """Return the convention for `kind` that `notation` records, if it records one."""
    if kind == "date":
        match = re.match(r"(?:%[aA]\W+)?%([dm])\W%[dm]", notation.date_format)
        if match is None:
            return None
        return DAY_FIRST if match[1] == "d" else MONTH_FIRST
    if notation.decimal == ",":
        return DECIMAL_COMMA
    return DECIMAL_POINT if notation.thousands else None
