"""The memetic GA of both rule learners: GABIL's operators, seeding and Lamarckian local search."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from evolvent import ga
from evolvent.estimators.base import run_interruptibly
from evolvent.ga.genomes import Floats, Ragged, join_batches

from ..genome.crossover import AlignedCrossover
from ..genome.encoding import Encoding, Hypothesis, Words
from ..genome.mutation import AddAlternative, DropCondition
from ..genome.space import Hypotheses, RuleSets

MAX_RULES = 2_000
MAX_GENERATIONS = 200


class FitResult(NamedTuple):
    """The result of a rule learner."""

    front: Sequence[Any]
    """Models of increasing size. The last is the selected one."""
    result: ga.Result | None = None
    """The GA run, or None if there was nothing to evolve."""
    hypothesis: Hypothesis | None = None
    """The best genome, before post-processing."""


class Budget(NamedTuple):
    """The amount of search."""

    population: int
    max_stalled_generations: int
    """The run ends after this many generations without a real gain. Long models get more."""
    max_failed_moves: int
    """A local search ends after this many consecutive moves that do not lower the cost."""

    def scale_by_effort(self, effort: float) -> Budget:
        """Return the budget with each setting multiplied by the cube root of `effort`."""

        def scale(setting: float) -> int:
            return max(1, round(setting * math.cbrt(effort)))

        pair_count = scale(self.population / 2)
        return Budget(
            2 * pair_count, scale(self.max_stalled_generations), scale(self.max_failed_moves)
        )


class Searcher(Protocol):
    """The cost function and the local search of one kind of model."""

    @property
    def encoding(self) -> Encoding:
        """The layout of a rule's bits."""

    @property
    def typical_penalty(self) -> float:
        """The complexity penalty of a typical condition."""

    def compute_costs(self, genomes: Ragged, /) -> Floats:
        """Return the cost of each of `genomes`."""

    def initialize_population(
        self, count: int, max_failed_moves: int, rng: np.random.Generator, /
    ) -> Ragged:
        """Return `count` genomes, each grown from an empty model by local search."""

    def run_local_search(
        self, genomes: Ragged, max_failed_moves: int, rng: np.random.Generator, /
    ) -> Ragged:
        """Return `genomes`, each improved until `max_failed_moves` consecutive moves fail."""

    def recombine(self, genomes: Ragged, donors: Ragged, rng: np.random.Generator, /) -> Ragged:
        """Return `genomes`, each with those rules of its entry in `donors` that lower its cost."""


@dataclass(frozen=True, kw_only=True)
class TableRuleSets(RuleSets):
    """The space of rule sets for one data set. Initial rules are grown from its rows."""

    searcher: Searcher
    budget: Budget

    revision = 2
    tolerance = 0.5  # A scorecard's points, and so its cost, are fitted only to this precision.

    def sample(self, count: int, rng: np.random.Generator) -> Ragged:
        return self.searcher.initialize_population(count, self.budget.max_failed_moves, rng)

    def compute_fitness(self, hypotheses: Hypotheses) -> Floats:
        """Return the description length of each of `hypotheses`, which is minimised."""
        return self.searcher.compute_costs(hypotheses.genomes)

    def defaults(self) -> dict[str, Any]:
        return {
            "population": self.budget.population,
            "select": ga.Tournament(2),
            "crossover": RulewiseCrossover(),
            "mutate": [AddAlternative(), DropCondition()],
            "learning": ga.Lamarckian(LocalSearch(self.budget.max_failed_moves)),
            "survive": ga.Truncation(),
        }

    def upgrade(self, data: Words, revision: int) -> Words:
        full_masks = self.encoding.full_masks
        if revision >= 1 and data.shape[1:] == full_masks.shape and not (data & ~full_masks).any():
            return data
        return self.encoding.realign_rules(data)


@dataclass(frozen=True)
class RulewiseCrossover(ga.Crossover):
    """GABIL's crossover, after which a child adopts each rule of the mate that lowers its cost.

    The first step exchanges many rules regardless of cost. The second repairs the result.
    """

    def __call__(
        self, parents: Sequence[Ragged], space: TableRuleSets, rng: np.random.Generator
    ) -> Sequence[Ragged]:
        pair_count = len(parents[0])
        candidates = AlignedCrossover()(parents, space, rng)
        children = space.searcher.recombine(
            join_batches(candidates), join_batches(parents[::-1]), rng
        )
        return children[:pair_count], children[pair_count:]


@dataclass(frozen=True)
class LocalSearch(ga.Mutation):
    """Refine every rule, then try new ones until `max_failed_moves` consecutive ones fail."""

    max_failed_moves: int
    is_random = True  # So even an unchanged copy of a parent may improve.

    def __call__(self, genomes: Ragged, space: TableRuleSets, rng: np.random.Generator) -> Ragged:
        return space.searcher.run_local_search(genomes, self.max_failed_moves, rng)


def evolve(space: TableRuleSets, options: dict[str, Any], min_spread: float = 0.0) -> ga.Result:
    """Run the GA until recent generations have gained less than half a condition's penalty.

    Parameters
    ----------
    space : TableRuleSets
        Its searcher defines the cost, and its budget sizes the search.
    options : dict
        Options of `ga.minimize`, which override the defaults.
    min_spread : float
        The run ends at generation 0 if its costs differ by less. Local searches that agree from
        different starts leave crossover nothing to combine.

    Returns
    -------
    ga.Result
    """

    def get_stall_limit(result: ga.Result) -> int:
        if not result.generations and np.ptp(result.fitnesses) < min_spread:
            return 0
        # A long model has more ways to improve, and each takes longer to find.
        length_factor = 1 + min(len(result.best) // 10, 6) / 3
        return round(space.budget.max_stalled_generations * length_factor)

    stopping = {
        "generations": MAX_GENERATIONS,
        "patience": get_stall_limit,
        "min_gain": space.searcher.typical_penalty / 2,
    }
    return run_interruptibly(
        ga.minimize, space.compute_fitness, space, vectorized=True, **(stopping | options)
    )
