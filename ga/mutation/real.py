"""Mutations of real-valued genes."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..genomes import Floats, Indices
from ..operators import Mutation
from ..support.checks import check_positive
from ..support.jit import kernel
from .discrete import GeneMutation, get_gene_bounds


class UniformMutation(GeneMutation):
    """With probability `rate`, resample a gene uniformly between its bounds."""

    suits = ("reals",)

    def mutate_genes(
        self, genes: Any, indices: Indices, space: Any, rng: np.random.Generator
    ) -> None:
        low, high = get_gene_bounds(indices, space)
        genes[indices] = np.minimum(low + (high - low) * rng.random(len(indices)), high)


class StepMutation(GeneMutation):
    """Base class: add random steps to real genes, and clip them to their bounds."""

    suits = ("reals",)

    @abstractmethod
    def draw_steps(self, count: int, rng: np.random.Generator) -> Any:
        """Return `count` signed steps, as fractions of a gene's range."""

    def mutate_genes(
        self, genes: Any, indices: Indices, space: Any, rng: np.random.Generator
    ) -> None:
        _apply_steps(genes, indices, self.draw_steps(len(indices), rng), *space.limits)


@dataclass(frozen=True)
class Gaussian(StepMutation):
    """With probability `rate`, add Gaussian noise to a gene.

    Parameters
    ----------
    rate : float, optional
        By default 1/length.
    sigma : float
        The standard deviation, as a fraction of the gene's range.
    half_life : float, optional
        The number of generations in which `sigma` decays by half. By default it is constant.
    """

    sigma: float = 0.1
    half_life: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_positive(sigma=self.sigma)
        if self.half_life is not None:
            check_positive(half_life=self.half_life)

    def at(self, generation: int) -> Mutation:
        if self.half_life is None:
            return self
        sigma = self.sigma * 0.5 ** (generation / self.half_life)
        return Gaussian(self.rate, max(sigma, math.ulp(0)))

    def draw_steps(self, count: int, rng: np.random.Generator) -> Any:
        return rng.normal(0, self.sigma, count)


@dataclass(frozen=True)
class PolynomialMutation(StepMutation):
    """Deb's polynomial mutation. With probability `rate`, add a fraction δ of a gene's range.

    The density of δ is proportional to ``(1 - |δ|) ** eta``.
    """

    eta: float = 20.0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_positive(eta=self.eta)

    def draw_steps(self, count: int, rng: np.random.Generator) -> Any:
        draws = rng.random(count)
        _convert_to_power_steps(draws, 1 / (self.eta + 1), 1.0)
        return draws


@dataclass(frozen=True)
class MultiscaleMutation(StepMutation):
    """With probability `rate`, add or subtract u^`power` of a gene's range, for a uniform u.

    The steps span many orders of magnitude: large ones escape local optima, and small ones refine.
    """

    power: float = 4.0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_positive(power=self.power)

    def draw_steps(self, count: int, rng: np.random.Generator) -> Any:
        draws = rng.random(count)
        _convert_to_power_steps(draws, float(self.power), 0.0)
        return draws


@kernel
def _convert_to_power_steps(draws: Floats, power: float, origin: float) -> None:
    """Split each uniform draw into a sign and a uniform u, and store ±|`origin` − u^`power`|."""
    for i in range(len(draws)):
        signed = 2 * draws[i] - 1
        draws[i] = math.copysign(origin - abs(signed) ** power, signed)


@kernel
def _apply_steps(genes: Floats, indices: Indices, steps: Floats, low: Floats, high: Floats) -> None:
    for i in range(len(indices)):
        index = indices[i]
        locus = indices[i] % len(low)
        value = genes[index] + (high[locus] - low[locus]) * steps[i]
        genes[index] = min(max(value, low[locus]), high[locus])
