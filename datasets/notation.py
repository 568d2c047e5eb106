"""The format of a column in a file, which a model keeps to parse new data in that format."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

DEFAULT_FIRST_YEAR = 1950


@dataclass(frozen=True)
class Notation:
    """The format of one column. `read_table` puts each column's in ``frame.attrs["notation"]``.

    The defaults describe plain values. The text of an invalid value is never recorded.

    Attributes
    ----------
    unit : str
        Such as ``"$"``, ``"months"`` or ``"%"``. The frame holds ``45%`` as 0.45.
    unit_first : bool
        Whether the unit precedes the number.
    decimal, thousands : str
        The separators in a number. `thousands` is empty if no value had one.
    symbols : tuple of str
        The substrings to delete from a value, in this order, to leave digits, signs and the
        decimal separator: ``("months", "month", " ")``, or ``("$", ",")``.
    negatives : tuple of str
        The other forms of -1 that occurred: ``"(1)"``, ``"1-"`` or ``"−1"``.
    is_text : bool
        Whether a database would load the column as text, as it would for ``45%``, ``13/04/2025``,
        or numbers with ``?`` for missing values.
    has_invalid_values : bool
        Whether some values did not parse as the column's type, and were read as missing.
    na_values : tuple of str
        The raw tokens for a missing value, other than the empty string: ``("?", " NA")``.
    date_format : str
        The most frequent `strptime` format of the dates. Times of day with no date have a format
        such as ``"%H:%M"``, and the frame holds them on 1 January 1970.
    other_date_formats : tuple of str
        The other formats, if the column mixes several.
    is_unpadded : bool
        Whether some day, month or hour had one digit.
    is_full_width : bool
        Whether some numbers or dates had full-width digits.
    spellings : tuple of (str, str)
        Each raw text that differs from the category or Boolean that it was read as, with that
        value: ``(" SUNNY", "Sunny")``, ``("TRUE", "true")``.
    first_year : int
        The first year of the century to which two-digit years belong.
    is_duration : bool
        Whether the numbers were converted from durations such as ``26:10:00``, to `unit`.

    Examples
    --------
    >>> notation = Notation(spellings=(("SUNNY", "Sunny"), ("rain ", "rain")))
    >>> notation.restrict_spellings(["Sunny"]).spellings
    (('SUNNY', 'Sunny'),)
    """

    unit: str = ""
    unit_first: bool = False
    decimal: str = "."
    thousands: str = ""
    symbols: tuple[str, ...] = ()
    negatives: tuple[str, ...] = ()
    is_text: bool = False
    has_invalid_values: bool = False
    na_values: tuple[str, ...] = ()
    date_format: str = ""
    other_date_formats: tuple[str, ...] = ()
    is_unpadded: bool = False
    is_full_width: bool = False
    spellings: tuple[tuple[str, str], ...] = ()
    first_year: int = DEFAULT_FIRST_YEAR
    is_duration: bool = False

    @property
    def is_time_of_day(self) -> bool:
        """Whether the column holds times with no date."""
        return self.date_format.startswith(("%H", "%I"))

    def restrict_spellings(self, values: Iterable[str]) -> Self:
        """Return a copy with only the spellings of `values`, so that a model reveals no others."""
        kept_values = set(values)
        spellings = tuple((text, value) for text, value in self.spellings if value in kept_values)
        return replace(self, spellings=spellings)


class Notations(Mapping[str, Notation], dict[str, Notation]):  # type: ignore[misc, metaclass]
    """Each column's `Notation` by name, as a read-only dict for ``DataFrame.attrs``.

    pandas deep-copies `attrs` in most operations, so `__deepcopy__` returns this object itself.
    `to_parquet` passes `attrs` to `json.dumps`, which rejects dataclasses, so the underlying dict
    is empty and the entries are in an attribute.
    """

    def __init__(self, entries: Mapping[str, Notation]) -> None:
        self._entries = dict(entries)

    def __getitem__(self, name: str) -> Notation:
        return self._entries[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)

    def __repr__(self) -> str:
        return repr(self._entries)

    def __reduce__(self) -> tuple[Any, ...]:
        return Notations, (self._entries,)

    def __deepcopy__(self, memo: object) -> Self:
        return self
