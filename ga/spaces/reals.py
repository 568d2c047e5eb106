"""Bounded real numbers."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..crossover.differential import DifferentialCrossover
from ..genomes import Floats
from ..models.cma import CMA, MAX_DIAGONAL_LENGTH
from ..models.surrogate import get_surrogate_defaults
from ..mutation.real import MultiscaleMutation, PolynomialMutation
from ..operators import Mutation
from ..selection.parents import Tournament
from ..selection.pareto import MAX_CROWDING_OBJECTIVES
from ..selection.survival import ReplaceParent
from ..support.fields import set_fields
from ..support.jit import kernel
from .arrays import ArraySpace, format_bounds, to_numeric_matrix, validate_bounds

MAX_MAGNITUDE = 1e300
MAX_LENGTH_FOR_FULL_COVARIANCE = 100
# A constrained optimum usually lies on the boundary of the feasible region. Following it needs
# steps in all genes at once, and a diverse population whose differences are parallel to it.
CONSTRAINED_DEFAULTS = {"population": 30, "select": Tournament(1), "survive": ReplaceParent()}


@dataclass(frozen=True, init=False)
class Reals(ArraySpace):
    """Genomes of `length` real numbers from `low` to `high`.

    A bound is a number, or a list with one for each gene, and lies within ±1e300. With scalar
    bounds and no `length`, the genome is a scalar. With `log`, sampling is log-uniform, and
    operators work on the logarithms.

    Examples
    --------
    >>> from evolvent import ga
    >>> result = ga.minimize(lambda x: sum((x - 2) ** 2), ga.Reals(-5, 5, 3), seed=0)
    >>> result.best.round(3)
    array([2., 2., 2.])
    """

    low: float | tuple[float, ...]
    high: float | tuple[float, ...]
    length: int
    single: bool = False
    log: bool = False
    kind = "reals"

    def __init__(
        self, low: ArrayLike, high: ArrayLike, length: int | None = None, *, log: bool = False
    ) -> None:
        set_fields(self, **validate_bounds(low, high, length), log=bool(log))
        if abs(np.append(self.low, self.high)).max() > MAX_MAGNITUDE:
            raise ValueError(
                f"low and high must lie within ±{MAX_MAGNITUDE:g}, not {format_bounds(low, high)}."
            )
        if log and np.min(self.low) <= 0:
            raise ValueError(f"With log=True, low must be above 0, not {np.min(self.low)}.")

    @cached_property
    def limits(self) -> tuple[Floats, Floats]:
        """The lower and upper bounds of each stored gene: with `log`, their logarithms."""
        low = np.full(self.length, self.low, float)
        high = np.full(self.length, self.high, float)
        return (np.log(low), np.log(high)) if self.log else (low, high)

    @cached_property
    def _inverse_widths(self) -> Floats:
        low, high = self.limits
        return 1 / np.maximum(high - low, 1 / MAX_MAGNITUDE)

    def sample(self, count: int, rng: np.random.Generator) -> Floats:
        low, high = self.limits
        return np.minimum(low + (high - low) * rng.random((count, self.length)), high)

    def decode(self, genomes: Floats) -> Floats:
        numbers = np.exp(genomes).clip(self.low, self.high) if self.log else genomes.copy()
        return numbers[:, 0] if self.single else numbers

    def encode(self, individuals: Iterable[Any]) -> Floats:
        numbers = to_numeric_matrix(individuals, self.length, self.single).astype(float)
        if not ((self.low <= numbers) & (numbers <= self.high)).all():
            raise ValueError(f"Each gene must be a number from {self.low} to {self.high}.")
        return np.asarray(np.log(numbers).clip(*self.limits)) if self.log else numbers

    def restore(self, genomes: Any) -> Floats:
        return Reals(*self.limits).encode(genomes)

    def distance(self, genomes: Floats, others: Floats) -> Floats:
        """Return the root mean square difference of each pair, with each range scaled to 1."""
        if genomes.shape != others.shape or genomes.shape[1:] != (self.length,):
            raise ValueError(
                f"genomes and others must both have shape (count, {self.length}), "
                f"not {genomes.shape} and {others.shape}."
            )
        distances = np.empty(len(genomes))
        _fill_rms_distances(genomes, others, self._inverse_widths, distances)
        return distances

    def defaults(self) -> dict[str, Any]:
        model = CMA(diagonal=self.length > MAX_LENGTH_FOR_FULL_COVARIANCE)
        return {
            "population": 40,
            # High selection pressure converges quickly, and ReplaceParent preserves diversity.
            "select": Tournament(8),
            "crossover": DifferentialCrossover(),
            "crossover_rate": 1.0,
            "mutate": make_real_mutations(self.length),
            "survive": ReplaceParent(renew=True),
            "model": model if self.length <= MAX_DIAGONAL_LENGTH else None,
        }

    def defaults_for_budget(
        self, evaluations: int | None, noisy: bool, constrained: bool
    ) -> dict[str, Any]:
        return get_surrogate_defaults(self, evaluations, constrained)

    def defaults_for(self, objectives: int, constrained: bool) -> dict[str, Any]:
        if objectives > MAX_CROWDING_OBJECTIVES:
            # Selection is weaker here, so more large steps are needed to leave a local front.
            mutations = make_real_mutations(self.length)
            return {"crossover": DifferentialCrossover(0.2), "mutate": mutations}
        if objectives > 1:
            mutate = MultiscaleMutation(min(0.5 / self.length, 0.1), 3)
            return {"crossover": DifferentialCrossover(0.2), "mutate": mutate}
        return CONSTRAINED_DEFAULTS | {"crossover": DifferentialCrossover(1)} if constrained else {}


def make_real_mutations(gene_count: int) -> list[Mutation]:
    """Return the default real-valued mutations for a genome of `gene_count` genes."""
    rate = min(0.5 / gene_count, 0.1)  # The cap leaves some children unmutated.
    return [MultiscaleMutation(rate), PolynomialMutation(rate, eta=10)]


@kernel
def _fill_rms_distances(
    genomes: Floats, others: Floats, inverse_widths: Floats, distances: Floats
) -> None:
    for i in range(len(genomes)):
        sum_of_squares = 0.0
        for j in range(len(inverse_widths)):
            sum_of_squares += ((genomes[i, j] - others[i, j]) * inverse_widths[j]) ** 2
        distances[i] = math.sqrt(sum_of_squares / len(inverse_widths))
