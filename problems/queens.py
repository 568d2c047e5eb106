"""The N queens puzzle, on permutations."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike


def queen_attacks(rows: ArrayLike) -> Any:
    """Return the number of pairs of queens that share a diagonal, for one genome or a 2-D array.

    The queen of column i is in row ``rows[i]``, so no two queens of a permutation share a row.

    Examples
    --------
    >>> from evolvent import ga, problems
    >>> ga.minimize(problems.queen_attacks, ga.Permutations(8), target=0, seed=0).fitness
    0.0
    """
    boards = np.asarray(rows)
    size = boards.shape[-1]
    if boards.dtype.kind not in "iu" or boards.min() < 0 or boards.max() >= size:
        raise ValueError(f"rows must hold integers from 0 to {size - 1}, not {rows!r:.60}.")
    flat = boards.reshape(-1, size).astype(np.int64, copy=False)
    columns = np.arange(size)
    # Number the diagonals of all the boards, so that one bincount covers them.
    board_offsets = 4 * size * np.arange(len(flat))[:, None]
    diagonals = np.hstack([flat + columns, flat - columns + 3 * size]) + board_offsets
    queen_counts = np.bincount(diagonals.ravel(), minlength=4 * flat.size)
    ordered_pair_counts = queen_counts * (queen_counts - 1)
    return ordered_pair_counts.reshape(*boards.shape[:-1], -1).sum(axis=-1) // 2
