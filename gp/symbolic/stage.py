"""One search with restarts on rows with fixed weights, and its stopping rule."""

import math
import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from evolvent import ga
from evolvent.estimators.base import run_interruptibly
from evolvent.ga.genomes import Floats, Ragged

from ..program import Program
from .formula.symbols import evaluate
from .problem import ScaledProblem
from .search.description_length import count_constants, count_excess_nodes, scale_patience
from .search.exact_fit import ExactFitDetector
from .search.hyperparameters import HYPERPARAMETERS
from .search.regression_data import RegressionData
from .search.restarts import RestartConfig, Restarter, Restarts

_NEAR_CONSTANT_FITNESS = math.log(0.95)


class Stage:
    """A search with restarts, on rows with fixed weights."""

    def __init__(self, scaled: ScaledProblem, config: RestartConfig, patience: int | None) -> None:
        self._scaled = scaled
        self._evolution = scaled.evolution
        self._config = config
        self._patience = patience
        self._detector = ExactFitDetector(scaled.evolution)
        self._restarter = Restarter(scaled.evolution)
        self._own_evaluation_count = 0
        self._collected: list[Program] = []

    @property
    def evaluation_count(self) -> int:
        """The number of fitness evaluations so far, including those of the restarts."""
        return self._own_evaluation_count + self._restarter.evaluations

    @property
    def has_exact_fit(self) -> bool:
        """Whether a formula has fitted the rows exactly."""
        return bool(self._detector.exact_fits)

    def run(self, initial: Sequence[Program], **options: Any) -> ga.Result:
        """Return the result of a search from the `initial` formulas, in the original units."""
        population = self._config.population
        result = run_interruptibly(
            self._evolution.run,
            population,
            Restarts(self._restarter, self._detector, self._config),
            patience=self._update_patience,
            initial=self._scaled.apply_scaling(initial)[:population],
            seconds=max(self._config.deadline - time.time(), 0),
            **options,
        )
        self._own_evaluation_count = result.evaluations
        return result

    def can_improve(self, result: ga.Result) -> bool:
        """Return whether `result` is inexact, and was not cut short by Ctrl-C or a small budget."""
        is_truncated = (
            result.stopped_by in ("interrupt", "seconds", "callback")
            or result.generations < HYPERPARAMETERS.restart_interval
        )
        return not (self.has_exact_fit or is_truncated)

    def collect_programs(self, result: ga.Result) -> list[Program]:
        """Return the formulas of `result` that are worth post-processing, the best first."""
        front = self._evolution.extract_front(result)
        if exact_fits := self._detector.exact_fits[::-1]:
            shorter = [program for program in front if len(program) < len(exact_fits[0])]
            self._collected = [*exact_fits, *shorter]
        else:
            self._collected = [*front, *self._run_final_restarts(result)]
        return list(map(self._scaled.undo_scaling, self._collected))

    def compute_instability_penalties(self, rows: RegressionData) -> Floats:
        """Return the penalty of each result of `collect_programs`, given its error on `rows`."""
        batch = self._scaled.scaler.transform(rows.subsample(HYPERPARAMETERS.max_search_rows))
        errors = [batch.compute_error(evaluate(program, batch.X)) for program in self._collected]
        trees = Ragged.from_arrays(program.nodes for program in self._collected)
        return self._evolution.scorer.compute_instability_penalties(trees, np.array(errors))

    def _update_patience(self, result: ga.Result) -> int | None:
        """Check the population for an exact fit, and return the early-stopping `patience`."""
        data = self._evolution.data
        if result.fitness > math.log(HYPERPARAMETERS.close_fit_error) and not self.has_exact_fit:
            # On a wide range, a partial solution is often no better than 0. A restart may succeed.
            is_stuck = data.has_wide_range and result.fitness > _NEAR_CONSTANT_FITNESS
            return None if is_stuck else self._patience
        trees = result.population.trees
        self._detector.check_trees(trees, self._evolution.scorer.compute_errors(trees))
        if self.has_exact_fit:
            max_patience = HYPERPARAMETERS.exact_fit_patience
            patience = min(self._patience or max_patience, max_patience)
            return scale_patience(patience, self._detector.exact_fits[-1])
        if self._patience is None:
            return None
        if not data.has_smooth_residuals(evaluate(result.best, data.X)):
            return scale_patience(self._patience, result.best)
        # If the data has no noise, an exact formula may still be found.
        is_near_exact = result.fitness < math.log(HYPERPARAMETERS.near_exact_error)
        return None if is_near_exact else self._patience

    def _run_final_restarts(self, result: ga.Result) -> list[Program]:
        """Return the two best formulas of a restart on each target transform, for a close fit.

        On noisy data they fit no better than the main search's, which would discard them. But
        one may have round constants, which only post-processing reveals.
        """
        best = Ragged.from_arrays([result.best.nodes])
        error = float(self._evolution.scorer.compute_errors(best)[0])
        is_close = error <= HYPERPARAMETERS.close_fit_error
        has_alternatives = count_constants(best)[0] > 1 and count_excess_nodes(result.best) > 0
        if not (self.can_improve(result) and is_close and has_alternatives):
            return []
        config = self._config._replace(generations=HYPERPARAMETERS.restart_patience)
        rng = np.random.default_rng(result.states[0].seed)
        fronts = self._restarter.run(result.best, error, config, rng)
        return [program for front in fronts for program in front[:2]]
