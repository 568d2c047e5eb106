"""The 0/1 knapsack problem, on bits."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from evolvent import ga


class Knapsack:
    """Maximize the value of a subset of items whose total weight is at most `capacity`.

    Calling it scores one genome, or a 2-D array of them. An infeasible subset scores minus its
    excess weight, which ranks it below every feasible one.

    Parameters
    ----------
    values, weights : array-like of shape (item_count,)
        Weights must be positive, and values non-negative.
    capacity : float

    Examples
    --------
    >>> from evolvent import ga, problems
    >>> problem = problems.Knapsack(values=[60, 100, 120], weights=[10, 20, 30], capacity=50)
    >>> ga.maximize(problem, problem.space, repair=problem.repair, vectorized=True, seed=0).best
    array([0, 1, 1])
    """

    def __init__(self, values: ArrayLike, weights: ArrayLike, capacity: float) -> None:
        self.values = np.array(values, float)
        self.weights = np.array(weights, float)
        self.capacity = float(capacity)
        if self.values.ndim != 1 or self.values.shape != self.weights.shape:
            raise ValueError(
                "values and weights must be 1-D and of equal length, not of shapes "
                f"{self.values.shape} and {self.weights.shape}."
            )
        if not (self.weights > 0).all():
            raise ValueError(f"weights must be above 0, not {self.weights.min()}.")
        if not (self.values >= 0).all():
            raise ValueError(f"values must be at least 0, not {self.values.min()}.")
        if not self.capacity >= 0:
            raise ValueError(f"capacity must be at least 0, not {self.capacity}.")

    @classmethod
    def random(cls, items: int, seed: int | None = None) -> Self:
        """Return a problem with `items` values and weights from 1 to 100, drawn with `seed`.

        The capacity is half of the total weight.
        """
        values, weights = np.random.default_rng(seed).integers(1, 101, (2, items))
        return cls(values, weights, weights.sum() // 2)

    @property
    def space(self) -> ga.Bits:
        """A bit for each item, which is 1 if the item is packed."""
        return ga.Bits(len(self.values))

    @property
    def repair(self) -> ga.Mutation:
        """A repair operator that drops the items of lowest value per weight until the rest fit."""
        return ga.Vectorized(self._unpack)

    def __call__(self, bits: ArrayLike) -> Any:
        packed = np.asarray(bits, float)
        slack = self.capacity - packed @ self.weights
        return np.where(slack >= 0, packed @ self.values, slack)[()]

    def _unpack(self, genomes: NDArray[np.int64], space: ga.Space, rng: Any) -> NDArray[np.int64]:
        order = np.argsort(-self.values / self.weights, kind="stable")
        cumulative_weights = (genomes[:, order] * self.weights[order]).cumsum(axis=1)
        genomes[:, order] &= cumulative_weights <= self.capacity
        return genomes
