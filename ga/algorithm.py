"""The operators and parameters of the loop, validated once when a search is set up."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from .custom import check_callable
from .fitness import Objective
from .genomes import Floats, Indices
from .learning import Learning
from .models.model import SearchModel
from .operators import Chain, Crossover, Exactly, Mutation, Operator, check_rate
from .population import Population, State
from .selection.mating import Mating, Selection, mate_randomly
from .selection.parents import Tournament
from .selection.survival import Generational
from .space import Space
from .support.checks import check_count

type Scaling = Callable[[State, Any], Floats]
"""``scale(state, space)`` returns the scores for parent selection, one per individual."""

type Survival = Callable[[Population, Indices, np.random.Generator], Indices]
"""``survive(pool, parent_indices, rng)`` returns the indices in `pool` of the next population.

The pool holds the parents, followed by one child for each entry of `parent_indices`, which is the
index of that child's first parent.
"""


@dataclass(frozen=True)
class Algorithm:
    """The definition of one generation.

    `objective` evaluates genomes of `space`. Each other field is the option of the same name, which
    `maximize` documents.
    """

    space: Space
    objective: Objective
    scale: Scaling | None = None
    select: Selection = field(default_factory=Tournament)
    mate: Mating = mate_randomly
    crossover: Crossover | None = None
    crossover_rate: float | Exactly = 0.9
    mutate: Mutation = field(default=Chain(()))
    repair: Mutation = field(default=Chain(()))
    learning: Learning | None = None
    offspring: int | None = None
    survive: Survival = field(default_factory=Generational)
    elite: int = 0
    noisy: bool = False
    model: SearchModel | None = None
    keep: int = 1

    def __post_init__(self) -> None:
        check_count(0, elite=self.elite)
        check_count(1, keep=self.keep)
        if self.offspring is not None:
            check_count(1, offspring=self.offspring)
        check_rate(self.crossover_rate, "crossover_rate")
        if not isinstance(self.learning, Learning | None):
            raise ValueError(
                f"learning must be Lamarckian(search) or Baldwinian(search), not {self.learning!r}."
            )
        if not isinstance(self.model, SearchModel | None):
            raise ValueError(f"model must be a model such as CMA(), or None, not {self.model!r}.")
        if self.scale is not None:
            check_callable(self.scale, "scale")
        check_callable(self.select, "select")
        check_callable(self.mate, "mate")
        check_callable(self.survive, "survive")
        if self.scale is not None and getattr(self.select, "by_case", False):
            raise ValueError(
                f"select={self.select!r} compares individual test cases, so it ignores scaled "
                "scores. Omit scale=."
            )
        for setting in vars(self).values():
            if isinstance(setting, Operator):
                setting.check(self.space)

    @cached_property
    def arity(self) -> tuple[int, int]:
        """The number of parents and the number of children per mating."""
        return self.crossover.family if self.crossover else (1, 1)

    @cached_property
    def reevaluates_copies(self) -> bool:
        """Whether a child that equals its parent needs an evaluation of its own.

        It does if the fitness is noisy, or if the local search sets ``is_random = True``.
        """
        local_search = self.learning.search if self.learning else None
        return self.noisy or getattr(local_search, "is_random", False) is True

    def count_offspring(self, population_size: int) -> int:
        """Return the number of children per generation for `population_size` parents."""
        return self.offspring or population_size


def get_implied_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """Return the defaults that the operators in `options` require instead of the space's.

    An operator declares them in its attribute ``implies``. For example, truncation survival would
    cancel the effect of fitness sharing.
    """
    implied_options: dict[str, Any] = {}
    if options.get("noisy"):
        # Otherwise an overestimated parent would survive indefinitely.
        implied_options["survive"] = Generational()
    for option in options.values():
        implied_options |= getattr(option, "implies", {})
    return implied_options
