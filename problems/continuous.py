"""Multimodal functions of real vectors. Each takes one genome `x`, or a 2-D array of them."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike


def ackley(x: ArrayLike) -> Any:
    """Return Ackley's function of `x`, whose minimum is f(0) = 0. The usual bounds are ±32.768."""
    genes = np.asarray(x, float)
    distance_term = np.exp(-0.2 * np.sqrt((genes**2).mean(axis=-1)))
    cosine_term = np.exp(np.cos(2 * np.pi * genes).mean(axis=-1))
    return 20 * (1 - distance_term) + (np.e - cosine_term)


def rastrigin(x: ArrayLike) -> Any:
    """Return Rastrigin's function of `x`, whose minimum is f(0) = 0. Usual bounds are ±5.12.

    Examples
    --------
    >>> from evolvent import ga, problems
    >>> result = ga.minimize(problems.rastrigin, ga.Reals(-5.12, 5.12, 5), vectorized=True, seed=0)
    >>> round(result.fitness, 6)
    0.0
    """
    genes = np.asarray(x, float)
    return (genes**2 + 10 * (1 - np.cos(2 * np.pi * genes))).sum(axis=-1)


def five_peaks(x: ArrayLike) -> Any:
    """Return sin⁶(5πx) for one gene `x` in [0, 1]. Its maxima are 1, at 0.1, 0.3, ..., 0.9."""
    genes = np.atleast_1d(x)
    if genes.shape[-1] != 1:
        raise ValueError(f"x must have one gene, as in Reals(0, 1, 1), not {genes.shape[-1]}.")
    return np.sin(5 * np.pi * genes[..., 0]) ** 6
