"""Shorten the program that a round has found, without making it worse on the examples."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from evolvent import ga
from evolvent.ga.genomes import Floats, Indices, hash_genomes

from ..program import Program, Programs
from ..simplification import simplify
from .cost import compute_cost, compute_costs
from .task import Restart

MAX_PRUNING_CASES = 300
_POPULATION_SIZE = 20
_OFFSPRING_PER_NODE = 150
_MAX_OFFSPRING = 2000
_MAX_EXTRA_COST = 2
_SCREENING_CASE_COUNT = 2
_BATCH_GROWTH = 4


@dataclass(frozen=True)
class Shortener:
    """Shortens programs of `restart` on `case_indices`, and gives up once `is_overdue()`."""

    restart: Restart
    case_indices: Indices
    is_overdue: Callable[[], bool]

    def shorten_exact(self, program: Program, seed: int) -> Program:
        """Return the cheapest program found near `program` that is still right on every case."""
        program = self._simplify_exact(program)
        max_cost = compute_cost(program) + _MAX_EXTRA_COST

        def compute_fitnesses(programs: Programs) -> Floats:
            costs = self._compute_exact_costs(programs, max_cost, _POPULATION_SIZE)
            return costs.clip(max=max_cost + 1)

        result = ga.minimize(
            compute_fitnesses,
            self.restart.space,
            vectorized=True,
            noisy=False,
            initial=[program] * _POPULATION_SIZE,
            population=_POPULATION_SIZE,
            offspring=min(_OFFSPRING_PER_NODE * len(program), _MAX_OFFSPRING),
            survive=ga.Truncation(),
            patience=math.ceil(max_cost),
            generations=60,
            callback=lambda _: self.is_overdue(),
            seed=seed,
        )
        return self._simplify_exact(result.best) if result.fitness <= max_cost else program

    def prune_inexact(self, program: Program) -> Program:
        """Return `program` without the parts that do not lower its error, if it has any error."""
        total_error = self.restart.compute_errors(program, self.case_indices).sum()
        if not total_error or len(self.case_indices) > MAX_PRUNING_CASES:
            return program

        def is_no_worse(programs: Programs) -> Any:
            if self.is_overdue():
                return []
            errors = self.restart.search_errors.evaluator.compute_errors(
                programs, self.case_indices
            )
            return errors.sum(axis=1) <= total_error

        return simplify(program, is_no_worse)

    def _simplify_exact(self, program: Program) -> Program:
        compute_exact_costs = partial(self._compute_exact_costs, max_cost=compute_cost(program))
        return simplify(program, lambda programs: np.isfinite(compute_exact_costs(programs)))

    def _compute_exact_costs(self, programs: Programs, max_cost: float, count: int = 1) -> Floats:
        """Return the costs of the `count` cheapest distinct exact `programs`, and else infinity."""
        costs = compute_costs(programs)
        _, indices = np.unique(hash_genomes(programs.trees), return_index=True)
        indices = indices[costs[indices] <= max_cost]
        indices = self._filter_exact(programs, indices, self.case_indices[:_SCREENING_CASE_COUNT])
        indices = indices[costs[indices].argsort(kind="stable")]
        exact_indices: list[int] = []
        start = 0
        while start < len(indices) and len(exact_indices) < count:
            stop = 2 * start + _POPULATION_SIZE
            remaining_cases = self.case_indices[_SCREENING_CASE_COUNT:]
            exact_indices += list(
                self._filter_exact(programs, indices[start:stop], remaining_cases)
            )
            start = stop
        return np.where(np.isin(np.arange(len(programs)), exact_indices[:count]), costs, np.inf)

    def _filter_exact(self, programs: Programs, indices: Indices, case_indices: Indices) -> Indices:
        """Return the `indices` of the `programs` that are right on the cases. Most fail early."""
        start = 0
        while start < len(case_indices) and len(indices):
            if self.is_overdue():
                return indices[:0]
            stop = _BATCH_GROWTH * (start + 1)
            evaluator = self.restart.evaluator
            errors = evaluator.compute_errors(programs[indices], case_indices[start:stop])
            indices = indices[~errors.any(axis=1)]
            start = stop
        return indices
