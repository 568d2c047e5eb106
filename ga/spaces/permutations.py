"""Permutations of a sequence of items."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..crossover.permutation import PartiallyMappedCrossover
from ..genomes import Indices
from ..models.annealing import Annealing
from ..mutation.one_of import OneOf
from ..mutation.permutation import Insert, Inversion, PermutationArray, Swap
from ..selection.survival import Truncation
from ..support.fields import set_fields
from .arrays import ArraySpace, check_length, to_numeric_matrix
from .items import encode_items, to_item_array, validate_items

MIN_LENGTH_FOR_ANNEALING = 10


@dataclass(frozen=True, init=False)
class Permutations(ArraySpace):
    """Permutations of `items`, or of ``range(items)`` for an integer. Items may repeat.

    Each genome is stored as a row of 32-bit indices into `items`.

    Examples
    --------
    >>> from evolvent import ga
    >>> def count_descents(letters):
    ...     return sum(letters[:-1] > letters[1:])
    >>> "".join(ga.minimize(count_descents, ga.Permutations("cadb"), seed=0).best)
    'abcd'
    """

    items: int | tuple[Any, ...]
    kind = "permutations"

    def __init__(self, items: int | Iterable[Any]) -> None:
        if isinstance(items, int | Real):
            check_length(items=items)
            set_fields(self, items=int(items))
        else:
            set_fields(self, items=validate_items(items))

    @property
    def length(self) -> int:
        """The number of items."""
        return self.items if isinstance(self.items, int) else len(self.items)

    @cached_property
    def item_codes(self) -> Indices:
        """For each item, the index of the first that equals it."""
        if isinstance(self.items, int):
            return np.arange(self.length)
        return np.asarray(encode_items([self.items], self.length, self.items)[0])

    @cached_property
    def _values(self) -> NDArray[Any] | None:
        return None if isinstance(self.items, int) else to_item_array(self.items)

    def sample(self, count: int, rng: np.random.Generator) -> PermutationArray:
        genomes = np.tile(np.arange(self.length, dtype=np.int32), (count, 1))
        return rng.permuted(genomes, axis=1, out=genomes)

    def decode(self, genomes: PermutationArray) -> NDArray[Any]:
        return genomes.astype(np.int64) if self._values is None else self._values.take(genomes)

    def encode(self, individuals: Iterable[Any]) -> PermutationArray:
        expected = self.item_codes
        if isinstance(self.items, int):
            rows = to_numeric_matrix(individuals, self.length)
        else:
            rows = encode_items(individuals, self.length, self.items)
        # Pairing the two sort orders assigns a distinct index to each of several equal items.
        order = rows.argsort(axis=1)
        expected_order = expected.argsort(kind="stable")
        if (np.take_along_axis(rows, order, axis=1) != expected[expected_order]).any():
            raise ValueError(f"Each genome must contain each of the {self.length} items once.")
        genomes = np.empty(rows.shape, np.int32)
        np.put_along_axis(genomes, order, expected_order[None], axis=1)
        return genomes

    def restore(self, genomes: Any) -> PermutationArray:
        return Permutations(self.length).encode(genomes)

    def defaults(self) -> dict[str, Any]:
        return {
            "population": 50,
            "crossover": PartiallyMappedCrossover(),
            "crossover_rate": 0.5,
            # These mostly preserve adjacency, position and relative order, respectively.
            "mutate": OneOf([Inversion(), Swap(), Insert()], weights=[2, 1, 1], rate=0.7),
            "survive": Truncation(),
        }

    def defaults_for_budget(
        self, evaluations: int | None, noisy: bool, constrained: bool
    ) -> dict[str, Any]:
        # The moves could violate an invariant that a subclass's own operators preserve.
        if noisy or type(self) is not Permutations:
            return {}
        if evaluations is None or self.length < MIN_LENGTH_FOR_ANNEALING:
            return {}
        return {"model": Annealing(evaluations)}
