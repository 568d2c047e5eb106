"""The result of a search. Callbacks receive one after each generation."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from .genomes import Floats
from .history import GenerationStatistics
from .population import Population, State
from .space import Space
from .support.checks import check_count

if TYPE_CHECKING:
    import pandas as pd

FITNESS_COLUMNS = ("best_ever", "best", "mean", "worst")


@dataclass(eq=False, repr=False)
class Result:
    """A finished or running search. Fitness has the units and sign of the fitness function.

    Attributes
    ----------
    space : Space
    sign : {1, -1}
        1 when maximising, -1 when minimising.
    states : tuple of State
        One for each island.
    records : sequence of GenerationStatistics
        The source of `history`. It may extend beyond this result's generation.
    stopped_by : str or None
        The option that ended the run, "exhausted", "interrupt" or "error". None while it runs.
    reevaluated_best : Population or None
        With a noisy fitness, the best individuals in order, with the means of new evaluations.
    cache : (hashes, values) or None
        The contents of the fitness cache.
    """

    space: Space
    sign: int
    states: tuple[State, ...]
    records: Sequence[GenerationStatistics]
    stopped_by: str | None = None
    reevaluated_best: Population | None = None
    cache: tuple[Any, Floats] | None = None

    @property
    def best(self) -> Any:
        """The best individual ever evaluated. Under Baldwinian learning, after its local search.

        With several objectives, it is the best in the first.
        """
        return self.space.decode(self._best_individuals.phenotypes[:1])[0]

    @property
    def fitness(self) -> Any:
        """The fitness of `best`: a float, or an array of shape (n_objectives,)."""
        fitness = self._get_fitnesses(self._best_individuals)[0]
        return fitness if fitness.ndim else float(fitness)

    @property
    def feasible(self) -> bool:
        """Whether `best` satisfies the constraints. If not, it has the lowest violation found."""
        return self.violation == 0

    @property
    def violation(self) -> float:
        """The total constraint violation of `best`."""
        violations = self._best_individuals.violations
        return 0.0 if violations is None else float(violations[0])

    @property
    def front(self) -> Any:
        """The feasible non-dominated genomes (Pareto front), sorted by the first objective."""
        return self.space.decode(self._front.phenotypes)

    @property
    def front_fitnesses(self) -> Floats:
        """The objectives of `front`, of shape (n_genomes, n_objectives)."""
        front = self._front
        fitnesses = self._get_fitnesses(front)
        return fitnesses[:, None] if front.objectives is None else fitnesses

    def top(self, count: int) -> list[tuple[Any, Any]]:
        """Return the `count` best distinct genomes as (genome, fitness) pairs, best first.

        The first `keep` are the best ever evaluated. Any others come from the last generation.
        """
        check_count(1, count=count)
        top = self.reevaluated_best
        if top is None:
            candidates = [self._best_individuals, *self._archives, self._merged_population]
            top = Population.concatenate(candidates).select_top(count, self.space)
        genomes = self.space.decode(top.phenotypes)
        fitnesses = self._get_fitnesses(top).tolist()
        return list(zip(genomes, fitnesses, strict=True))[:count]

    @property
    def generations(self) -> int:
        """The number of generations after the initial one."""
        return self.states[0].generation

    @property
    def evaluations(self) -> int:
        """The number of fitness evaluations."""
        return sum(state.evaluation_count for state in self.states)

    @property
    def population(self) -> Any:
        """The genomes of the latest generation, in order of island."""
        return self.space.decode(self._merged_population.genomes)

    @property
    def fitnesses(self) -> Floats:
        """The fitness of each genome in `population`. NaN appears as the worse infinity."""
        return self._get_fitnesses(self._merged_population)

    @cached_property
    def history(self) -> pd.DataFrame:
        """One row for each generation, from generation 0.

        The columns are generation, evaluations, best_ever, best, mean, worst, std and diversity,
        which is the mean distance between sampled genomes, from 0 to 1. The fitness columns cover
        feasible genomes and the first objective. Constraints add the lowest violation so far.
        Several objectives add the size of the front, and its largest hypervolume so far.
        """
        import pandas as pd  # Imported lazily: it is slow, and most searches do not need it.

        names = ["generation", "evaluations", *FITNESS_COLUMNS, "std", "diversity"]
        archive = self.states[0].archive
        if archive.violations is not None:
            names.append("violation")
        if archive.objectives is not None:
            names += ["front", "hypervolume"]
        transposed = zip(*self.records[: self.generations + 1], strict=True)
        values_by_name = dict(zip(GenerationStatistics._fields, transposed, strict=True))
        columns = {name: np.array(values_by_name[name]) for name in names}
        for name in FITNESS_COLUMNS:
            scores = np.where(columns[name] == -np.inf, np.nan, columns[name])
            columns[name] = self._to_fitness(scores)
        return pd.DataFrame(columns, copy=False)

    def _to_fitness(self, scores: Any) -> Any:
        return self.sign * scores + 0.0  # Adding zero turns -0.0 into 0.0.

    def _get_fitnesses(self, population: Population) -> Floats:
        scores = population.scores if population.objectives is None else population.objectives
        return np.asarray(self._to_fitness(scores))

    @property
    def _archives(self) -> list[Population]:
        return [state.archive for state in self.states]

    @cached_property
    def _best_individuals(self) -> Population:
        """The best individual first. With several objectives, the rest of the front follows."""
        candidates = self.reevaluated_best or Population.concatenate(self._archives)
        if candidates.objectives is None:
            return self.reevaluated_best or candidates.best(self.space)
        front = candidates.select_front()
        return front[front.ranking()]

    @property
    def _front(self) -> Population:
        best = self._best_individuals
        size = 1 if best.objectives is None else len(best)
        return best[np.arange(size if self.feasible else 0)]

    @property
    def _merged_population(self) -> Population:
        return Population.concatenate([state.population for state in self.states])

    def __repr__(self) -> str:
        if self._best_individuals.objectives is None:
            summary = f"fitness={self.fitness!r}, best={self.best!r}"
        else:
            summary = f"front of {len(self._front)}"
        if self._best_individuals.violations is not None:
            summary += f", feasible={self.feasible}"
        return (
            f"Result({summary}, generations={self.generations}, "
            f"evaluations={self.evaluations}, stopped_by={self.stopped_by!r})"
        )


class Interrupted(KeyboardInterrupt):
    """Ctrl-C during a search. `result` holds the run so far."""

    def __init__(self, result: Result) -> None:
        super().__init__(f"The best fitness so far is {np.round(result.fitness, 9)}.")
        self.result = result
