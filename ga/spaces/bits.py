"""Bit strings."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..crossover.mask import NPointCrossover, draw_random_bits
from ..genomes import Indices
from ..models.annealing import Annealing
from ..mutation.discrete import BitFlip
from ..selection.survival import Truncation
from .arrays import ArraySpace, check_length, copy_as_int64, to_numeric_matrix

# Annealing is the default up to this budget, per squared length. Crossover pays off beyond it.
MAX_ANNEALING_BUDGET = 0.1
# From this length, it is the default for any budget, and when there is no stopping criterion. The
# patience, in generations, then spans about one cooling cycle.
MIN_LONG_LENGTH = 500
DURATION_PER_BIT = 50
PATIENCE_PER_BIT = 4


@dataclass(frozen=True)
class Bits(ArraySpace):
    """Strings of `length` bits, decoded as 64-bit integers so that sums cannot overflow.

    Initial genomes may be strings, such as ``"01101"``.

    Examples
    --------
    >>> from evolvent import ga
    >>> ga.maximize(sum, ga.Bits(5), initial=["01101"], seed=0).best
    array([1, 1, 1, 1, 1])
    """

    length: int
    kind = "bits"

    def __post_init__(self) -> None:
        check_length(length=self.length)

    @cached_property
    def limits(self) -> tuple[Indices, Indices]:
        """The lower and upper bounds of each gene."""
        return np.zeros(self.length, np.int64), np.ones(self.length, np.int64)

    def sample(self, count: int, rng: np.random.Generator) -> NDArray[np.uint8]:
        return draw_random_bits(count, self.length, rng)

    def decode(self, genomes: NDArray[np.uint8]) -> NDArray[np.int64]:
        return copy_as_int64(genomes)

    def encode(self, individuals: Iterable[Any]) -> NDArray[np.uint8]:
        if isinstance(individuals, list | tuple):
            individuals = [
                _parse_bits(individual) if isinstance(individual, str) else individual
                for individual in individuals
            ]
        genomes = to_numeric_matrix(individuals, self.length)
        if not ((genomes == 0) | (genomes == 1)).all():
            raise ValueError(f"Each genome must be {self.length} zeros and ones.")
        return genomes.astype(np.uint8)

    def defaults(self) -> dict[str, Any]:
        return {
            "population": 100,
            # More cut points mix genes faster, and fewer disrupt building blocks less.
            "crossover": NPointCrossover(2 * math.ceil(math.sqrt(self.length) / 4)),
            "crossover_rate": 1.0,
            "mutate": BitFlip(),
            "survive": Truncation(),
        }

    def defaults_for_budget(
        self, evaluations: int | None, noisy: bool, constrained: bool
    ) -> dict[str, Any]:
        # The moves could violate an invariant that a subclass's own operators preserve.
        if noisy or type(self) is not Bits:
            return {}
        if evaluations is None:
            model = Annealing(DURATION_PER_BIT * self.length)
            options = {"model": model, "patience": PATIENCE_PER_BIT * self.length}
            return options if self.length >= MIN_LONG_LENGTH else {}
        if self.length < MIN_LONG_LENGTH and evaluations > MAX_ANNEALING_BUDGET * self.length**2:
            return {}
        return {"model": Annealing(evaluations)}


def _parse_bits(text: str) -> list[int]:
    """Return the bits of `text`, ignoring spaces. Any other character becomes -1."""
    return ["01".find(digit) for digit in text.replace(" ", "")]
