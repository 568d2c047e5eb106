"""Rank-based parent selection, which is invariant to monotonic transforms of the fitness."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from ..genomes import Floats, Indices
from ..support.checks import check_probability
from .parents import sample_universally


class Ranking(ABC):
    """Base class: stochastic universal sampling, with a weight for each rank."""

    role = "select"

    @abstractmethod
    def compute_rank_weights(self, count: int) -> Floats:
        """Return the weights of `count` ranks, from the worst to the best."""

    def probabilities(self, scores: ArrayLike) -> Floats:
        """Return each individual's selection probability, in the same shape as `scores`.

        Tied individuals get the mean probability of their ranks.
        """
        order = np.argsort(scores)
        sorted_scores = np.sort(scores)
        weights = self.compute_rank_weights(sorted_scores.shape[-1])
        starts_tie = np.ones(sorted_scores.shape, np.bool_)
        starts_tie[..., 1:] = sorted_scores[..., 1:] != sorted_scores[..., :-1]
        tie_indices = starts_tie.cumsum() - 1
        weight_sums = np.bincount(tie_indices, np.resize(weights, len(tie_indices)))
        mean_weights = weight_sums / np.bincount(tie_indices)
        individual_weights = np.empty(sorted_scores.shape)
        sorted_weights = mean_weights[tie_indices].reshape(sorted_scores.shape)
        np.put_along_axis(individual_weights, order, sorted_weights, -1)
        return np.asarray(individual_weights / weights.sum())

    def __call__(self, scores: Floats, count: int, rng: np.random.Generator) -> Indices:
        return sample_universally(self.probabilities(scores), count, rng)


@dataclass(frozen=True)
class LinearRanking(Ranking):
    """Linear ranking: the best is expected to be selected `s` times, and the worst 2 − `s`.

    Examples
    --------
    >>> from evolvent import ga
    >>> ga.LinearRanking(s=1.5).probabilities([1, 5, 4]).round(3)
    array([0.167, 0.5  , 0.333])
    """

    s: float = 1.5

    def __post_init__(self) -> None:
        if not (isinstance(self.s, Real) and 1 <= self.s <= 2):
            raise ValueError(f"s must be a number from 1 to 2, not {self.s!r}.")

    def compute_rank_weights(self, count: int) -> Floats:
        return np.linspace(self.s, 2 - self.s, count)[::-1]


@dataclass(frozen=True)
class ExponentialRanking(Ranking):
    """Exponential ranking: each rank has `ratio` times the probability of the next better one.

    Of μ individuals, the best is selected about μ·(1 − `ratio`) times, which may exceed two.
    """

    ratio: float = 0.95

    def __post_init__(self) -> None:
        check_probability(ratio=self.ratio)

    def compute_rank_weights(self, count: int) -> Floats:
        return np.asarray(float(self.ratio) ** np.arange(count)[::-1])
