"""Parent selection. Each scheme takes scores, where higher is better, and returns indices."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..genomes import Floats, Indices
from ..support.checks import check_count, check_probability
from ..support.draws import draw_subsets
from ..support.jit import RngState, draw_integer, kernel, seed_rng_states

MAX_TOURNAMENT_SIZE = 10_000


@dataclass(frozen=True)
class Roulette:
    """Fitness-proportionate (roulette-wheel) selection, with an independent draw for each parent.

    Examples
    --------
    >>> from evolvent import ga
    >>> ga.Roulette().probabilities([169, 576, 64, 361]).round(2)
    array([0.14, 0.49, 0.05, 0.31])
    """

    role = "select"

    def probabilities(self, scores: ArrayLike) -> Floats:
        """Return each individual's selection probability, in the same shape as `scores`.

        If any score is negative, as when minimising, the lowest is first subtracted from all.
        """
        weights = compute_selection_weights(np.asarray(scores, float))
        return np.asarray(weights / weights.sum(-1, keepdims=True))

    def __call__(self, scores: Floats, count: int, rng: np.random.Generator) -> Indices:
        probabilities = self.probabilities(scores)
        pointers = rng.random((*probabilities.shape[:-1], count))
        return _invert_cdf(probabilities, pointers)


class StochasticUniversal(Roulette):
    """Baker's stochastic universal sampling (SUS): one draw, with evenly spaced pointers.

    Each individual is selected its expected number of times, rounded up or down.
    """

    def __call__(self, scores: Floats, count: int, rng: np.random.Generator) -> Indices:
        return sample_universally(self.probabilities(scores), count, rng)


@dataclass(frozen=True)
class Tournament:
    """Tournament selection: each parent is the winner among `size` random individuals.

    Parameters
    ----------
    size : int
        The number of entrants in each tournament, at most 10,000.
    replacement : bool
        Whether entrants are drawn with replacement. Without it, the worst `size` − 1
        individuals are never the best entrant.
    p : float
        The probability that the best entrant wins. Otherwise the second best wins with
        probability `p`, and so on.
    """

    size: int = 2
    replacement: bool = True
    p: float = 1.0
    role = "select"

    def __post_init__(self) -> None:
        check_count(1, size=self.size)
        if self.size > MAX_TOURNAMENT_SIZE:
            raise ValueError(f"size must be at most {MAX_TOURNAMENT_SIZE:,}, not {self.size:,}.")
        check_probability(p=self.p)

    def __call__(self, scores: Floats, count: int, rng: np.random.Generator) -> Indices:
        scores = np.ascontiguousarray(scores, float)
        if self.replacement and self.p == 1:
            winners = np.empty(count, np.int64)
            _run_tournaments(self.size, scores, seed_rng_states(rng), winners)
            return winners
        if self.replacement:
            entrants = rng.integers(len(scores), size=(count, self.size))
        else:
            entrants = draw_subsets(count, min(self.size, len(scores)), len(scores), rng)
            entrants = rng.permuted(entrants, axis=1)  # Otherwise the lowest index wins ties.
        ranked = np.take_along_axis(entrants, (-scores[entrants]).argsort(axis=1), axis=1)
        is_skipped = rng.random((count, ranked.shape[1] - 1)) >= self.p
        winner_ranks = is_skipped.cumprod(axis=1).sum(axis=1)
        return np.asarray(ranked[np.arange(count), winner_ranks])


def compute_selection_weights(scores: Floats) -> Floats:
    """Return weights in [0, 1] that are monotonic in `scores`, along its last axis.

    They are proportional to the scores, after subtracting the lowest finite score if it is
    negative. The result has the same shape as `scores`.
    """
    best = scores.max(-1, keepdims=True)
    baseline = scores.min(-1, keepdims=True, where=scores > -np.inf, initial=0)
    scale = np.maximum(best, -baseline)  # Dividing first keeps the differences finite.
    with np.errstate(all="ignore"):
        weights = np.maximum(scores / scale - baseline / scale, 0) / (
            best / scale - baseline / scale
        )
    has_finite_range = np.isfinite(best) & (best > baseline)
    return np.asarray(np.where(has_finite_range, weights, scores == best))


def _invert_cdf(probabilities: Floats, pointers: Floats) -> Indices:
    """Return the index whose interval of cumulative probability contains each pointer in [0, 1)."""
    cdf = probabilities.cumsum(-1)
    cdf = cdf / cdf[..., -1:]
    if cdf.ndim == 1:
        return np.searchsorted(cdf, pointers, "right")
    # A grid passes one short row for each cell, where a linear scan is enough.
    return np.asarray((cdf[:, None] <= pointers[..., None]).sum(-1))


def sample_universally(probabilities: Floats, count: int, rng: np.random.Generator) -> Indices:
    """Return `count` indices drawn by stochastic universal sampling, in random order.

    `probabilities` has shape (..., individual_count), and the result has shape (..., count).
    """
    offset = rng.random((*probabilities.shape[:-1], 1))
    pointers = np.minimum((offset + np.arange(count)) / count, np.nextafter(1, 0))
    return rng.permuted(_invert_cdf(probabilities, pointers), axis=-1)


@kernel
def _run_tournaments(size: int, scores: Floats, rng_state: RngState, winners: Indices) -> None:
    for i in range(len(winners)):
        winner = draw_integer(rng_state, len(scores))
        for _ in range(size - 1):
            challenger = draw_integer(rng_state, len(scores))
            winner = challenger if scores[challenger] > scores[winner] else winner
        winners[i] = winner
