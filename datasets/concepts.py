"""Classic concepts with exact definitions, for testing rule learners."""

from collections.abc import Mapping
from functools import cache

import numpy as np
import pandas as pd
from numpy.typing import NDArray

MAX_ENUMERATED_BITS = 20
MAX_ADDRESS_BITS = 10

_SQUARES = [
    f"{row}-{column}"
    for row in ("top", "middle", "bottom")
    for column in ("left", "middle", "right")
]
_WINNING_LINES = [
    (0, 1, 2),
    (3, 4, 5),
    (6, 7, 8),
    (0, 3, 6),
    (1, 4, 7),
    (2, 5, 8),
    (0, 4, 8),
    (2, 4, 6),
]


def monks(problem: int) -> tuple[pd.DataFrame, pd.Series]:
    """Return all 432 instances of a MONK's problem (Thrun et al., 1991), without noise.

    The features ``a1`` to ``a6`` take the values ``v1``, ``v2`` and so on. The class is 1 when:

    1. ``a1`` equals ``a2``, or ``a5`` is ``v1``;
    2. exactly two features are ``v1``;
    3. ``a5`` is ``v3`` and ``a4`` is ``v1``, or ``a5`` is not ``v4`` and ``a2`` is not ``v3``.

    `problem` is 1, 2 or 3. The result is the features `X` and the 0/1 target `y`.

    Examples
    --------
    >>> X, y = monks(1)
    >>> X.shape, int(y.sum())
    ((432, 6), 216)
    """
    _check_range("problem", problem, 1, 3)
    X = _enumerate_combinations({"a1": 3, "a2": 3, "a3": 2, "a4": 3, "a5": 4, "a6": 2})
    concepts = {
        1: (X.a1 == X.a2) | (X.a5 == "v1"),
        2: (X == "v1").sum(axis=1) == 2,
        3: (X.a5 == "v3") & (X.a4 == "v1") | (X.a5 != "v4") & (X.a2 != "v3"),
    }
    return X, concepts[problem].astype("int64").rename("class")


def ndmc(disjuncts: int, conjuncts: int) -> tuple[pd.DataFrame, pd.Series]:
    """Return all 256 rows of a concept with 1 to 4 `disjuncts` of 1 to 3 `conjuncts` each.

    These reconstruct the nDmC concepts of De Jong, Spears and Gordon (1993), over the features
    ``f1`` to ``f4`` with values ``v1`` to ``v4``; they are not the paper's exact concepts.
    Disjunct *i* requires that `conjuncts` consecutive features, from ``f``\\ *i* and wrapping
    around, all have the value ``v``\\ *i*. So no two disjuncts merge into one rule, and 2D2C is
    ``(f1 = v1 and f2 = v1) or (f2 = v2 and f3 = v2)``.

    Examples
    --------
    >>> X, y = ndmc(2, 2)
    >>> X.shape, int(y.sum())
    ((256, 4), 32)
    """
    _check_range("disjuncts", disjuncts, 1, 4)
    _check_range("conjuncts", conjuncts, 1, 3)
    X = _enumerate_combinations({"f1": 4, "f2": 4, "f3": 4, "f4": 4})
    disjunct_masks = [
        (X.iloc[:, (i + np.arange(conjuncts)) % 4] == f"v{i + 1}").all(axis=1)
        for i in range(disjuncts)
    ]
    return X, pd.Series(np.any(disjunct_masks, axis=0), name="class")


def multiplexer(
    address_bits: int, rows: int | None = None, seed: int | None = None
) -> tuple[pd.DataFrame, pd.Series]:
    """Return inputs of a Boolean multiplexer, whose class is the data bit that is addressed.

    Parameters
    ----------
    address_bits : int
        From 1 to 10: 2 gives the 6-bit multiplexer, 3 the 11-bit, 4 the 20-bit and 5 the 37-bit.
        The columns are ``a0``, ``a1``, ... (most significant first), then ``d0``, ``d1``, ...
    rows : int, optional
        The number of inputs to sample. By default, every input, for up to 20 bits in all.
    seed : int, optional
        The random seed of the sample.

    Returns
    -------
    X : pandas.DataFrame of shape (n_rows, n_columns)
        The Boolean features.
    y : pandas.Series of shape (n_rows,)
        The Boolean target.

    Examples
    --------
    >>> X, y = multiplexer(3)
    >>> X.shape
    (2048, 11)
    """
    _check_range("address_bits", address_bits, 1, MAX_ADDRESS_BITS)
    names = [f"a{i}" for i in range(address_bits)] + [f"d{i}" for i in range(2**address_bits)]
    bits = _generate_bit_rows(len(names), rows, seed)
    address = bits[:, :address_bits] @ (1 << np.arange(address_bits)[::-1])
    data_bits = bits[np.arange(len(bits)), address_bits + address]
    return pd.DataFrame(bits, columns=names), pd.Series(data_bits, name="class")


def parity(
    bits: int, among: int | None = None, rows: int | None = None, seed: int | None = None
) -> tuple[pd.DataFrame, pd.Series]:
    """Return Boolean rows whose class is true when an odd number of the relevant bits are set.

    Parameters
    ----------
    bits : int
        The number of relevant bits.
    among : int, optional
        The number of columns, named ``b0``, ``b1``, ... By default, `bits`. The relevant
        ones are evenly spaced: ``b0``, ``b10`` and ``b20`` for 3 among 30.
    rows : int, optional
        The number of rows to sample. By default, every row, for up to 20 columns.
    seed : int, optional
        The random seed of the sample.

    Returns
    -------
    X : pandas.DataFrame of shape (n_rows, n_columns)
        The Boolean features.
    y : pandas.Series of shape (n_rows,)
        The Boolean target.

    Examples
    --------
    >>> X, y = parity(3, among=30, rows=1000, seed=0)
    >>> bool((y == X.b0 ^ X.b10 ^ X.b20).all())
    True
    """
    among = bits if among is None else among
    if not 1 <= bits <= among:
        raise ValueError(f"bits must be at least 1 and at most among ({among}), not {bits}.")
    table = _generate_bit_rows(among, rows, seed)
    relevant_columns = np.arange(bits) * among // bits
    is_odd = np.logical_xor.reduce(table[:, relevant_columns], axis=1)
    return pd.DataFrame(table).add_prefix("b"), pd.Series(is_odd, name="class")


def tic_tac_toe() -> tuple[pd.DataFrame, pd.Series]:
    """Return the 958 boards on which a game can end, and whether x, who starts, has won.

    A square holds ``x``, ``o``, or ``b`` if it is empty.

    Examples
    --------
    >>> X, y = tic_tac_toe()
    >>> X.shape, int(y.sum())
    ((958, 9), 626)
    """

    @cache
    def find_final_boards(board: str, player: str, opponent: str) -> frozenset[str]:
        if "b" not in board or _has_won(board, opponent):
            return frozenset([board])
        successors = (board[:i] + player + board[i + 1 :] for i in range(9) if board[i] == "b")
        return frozenset().union(
            *(find_final_boards(successor, opponent, player) for successor in successors)
        )

    boards = sorted(find_final_boards("b" * 9, "x", "o"), reverse=True)
    X = pd.DataFrame(map(list, boards), columns=_SQUARES, dtype=pd.CategoricalDtype(list("xob")))
    return X, pd.Series([_has_won(board, "x") for board in boards], name="class")


def _has_won(board: str, player: str) -> bool:
    return any(board[a] == board[b] == board[c] == player for a, b, c in _WINNING_LINES)


def _enumerate_combinations(category_counts: Mapping[str, int]) -> pd.DataFrame:
    values = [[f"v{i + 1}" for i in range(count)] for count in category_counts.values()]
    combinations = pd.MultiIndex.from_product(values, names=list(category_counts))
    return combinations.to_frame(index=False).astype("category")


def _generate_bit_rows(bit_count: int, rows: int | None, seed: int | None) -> NDArray[np.bool_]:
    """Return `rows` random bit vectors, or all of them if `rows` is None, one in each row."""
    if rows is not None:
        if rows < 1:
            raise ValueError(f"rows must be at least 1, not {rows}.")
        return np.random.default_rng(seed).integers(2, size=(rows, bit_count), dtype=np.bool_)
    if bit_count > MAX_ENUMERATED_BITS:
        raise ValueError(
            f"{bit_count} bits have too many rows to enumerate (the limit is "
            f"{MAX_ENUMERATED_BITS} bits). Pass rows= to draw a sample."
        )
    return np.indices((2,) * bit_count, dtype=np.uint8).reshape(bit_count, -1).T.astype(np.bool_)


def _check_range(name: str, value: int, low: int, high: int) -> None:
    if value not in range(low, high + 1):
        raise ValueError(f"{name} must be an integer from {low} to {high}, not {value!r}.")
