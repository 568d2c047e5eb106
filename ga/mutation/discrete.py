"""The base class of per-gene mutations, and the mutations of bits and integers."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..genomes import Indices
from ..operators import Exactly, Mutation, check_rate, draw_mask
from ..support.checks import check_count, check_probability
from ..support.draws import draw_sites


@dataclass(frozen=True)
class GeneMutation(Mutation):
    """Base class: mutate each gene independently with probability `rate`, by default 1/length."""

    rate: float | None = None

    def __post_init__(self) -> None:
        if self.rate is not None:
            check_probability(rate=self.rate)

    @abstractmethod
    def mutate_genes(
        self, genes: Any, indices: Indices, space: Any, rng: np.random.Generator
    ) -> None:
        """Mutate ``genes[indices]`` in place. `genes` is the flattened batch of genomes."""

    def __call__(self, genomes: NDArray[Any], space: Any, rng: np.random.Generator) -> Any:
        length = genomes.shape[1]
        genes = genomes.flatten()
        rate = 1 / length if self.rate is None else self.rate
        indices = draw_sites(rate, len(genes), rng)
        self.mutate_genes(genes, indices, space, rng)
        return genes.reshape(genomes.shape)


class BitFlip(GeneMutation):
    """Flip each bit with probability `rate`, by default 1/length."""

    suits = ("bits",)

    def mutate_genes(
        self, genes: Any, indices: Indices, space: Any, rng: np.random.Generator
    ) -> None:
        genes[indices] = genes[indices] == 0


@dataclass(frozen=True)
class OneBitFlip(Mutation):
    """Flip one random bit of a genome, with probability `rate` or in `Exactly` that fraction."""

    rate: float | Exactly = 1.0
    suits = ("bits",)

    def __post_init__(self) -> None:
        check_rate(self.rate)

    def __call__(self, genomes: NDArray[Any], space: Any, rng: np.random.Generator) -> Any:
        rows = np.flatnonzero(draw_mask(self.rate, len(genomes), rng))
        genomes = genomes.copy()
        genomes[rows, rng.integers(genomes.shape[1], size=len(rows))] ^= 1
        return genomes


class RandomReset(GeneMutation):
    """With probability `rate`, resample a gene uniformly. It may get its current value."""

    suits = ("integers", "categories")

    def mutate_genes(
        self, genes: Any, indices: Indices, space: Any, rng: np.random.Generator
    ) -> None:
        genes[indices] = rng.integers(*get_gene_bounds(indices, space), endpoint=True)


@dataclass(frozen=True)
class Creep(GeneMutation):
    """With probability `rate`, add or subtract 1 to `step`, and clip the gene to its bounds.

    The magnitude is approximately log-uniform, so small steps are the most common. With
    ``step=None``, the maximum is the width of the gene's range.
    """

    step: int | None = 1
    suits = ("integers",)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.step is not None:
            check_count(1, step=self.step)

    def mutate_genes(
        self, genes: Any, indices: Indices, space: Any, rng: np.random.Generator
    ) -> None:
        low, high = get_gene_bounds(indices, space)
        max_step = high - low if self.step is None else self.step
        exponents, sign_draws = rng.random((2, len(indices)))
        magnitudes = (max_step + 1.0) ** exponents
        steps = np.copysign(magnitudes, sign_draws - 0.5).astype(np.int64)
        genes[indices] = np.minimum(np.maximum(genes[indices] + steps, low), high)


def get_gene_bounds(indices: Indices, space: Any) -> tuple[Any, Any]:
    """Return the lower and upper bounds in `space` of the genes at `indices` of a flat batch."""
    low, high = space.limits
    loci = indices % len(low)
    return low[loci], high[loci]
