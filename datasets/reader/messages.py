"""The reader's notes, and the remedies that its notes and errors suggest."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

_MAX_LISTED_ITEMS = 12
_MAX_LISTED_COLUMNS = 3


class Notes:
    """Messages about how a table was read, merged across its columns and blocks of rows.

    Iteration yields each message once, as formatted text.
    """

    def __init__(self) -> None:
        self._counts_and_examples: dict[str, tuple[int, str]] = {}
        # The inner dicts are ordered sets.
        self._columns_by_type: dict[str, dict[str, None]] = {}

    def add(self, template: str, count: int = 0, example: str = "") -> None:
        """Record a message, or increase the count of one that is already recorded.

        Parameters
        ----------
        template : str
            The message. ``{cells}`` or ``{rows}`` is replaced by the total count and that noun.
            An optional second line is a remedy, which is printed after the example.
        count : int, default=0
            The number of affected cells or rows. With 0, `template` is printed unchanged.
        example : str, default=""
            The first affected cell or row. Only that of the first call is kept.
        """
        previous_count, example = self._counts_and_examples.get(template, (0, example))
        self._counts_and_examples[template] = previous_count + count, example

    def add_conversion(self, type_description: str, column_description: str) -> None:
        """Add `column_description` to the message that starts "Read as `type_description`"."""
        self._columns_by_type.setdefault(type_description, {})[column_description] = None

    def __iter__(self) -> Iterator[str]:
        for template, (count, example) in self._counts_and_examples.items():
            yield _format_note(template, count, example)
        for type_description, columns in self._columns_by_type.items():
            listed_columns = ", ".join(list(columns)[:_MAX_LISTED_COLUMNS])
            remainder = _format_remainder(len(columns) - _MAX_LISTED_COLUMNS)
            yield f"Read as {type_description}: {listed_columns}{remainder}."


@dataclass(frozen=True)
class Advice:
    """The remedies for a column's type, which depend on the options that the caller has.

    Attributes
    ----------
    ambiguity : mapping
        For ``"number"`` and ``"date"``, how to resolve a value that has two valid parses.
    force_numeric : str
        How to read a categorical column as numeric. ``{name}`` is the column's name.
    """

    ambiguity: Mapping[str, str]
    force_numeric: str


FILE_ADVICE = Advice(
    ambiguity={
        "number": "Set the decimal separator with decimal='.' or decimal=','.",
        "date": "Set the day and month order with dayfirst=True or dayfirst=False.",
    },
    force_numeric="If the column is numeric, pass numbers=[{name!r}].",
)
"""For `read_table`, whose keyword arguments the command line translates to its flags."""

FIT_ADVICE = Advice(
    ambiguity={
        "number": "Convert the column to a numeric or 'category' dtype, or load the file with "
        "read_table, which has an option for the decimal separator.",
        "date": "Convert the column with pandas.to_datetime or to the 'category' dtype, or load "
        "the file with read_table, which has an option for the day and month order.",
    },
    force_numeric="If the column is numeric, convert it with pandas.to_numeric.",
)

PREDICT_ADVICE = Advice(
    ambiguity={
        "number": "Convert the column to a numeric dtype.",
        "date": "Convert the column with pandas.to_datetime.",
    },
    force_numeric=FIT_ADVICE.force_numeric,
)


def format_items(items: Sequence[object]) -> str:
    """Return the reprs of the first few `items`, and the number of others."""
    listed_items = ", ".join(map(repr, items[:_MAX_LISTED_ITEMS]))
    return listed_items + _format_remainder(len(items) - _MAX_LISTED_ITEMS)


def _format_remainder(count: int) -> str:
    return f" and {count:,} more" if count > 0 else ""


def _format_note(template: str, count: int, example: str) -> str:
    if count == 0:
        return template
    plural_suffix = "s" if count > 1 else ""
    text = re.sub(r"\{(cell|row)s\}", rf"{count:,} \1{plural_suffix}", template, count=1)
    message, _, remedy = text.partition("\n")
    if count > 1:
        example = f"first {example}"
    return f"{message} ({example}). {remedy}".strip()
