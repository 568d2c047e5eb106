"""The base class and the validation helpers of fixed-length search spaces."""

import reprlib
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..genomes import Floats, Indices
from ..space import Space
from ..support.checks import check_count
from ..support.jit import kernel

MAX_LENGTH = 10_000_000


class ArraySpace(Space):
    """A space whose genomes are the rows of a 2-D array, with the normalised Hamming distance."""

    def distance(self, genomes: NDArray[Any], others: NDArray[Any]) -> Floats:
        if genomes.shape != others.shape:
            raise ValueError(
                f"genomes and others must have equal shapes, "
                f"not {genomes.shape} and {others.shape}."
            )
        distances = np.empty(len(genomes))
        _fill_hamming_distances(genomes, others, distances)
        return distances


def to_numeric_matrix(
    individuals: Iterable[Any], length: int, single: bool = False
) -> NDArray[Any]:
    """Return `individuals` as a contiguous array of shape (count, length).

    If `single` is true, each individual may be a scalar. Raise `ValueError` unless each has
    `length` numbers.
    """
    expected = "a number" if single else f"a sequence of {length} numbers"
    message = f"Each genome must be {expected}."
    try:
        rows = np.asarray(individuals if isinstance(individuals, np.ndarray) else list(individuals))
    except TypeError, ValueError:
        raise ValueError(message) from None
    rows = rows[:, None] if single and rows.ndim == 1 else rows
    if rows.shape[1:] != (length,) or rows.dtype.kind not in "biuf":
        raise ValueError(message)
    return np.ascontiguousarray(rows)


def validate_bounds(low: ArrayLike, high: ArrayLike, length: int | None) -> dict[str, Any]:
    """Validate the bounds of a numeric space, and return its dataclass fields.

    Parameters
    ----------
    low, high : number, or array of shape (gene_count,)
    length : int or None
        If it is None and both bounds are scalars, the genome is a single number.

    Returns
    -------
    dict
        ``low`` and ``high`` as numbers or tuples, ``length`` and ``single``.
    """
    fields: dict[str, Any] = {}
    lengths = set()
    for name, value in ("low", low), ("high", high):
        bound = np.asarray(value)
        if bound.dtype.kind not in "iuf" or bound.ndim > 1 or not np.isfinite(bound).all():
            raise ValueError(
                f"{name} must be a finite number, or a list with one for each gene, "
                f"not {reprlib.repr(value)}."
            )
        fields[name] = tuple(bound.tolist()) if bound.ndim else bound.item()
        if bound.ndim:
            lengths.add(len(bound))
    if length is not None:
        check_length(length=length)
        lengths.add(int(length))
    if len(lengths) > 1 or 0 in lengths:
        raise ValueError(
            f"low, high and length must imply one length of at least 1, not {sorted(lengths)}."
        )
    if (np.asarray(low) > np.asarray(high)).any():
        raise ValueError(f"low must not exceed high, but {format_bounds(low, high)}.")
    fields["single"] = not lengths
    fields["length"] = lengths.pop() if lengths else 1
    return fields


def format_bounds(low: ArrayLike, high: ArrayLike) -> str:
    """Return `low` and `high` as abbreviated text, for an error message."""
    return f"low={reprlib.repr(low)} and high={reprlib.repr(high)}"


def check_length(**lengths: Any) -> None:
    """Raise `ValueError` unless each keyword's value is an integer from 1 to `MAX_LENGTH`."""
    check_count(1, **lengths)
    for name, length in lengths.items():
        if length > MAX_LENGTH:
            raise ValueError(f"{name} must be at most {MAX_LENGTH:,}, not {length:,}.")


def copy_as_int64(genomes: NDArray[Any]) -> Indices:
    """Return a copy of `genomes` as 64-bit integers, in half the time of ``astype``."""
    copy = np.empty(genomes.shape, np.int64)
    _copy_values(genomes.ravel(), copy.ravel())
    return copy


@kernel
def _copy_values(source: NDArray[Any], copy: Indices) -> None:
    for i in range(len(copy)):
        copy[i] = source[i]


@kernel
def _fill_hamming_distances(genomes: NDArray[Any], others: NDArray[Any], distances: Floats) -> None:
    for i in range(len(distances)):
        mismatch_count = 0
        for j in range(genomes.shape[1]):
            mismatch_count += genomes[i, j] != others[i, j]
        distances[i] = mismatch_count / genomes.shape[1]
