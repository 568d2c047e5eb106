"""Real-valued crossovers: arithmetic recombination and simulated binary crossover."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..genomes import Floats, Indices
from ..operators import Crossover
from ..support.checks import check_positive, check_probability
from ..support.jit import kernel, subroutine


@dataclass(frozen=True)
class ArithmeticCrossover(Crossover):
    """Base class: in a range of genes, a child is (1 − `alpha`)·parent + `alpha`·other parent."""

    alpha: float | None = 0.5
    suits = ("reals",)

    def __post_init__(self) -> None:
        if self.alpha is not None:
            check_probability(alpha=self.alpha)

    @abstractmethod
    def draw_gene_ranges(self, count: int, length: int, rng: np.random.Generator) -> Indices:
        """Return the half-open range of genes to blend in each pair, with shape (count, 2)."""

    def __call__(self, parents: Sequence[Any], space: Any, rng: np.random.Generator) -> Any:
        first, second = parents
        count, length = first.shape
        alphas = rng.random(count) if self.alpha is None else np.full(count, float(self.alpha))
        return blend_genes(first, second, alphas, self.draw_gene_ranges(count, length, rng))


class SingleArithmeticCrossover(ArithmeticCrossover):
    """Blend one random gene with weight `alpha`. ``alpha=None`` draws it for each pair."""

    def draw_gene_ranges(self, count: int, length: int, rng: np.random.Generator) -> Indices:
        return np.add.outer(rng.integers(length, size=count), [0, 1])


class SimpleArithmeticCrossover(ArithmeticCrossover):
    """Blend the genes after a random cut point. ``alpha=None`` draws the weight for each pair."""

    def draw_gene_ranges(self, count: int, length: int, rng: np.random.Generator) -> Indices:
        cut_points = rng.integers(min(1, length - 1), length, count)
        return np.column_stack([cut_points, np.full(count, length)])


class WholeArithmeticCrossover(ArithmeticCrossover):
    """Blend every gene with weight `alpha`. ``alpha=None`` draws it for each pair."""

    def draw_gene_ranges(self, count: int, length: int, rng: np.random.Generator) -> Indices:
        return np.tile([0, length], (count, 1))


@dataclass(frozen=True)
class SimulatedBinaryCrossover(Crossover):
    """Deb and Agrawal's simulated binary crossover (SBX).

    The children are symmetric about their parents' mean, and β times as far apart as the parents.
    Each gene is crossed with probability ½, and its two new values are then assigned to the
    children at random. Values are clipped to the bounds.

    Parameters
    ----------
    eta : float
        The distribution index. A higher value concentrates the spread factor β near 1.
    """

    eta: float = 15.0
    suits = ("reals",)

    def __post_init__(self) -> None:
        check_positive(eta=self.eta)

    def __call__(self, parents: Sequence[Any], space: Any, rng: np.random.Generator) -> Any:
        first, second = parents
        raw_words = rng.bit_generator.random_raw(first.size // 2 + 1)
        random_words = raw_words.view(np.int32)[: first.size].reshape(first.shape)
        # u ** (1 / (eta + 1)) is computed in NumPy, whose log and exp use SIMD, unlike numba's.
        spread_factors = np.empty(first.shape, np.float32)
        _convert_to_uniform(random_words, spread_factors)
        np.log(spread_factors, out=spread_factors)
        spread_factors /= self.eta + 1
        np.exp(spread_factors, out=spread_factors)
        low, high = space.limits
        children = np.empty(first.shape), np.empty(first.shape)
        _apply_spread_factors(first, second, spread_factors, random_words, low, high, *children)
        return children


def blend_genes(first: Floats, second: Floats, alphas: Floats, gene_ranges: Indices) -> Floats:
    """Return both children of each pair, with one range of genes linearly interpolated.

    Parameters
    ----------
    first, second : ndarray of shape (pair_count, gene_count)
        The parents.
    alphas : ndarray of shape (pair_count,)
        The weight of the other parent.
    gene_ranges : ndarray of shape (pair_count, 2)
        The start and the exclusive end of the genes to blend.

    Returns
    -------
    ndarray of shape (2, pair_count, length)
    """
    children = np.stack([first, second])
    _interpolate_genes(alphas, gene_ranges, *children)
    return children


@subroutine
def clip(value: float, low: float, high: float) -> float:
    """Return `value` clipped to the interval from `low` to `high`."""
    value = low if value < low else value
    return high if value > high else value


@kernel
def _interpolate_genes(
    alphas: Floats, gene_ranges: Indices, first_children: Floats, second_children: Floats
) -> None:
    for i in range(len(alphas)):
        for j in range(np.uint64(gene_ranges[i, 0]), np.uint64(gene_ranges[i, 1])):
            x = first_children[i, j]
            y = second_children[i, j]
            # Clipping keeps a rounding error from violating the space's bounds.
            low, high = (x, y) if x < y else (y, x)
            first_children[i, j] = clip(x + alphas[i] * (y - x), low, high)
            second_children[i, j] = clip(y + alphas[i] * (x - y), low, high)


@kernel
def _convert_to_uniform(random_words: Any, uniforms: Any) -> None:
    """Convert the high 24 bits of each signed 32-bit word to a number in (0, 1]."""
    for i in range(len(random_words)):
        for j in range(random_words.shape[1]):
            numerator = np.int32((random_words[i, j] >> 8) + 2**23 + 1)
            uniforms[i, j] = np.float32(numerator) / np.float32(2**24)


@kernel
def _apply_spread_factors(
    first: Floats,
    second: Floats,
    spread_factors: Any,
    random_words: Any,
    low: Floats,
    high: Floats,
    first_children: Floats,
    second_children: Floats,
) -> None:
    """Write the SBX children. The low three bits of each random word are Bernoulli draws.

    Bit 0 selects expansion or contraction, bit 1 swaps the children, and bit 2 crosses the gene.
    """
    for i in range(len(first)):
        for j in range(len(low)):
            x = first[i, j]
            y = second[i, j]
            flags = random_words[i, j]
            contraction = spread_factors[i, j]
            expansion = np.float32(1) / spread_factors[i, j]
            beta = expansion if flags & 1 else contraction
            beta = -beta if flags & 2 else beta
            shift = (1 - beta) * (y - x) * (0.5 if flags & 4 else 0.0)
            first_children[i, j] = clip(x + shift, low[j], high[j])
            second_children[i, j] = clip(y - shift, low[j], high[j])
