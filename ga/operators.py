"""Base classes for crossover and mutation, and their application rates."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from .space import Space
from .support.checks import check_probability


class Operator:
    """A step of the loop, which is validated against the space when a search is set up."""

    suits: ClassVar[tuple[str, ...] | None] = None
    """The values of `Space.kind` that the operator supports, or None for all."""

    def check(self, space: Space) -> None:
        """Raise `ValueError` if this operator does not support `space`."""
        if self.suits is not None and not any(map(space.has_kind, self.suits)):
            raise ValueError(
                f"{type(self).__name__} works on {' or '.join(self.suits)}, not on {space.kind}. "
                "Choose another operator, or omit it to use the space's default."
            )


class Crossover(Operator, ABC):
    """Recombines parents into children, without modifying the parents."""

    role = "crossover"

    @property
    def family(self) -> tuple[int, int]:
        """The number of parents and the number of children per mating."""
        return 2, 2

    @abstractmethod
    def __call__(
        self, parents: Sequence[Any], space: Any, rng: np.random.Generator
    ) -> Sequence[Any]:
        """Recombine ``parents[0][i]`` with ``parents[1][i]`` (and so on) for every mating i.

        Parameters
        ----------
        parents : sequence of batches
            ``family[0]`` batches, each of n_matings encoded genomes.
        space : Space
        rng : numpy.random.Generator

        Returns
        -------
        sequence of batches
            ``family[1]`` batches of children, each of n_matings encoded genomes.
        """


class Mutation(Operator, ABC):
    """Changes each genome independently. Repairs and local searches share this interface."""

    role = "mutate"

    def at(self, generation: int) -> Mutation:
        """Return the mutation to apply in `generation`. Override it for a schedule."""
        return self

    @abstractmethod
    def __call__(self, genomes: Any, space: Any, rng: np.random.Generator) -> Any:
        """Return a mutated batch of the same length as `genomes`, without modifying that batch."""


@dataclass(frozen=True)
class Chain(Mutation):
    """Several mutations, applied in order. ``mutate=[first, second]`` makes one."""

    mutations: tuple[Mutation, ...]

    def check(self, space: Space) -> None:
        for mutation in self.mutations:
            mutation.check(space)

    def at(self, generation: int) -> Mutation:
        return Chain(tuple(mutation.at(generation) for mutation in self.mutations))

    def __call__(self, genomes: Any, space: Space, rng: np.random.Generator) -> Any:
        for mutation in self.mutations:
            genomes = mutation(genomes, space, rng)
        return genomes


@dataclass(frozen=True)
class Exactly:
    """A rate that selects exactly the fraction `share` of the individuals.

    A plain number, by contrast, is an independent probability for each. A fractional count is
    rounded up or down at random.
    """

    share: float

    def __post_init__(self) -> None:
        check_probability(share=self.share)


def draw_mask(rate: float | Exactly, count: int, rng: np.random.Generator) -> NDArray[np.bool_]:
    """Return a random mask of shape (count,) of the individuals that `rate` selects."""
    if isinstance(rate, Exactly):
        order = rng.permutation(count)
        selected_count = int(round(rate.share * count, 9) + rng.random())  # Stochastic rounding.
        return order < selected_count
    return rng.random(count) < rate


def check_rate(rate: float | Exactly, name: str = "rate") -> None:
    """Raise `ValueError` for the parameter `name` unless `rate` is a probability or `Exactly`."""
    if not isinstance(rate, Exactly):
        check_probability(**{name: rate})
