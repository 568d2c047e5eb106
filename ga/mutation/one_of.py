"""A random choice among mutations."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..custom import as_mutation
from ..genomes import join_batches
from ..operators import Mutation
from ..space import Space
from ..support.checks import check_probability
from ..support.fields import set_fields


@dataclass(frozen=True, init=False)
class OneOf(Mutation):
    """Apply one randomly chosen mutation to each genome, or none.

    Parameters
    ----------
    mutations : list of operators or functions
        Each then applies its own rate. None means no change.
    weights : list of float, optional
        The relative probability of each mutation. By default they are equal.
    rate : float
        The probability that any mutation is applied to a genome.

    Examples
    --------
    >>> from evolvent import ga
    >>> mutate = ga.OneOf([ga.Inversion(), ga.Swap()], weights=[3, 1], rate=0.5)
    """

    mutations: tuple[Mutation, ...]
    weights: tuple[float, ...]
    rate: float

    def __init__(
        self,
        mutations: Iterable[Callable[..., Any] | None],
        weights: Sequence[float] | None = None,
        rate: float = 1.0,
    ) -> None:
        if not isinstance(mutations, Iterable):
            raise ValueError(
                f"mutations must be a list, as in OneOf([Swap(), Inversion()]), not {mutations!r}."
            )
        mutations = tuple(map(as_mutation, mutations))
        weight_array = np.ones(len(mutations)) if weights is None else np.asarray(weights, float)
        has_valid_shape = weight_array.shape == (len(mutations),)
        if not has_valid_shape or (weight_array < 0).any() or not 0 < weight_array.sum() < np.inf:
            raise ValueError(
                f"weights must have one non-negative number for each of the {len(mutations)} "
                f"mutations, with a finite positive sum, not {weights!r}."
            )
        check_probability(rate=rate)
        set_fields(self, mutations=mutations, weights=tuple(weight_array.tolist()), rate=rate)

    def check(self, space: Space) -> None:
        for mutation in self.mutations:
            mutation.check(space)

    def at(self, generation: int) -> Mutation:
        current = tuple(mutation.at(generation) for mutation in self.mutations)
        return self if current == self.mutations else OneOf(current, self.weights, self.rate)

    def __call__(self, genomes: Any, space: Space, rng: np.random.Generator) -> Any:
        cumulative_weights = np.add.accumulate(self.weights)
        thresholds = cumulative_weights / cumulative_weights[-1] * self.rate
        choices = thresholds.searchsorted(rng.random(len(genomes)), "right")
        # The last group holds the genomes that are not mutated.
        groups = [(choices == choice).nonzero()[0] for choice in range(len(thresholds) + 1)]
        batches = [
            mutation(genomes[group], space, rng) if mutation else genomes[group]
            for mutation, group in zip((*self.mutations, None), groups, strict=True)
            if len(group)
        ]
        if len(batches) < 2:
            return batches[0] if batches else genomes
        inverse_order = np.empty(len(genomes), np.int64)
        inverse_order[np.concatenate(groups)] = np.arange(len(genomes))
        return join_batches(batches)[inverse_order]
