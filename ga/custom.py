"""Adapters that turn user-defined functions into operators.

The functions receive decoded copies and their results are validated, so they cannot corrupt a
population.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .genomes import Indices
from .operators import Chain, Crossover, Mutation
from .population import Population
from .space import Space


@dataclass(frozen=True)
class Vectorized(Mutation):
    """A mutation, repair or local search written as ``function(genomes, space, rng)``.

    `function` receives a batch of decoded genomes, and returns the same number of genomes.
    """

    function: Callable[..., Any]

    def __call__(self, genomes: Any, space: Space, rng: np.random.Generator) -> Any:
        mutated = self.function(space.decode(genomes), space, rng)
        return _encode_result(mutated, len(genomes), space, self.function)


@dataclass(frozen=True)
class PerGenome(Mutation):
    """A mutation, repair or local search written as ``function(genome, rng)``.

    `function` receives one decoded genome, and returns one.
    """

    function: Callable[..., Any]

    def __call__(self, genomes: Any, space: Space, rng: np.random.Generator) -> Any:
        mutated = [self.function(genome, rng) for genome in space.decode(genomes)]
        return _encode_result(mutated, len(genomes), space, self.function)


@dataclass(frozen=True)
class CustomCrossover(Crossover):
    """A crossover written as ``function(parents, space, rng)``: two batches in, two batches out."""

    function: Callable[..., Any]

    def __call__(
        self, parents: Sequence[Any], space: Space, rng: np.random.Generator
    ) -> Sequence[Any]:
        children = self.function([space.decode(genomes) for genomes in parents], space, rng)
        if not isinstance(children, tuple | list) or len(children) != 2:
            raise ValueError(
                f"{get_callable_name(self.function)} must return two batches of children, "
                f"not {children!r:.100}."
            )
        return [_encode_result(batch, len(parents[0]), space, self.function) for batch in children]


class CustomSurvival:
    """A survivor selection written as ``function(pool, parent_indices, rng)``."""

    def __init__(self, function: Callable[..., Any], space: Space) -> None:
        self.function = function
        self.space = space
        self.described_as = function  # A checkpoint describes the function, not this adapter.
        self.__name__ = get_callable_name(function)

    def __call__(self, pool: Population, parent_indices: Indices, rng: np.random.Generator) -> Any:
        columns = {
            name: self.space.decode(column) if name in ("genomes", "learned") else column.copy()
            for name, column in vars(pool).items()
            if column is not None
        }
        return self.function(Population(**columns), parent_indices.copy(), rng)


def as_survival(option: Any, space: Space) -> Any:
    """Return `option`, an operator or a function, as a survivor selection for `space`."""
    check_callable(option, "survive")
    is_built_in = type(option).__module__.startswith("evolvent.")
    if is_built_in or hasattr(option, "role"):
        return option
    return CustomSurvival(option, space)


def as_mutation(option: Any, wrap: Callable[[Any], Mutation] = Vectorized) -> Mutation:
    """Return `option` as one mutation.

    `option` is an operator, a function (which is passed to `wrap`), a list of those, or None.
    """
    if option is None:
        return Chain(())
    if isinstance(option, list | tuple):
        return Chain(tuple(as_mutation(step, wrap) for step in option))
    if isinstance(option, Mutation) and option.role == "mutate":
        return option
    return wrap(check_callable(option, "mutate"))


def as_crossover(option: Any) -> Crossover | None:
    """Return `option`, an operator or a function, as a crossover. None stays None."""
    if option is None or isinstance(option, Crossover):
        return option
    return CustomCrossover(check_callable(option, "crossover"))


def check_callable(option: Any, role: str | None = None) -> Any:
    """Return `option`, or raise `ValueError` if it cannot serve as the option named `role`.

    An operator's attribute ``role`` is the name of the option that accepts it.
    """
    if isinstance(option, type):
        raise ValueError(
            f"{option.__name__} is a class. Pass an instance: {option.__name__}(), with brackets."
        )
    if role and getattr(option, "role", role) != role:
        raise ValueError(
            f"{get_callable_name(option)} is not valid for {role}. Pass it as {option.role}=."
        )
    if not callable(option):
        raise ValueError(f"{role or 'The option'} must be an operator or function, not {option!r}.")
    return option


def check_indices(result: Any, count: int, limit: int, function: object) -> Indices:
    """Return `result` as an array of `count` indices below `limit`, or raise `ValueError`.

    `function` is the parent or survivor selection that returned it. Built-in ones are trusted.
    """
    indices = np.asarray(result)
    if type(function).__module__.startswith("evolvent.ga.selection."):
        return indices
    if indices.shape != (count,) or indices.dtype.kind not in "iu":
        raise ValueError(
            f"{get_callable_name(function)} must return {count} integer indices, "
            f"not an array of shape {indices.shape} and dtype {indices.dtype}."
        )
    if indices[indices.argmin()] < 0 or indices[indices.argmax()] >= limit:
        raise ValueError(
            f"{get_callable_name(function)} must return indices from 0 to {limit - 1}, "
            f"not from {indices.min()} to {indices.max()}."
        )
    return indices.astype(np.int64, copy=False)


def get_callable_name(function: object) -> str:
    """Return the name of `function`, or of its class, for an error message."""
    return getattr(function, "__name__", type(function).__name__)


def _encode_result(individuals: Any, expected_count: int, space: Space, function: object) -> Any:
    """Validate and encode the decoded genomes that `function` returned."""
    contains_none = isinstance(individuals, list) and any(item is None for item in individuals)
    if individuals is None or contains_none:
        raise ValueError(f"{get_callable_name(function)} returned None. Return the new genomes.")
    try:
        genomes = space.encode(individuals)
    except ValueError as error:
        raise ValueError(
            f"{get_callable_name(function)} returned an invalid genome: {error}"
        ) from error
    if len(genomes) != expected_count:
        raise ValueError(
            f"{get_callable_name(function)} received {expected_count} genomes, "
            f"but returned {len(genomes)}."
        )
    return genomes
