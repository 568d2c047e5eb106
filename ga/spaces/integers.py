"""Bounded integers, and unordered categories."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..crossover.differential import DifferentialCrossover
from ..crossover.mask import UniformCrossover
from ..genomes import Floats, Indices
from ..models.surrogate import get_surrogate_defaults
from ..mutation.discrete import Creep, RandomReset
from ..selection.parents import Tournament
from ..selection.survival import ReplaceParent, Truncation
from ..support.fields import set_fields
from .arrays import (
    ArraySpace,
    check_length,
    format_bounds,
    to_numeric_matrix,
    validate_bounds,
)
from .items import encode_items, to_item_array, validate_items
from .reals import Reals

MAX_MAGNITUDE = 2**53


@dataclass(frozen=True, init=False)
class Integers(ArraySpace):
    """Genomes of `length` integers from `low` to `high`, inclusive.

    A bound is a number, or a list with one for each gene, and lies within ±2**53. With scalar
    bounds and no `length`, the genome is a scalar. With `log`, sampling is log-uniform, and the
    default crossover works on the logarithms.

    Examples
    --------
    >>> from evolvent import ga
    >>> ga.maximize(sum, ga.Integers(0, [1, 5, 9]), seed=0).best
    array([1, 5, 9])
    """

    low: int | tuple[int, ...]
    high: int | tuple[int, ...]
    length: int
    single: bool = False
    log: bool = False
    kind = "integers"

    def __init__(
        self, low: ArrayLike, high: ArrayLike, length: int | None = None, *, log: bool = False
    ) -> None:
        set_fields(self, **validate_bounds(low, high, length), log=bool(log))
        limits = np.append(self.low, self.high)
        if (abs(limits) > MAX_MAGNITUDE).any() or (limits % 1).any():
            raise ValueError(
                f"low and high must be integers within ±2**53, not {format_bounds(low, high)}. "
                "See also Reals."
            )
        if log and np.min(self.low) < 1:
            raise ValueError(f"With log=True, low must be at least 1, not {np.min(self.low)}.")

    @cached_property
    def limits(self) -> tuple[Indices, Indices]:
        """The lower and upper bounds of each gene."""
        return np.full(self.length, self.low, np.int64), np.full(self.length, self.high, np.int64)

    @cached_property
    def relaxation(self) -> Reals:
        """The continuous space whose stored genomes `relax` returns."""
        return Reals(*self.limits, log=self.log)

    def relax(self, genomes: Indices) -> Floats:
        """Return `genomes` as real numbers of the same shape: with `log`, their logarithms."""
        return np.log(genomes, dtype=float) if self.log else genomes.astype(float)

    def round_points(self, points: Floats) -> Indices:
        """Return the genomes that are nearest to `points`: the inverse of `relax`."""
        numbers = np.exp(points).clip(*self.limits) if self.log else points
        return np.asarray(np.rint(numbers), np.int64)

    def sample(self, count: int, rng: np.random.Generator) -> Indices:
        low, high = self.limits
        shape = (count, self.length)
        if self.log:
            return self.round_points(rng.uniform(np.log(low - 0.5), np.log(high + 0.5), shape))
        return rng.integers(low, high, size=shape, endpoint=True)

    def decode(self, genomes: Indices) -> Indices:
        return (genomes[:, 0] if self.single else genomes).copy()

    def encode(self, individuals: Iterable[Any]) -> Indices:
        genomes = to_numeric_matrix(individuals, self.length, self.single)
        low, high = self.limits
        if not ((low <= genomes) & (genomes <= high)).all() or (genomes % 1).any():
            raise ValueError(f"Each gene must be an integer from {self.low} to {self.high}.")
        return genomes.astype(np.int64)

    def distance(self, genomes: Indices, others: Indices) -> Floats:
        low, high = self.relaxation.limits
        differences = abs(self.relax(genomes) - self.relax(others))
        return np.asarray((differences / np.where(high > low, high - low, 1)).mean(axis=1))

    def defaults(self) -> dict[str, Any]:
        return {
            "population": 40,
            "select": Tournament(8),
            "crossover": DifferentialCrossover(),
            "crossover_rate": 1.0,
            "mutate": Creep(0.75 / self.length, step=None),
            "survive": ReplaceParent(renew=True),
        }

    def defaults_for_budget(
        self, evaluations: int | None, noisy: bool, constrained: bool
    ) -> dict[str, Any]:
        return get_surrogate_defaults(self, evaluations, constrained)


@dataclass(frozen=True, init=False)
class Categories(ArraySpace):
    """Genomes of `length` genes, each of which is one of `items`. With no `length`, it is one item.

    Examples
    --------
    >>> from evolvent import ga
    >>> colours = ga.Categories(["red", "green", "blue"], 3)
    >>> ga.maximize(lambda genome: sum(genome == "red"), colours, seed=0).best.tolist()
    ['red', 'red', 'red']
    """

    items: tuple[Any, ...]
    length: int
    single: bool = False
    kind = "categories"

    def __init__(self, items: Iterable[Any], length: int | None = None) -> None:
        single = length is None
        set_fields(self, items=validate_items(items), length=1 if single else length, single=single)
        check_length(length=self.length)

    @cached_property
    def limits(self) -> tuple[Indices, Indices]:
        """The lower and upper bounds of each stored gene, which is an index into `items`."""
        return Integers(0, len(self.items) - 1, self.length).limits

    @cached_property
    def _values(self) -> NDArray[Any]:
        return to_item_array(self.items)

    def sample(self, count: int, rng: np.random.Generator) -> Indices:
        return rng.integers(len(self.items), size=(count, self.length))

    def decode(self, genomes: Indices) -> NDArray[Any]:
        return self._values.take(genomes[:, 0] if self.single else genomes)

    def encode(self, individuals: Iterable[Any]) -> Indices:
        individuals = [[item] for item in individuals] if self.single else individuals
        return encode_items(individuals, self.length, self.items)

    def restore(self, genomes: Any) -> Indices:
        return Integers(*self.limits).encode(genomes)

    def defaults(self) -> dict[str, Any]:
        return {
            "population": 100,
            "crossover": UniformCrossover(),
            "mutate": RandomReset(),
            "survive": Truncation(),
        }
