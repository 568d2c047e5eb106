"""The stages of a fit: weight the rows, evolve formulas with restarts, and post-process them."""

import math
import time
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from evolvent import ga
from evolvent.ga.genomes import Floats

from ..program import Program
from .finishing.selection import FitResult, select_formulas
from .formula.symbols import evaluate
from .preliminary import PreliminarySearch
from .problem import Problem
from .search.description_length import compute_readability_penalty
from .search.hyperparameters import HYPERPARAMETERS
from .search.losses import Mask, compute_absolute_loss_weights, compute_robust_weights
from .search.noise import (
    NoiseProfile,
    find_min_crossover,
    fit_noise,
    select_float32_rows,
    weight_by_scales,
)
from .search.restarts import RestartConfig
from .stage import Stage


class FinishedFit(NamedTuple):
    """The final `formulas`, the `noise` that weighted the rows, and the rows that were ignored."""

    formulas: FitResult
    noise: NoiseProfile
    is_outlier: Mask


class FormulaSearch:
    """One fit of `problem`. Call `evolve`, and pass its result to `finish`.

    The constructor runs the preliminary searches, which determine the outliers and the row weights.

    Attributes
    ----------
    is_interrupted : bool
        Whether Ctrl-C stopped a search before or after the main one.
    """

    def __init__(self, problem: Problem) -> None:
        config = problem.config
        deadline = time.time() + (math.inf if config.seconds is None else config.seconds)
        self._problem = problem
        self._restart_config = RestartConfig(config.population, config.n_jobs, deadline)
        preliminary = PreliminarySearch(problem)
        with np.errstate(all="ignore"):
            fit = preliminary.run()
            self._noise = fit.noise
            self._initial = [*config.guesses, *preliminary.list_seeds(fit)]
            self._main_stage = self._make_stage(fit.y_pred, fit.noise, penalizes_length=False)
        self.is_interrupted = preliminary.is_interrupted
        self._stages = [self._main_stage]

    @property
    def evaluation_count(self) -> int:
        """The number of fitness evaluations so far, without the preliminary searches."""
        return sum(stage.evaluation_count for stage in self._stages)

    def evolve(self, **options: Any) -> ga.Result:
        """Return the result of the main search, which Ctrl-C stops without raising.

        `options` are passed to `ga.minimize`.
        """
        if self.is_interrupted:
            return replace(self._main_stage.run([], generations=0), stopped_by="interrupt")
        return self._main_stage.run(self._initial, **options)

    def finish(self, result: ga.Result) -> FinishedFit:
        """Post-process the `result` of `evolve` into formulas in the original units."""
        problem = self._problem
        config = problem.config
        with np.errstate(all="ignore"):
            programs = self._main_stage.collect_programs(result)
            y_pred, noise = self._fit_noise(programs[0], self._noise)
            is_too_long = self._is_too_long(programs[0], y_pred, noise)
            needs_second_stage = is_too_long or self._has_wrong_weights(y_pred, noise)
            if needs_second_stage and self._main_stage.can_improve(result):
                stage = self._make_stage(y_pred, noise, penalizes_length=is_too_long)
                programs = self._run_second_stage(stage, result, programs)
                y_pred, noise = self._fit_noise(programs[0], noise)
            is_outlier = problem.find_outliers(y_pred, noise)
            rows = noise.weight_rows(problem.data, ~is_outlier)
            penalties = self._stages[-1].compute_instability_penalties(rows)
            candidates = list(zip(programs, penalties, strict=True))
            candidates += [(problem.simplifier(guess), 0.0) for guess in config.guesses]
            settings = problem.simplifier, config.max_size, config.loss
            if (search_rows := select_float32_rows(rows)) is not rows:
                # A constant that is negligible on the search's rows could dominate on the others.
                front, _ = select_formulas(candidates, search_rows, *settings)
                candidates = [(member.program, 0.0) for member in reversed(front)]
            formulas = select_formulas(candidates, rows, *settings)
        return FinishedFit(formulas, noise, is_outlier)

    def _make_stage(self, y_pred: Floats, noise: NoiseProfile, penalizes_length: bool) -> Stage:
        """Return a search whose rows are weighted by `noise` and by the residuals of `y_pred`."""
        problem = self._problem
        data = problem.data
        is_inlier = ~problem.find_outliers(y_pred, noise)
        stabilized, stabilized_pred = noise.stabilize(data, y_pred)
        inliers = stabilized.reweight(is_inlier)
        inlier_pred = stabilized_pred[is_inlier]
        factors = is_inlier.astype(np.float64)
        if problem.config.loss == "absolute":
            factors[is_inlier] *= compute_absolute_loss_weights(inliers, inlier_pred, smoothing=0.5)
        elif problem.config.loss in ("auto", "robust"):
            factors[is_inlier] *= compute_robust_weights(inliers, inlier_pred)
        is_noisy = inliers.compute_error(inlier_pred) > HYPERPARAMETERS.close_fit_error
        rows = noise.weight_rows(data, factors).subsample(HYPERPARAMETERS.max_search_rows)
        scaled = problem.scale(rows, is_noisy, penalizes_length)
        return Stage(scaled, self._restart_config, problem.config.patience)

    def _fit_noise(self, best: Program, previous: NoiseProfile) -> tuple[Floats, NoiseProfile]:
        """Return the predictions of the `best` formula, and the noise profile of the loss."""
        data = self._problem.data
        loss = self._problem.config.loss
        y_pred = self._problem.predict(best)
        if loss == "relative":
            return y_pred, NoiseProfile(np.abs(data.y), find_min_crossover(data.y))
        if loss != "auto" or self._stages[-1].has_exact_fit:
            return y_pred, previous
        _, noise = fit_noise(data, y_pred, NoiseProfile.from_predictions(y_pred))
        if previous.is_additive and not noise.is_additive:
            # If much of the residual is misfit, the weights would neglect the large targets.
            weighted = weight_by_scales(data, noise.scales)
            error = weighted.compute_error(evaluate(best, weighted.X))
            min_gain = HYPERPARAMETERS.noise_gain_per_squared_error * error * error
            _, noise = fit_noise(data, y_pred, noise, min_gain)
        return y_pred, noise

    def _is_too_long(self, best: Program, y_pred: Floats, noise: NoiseProfile) -> bool:
        """Return whether `best` has a readability penalty, which the main search ignores.

        A search that grows long formulas and then shortens them beats one that keeps them short.
        """
        error = noise.compute_error(self._problem.data, y_pred)
        return compute_readability_penalty(best, error) > HYPERPARAMETERS.min_gain

    def _has_wrong_weights(self, y_pred: Floats, noise: NoiseProfile) -> bool:
        """Return whether a close fit shows that the main search had the wrong row weights."""
        is_close = noise.compute_error(self._problem.data, y_pred) < HYPERPARAMETERS.close_fit_error
        previous = replace(noise, crossover=self._noise.crossover)
        change = np.log(noise.scales / previous.scales).std()
        return bool(is_close and change > HYPERPARAMETERS.max_noise_change)

    def _run_second_stage(
        self, stage: Stage, result: ga.Result, programs: list[Program]
    ) -> list[Program]:
        """Return the formulas of a short `stage` that continues from the `programs` of `result`."""
        self._stages.append(stage)
        second_result = stage.run(
            programs,
            generations=min(result.generations, HYPERPARAMETERS.second_stage_generations),
            seed=result.states[0].seed,
        )
        self.is_interrupted = second_result.stopped_by == "interrupt"
        return stage.collect_programs(second_result)
