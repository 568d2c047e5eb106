"""Differential-evolution crossover, whose steps are differences between individuals."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..genomes import Floats
from ..operators import Crossover
from ..support.checks import check_probability
from ..support.jit import RngState, draw_integer, draw_uniform, kernel, seed_rng_states, subroutine
from .arithmetic import clip
from .mask import Masks, draw_random_bits

PARENT_COUNT = 4
MIN_SCALE_FACTOR = 0.35


@dataclass(frozen=True)
class DifferentialCrossover(Crossover):
    """Recombine two parents, and add a scaled difference between two others.

    As in Storn and Price's differential evolution, the steps shrink as the population converges,
    and follow its correlations. Four parents produce four children: each is the first parent once.
    The scale factor is 0.35/√u, for a uniform u. Its median is about ½, and its heavy tail can
    restore diversity after premature convergence. Integer genes are rounded.

    Parameters
    ----------
    whole : float
        The probability that a child starts at the midpoint of its two parents and is perturbed in
        every gene, which works well on non-separable problems. Otherwise it comes from uniform
        crossover and is perturbed in one gene, which works well on separable problems.
    """

    whole: float = 0.4
    suits = ("integers", "reals")

    def __post_init__(self) -> None:
        check_probability(whole=self.whole)

    @property
    def family(self) -> tuple[int, int]:
        return PARENT_COUNT, PARENT_COUNT

    def __call__(
        self, parents: Sequence[Any] | Floats, space: Any, rng: np.random.Generator
    ) -> Any:
        if space.kind == "integers":
            points = self(space.relax(np.asarray(parents)), space.relaxation, rng)
            return space.round_points(points)
        stacked = np.ascontiguousarray(parents, float)
        _, mating_count, length = stacked.shape
        low, high = space.limits
        children = np.empty(stacked.shape)
        masks = draw_random_bits(PARENT_COUNT * mating_count, length, rng).reshape(stacked.shape)
        _recombine(stacked, masks, float(self.whole), low, high, seed_rng_states(rng), children)
        return children


@kernel
def _recombine(
    parents: Floats,
    masks: Masks,
    all_genes_probability: float,
    low: Floats,
    high: Floats,
    rng_state: RngState,
    children: Floats,
) -> None:
    """Write child a from parents a and b, perturbed by a multiple of parent c minus parent d.

    `parents`, `masks` and `children` have shape (PARENT_COUNT, mating_count, length).
    """
    for a in range(PARENT_COUNT):
        b = (a + 1) % PARENT_COUNT
        c = (a + 2) % PARENT_COUNT
        d = (a + 3) % PARENT_COUNT
        for i in range(parents.shape[1]):
            child = children[a, i]
            start = 0
            end = len(low)
            if draw_uniform(rng_state) < all_genes_probability:
                for j in range(len(child)):
                    child[j] = (parents[a, i, j] + parents[b, i, j]) / 2
            else:
                is_copy = _cross_uniformly(parents[a, i], parents[b, i], masks[a, i], child)
                start = draw_integer(rng_state, end)
                if is_copy:  # A zero difference, common at a bound, would leave it a duplicate.
                    start = _find_differing_gene(parents[c, i], parents[d, i], start)
                end = start + 1
            scale_factor = MIN_SCALE_FACTOR / math.sqrt(1 - draw_uniform(rng_state))
            for j in range(np.uint64(start), np.uint64(end)):
                step = scale_factor * (parents[c, i, j] - parents[d, i, j])
                child[j] = clip(child[j] + step, low[j], high[j])


@subroutine
def _cross_uniformly(first: Floats, second: Floats, mask: Masks, child: Floats) -> bool:
    """Write the uniform crossover to `child`, and return whether it equals either parent."""
    differs_from_first = False
    differs_from_second = False
    for j in range(len(child)):
        x = first[j]
        y = second[j]
        gene = x if mask[j] else y
        child[j] = gene
        differs_from_first |= gene != x
        differs_from_second |= gene != y
    return not (differs_from_first and differs_from_second)


@subroutine
def _find_differing_gene(first: Floats, second: Floats, start: int) -> int:
    """Return the first index, cyclically from `start`, where the genomes differ, or `start`."""
    for gene in range(start - len(first), start):
        if first[gene] != second[gene]:
            return gene % len(first)
    return start
