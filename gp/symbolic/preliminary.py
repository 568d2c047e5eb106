"""Short searches that determine the outliers and the row weights of the main search."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from evolvent.estimators.base import run_interruptibly
from evolvent.ga.genomes import Floats

from ..program import Program
from .problem import Problem
from .search.hyperparameters import HYPERPARAMETERS
from .search.losses import Mask, find_outlier_candidates
from .search.noise import NoiseProfile, find_min_crossover, fit_noise
from .search.power_law import PowerLaw, format_monomial
from .search.scoring import EXACT_FITNESS

_EXACT_RELATIVE_RESIDUAL = 1e-4
_MAX_ADDITIVE_DECADES = 12
"""Additive noise would hide the small targets, if they occupied more orders of magnitude."""
_UNIT_BASIS_COUNT = 8


class PreliminaryFit(NamedTuple):
    """The result of a short search.

    Attributes
    ----------
    program : Program
        The best formula, in the original units.
    y_pred : ndarray of shape (n_rows,)
    noise : NoiseProfile
    """

    program: Program
    y_pred: Floats
    noise: NoiseProfile


class PreliminarySearch:
    """Runs the short searches of `problem`. Their seed is fixed, so that a resumed fit agrees.

    Attributes
    ----------
    is_interrupted : bool
        Whether Ctrl-C stopped one of them.
    """

    def __init__(self, problem: Problem) -> None:
        self.is_interrupted = False
        self._problem = problem
        self._data = problem.data

    def run(self) -> PreliminaryFit:
        """Return the fit after choosing the noise model, once the outlier candidates settle."""
        first_generations, *later_generations = HYPERPARAMETERS.preliminary_generations
        is_excluded = np.zeros(len(self._data.y), np.bool_)
        additive = NoiseProfile(np.abs(self._data.y))
        fit = self._search(additive, is_excluded, first_generations, self._monomials)
        if self._problem.has_unknown_noise and not (self.is_interrupted or self._is_exact(fit)):
            fit = self._choose_noise(fit, is_excluded)
        if self._needs_relative_weights(fit.noise):
            # Without a crossover, the targets nearest to 0 would make 0 the best approximation.
            magnitudes = additive.magnitudes
            crossover = max(np.quantile(magnitudes, 0.05), find_min_crossover(self._data.y))
            fit = fit._replace(noise=NoiseProfile(magnitudes, crossover))
        for generations in later_generations:
            was_excluded = is_excluded
            is_excluded = find_outlier_candidates(*fit.noise.stabilize(self._data, fit.y_pred))
            if self.is_interrupted or not is_excluded.any() or (was_excluded == is_excluded).all():
                break
            fit = self._search(fit.noise, is_excluded, generations, self.list_seeds(fit))
        return fit

    def list_seeds(self, fit: PreliminaryFit) -> list[Program]:
        """Return the formulas with which a search after `fit` starts."""
        return [fit.program, *self._monomials]

    @cached_property
    def _power_law(self) -> PowerLaw | None:
        return PowerLaw.from_data(self._data)

    @cached_property
    def _monomials(self) -> list[Program]:
        """The power law, and the products of powers that the units suggest."""
        texts = []
        if self._power_law:
            texts.append(self._power_law.format_rounded())
        if units := self._data.units:
            rng = np.random.default_rng(0)
            bases = [units.draw_dimensionless_groups(rng) for _ in range(_UNIT_BASIS_COUNT)]
            texts += [format_monomial(basis[0]) for basis in bases if basis is not None]
        return list(map(self._problem.parse_program, dict.fromkeys(texts)))

    def _needs_relative_weights(self, noise: NoiseProfile) -> bool:
        """Return whether `noise` is mostly additive, against the loss or the range of the targets.

        No short search fits the tail of an exponential, so its residuals cannot show the noise.
        """
        magnitudes = np.abs(self._data.y)
        if not (self._problem.has_unknown_noise and noise.crossover > np.median(magnitudes)):
            return False
        decades = np.unique(np.floor(np.log10(magnitudes)))
        return self._problem.config.loss == "relative" or len(decades) > _MAX_ADDITIVE_DECADES

    def _is_exact(self, fit: PreliminaryFit) -> bool:
        """Return whether `fit` reproduces nearly every target, however small, as float32 can."""
        y = self._data.y
        return bool(np.mean(np.abs(fit.y_pred - y) <= _EXACT_RELATIVE_RESIDUAL * np.abs(y)) > 0.9)

    def _choose_noise(self, additive_fit: PreliminaryFit, is_excluded: Mask) -> PreliminaryFit:
        """Return `additive_fit` or a fit to the relative error, with the best noise profile.

        An additive fit ignores the small targets, so its residuals cannot show their noise.
        """
        data = self._data
        min_gain = HYPERPARAMETERS.min_search_noise_gain
        fits = [additive_fit]
        profiles = []
        if self._power_law:
            profiles.append(NoiseProfile(self._power_law.compute_magnitudes(data.X)))
            # Without a formula, the targets themselves are the residuals.
            _, noise = fit_noise(data, np.zeros(len(data.y)), profiles[0], min_gain)
            if not noise.is_additive:
                generations = HYPERPARAMETERS.relative_preliminary_generations
                fits.append(self._search(noise, is_excluded, generations, self._monomials))
        candidates = [
            (fit_noise(data, fit.y_pred, profile, min_gain), fit)
            for fit in fits
            for profile in (NoiseProfile.from_predictions(fit.y_pred), *profiles)
        ]
        (_, noise), fit = min(candidates, key=lambda pair: pair[0].description_length)
        if noise.is_additive:
            return additive_fit
        # The targets estimate the magnitudes better than an early fit, except near a zero of y.
        floors = noise.magnitudes / HYPERPARAMETERS.max_magnitude_ratio
        floors = np.minimum(floors, np.quantile(np.abs(data.y), 0.9))  # The fit may diverge.
        return fit._replace(noise=NoiseProfile(np.maximum(np.abs(data.y), floors), noise.crossover))

    def _search(
        self,
        noise: NoiseProfile,
        is_excluded: Mask,
        generations: int,
        seeds: Sequence[Program],
    ) -> PreliminaryFit:
        problem = self._problem
        rows = noise.weight_rows(self._data, ~is_excluded)
        scaled = problem.scale(rows.subsample(HYPERPARAMETERS.noisy_batch_size))
        result = run_interruptibly(
            scaled.evolution.run,
            HYPERPARAMETERS.preliminary_population,
            seed=0,
            generations=generations,
            patience=HYPERPARAMETERS.restart_patience,
            target=EXACT_FITNESS,
            initial=scaled.apply_scaling(seeds),
        )
        self.is_interrupted = result.stopped_by == "interrupt"
        program = scaled.undo_scaling(result.best)
        return PreliminaryFit(program, problem.predict(program), noise)
