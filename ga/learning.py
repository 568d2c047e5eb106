"""Local search on new individuals, as in a memetic algorithm."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from .custom import PerGenome, as_mutation
from .genomes import replace_genomes
from .operators import Mutation, draw_mask
from .space import Space
from .support.checks import check_probability


@dataclass(frozen=True)
class Learning(Mutation):
    """A local search, applied to a fraction of the new individuals before evaluation.

    Parameters
    ----------
    search : callable or Mutation
        ``search(genome, rng)`` returns a genome that is at least as good.
    rate : float
        The probability that the search is applied to an individual.
    """

    search: Mutation | Callable[..., Any]
    rate: float = 1.0
    inherited: ClassVar[bool]
    role = "learning"

    def __post_init__(self) -> None:
        check_probability(rate=self.rate)

    def check(self, space: Space) -> None:
        as_mutation(self.search, PerGenome).check(space)

    def __call__(self, genomes: Any, space: Space, rng: np.random.Generator) -> Any:
        search = as_mutation(self.search, PerGenome)
        if self.rate == 1:
            return search(genomes, space, rng)
        indices = np.flatnonzero(draw_mask(self.rate, len(genomes), rng))
        if not len(indices):
            return genomes
        return replace_genomes(genomes, indices, search(genomes[indices], space, rng))


class Lamarckian(Learning):
    """The result of ``search(genome, rng)`` replaces the genome, and is inherited."""

    inherited = True


class Baldwinian(Learning):
    """The result of ``search(genome, rng)`` is evaluated, but the original genome is inherited."""

    inherited = False
