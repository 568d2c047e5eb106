"""Numbers encoded as bit strings, in standard binary or in Gray code."""

from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..genomes import Floats, Indices
from ..support.checks import check_count
from .arrays import ArraySpace
from .bits import Bits
from .integers import Integers
from .reals import Reals

MAX_REAL_BITS = 52
MAX_INTEGER_BITS = 31


@dataclass(frozen=True)
class BinaryCoded(ArraySpace):
    """Base class: operators work on bits, and user functions receive the decoded numbers.

    Each number is quantised to an integer level, which is stored in `bits` bits. An initial genome
    is given as its numbers, or as a string of bits.
    """

    numbers: Integers | Reals
    bits: int | None = None
    kind = "bits"

    def __post_init__(self) -> None:
        if not isinstance(self.numbers, Integers | Reals):
            raise ValueError(
                "numbers must be Integers or Reals, as in Binary(Integers(0, 31, 1)), "
                f"not {self.numbers!r}."
            )
        if isinstance(self.numbers, Integers) and self.numbers.log:
            raise ValueError("Integers with log=True have no binary encoding. Omit log=True.")
        if self.bits is not None:
            check_count(1, bits=self.bits)
        if isinstance(self.numbers, Reals):
            if self.bits is None or self.bits > MAX_REAL_BITS:
                raise ValueError(
                    f"bits must be from 1 to {MAX_REAL_BITS} for Reals, not {self.bits!r}."
                )
        elif self._bit_counts.max() > MAX_INTEGER_BITS:
            raise ValueError(
                f"bits must be at most {MAX_INTEGER_BITS} for each integer, "
                f"not {self._bit_counts.max()}. Use Integers without a binary encoding."
            )
        elif (self._ranges >= 2**self._bit_counts).any():
            raise ValueError(f"bits={self.bits} is too few for {self.numbers}. Omit bits.")

    @abstractmethod
    def _encode_levels(self, levels: Indices) -> Indices:
        """Return the bit pattern of each level, as an integer."""

    @abstractmethod
    def _decode_levels(self, codes: Indices) -> Indices:
        """Return the level of each bit pattern."""

    @property
    def length(self) -> int:
        """The number of bits in a genome."""
        return int(self._bit_counts.sum())

    @cached_property
    def limits(self) -> tuple[Indices, Indices]:
        """The lower and upper bounds of each bit."""
        return Bits(self.length).limits

    @property
    def _ranges(self) -> Any:
        low, high = self.numbers.limits
        return high - low

    @cached_property
    def _bit_counts(self) -> Indices:
        return np.array([self.bits or max(int(span).bit_length(), 1) for span in self._ranges])

    @cached_property
    def _bit_shifts(self) -> Indices:
        return np.concatenate([np.arange(width)[::-1] for width in self._bit_counts])

    def sample(self, count: int, rng: np.random.Generator) -> NDArray[np.uint8]:
        return Bits(self.length).sample(count, rng)

    def decode(self, genomes: NDArray[np.uint8]) -> Indices | Floats:
        bit_counts = self._bit_counts
        low, high = self.numbers.limits
        first_bits = bit_counts.cumsum() - bit_counts
        codes = np.add.reduceat(genomes << self._bit_shifts, first_bits, axis=1)
        levels = self._decode_levels(codes)
        if isinstance(self.numbers, Integers):
            return self.numbers.decode(low + ((levels * (self._ranges + 1)) >> bit_counts))
        fractions = levels / (2**bit_counts - 1)
        return self.numbers.decode(np.minimum(low + self._ranges * fractions, high))

    def encode(self, individuals: Iterable[Any]) -> NDArray[np.uint8]:
        if isinstance(individuals, list | tuple) and all(isinstance(i, str) for i in individuals):
            return Bits(self.length).encode(individuals)
        bit_counts = self._bit_counts
        ranges = self._ranges
        offsets = self.numbers.encode(individuals) - self.numbers.limits[0]
        if isinstance(self.numbers, Integers):
            levels = ((offsets.astype(np.int64) << bit_counts) + ranges) // (ranges + 1)
        else:
            fractions = offsets / np.where(ranges, ranges, 1)
            levels = np.rint(fractions * (2**bit_counts - 1)).astype(np.int64)
        codes = self._encode_levels(levels).repeat(bit_counts, axis=1)
        return np.asarray((codes >> self._bit_shifts) & 1, np.uint8)

    def restore(self, genomes: Any) -> NDArray[np.uint8]:
        return Bits(self.length).encode(genomes)

    def defaults(self) -> dict[str, Any]:
        return Bits(self.length).defaults()


class Binary(BinaryCoded):
    """The genomes of `numbers`, with each gene as `bits` bits in standard binary.

    For `Reals`, L bits of value k decode to low + (high − low)·k/(2^L − 1). `Integers` default to
    the minimum number of bits, and surplus patterns are distributed evenly over their values.

    Examples
    --------
    >>> from evolvent import ga
    >>> space = ga.Binary(ga.Integers(0, 31, 1))
    >>> space.encode([[13]])
    array([[0, 1, 1, 0, 1]], dtype=uint8)
    >>> ga.maximize(lambda x: x[0] ** 2, space, seed=0).best
    array([31])
    """

    def _encode_levels(self, levels: Indices) -> Indices:
        return levels

    def _decode_levels(self, codes: Indices) -> Indices:
        return codes


class Gray(BinaryCoded):
    """As `Binary`, but in Gray code, where consecutive values differ in one bit.

    Examples
    --------
    >>> from evolvent import ga
    >>> ga.Gray(ga.Integers(0, 15, 1)).encode([[7], [8]])
    array([[0, 1, 0, 0],
           [1, 1, 0, 0]], dtype=uint8)
    """

    def _encode_levels(self, levels: Indices) -> Indices:
        return levels ^ (levels >> 1)

    def _decode_levels(self, codes: Indices) -> Indices:
        for shift in (1, 2, 4, 8, 16, 32):
            codes = codes ^ (codes >> shift)
        return codes
