"""An evaluated population, and the state of its evolution.

Treat both as immutable. They are not frozen dataclasses only because each generation creates
several, and frozen ones are slower to construct.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .genomes import Floats, Indices, hash_genomes, join_batches, replace_genomes, take_rows
from .selection.pareto import compute_rank_and_crowding
from .space import Space

MAX_WINDOW_GENERATIONS = 100
"""The number of generations whose worst score a `State` retains."""

type ModelState = dict[str, NDArray[Any]]
"""The learned parameters of a search model, such as the mean and covariance of CMA-ES."""


@dataclass(eq=False)
class Population:
    """Genomes with their evaluation results. Each attribute has one entry per individual.

    Attributes
    ----------
    genomes : ndarray or Ragged
        In the space's encoded form.
    scores : ndarray of shape (n_individuals,)
        The fitness, negated when minimising, with NaN replaced by -inf. With several objectives,
        the first.
    ages : ndarray of shape (n_individuals,)
        The number of generations survived.
    cases : ndarray of shape (n_individuals, n_cases), or None
        The score on each test case, for lexicase selection.
    learned : ndarray, Ragged or None
        Under Baldwinian learning, the improved genomes that were evaluated.
    objectives : ndarray of shape (n_individuals, n_objectives), or None
        The score on each objective, if there are several.
    violations : ndarray of shape (n_individuals,), or None
        The total constraint violation, which is 0 for a feasible individual.
    raw_scores : ndarray of shape (n_individuals,), or None
        In the result of `replace_scores`, the scores that were replaced. They are never stored.
    """

    genomes: Any
    scores: Floats
    ages: Indices
    cases: Floats | None = None
    learned: Any = None
    objectives: Floats | None = None
    violations: Floats | None = None
    raw_scores: Floats | None = field(default=None, compare=False)

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        """Return one population with the individuals of all `parts`, in order."""
        first = parts[0]
        return cls(
            join_batches([part.genomes for part in parts]),
            np.concatenate([part.scores for part in parts]),
            np.concatenate([part.ages for part in parts]),
            None if first.cases is None else join_batches([part.cases for part in parts]),
            None if first.learned is None else join_batches([part.learned for part in parts]),
            None if first.objectives is None else join_batches([part.objectives for part in parts]),
            None if first.violations is None else join_batches([part.violations for part in parts]),
        )

    @property
    def phenotypes(self) -> Any:
        """The genomes that the fitness function evaluated."""
        return self.genomes if self.learned is None else self.learned

    @property
    def feasible_scores(self) -> Floats:
        """The scores, with -inf for individuals that violate a constraint."""
        if self.violations is None:
            return self.scores
        return np.where(self.violations > 0, -np.inf, self.scores)

    @property
    def min_valid_score(self) -> float:
        """The lowest score above -inf."""
        minimum = self.scores[self.scores.argmin()]
        if minimum == -np.inf:
            minimum = self.scores.min(where=self.scores > -np.inf, initial=np.inf)
        return float(minimum)

    def scalarize(self, survivor_count: int | None = None) -> Self:
        """Return the population with objectives and constraints reduced to one score each.

        Selection operators see these scores, which are comparable only within this population.
        With one objective and no constraints, the result is `self`.

        Parameters
        ----------
        survivor_count : int, optional
            The number of individuals that will be kept, which refines the crowding distances.
        """
        if self.objectives is None and self.violations is None:
            return self
        scores = self.feasible_scores
        if self.objectives is not None:
            if scores[scores.argmin()] > -np.inf:
                scores = compute_rank_and_crowding(self.objectives, survivor_count)
            elif len(valid_indices := (scores > -np.inf).nonzero()[0]):
                ranks = compute_rank_and_crowding(self.objectives[valid_indices], survivor_count)
                scores = replace_genomes(scores, valid_indices, ranks)
        if self.violations is not None:
            scores = _rank_infeasible_last(scores, self.violations)
        return self.replace_scores(scores)

    def replace_scores(self, scores: Floats) -> Self:
        """Return a shallow copy for selection, with `scores` of shape (n_individuals,).

        Infeasible individuals also become the worst on every test case.
        """
        cases = self.cases
        violations = self.violations
        if cases is not None and violations is not None:
            cases = np.column_stack([_rank_infeasible_last(case, violations) for case in cases.T])
        return type(self)(
            self.genomes,
            scores,
            self.ages,
            cases,
            self.learned,
            self.objectives,
            violations,
            self.scores,
        )

    def ranking(self, space: Space | None = None) -> Indices:
        """Return the indices from best to worst. Ties go by size in `space`, then by index."""
        sizes = space.sizes(self.phenotypes) if space else None
        sort_keys = (sizes, -self.scores, self.violations)  # The last key is the primary one.
        return np.lexsort([key for key in sort_keys if key is not None])

    def best(self, space: Space | None = None) -> Self:
        """Return the first individual of ``ranking(space)``, as a population of one."""
        if self.violations is not None:
            return self[self.ranking(space)[:1]]
        sizes = space.sizes(self.phenotypes) if space else None
        if sizes is None:
            return self[self.scores.argmax(0, keepdims=True)]
        tied_indices = np.flatnonzero(self.scores == self.scores.max())
        return self[tied_indices[sizes[tied_indices].argmin(0, keepdims=True)]]

    def select_top(self, count: int, space: Space) -> Self:
        """Return the first `count` distinct individuals of ``ranking(space)``."""
        if count == 1:
            return self.best(space)
        order = self.ranking(space)
        hashes = hash_genomes(self.phenotypes)[order].tolist()
        index_by_hash: dict[int, int] = {}
        for genome_hash, index in zip(hashes, order, strict=True):
            index_by_hash.setdefault(genome_hash, index)
            if len(index_by_hash) == count:
                break
        return self[np.array([*index_by_hash.values()])]

    def select_front(
        self, max_size: int | None = None, scalar_scores: Floats | None = None
    ) -> Self:
        """Return the feasible non-dominated individuals, or the least infeasible one if none is.

        Parameters
        ----------
        max_size : int, optional
            The most crowded individuals beyond this number are dropped.
        scalar_scores : ndarray of shape (n_individuals,), optional
            The scores from `scalarize`, if already computed. They are >= 0 on the first front.
        """
        if scalar_scores is None:
            scalar_scores = self.scalarize(max_size).scores
        indices = (scalar_scores >= 0).nonzero()[0]
        if self.violations is not None:
            indices = indices[self.violations[indices] == 0]
        if max_size and len(indices) > max_size:
            indices = indices[(-scalar_scores[indices]).argsort(kind="stable")[:max_size]]
        if len(indices) == len(self):
            return self
        return self[indices] if len(indices) else self.best()

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, indices: Indices) -> Self:
        return type(self)(
            take_rows(self.genomes, indices),
            self.scores[indices],
            self.ages[indices],
            None if self.cases is None else self.cases[indices],
            None if self.learned is None else self.learned[indices],
            None if self.objectives is None else take_rows(self.objectives, indices),
            None if self.violations is None else self.violations[indices],
        )


def _rank_infeasible_last(scores: Floats, violations: Floats) -> Floats:
    """Return scores that order infeasible individuals last, by violation (Deb, 2000)."""
    feasible_scores = scores[(violations == 0) & np.isfinite(scores)]
    worst_feasible = feasible_scores.min() if len(feasible_scores) else 0.0
    # Ranks are used because a small violation subtracted from a large score would round to nothing.
    violation_ranks = np.sort(violations).searchsorted(violations) + 1
    penalized = worst_feasible - violation_ranks * max(abs(worst_feasible), 1) / len(scores)
    return np.where(violations == 0, scores, np.where(violations < np.inf, penalized, -np.inf))


@dataclass(eq=False)
class State:
    """Everything that the loop needs to continue evolving one island.

    A search without islands has a single state, whose `island_index` is 0.

    Attributes
    ----------
    population : Population
    archive : Population
        The best individuals so far, best first. With several objectives, the Pareto front.
    generation : int
    evaluation_count : int
        The number of fitness evaluations so far.
    seed, island_index : int
        Together with `generation`, these determine every random draw.
    worst_scores : tuple of float
        The lowest score of each recent generation, for `Windowing`.
    model_state : dict of arrays, or None
        The state of the search model, if there is one.
    survival_scores : ndarray of shape (n_individuals,), or None
        With several objectives or constraints, the scalar scores from the last survivor selection.
        Parent selection reuses them.
    """

    population: Population
    archive: Population
    generation: int
    evaluation_count: int
    seed: int
    island_index: int
    worst_scores: tuple[float, ...] = ()
    model_state: ModelState | None = None
    survival_scores: Floats | None = None
