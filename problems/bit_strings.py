"""Fitness functions of bit strings. Each takes one genome, or a 2-D array of them."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike


def one_max(bits: ArrayLike) -> Any:
    """Return the number of ones in `bits`."""
    return np.asarray(bits).sum(axis=-1)


def x_squared(bits: ArrayLike) -> Any:
    """Return Goldberg's x², where x is the unsigned integer that `bits` encodes.

    Examples
    --------
    >>> from evolvent.problems import x_squared
    >>> x_squared([[0, 1, 1, 0, 1], [1, 1, 0, 0, 0]])
    array([169., 576.])
    """
    digits = np.asarray(bits)
    bit_values = 2.0 ** np.arange(digits.shape[-1])[::-1]
    return (digits @ bit_values) ** 2


def trap(bits: ArrayLike, size: int = 4) -> Any:
    """Return the sum of deceptive trap functions, one for each block of `size` in `bits`.

    A block of all ones scores `size`. Any other scores `size` − 1 minus its number of ones, so
    every local improvement leads away from the optimum, which scores the genome's length.

    Examples
    --------
    >>> from evolvent.problems import trap
    >>> trap([[1, 1, 1, 1], [0, 0, 0, 0], [1, 1, 1, 0]])
    array([4, 3, 0])
    """
    digits = np.asarray(bits)
    if size < 1 or digits.shape[-1] % size:
        raise ValueError(f"size must divide the genome length, {digits.shape[-1]}, but is {size}.")
    ones = digits.reshape(*digits.shape[:-1], -1, size).sum(axis=-1, dtype=np.int64)
    return np.where(ones == size, size, size - 1 - ones).sum(axis=-1)
