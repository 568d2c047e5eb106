"""A synthetic table of any length whose target follows known rules."""

import numpy as np
import pandas as pd


def planted(
    rows: int, noise: float = 0.05, seed: int | None = None
) -> tuple[pd.DataFrame, pd.Series]:
    """Return a random table of 20 mixed columns whose class follows four rules, with label noise.

    There are eight continuous features ``x1`` to ``x8`` (normal, log-normal and uniform, to two
    decimals), three counts ``n1`` to ``n3``, six categorical features ``c1`` to ``c6`` of 3 to 26
    values, and three Booleans ``b1`` to ``b3``. In ``x8`` and ``c6``, 5% of the values are missing.
    The class is "yes", in about three rows in ten, when any of these holds::

        x1 > 0.5 AND c1 is a
        x4 > 3 AND b1 is true
        c2 in {b, d} AND n1 <= 30 AND x2 <= 0
        20 < x6 <= 45 AND c3 is c

    Parameters
    ----------
    rows : int
        The number of rows.
    noise : float, default=0.05
        The probability that a label is flipped. With ``noise=0``, the same seed gives the same
        features and the true labels.
    seed : int, optional
        The random seed.

    Returns
    -------
    X : pandas.DataFrame of shape (rows, 20)
        The features.
    y : pandas.Series of shape (rows,)
        The categorical target, "no" or "yes".

    Examples
    --------
    >>> X, y = planted(10_000, seed=0)
    >>> _, y_true = planted(10_000, noise=0, seed=0)
    >>> X.shape, round(float((y != y_true).mean()), 2)
    ((10000, 20), 0.05)
    """
    if rows < 1:
        raise ValueError(f"rows must be at least 1, not {rows}.")
    if not 0 <= noise <= 1:
        raise ValueError(f"noise must be a probability from 0 to 1, not {noise}.")
    rng = np.random.default_rng(seed)
    X = _draw_features(rows, rng)
    is_positive = (
        (X.x1 > 0.5) & (X.c1 == "a")
        | (X.x4 > 3) & X.b1
        | X.c2.isin(["b", "d"]) & (X.n1 <= 30) & (X.x2 <= 0)
        | (X.x6 > 20) & (X.x6 <= 45) & (X.c3 == "c")
    )
    is_flipped = rng.random(rows) < noise
    codes = (is_positive.to_numpy() ^ is_flipped).astype(np.int8)
    return X, pd.Series(pd.Categorical.from_codes(codes, pd.Index(["no", "yes"])), name="class")


def _draw_features(rows: int, rng: np.random.Generator) -> pd.DataFrame:
    def draw_categorical(category_count: int) -> pd.Categorical[str]:
        letters = pd.Index([chr(ord("a") + i) for i in range(category_count)])
        codes = rng.integers(category_count, size=rows, dtype=np.int8)
        return pd.Categorical.from_codes(codes, letters)

    X = pd.DataFrame(
        {f"x{i}": rng.normal(size=rows).round(2) for i in (1, 2, 3)}
        | {f"x{i}": rng.lognormal(size=rows).round(2) for i in (4, 5)}
        | {f"x{i}": rng.uniform(0, 100, rows).round(2) for i in (6, 7, 8)}
        | {f"n{i}": rng.integers(high, size=rows) for i, high in enumerate((80, 10, 1000), 1)}
        | {f"c{i}": draw_categorical(count) for i, count in enumerate((3, 5, 4, 8, 26, 6), 1)}
        | {
            f"b{i}": rng.random(rows) < probability
            for i, probability in enumerate((0.6, 0.5, 0.1), 1)
        },
        copy=False,
    )
    for name in ("x8", "c6"):
        X[name] = X[name].mask(rng.random(rows) < 0.05)
    return X
